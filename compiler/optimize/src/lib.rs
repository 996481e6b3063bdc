//! Passes from HLO to HLO that suit every target.
//!
//! After [`pipeline`] there is no fusion, nothing complex, no arithmetic on `f16` or `bf16`, and no
//! operation on an empty array. All else is optional, and changes results only in their rounding.

mod control;
mod convolution;
mod dims;
mod emit;
mod expand;
mod graph;
mod inspect;
mod layout;
mod pools;
mod product;
mod rounding;
mod rows;
mod simplify;
mod weights;

pub use rows::check_rows;

use firnc_base::{Pass, Pipeline};
use firnc_hlo::{Computation, Module};
use std::convert::identity;

/// The passes, in order. One that comes twice has one name, and is switched off as one.
pub fn pipeline() -> Pipeline<Module> {
    pipeline_with(BatchPasses {
        merge_siblings: |entry| weights::merge_siblings(entry, false),
        spare_repeats: weights::spare_repeats,
        pair_steps: control::pair_steps,
    })
}

/// The same passes, which rewrite weights alike at every batch size so that those can share them.
pub fn pipeline_for_shared_weights() -> Pipeline<Module> {
    pipeline_with(BatchPasses {
        merge_siblings: |entry| weights::merge_siblings(entry, true),
        spare_repeats: identity,
        pair_steps: identity,
    })
}

type Transform = fn(Computation) -> Computation;

/// The passes that rewrite weights in a way that can depend on the batch size.
struct BatchPasses {
    merge_siblings: Transform,
    spare_repeats: Transform,
    pair_steps: Transform,
}

fn pipeline_with(passes: BatchPasses) -> Pipeline<Module> {
    let BatchPasses { merge_siblings, spare_repeats, pair_steps } = passes;
    let layout = || optional("layout", "Sinks and cancels transposes and reshapes", layout::run);
    let control = || {
        let summary = "Inlines, trims and hoists out of loops and conditionals";
        optional("control-flow", summary, control::simplify)
    };
    let layers = || {
        let summary = "Merges layers with no activation between them";
        optional("merge-layers", summary, weights::merge_layers)
    };
    let passes = vec![
        required("inline-fusions", "Replaces fusions with their instructions", |entry| {
            Ok(expand::inline_fusions(entry))
        }),
        required("expand-complex", "Computes complex numbers as real pairs", expand::complex),
        required("widen-halves", "Computes f16 and bf16 in f32", |entry| Ok(expand::halves(entry))),
        required("remove-empty", "Removes operations on empty arrays", |entry| {
            Ok(expand::remove_empty(entry))
        }),
        optional("simplify", "Folds constants and applies identities", simplify::simplify),
        control(),
        layers(),
        optional(
            "dense-convolutions",
            "Rewrites transposed, upsampling and space-to-batch convolutions",
            convolution::make_dense,
        ),
        layout(),
        optional("fold-padding", "Moves pads and crops into windows", convolution::fold_padding),
        optional("fold-scales", "Moves scales and offsets into weights", weights::fold_scales),
        layers(),
        optional("pool-first", "Moves max pools before activations", pools::pool_first),
        optional("merge-siblings", "Merges products that share an input", merge_siblings),
        optional("batch-steps", "Multiplies all steps' inputs at once", control::batch_steps),
        optional("merge-sums", "Merges dots that are added together", weights::merge_sums),
        optional("spare-repeats", "Multiplies rows that repeat only once", spare_repeats),
        control(),
        layout(),
        optional(
            "fold-tables",
            "Applies dense layers to small embedding tables",
            weights::fold_tables,
        ),
        optional("pair-steps", "Reads recurrent weights once for two steps", pair_steps),
        required("round-products", "Keeps products before a step function from fusing", |entry| {
            Ok(graph::top_down(entry, expand::round_products))
        }),
    ];
    Pipeline { name: "optimize", passes }
}

/// A pass that takes care of regions itself.
fn required(
    name: &str,
    summary: &str,
    transform: fn(Computation) -> firnc_base::Result<Computation>,
) -> Pass<Module> {
    let run = move |Module { name, entry }| Ok(Module { name, entry: transform(entry)? });
    Pass::new(name, summary, run).required()
}

/// A pass over the entry, and then over each loop and branch.
fn optional(name: &str, summary: &str, transform: Transform) -> Pass<Module> {
    let run =
        move |Module { name, entry }| Ok(Module { name, entry: graph::top_down(entry, transform) });
    Pass::new(name, summary, run)
}
