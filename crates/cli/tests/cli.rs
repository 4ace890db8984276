//! Runs the `inlay` binary as a user would.

mod common;
mod hardening;
mod tools;

use std::io::Write;
use std::{env, fs};

use common::{Folder, finish};

const MANDELBROT: &str = include_str!("../../../examples/mandelbrot.wat");
const COLLATZ: &str = include_str!("../../../examples/collatz.ir");

/// Every way of running, as options.
const MODES: [&str; 4] = ["--check", "--bounds explicit --no-opt", "--cpu baseline", "--interpret"];

#[test]
fn the_examples_run_in_every_mode() {
    let folder = Folder::with(&[("m.wat", MANDELBROT), ("c.ir", COLLATZ)]);
    let picture = folder.prints("run m.wat");
    assert!(picture.lines().eq(picture.lines().rev()) && picture.len() == 23 * 73);
    assert!(picture.lines().nth(11).unwrap().contains(&"@".repeat(50)));
    assert_eq!(folder.prints("run c.ir"), "837799\n524\n");
    for mode in MODES {
        assert_eq!(folder.prints(&format!("run {mode} m.wat")), picture);
        assert_eq!(folder.prints(&format!("run m.wat --invoke steps -0.75 0.1 {mode}")), "33\n");
        assert_eq!(folder.prints(&format!("run --invoke steps {mode} c.ir 27")), "111\n");
    }
}

#[test]
fn arguments_and_results_have_types() {
    let ir = "func fast @main(a: i32, b: i64, c: f32, d: f64) -> f64, f32, i64, i32 {\n return d, c, b, a\n}";
    let wat = r#"(func (export "main") (param i32 i64 f32 f64) (result f64 f32 i64 i32)
        (local.get 3) (local.get 2) (local.get 1) (local.get 0))"#;
    let folder = Folder::with(&[("a.ir", ir), ("a.wat", wat)]);
    for file in ["a.ir", "a.wat"] {
        assert_eq!(
            folder.prints(&format!("run {file} -1 0x10 -2.5 1e3")),
            "1000.0\n-2.5\n16\n-1\n"
        );
        assert_eq!(
            folder.prints(&format!("run {file} -- 4294967295 -9 nan -inf")),
            "-inf\nnan\n-9\n-1\n"
        );
        folder.fails(&format!("run {file} 1"), 2, "`main` takes (i32, i64, f32, f64), but got 1");
        folder.fails(&format!("run {file} 4294967296 0 0 0"), 2, "does not fit its type");
        folder.fails(
            &format!("run {file} --invoke mian"),
            1,
            r#""mian" to call; --invoke can call "main""#,
        );
    }
}

#[test]
fn text_ir_prints_and_every_fault_in_it_is_an_error() {
    let ir = "extern @print_i64\nextern @print_char\nextern @print_f32
        func @main() {\n call @print_i64(-5:i64)\n call @print_char(955:i32)\n call @print_f32(0.1:f32)\n return\n}
        func @divide(x: i32) -> i32 {\n y = udiv 1, x at 7\n return y\n}
        func @deep(x: i64) -> i64 {\n y = call @deep(x)\n z = add y, 1\n return z\n}
        func @wild(p: i64) -> i64 {\n x: i64 = load [p]\n return x\n}
        func @pinned() -> i64 {\n x = get_pinned pin2\n return x\n}";
    let unknown = "extern @puts\nfunc @main() {\n call @puts()\n return\n}";
    let mistyped = "extern @print_i32\nfunc @main() {\n call @print_i32(1.0:f64)\n return\n}";
    let folder = Folder::with(&[("a.ir", ir), ("unknown.ir", unknown), ("mistyped.ir", mistyped)]);
    for mode in MODES {
        let run = |rest| format!("run {mode} {rest}");
        assert_eq!(folder.prints(&run("a.ir")), "-5\nλ0.1\n");
        assert_eq!(folder.prints(&run("a.ir --invoke pinned")), "0\n");
        let divided = "error: a.ir: trap: division_by_zero in @divide (at position 7)\n";
        folder.fails(&run("a.ir --invoke divide 0"), 1, divided);
        folder.fails(&run("a.ir --invoke deep 0"), 1, "trap: stack_overflow in @deep");
        folder.fails(&run("a.ir --invoke wild 8"), 1, "an access without a trap code faulted");
        folder.fails(&run("unknown.ir"), 1, "the external @puts is not one of @print_i32");
        folder.fails(&run("mistyped.ir"), 1, "@main must call @print_i32 as C, with one i32");
    }
}

