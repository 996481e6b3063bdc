//! The quirks of real graphs, and the faults of broken ones.

use crate::notation::*;
use firnc_base::{ElementType::F32, Shape};
use firnc_hlo::Op;
use firnc_tensorflow::{CustomOp, Options, import, infer_config};

/// `y` is `x * 3⁴`. The counter has no `Exit`, and one constant is outside the frame.
const LOOP: &str = "
    zero = 0
    four = 4
    three = 3.0
    i0 = Enter(zero) frame_name=s:'f'
    x0 = Enter(x) frame_name=s:'f'
    w = Enter(three) frame_name=s:'f' is_constant=b:true
    i = Merge(i0, i2)
    v = Merge(v2, x0)
    less = Less(i, four)
    more = LoopCond(less)
    i1 = Switch(i, more)
    v1 = Switch(v, more)
    one = Const(^i1) value=tensor{dtype:DT_INT32,int_val:1}
    next = Add(i1:1, one)
    product = Mul(v1:1, w)
    i2 = NextIteration(next)
    v2 = NextIteration(product)
    y = Exit(v1)
";

fn y_at(lines: &str, x: f32) -> f64 {
    first_result(&import_y(&graph(&format!("{X}{lines}"))).unwrap().0, &[x])
}

#[track_caller]
fn refused(lines: &str, expected: &str) {
    assert_fails(import_y(&graph(&format!("{X}{lines}"))), expected);
}

#[test]
fn order_and_dead_nodes_do_not_matter() {
    let lines = "
        y = Sub(square, c)
        junk = Mystery(y, nowhere)
        unfed = Placeholder() dtype=type:DT_STRING
        square = Square(x:0)
        c = PlaceholderWithDefault(default)
        default = Const(^x, ^square) value=tensor{dtype:DT_FLOAT,float_val:1}";
    assert_eq!(y_at(lines, 3.0), 8.0);
}

#[test]
fn only_costly_sides_of_a_switch_become_branches() {
    for (size, is_costly) in [(4, false), (1000, true)] {
        let lines = format!(
            "{X}
            zero = 0.0
            first = 0
            size = Const() value=tensor{{dtype:DT_INT32,tensor_shape{{dim{{size:1}}}},int_val:{size}}}
            p = Greater(x, zero)
            s = Switch(x, p)
            many = Fill(size, s:1)
            shared = Exp(many)
            sum = Sum(shared, first)
            mean = Mean(shared, first)
            a = Merge(s, sum)
            b = Merge(mean, s)
            y = Sub(a, b)"
        );
        let (module, _) = import_y(&graph(&lines)).unwrap();
        let outside = Vec::from_iter(module.entry.insts().map(|inst| module.entry[inst].op.name()));
        assert_eq!(outside.iter().filter(|&&op| op == "conditional").count(), is_costly.into());
        assert_eq!(outside.contains(&"exponential"), !is_costly);
        assert_eq!(first_result(&module, &[1e-20]), f64::from(size - 1));
        assert_eq!(first_result(&module, &[-1.0]), 0.0);
    }
}

#[test]
fn a_loop_carries_only_what_it_changes() {
    let (module, _) = import_y(&graph(&format!("{X}{LOOP}"))).unwrap();
    assert_eq!(first_result(&module, &[2.0]), 162.0);
    let last = &module.entry[module.entry.results()[0].inst];
    std::assert_matches!(last.op, Op::While { .. });
    assert_eq!(last.operands.len(), 2);
}

#[test]
fn a_function_may_have_attributes_of_its_own() {
    let mut graph = graph(&format!("{X}y = leak(x) slope=f:0.5"));
    define(&mut graph, "leak", "r = LeakyRelu(a) alpha=placeholder:'slope'");
    assert_eq!(first_result(&import_y(&graph).unwrap().0, &[-8.0]), -4.0);
}

#[test]
fn broken_structure_is_named() {
    refused("y = Neg(x)\ny = Abs(x)", "two nodes are named `y`");
    refused("y = Neg(a)\na = Add(x, b)\nb = Neg(a)", "node `a` depends on itself");
    refused("logits = Neg(x)\ny = Neg(logit)", "did you mean `logits`?");
    refused("a = Neg(x)\ny = Neg(a:1)", "node `a` (Neg) has no output 1");
    refused("y = Add(x)", "node `y` (Add): it needs more than the 1 inputs");
    refused("c = 1\ny = Add(x, c)", "f32[] and s32[]");
    refused("y = Cast(x)", "attribute `DstT` is missing");
    refused("y = Cast(x) DstT=i:1", "attribute `DstT`: expected a type");
    refused("y = Exit(x)", "no `Enter` leads to it");
    refused("y = PartitionedCall(x) f=func{name:'g'}", "has no function `g`");
    refused(&LOOP.replace("LoopCond", "Identity"), "loop `f`: it has no `LoopCond`");
    refused("y = Const() value=tensor{dtype:DT_FLOAT,tensor_content:'ab'}", "has 2 bytes");
    refused("y = Const() value=tensor{dtype:DT_STRING}", "DT_STRING are not supported");
}

#[test]
fn all_unsupported_ops_are_listed_at_once() {
    let mut graph = graph(&format!("{X}a = Foo(x)\nb = Foo(a)\ny = g(b)\ndead = Baz(x)"));
    define(&mut graph, "g", "r = Bar(a)");
    assert_fails(
        import_y(&graph),
        "supported:\n  Bar, in node `r`\n  Foo, in node `a` and 1 more\n  help",
    );
}

#[test]
fn custom_ops_replace_op_types_and_nodes() {
    let graph = graph(&format!("{X}a = Foo(x, x)\nb = Neg(a:1)\ny = Neg(b)"));
    let custom = |name: &str, count| CustomOp {
        name: name.into(),
        results: vec![Shape::new(F32, [3]); count],
    };
    let options =
        Options { custom_ops: vec![custom("Foo", 2), custom("b", 1)], ..Options::default() };
    let config = infer_config(&graph, &request(&[], &[])).unwrap();
    let (module, signature) = import(&graph, &config, &options).unwrap();
    let target = |inst| match &module.entry[inst].op {
        Op::CustomCall(call) => Some(call.target.as_str()),
        _ => None,
    };
    assert_eq!(Vec::from_iter(module.entry.insts().filter_map(target)), ["Foo", "b"]);
    assert_eq!(signature.results[0].shape, Shape::new(F32, [3]));
}

/// Rewires, renames and retypes the nodes of a loop at random.
#[test]
fn no_mutation_panics() {
    let (original, ops) = (graph(&format!("{X}{LOOP}")), firnc_tensorflow::op_names());
    let mut state = 1u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % bound
    };
    let mut accepted = 0;
    for _ in 0..3000 {
        let mut graph = original.clone();
        for _ in 0..=below(3) {
            let other = &original.node[below(original.node.len())];
            let node = &mut graph.node[below(original.node.len())];
            match below(5) {
                0 => node.op.clone_from(&other.op),
                1 => node.op = ops[below(ops.len())].to_owned(),
                2 => drop(node.input.pop()),
                3 => node.input.push(format!("^{}", other.name)),
                _ => node.input.insert(0, format!("{}:{}", other.name, below(2))),
            }
        }
        accepted += usize::from(import_y(&graph).is_ok());
    }
    assert!((100..2900).contains(&accepted), "{accepted} mutants are valid");
}
