//! The first line of an extracted kernel, which says what it computes. What a kernel of one name
//! takes in depends on the CPU and on the flags, and its shapes alone do not show that.

const PROVENANCE: &str = "Computes the nodes: ";

pub(crate) fn provenance(kernel: &firnc_lower::Kernel) -> String {
    format!("{PROVENANCE}{:?}", kernel.origins)
}

pub(super) fn provenance_in(file: &[u8]) -> Option<String> {
    let line = String::from_utf8_lossy(file.split(|&byte| byte == b'\n').next()?);
    Some(line[line.find(PROVENANCE)?..].trim_end().into())
}
