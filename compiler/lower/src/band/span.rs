//! Arithmetic on the rows that each step of a band covers.

use super::rows::Rows;
use crate::index::div_ceil;
use crate::program::Span;

impl Span {
    pub(crate) fn own(rate: i64) -> Self {
        Self { rate, first: 0, end: rate }
    }

    pub(super) fn len(self) -> i64 {
        self.end - self.first
    }

    pub(super) fn covers(self, other: Self) -> bool {
        self.hull(other) == self
    }

    pub(super) fn hull(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), end: self.end.max(other.end), ..self }
    }

    /// The rows of a buffer that these rows of a nest touch.
    pub(super) fn touched(self, rows: Rows) -> Self {
        let (first, last) =
            (self.first * rows.step + rows.low, (self.end - 1) * rows.step + rows.high);
        Self { rate: self.rate * rows.step, first, end: last + 1 }
    }

    /// The rows of a nest that write any of these rows of a buffer.
    pub(super) fn written_by(self, rows: Rows) -> Self {
        let end = (self.end - 1 - rows.low).div_euclid(rows.step) + 1;
        Self {
            rate: self.rate / rows.step,
            first: div_ceil(self.first - rows.high, rows.step),
            end,
        }
    }
}
