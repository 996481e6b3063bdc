//! Every stage of a module, written under the names that XLA gives its dumps.

mod dot;
pub(crate) mod proto;
mod report;

pub(crate) use report::Report;

use crate::files::{create_folder, print, write_with};
use crate::text::{Detail, Text};
use crate::{Model, XlaFlags};
use firnc_base::{Result, Step, error};
use firnc_llvm::{Object, Program, Stage, Weights};
use firnc_lower::Lowered;
use std::fmt::{self, Display};
use std::io::Write;
use std::path::PathBuf;
use std::time::SystemTime;

pub(crate) struct Dump<'a> {
    flags: &'a XlaFlags,
    /// None stands for standard output, which gets only the HLO and the loop IR.
    folder: Option<PathBuf>,
    prefix: String,
    steps: usize,
}

impl<'a> Dump<'a> {
    /// Gives nothing if the flags ask for no dumps of the module `name`.
    pub(crate) fn new(flags: &'a XlaFlags, name: &str) -> Result<Option<Self>> {
        let destination = flags.xla_dump_to.as_deref().filter(|to| !to.is_empty());
        let wanted = destination.is_some()
            || flags.xla_dump_hlo_pass_re.is_some()
            || asks_for_text(flags)
            || asks_for_other_formats(flags);
        if !wanted || flags.xla_dump_hlo_module_re.as_ref().is_some_and(|re| !re.is_match(name)) {
            return Ok(None);
        }
        let folder = match destination {
            None | Some("-") => None,
            Some(to @ ("sponge" | "test_undeclared_outputs_dir")) => {
                let folder = std::env::var_os("TEST_UNDECLARED_OUTPUTS_DIR");
                let unset =
                    || error!("--xla_dump_to={to} needs TEST_UNDECLARED_OUTPUTS_DIR to be set");
                Some(folder.ok_or_else(unset)?.into())
            }
            Some(folder) => Some(PathBuf::from(folder)),
        };
        folder.iter().try_for_each(|folder| create_folder(folder))?;
        Ok(Some(Self { flags, folder, prefix: prefix(flags, name), steps: 0 }))
    }

    pub(crate) fn hlo(&self, stage: &str, module: &firnc_hlo::Module) -> Result<()> {
        self.module(stage, module)?;
        if self.flags.xla_dump_hlo_as_dot {
            self.text(&format!("{stage}.dot"), dot::graph(module))?;
        }
        if self.flags.xla_dump_hlo_as_proto {
            self.file(&format!("{stage}.hlo.pb"), |out| {
                Ok(out.write_all(&proto::hlo_proto(module))?)
            })?;
        }
        Ok(())
    }

    /// Dumps the module between two passes, if the flags pick either.
    pub(crate) fn step(&mut self, step: Step, module: &impl Text) -> Result<()> {
        let Step { pipeline, pass, next_pass } = step;
        let Some(passes) = &self.flags.xla_dump_hlo_pass_re else { return Ok(()) };
        let pipelines = self.flags.xla_dump_hlo_pipeline_re.as_ref();
        if !std::iter::once(pass).chain(next_pass).any(|name| passes.is_match(name))
            || pipelines.is_some_and(|pipelines| !pipelines.is_match(pipeline))
        {
            return Ok(());
        }
        let next = next_pass.unwrap_or("pipeline-end");
        self.module(&format!("{:04}.{pipeline}.after_{pass}.before_{next}", self.steps), module)?;
        self.steps += 1;
        Ok(())
    }

    /// Also starts the page, if one is wanted.
    pub(crate) fn lowered(&self, model: &Model, lowered: &Lowered) -> Result<Option<Report>> {
        self.module("lowered", &lowered.module)?;
        if self.has_text() {
            let buffers = buffer_assignment(lowered);
            self.text("cpu_after_optimizations-buffer-assignment.txt", &buffers)?;
            self.file("buffer_assignment", |out| Ok(write!(out, "{buffers}")?))?;
        }
        self.flags.xla_dump_hlo_as_html.then(|| Report::new(model, lowered)).transpose()
    }

