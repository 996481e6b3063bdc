//! The values that pass between kernels in a run. Each computation that holds a kernel is compiled
//! with those values as its results, and loops and branches are followed from here.

use crate::interface::as_real;
use crate::kernels::Piece;
use crate::{Compiler, Executable, Model};
use firnc_base::{Literal, Result};
use firnc_hlo::{Computation, Inst, Op, Region, Value};
use firnc_lower::{RegionPath, RegionStep};
use std::collections::{BTreeSet, HashMap};

/// One run of a kernel: what it was given, and what it gave.
pub(crate) struct Observation {
    /// A position among the pieces.
    pub piece: usize,
    pub arguments: Vec<Literal>,
    pub results: Vec<Literal>,
}

/// How far loops are followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trips {
    First,
    All,
}

/// What is wanted of one computation.
#[derive(Default)]
struct Watch {
    pieces: Vec<usize>,
    /// Its loops and conditionals that hold pieces.
    inner: BTreeSet<Inst>,
}

/// A computation's code, and the values that it gives.
type Opened = (Executable, Vec<Value>);

struct Observer<'a> {
    compiler: &'a Compiler,
    pieces: &'a [Piece<'a>],
    trips: Trips,
    watches: &'a HashMap<&'a [RegionStep], Watch>,
    /// Those that have run.
    compiled: HashMap<RegionPath, Opened>,
    report: &'a mut dyn FnMut(Vec<Observation>) -> Result<()>,
}

/// Runs the model on `arguments`, and gives its results. `report` is told of each run of each of
/// `pieces`. A region that has not run when its instruction is first done is run once all the same.
pub(crate) fn observe(
    compiler: &Compiler,
    model: &Model,
    arguments: &[Literal],
    pieces: &[Piece],
    trips: Trips,
    mut report: impl FnMut(Vec<Observation>) -> Result<()>,
) -> Result<Vec<Literal>> {
    let mut watches = HashMap::<&[RegionStep], Watch>::new();
    for (index, Piece { kernel, .. }) in pieces.iter().enumerate() {
        watches.entry(&kernel.region).or_default().pieces.push(index);
        for (depth, &(inst, _)) in kernel.region.iter().enumerate() {
            watches.entry(&kernel.region[..depth]).or_default().inner.insert(inst);
        }
    }
    let (watches, compiled, report) = (&watches, HashMap::new(), &mut report);
    let mut observer = Observer { compiler, pieces, trips, watches, compiled, report };
    let real = arguments.iter().map(|array| array.reinterpret(as_real(array.shape())));
    let results = observer.computation(&model.module.entry, &[], &Vec::from_iter(real))?;
    let ports = results.into_iter().zip(&model.signature.results);
    Ok(ports.map(|(array, port)| array.reinterpret(port.shape.clone())).collect())
}

impl Observer<'_> {
    fn computation(
        &mut self,
        body: &Computation,
        path: &[RegionStep],
        arguments: &[Literal],
    ) -> Result<Vec<Literal>> {
        let (watches, nothing) = (self.watches, Watch::default());
        let watch = watches.get(path).unwrap_or(&nothing);
        if !self.compiled.contains_key(path) {
            self.compiled.insert(path.to_vec(), self.compile(body, watch)?);
        }
        let (executable, values) = &self.compiled[path];
        let seen =
            HashMap::<_, _>::from_iter(values.iter().copied().zip(executable.run(arguments)?));
        let recall = |values: &[Value]| Vec::from_iter(values.iter().map(|it| seen[it].clone()));

        let observation = |&piece: &usize| {
            let hlo = &self.pieces[piece].hlo;
            Observation { piece, arguments: recall(&hlo.inputs), results: recall(&hlo.outputs) }
        };
        let observations = watch.pieces.iter().map(observation).collect();
        (self.report)(observations)?;
        for &inst in &watch.inner {
            let (operands, place) =
                (recall(&body[inst].operands), |n| [path, &[(inst, n)]].concat());
            match &body[inst].op {
                Op::While { condition, body } => {
                    self.trips([condition, body], [0, 1].map(place), operands)?
                }
                op => self.branches(&op.regions(), place, &operands)?,
            }
        }
        Ok(recall(body.results()))
    }

    fn compile(&self, body: &Computation, watch: &Watch) -> Result<Opened> {
        let edges = watch.pieces.iter().map(|&piece| &self.pieces[piece].hlo);
        let mut values = BTreeSet::from_iter(body.results());
        values.extend(edges.flat_map(|hlo| hlo.inputs.iter().chain(&hlo.outputs)));
        values.extend(watch.inner.iter().flat_map(|&inst| &body[inst].operands));
        let (values, insts) = (values.into_iter().copied().collect(), Vec::from_iter(body.insts()));
        let open = body.outline(body.parameters().collect(), &insts, values);
        Ok((self.compiler.executable(open.computation)?, open.outputs))
    }

    fn trips(
        &mut self,
        [condition, body]: [&Computation; 2],
        [before, inside]: [RegionPath; 2],
        mut state: Vec<Literal>,
    ) -> Result<()> {
        loop {
            let proceeds = self.computation(condition, &before, &state)?[0].bytes() != [0];
            if proceeds || !self.compiled.contains_key(&inside) {
                state = self.computation(body, &inside, &state)?;
            }
            if !proceeds || self.trips == Trips::First {
                return Ok(());
            }
        }
    }

    fn branches(
        &mut self,
        branches: &[&Region],
        place: impl Fn(usize) -> RegionPath,
        operands: &[Literal],
    ) -> Result<()> {
        let (selector, arguments) = operands.split_first().expect("a conditional has a selector");
        let taken =
            (selector.elements::<i32>()[0].cast_unsigned() as usize).min(branches.len() - 1);
        for (position, branch) in branches.iter().enumerate() {
            let path = place(position);
            let is_due = position == taken || !self.compiled.contains_key(&path);
            if is_due && self.watches.contains_key(&path[..]) {
                self.computation(branch, &path, arguments)?;
            }
        }
        Ok(())
    }
}
