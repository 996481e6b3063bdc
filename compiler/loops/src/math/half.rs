//! Conversions to and from `f16` and `bf16`. They go by way of `f32`, as TensorFlow's do, and round
//! to the nearest, ties to even.

use super::expr::Expr;
use firnc_base::ElementType::{self, BF16, F16, F32, S32, U16};

/// The difference between the biases of `f32` and `f16`, in an `f32`'s exponent field.
const REBIAS: i64 = (127 - 15) << 23;
const F16_INFINITY: i64 = 0x7c00;

impl Expr<'_, '_> {
    pub(crate) fn convert_half(self, to: ElementType) -> Self {
        let is_native = self.math.target.half_conversion;
        let single = match self.element() {
            from if from == to => return self,
            BF16 => (self.widened_bits() << 16).bitcast(F32),
            F16 if !is_native => self.widen_f16(),
            _ => self.convert(F32),
        };
        match to {
            BF16 => single.round_to_bf16().convert(U16).bitcast(BF16),
            F16 if !is_native => single.round_to_f16().convert(U16).bitcast(F16),
            _ => single.convert(to),
        }
    }

    fn widened_bits(self) -> Self {
        self.bitcast(U16).convert(S32)
    }

    fn widen_f16(self) -> Self {
        let bits = self.widened_bits();
        let size = bits & 0x7fff;
        let normal = (size << 13) + REBIAS;
        let normal = normal.but_if(size.ge(F16_INFINITY), normal + REBIAS).bitcast(F32);
        let subnormal = size.convert(F32) * 2f64.powi(-24);
        normal.but_if(size.lt(0x400), subnormal).flip_sign((bits ^ size) << 16)
    }

    fn round_to_bf16(self) -> Self {
        self.bits().drop_bits(16).but_if(self.ne(self), (self.bits() >> 16) | 0x40)
    }

    fn round_to_f16(self) -> Self {
        let size = self.abs();
        // Next to a half, an `f32`'s last bit is worth a subnormal `f16`'s.
        let subnormal = (size + 0.5).bits() - size.like(0.5).bits();
        let bits = (size.bits() - REBIAS)
            .drop_bits(13)
            .but_if(size.lt(2f64.powi(-14)), subnormal)
            .but_if(size.ge(65536.0), F16_INFINITY)
            .but_if(size.ne(size), F16_INFINITY | 0x200);
        bits | ((self.bits() >> 16) & 0x8000)
    }

    /// Shifts right, and rounds to the nearest, ties to even.
    fn drop_bits(self, count: i64) -> Self {
        (self + ((self >> count) & 1) + ((1 << (count - 1)) - 1)) >> count
    }
}
