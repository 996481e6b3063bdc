//! Binary graphs. `compiler/tests/ops/fuzz_seeds.py` writes one for each case of each op.

#![no_main]

use firnc_tensorflow::{Options, Request, import, infer_config, inspect, parse_config, parse_graph};
use std::path::Path;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(graph) = parse_graph(Path::new("graph.pb"), bytes.to_vec().into()) else { return };
    if let Ok(report) = inspect(&graph) {
        let starter = report.starter_config();
        let parsed = parse_config(Path::new("config.pbtxt"), starter.clone().into());
        assert!(starter.is_empty() || parsed.is_ok(), "{starter}");
    }
    let fetches = vec!["result".to_owned()];
    let request = Request { fetches, variables_to_feed: "all".into(), ..Request::default() };
    if let Ok(config) = infer_config(&graph, &request) {
        let _ = import(&graph, &config, &Options { infer_readonly: true, ..Options::default() });
    }
});
