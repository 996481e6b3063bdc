//! Diagonals. A band is packed by the length of its longest diagonal, so only the batch may be open
//! there. A lone diagonal may be of any length.

use super::equation::carry;
use super::rerun::rerun;
use crate::bounded::{Bounded, align_leading};
use crate::ops::diagonals::diagonal_range;
use crate::ops::prelude::*;

pub(super) const RULES: Table = ops! {
    "Diag" => |node| {
        let x = node.bounded(0)?;
        rerun(node, &[(0, x.padded)], x.sizes.repeat(2))
    },
    "DiagPart" => |node| {
        let half = String::from_iter(('a'..).take(node.bounded(0)?.rank() / 2));
        carry(node, &format!("{half}{half}->{half}"))
    },
    "MatrixDiag" | "MatrixDiagV2" | "MatrixDiagV3" => |node| {
        by_band(node, 1, "...__->...__", matrix_diag)
    },
    "MatrixDiagPart" | "MatrixDiagPartV2" | "MatrixDiagPartV3" => |node| {
        by_band(node, 1, "...__->...__", matrix_diag_part)
    },
    "MatrixSetDiag" | "MatrixSetDiagV2" | "MatrixSetDiagV3" => |node| {
        by_band(node, 2, "...__,...__->...__", matrix_set_diag)
    },
};

/// `lone` is given the row and the column at which the diagonal starts.
fn by_band<'a>(
    node: &Node<'a>,
    range_input: usize,
    equation: &str,
    lone: fn(&Node<'a>, [i64; 2]) -> Result<Bounded<'a>>,
) -> Result<Vec<Bounded<'a>>> {
    match diagonal_range(node, range_input)? {
        (k, high) if k == high => Ok(vec![lone(node, [(-k).max(0), k.max(0)])?]),
        _ => carry(node, equation),
    }
}

fn matrix_diag<'a>(node: &Node<'a>, [top, left]: [i64; 2]) -> Result<Bounded<'a>> {
    let x = node.bounded(0)?;
    let last = axis(-1, x.rank())?;
    if x.sizes[last].is_some() && node.input_count() > 1 {
        let is_square = node.int(2)? < 0 && node.int(3)? < 0;
        ensure!(is_square, "the length of its diagonal depends on the data");
    }
    let side = x.sizes[last].map(|length| length + (top + left));
    rerun(node, &[(0, x.padded)], [&x.sizes[..last], &[side; 2]].concat())
}

fn matrix_diag_part<'a>(node: &Node<'a>, [top, left]: [i64; 2]) -> Result<Bounded<'a>> {
    let x = node.bounded(0)?;
    let down = axis(-2, x.rank())?;
    let length = (x.size(down) - top).min(x.size(down + 1) - left).max(0);
    rerun(node, &[(0, x.padded)], [&x.sizes[..down], &[Some(length)]].concat())
}

fn matrix_set_diag<'a>(node: &Node<'a>, [top, left]: [i64; 2]) -> Result<Bounded<'a>> {
    let (mut x, mut diagonal) = (node.bounded(0)?, node.bounded(1)?);
    let down = axis(-2, x.rank())?;
    align_leading(&mut x, &mut diagonal, down)?;
    let [rows, columns] = [down, down + 1].map(|dim| x.padded.dim(dim) as i64);
    let diagonal = diagonal.with_bound(down, (rows - top).min(columns - left).max(0) as usize);
    rerun(node, &[(0, x.padded), (1, diagonal.padded)], x.sizes)
}
