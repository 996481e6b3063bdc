//! HLO as XLA's protocol buffers, for XLA's own tools.
//!
//! XLA has tuples where firnc has several values: an instruction with several results gives a
//! tuple, and loops and conditionals pass one to their regions.

mod attributes;
mod messages;

use crate::kernels::passed_in;
use attributes::{array, operation, tuple};
use firnc_base as base;
use firnc_hlo::{self as hlo, Inst, Op, Value};
use messages::{Computation, Envelope, Instruction, Module, ProgramShape, Shape};
use prost::Message;

/// An encoded `HloProto`.
pub(crate) fn hlo_proto(module: &hlo::Module) -> Vec<u8> {
    let mut writer = Writer::default();
    let entry_computation_id = writer.computation(&module.entry, false);
    let entry = writer.computations.last().expect("the entry was just added");
    let contents = Module {
        name: module.name.clone(),
        entry_computation_name: entry.name.clone(),
        entry_computation_id,
        host_program_shape: entry.program_shape.clone(),
        computations: writer.computations,
    }
    .encode_to_vec();
    Envelope { contents }.encode_to_vec()
}

/// An encoded `HloSnapshot` with no arguments or results.
pub(crate) fn hlo_snapshot(module: &hlo::Module) -> Vec<u8> {
    Envelope { contents: hlo_proto(module) }.encode_to_vec()
}

#[derive(Default)]
struct Writer {
    /// Each comes before its callers.
    computations: Vec<Computation>,
    /// Instructions and computations share one series of ids.
    last_id: u64,
}

/// A computation that is being written.
struct Body<'a> {
    source: &'a hlo::Computation,
    instructions: Vec<Instruction>,
    /// For each instruction of the source so far, the id of each result.
    ids: Vec<Vec<u64>>,
}

impl Body<'_> {
    fn ids_of(&self, values: &[Value]) -> Vec<u64> {
        values.iter().map(|value| self.ids[value.inst.index()][value.result as usize]).collect()
    }
}

impl Writer {
    /// Gives its id. With `packed`, it takes its parameters as one tuple.
    fn computation(&mut self, source: &hlo::Computation, packed: bool) -> u64 {
        let mut body = Body { source, instructions: Vec::new(), ids: Vec::new() };
        let shapes = source.parameter_shapes();
        let parameters = match packed && shapes.len() != 1 {
            true => {
                let ids = self.results(&mut body, plain("parameter", Vec::new()), &shapes);
                body.ids.extend(ids.into_iter().map(|id| vec![id]));
                vec![tuple(&shapes)]
            }
            false => shapes.iter().map(array).collect(),
        };
        for inst in source.insts().skip(body.ids.len()) {
            let ids = self.instruction(&mut body, inst);
            body.ids.push(ids);
        }
        let root_id = self.pack(&mut body, source.results());

        let parameter_names = (0..parameters.len()).map(|index| format!("p{index}")).collect();
        let result = Some(packed_shape(&source.result_shapes()));
        let program_shape = Some(ProgramShape { parameters, result, parameter_names });
        let (id, instructions) = (self.next_id(), body.instructions);
        let name = format!("computation.{id}");
        self.computations.push(Computation { name, instructions, program_shape, id, root_id });
        id
    }

    fn instruction(&mut self, body: &mut Body, inst: Inst) -> Vec<u64> {
        let source = body.source;
        let hlo::Instruction { op, operands, shapes, .. } = &source[inst];
        let packs = matches!(op, Op::While { .. } | Op::Conditional { .. });
        let regions = op.regions().into_iter().map(|region| self.computation(region, packs));
        let mut called_computation_ids = Vec::from_iter(regions);
        let operand_ids = match op {
            Op::While { .. } => {
                // XLA lists the body first.
                called_computation_ids.reverse();
                vec![self.pack(body, operands)]
            }
            Op::Conditional { branches } => {
                let passed = self.pack(body, passed_in(source, inst));
                [body.ids_of(&operands[..1]), vec![passed; branches.len()]].concat()
            }
            _ => body.ids_of(operands),
        };
        let instruction =
            Instruction { operand_ids, called_computation_ids, ..operation(source, inst) };
        self.results(body, instruction, shapes)
    }

    /// Adds an instruction, and gives an id for each of its results.
    fn results(
        &mut self,
        body: &mut Body,
        instruction: Instruction,
        shapes: &[base::Shape],
    ) -> Vec<u64> {
        let whole = self.add(body, instruction, packed_shape(shapes));
        if shapes.len() == 1 {
            return vec![whole];
        }
        let element = |(shape, tuple_index)| {
            let instruction =
                Instruction { tuple_index, ..plain("get-tuple-element", vec![whole]) };
            self.add(body, instruction, array(shape))
        };
        shapes.iter().zip(0..).map(element).collect()
    }

    /// The one value, or a tuple of any other number.
    fn pack(&mut self, body: &mut Body, values: &[Value]) -> u64 {
        let shape = tuple(&body.source.shapes(values.iter().copied()));
        match body.ids_of(values) {
            ids if ids.len() == 1 => ids[0],
            ids => self.add(body, plain("tuple", ids), shape),
        }
    }

    fn add(&mut self, body: &mut Body, instruction: Instruction, shape: Shape) -> u64 {
        let id = self.next_id();
        let name = format!("{}.{id}", instruction.opcode);
        body.instructions.push(Instruction { name, id, shape: Some(shape), ..instruction });
        id
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

fn plain(opcode: &str, operand_ids: Vec<u64>) -> Instruction {
    Instruction { opcode: opcode.into(), operand_ids, ..Instruction::default() }
}

fn packed_shape(shapes: &[base::Shape]) -> Shape {
    if let [only] = shapes { array(only) } else { tuple(shapes) }
}
