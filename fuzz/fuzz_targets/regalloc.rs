//! Random IR: the register allocator against its checker, for both targets.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| inlay_testkit::fuzz(bytes, inlay_fuzz::allocation));
