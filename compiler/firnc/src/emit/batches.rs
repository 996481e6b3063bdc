//! What the header says of a signature's batch sizes, and of the entry that takes any count.

use crate::Interface;
use firnc_abi::SCRATCH_ALIGNMENT;
use serde_json::{Value, json};

/// `sizes` are one signature's entries. Gives the first, with scratch memory that serves them all,
/// and the template's view of the batch sizes, which is null if there are none.
pub(super) fn join(sizes: &[&Interface]) -> (Interface, Value) {
    let mut first = sizes[0].clone();
    if first.member.rows.is_none() {
        return (first, Value::Null);
    }
    let mut falling = sizes.to_vec();
    falling.sort_by_key(|size| std::cmp::Reverse(size.member.rows));
    let least_rows = sizes.iter().filter_map(|size| size.member.rows).min().unwrap_or(1);

    // Fewer rows than the smallest size are padded, at the start of the scratch memory.
    let mut padding_bytes = 0;
    let mut port = |&row_bytes: &usize| {
        let offset = padding_bytes;
        if least_rows > 1 {
            padding_bytes += (least_rows * row_bytes).next_multiple_of(SCRATCH_ALIGNMENT);
        }
        json!({ "row_bytes": row_bytes, "offset": offset })
    };
    let ports = Vec::from_iter(first.member.row_bytes.iter().flatten().map(&mut port));
    let (arguments, results) = ports.split_at(first.signature.arguments.len().min(ports.len()));

    for size in sizes {
        first.scratch_bytes = first.scratch_bytes.max(padding_bytes + size.scratch_bytes);
        first.worker_bytes = first.worker_bytes.max(size.worker_bytes);
        first.max_workers = first.max_workers.max(size.max_workers);
    }
    let size = |size: &&Interface| json!({ "rows": size.member.rows, "entry": size.entry });
    let view = json!({
        "sizes": Vec::from_iter(falling.iter().map(size)),
        "any_count": first.member.row_bytes.is_some(),
        "arguments": arguments,
        "results": results,
        "padding_bytes": padding_bytes,
    });
    (first, view)
}
