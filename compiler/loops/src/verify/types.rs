//! The types that each operation asks for.

use crate::*;
use firnc_base::{BinaryOp, ElementType, Result, Shape, UnaryOp, bail, ensure};
use itertools::Itertools;

pub(super) fn check(module: &Module, function: &Function, instruction: &Instruction) -> Result<()> {
    let checker = Checker { module, function };
    let Instruction { results, op } = instruction;
    if checker.statement(op, results)? {
        return Ok(());
    }
    let &[result] = &results[..] else { bail!("it has one result, not {}", results.len()) };
    match op {
        Op::Select(condition, x, y) => {
            checker.same(&[result, *x, *y])?;
            let lanes = checker.vector(result).map_or(1, |ty| ty.lanes);
            let condition = checker.vector(*condition)?;
            let fits =
                condition.element == ElementType::Pred && [1, lanes].contains(&condition.lanes);
            ensure!(fits, "the condition is {condition}, not {}", mask(lanes));
            Ok(())
        }
        Op::Allocate | Op::Constant(_) | Op::View(_) => checker.buffer_result(op, result),
        _ => checker.vector_result(op, result, checker.vector(result)?),
    }
}

struct Checker<'a> {
    module: &'a Module,
    function: &'a Function,
}

fn mask(lanes: usize) -> Vector {
    Vector::new(ElementType::Pred, lanes)
}

fn is_computed_float(element: ElementType) -> bool {
    matches!(element, ElementType::F32 | ElementType::F64)
}

fn unary_accepts(op: UnaryOp, element: ElementType) -> bool {
    use UnaryOp::*;
    match op {
        Abs | Negate | Sign => element.is_integer() || is_computed_float(element),
        Not => element.is_integer() || element == ElementType::Pred,
        PopulationCount | CountLeadingZeros => element.is_integer(),
        Real | Imag => false,
        _ => is_computed_float(element),
    }
}

fn binary_accepts(op: BinaryOp, element: ElementType) -> bool {
    use BinaryOp::*;
    let (integer, float) = (element.is_integer(), is_computed_float(element));
    match op {
        Add | Multiply | Maximum | Minimum => integer || float || element == ElementType::Pred,
        Subtract | Divide | Remainder | Power => integer || float,
        And | Or | Xor => integer || element == ElementType::Pred,
        ShiftLeft | ShiftRightArithmetic | ShiftRightLogical => integer,
        Atan2 => float,
        Complex => false,
    }
}

/// Whether a value of type `given` will do where `expected` is asked for. A buffer will if it is
/// large enough, and allows as much.
fn accepts(expected: &Type, given: &Type) -> bool {
    match (expected, given) {
        (Type::Buffer(expected, needs), Type::Buffer(given, allows)) => {
            expected.element == given.element
                && expected.count() <= given.count()
                && (*needs == Access::In || *allows == Access::Out)
        }
        _ => expected == given,
    }
}

fn list<'a>(types: impl IntoIterator<Item = &'a Type>) -> String {
    format!("({})", types.into_iter().format(", "))
}

impl<'a> Checker<'a> {
    fn vector(&self, value: Value) -> Result<Vector> {
        match self.function.type_of(value) {
            Type::Vector(ty) => Ok(*ty),
            buffer => bail!("expected a number, not a buffer ({buffer})"),
        }
    }

