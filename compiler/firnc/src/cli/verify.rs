//! `firnc verify`.

use super::Extension;
use super::arrays::Arguments;
use super::setup::Subject;
use super::table::table;
use crate::Compiler;
use crate::compare::{Difference, Tolerance};
use crate::compiler::DEFAULT_ENTRY;
use crate::files::print;
use crate::kernels::{Observation, cut, observe};
use firnc_base::{Literal, Result, error};
use firnc_hlo::{Computation, Op, interpret, widen};
use rayon::prelude::*;

/// Check every kernel against the reference interpreter, at higher precision
#[derive(clap::Args)]
pub(super) struct Verify {
    #[command(flatten)]
    arguments: Arguments,
    #[command(flatten)]
    tolerance: Tolerance,
    #[command(flatten)]
    subject: Subject,
}

/// A kernel's name and its error. The interpreter cannot judge one that calls outside code.
type Verdict = (String, Option<Difference>);

impl Verify {
    pub(super) fn run(self, extend: Extension) -> Result<()> {
        let verdicts = self.judge_all(&self.subject.flags.native(extend)?)?;
        let row = |(name, difference): &Verdict| match difference {
            Some(Difference { relative, fault }) => {
                let verdict = if fault.is_some() { "OUT OF BOUNDS" } else { "ok" };
                [name.clone(), format!("{relative:.1e}"), verdict.into()]
            }
            None => [name.clone(), String::new(), "not checked: a custom call".into()],
        };
        print(table(["kernel", ">error", ""], verdicts.iter().map(row)))?;

        let first = verdicts
            .iter()
            .find_map(|(name, difference)| Some((name, difference.as_ref()?.fault.as_ref()?)));
        match first {
            None => Ok(()),
            Some((name, fault)) if name == WHOLE => {
                Err(error!("each kernel is right, but the model that joins them is not: {fault}"))
            }
            Some((name, fault)) => {
                Err(error!("kernel `{name}` is the first that is out of bounds: {fault}")
                    .help(format!("take it out with `firnc extract --kernel={name}`")))
            }
        }
    }

    fn judge_all(&self, compiler: &Compiler) -> Result<Vec<Verdict>> {
        let (model, mut plan) = self.subject.kernels(compiler)?;
        let kernels = std::mem::take(&mut plan.kernels);
        let arguments = self.arguments.load(&model.signature)?;
        let results = compiler.side_job().generate(plan, DEFAULT_ENTRY)?.load()?.run(&arguments)?;
        let pieces = cut(&model.module.entry, &kernels)?;
        let seen = observe(compiler, &model, &arguments, &pieces)?;

        let judged = pieces.par_iter().zip(&seen.kernels).map(|(piece, seen)| {
            compiler.progress.show(format_args!("checking {}", piece.kernel.name));
            Ok((piece.kernel.name.clone(), self.judge(&piece.hlo.computation, seen)?))
        });
        let mut verdicts = judged.collect::<Result<Vec<_>>>()?;
        // To be seen, every value had memory of its own. This checks the arena and the views.
        verdicts.push((WHOLE.into(), Some(self.tolerance.compare_all(&results, &seen.results))));
        Ok(verdicts)
    }

    fn judge(&self, kernel: &Computation, seen: &Observation) -> Result<Option<Difference>> {
        if calls_outside(kernel) {
            return Ok(None);
        }
        let against =
            |reference: Vec<Literal>| self.tolerance.compare_all(&seen.results, &reference);
        let wide = against(interpret(&widen(kernel)?, &seen.arguments)?);
        if wide.fault.is_none() {
            return Ok(Some(wide));
        }
        // A comparison or a rounding can rightly go the other way at higher precision.
        let narrow = against(interpret(kernel, &seen.arguments)?);
        Ok(Some(if narrow.fault.is_none() { narrow } else { wide }))
    }
}

/// The row for the results of the model as it is really compiled.
const WHOLE: &str = "(whole model)";

fn calls_outside(computation: &Computation) -> bool {
    computation.insts().any(|inst| matches!(computation[inst].op, Op::CustomCall(_)))
}
