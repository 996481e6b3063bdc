//! Makes a config out of flags and what the graph itself says.

use crate::attr::Attrs;
use crate::config::{identifier, spell};
use crate::graph::{Graph, Names, TensorName, split_tensor_name};
use crate::types::{PartialDims, shape_proto};
use crate::variables::{declared_variables, variable_name};
use firnc_base::{Context, Result, error};
use firnc_proto::{Config, Feed, Fetch, GraphDef, NodeDef, TensorId, TensorShapeProto, Variable};
use rustc_hash::FxHashSet;

/// What the user says in place of a config.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Each is `NAME`, `NAME:1x224x224x3`, or `NAME:` for a scalar.
    pub feeds: Vec<String>,
    pub fetches: Vec<String>,
    /// The size of every leading dimension that is open.
    pub batch: Option<usize>,
    /// The variables that stay arguments: none, `all`, or names with commas between.
    pub variables_to_feed: String,
}

/// A tensor that may become a feed or a fetch.
pub(crate) struct Endpoint<'a> {
    /// What the user calls it.
    pub(crate) label: String,
    pub(crate) accessor: String,
    pub(crate) tensor: TensorName<'a>,
    pub(crate) dims: PartialDims,
}

impl<'a> Endpoint<'a> {
    pub(crate) fn of(graph: &GraphDef, node: &'a NodeDef, index: usize) -> Self {
        let (tensor, attrs) = ((node.name.as_str(), index), Attrs::of(node));
        let recorded = attrs.attr::<Vec<PartialDims>>("_output_shapes").ok();
        let recorded = recorded.and_then(|shapes| shapes.get(index).cloned());
        let declared = attrs.attr::<PartialDims>("shape").ok();
        // Up to version 21, a placeholder of unknown rank was written as a scalar.
        let is_early = graph.versions.as_ref().is_some_and(|v| (1..=21).contains(&v.producer));
        let declared = declared.filter(|dims| !(is_early && dims.0 == Some(Vec::new())));
        let dims = declared.unwrap_or_default().or(&recorded.unwrap_or_default());
        Self { label: spell(tensor), accessor: identifier(&spell(tensor)), tensor, dims }
    }

    pub(crate) fn named(graph: &GraphDef, names: &Names<'a>, name: &str) -> Result<Self> {
        let (node, index) = split_tensor_name(name);
        Ok(Self::of(graph, names.node(node)?, index))
    }

    fn id(&self) -> Option<TensorId> {
        Some(TensorId { node_name: self.tensor.0.to_owned(), output_index: self.tensor.1 as i64 })
    }

    fn pinned_dims(&self, batch: Option<usize>) -> Result<Vec<usize>> {
        let mut dims = self.dims.clone();
        if let Some(leading) = dims.0.as_mut().and_then(|sizes| sizes.first_mut()) {
            *leading = leading.or(batch);
        }
        dims.known().ok_or_else(|| {
            let size = |size: &Option<usize>| size.unwrap_or(1).to_string();
            let example = dims.0.as_ref().map(|sizes| Vec::from_iter(sizes.iter().map(size)));
            let example = example.map_or("1x224x224x3".into(), |sizes| sizes.join("x"));
            let label = &self.label;
            error!("input `{label}` has shape {dims}, but every size must be known")
                .help(format!("pin it, as in `--feed={label}:{example}`"))
        })
    }
}

/// Makes the config that `request` describes. Placeholders that it does not name are fed in the
/// shapes that they declare, and with no fetch named, the graph must have evident outputs.
pub fn infer_config(graph: &GraphDef, request: &Request) -> Result<Config> {
    let names = Names::new(&graph.node, [])?;
    let find = |name: &str| Endpoint::named(graph, &names, name);
    let mut feeds = request.named_feeds(find)?;
    let mut fetches = request.named_fetches(find)?;
    if fetches.is_empty() {
        fetches = evident_outputs(graph)?.iter().map(|node| Endpoint::of(graph, node, 0)).collect();
    }
    let needed = needed_nodes(graph, &feeds, &fetches)?;
    let unfed = needed.iter().filter(|node| node.op == "Placeholder");
    feeds.extend(unfed.map(|node| Endpoint::of(graph, node, 0)));
    request.config(graph, &feeds, &fetches)
}

