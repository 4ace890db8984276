//! The x86-64 encoder, against a disassembler.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| inlay_stages::encoders::x86_64(bytes, &mut Default::default()));
