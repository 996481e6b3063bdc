//! Puts loop IR kernels into a lowered module. A custom call is lowered to a function that does
//! nothing else. That function gets the kernel's body, so it is called as a generated one is.

use super::UserKernels;
use super::kernel::Body;
use firnc_loops::{
    Access, Address, Block, Constant, CustomCall, Function, Instruction, Module, Op, Value,
};

impl UserKernels {
    pub(crate) fn splice(&self, module: &mut Module) {
        for kernel in self.all() {
            let Body::Loops(source) = &kernel.body else { continue };
            let is_stub = |function: &Function| call_in(function, &kernel.symbol).is_some();
            if !module.functions.iter().any(is_stub) {
                continue;
            }
            let entry = merge(module, 0, source.clone(), &kernel.symbol);
            for function in &mut module.functions {
                if let Some(call) = call_in(function, &kernel.symbol) {
                    *function = in_place_of(function, call, entry.clone());
                }
            }
        }
    }
}

fn call_in<'a>(function: &'a Function, symbol: &str) -> Option<&'a CustomCall> {
    match &function.body.instructions[..] {
        [Instruction { op: Op::CustomCall(call), .. }] if call.target == symbol => Some(call),
        _ => None,
    }
}

/// Moves all of `kernel` but its entry into `module`, and gives that. A function calls only earlier
/// ones, so `place` is before any that is to call the kernel's.
pub(super) fn merge(module: &mut Module, place: usize, kernel: Module, prefix: &str) -> Function {
    let mut helpers = Vec::new();
    for mut function in kernel.functions {
        for_each_op(&mut function.body, &mut |op| match op {
            Op::Constant(index) => *index += module.constants.len(),
            Op::Call { function, .. } => *function += place,
            Op::CallExtern { function, .. } => *function += module.externs.len(),
            _ => {}
        });
        helpers.push(Function { name: format!("{prefix}_{}", function.name), ..function });
    }
    let entry = helpers.pop().expect("a module has an entry");
    for function in &mut module.functions[place..] {
        for_each_op(&mut function.body, &mut |op| match op {
            Op::Call { function, .. } if *function >= place => *function += helpers.len(),
            _ => {}
        });
    }
    module.functions.splice(place..place, helpers);
    module.externs.extend(kernel.externs);
    let renamed = |Constant { name, data }| Constant { name: format!("{prefix}_{name}"), data };
    module.constants.extend(kernel.constants.into_iter().map(renamed));
    entry
}

/// `kernel`, with the name and the parameters of `stub`. Its own parameters become views of those,
/// since a buffer may be given twice, or have the shape that it had before a reshape.
fn in_place_of(stub: &Function, call: &CustomCall, mut kernel: Function) -> Function {
    let first = kernel.types.len() as u32;
    let moved = |value: &Value| Value(first + value.0);
    let (mut inputs, mut outputs) = (call.inputs.iter(), call.outputs.iter());
    let view = |&parameter: &Value| {
        let given = match kernel.type_of(parameter) {
            firnc_loops::Type::Buffer(_, Access::In) => inputs.next(),
            _ => outputs.next(),
        };
        let buffer = moved(given.expect("the call fits the kernel"));
        Instruction { results: vec![parameter], op: Op::View(Address::new(buffer, 0)) }
    };
    let views = Vec::from_iter(kernel.body.parameters.iter().map(view));
    kernel.body.instructions.splice(..0, views);
    kernel.body.parameters = stub.body.parameters.iter().map(moved).collect();
    kernel.types.extend_from_slice(&stub.types);
    Function { name: stub.name.clone(), ..kernel }
}

pub(super) fn for_each_op(block: &mut Block, visit: &mut impl FnMut(&mut Op)) {
    for Instruction { op, .. } in &mut block.instructions {
        visit(op);
        op.blocks_mut().for_each(|inner| for_each_op(inner, visit));
    }
}
