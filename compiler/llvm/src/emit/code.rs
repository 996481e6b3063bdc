//! A thin layer over inkwell's builder, in which scalars and vectors are one kind of value.

use firnc_base::ElementType;
use firnc_loops::{Type, Vector};
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::basic_block::BasicBlock;
use inkwell::builder::{Builder, BuilderError};
use inkwell::context::Context;
use inkwell::intrinsics::Intrinsic;
use inkwell::module::{Linkage, Module};
use inkwell::types::{AsTypeRef, BasicType, BasicTypeEnum, FunctionType, IntType, VectorType};
use inkwell::values::{
    AsValueRef, BasicValue, BasicValueEnum, CallSiteValue, FunctionValue, InstructionOpcode,
    InstructionValue, PhiValue,
};
use inkwell::{AddressSpace, FloatPredicate, IntPredicate};

pub(crate) type Val<'c> = BasicValueEnum<'c>;
pub(crate) type Ty<'c> = BasicTypeEnum<'c>;

/// Appends instructions to one function.
pub(crate) struct Code<'a, 'c> {
    pub(crate) context: &'c Context,
    pub(crate) module: &'a Module<'c>,
    pub(crate) function: FunctionValue<'c>,
    pub(crate) index: IntType<'c>,
    builder: Builder<'c>,
}

fn built<T>(result: Result<T, BuilderError>) -> T {
    result.expect("verified loop IR gives well-typed LLVM IR")
}

pub(crate) fn pointer_type(context: &Context) -> Ty<'_> {
    context.ptr_type(AddressSpace::default()).into()
}

/// `f16` and `bf16` are held as integers, so that LLVM does nothing to them but move them.
pub(crate) fn vector_type(context: &Context, vector: Vector) -> Ty<'_> {
    let lane = match (vector.element, vector.element.bytes()) {
        (ElementType::Pred, _) => context.bool_type().into(),
        (ElementType::F32, _) => context.f32_type().into(),
        (ElementType::F64, _) => context.f64_type().into(),
        (_, 1) => context.i8_type().into(),
        (_, 2) => context.i16_type().into(),
        (_, 4) => context.i32_type().into(),
        _ => context.i64_type().into(),
    };
    with_lanes(lane, vector.lanes)
}

pub(crate) fn value_type<'c>(context: &'c Context, ty: &Type) -> Ty<'c> {
    match ty {
        Type::Vector(vector) => vector_type(context, *vector),
        Type::Buffer(..) => pointer_type(context),
    }
}

pub(crate) fn with_lanes(lane: Ty, lanes: usize) -> Ty {
    if lanes == 1 { lane } else { repeated(lane, lanes).into() }
}

/// A vector type, even for one lane.
pub(crate) fn repeated(lane: Ty, lanes: usize) -> VectorType {
    match lane {
        Ty::IntType(lane) => lane.vec_type(lanes as u32),
        Ty::FloatType(lane) => lane.vec_type(lanes as u32),
        other => other.into_pointer_type().vec_type(lanes as u32),
    }
}

/// The type of a function that returns nothing.
pub(crate) fn procedure_type<'c>(
    context: &'c Context,
    parameters: impl IntoIterator<Item = Ty<'c>>,
) -> FunctionType<'c> {
    let parameters: Vec<_> = parameters.into_iter().map(Into::into).collect();
    context.void_type().fn_type(&parameters, false)
}

pub(crate) fn attribute(context: &Context, name: &str, value: u64) -> Attribute {
    context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), value)
}

/// Control flow and calls.
impl<'a, 'c> Code<'a, 'c> {
    /// Starts the body of `function`.
    pub(crate) fn new(
        context: &'c Context,
        module: &'a Module<'c>,
        function: FunctionValue<'c>,
        index: IntType<'c>,
    ) -> Self {
        let code = Self { context, module, function, index, builder: context.create_builder() };
        code.enter(code.new_block("start"));
        code
    }

