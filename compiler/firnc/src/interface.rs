//! What a caller must know of a compiled model. The header states it in C. The object carries it
//! as JSON, so that a library or an IR dump can be run with no other file.

use firnc_base::{ElementType, Port, Result, Role, Shape, Signature, error};
use firnc_llvm::Memory;
use firnc_loops::{Module, Op};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::collections::BTreeMap;

/// The JSON is exported under the entry point's name followed by this.
pub(crate) const DESCRIPTION_SUFFIX: &str = "_description";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interface {
    /// The name of the function that runs the model.
    pub entry: String,
    #[serde(flatten, with = "SignatureJson")]
    pub signature: Signature,
    pub scratch_bytes: usize,
    /// The further scratch memory for each worker after the first.
    pub worker_bytes: usize,
    /// The most tasks that any parallel loop has, and at least one.
    pub max_workers: usize,
    /// The kernels that have profile counters.
    pub counters: Vec<String>,
    /// The C functions that custom calls go to, and the name of each one's signature.
    pub custom_calls: BTreeMap<String, String>,
    #[serde(skip)]
    pub(crate) member: Member,
    /// The object's other entries, if this is the first.
    #[serde(skip)]
    pub(crate) others: Vec<Interface>,
}

/// An entry's place in its object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Member {
    /// What its signature adds to the names of the entry and the class.
    pub key_suffix: String,
    /// What its batch size adds to the name of the entry. A signature's first size adds nothing.
    pub size_suffix: String,
    pub rows: Option<usize>,
    /// If any count can be run: the bytes of one row in each argument and then each result, or
    /// zero for one that has no rows.
    pub row_bytes: Option<Vec<usize>>,
}

impl Member {
    pub(crate) fn suffix(&self) -> String {
        format!("{}{}", self.key_suffix, self.size_suffix)
    }
}

impl Interface {
    pub(crate) fn new(
        entry: &str,
        signature: Signature,
        counters: Vec<String>,
        versions: &[Module],
        Memory { scratch_bytes, worker_bytes }: Memory,
    ) -> Self {
        let (mut max_workers, mut custom_calls) = (1, BTreeMap::new());
        for function in versions.iter().flat_map(|module| &module.functions) {
            function.body.walk(&mut |instruction| match &instruction.op {
                Op::Parallel { count, .. } => max_workers = max_workers.max(*count),
                Op::CustomCall(call) => {
                    custom_calls.extend([(call.target.clone(), call.api.to_string())])
                }
                _ => {}
            });
        }
        let (member, others) = Default::default();
        Self {
            entry: entry.into(),
            signature,
            scratch_bytes,
            worker_bytes,
            max_workers,
            counters,
            custom_calls,
            member,
            others,
        }
    }

    /// The object's entries: for each signature, one for each batch size.
    pub(crate) fn signatures(&self) -> Vec<Vec<&Self>> {
        let entries = Vec::from_iter(std::iter::once(self).chain(&self.others));
        let signatures = entries.chunk_by(|a, b| a.member.key_suffix == b.member.key_suffix);
        signatures.map(<[_]>::to_vec).collect()
    }

    pub(crate) fn describe(&self) -> String {
        serde_json::to_string(self).expect("an interface is plain data")
    }

    pub(crate) fn parse(description: &str) -> Result<Self> {
        serde_json::from_str(description).map_err(|cause| {
            error!("the model's description is damaged, or from another version of firnc: {cause}")
        })
    }
}

/// What the passes make of a shape: a complex array gains a last dimension for its two parts.
pub(crate) fn as_real(shape: &Shape) -> Shape {
    let parts = shape.element.is_complex().then_some(2);
    Shape::new(shape.element.real(), Vec::from_iter(shape.dims.iter().copied().chain(parts)))
}

/// The arguments and results that users see: all but the random state and its update.
pub(crate) fn visible_ports(signature: &Signature) -> (&[Port], &[Port]) {
    let Signature { arguments, results } = signature;
    let hidden = arguments.iter().filter(|port| port.role == Role::RandomState).count();
    (&arguments[..arguments.len() - hidden], &results[..results.len() - hidden])
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Signature")]
struct SignatureJson {
    #[serde(serialize_with = "write_ports", deserialize_with = "read_ports")]
    arguments: Vec<Port>,
    #[serde(serialize_with = "write_ports", deserialize_with = "read_ports")]
    results: Vec<Port>,
}

#[derive(Serialize, Deserialize)]
struct PortJson {
    name: Option<String>,
    source: String,
    r#type: String,
    shape: Vec<usize>,
    #[serde(flatten, with = "RoleJson")]
    role: Role,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Role", tag = "role", rename_all = "snake_case")]
enum RoleJson {
    Tensor,
    Padded,
    Variable { readonly: bool },
    RandomState,
    Update { argument: usize },
}

fn write_ports<S: Serializer>(ports: &[Port], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(ports.iter().cloned().map(|Port { name, source, shape, role }| {
        PortJson { name, source, r#type: shape.element.to_string(), shape: shape.dims, role }
    }))
}

fn read_ports<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Vec<Port>, D::Error> {
    let port = |PortJson { name, source, r#type, shape, role }| {
        let element = ElementType::from_name(&r#type).ok_or(de::Error::custom("unknown type"))?;
        Ok(Port { name, source, shape: Shape::new(element, shape), role })
    };
    Vec::deserialize(deserializer)?.into_iter().map(port).collect()
}
