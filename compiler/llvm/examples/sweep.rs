//! Measures the worst error of each `f32` function over all its inputs, for docs/numerics.md:
//!
//!     cargo run -p firnc-llvm --example sweep -- x86-64-v4 x86-64-v3 x86-64
//!
//! The reference is the `f64` form of the function, which the tests hold to a few ULPs of its own.

use firnc_base::{Literal, Result};
use firnc_llvm::{Executable, Machine};

const FUNCTIONS: &str = "rsqrt exponential exponential-minus-one log log-plus-one logistic tanh \
    erf sine cosine tan";
const CHUNK: u32 = 1 << 18;

/// Applies a function to the chunk of floats whose bits start at the argument.
fn apply(machine: &Machine, function: &str, element: &str) -> Result<Executable> {
    let text = format!(
        "func @apply(%first: in u32[], %y: out {element}[{CHUNK}]) {{
          %start = load %first[]
          %lanes: u32x16 = literal {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}}
          %first_bits = add %lanes, %start
          for %i = 0 to {CHUNK} step 16 with %bits = %first_bits {{
            %single: f32x16 = bitcast %bits
            %x: {element}x16 = convert %single
            %value = {function} %x
            store %y[%i], %value
            %next = add %bits, 16
            yield %next
          }}
        }}"
    );
    Executable::new(machine, firnc_loops::parse(&text)?)
}

/// The worst error in each lane, in ULPs. Infinity counts as the power of two after the last
/// float, a wrong NaN gives NaN, and `flushed` is the size below which zero is right.
fn compare(flushed: f32) -> Result<Executable> {
    let text = format!(
        "func @compare(%actual: in f32[{CHUNK}], %exact: in f64[{CHUNK}], %worst: out f64[16]) {{
          %result = for %i = 0 to {CHUNK} step 16 with %so_far: f64x16 = 0 {{
            %single: f32x16 = load %actual[%i]
            %a0: f64x16 = convert %single
            %e0: f64x16 = load %exact[%i]
            %a1 = minimum %a0, 3.402823669209385e38
            %e1 = minimum %e0, 3.402823669209385e38
            %a = maximum %a1, -3.402823669209385e38
            %e = maximum %e1, -3.402823669209385e38
            %size = abs %e
            %octave = exponent %size
            %normal = maximum %octave, -126
            %shift = subtract 23, %normal
            %difference = subtract %a, %e
            %signed = scale %difference, %shift
            %ulps = abs %signed
            %a_nan = compare NE %a, %a
            %e_nan = compare NE %e, %e
            %both_nan = and %a_nan, %e_nan
            %zero = compare EQ %a, 0
            %tiny = compare LT %size, {flushed:e}
            %is_flushed = and %zero, %tiny
            %right = or %both_nan, %is_flushed
            %error = select %right, 0, %ulps
            %next = maximum %so_far, %error
            yield %next
          }}
          store %worst[0], %result
        }}"
    );
    Executable::new(&Machine::host(), firnc_loops::parse(&text)?)
}

fn worst_errors(function: &str, machines: &[Machine]) -> Result<Vec<f64>> {
    let reference = apply(&Machine::host(), function, "f64")?;
    let versions = machines.iter().map(|machine| apply(machine, function, "f32"));
    let versions = versions.collect::<Result<Vec<_>>>()?;
    let flushes = matches!(function, "exponential" | "logistic");
    let compare = compare(if flushes { f32::MIN_POSITIVE } else { 0.0 })?;
    let mut worst = vec![0.0; machines.len()];
    for first in (0..=u32::MAX).step_by(CHUNK as usize) {
        let first = [Literal::scalar(first)];
        let exact = reference.run(&first, 1)?.remove(0);
        for (version, worst) in versions.iter().zip(&mut worst) {
            let pair = [version.run(&first, 1)?.remove(0), exact.clone()];
            for error in compare.run(&pair, 1)?[0].to_f64s() {
                *worst = if error.is_nan() { f64::INFINITY } else { error.max(*worst) };
            }
        }
    }
    Ok(worst)
}

fn main() -> Result<()> {
    let cpus: Vec<_> = std::env::args().skip(1).collect();
    let machines = cpus.iter().map(|cpu| Machine::new("", cpu, "")).collect::<Result<Vec<_>>>()?;
    println!("| Function | {} |", cpus.join(" | "));
    for function in FUNCTIONS.split_whitespace() {
        let errors = worst_errors(function, &machines)?;
        let errors: Vec<_> = errors.iter().map(|error| format!("{error:.2}")).collect();
        println!("| `{function}` | {} |", errors.join(" | "));
    }
    Ok(())
}
