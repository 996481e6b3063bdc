//! The loop nests of each kind of instruction.

use super::placement::parts;
use super::{Planner, Site};
use crate::classes::{Scan, is_dilation};
use crate::formula::Formula;
use crate::index::Index;
use crate::memory::View;
use crate::nest::{Nest, NestBuilder};
use crate::winograd;
use firnc_base::{Comparison, ElementType, Shape};
use firnc_hlo::{Computation, IndexingDims, Op, PadDim, Value, other_dims};

impl Planner {
    /// A fusion, or a single instruction that could have been part of one.
    pub(super) fn formula(&self, site: &Site) -> Nest {
        let (expression, outputs) = site.formula();
        expression.nest(&outputs, &self.buffers)
    }

    pub(super) fn winograd_nests(&mut self, site: &Site) -> Option<Vec<Nest>> {
        let is_direct =
            self.direct.iter().any(|place| (&place.0, place.1) == (&self.path, site.inst));
        let may_convolve =
            matches!(site.computation[site.inst].op, Op::Fusion(_) | Op::Convolution(_));
        let weights = self.winograd.as_mut().filter(|_| may_convolve && !is_direct)?;
        let (expression, outputs) = site.formula();
        winograd::nests(&expression, outputs[0], weights, &mut self.buffers)
    }

    /// Copies those operands of a pad or a concatenation that were not computed in place.
    pub(super) fn copy_parts(&self, site: &Site) -> Vec<Nest> {
        let parts = parts(site.computation, site.inst, &site.views[&site.inst.value(0)]);
        let elsewhere = parts.iter().filter(|(operand, part)| site.views[operand] != *part);
        elsewhere
            .map(|(operand, part)| {
                copy(&site.views[operand], part, site.computation.shape(*operand))
            })
            .collect()
    }

    pub(super) fn pad(&self, site: &Site, padding: &[PadDim]) -> Vec<Nest> {
        let (&[operand, fill], result) = (site.operands(), site.inst.value(0)) else {
            unreachable!("a pad has two operands");
        };
        let (mut rest, mut dims) = (site.views[&result].clone(), site.dims(result).to_vec());
        let mut nests = Vec::new();
        if is_dilation(&site.computation[site.inst].op) {
            nests.push(self.fill(site, fill, &rest, &dims));
        } else {
            for (dim, pad) in padding.iter().enumerate() {
                let inner = site.dims(operand)[dim];
                for (start, size) in [(0, pad.low), (pad.low + inner, pad.high)] {
                    dims[dim] = size;
                    nests.push(self.fill(site, fill, &rest.clone().starting_at(dim, start), &dims));
                }
                (rest, dims[dim]) = (rest.starting_at(dim, pad.low), inner);
            }
        }
        nests.extend(self.copy_parts(site));
        nests
    }

    fn fill(&self, site: &Site, scalar: Value, to: &View, dims: &[usize]) -> Nest {
        let expression = site.expression();
        let mut formula = Formula::new(&expression, &self.buffers);
        let at = formula.nest.axes(dims);
        let value = formula.element(scalar, &[]);
        formula.nest.store(to.at(&at), value);
        formula.nest.finish()
    }

    /// Writes the update over a result that holds the operand already.
    pub(super) fn update_slice(&self, site: &Site) -> Nest {
        let (expression, result) = (site.expression(), site.inst.value(0));
        let (update, starts) = (site.operands()[1], &site.operands()[2..]);
        let mut formula = Formula::new(&expression, &self.buffers);
        let at = formula.nest.axes(site.dims(update));
        let target = formula.in_slice(starts, site.dims(result), site.dims(update), &at);
        let value = formula.element(update, &at);
        formula.nest.store(site.views[&result].at(&target), value);
        formula.nest.finish()
    }

    /// Combines the updates into a result that holds the operand already. A window that is out of
    /// range is clamped into it, and there leaves what it finds.
    pub(super) fn scatter(&self, site: &Site, dims: &IndexingDims, combiner: &Computation) -> Nest {
        let (expression, result) = (site.expression(), site.inst.value(0));
        let (indices, updates) = (site.operands()[1], site.operands()[2]);
        let (whole, extents) = (site.dims(result), site.dims(updates));
        let mut formula = Formula::new(&expression, &self.buffers);
        let mut at = vec![Index::default(); extents.len()];
        for dim in other_dims(extents.len(), &dims.window) {
            at[dim] = formula.nest.serial_axis(extents[dim]);
        }
        dims.window.iter().for_each(|&dim| at[dim] = formula.nest.axis(extents[dim]));

        let sizes = dims.window_sizes(whole.len(), extents);
        let (target, starts) = formula.in_indexed_window(dims, indices, whole, &sizes, &at);
        let (target, element) =
            (site.views[&result].at(&target), site.computation.shape(result).element);
        let (old, update) =
            (formula.nest.load(target.clone(), element), formula.element(updates, &at));
        let mut new = formula.apply(combiner, &[old, update])[0];
        let mut nest = formula.nest;
        for (start, greatest) in starts {
            let clamped = nest.clamp(start, greatest);
            let inside =
                nest.apply(Op::Compare(Comparison::Eq), &[start, clamped], ElementType::Pred);
            new = nest.apply(Op::Select, &[inside, new, old], element);
        }
        nest.store(target, new);
        nest.finish()
    }

    /// One nest for the first step of a running reduction, and one for all the others.
    pub(super) fn scan(&self, site: &Site, Scan { dim, backwards }: Scan) -> Vec<Nest> {
        let expression = site.expression();
        let (arrays, initial) = site.operands().split_at(site.operands().len() / 2);
        let (dims, reducer) = (site.dims(arrays[0]), site.computation[site.inst].op.regions()[0]);
        let results: Vec<_> = site.computation.values(site.inst).collect();
        let (first, direction) = if backwards { (dims[dim] as i64 - 1, -1) } else { (0, 1) };
        let nest = |is_first: bool| {
            let mut formula = Formula::new(&expression, &self.buffers);
            let coordinate = |(other, &extent): (usize, &usize)| match (other == dim, is_first) {
                (false, _) => formula.nest.axis(extent),
                (true, true) => first.into(),
                (true, false) => (formula.nest.serial_axis(extent - 1) + 1) * direction + first,
            };
            let at: Vec<_> = dims.iter().enumerate().map(coordinate).collect();
            let mut before = at.clone();
            before[dim] = at[dim].clone() - direction;
            let accumulator = |(&initial, result)| match is_first {
                true => formula.element(initial, &[]),
                false => {
                    let element = site.computation.shape(initial).element;
                    formula.nest.load(site.views[result].at(&before), element)
                }
            };
            let mut operands: Vec<_> = initial.iter().zip(&results).map(accumulator).collect();
            operands.extend(arrays.iter().map(|&array| formula.element(array, &at)));
            for (result, value) in results.iter().zip(formula.apply(reducer, &operands)) {
                formula.nest.store(site.views[result].at(&at), value);
            }
            formula.nest.finish()
        };
        vec![nest(true), nest(false)]
    }
}

fn copy(from: &View, to: &View, shape: &Shape) -> Nest {
    let mut nest = NestBuilder::default();
    let at = nest.axes(&shape.dims);
    let value = nest.load(from.at(&at), shape.element);
    nest.store(to.at(&at), value);
    nest.finish()
}
