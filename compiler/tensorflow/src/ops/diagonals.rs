//! Diagonals and bands of matrices. Diagonal `k` holds the elements whose column less their row
//! is `k`.

use super::prelude::*;
use firnc_hlo::expand::{diagonal, matrix_dims, positions};

pub(super) const OPS: Table = ops! {
    "Diag" => diag,
    "DiagPart" => diag_part,
    "MatrixBandPart" => band_part,
    "MatrixDiag" | "MatrixDiagV2" | "MatrixDiagV3" => matrix_diag,
    "MatrixDiagPart" | "MatrixDiagPartV2" | "MatrixDiagPartV3" => matrix_diag_part,
    "MatrixSetDiag" | "MatrixSetDiagV2" | "MatrixSetDiagV3" => matrix_set_diag,
};

fn diag<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let values = node.input(0)?;
    let matrix = values.flatten().broadcast_to(&[values.count(); 2]);
    let (row, column) = positions(matrix);
    Ok(row.equal(column).select(matrix, 0).reshape(&values.dims().repeat(2)))
}

fn diag_part<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let x = node.input(0)?;
    let half = x.shape().with_dims(&x.dims()[..x.rank() / 2]);
    ensure!(half.dims.repeat(2) == x.dims(), "the two halves of the shape {} differ", x.shape());
    Ok(diagonal(x.reshape(&[half.count(); 2])).reshape(&half.dims))
}

fn band_part<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let matrix = node.input(0)?;
    matrix_dims(matrix)?;
    let (row, column) = positions(matrix);
    let within = |distance: Tensor<'a>, limit: Tensor<'a>| {
        limit.less(0) | distance.less_equal(limit.clamp(0, i32::MAX).convert(S32))
    };
    let is_kept = within(row - column, node.scalar(1)?) & within(column - row, node.scalar(2)?);
    Ok(is_kept.select(matrix, 0))
}

/// The diagonals `low..=high` of `rows` by `columns` matrices, and how they are packed: the highest
/// first, each padded to the length of the longest. A lone diagonal has no dimension to count it.
struct Band {
    low: i64,
    high: i64,
    rows: i64,
    columns: i64,
    /// Whether those above, and those below, the main one have their padding in front.
    right_aligned: (bool, bool),
}

/// The lowest and the highest diagonal. The first version of each op has no input for them.
pub(super) fn diagonal_range(node: &Node, index: usize) -> Result<(i64, i64)> {
    if node.input_count() <= index {
        return Ok((0, 0));
    }
    match node.ints(index)?[..] {
        [only] => Ok((only, only)),
        [low, high] if low <= high => Ok((low, high)),
        ref k => bail!("`k` must be one diagonal, or a lower and a higher one, not {k:?}"),
    }
}

impl Band {
    fn new(node: &Node, (low, high): (i64, i64), rows: usize, columns: usize) -> Result<Self> {
        let default = if node.op().ends_with("V3") { "RIGHT_LEFT" } else { "LEFT_LEFT" };
        let right_aligned = match node.attr_or("align", default)? {
            "LEFT_LEFT" => (false, false),
            "LEFT_RIGHT" => (false, true),
            "RIGHT_LEFT" => (true, false),
            "RIGHT_RIGHT" => (true, true),
            align => bail!("`align` must be two of `LEFT` and `RIGHT`, not `{align}`"),
        };
        let (rows, columns) = (rows as i64, columns as i64);
        for k in [low, high] {
            let exists = k == 0 || (-rows < k && k < columns);
            ensure!(exists, "a {rows} by {columns} matrix has no diagonal {k}");
        }
        Ok(Self { low, high, rows, columns, right_aligned })
    }

    fn longest(&self) -> i64 {
        (self.rows + self.high.min(0)).min(self.columns - self.low.max(0))
    }

    fn packed_dims(&self, batch: &[usize]) -> Vec<usize> {
        let count = (self.low < self.high).then_some((self.high - self.low + 1) as usize);
        [batch, count.as_slice(), &[self.longest() as usize]].concat()
    }

