//! Leaves a loop with the least state that gives its results, or does without the loop.

use super::counted::CountedLoop;
use super::demand::Demand;
use super::hoist::{absorb_transposes, hoist};
use super::region::Argument;
use super::state::Loop;
use super::unroll;
use crate::graph::Graph;
use crate::inspect::Inspect;
use crate::simplify::{RULES, clamped_start};
use firnc_base::Comparison;
use firnc_hlo::{Op, PadDim, SliceDim, Users, Value};
use rustc_hash::FxHashMap;

/// Where a result of the loop comes from.
#[derive(Clone)]
enum Outcome {
    /// It is known without running the loop.
    Outside(Value),
    /// The last value of a position of the state, reshaped if need be.
    State(usize),
    /// As `State`, put in its place in a larger array of which nothing else is read.
    Window { position: usize, dims: Vec<usize>, padding: Vec<PadDim> },
}

pub(super) fn simplify(graph: &mut Graph, mut looped: Loop, demands: &[Demand]) -> Vec<Value> {
    let shapes = graph.shapes(looped.initial.iter().copied());
    let mut outcomes = share_state(graph, &mut looped);
    if looped.condition.is(looped.condition.results()[0], 0.0)
        && !looped.condition.has_side_effect()
    {
        return looped.initial;
    }
    match looped.counted(graph) {
        Some(CountedLoop { trips, .. }) if unroll::pays(&looped.body, trips) => {
            return (0..trips).fold(looped.initial, |state, _| graph.inline(&looped.body, &state));
        }
        Some(counted) => {
            count_plainly(graph, &mut looped, counted, &mut outcomes);
            keep_last_windows(graph, &mut looped, counted, demands, &mut outcomes);
            drop_copies(&looped, &mut outcomes);
        }
        None => {}
    }
    for ((outcome, demand), shape) in outcomes.iter_mut().zip(demands).zip(&shapes) {
        if *demand == Demand::Nothing {
            *outcome = Outcome::Outside(graph.full(shape, 0));
        }
    }
    hoist(graph, &mut looped);
    absorb_transposes(graph, &mut looped);

    let wanted: Vec<_> =
        outcomes.iter_mut().filter_map(|outcome| outcome.position().copied()).collect();
    let last = looped.emit(graph, &wanted);
    outcomes
        .into_iter()
        .zip(shapes)
        .map(|(outcome, shape)| outcome.emit(graph, &last, &shape.dims))
        .collect()
}

impl Outcome {
    fn position(&mut self) -> Option<&mut usize> {
        match self {
            Self::Outside(_) => None,
            Self::State(position) | Self::Window { position, .. } => Some(position),
        }
    }

    fn emit(self, graph: &mut Graph, last: &[Option<Value>], dims: &[usize]) -> Value {
        let last = |position: usize| last[position].expect("wanted state is kept");
        match self {
            Self::Outside(value) => value,
            Self::State(position) => graph.reshape(last(position), dims),
            Self::Window { position, dims, padding } => {
                let window = graph.reshape(last(position), &dims);
                graph.pad_with_zeros(window, padding)
            }
        }
    }
}

/// How a position of the state changes. Two that start equal and change alike stay equal.
#[derive(PartialEq, Eq, Hash)]
enum Change {
    Never,
    By(i64),
    To(Value),
}

/// Moves constants into the regions, and has them read only the first of equal positions.
fn share_state(graph: &Graph, looped: &mut Loop) -> Vec<Outcome> {
    let mut firsts = FxHashMap::default();
    let (mut arguments, mut outcomes) = (Vec::new(), Vec::new());
    for (position, &initial) in looped.initial.iter().enumerate() {
        let change = match looped.counters(graph).progression(position) {
            _ if looped.is_invariant(position) => Change::Never,
            Some((_, step)) => Change::By(step),
            None => Change::To(looped.body.results()[position]),
        };
        let is_invariant = change == Change::Never;
        let first = *firsts.entry((initial, change)).or_insert(position);
        let constant = graph.known(initial).filter(|_| is_invariant);
        arguments.push(constant.map_or(Argument::Parameter(first), Argument::Constant));
        outcomes.push(if is_invariant { Outcome::Outside(initial) } else { Outcome::State(first) });
    }
    looped.substitute(graph, &arguments);
    outcomes
}

