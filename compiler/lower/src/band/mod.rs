//! Bands: consecutive nests that run in step, a few rows at a time, so that what passes between
//! them stays in the cache and never exists whole.
//!
//! This one mechanism is row fusion (softmax, layer norm), attention by heads, fused Winograd and
//! depth-first chains of convolutions, by rows or by channels. Where a nest needs rows beyond its
//! own, as a window does, its producers run ahead of it and write to a ring of rows.

mod chain;
mod cut;
mod gain;
mod link;
mod rows;
mod span;

use crate::index::{Var, div_ceil};
use crate::memory::{BufferId, Buffers};
use crate::nest::Nest;
use crate::program::{Band, Kernel, Phase, Program, Span, Step, count_users};
use chain::Chain;
use cut::Cut;
use firnc_base::Target;
use itertools::Itertools;
use rows::Summary;
use rustc_hash::FxHashMap;

/// Bounds the search. The borders of a pad are four nests, and a Winograd convolution is three.
const MAX_NESTS: usize = 28;

struct Bander<'a> {
    buffers: &'a mut Buffers,
    target: &'a Target,
    threads: usize,
    /// How many phases and other steps use each buffer.
    users: FxHashMap<BufferId, usize>,
}

/// Some consecutive phases: one alone, or a band and the nests that go ahead of it.
struct Piece {
    length: usize,
    cut: Option<Cut>,
    /// The positions in the piece of those that are in no band.
    outside: Vec<usize>,
}

/// Joins phases into bands wherever that gains, and kernels that then share one.
pub(crate) fn form(program: &mut Program, target: &Target, threads: usize) {
    let users = count_users(&program.steps);
    Bander { buffers: &mut program.buffers, target, threads, users }.block(&mut program.steps);
}

/// A band of one nest, each step of which has at least `least` steps of `axis`.
pub(crate) fn in_blocks(nest: Nest, axis: Var, least: i64) -> Band {
    let rate = (least..2 * least).find(|rate| axis.extent % rate == 0).unwrap_or(least);
    let (axes, spans) = (vec![vec![Some(axis)]], vec![Span::own(rate)]);
    let cut = Cut { level: 0, axes, spans, links: Vec::new(), steps: div_ceil(axis.extent, rate) };
    cut.apply(vec![nest], &mut Buffers::default())
}