    /// How much padding is in front of each diagonal `k`.
    fn padding<'a>(&self, k: Tensor<'a>) -> Tensor<'a> {
        let length = (self.rows + k.min(0)).min(self.columns - k.max(0));
        let (above, below) = self.right_aligned;
        ((k.greater(0) & above) | (k.less(0) & below)).select(self.longest() - length, 0)
    }

    /// `matrix`, with the band replaced by `packed`.
    fn unpack<'a>(&self, packed: Tensor<'a>, matrix: Tensor<'a>) -> Result<Tensor<'a>> {
        let (batch, ..) = matrix_dims(matrix)?;
        let (down, expected) = (batch.len(), self.packed_dims(&batch));
        ensure!(
            packed.dims() == expected,
            "the diagonals must be {expected:?}, not {}",
            packed.shape()
        );
        let (row, column) = grid(matrix, &matrix.dims()[down..]);
        let k = column - row;
        let values = if self.low == self.high {
            // Every row is the same, so there is nothing to look up.
            let before = self.low.max(0);
            packed
                .pad_in(down, 0, before, self.columns - before - self.longest())
                .expand_dims(&[down])
        } else {
            let places = (self.high - k) * self.longest() + self.padding(k) + row.min(column);
            merge_last_two(packed).take(down, places)
        };
        Ok((k.greater_equal(self.low) & k.less_equal(self.high)).select(values, matrix))
    }
}

/// The rows and columns of one matrix, which the whole batch shares.
fn grid<'a>(peer: Tensor<'a>, dims: &[usize]) -> (Tensor<'a>, Tensor<'a>) {
    positions(peer.scalar_like(0).broadcast_to(dims))
}

fn merge_last_two(x: Tensor<'_>) -> Tensor<'_> {
    let down = x.rank() - 2;
    x.reshape(&[&x.dims()[..down], &[x.dim(down).saturating_mul(x.dim(down + 1))]].concat())
}

fn matrix_diag<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (packed, (low, high)) = (node.input(0)?, diagonal_range(node, 1)?);
    let Some(down) = packed.rank().checked_sub(1 + usize::from(low < high)) else {
        bail!("{} has too few dimensions to hold the diagonals", packed.shape());
    };
    let longest = packed.dim(packed.rank() - 1);
    let least = (longest + (-high).max(0) as usize, longest + low.max(0) as usize);
    let given = |index| match node.input_count() {
        1 => Ok(None),
        _ => node.int(index).map(|size| usize::try_from(size).ok()),
    };
    let (rows, columns) = match (given(2)?, given(3)?) {
        (None, None) => (least.0.max(least.1), least.0.max(least.1)),
        (rows, columns) => (rows.unwrap_or(least.0), columns.unwrap_or(least.1)),
    };
    let fill = if node.input_count() == 1 { packed.scalar_like(0) } else { node.scalar(4)? };
    let matrix = fill.broadcast_to(&[&packed.dims()[..down], &[rows, columns]].concat());
    Band::new(node, (low, high), rows, columns)?.unpack(packed, matrix)
}

fn matrix_set_diag<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let [matrix, packed] = node.inputs()?;
    let (_, rows, columns) = matrix_dims(matrix)?;
    Band::new(node, diagonal_range(node, 2)?, rows, columns)?.unpack(packed, matrix)
}

fn matrix_diag_part<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let matrix = node.input(0)?;
    let (batch, rows, columns) = matrix_dims(matrix)?;
    let band = Band::new(node, diagonal_range(node, 1)?, rows, columns)?;
    let down = batch.len();
    if band.low == band.high {
        let (top, left) = ((-band.low).max(0) as usize, band.low.max(0) as usize);
        return Ok(diagonal(matrix.slice_in(down, top..rows).slice_in(down + 1, left..columns)));
    }
    let (place, slot) = grid(matrix, &band.packed_dims(&[]));
    let k = band.high - place;
    let step = slot - band.padding(k);
    let (row, column) = (step - k.min(0), step + k.max(0));
    let is_inside = step.greater_equal(0) & row.less(rows) & column.less(columns);
    Ok(is_inside.select(merge_last_two(matrix).take(down, row * columns + column), node.scalar(2)?))
}
