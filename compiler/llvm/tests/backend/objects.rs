//! What objects import and export, on every target.

use crate::support::program;
use firnc_base::{BinaryOp, ElementType, Ir, Shape, UnaryOp};
use firnc_llvm::{Machine, Program, TESTED_TARGETS};
use firnc_loops::{Access, Address, Builder, Function, Module, Op, Type, Value};
use object::{Object, ObjectSymbol};
use rayon::prelude::*;

/// Stores what `apply` makes of two vectors, unless the verifier refuses that.
fn kernel(
    element: ElementType,
    apply: impl Fn(&mut Builder, Value, Value) -> Value,
) -> Option<Function> {
    let mut b = Builder::new(ElementType::S64);
    let input = b.parameter(Type::Buffer(Shape::new(element, [4]), Access::In));
    let [x, y] = [0, 2].map(|at| b.load(Address::new(input, at), 2, None));
    let value = apply(&mut b, x, y);
    let out = b.parameter(Type::Buffer(Shape::new(b.vector(value).element, [2]), Access::Out));
    b.store(Address::new(out, 0), value, None);
    let mut module = Module { functions: vec![b.finish("kernel")], ..Module::default() };
    module.verify().ok().and(module.functions.pop())
}

/// Every operation on every type that it takes.
fn every_operation() -> Module {
    let mut functions = Vec::new();
    let types = || ElementType::ALL.iter().copied();
    for element in types() {
        let is_typical = element.is_float() || element.bytes() >= 4;
        for &op in UnaryOp::ALL.iter().filter(|_| is_typical) {
            functions.extend(kernel(element, |b, x, _| b.unary(op, x)));
        }
        for &op in BinaryOp::ALL.iter().filter(|_| is_typical) {
            functions.extend(kernel(element, |b, x, y| b.binary(op, x, y)));
        }
        functions.extend(kernel(element, |b, x, y| b.multiply_add(x, y, x)));
        for to in types().filter(|to| to.is_float() || element.is_float()) {
            functions.extend(kernel(element, |b, x, _| b.convert(x, to)));
        }
    }
    let mut b = Builder::new(ElementType::S64);
    let memory = b.parameter(Type::Buffer(Shape::new(ElementType::U8, [64]), Access::Out));
    for (function, callee) in functions.iter().enumerate() {
        let views = callee.body.parameters.iter().zip([0, 32]);
        let view = |(&p, at)| b.view(Address::new(memory, at), callee.shape(p).clone());
        let arguments = views.map(view).collect();
        b.push(Op::Call { function, arguments }, []);
    }
    functions.push(b.finish("main"));
    Module { functions, ..Module::default() }
}

/// The imports and the exports.
pub(crate) fn symbols(object: &[u8]) -> (Vec<String>, Vec<String>) {
    let file = object::File::parse(object).unwrap();
    let names = |undefined| {
        let symbols = file.symbols().filter(|s| !s.is_local() && s.is_undefined() == undefined);
        let names = symbols.map(|s| s.name().unwrap().trim_start_matches('_').to_string());
        // COFF shares vector constants between objects by name.
        let mut names: Vec<_> = names.filter(|name| !name.contains('@')).collect();
        names.sort();
        names
    };
    (names(true), names(false))
}

#[test]
fn no_operation_needs_the_c_library() {
    let module = every_operation();
    TESTED_TARGETS.par_iter().for_each(|target| {
        // One version is enough where only the object format is new.
        let is_variant = target.triple.starts_with("x86_64") && !target.triple.contains("linux");
        let cpu = if is_variant { "x86-64" } else { target.cpu };
        let machine = Machine::new(target.triple, cpu, target.features).unwrap();
        let (mut imports, exports) =
            symbols(&program(&machine, &module, Vec::new()).object().unwrap().to_bytes());
        // What linkers provide, and the compiler's own arithmetic routines on 32-bit Arm.
        let provided = ["aeabi_", "fltused", "stack_pointer", "linear_memory"];
        imports.retain(|name| !provided.iter().any(|prefix| name.starts_with(prefix)));
        assert_eq!(
            (imports, exports),
            (vec![], vec!["model".into(), "model_description".into()]),
            "{target:?}"
        );
    });
}

#[test]
fn the_object_is_the_same_on_any_number_of_threads() {
    let program = program(&Machine::host(), &every_operation(), Vec::new());
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| program.object().unwrap().to_bytes())
    });
    assert!(one == three);
}

#[test]
fn a_program_without_entries_is_an_empty_object() {
    for target in TESTED_TARGETS {
        let machine = Machine::new(target.triple, target.cpu, target.features).unwrap();
        let object = Program::new(&machine, Vec::new(), Vec::new()).unwrap().object().unwrap();
        assert_eq!(symbols(&object.to_bytes()).1, [""; 0], "{target:?}");
    }
}
