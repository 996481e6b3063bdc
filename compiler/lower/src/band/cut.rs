//! One way to cut a run of nests into steps, and the band that it makes of them.

use super::link::Link;
use super::rows::{CHANNELS, coordinates};
use crate::index::{Index, Name, Var, div_ceil};
use crate::memory::{Access, BufferId, Buffers, Storage, levels};
use crate::nest::Nest;
use crate::program::{Band, Body, Slider, Span};
use firnc_base::Shape;

pub(super) struct Cut {
    pub level: usize,
    /// For each level that the shared loops run over, each nest's axis. The last are the rows.
    pub axes: Vec<Vec<Option<Var>>>,
    /// For each nest.
    pub spans: Vec<Span>,
    /// Each link, with the rows that exist at once.
    pub links: Vec<(Link, Span)>,
    pub steps: i64,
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
        let mut counters: Vec<_> =
            self.outer_axes(0).enumerate().map(|(id, axis)| counter(id, axis.extent)).collect();
        for (position, nest) in nests.iter_mut().enumerate() {
            for (axis, &counter) in self.outer_axes(position).zip(&counters) {
                nest.replace_axis(axis, &counter.into(), &[]);
            }
        }
        let step = counter(counters.len(), self.steps);
        counters.push(step);
        let body = match self.is_sliding() {
            true => self.sliders(nests, counters.len()),
            false => self.blocks(&nests, step),
        };

        let mut band = Band { counters, locals: Vec::new(), body };
        for (link, span) in self.links.iter().filter(|(link, _)| link.is_local) {
            let window = buffers.add(self.window(link, *span), Storage::Local);
            band.locals.push(window);
            let accesses = band.nests_mut().into_iter().flat_map(Nest::accesses_mut);
            for access in accesses.filter(|access| access.buffer == link.buffer) {
                *access = self.in_window(access, window, buffers);
            }
        }
        band
    }

    /// Narrows each nest to one row, which the counter numbered `id` picks.
    fn sliders(&self, nests: Vec<Nest>, id: usize) -> Body {
        let slider = |(position, mut nest): (usize, Nest)| {
            let axis = self.row_axes()[position];
            let row = counter(id, axis.map_or(1, |axis| axis.extent));
            axis.inspect(|&axis| nest.replace_axis(axis, &row.into(), &[]));
            Slider { nest, row, span: self.spans[position] }
        };
        Body::Sliding(nests.into_iter().enumerate().map(slider).collect())
    }

    /// Narrows each nest to the rows of one step.
    fn blocks(&self, nests: &[Nest], step: Var) -> Body {
        let axis = |nest: usize| self.row_axes()[nest].expect("only sliding bands have borders");
        let at = |step: Index, is_last: bool| -> Vec<_> {
            let block = |(position, mut nest): (usize, Nest)| {
                let (axis, rate) = (axis(position), self.spans[position].rate);
                let rest = axis.extent - rate * (self.steps - 1);
                let row = nest.new_axis(if is_last { rest } else { rate });
                nest.replace_axis(axis, &(step.clone() * rate + row), &[row]);
                nest
            };
            nests.iter().cloned().enumerate().map(block).collect()
        };
        let is_even = (0..nests.len()).all(|nest| axis(nest).extent % self.spans[nest].rate == 0);
        if is_even || self.steps == 1 {
            return Body::Blocks { nests: at(step.into(), !is_even), last: Vec::new() };
        }
        let whole = Var { extent: self.steps - 1, ..step };
        Body::Blocks { nests: at(whole.into(), false), last: at(whole.extent.into(), true) }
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

fn counter(id: usize, extent: i64) -> Var {
    Var { name: Name::Shared(id as u32), extent }
}
