//! The formula for one row of a batch, as a digest that is the same at any batch size.

use super::axis::{Axis, Split, split};
use super::blame;
use firnc_base::{Error, Literal, Result, error};
use firnc_hlo::{Computation, Op, Region, Value, evaluate};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

/// Arithmetic on shapes is folded, since it may read the batch size and then drop it.
const MOST_FOLDED_ELEMENTS: usize = 64;
const BY_POSITION: &str = "treats the rows differently by their position";

/// One row of a value, or with no axis all of it.
type Part = (Value, Option<Axis>);
/// The same of a parameter or a result, by position.
type Port = (usize, Option<Axis>);

pub(super) struct Formula {
    digest: u64,
    /// The digest of each step, after those that it uses, and what to say if it is unexpected.
    steps: Vec<(u64, Error)>,
}

pub(super) fn of_row(
    entry: &Computation,
    arguments: &[Option<Axis>],
    results: &[Option<Axis>],
    rows: usize,
) -> Result<Formula> {
    let mut digester = Digester { rows, steps: Vec::new() };
    let (digest, used) = digester.region(entry, &results.iter().copied().enumerate().collect())?;
    match used.into_iter().find(|&(index, axis)| arguments[index] != axis) {
        Some((index, _)) => {
            Err(error!("argument {index} has a fixed size, but lines up with the rows"))
        }
        None => Ok(Formula { digest, steps: digester.steps }),
    }
}

impl Formula {
    pub(super) fn compare(self, expected: &Self) -> Result<()> {
        if self.digest == expected.digest {
            return Ok(());
        }
        let known = FxHashSet::from_iter(expected.steps.iter().map(|step| step.0));
        let first = self.steps.into_iter().find(|step| !known.contains(&step.0));
        Err(first.map_or_else(|| error!("a result depends on the number of rows"), |step| step.1))
    }
}

struct Digester {
    rows: usize,
    steps: Vec<(u64, Error)>,
}

/// How a part is made.
struct Step {
    /// Of the operation alone.
    digest: u64,
    operands: Vec<Part>,
}

impl Digester {
    /// The digest of some results, and the parameters that they need.
    fn region(
        &mut self,
        computation: &Computation,
        results: &BTreeSet<Port>,
    ) -> Result<(u64, BTreeSet<Port>)> {
        let wanted = results.iter().map(|&(index, axis)| (computation.results()[index], axis));
        let (mut steps, mut pending) = (BTreeMap::new(), Vec::from_iter(wanted.clone()));
        while let Some(part) = pending.pop() {
            if let Entry::Vacant(slot) = steps.entry(part) {
                pending.extend(&slot.insert(self.step(computation, part)?).operands);
            }
        }

        let (mut digests, mut folded) = (FxHashMap::default(), FxHashMap::default());
        let mut parameters = BTreeSet::new();
        for (part @ (value, axis), step) in steps {
            if let Op::Parameter { index, .. } = *computation.op(value)
                && computation.shape(value).count() > 0
            {
                parameters.insert((index, axis));
            }
            if let Some(literal) = fold(computation, value, &folded).filter(|_| axis.is_none()) {
                digests.insert(part, digest((literal.shape(), literal.bytes())));
                folded.insert(value, literal);
                continue;
            }
            let operands = Vec::from_iter(step.operands.iter().map(|operand| digests[operand]));
            let own = digest((step.digest, value.result, axis, operands));
            digests.insert(part, own);
            self.steps
                .push((own, blame(&computation[value.inst], "depends on the number of rows")));
        }
        Ok((digest((results, Vec::from_iter(wanted.map(|part| digests[&part])))), parameters))
    }

    fn step(&mut self, computation: &Computation, (value, axis): Part) -> Result<Step> {
        let (instruction, rows) = (&computation[value.inst], self.rows);
        let by_position = || blame(instruction, BY_POSITION);
        let (digest, ports): (u64, Vec<Port>) = match (&instruction.op, axis) {
            _ if computation.shape(value).count() == 0 => (0, Vec::new()),
            (Op::Parameter { index, .. }, _) => (digest(index), Vec::new()),
            (Op::Constant(data), None) => (digest((data.shape(), data.bytes())), Vec::new()),
            (Op::Constant(data), Some(axis)) => {
                (digest(common_row(data, axis, rows).ok_or_else(by_position)?), Vec::new())
            }
            (Op::While { condition, body }, _) => {
                self.repeat(condition, body, (value.result as usize, axis))?
            }
            (Op::Conditional { branches }, _) => {
                self.choose(branches, (value.result as usize, axis))?
            }
            (op, None) => {
                (digest(op), (0..instruction.operands.len()).map(|i| (i, None)).collect())
            }
            (_, Some(axis)) => {
                let Split { op, operands, row_counter } =
                    split(computation, value.inst, axis, rows).ok_or_else(by_position)?;
                if let Some(counter) = row_counter {
                    let mut pieces = computation.operands(instruction.operands[1]).to_vec();
                    pieces.remove(counter);
                    let indices = pieces.into_iter().map(|piece| (piece, operands[1]));
                    let operands =
                        indices.chain([(instruction.operands[0], operands[0])]).collect();
                    return Ok(Step { digest: digest((op, counter)), operands });
                }
                (digest(op), operands.into_iter().enumerate().collect())
            }
        };
        let operands = ports.into_iter().map(|(index, axis)| (instruction.operands[index], axis));
        Ok(Step { digest, operands: operands.collect() })
    }

    /// Takes in more of a loop's state until that is all that its own next value needs.
    fn repeat(
        &mut self,
        condition: &Region,
        body: &Region,
        result: Port,
    ) -> Result<(u64, Vec<Port>)> {
        let (proceed, mut state) = self.region(condition, &[(0, None)].into())?;
        state.insert(result);
        loop {
            let (next, needed) = self.region(body, &state)?;
            if needed.is_subset(&state) {
                return Ok((digest((proceed, next)), state.into_iter().collect()));
            }
            state.extend(needed);
        }
    }

    fn choose(&mut self, branches: &[Region], result: Port) -> Result<(u64, Vec<Port>)> {
        let (mut digests, mut operands) = (Vec::new(), BTreeSet::from([(0, None)]));
        for branch in branches {
            let (digest, needed) = self.region(branch, &[result].into())?;
            digests.push(digest);
            operands.extend(needed.into_iter().map(|(index, axis)| (index + 1, axis)));
        }
        Ok((digest(digests), operands.into_iter().collect()))
    }
}

fn fold(
    computation: &Computation,
    value: Value,
    known: &FxHashMap<Value, Literal>,
) -> Option<Literal> {
    let op = computation.op(value);
    let is_plain = !matches!(op, Op::Parameter { .. } | Op::While { .. } | Op::CustomCall(_));
    if !is_plain || computation.shape(value).count() > MOST_FOLDED_ELEMENTS {
        return None;
    }
    let operands = computation.operands(value).iter().map(|operand| known.get(operand).cloned());
    evaluate(op, &operands.collect::<Option<Vec<_>>>()?)
        .ok()?
        .into_iter()
        .nth(value.result as usize)
}

/// The pieces of the row that every row of a constant is equal to.
fn common_row(data: &Literal, axis: Axis, rows: usize) -> Option<Vec<&[u8]>> {
    let bytes = axis.stride(data.shape()) * data.shape().element.bytes();
    let groups = data.bytes().chunks(bytes * rows);
    groups
        .map(|group| (group[bytes..] == group[..group.len() - bytes]).then(|| &group[..bytes]))
        .collect()
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
