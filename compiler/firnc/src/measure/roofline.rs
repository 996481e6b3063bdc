//! What the hardware allows, measured with two small programs in loop IR.

use super::latencies::Latencies;
use crate::Compiler;
use crate::compiler::Plan;
use firnc_base::{BinaryOp, ElementType::F32, Literal, Result, Shape};
use firnc_llvm::Machine;
use firnc_loops::{Access, Address, Affine, Builder, Module, Type, Value};
use std::collections::HashMap;
use std::time::Duration;

/// Enough independent sums to hide the latency of two or three arithmetic units.
const SUMS: usize = 12;

/// The limits of one core, times the number of threads.
pub(super) struct Roofline {
    compiler: Compiler,
    threads: usize,
    /// Of `f32` arithmetic.
    pub peak_flops: f64,
    /// Bytes read a second, by the size of what is read. It decides which cache serves them.
    bandwidths: HashMap<usize, f64>,
}

impl Roofline {
    pub(super) fn measure(machine: &Machine, threads: usize) -> Result<Self> {
        const STEPS: usize = 4096;
        let compiler = Compiler::new(machine.clone());
        let mut roofline = Self { compiler, threads, peak_flops: 0.0, bandwidths: HashMap::new() };
        let lanes = roofline.lanes();
        let seconds = roofline.time(SUMS * lanes, STEPS, |builder, input, _, _, sum| {
            let factor = builder.load(Address::new(input, 0), lanes, None);
            builder.multiply_add(sum, factor, sum)
        })?;
        roofline.peak_flops = (threads * STEPS * SUMS * lanes * 2) as f64 / seconds;
        Ok(roofline)
    }

    pub(super) fn least_seconds(&mut self, flops: f64, bytes: usize) -> Result<f64> {
        Ok((flops / self.peak_flops).max(bytes as f64 / self.bandwidth(bytes / self.threads)?))
    }

    fn bandwidth(&mut self, bytes: usize) -> Result<f64> {
        // Rounding down keeps the bound a true one. Past the last size no cache helps.
        let size = 1 << bytes.clamp(16 << 10, 256 << 20).ilog2();
        if let Some(&known) = self.bandwidths.get(&size) {
            return Ok(known);
        }
        let lanes = self.lanes();
        let (row, steps) = (SUMS * lanes, size / F32.bytes() / (SUMS * lanes));
        let seconds = self.time(steps * row, steps, |builder, input, step, index, sum| {
            let offset =
                Affine { terms: vec![(step, row as i64)], constant: (index * lanes) as i64 };
            let next = builder.load(Address::new(input, offset), lanes, None);
            builder.binary(BinaryOp::Add, sum, next)
        })?;
        let bandwidth = (self.threads * steps * row * F32.bytes()) as f64 / seconds;
        self.bandwidths.insert(size, bandwidth);
        Ok(bandwidth)
    }

    fn lanes(&self) -> usize {
        self.compiler.machine.target().lanes(F32)
    }

    /// The best time of a loop over an input of `count` zeros. `update` takes the input, the step,
    /// the number of a sum and that sum, and gives the next sum.
    fn time(
        &self,
        count: usize,
        steps: usize,
        update: impl Fn(&mut Builder, Value, Value, usize, Value) -> Value,
    ) -> Result<f64> {
        let lanes = self.lanes();
        let [argument, result] = [count, SUMS * lanes].map(|count| Shape::new(F32, [count]));
        let mut builder = Builder::new(self.compiler.machine.target().index_type());
        let input = builder.parameter(Type::Buffer(argument.clone(), Access::In));
        let output = builder.parameter(Type::Buffer(result, Access::Out));
        let place = |buffer, index: usize| Address::new(buffer, (index * lanes) as i64);

        let first = Vec::from_iter((0..SUMS).map(|i| builder.load(place(input, i), lanes, None)));
        let (step, sums) = builder.begin_for(0, steps as i64, 1, &first);
        let next =
            sums.into_iter().enumerate().map(|(i, sum)| update(&mut builder, input, step, i, sum));
        let next = Vec::from_iter(next);
        for (index, sum) in builder.end(&next).into_iter().enumerate() {
            builder.store(place(output, index), sum, None);
        }

        let module = Module {
            name: "probe".into(),
            functions: vec![builder.finish("main")],
            ..Module::default()
        };
        let plan = Plan::from_loops(module, &self.compiler.machine);
        let executable = self.compiler.side_job().generate(plan, "probe")?.load()?;
        let mut instance = executable.instance(&[Literal::zeros(argument)], 1)?;
        Ok(Latencies::measure(&mut instance, Duration::from_millis(20))?.percentile(0))
    }
}
