//! Judges each run of each kernel against the reference interpreter, on the values that it really
//! gets, so that no kernel is blamed for an earlier one's error. Kernels are cut from optimised HLO,
//! so the passes are judged apart, against the model without them.

use crate::compare::{Difference, Tolerance};
use crate::compiler::DEFAULT_ENTRY;
use crate::kernels::{Piece, cut};
use crate::observe::{Observation, Trips, observe};
use crate::{Compiler, Model};
use firnc_base::{Context, Literal, Result, bail};
use firnc_hlo::{Computation, Module, Op, interpret, widen};
use rayon::prelude::*;

pub(crate) struct Verdict {
    pub kernel: String,
    pub is_replaced: bool,
    pub runs: usize,
    /// The largest error and the first fault. Nothing says what a custom call should give.
    pub difference: Option<Difference>,
}

pub(crate) struct Verdicts {
    pub kernels: Vec<Verdict>,
    /// To be seen, every value has memory of its own. The model as it is really compiled is
    /// compared with that, which checks the arena and the views.
    pub whole: Difference,
    /// What the optional passes do to the results, or why that cannot be told.
    pub passes: Result<Difference>,
}

pub(crate) fn verify(
    compiler: &Compiler,
    imported: Model,
    arguments: &[Literal],
    tolerance: Tolerance,
) -> Result<Verdicts> {
    let mut job = compiler.job(&imported.module.name)?;
    let model = job.run_hlo_passes(imported.clone())?;
    let real = job.replace_kernels(model.clone())?;
    let mut plan = job.lower(&real, false)?;
    let kernels = match compiler.user_kernels.has_replacements() {
        true => job.generated_kernels(&model.module)?,
        false => std::mem::take(&mut plan.kernels),
    };
    let results = compiler.side_job().generate(plan, DEFAULT_ENTRY)?.load()?.run(arguments)?;

    let pieces = cut(&model.module.entry, &kernels)?;
    let (mut replacements, mut verdicts) = (Vec::new(), Vec::new());
    for piece in &pieces {
        let new = compiler.user_kernels.replacement(piece, &|it| compiler.prepare(it))?;
        let (kernel, is_replaced) = (piece.kernel.name.clone(), new.is_some());
        verdicts.push(Verdict { kernel, is_replaced, runs: 0, difference: None });
        replacements.push(new.map(|new| compiler.executable(new)).transpose()?);
    }
    let expected = observe(compiler, &model, arguments, &pieces, Trips::All, |mut seen| {
        for Observation { piece, arguments, results } in &mut seen {
            if let Some(replacement) = &replacements[*piece] {
                *results = replacement.run(arguments)?;
            }
        }
        let judged = seen.par_iter().map(|seen| {
            let Piece { kernel, hlo, .. } = &pieces[seen.piece];
            compiler.progress.show(format_args!("checking {}", kernel.name));
            judge(&hlo.computation, seen, tolerance)
        });
        for (seen, difference) in seen.iter().zip(judged.collect::<Result<Vec<_>>>()?) {
            verdicts[seen.piece].add(difference);
        }
        Ok(())
    })?;
    let passes = judge_passes(compiler, &imported, arguments, &expected, tolerance);
    Ok(Verdicts { kernels: verdicts, whole: tolerance.compare_all(&results, &expected), passes })
}

/// A fault names the first pass that has it. It must show in `f64` too: in `f32`, sound passes can
/// tip a conversion to an integer, or a chaotic loop.
fn judge_passes(
    compiler: &Compiler,
    imported: &Model,
    arguments: &[Literal],
    optimized: &[Literal],
    tolerance: Tolerance,
) -> Result<Difference> {
    let run =
        |model: &Model, count| compiler.partly_optimized(model.clone(), count)?.run(arguments);
    let plain = run(imported, 0).at(|| "without them")?;
    let difference = tolerance.compare_all(optimized, &plain);
    if difference.fault.is_none() {
        return Ok(difference);
    }
    let wide =
        Model::from_hlo(Module { name: "wide".into(), entry: widen(&imported.module.entry)? });
    let exact = run(&wide, 0)?;
    let fault_after =
        |count| run(&wide, count).map(|got| tolerance.compare_all(&got, &exact).fault);
    let passes = compiler.hlo_places();
    let Some(fault) = fault_after(passes.len())? else {
        bail!("they change the results by {:.1e}, but not in f64", difference.relative);
    };
    let counts = Vec::from_iter(0..passes.len());
    let is_sound = |&count: &usize| matches!(fault_after(count), Ok(None));
    let pass = &passes[counts.partition_point(is_sound).min(passes.len() - 1)];
    let fault = Some(format!("pass `{pass}` puts the results out of bounds: {fault}"));
    Ok(Difference { fault, ..difference })
}

impl Verdict {
    fn add(&mut self, difference: Option<Difference>) {
        self.runs += 1;
        let Some(Difference { relative, fault }) = difference else { return };
        let when =
            if self.runs > 1 { format!("in its run {}, ", self.runs) } else { String::new() };
        let fault = fault.map(|fault| when + &fault);
        self.difference.get_or_insert_default().include(Difference { relative, fault });
    }
}

fn judge(
    kernel: &Computation,
    seen: &Observation,
    tolerance: Tolerance,
) -> Result<Option<Difference>> {
    if kernel.insts().any(|inst| matches!(kernel[inst].op, Op::CustomCall(_))) {
        return Ok(None);
    }
    let against = |reference: Vec<Literal>| tolerance.compare_all(&seen.results, &reference);
    let wide = against(interpret(&widen(kernel)?, &seen.arguments)?);
    if wide.fault.is_none() {
        return Ok(Some(wide));
    }
    // A comparison or a rounding can rightly go the other way at higher precision.
    let narrow = against(interpret(kernel, &seen.arguments)?);
    Ok(Some(if narrow.fault.is_none() { narrow } else { wide }))
}
