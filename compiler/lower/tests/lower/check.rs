//! Compiles small programs for several CPUs, and compares them with the interpreter.

use firnc_base::{ElementType, Literal, Result, Shape, Target, Unobserved};
use firnc_hlo::{Builder, Module};
use firnc_llvm::Machine;
use firnc_lower::{Lowered, Options};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use std::ops::RangeInclusive;

const REGIONS: &str = "
add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = f32[] add(a, b) }
max { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = f32[] maximum(a, b) }
";

pub(crate) struct Sizes(SmallRng);

impl Sizes {
    pub(crate) fn of<const N: usize>(&mut self, range: RangeInclusive<usize>) -> [usize; N] {
        [(); N].map(|()| self.0.random_range(range.clone()))
    }
}

/// Checks the programs that `program` writes for `count` seeded draws of sizes.
pub(crate) fn check_random(count: u64, program: impl Fn(&mut Sizes) -> Case) {
    for seed in 0..count {
        program(&mut Sizes(SmallRng::seed_from_u64(seed))).check();
    }
}

/// Takes an element's position and its value.
type Edit = Box<dyn Fn(usize, f32) -> f32>;

pub(crate) struct Case {
    text: String,
    weights: usize,
    /// Changes to the random values of `f32` parameters, by their position.
    edits: Vec<(usize, Edit)>,
    pub options: Options,
    /// The one that it is lowered for, whatever the host is.
    cpu: &'static str,
}

/// A program from the instructions of its entry, which may apply `add` and `max`.
pub(crate) fn case(entry: impl AsRef<str>) -> Case {
    case_with("", entry)
}

/// A matrix times constant weights.
pub(crate) fn dense_layer([rows, steps, columns]: [usize; 3]) -> Case {
    let program = case(format!(
        "x = f32[{rows},{steps}] parameter(0)
         w = f32[{steps},{columns}] parameter(1)
         ROOT d = f32[{rows},{columns}] dot(x, w),
             lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}"
    ));
    program.weights(1)
}

pub(crate) fn case_with(regions: &str, entry: impl AsRef<str>) -> Case {
    let text = format!("HloModule test\n{REGIONS}{regions}\nENTRY main {{\n{}\n}}", entry.as_ref());
    Case { text, weights: 0, edits: Vec::new(), options: Options::default(), cpu: "znver5" }
}

pub(crate) fn target(cpu: &str) -> Target {
    Machine::new("x86_64-linux-gnu", cpu, "").unwrap().target()
}

/// Floats around zero, any bytes, and wider integers that reach a little beyond a small array's indices.
fn random(shape: &Shape, rng: &mut SmallRng) -> Literal {
    let range = match shape.element {
        ElementType::S8 => -129.0..128.0,
        ElementType::U8 => 0.0..256.0,
        element if element.is_float() => -1.0..1.0,
        _ => -3.0..20.0,
    };
    let numbers = std::iter::repeat_with(|| rng.random_range::<f64, _>(range.clone()));
    Literal::from_numbers(shape.clone(), numbers)
}

impl Case {
    /// Turns the last `count` parameters into random constants.
    pub(crate) fn weights(self, count: usize) -> Self {
        Self { weights: count, ..self }
    }

    pub(crate) fn on(self, cpu: &'static str) -> Self {
        Self { cpu, ..self }
    }

    pub(crate) fn edit(
        mut self,
        parameter: usize,
        edit: impl Fn(usize, f32) -> f32 + 'static,
    ) -> Self {
        self.edits.push((parameter, Box::new(edit)));
        self
    }

    /// The value of each parameter, weights too.
    pub(crate) fn values(&self) -> Vec<Literal> {
        let (mut rng, shapes) = (SmallRng::seed_from_u64(1), self.parse().entry.parameter_shapes());
        let mut values: Vec<_> = shapes.iter().map(|shape| random(shape, &mut rng)).collect();
        for (parameter, edit) in &self.edits {
            let old = values[*parameter].elements().iter().enumerate();
            let new = Vec::from_iter(old.map(|(position, &value)| edit(position, value)));
            values[*parameter] = Literal::new(&*shapes[*parameter].dims, &new);
        }
        values
    }

    fn parse(&self) -> Module {
        firnc_hlo::parse(&self.text).unwrap_or_else(|error| panic!("{error}"))
    }

    /// The module after fusion, and arguments for it.
    pub(crate) fn fused(&self) -> (Module, Vec<Literal>) {
        let (module, arguments) = self.module();
        (firnc_lower::pipeline().run(module, &mut Unobserved).unwrap(), arguments)
    }

    fn module(&self) -> (Module, Vec<Literal>) {
        let (module, mut arguments, mut builder) = (self.parse(), self.values(), Builder::new());
        let weights = arguments.split_off(arguments.len() - self.weights);
        let mut values: Vec<_> =
            arguments.iter().map(|it| builder.parameter(it.shape().clone())).collect();
        values.extend(weights.into_iter().map(|data| builder.constant(data)));
        let results = builder.inline(&module.entry, &values).unwrap();
        (Module { entry: builder.finish(results), ..module }, arguments)
    }

    pub(crate) fn lower(&self) -> Result<Lowered> {
        firnc_lower::lower(&self.fused().0, &target(self.cpu), &self.options)
    }

    pub(crate) fn run(&self) -> Vec<Literal> {
        firnc_llvm::run(&Machine::host(), self.lower().unwrap().module, &self.module().1, 1)
            .unwrap()
    }

    /// A kernel on each line.
    pub(crate) fn schedules(&self) -> String {
        let kernels = self.lower().unwrap().kernels;
        kernels.iter().map(|kernel| format!("{}: {}\n", kernel.name, kernel.schedule)).collect()
    }

    /// The kernels for each kind of CPU all run on the host, since loop IR is portable.
    pub(crate) fn check(&self) -> &Self {
        let expected = firnc_hlo::interpret(&self.module().0.entry, &self.module().1).unwrap();
        let (module, arguments) = self.fused();
        for (cpu, threads) in [("znver5", 2), ("znver3", 3), ("x86-64", 1)] {
            let lowered = firnc_lower::lower(&module, &target(cpu), &self.options).unwrap();
            let results = firnc_llvm::run(&Machine::host(), lowered.module, &arguments, threads);
            let results = results.unwrap_or_else(|error| panic!("{cpu}: {error}\n{}", self.text));
            for (result, expected) in results.iter().zip(&expected) {
                let error = relative_error(result, expected);
                assert!(
                    error <= 2e-5,
                    "{cpu}: off by {error}\n{}\n{:#?}",
                    self.text,
                    lowered.kernels
                );
            }
        }
        self
    }
}

fn relative_error(result: &Literal, expected: &Literal) -> f64 {
    if !matches!(expected.shape().element, ElementType::F32 | ElementType::F64) {
        return f64::from(result != expected);
    }
    let (result, expected) = (result.to_f64s(), expected.to_f64s());
    let scale = expected.iter().filter(|x| x.is_finite()).fold(1.0, |scale, x| x.abs().max(scale));
    let error = |(a, b): (&f64, &f64)| if a == b { 0.0 } else { (a - b).abs() / scale };
    result.iter().zip(&expected).map(error).max_by(f64::total_cmp).unwrap_or(0.0)
}
