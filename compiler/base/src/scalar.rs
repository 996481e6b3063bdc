//! Operations on single elements. Both IRs use these, with XLA's names and XLA's meaning, so none
//! of them traps or is undefined.

use crate::named_enum;

named_enum! {
    pub enum UnaryOp {
        /// Of a complex number, its real magnitude.
        Abs = "abs",
        Negate = "negate",
        /// Keeps NaN and the sign of zero.
        Sign = "sign",
        Not = "not",
        PopulationCount = "popcnt",
        CountLeadingZeros = "count-leading-zeros",
        Floor = "floor",
        Ceil = "ceil",
        RoundNearestEven = "round-nearest-even",
        Sqrt = "sqrt",
        Rsqrt = "rsqrt",
        Exp = "exponential",
        Expm1 = "exponential-minus-one",
        Log = "log",
        Log1p = "log-plus-one",
        Logistic = "logistic",
        Tanh = "tanh",
        Erf = "erf",
        Sin = "sine",
        Cos = "cosine",
        Tan = "tan",
        Real = "real",
        Imag = "imag",
    }
}

named_enum! {
    pub enum BinaryOp {
        Add = "add",
        Subtract = "subtract",
        Multiply = "multiply",
        /// Integers round towards zero; `x / 0` is all ones, and `MIN / -1` is `MIN`.
        Divide = "divide",
        /// Has the sign of the dividend. For integers, `x % 0` is `x`, and `MIN % -1` is zero.
        Remainder = "remainder",
        /// NaN if either operand is.
        Maximum = "maximum",
        /// NaN if either operand is.
        Minimum = "minimum",
        Power = "power",
        Atan2 = "atan2",
        And = "and",
        Or = "or",
        Xor = "xor",
        /// Counts are unsigned; one that is too large shifts every bit out.
        ShiftLeft = "shift-left",
        ShiftRightArithmetic = "shift-right-arithmetic",
        ShiftRightLogical = "shift-right-logical",
        /// Makes a complex number of its real and imaginary parts.
        Complex = "complex",
    }
}

named_enum! {
    /// With a NaN operand, only `Ne` is true.
    pub enum Comparison {
        Eq = "EQ",
        Ne = "NE",
        Lt = "LT",
        Le = "LE",
        Gt = "GT",
        Ge = "GE",
    }
}

impl UnaryOp {
    /// Roughly how many vector instructions it takes on floats.
    pub fn cost(self) -> usize {
        use UnaryOp::*;
        match self {
            Sin | Cos | Tan => 40,
            Exp | Expm1 | Log | Log1p | Logistic | Tanh | Erf => 18,
            Sqrt | Rsqrt => 10,
            _ => 1,
        }
    }
}

impl BinaryOp {
    /// Roughly how many vector instructions it takes on floats.
    pub fn cost(self) -> usize {
        match self {
            Self::Power | Self::Atan2 | Self::Remainder => 60,
            Self::Divide => 6,
            _ => 1,
        }
    }

    /// Whether operands may be swapped and regrouped, up to rounding.
    pub fn is_associative(self) -> bool {
        use BinaryOp::*;
        matches!(self, Add | Multiply | Maximum | Minimum | And | Or | Xor)
    }
}
