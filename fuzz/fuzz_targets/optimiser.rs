//! The optimiser, against the interpreter.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| inlay_stages::optimiser::check(bytes, &mut Default::default()));
