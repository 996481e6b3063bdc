//! The Rust module that calls a model's object.

use super::batches;
use super::context::{context, merged};
use crate::Interface;
use firnc_abi::{SCRATCH_ALIGNMENT, Status};
use firnc_base::ElementType::{self, *};
use firnc_base::{Port, Role, Shape};
use serde_json::json;

/// Each signature after the first is a module within, named after its key.
pub(crate) fn module(interface: &Interface) -> String {
    let wrapper = |sizes: &Vec<&Interface>| match sizes[0].member.key_suffix.as_str() {
        "" => signature(sizes),
        key => format!(
            "\n#[allow(non_snake_case)]\npub mod signature{key} {{\n{}}}\n",
            signature(sizes)
        ),
    };
    interface.signatures().iter().map(wrapper).collect()
}

/// For one signature, at each of its batch sizes.
fn signature(sizes: &[&Interface]) -> String {
    let (interface, batch) = &batches::join(sizes);
    let rows = interface.member.rows.unwrap_or(1);
    let common = context(interface, |kind, index, port| {
        json!({
            "field": field(kind, index, port),
            "is_public": matches!(port.role, Role::Tensor | Role::Padded | Role::Variable { .. }),
            "rust_type": array_type(port.shape.element, &port.shape.dims),
            "row_type": row_type(&port.shape, rows),
        })
    });
    let own = json!({
        "batch": batch,
        "rows": rows,
        "scratch_alignment": SCRATCH_ALIGNMENT,
        "kernels": Vec::from_iter(interface.counters.iter().map(|name| format!("{name:?}"))),
        "ok": Status::Ok as i32,
        "unsupported_cpu": Status::UnsupportedCpu as i32,
    });
    firnc_templates::render("model.rs.jinja", merged(common, own))
}

/// The name of the C++ accessor, which its prefix keeps clear of Rust's keywords.
fn field(kind: &str, index: usize, port: &Port) -> String {
    match (port.role, &port.name) {
        (Role::RandomState, _) => "random_state".into(),
        (Role::Variable { .. }, Some(name)) => format!("var_{name}"),
        (Role::Tensor | Role::Padded, Some(name)) => format!("{kind}_{name}"),
        _ => format!("{kind}{index}"),
    }
}

/// One of `rows` equal parts of an array, whose first dimension need not be the batch alone.
fn row_type(shape: &Shape, rows: usize) -> String {
    match &shape.dims[..] {
        [first, rest @ ..] if *first == rows => array_type(shape.element, rest),
        _ => array_type(shape.element, &[shape.count() / rows]),
    }
}

fn array_type(element: ElementType, dims: &[usize]) -> String {
    dims.iter().rfold(element_type(element), |inner, dim| format!("[{inner}; {dim}]"))
}

fn element_type(element: ElementType) -> String {
    match element {
        Pred => "bool".into(),
        S8 | S16 | S32 | S64 => format!("i{}", element.bits()),
        U8 | U16 | U32 | U64 | F16 | BF16 => format!("u{}", element.bits()),
        F32 | F64 => format!("f{}", element.bits()),
        C64 | C128 => format!("[{}; 2]", element_type(element.real())),
    }
}
