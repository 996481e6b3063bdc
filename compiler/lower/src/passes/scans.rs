//! Splits a long, lone scan into blocks.
//!
//! Each step of a scan waits for the one before, so it is only fast when several run side by side.
//! The blocks are scanned like that, and each then takes in the total of all blocks before it.

use crate::classes::{Scan, identity, scan};
use firnc_base::{BinaryOp, Result};
use firnc_hlo::{Builder, Computation, Op, PadDim, Rebuild, Region, SliceDim, Value, WindowDim};

const BLOCKS: usize = 24;
const LEAST_LENGTH: usize = 16 * BLOCKS;
/// With this many scans side by side, the core is busy as it is.
const ENOUGH_SCANS: usize = 4;

pub(super) fn run(old: &Computation) -> Result<Computation> {
    let mut rebuild = Rebuild::new(old);
    for inst in old.insts() {
        let (shape, regions) = (old[inst].shapes.first(), old[inst].op.regions());
        let lone = scan(&old[inst]).zip(shape).filter(|(Scan { dim, .. }, shape)| {
            shape.dims[*dim] >= LEAST_LENGTH && shape.count() < ENOUGH_SCANS * shape.dims[*dim]
        });
        match lone.and_then(|(scan, _)| {
            Some((scan, regions[0].as_binary().filter(|op| op.is_associative())?))
        }) {
            Some((scan, op)) => {
                rebuild.on_behalf_of(inst);
                let operands = rebuild.map(&old[inst].operands);
                let mut blocked =
                    Blocked { builder: &mut rebuild.new, scan, op, reducer: regions[0] };
                let result = blocked.scan(operands[0], operands[1])?;
                rebuild.define([inst.value(0)], vec![result]);
            }
            None => rebuild.keep(inst, run)?,
        }
    }
    Ok(rebuild.finish())
}

struct Blocked<'a> {
    builder: &'a mut Builder,
    scan: Scan,
    op: BinaryOp,
    reducer: &'a Region,
}

impl Blocked<'_> {
    fn push(&mut self, op: Op, operands: &[Value]) -> Result<Value> {
        Ok(self.builder.push(op, operands)?.value(0))
    }

    fn scan(&mut self, array: Value, initial: Value) -> Result<Value> {
        let (Scan { dim, backwards }, shape) = (self.scan, self.builder.shape(array).clone());
        let (length, block) = (shape.dims[dim], shape.dims[dim].div_ceil(BLOCKS));
        let nothing = self.builder.constant(identity(self.op, shape.element));
        let padded = self.pad(array, nothing, 0, BLOCKS * block - length)?;
        let (flat, mut dims) = (self.builder.shape(padded).dims.clone(), shape.dims);
        dims.splice(dim..=dim, [BLOCKS, block]);
        let blocks = self.push(Op::Reshape { dims: dims.clone() }, &[padded])?;

        let totals = self.push(
            Op::Reduce { dims: vec![dim + 1], reducer: self.reducer.clone() },
            &[blocks, nothing],
        )?;
        let (before, after) = if backwards { (0, 1) } else { (1, 0) };
        let shifted = self.pad(totals, initial, before, after)?;
        let shifted = self.slice(shifted, after, BLOCKS)?;
        let starts = self.along(shifted, nothing, dim)?;
        let mapping = (0..dims.len()).filter(|&other| other != dim + 1).collect();
        let starts = self.push(Op::Broadcast { dims, mapping }, &[starts])?;

        let within = self.along(blocks, nothing, dim + 1)?;
        let whole = self.push(Op::Binary(self.op), &[starts, within])?;
        let whole = self.push(Op::Reshape { dims: flat }, &[whole])?;
        self.slice(whole, 0, length)
    }

    /// A plain scan.
    fn along(&mut self, array: Value, initial: Value, dim: usize) -> Result<Value> {
        let dims = &self.builder.shape(array).dims;
        let (mut window, reach) = (vec![WindowDim::of_size(1); dims.len()], dims[dim] as i64 - 1);
        let (low, high) = if self.scan.backwards { (0, reach) } else { (reach, 0) };
        window[dim] = WindowDim { low, high, ..WindowDim::of_size(dims[dim]) };
        self.push(Op::ReduceWindow { window, reducer: self.reducer.clone() }, &[array, initial])
    }

    fn pad(&mut self, array: Value, fill: Value, low: usize, high: usize) -> Result<Value> {
        let mut padding = vec![PadDim::default(); self.builder.shape(array).rank()];
        padding[self.scan.dim] = PadDim { low, high, interior: 0 };
        if low + high == 0 { Ok(array) } else { self.push(Op::Pad(padding), &[array, fill]) }
    }

    fn slice(&mut self, array: Value, start: usize, size: usize) -> Result<Value> {
        let mut slice: Vec<_> =
            self.builder.shape(array).dims.iter().map(|&it| SliceDim::range(0..it)).collect();
        slice[self.scan.dim] = SliceDim::range(start..start + size);
        self.push(Op::Slice(slice), &[array])
    }
}
