//! Binary graphs. `compiler/tests/ops/fuzz_seeds.py` writes one for each case of each op.

#![no_main]

use fastrand::Rng;
use firnc_proto::{GraphDef, Message, attr_value::Value, tensor_shape_proto::Dim};
use firnc_tensorflow::{
    Options, Request, import, infer_config, inspect, op_names, parse_config, parse_graph,
};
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

// Changing a rank or a list's length takes several bytes at once, so most mutations are of the
// decoded graph.
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let dice = &mut Rng::with_seed(seed.into());
    let graph = GraphDef::decode(&data[..size]).ok().filter(|_| dice.u8(..4) > 0);
    let mutant =
        graph.and_then(|mut graph| mutate(&mut graph, dice).map(|()| graph.encode_to_vec()));
    match mutant.filter(|mutant| mutant.len() <= max_size) {
        Some(mutant) => {
            data[..mutant.len()].copy_from_slice(&mutant);
            mutant.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
});

fn mutate(graph: &mut GraphDef, dice: &mut Rng) -> Option<()> {
    let other = dice.choice(&graph.node)?.name.clone();
    let node = dice.choice(&mut graph.node)?;
    match dice.u8(..12) {
        0 => node.op = dice.choice(op_names())?.to_owned(),
        1 => edit(&mut node.input, other, dice),
        _ => mutate_attr(dice.choice(node.attr.values_mut())?.value.as_mut()?, dice)?,
    }
    Some(())
}

fn mutate_attr(value: &mut Value, dice: &mut Rng) -> Option<()> {
    let number =
        dice.choice([-2, -1, 0, 0, 1, 1, 2, 3, 4, 64, 1 << 16, i32::MAX.into(), i64::MIN])?;
    match value {
        Value::I(int) => *int = number,
        Value::F(float) => *float = dice.choice([number as f32, f32::NAN, f32::INFINITY])?,
        Value::B(flag) => *flag = !*flag,
        Value::Type(dtype) => *dtype = dice.i32(1..24),
        Value::List(list) => edit(&mut list.i, number, dice),
        Value::Shape(shape) => edit(&mut shape.dim, Dim { size: number, ..Dim::default() }, dice),
        Value::Tensor(tensor) => {
            let dims = &mut tensor.tensor_shape.get_or_insert_default().dim;
            if dice.bool() {
                edit(dims, Dim { size: dice.i64(0..5), ..Dim::default() }, dice);
            }
            tensor.tensor_content.clear();
            edit(&mut tensor.int_val, number as i32, dice);
            edit(&mut tensor.int64_val, number, dice);
            edit(&mut tensor.float_val, number as f32, dice);
        }
        _ => return None,
    }
    Some(())
}

/// Inserts, removes or replaces an entry.
fn edit<T>(list: &mut Vec<T>, entry: T, dice: &mut Rng) {
    let start = dice.usize(..=list.len());
    let end = list.len().min(start + dice.usize(..2));
    list.splice(start..end, (dice.u8(..3) > 0).then_some(entry));
}
