//! Changes of variables: splitting axes so that nothing is divided, and merging axes so that loops
//! are few and long.

use super::{Nest, Term, volume};
use crate::index::{Index, Name, Var};
use crate::memory::extents;

impl Nest {
    pub(crate) fn new_axis(&mut self, extent: i64) -> Var {
        self.axes_made += 1;
        Var { name: Name::Axis(self.axes_made - 1), extent }
    }

    fn indices(&self) -> impl Iterator<Item = &Index> {
        let stores = self.stores.iter().map(|store| &store.to.offset);
        self.terms.iter().filter_map(|(term, _)| term.index()).chain(stores)
    }

    /// Replaces `axis` by `value`, an index over the axes `new`, which take its place in the order.
    pub(crate) fn replace_axis(&mut self, axis: Var, value: &Index, new: &[Var]) {
        for (term, _) in &mut self.terms {
            if let Term::Position(index) = term {
                *index = index.with(axis, value);
            }
        }
        self.accesses_mut().for_each(|access| access.offset = access.offset.with(axis, value));
        let reduced = self.reduction.as_mut().map(|reduction| &mut reduction.axes);
        for axes in [&mut self.axes, &mut self.serial].into_iter().chain(reduced) {
            if let Some(position) = axes.iter().position(|&other| other == axis) {
                axes.splice(position..=position, new.iter().copied().filter(|new| new.extent > 1));
            }
        }
    }

    /// Replaces an axis by two, of which the inner has `extent`. That must divide the axis.
    pub(crate) fn split(&mut self, axis: Var, extent: i64) {
        let (outer, inner) = (self.new_axis(axis.extent / extent), self.new_axis(extent));
        self.replace_axis(axis, &(outer * extent + inner), &[outer, inner]);
    }

    /// Splits for as long as `split_of` asks for it.
    pub(crate) fn split_for(&mut self, split_of: impl Fn(&Self) -> Option<(Var, i64)>) {
        while let Some((axis, extent)) = split_of(self) {
            self.split(axis, extent);
        }
    }

    pub(crate) fn remove_quotients(&mut self) {
        self.split_for(|nest| nest.indices().find_map(Index::helpful_split));
    }

    /// Puts the reduced axes in the order in which the first operand walks through memory.
    pub(super) fn sort_reduced_axes(&mut self) {
        let first = self.reduced_loads().into_iter().next().cloned();
        if let (Some(first), Some(reduction)) = (first, &mut self.reduction) {
            first.offset.sort_by_stride(&mut reduction.axes);
        }
    }

    /// Merges neighbouring axes that every index treats as one.
    pub(crate) fn coalesce(&mut self) {
        self.merge_among(|nest| &nest.axes);
        self.coalesce_reduced();
    }

    pub(crate) fn coalesce_reduced(&mut self) {
        // Pairs have been counted off along the last reduced axis as it is.
        if self.pairs().is_none() {
            self.merge_among(Self::reduced_axes);
        }
    }

    fn merge_among(&mut self, axes: fn(&Self) -> &[Var]) {
        while let Some((outer, inner)) = self.mergeable(axes(self)) {
            let merged = self.new_axis(outer.extent * inner.extent);
            self.replace_axis(outer, &0.into(), &[]);
            self.replace_axis(inner, &merged.into(), &[merged]);
        }
    }

    /// Replaces some axes by one, whose position is divided to give theirs.
    pub(crate) fn flatten(&mut self, axes: &[Var]) -> Var {
        let flat = self.new_axis(volume(axes));
        let coordinates = Index::from(flat).coordinates(&extents(axes));
        for (position, (&axis, coordinate)) in axes.iter().zip(&coordinates).enumerate() {
            self.replace_axis(axis, coordinate, &[flat][..usize::from(position == 0)]);
        }
        flat
    }

    /// If the innermost axis of an elementwise nest fills only a part of a vector, merges it with
    /// the next. An operand that lacks one of the two then has a pattern that repeats in each vector.
    pub(crate) fn fill_vectors(&mut self, lanes: i64) {
        let ([.., outer, inner], None, []) = (&self.axes[..], &self.reduction, &self.serial[..])
        else {
            return;
        };
        let (outer, inner) = (*outer, *inner);
        let is_dense = |index: &Index| index.strides(outer, inner) == Some((inner.extent, 1));
        let is_near =
            |index: &Index| matches!(index.strides(outer, inner), Some((0, 0 | 1) | (1, 0)));
        if (lanes % inner.extent == 0 && inner.extent < lanes)
            && self.stores.iter().all(|store| is_dense(&store.to.offset))
            && self.indices().all(|it| !it.is_steered() && (is_dense(it) || is_near(it)))
        {
            self.flatten(&[outer, inner]);
        }
    }

    fn mergeable(&self, axes: &[Var]) -> Option<(Var, Var)> {
        axes.array_windows().map(|&[outer, inner]| (outer, inner)).find(|&(outer, inner)| {
            let as_one = |index: &Index| {
                index
                    .strides(outer, inner)
                    .is_some_and(|strides| strides.0 == strides.1 * inner.extent)
            };
            self.serial.contains(&outer) == self.serial.contains(&inner)
                && self.indices().all(as_one)
        })
    }
}
