//! The ways in which a run of nests can be cut into steps, and the cutting itself.

use super::rows::{CHANNELS, LEVELS, Rows, Summary, coordinates, levels};
use super::{Band, Body, Slider, Span};
use crate::index::{Index, Name, Var, div_ceil, gcd};
use crate::memory::{Access, BufferId, Buffers, Storage};
use crate::nest::Nest;
use firnc_base::Shape;
use rustc_hash::FxHashMap;

/// How many times the least number of rows a step may have.
const STEP_SIZES: [i64; 20] =
    [1, 2, 3, 4, 5, 6, 7, 8, 12, 14, 16, 24, 28, 32, 48, 64, 80, 96, 128, 256];

/// A buffer that one nest of the run writes and a later one reads, or that a nest and its borders fill.
#[derive(Clone)]
pub(super) struct Link {
    pub buffer: BufferId,
    /// Nothing outside the run uses it.
    pub is_local: bool,
    pub shape: Shape,
    is_rewritten: bool,
    /// The nests, in order, and their touches.
    writers: Vec<(usize, usize)>,
    readers: Vec<(usize, usize)>,
}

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

pub(super) struct Cut {
    level: usize,
    pub axes: Vec<Vec<Option<Var>>>,
    pub spans: Vec<Span>,
    /// Each link, with the rows that exist at once.
    pub links: Vec<(Link, Span)>,
    pub steps: i64,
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

    fn rows(&self, (nest, touch): (usize, usize)) -> Option<Rows> {
        self.nests[nest].touches[touch].rows[self.level]
    }

