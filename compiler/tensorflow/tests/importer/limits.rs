//! Graphs that are long, deep or explosive.

use crate::notation::*;
use std::fmt::Write;

#[test]
fn a_long_chain_needs_no_deep_stack() {
    const LENGTH: usize = 30_000;
    // Written backwards, with skip connections.
    let mut lines = format!("y = Neg(n{LENGTH})\n");
    for n in (2..=LENGTH).rev() {
        writeln!(lines, "n{n} = Maximum(n{}, n{})", n - 1, n / 2).unwrap();
    }
    let (module, _) = import_y(&graph(&format!("{lines}n1 = Square(x)\n{X}"))).unwrap();
    assert_eq!(first_result(&module, &[3.0]), -9.0);
}

#[test]
fn recursion_is_refused() {
    let mut graph = graph(&format!("{X}y = again(x)"));
    define(
        &mut graph,
        "again",
        "r = If(a, a) then_branch=func{name:'again'} else_branch=func{name:'again'}",
    );
    assert_fails(import_y(&graph), "nest more than 64 deep");
}

#[test]
fn many_branches_are_refused_before_the_stack_is_full() {
    let mut graph = graph(&format!("{X}i = Cast(x) DstT=type:DT_INT32\ny = again(i)"));
    let stay = vec!["func{name:'stay'}"; 120].join(",");
    define(&mut graph, "stay", "r = Identity(a)");
    define(
        &mut graph,
        "again",
        &format!("r = Case(a, a) branches=list{{{stay},func{{name:'again'}}}}"),
    );
    assert_fails(import_y(&graph), "limit of 256 branches");
}

#[test]
fn calls_that_multiply_are_refused() {
    let mut graph = graph(&format!("{X}y = f0(x)"));
    for level in 0..40 {
        let next = level + 1;
        define(&mut graph, &format!("f{level}"), &format!("b = f{next}(a)\nr = f{next}(b:out:0)"));
    }
    define(&mut graph, "f40", "r = Identity(a)");
    assert_fails(import_y(&graph), "past the limit of 2000000 operations");
}

#[test]
fn a_splat_takes_no_memory_and_a_larger_one_is_refused() {
    let splat = |size: u64| {
        let shape = format!("tensor_shape{{dim{{size:{size}}},dim{{size:{size}}}}}");
        import_y(&graph(&format!(
            "y = Const() value=tensor{{dtype:DT_DOUBLE,{shape},double_val:1}}"
        )))
    };
    assert_eq!(splat(40_000).unwrap().1.results[0].shape.count(), 1_600_000_000);
    assert_fails(splat(50_000), "past the limit");
    assert_fails(splat(1 << 40), "is not between 0 and");
}

#[test]
fn a_result_past_the_limit_is_refused() {
    let wide = "x = Placeholder() dtype=type:DT_FLOAT shape=shape{dim{size:2},dim{size:65536}}";
    assert_fails(import_y(&graph(&format!("{wide}\ny = XlaSvd(x)"))), "past the limit");
}
