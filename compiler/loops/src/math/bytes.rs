//! Products of bytes, for CPUs that can at best multiply pairs of 16-bit integers.

use super::expr::Expr;
use crate::Vector;
use firnc_base::ElementType::{self, S16, S32, U16};

impl Expr<'_, '_> {
    /// See [`crate::Op::ByteProducts`].
    pub(crate) fn byte_products(self, signed: Self) -> Self {
        let (x, y) = (self.halves(U16), signed.halves(S16));
        (x & 0xff).pair_products((y << 8) >> 8) + (x >> 8).pair_products(y >> 8)
    }

    fn halves(self, element: ElementType) -> Self {
        let ty = Vector::new(element, 2 * self.ty().lanes);
        self.emit(|b| b.reinterpret(self.value, ty))
    }

    /// In the form that LLVM makes one `pmaddwd` of.
    fn pair_products(self, other: Self) -> Self {
        let products = self.bitcast(S16).convert(S32) * other.convert(S32);
        let alternate = |first| products.shuffle((first..self.ty().lanes).step_by(2));
        alternate(0) + alternate(1)
    }
}
