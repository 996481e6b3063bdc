//! `firnc kernels`.

use super::Extension;
use super::setup::Subject;
use super::table::{amount, json, table};
use crate::files::print;
use crate::kernels::{Facts, Piece, cut};
use firnc_base::Result;

/// List a model's kernels, in the order in which they run
#[derive(clap::Args)]
pub(super) struct Kernels {
    /// Print JSON, with every node and shape
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    subject: Subject,
}

impl Kernels {
    pub(super) fn run(self, extend: Extension) -> Result<()> {
        let (model, kernels, _) = self.subject.kernels(&self.subject.flags.native(extend)?)?;
        let facts = Vec::from_iter(cut(&model.module.entry, &kernels)?.iter().map(Piece::facts));
        if self.json {
            return print(json(facts));
        }
        let row = |Facts { name, nodes, arguments, results, flops, bytes, schedule, .. }| {
            let shapes = format!("{} -> {}", first_few(&arguments), first_few(&results));
            [name, amount(flops as f64), amount(bytes as f64), shapes, first_few(&nodes), schedule]
        };
        // Schedules go last, and whole: they can be long, and users copy them into files.
        print(table(
            ["kernel", ">FLOPs", ">bytes", "shapes", "nodes", "schedule"],
            facts.into_iter().map(row),
        ))
    }
}

fn first_few(items: &[String]) -> String {
    match items {
        [a, b, rest @ ..] if rest.len() > 1 => format!("{a}, {b} and {} more", rest.len()),
        all => all.join(", "),
    }
}
