//! The C++ programs that build rules make a model's test and benchmark from.

use super::names::ClassName;
use firnc_base::{Result, ensure};
use serde_json::json;

pub(crate) const TEST: &str = "test.cc.jinja";
pub(crate) const BENCHMARK: &str = "benchmark.cc.jinja";

/// `header` is the way to the header from the program's folder.
pub(crate) fn source(template: &str, class: &ClassName, header: &str) -> Result<String> {
    // An #include has no escapes.
    let is_plain = !header.contains(|c: char| c == '"' || c.is_control());
    ensure!(is_plain, "an #include cannot name {header:?}");
    Ok(firnc_templates::render(template, json!({ "class": class.to_string(), "header": header })))
}
