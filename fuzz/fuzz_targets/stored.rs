//! Stored code.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| inlay_stages::stored::check(bytes, &mut Default::default()));
