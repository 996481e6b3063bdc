use crate::check::{Case, case, check_random};

type Exact = fn(f64) -> f64;

/// One that keeps tables in registers, and one that keeps them in memory.
const CPUS: [&str; 2] = ["znver5", "haswell"];
const COUNT: usize = 1 << 16;
const SOFTPLUS: &str = "a=abs(x) n=negate(a) e=exponential(n) l=log-plus-one(e) z=0 \
                        p=maximum(x,z) s=add(p,l)";

fn softplus(x: f64) -> f64 {
    x.exp().ln_1p()
}

/// Instructions on arrays of `dims`, from steps such as `k=0.5` and `y=multiply(x,k)`.
fn written_out(dims: &str, steps: &str) -> String {
    let instruction = |step: &str| match step.split_once('=').unwrap() {
        (name, call) if call.contains('(') => format!("{name} = f32[{dims}] {call}\n"),
        (name, number) => format!(
            "{name}_ = f32[] constant({number})
             {name} = f32[{dims}] broadcast({name}_), dimensions={{}}\n"
        ),
    };
    steps.split_whitespace().map(instruction).collect()
}

/// A formula of `x`, which runs evenly from `-reach` to `reach`.
fn formula(steps: &str, reach: f32) -> Case {
    case(written_out(&COUNT.to_string(), &format!("x=parameter(0) {steps}")))
        .edit(0, move |at, noise| reach * ((at as f32 + noise) / (COUNT / 2) as f32 - 1.0))
}

fn mish(reach: f32) -> Case {
    formula(&format!("{SOFTPLUS} t=tanh(s) y=multiply(x,t)"), reach)
}

fn has_table(program: &Case) -> bool {
    let module = program.lower().unwrap().module;
    module.to_string().contains("lookup") || !module.constants.is_empty()
}

fn worst_ulps(program: &Case, exact: Exact) -> f64 {
    let error = |(x, y): (f64, f64)| {
        let rounded = (exact(x) as f32).abs();
        (y - exact(x)).abs() / f64::from(rounded.next_up() - rounded)
    };
    let pairs = program.values()[0].to_f64s().into_iter().zip(program.run()[0].to_f64s());
    pairs.map(error).max_by(f64::total_cmp).unwrap()
}

#[test]
fn a_table_is_within_four_roundings() {
    let gated =
        "g=logistic(x) t=tanh(x) q=multiply(x,x) l=log-plus-one(q) m=multiply(l,g) y=add(t,m)";
    for cpu in CPUS {
        let formulas: [(_, Exact); 3] = [
            (formula(SOFTPLUS, 7.74), softplus),
            (mish(7.74), |x| x * softplus(x).tanh()),
            (formula(gated, 7.74), |x| x.tanh() + (x * x).ln_1p() / (1.0 + (-x).exp())),
        ];
        for (program, exact) in formulas {
            let program = program.on(cpu);
            let worst = worst_ulps(&program, exact);
            assert!(has_table(&program) && worst <= 4.0, "{cpu}: {worst}");
        }
    }
}

#[test]
fn beyond_its_reach_the_formula_is_computed() {
    for cpu in CPUS {
        assert!(worst_ulps(&formula(SOFTPLUS, 60.0).on(cpu), softplus) <= 4.0);

        let special = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, -0.0, 7.75, -7.75, 1e30];
        let mixed = mish(7.0).edit(0, move |at, x| *special.get(at).unwrap_or(&x));
        let [mixed, plain] =
            [mixed, mish(7.0)].map(|it| it.on(cpu).run()[0].elements::<f32>().to_vec());
        let expected = ["NaN", "inf", "NaN", "0.000", "-0.000", "7.750", "-0.003"];
        assert_eq!(Vec::from_iter(mixed[..7].iter().map(|y| format!("{y:.3}"))), expected);
        assert_eq!(mixed[7], 1e30);
        assert_eq!(mixed[8..], plain[8..], "a result does not depend on its neighbours");
    }
}

#[test]
fn what_samples_could_miss_is_left_alone() {
    let with_softplus =
        |steps: &str| formula(&format!("{SOFTPLUS} c=0.3 d=subtract(x,c) {steps}"), 8.0);
    let tables = |steps| CPUS.map(|cpu| has_table(&with_softplus(steps).on(cpu)));
    assert_eq!(tables("g=logistic(d) y=add(s,g)"), [true; 2]);
    for (why, steps) in [
        ("a spike", "q=multiply(d,d) k=-1e7 m=multiply(q,k) g=exponential(m) y=add(s,g)"),
        ("a pole", "k=1e-12 g=divide(k,d) y=add(s,g)"),
        ("a narrow tent", "b=abs(d) k=1e-4 h=subtract(k,b) g=maximum(h,z) y=add(s,g)"),
        ("a root", "y=multiply(s,d)"),
        ("a double root", "q=multiply(d,d) y=multiply(s,q)"),
        ("rounding", "k=65536 u=add(s,k) v=subtract(u,k) y=add(v,c)"),
        ("an overflow", "k=1e38 u=multiply(s,k) y=divide(u,k)"),
        ("a corner", "y=add(s,a)"),
    ] {
        with_softplus(steps).check();
        assert_eq!(tables(steps), [false; 2], "{why}");
    }
    assert!(!has_table(&formula("g=logistic(x) y=multiply(x,g)", 1.0)), "it is short already");
}

#[test]
fn after_a_product_and_inside_a_sum() {
    check_random(8, |sizes| {
        let [m, n, k] = sizes.of(17..=70);
        let program = case(format!(
            "u = f32[{m},{k}] parameter(0)
             w = f32[{k},{n}] parameter(1)
             y = f32[{m},{n}] parameter(2)
             x = f32[{m},{n}] dot(u, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
             {}
             sum = f32[{m}] reduce(h, z_), dimensions={{1}}, to_apply=add
             ROOT both = (f32[{m},{n}], f32[{m}]) tuple(s, sum)",
            written_out(
                &format!("{m},{n}"),
                &format!(
                    "{SOFTPLUS} k=9 v=multiply(y,k) f=logistic(v) g=log-plus-one(f) h=sqrt(g)"
                )
            )
        ));
        assert!(program.lower().unwrap().module.to_string().matches("abs").count() > 1);
        program
    });
}
