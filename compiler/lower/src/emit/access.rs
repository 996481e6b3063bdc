//! Addresses and loads. How the lanes of an access lie in memory decides its instructions.

use super::function::{Emitter, emitted};
use super::terms::Point;
use crate::index::{Atom, Index, Name, Var};
use crate::memory::Access;
use crate::program::transposes_loads;
use firnc_base::{BinaryOp, ElementType};
use firnc_loops::{Address, Affine, Value, Vector};

/// Up to this stride, loading everything and picking lanes beats loading each lane.
const MAX_SHUFFLED_STRIDE: usize = 4;

/// An access, split into the part that all lanes share and the part that each adds.
pub(super) struct SplitAccess {
    pub first: Access,
    varying: Index,
}

impl SplitAccess {
    /// How far each of the first `active` lanes is from [`Self::first`], if data does not decide
    /// it.
    fn distances(&self, active: usize) -> Option<Vec<i64>> {
        let of_lane = |lane: i64| {
            let distance = self.distance(lane);
            distance.terms().is_empty().then(|| distance.constant())
        };
        match self.stride() {
            Some(stride) => Some((0..active as i64).map(|lane| lane * stride).collect()),
            None => (0..active as i64).map(of_lane).collect(),
        }
    }

    /// How far each lane is from the one before it, if that is the same for all.
    pub(super) fn stride(&self) -> Option<i64> {
        match self.varying.terms() {
            [(Atom::Var(Var { name: Name::Lane, .. }), stride)] => Some(*stride),
            _ => None,
        }
    }

    /// Whether each of its lanes is `distance` elements before that of `other`.
    pub(super) fn is_before(&self, other: &Self, distance: usize) -> bool {
        self.varying == other.varying && self.at(distance as i64) == other.first
    }

    /// The place `distance` elements past the first lane's.
    pub(super) fn at(&self, distance: impl Into<Index>) -> Access {
        Access { buffer: self.first.buffer, offset: self.first.offset.clone() + distance }
    }

    /// The place of one lane, if data does not steer it.
    pub(super) fn lane(&self, lane: usize) -> Access {
        self.at(self.distance(lane as i64))
    }

    fn distance(&self, lane: i64) -> Index {
        self.varying.substitute(&mut |var| (var.name == Name::Lane).then(|| lane.into()))
    }
}

/// Indices.
impl Emitter<'_> {
    /// An index in terms of emitted values and the lane.
    fn resolve(&mut self, index: &Index, point: &Point) -> Index {
        let index_type = self.builder.index_type().element;
        point.bind(index).substitute(&mut |var| {
            let Name::Data(term) = var.name else { return None };
            let value = point.value(term);
            let is_scalar = self.builder.vector(value).lanes == 1;
            Some(emitted(
                if is_scalar { self.builder.convert(value, index_type) } else { value },
                var.extent,
            ))
        })
    }

    /// The part of a resolved index that differs between lanes, and the rest.
    fn split_lanes(&self, index: &Index) -> (Index, Index) {
        index.partition(|atom, _| {
            atom.any_var(&mut |var| match var.name {
                Name::Emitted(value) => self.builder.vector(value).lanes > 1,
                name => name == Name::Lane,
            })
        })
    }

    pub(super) fn affine(&mut self, index: &Index) -> Affine {
        let term = |(atom, factor): &(Atom, i64)| {
            let value = match atom {
                Atom::Var(Var { name: Name::Emitted(value), .. }) => *value,
                Atom::Var(var) => self.shared[&var.name],
                Atom::Quotient(dividend, divisor) => {
                    let dividend = self.scalar(dividend);
                    self.divide(dividend, *divisor)
                }
            };
            (value, *factor)
        };
        Affine { terms: index.terms().iter().map(term).collect(), constant: index.constant() }
    }

    pub(super) fn scalar(&mut self, index: &Index) -> Value {
        let sum = self.affine(index);
        self.builder.affine(sum)
    }

    /// Unsigned division is cheaper, and dividends are never negative.
    fn divide(&mut self, dividend: Value, divisor: i64) -> Value {
        let signed = self.builder.vector(dividend).element;
        let dividend = self.builder.bitcast(dividend, signed.unsigned());
        let divisor = self.builder.integer(self.builder.vector(dividend), divisor);
        let quotient = self.builder.binary(BinaryOp::Divide, dividend, divisor);
        self.builder.bitcast(quotient, signed)
    }

    /// A resolved index as a vector of the narrowest integers that hold it, or as a scalar.
    fn vector(&mut self, index: &Index, lanes: usize) -> Value {
        let (varying, uniform) = self.split_lanes(index);
        if varying.terms().is_empty() {
            return self.scalar(&uniform);
        }
        let (least, greatest) = index.range();
        let is_narrow = i32::try_from(least.abs().max(greatest)).is_ok();
        let ty = Vector::new(if is_narrow { ElementType::S32 } else { ElementType::S64 }, lanes);
        let uniform = self.scalar(&uniform);
        let uniform = self.builder.convert(uniform, ty.element);
        let mut sum = self.builder.splat(uniform, lanes);
        for (atom, factor) in varying.terms() {
            let value = match atom {
                Atom::Var(Var { name: Name::Emitted(value), .. }) => *value,
                Atom::Var(_) => self.builder.literal(ty, 0..lanes as u64),
                Atom::Quotient(dividend, divisor) => {
                    let dividend = self.vector(dividend, lanes);
                    self.divide(dividend, *divisor)
                }
            };
            let (value, factor) =
                (self.builder.convert(value, ty.element), self.builder.integer(ty, *factor));
            let term = self.builder.binary(BinaryOp::Multiply, value, factor);
            sum = self.builder.binary(BinaryOp::Add, sum, term);
        }
        sum
    }

    pub(super) fn position(&mut self, index: &Index, point: &Point) -> Value {
        let index = self.resolve(index, point);
        self.vector(&index, point.lanes)
    }

    /// The address of an access that is resolved, and the same in all lanes.
    pub(super) fn address(&mut self, access: &Access) -> Address {
        let (buffer, start) = self.handles[&access.buffer];
        Address { buffer, offset: self.affine(&(access.offset.clone() - start)) }
    }

    pub(super) fn lanes(&mut self, access: &Access, point: &Point) -> SplitAccess {
        let offset = self.resolve(&access.offset, point);
        let (varying, offset) = self.split_lanes(&offset);
        SplitAccess { first: Access { buffer: access.buffer, offset }, varying }
    }
}

