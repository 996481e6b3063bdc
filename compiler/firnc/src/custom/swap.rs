//! Puts edited loop IR back at no cost. An extracted kernel is the model's own function, behind an
//! entry that copies plain arrays to where that function wants them. If the entry is unchanged, the
//! model can do without it, and call the edited function just as it called the generated one.

use super::UserKernels;
use super::kernel::Body;
use super::splice::{for_each_op, merge};
use firnc_loops::{Block, Function, Instruction, Module, Op, Type, Value};
use firnc_lower::Kernel;
use std::collections::{BTreeSet, HashMap, HashSet};

impl UserKernels {
    fn edited_loops(&self, name: &str) -> Option<&Module> {
        match &self.replacements.get(name)?.body {
            Body::Loops(module) => Some(module),
            _ => None,
        }
    }

    /// Whether all replacements can be swapped in. `extract` gives kernels as they are generated,
    /// or none if it cannot.
    pub(crate) fn can_swap(&self, extract: impl Fn(&dyn Fn(&str) -> bool) -> Vec<Module>) -> bool {
        if !self.replacements.keys().all(|name| self.edited_loops(name).is_some()) {
            return false;
        }
        let generated = extract(&|name| self.replacements.contains_key(name));
        let is_kept = |old: &Module| self.edited_loops(&old.name).is_some_and(|new| fits(new, old));
        generated.len() == self.replacements.len() && generated.iter().all(is_kept)
    }

    /// `kernels` are the calls in the entry of `module`.
    pub(crate) fn swap(&self, module: &mut Module, kernels: &[Kernel]) {
        let mut edited = Vec::new();
        for Kernel { name, .. } in kernels {
            let entry = module.functions.len() - 1;
            edited.push(self.edited_loops(name).map(|new| merge(module, entry, new.clone(), name)));
        }
        let Function { body, types, .. } = module.functions.last_mut().expect("there is an entry");
        redirect(body, types, &mut edited.iter());
        share_equal_functions(module);
        drop_unused(module);
    }
}

/// Whether `new` has the entry of `old`. Only the constants that it passes on may differ.
fn fits(new: &Module, old: &Module) -> bool {
    let mut copied = Vec::new();
    let definitions = old.entry().definitions();
    old.entry().body.walk(&mut |Instruction { op, .. }| {
        if let Op::Copy { from, .. } = op
            && let Some(&Op::Constant(index)) = definitions[from.buffer.0 as usize]
        {
            copied.push(&old.constants[index]);
        }
    });
    new.function_texts().last() == old.function_texts().last()
        && copied.iter().all(|constant| new.constants.contains(constant))
}

/// Makes each call in `block` go where that of the next entry does, with that one's constants.
fn redirect<'a>(
    block: &mut Block,
    types: &mut Vec<Type>,
    entries: &mut impl Iterator<Item = &'a Option<Function>>,
) {
    for mut instruction in std::mem::take(&mut block.instructions) {
        instruction.op.blocks_mut().for_each(|inner| redirect(inner, types, entries));
        if let Op::Call { function, arguments } = &mut instruction.op
            && let Some(entry) = entries.next().expect("each call is a kernel")
        {
            let (callee, given) = only_call(entry);
            let definitions = entry.definitions();
            *function = callee;
            for (argument, &given) in arguments.iter_mut().zip(given) {
                let Some(op @ Op::Constant(_)) = definitions[given.0 as usize] else { continue };
                *argument = Value(types.len() as u32);
                types.push(entry.type_of(given).clone());
                block.instructions.push(Instruction { results: vec![*argument], op: op.clone() });
            }
        }
        block.instructions.push(instruction);
    }
}

fn only_call(entry: &Function) -> (usize, &[Value]) {
    let call = entry.body.instructions.iter().find_map(|instruction| match &instruction.op {
        Op::Call { function, arguments } => Some((*function, &arguments[..])),
        _ => None,
    });
    call.expect("an extracted entry calls its kernel")
}

/// Kernels that do the same share their code, as generated ones do.
fn share_equal_functions(module: &mut Module) {
    let (entry, kernels) = module.functions.split_last_mut().expect("there is an entry");
    let mut first = HashMap::new();
    for_each_op(&mut entry.body, &mut |op| {
        if let Op::Call { function, .. } = op {
            let Function { body, types, .. } = &kernels[*function];
            *function = *first.entry((body, types)).or_insert(*function);
        }
    });
}

/// Takes the old kernels and their weights out of the object.
fn drop_unused(module: &mut Module) {
    let (mut functions, mut constants) = (BTreeSet::new(), BTreeSet::new());
    functions.insert(module.functions.len() - 1);
    for (index, Function { body, .. }) in module.functions.iter_mut().enumerate().rev() {
        if !functions.contains(&index) {
            continue;
        }
        let mut used = HashSet::new();
        body.for_each_use(&mut |value| used.extend([value]));
        drop_unused_constants(body, &used);
        body.walk(&mut |instruction| match instruction.op {
            Op::Call { function, .. } => functions.extend([function]),
            Op::Constant(constant) => constants.extend([constant]),
            _ => {}
        });
    }
    let functions = keep(&mut module.functions, &functions);
    let constants = keep(&mut module.constants, &constants);
    for Function { body, .. } in &mut module.functions {
        for_each_op(body, &mut |op| match op {
            Op::Call { function, .. } => *function = functions[*function],
            Op::Constant(constant) => *constant = constants[*constant],
            _ => {}
        });
    }
}

fn drop_unused_constants(block: &mut Block, used: &HashSet<Value>) {
    block.instructions.retain_mut(|Instruction { results, op }| {
        op.blocks_mut().for_each(|inner| drop_unused_constants(inner, used));
        !matches!(op, Op::Constant(_)) || used.contains(&results[0])
    });
}

/// Keeps the items at some positions, and gives the new position for each old one.
fn keep<T>(items: &mut Vec<T>, positions: &BTreeSet<usize>) -> Vec<usize> {
    let mut moved = Vec::new();
    for (position, item) in std::mem::take(items).into_iter().enumerate() {
        moved.push(items.len());
        items.extend(positions.contains(&position).then_some(item));
    }
    moved
}
