//! Inline info, against a second reader.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| inlay_stages::inline_info::check(
    bytes,
    &mut Default::default()
));
