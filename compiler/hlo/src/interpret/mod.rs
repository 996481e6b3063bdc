//! The reference interpreter. It says what every operation means, folds constants, and judges the
//! generated code, with which it shares nothing.

mod contraction;
mod elementwise;
mod movement;
mod reduction;
mod widen;

pub use widen::widen;

use crate::{Computation, Inst, Op, Value, infer_shapes};
use firnc_base::{Literal, Result, Shape, bail, error};

/// Runs a computation to its end.
pub fn interpret(computation: &Computation, arguments: &[Literal]) -> Result<Vec<Literal>> {
    Interpreter::new().run(computation, arguments)
}

/// Applies one operation.
pub fn evaluate(op: &Op, operands: &[Literal]) -> Result<Vec<Literal>> {
    Interpreter::new().evaluate(op, operands)
}

/// An instruction that has just run.
pub struct Executed<'a> {
    pub computation: &'a Computation,
    pub inst: Inst,
    pub operands: &'a [Literal],
    /// The run goes on with whatever the observer leaves here, which must have the same shapes.
    pub results: &'a mut [Literal],
}

type Observer<'a> = &'a mut dyn FnMut(Executed) -> Result<()>;

#[derive(Default)]
pub struct Interpreter<'a> {
    /// The steps that are left, if they are limited.
    budget: Option<u64>,
    observer: Option<Observer<'a>>,
}

/// What an instruction costs in steps, however small its arrays are.
const INSTRUCTION_STEPS: usize = 32;
/// The interpreter writes every array out in full, even a broadcast scalar.
const MAX_ARRAY_BYTES: usize = 2 << 30;

impl<'a> Interpreter<'a> {
    pub fn new() -> Self {
        Self::default()
    }

    /// Fails rather than take more than `steps` in all. A step is about one element made or
    /// combined, or eight multiplications of a contraction. Steps are counted before they are
    /// taken, so they bound memory too.
    pub fn with_budget(self, steps: u64) -> Self {
        Self { budget: Some(steps), ..self }
    }

    /// Shows `observer` each instruction that runs, also in loops and branches, but not inside
    /// fusions or regions that work on scalars. Its error stops the run.
    pub fn with_observer(self, observer: Observer<'a>) -> Self {
        Self { observer: Some(observer), ..self }
    }

    pub fn run(
        &mut self,
        computation: &Computation,
        arguments: &[Literal],
    ) -> Result<Vec<Literal>> {
        computation
            .check_arguments(&Vec::from_iter(arguments.iter().map(|a| a.shape().clone())))?;
        self.call(computation, arguments)
    }

    pub fn evaluate(&mut self, op: &Op, operands: &[Literal]) -> Result<Vec<Literal>> {
        let shapes = infer_shapes(op, &Vec::from_iter(operands.iter().map(Literal::shape)))?;
        self.execute(op, operands, &shapes)
    }

    fn charge(&mut self, steps: usize) -> Result<()> {
        if let Some(budget) = &mut self.budget {
            let left = budget.checked_sub(steps as u64);
            *budget =
                left.ok_or_else(|| error!("it takes too long to work out at compile time"))?;
        }
        Ok(())
    }

    fn call(&mut self, computation: &Computation, arguments: &[Literal]) -> Result<Vec<Literal>> {
        self.charge(INSTRUCTION_STEPS)?;
        let last_uses = last_uses(computation);
        let mut values: Vec<Vec<Literal>> = Vec::with_capacity(computation.len());
        let read = |values: &[Vec<Literal>], wanted: &[Value]| -> Vec<Literal> {
            wanted.iter().map(|v| values[v.inst.index()][v.result as usize].clone()).collect()
        };
        for inst in computation.insts() {
            let instruction = &computation[inst];
            let operands = read(&values, &instruction.operands);
            let mut results = match instruction.op {
                Op::Parameter { index, .. } => vec![arguments[index].clone()],
                ref op => self.execute(op, &operands, &instruction.shapes)?,
            };
            if let Some(observer) = &mut self.observer {
                observer(Executed {
                    computation,
                    inst,
                    operands: &operands,
                    results: &mut results,
                })?;
            }
            values.push(results);
            for operand in instruction.operands.iter().map(|operand| operand.inst.index()) {
                if last_uses[operand] == Some(inst) {
                    values[operand].clear();
                }
            }
        }
        Ok(read(&values, computation.results()))
    }

