//! The files that go with an object: its header, its Python module, and libraries made of it.

mod batches;
mod context;
pub(crate) mod depfile;
mod header;
pub(crate) mod library;
mod names;
pub(crate) mod programs;
pub(crate) mod python;
pub(crate) mod rust;

pub(crate) use header::header;
pub use names::ClassName;
pub(crate) use names::check_entry_point;
