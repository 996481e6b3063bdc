//! The static shape of an array. Arrays are always row-major.

use crate::ElementType;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub element: ElementType,
    pub dims: Vec<usize>,
}

impl Shape {
    pub fn new(element: ElementType, dims: impl Into<Vec<usize>>) -> Self {
        Self { element, dims: dims.into() }
    }

    pub fn scalar(element: ElementType) -> Self {
        Self::new(element, [])
    }

    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    /// The number of elements. It saturates, so that a size limit catches an overflow too.
    pub fn count(&self) -> usize {
        self.dims.iter().fold(1, |count, &dim| count.saturating_mul(dim))
    }

    pub fn bytes(&self) -> usize {
        self.count().saturating_mul(self.element.bytes())
    }

    pub fn with_element(&self, element: ElementType) -> Self {
        Self::new(element, self.dims.clone())
    }

    pub fn with_dims(&self, dims: impl Into<Vec<usize>>) -> Self {
        Self::new(self.element, dims)
    }
}

/// Prints as `f32[2,3]`.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let dims: Vec<_> = self.dims.iter().map(usize::to_string).collect();
        write!(f, "{}[{}]", self.element, dims.join(","))
    }
}