/// Loads.
impl Emitter<'_> {
    pub(super) fn load(&mut self, access: &Access, point: &Point) -> Value {
        let place = self.lanes(access, point);
        let key = |place: &SplitAccess, distance: i64| {
            (access.buffer, place.at(distance).offset + place.varying.clone(), point.lanes)
        };
        if let Some(&value) = self.loaded.get(&key(&place, 0)) {
            return value;
        }
        let (lanes, active) = (point.lanes, point.active);
        let rows = point.rows.filter(|&(axis, rows)| {
            let is_plain = !access.offset.is_steered();
            let is_enough = transposes_loads(rows as i64, active as i64);
            is_plain && access.offset.stride(axis) == Some(1) && is_enough && rows <= lanes
        });
        let value = if place.varying.terms().is_empty() {
            self.load_run(&place.first, 1, 1)
        } else if place.stride() == Some(1) {
            self.load_run(&place.first, lanes, active)
        } else if let Some(mut distances) = place.distances(active) {
            distances.resize(lanes, distances[active - 1]);
            match rows {
                Some((_, rows)) => {
                    let side = rows.next_power_of_two();
                    let runs = distances.iter().map(|&at| self.load_run(&place.at(at), side, rows));
                    let runs = Vec::from_iter(runs);
                    let block = self.transpose_runs(&runs);
                    self.loaded.extend((0..rows).map(|row| (key(&place, row as i64), block[row])));
                    block[0]
                }
                None => self.pick(&place, &distances, active),
            }
        } else {
            let (from, offsets) = (self.address(&place.first), self.vector(&place.varying, lanes));
            let mask = self.builder.first_lanes(lanes, active);
            self.builder.gather(from, offsets, mask)
        };
        self.loaded.insert(key(&place, 0), value);
        value
    }

    /// Loads elements at known distances: by whole vectors if they are close, or else one by one.
    fn pick(&mut self, place: &SplitAccess, distances: &[i64], active: usize) -> Value {
        let (least, greatest) =
            distances.iter().fold((i64::MAX, i64::MIN), |a, &b| (a.0.min(b), a.1.max(b)));
        let span = (greatest - least + 1) as usize;
        if span > MAX_SHUFFLED_STRIDE * active {
            let scalars = distances[..active].iter().map(|&at| self.load_run(&place.at(at), 1, 1));
            let scalars: Vec<_> = scalars.collect();
            return self
                .builder
                .shuffle(&scalars, (0..distances.len()).map(|lane| lane.min(active - 1)));
        }
        let width = span.next_power_of_two().min(distances.len());
        let piece = |start: usize| {
            self.load_run(&place.at(least + start as i64), width, width.min(span - start))
        };
        let pieces: Vec<_> = (0..span).step_by(width).map(piece).collect();
        // Spare lanes carry on a pattern that repeats, which keeps it a plain broadcast.
        let position = |lane: usize| {
            (distances[if lane < active { lane } else { lane % span.min(active) }] - least) as usize
        };
        self.builder.shuffle(&pieces, (0..distances.len()).map(position))
    }

    /// Loads `active` consecutive elements into the first of `lanes`.
    pub(super) fn load_run(&mut self, first: &Access, lanes: usize, active: usize) -> Value {
        // Reading on into a constant is harmless, and spares the mask.
        let has_room = |count: usize| first.offset.range().1 + lanes as i64 <= count as i64;
        let is_whole =
            self.buffers.constant(first.buffer).is_some_and(|data| has_room(data.shape().count()));
        let mask = self.builder.first_lanes(lanes, if is_whole { lanes } else { active });
        let from = self.address(first);
        self.builder.load(from, lanes, mask)
    }
}
