//! Files that are not what they are given as.

use crate::notation::*;
use firnc_proto::{Config, Message, MetaGraphDef, SavedModel, parse_text};
use firnc_tensorflow::{parse_config, parse_graph};
use std::path::Path;

const GRAPH: &str = "node { name: 'x' op: 'Placeholder' }\n";
const CONFIG: &str = "feed { id { node_name: 'x' } }\nfetch { id { node_name: 'y' } }\n";

#[test]
fn look_alikes_are_recognised() {
    let real = graph(&format!("{X}y = Neg(x)"));
    let binary = real.encode_to_vec();
    let config = parse_text::<Config>(CONFIG).unwrap().encode_to_vec();
    let meta_graphs = vec![MetaGraphDef { graph_def: Some(real), ..MetaGraphDef::default() }];
    let saved = SavedModel { saved_model_schema_version: 1, meta_graphs }.encode_to_vec();
    let files: [(&str, &[u8], &str); 15] = [
        ("g.pb", b"", "g.pb: the file is empty"),
        ("g.pb", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        ("g.pb", &binary[..binary.len() - 3], "cut off"),
        ("g.pb", GRAPH.as_bytes(), "rename it to end in `.pbtxt`"),
        ("g.pbtxt", &binary, "rename it to end in `.pb`"),
        ("g.pbtxt", CONFIG.as_bytes(), "is a config, not a graph"),
        ("g.pb", &config, "is a config, not a graph"),
        ("saved_model.pb", &saved, "give its folder"),
        ("g.h5", b"\x89HDF\r\n\x1a\n", "model.export"),
        ("g.keras", b"PK\x03\x04\x14\x00", "model.export"),
        ("g.tflite", b"\x1c\x00\x00\x00TFL3\x14\x00", "a TFLite model"),
        ("g.onnx", b"\x08\x07\x12\x07pytorch", "an ONNX model"),
        ("g.pbtxt", b"\xff\xfen\x00o\x00", "UTF-16"),
        ("g.pbtxt", b"# nothing\n", "has nothing in it"),
        ("g.pbtxt", b"node {\r\n  nme: 'x'\r\n}", "g.pbtxt:2:3: "),
    ];
    for (name, bytes, expected) in files {
        assert_fails(parse_graph(Path::new(name), bytes.to_vec().into()), expected);
    }
    assert_fails(parse_config(Path::new("c.pbtxt"), GRAPH.into()), "not swapped");
    assert_fails(parse_config(Path::new("c.pb"), binary.into()), "not swapped");
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    let parse = |text: String| parse_config(Path::new("c.pbtxt"), text.into()).unwrap();
    assert_eq!(parse(format!("\u{feff}{}", CONFIG.replace('\n', "\r\n"))), parse(CONFIG.into()));
}
