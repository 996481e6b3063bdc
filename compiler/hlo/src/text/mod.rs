//! HLO text, in XLA's syntax. What the printer writes, XLA's parser takes, and ours reads back to
//! an equal module. Ours also reads what JAX and TensorFlow print: it flattens tuples, inlines
//! calls, and expands the operations that are not in [`crate::Op`].

mod attributes;
mod custom_calls;
mod operations;
mod parse;
mod print;
mod tree;
mod window;

pub use parse::{MAX_INSTRUCTIONS, parse};
pub use print::PrintOptions;

use crate::CustomCallApi;

const API_VERSIONS: [(CustomCallApi, &str); 3] = [
    (CustomCallApi::Original, "API_VERSION_ORIGINAL"),
    (CustomCallApi::StatusReturning, "API_VERSION_STATUS_RETURNING"),
    (CustomCallApi::StatusReturningUnified, "API_VERSION_STATUS_RETURNING_UNIFIED"),
];

/// What a gather or a scatter calls the parts of its dimension numbers.
struct IndexingNames {
    window: &'static str,
    collapsed: &'static str,
    indexed: &'static str,
    operand_batch: &'static str,
    indices_batch: &'static str,
}

const GATHER: IndexingNames = IndexingNames {
    window: "offset_dims",
    collapsed: "collapsed_slice_dims",
    indexed: "start_index_map",
    operand_batch: "operand_batching_dims",
    indices_batch: "start_indices_batching_dims",
};

const SCATTER: IndexingNames = IndexingNames {
    window: "update_window_dims",
    collapsed: "inserted_window_dims",
    indexed: "scatter_dims_to_operand_dims",
    operand_batch: "input_batching_dims",
    indices_batch: "scatter_indices_batching_dims",
};
