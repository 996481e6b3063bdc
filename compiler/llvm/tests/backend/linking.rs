//! Outside code, shared weights, and text that builds again.

use crate::objects::symbols;
use crate::support::{entry, noise, program};
use firnc_abi::Status;
use firnc_base::{ElementType, Literal, Shape};
use firnc_llvm::{Library, Loaded, Machine, Program, Stage, TESTED_TARGETS, Weights, compile_ir};
use firnc_loops::parse;
use std::ffi::CStr;

fn library(text: &str) -> Library {
    Library::new("outside.ll".into(), text.into())
}

/// Calls an entry that takes four floats and gives four. A failure gives its message.
fn call(object: &[u8], name: &str, x: [f32; 4]) -> Result<[f32; 4], String> {
    #[repr(align(64))]
    struct Scratch([u8; 4096]);
    let (loaded, mut y, mut scratch) = (Loaded::new(object).unwrap(), [0.0; 4], Scratch([1; 4096]));
    let (entry, inputs, outputs) =
        (loaded.entry(name).unwrap(), [x.as_ptr().cast()], [y.as_mut_ptr().cast()]);
    // SAFETY: the tests' modules have this signature, and need less scratch memory.
    match unsafe {
        entry(inputs.as_ptr(), outputs.as_ptr(), (&raw mut scratch).cast(), std::ptr::null())
    } {
        Status::Ok => Ok(y),
        _ => Err(CStr::from_bytes_until_nul(&scratch.0).unwrap().to_string_lossy().into()),
    }
}

const SCALES: &str = "
    const @factors: f32[4] = {1.25, 2, 3, 4}
    func @kernel(%x: in f32[4], %factors: in f32[4], %y: out f32[4]) {
      %a: f32x4 = load %x[0]
      %b: f32x4 = load %factors[0]
      %c = multiply %a, %b
      %d = maximum %c, 0
      store %y[0], %d
    }
    func @main(%x: in f32[4], %y: out f32[4]) { call @kernel(%x, @factors, %y) }";

const CUSTOM: &str = r#"
    func @inner(%x: in f32[4], %y: out f32[4]) {
      %spare: f32[4] = allocate
      custom-call copy_or_fail(%x) -> (%spare, %y) api unified "it is negative"
    }
    func @main(%x: in f32[4], %y: out f32[4]) {
      call @inner(%x, %y)
      store %y[3], 9
    }"#;

const COPY_OR_FAIL: &str = "
    declare void @XlaCustomCallStatusSetFailure(ptr, ptr, i64)
    define void @copy_or_fail(ptr %out, ptr %in, ptr %opaque, i64 %length, ptr %status) {
      %x = load ptr, ptr %in
      %first = load float, ptr %x
      %negative = fcmp olt float %first, 0.0
      br i1 %negative, label %fail, label %copy
    fail:
      call void @XlaCustomCallStatusSetFailure(ptr %status, ptr %opaque, i64 %length)
      ret void
    copy:
      %second = getelementptr ptr, ptr %out, i64 1
      %y = load ptr, ptr %second
      %all = load <4 x float>, ptr %x, align 4
      store <4 x float> %all, ptr %y, align 4
      ret void
    }";

#[test]
fn a_custom_call_s_failure_ends_the_run() {
    let machine = Machine::new("", "", "").unwrap();
    let object = program(&machine, &parse(CUSTOM).unwrap(), vec![library(COPY_OR_FAIL)])
        .object()
        .unwrap()
        .to_bytes();
    assert_eq!(call(&object, "model", [1.0, 2.0, 3.0, 4.0]), Ok([1.0, 2.0, 3.0, 9.0]));
    assert_eq!(call(&object, "model", [-1.0; 4]), Err("it is negative".into()));
    assert!(!symbols(&object).1.contains(&"copy_or_fail".into()));
}

