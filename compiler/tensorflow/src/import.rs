//! The importer's entry point: ties a config's feeds, variables and fetches to a graph.

use crate::attr::Attrs;
use crate::config::{self, spell};
use crate::eval::{CustomOp, Importer, Scope};
use crate::graph::{Graph, Names};
use crate::item::{Item, ResourceId};
use crate::ops::{AllOps, is_supported};
use crate::plan::Plan;
use crate::sink::sink_into_branches;
use crate::variables::{declared_variables, variable_name};
use firnc_base::{Context, Port, Result, Role, Signature, error};
use firnc_hlo::{Module, Tensor, Tracer};
use firnc_proto::{Config, GraphDef, NodeDef, Variable};
use rustc_hash::FxHashMap;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The module's name.
    pub name: String,
    pub custom_ops: Vec<CustomOp>,
    /// Makes a variable read-only if the graph never writes it, whatever the config says.
    pub infer_readonly: bool,
}

/// Translates the part of `graph` that lies between the config's feeds and fetches.
pub fn import(graph: &GraphDef, config: &Config, options: &Options) -> Result<(Module, Signature)> {
    config::validate(config)?;
    let (feeds, fetches) = (config::fed_tensors(config)?, config::fetched_tensors(config)?);
    let names = Names::new(&graph.node, [])?;
    let mut signature = Signature::default();
    for (feed, &tensor) in config.feed.iter().zip(&feeds) {
        let port = config::feed_port(feed, tensor, &names);
        signature.arguments.push(port.at(|| format!("feed `{}`", spell(tensor)))?);
    }
    let variable_ports = variable_ports(graph, &config.variable)?;
    let plan = Plan::new(Graph::between(&graph.node, &feeds, &fetches)?)?;

    let tracer = Tracer::new();
    let mut custom_ops = options.custom_ops.clone();
    custom_ops.retain(|custom| !has_custom_call(graph, &custom.name));
    let importer = Importer::new(&AllOps, &tracer, graph, &custom_ops);
    let parameter = |port: &Port| Item::Tensor(tracer.parameter(port.shape.clone()));
    let arguments = signature.arguments.iter().map(parameter).collect();
    let variables: Vec<_> = (config.variable.iter().zip(variable_ports))
        .map(|(variable, port)| (importer.variable(&variable.node_name, || parameter(&port)), port))
        .collect();
    let fetched = importer.run(&plan, arguments, &Scope::default());
    let fetched =
        fetched.map_err(|error| importer.unsupported_ops(&plan, is_supported).unwrap_or(error))?;

    let mut results = Vec::new();
    for ((fetch, &tensor), item) in config.fetch.iter().zip(&fetches).zip(fetched) {
        let place = || format!("fetch `{}`", spell(tensor));
        let result = item.bounded().at(place)?;
        signature.results.push(config::fetch_port(fetch, tensor, &result).at(place)?);
        results.push(result.filled(0));
    }
    for (id, port) in variables {
        let place = format!("variable `{}`", port.source);
        let port = settle_readonly(port, importer.is_written(id), options).at(|| &place)?;
        results.extend(add_state(&importer, id, port, &mut signature).at(|| &place)?);
    }
    if let Some((id, port)) = importer.random_state_port() {
        results.extend(add_state(&importer, id, port, &mut signature)?);
    }
    let mut entry = tracer.finish(&results)?;
    if importer.merges_at_run_time.get() {
        entry = sink_into_branches(entry);
    }
    Ok((Module { name: options.name.clone(), entry }, signature))
}

fn all_nodes(graph: &GraphDef) -> impl Iterator<Item = &NodeDef> {
    let bodies = graph.library.iter().flat_map(|library| &library.function);
    graph.node.iter().chain(bodies.flat_map(|function| &function.node_def))
}

fn has_custom_call(graph: &GraphDef, target: &str) -> bool {
    all_nodes(graph).filter(|node| node.op.starts_with("XlaCustomCall")).any(|node| {
        let names = ["target_name", "call_target_name"].map(|key| Attrs::of(node).attr(key).ok());
        names.contains(&Some(target))
    })
}

fn variable_ports(graph: &GraphDef, variables: &[Variable]) -> Result<Vec<Port>> {
    let declared: FxHashMap<_, _> =
        declared_variables(all_nodes(graph)).map(|node| (variable_name(node), node)).collect();
    let port = |variable: &Variable| {
        let name = variable.node_name.as_str();
        let node = declared.get(name).ok_or_else(|| {
            error!("the graph has no variable named `{name}`")
                .help("`node_name` must be the `shared_name` of a `VarHandleOp`")
                .suggest(name, declared.keys().copied())
        })?;
        let dtype = Attrs::of(node).attr("dtype").ok();
        config::variable_port(variable, dtype).at(|| format!("variable `{name}`"))
    };
    variables.iter().map(port).collect()
}

fn settle_readonly(port: Port, is_written: bool, options: &Options) -> Result<Port> {
    let role = Role::Variable { readonly: !is_written };
    match is_written {
        _ if role == port.role || options.infer_readonly => Ok(Port { role, ..port }),
        true => Err(error!("it is marked read-only, but the graph writes it")
            .help("remove `readonly: true` from the config")),
        false => Err(error!("nothing that the fetches depend on writes it")
            .help("add `readonly: true` to the config")),
    }
}

/// Adds an argument that lasts between runs. If it can change, gives its next value as well.
fn add_state<'a>(
    importer: &Importer<'a>,
    id: ResourceId,
    port: Port,
    signature: &mut Signature,
) -> Result<Option<Tensor<'a>>> {
    let argument = signature.arguments.len();
    signature.arguments.push(port.clone());
    if port.role == (Role::Variable { readonly: true }) {
        return Ok(None);
    }
    let last = importer.read(id).tensor()?;
    if last.shape() != port.shape {
        return Err(error!("it starts as {}, but is left as {}", port.shape, last.shape()));
    }
    signature.results.push(Port { role: Role::Update { argument }, ..port });
    Ok(Some(last))
}
