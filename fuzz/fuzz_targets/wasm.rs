//! WebAssembly modules, against another engine.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| inlay_stages::wasm::check(bytes, &mut Default::default()));
