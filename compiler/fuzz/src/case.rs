//! A program with all that is needed to run it again. As text it is HLO under one comment.

use crate::generate;
use crate::random::Random;
use firnc_base::{Literal, Result, Shape, error};
use firnc_hlo::Module;
use rustc_hash::FxBuildHasher;
use std::fmt;
use std::hash::BuildHasher;

/// The first three are real code for those CPUs. For the others, the kernels are shaped for the
/// target but compiled for the host.
pub(crate) const TARGETS: [&str; 5] =
    ["native", "x86-64-v3", "x86-64", "aarch64-linux-gnu", "thumbv7em-none-eabihf"];

#[derive(Clone)]
pub(crate) struct Case {
    pub module: Module,
    /// Decides the arguments.
    pub seed: u64,
    pub target: String,
    /// Which schedule each nest takes, counting from the one that is expected to be fastest.
    pub rank: usize,
    /// How many times smaller the caches are said to be, so that small arrays are treated as large.
    pub squeeze: usize,
    /// The passes that are switched off.
    pub without: Vec<String>,
}

pub(crate) fn optional_passes() -> Vec<String> {
    let all = firnc_optimize::pipeline().passes.into_iter().chain(firnc_lower::pipeline().passes);
    let mut names: Vec<_> = all.filter(|pass| !pass.required).map(|pass| pass.name).collect();
    names.sort();
    names.dedup();
    names
}

impl Case {
    pub(crate) fn generate(seed: u64) -> Result<Self> {
        let mut random = Random::new(seed);
        let target = TARGETS[random.pick(&[0, 0, 0, 1, 1, 2, 2, 3, 4])].into();
        let rank = random.pick(&[0, 0, 0, 0, 1, 2, 5, 11]);
        let squeeze = random.pick(&[1, 1, 8, 64, 64]);
        let odds = random.pick(&[0.0, 0.0, 0.2, 0.7]);
        let without = optional_passes().into_iter().filter(|_| random.chance(odds)).collect();
        let module = Module { name: "fuzz".into(), entry: generate::program(random)? };
        Ok(Self { module, seed, target, rank, squeeze, without })
    }

    pub(crate) fn parse(text: &str) -> Result<Self> {
        let comment = text.lines().next().unwrap_or_default();
        let field = |name: &str| {
            let value =
                comment.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
            value.ok_or_else(|| error!("the first line does not give `{name}`"))
        };
        let number =
            |name| field(name)?.parse::<u64>().map_err(|_| error!("`{name}` is not a number"));
        Ok(Self {
            module: firnc_hlo::parse(text)?,
            seed: number("seed")?,
            target: field("target")?.into(),
            rank: number("rank")? as usize,
            squeeze: number("squeeze")?.max(1) as usize,
            without: field("without")?.split_terminator(',').map(String::from).collect(),
        })
    }

    /// An argument does not depend on those of other shapes, so that shrinking changes few.
    pub(crate) fn arguments(&self) -> Vec<Literal> {
        let shapes = self.module.entry.parameter_shapes();
        let has_specials = self.seed.is_multiple_of(4);
        let argument = |(position, shape): (usize, &Shape)| {
            let twins = shapes[..position].iter().filter(|&other| other == shape).count();
            let seed = FxBuildHasher.hash_one((self.seed, shape, twins));
            Random::new(seed).literal(shape, 1.0, has_specials)
        };
        shapes.iter().enumerate().map(argument).collect()
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { module, seed, target, rank, squeeze, without } = self;
        write!(f, "// seed={seed} target={target} rank={rank} squeeze={squeeze} ")?;
        write!(f, "without={}\n{module}", without.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A pass that no program sets off is not being tested.
    #[test]
    fn the_programs_give_every_pass_work_which_it_does_the_same_way_twice() {
        let (optimize, lower) = (firnc_optimize::pipeline(), firnc_lower::pipeline());
        let mut idle = optional_passes();
        for seed in 0..3000 {
            let mut module = Case::generate(seed).unwrap().module;
            for pass in optimize.passes.iter().chain(&lower.passes) {
                let after = pass.run(module.clone()).unwrap();
                assert!(after == pass.run(module.clone()).unwrap(), "{} on {seed}", pass.name);
                idle.retain(|name| *name != pass.name || after == module);
                module = after;
            }
            if idle.is_empty() {
                return;
            }
        }
        panic!("no program is changed by {idle:?}");
    }
}
