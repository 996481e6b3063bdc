//! The nodes that declare variables, and the values that a checkpoint gives them.

use crate::attr::Attrs;
use crate::checkpoint::Checkpoint;
use crate::graph::{Names, Source};
use crate::survey::Library;
use firnc_base::{Context, Result};
use firnc_proto::attr_value::Value;
use firnc_proto::{AttrValue, GraphDef, NameAttrList, NodeDef, TensorProto};
use rustc_hash::{FxHashMap, FxHashSet};

/// The attribute in which a variable's node is given its value from a checkpoint.
pub(crate) const SAVED_VALUE: &str = "_saved_value";

/// The `shared_name` by which TensorFlow marks a variable that is shared with nothing.
const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

/// Whether the graph is not frozen, and so may want a checkpoint.
pub fn has_variables(graph: &GraphDef) -> bool {
    declared_variables(&graph.node).next().is_some()
}

pub(crate) fn declared_variables<'a>(
    nodes: impl IntoIterator<Item = &'a NodeDef>,
) -> impl Iterator<Item = &'a NodeDef> {
    nodes.into_iter().filter(|node| matches!(&*node.op, "VarHandleOp" | "VariableV2" | "Variable"))
}

/// What a config calls the variable. Nodes that agree in it are one variable.
pub(crate) fn variable_name(node: &NodeDef) -> &str {
    match Attrs::of(node).attr("shared_name") {
        Ok("" | ANONYMOUS) | Err(_) => &node.name,
        Ok(name) => name,
    }
}

impl Checkpoint {
    /// Gives the graph's variables their values, without copying them.
    ///
    /// The graph's own restore ops say what each variable is saved as; without them, it is saved
    /// under its name. One that is missing or is not numeric is an error only if it is read.
    pub fn restore(&self, graph: &mut GraphDef) -> Result<()> {
        let library = Library::new(graph);
        let names = Names::new(&graph.node, [])?;
        let mut entries = FxHashMap::default();
        for (variable, entry) in restores(&names, &library, &mut FxHashSet::default()) {
            entries.extend(variable.node().map(|node| (variable_name(&graph.node[node]), entry)));
        }

        let mut values = FxHashMap::default();
        for node in declared_variables(&graph.node) {
            let name = variable_name(node);
            let Entry { key, slice } = entries.get(name).copied().unwrap_or(Entry::whole(name));
            let value = self.tensor(key, slice).at(|| format!("variable `{name}`"))?;
            values.extend(value.map(|value| (node.name.clone(), value)));
        }
        for node in &mut graph.node {
            if let Some(value) = values.remove(&node.name) {
                let value = Some(Value::Tensor(Box::new(value)));
                node.attr.insert(SAVED_VALUE.to_owned(), AttrValue { value });
            }
        }
        Ok(())
    }
}

/// What a `RestoreV2` asks of a checkpoint for one of its outputs.
#[derive(Clone, Copy)]
struct Entry<'a> {
    key: &'a str,
    slice: &'a str,
}

impl<'a> Entry<'a> {
    fn whole(key: &'a str) -> Self {
        Self { key, slice: "" }
    }
}

/// The variables that a graph or a function assigns from a `RestoreV2`, directly or in a call.
fn restores<'a>(
    names: &Names<'a>,
    library: &Library<'a>,
    visited: &mut FxHashSet<&'a str>,
) -> Vec<(Source, Entry<'a>)> {
    let mut found = Vec::new();
    for node in names.nodes {
        if matches!(&*node.op, "Assign" | "AssignVariableOp") {
            let entry = origin(names, node, 1).and_then(|value| restored_entry(names, value));
            found.extend(origin(names, node, 0).zip(entry));
        }
        let Ok(NameAttrList { name, .. }) = Attrs::of(node).attr::<&_>("f") else { continue };
        let callee = library.get(name).filter(|_| name.contains("restore") && visited.insert(name));
        let Some(Ok(body)) = callee.map(Names::of_function) else { continue };
        for (variable, entry) in restores(&body, library, visited) {
            if let Source::Argument(position) = variable {
                found.extend(origin(names, node, position).map(|variable| (variable, entry)));
            }
        }
    }
    found
}

/// Where a node's input comes from, seen through any `Identity`.
fn origin(names: &Names, node: &NodeDef, input: usize) -> Option<Source> {
    let first = names.source(node.input.get(input)?).ok();
    let chain = std::iter::successors(first, |source| {
        let node = Some(&names.nodes[source.node()?]).filter(|node| node.op == "Identity")?;
        names.source(node.input.first()?).ok()
    });
    // A saver puts one or two in the way; a malformed graph could put a cycle of them.
    chain.take(16).last()
}

fn restored_entry<'a>(names: &Names<'a>, value: Source) -> Option<Entry<'a>> {
    let Source::Output { node, index } = value else { return None };
    let restore = Some(&names.nodes[node]).filter(|node| node.op == "RestoreV2")?;
    let string = |input| {
        let constant = &names.nodes[origin(names, restore, input)?.node()?];
        let strings = &Attrs::of(constant).attr::<&TensorProto>("value").ok()?.string_val;
        str::from_utf8(strings.get(index).or(strings.last())?).ok()
    };
    Some(Entry { key: string(1)?, slice: string(2).unwrap_or_default() })
}
