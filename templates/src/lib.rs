//! The headers, programs and pages that firnc writes. Each is a file under `files/`, in its own
//! language. Text from a model must go through the filter `c_string`, which Python reads too.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde::Serialize;
use std::fmt::Write;

/// The C++ thread pool that is part of every header.
pub const POOL: &str = include_str!("../files/pool.h");

macro_rules! files {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../files/", $name)))),*] };
}

const FILES: &[(&str, &str)] = &files![
    "base.h",
    "batches.h.jinja",
    "benchmark.cc.jinja",
    "class.h.jinja",
    "info.h",
    "model.h.jinja",
    "model.py.jinja",
    "model.rs.jinja",
    "pool.h",
    "report.css",
    "report.html.jinja",
    "report.js",
    "run_batch.rs.jinja",
    "sample.h",
    "test.cc.jinja",
];

/// Fills in the template in the file `name`.
///
/// # Panics
///
/// If there is no such template, or it uses something that `context` lacks.
pub fn render(name: &str, context: impl Serialize) -> String {
    let mut syntax = SyntaxConfig::builder();
    syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true);

    let mut environment = Environment::new();
    environment.set_syntax(syntax.build().expect("the delimiters are the usual ones"));
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.add_filter("c_string", c_string);
    environment.set_loader(|name| {
        Ok(FILES.iter().find(|file| file.0 == name).map(|file| file.1.to_owned()))
    });
    let rendered = environment.get_template(name).and_then(|file| file.render(Serde(context)));
    rendered.unwrap_or_else(|error| panic!("{error:#}"))
}

/// A string literal that is safe in code and in either kind of comment, with trigraphs or without.
fn c_string(text: &str) -> String {
    let mut literal = String::from('"');
    for byte in text.bytes() {
        match byte {
            b' '..=b'~' if !b"\"\\?*".contains(&byte) => literal.push(byte.into()),
            _ => write!(literal, "\\{byte:03o}").expect("a string can grow"),
        }
    }
    literal + "\""
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_stays_text() {
        assert_eq!(super::c_string("a/b:0"), r#""a/b:0""#);
        assert_eq!(super::c_string("\"*/??/\\\n1é"), r#""\042\052/\077\077/\134\0121\303\251""#);
    }
}
