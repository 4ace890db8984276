//! The inliner, with random hierarchies, profiles and policies.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| inlay_stages::front::inlining(bytes, &mut Default::default()));
