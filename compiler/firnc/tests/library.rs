//! The crate as a library, with passes of the user's.

use firnc::{Compiler, Executable, Literal, Machine, Model, Result, hlo, loops};

fn run(compiler: &Compiler) -> Result<f32> {
    let module = hlo::parse("ENTRY main { x = f32[] parameter(0)\n ROOT y = f32[] negate(x) }")?;
    let compiled = compiler.compile(Model::from_hlo(module), "negate")?;
    assert!(compiled.header(Some(&"Negate".parse()?))?.contains("class Negate"));
    let executable = Executable::from_object(&compiled.object())?;
    assert_eq!(executable.interface(), compiled.interface());
    Ok(executable.run(&[Literal::scalar(3f32)])?[0].elements()[0])
}

#[test]
fn a_pass_changes_the_program() -> Result<()> {
    let mut compiler = Compiler::new(Machine::host());
    assert_eq!(run(&compiler)?, -3.0);
    compiler.add_hlo_pass("to-sign", "import", |module| {
        hlo::parse(&module.to_string().replace(" negate(", " sign("))
    })?;
    assert_eq!(run(&compiler)?, 1.0);
    compiler.flags.xla_disable_hlo_passes = vec!["to-sign".into()];
    assert_eq!(run(&compiler)?, -3.0);
    Ok(())
}

#[test]
fn the_verifier_blames_a_pass_by_name() -> Result<()> {
    let mut compiler = Compiler::new(Machine::host());
    compiler.add_loops_pass("careless", "lower", |mut module| {
        let instructions = &mut module.functions[0].body.instructions;
        instructions.retain(|instruction| !matches!(instruction.op, loops::Op::Load { .. }));
        Ok(module)
    })?;
    let message = run(&compiler).unwrap_err().to_string();
    assert!(message.starts_with("pass `careless` left invalid IR"), "{message}");
    Ok(())
}

#[test]
fn a_pass_needs_a_new_name_and_a_place_on_its_ir() {
    let refusal = |name, after| {
        Compiler::new(Machine::host()).add_hlo_pass(name, after, Ok).unwrap_err().to_string()
    };
    assert_eq!(refusal("fusion", "import"), "there is a pass `fusion` already");
    assert_eq!(refusal("mine", "lower"), "`lower` is a pass on the other IR");
    assert!(refusal("mine", "fusoin").ends_with("did you mean `fusion`?"));
    assert!(refusal("../x", "import").contains("only letters"));
}
