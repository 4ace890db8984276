//! Calling conventions, against a model of each ABI.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| inlay_stages::conventions::check(
    bytes,
    &mut Default::default()
));
