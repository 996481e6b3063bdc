//! A CPU as the kernel generator sees it: numbers, never a code path for an instruction set.

use crate::ElementType;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The width of a vector register; zero if there are none.
    pub vector_bytes: usize,
    /// How many vector registers there are, or else floating-point registers.
    pub registers: usize,
    /// Whether multiplying and adding is one instruction.
    pub fused_multiply_add: bool,
    /// Whether additions have units of their own, as many as there are for multiplications, and the
    /// core can keep both kinds busy.
    pub spare_adders: bool,
    /// Whether a load or a store of only some lanes is as cheap as a whole one.
    pub masks: bool,
    /// Whether rounding a float to a whole number is one instruction.
    pub rounding: bool,
    /// Whether taking a float apart, and scaling it by a power of two, are one instruction each.
    pub exponent_instructions: bool,
    /// Whether each lane can pick from 32 words in one instruction.
    pub lookup: bool,
    /// Whether converting between `f16` and `f32` is one instruction.
    pub half_conversion: bool,
    /// Whether adding the products of two pairs of 16-bit integers is one instruction.
    pub pair_products: bool,
    /// Whether adding the products of four pairs of bytes is.
    pub byte_products: bool,
    /// The width of the widest float whose square root is one instruction; zero if none is.
    pub square_root_bytes: usize,
    pub l1_bytes: usize,
    /// The cache that one core has to itself.
    pub l2_bytes: usize,
    /// How many bytes that cache gives in a cycle.
    pub l2_bytes_per_cycle: usize,
    pub pointer_bytes: usize,
    /// Whether there can be threads. Without them no work is split into tasks.
    pub threads: bool,
}

impl Target {
    /// How many elements fill a vector register.
    pub fn lanes(&self, element: ElementType) -> usize {
        (self.vector_bytes / element.bytes()).max(1)
    }

    /// The peak in `f32`, of a core that has two vector units.
    pub fn flops_per_cycle(&self) -> usize {
        self.lanes(ElementType::F32) * if self.fused_multiply_add { 4 } else { 2 }
    }

    /// The type of loop counters and offsets.
    pub fn index_type(&self) -> ElementType {
        if self.pointer_bytes == 4 { ElementType::S32 } else { ElementType::S64 }
    }
}
