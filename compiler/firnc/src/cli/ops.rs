//! `firnc ops`.

use crate::files::print;
use firnc_base::Result;

pub(super) fn run() -> Result<()> {
    print(firnc_tensorflow::op_names().join("\n") + "\n")
}
