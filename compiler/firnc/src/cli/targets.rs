//! `firnc targets`.

use super::table::table;
use crate::files::print;
use firnc_base::Result;
use firnc_llvm::{TESTED_TARGETS, TestedTarget};

pub(super) fn run() -> Result<()> {
    let row = |target: &TestedTarget| {
        [target.triple, target.cpu, target.features, target.summary, target.runner]
            .map(String::from)
    };
    let titles =
        ["--target_triple", "--target_cpu", "--target_features", "what it is", "tested with"];
    print(table(titles, TESTED_TARGETS.iter().map(row)))
}
