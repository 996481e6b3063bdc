//! HLO as a Graphviz graph. Loops, branches and fusions are boxes around their instructions.

use firnc_hlo::{Computation, Module, Op};
use itertools::Itertools;
use std::fmt::{self, Display};

pub(super) fn graph(module: &Module) -> impl Display {
    fmt::from_fn(|f| {
        writeln!(f, "digraph \"{}\" {{", escaped(&module.name))?;
        writeln!(f, "node [shape=box, style=rounded, fontname=\"sans-serif\"]")?;
        computation(f, &module.entry, "n")?;
        writeln!(f, "}}")
    })
}

fn computation(f: &mut fmt::Formatter, body: &Computation, scope: &str) -> fmt::Result {
    for inst in body.insts() {
        let (instruction, node) = (&body[inst], format!("{scope}_{}", inst.index()));
        let shapes = instruction.shapes.iter().join(", ");
        let origin = escaped(instruction.origin.as_deref().unwrap_or_default());
        writeln!(f, "{node} [label=\"{}\\n{shapes}\\n{origin}\"]", instruction.op.name())?;
        for operand in &instruction.operands {
            writeln!(f, "{scope}_{} -> {node}", operand.inst.index())?;
        }
        if !matches!(instruction.op, Op::While { .. } | Op::Conditional { .. } | Op::Fusion(_)) {
            continue;
        }
        for (index, region) in instruction.op.regions().into_iter().enumerate() {
            let inner = format!("{node}_region{index}");
            writeln!(f, "subgraph cluster_{inner} {{")?;
            computation(f, region, &inner)?;
            writeln!(f, "}}")?;
            for result in region.results() {
                writeln!(f, "{inner}_{} -> {node} [style=dashed]", result.inst.index())?;
            }
        }
    }
    Ok(())
}

fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " ")
}
