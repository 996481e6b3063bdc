//! Text files as people write and save them.

use firnc_proto::{Bytes, Config, GraphDef, Message, attr_value::Value, parse_text};

const CLEAN: &str = r#"feed { id { node_name: "a}#\"" } shape { dim { size: 2 } dim { size: 3 } } }
fetch { id { node_name: "b" } }
"#;

fn fault(text: &str) -> String {
    parse_text::<Config>(text).unwrap_err().to_string()
}

#[test]
fn spellings_agree() {
    let clean: Config = parse_text(CLEAN).unwrap();
    assert_eq!(clean.feed[0].id.as_ref().unwrap().node_name, "a}#\"");
    assert_eq!(clean.fetch.len(), 1);
    let spellings = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        format!("# it's a {{ comment\n{CLEAN}# and no newline"),
        r#"feed: < id < node_name: 'a}#"' >, shape { dim [{size: 2}, <size: 3>] } >;
           fetch [{ id { node_name: "" "b" } }],"#
            .to_owned(),
    ];
    for text in spellings {
        assert_eq!(parse_text::<Config>(&text).as_ref(), Ok(&clean), "{text}");
    }
}

#[test]
fn faults_have_a_line_and_column() {
    assert!(fault("feed {}\nfetch { idd {} }").starts_with("2:9: field 'idd' not found"));
    assert!(fault("feed { shape { dim [{size: x}] } }").starts_with("1:28: "));
    assert!(fault("feed {}\n}").starts_with("2:1: "));
    assert!(fault("feed { name: \"é\" type: 1.5 }").starts_with("1:24: "));
    assert!(fault("feed {\n").starts_with("2:1: "));
}

#[test]
fn deep_nesting_is_refused() {
    let text = format!("node {{ experimental_type {{{}", "args {".repeat(100_000));
    let error = parse_text::<GraphDef>(&text).unwrap_err();
    assert_eq!(error.message, "brackets nest more than 64 deep");
}

#[test]
fn weights_are_not_copied() {
    let text =
        r#"node { attr { key: "value" value { tensor { tensor_content: "\001\377ab" } } } }"#;
    let file = Bytes::from(parse_text::<GraphDef>(text).unwrap().encode_to_vec());
    let graph = GraphDef::decode(file.clone()).unwrap();
    let Some(Value::Tensor(tensor)) = &graph.node[0].attr["value"].value else { panic!() };
    assert_eq!(tensor.tensor_content, b"\x01\xffab"[..]);
    assert!(file.as_ptr_range().contains(&tensor.tensor_content.as_ptr()));
}
