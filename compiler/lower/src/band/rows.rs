//! Which rows of which buffers a nest touches as it moves along its axes.
//!
//! A buffer's levels are its dimensions of more than one element. Its rows at a level are the
//! coordinates along that dimension.

use crate::index::{Atom, Index, Name, Var};
use crate::memory::{Access, BufferId, Buffers, levels};
use crate::nest::{Nest, volume};
use firnc_base::Target;

/// Batch, head and row are as deep as bands go.
pub(super) const LEVELS: usize = 3;
/// Stands for a buffer's last level, which is where channels are.
pub(super) const CHANNELS: usize = LEVELS;

/// All that banding needs to know of a nest.
pub(super) struct Summary {
    pub axes: Vec<Var>,
    pub touches: Vec<Touch>,
    /// All that it touches.
    pub bytes: i64,
    /// A rough time for its arithmetic.
    pub cycles: f64,
}

/// All the reads, or all the writes, of one buffer.
pub(super) struct Touch {
    pub buffer: BufferId,
    pub writes: bool,
    pub is_constant: bool,
    /// Whether each element is read many times over, by a reduction.
    pub reused: bool,
    pub bytes: i64,
    pub dependencies: Vec<Var>,
    /// By level; `None` where they follow no simple rule.
    pub rows: [Option<Rows>; LEVELS + 1],
}

/// Where `axis` is `i`, the rows from `step * i + low` to `step * i + high`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Rows {
    pub axis: Option<Var>,
    pub step: i64,
    pub low: i64,
    pub high: i64,
}

/// An access's row at each level.
pub(super) fn coordinates(access: &Access, buffers: &Buffers) -> Vec<Index> {
    access.offset.coordinates(&levels(&buffers[access.buffer].shape))
}

impl Summary {
    /// First splits axes that run over several levels of a buffer.
    pub(super) fn of(nest: &mut Nest, buffers: &Buffers, target: &Target) -> Self {
        nest.split_for(|nest| {
            let passed_on = nest.accesses().filter(|access| buffers.is_temporary(access.buffer));
            let mut rows =
                passed_on.flat_map(|access| coordinates(access, buffers).into_iter().take(1));
            // A contraction's tiles need its innermost axis whole, whatever panels it reads.
            let is_kept = |axis: &Var| nest.reduction.is_some() && Some(axis) == nest.axes.last();
            rows.find_map(|row| row.helpful_split().filter(|split| !is_kept(&split.0)))
        });
        let (body, mut touches) = (nest.body(), Vec::<Touch>::new());
        let loads = nest.loads().map(|(id, access)| (access, false, body.contains(&id)));
        for (access, writes, reused) in
            loads.chain(nest.stores.iter().map(|s| (&s.to, true, false)))
        {
            let touch = Touch::new(nest, access, writes, reused, buffers);
            match touches.iter_mut().find(|t| (t.buffer, t.writes) == (touch.buffer, writes)) {
                Some(known) => known.absorb(touch, buffers),
                None => touches.push(touch),
            }
        }
        Self {
            axes: nest.axes.clone(),
            bytes: touches.iter().map(|touch| touch.bytes).sum(),
            cycles: nest.flops() as f64 / target.flops_per_cycle() as f64,
            touches,
        }
    }

    /// Where among its touches it writes a buffer, or else reads it.
    pub(super) fn find(&self, buffer: BufferId, writes: bool) -> Option<usize> {
        self.touches.iter().position(|it| (it.buffer, it.writes) == (buffer, writes))
    }
}

impl Touch {
    fn new(nest: &Nest, access: &Access, writes: bool, reused: bool, buffers: &Buffers) -> Self {
        let shape = &buffers[access.buffer].shape;
        let mut dependencies = crate::program::distinct(nest.dependencies(&access.offset));
        dependencies.retain(|var| matches!(var.name, Name::Axis(_)));
        let count = volume(&dependencies).min(shape.count() as i64);
        let coordinates = match buffers.constant(access.buffer) {
            Some(_) => Vec::new(),
            None => coordinates(access, buffers),
        };
        let row =
            |level| if level == CHANNELS { coordinates.last() } else { coordinates.get(level) };
        let rows = std::array::from_fn(|level| Rows::of(row(level)?, &nest.axes));
        let bytes = count * shape.element.bytes() as i64;
        Self {
            buffer: access.buffer,
            is_constant: buffers.constant(access.buffer).is_some(),
            writes,
            reused,
            bytes,
            dependencies,
            rows,
        }
    }

    fn absorb(&mut self, other: Self, buffers: &Buffers) {
        self.bytes = (self.bytes + other.bytes).min(buffers[self.buffer].shape.bytes() as i64);
        self.dependencies =
            crate::program::distinct([&self.dependencies[..], &other.dependencies].concat());
        for (rows, other) in self.rows.iter_mut().zip(other.rows) {
            let alike = rows.zip(other).filter(|(a, b)| (a.axis, a.step) == (b.axis, b.step));
            *rows =
                alike.map(|(a, b)| Rows { low: a.low.min(b.low), high: a.high.max(b.high), ..a });
        }
    }
}

impl Rows {
    fn of(row: &Index, axes: &[Var]) -> Option<Self> {
        let is_plain = |atom: &Atom| matches!(atom, Atom::Var(Var { name: Name::Axis(_), .. }));
        if !row.terms().iter().all(|(atom, factor)| is_plain(atom) && *factor > 0) {
            return None;
        }
        let moving = axes.iter().rev().filter(|&&axis| row.mentions(axis));
        let axis = moving.max_by_key(|&&axis| row.stride(axis)).copied();
        let (low, high) = axis.map_or(row.range(), |axis| row.with(axis, &0.into()).range());
        Some(Self { axis, step: axis.and_then(|axis| row.stride(axis)).unwrap_or(1), low, high })
    }
}
