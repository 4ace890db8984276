//! The reducer's command line.

use std::process::{Command, Output};

use inlay_jit::{Limits, text};
use inlay_testkit::seeded_module;

/// Runs the reducer on `source`. Under an emulator, the tests cannot start another program of theirs
/// by themselves, so this goes through the same runner.
fn reduce(source: &str, args: &[&str]) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, source).unwrap();
    let triple = format!("{}_UNKNOWN_LINUX_GNU", std::env::consts::ARCH.to_uppercase());
    let runner = std::env::var(format!("CARGO_TARGET_{triple}_RUNNER")).unwrap_or_default();
    let mut words = runner.split_whitespace().chain([env!("CARGO_BIN_EXE_stages")]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words).arg("reduce").arg(file.path()).args(args).output().unwrap()
}

#[test]
fn a_file_shrinks_to_what_a_command_looks_for() {
    let mut sources = (0..).map(|seed| seeded_module(seed, 30).to_string());
    let source = sources.find(|source| source.contains("= bswap")).unwrap();
    let small = String::from_utf8(reduce(&source, &["--", "grep", "= bswap"]).stdout).unwrap();
    let module = text::parse(&small, &Limits::default()).unwrap();
    let insts: usize = module.functions().map(|(_, function)| function.insts.len()).sum();
    assert!(small.contains("= bswap") && insts < 30 && source.lines().count() > 100, "{small}");
}

#[test]
fn a_file_that_does_not_fail_is_an_error() {
    let valid = "func @f(a: i64) -> i64 {\nreturn a\n}";
    for (source, args, cause) in [
        (valid, &["--variant", "3"][..], "passes Inlay's checks"),
        (valid, &["--", "false"], "must succeed if it sees the fault"),
        ("func @f(", &[], ":1:9: "),
    ] {
        let output = reduce(source, args);
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && error.contains(cause), "{error}");
    }
}
