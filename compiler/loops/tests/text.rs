use firnc_base::{Target, Unobserved};
use firnc_loops::{parse, pipeline};

const EVERYTHING: &str = include_str!("everything.loops");

fn target(has_everything: bool) -> Target {
    Target {
        vector_bytes: 64,
        registers: 32,
        fused_multiply_add: has_everything,
        masks: has_everything,
        rounding: has_everything,
        exponent_instructions: has_everything,
        pair_products: has_everything,
        byte_products: has_everything,
        lookup: has_everything,
        spare_adders: has_everything,
        half_conversion: has_everything,
        square_root_bytes: if has_everything { 8 } else { 0 },
        l1_bytes: 32 << 10,
        l2_bytes: 1 << 20,
        l2_bytes_per_cycle: 56,
        pointer_bytes: 8,
        threads: true,
    }
}

/// A function with these statements.
fn kernel(body: &str) -> String {
    format!("func @f(%x: in f32[3,6], %n: in s32[], %y: out f32[3,6]) {{\n{body}\n}}\n")
}

fn lowered(body: &str, target: &Target) -> String {
    pipeline(target).run(parse(&kernel(body)).unwrap(), &mut Unobserved).unwrap().to_string()
}

#[test]
fn what_is_printed_reads_back() {
    let printed = parse(EVERYTHING).unwrap().to_string();
    insta::assert_snapshot!(printed);
    assert_eq!(parse(&printed).unwrap().to_string(), printed);
}

#[test]
fn expansions_read_back() {
    let body =
        "%a: f32x4 = load %x[0] %b = tan %a %c = power %a, %b %d = remainder %c, 3 store %y[0], %d";
    for has_everything in [false, true] {
        let once = parse(&lowered(body, &target(has_everything))).unwrap().to_string();
        assert_eq!(parse(&once).unwrap().to_string(), once);
    }
}

#[test]
fn a_file_from_windows_is_the_same() {
    let saved = format!("\u{feff}{}", EVERYTHING.replace('\n', "\r\n"));
    assert_eq!(parse(&saved), parse(EVERYTHING));
}

#[test]
fn a_cut_off_file_never_panics() {
    let cut = EVERYTHING.find("func @\"main").unwrap();
    for end in cut + 1..EVERYTHING.len() - 2 {
        assert!(parse(&EVERYTHING[..end]).is_err());
    }
}