impl Bander<'_> {
    fn block(&mut self, steps: &mut Vec<Step>) {
        let mut run = Vec::new();
        for mut step in std::mem::take(steps) {
            if let Step::Run(kernel) = step {
                run.push(kernel);
                continue;
            }
            steps.extend(self.kernels(std::mem::take(&mut run)).into_iter().map(Step::Run));
            step.blocks_mut().into_iter().for_each(|block| self.block(block));
            steps.push(step);
        }
        steps.extend(self.kernels(run).into_iter().map(Step::Run));
    }

    fn kernels(&mut self, mut old: Vec<Kernel>) -> Vec<Kernel> {
        let (mut owners, mut phases) = (Vec::new(), Vec::new());
        for (owner, kernel) in old.iter_mut().enumerate() {
            owners.extend(kernel.phases.iter().map(|_| owner));
            phases.append(&mut kernel.phases);
        }
        let summarise = |phase: &mut Phase| match phase {
            Phase::Nest(nest) if nest.serial.is_empty() => {
                Some(Summary::of(nest, self.buffers, self.target))
            }
            _ => None,
        };
        let summaries: Vec<_> = phases.iter_mut().map(summarise).collect();

        let (mut kernels, mut phases) = (Vec::<Kernel>::new(), phases.into_iter());
        let (mut start, mut next_owner) = (0, 0);
        for Piece { length, cut, outside } in self.partition(&summaries, &owners) {
            if owners[start] >= next_owner {
                next_owner = owners[start];
                kernels.push(Kernel::new(old[next_owner].path.clone()));
            }
            let kernel = kernels.last_mut().expect("the first phase starts a kernel");
            start += length;
            let members = &old[next_owner..owners[start - 1] + 1];
            kernel.insts.extend(members.iter().flat_map(|member| &member.insts));
            kernel.has_tiles |= members.iter().any(|member| member.has_tiles);
            next_owner += members.len();
            let mut nests = Vec::new();
            for (position, phase) in phases.by_ref().take(length).enumerate() {
                match outside.contains(&position) {
                    true => kernel.phases.push(phase),
                    false => nests.extend(phase.into_nest()),
                }
            }
            kernel.phases.extend(cut.map(|cut| Phase::Band(cut.apply(nests, self.buffers))));
        }
        kernels
    }

    /// The pieces with the greatest gain in all.
    fn partition(&self, summaries: &[Option<Summary>], owners: &[usize]) -> Vec<Piece> {
        // For each start: the gain from there on, and the first piece.
        let alone = || Piece { length: 1, cut: None, outside: vec![0] };
        let mut best = Vec::new();
        best.resize_with(summaries.len() + 1, || (0.0, alone()));
        for start in (0..summaries.len()).rev() {
            best[start].0 = best[start + 1].0;
            let following = summaries[start..].iter().take(MAX_NESTS);
            let nests: Vec<_> = following.map_while(Option::as_ref).collect();
            if nests.iter().take(2).all(|nest| nest.bytes <= self.target.l1_bytes as i64) {
                continue;
            }
            // A band that shared a kernel at both ends would chain kernels, and their buffers'
            // lives.
            let is_inside = |position: usize| {
                position > 0 && owners.get(position) == Some(&owners[position - 1])
            };
            let chains_kernels =
                |end: usize| is_inside(start) && is_inside(end) && owners[start] != owners[end];
            for length in (2..=nests.len()).filter(|length| !chains_kernels(start + length)) {
                let nests = &nests[..length];
                let early =
                    Vec::from_iter((1..length - 1).filter(|&at| self.can_go_ahead(nests, at)));
                for ahead in [Vec::new(), early].into_iter().dedup() {
                    if let Some((gain, cut)) = self.best_cut(nests, &ahead)
                        && gain + best[start + length].0 > best[start].0
                    {
                        let piece = Piece { length, cut: Some(cut), outside: ahead };
                        best[start] = (gain + best[start + length].0, piece);
                    }
                }
            }
        }
        let (mut pieces, mut start) = (Vec::new(), 0);
        while start < summaries.len() {
            pieces.push(std::mem::replace(&mut best[start].1, alone()));
            start += pieces[pieces.len() - 1].length;
        }
        pieces
    }

    /// Whether a nest only prepares an operand for the next, with no reduction and from nothing that
    /// those before it write. Such is the packing of attention's values, after its softmax.
    fn can_go_ahead(&self, nests: &[&Summary], at: usize) -> bool {
        let is_written_before =
            |buffer| nests[..at].iter().any(|nest| nest.find(buffer, true).is_some());
        nests[at].touches.iter().all(|touch| match touch.writes {
            true => {
                self.buffers.is_temporary(touch.buffer)
                    && self.users[&touch.buffer] == 2
                    && nests[at + 1].find(touch.buffer, false).is_some()
            }
            false => !touch.reused && !is_written_before(touch.buffer),
        })
    }

    /// The best way to cut the nests that do not go `ahead`, and its gain.
    fn best_cut(&self, nests: &[&Summary], ahead: &[usize]) -> Option<(f64, Cut)> {
        let kept = (0..nests.len()).filter(|at| !ahead.contains(at));
        let nests = Vec::from_iter(kept.map(|at| nests[at]));
        let chains = Chain::all(&nests, self.buffers, &self.users);
        let rate = |cut| Some((gain::of(&cut, &nests, self.target, self.threads)?, cut));
        let rated = chains.iter().flat_map(Chain::cuts).filter_map(rate);
        rated.reduce(|best, next| if next.0 > best.0 { next } else { best })
    }
}
