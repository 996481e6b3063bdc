//! Identities of arithmetic. They hold for NaN, infinities and both zeros, so `x * 0` and `x - x`
//! are left alone on floats.

use crate::graph::{Graph, Node};
use crate::inspect::Inspect;
use firnc_base::BinaryOp::{self, *};
use firnc_base::UnaryOp::{self, *};
use firnc_base::{Comparison, ElementType, Number};
use firnc_hlo::{Op, Value};

/// One division and this many multiplications beat as many divisions.
const MIN_SHARED_DIVISIONS: usize = 4;

pub(super) fn rule(graph: &mut Graph, node: &Node) -> Option<Value> {
    match (&node.op, &node.operands[..]) {
        (&Op::Unary(op), &[x]) => unary(graph, op, x),
        (&Op::Binary(op), &[x, y]) => binary(graph, op, x, y),
        _ => None,
    }
}

fn unary(graph: &mut Graph, op: UnaryOp, x: Value) -> Option<Value> {
    match (op, graph.op(x)) {
        (Negate, Op::Unary(Negate)) | (Not, Op::Unary(Not)) => Some(graph.source(x)),
        (Abs, Op::Unary(Abs | Negate)) => Some(graph.unary(Abs, graph.source(x))),
        (Floor | Ceil | RoundNearestEven, Op::Unary(Floor | Ceil | RoundNearestEven)) => Some(x),
        _ => None,
    }
}

fn binary(graph: &mut Graph, op: BinaryOp, x: Value, y: Value) -> Option<Value> {
    let is_float = graph.shape(x).element.is_float();
    if op.is_associative() && graph.known(x).is_some() && graph.known(y).is_none() {
        return Some(graph.binary(op, y, x));
    }
    if is_identity(graph, op, y) {
        return Some(x);
    }
    match op {
        Maximum | Minimum | And | Or if x == y => Some(x),
        Subtract | Xor if x == y && !is_float => Some(graph.full_like(x, 0)),
        Multiply | And if !is_float && graph.is(y, 0.0) => Some(y),
        Or if is_identity(graph, And, y) => Some(y),
        Multiply if graph.is(y, -1.0) => Some(graph.unary(Negate, x)),
        // A sum that starts from zero does not keep the sign of a zero anyway.
        Add if graph.is(y, 0.0) && graph.is_contraction(x) => Some(x),
        Add => add(graph, x, y),
        // x - c = x + -c, and x - -y = x + y
        Subtract if graph.known(y).is_some() || graph.as_unary(y, Negate).is_some() => {
            let negated = graph.unary(Negate, y);
            (graph.as_unary(negated, Negate).is_none()).then(|| graph.add(x, negated))
        }
        // max(max(x, a), b) = max(x, max(a, b))
        Maximum | Minimum if graph.splat(y).is_some() => {
            let (x, bound) = graph.as_binary_with_known(x, op)?;
            let bound = graph.binary(op, bound, y);
            Some(graph.binary(op, x, bound))
        }
        Divide if is_float => divide(graph, x, y),
        Power => power(graph, x, graph.splat(y)?.to_f64()),
        _ => None,
    }
}

/// Whether `op(x, y)` is `x` for every `x`.
pub(super) fn is_identity(graph: &Graph, op: BinaryOp, y: Value) -> bool {
    let Some(number) = graph.splat(y) else { return false };
    let (element, real) = (graph.shape(y).element, number.to_f64());
    match op {
        Add => real == 0.0 && (!element.is_float() || real.is_sign_negative()),
        Subtract => real == 0.0 && real.is_sign_positive(),
        Or | Xor | ShiftLeft | ShiftRightArithmetic | ShiftRightLogical => real == 0.0,
        Multiply | Divide | Power => real == 1.0,
        And => number == Number::from(-1).convert(element),
        Maximum => number == Number::lowest(element),
        Minimum => number == Number::highest(element),
        Remainder | Atan2 | Complex => false,
    }
}

/// `x + -y = x - y`
fn add(graph: &mut Graph, x: Value, y: Value) -> Option<Value> {
    let (x, y) = [(x, y), (y, x)]
        .into_iter()
        .find_map(|(kept, negated)| Some((kept, graph.as_unary(negated, Negate)?)))?;
    graph.known(y).is_none().then(|| graph.binary(Subtract, x, y))
}

