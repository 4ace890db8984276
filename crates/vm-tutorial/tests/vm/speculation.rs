//! Deoptimisation, assumptions, on-stack replacement, collection and exceptions.

use inlay_jit::{Chunk, CodeMemory, MemoryError};
use inlay_vm_tutorial::Program;

use crate::{eager, oracle, run, run_with};

#[test]
fn two_levels_of_inlining_a_collection_a_throw_and_a_deoptimisation() {
    let ran = run("class Box(n) {}
fn inner(box, i) {
    let fresh = new Box(i);
    collect();
    if i == 250 { throw [box, fresh]; }
    return fresh.n;
}
fn middle(box, i) => box.n + inner(box, i);
fn outer(i) {
    let box = new Box(7);
    try { return middle(box, i); } catch e { collect(); print(e[0] == box, box.n, e[1].n); }
}
for i in 0..260 { outer(i); }
print_trace();");
    let decisions = ran.decisions("outer");
    assert!(decisions.contains(&"1 inner exact inlined".into()), "{decisions:?}");
    let trace =
        "  in inner at 5:19\n  in middle at 8:35\n  in outer at 11:24\n  in main at 13:24\n";
    assert_eq!(ran.output, format!("true 7 250\n{trace}"));
    assert!(ran.report.stats.deopts > 0 && ran.report.stats.collections > 260);
}

#[test]
fn traces_pass_through_inlined_compiled_and_interpreted_frames() {
    let ran = run("fn a(n) { if n % 50 == 0 { throw n; } }
fn b(n) => a(n);
fn c(n, depth) { if depth > 0 { return c(n, depth - 1); } return b(n); }
for i in 1..900 { try { c(i, 5); } catch e { print_trace(); } }
c(0, 1);");
    let expected =
        "1:28: 0\n  in a at 1:28\n  in b at 2:13\n  in c at 3:67\n  in c at 3:41\n  in main at 5:2";
    assert_eq!(ran.report.error.unwrap().to_string(), expected);
}

#[test]
fn a_changed_global_reaches_frames_that_wait_in_calls() {
    let ran = run("let k = 1;
        fn down(n, change) { if n == 0 { change(); return 0; } return down(n - 1, change) + k; }
        let all = [fn() => 0, fn() => 1, fn() => 2, fn() => 3, fn() => 4, fn() { k = 100; }];
        for i in 0..50 { down(20, all[i % 5]); }
        print(down(20, all[5]));
        for i in 0..50 { down(20, all[0]); }");
    assert_eq!(ran.output, "2000\n");
    let stats = ran.report.stats;
    assert!(stats.invalidations > 0 && stats.deopts >= 5 && stats.freed > 0, "{stats:?}");
}

#[test]
fn inner_loops_are_entered() {
    let ran = run("fn f() { let n = 0;
        for i in 0..3 { for j in 0..3 { try { for k in 0..500 { n = n + i * j + k; } } catch e {} } }
        return n; } print(f());");
    assert_eq!(ran.output, "1127250\n");
    assert!(ran.report.stats.osr_entries > 0);
}

#[test]
fn a_check_that_always_fails_is_recompiled_once() {
    let ran = run("fn f(n) => n + 1; for i in 0..20000 { try { f(nil); } catch e {} }");
    let stats = ran.report.stats;
    assert!((1..=3).contains(&stats.deopts) && stats.compiled <= 5, "{stats:?}");
}

#[test]
fn a_method_that_keeps_failing_stops_speculating() {
    let tests: String = (1..60).map(|n| format!("if phase == {n} {{ return {n}; }}")).collect();
    let mut config = eager();
    config.threshold = 20;
    let source = format!("fn f(phase) {{ {tests} }}
        fn all(phase) {{ for i in 0..520 {{ f(0); }} f(phase); }} for phase in 0..60 {{ all(phase); }}");
    config.inline = false;
    let ran = run_with(&source, &config);
    let of_f =
        ran.report.logs.iter().filter(|log| ran.program.name(log.root().unwrap()) == Some("f"));
    assert_eq!(of_f.count(), 1 + inlay_jit::front::History::MAX_FAILURES as usize);
}

#[test]
fn failed_guards_in_a_loop_take_no_more_stack() {
    let mut config = eager();
    config.stress.guards = true;
    let ran =
        run_with("fn f(n) => n + 1; let n = 0; for i in 0..50000 { n = f(n); } print(n);", &config);
    assert!(ran.report.stats.deopts > 1000 && ran.report.stats.compiled <= 3);
}

#[test]
fn another_thread_compiles_while_the_program_runs() {
    let mut config = eager();
    config.background = true;
    // The compiler gets longer each time, however busy the machine is.
    let is_entered = |scale| {
        let source = format!(
            "let k = 1; let n = 0; for i in 0..{} {{ if i == 101 {{ k = 2; }} n = n + k; }} print(n);",
            10_000 << scale
        );
        run_with(&source, &config).report.stats.osr_entries > 0
    };
    assert!((0..12).any(is_entered));
}

#[test]
fn a_failed_compilation_leaves_the_method_to_the_interpreter() {
    let mut config = eager();
    config.limits.instructions = 100;
    let source = format!(
        "fn f(n) => n{}; let s = 0; for i in 0..500 {{ s = s + f(i); }} print(s);",
        " + n".repeat(99)
    );
    let ran = run_with(&source, &config);
    assert_eq!(ran.output, "12475000\n");
    assert!(ran.report.failures[0].starts_with("f: "), "{:?}", ran.report.failures);
}

#[test]
fn programs_run_with_no_code_memory() {
    struct Nothing;
    // SAFETY: it provides no memory.
    unsafe impl CodeMemory for Nothing {
        fn allocate(&mut self, _: usize) -> Result<Chunk, MemoryError> {
            Err(MemoryError { operation: "allocate", code: 0 })
        }
        unsafe fn write(&mut self, _: Chunk, _: usize, _: &[u8]) -> Result<(), MemoryError> {
            unreachable!()
        }
        unsafe fn release(&mut self, _: Chunk) {}
    }
    let program = Program::parse("let n = 0; for i in 0..500 { n = n + 1; } print(n);").unwrap();
    let mut output = String::new();
    let report = program.run(&eager(), &mut Nothing, &mut output);
    assert_eq!((&*output, report.failures.len()), ("500\n", 1));
}

#[test]
fn the_samples_use_every_mechanism_and_survive_stress() {
    let mut totals = [0; 6];
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/programs")).unwrap() {
        let mut source = std::fs::read_to_string(file.unwrap().path()).unwrap();
        // The same programs, with less to do.
        for (large, small) in [
            ("0..10_000", "0..3"),
            ("0..5000", "0..3"),
            ("0..60_000", "0..5"),
            ("0..200 ", "0..2 "),
            ("(14)", "(6)"),
            ("(12)", "(6)"),
            ("100_000", "900"),
            ("000)", "00)"),
            ("_000", "00"),
            ("0..1000", "0..100"),
            ("factorial(-1)", "0"),
        ] {
            source = source.replace(large, small);
        }
        let ran = run(&source);
        assert_eq!(ran.report.error, None);
        let it = ran.report.stats;
        let counts =
            [it.inlined, it.deopts, it.invalidations, it.freed, it.osr_entries, it.collections];
        totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        oracle::check(&source, 0);
    }
    assert!(totals.iter().all(|&total| total > 0), "{totals:?}");
}
