use firnc_base::{ElementType, Literal, Unobserved};
use firnc_llvm::{Entry, Executable, Library, Machine, Program, run};
use firnc_loops::{Access, Address, Builder, Module, Type, Value, pipeline};

/// The host, and on x86-64 the baseline and AVX2 too, whose code is expanded differently.
pub(crate) fn machines() -> Vec<Machine> {
    let mut machines = vec![Machine::host()];
    #[cfg(target_arch = "x86_64")]
    for (cpu, runs) in [("x86-64", true), ("x86-64-v3", is_x86_feature_detected!("avx2"))] {
        machines.extend(runs.then(|| Machine::new("", cpu, "").unwrap()));
    }
    machines
}

/// Applies `apply` to `lanes` elements of each of `inputs` at a time.
pub(crate) fn map(
    machine: &Machine,
    lanes: usize,
    inputs: &[Literal],
    result: ElementType,
    apply: impl Fn(&mut Builder, &[Value]) -> Value,
) -> Literal {
    let mut b = Builder::new(ElementType::S64);
    let (shape, count) = (inputs[0].shape(), inputs[0].shape().count());
    let buffers: Vec<_> =
        inputs.iter().map(|x| b.parameter(Type::Buffer(x.shape().clone(), Access::In))).collect();
    let out = b.parameter(Type::Buffer(shape.with_element(result), Access::Out));
    let whole = count - count % lanes;
    for (start, end) in [(0, whole), (whole, count)].into_iter().filter(|(start, end)| start < end)
    {
        let mask = b.first_lanes(lanes, end - start);
        let (i, _) = b.begin_for(start as i64, end as i64, lanes as i64, &[]);
        let operands: Vec<_> =
            buffers.iter().map(|&x| b.load(Address::new(x, i), lanes, mask)).collect();
        let value = apply(&mut b, &operands);
        b.store(Address::new(out, i), value, mask);
        b.end(&[]);
    }
    let module = Module { functions: vec![b.finish("map")], ..Module::default() };
    run(machine, module, inputs, 1).unwrap().remove(0)
}

/// Bits that look random, and are the same in every run.
pub(crate) fn noise(seed: u64) -> impl Iterator<Item = u64> {
    (seed << 32..).map(|n| {
        let mix = |x: u64, factor: u64| (x ^ (x >> 31)).wrapping_mul(factor);
        mix(mix(mix(n, 0x9e37_79b9_7f4a_7c15), 0xbf58_476d_1ce4_e5b9), 1)
    })
}

/// With one entry, `model`.
pub(crate) fn program(machine: &Machine, module: &Module, libraries: Vec<Library>) -> Program {
    Program::new(machine, vec![entry(machine, "model", module)], libraries).unwrap()
}

pub(crate) fn entry(machine: &Machine, name: &str, module: &Module) -> Entry {
    let expand = |target| pipeline(target).run(module.clone(), &mut Unobserved).unwrap();
    let versions = machine.targets().iter().map(expand).collect();
    Entry { name: name.into(), versions, description: "{}".into() }
}

/// What a module gives, which must be the same on every machine and on one thread or three.
pub(crate) fn results(text: &str, arguments: &[Literal]) -> Vec<Vec<f64>> {
    let module = firnc_loops::parse(text).unwrap_or_else(|error| panic!("{error}"));
    let mut outcomes = Vec::new();
    for machine in machines() {
        let executable = Executable::new(&machine, module.clone()).unwrap();
        outcomes.extend([1, 3].map(|threads| executable.run(arguments, threads).unwrap()));
    }
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{outcomes:?}");
    outcomes[0].iter().map(Literal::to_f64s).collect()
}
