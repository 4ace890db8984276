//! Each stage passes, and its inputs go deep enough to mean something.

use std::collections::BTreeSet;

use inlay_jit::Pass;
use inlay_stages::{STAGES, Seen};
use inlay_testkit::seeded_bytes;

/// Checks `count` seeds, or more if `INLAY_SEEDS` says so. Each of `least` must be met that often.
/// `INLAY_BRIEF` asks for a quarter of the seeds, for an emulator, and so for no such depth.
fn run(name: &str, count: u64, least: &[(&str, usize)]) {
    let stage = STAGES.iter().find(|stage| stage.name == name).unwrap();
    let wanted = std::env::var("INLAY_SEEDS").map_or(0, |count| count.parse().unwrap());
    let (count, least) = match std::env::var_os("INLAY_BRIEF") {
        Some(_) => (count / 4, &[][..]),
        None => (count, least),
    };
    let mut seen = Seen::default();
    // A fuzzer also tries inputs that run out at once.
    [&[][..], &[0; 40], &[0xff; 40]].iter().for_each(|bytes| (stage.check)(bytes, &mut seen));
    for seed in 0..count.max(wanted) {
        eprint!("{seed} ");
        (stage.check)(&seeded_bytes(seed, stage.bytes), &mut seen);
    }
    eprintln!("\n{seen:?}");
    for &(what, times) in least {
        assert!(seen.times(what) >= times, "`{what}` was not met {times} times");
    }
}

macro_rules! stages {
    ($($name:ident: $count:literal, $least:expr;)*) => {
        $(#[test]
        fn $name() {
            run(stringify!($name), $count, &$least);
        })*

        #[test]
        fn every_stage_has_a_test_a_fuzz_target_and_a_place_in_the_guide() {
            assert!(STAGES.iter().map(|stage| stage.name).eq([$(stringify!($name)),*]));
            let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
            let files = std::fs::read_dir(format!("{root}/fuzz/fuzz_targets")).unwrap();
            let files: BTreeSet<_> = files.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
            assert_eq!(files, STAGES.iter().map(|stage| format!("{}.rs", stage.name)).collect());
            let guide = std::fs::read_to_string(format!("{root}/docs/fuzzing.md")).unwrap();
            assert!(STAGES.iter().all(|stage| guide.contains(&format!("| `{}` |", stage.name))));
        }
    };
}

fn loop_passes() -> Vec<(&'static str, usize)> {
    Pass::ALL.iter().filter(|&&pass| pass != Pass::Objects).map(|pass| (pass.name(), 1)).collect()
}

stages! {
    text: 300, [("accepted", 20), ("refused", 100)];
    builder: 700, [("refused", 10_000), ("blocks", 3000), ("parameters", 100), ("guards", 10), ("compiled", 200)];
    optimiser: 8000, [("irreducible", 500), ("variables in the frame", 50), ("replaced", 1000), ("decided", 1000), ("instructions", 100_000)];
    front: 600, [("locals in the frame", 5), ("blocks", 3000), ("exits", 100), ("recompiled", 50)];
    inliner: 1200, [
        ("inlined", 1200), ("exits", 300), ("recompiled", 50), ("past a limit", 1), ("trivial", 5),
        ("exact", 5), ("final", 5), ("trait", 1), ("assumed", 5), ("profiled", 50),
        ("a callee that throws early", 5), ("a guard beside a class that lacks the method", 5),
    ];
    loops: 1500, loop_passes();
    regalloc: 60, [("instructions", 30_000)];
    x86_64: 150, [("samples", 50), ("instructions", 10_000)];
    aarch64: 150, [("samples", 50), ("instructions", 10_000)];
    ir: 60, [("instructions", 10_000)];
    conventions: 1000, [("tail calls", 50), ("arguments on the stack", 50), ("a probe with every register in use", 5), ("a callee beyond 128 MiB", 1)];
    deopt: 100, [("guards", 100)];
    profile: 5000, [("accepted", 500), ("refused", 500)];
    text_profile: 2000, [("errors", 1000), ("methods", 2000), ("caches", 500)];
    inline_info: 3000, [("entries", 5000), ("refused", 1000)];
    stored: 3000, [("accepted", 300), ("refused", 300)];
    wasm: 300, [("returned", 600), ("inlined", 20)];
    tutorial: 16, [("inlined", 1), ("deoptimised", 1), ("invalidated", 1), ("entered in a loop", 1), ("freed", 1)];
}
