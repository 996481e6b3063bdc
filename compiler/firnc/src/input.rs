//! What a compiler is given: a model that is tied to the user's kernels, or loop IR.

use crate::compiler::{Job, Plan};
use crate::model::{Format, Pick};
use crate::text::Text;
use crate::{Compiler, ImportOptions, Model};
use firnc_base::Result;
use std::path::Path;

pub(crate) enum Input {
    Hlo(Model),
    Loops(firnc_loops::Module),
}

impl Input {
    pub(crate) fn load(path: &Path, options: &ImportOptions, compiler: &Compiler) -> Result<Self> {
        match Format::of(path, options)? {
            Format::Loops => {
                let module = Text::read(path)?;
                compiler.user_kernels.check_outside_calls(&module).and(Ok(Self::Loops(module)))
            }
            _ => compiler.load(path, options).map(Self::Hlo),
        }
    }

    /// Takes it as far as loop IR.
    pub(crate) fn plan(self, compiler: &Compiler) -> Result<(Job<'_>, Plan)> {
        match self {
            Self::Hlo(model) => {
                let mut job = compiler.job(&model.module.name)?;
                job.plan(model).map(|plan| (job, plan))
            }
            Self::Loops(module) => {
                Ok((compiler.job(&module.name)?, Plan::from_loops(module, &compiler.machine)))
            }
        }
    }
}

impl Compiler {
    /// Reads a model, and ties its custom calls to the user's kernels.
    pub(crate) fn load(&self, path: &Path, options: &ImportOptions) -> Result<Model> {
        Ok(self.load_each(path, options, &options.first())?.remove(0))
    }

    pub(crate) fn load_each(
        &self,
        path: &Path,
        options: &ImportOptions,
        picks: &[Pick],
    ) -> Result<Vec<Model>> {
        let mut models = Model::load_each(path, options, picks, self.user_kernels.custom_ops())?;
        self.user_kernels.bind(&mut models)?;
        Ok(models)
    }
}
