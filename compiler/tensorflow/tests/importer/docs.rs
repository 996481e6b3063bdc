//! The list in `docs/ops.md` is made from the ops' own tables.

use std::{env, fs};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/ops.md");
const HEADING: &str = "## The list\n";

#[test]
fn the_list_of_ops_is_current() {
    let names = firnc_tensorflow::op_names();
    let repeated: Vec<_> = names.windows(2).filter(|pair| pair[0] == pair[1]).collect();
    assert!(repeated.is_empty(), "two tables have {repeated:?}");

    let page = fs::read_to_string(PAGE).unwrap();
    let (introduction, _) = page.split_once(HEADING).unwrap();
    let mut current = format!("{introduction}{HEADING}\n{} ops.\n", names.len());
    for group in names.chunk_by(|a, b| a[..1] == b[..1]) {
        for line in group.chunks(4).enumerate() {
            let gap = if line.0 == 0 { "\n" } else { "" };
            current += &format!("{gap}`{}`\n", line.1.join("` `"));
        }
    }
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, &current).unwrap();
    } else {
        assert!(page == current, "run `UPDATE_DOCS=1 cargo test -p firnc-tensorflow docs`");
    }
}
