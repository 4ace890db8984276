//! Real GDB and perf, which `cargo xtask test` installs.

use std::fs;
use std::process::Command;

use super::gdb::{assert_frames, backtrace, is_permitted};
use super::nested;
use crate::common::Folder;

#[test]
#[ignore = "needs GDB"]
fn gdb_passes_through_compiled_frames_and_names_inlined_ones() {
    let folder = nested();
    // It stops in the C library, below a helper that compiled code has called.
    let line = "run n.tut --gdb --profile tut.profile --threshold 100";
    if let Some(frames) = backtrace(&folder, line, "catch syscall write; run") {
        let own = [
            "inlay_helper_",
            "inlay_adapter",
            " inner () at n.tut:2",
            " middle () at n.tut:5",
            " outer () at n.tut:8",
        ];
        assert_frames(&frames, &own, &["inlay_entry", "thread_start"]);
        assert_inlined(&frames, "middle");
    }

    // It stops at the trap, below a function that a tail call has given more stack arguments.
    let innermost = [" inner () at n.wat:2", " middle () at n.wat:4", " outer () at n.wat:6"];
    if let Some(frames) = backtrace(&folder, "run n.wat --gdb", "run") {
        assert_frames(&frames, &innermost, &[" main () at n.wat:13", " entry", "cli/src/main.rs"]);
    }
    // GDB hides the inlined frames that begin where it stops, until each is stepped into.
    if let Some(frames) =
        backtrace(&folder, "run n.wat --gdb --profile wat.profile", "run; step; step")
    {
        assert_frames(&frames, &innermost, &[" main () at n.wat:13", " entry", "cli/src/main.rs"]);
        assert_inlined(&frames, "middle");
    }
    folder.prints("compile n.wat --profile wat.profile -o n.inlay");
    if let Some(frames) = backtrace(&folder, "run n.inlay --gdb", "break middle; run") {
        assert_frames(&frames, &[" middle (", " outer ("], &["cli/src/main.rs"]);
        assert_inlined(&frames, "outer");
    }
}

/// A frame that has something inlined in it has no address of its own.
fn assert_inlined(frames: &[String], caller: &str) {
    assert!(
        frames.iter().any(|frame| frame.contains(caller) && !frame.contains("0x")),
        "{frames:#?}"
    );
}

#[test]
#[ignore = "needs perf"]
fn perf_names_samples() {
    // Samples follow processor time, and each program spends a tenth of a second or more in `spin`.
    const WAT: &str = r#"(func $spin (export "main") (result i32) (local i32 i32)
        (loop (local.set 1 (i32.add (i32.mul (local.get 1) (local.get 1)) (local.get 0)))
          (br_if 0 (i32.ne (local.tee 0 (i32.add (local.get 0) (i32.const 1))) (i32.const 150000000))))
        (local.get 1))"#;
    const TUT: &str = "fn spin() { let x = 1; for i in 0..50000000 { x = (x * 31 + i) % 1009; } return x; } spin();";
    let folder = Folder::with(&[("s.wat", WAT), ("s.tut", TUT)]);
    let record = || {
        let mut perf = Command::new("perf");
        perf.args("record -e cpu-clock:u -F 999 -B -N -o perf.data --".split(' '))
            .current_dir(&folder.0);
        perf
    };
    if !is_permitted("perf events", record().arg("true"), "Captured and wrote") {
        return;
    }
    for file in ["s.wat", "s.tut"] {
        let run =
            record().args([env!("CARGO_BIN_EXE_inlay"), "run", "--perf", file]).output().unwrap();
        assert!(run.status.success(), "{run:?}");
        let script = Command::new("perf")
            .args(["script", "-F", "pid,ip,sym"])
            .current_dir(&folder.0)
            .output();
        let samples = String::from_utf8(script.unwrap().stdout).unwrap();
        let process = samples.split_whitespace().next().expect("there are no samples");
        fs::remove_file(format!("/tmp/perf-{process}.map")).unwrap();
        assert!(samples.lines().any(|sample| sample.ends_with(" spin")), "{samples}");
    }
}
