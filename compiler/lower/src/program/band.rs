//! Nests that share their outer loops.

use crate::index::Var;
use crate::memory::BufferId;
use crate::nest::{Nest, volume};

pub(crate) struct Band {
    /// The loops that the nests share, outermost first. The last one counts steps of rows.
    pub counters: Vec<Var>,
    pub locals: Vec<BufferId>,
    pub body: Body,
}

pub(crate) enum Body {
    /// Each step stands alone. If the last has fewer rows, it has nests of its own.
    Blocks { nests: Vec<Nest>, last: Vec<Nest> },
    /// Each step uses rows that the one before it made.
    Sliding(Vec<Slider>),
}

/// A nest for a single row, and the rows that it has to have made at each step.
pub(crate) struct Slider {
    pub nest: Nest,
    pub row: Var,
    pub span: Span,
}

/// At step `t`, the rows from `rate * t + first` up to `rate * t + end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub rate: i64,
    pub first: i64,
    pub end: i64,
}

impl Band {
    pub(crate) fn nests(&self) -> Vec<&Nest> {
        match &self.body {
            Body::Blocks { nests, last } => nests.iter().chain(last).collect(),
            Body::Sliding(sliders) => sliders.iter().map(|slider| &slider.nest).collect(),
        }
    }

    pub(crate) fn nests_mut(&mut self) -> Vec<&mut Nest> {
        match &mut self.body {
            Body::Blocks { nests, last } => nests.iter_mut().chain(last).collect(),
            Body::Sliding(sliders) => sliders.iter_mut().map(|slider| &mut slider.nest).collect(),
        }
    }

    /// How many times each of [`Self::nests`] runs.
    pub(crate) fn repeats(&self) -> Vec<i64> {
        let (steps, outer) = self.counters.split_last().expect("a band counts its steps");
        let outer = volume(outer);
        match &self.body {
            Body::Blocks { nests, last } => {
                let whole = steps.extent - i64::from(!last.is_empty());
                [vec![outer * whole; nests.len()], vec![outer; last.len()]].concat()
            }
            Body::Sliding(sliders) => sliders.iter().map(|each| outer * each.row.extent).collect(),
        }
    }
}
