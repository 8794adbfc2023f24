#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| walscan::fuzz::type_family("numbers", input));
