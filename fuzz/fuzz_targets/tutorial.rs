//! Random tutorial programs: every stress mode, with and without a lying profile, against the
//! interpreter.

#![no_main]

#[path = "../../crates/vm-tutorial/tests/vm/generate.rs"]
mod generate;
#[path = "../../crates/vm-tutorial/tests/vm/oracle.rs"]
mod oracle;

libfuzzer_sys::fuzz_target!(|input: (u64, &[u8])| {
    oracle::check(&generate::program(input.1), input.0);
});
