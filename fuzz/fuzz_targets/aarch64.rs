//! The AArch64 encoder, against a disassembler.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| inlay_stages::encoders::aarch64(
    bytes,
    &mut Default::default()
));
