//! Runs `inlay` under GDB.

use std::io::Write;
use std::process::Command;

use crate::common::Folder;

/// Whether `probe`, which has nothing to do with Inlay, prints `sign`. If not, this says so past the
/// capture of the test's output. A tool that is missing is an error.
pub fn is_permitted(what: &str, probe: &mut Command, sign: &str) -> bool {
    let output = probe.output().unwrap_or_else(|error| panic!("cannot start {probe:?}: {error}"));
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if !printed.contains(sign) {
        let notice =
            format!("\nNOT TESTED: this machine forbids {what}. {probe:?} said:\n{printed}\n");
        std::io::stderr().write_all(notice.as_bytes()).unwrap();
    }
    printed.contains(sign)
}

/// The frames after these commands, which `;` separates, unless ptrace is forbidden.
pub fn backtrace(folder: &Folder, line: &str, commands: &str) -> Option<Vec<String>> {
    let gdb = |commands: &[&str]| {
        let mut gdb = Command::new("gdb");
        gdb.args([
            "-nx",
            "-batch",
            "-iex",
            "set debuginfod enabled off",
            "-iex",
            "set auto-load off",
        ]);
        gdb.args(commands.iter().flat_map(|command| ["-ex", command])).arg("--args");
        gdb.current_dir(&folder.0).env("LC_ALL", "C");
        gdb
    };
    if !is_permitted("ptrace", gdb(&["run"]).arg("true"), "exited normally") {
        return None;
    }
    let commands = format!("set breakpoint pending on; set width 0; {commands}; backtrace");
    let mut gdb = gdb(&Vec::from_iter(commands.split("; ")));
    let output =
        gdb.arg(env!("CARGO_BIN_EXE_inlay")).args(line.split_whitespace()).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    let frames = Vec::from_iter(printed.lines().filter(|it| it.starts_with('#')).map(String::from));
    assert!(!frames.is_empty(), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    Some(frames)
}

/// Checks that frames with each of `run` follow each other, and then come those with each of `later`.
#[track_caller]
pub fn assert_frames(frames: &[String], run: &[&str], later: &[&str]) {
    let is_run =
        |window: &[String]| window.iter().zip(run).all(|(frame, part)| frame.contains(part));
    let start = frames.windows(run.len()).position(is_run);
    let mut rest = frames.iter().skip(start.unwrap_or(frames.len()));
    assert!(later.iter().all(|part| rest.any(|frame| frame.contains(part))), "{frames:#?}");
}
