//! Random IR: the text form, the optimiser and compiled code, against the interpreter.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| inlay_testkit::fuzz(bytes, inlay_testkit::check::all));