    pub(crate) fn new_block(&self, name: &str) -> BasicBlock<'c> {
        self.context.append_basic_block(self.function, name)
    }

    /// Goes on in `block`, which moves to the end so that the text reads in order.
    pub(crate) fn enter(&self, block: BasicBlock<'c>) {
        if let Some(last) = self.function.get_last_basic_block().filter(|&last| last != block) {
            block.move_after(last).expect("both blocks are in the function");
        }
        self.builder.position_at_end(block);
    }

    pub(crate) fn current_block(&self) -> BasicBlock<'c> {
        self.builder.get_insert_block().expect("the builder is always in a block")
    }

    pub(crate) fn jump(&self, to: BasicBlock<'c>) {
        built(self.builder.build_unconditional_branch(to));
    }

    pub(crate) fn branch(&self, condition: Val<'c>, yes: BasicBlock<'c>, no: BasicBlock<'c>) {
        built(self.builder.build_conditional_branch(condition.into_int_value(), yes, no));
    }

    pub(crate) fn phi(&self, ty: Ty<'c>) -> PhiValue<'c> {
        built(self.builder.build_phi(ty, ""))
    }

    pub(crate) fn leave(&self, result: Option<Val<'c>>) {
        built(self.builder.build_return(result.as_ref().map(|result| result as &dyn BasicValue)));
    }

    pub(crate) fn call(&self, function: FunctionValue<'c>, with: &[Val<'c>]) -> CallSiteValue<'c> {
        let address = function.as_global_value().as_pointer_value();
        self.call_address(function.get_type(), address.into(), with)
    }

    pub(crate) fn call_address(
        &self,
        ty: FunctionType<'c>,
        address: Val<'c>,
        arguments: &[Val<'c>],
    ) -> CallSiteValue<'c> {
        let arguments: Vec<_> = arguments.iter().map(|&argument| argument.into()).collect();
        built(self.builder.build_indirect_call(ty, address.into_pointer_value(), &arguments, ""))
    }

    /// `overloads` are the types that complete the intrinsic's name.
    pub(crate) fn call_intrinsic(
        &self,
        name: &str,
        overloads: &[Ty<'c>],
        arguments: &[Val<'c>],
    ) -> CallSiteValue<'c> {
        let function =
            Intrinsic::find(name).and_then(|i| i.get_declaration(self.module, overloads));
        self.call(function.unwrap_or_else(|| panic!("LLVM has no {name}")), arguments)
    }

    /// Calls an intrinsic that gives the type of its first argument.
    pub(crate) fn intrinsic(&self, name: &str, arguments: &[Val<'c>]) -> Val<'c> {
        result(self.call_intrinsic(name, &[arguments[0].get_type()], arguments))
    }

    pub(crate) fn promise_alignment(&self, call: CallSiteValue<'c>, argument: u32, bytes: usize) {
        let alignment = attribute(self.context, "align", bytes as u64);
        call.add_attribute(AttributeLoc::Param(argument), alignment);
    }
}

pub(crate) fn result(call: CallSiteValue) -> Val {
    call.try_as_basic_value().unwrap_basic()
}

/// Numbers.
impl<'c> Code<'_, 'c> {
    pub(crate) fn ty(&self, vector: Vector) -> Ty<'c> {
        vector_type(self.context, vector)
    }

    pub(crate) fn offset(&self, value: i64) -> Val<'c> {
        self.index.const_int(value as u64, true).into()
    }

    pub(crate) fn word(&self, value: u32) -> Val<'c> {
        self.context.i32_type().const_int(value.into(), false).into()
    }

    pub(crate) fn byte(&self, value: u8) -> Val<'c> {
        self.context.i8_type().const_int(value.into(), false).into()
    }

    /// The bits of each lane, or one entry for all lanes.
    pub(crate) fn literal(&self, ty: Vector, bits: &[u64]) -> Val<'c> {
        let is_pred = ty.element == ElementType::Pred;
        let element = if is_pred { ty.element } else { ty.element.unsigned() };
        let integer = self.ty(Vector::scalar(element)).into_int_type();
        let mask = u64::MAX >> (64 - ty.element.bits());
        let lane = |&bits| {
            integer.const_int(if is_pred { (bits != 0).into() } else { bits & mask }, false)
        };
        let lanes: Vec<_> = bits.iter().map(lane).collect();
        let value = match lanes[..] {
            [only] if ty.lanes == 1 => only.into(),
            [all] => VectorType::const_vector(&vec![all; ty.lanes]).into(),
            _ => VectorType::const_vector(&lanes).into(),
        };
        self.cast(InstructionOpcode::BitCast, value, self.ty(ty))
    }

    /// The same whole number in every lane.
    pub(crate) fn number(&self, ty: Vector, value: i128) -> Val<'c> {
        let bits = match ty.element {
            ElementType::F32 => (value as f32).to_bits().into(),
            ElementType::F64 => (value as f64).to_bits(),
            _ => value as u64,
        };
        self.literal(ty, &[bits])
    }

    pub(crate) fn binary(&self, opcode: InstructionOpcode, x: Val<'c>, y: Val<'c>) -> Val<'c> {
        built(self.builder.build_binop(opcode, x, y, ""))
    }

    /// Adds indices, which do not overflow.
    pub(crate) fn add_index(&self, x: Val<'c>, y: Val<'c>) -> Val<'c> {
        built(self.builder.build_int_nsw_add(x.into_int_value(), y.into_int_value(), "")).into()
    }

    pub(crate) fn multiply_index(&self, x: Val<'c>, factor: i64) -> Val<'c> {
        if factor == 1 {
            return x;
        }
        let factor = self.offset(factor).into_int_value();
        built(self.builder.build_int_nsw_mul(x.into_int_value(), factor, "")).into()
    }

    pub(crate) fn negate_float(&self, x: Val<'c>) -> Val<'c> {
        match x {
            Val::VectorValue(x) => built(self.builder.build_float_neg(x, "")).into(),
            _ => built(self.builder.build_float_neg(x.into_float_value(), "")).into(),
        }
    }

    pub(crate) fn cast(&self, opcode: InstructionOpcode, x: Val<'c>, to: Ty<'c>) -> Val<'c> {
        if x.get_type() == to { x } else { built(self.builder.build_cast(opcode, x, to, "")) }
    }

    pub(crate) fn compare(&self, predicate: IntPredicate, x: Val<'c>, y: Val<'c>) -> Val<'c> {
        let builder = &self.builder;
        match (x, y) {
            (Val::VectorValue(x), Val::VectorValue(y)) => {
                built(builder.build_int_compare(predicate, x, y, "")).into()
            }
            (Val::PointerValue(x), Val::PointerValue(y)) => {
                built(builder.build_int_compare(predicate, x, y, "")).into()
            }
            _ => {
                let (x, y) = (x.into_int_value(), y.into_int_value());
                built(builder.build_int_compare(predicate, x, y, "")).into()
            }
        }
    }

    pub(crate) fn is_nonzero(&self, x: Val<'c>) -> Val<'c> {
        self.compare(IntPredicate::NE, x, x.get_type().const_zero())
    }

    pub(crate) fn compare_floats(&self, how: FloatPredicate, x: Val<'c>, y: Val<'c>) -> Val<'c> {
        if let (Val::VectorValue(x), Val::VectorValue(y)) = (x, y) {
            return built(self.builder.build_float_compare(how, x, y, "")).into();
        }
        let (x, y) = (x.into_float_value(), y.into_float_value());
        built(self.builder.build_float_compare(how, x, y, "")).into()
    }

    pub(crate) fn select(&self, condition: Val<'c>, yes: Val<'c>, no: Val<'c>) -> Val<'c> {
        if condition == condition.get_type().const_zero() {
            return no;
        }
        built(match condition {
            Val::VectorValue(condition) => self.builder.build_select(condition, yes, no, ""),
            _ => self.builder.build_select(condition.into_int_value(), yes, no, ""),
        })
    }

    pub(crate) fn field(&self, structure: Val<'c>, index: u32) -> Val<'c> {
        built(self.builder.build_extract_value(structure.into_struct_value(), index, ""))
    }
}

/// Lanes.
impl<'c> Code<'_, 'c> {
    /// Picks lanes by position in `from` laid end to end, whose values have one type.
    pub(crate) fn shuffle(&self, from: &[Val<'c>], lanes: &[usize]) -> Val<'c> {
        let Ty::VectorType(ty) = from[0].get_type() else {
            return self.assemble(from, lanes);
        };
        let width = ty.get_size() as usize;
        if let &[lane] = lanes {
            let vector = from[lane / width].into_vector_value();
            let position = self.word((lane % width) as u32).into_int_value();
            return built(self.builder.build_extract_element(vector, position, ""));
        }
        if lanes.iter().copied().eq(0..width) {
            return from[0];
        }
        if from.len() <= 2 {
            return self.shuffle_pair(from, lanes);
        }
        let both: Vec<_> = (0..2 * width).collect();
        let joined: Vec<_> = from.chunks(2).map(|pair| self.shuffle_pair(pair, &both)).collect();
        self.shuffle(&joined, lanes)
    }

    /// Unlike [`Self::shuffle`], this takes and gives vectors of one lane too.
    pub(crate) fn shuffle_pair(&self, pair: &[Val<'c>], lanes: &[usize]) -> Val<'c> {
        let first = pair[0].into_vector_value();
        let second = pair.get(1).map_or(first.get_type().get_poison(), |x| x.into_vector_value());
        let lanes: Vec<_> = lanes.iter().map(|&lane| self.word(lane as u32)).collect();
        let lanes = VectorType::const_vector(&lanes);
        built(self.builder.build_shuffle_vector(first, second, lanes, "")).into()
    }

    fn assemble(&self, scalars: &[Val<'c>], lanes: &[usize]) -> Val<'c> {
        let first = scalars[lanes[0]];
        let insert = |vector, (position, scalar): (usize, Val<'c>)| {
            let position = self.word(position as u32).into_int_value();
            built(self.builder.build_insert_element(vector, scalar, position, ""))
        };
        let empty = repeated(first.get_type(), lanes.len()).get_poison();
        if lanes.len() == 1 {
            first
        } else if lanes.iter().all(|&lane| scalars[lane] == first) {
            self.shuffle_pair(&[insert(empty, (0, first)).into()], &vec![0; lanes.len()])
        } else {
            lanes.iter().map(|&lane| scalars[lane]).enumerate().fold(empty, insert).into()
        }
    }

    /// A scalar as a vector of one lane, for intrinsics that take only vectors.
    pub(crate) fn as_vector(&self, x: Val<'c>) -> Val<'c> {
        if x.is_vector_value() {
            return x;
        }
        self.cast(InstructionOpcode::BitCast, x, repeated(x.get_type(), 1).into())
    }
}

/// Memory.
impl<'c> Code<'_, 'c> {
    /// The address `count` values of type `ty` on, which may be outside any buffer.
    pub(crate) fn advance(&self, pointer: Val<'c>, ty: Ty<'c>, count: Val<'c>) -> Val<'c> {
        if count == count.get_type().const_zero() && !count.is_vector_value() {
            return pointer;
        }
        let (builder, ty) = (self.builder.as_mut_ptr(), ty.as_type_ref());
        let (pointer, mut count) = (pointer.as_value_ref(), count.as_value_ref());
        // SAFETY: one index is valid for any type. inkwell has no call for a vector of indices.
        unsafe {
            Val::new(llvm_sys::core::LLVMBuildGEP2(
                builder,
                ty,
                pointer,
                &mut count,
                1,
                c"".as_ptr(),
            ))
        }
    }

    pub(crate) fn advance_bytes(&self, pointer: Val<'c>, bytes: usize) -> Val<'c> {
        self.advance(pointer, self.context.i8_type().into(), self.offset(bytes as i64))
    }

    /// A `None` alignment is the type's own.
    pub(crate) fn load(&self, ty: Ty<'c>, from: Val<'c>, alignment: Option<usize>) -> Val<'c> {
        let value = built(self.builder.build_load(ty, from.into_pointer_value(), ""));
        align(value.as_instruction_value().expect("a load is an instruction"), alignment);
        value
    }

    pub(crate) fn store(
        &self,
        to: Val<'c>,
        value: Val<'c>,
        alignment: Option<usize>,
    ) -> InstructionValue<'c> {
        let store = built(self.builder.build_store(to.into_pointer_value(), value));
        align(store, alignment);
        store
    }

    /// Entry `index` of an array of pointers.
    pub(crate) fn load_pointer(&self, array: Val<'c>, index: usize) -> Val<'c> {
        let ty = pointer_type(self.context);
        self.load(ty, self.advance(array, ty, self.offset(index as i64)), None)
    }

    pub(crate) fn copy(&self, to: Val<'c>, from: Val<'c>, bytes: Val<'c>, alignment: usize) {
        let (to, from, alignment) =
            (to.into_pointer_value(), from.into_pointer_value(), alignment as u32);
        built(self.builder.build_memcpy(to, alignment, from, alignment, bytes.into_int_value()));
    }

    /// Memory in the function's frame, however often this point is passed.
    pub(crate) fn stack(&self, ty: Ty<'c>, alignment: Option<usize>) -> Val<'c> {
        let here = self.current_block();
        let start = self.function.get_first_basic_block().expect("the function has begun");
        match start.get_first_instruction() {
            Some(first) => self.builder.position_before(&first),
            None => self.builder.position_at_end(start),
        }
        let pointer = built(self.builder.build_alloca(ty, ""));
        align(pointer.as_instruction().expect("an alloca is an instruction"), alignment);
        self.builder.position_at_end(here);
        pointer.into()
    }

    /// Puts `values` on the stack as a C structure.
    pub(crate) fn pack(&self, values: &[Val<'c>]) -> Val<'c> {
        let types: Vec<_> = values.iter().map(|value| value.get_type()).collect();
        let pointer = self.stack(self.context.struct_type(&types, false).into(), None);
        for (&value, field) in values.iter().zip(self.fields(pointer, &types)) {
            self.store(field, value, None);
        }
        pointer
    }

    /// Reads a C structure.
    pub(crate) fn unpack(&self, pointer: Val<'c>, types: &[Ty<'c>]) -> Vec<Val<'c>> {
        let fields = types.iter().zip(self.fields(pointer, types));
        fields.map(|(&ty, field)| self.load(ty, field, None)).collect()
    }

    fn fields(&self, pointer: Val<'c>, types: &[Ty<'c>]) -> Vec<Val<'c>> {
        let (ty, pointer) = (self.context.struct_type(types, false), pointer.into_pointer_value());
        let field = |index| built(self.builder.build_struct_gep(ty, pointer, index, "")).into();
        (0..types.len() as u32).map(field).collect()
    }

    /// Read-only bytes with a zero after them.
    pub(crate) fn string(&self, bytes: &[u8]) -> Val<'c> {
        let string = self.context.const_string(bytes, true);
        let global = self.module.add_global(string.get_type().as_basic_type_enum(), None, "string");
        global.set_initializer(&string);
        global.set_constant(true);
        global.set_linkage(Linkage::Private);
        global.as_pointer_value().into()
    }
}

fn align(instruction: InstructionValue, bytes: Option<usize>) {
    if let Some(bytes) = bytes {
        instruction.set_alignment(bytes as u32).expect("it is a memory instruction");
    }
}
