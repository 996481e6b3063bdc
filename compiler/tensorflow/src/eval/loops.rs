//! Loops.
//!
//! A graph does not say which values a loop changes, nor what shape its lists have. So the body is
//! traced on the assumption that nothing changes, then again with placeholders for what did, until
//! the assumption holds. What never changes is not carried, and stays constant if it was.
//!
//! A loop that cannot be a loop in HLO, say because a shape grows, is unrolled if its trip count is
//! known at compile time. So is one that is being differentiated.

use super::Importer;
use super::branches::{marked, replace_marked};
use super::resources::State;
use crate::item::{Item, ResourceId};
use crate::limits::{are_same, known_int};
use firnc_base::{Context, Result, Shape, bail, ensure};
use firnc_hlo::{Tensor, Traced};
use std::collections::BTreeMap;

const MAX_UNROLLED: usize = 4096;
/// Each pass finds at least one more value that changes; real loops take two or three.
const MAX_PASSES: usize = 64;

/// A loop's two halves, as functions of its variables.
pub(crate) struct LoopParts<'a, 'f> {
    pub(crate) condition: &'f dyn Fn(&[Item<'a>]) -> Result<Tensor<'a>>,
    pub(crate) body: &'f dyn Fn(&[Item<'a>]) -> Result<Vec<Item<'a>>>,
}

/// A value that the loop may change.
struct Slot<'a> {
    initial: Item<'a>,
    /// For each leaf, whether it has been seen to change.
    varies: Vec<bool>,
}

impl<'a> Slot<'a> {
    fn new(initial: Item<'a>) -> Self {
        Self { varies: vec![false; initial.leaves().len()], initial }
    }

    /// Notes that an iteration turned `current` into `next`. Gives the leaves to carry, or nothing
    /// if the slot had to be widened to allow for that.
    fn step(&mut self, current: &Item<'a>, next: &Item<'a>) -> Result<Option<Vec<Tensor<'a>>>> {
        let (widened, leaves) = (current.conform(next)?, next.conform(current)?.leaves());
        if widened != *current {
            *self = Self::new(self.initial.conform(next)?);
            return Ok(None);
        }
        let mut holds = true;
        for ((varies, before), &after) in self.varies.iter_mut().zip(current.leaves()).zip(&leaves)
        {
            if !*varies && !are_same(before, after) {
                (*varies, holds) = (true, false);
            }
        }
        Ok(holds.then(|| marked(leaves, &self.varies).collect()))
    }
}

/// All that a loop may change.
struct Carried<'a> {
    variables: Vec<Slot<'a>>,
    resources: BTreeMap<ResourceId, Slot<'a>>,
    before: State<'a>,
}

impl<'a> Carried<'a> {
    fn initial_leaves(&self) -> Vec<Tensor<'a>> {
        let slots = self.variables.iter().chain(self.resources.values());
        slots.flat_map(|slot| marked(slot.initial.leaves(), &slot.varies)).collect()
    }

    fn shapes(&self) -> Vec<Shape> {
        self.initial_leaves().into_iter().map(Tensor::shape).collect()
    }

    /// Assumes that every integer scalar changes, and says whether that is news. A counter's first
    /// value can be a bad index in a part of the body that does not run for it.
    fn release_counters(&mut self) -> bool {
        let mut is_news = false;
        for slot in &mut self.variables {
            if let Item::Tensor(x) = slot.initial
                && x.rank() == 0
                && x.element().is_integer()
            {
                is_news |= !std::mem::replace(&mut slot.varies[0], true);
            }
        }
        is_news
    }

    /// The variables and the state, when the leaves that vary are `leaves`.
    fn given(&self, leaves: &[Tensor<'a>]) -> (Vec<Item<'a>>, State<'a>) {
        let leaves = &mut leaves.iter().copied();
        let mut fill = |slot: &Slot<'a>| replace_marked(&slot.initial, &slot.varies, leaves);
        let variables = self.variables.iter().map(&mut fill).collect();
        let mut state = self.before.clone();
        state.extend(self.resources.iter().map(|(&id, slot)| (id, fill(slot))));
        (variables, state)
    }
}

