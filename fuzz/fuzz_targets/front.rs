//! The bytecode front end, on arbitrary graphs.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| inlay_stages::front::graphs(bytes, &mut Default::default()));
