//! The register allocator, against its checker.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| inlay_stages::modules::allocation(
    bytes,
    &mut Default::default()
));
