//! Single elements of any type, so that code which is not hot is written once for all of them.

use crate::ElementType::{self, *};
use bytemuck::pod_read_unaligned as read;
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

/// An element, held exactly in the widest type of its kind. A `pred` is unsigned, zero or one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    Complex(Complex64),
}

/// Converts a number to a primitive type as `as` does, in one rounding.
macro_rules! cast {
    ($number:expr, $type:ty) => {
        match $number {
            Number::Signed(x) => x as $type,
            Number::Unsigned(x) => x as $type,
            Number::Float(x) => x as $type,
            Number::Complex(z) => z.re as $type,
        }
    };
}

impl Number {
    /// The least value of a real type: minus infinity for floats.
    pub fn lowest(element: ElementType) -> Self {
        Self::Float(if element == Pred { 0.0 } else { f64::NEG_INFINITY }).convert(element)
    }

    /// The greatest value of a real type: infinity for floats.
    pub fn highest(element: ElementType) -> Self {
        Self::Float(f64::INFINITY).convert(element)
    }

    #[inline]
    pub fn to_i64(self) -> i64 {
        cast!(self, i64)
    }

    #[inline]
    pub fn to_u64(self) -> u64 {
        cast!(self, u64)
    }

    #[inline]
    pub fn to_f64(self) -> f64 {
        cast!(self, f64)
    }

    #[inline]
    pub fn to_complex(self) -> Complex64 {
        match self {
            Self::Complex(z) => z,
            real => real.to_f64().into(),
        }
    }

    #[inline]
    pub fn is_zero(self) -> bool {
        self.to_complex() == Complex64::ZERO
    }

    /// The value that HLO's `convert` gives: integers wrap, floats round to nearest, a float
    /// saturates into an integer, and a complex number loses its imaginary part.
    #[inline]
    pub fn convert(self, element: ElementType) -> Self {
        let mut bytes = [0; 16];
        let bytes = &mut bytes[..element.bytes()];
        self.write(element, bytes);
        Self::read(element, bytes)
    }

    /// Reads the element that `bytes` holds.
    #[inline]
    pub fn read(element: ElementType, bytes: &[u8]) -> Self {
        match element {
            Pred => Self::Unsigned((bytes[0] != 0).into()),
            S8 => Self::Signed(read::<i8>(bytes).into()),
            S16 => Self::Signed(read::<i16>(bytes).into()),
            S32 => Self::Signed(read::<i32>(bytes).into()),
            S64 => Self::Signed(read(bytes)),
            U8 => Self::Unsigned(bytes[0].into()),
            U16 => Self::Unsigned(read::<u16>(bytes).into()),
            U32 => Self::Unsigned(read::<u32>(bytes).into()),
            U64 => Self::Unsigned(read(bytes)),
            F16 => Self::Float(read::<f16>(bytes).into()),
            BF16 => Self::Float(read::<bf16>(bytes).into()),
            F32 => Self::Float(read::<f32>(bytes).into()),
            F64 => Self::Float(read(bytes)),
            C64 => {
                let z: Complex32 = read(bytes);
                Self::Complex(Complex64::new(z.re.into(), z.im.into()))
            }
            C128 => Self::Complex(read(bytes)),
        }
    }

    /// Converts as [`Self::convert`] does, into `bytes`.
    #[inline]
    pub fn write(self, element: ElementType, bytes: &mut [u8]) {
        #[inline]
        fn put<T: bytemuck::Pod>(bytes: &mut [u8], element: T) {
            bytes.copy_from_slice(bytemuck::bytes_of(&element));
        }
        match element {
            Pred => put(bytes, u8::from(!self.is_zero())),
            S8 => put(bytes, cast!(self, i8)),
            S16 => put(bytes, cast!(self, i16)),
            S32 => put(bytes, cast!(self, i32)),
            S64 => put(bytes, self.to_i64()),
            U8 => put(bytes, cast!(self, u8)),
            U16 => put(bytes, cast!(self, u16)),
            U32 => put(bytes, cast!(self, u32)),
            U64 => put(bytes, self.to_u64()),
            // By way of `f32`, as in TensorFlow.
            F16 => put(bytes, f16::from_f32(cast!(self, f32))),
            BF16 => put(bytes, bf16::from_f32(cast!(self, f32))),
            F32 => put(bytes, cast!(self, f32)),
            F64 => put(bytes, self.to_f64()),
            C64 => put(bytes, Complex32::new(cast!(self, f32), self.to_complex().im as f32)),
            C128 => put(bytes, self.to_complex()),
        }
    }
}

macro_rules! conversions {
    ($($variant:ident as $wide:ty: $($type:ty),*;)*) => {
        $($(impl From<$type> for Number {
            #[inline]
            fn from(number: $type) -> Self {
                Self::$variant(number as $wide)
            }
        })*)*
    };
}

conversions! {
    Signed as i64: i32, i64;
    Unsigned as u64: bool, u32, u64, usize;
    Float as f64: f32, f64;
    Complex as Complex64: Complex64;
}
