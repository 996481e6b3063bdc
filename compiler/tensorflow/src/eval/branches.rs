//! Conditionals whose selector is known only at run time.

use super::Importer;
use super::resources::State;
use crate::item::{Item, ResourceId};
use crate::limits::are_same;
use firnc_base::{Result, ensure};
use firnc_hlo::{Tensor, Traced};
use std::collections::BTreeSet;

/// The most branches in a conditional and those around it. Each is traced inside the one before,
/// so this bounds the depth of the stack.
const MAX_BRANCHES: usize = 256;

/// One value as the branches leave it.
pub(super) struct Join<'a> {
    /// What the branches have in common. The leaves that `differs` marks are to be replaced.
    form: Item<'a>,
    differs: Vec<bool>,
    /// The leaves that differ, for each branch.
    pub(super) leaves: Vec<Vec<Tensor<'a>>>,
}

impl<'a> Join<'a> {
    /// Values that have no common form are an error only if they are used.
    pub(super) fn new(items: &[Item<'a>]) -> Self {
        Self::conforming(items).unwrap_or_else(|error| Self {
            form: error.at("the branches of a conditional disagree").into(),
            differs: Vec::new(),
            leaves: vec![Vec::new(); items.len()],
        })
    }

    fn conforming(items: &[Item<'a>]) -> Result<Self> {
        let form = items.iter().skip(1).try_fold(items[0].clone(), |all, one| all.conform(one))?;
        let leaves = items.iter().map(|item| Ok(item.conform(&form)?.leaves()));
        let leaves = leaves.collect::<Result<Vec<_>>>()?;
        let differs = |(position, &leaf): (usize, &Tensor)| {
            leaves.iter().any(|other| !are_same(leaf, other[position]))
        };
        let differs: Vec<_> = form.leaves().iter().enumerate().map(differs).collect();
        let leaves = leaves.into_iter().map(|leaves| marked(leaves, &differs).collect()).collect();
        Ok(Self { form, differs, leaves })
    }

    pub(super) fn finish(&self, joined: &mut impl Iterator<Item = Tensor<'a>>) -> Item<'a> {
        replace_marked(&self.form, &self.differs, joined)
    }
}

pub(super) fn marked<'a>(
    leaves: Vec<Tensor<'a>>,
    marks: &[bool],
) -> impl Iterator<Item = Tensor<'a>> {
    leaves.into_iter().zip(marks).filter_map(|(leaf, is_marked)| is_marked.then_some(leaf))
}

pub(super) fn replace_marked<'a>(
    item: &Item<'a>,
    marks: &[bool],
    replacements: &mut impl Iterator<Item = Tensor<'a>>,
) -> Item<'a> {
    let mut marks = marks.iter();
    item.map_leaves(&mut |leaf| {
        marks.next().and_then(|is_marked| is_marked.then(|| replacements.next())?).unwrap_or(leaf)
    })
}

struct Branches<'a, 'r> {
    importer: &'a Importer<'a>,
    count: usize,
    run: &'r mut dyn FnMut(usize) -> Result<Vec<Item<'a>>>,
    before: State<'a>,
    outcomes: Vec<(Vec<Item<'a>>, State<'a>)>,
    results: Vec<Join<'a>>,
    resources: Vec<(ResourceId, Join<'a>)>,
    /// The last branch comes first.
    traced: Vec<Traced<'a>>,
}

impl<'a> Branches<'a, '_> {
    /// What a branch must give is known only when all have run, so each stays open until then.
    fn trace_from(&mut self, branch: usize) -> Result<()> {
        if branch == self.count {
            self.join();
            return Ok(());
        }
        let importer = self.importer;
        let traced = importer.tracer.trace(&[], |_| {
            self.outcomes.push(importer.changes(&self.before, || (self.run)(branch))?);
            self.trace_from(branch + 1)?;
            let joins = self.results.iter().chain(self.resources.iter().map(|(_, join)| join));
            Ok(joins.flat_map(|join| join.leaves[branch].clone()).collect())
        })?;
        self.traced.push(traced);
        Ok(())
    }

    fn join(&mut self) {
        let outcomes = || self.outcomes.iter();
        let count = outcomes().map(|(results, _)| results.len()).max().unwrap_or(0);
        let result = |position| {
            let of = |(results, _): &(Vec<_>, _)| results.get(position).cloned();
            Join::new(&Vec::from_iter(outcomes().map(|each| of(each).unwrap_or(Item::Dead))))
        };
        let resource = |id| {
            let unchanged = self.importer.read_in(&self.before, id);
            let items = outcomes().map(|(_, changed)| changed.get(&id).unwrap_or(&unchanged));
            (id, Join::new(&Vec::from_iter(items.cloned())))
        };
        let changed = BTreeSet::from_iter(outcomes().flat_map(|(_, changed)| changed.keys()));
        self.resources = changed.into_iter().copied().map(resource).collect();
        self.results = (0..count).map(result).collect();
    }
}

impl<'a> Importer<'a> {
    /// Runs the one of `count` branches that `selector` picks, as [`firnc_hlo::Tracer::case`] does.
    /// Results that a branch leaves out have any value after it.
    pub(crate) fn branch(
        &'a self,
        selector: Tensor<'a>,
        count: usize,
        run: &mut dyn FnMut(usize) -> Result<Vec<Item<'a>>>,
    ) -> Result<Vec<Item<'a>>> {
        let open = self.open_branches.get();
        ensure!(open + count <= MAX_BRANCHES, "it is past the limit of {MAX_BRANCHES} branches");
        let mut branches = Branches {
            importer: self,
            count,
            run,
            before: self.state(),
            outcomes: Vec::new(),
            results: Vec::new(),
            resources: Vec::new(),
            traced: Vec::new(),
        };
        self.open_branches.set(open + count);
        let outcome = branches.trace_from(0);
        self.open_branches.set(open);
        outcome?;

        let Branches { before: mut state, results, resources, mut traced, .. } = branches;
        traced.reverse();
        let joined = &mut self.tracer.case(selector, &traced)?.into_iter();
        let results = results.iter().map(|join| join.finish(joined)).collect();
        state.extend(resources.iter().map(|(id, join)| (*id, join.finish(joined))));
        self.set_state(state);
        Ok(results)
    }
}
