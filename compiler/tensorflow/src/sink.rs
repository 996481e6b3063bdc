//! Turns the selects that TF1's `Merge`s leave into conditionals, where that saves work.
//!
//! Selects on one scalar predicate make a *choice*. What only one side of a choice needs sinks into
//! that side's branch. This asks nothing of how the graph's `Switch`es nest.

use firnc_base::ElementType::S32;
use firnc_base::{Result, UnaryOp};
use firnc_hlo::{Computation, Inst, Op, Rebuild, Region, Value};
use rustc_hash::FxHashMap;

/// A conditional ends fusion and stores its results. To pay for that, its branches must do so many
/// operations on one element in all, and so many more for each element that they give.
const LEAST_WORK: usize = 4096;
const LEAST_WORK_PER_RESULT: usize = 16;
/// Each level reads all below it again, so choices that lie deeper stay selects.
const MAX_DEPTH: usize = 16;

struct Choice {
    predicate: Value,
    /// The last comes first. The conditional takes its place.
    selects: Vec<Inst>,
    /// For a false and for a true predicate.
    sides: [Side; 2],
}

#[derive(Default)]
struct Side {
    /// What nothing else needs, the last first.
    insts: Vec<Inst>,
    /// One for each select.
    results: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq)]
enum Need {
    Always,
    OnSide { choice: usize, side: usize },
}

/// A computation that would nest too deep is left as it is.
pub(crate) fn sink_into_branches(computation: Computation) -> Computation {
    sink(&computation, MAX_DEPTH).unwrap_or(computation)
}

fn sink(old: &Computation, depth: usize) -> Result<Computation> {
    let mut choices = if depth == 0 { Vec::new() } else { find_choices(old) };
    choices.retain(|choice| choice.pays(old));
    let by_place: FxHashMap<_, _> = choices.iter().map(|each| (each.selects[0], each)).collect();
    let mut is_moved = vec![false; old.len()];
    for choice in &choices {
        let members = choice.sides.iter().flat_map(|side| &side.insts).chain(&choice.selects);
        members.for_each(|inst| is_moved[inst.index()] = true);
    }

    let mut rebuild = Rebuild::new(old);
    for inst in old.insts() {
        if let Some(choice) = by_place.get(&inst) {
            let (op, inputs) = choice.conditional(old, depth - 1)?;
            let mut operands = rebuild.map(&[vec![choice.predicate], inputs].concat());
            let new = rebuild.on_behalf_of(inst);
            operands[0] = new.push(Op::Convert(S32), &operands[..1])?.value(0);
            let results = new.push(op, &operands).map(|made| new.values(made).collect())?;
            rebuild.define(choice.selects.iter().map(|select| select.value(0)), results);
        } else if !is_moved[inst.index()] {
            rebuild.keep(inst, |region| sink(region, depth))?;
        }
    }
    Ok(rebuild.finish())
}

/// Goes from the results back, so that all of an instruction's users are seen before it.
fn find_choices(computation: &Computation) -> Vec<Choice> {
    let mut needs = vec![None; computation.len()];
    computation.results().iter().for_each(|value| needs[value.inst.index()] = Some(Need::Always));
    let mut first_user: Vec<Option<Inst>> = vec![None; computation.len()];
    let (mut choices, mut latest) = (Vec::<Choice>::new(), FxHashMap::<_, usize>::default());
    for inst in computation.insts().rev() {
        let (op, operands) = (&computation[inst].op, &computation[inst].operands);
        let stays = op.has_side_effect() || matches!(op, Op::Parameter { .. } | Op::Constant(_));
        let need = needs[inst.index()].filter(|_| !stays).unwrap_or(Need::Always);
        let mut passed = vec![need; operands.len()];
        if let Need::OnSide { choice, side } = need {
            choices[choice].sides[side].insts.push(inst);
        } else if let Some((predicate, picks)) = scalar_select(computation, inst) {
            // A select can wait for a later one only if nothing between them reads it.
            let can_join = |&choice: &usize| {
                first_user[inst.index()].is_none_or(|user| user > choices[choice].selects[0])
            };
            let choice = latest.get(&predicate).copied().filter(can_join).unwrap_or_else(|| {
                choices.push(Choice { predicate, selects: Vec::new(), sides: Default::default() });
                choices.len() - 1
            });
            latest.insert(predicate, choice);
            choices[choice].selects.push(inst);
            for (side, operand) in picks.into_iter().enumerate() {
                choices[choice].sides[side].results.push(operands[operand]);
                passed[operand] = Need::OnSide { choice, side };
            }
        }
        for (operand, need) in operands.iter().map(|value| value.inst.index()).zip(passed) {
            let agrees = needs[operand].is_none_or(|other| other == need);
            needs[operand] = Some(if agrees { need } else { Need::Always });
            first_user[operand] = Some(inst);
        }
    }
    choices
}

