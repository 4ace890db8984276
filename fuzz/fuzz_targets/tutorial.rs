//! Tutorial programs under stress, against their interpreter.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| inlay_stages::tutorial::check(bytes, &mut Default::default()));
