//! Builds a function one instruction at a time.
//!
//! Blocks are opened and closed by pairs of calls, so that generators can keep their own state at
//! hand. A pure operation that was already emitted, and is still visible, is not emitted again.

use crate::*;
use firnc_base::{BinaryOp, Comparison, ElementType, Shape, UnaryOp};
use rustc_hash::FxHashMap;

pub struct Builder {
    types: Vec<Type>,
    /// The function's body, and the blocks that are open inside it.
    scopes: Vec<Scope>,
    index_type: ElementType,
}

struct Scope {
    purpose: Purpose,
    block: Block,
    known: FxHashMap<(Op, Type), Value>,
}

/// The instruction that an open block will become part of.
enum Purpose {
    Function,
    For { start: Affine, end: Affine, step: i64, carried: Vec<Value> },
    WhileCondition { carried: Vec<Value> },
    WhileBody { carried: Vec<Value>, condition: Block },
    Then { condition: Value },
    Else { condition: Value, then: Block },
    Parallel { count: usize },
}

impl Builder {
    /// Loop counters and affine sums get the type `index_type`.
    pub fn new(index_type: ElementType) -> Self {
        let mut builder = Self { types: Vec::new(), scopes: Vec::new(), index_type };
        builder.open(Purpose::Function, Vec::new());
        builder
    }

    pub fn finish(mut self, name: impl Into<String>) -> Function {
        let (_, body) = self.close(&[]);
        assert!(self.scopes.is_empty(), "a block was left open");
        Function { name: name.into(), body, types: self.types }
    }

    /// Adds a parameter to the function. It may be called at any point.
    pub fn parameter(&mut self, ty: Type) -> Value {
        let value = self.new_value(ty);
        self.scopes[0].block.parameters.push(value);
        value
    }

    pub fn index_type(&self) -> Vector {
        Vector::scalar(self.index_type)
    }

    pub fn type_of(&self, value: Value) -> &Type {
        &self.types[value.0 as usize]
    }

    pub fn vector(&self, value: Value) -> Vector {
        self.type_of(value).vector()
    }

    fn buffer(&self, value: Value) -> (&Shape, Access) {
        self.type_of(value).buffer()
    }

    fn new_value(&mut self, ty: Type) -> Value {
        self.types.push(ty);
        Value(self.types.len() as u32 - 1)
    }

    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the function's own block is open")
    }

    /// Appends any instruction.
    pub fn push(&mut self, op: Op, types: impl IntoIterator<Item = Type>) -> Vec<Value> {
        let results: Vec<_> = types.into_iter().map(|ty| self.new_value(ty)).collect();
        self.scope().block.instructions.push(Instruction { results: results.clone(), op });
        results
    }

    /// Appends an instruction whose result depends only on its operands.
    pub fn pure(&mut self, op: Op, ty: Type) -> Value {
        let key = (op, ty);
        if let Some(&value) = self.scopes.iter().find_map(|scope| scope.known.get(&key)) {
            return value;
        }
        let value = self.push(key.0.clone(), [key.1.clone()])[0];
        self.scope().known.insert(key, value);
        value
    }
}

/// Rewriting a function that exists, whose blocks the caller keeps.
impl Builder {
    pub(crate) fn resume(types: Vec<Type>, index_type: ElementType) -> Self {
        Self { types, scopes: Vec::new(), index_type }
    }

    pub(crate) fn into_types(self) -> Vec<Type> {
        self.types
    }

    pub(crate) fn begin_instructions(&mut self) {
        self.open(Purpose::Function, Vec::new());
    }

    pub(crate) fn append(&mut self, instruction: Instruction) {
        self.scope().block.instructions.push(instruction);
    }

    pub(crate) fn end_instructions(&mut self) -> Vec<Instruction> {
        self.close(&[]).1.instructions
    }
}

/// Arithmetic.
impl Builder {
    /// The bits of each lane, or one entry for all lanes.
    pub fn literal(&mut self, ty: Vector, bits: impl IntoIterator<Item = u64>) -> Value {
        let mask = u64::MAX >> (64 - ty.element.bits());
        let bits = bits.into_iter().map(|bits| bits & mask).collect();
        self.pure(Op::Literal(bits), Type::Vector(ty))
    }

    /// The same number in every lane, of an integer type, `pred`, `f32` or `f64`.
    pub fn integer(&mut self, ty: Vector, value: i64) -> Value {
        if ty.element.is_float() {
            return self.float(ty, value as f64);
        }
        self.literal(ty, [value as u64])
    }