    /// Finds the axes and rates of its level. Says whether each nest has just its own row.
    fn descend(&mut self) -> Option<bool> {
        let (mut axes, mut is_one_to_one) = (vec![None; self.nests.len()], true);
        for link in &self.links {
            for &touch in link.writers.iter().chain(&link.readers) {
                let rows = self.rows(touch)?;
                let is_new = self.axes.iter().all(|outer| outer[touch.0] != rows.axis);
                let agrees = *axes[touch.0].get_or_insert(rows.axis) == rows.axis;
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
            let touches = |link: &Link| [&link.writers[..], &link.readers].concat();
            let (position, known) =
                pending.iter().enumerate().rev().find_map(|(position, link)| {
                    Some((position, touches(link).into_iter().find(|touch| rates[touch.0] > 0)?))
                })?;
            for touch in touches(pending.remove(position)) {
                let speed = rates[known.0] * self.rows(known)?.step;
                let step = self.rows(touch)?.step;
                if rates[touch.0] == 0 {
                    let scale = step / gcd(speed, step);
                    rates.iter_mut().for_each(|rate| *rate *= scale);
                    rates[touch.0] = speed * scale / step;
                } else if rates[touch.0] * step != speed {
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

    /// Works back from the last nest to find the rows that each must have made at a step.
    fn cut(&self, size: i64) -> Option<Cut> {
        let level = self.axes.len() - 1;
        let mut spans: Vec<_> = self.rates.iter().map(|rate| Span::own(rate * size)).collect();
        let touched = |spans: &[Span], touches: &[(usize, usize)]| {
            let each = touches.iter().flat_map(|&t| Some(spans[t.0].touched(self.rows(t)?)));
            each.reduce(Span::hull)
        };
        let mut steps = 1;
        for (nest, summary) in self.nests.iter().enumerate().rev() {
            let rows_in =
                |link: &Link| self.rows(*link.writers.iter().find(|writer| writer.0 == nest)?);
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
            let needed_for =
                |link: &Link| Some(touched(&spans, &link.readers)?.written_by(rows_in(link)?));
            let needed = self.links.iter().filter_map(needed_for).reduce(Span::hull);
            let is_local = |buffer| self.links.iter().any(|l| l.buffer == buffer && l.is_local);
            if summary.touches.iter().all(|touch| !touch.writes || is_local(touch.buffer)) {
                spans[nest] = needed?;
                continue;
            }
            // What outlives the band is written exactly once, by the step that owns it.
            needed.is_none_or(|needed| spans[nest].covers(needed)).then_some(())?;
            steps = steps.max(div_ceil(self.axes[level][nest]?.extent, spans[nest].rate));
        }
        for link in self.links.iter().filter(|link| link.is_rewritten) {
            self.keeps_writers_in_order(link, &spans)?.then_some(())?;
        }
        let with_span = |link: &Link| {
            Some((link.clone(), touched(&spans, &[&link.readers[..], &link.writers].concat())?))
        };
        let links = self.links.iter().map(with_span).collect::<Option<_>>()?;
        let cut = Cut { level: self.level, axes: self.axes.clone(), spans, links, steps };
        (self.level != CHANNELS || !cut.is_sliding()).then_some(cut)
    }

    /// Whether no writer runs ahead of an earlier one, which would then write over it.
    fn keeps_writers_in_order(&self, link: &Link, spans: &[Span]) -> Option<bool> {
        for (position, &later) in link.writers.iter().enumerate() {
            let written = spans[later.0].touched(self.rows(later)?);
            for &earlier in &link.writers[..position] {
                if !spans[earlier.0].covers(written.written_by(self.rows(earlier)?)) {
                    return Some(false);
                }
            }
        }
        Some(true)
    }
}

/// `None` if running the nests in step could overwrite something too early.
fn find_links(
    nests: &[&Summary],
    buffers: &Buffers,
    users: &FxHashMap<BufferId, usize>,
) -> Option<Vec<Link>> {
    let touches_of = |buffer: BufferId, writes: bool| -> Vec<_> {
        let find = |(nest, summary): (usize, &&Summary)| {
            let mut touches = summary.touches.iter();
            Some((nest, touches.position(|t| (t.buffer, t.writes) == (buffer, writes))?))
        };
        nests.iter().enumerate().filter_map(find).collect()
    };
    let written = nests.iter().flat_map(|nest| &nest.touches).filter(|touch| touch.writes);
    let mut links = Vec::new();
    for buffer in crate::program::distinct(written.map(|touch| touch.buffer)) {
        let (writers, readers) = (touches_of(buffer, true), touches_of(buffer, false));
        let is_local =
            buffers.is_temporary(buffer) && users[&buffer] == writers.len() + readers.len();
        match readers.first() {
            None if writers.len() == 1 => continue,
            None => (!is_local).then_some(())?,
            Some(first) => {
                (writers.last()?.0 < first.0 && (is_local || writers.len() == 1)).then_some(())?
            }
        }
        links.push(Link {
            buffer,
            is_local,
            shape: buffers[buffer].shape.clone(),
            is_rewritten: buffers[buffer].is_rewritten,
            writers,
            readers,
        });
    }
    Some(links)
}

impl Span {
    fn own(rate: i64) -> Self {
        Self { rate, first: 0, end: rate }
    }

    pub(super) fn len(self) -> i64 {
        self.end - self.first
    }

    fn covers(self, other: Self) -> bool {
        self.hull(other) == self
    }

    fn hull(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), end: self.end.max(other.end), ..self }
    }

    /// The rows of a buffer that these rows of a nest touch.
    fn touched(self, rows: Rows) -> Self {
        let (first, last) =
            (self.first * rows.step + rows.low, (self.end - 1) * rows.step + rows.high);
        Self { rate: self.rate * rows.step, first, end: last + 1 }
    }

    /// The rows of a nest that write any of these rows of a buffer.
    fn written_by(self, rows: Rows) -> Self {
        let end = (self.end - 1 - rows.low).div_euclid(rows.step) + 1;
        Self {
            rate: self.rate / rows.step,
            first: div_ceil(self.first - rows.high, rows.step),
            end,
        }
    }
}

impl Cut {
    pub(super) fn row_axes(&self) -> &[Option<Var>] {
        &self.axes[self.axes.len() - 1]
    }

    /// The axes of a nest that the shared loops outside the steps stand for.
    pub(super) fn outer_axes(&self, nest: usize) -> impl Iterator<Item = Var> {
        self.axes[..self.axes.len() - 1].iter().filter_map(move |axes| axes[nest])
    }

    pub(super) fn is_sliding(&self) -> bool {
        let ends_with_the_steps = |(span, axis): (&Span, &Option<Var>)| {
            *span == Span::own(span.rate)
                && axis.is_some_and(|axis| div_ceil(axis.extent, span.rate) == self.steps)
        };
        !(self.spans.iter().zip(self.row_axes()).all(ends_with_the_steps)
            && self.links.iter().all(|(_, span)| span.first >= 0 && span.end <= span.rate))
    }

    pub(super) fn link(&self, buffer: BufferId) -> Option<&Link> {
        self.links.iter().map(|(link, _)| link).find(|link| link.buffer == buffer)
    }

    /// Which of a window's dimensions holds only some rows.
    fn cut_dim(&self, dims: &[usize]) -> usize {
        if self.level == CHANNELS { dims.len() - 1 } else { 0 }
    }

    /// The shape of as much of a link as exists at once.
    pub(super) fn window(&self, link: &Link, span: Span) -> Shape {
        let mut dims = levels(&link.shape).split_off(self.axes.len() - 1);
        let cut = self.cut_dim(&dims);
        dims[cut] = dims[cut].min(span.len().max(span.rate) as usize);
        link.shape.with_dims(dims)
    }

    pub(super) fn apply(self, mut nests: Vec<Nest>, buffers: &mut Buffers) -> Band {
        let counter = |id: usize, extent| Var { name: Name::Shared(id as u32), extent };
        let level = self.axes.len() - 1;
        let mut counters: Vec<_> =
            self.outer_axes(0).enumerate().map(|(id, axis)| counter(id, axis.extent)).collect();
        for (position, nest) in nests.iter_mut().enumerate() {
            for (axis, &counter) in self.outer_axes(position).zip(&counters) {
                nest.replace_axis(axis, &counter.into(), &[]);
            }
        }
        counters.push(counter(level, self.steps));

        let local_links = self.links.iter().filter(|(link, _)| link.is_local);
        let locals: Vec<_> = local_links
            .map(|(link, span)| {
                (link.buffer, buffers.add(self.window(link, *span), Storage::Local))
            })
            .collect();
        let each = || nests.iter().cloned().zip(self.row_axes()).zip(&self.spans);
        let body = if self.is_sliding() {
            let slider = |((mut nest, axis), &span): ((Nest, &Option<Var>), &Span)| {
                let row = counter(level + 1, axis.map_or(1, |axis| axis.extent));
                axis.inspect(|&axis| nest.replace_axis(axis, &row.into(), &[]));
                Slider { nest, row, span }
            };
            Body::Sliding(each().map(slider).collect())
        } else {
            let is_even =
                each().all(|((_, axis), span)| axis.is_some_and(|a| a.extent % span.rate == 0));
            let blocks = |step: Index, is_last: bool| -> Vec<_> {
                let block = |((mut nest, axis), span): ((Nest, &Option<Var>), &Span)| {
                    let axis = axis.expect("only sliding bands have borders");
                    let rest = axis.extent - span.rate * (self.steps - 1);
                    let row = nest.new_axis(if is_last { rest } else { span.rate });
                    nest.replace_axis(axis, &(step.clone() * span.rate + row), &[row]);
                    nest
                };
                each().map(block).collect()
            };
            let whole = self.steps - i64::from(!is_even);
            match (whole, is_even) {
                (0, _) => Body::Blocks { nests: blocks(0.into(), true), last: Vec::new() },
                (_, true) => {
                    Body::Blocks { nests: blocks(counters[level].into(), false), last: Vec::new() }
                }
                _ => Body::Blocks {
                    nests: blocks(counter(level, whole).into(), false),
                    last: blocks(whole.into(), true),
                },
            }
        };
        let mut band = Band { counters, locals: locals.iter().map(|pair| pair.1).collect(), body };
        for access in band.nests_mut().into_iter().flat_map(Nest::accesses_mut) {
            if let Some(&(_, local)) = locals.iter().find(|pair| pair.0 == access.buffer) {
                *access = self.in_window(access, local, buffers);
            }
        }
        band
    }

    /// Where an element is in a buffer that holds only the latest rows, in a ring.
    fn in_window(&self, access: &Access, window: BufferId, buffers: &Buffers) -> Access {
        let dims = &buffers[window].shape.dims;
        let mut coordinates = coordinates(access, buffers).split_off(self.axes.len() - 1);
        let cut = self.cut_dim(dims);
        coordinates[cut] = coordinates[cut].remainder(dims[cut] as i64);
        Access { buffer: window, offset: Index::position(&coordinates, dims) }
    }
}
