//! Schedule files.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = firnc_lower::Schedules::parse("schedules", text);
});
