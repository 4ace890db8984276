//! Random WebAssembly against another engine.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    inlay_fuzz::wasm::compare(bytes);
});
