//! The ways in which a run of nests can be cut into steps.

use super::cut::Cut;
use super::link::{Link, TouchId, find_links};
use super::rows::{CHANNELS, LEVELS, Rows, Summary};
use crate::index::{Var, div_ceil, gcd};
use crate::memory::{BufferId, Buffers, levels};
use crate::program::Span;
use rustc_hash::FxHashMap;

/// How many times the least number of rows a step may have.
const STEP_SIZES: [i64; 20] =
    [1, 2, 3, 4, 5, 6, 7, 8, 12, 14, 16, 24, 28, 32, 48, 64, 80, 96, 128, 256];

/// A run of nests whose rows at one level move together.
pub(super) struct Chain<'a> {
    nests: &'a [&'a Summary],
    links: Vec<Link>,
    level: usize,
    /// For each level that the shared loops run over, each nest's axis. A border may have none.
    axes: Vec<Vec<Option<Var>>>,
    /// The least numbers of rows in a step, for each nest.
    rates: Vec<i64>,
}

impl<'a> Chain<'a> {
    /// One for each level that can be cut.
    pub(super) fn all(
        nests: &'a [&'a Summary],
        buffers: &Buffers,
        users: &FxHashMap<BufferId, usize>,
    ) -> Vec<Self> {
        let Some(links) = find_links(nests, buffers, users) else { return Vec::new() };
        let at = |level, outer: &[_]| {
            let (links, axes) = (links.clone(), outer.to_vec());
            let mut chain = Self { nests, links, level, axes, rates: Vec::new() };
            chain.descend().map(|is_one_to_one| (chain, is_one_to_one))
        };
        let (mut chains, mut outer) =
            (Vec::from_iter(at(CHANNELS, &[]).map(|it| it.0)), Vec::new());
        for level in 0..LEVELS {
            let Some((chain, is_one_to_one)) = at(level, &outer) else { break };
            outer = chain.axes.clone();
            chains.push(chain);
            if !is_one_to_one {
                break;
            }
        }
        chains
    }

    fn rows(&self, TouchId { nest, touch }: TouchId) -> Option<Rows> {
        self.nests[nest].touches[touch].rows[self.level]
    }

    /// Finds the axes and rates of its level. Says whether each nest has just its own row.
    fn descend(&mut self) -> Option<bool> {
        let (mut axes, mut is_one_to_one) = (vec![None; self.nests.len()], true);
        for link in &self.links {
            for touch in link.touches() {
                let rows = self.rows(touch)?;
                let is_new = self.axes.iter().all(|outer| outer[touch.nest] != rows.axis);
                let agrees = *axes[touch.nest].get_or_insert(rows.axis) == rows.axis;
                let is_border = link.writers.len() > 1 && link.writers.contains(&touch);
                (is_new && agrees && (rows.axis.is_some() || is_border)).then_some(())?;
                let extent = rows.axis.map(|axis| axis.extent as usize);
                is_one_to_one &= (rows.step, rows.low, rows.high) == (1, 0, 0)
                    && extent.as_ref() == levels(&link.shape).get(self.level);
            }
        }
        self.axes.push(axes.into_iter().collect::<Option<_>>()?);
        self.rates = self.find_rates()?;
        Some(is_one_to_one)
    }

    /// The least rates at which all who share a link move through it equally fast.
    fn find_rates(&self) -> Option<Vec<i64>> {
        let mut rates = vec![0; self.nests.len()];
        rates[self.nests.len() - 1] = 1;
        let mut pending: Vec<_> = self.links.iter().collect();
        while !pending.is_empty() {
            let (position, known) =
                pending.iter().enumerate().rev().find_map(|(position, link)| {
                    Some((position, link.touches().find(|touch| rates[touch.nest] > 0)?))
                })?;
            for touch in pending.remove(position).touches() {
                let speed = rates[known.nest] * self.rows(known)?.step;
                let step = self.rows(touch)?.step;
                if rates[touch.nest] == 0 {
                    let scale = step / gcd(speed, step);
                    rates.iter_mut().for_each(|rate| *rate *= scale);
                    rates[touch.nest] = speed * scale / step;
                } else if rates[touch.nest] * step != speed {
                    return None;
                }
            }
        }
        Some(rates)
    }

    pub(super) fn cuts(&self) -> Vec<Cut> {
        let mut cuts = Vec::new();
        for cut in STEP_SIZES.into_iter().map_while(|size| self.cut(size)) {
            let is_last = cut.steps == 1 || cut.is_sliding();
            cuts.extend((cut.steps > 1 || cut.axes.len() > 1).then_some(cut));
            if is_last {
                return cuts;
            }
        }
        let whole = self.cut(1).and_then(|finest| self.cut(finest.steps));
        cuts.extend(whole.filter(|cut| cut.axes.len() > 1));
        cuts
    }

    /// The cut whose steps have `size` times the least number of rows.
    fn cut(&self, size: i64) -> Option<Cut> {
        let (spans, steps) = self.find_spans(size)?;
        let mut links = Vec::new();
        for link in &self.links {
            (!link.is_rewritten || self.keeps_writers_in_order(link, &spans)?).then_some(())?;
            links.push((link.clone(), self.touched(&spans, link.touches())?));
        }
        let cut = Cut { level: self.level, axes: self.axes.clone(), spans, links, steps };
        (self.level != CHANNELS || !cut.is_sliding()).then_some(cut)
    }

    /// The rows of a buffer that some touches of it reach in a step.
    fn touched(&self, spans: &[Span], touches: impl Iterator<Item = TouchId>) -> Option<Span> {
        touches.filter_map(|it| Some(spans[it.nest].touched(self.rows(it)?))).reduce(Span::hull)
    }

    /// Works back from the last nest to find the rows that each must have made at a step. Also
    /// gives the number of steps.
    fn find_spans(&self, size: i64) -> Option<(Vec<Span>, i64)> {
        let mut spans: Vec<_> = self.rates.iter().map(|rate| Span::own(rate * size)).collect();
        let mut steps = 1;
        for (nest, summary) in self.nests.iter().enumerate().rev() {
            let rows_in =
                |link: &Link| self.rows(*link.writers.iter().find(|writer| writer.nest == nest)?);
            let mut filled = self.links.iter().filter(|link| link.readers.is_empty());
            if let Some((link, rows)) = filled.find_map(|link| Some((link, rows_in(link)?))) {
                // Each step fills its own rows of the buffer, whichever nest they fall to.
                let own = Span::own(spans[nest].rate * rows.step);
                let end = own.written_by(rows).end;
                spans[nest] = Span { first: end - spans[nest].rate, end, ..spans[nest] };
                steps = steps.max(div_ceil(*levels(&link.shape).get(self.level)? as i64, own.rate));
                (summary.touches.iter().filter(|touch| touch.writes).count() == 1).then_some(())?;
                continue;
            }
            let needed_for = |link: &Link| {
                Some(self.touched(&spans, link.readers.iter().copied())?.written_by(rows_in(link)?))
            };
            let needed = self.links.iter().filter_map(needed_for).reduce(Span::hull);
            let is_local = |buffer| self.links.iter().any(|l| l.buffer == buffer && l.is_local);
            if summary.touches.iter().all(|touch| !touch.writes || is_local(touch.buffer)) {
                spans[nest] = needed?;
                continue;
            }
            // What outlives the band is written exactly once, by the step that owns it.
            needed.is_none_or(|needed| spans[nest].covers(needed)).then_some(())?;
            steps = steps.max(div_ceil(self.axes.last()?[nest]?.extent, spans[nest].rate));
        }
        Some((spans, steps))
    }

    /// Whether no writer runs ahead of an earlier one, which would then write over it.
    fn keeps_writers_in_order(&self, link: &Link, spans: &[Span]) -> Option<bool> {
        for (position, &later) in link.writers.iter().enumerate() {
            let written = spans[later.nest].touched(self.rows(later)?);
            for &earlier in &link.writers[..position] {
                if !spans[earlier.nest].covers(written.written_by(self.rows(earlier)?)) {
                    return Some(false);
                }
            }
        }
        Some(true)
    }
}
