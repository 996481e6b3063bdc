//! Weights are data for the compiler: arithmetic moves into them, and products merge.

mod bias;
mod chains;
mod layer;
mod repeats;
mod scales;
mod siblings;
mod sums;
mod tables;

pub(crate) use bias::Bias;
pub(crate) use chains::merge_layers;
pub(crate) use repeats::spare_repeats;
pub(crate) use scales::fold_scales;
pub(crate) use siblings::merge_siblings;
pub(crate) use sums::merge_sums;
pub(crate) use tables::fold_tables;