fn divide(graph: &mut Graph, x: Value, y: Value) -> Option<Value> {
    let element = graph.shape(x).element;
    // x / c = x * (1 / c)
    if let Some(divisor) = graph.known(y) {
        let exact = graph.keeps_rounding();
        let all = divisor.literal.numbers().all(|c| has_reciprocal(c.to_f64(), element, exact));
        return all.then(|| times_reciprocal(graph, x, y));
    }
    if graph.keeps_rounding() {
        return None;
    }
    if graph.is(x, 1.0) {
        return reciprocal(graph, y);
    }
    // x / broadcast(y) = x * broadcast(1 / y)
    let repeats = graph.count(y) / graph.count(graph.unbroadcast(y).0);
    let is_root = graph.as_unary(y, Rsqrt).is_some() && graph.is_sole_use(y);
    (repeats >= MIN_SHARED_DIVISIONS || is_root).then(|| times_reciprocal(graph, x, y))
}

/// Whether `1 / divisor` has full precision and, if it must be, is exact.
fn has_reciprocal(divisor: f64, element: ElementType, must_be_exact: bool) -> bool {
    let is_normal =
        |x: f64| if element == ElementType::F32 { (x as f32).is_normal() } else { x.is_normal() };
    let is_power_of_two = divisor.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1;
    is_normal(divisor) && is_normal(divisor.recip()) && (is_power_of_two || !must_be_exact)
}

fn times_reciprocal(graph: &mut Graph, x: Value, y: Value) -> Value {
    let one = graph.full_like(y, 1);
    let reciprocal = graph.binary(Divide, one, y);
    graph.multiply(x, reciprocal)
}

/// `1 / sqrt(x) = rsqrt(x)`, `1 / rsqrt(x) = sqrt(x)` and `1 / (exp(-x) + 1) = logistic(x)`
fn reciprocal(graph: &mut Graph, y: Value) -> Option<Value> {
    let (op, x) = match graph.op(y) {
        Op::Unary(Sqrt) => (Rsqrt, graph.source(y)),
        Op::Unary(Rsqrt) => (Sqrt, graph.source(y)),
        _ => {
            let (exp, _) = graph.as_binary_of(y, Add).filter(|&(_, one)| graph.is(one, 1.0))?;
            (Logistic, graph.as_unary(graph.as_unary(exp, Exp)?, Negate)?)
        }
    };
    graph.is_sole_use(y).then(|| graph.unary(op, x))
}

/// Powers by small constants are products and roots.
fn power(graph: &mut Graph, x: Value, exponent: f64) -> Option<Value> {
    let is_float = graph.shape(x).element.is_float();
    match exponent {
        0.0 => Some(graph.full_like(x, 1)),
        2.0 => Some(graph.multiply(x, x)),
        3.0 | 4.0 if !is_float || !graph.keeps_rounding() => {
            let square = graph.multiply(x, x);
            Some(graph.multiply(square, if exponent == 3.0 { x } else { square }))
        }
        -1.0 | -2.0 if is_float && !graph.keeps_rounding() => {
            let one = graph.full_like(x, 1);
            let reciprocal = graph.binary(Divide, one, x);
            Some(power(graph, reciprocal, -exponent).unwrap_or(reciprocal))
        }
        0.5 => Some(root(graph, x, Sqrt, f64::INFINITY)),
        -0.5 if !graph.keeps_rounding() => Some(root(graph, x, Rsqrt, 0.0)),
        // Each factor is between one and the result, so none leaves the range before that does.
        0.25 | 0.75 | 1.5 | -0.25 | -0.75 | -1.5 if is_float && !graph.keeps_rounding() => {
            let half = power(graph, x, 0.5f64.copysign(exponent))?;
            let quarter = graph.unary(Sqrt, half);
            Some(match exponent.abs() {
                0.25 => quarter,
                0.75 => graph.multiply(half, quarter),
                _ => power(graph, half, 3.0)?,
            })
        }
        _ => None,
    }
}

/// Unlike a root, a power is positive at minus zero, and has a value at minus infinity.
fn root(graph: &mut Graph, x: Value, op: UnaryOp, at_minus_infinity: f64) -> Value {
    let root = graph.unary(op, x);
    let root = graph.unary(Abs, root);
    let minus_infinity = graph.full_like(x, f64::NEG_INFINITY);
    let is_special = graph.emit(Op::Compare(Comparison::Eq), &[x, minus_infinity]);
    let special = graph.full_like(x, at_minus_infinity);
    graph.emit(Op::Select, &[is_special, special, root])
}
