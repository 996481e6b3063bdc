//! From HLO to a [`Program`]: every value gets a place, and every instruction a kernel.

mod nests;
mod ordering;
mod placement;

use crate::classes::{has_formula, is_contraction, is_dilation, is_update, scan};
use crate::formula::Expression;
use crate::memory::{BufferId, Buffers, Storage, View};
use crate::program::{Kernel, Phase, Program, RegionPath, Step};
use crate::{Options, winograd};
use firnc_base::{ElementType, Result, Shape, ensure};
use firnc_hlo::{Computation, Inst, Op, Value};
use placement::Ports;
use rustc_hash::FxHashMap;

/// An instruction, and the way to its computation.
pub(crate) type Place = (RegionPath, Inst);

struct Planner {
    buffers: Buffers,
    winograd: Option<winograd::Weights>,
    /// The instructions that may not use Winograd.
    direct: Vec<Place>,
    path: RegionPath,
    views: FxHashMap<RegionPath, FxHashMap<Value, View>>,
}

/// An instruction, and the places of its operands and results.
struct Site<'a> {
    computation: &'a Computation,
    inst: Inst,
    views: &'a FxHashMap<Value, View>,
}

pub(crate) fn plan(entry: &Computation, options: &Options, direct: &[Place]) -> Result<Program> {
    let mut buffers = Buffers::default();
    let mut add = |shapes: Vec<Shape>, storage: fn(usize) -> Storage| -> Vec<_> {
        shapes.into_iter().enumerate().map(|(i, shape)| buffers.add(shape, storage(i))).collect()
    };
    let arguments = add(entry.parameter_shapes(), Storage::Argument);
    let results = add(entry.result_shapes(), Storage::Result);
    let winograd = options.winograd.then(|| winograd::Weights::new(entry, options.share_weights));
    let (path, views) = Default::default();
    let mut planner = Planner { buffers, winograd, direct: direct.to_vec(), path, views };
    let steps = planner.computation(entry, Ports { parameters: &arguments, results: &results })?;
    Ok(Program { buffers: planner.buffers, arguments, results, steps, views: planner.views })
}

impl<'a> Site<'a> {
    fn operands(&self) -> &'a [Value] {
        &self.computation[self.inst].operands
    }

    fn dims(&self, value: Value) -> &'a [usize] {
        &self.computation.shape(value).dims
    }

    fn inputs(&self) -> Vec<BufferId> {
        self.operands().iter().map(|operand| self.views[operand].buffer).collect()
    }

    fn outputs(&self) -> Vec<BufferId> {
        self.computation.values(self.inst).map(|value| self.views[&value].buffer).collect()
    }

    /// What a fusion or a single instruction computes: the values, and where each one goes.
    fn formula(&self) -> (Expression<'a>, Vec<(Value, &'a View)>) {
        let results = self.computation.values(self.inst).map(|value| (value, &self.views[&value]));
        let Op::Fusion(region) = &self.computation[self.inst].op else {
            return (self.expression(), results.collect());
        };
        let views = self.operands().iter().map(|operand| self.views[operand].clone());
        let arrays = region.parameters().zip(views).collect();
        let outputs = region.results().iter().zip(results).map(|(&root, (_, view))| (root, view));
        (Expression { computation: region, arrays }, outputs.collect())
    }

    /// The operands as arrays in memory.
    fn expression(&self) -> Expression<'a> {
        let arrays = self.operands().iter().map(|&value| (value, self.views[&value].clone()));
        Expression { computation: self.computation, arrays: arrays.collect() }
    }
}

impl Planner {
    fn computation(&mut self, computation: &Computation, ports: Ports) -> Result<Vec<Step>> {
        let views = placement::place(computation, ports, &mut self.buffers);
        let mut steps = Vec::new();
        for inst in computation.insts() {
            steps.extend(self.instruction(&Site { computation, inst, views: &views })?);
        }
        let mut sources: Vec<_> = computation.results().iter().map(|v| views[v].buffer).collect();
        // A loop that permutes its state must not overwrite what it has yet to copy.
        let pending: Vec<_> = (ports.results.iter().zip(&sources))
            .filter_map(|(to, from)| (to != from).then_some(*to))
            .collect();
        for from in sources.iter_mut().filter(|from| pending.contains(from)) {
            let to = self.buffers.add_temporary(self.buffers[*from].shape.clone()).buffer;
            steps.push(Step::Copy { from: std::mem::replace(from, to), to });
        }
        steps.extend(copies(&sources, ports.results));
        self.views.insert(self.path.clone(), views);
        Ok(steps)
    }

