//! The function library, and counts of the ops that nodes use, directly or through it.

use crate::graph::Graph;
use firnc_base::{Result, error};
use firnc_proto::attr_value::Value;
use firnc_proto::{FunctionDef, GraphDef, NodeDef};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::fmt;

pub(crate) struct Library<'a> {
    functions: FxHashMap<&'a str, &'a FunctionDef>,
    gradients: FxHashMap<&'a str, &'a str>,
}

#[derive(Clone, Default)]
pub(crate) struct OpUses(pub(crate) BTreeMap<String, Uses>);

#[derive(Clone)]
pub(crate) struct Uses {
    pub(crate) count: usize,
    example: String,
}

impl<'a> Library<'a> {
    pub(crate) fn new(graph: &'a GraphDef) -> Self {
        let named =
            |function: &'a FunctionDef| Some((&*function.signature.as_ref()?.name, function));
        let functions = graph.library.iter().flat_map(|library| &library.function);
        let gradients = graph.library.iter().flat_map(|library| &library.gradient);
        Self {
            functions: functions.filter_map(named).collect(),
            gradients: gradients.map(|pair| (&*pair.function_name, &*pair.gradient_func)).collect(),
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&'a FunctionDef> {
        self.functions.get(name).copied()
    }

    pub(crate) fn function(&self, name: &str) -> Result<&'a FunctionDef> {
        self.get(name).ok_or_else(|| error!("the graph's library has no function `{name}`"))
    }

    /// The name of the function that the library gives as another's gradient.
    pub(crate) fn gradient_of(&self, name: &str) -> Option<&'a str> {
        self.gradients.get(name).copied()
    }

    /// Counts the nodes that `is_counted` picks, among `nodes` and, once each, in the functions
    /// that they can call.
    pub(crate) fn op_uses(
        &self,
        mut nodes: Vec<&'a NodeDef>,
        is_counted: impl Fn(&NodeDef) -> bool,
    ) -> OpUses {
        let (mut uses, mut visited) = (OpUses::default(), FxHashSet::default());
        let mut next = 0;
        while let Some(&node) = nodes.get(next) {
            next += 1;
            let callees = callee_names(node).filter(|&name| visited.insert(name));
            // A function that is malformed is reported when it is called.
            let bodies = callees.filter_map(|name| Graph::of_function(self.get(name)?).ok());
            nodes.extend(bodies.flat_map(|body| body.nodes).map(|vertex| vertex.def));
            if self.get(&node.op).is_none() && is_counted(node) {
                let first = || Uses { count: 0, example: node.name.clone() };
                uses.0.entry(node.op.clone()).or_insert_with(first).count += 1;
            }
        }
        uses
    }
}

/// The names by which a node may call functions. Its op can be one.
fn callee_names(node: &NodeDef) -> impl Iterator<Item = &str> {
    let attrs = node.attr.iter().filter(|(name, _)| !name.starts_with('_'));
    let functions = attrs.flat_map(|(_, attr)| match &attr.value {
        Some(Value::Func(function)) => std::slice::from_ref(function),
        Some(Value::List(list)) => &list.func,
        _ => &[],
    });
    functions.map(|function| &*function.name).chain([&*node.op])
}

/// Prints a line for each op, each after a line break.
impl fmt::Display for OpUses {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|(op, Uses { count, example })| {
            write!(f, "\n  {}, in node `{}`", op.escape_debug(), example.escape_debug())?;
            if *count > 1 { write!(f, " and {} more", count - 1) } else { Ok(()) }
        })
    }
}
