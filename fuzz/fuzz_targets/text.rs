//! The text form: round trips, and damaged text.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| inlay_stages::text::check(bytes, &mut Default::default()));