    fn buffer(&self, value: Value, needs: Access) -> Result<&'a Shape> {
        match self.function.type_of(value) {
            Type::Buffer(shape, Access::In) if needs == Access::Out => {
                bail!("this writes to an `in` buffer ({shape}), which can only be read")
            }
            Type::Buffer(shape, _) => Ok(shape),
            other => bail!("expected a buffer, not {other}"),
        }
    }

    fn types(&self, values: &[Value]) -> Vec<&'a Type> {
        values.iter().map(|&value| self.function.type_of(value)).collect()
    }

    /// Checks that the others will do for the first.
    fn same(&self, values: &[Value]) -> Result<()> {
        let first = self.function.type_of(values[0]);
        match values
            .iter()
            .map(|&value| self.function.type_of(value))
            .find(|ty| !accepts(first, ty))
        {
            Some(other) => bail!("expected {first}, not {other}"),
            None => Ok(()),
        }
    }

    fn expect(&self, what: &str, expected: &[&Type], given: &[Value]) -> Result<()> {
        let given = self.types(given);
        let fits = expected.len() == given.len()
            && expected.iter().zip(&given).all(|(e, g)| accepts(e, g));
        ensure!(fits, "{what} must be {}, not {}", list(expected.iter().copied()), list(given));
        Ok(())
    }

    fn index(&self, value: Value) -> Result<()> {
        let ty = self.vector(value)?;
        ensure!(
            ty.lanes == 1 && ty.element.is_integer(),
            "an index is an integer scalar, not {ty}"
        );
        Ok(())
    }

    fn affine(&self, sum: &Affine) -> Result<()> {
        sum.terms.iter().try_for_each(|&(value, _)| self.index(value))
    }

    fn address(&self, address: &Address, needs: Access) -> Result<ElementType> {
        self.affine(&address.offset)?;
        Ok(self.buffer(address.buffer, needs)?.element)
    }

    fn access(
        &self,
        at: &Address,
        needs: Access,
        ty: Vector,
        lanes_on: Option<Value>,
    ) -> Result<()> {
        let element = self.address(at, needs)?;
        ensure!(element == ty.element, "the buffer holds {element}, not {}", ty.element);
        if let Some(given) = lanes_on.map(|value| self.vector(value)).transpose()? {
            ensure!(given == mask(ty.lanes), "the mask is {given}, not {}", mask(ty.lanes));
        }
        Ok(())
    }

    fn vector_result(&self, op: &Op, result: Value, ty: Vector) -> Result<()> {
        let arithmetic = |name: &str, is_accepted: bool, values: &[Value]| {
            self.same(values)?;
            ensure!(is_accepted, "`{name}` does not take {}", ty.element);
            Ok(())
        };
        let on_floats =
            |name, values: &[Value]| arithmetic(name, is_computed_float(ty.element), values);
        let gives = |expected: Vector| {
            ensure!(ty == expected, "the result is {expected}, not {ty}");
            Ok(())
        };
        match *op {
            Op::Literal(ref bits) => {
                ensure!(
                    [1, ty.lanes].contains(&bits.len()),
                    "{ty} cannot hold {} numbers",
                    bits.len()
                );
                Ok(())
            }
            Op::Affine(ref sum) => self.index(result).and(self.affine(sum)),
            Op::Unary(op, x) => arithmetic(op.name(), unary_accepts(op, ty.element), &[result, x]),
            Op::Binary(op, x, y) => {
                arithmetic(op.name(), binary_accepts(op, ty.element), &[result, x, y])
            }
            Op::MultiplyAdd(a, b, c) => on_floats("multiply-add", &[result, a, b, c]),
            Op::ByteProducts(x, y) => {
                arithmetic("byte-products", ty.element == ElementType::S32, &[result, x, y])
            }
            Op::Lookup(table, positions) => {
                let [table, positions] = [self.vector(table)?, self.vector(positions)?];
                ensure!(
                    table == Vector::TABLE && positions.element == ElementType::S32,
                    "`lookup` takes an {} and lanes of s32, not {table} and {positions}",
                    Vector::TABLE
                );
                gives(positions.with_element(table.element))
            }
            Op::Scale(x, n) => on_floats("scale", &[result, x, n]),
            Op::Exponent(x) => on_floats("exponent", &[result, x]),
            Op::Mantissa(x) => on_floats("mantissa", &[result, x]),
            Op::Compare(_, x, y) => {
                let operand = self.vector(x)?;
                ensure!(!operand.element.is_half(), "`compare` does not take {}", operand.element);
                self.same(&[x, y]).and(gives(mask(operand.lanes)))
            }
            Op::Convert(x) => gives(self.vector(x)?.with_element(ty.element)),
            Op::Bitcast(x) => {
                let bits = |ty: Vector| match ty.element {
                    ElementType::Pred => ty.lanes,
                    element => ty.lanes.saturating_mul(element.bits() as usize),
                };
                let from = self.vector(x)?;
                ensure!(bits(from) == bits(ty), "{from} and {ty} differ in size");
                Ok(())
            }
            Op::Shuffle(ref from, ref lanes) => {
                let Some(&first) = from.first() else { bail!("a shuffle needs an operand") };
                let source = self.same(from).and(self.vector(first))?;
                let count = source.lanes * from.len();
                ensure!(lanes.iter().all(|&lane| lane < count), "the operands have {count} lanes");
                gives(Vector::new(source.element, lanes.len()))
            }
            Op::Load { ref from, mask } => self.access(from, Access::In, ty, mask),
            Op::Gather { ref from, offsets, mask } => {
                let offsets = self.vector(offsets)?;
                ensure!(offsets.element.is_integer(), "offsets are integers, not {offsets}");
                gives(offsets.with_element(ty.element)).and(self.access(from, Access::In, ty, mask))
            }
            _ => gives(Vector::scalar(ElementType::S64)),
        }
    }

    fn buffer_result(&self, op: &Op, result: Value) -> Result<()> {
        let (ty, shape) = (self.function.type_of(result), self.buffer(result, Access::In)?);
        match op {
            Op::Constant(index) => {
                let Some(constant) = self.module.constants.get(*index) else {
                    bail!("there is no constant {index}");
                };
                let actual = Type::Buffer(constant.data.shape().clone(), Access::In);
                ensure!(accepts(ty, &actual), "the constant is {actual}, not {ty}");
            }
            Op::View(start) => drop(self.address(start, ty.buffer().1)?),
            _ => {}
        }
        ensure!(shape.bytes() <= isize::MAX as usize, "{shape} is too large");
        Ok(())
    }

    /// Checks an operation that need not have exactly one result, and says whether it is one.
    fn statement(&self, op: &Op, results: &[Value]) -> Result<bool> {
        match op {
            Op::For { .. } | Op::While { .. } | Op::If { .. } => {
                return self.control(op, results).and(Ok(true));
            }
            Op::Store { to, value, mask } => {
                self.access(to, Access::Out, self.vector(*value)?, *mask)?
            }
            Op::Prefetch(address) => drop(self.address(address, Access::In)?),
            Op::Copy { to, from, count } => {
                let (to, from) = (self.address(to, Access::Out)?, self.address(from, Access::In)?);
                ensure!(to == from, "this copies {from} into {to}");
                ensure!(*count <= isize::MAX as usize / to.bytes(), "no buffer is this long");
            }
            Op::Parallel { body, .. } => {
                ensure!(body.parameters.len() == 2, "a `parallel` has a beginning and an end");
                body.parameters.iter().try_for_each(|&bound| self.index(bound))?;
                self.expect("what a `parallel` yields", &[], &body.yields)?;
            }
            Op::Call { function, arguments } => {
                let callee = &self.module.functions[*function];
                let types = callee.body.parameters.iter().map(|&value| callee.type_of(value));
                self.call(&callee.name, &types.collect::<Vec<_>>(), arguments)?;
            }
            Op::CallExtern { function, arguments } => {
                let Some(callee) = self.module.externs.get(*function) else {
                    bail!("there is no extern {function}");
                };
                let types: Vec<_> = callee.parameters.iter().collect();
                self.expect(&format!("the arguments of `{}`", callee.name), &types, arguments)?;
            }
            Op::CustomCall(call) => {
                call.inputs
                    .iter()
                    .try_for_each(|&input| self.buffer(input, Access::In).map(drop))?;
                call.outputs
                    .iter()
                    .try_for_each(|&output| self.buffer(output, Access::Out).map(drop))?;
            }
            _ => return Ok(false),
        }
        ensure!(results.is_empty(), "this gives no result");
        Ok(true)
    }

    fn call(&self, name: &str, parameters: &[&Type], arguments: &[Value]) -> Result<()> {
        self.expect(&format!("the arguments of `{name}`"), parameters, arguments)?;
        let mut sorted = arguments.to_vec();
        sorted.sort();
        for (ty, argument) in parameters.iter().zip(arguments) {
            let is_repeated =
                sorted.get(sorted.partition_point(|v| v < argument) + 1) == Some(argument);
            if let (Type::Buffer(shape, Access::Out), true) = (ty, is_repeated) {
                ensure!(shape.count() == 0, "`{name}` writes to a buffer that it is given twice");
            }
        }
        Ok(())
    }

    fn control(&self, op: &Op, results: &[Value]) -> Result<()> {
        let (types, pred) = (self.types(results), Type::Vector(mask(1)));
        let carries = |carried: &[Value], parameters: &[Value], body: &Block| {
            let taken = self.types(parameters);
            ensure!(
                taken == types,
                "the loop carries {}, not {}",
                list(taken),
                list(self.types(results))
            );
            self.expect("the first carried values", &types, carried)?;
            self.expect("what the loop yields", &types, &body.yields)
        };
        match op {
            Op::For { start, end, step, carried, body } => {
                ensure!(*step > 0, "the step must be positive");
                let Some((&counter, rest)) = body.parameters.split_first() else {
                    bail!("the loop has no counter");
                };
                self.affine(start).and(self.affine(end)).and(self.index(counter))?;
                carries(carried, rest, body)
            }
            Op::While { carried, condition, body } => {
                self.expect("what the condition yields", &[&pred], &condition.yields)?;
                carries(carried, &condition.parameters, body)?;
                carries(carried, &body.parameters, body)
            }
            _ => {
                let mut condition = Vec::new();
                op.for_each_operand(|&value| condition.push(value));
                self.expect("the condition", &[&pred], &condition)?;
                op.blocks().try_for_each(|arm| {
                    ensure!(arm.parameters.is_empty(), "the blocks of an `if` take nothing");
                    self.expect("what each block yields", &types, &arm.yields)
                })
            }
        }
    }
}
