//! `firnc verify`.

use super::Extension;
use super::arrays::Arguments;
use super::setup::Subject;
use super::table::table;
use crate::compare::{Difference, Tolerance};
use crate::files::print;
use crate::verify::{Verdict, Verdicts, verify};
use firnc_base::{Error, Result, bail, error};

/// Check every kernel against the reference interpreter, and the passes against the plain model
#[derive(clap::Args)]
pub(super) struct Verify {
    #[command(flatten)]
    arguments: Arguments,
    #[command(flatten)]
    tolerance: Tolerance,
    #[command(flatten)]
    subject: Subject,
}

impl Verify {
    pub(super) fn run(self, extend: Extension) -> Result<()> {
        let compiler = self.subject.flags.native(extend)?;
        let model = self.subject.model(&compiler)?;
        let arguments = self.arguments.load(&model.signature)?;
        let Verdicts { kernels, whole, passes } =
            verify(&compiler, model, &arguments, self.tolerance)?;
        compiler.progress.finish();

        let rows = kernels.iter().map(|Verdict { kernel, is_replaced, runs, difference }| {
            let name = if *is_replaced { format!("{kernel} (replaced)") } else { kernel.clone() };
            row(name, *runs, difference.as_ref().ok_or("a custom call has no reference".into()))
        });
        let reason = |error: &Error| error.to_string().lines().take(1).collect();
        let last = [
            row("(whole model)".into(), 1, Ok(&whole)),
            row("(passes)".into(), 1, passes.as_ref().map_err(reason)),
        ];
        print(table(["kernel", ">runs", ">error", ""], rows.chain(last)))?;

        for Verdict { kernel, is_replaced, difference, .. } in kernels {
            let Some(fault) = difference.and_then(|difference| difference.fault) else { continue };
            let help = match is_replaced {
                true => "your kernel is judged against the one that it replaces".into(),
                false => format!("take it out with `firnc extract --kernel={kernel}`"),
            };
            return Err(
                error!("kernel `{kernel}` is the first that is out of bounds: {fault}").help(help)
            );
        }
        if let Some(fault) = whole.fault {
            bail!("each kernel is right, but the model that joins them is not: {fault}");
        }
        passes.ok().and_then(|difference| difference.fault).map_or(Ok(()), |fault| {
            Err(error!("{fault}").help("`--xla_disable_hlo_passes` leaves a pass out"))
        })
    }
}

/// Takes a difference, or why there is none.
fn row(name: String, runs: usize, difference: Result<&Difference, String>) -> [String; 4] {
    let (error, verdict) = match difference {
        Ok(Difference { relative, fault }) => {
            (format!("{relative:.1e}"), if fault.is_some() { "OUT OF BOUNDS" } else { "ok" }.into())
        }
        Err(reason) => (String::new(), format!("not checked: {reason}")),
    };
    [name, runs.to_string(), error, verdict]
}
