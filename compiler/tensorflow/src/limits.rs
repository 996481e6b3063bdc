//! What is known at compile time of a size: its value or else, by interval arithmetic over the
//! instructions that compute it, the least and the greatest that it can have. This is where the
//! bound of `tf.range(tf.size(x))` comes from.

use firnc_base::ElementType::F64;
use firnc_base::{BinaryOp, Literal, Result, UnaryOp};
use firnc_hlo::{MAX_RANK, Op, Tensor};

/// How many instructions and elements one search looks at. Anything beyond counts as unknown.
const MAX_STEPS: usize = 256;
const MAX_ELEMENTS: usize = 1 << 21;

/// The least and the greatest value of each element, as `f64` constants.
type Interval<'a> = [Tensor<'a>; 2];

/// The least and the greatest value of each element of an integer tensor.
pub(crate) fn limits(x: Tensor) -> Result<Vec<(i64, i64)>> {
    let [low, high] = Search::default().interval(x).map(Tensor::literal);
    Ok(low?.to_i64s().into_iter().zip(high?.to_i64s()).collect())
}

/// The value of an integer tensor that is the same in every run, though not made of constants
/// alone: a fixed dimension picked from a shape that has an open one.
pub(crate) fn pinned(x: Tensor) -> Option<Literal> {
    let is_size = x.element().is_integer() && x.count() <= 2 * MAX_RANK;
    let limits = is_size.then(|| limits(x).ok())??;
    let is_exact = |&(low, high): &(i64, i64)| low == high && i32::try_from(low).is_ok();
    let values = limits.iter().map(|&(low, _)| low);
    limits.iter().all(is_exact).then(|| Literal::from_numbers(x.shape(), values))
}

/// Whether two tensors of one shape are known to be equal. Scalars are worth folding to find out,
/// since they count the elements of lists.
pub(crate) fn are_same(a: Tensor, b: Tensor) -> bool {
    let are_foldable = a.rank() == 0 && a.is_constant() && b.is_constant();
    a == b || (are_foldable && a.literal().is_ok_and(|a| Ok(a) == b.literal()))
}

/// The value of a tensor with one element, if it is known at compile time.
pub(crate) fn known_int(tensor: Tensor) -> Option<i64> {
    let literal = (tensor.count() == 1).then(|| tensor.literal().ok())??;
    Some(literal.number(0).to_i64())
}

#[derive(Default)]
struct Search {
    steps: usize,
    elements: usize,
}

impl Search {
    fn interval<'a>(&mut self, x: Tensor<'a>) -> Interval<'a> {
        if x.is_constant() {
            return [x.convert(F64); 2];
        }
        let ends = [f64::NEG_INFINITY, f64::INFINITY];
        let unknown = ends.map(|end| x.tracer().full(&x.shape().with_element(F64), end));
        let found = self.derive(x).unwrap_or(unknown);
        // Rounding to the element type keeps order, and is the truncation of an integer division.
        [0, 1].map(|side| {
            let limit = found[side].is_nan().select(ends[side], found[side]);
            if x.element().is_integer() || x.element().is_float() {
                limit.convert(x.element()).convert(F64)
            } else {
                limit.full_like(side)
            }
        })
    }

    fn derive<'a>(&mut self, x: Tensor<'a>) -> Option<Interval<'a>> {
        use BinaryOp::*;
        let (op, operands) = x.definition().ok()?;
        let elements = self.elements + operands.iter().map(|x| x.count()).sum::<usize>();
        let is_complex = operands.iter().any(|operand| operand.element().is_complex());
        if is_complex || self.steps == MAX_STEPS || elements > MAX_ELEMENTS {
            return None;
        }
        (self.steps, self.elements) = (self.steps + 1, elements);
        Some(match (&op, &operands[..]) {
            (Op::Binary(Minimum), &[inner, high]) if high.is_constant() => {
                self.clamped(inner, high)
            }
            (Op::Binary(Add | Maximum | Minimum), _)
            | (Op::Unary(UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::RoundNearestEven), _)
            | (Op::Broadcast { .. } | Op::Reshape { .. } | Op::Transpose { .. }, _)
            | (Op::Slice(_) | Op::Reverse { .. } | Op::Concatenate { .. } | Op::Pad(_), _) => {
                let all: Vec<_> = operands.iter().map(|&operand| self.interval(operand)).collect();
                let side = |side: usize| Vec::from_iter(all.iter().map(|interval| interval[side]));
                [0, 1].map(|each| x.tracer().apply(op.clone(), &side(each)))
            }
            (Op::Gather { .. }, &[table, indices]) if indices.is_constant() => {
                self.interval(table).map(|side| x.tracer().apply(op.clone(), &[side, indices]))
            }
            (Op::Convert(_), &[source]) => self.interval(source),
            (Op::Unary(UnaryOp::Negate), &[a]) => {
                let [low, high] = self.interval(a);
                [-high, -low]
            }
            (Op::Select, &[_, a, b]) => hull(&[self.interval(a), self.interval(b)].concat()),
            (&Op::Binary(op @ (Subtract | Multiply | Divide)), &[a, b]) => {
                corners(op, self.interval(a), self.interval(b))
            }
            (Op::Binary(Remainder), &[_, b]) if b.is_constant() => {
                let size = b.convert(F64).abs();
                [-size, size]
            }
            (Op::Reduce { dims, reducer }, &[terms, initial]) => {
                self.reduced(reducer.as_binary()?, terms, dims, initial)?
            }
            _ => return None,
        })
    }

    /// An open size reaches the graph clamped to its bound, so the search can end there.
    fn clamped<'a>(&mut self, inner: Tensor<'a>, high: Tensor<'a>) -> Interval<'a> {
        let unclamped = match inner.definition() {
            Ok((Op::Binary(BinaryOp::Maximum), operands)) if operands[1].is_constant() => {
                [operands[1], high].map(|end| end.convert(F64))
            }
            _ => self.interval(inner),
        };
        unclamped.map(|side| side.min(high.convert(F64)))
    }

    fn reduced<'a>(
        &mut self,
        op: BinaryOp,
        terms: Tensor<'a>,
        dims: &[usize],
        initial: Tensor<'a>,
    ) -> Option<Interval<'a>> {
        let (terms, initial) = (self.interval(terms), self.interval(initial));
        let [low, high] = match op {
            BinaryOp::Add | BinaryOp::Maximum | BinaryOp::Minimum => terms,
            // A product keeps order only if no factor can be negative.
            BinaryOp::Multiply => terms.map(|side| terms[0].less(0).select(f64::NAN, side)),
            _ => return None,
        };
        Some(
            [(low, initial[0]), (high, initial[1])]
                .map(|(x, y)| x.reduce_by(op, dims).binary(op, y)),
        )
    }
}

fn hull<'a>(values: &[Tensor<'a>]) -> Interval<'a> {
    values.iter().fold([values[0]; 2], |[low, high], &value| [low.min(value), high.max(value)])
}

/// For an operation that is monotonic in each operand. NaN stands for no limit.
fn corners<'a>(op: BinaryOp, a: Interval<'a>, mut b: Interval<'a>) -> Interval<'a> {
    if op == BinaryOp::Divide {
        let spans_zero = (b[0] * b[1]).less_equal(0);
        b = b.map(|side| spans_zero.select(f64::NAN, side));
    }
    hull(&a.map(|a| b.map(|b| a.binary(op, b))).concat())
}
