//! Deoptimisation and stack maps, against the interpreter.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| inlay_stages::modules::speculation(
    bytes,
    &mut Default::default()
));
