//! Resolves the names in a graph or a function body, and keeps only what its results need.

use crate::outputs::output_position;
use firnc_base::{Context, Result, bail, ensure, error};
use firnc_proto::{FunctionDef, NodeDef};
use rustc_hash::{FxHashMap, FxHashSet};

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// A feed, or an argument of a function.
    Argument(usize),
    Output {
        node: usize,
        index: usize,
    },
}

/// A node with its inputs resolved to positions in [`Graph::nodes`].
pub(crate) struct Vertex<'a> {
    pub(crate) def: &'a NodeDef,
    pub(crate) inputs: Vec<Source>,
    pub(crate) controls: Vec<usize>,
}

/// The nodes that the results depend on, in the file's order.
pub(crate) struct Graph<'a> {
    pub(crate) nodes: Vec<Vertex<'a>>,
    pub(crate) results: Vec<Source>,
}

/// A node's name and the position of one of its outputs.
pub(crate) type TensorName<'a> = (&'a str, usize);

/// Splits `node:index`, in which the index is optional.
pub(crate) fn split_tensor_name(name: &str) -> TensorName<'_> {
    let split = name.rsplit_once(':').and_then(|(node, index)| Some((node, index.parse().ok()?)));
    split.unwrap_or((name, 0))
}

impl Source {
    pub(crate) fn node(self) -> Option<usize> {
        match self {
            Self::Argument(_) => None,
            Self::Output { node, .. } => Some(node),
        }
    }
}

impl Vertex<'_> {
    /// The nodes that must run first.
    pub(crate) fn predecessors(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().filter_map(|input| input.node()).chain(self.controls.iter().copied())
    }
}

impl<'a> Graph<'a> {
    pub(crate) fn between(
        nodes: &'a [NodeDef],
        feeds: &[TensorName<'a>],
        fetches: &[TensorName<'a>],
    ) -> Result<Self> {
        let names = Names::new(nodes, feeds.iter().copied())?;
        let results = fetches.iter().map(|&fetch| names.output(fetch).at(|| "fetch"));
        names.prune(results.collect::<Result<_>>()?, Vec::new())
    }

    pub(crate) fn of_function(function: &'a FunctionDef) -> Result<Self> {
        let names = Names::of_function(function)?;
        let outputs = function.signature.iter().flat_map(|signature| &signature.output_arg);
        let results = outputs.map(|output| match function.ret.get(&output.name) {
            Some(name) => names.source(name),
            None => bail!("nothing is returned as `{}`", output.name),
        });
        let effects = function.control_ret.values().map(|name| names.position(name));
        let mut effects = effects.collect::<Result<Vec<_>>>()?;
        // Functions from before `control_ret` run their updates without listing them.
        effects.extend((0..names.nodes.len()).filter(|&node| is_update(&names.nodes[node])));
        names.prune(results.collect::<Result<_>>()?, effects)
    }
}

fn is_update(node: &NodeDef) -> bool {
    let prefixes = ["Assign", "ResourceApply", "ResourceScatter", "ResourceStridedSliceAssign"];
    prefixes.iter().any(|prefix| node.op.starts_with(prefix))
}

/// Finds nodes and tensors by name. Its positions are those in the file.
pub(crate) struct Names<'a> {
    pub(crate) nodes: &'a [NodeDef],
    positions: FxHashMap<&'a str, usize>,
    arguments: FxHashMap<TensorName<'a>, usize>,
    fed_nodes: FxHashSet<&'a str>,
}

impl<'a> Names<'a> {
    pub(crate) fn new(
        nodes: &'a [NodeDef],
        arguments: impl IntoIterator<Item = TensorName<'a>>,
    ) -> Result<Self> {
        let mut positions = FxHashMap::default();
        for (position, node) in nodes.iter().enumerate() {
            if positions.insert(node.name.as_str(), position).is_some() {
                let error = error!("two nodes are named `{}`", node.name);
                return Err(error.help("rename one, or export the graph again"));
            }
        }
        let arguments: FxHashMap<_, _> = arguments.into_iter().zip(0..).collect();
        let fed_nodes = arguments.keys().map(|&(node, _)| node).collect();
        Ok(Self { nodes, positions, arguments, fed_nodes })
    }

    pub(crate) fn of_function(function: &'a FunctionDef) -> Result<Self> {
        let arguments = function.signature.iter().flat_map(|signature| &signature.input_arg);
        Self::new(&function.node_def, arguments.map(|argument| (argument.name.as_str(), 0)))
    }

    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        self.positions.get(name).copied().ok_or_else(|| {
            error!("the graph has no node named `{name}`")
                .help("`firnc inspect` lists its likely inputs and outputs")
                .suggest(name, self.nodes.iter().map(|node| node.name.as_str()))
        })
    }

    pub(crate) fn node(&self, name: &str) -> Result<&'a NodeDef> {
        Ok(&self.nodes[self.position(name)?])
    }

    fn output(&self, (name, index): TensorName) -> Result<Source> {
        match self.arguments.get(&(name, index)) {
            Some(&argument) => Ok(Source::Argument(argument)),
            None => Ok(Source::Output { node: self.position(name)?, index }),
        }
    }

    /// Resolves `node`, `node:index` or a function body's `node:output_name:index`.
    pub(crate) fn source(&self, input: &str) -> Result<Source> {
        let (name, index) = split_tensor_name(input);
        match name.rsplit_once(':') {
            Some((name, output)) if !self.positions.contains_key(split_tensor_name(input).0) => {
                let position = output_position(&self.node(name)?.op, output)?;
                self.output((name, position.saturating_add(index)))
            }
            _ => self.output((name, index)),
        }
    }

    fn vertex(&self, def: &'a NodeDef) -> Result<Vertex<'a>> {
        let mut vertex = Vertex { def, inputs: Vec::new(), controls: Vec::new() };
        for input in &def.input {
            match input.strip_prefix('^') {
                // What is fed does not run, so there is nothing to wait for.
                Some(name) if self.fed_nodes.contains(name) => {}
                Some(name) => vertex.controls.push(self.position(name)?),
                // Assertions are not checked, and their messages are often built by string ops.
                None if def.op == "Assert" => {}
                None => {
                    ensure!(!input.is_empty(), "an input has no name");
                    vertex.inputs.push(self.source(input)?);
                }
            }
        }
        Ok(vertex)
    }

    fn prune(&self, mut results: Vec<Source>, mut pending: Vec<usize>) -> Result<Graph<'a>> {
        pending.extend(results.iter().filter_map(|result| result.node()));
        let mut kept: Vec<_> = self.nodes.iter().map(|_| None).collect();
        while let Some(position) = pending.pop() {
            if kept[position].is_none() {
                let def = &self.nodes[position];
                let vertex = self.vertex(def).at(|| format!("an input of node `{}`", def.name))?;
                pending.extend(vertex.predecessors());
                kept[position] = Some(vertex);
            }
        }

        let mut renumbered = vec![0; kept.len()];
        let mut nodes = Vec::new();
        for (position, vertex) in kept.into_iter().enumerate() {
            renumbered[position] = nodes.len();
            nodes.extend(vertex);
        }
        let renumber = |source: &mut Source| {
            if let Source::Output { node, .. } = source {
                *node = renumbered[*node];
            }
        };
        for vertex in &mut nodes {
            vertex.inputs.iter_mut().for_each(renumber);
            vertex.controls.iter_mut().for_each(|node| *node = renumbered[*node]);
        }
        results.iter_mut().for_each(renumber);
        Ok(Graph { nodes, results })
    }
}
