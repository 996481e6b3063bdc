//! The pipeline keeps the results of random programs, whichever passes are switched off.

use crate::compare::{difference, random_literal};
use crate::generator::program;
use firnc_base::{Observer, Unobserved};
use firnc_hlo::Module;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

/// Unless `FIRNC_PROGRAMS` asks for more.
const PROGRAMS: u64 = 300;

struct Without(Vec<String>);

impl Observer<Module> for Without {
    fn enables(&self, pass: &str) -> bool {
        !self.0.iter().any(|name| name == pass)
    }
}

#[test]
fn random_programs_keep_their_results() {
    let count = std::env::var("FIRNC_PROGRAMS").map_or(PROGRAMS, |count| count.parse().unwrap());
    let pipeline = firnc_optimize::pipeline();
    for seed in 0..count {
        let mut rng = SmallRng::seed_from_u64(seed);
        let before = Module { name: format!("seed_{seed}"), entry: program(seed) };
        let names = pipeline.passes.iter().map(|pass| pass.name.clone());
        let mut without =
            Without(names.filter(|_| seed % 2 == 1 && rng.random_bool(0.3)).collect());
        let after = pipeline.run(before.clone(), &mut without).unwrap();
        let shapes = before.entry.parameter_shapes();
        let arguments: Vec<_> =
            shapes.iter().map(|shape| random_literal(shape, &mut rng)).collect();
        if let Some(difference) = difference(&before.entry, &after.entry, &arguments) {
            panic!("{before}\n{after}\nseed {seed}, without {:?}: {difference}", without.0);
        }
    }
}

#[test]
fn output_is_reproducible() {
    let run = |seed| {
        let module = Module { name: "twice".into(), entry: program(seed) };
        firnc_optimize::pipeline().run(module, &mut Unobserved).unwrap()
    };
    (0..20).for_each(|seed| assert_eq!(run(seed), run(seed)));
}
