//! Constant arrays.

use crate::{ElementType, Number, Shape};
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};
use std::hash::{Hash, Hasher};
use std::{fmt, sync::Arc};

/// A Rust type that holds one element. `pred` elements are read and written as `u8`.
pub trait Element: bytemuck::Pod {
    const TYPE: ElementType;
}

macro_rules! elements {
    ($($rust:ty => $element:ident),*) => {
        $(impl Element for $rust {
            const TYPE: ElementType = ElementType::$element;
        })*
    };
}

elements!(i8 => S8, i16 => S16, i32 => S32, i64 => S64, u8 => U8, u16 => U16, u32 => U32, u64 => U64);
elements!(f16 => F16, bf16 => BF16, f32 => F32, f64 => F64, Complex32 => C64, Complex64 => C128);

/// An immutable row-major array. Clones share their bytes, and equality is of bits.
#[derive(Clone)]
pub struct Literal {
    shape: Shape,
    /// Words rather than bytes, to be aligned for every element type.
    words: Arc<Vec<u64>>,
}

impl Literal {
    /// An array of zeros that `fill` writes into, seen as a slice of `T`.
    pub fn build<T: bytemuck::Pod>(shape: Shape, fill: impl FnOnce(&mut [T])) -> Self {
        let mut words = vec![0u64; shape.bytes().div_ceil(8)];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
        fill(bytemuck::cast_slice_mut(&mut bytes[..shape.bytes()]));
        Self { shape, words: Arc::new(words) }
    }

    pub fn zeros(shape: Shape) -> Self {
        Self::build::<u8>(shape, |_| {})
    }

    /// `bytes` must be exactly as long as the shape says.
    pub fn from_bytes(shape: Shape, bytes: &[u8]) -> Self {
        Self::build(shape, |out| out.copy_from_slice(bytes))
    }

    pub fn new<T: Element>(dims: impl Into<Vec<usize>>, elements: &[T]) -> Self {
        Self::from_bytes(Shape::new(T::TYPE, dims), bytemuck::cast_slice(elements))
    }

    pub fn scalar<T: Element>(element: T) -> Self {
        Self::new([], &[element])
    }

    /// Converts numbers, in row-major order, to the shape's element type.
    pub fn from_numbers(shape: Shape, numbers: impl IntoIterator<Item: Into<Number>>) -> Self {
        let element = shape.element;
        Self::build(shape, |bytes| {
            for (slot, number) in bytes.chunks_exact_mut(element.bytes()).zip(numbers) {
                number.into().write(element, slot);
            }
        })
    }

    /// A scalar of any type.
    pub fn from_number(element: ElementType, number: impl Into<Number>) -> Self {
        Self::from_numbers(Shape::scalar(element), [number.into()])
    }

    /// The least scalar of a real type: minus infinity for floats.
    pub fn lowest(element: ElementType) -> Self {
        Self::from_number(element, Number::lowest(element))
    }

    /// The greatest scalar of a real type: infinity for floats.
    pub fn highest(element: ElementType) -> Self {
        Self::from_number(element, Number::highest(element))
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.shape.bytes()]
    }

    /// The bytes seen as a slice of `T`.
    pub fn elements<T: bytemuck::Pod>(&self) -> &[T] {
        bytemuck::cast_slice(self.bytes())
    }

    /// The element at a row-major position.
    #[inline]
    pub fn number(&self, position: usize) -> Number {
        let (element, bytes) = (self.shape.element, bytemuck::cast_slice(&self.words));
        Number::read(element, &bytes[position * element.bytes()..][..element.bytes()])
    }

    pub fn numbers(&self) -> impl ExactSizeIterator<Item = Number> + Clone {
        let element = self.shape.element;
        self.bytes().chunks_exact(element.bytes()).map(move |bytes| Number::read(element, bytes))
    }

    pub fn to_i64s(&self) -> Vec<i64> {
        self.numbers().map(Number::to_i64).collect()
    }

    pub fn to_f64s(&self) -> Vec<f64> {
        self.numbers().map(Number::to_f64).collect()
    }

    /// Each element converted as [`Number::convert`] does.
    pub fn convert(&self, element: ElementType) -> Self {
        if element == self.shape.element {
            return self.clone();
        }
        Self::from_numbers(self.shape.with_element(element), self.numbers())
    }

    /// The same bytes under another shape of the same size, without a copy.
    pub fn reinterpret(&self, shape: Shape) -> Self {
        assert_eq!(shape.bytes(), self.shape.bytes(), "{} is not {shape}", self.shape);
        Self { shape, words: Arc::clone(&self.words) }
    }

    /// The bits of the element at a row-major position, zero-extended. Not for `c128`.
    pub fn bits(&self, position: usize) -> u64 {
        let width = self.shape.element.bytes();
        let mut word = [0; 8];
        word[..width].copy_from_slice(&self.bytes()[position * width..][..width]);
        u64::from_le_bytes(word)
    }

    /// Whether no element is infinite or NaN.
    pub fn is_finite(&self) -> bool {
        match self.shape.element {
            // Weights are many, and without a branch this is vectorised.
            ElementType::F32 => {
                self.elements().iter().fold(true, |all, x| all & f32::is_finite(*x))
            }
            _ => self.numbers().all(|number| number.to_complex().is_finite()),
        }
    }

    /// Whether there are elements, and all have the same bits.
    pub fn is_splat(&self) -> bool {
        let mut elements = self.bytes().chunks_exact(self.shape.element.bytes());
        elements.next().is_some_and(|first| elements.all(|element| element == first))
    }
}

impl PartialEq for Literal {
    fn eq(&self, other: &Self) -> bool {
        self.shape == other.shape
            && (Arc::ptr_eq(&self.words, &other.words) || self.words == other.words)
    }
}

impl Eq for Literal {}

impl Hash for Literal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.shape.hash(state);
        // A sample, so that hashing weights costs no more than hashing a bias.
        self.words.iter().step_by(self.words.len() / 64 + 1).for_each(|word| word.hash(state));
    }
}

impl fmt::Debug for Literal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.shape.count() {
            ..=256 => write!(f, "{} {self}", self.shape),
            _ => write!(f, "{} {{...}}", self.shape),
        }
    }
}