    pub(crate) fn compiled(&self, program: &Program, object: &Object) -> Result<()> {
        // With their weights these files are large, so a request for other formats alone skips them.
        let Some(folder) = self.folder.as_ref().filter(|_| self.has_text()) else { return Ok(()) };
        for (name, stage) in [("ir-no-opt", Stage::Unoptimized), ("ir-with-opt", Stage::Optimized)]
        {
            for (twin, weights) in [("", Weights::Included), ("-noconst", Weights::Omitted)] {
                let name = format!("{name}{twin}.ll");
                self.file(&name, |out| program.write_ir(stage, weights, out))?;
            }
        }
        self.file("o", |out| Ok(object.write_to(out)?))?;
        // Without the folder, so that the same flags give the same dumps anywhere.
        let flags = XlaFlags { xla_dump_to: None, ..self.flags.clone() };
        write_with(&folder.join("execution_options.txt"), |out| Ok(write!(out, "{flags}")?))
    }

    pub(crate) fn page(&self, report: &Report) -> Result<()> {
        self.text("cpu_after_optimizations.html", report.html())
    }

    fn has_text(&self) -> bool {
        asks_for_text(self.flags) || !asks_for_other_formats(self.flags)
    }

    fn module<M: Text>(&self, stage: &str, module: &M) -> Result<()> {
        let detail = Detail { large_constants: self.flags.xla_dump_large_constants, origins: true };
        match self.has_text() {
            true => self.text(&format!("{stage}.{}", M::EXTENSION), module.text(detail)),
            false => Ok(()),
        }
    }

    fn text(&self, suffix: &str, text: impl Display) -> Result<()> {
        if self.folder.is_some() {
            return self.file(suffix, |out| Ok(write!(out, "{text}")?));
        }
        let name = format!("{}.{suffix}", self.prefix);
        print(format_args!("*** Begin {name} ***\n{text}\n*** End {name} ***\n"))
    }

    fn file(&self, suffix: &str, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        write_with(&folder.join(format!("{}.{suffix}", self.prefix)), write)
    }
}

fn asks_for_text(flags: &XlaFlags) -> bool {
    flags.xla_dump_hlo_as_text || flags.xla_dump_hlo_as_long_text
}

fn asks_for_other_formats(flags: &XlaFlags) -> bool {
    flags.xla_dump_hlo_as_dot || flags.xla_dump_hlo_as_html || flags.xla_dump_hlo_as_proto
}

fn prefix(flags: &XlaFlags, name: &str) -> String {
    // The name can be any text, and must leave room for the rest in a file name of 255 bytes.
    let plain = |c: char| if c.is_ascii_alphanumeric() || "-.".contains(c) { c } else { '_' };
    let prefix = format!("module_0000.{}", String::from_iter(name.chars().map(plain).take(100)));
    match SystemTime::UNIX_EPOCH.elapsed() {
        Ok(time) if flags.xla_dump_include_timestamp => format!("{}.{prefix}", time.as_micros()),
        _ => prefix,
    }
}

fn buffer_assignment(Lowered { kernels, buffers, .. }: &Lowered) -> impl Display {
    fmt::from_fn(move |f| {
        let bytes = buffers.iter().map(|buffer| buffer.offset + buffer.bytes).max().unwrap_or(0);
        writeln!(f, "BufferAssignment: an arena of {bytes} bytes holds {} buffers", buffers.len())?;
        writeln!(f, "{:>12} {:>12}  buffer: first kernel .. last kernel", "offset", "bytes")?;
        let name = |index: usize| kernels.get(index).map_or("the end", |kernel| &kernel.name);
        buffers.iter().try_for_each(|buffer| {
            let (first, last) = (name(*buffer.live.start()), name(*buffer.live.end()));
            writeln!(
                f,
                "{:>12} {:>12}  {} {}: {first} .. {last}",
                buffer.offset, buffer.bytes, buffer.name, buffer.shape
            )
        })
    })
}