/// Makes the condition one comparison of the counter with its last value, which is also its result.
fn count_plainly(
    graph: &mut Graph,
    looped: &mut Loop,
    counted: CountedLoop,
    outcomes: &mut [Outcome],
) {
    let end = counted.after(counted.trips);
    let mut condition = Graph::new(RULES);
    let counter = condition.parameters(looped.body.parameter_shapes())[counted.counter];
    let limit = condition.full_like(counter, end);
    let comparison = if counted.step > 0 { Comparison::Lt } else { Comparison::Gt };
    let goes_on = condition.emit(Op::Compare(comparison), &[counter, limit]);
    looped.condition = condition.finish(&[goes_on]).into();

    let end = graph.full_like(looped.initial[counted.counter], end);
    for outcome in outcomes {
        if matches!(outcome, Outcome::State(position) if *position == counted.counter) {
            *outcome = Outcome::Outside(end);
        }
    }
}

/// Of a sequence that is read only where the last trip wrote, keeps only that update.
fn keep_last_windows(
    graph: &mut Graph,
    looped: &mut Loop,
    counted: CountedLoop,
    demands: &[Demand],
    outcomes: &mut [Outcome],
) {
    if !demands.iter().any(|demand| matches!(demand, Demand::Slices(_))) {
        return;
    }
    // With the counter constant, the starts of the last trip's updates fold to constants.
    let mut last_trip = Graph::new(RULES);
    let mut state = last_trip.parameters(looped.body.parameter_shapes());
    state[counted.counter] =
        last_trip.full_like(state[counted.counter], counted.after(counted.trips - 1));
    let last = last_trip.inline(&looped.body, &state);

    let mut body = Graph::new(&[]);
    let state = body.parameters(looped.body.parameter_shapes());
    let mut next = body.inline(&looped.body, &state);
    let mut initial = Vec::new();
    for (position, demand) in demands.iter().enumerate() {
        if let (Demand::Slices(slices), Op::DynamicUpdateSlice) = (demand, body.op(next[position]))
            && let Some(padding) = covering_update(&last_trip, last[position], slices)
        {
            let update = body.operands(next[position])[1];
            let shape = body.shape(update).clone();
            outcomes[position] =
                Outcome::Window { position: next.len(), dims: body.dims(update), padding };
            initial.push(graph.full(&shape, 0));
            body.parameters([shape]);
            next.push(update);
        }
    }
    looped.extend(graph, initial, body.finish(&next).into());
}

/// What lies around the update that makes `value`, if it is at a constant place and covers `slices`.
fn covering_update(graph: &Graph, value: Value, slices: &[Vec<SliceDim>]) -> Option<Vec<PadDim>> {
    let (Op::DynamicUpdateSlice, [_, update, starts @ ..]) =
        (graph.op(value), graph.operands(value))
    else {
        return None;
    };
    let (sizes, window) = (graph.dims(value), graph.dims(*update));
    let around = |dim: usize| {
        let low = clamped_start(graph.splat(starts[dim])?, sizes[dim], window[dim]);
        let covers = |slice: &Vec<SliceDim>| {
            low <= slice[dim].start && slice[dim].limit <= low + window[dim]
        };
        let high = sizes[dim] - low - window[dim];
        slices.iter().all(covers).then_some(PadDim { low, high, interior: 0 })
    };
    (0..sizes.len()).map(around).collect()
}

/// After a trip, positions with the same next value are equal. Results come from one that the body
/// reads anyway, if there is one.
fn drop_copies(looped: &Loop, outcomes: &mut [Outcome]) {
    let (body, users) = (&looped.body, Users::new(&looped.body));
    let next = |position: usize| body.unreshaped(body.results()[position]);
    let mut holders = FxHashMap::default();
    for (position, _) in body.parameters().enumerate().filter(|&(_, state)| users.is_used(state)) {
        holders.entry(next(position)).or_insert(position);
    }
    for position in outcomes.iter_mut().filter_map(Outcome::position) {
        *position = *holders.entry(next(*position)).or_insert(*position);
    }
}
