//! `max(f(x)) = f(max(x))` if `f` never falls. So a max pool goes before the bias and the
//! activation, which then have fewer elements.

use crate::graph::{Graph, Node, rewrite};
use crate::inspect::Inspect;
use crate::simplify::{self, reshape_broadcast, tile_size};
use firnc_base::BinaryOp::{Add, Maximum, Minimum, Multiply};
use firnc_base::Comparison::{Ge, Gt, Le, Lt};
use firnc_base::Number;
use firnc_base::UnaryOp::{Erf, Expm1, Logistic, Tanh};
use firnc_hlo::{Computation, Op, Value, WindowDim, other_dims};

/// How many operations deep one activation may be.
const MAX_DEPTH: usize = 4;

pub(crate) fn pool_first(computation: Computation) -> Computation {
    rewrite(computation, &[simplify::rule, rule])
}

fn rule(graph: &mut Graph, node: &Node) -> Option<Value> {
    let &[input, initial] = &node.operands[..] else { return None };
    let (dims, top) = (graph.dims(input), graph.unreshaped(input));
    let kept = kept_dims(node, &dims)?;
    let shrinks = 2 * node.shape().count() <= graph.count(input) && graph.is_sole_use(input);
    (shrinks && node.shape().element.is_float() && !graph.keeps_rounding()).then_some(())?;
    let is_argument =
        |&x: &Value| graph.known(x).is_none() && rise(graph, top, x, MAX_DEPTH).is_some();
    let x = graph.operands(top).iter().copied().find(is_argument)?;

    let lowest = graph.full_like(initial, f64::NEG_INFINITY);
    let elements = graph.reshape(x, &dims);
    let pooled = graph.emit(node.op.clone(), &[elements, lowest]);
    let result = Replay { x, pooled, dims, kept }.of(graph, top)?;
    let initial = graph.broadcast(initial, node.dims(), &[]);
    Some(graph.binary(Maximum, result, initial))
}

/// If the node takes maxima, each of at least one element: the dimensions that it leaves alone,
/// and which of the result's they are.
fn kept_dims(node: &Node, sizes: &[usize]) -> Option<Vec<(usize, usize)>> {
    node.op.regions().first().filter(|reducer| reducer.as_binary() == Some(Maximum))?;
    match &node.op {
        Op::Reduce { dims, .. } => {
            Some(other_dims(sizes.len(), dims).into_iter().zip(0..).collect())
        }
        Op::ReduceWindow { window, .. } => {
            let is_full = |dim: &WindowDim| {
                dim.low.max(dim.high) < dim.size as i64
                    && dim.low.min(dim.high) >= 0
                    && (dim.dilation, dim.base_dilation) == (1, 1)
            };
            let kept = (0..sizes.len()).filter(|&dim| window[dim] == WindowDim::of_size(1));
            window.iter().all(is_full).then(|| kept.map(|dim| (dim, dim)).collect())
        }
        _ => None,
    }
}

/// A function that never falls, and gives NaN only for NaN.
#[derive(Clone, Copy, PartialEq)]
enum Rise {
    ThroughZero,
    Anywhere,
}

/// How `value` follows `x`, if nothing else needs the steps between them.
fn rise(graph: &Graph, value: Value, x: Value, depth: usize) -> Option<Rise> {
    if value == x {
        return Some(Rise::ThroughZero);
    }
    let depth = depth.checked_sub(1).filter(|_| graph.is_sole_use(value))?;
    let of = |operand| rise(graph, operand, x, depth);
    let is_above = |constant: Value, least: f64| {
        let is_within = |it: Number| least < it.to_f64() && it.to_f64().is_finite();
        graph.known(constant).is_some_and(|known| known.literal.numbers().all(is_within))
    };
    match (graph.op(value), graph.operands(value)) {
        (Op::Unary(Tanh | Erf | Expm1), &[a]) => of(a),
        (Op::Unary(Logistic), &[a]) => of(a).and(Some(Rise::Anywhere)),
        (Op::Binary(Multiply), &[a, c]) if is_above(c, 0.0) => of(a),
        (Op::Binary(Add | Maximum | Minimum), &[a, c]) if is_above(c, f64::NEG_INFINITY) => {
            of(a).and(Some(Rise::Anywhere))
        }
        (Op::Binary(Maximum | Minimum), &[a, b]) => of(a).and(of(b)).and(Some(Rise::Anywhere)),
        // Two pieces that meet at zero, as in an ELU.
        (Op::Select, &[test, a, b]) => {
            let tests_sign = matches!(graph.op(test), Op::Compare(Lt | Le | Gt | Ge))
                && matches!(graph.operands(test), &[it, zero] if it == x && graph.is(zero, 0.0));
            let meet = [a, b].into_iter().all(|piece| of(piece) == Some(Rise::ThroughZero));
            (tests_sign && meet).then_some(Rise::ThroughZero)
        }
        _ => None,
    }
}

/// Computes from `pooled` what was computed from `x`.
struct Replay {
    x: Value,
    pooled: Value,
    /// Those of the pool's operand.
    dims: Vec<usize>,
    kept: Vec<(usize, usize)>,
}

impl Replay {
    /// `None` if a constant differs within a window.
    fn of(&self, graph: &mut Graph, value: Value) -> Option<Value> {
        if value == self.x {
            return Some(self.pooled);
        }
        if graph.known(value).is_some() {
            (tile_size(graph, value, &self.dims) <= graph.count(self.pooled)).then_some(())?;
            let constant = reshape_broadcast(graph, value, &self.dims);
            return graph.carry(
                constant,
                self.kept.iter().copied().unzip(),
                &graph.dims(self.pooled),
            );
        }
        let operands = graph.operands(value).to_vec().into_iter().map(|it| self.of(graph, it));
        let operands: Vec<_> = operands.collect::<Option<_>>()?;
        Some(graph.emit(graph.op(value).clone(), &operands))
    }
}