#[test]
fn a_wrong_word_anywhere_never_panics() {
    let words: Vec<_> = EVERYTHING.split(' ').collect();
    let mut refused = 0;
    for position in 0..words.len() {
        for wrong in ["%x", "%on", "%tile,", "0", "f64x3", "c64[2]", "99999999999999999", "@table"]
        {
            let mut words = words.clone();
            words[position] = wrong;
            match parse(&words.join(" ")) {
                Ok(module) => drop(pipeline(&target(false)).run(module, &mut Unobserved).unwrap()),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > words.len());
}

#[test]
fn an_abridged_text_says_why_it_does_not_parse() {
    let text = format!("const @w: s8[20] = {{{}1}}\n{}", "0, ".repeat(19), kernel(""));
    let abridged = parse(&text).unwrap().abridged().to_string();
    assert!(parse(&abridged).unwrap_err().to_string().contains("--xla_dump_large_constants"));
}

#[test]
fn only_a_sum_takes_a_product_in() {
    let body = "
        %a = load %x[0]
        %once = multiply %a, 2
        %twice = multiply %a, 3
        %taken_off = multiply %a, 4
        %unused = load %x[1]
        %b = add %twice, %once
        %c = add %b, %twice
        %d = subtract %taken_off, %c
        store %y[0], %d";
    insta::assert_snapshot!(lowered(body, &target(true)));
}

#[test]
fn indices_leave_the_loops_that_do_not_change_them() {
    let body = "
        for %i = 0 to 3 {
          for %j = 0 to 6 {
            %first = load %n[]
            %row = remainder %i, 2
            %both = index %j + %first
            %whole: f32[18] = view %y[0]
            %v = load %x[%row, %both]
            store %whole[%j], %v
          }
        }";
    insta::assert_snapshot!(lowered(body, &target(true)));
}

#[test]
fn activations_are_short() {
    // Tables, casts to integers and a select that becomes a mask count too, but take no time.
    for (op, count) in
        [("exponential", 14), ("logistic", 13), ("tanh", 14), ("erf", 25), ("log", 14)]
    {
        let text = lowered(
            &format!("%a: f32x16 = load %x[0] %b = {op} %a store %y[0], %b"),
            &target(true),
        );
        assert_eq!(text.matches(" = ").count() - 1, count, "{text}");
    }
}

#[test]
fn accesses_that_may_be_fine_are_accepted() {
    for body in [
        "for %i = 0 to 3 { %v: f32x6 = load %x[%i, 0] }",
        "for %i = 0 to 20 step 5 { %v: f32x3 = load %x[%i] }",
        "for %i = 0 to 3 { for %j = %i to 3 { %v = load %x[%j - %i, 0] } }",
        "for %i = 5 to 5 { %v = load %x[100] }",
        "for %i = 0 to 3 { %p = compare GT %i, 0 if %p { %v = load %x[%i - 1, 0] } }",
        "%k = load %n[] %v = load %x[%k + 100]",
        "%m: predx4 = literal {true, true, false, false} %v = load %x[16] mask %m",
        "prefetch %x[1000]",
    ] {
        assert_eq!(parse(&kernel(body)).map(drop), Ok(()), "{body}");
    }
}

#[test]
fn errors_name_the_cause_and_the_place() {
    let deep = "if %p {\n".repeat(500);
    let bodies = [
        "for %i = 0 to 4 {\n  store %y[%i, 0], 1\n}",
        "for %i = 0 to 18 step 8 {\n  %v: f32x8 = load %x[%i]\n}",
        "for %i = 0 to 3 { for %j = %i to %i + 2 {\n  %v = load %x[%j - 1]\n} }",
        "parallel %b, %e in 2 { for %i = 2*%b to 2*%e {\n  store %y[%i, 5], 0\n} }",
        "%bytes: u8[100] = view %y[2, 0]\nstore %bytes[24], 0",
        "copy %y[1, 0], %x[0], 13",
        "store %x[0], 1",
        "%v = load %x[0, 0, 0]",
        "%f = load %x[0]\n%v = load %x[%f]",
        "%k = load %n[]\nstore %y[0], %k",
        "%k = load %n[]\n%v = tanh %k",
        "%k = load %n[]\n%v = add %k, 0.5",
        "%a: f32x4 = load %x[0]\n%b: f32x2 = load %x[0]\n%c = add %a, %b",
        "%value = load %x[0]\nstore %y[0], %valeu",
        "%v = load %x[0]\n%v = add %v, 1",
        "%v = load %x[0]\n%w = exp %v",
        "%v = add 1, 2",
        "%v = load %x[0]\n%w = convert %v",
        "%v: f32x0 = load %x[0]",
        "%s = for %i = 0 to 3 with %a: f32 = 0 {\n  yield %i\n}",
        "for %i = 0 to 3 step 0 {\n}",
        "parallel %b, %e in 2 {\n  custom-call g() -> (%y) api status\n}",
        "call @f(%x, %n, %y)",
        &format!("%p: pred = literal true\n{deep}"),
    ];
    let whole = [
        "",
        "func @f(%x: f32[3]) {}",
        "func @f(%x: f32) {}",
        "extern @g(f32x4)",
        "func @g(%a: in s32[2], %b: out s32[2]) {}\nfunc @f(%y: out s32[2]) {\n  call @g(%y, %y)\n}",
        "extern @g(in s32[])\nfunc @f(%x: in f32[]) {\n  call @g(%x)\n}",
    ];
    let texts = bodies.map(kernel).into_iter().chain(whole.map(String::from));
    let errors: Vec<_> = texts.map(|text| parse(&text).unwrap_err().to_string()).collect();
    insta::assert_snapshot!(errors.join("\n\n"));
}
