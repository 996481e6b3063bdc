//! Graphs and configs as text.

#![no_main]

use firnc_tensorflow::{fetch_nodes, parse_config, parse_graph};
use std::path::Path;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = parse_graph(Path::new("graph.pbtxt"), bytes.to_vec().into());
    if let Ok(config) = parse_config(Path::new("config.pbtxt"), bytes.to_vec().into()) {
        let _ = fetch_nodes(&config);
    }
});
