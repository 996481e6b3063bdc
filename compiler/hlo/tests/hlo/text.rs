//! Printing, parsing, and what bad text is told.

use firnc_base::Ir;
use firnc_hlo::{PrintOptions, parse};

/// In the styles of JAX, of TensorFlow and of XLA's dumps.
const FOREIGN: &str = r#"HloModule jit_f.7, is_scheduled=true, entry_computation_layout={(f32[2]{0})->(f32[2]{0}, /*index=1*/s32[])}

FileNames
1 "a {file}.py"

StackFrames
1 {file_location_id=1 parent_frame_id=1}

%square (x: f32[2]) -> f32[2] {
  %x = f32[2]{0:T(128)} parameter(0)
  ROOT %y = f32[2]{0} multiply(f32[2]{0} %x, f32[2]{0} %x), metadata={op_type="Mul" op_name="a \"b\"\nc" source_line=3}
}

cond.1 {
  s = (s32[], (f32[2], token[])) parameter(0)
  i = s32[] get-tuple-element((s32[], (f32[2], token[])) s), index=0
  n = s32[] constant(3)
  ROOT go = pred[] compare(i, n), direction=LT
}

body.1 {
  s = (s32[], (f32[2], token[])) parameter(0)
  i = s32[] get-tuple-element(s), index=0, metadata={op_name="counter"}
  inner = (f32[2], token[]) get-tuple-element(s), index=1
  x = f32[2] get-tuple-element(inner), index=0
  t = token[] after-all()
  y = f32[2] call(x), to_apply=%square
  logged = () custom-call(y), custom_call_target="log", custom_call_has_side_effect=true, backend_config="\x00\377"
  one = s32[] constant(1)
  j = s32[] add(i, one), sharding={replicated}
  next = (f32[2], token[]) tuple(y, t)
  ROOT all = (s32[], (f32[2], token[])) tuple(j, next)
}, execution_thread="main"

ENTRY %main.9 (signal.1: f32[2]) -> (f32[2], s32[]) {
  table = s32[11] constant({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10})
  signal.1 = f32[2] parameter(0), parameter_replication={false}
  placed = f32[2] custom-call(signal.1), custom_call_target="Sharding", frontend_attributes={a="}"}
  fused = f32[2] fusion(placed), kind=kLoop, calls=%square, backend_config={"outer":[]}
  zero = s32[] constant(0)
  t = token[] after-all()
  inner = (f32[2], token[]) tuple(fused, t)
  start = (s32[], (f32[2], token[])) tuple(zero, inner)
  end = (s32[], (f32[2], token[])) while(start), condition=cond.1, body=body.1
  ROOT out = ((s32[], (f32[2], token[])), s32[11]) tuple(end, table)
}
"#;

#[test]
fn foreign_text_is_flattened_and_reads_back() {
    let module = parse(FOREIGN).unwrap();
    module.verify().unwrap();
    insta::assert_snapshot!(module);
    assert_eq!(parse(&module.to_string()).unwrap(), module);
    assert_eq!(parse(&format!("\u{feff}{}", FOREIGN.replace('\n', "\r\n"))).unwrap(), module);
}

#[test]
fn text_without_its_constants_is_refused() {
    let options = PrintOptions { large_constants: false, metadata: false };
    let text = parse(FOREIGN).unwrap().display(options).to_string();
    assert!(!text.contains("metadata"));
    assert!(parse(&text).unwrap_err().to_string().contains("--xla_dump_large_constants"));
}

#[test]
fn text_that_is_cut_off_anywhere_is_an_error_or_a_module() {
    let accepted = (0..FOREIGN.len()).filter(|&end| parse(&FOREIGN[..end]).is_ok());
    assert!(accepted.into_iter().all(|end| FOREIGN[..end].trim_end().ends_with(['}', '"'])));
}

#[test]
fn errors_name_the_cause_and_the_place() {
    let lines = [
        "y = f32[2,3] add(x, z)",
        "y = f32[2,3] multipy(x, x)",
        "y = f32[3,2] add(x, x)",
        "y = f32[2,3] and(x, x)",
        "y = f32[5] reshape(x)",
        "y = f32[2,2] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
        "y = f32[2,3,2,3] dot(x, x), lhs_contracting_dim={1}",
        "y = f32[2,3] slice(x), slice={[0:2], [0:4]}",
        "y = pred[2,3] compare(x, x), direction=LESS",
        "y = f32[2] reduce(x, x), dimensions={1}, to_apply=sum",
        "y = f8e4m3fn[2,3] convert(x)",
        "y = f32[<=2,3] copy(x)",
        "y = f32[99999,99999] iota(), iota_dimension=0",
        "y = s32[2] constant({1, 2, 3})",
        "y = f32[2] rng(x, x), distribution=rng_uniform",
        "y = f32[] custom-call(x), custom_call_target=\"lapack_sggev_ffi\", api_version=API_VERSION_TYPED_FFI",
        "x = f32[] constant(1)",
        "y = f32[] parameter(2)",
    ];
    let texts = lines.map(|line| format!("main {{\n  x = f32[2,3] parameter(0)\n  {line}\n}}"));
    let texts = texts.into_iter().chain(["", "module @jit_f {}"].map(String::from));
    let errors: Vec<_> = texts.map(|text| parse(&text).unwrap_err().to_string()).collect();
    insta::assert_snapshot!(errors.join("\n\n"));
}

#[test]
fn limits_refuse_quickly() {
    let chain = |count: usize, step: &dyn Fn(usize) -> String| {
        let link = |i| format!("c{i} {{ x = s32[] parameter(0) {} }}\n", step(i - 1));
        format!("c0 {{ x = s32[] parameter(0) }}\n{}", String::from_iter((1..count).map(link)))
    };
    let doubling =
        |i| format!("y = s32[] conditional(x, x, x), branch_computations={{c{i}, c{i}}}");
    let nesting = |i| format!("y = s32[] fusion(x), calls=c{i}");
    for (text, limit) in [
        (chain(60, &doubling), "2000000 instructions"),
        (chain(1000, &nesting), "regions nest past the limit of 64"),
        (format!("main {{ x = {}", "(".repeat(100_000)), "tuples nest past the limit of 64"),
    ] {
        let error = parse(&text).unwrap_err().to_string();
        assert!(error.contains(limit), "{error}");
    }
}
