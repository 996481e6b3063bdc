//! The same computation at a higher precision, as a yardstick for rounding errors.

use crate::{Builder, Computation, Inst, Instruction, Op, Value};
use firnc_base::ElementType::{self, C64, C128, F32, F64};
use firnc_base::Result;

fn wide(element: ElementType) -> ElementType {
    match element {
        F32 => F64,
        C64 => C128,
        other => other,
    }
}

/// Takes the same arguments, but computes and gives `f32` as `f64` and `c64` as `c128`. Explicit
/// conversions still round.
pub fn widen(computation: &Computation) -> Result<Computation> {
    let mut builder = Builder::new();
    let mut arguments = Vec::new();
    for shape in computation.parameter_shapes() {
        let (element, parameter) = (wide(shape.element), builder.parameter(shape));
        arguments.push(convert(&mut builder, parameter, element)?);
    }
    let results = builder.inline(&widen_region(computation)?, &arguments)?;
    Ok(builder.finish(results))
}

fn convert(builder: &mut Builder, value: Value, element: ElementType) -> Result<Value> {
    match builder.shape(value).element == element {
        true => Ok(value),
        false => Ok(builder.push(Op::Convert(element), &[value])?.value(0)),
    }
}

fn widen_region(region: &Computation) -> Result<Computation> {
    let mut builder = Builder::new();
    let mut values: Vec<Vec<Value>> = Vec::with_capacity(region.len());
    let find = |values: &[Vec<Value>], old: &Value| values[old.inst.index()][old.result as usize];
    for instruction in &region.instructions {
        let operands = instruction.operands.iter().map(|old| find(&values, old)).collect();
        let inst = widen_instruction(&mut builder, region, instruction, operands)?;
        let widened = builder.values(inst).zip(&instruction.shapes);
        let widened =
            widened.map(|(value, shape)| convert(&mut builder, value, wide(shape.element)));
        values.push(widened.collect::<Result<_>>()?);
    }
    Ok(builder.finish(Vec::from_iter(region.results().iter().map(|old| find(&values, old)))))
}

fn widen_instruction(
    builder: &mut Builder,
    region: &Computation,
    instruction: &Instruction,
    mut operands: Vec<Value>,
) -> Result<Inst> {
    let mut op = instruction.op.clone().map_regions(|inner| Ok(widen_region(inner)?.into()))?;
    match &mut op {
        Op::Parameter { shape, .. } | Op::Iota { shape, .. } => shape.element = wide(shape.element),
        // These depend on the very bits.
        Op::BitcastConvert(_) | Op::CustomCall(_) => {
            for (operand, &old) in operands.iter_mut().zip(&instruction.operands) {
                *operand = convert(builder, *operand, region.shape(old).element)?;
            }
        }
        _ => {}
    }
    builder.set_origin(instruction.origin.clone());
    builder.push(op, &operands)
}