    /// The same number in every lane, of `f32` or `f64`.
    pub fn float(&mut self, ty: Vector, value: f64) -> Value {
        match ty.element {
            ElementType::F32 => self.literal(ty, [(value as f32).to_bits().into()]),
            ElementType::F64 => self.literal(ty, [value.to_bits()]),
            other => panic!("no arithmetic is done in {other}"),
        }
    }

    /// A mask of `lanes` lanes in which the first `active` are on, unless that is all of them.
    pub fn first_lanes(&mut self, lanes: usize, active: usize) -> Option<Value> {
        let bits = (0..lanes).map(|lane| u64::from(lane < active));
        (active < lanes).then(|| self.literal(Vector::new(ElementType::Pred, lanes), bits))
    }

    pub fn affine(&mut self, sum: impl Into<Affine>) -> Value {
        let sum = sum.into();
        let ty = self.index_type();
        match (sum.terms.as_slice(), sum.constant) {
            ([], constant) => self.integer(ty, constant),
            (&[(value, 1)], 0) if self.vector(value) == ty => value,
            _ => self.pure(Op::Affine(sum), Type::Vector(ty)),
        }
    }

    pub fn unary(&mut self, op: UnaryOp, x: Value) -> Value {
        self.pure(Op::Unary(op, x), self.type_of(x).clone())
    }

    pub fn binary(&mut self, op: BinaryOp, x: Value, y: Value) -> Value {
        self.pure(Op::Binary(op, x, y), self.type_of(x).clone())
    }

    pub fn multiply_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.pure(Op::MultiplyAdd(a, b, c), self.type_of(a).clone())
    }

    pub fn byte_products(&mut self, unsigned: Value, signed: Value) -> Value {
        self.pure(Op::ByteProducts(unsigned, signed), self.type_of(signed).clone())
    }

    pub fn compare(&mut self, comparison: Comparison, x: Value, y: Value) -> Value {
        let ty = self.vector(x).with_element(ElementType::Pred);
        self.pure(Op::Compare(comparison, x, y), Type::Vector(ty))
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.pure(Op::Select(condition, if_true, if_false), self.type_of(if_true).clone())
    }

    pub fn convert(&mut self, x: Value, element: ElementType) -> Value {
        let from = self.vector(x);
        if from.element == element {
            return x;
        }
        self.pure(Op::Convert(x), Type::Vector(from.with_element(element)))
    }

    /// The same bits as another element type of the same width.
    pub fn bitcast(&mut self, x: Value, element: ElementType) -> Value {
        self.reinterpret(x, self.vector(x).with_element(element))
    }

    pub fn reinterpret(&mut self, x: Value, ty: Vector) -> Value {
        if self.vector(x) == ty { x } else { self.pure(Op::Bitcast(x), Type::Vector(ty)) }
    }

    pub fn shuffle(&mut self, from: &[Value], lanes: impl IntoIterator<Item = usize>) -> Value {
        let lanes: Vec<_> = lanes.into_iter().collect();
        let ty = Vector::new(self.vector(from[0]).element, lanes.len());
        self.pure(Op::Shuffle(from.to_vec(), lanes), Type::Vector(ty))
    }

    /// Repeats a scalar. A value that has `lanes` lanes already is left as it is.
    pub fn splat(&mut self, x: Value, lanes: usize) -> Value {
        if self.vector(x).lanes == lanes { x } else { self.shuffle(&[x], vec![0; lanes]) }
    }

    /// See [`Op::Lookup`].
    pub fn look_up(&mut self, table: Value, positions: Value) -> Value {
        let ty = self.vector(positions).with_element(self.vector(table).element);
        self.pure(Op::Lookup(table, positions), Type::Vector(ty))
    }

    /// A scalar that says whether any lane of a `pred` is on.
    pub fn any(&mut self, flags: Value) -> Value {
        let lanes = self.vector(flags).lanes;
        let word = Vector::scalar(match lanes {
            1 => return flags,
            2..=8 => ElementType::U8,
            9..=16 => ElementType::U16,
            17..=32 => ElementType::U32,
            33..=64 => ElementType::U64,
            _ => {
                let halves = [0..lanes.div_ceil(2), lanes / 2..lanes];
                let [low, high] = halves.map(|half| self.shuffle(&[flags], half));
                let either = self.binary(BinaryOp::Or, low, high);
                return self.any(either);
            }
        });
        let filled = self.shuffle(&[flags], (0..word.element.bits() as usize).map(|it| it % lanes));
        let (bits, none) = (self.reinterpret(filled, word), self.integer(word, 0));
        self.compare(Comparison::Ne, bits, none)
    }

    /// One lane as a scalar. A scalar is its own every lane.
    pub fn lane(&mut self, x: Value, lane: usize) -> Value {
        if self.vector(x).lanes == 1 { x } else { self.shuffle(&[x], [lane]) }
    }
}