pub(crate) fn needed_nodes<'a>(
    graph: &'a GraphDef,
    feeds: &[Endpoint<'a>],
    fetches: &[Endpoint<'a>],
) -> Result<Vec<&'a NodeDef>> {
    let tensors = |endpoints: &[Endpoint<'a>]| Vec::from_iter(endpoints.iter().map(|e| e.tensor));
    let pruned = Graph::between(&graph.node, &tensors(feeds), &tensors(fetches))?;
    Ok(pruned.nodes.iter().map(|vertex| vertex.def).collect())
}

/// The nodes that compute something from the placeholders which nothing else uses.
pub(crate) fn likely_outputs(graph: &GraphDef) -> Vec<&NodeDef> {
    let inputs = graph.node.iter().flat_map(|node| &node.input);
    let used: FxHashSet<_> =
        inputs.map(|input| split_tensor_name(input.trim_start_matches('^')).0).collect();
    let is_bookkeeping = |node: &NodeDef| {
        let ops = ["Assert", "Assign", "Exit", "NoOp", "Save", "Switch", "VarIsInitialized"];
        let is_copy = matches!(&*node.op, "Identity" | "ReadVariableOp");
        let parts = ["/read", "/switch_t", "/switch_f", "/ReadVariableOp", "/control_dependency"];
        node.input.iter().all(|input| input.starts_with('^'))
            || ops.iter().any(|op| node.op.starts_with(op))
            || node.op.ends_with("Summary")
            || node.name.starts_with("save/")
            || (is_copy && parts.iter().any(|part| node.name.ends_with(part)))
    };
    graph.node.iter().filter(|node| !used.contains(&*node.name) && !is_bookkeeping(node)).collect()
}

fn evident_outputs(graph: &GraphDef) -> Result<Vec<&NodeDef>> {
    let outputs = likely_outputs(graph);
    // TensorFlow 2 ends each result of a function with an `Identity`.
    if outputs.len() == 1 || (!outputs.is_empty() && outputs.iter().all(|n| n.op == "Identity")) {
        return Ok(outputs);
    }
    let flags = outputs.iter().take(8).map(|node| format!(" `--fetch={}`", node.name));
    let remedy = match outputs.len() {
        0 => "name them with `--fetch=NAME`".to_owned(),
        _ => format!("choose among{}", flags.collect::<String>()),
    };
    Err(error!("it is not clear which tensors are the graph's results").help(remedy))
}

/// Splits `NAME:1x2x3`. `NAME:0` is a tensor's name and not a shape.
fn split_feed(feed: &str) -> Result<(&str, Option<PartialDims>)> {
    let Some((name, sizes)) = feed.rsplit_once(':') else { return Ok((feed, None)) };
    if sizes == "0" && !name.contains(':') {
        return Ok((feed, None));
    }
    let sizes = sizes.split_terminator('x').map(|size| size.parse::<u32>().map(i64::from));
    let sizes = sizes.collect::<Result<Vec<_>, _>>();
    let sizes = sizes.map_err(|_| error!("expected sizes as in `{name}:1x224x224x3`"))?;
    Ok((name, Some(PartialDims::from_sizes(sizes))))
}

impl Request {
    pub(crate) fn named_feeds<'a>(
        &self,
        find: impl Fn(&str) -> Result<Endpoint<'a>>,
    ) -> Result<Vec<Endpoint<'a>>> {
        let endpoint = |feed: &str| -> Result<_> {
            let (name, dims) = split_feed(feed)?;
            let endpoint = find(name)?;
            Ok(Endpoint { dims: dims.unwrap_or_else(|| endpoint.dims.clone()), ..endpoint })
        };
        self.feeds.iter().map(|feed| endpoint(feed).at(|| format!("--feed={feed}"))).collect()
    }

    pub(crate) fn named_fetches<'a>(
        &self,
        find: impl Fn(&str) -> Result<Endpoint<'a>>,
    ) -> Result<Vec<Endpoint<'a>>> {
        self.fetches.iter().map(|fetch| find(fetch).at(|| format!("--fetch={fetch}"))).collect()
    }

    pub(crate) fn config(
        &self,
        graph: &GraphDef,
        feeds: &[Endpoint],
        fetches: &[Endpoint],
    ) -> Result<Config> {
        let feed = |(feed, name): (&Endpoint, String)| {
            let shape = Some(shape_proto(&feed.pinned_dims(self.batch)?));
            Ok(Feed { id: feed.id(), name, shape, ..Feed::default() })
        };
        let fetch =
            |(fetch, name): (&Endpoint, _)| Fetch { id: fetch.id(), name, ..Fetch::default() };
        let accessors = |all: &[Endpoint]| distinct(all.iter().map(|each| each.accessor.clone()));
        Ok(Config {
            feed: feeds.iter().zip(accessors(feeds)).map(feed).collect::<Result<_>>()?,
            fetch: fetches.iter().zip(accessors(fetches)).map(fetch).collect(),
            variable: self.variables(graph, feeds, fetches).at(|| "--variables_to_feed")?,
        })
    }

    fn variables<'a>(
        &self,
        graph: &'a GraphDef,
        feeds: &[Endpoint<'a>],
        fetches: &[Endpoint<'a>],
    ) -> Result<Vec<Variable>> {
        let find = |name: &str| {
            let mut all = declared_variables(&graph.node);
            all.find(|node| node.name == name || variable_name(node) == name).ok_or_else(|| {
                let names = declared_variables(&graph.node).map(|node| node.name.as_str());
                error!("the graph has no variable named `{name}`").suggest(name, names)
            })
        };
        let nodes: Vec<_> = match self.variables_to_feed.trim() {
            "" => Vec::new(),
            "all" => declared_variables(needed_nodes(graph, feeds, fetches)?).collect(),
            list => list.split(',').map(|name| find(name.trim())).collect::<Result<_>>()?,
        };
        let names = distinct(nodes.iter().map(|node| identifier(&format!("param_{}", node.name))));
        let variable = |(node, name): (&&NodeDef, String)| Variable {
            node_name: variable_name(node).to_owned(),
            name,
            shape: Attrs::of(node).attr::<&TensorShapeProto>("shape").ok().cloned(),
            ..Variable::default()
        };
        Ok(nodes.iter().zip(names).map(variable).collect())
    }
}

/// Lengthens names until the accessors that are made of them differ.
pub(crate) fn distinct(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut taken = FxHashSet::default();
    let claim = |(position, mut name): (usize, String)| {
        while taken.contains(&name) || taken.contains(&format!("{name}_data")) {
            name = format!("{name}_{position}");
        }
        taken.extend([name.clone(), format!("{name}_data")]);
        name
    };
    names.enumerate().map(claim).collect()
}
