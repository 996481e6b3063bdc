//! The two IRs as text, so that dumps, `opt` and outside passes are written once for both.

use crate::files::{in_file, read_text};
use firnc_base::{Ir, Port, Result, Role, Shape, Signature};
use firnc_loops::Access;
use std::fmt::Display;
use std::path::Path;

/// How much a printed module says.
#[derive(Clone, Copy)]
pub(crate) struct Detail {
    pub large_constants: bool,
    /// The graph node behind each instruction.
    pub origins: bool,
}

impl Detail {
    /// Enough to parse back into the same module.
    pub(crate) const FULL: Self = Self { large_constants: true, origins: true };
    pub(crate) const BRIEF: Self = Self { large_constants: false, origins: false };
}

pub(crate) trait Text: Ir + Clone + PartialEq + 'static {
    /// What the name of a dump ends in.
    const EXTENSION: &str;

    fn parse(text: &str) -> Result<Self>;

    fn text(&self, detail: Detail) -> impl Display;

    /// The shapes of the arguments and results. Text gives them no names.
    fn signature(&self) -> Signature;

    fn read(path: &Path) -> Result<Self> {
        in_file(path, Self::parse(&read_text(path)?))
    }
}

impl Text for firnc_hlo::Module {
    const EXTENSION: &str = "txt";

    fn parse(text: &str) -> Result<Self> {
        firnc_hlo::parse(text)
    }

    fn text(&self, detail: Detail) -> impl Display {
        self.display(firnc_hlo::PrintOptions {
            large_constants: detail.large_constants,
            metadata: detail.origins,
        })
    }

    fn signature(&self) -> Signature {
        unnamed(self.entry.parameter_shapes(), self.entry.result_shapes())
    }
}

impl Text for firnc_loops::Module {
    const EXTENSION: &str = "loops";

    fn parse(text: &str) -> Result<Self> {
        firnc_loops::parse(text)
    }

    fn text(&self, detail: Detail) -> impl Display {
        std::fmt::from_fn(
            move |f| if detail.large_constants { self.fmt(f) } else { self.abridged().fmt(f) },
        )
    }

    fn signature(&self) -> Signature {
        unnamed(self.ports(Access::In).cloned(), self.ports(Access::Out).cloned())
    }
}

fn unnamed(
    arguments: impl IntoIterator<Item = Shape>,
    results: impl IntoIterator<Item = Shape>,
) -> Signature {
    let port = |shape| Port { name: None, source: String::new(), shape, role: Role::Tensor };
    Signature {
        arguments: arguments.into_iter().map(port).collect(),
        results: results.into_iter().map(port).collect(),
    }
}
