//! The command line. Each subcommand has a file of its own.

mod arrays;
mod bench;
mod build_rules;
mod compile;
mod extract;
mod inspect;
mod kernels;
mod manual;
mod ops;
mod opt;
mod own_kernels;
mod profile;
mod run;
mod setup;
mod table;
mod targets;
mod tune;
mod verify;
mod words;

use crate::Compiler;
use clap::{CommandFactory, FromArgMatches};
use firnc_base::Result;
use std::process::ExitCode;

/// Compiles a TensorFlow graph, a SavedModel or XLA HLO into one object file and one header.
#[derive(clap::Parser)]
#[command(name = "firnc", version, args_override_self = true)]
#[command(after_help = "With flags and no subcommand, firnc compiles, as tfcompile does:\n  \
    firnc --graph=graph.pb --config=config.pbtxt --cpp_class=myns::Model")]
enum Command {
    Compile(Box<compile::Compile>),
    Inspect(inspect::Inspect),
    Run(run::Run),
    Bench(bench::Bench),
    Profile(profile::Profile),
    Kernels(kernels::Kernels),
    Extract(extract::Extract),
    Verify(verify::Verify),
    Tune(tune::Tune),
    Opt(opt::Opt),
    /// List the TensorFlow ops that firnc compiles
    Ops,
    /// List the targets that firnc is tested on
    Targets,
    Manual(manual::Manual),
    Completions(manual::Completions),
}

/// Changes a compiler before it is used.
type Extension<'a> = &'a dyn Fn(&mut Compiler) -> Result<()>;

/// Runs the `firnc` command on this process's arguments. `extend` sees the compiler before it is
/// used, and can add passes to it.
pub fn main_with(extend: impl Fn(&mut Compiler) -> Result<()>) -> ExitCode {
    match parse().and_then(|command| command.run(&extend)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn parse() -> Result<Command> {
    let words = words::from_environment(&Command::command())?;
    let matches = Command::command().try_get_matches_from(words);
    Ok(matches.and_then(|matches| Command::from_arg_matches(&matches)).unwrap_or_else(|error| {
        // clap's own status for misuse is 2, but every fault of the user's gives 1 here.
        let _ = error.print();
        std::process::exit(error.use_stderr().into())
    }))
}

impl Command {
    fn run(self, extend: Extension) -> Result<()> {
        match self {
            Self::Compile(command) => command.run(extend),
            Self::Inspect(command) => command.run(),
            Self::Run(command) => command.run(extend),
            Self::Bench(command) => command.run(extend),
            Self::Profile(command) => command.run(extend),
            Self::Kernels(command) => command.run(extend),
            Self::Extract(command) => command.run(extend),
            Self::Verify(command) => command.run(extend),
            Self::Tune(command) => command.run(extend),
            Self::Opt(command) => command.run(extend),
            Self::Ops => ops::run(),
            Self::Targets => targets::run(),
            Self::Manual(command) => command.run(Self::command()),
            Self::Completions(command) => command.run(Self::command()),
        }
    }
}

fn warn(message: impl std::fmt::Display) {
    eprintln!("warning: {message}");
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_flags_are_consistent() {
        <super::Command as clap::CommandFactory>::command().debug_assert();
    }
}
