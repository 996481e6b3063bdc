//! tfcompile's rules for a config, and the ports that a valid one describes.

use crate::bounded::Bounded;
use crate::graph::{Names, TensorName};
use crate::outputs::output_type;
use crate::types::{element_type, known_dims, partial_dims};
use firnc_base::{Context, Port, Result, Role, Shape, bail, ensure, error, underscored};
use firnc_hlo::check_size;
use firnc_proto::{Config, DataType, Feed, Fetch, TensorId, TensorShapeProto, Variable};
use std::collections::BTreeSet;

/// The names of the nodes that a config fetches, sorted and without repeats.
pub fn fetch_nodes(config: &Config) -> Result<Vec<&str>> {
    validate(config)?;
    let nodes = fetched_tensors(config)?.into_iter().map(|(node, _)| node);
    Ok(nodes.collect::<BTreeSet<_>>().into_iter().collect())
}

/// Gives every feed whose leading dimension is open the size `batch`.
pub fn set_batch(config: &mut Config, batch: usize) {
    let shapes = config.feed.iter_mut().flat_map(|feed| &mut feed.shape);
    for dim in shapes.filter_map(|shape| shape.dim.first_mut()).filter(|dim| dim.size < 0) {
        dim.size = batch as i64;
    }
}

/// Checks all that can be checked without the graph.
pub(crate) fn validate(config: &Config) -> Result<()> {
    if config.fetch.is_empty() {
        let error = error!("the config fetches nothing");
        return Err(error.help(r#"add `fetch { id { node_name: "…" } }`"#));
    }
    check_names("feed", config.feed.iter().map(|feed| &feed.name))?;
    check_names("fetch", config.fetch.iter().map(|fetch| &fetch.name))?;
    check_names("variable", config.variable.iter().map(accessor_name))?;
    if let Some(tensor) = first_repeat(fed_tensors(config)?) {
        bail!("`{}` is fed twice", spell(tensor));
    }
    if let Some(name) = first_repeat(config.variable.iter().map(|variable| &variable.node_name)) {
        bail!("variable `{name}` is listed twice");
    }
    Ok(())
}

/// A variable with no name goes by its node's, if that can be one.
fn accessor_name(Variable { name, node_name, .. }: &Variable) -> &String {
    if name.is_empty() && identifier(node_name) == *node_name { node_name } else { name }
}

fn first_repeat<T: Ord + Copy>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut seen = BTreeSet::new();
    items.into_iter().find(|&item| !seen.insert(item))
}

fn check_names<'a>(kind: &str, names: impl Iterator<Item = &'a String>) -> Result<()> {
    let names: Vec<_> = names.filter(|name| !name.is_empty()).collect();
    if let Some(name) = first_repeat(&names) {
        bail!("the {kind} name `{name}` is used twice");
    }
    let all: BTreeSet<_> = names.iter().map(|name| name.as_str()).collect();
    for name in names {
        if identifier(name) != *name {
            let error = error!("the {kind} name {name:?} is not a C identifier");
            return Err(error.help(format!("call it `{}`", identifier(name))));
        }
        if let Some(stem) = name.strip_suffix("_data").filter(|stem| all.contains(stem)) {
            let error = error!("the {kind} names `{stem}` and `{name}` give the same accessor");
            return Err(error.help("rename one"));
        }
    }
    Ok(())
}

/// The nearest thing to `text` that is a C identifier.
pub(crate) fn identifier(text: &str) -> String {
    let name = underscored(text);
    if name.starts_with(|c: char| c.is_ascii_digit()) { format!("_{name}") } else { name }
}

/// A tensor's name as TensorFlow writes it in a graph.
pub(crate) fn spell((node, index): TensorName) -> String {
    if index == 0 { node.to_owned() } else { format!("{node}:{index}") }
}

fn tensor_name<'a>(kind: &str, id: Option<&'a TensorId>) -> Result<TensorName<'a>> {
    let Some(id) = id.filter(|id| !id.node_name.is_empty()) else {
        return Err(error!("a {kind} names no node").help(r#"give it `id { node_name: "…" }`"#));
    };
    let index = usize::try_from(id.output_index);
    let index = index.map_err(|_| error!("{kind} `{}`: output_index is negative", id.node_name))?;
    Ok((&id.node_name, index))
}

pub(crate) fn fed_tensors(config: &Config) -> Result<Vec<TensorName<'_>>> {
    config.feed.iter().map(|feed| tensor_name("feed", feed.id.as_ref())).collect()
}

pub(crate) fn fetched_tensors(config: &Config) -> Result<Vec<TensorName<'_>>> {
    config.fetch.iter().map(|fetch| tensor_name("fetch", fetch.id.as_ref())).collect()
}

fn port(name: &str, source: String, shape: Shape, role: Role) -> Port {
    Port { name: (!name.is_empty()).then(|| name.to_owned()), source, shape, role }
}

fn given(dtype: DataType) -> Option<DataType> {
    (dtype != DataType::DtInvalid).then_some(dtype)
}

/// A shape that is left out is a scalar's.
fn shape_of(dtype: DataType, dims: Option<&TensorShapeProto>) -> Result<Shape> {
    let dims = dims.map_or(Ok(Vec::new()), known_dims);
    let dims = dims.map_err(|error| error.help("give every size in the config"))?;
    let shape = Shape::new(element_type(dtype)?, dims);
    check_size(&shape).map(|()| shape)
}

pub(crate) fn feed_port(feed: &Feed, tensor: TensorName, names: &Names) -> Result<Port> {
    let node = names.node(tensor.0)?;
    let dtype = match (given(feed.r#type()), output_type(node, tensor.1)?) {
        (Some(said), Some(found)) if node.op == "Placeholder" && said != found => {
            let (said, found) = (said.as_str_name(), found.as_str_name());
            bail!("the config says {said}, but the placeholder is {found}")
        }
        (said, found) => said.or(found).ok_or_else(|| {
            error!("the type that a {} gives is not known", node.op)
                .help("say it in the config, as in `type: DT_FLOAT`")
        })?,
    };
    Ok(port(&feed.name, spell(tensor), shape_of(dtype, feed.shape.as_ref())?, Role::Tensor))
}

pub(crate) fn fetch_port(fetch: &Fetch, tensor: TensorName, result: &Bounded) -> Result<Port> {
    let shape = result.padded.shape();
    if let Some(dims) = fetch.shape.as_ref().map(partial_dims) {
        ensure!(dims.admits(&shape.dims), "the config says {dims}, but the graph gives {shape}");
    }
    if let Some(element) = given(fetch.r#type()).map(element_type).transpose()? {
        ensure!(element == shape.element, "the config says {element}, but the graph gives {shape}");
    }
    let role = if result.is_open() { Role::Padded } else { Role::Tensor };
    Ok(port(&fetch.name, spell(tensor), shape, role))
}

/// `declared` is the type that the graph gives the variable.
pub(crate) fn variable_port(variable: &Variable, declared: Option<DataType>) -> Result<Port> {
    let dtype = given(variable.r#type()).or(declared);
    let dtype = dtype.ok_or_else(|| error!("it has no type").help("add, say, `type: DT_FLOAT`"))?;
    let shape = shape_of(dtype, variable.shape.as_ref())?;
    if let Some(declared) = declared.map(element_type).transpose().at(|| "in the graph")? {
        ensure!(declared == shape.element, "the config says {shape}, but the graph {declared}");
    }
    let role = Role::Variable { readonly: variable.readonly };
    Ok(port(accessor_name(variable), variable.node_name.clone(), shape, role))
}
