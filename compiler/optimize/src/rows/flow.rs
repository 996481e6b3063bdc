//! Follows the rows of a batch from the arguments to the results.

use super::axis::{Axis, split};
use super::blame;
use firnc_base::Result;
use firnc_hlo::{Computation, Inst, Instruction, Op, Value};

/// None stands for an array that no row has had an effect on.
type Rows = Vec<Option<Axis>>;

/// Where the rows are in the results, given where they are in the arguments.
pub(super) fn follow(
    computation: &Computation,
    arguments: &[Option<Axis>],
    rows: usize,
) -> Result<Rows> {
    let mut found: Vec<Rows> = Vec::with_capacity(computation.len());
    let find = |found: &[Rows], values: &[Value]| {
        Rows::from_iter(values.iter().map(|it| found[it.inst.index()][it.result as usize]))
    };
    for inst in computation.insts() {
        let instruction = &computation[inst];
        let (operands, results) = (find(&found, &instruction.operands), instruction.shapes.len());
        found.push(match &instruction.op {
            Op::Parameter { index, .. } => vec![arguments[*index]],
            _ if operands.iter().all(Option::is_none) => vec![None; results],
            Op::While { condition, body } => {
                let mut state = operands;
                loop {
                    let next = follow(body, &state, rows)?;
                    if !merge(&mut state, &next, instruction)? {
                        break;
                    }
                }
                // A scalar cannot hold rows, so a decision that depends on them fails in here.
                follow(condition, &state, rows)?;
                state
            }
            Op::Conditional { branches } => {
                let mut merged = vec![None; results];
                for branch in branches {
                    merge(&mut merged, &follow(branch, &operands[1..], rows)?, instruction)?;
                }
                merged
            }
            Op::CustomCall(_) => {
                return Err(blame(instruction, "is a custom call, which may mix the rows"));
            }
            _ if instruction.shapes[0].count() == 0 => vec![None; results],
            _ => {
                let axis = carry(computation, inst, &operands, rows);
                vec![Some(axis.ok_or_else(|| blame(instruction, MIXES))?); results]
            }
        });
    }
    Ok(find(&found, computation.results()))
}

const MIXES: &str = "mixes the rows";

/// The axis of the results that takes each operand's rows from where they are.
fn carry(
    computation: &Computation,
    inst: Inst,
    operands: &[Option<Axis>],
    rows: usize,
) -> Option<Axis> {
    let Instruction { op, operands: values, shapes, .. } = &computation[inst];
    let given = operands.iter().flatten().next()?;
    if let Op::Reshape { .. } = op {
        return given.reshaped(computation.shape(values[0]), &shapes[0], rows);
    }
    let candidates = (0..shapes[0].rank()).map(|dim| Axis { dim, ..*given });
    candidates.filter(|axis| axis.fits(&shapes[0], rows)).find(|&axis| {
        split(computation, inst, axis, rows).is_some_and(|split| {
            operands.iter().zip(split.operands).all(|(has, needs)| has.is_none() || *has == needs)
        })
    })
}

/// Says whether `known` has changed.
fn merge(known: &mut [Option<Axis>], other: &[Option<Axis>], at: &Instruction) -> Result<bool> {
    let mut has_changed = false;
    for (known, &other) in known.iter_mut().zip(other).filter(|pair| pair.1.is_some()) {
        match std::mem::replace(known, other) {
            None => has_changed = true,
            earlier if earlier != other => return Err(blame(at, MIXES)),
            _ => {}
        }
    }
    Ok(has_changed)
}
