//! Recognises loops whose number of trips is known.

use crate::inspect::Inspect;
use firnc_base::BinaryOp::{Add, And, Subtract};
use firnc_base::{Comparison, Number};
use firnc_hlo::{Computation, Op, Value};

/// On trip `n` of `trips`, the integer scalar at position `counter` of the state is
/// `start + n * step`. It never wraps, not even after the last trip, and the condition has no side
/// effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct CountedLoop {
    pub counter: usize,
    pub start: i64,
    pub step: i64,
    pub trips: u64,
}

impl CountedLoop {
    /// The counter after so many trips.
    pub(super) fn after(&self, trips: u64) -> i64 {
        self.start.wrapping_add(self.step.wrapping_mul(trips as i64))
    }
}

/// The parts of a loop that its counters are found in.
pub(super) struct Counters<'a> {
    pub outer: &'a Computation,
    pub initial: &'a [Value],
    pub body: &'a Computation,
}

impl Counters<'_> {
    /// The condition may be a conjunction of bounds, as TensorFlow's `maximum_iterations` makes it.
    pub(super) fn count(&self, condition: &Computation) -> Option<CountedLoop> {
        if condition.has_side_effect() {
            return None;
        }
        let mut is_conjunct = vec![false; condition.len()];
        is_conjunct[condition.results()[0].inst.index()] = true;
        let mut bounds = Vec::new();
        for inst in condition.insts().rev() {
            match condition.as_binary_of(inst.value(0), And) {
                _ if !is_conjunct[inst.index()] => {}
                Some((a, b)) => [a, b].iter().for_each(|x| is_conjunct[x.inst.index()] = true),
                None => bounds.push(self.bound(condition, inst.value(0))?),
            }
        }
        bounds.into_iter().min_by_key(|bound| (bound.trips, bound.counter))
    }

    /// The start and the step of a position of the state, if it is a counter. One that never
    /// changes has a step of zero.
    pub(super) fn progression(&self, position: usize) -> Option<(i64, i64)> {
        let start = integer(self.outer, self.initial[position])?;
        let (body, next) = (self.body, self.body.results()[position]);
        let is_own = |value: Value| body.as_parameter(value) == Some(position);
        let step = match (body.op(next), body.operands(next)) {
            _ if is_own(next) => 0,
            (Op::Binary(Add), &[x, step] | &[step, x]) if is_own(x) => integer(body, step)?,
            (Op::Binary(Subtract), &[x, step]) if is_own(x) => {
                integer(body, step)?.checked_neg()?
            }
            _ => return None,
        };
        Some((start, step))
    }

    fn bound(&self, condition: &Computation, test: Value) -> Option<CountedLoop> {
        use Comparison::*;
        let (&Op::Compare(comparison), &[a, b]) = (condition.op(test), condition.operands(test))
        else {
            return None;
        };
        let progression = |x: Value| match condition.as_parameter(x) {
            Some(position) => self.progression(position),
            None => Some((integer(condition, x)?, 0)),
        };
        let (counter, (start, step), limit, side) = match (progression(a)?, progression(b)?) {
            (moving, (limit, 0)) if moving.1 != 0 => (a, moving, limit, 1),
            ((limit, 0), moving) if moving.1 != 0 => (b, moving, limit, -1),
            _ => return None,
        };

        // The test is now `0 ? gap`, and each trip takes `pace` off the gap.
        let (gap, pace) = (side * (limit as i128 - start as i128), side * step as i128);
        let until_closed = |gap: i128, pace: i128| match gap {
            ..=0 => Some(0),
            _ => (pace > 0).then(|| (gap + pace - 1) / pace),
        };
        let trips = match comparison {
            Lt => until_closed(gap, pace)?,
            Le => until_closed(gap + 1, pace)?,
            Gt => until_closed(-gap, -pace)?,
            Ge => until_closed(1 - gap, -pace)?,
            Ne if gap % pace == 0 => gap / pace,
            Ne | Eq => return None,
        };
        let end = i64::try_from(start as i128 + trips * step as i128).ok()?;
        let element = condition.shape(counter).element;
        let fits = as_i64(Number::from(end).convert(element)) == Some(end);
        let (counter, trips) = (condition.as_parameter(counter)?, u64::try_from(trips).ok()?);
        fits.then_some(CountedLoop { counter, start, step, trips })
    }
}

fn integer(computation: &Computation, value: Value) -> Option<i64> {
    let shape = computation.shape(value);
    as_i64(computation.splat(value).filter(|_| shape.rank() == 0 && shape.element.is_integer())?)
}

fn as_i64(number: Number) -> Option<i64> {
    match number {
        Number::Unsigned(number) => number.try_into().ok(),
        other => Some(other.to_i64()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use firnc_hlo::parse;

    fn trips(element: &str, start: i64, test: &str, limit: i64, step: i64) -> Option<u64> {
        let (operands, direction) = test.split_once(' ').unwrap();
        let text = format!(
            "condition {{
               i = {element}[] parameter(0)
               n = {element}[] constant({limit})
               ROOT c = pred[] compare({operands}), direction={direction}
             }}
             body {{
               i = {element}[] parameter(0)
               step = {element}[] constant({step})
               ROOT next = {element}[] add(i, step)
             }}
             ENTRY main {{
               start = {element}[] constant({start})
               ROOT last = {element}[] while(start), condition=condition, body=body
             }}"
        );
        let entry = parse(&text).unwrap().entry;
        let last = entry.results()[0];
        let Op::While { condition, body } = entry.op(last) else { panic!("the root is a loop") };
        let counted =
            Counters { outer: &entry, initial: entry.operands(last), body }.count(condition)?;
        assert_eq!((counted.counter, counted.start, counted.step), (0, start, step));
        Some(counted.trips)
    }

    #[test]
    fn every_comparison_is_counted() {
        assert_eq!(trips("s32", 0, "i,n LT", 10, 3), Some(4));
        assert_eq!(trips("s32", 1, "i,n LE", 10, 3), Some(4));
        assert_eq!(trips("s32", 0, "n,i GT", 9, 3), Some(3));
        assert_eq!(trips("s64", 5, "i,n GE", 0, -1), Some(6));
        assert_eq!(trips("s32", 5, "n,i LT", -1, -2), Some(3));
        assert_eq!(trips("u8", 2, "i,n NE", 8, 2), Some(3));
        assert_eq!(trips("s32", 7, "i,n LT", 7, 1), Some(0));
    }

    #[test]
    fn a_counter_that_wraps_is_not_counted() {
        assert_eq!(trips("s8", 0, "i,n LE", 127, 1), None);
        assert_eq!(trips("u8", 0, "i,n LT", 255, 2), None);
        assert_eq!(trips("s32", 0, "i,n LT", 10, -1), None);
        assert_eq!(trips("s32", 0, "i,n NE", 5, 2), None);
        assert_eq!(trips("s32", 6, "i,n NE", 0, 2), None);
    }
}