/// Prints its arguments, its environment and some of its input, and exits with their number.
const ECHO: &str = r#"
    (import "wasi_snapshot_preview1" "args_sizes_get" (func $args_sizes (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "args_get" (func $args (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "environ_sizes_get" (func $env_sizes (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "environ_get" (func $env (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (memory 1)
    (data (i32.const 0) "\00\10\00\00\00\00\00\00" "\00\20\00\00\00\00\00\00" "\00\30\00\00\40")
    (func (export "_start")
      (drop (call $args_sizes (i32.const 32) (i32.const 4)))
      (drop (call $args (i32.const 100) (i32.const 0x1000)))
      (drop (call $env_sizes (i32.const 36) (i32.const 12)))
      (drop (call $env (i32.const 100) (i32.const 0x2000)))
      (drop (call $read (i32.const 0) (i32.const 16) (i32.const 1) (i32.const 20)))
      (drop (call $write (i32.const 1) (i32.const 0) (i32.const 2) (i32.const 40)))
      (drop (call $write (i32.const 2) (i32.const 16) (i32.const 1) (i32.const 40)))
      (call $exit (i32.load (i32.const 32))))"#;

#[test]
fn a_wasi_program_sees_only_what_it_is_given() {
    let folder = Folder::with(&[("echo.wat", ECHO)]);
    let bare = finish(folder.command("run echo.wat").env("SECRET", "1"));
    assert_eq!(bare, (1, "echo.wat\0".into(), "".into()));

    let (input, mut feed) = std::io::pipe().unwrap();
    feed.write_all(b"no newline").unwrap();
    let line = "run --env A=1 echo.wat x --env B== --env A=2 --stats -- --help -v";
    let (status, out, err) = finish(folder.command(line).stdin(input));
    assert_eq!((status, &*out), (4, "echo.wat\0x\0--help\0-v\0B==\0A=2\0"));
    assert!(err.starts_with("no newline\n{\"compile_ms\": ") && err.ends_with("}\n"), "{err}");
    folder.fails("run echo.wat --env A", 2, "expected NAME=VALUE");
}

#[test]
fn errors_name_the_file_the_place_and_the_cause() {
    let folder = Folder::with(&[
        ("syntax.ir", "func @main() {\n  x = ad 1, 2\n}"),
        ("syntax.wat", "\u{feff}(module\r\n  (fnuc))"),
        ("returns.wat", ";; note\r(module\r  (fnuc))"),
        ("invalid.wat", "(func (result i32)\n  (i32.add (i32.const 1) (i64.const 2)))"),
        ("trap.wat", "(func $f (export \"_start\")\n  nop unreachable)"),
        ("simd.wat", "(func (param v128))"),
        ("import.wat", r#"(import "env" "f" (func)) (func (export "_start"))"#),
        ("short.wasm", "\0asm\x01\0\0\0\x01\x05"),
        ("empty.wasm", ""),
        ("notes.txt", "(module)"),
    ]);
    std::fs::write(folder.0.path().join("latin.ir"), b"\n; caf\xe9").unwrap();
    for (file, message) in [
        ("syntax.ir", "syntax.ir:2:7: "),
        ("syntax.wat", "syntax.wat:2:4: expected valid module field"),
        ("returns.wat", "returns.wat:3:4: "),
        ("latin.ir", "latin.ir:2:6: the text is not UTF-8"),
        ("invalid.wat", "invalid.wat:2:4: invalid module: type mismatch: expected i32, found i64"),
        ("trap.wat", "trap.wat:2:7: trap: unreachable in function 0 `f` (at offset 0x"),
        ("simd.wat", "simd.wat: unsupported feature: SIMD"),
        ("import.wat", r#"import.wat: unknown import "env" "f""#),
        ("short.wasm", "short.wasm: invalid module: unexpected end-of-file (at offset 0xa)"),
        ("empty.wasm", "empty.wasm: not a WebAssembly binary"),
        ("notes.txt", "notes.txt: unknown kind of file"),
        ("absent.ir", "absent.ir: No such file"),
    ] {
        folder.fails(&format!("run {file}"), 1, &format!("error: {message}"));
    }
    let other = if env::consts::ARCH == "x86_64" { "aarch64" } else { "x86_64" };
    folder.fails(&format!("run trap.wat --target {other}"), 2, "own --target");
    folder.fails(&format!("compile trap.wat --target {other} --cpu host"), 2, "own --target");
    folder.fails("run trap.wat --bounds none", 2, "possible values: guard, explicit");
    folder.fails("compile trap.wat -o absent/out", 1, "absent/out: No such file");
    folder.fails("wast", 2, "Usage:");
}

#[test]
fn compile_prints_ir_and_assembly_for_either_target() {
    let folder = Folder::with(&[("m.wat", MANDELBROT), ("c.ir", COLLATZ)]);
    assert_eq!(folder.prints("compile m.wat --bounds explicit"), "");
    assert!(folder.prints("compile c.ir --emit ir --no-opt").contains("udiv"));
    assert_eq!(folder.prints("compile c.ir -o out.ir"), "");
    assert!(!folder.read("out.ir").contains("udiv"));
    assert_eq!(folder.prints("run out.ir --invoke steps 27"), "111\n");
    for (target, multiply, call) in [("x86_64", "mulsd", "call "), ("aarch64", "fmul", "bl ")] {
        let asm = folder.prints(&format!("compile --target {target} m.wat --emit asm"));
        let calls = |line: &str| line.contains(call) && line.contains("@f2.shade");
        assert!(asm.contains("@f1.steps:\n") && asm.contains(multiply), "{asm}");
        assert!(asm.lines().any(calls), "{asm}");
    }
}

#[test]
fn no_file_is_lost() {
    let folder = Folder::with(&[("c.ir", COLLATZ), ("bad.ir", "func"), ("old.s", "old")]);
    std::os::unix::fs::symlink("c.ir", folder.0.path().join("link.ir")).unwrap();
    folder.fails("compile c.ir -o ./c.ir", 2, "would overwrite the input");
    folder.fails("compile c.ir -o link.ir", 2, "would overwrite the input");
    folder.fails("compile bad.ir -o old.s", 1, "bad.ir:1:");
    folder.fails("compile c.ir -o absent/new.s", 1, "absent/new.s: ");
    assert_eq!((&*folder.read("c.ir"), &*folder.read("old.s")), (COLLATZ, "old"));
    folder.prints("compile c.ir -o old.s");
    assert!(folder.read("old.s").starts_with("@steps:\n"));
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 4);
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_device_is_an_error() {
    let folder = Folder::with(&[("m.wat", MANDELBROT), ("c.ir", COLLATZ)]);
    for line in ["run m.wat", "run c.ir --invoke steps 9", "compile m.wat --emit asm"] {
        let (_, closed) = std::io::pipe().unwrap();
        assert_eq!(finish(folder.command(line).stdout(closed)), (0, "".into(), "".into()));
    }
    let full = fs::File::create("/dev/full").unwrap();
    let (status, _, err) = finish(folder.command("compile c.ir --emit ir").stdout(full));
    assert!(status == 1 && err.starts_with("error: standard output: No space"), "{err}");
}

#[test]
fn stats_end_standard_error() {
    let trap = r#"(func (export "_start") unreachable) (func)"#;
    let folder = Folder::with(&[("t.wat", trap), ("c.ir", COLLATZ), ("bad.wat", "(func drop)")]);
    let keys = |line: &str| {
        let (.., err) = folder.inlay(line);
        let json = err.lines().last().unwrap().to_owned();
        (json.split('"').skip(1).step_by(2).collect::<Vec<_>>().join(" "), json)
    };
    let sizes = "compile_ms code_bytes bytecode_bytes methods compiled inlined failed";
    let (found, json) = keys("run t.wat --stats");
    assert_eq!(found, format!("{sizes} run_ms"));
    assert!(
        json.contains(
            r#""bytecode_bytes": 5, "methods": 2, "compiled": 2, "inlined": 0, "failed": 0"#
        ),
        "{json}"
    );
    assert!(keys("run t.wat --stats --interpret").1.contains(r#""methods": 2, "compiled": 0"#));
    assert_eq!(keys("compile c.ir --stats").0, sizes);
    assert!(keys("compile bad.wat --stats").1.ends_with(r#""failed": 1}"#));
    let stages = inlay_jit::code::Stage::ALL.map(|stage| stage.name()).join(" ");
    assert_eq!(
        keys("compile t.wat --time-stages").0,
        format!("{sizes} stages_ms translate {stages} link")
    );
}

#[test]
fn wast_runs_every_script_and_fails_if_any_directive_does() {
    let good = r#"(module (func (export "one") (result i32) (i32.const 1)))
(assert_return (invoke "one") (i32.const 1))"#;
    let folder = Folder::with(&[("good.wast", good), ("bad.wast", &good.replacen('1', "2", 1))]);
    assert_eq!(folder.prints("wast good.wast --bounds explicit"), "2 passed, 0 failed\n");
    let (status, out, err) = folder.inlay("wast bad.wast absent.wast good.wast");
    assert_eq!((status, &*out), (1, "3 passed, 2 failed\n"));
    assert!(
        err.starts_with("error: bad.wast:2:2: expected [i32 1], found [i32 2]\nerror: absent.wast")
    );
}

/// Calls `$step` 2,000 times through the table. Then 1 traps, 2 exits, and anything else returns.
const STEPS: &str = r#"
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (table funcref (elem $step)) (global $slot (mut i32) (i32.const 0))
    (func $step (@name "step<&>") (param i32) (result i32) (i32.add (local.get 0) (i32.const 1)))
    (func $main (export "main") (param $end i32) (result i32) (local $n i32)
      (loop (br_if 0 (i32.ne (i32.const 2000)
        (local.tee $n (call_indirect (param i32) (result i32) (local.get $n) (global.get $slot))))))
      (if (i32.eq (local.get $end) (i32.const 1)) (then unreachable))
      (if (i32.eq (local.get $end) (i32.const 2)) (then (call $exit (i32.const 7))))
      (local.get $n))"#;

#[test]
fn a_profile_is_written_however_the_program_ends() {
    let folder = Folder::with(&[("a.wat", STEPS)]);
    for (end, status) in [(0, 0), (1, 1), (2, 7)] {
        assert_eq!(folder.inlay(&format!("run a.wat {end} --record p{end}")).0, status);
        assert!(folder.prints(&format!("profile dump p{end}")).contains("\"step<&>\" x2000\n"));
    }
    assert_eq!(folder.prints("run a.wat 0 --profile p0 --record p0"), "2000\n");
    assert_eq!(folder.prints("profile merge p0 p1 p2 -o p0"), "");
    assert_eq!(folder.prints("profile check p0 p1"), "");
    assert!(folder.prints("profile merge p0 p1").contains("\"step<&>\" x8000\n"));
}

#[test]
fn a_profile_drives_inlining_which_is_logged() {
    let folder = Folder::with(&[("a.wat", STEPS)]);
    folder.prints("run a.wat 0 --record p");
    for command in
        ["run a.wat 0", "compile a.wat --target x86_64", "compile a.wat --target aarch64"]
    {
        let (status, _, err) =
            folder.inlay(&format!("{command} --profile p --log log --print-inlining --stats"));
        assert!(
            err.starts_with("main\n  @12 step<&> (profiled, size 7, ran 2000): inlined"),
            "{err}"
        );
        assert!(status == 0 && err.contains("\"inlined\": 1,"), "{err}");
        let log = folder.read("log");
        assert!(log.contains("<call pos=\"12\" method=\"step&#60;&#38;&#62;\""), "{log}");
        assert!(log.starts_with("<?xml") && log.ends_with("</compilation>\n</inlay_log>\n"));
        for options in ["", "--profile p --no-inline"] {
            let (_, _, err) = folder.inlay(&format!("{command} {options} --stats"));
            assert!(err.contains("\"inlined\": 0,"), "{err}");
        }
    }
}

#[test]
fn bad_profiles_and_clashing_files_are_refused() {
    let unlinked = r#"(import "no" "such" (func)) (func (export "main"))"#;
    let old = "this is a text, and longer than the header of a profile";
    let folder = Folder::with(&[("a.wat", STEPS), ("b.wat", unlinked), ("old", old)]);
    let foreign = if cfg!(target_arch = "aarch64") { "x86_64" } else { "aarch64" };
    folder.fails("run a.wat 0 --profile old", 1, "old:1:1: expected a flag");
    folder.fails("compile a.wat --profile absent", 1, "absent: No such file");
    folder.fails("profile check old absent", 1, "'t'\nerror: absent: No such file");
    folder.fails("profile merge absent -o old", 1, "absent: No such file");
    folder.fails("run b.wat --record old", 1, "unknown import");
    folder.fails("run a.wat 2 --record absent/p", 1, "absent/p: No such file");
    folder.fails("run a.wat 0 --record a.wat", 2, "--record would overwrite the input");
    folder.fails("run a.wat 0 --profile old --log ./old", 2, "--log would overwrite the profile");
    folder.fails(&format!("compile a.wat --record old --target {foreign}"), 2, "--record needs");
    assert_eq!(folder.prints("compile a.wat --record old"), "");
    assert_eq!((&*folder.read("old"), &*folder.read("a.wat")), (old, STEPS));
}

#[test]
fn tutorial_programs_run_in_every_mode() {
    let source = "fn f(n) => n + 1;\nlet n = 0;\nfor i in 0..3000 { n = f(n); }\nprint(n);";
    let folder =
        Folder::with(&[("a.tut", source), ("b.tut", "fn f() => 1 / 0;\nf();"), ("c.tut", "(")]);
    for mode in [
        "--interpret",
        "--no-inline --check",
        "--background",
        "--threshold 2 --stress guards,collect,invalidate",
        "--record p",
        "--profile p --log l",
    ] {
        assert_eq!(folder.prints(&format!("run a.tut {mode}")), "3000\n");
    }
    assert!(
        folder.read("l").contains("<call pos=\"") && folder.read("l").ends_with("</inlay_log>\n")
    );
    let (_, _, err) = folder.inlay("run a.tut --gain --stats");
    for wanted in ["f (exact, size 6", "times as fast", "\"osr_entries\": 1"] {
        assert!(err.contains(wanted), "{err}");
    }
    for target in ["x86_64", "aarch64"] {
        assert!(
            folder
                .prints(&format!("compile a.tut --target {target} --emit asm"))
                .contains("@deopt")
        );
    }
    folder.prints("compile a.tut -o a.ir");
    assert!(folder.read("a.ir").contains("deopt_if"));
    folder.fails("run b.tut", 1, "b.tut:1:13: division by zero\n  in f at 1:13\n  in main at 2:2");
    folder.fails("run c.tut", 1, "c.tut:1:2: expected an expression");
    folder.fails("run a.tut --profile c.tut", 1, "c.tut");
}

#[test]
fn passes_can_be_switched_off_bisected_and_logged() {
    let fill = r#"(module (memory 1)
        (func (export "fill") (param $at i32) (param $count i32) (result i32)
            (loop $again
                (i32.store (local.get $at) (local.get $count))
                (local.set $at (i32.add (local.get $at) (i32.const 4)))
                (br_if $again (local.tee $count (i32.sub (local.get $count) (i32.const 1)))))
            (i32.load (i32.const 400))))"#;
    let folder = Folder::with(&[("fill.wat", fill)]);
    let loops = |options: &str| {
        let line = format!("run fill.wat --bounds explicit --log log.xml {options}--invoke fill 0");
        assert_eq!(folder.inlay(&format!("{line} 1000")).1, "900\n");
        assert_eq!(folder.inlay(&format!("{line} 20000")).0, 1);
        let log = fs::read_to_string(folder.0.path().join("log.xml")).unwrap();
        let log = roxmltree::Document::parse(&log).unwrap();
        let last = log.descendants().rfind(|node| node.has_tag_name("loop_tree")).unwrap();
        let names = last.descendants().flat_map(|node| node.attributes().map(|it| it.name()));
        names.filter(|name| name.ends_with("_loop")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(loops(""), "inner_loop pre_loop inner_loop main_loop inner_loop post_loop");
    assert_eq!(loops("--disable split "), "inner_loop");
    assert_eq!(loops("--bisect 0 "), "inner_loop");
    assert_eq!(folder.inlay("run fill.wat --disable vectors").0, 2);
}
