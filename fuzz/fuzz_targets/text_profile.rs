//! Text profiles.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| inlay_stages::text_profile::check(
    bytes,
    &mut Default::default()
));
