//! Where a product's rows are scaled: just before it, in its band if it has one.

use super::columns::{ScaledWeights, Weights};
use super::rows::{self, Home};
use super::{Product, pays};
use crate::band;
use crate::index::{Index, Name, Var, div_ceil};
use crate::memory::{Access, BufferId, Buffers, Storage, View, coordinates};
use crate::nest::{Nest, volume};
use crate::program::{Band, Body, Phase, Program, Slider, count_users, kernels_mut};
use firnc_base::{ElementType::F32, Shape, Target};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::mem::take;

/// The least rows in a step of a band that is made for a product.
const BLOCK_ROWS: i64 = 28;

struct Scaler<'a> {
    weights: &'a ScaledWeights,
    buffers: &'a mut Buffers,
    target: &'a Target,
    threads: i64,
    /// How many phases and other steps use each buffer.
    users: FxHashMap<BufferId, usize>,
    /// The phases of the kernel so far.
    phases: Vec<Phase>,
}

pub(crate) fn scale_rows(
    program: &mut Program,
    weights: &ScaledWeights,
    target: &Target,
    threads: usize,
) {
    if weights.is_empty() || !target.spare_adders {
        return;
    }
    let (users, buffers) = (count_users(&program.steps), &mut program.buffers);
    let mut scaler =
        Scaler { weights, buffers, target, threads: threads as i64, users, phases: Vec::new() };
    for kernel in kernels_mut(&mut program.steps) {
        for phase in take(&mut kernel.phases) {
            let phase = match phase {
                Phase::Nest(nest) => scaler.alone(nest),
                Phase::Band(band) => Phase::Band(scaler.band(band)),
                other => other,
            };
            scaler.phases.push(phase);
        }
        kernel.phases = take(&mut scaler.phases);
    }
}

impl<'a> Scaler<'a> {
    fn product(&self, nest: &Nest) -> Option<(Product, &'a Weights)> {
        let product = Product::of(nest, |it| self.weights.contains_key(&it.buffer))?;
        let weights = &self.weights[&nest.load(product.w).buffer];
        (product.has_rows(self.target)
            && pays(weights.dims, self.target)
            && product.steps.last()?.extent == weights.run)
            .then_some((product, weights))
    }

    /// If the rows would leave the cache and the weights stay in it, they go a block at a time.
    fn alone(&mut self, mut nest: Nest) -> Phase {
        let Some((product, weights)) = self.product(&nest) else { return Phase::Nest(nest) };
        let (first, rows, cache) = (product.rows[0], volume(&product.rows), self.target.l2_bytes);
        if product.row_bytes() > cache / 4
            && weights.bytes() <= cache / 2
            && rows >= self.threads.max(2) * BLOCK_ROWS
        {
            let least = div_ceil(BLOCK_ROWS * first.extent, rows);
            return Phase::Band(self.band(band::in_blocks(nest, first, least)));
        }
        self.before(&mut nest, &product, weights);
        Phase::Nest(nest)
    }

    /// Scaled windows take more room than their image, which pays only within the cache.
    fn has_room(&self, product: &Product, weights: &Weights) -> bool {
        !weights.rows_overlap || product.row_bytes() <= self.target.l2_bytes / 2
    }

    /// Scales all the rows in phases of their own.
    fn before(&mut self, nest: &mut Nest, product: &Product, weights: &Weights) {
        if !self.has_room(product, weights) {
            return;
        }
        let x = nest.load(product.x).buffer;
        let is_worth_reusing = self.users[&x] == 2
            && self.buffers.is_temporary(x)
            && self.buffers[x].shape.bytes() > self.target.l2_bytes / 4;
        let home = if is_worth_reusing { Home::Dense } else { Home::Spread };
        let allocate = |buffers: &mut Buffers, axes: &[Var], dims| {
            buffers.add_temporary(Shape::new(F32, dims)).at(&coordinates(axes))
        };
        let nests = rows::prepare(nest, product, weights, home, self.buffers, allocate);
        self.phases.extend(nests.map(Phase::Nest));
    }

    fn band(&mut self, mut band: Band) -> Band {
        let locals = &mut band.locals;
        match &mut band.body {
            Body::Blocks { nests, last } => {
                for list in [nests, last] {
                    let uses = Uses::of(list.iter(), locals);
                    for mut nest in take(list) {
                        list.extend(self.inside(&mut nest, &uses, (0.into(), 1), locals));
                        list.push(nest);
                    }
                }
            }
            Body::Sliding(sliders) => {
                let uses = Uses::of(sliders.iter().map(|slider| &slider.nest), locals);
                for Slider { mut nest, row, span } in take(sliders) {
                    let rows = span.end - span.first;
                    let slot = (Index::from(row).remainder(rows), rows as usize);
                    let nests = self.inside(&mut nest, &uses, slot, locals).into_iter();
                    sliders.extend(nests.chain([nest]).map(|nest| Slider { nest, row, span }));
                }
            }
        }
        band
    }

    /// The nests to put before one of a band. A sliding nest runs several times in a step, each
    /// time with its own `slot` among `slots`.
    fn inside(
        &mut self,
        nest: &mut Nest,
        uses: &Uses,
        (slot, slots): (Index, usize),
        locals: &mut Vec<BufferId>,
    ) -> Vec<Nest> {
        let Some((product, weights)) = self.product(nest) else { return Vec::new() };
        let [x, w] = [product.x, product.w].map(|id| nest.load(id));
        let moves = |it: &Access| it.offset.any_var(&mut |var| matches!(var.name, Name::Shared(_)));
        // In a band that goes by columns, every step has the same rows.
        if moves(w) && !moves(x) && !uses.written.contains(&x.buffer) {
            self.before(nest, &product, weights);
            return Vec::new();
        }
        let home = if uses.read_once.contains(&x.buffer) && !weights.rows_overlap {
            Home::InPlace
        } else {
            Home::Spread
        };
        let allocate = |buffers: &mut Buffers, axes: &[Var], dims| {
            let dims = [vec![slots], dims].concat();
            let local = buffers.add(Shape::new(F32, &*dims), Storage::Local);
            locals.push(local);
            View::dense(local, &dims).at(&[vec![slot.clone()], coordinates(axes)].concat())
        };
        match pays(product.dims(), self.target) && self.has_room(&product, weights) {
            true => rows::prepare(nest, &product, weights, home, self.buffers, allocate).into(),
            false => Vec::new(),
        }
    }
}

/// What the nests of one step of a band do with its buffers.
struct Uses {
    written: Vec<BufferId>,
    /// The band's own buffers that only one load reads.
    read_once: Vec<BufferId>,
}

impl Uses {
    fn of<'a>(nests: impl Iterator<Item = &'a Nest> + Clone, locals: &[BufferId]) -> Self {
        let stores = nests.clone().flat_map(|nest| &nest.stores);
        let reads = nests.flat_map(Nest::loads).map(|(_, load)| load.buffer).counts();
        Self {
            written: stores.map(|store| store.to.buffer).collect(),
            read_once: locals.iter().copied().filter(|it| reads.get(it) == Some(&1)).collect(),
        }
    }
}
