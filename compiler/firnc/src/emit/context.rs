//! The data that templates are given.

use crate::Interface;
use crate::interface::visible_ports;
use firnc_base::{Port, Role, row_major_strides};
use serde_json::{Value, json};

/// What every template knows of a model. `more` adds one language's view of a tensor.
pub(super) fn context(interface: &Interface, more: impl Fn(&str, usize, &Port) -> Value) -> Value {
    let tensor = |kind, (index, port): (usize, &Port)| {
        let shape = &port.shape;
        let common = json!({
            "index": index,
            "name": port.name.as_deref().unwrap_or_default(),
            "source": port.source,
            "shape": shape.to_string(),
            "element": shape.element.name(),
            "dims": shape.dims,
            "strides": row_major_strides(&shape.dims),
            "count": shape.count(),
            "bytes": shape.bytes(),
            "alignment": shape.element.real().bytes(),
            "is_padded": port.role == Role::Padded,
            "updates": if let Role::Update { argument } = port.role { argument as i64 } else { -1 },
        });
        merged(common, more(kind, index, port))
    };
    let tensors = |kind, ports: &[Port]| {
        Vec::from_iter(ports.iter().enumerate().map(|port| tensor(kind, port)))
    };
    let signature = &interface.signature;
    let is_variable = |port: &&Port| matches!(port.role, Role::Variable { .. });
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "entry": interface.entry,
        "arguments": tensors("arg", &signature.arguments),
        "results": tensors("result", &signature.results),
        "num_variables": signature.arguments.iter().filter(is_variable).count(),
        "has_random_state": visible_ports(signature).0.len() < signature.arguments.len(),
        "scratch_bytes": interface.scratch_bytes,
        "worker_bytes": interface.worker_bytes,
        "max_workers": interface.max_workers,
        "counters": interface.counters,
        "custom_calls": interface.custom_calls,
    })
}

/// The fields of two objects.
pub(super) fn merged(first: Value, second: Value) -> Value {
    let fields = |object| if let Value::Object(fields) = object { fields } else { unreachable!() };
    fields(first).into_iter().chain(fields(second)).collect()
}
