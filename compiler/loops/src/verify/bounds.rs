//! Finds accesses that are certain to be out of bounds, and never objects to one that may be fine.
//!
//! An index is followed as a sum over loops that take every step of a known range, whatever the
//! others do, so its least and greatest values are really reached. Nothing is said of an index that
//! depends on data, or of code that may not run.

use crate::*;
use firnc_base::{ElementType, Number, Result, ensure};
use rustc_hash::FxHashMap;

/// `constant + sum(factor * k)`, where each `k` counts a loop's trips from zero.
#[derive(Clone, Default)]
struct Sum {
    /// The loop's counter, the factor, and the last `k`.
    loops: Vec<(Value, i128, i128)>,
    constant: i128,
}

impl Sum {
    fn add(&mut self, other: &Self, factor: i128) -> Option<()> {
        self.constant = self.constant.checked_add(other.constant.checked_mul(factor)?)?;
        for &(counter, step, last) in &other.loops {
            let step = step.checked_mul(factor)?;
            match self.loops.iter_mut().find(|known| known.0 == counter) {
                Some(known) => known.1 = known.1.checked_add(step)?,
                None => self.loops.push((counter, step, last)),
            }
        }
        Some(())
    }

    fn range(&self) -> (i128, i128) {
        let spans = self.loops.iter().map(|&(_, step, last)| step.saturating_mul(last));
        spans.fold((self.constant, self.constant), |(least, greatest), span| {
            (least.saturating_add(span.min(0)), greatest.saturating_add(span.max(0)))
        })
    }
}

pub(super) struct Bounds<'a> {
    function: &'a Function,
    /// Whether the code at hand runs for every value of the known counters.
    pub(super) is_certain: bool,
    indices: FxHashMap<Value, Sum>,
    masks: FxHashMap<Value, &'a [u64]>,
    /// The buffer that each view is of, and its offset in bytes if that is known.
    views: FxHashMap<Value, (Value, Option<Sum>)>,
    /// The `end` and the count that go with each `parallel`'s `begin`.
    ranges: FxHashMap<Value, (Value, usize)>,
}

impl<'a> Bounds<'a> {
    pub(super) fn new(function: &'a Function) -> Self {
        let (indices, masks, views, ranges) = Default::default();
        Self { function, is_certain: true, indices, masks, views, ranges }
    }

    /// The instruction's types have been checked.
    pub(super) fn visit(&mut self, Instruction { results, op }: &'a Instruction) -> Result<()> {
        match op {
            Op::Literal(bits) => self.literal(results[0], bits),
            Op::Affine(sum) => self.indices.extend(self.sum(sum).map(|sum| (results[0], sum))),
            Op::View(start) => drop(self.views.insert(results[0], self.place(start))),
            Op::For { start, end, step, body, .. } => {
                match self.counter(body.parameters[0], start, end, *step) {
                    Some(sum) => drop(self.indices.insert(body.parameters[0], sum)),
                    None => self.is_certain = false,
                }
            }
            Op::Parallel { count, body } => {
                self.ranges.insert(body.parameters[0], (body.parameters[1], *count));
                self.is_certain &= *count > 0;
            }
            Op::While { .. } | Op::If { .. } => self.is_certain = false,
            Op::Load { from, mask } => {
                self.check(from, self.function.vector(results[0]).lanes, *mask)?
            }
            Op::Store { to, value, mask } => {
                self.check(to, self.function.vector(*value).lanes, *mask)?
            }
            Op::Copy { to, from, count } => {
                self.check(to, *count, None).and(self.check(from, *count, None))?
            }
            _ => {}
        }
        Ok(())
    }

    fn literal(&mut self, value: Value, bits: &'a [u64]) {
        let Vector { element, lanes } = self.function.vector(value);
        if element == ElementType::Pred {
            self.masks.insert(value, bits);
        } else if lanes == 1 && element.is_integer() {
            let constant = Number::Unsigned(bits[0]).convert(element).to_i64().into();
            self.indices.insert(value, Sum { loops: Vec::new(), constant });
        }
    }

    fn sum(&self, affine: &Affine) -> Option<Sum> {
        let mut sum = Sum { loops: Vec::new(), constant: affine.constant.into() };
        for (value, factor) in &affine.terms {
            sum.add(self.indices.get(value)?, (*factor).into())?;
        }
        Some(sum)
    }

    /// `None` unless the loop is known to run, and how often.
    fn counter(&self, counter: Value, start: &Affine, end: &Affine, step: i64) -> Option<Sum> {
        let (mut first, length) = self.over_all_tasks(start, end, step).or_else(|| {
            let (first, mut length) = (self.sum(start)?, self.sum(end)?);
            length.add(&first, -1)?;
            let (shortest, longest) = length.range();
            (shortest == longest).then_some((first, shortest))
        })?;
        first.loops.push((counter, step.into(), length.checked_sub(1)? / i128::from(step)));
        (length > 0).then_some(first)
    }

    /// Between them, a `parallel`'s ranges take a loop from `n * begin` to `n * end` over it all.
    fn over_all_tasks(&self, start: &Affine, end: &Affine, step: i64) -> Option<(Sum, i128)> {
        let &[(begin, size)] = &start.terms[..] else { return None };
        let &(range_end, count) = self.ranges.get(&begin)?;
        let is_whole =
            end.terms == [(range_end, size)] && start.constant == end.constant && size % step == 0;
        let first = Sum { loops: Vec::new(), constant: start.constant.into() };
        is_whole.then_some((first, i128::from(size) * count as i128))
    }

    fn place(&self, Address { buffer, offset }: &Address) -> (Value, Option<Sum>) {
        let (whole, start) =
            self.views.get(buffer).cloned().unwrap_or((*buffer, Some(Sum::default())));
        let bytes = self.function.shape(*buffer).element.bytes() as i128;
        (whole, start.and_then(|mut sum| sum.add(&self.sum(offset)?, bytes).map(|()| sum)))
    }

    fn check(&self, address: &Address, lanes: usize, mask: Option<Value>) -> Result<()> {
        let on = match mask.map(|mask| self.masks.get(&mask)) {
            None | Some(Some([1])) => lanes.checked_sub(1).map(|last| (0, last)),
            Some(Some(bits)) => {
                bits.iter().position(|&b| b != 0).zip(bits.iter().rposition(|&b| b != 0))
            }
            Some(None) => None,
        };
        let (true, Some((first, last)), (whole, Some(sum))) =
            (self.is_certain, on, self.place(address))
        else {
            return Ok(());
        };
        let (bytes, shape) = (
            self.function.shape(address.buffer).element.bytes() as i128,
            self.function.shape(whole),
        );
        let (least, greatest) = sum.range();
        let last_byte = greatest.saturating_add((last as i128 + 1) * bytes - 1);
        for byte in [least.saturating_add(first as i128 * bytes), last_byte] {
            let (element, count) = (byte.div_euclid(shape.element.bytes() as i128), shape.count());
            let is_inside = (0..count as i128).contains(&element);
            ensure!(
                is_inside,
                "out of bounds: this reaches element {element} of {shape}, which has {count}"
            );
        }
        Ok(())
    }
}
