//! Names that the printer writes and the parser reads.

use firnc_base::CustomCallApi;

pub(super) const API_VERSIONS: [(CustomCallApi, &str); 3] = [
    (CustomCallApi::Original, "API_VERSION_ORIGINAL"),
    (CustomCallApi::StatusReturning, "API_VERSION_STATUS_RETURNING"),
    (CustomCallApi::StatusReturningUnified, "API_VERSION_STATUS_RETURNING_UNIFIED"),
];

/// What a gather or a scatter calls the parts of its dimension numbers.
pub(super) struct IndexingNames {
    pub(super) window: &'static str,
    pub(super) collapsed: &'static str,
    pub(super) indexed: &'static str,
    pub(super) operand_batch: &'static str,
    pub(super) indices_batch: &'static str,
}

pub(super) const GATHER: IndexingNames = IndexingNames {
    window: "offset_dims",
    collapsed: "collapsed_slice_dims",
    indexed: "start_index_map",
    operand_batch: "operand_batching_dims",
    indices_batch: "start_indices_batching_dims",
};

pub(super) const SCATTER: IndexingNames = IndexingNames {
    window: "update_window_dims",
    collapsed: "inserted_window_dims",
    indexed: "scatter_dims_to_operand_dims",
    operand_batch: "input_batching_dims",
    indices_batch: "scatter_indices_batching_dims",
};
