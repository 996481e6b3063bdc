//! Bitcasts between any two element types, in little-endian order.

use super::Tensor;
use crate::Op;
use firnc_base::ElementType::{self, Pred};
use firnc_base::{BinaryOp, Shape, ensure};

impl Tensor<'_> {
    /// The same bytes as another type. A narrower one adds a last dimension, and a wider one
    /// takes it away.
    pub fn bitcast(self, to: ElementType) -> Self {
        let from = self.element();
        let is_plain = |element: ElementType| element.is_integer() || element.is_float();
        if from == to {
            return self;
        } else if from.bytes() == to.bytes() && is_plain(from) && is_plain(to) {
            return self.apply(Op::BitcastConvert(to));
        }
        self.tracer.attempt(|| {
            // A failed tensor passes for an `f32` scalar, and would be cast again without end.
            let mut dims = self.checked()?.dims();
            if from.bytes() > to.bytes() {
                dims.push(from.bytes() / to.bytes());
            } else if from.bytes() < to.bytes() {
                let parts = to.bytes() / from.bytes();
                ensure!(
                    dims.pop() == Some(parts),
                    "{} needs a last dimension of {parts} to become {to}",
                    self.shape()
                );
            }
            Ok(self.flatten().words().regroup(to.unsigned()).elements(to).reshape(&dims))
        })
    }

    /// A vector's bits as unsigned integers.
    fn words(self) -> Self {
        let element = self.element();
        if element.is_complex() {
            self.tracer.stack(&[self.real(), self.imag()], 1).flatten().words()
        } else if element == Pred {
            self.convert(element.unsigned())
        } else {
            self.bitcast(element.unsigned())
        }
    }

    /// The inverse of [`Self::words`].
    fn elements(self, element: ElementType) -> Self {
        if element.is_complex() {
            let parts = self.bitcast(element.real()).reshape(&[self.count() / 2, 2]);
            parts.index(1, 0).complex(parts.index(1, 1))
        } else if element == Pred {
            self.convert(Pred)
        } else {
            self.bitcast(element)
        }
    }

    /// Splits or joins a vector of unsigned integers.
    fn regroup(self, to: ElementType) -> Self {
        let from = self.element();
        let shifts = |wide: ElementType, narrow: ElementType| {
            self.tracer.iota(&Shape::new(wide, [wide.bytes() / narrow.bytes()]), 0) * narrow.bits()
        };
        if from == to {
            self
        } else if from.bytes() > to.bytes() {
            (self.expand_dims(&[1]) >> shifts(from, to)).convert(to).flatten()
        } else {
            let parts = to.bytes() / from.bytes();
            let grouped = self.reshape(&[self.count() / parts, parts]).convert(to);
            (grouped << shifts(to, from)).reduce_by(BinaryOp::Or, &[1])
        }
    }
}