/// For a select of whole arrays: its predicate, and the operand that false and that true picks.
fn scalar_select(computation: &Computation, inst: Inst) -> Option<(Value, [usize; 2])> {
    let is_select = computation[inst].op == Op::Select;
    let (mut predicate, mut picks) = (is_select.then(|| computation[inst].operands[0])?, [2, 1]);
    loop {
        match computation.op(predicate) {
            Op::Unary(UnaryOp::Not) => picks.reverse(),
            Op::Broadcast { .. } | Op::Reshape { .. } => {}
            _ => return (computation.shape(predicate).rank() == 0).then_some((predicate, picks)),
        }
        predicate = computation.operands(predicate)[0];
    }
}

impl Choice {
    fn pays(&self, computation: &Computation) -> bool {
        let insts = self.sides.iter().flat_map(|side| &side.insts);
        let work = insts.map(|&inst| work(computation, inst)).fold(0, usize::saturating_add);
        let given: usize = self.selects.iter().map(|&s| computation[s].shapes[0].count()).sum();
        work >= LEAST_WORK + LEAST_WORK_PER_RESULT * given
    }

    /// The operation, and the values that it takes after its selector.
    fn conditional(&self, computation: &Computation, depth: usize) -> Result<(Op, Vec<Value>)> {
        let mut all = [&self.sides[0].insts[..], &self.sides[1].insts].concat();
        all.sort_unstable();
        let results = [&self.sides[0].results[..], &self.sides[1].results].concat();
        let inputs = computation.inputs(&all, &results, |_| true);
        let branch = |side: &Side| -> Result<Region> {
            let insts = Vec::from_iter(side.insts.iter().rev().copied());
            let branch = computation.outline(inputs.clone(), &insts, side.results.clone());
            Ok(sink(&branch.computation, depth)?.into())
        };
        let branches = self.sides.iter().map(branch).collect::<Result<_>>()?;
        Ok((Op::Conditional { branches }, inputs))
    }
}

/// Roughly how many operations on one element an instruction takes.
fn work(computation: &Computation, inst: Inst) -> usize {
    let instruction = &computation[inst];
    let operand = |position: usize| computation.shape(instruction.operands[position]);
    let each = match &instruction.op {
        Op::While { .. } | Op::Conditional { .. } | Op::CustomCall(_) => return usize::MAX,
        Op::Reduce { .. } | Op::TopK { .. } => return operand(0).count(),
        Op::Broadcast { .. } | Op::Reshape { .. } => 0,
        Op::Dot(dims) => dims.lhs_contracting.iter().map(|&dim| operand(0).dims[dim]).product(),
        Op::Convolution(_) => operand(1).dims.iter().rev().skip(1).product(),
        Op::ReduceWindow { window, .. } => {
            window.iter().map(|along| along.size).fold(1, usize::saturating_mul)
        }
        Op::Sort { dim, .. } => 8 * operand(0).dims[*dim].max(1).ilog2() as usize,
        op => op.cost().unwrap_or(1),
    };
    instruction.shapes[0].count().saturating_mul(each)
}
