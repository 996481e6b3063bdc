//! The pass runner. Verifying, disabling and dumping happen here once, for both IRs.

use crate::{Context, Result};

/// A program that passes can run on.
pub trait Ir {
    fn verify(&self) -> Result<()>;
}

type Transform<M> = dyn Fn(M) -> Result<M> + Send + Sync;

/// A named transformation. It owns its input, so that weights are freed as they are replaced.
pub struct Pass<M> {
    pub name: String,
    /// A line for `firnc opt --list_passes`.
    pub summary: String,
    /// Later stages cannot do without it, so it cannot be switched off.
    pub required: bool,
    transform: Box<Transform<M>>,
}

impl<M: Ir> Pass<M> {
    pub fn new(
        name: &str,
        summary: &str,
        transform: impl Fn(M) -> Result<M> + Send + Sync + 'static,
    ) -> Self {
        let transform = Box::new(transform);
        Self { name: name.into(), summary: summary.into(), required: false, transform }
    }

    pub fn required(self) -> Self {
        Self { required: true, ..self }
    }

    /// Transforms and verifies; a failure of either is blamed on this pass.
    pub fn run(&self, module: M) -> Result<M> {
        let module = (self.transform)(module).at(|| format!("pass `{}`", self.name))?;
        module.verify().at(|| format!("pass `{}` left invalid IR", self.name))?;
        Ok(module)
    }
}

pub struct Pipeline<M> {
    pub name: &'static str,
    pub passes: Vec<Pass<M>>,
}

/// A place in a pipeline.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub pipeline: &'a str,
    pub pass: &'a str,
    pub next_pass: Option<&'a str>,
}

/// Chooses the passes that run, and sees what they do.
pub trait Observer<M> {
    fn enables(&self, _pass: &str) -> bool {
        true
    }

    fn before(&mut self, _step: Step, _module: &M) -> Result<()> {
        Ok(())
    }

    fn after(&mut self, _step: Step, _module: &M) -> Result<()> {
        Ok(())
    }
}

/// Runs every pass and looks at nothing.
pub struct Unobserved;

impl<M> Observer<M> for Unobserved {}

impl<M: Ir> Pipeline<M> {
    pub fn run(&self, mut module: M, observer: &mut dyn Observer<M>) -> Result<M> {
        let enabled = |pass: &&Pass<M>| pass.required || observer.enables(&pass.name);
        let passes: Vec<_> = self.passes.iter().filter(enabled).collect();
        for (position, pass) in passes.iter().enumerate() {
            let next_pass = passes.get(position + 1).map(|next| next.name.as_str());
            let step = Step { pipeline: self.name, pass: &pass.name, next_pass };
            observer.before(step, &module)?;
            module = pass.run(module)?;
            observer.after(step, &module)?;
        }
        Ok(module)
    }
}
