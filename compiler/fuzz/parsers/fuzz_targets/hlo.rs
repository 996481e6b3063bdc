//! HLO text. What parses must verify and read back, and if it is small it must also run and lower.

#![no_main]

use firnc_base::{Ir, Literal, Result, Target, Unobserved};
use firnc_hlo::{Interpreter, Module, parse};
use firnc_llvm::Machine;
use std::sync::LazyLock;

static TARGET: LazyLock<Target> = LazyLock::new(|| Machine::host().target());

fn run_and_lower(module: Module) -> Result<()> {
    let shapes = module.entry.parameter_shapes();
    firnc_base::ensure!(shapes.iter().all(|shape| shape.count() < 100_000), "it is too large");
    let arguments: Vec<_> = shapes.into_iter().map(Literal::zeros).collect();
    Interpreter::new().with_budget(1_000_000).run(&module.entry, &arguments)?;
    let module = firnc_optimize::pipeline().run(module, &mut Unobserved).unwrap();
    let module = firnc_lower::pipeline().run(module, &mut Unobserved).unwrap();
    firnc_lower::lower(&module, &TARGET, &Default::default())?.module.verify().unwrap();
    Ok(())
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(module) = parse(text) {
        module.verify().unwrap();
        let printed = module.to_string();
        assert_eq!(parse(&printed).unwrap().to_string(), printed);
        let _ = run_and_lower(module);
    }
});