#[test]
fn outside_code_that_does_not_fit_is_refused() {
    let cases = [
        (
            "define void @copy_or_fail(ptr %out) { ret void }",
            "is defined as `void (ptr)`, but is called as",
        ),
        ("\ndefine void @f( {", "outside.ll:2:18: expected type"),
        ("target triple = \"wasm32\"", "this is code for `wasm32`"),
        ("define void @model(ptr %x) { ret void }", "`model` is defined as"),
        ("@model_description = constant i8 0", "multiply defined"),
    ];
    for (text, expected) in cases {
        let program = program(&Machine::host(), &parse(CUSTOM).unwrap(), vec![library(text)]);
        let message = program.object().err().unwrap().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let unlinked = program(&Machine::host(), &parse(CUSTOM).unwrap(), Vec::new()).object().unwrap();
    let message = Loaded::new(&unlinked.to_bytes()).err().unwrap().to_string();
    assert!(message.contains("--custom_kernel=copy_or_fail=FILE"), "{message}");
}

#[test]
fn entries_and_versions_share_their_weights() {
    let machine = Machine::new("", "", "").unwrap();
    let texts =
        [("positive", SCALES.to_string()), ("negative", SCALES.replace("maximum", "minimum"))];
    let entries = texts.map(|(name, text)| entry(&machine, name, &parse(&text).unwrap()));
    let program = Program::new(&machine, entries.into(), Vec::new()).unwrap();
    assert_eq!(program.weight_bytes(), 64);
    let object = program.object().unwrap().to_bytes();
    assert_eq!(call(&object, "positive", [4.0, -1.0, 1.0, -1.0]), Ok([5.0, 0.0, 3.0, 0.0]));
    assert_eq!(call(&object, "negative", [4.0, -1.0, 1.0, -1.0]), Ok([0.0, -2.0, 0.0, -4.0]));
}

fn ir(program: &Program, stage: Stage, weights: Weights) -> String {
    let mut text = Vec::new();
    program.write_ir(stage, weights, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn dumped_ir_is_the_whole_program() {
    for machine in [Machine::new("", "", "").unwrap(), Machine::portable()] {
        let program = program(&machine, &parse(SCALES).unwrap(), Vec::new());
        for stage in [Stage::Unoptimized, Stage::Optimized] {
            let text = ir(&program, stage, Weights::Included);
            assert_eq!(text.contains("target"), machine != Machine::portable(), "{text}");
            let object = compile_ir(&Machine::host(), &library(&text)).unwrap();
            assert_eq!(call(&object, "model", [4.0, -1.0, 1.0, 1.0]), Ok([5.0, 0.0, 3.0, 4.0]));
            assert!(ir(&program, stage, Weights::Omitted).contains("@model..weights = external"));
        }
    }
}

#[test]
fn a_rectifier_is_one_instruction() {
    for (triple, cpu, instruction) in
        [("x86_64-linux-gnu", "znver5", "vmaxps"), ("aarch64-linux-gnu", "", "fmax")]
    {
        let machine = Machine::new(triple, cpu, "").unwrap();
        let listing =
            &program(&machine, &parse(SCALES).unwrap(), Vec::new()).listings().unwrap()[0];
        assert!(listing.ir.contains("ptr noalias"), "{}", listing.ir);
        let assembly = &listing.assembly;
        assert!(
            assembly.matches(instruction).count() == 1 && !assembly.contains("cmp"),
            "{assembly}"
        );
    }
}

#[test]
fn what_a_target_cannot_do_is_refused() {
    let wasm = Machine::new("wasm32", "", "").unwrap();
    let cases = [
        ("f", "func @f(%x: in u8[2147483648]) {}", "more than `wasm32"),
        ("f", "func @f(%y: out s64[]) { %now = clock  store %y[], %now }", "has no clock"),
        ("f", "extern @f() func @g() { call @f() }", "also the name of its entry point"),
        ("a b", "func @f() {}", "not a C identifier"),
    ];
    for (name, text, expected) in cases {
        let entries = vec![entry(&wasm, name, &parse(text).unwrap())];
        let message = Program::new(&wasm, entries, Vec::new()).err().unwrap().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn code_for_another_machine_is_not_loaded() {
    for (triple, expected) in [("riscv64-linux-gnu", "riscv64"), ("x86_64-w64-mingw32", "coff")] {
        let machine = Machine::new(triple, "", "").unwrap();
        let object = program(&machine, &parse(SCALES).unwrap(), Vec::new()).object().unwrap();
        let message = Loaded::new(&object.to_bytes()).err().unwrap().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn weights_of_any_size_take_the_placeholder_s_place() {
    for target in TESTED_TARGETS {
        let machine = Machine::new(target.triple, target.cpu, target.features).unwrap();
        for count in [4, 50_000] {
            let mut module = parse(SCALES).unwrap();
            let bits: Vec<_> = noise(0).take(count).map(|bits| bits as u32).collect();
            let data =
                Literal::new([count], &bits).reinterpret(Shape::new(ElementType::F32, [count]));
            module.constants[0].data = data.clone();
            let object = program(&machine, &module, Vec::new()).object().unwrap().to_bytes();
            assert_eq!(memchr::memmem::find_iter(&object, data.bytes()).count(), 1, "{target:?}");
            assert_eq!(symbols(&object).1, ["model", "model_description"], "{target:?}");
        }
    }
}
