//! `firnc verify`.

use super::Extension;
use super::arrays::Arguments;
use super::setup::Subject;
use super::table::table;
use crate::compare::{Difference, Tolerance};
use crate::files::print;
use crate::verify::{Verdict, Verdicts, verify};
use firnc_base::{Result, error};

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

impl Verify {
    pub(super) fn run(self, extend: Extension) -> Result<()> {
        let compiler = self.subject.flags.native(extend)?;
        let model = self.subject.model(&compiler)?;
        let arguments = self.arguments.load(&model.signature)?;
        let Verdicts { kernels, whole } = verify(&compiler, model, &arguments, self.tolerance)?;
        compiler.progress.finish();

        let rows = kernels.iter().map(|Verdict { kernel, is_replaced, runs, difference }| {
            let name = if *is_replaced { format!("{kernel} (replaced)") } else { kernel.clone() };
            row(name, *runs, difference.as_ref())
        });
        let last = row("(whole model)".into(), 1, Some(&whole));
        print(table(["kernel", ">runs", ">error", ""], rows.chain([last])))?;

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
        whole.fault.map_or(Ok(()), |fault| {
            Err(error!("each kernel is right, but the model that joins them is not: {fault}"))
        })
    }
}

fn row(name: String, runs: usize, difference: Option<&Difference>) -> [String; 4] {
    let (error, verdict) = match difference {
        Some(Difference { relative, fault }) => {
            (format!("{relative:.1e}"), if fault.is_some() { "OUT OF BOUNDS" } else { "ok" })
        }
        None => (String::new(), "not checked: a custom call has no reference"),
    };
    [name, runs.to_string(), error, verdict.into()]
}
