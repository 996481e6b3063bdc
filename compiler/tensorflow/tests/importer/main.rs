//! The importer on graphs that TensorFlow would not write today, or at all. What ops compute is
//! tested against TensorFlow itself, in `compiler/tests/ops`.

mod configs;
mod docs;
mod files;
mod graphs;
mod limits;
mod notation;
