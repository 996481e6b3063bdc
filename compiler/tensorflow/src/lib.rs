//! firnc's importer: a TensorFlow graph and a config become HLO. It touches no file.
//!
//! `graph` prunes a graph to what its results need, and `plan` orders it. `eval` then runs the plan
//! on symbolic values, and each node's function in `ops` records the HLO that it stands for.

mod attr;
mod bounded;
mod checkpoint;
mod config;
mod decode;
mod eval;
mod graph;
mod import;
mod inspect;
mod item;
mod limits;
mod list;
mod ops;
mod outputs;
mod plan;
mod request;
mod saved_model;
mod sink;
mod survey;
mod types;
mod variables;

pub use checkpoint::Checkpoint;
pub use config::{fetch_nodes, set_batch};
pub use decode::{parse_config, parse_graph};
pub use eval::CustomOp;
pub use firnc_proto::{Bytes, Config, GraphDef};
pub use import::{Options, import};
pub use inspect::{Report, inspect};
pub use ops::op_names;
pub use request::{Request, infer_config};
pub use saved_model::SavedModel;
pub use variables::has_variables;
