//! Kernels as programs of their own, and the values that pass between them in a run.

use crate::compiler::DEFAULT_ENTRY;
use crate::interface::as_real;
use crate::{Compiler, Model};
use firnc_base::{Literal, Result, error};
use firnc_hlo::{Builder, Computation, Extracted, Inst, Module, Op, Users, Value};
use firnc_lower::{Boundary, Kernel, fusion_boundaries};
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The way from the entry to a computation: instructions, and which of their regions.
pub(crate) type Path = [(Inst, usize)];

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
    let mut builder = Builder::new();
    let mut copies: Vec<Vec<Value>> = Vec::new();
    let copies_of = |copies: &[Vec<Value>], values: &[Value]| {
        Vec::from_iter(values.iter().map(|value| copies[value.inst.index()][value.result as usize]))
    };
    for instruction in fused.insts().map(|inst| &fused[inst]) {
        let operands = copies_of(&copies, &instruction.operands);
        copies.push(match &instruction.op {
            Op::Fusion(body) => builder.inline(body, &operands)?,
            _ => builder.copy(instruction, &operands).map(|inst| builder.values(inst).collect())?,
        });
    }
    // Nothing is dead and the parameters come first, so finishing renumbers nothing.
    let reasons = fusion_boundaries(&builder.finish(copies_of(&copies, fused.results())));
    Ok(copies.iter().map(|values| *reasons.get(values.first()?.inst.index())?).collect())
}

fn follow<'a>(entry: &'a Computation, path: &Path) -> &'a Computation {
    path.iter().fold(entry, |outer, &(inst, region)| outer[inst].op.regions()[region])
}

/// What a kernel was given, and what it gave.
pub(crate) struct Observation {
    pub arguments: Vec<Literal>,
    pub results: Vec<Literal>,
}

pub(crate) struct Observed {
    /// One for each piece.
    pub kernels: Vec<Observation>,
    /// The model's own results.
    pub results: Vec<Literal>,
}

/// Runs the compiled model on `arguments`, and sees the values at the edges of `pieces`. A kernel
/// in a loop is seen in the first iteration, and one in a branch as if that branch were taken.
pub(crate) fn observe(
    compiler: &Compiler,
    model: &Model,
    arguments: &[Literal],
    pieces: &[Piece],
) -> Result<Observed> {
    let entry = &model.module.entry;
    // A region comes after the computation around it, which must supply its arguments.
    let mut wanted: BTreeMap<&Path, BTreeSet<Value>> = BTreeMap::new();
    wanted.insert(&[], entry.results().iter().copied().collect());
    for Piece { kernel, hlo, .. } in pieces {
        wanted.entry(&kernel.region).or_default().extend(hlo.inputs.iter().chain(&hlo.outputs));
        for (depth, &(inst, _)) in kernel.region.iter().enumerate() {
            let outer = &kernel.region[..depth];
            wanted.entry(outer).or_default().extend(passed_in(follow(entry, outer), inst));
        }
    }

    let mut seen: HashMap<(&Path, Value), Literal> = HashMap::new();
    let recall = |seen: &HashMap<_, Literal>, path, values: &[Value]| {
        Vec::from_iter(values.iter().map(|&value| seen[&(path, value)].clone()))
    };
    for (path, values) in wanted {
        let arguments = match path.split_last() {
            None => {
                arguments.iter().map(|array| array.reinterpret(as_real(array.shape()))).collect()
            }
            Some((&(inst, _), outer)) => {
                recall(&seen, outer, passed_in(follow(entry, outer), inst))
            }
        };
        let results = compute(compiler, follow(entry, path), &arguments, &values)?;
        seen.extend(values.into_iter().map(|value| (path, value)).zip(results));
    }
    let observation = pieces.iter().map(|Piece { kernel, hlo, .. }| Observation {
        arguments: recall(&seen, &kernel.region, &hlo.inputs),
        results: recall(&seen, &kernel.region, &hlo.outputs),
    });
    let results = recall(&seen, &[], entry.results()).into_iter().zip(&model.signature.results);
    let results = results.map(|(array, port)| array.reinterpret(port.shape.clone()));
    Ok(Observed { kernels: observation.collect(), results: results.collect() })
}

/// The values that a loop or a conditional gives to its regions.
pub(crate) fn passed_in(computation: &Computation, inst: Inst) -> &[Value] {
    let has_selector = matches!(computation[inst].op, Op::Conditional { .. });
    &computation[inst].operands[usize::from(has_selector)..]
}

/// Compiles and runs a copy of optimised HLO whose results are `values`.
fn compute(
    compiler: &Compiler,
    computation: &Computation,
    arguments: &[Literal],
    values: &BTreeSet<Value>,
) -> Result<Vec<Literal>> {
    let (parameters, insts) =
        (computation.parameters().collect(), Vec::from_iter(computation.insts()));
    let entry =
        computation.outline(parameters, &insts, values.iter().copied().collect()).computation;
    let mut job = compiler.side_job();
    let plan = job.lower(&Model::from_hlo(Module { name: "observed".into(), entry }), false)?;
    job.generate(plan, DEFAULT_ENTRY)?.load()?.run(arguments)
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
