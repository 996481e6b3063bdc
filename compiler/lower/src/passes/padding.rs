//! Moves the padding and the base dilation of windows into `pad` instructions.
//!
//! The planner has the producer write straight into the padded buffer, so no kernel needs code for
//! borders. Convolutions that suit Winograd are padded further, to whole tiles.

use crate::classes::{scan, widens_bytes};
use crate::winograd;
use firnc_base::{Literal, Result, Shape};
use firnc_hlo::{Builder, Computation, Op, PadDim, Rebuild, Value, WindowDim};
use rustc_hash::FxHashMap;

pub(super) fn run(old: &Computation) -> Result<Computation> {
    let mut rebuild = Rebuild::new(old);
    let mut zeros = FxHashMap::default();
    // Windows over one array share its padded form.
    let mut padded = FxHashMap::default();
    for inst in old.insts() {
        let mut op = old[inst].op.clone();
        let mut operands = rebuild.map(&old[inst].operands);
        let (padding, fills) = match &mut op {
            Op::Convolution(convolution) => {
                let extra = winograd::padding_to_whole_tiles(old, inst);
                let spatial = convolution.window.iter_mut().zip(extra).map(take_padding);
                let none = [PadDim::default()];
                let element = old[inst].shapes[0].element;
                let zero = || rebuild.new.constant(Literal::zeros(Shape::scalar(element)));
                let padding: Vec<_> = none.into_iter().chain(spatial).chain(none).collect();
                (padding, vec![*zeros.entry(element).or_insert_with(zero)])
            }
            Op::ReduceWindow { window, .. } if scan(&old[inst]).is_none() => {
                let padding = window.iter_mut().map(|dim| take_padding((dim, 0))).collect();
                (padding, operands[operands.len() / 2..].to_vec())
            }
            _ => {
                rebuild.keep(inst, run)?;
                continue;
            }
        };
        if padding.iter().any(|dim| *dim != PadDim::default()) {
            rebuild.on_behalf_of(inst);
            for (operand, fill) in operands.iter_mut().zip(fills) {
                let key: (Value, _, _) = (*operand, fill, padding.clone());
                if !padded.contains_key(&key) {
                    padded.insert(key.clone(), pad(&mut rebuild.new, *operand, fill, &padding)?);
                }
                *operand = padded[&key];
            }
        }
        rebuild.replace(inst, op, &operands)?;
    }
    Ok(rebuild.finish())
}

/// Bytes are padded with zeros before they are widened, so that they are still bytes in memory.
fn pad(new: &mut Builder, operand: Value, fill: Value, padding: &[PadDim]) -> Result<Value> {
    let op = Op::Pad(padding.to_vec());
    let is_zero = matches!(new.op(fill), Op::Constant(data) if data.bits(0) == 0);
    if !(is_zero && widens_bytes(new, operand.inst)) {
        return Ok(new.push(op, &[operand, fill])?.value(0));
    }
    let (widen, bytes) = (new.op(operand).clone(), new.operands(operand)[0]);
    let zero = new.constant(Literal::zeros(Shape::scalar(new.shape(bytes).element)));
    let padded = new.push(op, &[bytes, zero])?.value(0);
    Ok(new.push(widen, &[padded])?.value(0))
}

/// Leaves a window only cropping, of an input that has `extra` more elements than it needs.
fn take_padding((window, extra): (&mut WindowDim, usize)) -> PadDim {
    let (low, high) = (window.low.max(0), (window.high + extra as i64).max(0));
    let interior = std::mem::replace(&mut window.base_dilation, 1) - 1;
    window.low -= low;
    window.high -= high;
    PadDim { low: low as usize, high: high as usize, interior }
}
