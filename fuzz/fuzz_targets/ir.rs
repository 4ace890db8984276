//! Running code, against the interpreter.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| inlay_stages::modules::code(bytes, &mut Default::default()));
