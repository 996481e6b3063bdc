//! tfcompile's rules for configs, and configs that are made without one.

use crate::notation::*;
use firnc_base::{Port, Role};
use firnc_proto::parse_text;
use firnc_tensorflow::{
    Config, GraphDef, Options, Request, fetch_nodes, import, infer_config, inspect, set_batch,
};

const FEED: &str = "feed { id { node_name: 'x' } }";
const FETCH: &str = "fetch { id { node_name: 'y' } }";

fn describe(ports: &[Port]) -> Vec<String> {
    let name = |port: &Port| port.name.clone().unwrap_or_default();
    ports.iter().map(|port| format!("{}:{} {}", name(port), port.source, port.shape)).collect()
}

fn model() -> GraphDef {
    graph(
        "in/image = Placeholder() dtype=type:DT_FLOAT shape=shape{dim{size:-1},dim{size:3}}
         gain = Placeholder() dtype=type:DT_FLOAT shape=shape{}
         scaled = Mul(in/image, gain) T=type:DT_FLOAT
         y = Relu(scaled) T=type:DT_FLOAT
         init = NoOp()",
    )
}

#[test]
fn any_tensor_can_be_fed_and_unused_feeds_stay() {
    let graph = graph(&format!("{X}wav = DecodeWav(nowhere)\nodd = Mystery(x)\ny = Neg(wav:1)"));
    let config = format!(
        "{FEED} feed {{ id {{ node_name: 'wav' output_index: 1 }} name: 'rate' }}
         feed {{ id {{ node_name: 'odd' }} type: DT_HALF shape {{ dim {{ size: 2 }} }} }} {FETCH}"
    );
    let (_, signature) = import_with(&graph, &config).unwrap();
    assert_eq!(describe(&signature.arguments), [":x f32[]", "rate:wav:1 s32[]", ":odd f16[2]"]);
    let untyped = config.replace("type: DT_HALF", "");
    assert_fails(import_with(&graph, &untyped), "`type: DT_FLOAT`");
}

#[test]
fn faults_in_a_config_are_named() {
    let graph = graph(&format!("{X}y = Neg(x)"));
    let fetch = |fields: &str| format!("fetch {{ id {{ node_name: 'y' }} {fields} }}");
    let feed = |fields: &str| format!("feed {{ id {{ node_name: 'x' }} {fields} }} {FETCH}");
    let faults = [
        (FEED.to_owned(), "fetches nothing"),
        (FETCH.to_owned(), "placeholder `x` is needed, but is not fed"),
        (format!("{FEED}{FEED}{FETCH}"), "`x` is fed twice"),
        (format!("feed {{}} {FETCH}"), "a feed names no node"),
        (feed("").replace("'x'", "'x' output_index: 1"), "has only output 0"),
        (feed("").replace("'y'", "'y' output_index: 2"), "has no output 2"),
        (feed("").replace("'y'", "'y' output_index: -1"), "negative"),
        (feed("").replace("'x'", "'X'"), "did you mean `x`?"),
        (feed("type: DT_INT32"), "the placeholder is DT_FLOAT"),
        (feed("shape { dim { size: -1 } }"), "feed `x`: shape [?] is not fully known"),
        (feed("name: '2 b'"), "call it `_2_b`"),
        (fetch("name: 'a'") + &fetch("name: 'a'"), "`a` is used twice"),
        (fetch("name: 'a_data'") + &fetch("name: 'a'"), "give the same accessor"),
        (fetch("shape { dim { size: 2 } }") + FEED, "says [2], but the graph gives f32[]"),
        (fetch("type: DT_DOUBLE") + FEED, "says f64, but the graph gives f32[]"),
        (feed("") + "variable { node_name: 'v' }", "no variable named `v`"),
    ];
    for (config, expected) in faults {
        assert_fails(import_with(&graph, &config), expected);
    }
}

#[test]
fn variables_follow_feeds_and_updates_follow_fetches() {
    let graph = graph(&format!(
        "{X}a = VarHandleOp() shared_name=s:'total' dtype=type:DT_FLOAT
         b = VarHandleOp() dtype=type:DT_FLOAT
         add = AssignAddVariableOp(a, x)
         y = ReadVariableOp(b, ^add)"
    ));
    let variables = "variable { node_name: 'b' readonly: true } variable { node_name: 'total' }";
    let (_, signature) = import_with(&graph, &format!("{variables}{FEED}{FETCH}")).unwrap();
    let roles = |ports: &[Port]| Vec::from_iter(ports.iter().map(|port| port.role));
    let [fixed, written] = [true, false].map(|readonly| Role::Variable { readonly });
    assert_eq!(roles(&signature.arguments), [Role::Tensor, fixed, written]);
    assert_eq!(roles(&signature.results), [Role::Tensor, Role::Update { argument: 2 }]);
    assert_fails(import_y(&graph), "variable `total` has no value");
}

#[test]
fn fetch_nodes_are_sorted_and_unique() {
    let config = format!("{FETCH} fetch {{ id {{ node_name: 'a' output_index: 1 }} }} {FETCH}");
    assert_eq!(fetch_nodes(&parse_text(&config).unwrap()).unwrap(), ["a", "y"]);
}

#[test]
fn flags_stand_in_for_a_config() {
    let arguments = |request: &Request| {
        let config = infer_config(&model(), request)?;
        import(&model(), &config, &Options::default()).map(|(_, ports)| describe(&ports.arguments))
    };
    let pinned = ["in_image:in/image f32[5,3]", "gain:gain f32[]"];
    assert_eq!(arguments(&request(&["in/image:5x3"], &[])).unwrap(), pinned);
    assert_eq!(arguments(&request(&["in/image:0:5x3", "gain:0"], &["y:0"])).unwrap(), pinned);
    assert_eq!(arguments(&Request { batch: Some(5), ..Request::default() }).unwrap(), pinned);
    assert_eq!(arguments(&request(&["scaled:"], &[])).unwrap(), ["scaled:scaled f32[]"]);
    assert_fails(arguments(&request(&[], &[])), "`--feed=in/image:1x3`");
    assert_fails(arguments(&request(&["gain:1xa"], &[])), "expected sizes");

    let doubtful = graph(&format!("{X}a = Neg(x)\nb = Abs(x)"));
    assert_fails(infer_config(&doubtful, &Request::default()), "`--fetch=a` `--fetch=b`");
}

#[test]
fn a_batch_size_pins_open_leading_dimensions() {
    let config = |size| {
        let shapes = [size, 2].map(|size| format!("feed {{ shape {{ dim {{ size: {size} }} }} }}"));
        parse_text::<Config>(&shapes.concat()).unwrap()
    };
    let mut open = config(-1);
    set_batch(&mut open, 8);
    assert_eq!(open, config(8));
}

#[test]
fn inspection_gives_a_config_that_works() {
    let mut model = model();
    let starter = inspect(&model).unwrap().starter_config();
    let (_, signature) = import_with(&model, &starter).unwrap();
    assert_eq!(describe(&signature.results), ["y:y f32[1,3]"]);

    model.node[2].op = "Mystery".into();
    let expected = "\
inputs:
  in/image  f32[?,3]
  gain  f32[]
outputs:
  y  f32[...]
ops:
       1  Mystery
       1  Relu
unsupported:
  Mystery, in node `scaled`
";
    assert_eq!(inspect(&model).unwrap().to_string(), expected);
}
