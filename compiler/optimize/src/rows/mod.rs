//! Proves that a model treats the rows of a batch alike and apart, so that a batch can be cut
//! anywhere. It refuses what it cannot prove.
//!
//! `flow` follows the rows from the arguments, and finds any operation that mixes them. `formula`
//! then works back from the results to the formula for one row, which must mention neither the row's
//! position nor, as a comparison between batch sizes shows, the number of rows.

mod axis;
mod flow;
mod formula;

use axis::Axis;
use firnc_base::{Error, Result, Shape, ensure, error};
use firnc_hlo::{Computation, Instruction};

/// Takes one model at two or more batch sizes, each above one. An argument or a result has rows,
/// along its first dimension, if its shape changes with the size.
pub fn check_rows(sizes: &[(usize, &Computation)]) -> Result<()> {
    let [(rows, first), (_, second), ..] = sizes else { panic!("two sizes are needed") };
    let rows_in = |shapes: fn(&Computation) -> Vec<Shape>| {
        let pairs = shapes(first).into_iter().zip(shapes(second));
        let axis = |(a, b): (Shape, _)| {
            let inner = (a.dims.first()? / rows).max(1);
            (a != b && a.count() > 0).then_some(Axis { dim: 0, inner })
        };
        Vec::from_iter(pairs.map(axis))
    };
    let arguments = rows_in(Computation::parameter_shapes);
    let results = rows_in(Computation::result_shapes);

    let mut expected = None;
    for &(rows, entry) in sizes {
        let found = flow::follow(entry, &arguments, rows)?;
        for (index, (found, &wanted)) in found.into_iter().zip(&results).enumerate() {
            let is_leading = wanted.is_none_or(|it| it.fits(&entry.result_shapes()[index], rows));
            ensure!(
                is_leading && (found.is_none() || found == wanted),
                "the first dimension of result {index} is not the batch"
            );
        }
        let formula = formula::of_row(entry, &arguments, &results, rows)?;
        match &expected {
            None => expected = Some(formula),
            Some(expected) => formula.compare(expected)?,
        }
    }
    Ok(())
}

fn blame(instruction: &Instruction, fault: &str) -> Error {
    match &instruction.origin {
        Some(node) => error!("node `{node}` {fault}"),
        None => error!("a `{}` {fault}", instruction.op.name()),
    }
}
