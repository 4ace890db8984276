//! Binary profiles.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| inlay_stages::profile::check(bytes, &mut Default::default()));
