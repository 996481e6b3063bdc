//! A short way to write graphs, with a node on each line:
//!
//! ```text
//! x = Placeholder() dtype=type:DT_FLOAT
//! two = 2
//! y = Mul(x, two, ^other)
//! ```
//!
//! A number is a constant: an `s32`, or with a point an `f32`.

use firnc_base::{Literal, Result, Signature};
use firnc_hlo::{Module, interpret};
use firnc_proto::{NodeDef, parse_text};
use firnc_tensorflow::{Config, GraphDef, Options, Request, import, infer_config};

pub(crate) const X: &str = "x = Placeholder() dtype=type:DT_FLOAT shape=shape{}\n";

pub(crate) fn node(line: &str) -> NodeDef {
    let (name, rest) = line.trim().split_once(" = ").unwrap();
    let Some((op, rest)) = rest.split_once('(') else {
        let value = if rest.contains('.') { "DT_FLOAT,float_val" } else { "DT_INT32,int_val" };
        return node(&format!("{name} = Const() value=tensor{{dtype:{value}:{rest}}}"));
    };
    let (inputs, attrs) = rest.split_once(')').unwrap();
    let attr = |attr: &str| {
        let (key, value) = attr.split_once('=').unwrap();
        (key.to_owned(), parse_text(value).unwrap())
    };
    NodeDef {
        name: name.to_owned(),
        op: op.to_owned(),
        input: inputs.split_terminator(',').map(|input| input.trim().to_owned()).collect(),
        attr: attrs.split_whitespace().map(attr).collect(),
        ..NodeDef::default()
    }
}

pub(crate) fn graph(lines: &str) -> GraphDef {
    let lines = lines.lines().filter(|line| !line.trim().is_empty());
    GraphDef { node: lines.map(node).collect(), ..GraphDef::default() }
}

/// Adds a function of `a` that returns the first output of its node `r`.
pub(crate) fn define(outer: &mut GraphDef, name: &str, lines: &str) {
    let mut function: firnc_proto::FunctionDef = parse_text(&format!(
        "signature {{ name: '{name}' input_arg {{ name: 'a' }} output_arg {{ name: 'out' }} }}
         ret {{ key: 'out' value: 'r:output:0' }}"
    ))
    .unwrap();
    function.node_def = graph(lines).node;
    outer.library.get_or_insert_default().function.push(function);
}

pub(crate) fn request(feeds: &[&str], fetches: &[&str]) -> Request {
    let owned = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
    Request { feeds: owned(feeds), fetches: owned(fetches), ..Request::default() }
}

/// Fetches `y`, and feeds the placeholders that it needs.
pub(crate) fn import_y(graph: &GraphDef) -> Result<(Module, Signature)> {
    import(graph, &infer_config(graph, &request(&[], &["y"]))?, &Options::default())
}

pub(crate) fn import_with(graph: &GraphDef, config: &str) -> Result<(Module, Signature)> {
    import(graph, &parse_text::<Config>(config).unwrap(), &Options::default())
}

pub(crate) fn first_result(module: &Module, arguments: &[f32]) -> f64 {
    let arguments: Vec<_> = arguments.iter().copied().map(Literal::scalar).collect();
    interpret(&module.entry, &arguments).unwrap()[0].to_f64s()[0]
}

#[track_caller]
pub(crate) fn assert_fails<T>(result: Result<T>, expected: &str) {
    let message = result.err().unwrap_or_else(|| panic!("no error like: {expected}")).to_string();
    assert!(message.contains(expected), "`{expected}` is not in: {message}");
}