    fn region(&mut self, site: &Site, position: usize, ports: Ports) -> Result<Vec<Step>> {
        self.path.push((site.inst, position));
        let steps = self.computation(site.computation[site.inst].op.regions()[position], ports);
        self.path.pop();
        steps
    }

    fn instruction(&mut self, site: &Site) -> Result<Vec<Step>> {
        let (inputs, outputs) = (site.inputs(), site.outputs());
        let mut steps = Vec::new();
        match &site.computation[site.inst].op {
            Op::Parameter { .. } | Op::Constant(_) => {}
            Op::While { .. } => {
                steps.extend(copies(&inputs, &outputs));
                let proceed = self.buffers.add_temporary(Shape::scalar(ElementType::Pred)).buffer;
                let state = Ports { parameters: &outputs, results: &outputs };
                let condition = self.region(site, 0, Ports { results: &[proceed], ..state })?;
                steps.push(Step::While { condition, proceed, body: self.region(site, 1, state)? });
            }
            Op::Conditional { branches } => {
                let ports = Ports { parameters: &inputs[1..], results: &outputs };
                let branches = (0..branches.len()).map(|branch| self.region(site, branch, ports));
                let branches = branches.collect::<Result<_>>()?;
                steps.push(Step::Conditional { selector: inputs[0], branches });
            }
            op => {
                check_scalar_regions(op)?;
                if is_update(op) {
                    steps.extend(copies(&inputs[..1], &outputs));
                }
                if is_update(op) || is_dilation(op) {
                    self.buffers.mark_rewritten(outputs[0]);
                }
                steps.push(Step::Run(self.kernel(site)));
            }
        }
        Ok(steps)
    }

    fn kernel(&mut self, site: &Site) -> Kernel {
        let winograd = self.winograd_nests(site);
        let kernel = Kernel { has_tiles: winograd.is_some(), ..Kernel::new(self.path.clone()) };
        let phases = match winograd {
            Some(nests) => nests.into_iter().map(Phase::Nest).collect(),
            None => self.phases(site),
        };
        Kernel { insts: vec![site.inst], phases, ..kernel }
    }

    fn phases(&mut self, site: &Site) -> Vec<Phase> {
        let instruction = &site.computation[site.inst];
        let nests = match &instruction.op {
            Op::CustomCall(call) => {
                let (call, inputs, outputs) = ((**call).clone(), site.inputs(), site.outputs());
                return vec![Phase::CustomCall { call, inputs, outputs }];
            }
            Op::Reshape { .. } => return Vec::new(),
            _ if instruction.shapes[0].count() == 0 => return Vec::new(),
            Op::Sort { dim, comparator } => return vec![self.sort(site, *dim, comparator)],
            Op::TopK { .. } => return self.top_k(site),
            Op::Fusion(region) if matches!(region.op(region.results()[0]), Op::TopK { .. }) => {
                return self.top_k(site);
            }
            Op::Pad(padding) => self.pad(site, padding),
            Op::Concatenate { .. } => self.copy_parts(site),
            Op::DynamicUpdateSlice => vec![self.update_slice(site)],
            Op::Scatter { dims, combiner } => vec![self.scatter(site, dims, combiner)],
            _ => match scan(instruction) {
                Some(scan) => self.scan(site, scan),
                None => vec![self.formula(site)],
            },
        };
        nests.into_iter().filter(|nest| nest.points() > 0).map(Phase::Nest).collect()
    }
}

fn copies(from: &[BufferId], to: &[BufferId]) -> impl Iterator<Item = Step> {
    let pairs = from.iter().zip(to).filter(|(from, to)| from != to);
    pairs.map(|(&from, &to)| Step::Copy { from, to })
}

/// Reducers, combiners and comparators become part of a formula, so they must be formulas.
fn check_scalar_regions(op: &Op) -> Result<()> {
    for region in op.regions() {
        for instruction in region.insts().map(|inst| &region[inst]) {
            if matches!(op, Op::Fusion(_)) {
                check_scalar_regions(&instruction.op)?;
                continue;
            }
            let is_simple = has_formula(instruction) && !is_contraction(instruction);
            ensure!(
                is_simple || matches!(instruction.op, Op::Parameter { .. }),
                "the computation that `{}` applies holds `{}`, but it may only use elementwise \
                 operations on scalars",
                op.name(),
                instruction.op.name()
            );
        }
    }
    Ok(())
}
