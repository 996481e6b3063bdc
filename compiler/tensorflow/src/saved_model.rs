//! SavedModels: a graph with signatures that name its inputs and outputs.

use crate::config::identifier;
use crate::decode::decode;
use crate::graph::{Names, split_tensor_name};
use crate::inspect::Report;
use crate::request::{Endpoint, Request};
use crate::types::partial_dims;
use firnc_base::{Context, Result, ensure, error};
use firnc_proto::{Bytes, Config, GraphDef, MetaGraphDef, SignatureDef, TensorInfo};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// One graph of a SavedModel. Its variables are in a [`Checkpoint`](crate::Checkpoint).
pub struct SavedModel {
    pub graph: GraphDef,
    signatures: BTreeMap<String, SignatureDef>,
}

impl SavedModel {
    /// Decodes `saved_model.pb` or `saved_model.pbtxt`, and takes the graph that has exactly the
    /// comma-separated tags. With none given, it takes the only graph, or the one tagged `serve`.
    pub fn parse(path: &Path, bytes: Bytes, tag_set: &str) -> Result<Self> {
        let mut graphs = decode::<firnc_proto::SavedModel>(path, bytes)?.meta_graphs;
        let tags = |graph: &MetaGraphDef| {
            let tags = graph.meta_info_def.iter().flat_map(|info| info.tags.iter());
            join_tags(tags.map(String::as_str))
        };
        let tag_sets: Vec<_> = graphs.iter().map(tags).collect();
        let wanted = join_tags(tag_set.split(','));
        let chosen = choose("tag set", &wanted, "serve", &tag_sets).at(|| path.display())?;
        let MetaGraphDef { graph_def, signature_def: mut signatures, .. } = graphs.remove(chosen);
        signatures.retain(|key, _| !key.starts_with("__saved_model_"));
        Ok(Self { graph: graph_def.unwrap_or_default(), signatures })
    }

    /// The config for a signature, with the accessor names that `saved_model_cli` gives. An empty
    /// key means the only signature, or `serving_default`. `request` may pin the inputs' shapes and
    /// pick among the outputs, by their keys or by tensors' names.
    pub fn config(&self, signature_def_key: &str, request: &Request) -> Result<Config> {
        let signature = self.signature(signature_def_key)?;
        let names = Names::new(&self.graph.node, [])?;
        let find = |name: &str, prefix, all: &'_ BTreeMap<String, TensorInfo>| {
            let Some(info) = all.get(name) else {
                let endpoint = Endpoint::named(&self.graph, &names, name);
                return endpoint.map_err(|error| error.help(list_choices(all.keys())));
            };
            let tensor = Endpoint::named(&self.graph, &names, &info.name)?.tensor;
            endpoint(prefix, name, info).map(|endpoint| Endpoint { tensor, ..endpoint })
        };

        let mut feeds = endpoints("feed", &signature.inputs)?;
        for named in request.named_feeds(|name| find(name, "feed", &signature.inputs))? {
            match feeds.iter_mut().find(|feed| feed.tensor == named.tensor) {
                Some(feed) => feed.dims = named.dims,
                None => feeds.push(named),
            }
        }
        let mut fetches = request.named_fetches(|name| find(name, "fetch", &signature.outputs))?;
        if fetches.is_empty() {
            fetches = endpoints("fetch", &signature.outputs)?;
        }
        request.config(&self.graph, &feeds, &fetches)
    }

    /// Describes the signature that an empty key means, or else the first, and names the rest.
    pub fn inspect(&self) -> Result<Report> {
        let default = self.signatures.get_key_value("serving_default");
        let Some((key, signature)) = default.or(self.signatures.first_key_value()) else {
            return crate::inspect(&self.graph);
        };
        let inputs = endpoints("feed", &signature.inputs)?;
        let report = Report::new(&self.graph, &inputs, &endpoints("fetch", &signature.outputs)?)?;
        let others = self.signatures.keys().filter(|other| *other != key);
        Ok(report.with_signatures([key].into_iter().chain(others).cloned().collect()))
    }

    fn signature(&self, key: &str) -> Result<&SignatureDef> {
        let keys: Vec<_> = self.signatures.keys().cloned().collect();
        if keys.is_empty() {
            let error = error!("the SavedModel has no signature");
            return Err(error.help("save it with `signatures=…`, or give a config"));
        }
        Ok(&self.signatures[&keys[choose("signature", key, "serving_default", &keys)?]])
    }
}

fn join_tags<'a>(tags: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(tags.map(str::trim).collect::<BTreeSet<_>>()).join(",")
}

fn list_choices<'a>(choices: impl IntoIterator<Item = &'a String>) -> String {
    let choices: Vec<_> = choices.into_iter().map(|choice| format!("`{choice}`")).collect();
    format!("it has {}", choices.join(", "))
}

fn choose(kind: &str, wanted: &str, default: &str, choices: &[String]) -> Result<usize> {
    let wanted = match (wanted, choices) {
        ("", [only]) => only,
        ("", _) => default,
        _ => wanted,
    };
    let position = choices.iter().position(|choice| choice == wanted);
    position.ok_or_else(|| {
        error!("the SavedModel has no {kind} `{wanted}`").help(list_choices(choices))
    })
}

fn endpoint<'a>(prefix: &str, key: &str, info: &'a TensorInfo) -> Result<Endpoint<'a>> {
    ensure!(!info.name.is_empty(), "`{key}` is a sparse or composite tensor, not a dense one");
    Ok(Endpoint {
        label: key.to_owned(),
        accessor: identifier(&format!("{prefix}_{key}")),
        tensor: split_tensor_name(&info.name),
        dims: info.tensor_shape.as_ref().map(partial_dims).unwrap_or_default(),
    })
}

fn endpoints<'a>(prefix: &str, all: &'a BTreeMap<String, TensorInfo>) -> Result<Vec<Endpoint<'a>>> {
    all.iter().map(|(key, info)| endpoint(prefix, key, info)).collect()
}
