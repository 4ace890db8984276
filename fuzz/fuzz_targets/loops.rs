//! Loops with extreme bounds and strides: each pass, and the compiled code, against the interpreter.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(inlay_testkit::loops::check(bytes)));