impl<'a> Importer<'a> {
    /// Gives the variables' last values.
    pub(crate) fn run_loop(
        &'a self,
        mut initial: Vec<Item<'a>>,
        parts: &LoopParts<'a, '_>,
    ) -> Result<Vec<Item<'a>>> {
        let before = self.state();
        let mut changes_state = false;
        let first_test = self.tracer.trace(&[], |_| {
            let (holds, changed) = self.changes(&before, || (parts.condition)(&initial))?;
            changes_state = !changed.is_empty();
            Ok(vec![holds])
        })?;
        self.set_state(before);
        if !changes_state {
            return match known_int(first_test.results[0]) {
                Some(0) => Ok(initial),
                _ => self.roll_or_unroll(initial, parts),
            };
        }

        // HLO's conditions cannot change state, so the test moves to the end of the body.
        let count = initial.len();
        initial.push((parts.condition)(&initial)?.into());
        let body = |variables: &[Item<'a>]| {
            let mut next = (parts.body)(&variables[..count])?;
            next.push((parts.condition)(&next)?.into());
            Ok(next)
        };
        let rotated = LoopParts { condition: &|variables| variables[count].tensor(), body: &body };
        let mut last = self.run_loop(initial, &rotated)?;
        last.truncate(count);
        Ok(last)
    }

    fn roll_or_unroll(
        &'a self,
        initial: Vec<Item<'a>>,
        parts: &LoopParts<'a, '_>,
    ) -> Result<Vec<Item<'a>>> {
        let before = self.state();
        if self.tape.is_recording() {
            if let Some(last) = self.unroll(initial.clone(), parts) {
                return Ok(last);
            }
            self.set_state(before.clone());
        }
        self.roll(&initial, parts).or_else(|error| {
            self.set_state(before);
            self.unroll(initial, parts).ok_or(error)
        })
    }

    fn unroll(
        &'a self,
        mut variables: Vec<Item<'a>>,
        parts: &LoopParts<'a, '_>,
    ) -> Option<Vec<Item<'a>>> {
        let count = variables.len();
        for _ in 0..=MAX_UNROLLED {
            if known_int((parts.condition)(&variables).ok()?)? == 0 {
                return Some(variables);
            }
            variables = (parts.body)(&variables).ok().filter(|next| next.len() == count)?;
        }
        None
    }

    fn roll(&'a self, initial: &[Item<'a>], parts: &LoopParts<'a, '_>) -> Result<Vec<Item<'a>>> {
        let variables = initial.iter().cloned().map(Slot::new).collect();
        let mut carried = Carried { variables, resources: BTreeMap::new(), before: self.state() };
        for _ in 0..MAX_PASSES {
            let body = match self.trace_body(&mut carried, parts) {
                Ok(Some(body)) => body,
                Ok(None) => continue,
                Err(_) if carried.release_counters() => continue,
                Err(error) => return Err(error),
            };
            let condition = self.tracer.trace(&carried.shapes(), |leaves| {
                let (variables, state) = carried.given(leaves);
                let (holds, changed) = self.changes(&state, || (parts.condition)(&variables))?;
                ensure!(changed.is_empty(), "the condition writes a resource, but not every time");
                Ok(vec![holds])
            })?;
            let last = self.tracer.while_traced(&carried.initial_leaves(), &condition, &body)?;
            let (variables, state) = carried.given(&last);
            self.set_state(state);
            return Ok(variables);
        }
        bail!("a value is still growing after {MAX_PASSES} iterations, but shapes are fixed")
    }

    /// Traces one iteration. If it changes more than `carried` allows, widens that instead.
    fn trace_body(
        &'a self,
        carried: &mut Carried<'a>,
        parts: &LoopParts<'a, '_>,
    ) -> Result<Option<Traced<'a>>> {
        let mut holds = false;
        let traced = self.tracer.trace(&carried.shapes(), |leaves| {
            let (variables, state) = carried.given(leaves);
            let (next, changed) = self.changes(&state, || (parts.body)(&variables))?;
            let (takes, gives) = (variables.len(), next.len());
            ensure!(takes == gives, "the body takes {takes} values, but gives {gives}");

            let mut steps = Vec::new();
            for (position, slot) in carried.variables.iter_mut().enumerate() {
                let step = slot.step(&variables[position], &next[position]);
                steps.push(step.at(|| format!("loop variable {position}"))?);
            }
            for &id in changed.keys() {
                carried.resources.entry(id).or_insert_with(|| Slot::new(self.read_in(&state, id)));
            }
            for (&id, slot) in &mut carried.resources {
                let current = self.read_in(&state, id);
                steps.push(slot.step(&current, changed.get(&id).unwrap_or(&current))?);
            }
            holds = steps.iter().all(Option::is_some);
            Ok(steps.into_iter().flatten().flatten().collect())
        })?;
        Ok(holds.then_some(traced))
    }
}
