//! The loop passes, against the interpreter.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| inlay_stages::modules::loops(bytes, &mut Default::default()));
