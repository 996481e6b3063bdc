//! The operands and nested blocks of each operation, so that passes need not list operations.

use crate::*;

/// Defines a traversal for both shared and mutable references.
macro_rules! traversals {
    ($operands:ident, $blocks:ident, $($mut:ident)?) => {
        /// Visits the values that the operation itself uses, but not those that its blocks use.
        pub fn $operands(&$($mut)? self, mut visit: impl FnMut(&$($mut)? Value)) {
            macro_rules! each {
                ($values:expr) => { for value in $values { visit(value) } };
            }
            macro_rules! terms {
                ($sum:expr) => { for (value, _) in &$($mut)? $sum.terms { visit(value) } };
            }
            macro_rules! address {
                ($address:expr) => {{
                    visit(&$($mut)? $address.buffer);
                    terms!($address.offset)
                }};
            }
            match self {
                Op::Literal(_) | Op::Allocate | Op::Constant(_) | Op::Clock => {}
                Op::Parallel { .. } => {}
                Op::Affine(sum) => terms!(sum),
                Op::Unary(_, x) | Op::Convert(x) | Op::Bitcast(x) => visit(x),
                Op::Exponent(x) | Op::Mantissa(x) | Op::If { condition: x, .. } => visit(x),
                Op::Binary(_, x, y) | Op::Compare(_, x, y) => each!([x, y]),
                Op::Scale(x, y) | Op::ByteProducts(x, y) | Op::Lookup(x, y) => each!([x, y]),
                Op::MultiplyAdd(x, y, z) | Op::Select(x, y, z) => each!([x, y, z]),
                Op::Shuffle(values, _) | Op::While { carried: values, .. } => each!(values),
                Op::Call { arguments, .. } | Op::CallExtern { arguments, .. } => each!(arguments),
                Op::Prefetch(address) | Op::View(address) => address!(address),
                Op::Load { from, mask } => {
                    address!(from);
                    each!(mask.into_iter());
                }
                Op::Store { to: at, value, mask } | Op::Gather { from: at, offsets: value, mask } => {
                    address!(at);
                    visit(value);
                    each!(mask.into_iter());
                }
                Op::Copy { to, from, .. } => {
                    address!(to);
                    address!(from);
                }
                Op::For { start, end, carried, .. } => {
                    terms!(start);
                    terms!(end);
                    each!(carried);
                }
                Op::CustomCall(call) => {
                    each!(&$($mut)? call.inputs);
                    each!(&$($mut)? call.outputs);
                }
            }
        }

        /// The blocks directly inside the operation, in text order.
        pub fn $blocks(&$($mut)? self) -> impl DoubleEndedIterator<Item = &$($mut)? Block> {
            let blocks = match self {
                Op::For { body, .. } | Op::Parallel { body, .. } => [Some(body), None],
                Op::While { condition, body, .. } => [Some(condition), Some(body)],
                Op::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
                _ => [None, None],
            };
            blocks.into_iter().flatten()
        }
    };
}

impl Op {
    traversals!(for_each_operand, blocks,);
    traversals!(for_each_operand_mut, blocks_mut, mut);
}

impl Block {
    /// Visits every instruction at any depth, in text order.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Instruction)) {
        for instruction in &self.instructions {
            visit(instruction);
            instruction.op.blocks().for_each(|block| block.walk(visit));
        }
    }

    /// Visits every use of a value at any depth.
    pub fn for_each_use(&self, visit: &mut impl FnMut(Value)) {
        for Instruction { op, .. } in &self.instructions {
            op.for_each_operand(|&value| visit(value));
            op.blocks().for_each(|block| block.for_each_use(visit));
        }
        self.yields.iter().for_each(|&value| visit(value));
    }

    /// The number of instructions at any depth.
    pub fn size(&self) -> usize {
        let mut size = 0;
        self.walk(&mut |_| size += 1);
        size
    }
}

impl Function {
    /// The operation that makes each value, indexed by [`Value`]. Parameters have none.
    pub fn definitions(&self) -> Vec<Option<&Op>> {
        let mut definitions = vec![None; self.types.len()];
        self.body.walk(&mut |Instruction { results, op }| {
            results.iter().for_each(|value| definitions[value.0 as usize] = Some(op));
        });
        definitions
    }
}
