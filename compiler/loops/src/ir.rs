//! Modules, functions, blocks and instructions.
//!
//! Values are assigned once, and are visible in the rest of their block and in blocks nested there.
//! Memory is reached only through buffers, and the buffers that a function is given never overlap
//! unless it only reads them. There is no recursion, so all memory is laid out at compile time.

pub use firnc_base::CustomCallApi;
use firnc_base::{BinaryOp, Comparison, ElementType, Literal, Shape, UnaryOp};
use rustc_hash::FxHashSet;
use std::fmt;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    pub name: String,
    /// Laid out in this order, each on a cache line of its own.
    pub constants: Vec<Constant>,
    pub externs: Vec<Extern>,
    /// A function calls only earlier ones. The last is the entry: its `In` buffers are the
    /// program's arguments and its `Out` buffers are the results.
    pub functions: Vec<Function>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constant {
    pub name: String,
    pub data: Literal,
}

/// A C function that returns nothing. Buffers are passed to it as pointers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extern {
    pub name: String,
    pub parameters: Vec<Type>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: String,
    /// Its parameters are the function's, and it yields nothing.
    pub body: Block,
    /// Indexed by [`Value`].
    pub types: Vec<Type>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Vector(Vector),
    /// Row-major elements, aligned at least as one element is. A complex buffer is only ever
    /// viewed as another type, or passed on.
    Buffer(Shape, Access),
}

/// Numbers in registers; a scalar has one lane. `f16` and `bf16` can only be moved, selected,
/// converted and bitcast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Vector {
    pub element: ElementType,
    pub lanes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// Only read.
    In,
    /// Written, and perhaps read.
    Out,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Block {
    pub parameters: Vec<Value>,
    pub instructions: Vec<Instruction>,
    pub yields: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub results: Vec<Value>,
    pub op: Op,
}

/// A sum of integer scalars times constants, which does not overflow.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Affine {
    pub terms: Vec<(Value, i64)>,
    pub constant: i64,
}

/// An element of a buffer, by its row-major position.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub buffer: Value,
    pub offset: Affine,
}

/// Where an operation does not imply its result's type, that type completes the operation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The bits of each lane, or one entry for all lanes.
    Literal(Vec<u64>),
    Affine(Affine),
    Unary(UnaryOp, Value),
    Binary(BinaryOp, Value, Value),
    /// `a * b + c`, rounded once where the CPU can.
    MultiplyAdd(Value, Value, Value),
    /// `x * 2^floor(n)`, for a float `n` that is at most twice the greatest exponent less two in
    /// magnitude (252 for `f32`).
    Scale(Value, Value),
    /// `floor(log2(|x|))` as a float: minus infinity for zero, and infinity for infinity.
    Exponent(Value),
    /// `x` scaled by a power of two into `[0.75, 1.5)`. It is one for zero and infinity, and NaN
    /// for numbers below zero.
    Mantissa(Value),
    /// For each `s32` lane, the sum of the products of its four bytes. Those of the first operand
    /// are unsigned, and those of the second are signed.
    ByteProducts(Value, Value),
    Compare(Comparison, Value, Value),
    /// The condition has the operands' lanes, or one.
    Select(Value, Value, Value),
    Convert(Value),
    /// The same bits. The lanes may differ; `pred` lanes count as one bit each.
    Bitcast(Value),
    /// Picks lanes by position in the operands laid end to end. The operands have one type. With
    /// scalar operands this splats or assembles a vector, and with one position it extracts.
    Shuffle(Vec<Value>, Vec<usize>),
    /// For each `s32` lane of the second operand, the lane of the first that its low five bits
    /// name. The first is an `f32x32`.
    Lookup(Value, Value),

    /// Consecutive elements. Lanes that are off in `mask` touch no memory, and read as zero.
    Load {
        from: Address,
        mask: Option<Value>,
    },
    Store {
        to: Address,
        value: Value,
        mask: Option<Value>,
    },
    /// Each lane from its own distance past `from`, in elements.
    Gather {
        from: Address,
        offsets: Value,
        mask: Option<Value>,
    },
    /// Starts to bring a line into the core's own cache. It may point anywhere.
    Prefetch(Address),
    /// The ranges do not overlap.
    Copy {
        to: Address,
        from: Address,
        count: usize,
    },

    /// A buffer of undefined contents that lasts until the end of the block, aligned to a cache
    /// line or within one. Small ones are on the stack; the rest are in the caller's scratch memory.
    Allocate,
    /// The buffer of one of [`Module::constants`].
    Constant(usize),
    /// The memory from an address on, as a buffer of another shape or element type.
    View(Address),

    /// The body takes the counter and the carried values, and yields the next carried values. The
    /// results are the last ones. `step` is positive, and the loop may not run at all.
    For {
        start: Affine,
        end: Affine,
        step: i64,
        carried: Vec<Value>,
        body: Block,
    },
    /// `condition` takes the carried values and yields a `pred`. The rest is as in `For`.
    While {
        carried: Vec<Value>,
        condition: Block,
        body: Block,
    },
    /// The results are what the chosen block yields.
    If {
        condition: Value,
        then: Block,
        otherwise: Block,
    },
    /// The body takes `begin` and `end`. It runs on ranges, never empty, that cover `0..count` once,
    /// in any order and perhaps at the same time. One inside another runs on the thread it is on.
    Parallel {
        count: usize,
        body: Block,
    },

    /// Calls one of [`Module::functions`].
    Call {
        function: usize,
        arguments: Vec<Value>,
    },
    /// Calls one of [`Module::externs`].
    CallExtern {
        function: usize,
        arguments: Vec<Value>,
    },
    /// If it fails, the program stops. It cannot be inside a `Parallel`.
    CustomCall(Box<CustomCall>),
    /// An `s64` count of ticks that rises steadily.
    Clock,
}

