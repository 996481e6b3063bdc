//! `firnc run`.

use super::Extension;
use super::arrays::{self, Arguments, label};
use super::setup::Subject;
use crate::compare::{Tolerance, show};
use crate::files::{Outputs, create_folder, print};
use crate::interface::visible_ports;
use crate::values::positive;
use crate::{Compiler, npy};
use firnc_base::{Literal, Port, Result, Signature, ensure};
use itertools::Itertools;
use std::num::NonZeroUsize;
use std::path::PathBuf;

/// Run a model once, on .npy files or random arguments
#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
pub(super) struct Run {
    #[command(flatten)]
    arguments: Arguments,
    /// Write result0.npy, result1.npy... into this folder, instead of printing a summary
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
    /// Fail unless the next result, or the one named, is close to this .npy file. A folder stands
    /// for its result0.npy, result1.npy...
    #[arg(long, value_name = "[NAME=]FILE")]
    expect: Vec<String>,
    #[command(flatten)]
    tolerance: Tolerance,
    /// Use the reference interpreter on the HLO as it is imported, and compile nothing
    #[arg(long)]
    interpret: bool,
    /// How many threads to run on
    #[arg(long, value_name = "N", default_value = "1", value_parser = positive::<NonZeroUsize>)]
    threads: NonZeroUsize,
    #[command(flatten)]
    subject: Subject,
}

impl Run {
    pub(super) fn run(self, extend: Extension) -> Result<()> {
        let compiler = self.subject.flags.native(extend)?;
        let (signature, results) = self.compute(&compiler)?;
        compiler.progress.finish();
        let ports = visible_ports(&signature).1;
        let results = &results[..ports.len()];
        arrays::warn_of_padding(ports);

        if let Some(folder) = &self.out_dir {
            create_folder(folder)?;
            let mut outputs = Outputs::default();
            npy::write_all(&mut outputs, folder, "result", results)?;
            outputs.commit()?;
        } else if self.expect.is_empty() {
            for (index, (port, result)) in ports.iter().zip(results).enumerate() {
                print(format_args!("{}: {}\n", label("result", index, port), summary(result)))?;
            }
        }
        self.check(ports, results)
    }

    fn compute(&self, compiler: &Compiler) -> Result<(Signature, Vec<Literal>)> {
        if self.interpret {
            let model = self.subject.model(compiler)?;
            let arguments = self.arguments.load(&model.signature)?;
            compiler.progress.show("interpreting");
            return Ok((model.signature, firnc_hlo::interpret(&model.module.entry, &arguments)?));
        }
        let executable = self.subject.executable(compiler)?;
        let signature = &executable.interface().signature;
        let mut instance =
            executable.instance(&self.arguments.load(signature)?, self.threads.get())?;
        compiler.progress.show("running");
        instance.run()?;
        Ok((signature.clone(), instance.results()))
    }

    fn check(&self, ports: &[Port], results: &[Literal]) -> Result<()> {
        let mut faults = Vec::new();
        for (index, want) in arrays::load(&self.expect, "result", ports)?.iter().enumerate() {
            let Some(want) = want else { continue };
            let difference = self.tolerance.compare(&results[index], want);
            let label = label("result", index, &ports[index]);
            match difference.fault {
                Some(fault) => faults.push(format!("{label} is not as expected: {fault}")),
                None => print(format_args!("{label}: ok, error {:.1e}\n", difference.relative))?,
            }
        }
        ensure!(faults.is_empty(), "{}", faults.join("\n       "));
        Ok(())
    }
}

/// The shape and the first few elements, and the range of a longer array.
fn summary(array: &Literal) -> String {
    const SHOWN: usize = 10;
    let shape = array.shape();
    let first = array.numbers().take(SHOWN).map(|number| show(number, shape.element)).join(", ");
    if shape.count() <= SHOWN {
        return format!("{shape} {{{first}}}");
    }
    let values = || {
        array
            .numbers()
            .map(|x| if shape.element.is_complex() { x.to_complex().norm() } else { x.to_f64() })
    };
    let [least, most] = [f64::min, f64::max].map(|pick| values().fold(f64::NAN, pick) as f32);
    let mean = (values().sum::<f64>() / shape.count() as f64) as f32;
    format!("{shape} {{{first}, ...}}\n  min {least:?}, mean {mean:?}, max {most:?}")
}
