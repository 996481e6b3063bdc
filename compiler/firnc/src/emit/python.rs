//! The Python module that calls a model's shared library.

use super::context::{context, merged};
use crate::Interface;
use firnc_abi::{SCRATCH_ALIGNMENT, Status};
use firnc_base::ElementType::{self, *};
use firnc_base::Port;
use serde_json::json;

/// Python's keywords, and the names that the generated method needs.
const RESERVED: &str = "False None True and as assert async await break class continue def del \
    elif else except finally for from global if import in is lambda nonlocal not or pass raise \
    return try while with yield self";

/// `library` is where the module looks first, from its own folder.
pub(crate) fn module(interface: &Interface, library: &str) -> String {
    let common = context(interface, |kind, index, port| {
        let ports = &interface.signature.arguments;
        let name = port.name.clone().filter(|name| is_usable(name, ports));
        json!({
            "python_name": name.unwrap_or_else(|| format!("{kind}{index}")),
            "numpy_type": numpy_type(port.shape.element),
        })
    });
    let own = json!({
        "library": library,
        "description": interface.describe(),
        "scratch_alignment": SCRATCH_ALIGNMENT,
        "unsupported_cpu": Status::UnsupportedCpu as i32,
    });
    firnc_templates::render("model.py.jinja", merged(common, own))
}

/// Whether a parameter can have this name, and no other parameter will.
fn is_usable(name: &str, arguments: &[Port]) -> bool {
    let is_positional = name.strip_prefix("arg").is_some_and(|rest| rest.parse::<usize>().is_ok());
    let uses = arguments.iter().filter(|port| port.name.as_deref() == Some(name)).count();
    uses <= 1 && !is_positional && !name.starts_with('_') && RESERVED.split(' ').all(|w| w != name)
}

fn numpy_type(element: ElementType) -> String {
    let kind = match element {
        Pred => return "np.bool_".into(),
        S8 | S16 | S32 | S64 => "int",
        U8 | U16 | U32 | U64 | BF16 => "uint",
        F16 | F32 | F64 => "float",
        C64 | C128 => "complex",
    };
    format!("np.{kind}{}", element.bits())
}
