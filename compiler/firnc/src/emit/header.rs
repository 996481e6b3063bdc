//! The header: a C99 function, and around it a C++17 class with tfcompile's accessors.

use super::batches;
use super::context::{context, merged};
use super::names::ClassName;
use crate::Interface;
use crate::interface::visible_ports;
use firnc_base::ElementType::{self, *};
use firnc_base::{Port, Result, Role, Signature, Target, error};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::HashMap;

/// The text of the header for a compiled model. With no class it has only the C part.
pub(crate) fn header(
    interface: &Interface,
    class: Option<&ClassName>,
    target: &Target,
    stack_bytes: usize,
) -> Result<String> {
    let signatures = interface.signatures();
    let parts = signatures.iter().map(|sizes| part(sizes, class, target, stack_bytes));
    Ok(parts.collect::<Result<Vec<_>>>()?.join("\n"))
}

/// For one signature, at each of its batch sizes.
fn part(
    sizes: &[&Interface],
    class: Option<&ClassName>,
    target: &Target,
    stack_bytes: usize,
) -> Result<String> {
    let (interface, batch) = &batches::join(sizes);
    let class = class.map(|class| class.with_suffix(&interface.member.key_suffix));
    let version = env!("CARGO_PKG_VERSION").split('.').filter_map(|part| part.parse::<u32>().ok());
    let own = json!({
        "abi": firnc_abi::C_DECLARATIONS,
        "version_number": version.fold(0, |number, part| 1000 * number + part),
        "is_first": interface.member.key_suffix.is_empty(),
        "batch": batch,
        "threads": target.threads,
        "stack_bytes": stack_bytes,
        "class": class.map(|class| class_context(&class, &interface.signature)).transpose()?,
    });
    let common =
        context(interface, |_, _, port| json!({ "cpp_type": cpp_type(port.shape.element) }));
    Ok(firnc_templates::render("model.h.jinja", merged(common, own)))
}

fn class_context(class: &ClassName, signature: &Signature) -> Result<Value> {
    let accessors = accessors(signature);
    check_collisions(&accessors)?;
    let mut ports = signature.arguments.iter().chain(&signature.results);
    Ok(json!({
        "qualified": class.to_string(),
        "namespaces": class.namespaces,
        "name": class.name,
        "accessors": accessors,
        "uses_complex": ports.any(|port| port.shape.element.is_complex()),
    }))
}

/// A family of methods: `NAME(..)`, `NAME_data()`, `NAME_size()` and `NAME_count()`.
#[derive(Serialize)]
struct Accessor {
    name: String,
    kind: &'static str,
    index: usize,
    readonly: bool,
}

fn accessors(signature: &Signature) -> Vec<Accessor> {
    let (arguments, results) = visible_ports(signature);
    let mut accessors = Vec::new();
    for (kind, ports) in [("arg", arguments), ("result", results)] {
        for (index, Port { name, role, .. }) in ports.iter().enumerate() {
            accessors.push(Accessor {
                name: format!("{kind}{index}"),
                kind,
                index,
                readonly: false,
            });
            let (kind, readonly) = match *role {
                Role::Tensor | Role::Padded => (kind, false),
                Role::Variable { readonly } => ("var", readonly),
                Role::Update { .. } | Role::RandomState => continue,
            };
            let names = name.iter().map(|name| format!("{kind}_{name}"));
            accessors.extend(names.map(|name| Accessor { name, kind, index, readonly }));
        }
    }
    accessors
}

fn check_collisions(accessors: &[Accessor]) -> Result<()> {
    let mut methods = HashMap::new();
    for Accessor { name, .. } in accessors {
        for method in ["", "_data", "_size", "_count"].map(|suffix| format!("{name}{suffix}")) {
            if let Some(other) = methods.insert(method.clone(), name) {
                return Err(error!("`{other}` and `{name}` would both have a method `{method}`")
                    .help("change the `name` of one in the config"));
            }
        }
    }
    Ok(())
}

fn cpp_type(element: ElementType) -> String {
    match element {
        Pred => "bool".into(),
        S8 | S16 | S32 | S64 => format!("int{}_t", element.bits()),
        U8 | U16 | U32 | U64 | F16 | BF16 => format!("uint{}_t", element.bits()),
        F32 => "float".into(),
        F64 => "double".into(),
        C64 | C128 => format!("::std::complex<{}>", cpp_type(element.real())),
    }
}
