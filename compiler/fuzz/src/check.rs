//! What must hold for every program: its text reads back, before and after optimisation, and its
//! code gives the interpreter's results, with the same bits on one thread and on three.

use crate::case::Case;
use crate::emulate::{self, Emulated};
use crate::oracle::Oracle;
use firnc_base::{Literal, Observer, Result, Shape, Target};
use firnc_hlo::{Module, interpret};
use firnc_llvm::{Executable, Machine};
use std::fmt::{self, Display};

#[derive(PartialEq)]
pub(crate) enum Outcome {
    Passed,
    /// The interpreter ran out of steps, so there is nothing to compare with.
    TooSlow,
    Failed(Failure),
}

#[derive(PartialEq)]
pub(crate) struct Failure {
    /// One line, which stays the same as the case shrinks.
    pub kind: String,
    pub details: String,
}

impl Failure {
    pub(crate) fn new(kind: impl Display, details: impl Display) -> Self {
        Self { kind: kind.to_string(), details: details.to_string() }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.details)
    }
}

impl Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Passed => f.write_str("passed"),
            Self::TooSlow => f.write_str("too slow to interpret"),
            Self::Failed(failure) => failure.fmt(f),
        }
    }
}

pub(crate) fn check(case: &Case) -> Outcome {
    let arguments = case.arguments();
    let Ok(mut oracle) = Oracle::new(&case.module.entry, &arguments) else {
        return Outcome::TooSlow;
    };
    compare(case, &arguments, &mut oracle).map_or_else(Outcome::Failed, |()| Outcome::Passed)
}

fn stage<T>(name: &str, result: Result<T>) -> Result<T, Failure> {
    result.map_err(|error| Failure::new(format_args!("an error in {name}"), error))
}

fn compare(case: &Case, arguments: &[Literal], oracle: &mut Oracle) -> Result<(), Failure> {
    check_text(&case.module)?;
    let passes = &mut Without(&case.without);
    let optimized = stage("optimize", firnc_optimize::pipeline().run(case.module.clone(), passes))?;
    let fused = stage("fusion", firnc_lower::pipeline().run(optimized.clone(), passes))?;
    check_text(&fused)?;
    let code = compile(case, &fused)?;

    // The optimiser turns complex arguments and results into pairs of reals, with the same bytes.
    let (arguments, shapes) = (
        &reinterpret(arguments, &fused.entry.parameter_shapes()),
        case.module.entry.result_shapes(),
    );
    let run =
        |threads| stage("the run", code(arguments, threads)).map(|r| reinterpret(&r, &shapes));
    let results = run(1)?;
    if let Some(fault) = oracle.judge(&results) {
        for (name, module) in [("optimize", &optimized), ("fusion", &fused)] {
            let results = stage(name, interpret(&module.entry, arguments))?;
            if let Some(fault) = oracle.judge(&reinterpret(&results, &shapes)) {
                return Err(Failure::new(format_args!("a wrong result after {name}"), fault));
            }
        }
        return Err(Failure::new("a wrong result from the code", fault));
    }
    match run(3)? == results {
        true => Ok(()),
        false => {
            Err(Failure::new("a wrong result on three threads", "the bits are not those of one"))
        }
    }
}

/// Takes arguments and a number of threads.
type Code = Box<dyn Fn(&[Literal], usize) -> Result<Vec<Literal>>>;

fn compile(case: &Case, fused: &Module) -> Result<Code, Failure> {
    let (machine, mut target) = stage("the target", machine(&case.target))?;
    target.l1_bytes /= case.squeeze;
    target.l2_bytes /= case.squeeze;
    let threads = [1, 2, 2, 2, 64][case.seed as usize % 5];
    let options = firnc_lower::Options { rank: case.rank, threads, ..Default::default() };
    let module = stage("lower", firnc_lower::lower(fused, &target, &options))?.module;
    if case.target == emulate::TARGET {
        let code = stage("the back end", Emulated::new(&machine, module))?;
        return Ok(Box::new(move |arguments, threads| code.run(arguments, threads)));
    }
    let code = stage("the back end", Executable::new(&machine, module))?;
    Ok(Box::new(move |arguments, threads| code.run(arguments, threads)))
}

fn reinterpret(literals: &[Literal], shapes: &[Shape]) -> Vec<Literal> {
    literals.iter().zip(shapes).map(|(literal, shape)| literal.reinterpret(shape.clone())).collect()
}

fn check_text(module: &Module) -> Result<(), Failure> {
    let read = stage("the printed text", firnc_hlo::parse(&module.to_string()))?;
    match read == *module {
        true => Ok(()),
        false => Err(Failure::new("text that reads back differently", module)),
    }
}

/// What runs the code, and what its kernels are shaped for.
fn machine(target: &str) -> Result<(Machine, Target)> {
    let is_cpu = target == "native" || target.starts_with("x86-64");
    let (shaped_for, can_run) = match target {
        emulate::TARGET => (emulate::machine()?, true),
        _ if is_cpu && cfg!(target_arch = "x86_64") => (Machine::new("", target, "")?, true),
        "native" => (Machine::host(), true),
        _ if is_cpu => (Machine::new("x86_64-linux-gnu", target, "")?, false),
        _ => (Machine::new(target, "", "")?, false),
    };
    let target = shaped_for.target();
    Ok((if can_run { shaped_for } else { Machine::host() }, target))
}

struct Without<'a>(&'a [String]);

impl Observer<Module> for Without<'_> {
    fn enables(&self, pass: &str) -> bool {
        !self.0.iter().any(|name| name == pass)
    }
}
