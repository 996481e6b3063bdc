//! Users' passes: where they go in the pipelines, and how an outside command becomes one.

use crate::files::in_temporary_folder;
use crate::text::{Detail, Text};
use firnc_base::{Ir, Pass, Pipeline, Result, ensure, error};
use std::io::{BufWriter, Seek, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;

/// What a pass goes after to be the first on HLO.
pub(crate) const IMPORT: &str = "import";
/// What a pass goes after to be the first on loop IR.
pub(crate) const LOWER: &str = "lower";

pub(crate) struct UserPass<M> {
    pub name: String,
    pub after: String,
    pub transform: Arc<dyn Fn(M) -> Result<M> + Send + Sync>,
}

/// Puts each of `users` in its place. `start` names the place before the first pipeline.
pub(crate) fn insert<M: Ir + 'static>(
    pipelines: &mut [Pipeline<M>],
    start: &str,
    users: &[UserPass<M>],
) {
    for (count, user) in users.iter().enumerate() {
        // A pass that runs several times is followed after its last run.
        let found = pipelines.iter().enumerate().rev().find_map(|(index, pipeline)| {
            Some((index, pipeline.passes.iter().rposition(|pass| pass.name == user.after)? + 1))
        });
        let Some((index, position)) = found.or((user.after == start).then_some((0, 0))) else {
            continue;
        };
        // Passes that were added at one place run in the order of their adding.
        let passes = &mut pipelines[index].passes;
        let is_earlier = |pass: &&Pass<M>| users[..count].iter().any(|u| u.name == pass.name);
        let position = position + passes[position..].iter().take_while(is_earlier).count();
        let transform = Arc::clone(&user.transform);
        passes.insert(position, Pass::new(&user.name, "Added by the user", move |m| transform(m)));
    }
}

/// A pass that gives a module's text to a command, and reads the new text from it.
pub(crate) fn filter<M: Text>(words: Vec<String>) -> impl Fn(M) -> Result<M> {
    move |module| {
        // A file, unlike a pipe, cannot block while the command's output is not being read.
        let input = in_temporary_folder(|| {
            let mut input = BufWriter::new(tempfile::tempfile()?);
            write!(input, "{}", module.text(Detail::FULL))?;
            input.rewind()?;
            Ok(input.into_inner()?)
        })?;
        drop(module);

        let program = &words[0];
        let mut command = Command::new(program);
        let output = command.args(&words[1..]).stdin(input).stderr(Stdio::inherit()).output();
        let output = output.map_err(|cause| error!("cannot run `{program}`: {cause}"))?;
        ensure!(output.status.success(), "`{program}` failed, with {}", output.status);
        M::parse(&String::from_utf8_lossy(&output.stdout))
            .map_err(|error| error.in_file("its output"))
    }
}
