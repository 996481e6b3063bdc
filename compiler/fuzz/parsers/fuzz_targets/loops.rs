//! Loop IR text. What parses and verifies must read back.

#![no_main]

use firnc_base::Ir;
use firnc_loops::parse;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(module) = parse(text).ok().filter(|module| module.verify().is_ok()) {
        let printed = module.to_string();
        assert_eq!(parse(&printed).unwrap().to_string(), printed);
    }
});
