//! Text in, text out. Each file in `cases` has a snapshot of what its passes make of it.
//!
//! A file starts with `// passes: a, b`, and regions that its cases share. Each case starts with
//! `// case: title`, and holds an entry's instructions. `constant({...})` stands for random weights.
//! Run with `INSTA_UPDATE=always` to accept new output.

use crate::compare::{difference, random_literal, special_literal};
use firnc_hlo::{Module, Op, PrintOptions, parse};
use rand::SeedableRng;
use rand::rngs::SmallRng;

macro_rules! files {
    ($($name:ident),* $(,)?) => {$(
        #[test]
        fn $name() {
            let output = run_file(include_str!(concat!("cases/", stringify!($name), ".hlo")));
            insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
                insta::assert_snapshot!(output)
            });
        }
    )*};
}

files! {
    fusions, complex, halves, empty, folding, arithmetic, movement, reductions, layout,
    convolutions, scales, merging, repeats, tables, loops, conditionals, batching, products,
    chains, pools,
}

fn run_file(text: &str) -> String {
    let mut sections = text.split("// case: ");
    let (passes, regions) = sections.next().unwrap().split_once('\n').unwrap();
    let passes: Vec<_> = passes.trim_start_matches("// passes: ").split(", ").collect();
    let run = |case: &str| {
        let (title, entry) = case.split_once('\n').unwrap();
        format!(
            "// {title}\n{}\n",
            run_case(title, &format!("{regions}ENTRY main {{\n{entry}}}"), &passes)
        )
    };
    sections.map(run).collect()
}

fn run_case(title: &str, text: &str, passes: &[&str]) -> String {
    let mut rng = SmallRng::seed_from_u64(0);
    let text: Vec<_> = text.lines().map(|line| with_weights(line, &mut rng)).collect();
    let before = parse(&text.join("\n")).unwrap_or_else(|error| panic!("{title}: {error}"));
    let pipeline = firnc_optimize::pipeline();
    let after = passes.iter().fold(before.clone(), |module: Module, name| {
        pipeline.passes.iter().find(|pass| pass.name == *name).unwrap().run(module).unwrap()
    });
    let output =
        after.entry.display(PrintOptions { large_constants: false, metadata: false }).to_string();

    let calls_out = before.entry.insts().any(|i| matches!(before.entry[i].op, Op::CustomCall(_)));
    for literal in [random_literal, special_literal].into_iter().filter(|_| !calls_out) {
        let arguments: Vec<_> =
            before.entry.parameter_shapes().iter().map(|s| literal(s, &mut rng)).collect();
        if let Some(difference) = difference(&before.entry, &after.entry, &arguments) {
            panic!("{title}: {difference}\n{output}");
        }
    }
    output
}

fn with_weights(line: &str, rng: &mut SmallRng) -> String {
    let Some(definition) = line.strip_suffix("constant({...})") else { return line.into() };
    let probe = parse(&format!("main {{ {definition} parameter(0) }}")).unwrap();
    format!("{definition}constant({})", random_literal(&probe.entry.parameter_shapes()[0], rng))
}
