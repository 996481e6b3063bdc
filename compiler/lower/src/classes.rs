//! The kinds of HLO operation that fusion and planning tell apart.

use firnc_base::{BinaryOp, ElementType, Literal};
use firnc_hlo::{Computation, Inst, Instruction, Op, Value, WindowDim};

/// Whether an operation is nothing but index arithmetic, so that it costs nothing to repeat.
pub(crate) fn is_view(op: &Op) -> bool {
    use Op::*;
    match op {
        Constant(data) => data.shape().rank() == 0,
        Iota { .. } | Broadcast { .. } | Reshape { .. } | Transpose { .. } => true,
        Slice(_) | Reverse { .. } | DynamicSlice { .. } => true,
        _ => false,
    }
}

/// Whether a value is a view whose neighbours are not those of its source.
pub(crate) fn is_column(computation: &Computation, value: Value) -> bool {
    let last = computation.shape(value).dims.last();
    match computation.op(value) {
        Op::Reshape { .. } => {
            last > Some(&1) && is_column(computation, computation.operands(value)[0])
        }
        Op::Slice(slice) => {
            let whole = computation.shape(computation.operands(value)[0]).dims.last();
            (last == Some(&1) && whole > last) || slice.last().is_some_and(|dim| dim.stride > 1)
        }
        Op::Transpose { permutation } => {
            permutation.last().is_some_and(|dim| dim + 1 < permutation.len())
        }
        _ => false,
    }
}

/// Whether an instruction turns bytes into words. That is best left to its users' loads.
pub(crate) fn widens_bytes(computation: &Computation, inst: Inst) -> bool {
    let Instruction { op, operands, .. } = &computation[inst];
    *op == Op::Convert(ElementType::S32)
        && matches!(computation.shape(operands[0]).element, ElementType::S8 | ElementType::U8)
}

/// Whether each element of the result is a reduction.
pub(crate) fn is_contraction(instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Dot(_) | Op::Convolution(_) | Op::Reduce { .. } => true,
        Op::ReduceWindow { .. } => scan(instruction).is_none(),
        _ => false,
    }
}

/// Whether each element of the result has a formula of its own.
pub(crate) fn has_formula(instruction: &Instruction) -> bool {
    let op = &instruction.op;
    op.is_elementwise()
        || is_view(op)
        || is_contraction(instruction)
        || matches!(op, Op::Gather { .. })
}

/// Whether the result is the first operand with some elements changed.
pub(crate) fn is_update(op: &Op) -> bool {
    matches!(op, Op::DynamicUpdateSlice | Op::Scatter { .. })
}

/// Whether an operation pads between elements. It fills its whole result, and then writes them.
pub(crate) fn is_dilation(op: &Op) -> bool {
    matches!(op, Op::Pad(padding) if padding.iter().any(|dim| dim.interior > 0))
}

/// What an associative operation leaves others unchanged with.
pub(crate) fn identity(op: BinaryOp, element: ElementType) -> Literal {
    let number = firnc_hlo::identity(op, element).expect("the operation is associative");
    Literal::from_number(element, number)
}

/// A running reduction along a dimension.
#[derive(Clone, Copy)]
pub(crate) struct Scan {
    pub dim: usize,
    pub backwards: bool,
}

/// Recognises a window that reaches from each element to one end of the array.
pub(crate) fn scan(instruction: &Instruction) -> Option<Scan> {
    let Op::ReduceWindow { window, .. } = &instruction.op else { return None };
    let mut wide = (0..window.len()).filter(|&dim| window[dim] != WindowDim::of_size(1));
    let (Some(dim), None) = (wide.next(), wide.next()) else { return None };
    let size = instruction.shapes[0].dims[dim];
    let (reach, whole) = (size as i64 - 1, WindowDim::of_size(size));
    let backwards = window[dim] == WindowDim { high: reach, ..whole };
    (backwards || window[dim] == WindowDim { low: reach, ..whole })
        .then_some(Scan { dim, backwards })
}

/// Whether each element of `source` is used only for the same element of the results.
pub(crate) fn flows_elementwise(computation: &Computation, source: Value) -> bool {
    let mut reached = vec![false; computation.len()];
    reached[source.inst.index()] = true;
    computation.insts().all(|inst| {
        let reads = computation[inst].operands.iter().any(|operand| reached[operand.inst.index()]);
        reached[inst.index()] |= reads;
        !reads || computation[inst].op.is_elementwise()
    })
}
