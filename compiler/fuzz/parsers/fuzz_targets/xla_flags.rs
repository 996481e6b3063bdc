//! The value of `XLA_FLAGS`.

#![no_main]

#[path = "../../../firnc/src/xla_flags/syntax.rs"]
mod syntax;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(words) = syntax::split(text) {
        assert!(words.iter().all(|word| !word.is_empty()));
        assert!(words.concat().len() <= text.len());
    }
});
