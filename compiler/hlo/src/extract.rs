//! Parts of a computation as computations of their own: fusions, kernels and traced regions.

use crate::{Builder, Computation, Inst, Instruction, Op, Users, Value};
use firnc_base::Literal;
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Extracted {
    pub computation: Computation,
    /// The outer value that each parameter stands for.
    pub inputs: Vec<Value>,
    /// The outer value that each result stands for.
    pub outputs: Vec<Value>,
}

impl Computation {
    /// Takes out `insts`, which may be in any order. The results are those of their values that
    /// are needed elsewhere. An outer constant is copied in if `embed` says so. The time taken
    /// does not depend on the size of the whole.
    pub fn extract(
        &self,
        insts: &[Inst],
        users: &Users,
        embed: impl Fn(&Literal) -> bool,
    ) -> Extracted {
        let inside: FxHashSet<_> = insts.iter().copied().collect();
        let escapes = |&value: &Value| {
            users.is_result(value) || users.of(value).iter().any(|user| !inside.contains(user))
        };
        let mut insts = Vec::from_iter(inside.iter().copied());
        insts.sort_unstable();
        let outputs = insts.iter().flat_map(|&inst| self.values(inst)).filter(escapes).collect();
        let inputs = self.inputs(&insts, &[], embed);
        self.outline(inputs, &insts, outputs)
    }

    /// `roots` and all that they need, in order, going no further than `is_inside` holds.
    pub fn cone(
        &self,
        roots: impl IntoIterator<Item = Inst>,
        is_inside: impl Fn(Inst) -> bool,
    ) -> Vec<Inst> {
        let (mut found, mut pending) = (FxHashSet::default(), Vec::from_iter(roots));
        while let Some(inst) = pending.pop() {
            if is_inside(inst) && found.insert(inst) {
                pending.extend(self[inst].operands.iter().map(|operand| operand.inst));
            }
        }
        let mut insts = Vec::from_iter(found);
        insts.sort_unstable();
        insts
    }

    /// The values from elsewhere that the sorted `insts` read or that are among `outputs`, in the
    /// order of their first use, but for constants that `embed` picks.
    pub fn inputs(
        &self,
        insts: &[Inst],
        outputs: &[Value],
        embed: impl Fn(&Literal) -> bool,
    ) -> Vec<Value> {
        let is_input = |&value: &Value| match self.op(value) {
            Op::Parameter { .. } => true,
            Op::Constant(literal) if embed(literal) => false,
            _ => insts.binary_search(&value.inst).is_err(),
        };
        let mut seen = FxHashSet::default();
        let read = insts.iter().flat_map(|&inst| &self[inst].operands).chain(outputs).copied();
        read.filter(is_input).filter(|&value| seen.insert(value)).collect()
    }

    /// The computation from `inputs` to `outputs` through the sorted `insts`. Whatever else these
    /// read must be a constant.
    pub fn outline(&self, inputs: Vec<Value>, insts: &[Inst], outputs: Vec<Value>) -> Extracted {
        let mut builder = Builder::new();
        let mut copies: FxHashMap<_, _> =
            inputs.iter().map(|&v| (v, builder.parameter(self.shape(v).clone()))).collect();
        let find = |builder: &mut Builder, copies: &mut FxHashMap<_, _>, value: Value| {
            *copies.entry(value).or_insert_with(|| {
                assert!(matches!(self.op(value), Op::Constant(_)), "{value:?} is not an input");
                builder.computation.append(self[value.inst].clone()).value(0)
            })
        };
        for &inst in insts.iter().filter(|&&inst| !matches!(self[inst].op, Op::Parameter { .. })) {
            let operands = self[inst].operands.iter();
            let operands = operands.map(|&v| find(&mut builder, &mut copies, v)).collect();
            let copy = builder.computation.append(Instruction { operands, ..self[inst].clone() });
            copies.extend(self.values(inst).zip(builder.values(copy)));
        }
        let results: Vec<_> = outputs.iter().map(|&v| find(&mut builder, &mut copies, v)).collect();
        Extracted { computation: builder.finish(results), inputs, outputs }
    }
}
