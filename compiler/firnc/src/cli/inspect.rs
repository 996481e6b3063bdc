//! `firnc inspect`.

use crate::files::print;
use crate::model::{Format, Graph};
use crate::{ImportOptions, Model};
use firnc_base::{Context, Result, ensure};
use firnc_hlo::Computation;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// Show a model's likely inputs and outputs, its ops, and what firnc cannot compile
#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
pub(super) struct Inspect {
    /// A GraphDef, a SavedModel folder or HLO text
    model: PathBuf,
    /// Print a config to start from, instead
    #[arg(long)]
    starter_config: bool,
    /// Which graph of a SavedModel to take [default: the only one, or `serve`]
    #[arg(long, value_name = "A,B")]
    tag_set: Option<String>,
}

impl Inspect {
    pub(super) fn run(self) -> Result<()> {
        let options = ImportOptions::default();
        if Format::of(&self.model, &options)? != Format::TensorFlow {
            ensure!(!self.starter_config, "only a TensorFlow model takes a config");
            return print_hlo(&Model::load(&self.model, &options)?);
        }
        let report = match Graph::load(&self.model, self.tag_set.as_deref())? {
            Graph::Alone(graph) => firnc_tensorflow::inspect(&graph),
            Graph::Saved { model, .. } => model.inspect(),
        };
        let report = report.at(|| self.model.display())?;
        if self.starter_config { print(report.starter_config()) } else { print(report) }
    }
}

fn print_hlo(Model { module, signature }: &Model) -> Result<()> {
    for (title, kind, ports) in
        [("inputs", "arg", &signature.arguments), ("outputs", "result", &signature.results)]
    {
        let lines =
            ports.iter().enumerate().map(|(i, port)| format!("  {kind}{i}  {}\n", port.shape));
        print(format_args!("{title}:\n{}", String::from_iter(lines)))?;
    }
    let mut counts = BTreeMap::new();
    count_ops(&module.entry, &mut counts);
    let lines = counts.iter().map(|(name, count)| format!("{count:>7}  {name}\n"));
    print(format_args!("ops:\n{}", String::from_iter(lines)))
}

fn count_ops(computation: &Computation, counts: &mut BTreeMap<&'static str, usize>) {
    for op in computation.insts().map(|inst| &computation[inst].op) {
        *counts.entry(op.name()).or_default() += 1;
        op.regions().into_iter().for_each(|region| count_ops(region, counts));
    }
}
