//! `firnc manual` and `firnc completions`: what a package installs beside the binary.

use crate::files::{create_folder, print};
use firnc_base::{Context, Result};
use std::path::PathBuf;

/// Write the man pages
#[derive(clap::Args)]
pub(super) struct Manual {
    /// The folder for firnc.1 and a page for each subcommand
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Manual {
    pub(super) fn run(self, firnc: clap::Command) -> Result<()> {
        create_folder(&self.folder)?;
        clap_mangen::generate_to(firnc, &self.folder)
            .at(|| format!("cannot write to {}", self.folder.display()))
    }
}

/// Print a script that completes firnc's flags in a shell
#[derive(clap::Args)]
pub(super) struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub(super) fn run(self, firnc: clap::Command) -> Result<()> {
        // With no subcommand, firnc takes the flags of `compile`.
        let compile = firnc.find_subcommand("compile").expect("firnc can compile").clone();
        let flags = compile.get_arguments().filter(|argument| !argument.is_positional());
        let mut firnc = firnc.args(flags.cloned().map(without_relations));
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut firnc, "firnc", &mut script);
        print(String::from_utf8_lossy(&script))
    }
}

fn without_relations(flag: clap::Arg) -> clap::Arg {
    flag.conflicts_with(clap::builder::Resettable::Reset).requires(clap::builder::Resettable::Reset)
}
