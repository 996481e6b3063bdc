//! Kernels as programs of their own, and what is known of each.

use crate::Model;
use firnc_base::{Result, error};
use firnc_hlo::{Computation, Extracted, Inst, Module, Op, Rebuild, Users, Value};
use firnc_lower::{Boundary, Kernel, fusion_boundaries};
use std::collections::HashMap;
use std::collections::hash_map::Entry;

/// A kernel's instructions, cut out of the model with the weights that they read.
pub(crate) struct Piece<'a> {
    pub kernel: &'a Kernel,
    pub hlo: Extracted,
    boundary: Option<Boundary>,
}

impl Piece<'_> {
    pub(crate) fn model(&self) -> Model {
        Model::from_hlo(Module {
            name: self.kernel.name.clone(),
            entry: self.hlo.computation.clone(),
        })
    }
}

pub(crate) fn find<'a>(kernels: &'a [Kernel], name: &str) -> Result<&'a Kernel> {
    kernels.iter().find(|kernel| kernel.name == name).ok_or_else(|| {
        error!("the model has no kernel `{name}`")
            .help("`firnc kernels` lists them")
            .suggest(name, kernels.iter().map(|kernel| kernel.name.as_str()))
    })
}

pub(crate) fn cut<'a>(
    entry: &Computation,
    kernels: impl IntoIterator<Item = &'a Kernel>,
) -> Result<Vec<Piece<'a>>> {
    let mut analyses = HashMap::new();
    let piece = |kernel: &'a Kernel| {
        let computation = kernel.computation(entry);
        let (users, boundaries) = match analyses.entry(&kernel.region) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert((Users::new(computation), boundaries(computation)?)),
        };
        let boundary = kernel.insts.iter().max().and_then(|last| boundaries[last.index()]);
        Ok(Piece { kernel, hlo: computation.extract(&kernel.insts, users, |_| true), boundary })
    };
    kernels.into_iter().map(piece).collect()
}

/// Why each instruction was not fused into its users: what fusion says of the same computation
/// with its fusions undone.
fn boundaries(fused: &Computation) -> Result<Vec<Option<Boundary>>> {
    let mut rebuild = Rebuild::new(fused);
    for inst in fused.insts() {
        let operands = rebuild.map(&fused[inst].operands);
        match &fused[inst].op {
            Op::Fusion(body) => {
                let results = rebuild.new.inline(body, &operands)?;
                rebuild.define(fused.values(inst), results);
            }
            op => rebuild.replace(inst, op.clone(), &operands)?,
        }
    }
    let first = |inst| rebuild.map(&Vec::from_iter(fused.values(inst))).first().copied();
    let firsts = Vec::from_iter(fused.insts().map(first));
    // Nothing is dead and the parameters come first, so finishing renumbers nothing.
    let reasons = fusion_boundaries(&rebuild.finish());
    Ok(firsts.into_iter().map(|value| *reasons.get(value?.inst.index())?).collect())
}

/// The values that a loop or a conditional gives to its regions.
pub(crate) fn passed_in(computation: &Computation, inst: Inst) -> &[Value] {
    let has_selector = matches!(computation[inst].op, Op::Conditional { .. });
    &computation[inst].operands[usize::from(has_selector)..]
}

/// What is known of a kernel without running it.
#[derive(serde::Serialize)]
pub(crate) struct Facts {
    pub name: String,
    /// The nodes of the graph that it came from.
    pub nodes: Vec<String>,
    pub arguments: Vec<String>,
    pub results: Vec<String>,
    pub flops: u64,
    pub bytes: u64,
    pub schedule: String,
    /// Why fusion went no further.
    pub boundary: String,
}

/// One kernel's part in one run.
#[derive(Clone, serde::Serialize)]
pub(crate) struct Timing {
    pub seconds: f64,
    pub calls: i64,
    pub gflops: f64,
    pub gbytes_per_second: f64,
    /// The least time that the hardware allows, as a share of the time taken.
    pub roofline: f64,
}

impl Piece<'_> {
    pub(crate) fn facts(&self) -> Facts {
        let (kernel, computation) = (self.kernel, &self.hlo.computation);
        let texts =
            |shapes: Vec<firnc_base::Shape>| shapes.iter().map(ToString::to_string).collect();
        Facts {
            name: kernel.name.clone(),
            nodes: kernel.origins.clone(),
            arguments: texts(computation.parameter_shapes()),
            results: texts(computation.result_shapes()),
            flops: kernel.flops,
            bytes: kernel.bytes,
            schedule: kernel.schedule.clone(),
            boundary: self.boundary.map(|reason| reason.to_string()).unwrap_or_default(),
        }
    }
}