/// A call to a C function that has one of XLA's signatures.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CustomCall {
    pub target: String,
    pub api: CustomCallApi,
    pub opaque: Vec<u8>,
    /// Buffers, passed as an array of pointers.
    pub inputs: Vec<Value>,
    /// Buffers. One is passed as a pointer, and any other number as an array of pointers.
    pub outputs: Vec<Value>,
}

impl Vector {
    /// What [`Op::Lookup`] picks from.
    pub const TABLE: Self = Self { element: ElementType::F32, lanes: 32 };

    pub fn new(element: ElementType, lanes: usize) -> Self {
        Self { element, lanes }
    }

    pub fn scalar(element: ElementType) -> Self {
        Self::new(element, 1)
    }

    pub fn with_element(self, element: ElementType) -> Self {
        Self { element, ..self }
    }
}

impl Function {
    pub fn type_of(&self, value: Value) -> &Type {
        &self.types[value.0 as usize]
    }

    /// The type of a value that is known to be in registers.
    pub fn vector(&self, value: Value) -> Vector {
        self.type_of(value).vector()
    }

    /// The shape of a value that is known to be a buffer.
    pub fn shape(&self, value: Value) -> &Shape {
        self.type_of(value).buffer().0
    }
}

impl Type {
    pub(crate) fn vector(&self) -> Vector {
        match self {
            Self::Vector(vector) => *vector,
            Self::Buffer(shape, _) => panic!("a buffer of {shape} is used as a number"),
        }
    }

    pub(crate) fn buffer(&self) -> (&Shape, Access) {
        match self {
            Self::Buffer(shape, access) => (shape, *access),
            Self::Vector(vector) => panic!("{vector} is used as a buffer"),
        }
    }
}

impl Module {
    pub fn entry(&self) -> &Function {
        self.functions.last().expect("a module has an entry")
    }

    /// The shapes of the program's arguments (`In`) or results (`Out`).
    pub fn ports(&self, access: Access) -> impl Iterator<Item = &Shape> {
        let entry = self.entry();
        let buffers = entry.body.parameters.iter().map(|&value| entry.type_of(value).buffer());
        buffers.filter(move |buffer| buffer.1 == access).map(|buffer| buffer.0)
    }

    /// Makes constants that `other` has too use its memory.
    pub fn share_constants(&mut self, other: &Self) {
        let known: FxHashSet<_> = other.constants.iter().map(|constant| &constant.data).collect();
        for constant in &mut self.constants {
            if let Some(&data) = known.get(&constant.data) {
                constant.data = data.clone();
            }
        }
    }
}

impl From<i64> for Affine {
    fn from(constant: i64) -> Self {
        Self { terms: Vec::new(), constant }
    }
}

impl From<Value> for Affine {
    fn from(value: Value) -> Self {
        Self { terms: vec![(value, 1)], constant: 0 }
    }
}

impl Address {
    pub fn new(buffer: Value, offset: impl Into<Affine>) -> Self {
        Self { buffer, offset: offset.into() }
    }
}

/// Prints as `f32x16`, or as `f32` for a scalar.
impl fmt::Display for Vector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.lanes {
            1 => write!(f, "{}", self.element),
            lanes => write!(f, "{}x{lanes}", self.element),
        }
    }
}

/// A buffer prints as `in f32[2,3]` or `out f32[2,3]`.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Vector(vector) => write!(f, "{vector}"),
            Self::Buffer(shape, Access::In) => write!(f, "in {shape}"),
            Self::Buffer(shape, Access::Out) => write!(f, "out {shape}"),
        }
    }
}
