//! Misuse of the builder.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| inlay_stages::builder::check(bytes, &mut Default::default()));