    fn call_unobserved(
        &mut self,
        region: &Computation,
        inputs: &[Literal],
    ) -> Result<Vec<Literal>> {
        let observer = self.observer.take();
        let results = self.call(region, inputs);
        self.observer = observer;
        results
    }

    fn execute(&mut self, op: &Op, operands: &[Literal], shapes: &[Shape]) -> Result<Vec<Literal>> {
        self.charge(steps(op, operands, shapes).saturating_add(INSTRUCTION_STEPS))?;
        if let Some(shape) = shapes.iter().find(|shape| shape.bytes() > MAX_ARRAY_BYTES) {
            bail!("{shape} is past the interpreter's limit of 2 GiB for an array");
        }
        match op {
            Op::Parameter { .. } => bail!("a parameter has no value of its own"),
            Op::CustomCall(call) => bail!("the interpreter cannot call `{}`", call.target),
            Op::While { condition, body } => {
                let mut state = operands.to_vec();
                while !self.call(condition, &state)?[0].number(0).is_zero() {
                    state = self.call(body, &state)?;
                }
                Ok(state)
            }
            Op::Conditional { branches } => {
                let selector = operands[0].number(0).to_u64() as usize;
                self.call(&branches[selector.min(branches.len() - 1)], &operands[1..])
            }
            Op::Fusion(region) => self.call_unobserved(region, operands),
            _ if shapes[0].count() == 0 => Ok(shapes.iter().cloned().map(Literal::zeros).collect()),
            Op::Reduce { dims, reducer } => self.reduce(operands, dims, reducer, shapes),
            Op::ReduceWindow { window, reducer } => {
                self.reduce_window(operands, window, reducer, shapes)
            }
            Op::Sort { dim, comparator } => self.sort(operands, *dim, comparator),
            Op::TopK { k, largest } => Ok(reduction::top_k(&operands[0], *k, *largest, shapes)),
            Op::Scatter { dims, combiner } => Ok(vec![self.scatter(operands, dims, combiner)?]),
            Op::Dot(dims) => Ok(vec![contraction::dot(operands, dims, &shapes[0])]),
            Op::Convolution(details) => {
                Ok(vec![contraction::convolution(operands, details, &shapes[0])])
            }
            _ if op.is_elementwise() => Ok(vec![elementwise::map(op, operands, &shapes[0])]),
            _ => Ok(vec![movement::rearrange(op, operands, &shapes[0])]),
        }
    }
}

/// For each instruction, the one after which its results can be freed.
fn last_uses(computation: &Computation) -> Vec<Option<Inst>> {
    let mut last = vec![None; computation.len()];
    for inst in computation.insts() {
        computation[inst].operands.iter().for_each(|v| last[v.inst.index()] = Some(inst));
    }
    computation.results().iter().for_each(|result| last[result.inst.index()] = None);
    last
}

/// The steps of an operation, apart from those of its regions.
fn steps(op: &Op, operands: &[Literal], shapes: &[Shape]) -> usize {
    let made: usize = shapes.iter().map(Shape::count).sum();
    let depth = match op {
        Op::Constant(_) | Op::Reshape { .. } => return 0,
        Op::While { .. } | Op::Conditional { .. } | Op::Fusion(_) => return 0,
        Op::TopK { .. } => return operands[0].shape().count() * 8,
        Op::Scatter { .. } => return made + operands[1].shape().count(),
        Op::Dot(dims) => {
            dims.rhs_contracting.iter().map(|&d| operands[1].shape().dims[d]).product()
        }
        Op::Convolution(_) => {
            operands[1].shape().dims.iter().rev().skip(1).map(|&size| size.max(1)).product()
        }
        _ => 0usize,
    };
    made.saturating_mul(1 + depth / 8)
}
