//! The lexer, and the text of literals.

use firnc_base::ElementType::{self, *};
use firnc_base::{Lexer, Literal, Number, Quoted, Shape};

fn read(text: &str) -> Result<Literal, String> {
    let mut lexer = Lexer::new(text);
    let literal = lexer.shape().and_then(|shape| lexer.literal(&shape));
    literal.map_err(|error| error.in_file("f").to_string())
}

#[test]
fn every_bit_pattern_reads_back() {
    for &element in &ElementType::ALL[1..] {
        // Every pattern of the narrow types, and a spread of the wide ones that includes NaNs.
        let shape = Shape::new(element, [256, 256]);
        let literal = Literal::build(shape.clone(), |bytes: &mut [u8]| {
            for (index, part) in bytes.chunks_mut(element.real().bytes()).enumerate() {
                let pattern = (index as u64 % 65_536) * 0x0001_0001_0001_0001;
                part.copy_from_slice(&pattern.to_le_bytes()[..part.len()]);
            }
        });
        assert!(read(&format!("{shape} {literal}")) == Ok(literal), "{element} changed");
    }
}

#[test]
fn literals_print_as_they_are_written() {
    for text in [
        "pred[2] {true, false}",
        "s8[2,0] {{}, {}}",
        "u64[0,3] {}",
        "f32[2,3] {{-0.0, inf, 1e-7}, {nan, -nan, nan(0x1)}}",
        "c64[] (1.5, -inf)",
    ] {
        assert_eq!(format!("{:?}", read(text).unwrap()), text);
    }
}

#[test]
fn comments_a_byte_order_mark_and_crlf_change_nothing() {
    let saved = "\u{feff}// sizes\r\ns32[2] { /*i0=0*/ 1,\r\n 2 } // end";
    assert_eq!(read(saved), read("s32[2] {1, 2}"));
    let expected = "f:2:5: this is not a value of type s8\n  |  1, 128}\n  |     ^";
    assert_eq!(read("\u{feff}s8[2] {\r\n 1, 128}\r\n").unwrap_err(), expected);
}

#[test]
fn an_error_on_a_long_line_shows_only_its_neighbourhood() {
    let error = read(&format!("u8[1001] {{{}x}}", "1, ".repeat(1000))).unwrap_err();
    assert!(error.starts_with("f:1:3011: ") && error.len() < 200, "{error}");
}

#[test]
fn a_huge_shape_allocates_nothing() {
    assert!(read("f64[999999999999] {1}").unwrap_err().contains("the text ends before"));
}

#[test]
fn any_bytes_can_be_quoted() {
    let bytes: Vec<u8> = (0..=255).collect();
    assert_eq!(Lexer::new(&Quoted(&bytes).to_string()).string().unwrap(), bytes);
}

#[test]
fn conversions_saturate_wrap_and_round_once() {
    assert_eq!(Number::from(300.7).convert(U8), Number::Unsigned(255));
    assert_eq!(Number::from(f64::NAN).convert(S32), Number::Signed(0));
    assert_eq!(Number::from(300).convert(S8), Number::Signed(44));
    assert_eq!(Number::from(f64::NAN).convert(Pred), Number::Unsigned(1));
    let just_past_a_tie = (1i64 << 60) + (1 << 36) + 1;
    assert_eq!(Number::from(just_past_a_tie).convert(F32).to_i64(), (1 << 60) + (1 << 37));
    assert_eq!((Number::lowest(S16), Number::highest(U16)), ((-32768).into(), 65535u32.into()));
}
