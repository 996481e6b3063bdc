//! What `firnc inspect` says of a graph.

use crate::config::spell;
use crate::graph::Names;
use crate::ops::is_supported;
use crate::outputs::output_type;
use crate::request::{Endpoint, distinct, likely_outputs, needed_nodes};
use crate::survey::{Library, OpUses};
use crate::types::{PartialDims, element_type};
use firnc_base::Result;
use firnc_proto::GraphDef;
use std::fmt::{self, Write};

/// A graph's likely inputs and outputs, and the ops between them.
pub struct Report {
    signatures: Vec<String>,
    inputs: Vec<Tensor>,
    outputs: Vec<Tensor>,
    ops: OpUses,
}

struct Tensor {
    label: String,
    accessor: String,
    node: String,
    index: usize,
    element: String,
    dims: PartialDims,
}

/// Takes the placeholders that the likely outputs need as the likely inputs.
pub fn inspect(graph: &GraphDef) -> Result<Report> {
    let endpoint = |node| Endpoint::of(graph, node, 0);
    let outputs: Vec<_> = likely_outputs(graph).into_iter().map(endpoint).collect();
    let needed = needed_nodes(graph, &[], &outputs)?.into_iter();
    let inputs: Vec<_> = needed.filter(|node| node.op == "Placeholder").map(endpoint).collect();
    Report::new(graph, &inputs, &outputs)
}

impl Report {
    pub(crate) fn new<'a>(
        graph: &'a GraphDef,
        inputs: &[Endpoint<'a>],
        outputs: &[Endpoint<'a>],
    ) -> Result<Self> {
        let names = Names::new(&graph.node, [])?;
        let tensor = |(endpoint, accessor): (&Endpoint, String)| {
            let (node, index) = endpoint.tensor;
            let element = output_type(names.node(node)?, index)?.map_or("?".into(), |dtype| {
                element_type(dtype).map_or(dtype.as_str_name(), |element| element.name()).to_owned()
            });
            let (label, dims) = (endpoint.label.clone(), endpoint.dims.clone());
            Ok(Tensor { label, accessor, node: node.to_owned(), index, element, dims })
        };
        let tensors = |all: &[Endpoint]| {
            let accessors = distinct(all.iter().map(|endpoint| endpoint.accessor.clone()));
            all.iter().zip(accessors).map(tensor).collect::<Result<_>>()
        };
        let ops = Library::new(graph).op_uses(needed_nodes(graph, inputs, outputs)?, |_| true);
        Ok(Self {
            signatures: Vec::new(),
            inputs: tensors(inputs)?,
            outputs: tensors(outputs)?,
            ops,
        })
    }

    /// The first is the one that the report is about.
    pub(crate) fn with_signatures(self, signatures: Vec<String>) -> Self {
        Self { signatures, ..self }
    }

    /// A config in text form that feeds the inputs and fetches the outputs. Open sizes become one,
    /// with a comment that says so.
    pub fn starter_config(&self) -> String {
        let mut text = String::new();
        let feeds = self.inputs.iter().map(|input| ("feed", input));
        for (kind, tensor) in feeds.chain(self.outputs.iter().map(|output| ("fetch", output))) {
            tensor.write_entry(kind, &mut text).expect("a string takes any text");
        }
        text
    }
}

impl Tensor {
    fn write_entry(&self, kind: &str, out: &mut String) -> fmt::Result {
        writeln!(out, "{kind} {{")?;
        write!(out, "  id {{ node_name: \"{}\"", self.node.as_bytes().escape_ascii())?;
        if self.index > 0 {
            write!(out, " output_index: {}", self.index)?;
        }
        writeln!(out, " }}\n  name: \"{}\"", self.accessor)?;
        if kind == "feed" {
            if self.dims.known().is_none() {
                writeln!(out, "  # The graph says {}: set the open sizes.", self.dims)?;
            }
            write!(out, "  shape {{")?;
            for size in self.dims.0.iter().flatten() {
                write!(out, " dim {{ size: {} }}", size.unwrap_or(1))?;
            }
            writeln!(out, " }}")?;
        }
        writeln!(out, "}}")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let [shown, others @ ..] = &self.signatures[..] {
            writeln!(f, "signature: {}", shown.escape_debug())?;
            others.iter().try_for_each(|key| writeln!(f, "also has:  {}", key.escape_debug()))?;
        }
        for (title, tensors) in [("inputs", &self.inputs), ("outputs", &self.outputs)] {
            writeln!(f, "{title}:")?;
            for Tensor { label, node, index, element, dims, .. } in tensors {
                write!(f, "  {}  {element}{dims}", label.escape_debug())?;
                match spell((node, *index)) {
                    name if name == *label => writeln!(f)?,
                    name => writeln!(f, "  (tensor {})", name.escape_debug())?,
                }
            }
        }
        writeln!(f, "ops:")?;
        for (op, uses) in &self.ops.0 {
            writeln!(f, "  {:>6}  {}", uses.count, op.escape_debug())?;
        }
        let mut unsupported = self.ops.clone();
        unsupported.0.retain(|op, _| !is_supported(op));
        match unsupported.0.is_empty() {
            true => writeln!(f, "unsupported: none"),
            false => writeln!(f, "unsupported:{unsupported}"),
        }
    }
}
