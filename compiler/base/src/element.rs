//! The types that an array's elements can have.

use crate::named_enum;

named_enum! {
    pub enum ElementType {
        /// One byte in memory: zero is false, and anything else is true.
        Pred = "pred",
        S8 = "s8",
        S16 = "s16",
        S32 = "s32",
        S64 = "s64",
        U8 = "u8",
        U16 = "u16",
        U32 = "u32",
        U64 = "u64",
        F16 = "f16",
        BF16 = "bf16",
        F32 = "f32",
        F64 = "f64",
        C64 = "c64",
        C128 = "c128",
    }
}

use ElementType::*;

impl ElementType {
    #[inline]
    pub fn bytes(self) -> usize {
        match self {
            Pred | S8 | U8 => 1,
            S16 | U16 | F16 | BF16 => 2,
            S32 | U32 | F32 => 4,
            S64 | U64 | F64 | C64 => 8,
            C128 => 16,
        }
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes() as u32
    }

    pub fn is_signed(self) -> bool {
        matches!(self, S8 | S16 | S32 | S64)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, U8 | U16 | U32 | U64)
    }

    pub fn is_integer(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    /// Whether this is a real floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, F16 | BF16 | F32 | F64)
    }

    pub fn is_half(self) -> bool {
        matches!(self, F16 | BF16)
    }

    pub fn is_complex(self) -> bool {
        matches!(self, C64 | C128)
    }

    /// The type of a complex number's parts; any other type is its own.
    pub fn real(self) -> Self {
        match self {
            C64 => F32,
            C128 => F64,
            other => other,
        }
    }

    /// The complex type whose parts hold this type.
    pub fn complex(self) -> Self {
        if self.real() == F64 { C128 } else { C64 }
    }

    /// The distance from one to the next number of a floating-point type; zero for other types.
    pub fn epsilon(self) -> f64 {
        match self.real() {
            F16 => half::f16::EPSILON.into(),
            BF16 => half::bf16::EPSILON.into(),
            F32 => f32::EPSILON.into(),
            F64 => f64::EPSILON,
            _ => 0.0,
        }
    }

    /// The least positive number that a floating-point type holds to full precision.
    pub fn smallest_normal(self) -> f64 {
        match self.real() {
            F16 => half::f16::MIN_POSITIVE.into(),
            BF16 | F32 => f32::MIN_POSITIVE.into(),
            _ => f64::MIN_POSITIVE,
        }
    }

    /// The signed integer as wide as this type, or as its parts.
    pub fn signed(self) -> Self {
        [S8, S16, S32, S64][self.real().bytes().ilog2() as usize]
    }

    /// The unsigned integer as wide as this type, or as its parts.
    pub fn unsigned(self) -> Self {
        [U8, U16, U32, U64][self.real().bytes().ilog2() as usize]
    }
}
