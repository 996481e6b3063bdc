//! The passes between the kernel generators and LLVM.

use crate::math::Math;
use crate::*;
use firnc_base::{BinaryOp, Pass, Pipeline, Target, UnaryOp};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{cell::RefCell, mem};

/// None of its passes changes the memory that a module needs, or the order of its calls.
pub fn pipeline(target: &Target) -> Pipeline<Module> {
    let target = target.clone();
    let on_functions = |transform: fn(&mut Function)| {
        move |mut module: Module| {
            module.functions.iter_mut().for_each(transform);
            Ok(module)
        }
    };
    let passes = vec![
        Pass::new("fuse-multiply-add", "Rounds a product and its sum once", on_functions(fuse)),
        Pass::new("hoist-indices", "Moves index arithmetic out of loops", on_functions(hoist)),
        Pass::new("expand-math", "Writes out what the CPU has no instruction for", move |module| {
            Ok(expand(module, &target))
        })
        .required(),
        Pass::new("remove-dead-code", "Drops values that nothing uses", on_functions(remove_dead)),
    ];
    Pipeline { name: "loops", passes }
}

fn count_uses(function: &Function) -> Vec<u32> {
    let mut uses = vec![0; function.types.len()];
    function.body.for_each_use(&mut |value| uses[value.0 as usize] += 1);
    uses
}

/// `a * b + c`, where nothing else uses the product. It comes before the expansions, which say for
/// themselves where they want a product rounded. Differences are left alone, since `a * b - c` is
/// often meant to cancel exactly, as when a softmax takes off its greatest logit.
fn fuse(function: &mut Function) {
    fn fuse_in(block: &mut Block, is_candidate: &impl Fn(Value) -> bool) {
        let mut products = FxHashMap::default();
        for Instruction { results, op } in &mut block.instructions {
            match *op {
                Op::Binary(BinaryOp::Multiply, a, b) if is_candidate(results[0]) => {
                    products.insert(results[0], (a, b));
                }
                Op::Binary(BinaryOp::Add, x, y) => {
                    let fused = |(product, c)| products.get(&product).map(|&(a, b)| (a, b, c));
                    if let Some((a, b, c)) = [(x, y), (y, x)].into_iter().find_map(fused) {
                        *op = Op::MultiplyAdd(a, b, c);
                    }
                }
                _ => op.blocks_mut().for_each(|block| fuse_in(block, is_candidate)),
            }
        }
    }
    let (uses, types) = (count_uses(function), &function.types);
    fuse_in(&mut function.body, &|Value(product)| {
        uses[product as usize] == 1 && types[product as usize].vector().element.is_float()
    });
}

/// Computes before a `for` the integers that are the same in all its trips, so that the back end can
/// tell which addresses move steadily. No arithmetic traps, so this is safe if the loop never runs.
fn hoist(function: &mut Function) {
    fn hoist_in(block: &mut Block, types: &[Type]) {
        for mut instruction in mem::take(&mut block.instructions) {
            instruction.op.blocks_mut().for_each(|block| hoist_in(block, types));
            if let Op::For { body, .. } = &mut instruction.op {
                let mut varying: FxHashSet<_> = body.parameters.iter().copied().collect();
                block.instructions.extend(body.instructions.extract_if(.., |inner| {
                    let mut moves = is_index_arithmetic(inner, types);
                    inner
                        .op
                        .for_each_operand(|operand| moves = moves && !varying.contains(operand));
                    varying.extend(inner.results.iter().filter(|_| !moves));
                    moves
                }));
            }
            block.instructions.push(instruction);
        }
    }
    hoist_in(&mut function.body, &function.types);
}

fn is_index_arithmetic(Instruction { results, op }: &Instruction, types: &[Type]) -> bool {
    use Op::*;
    let is_scalar =
        |ty: &Type| matches!(ty, Type::Vector(v) if v.lanes == 1 && !v.element.is_float());
    match op {
        Constant(_) | View(_) => true,
        Literal(_) | Affine(_) | Binary(..) | Compare(..) | Select(..) | Convert(_)
        | Bitcast(_) => is_scalar(&types[results[0].0 as usize]),
        _ => false,
    }
}

fn expand(mut module: Module, target: &Target) -> Module {
    for function in &mut module.functions {
        let uses = count_uses(function);
        let builder = Builder::resume(mem::take(&mut function.types), target.index_type());
        let constants = RefCell::new(&mut module.constants);
        let math = Math { builder: RefCell::new(builder), constants, target };
        expand_in(&mut function.body, &math, &uses, &mut FxHashMap::default());
        function.types = math.builder.into_inner().into_types();
    }
    module
}

fn expand_in(block: &mut Block, math: &Math, uses: &[u32], replaced: &mut FxHashMap<Value, Value>) {
    let replace = |value: &mut Value, replaced: &FxHashMap<_, _>| {
        *value = replaced.get(value).copied().unwrap_or(*value);
    };
    math.builder.borrow_mut().begin_instructions();
    // What each `logistic` with a single use is of, by its expansion.
    let mut gates = FxHashMap::default();
    for mut instruction in mem::take(&mut block.instructions) {
        instruction.op.for_each_operand_mut(|operand| replace(operand, replaced));
        instruction.op.blocks_mut().for_each(|block| expand_in(block, math, uses, replaced));
        let result = instruction.results.first().copied();
        let expand = |result| match instruction.op {
            Op::Binary(BinaryOp::Multiply, a, b) => [(a, b), (b, a)]
                .into_iter()
                .find_map(|(factor, gate)| math.gate(factor, *gates.get(&gate)?)),
            _ => math.expand(&instruction.op, result),
        };
        let Some((result, expanded)) = result.zip(result.and_then(expand)) else {
            math.builder.borrow_mut().append(instruction);
            continue;
        };
        replaced.insert(result, expanded);
        if let (Op::Unary(UnaryOp::Logistic, x), 1) = (instruction.op, uses[result.0 as usize]) {
            gates.insert(expanded, x);
        }
    }
    block.instructions = math.builder.borrow_mut().end_instructions();
    block.yields.iter_mut().for_each(|value| replace(value, replaced));
}

fn remove_dead(function: &mut Function) {
    fn remove_in(block: &mut Block, is_live: &mut [bool]) {
        block.yields.iter().for_each(|value| is_live[value.0 as usize] = true);
        block.instructions.reverse();
        block.instructions.retain_mut(|Instruction { results, op }| {
            let is_removable = op.blocks().next().is_none() && *op != Op::Allocate;
            if is_removable && matches!(results[..], [result] if !is_live[result.0 as usize]) {
                return false;
            }
            op.blocks_mut().rev().for_each(|block| remove_in(block, is_live));
            op.for_each_operand(|value| is_live[value.0 as usize] = true);
            true
        });
        block.instructions.reverse();
    }
    remove_in(&mut function.body, &mut vec![false; function.types.len()]);
}