/// Memory.
impl Builder {
    pub fn load(&mut self, from: Address, lanes: usize, mask: Option<Value>) -> Value {
        let ty = Vector::new(self.buffer(from.buffer).0.element, lanes);
        self.push(Op::Load { from, mask }, [Type::Vector(ty)])[0]
    }

    pub fn store(&mut self, to: Address, value: Value, mask: Option<Value>) {
        self.push(Op::Store { to, value, mask }, []);
    }

    pub fn gather(&mut self, from: Address, offsets: Value, mask: Option<Value>) -> Value {
        let ty = self.vector(offsets).with_element(self.buffer(from.buffer).0.element);
        self.push(Op::Gather { from, offsets, mask }, [Type::Vector(ty)])[0]
    }

    pub fn allocate(&mut self, shape: Shape) -> Value {
        self.push(Op::Allocate, [Type::Buffer(shape, Access::Out)])[0]
    }

    pub fn view(&mut self, start: Address, shape: Shape) -> Value {
        let (whole, access) = self.buffer(start.buffer);
        if *whole == shape && start.offset == Affine::default() {
            return start.buffer;
        }
        self.pure(Op::View(start), Type::Buffer(shape, access))
    }
}

/// Control flow. Each `begin_` call is closed by [`Builder::end`].
impl Builder {
    /// Returns the counter and the carried values.
    pub fn begin_for(
        &mut self,
        start: impl Into<Affine>,
        end: impl Into<Affine>,
        step: i64,
        carried: &[Value],
    ) -> (Value, Vec<Value>) {
        let types = [vec![Type::Vector(self.index_type())], self.types_of(carried)].concat();
        let (start, end, carried) = (start.into(), end.into(), carried.to_vec());
        let mut parameters = self.open(Purpose::For { start, end, step, carried }, types);
        (parameters.remove(0), parameters)
    }

    /// Opens the condition, and returns the carried values as it sees them.
    pub fn begin_while(&mut self, carried: &[Value]) -> Vec<Value> {
        self.open(Purpose::WhileCondition { carried: carried.to_vec() }, self.types_of(carried))
    }

    /// Closes the condition, opens the body, and returns the carried values as it sees them.
    pub fn while_body(&mut self, proceed: Value) -> Vec<Value> {
        let (Purpose::WhileCondition { carried }, condition) = self.close(&[proceed]) else {
            panic!("no condition is open");
        };
        let types = self.types_of(&carried);
        self.open(Purpose::WhileBody { carried, condition }, types)
    }

    pub fn begin_if(&mut self, condition: Value) {
        self.open(Purpose::Then { condition }, Vec::new());
    }

    /// Closes the first block of an `if`, which yields `yields`, and opens the second.
    pub fn otherwise(&mut self, yields: &[Value]) {
        let (Purpose::Then { condition }, then) = self.close(yields) else {
            panic!("no `if` is open");
        };
        self.open(Purpose::Else { condition, then }, Vec::new());
    }

    /// Returns `begin` and `end`.
    pub fn begin_parallel(&mut self, count: usize) -> (Value, Value) {
        let range =
            self.open(Purpose::Parallel { count }, vec![Type::Vector(self.index_type()); 2]);
        (range[0], range[1])
    }

    /// Closes the innermost block, and returns the results of its instruction.
    pub fn end(&mut self, yields: &[Value]) -> Vec<Value> {
        let (purpose, body) = self.close(yields);
        let op = match purpose {
            Purpose::For { start, end, step, carried } => {
                Op::For { start, end, step, carried, body }
            }
            Purpose::WhileBody { carried, condition } => Op::While { carried, condition, body },
            Purpose::Then { condition } => {
                Op::If { condition, then: body, otherwise: Block::default() }
            }
            Purpose::Else { condition, then } => Op::If { condition, then, otherwise: body },
            Purpose::Parallel { count } => Op::Parallel { count, body },
            Purpose::Function | Purpose::WhileCondition { .. } => panic!("no block can end here"),
        };
        self.push(op, self.types_of(yields))
    }

    fn types_of(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.type_of(value).clone()).collect()
    }

    fn open(&mut self, purpose: Purpose, types: Vec<Type>) -> Vec<Value> {
        let parameters: Vec<_> = types.into_iter().map(|ty| self.new_value(ty)).collect();
        let block = Block { parameters: parameters.clone(), ..Block::default() };
        self.scopes.push(Scope { purpose, block, known: FxHashMap::default() });
        parameters
    }

    fn close(&mut self, yields: &[Value]) -> (Purpose, Block) {
        let Scope { purpose, block, .. } = self.scopes.pop().expect("a block is open");
        (purpose, Block { yields: yields.to_vec(), ..block })
    }
}
