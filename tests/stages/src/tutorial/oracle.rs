//! Compares every way of running a program with the interpreter.

use inlay_jit::SystemMemory;
use inlay_jit::ic::{ClassId, Profile, ProfileBuilder};
use inlay_vm_tutorial::{Config, Program, Report, Stats, Stress};

type Run = (String, Report);

fn run(program: &Program, config: &Config<'_>) -> Run {
    let mut output = String::new();
    let report = program.run(config, &mut SystemMemory, &mut output);
    (output, report)
}

/// What the interpreter prints and reports, with a profile.
pub fn reference(program: &Program) -> Run {
    let mut config = Config::default();
    (config.interpret, config.record) = (true, true);
    run(program, &config)
}

/// Runs a program, and panics unless it does what was expected.
pub fn agree(source: &str, program: &Program, config: &Config<'_>, expected: &Run) -> Run {
    let (output, report) = run(program, config);
    let Config { stress, threshold, inline, .. } = config;
    let context = || format!("{stress:?}, threshold {threshold}, inline {inline}:\n{source}");
    if config.limits.instructions == Config::default().limits.instructions {
        assert!(report.failures.is_empty(), "{:?} with {}", report.failures, context());
    }
    assert_eq!(output, expected.0, "{}", context());
    assert_eq!(report.error, expected.1.error, "{}", context());
    (output, report)
}

/// A profile of the right methods, whose counts, classes and kinds of site are all made up.
fn lie(truth: &Profile, seed: u64) -> Profile {
    let (mut rng, mut builder) = (fastrand::Rng::with_seed(seed), ProfileBuilder::new());
    for method in truth.methods() {
        let mut counts = std::iter::repeat_with(|| [0, 1, 500, 500, u64::MAX][rng.usize(..5)]);
        let [entries, a, b] = [(); 3].map(|()| counts.next().unwrap());
        let mut draft = builder.method(method.id(), method.fingerprint()).unwrap();
        draft.entries(entries);
        for pos in method.sites().map(|site| site.position()).chain([rng.u32(..), 0]) {
            let (a, b) = if rng.bool() { (a, b) } else { (b, a) };
            let classes = (0..rng.u32(..4)).map(|_| (ClassId(rng.u32(..24)), a.max(1)));
            draft.virtual_call(pos, classes).unwrap().branch(pos, a, b).unwrap();
            draft.call(pos, b).unwrap();
        }
    }
    builder.finish().unwrap()
}

/// Runs a program under each stress mode and under all, with and without a lying profile.
pub fn check(source: &str, seed: u64) -> Vec<Stats> {
    let program = Program::parse(source).unwrap_or_else(|error| panic!("{error}\n{source}"));
    let expected = reference(&program);
    let lying = lie(expected.1.profile.as_ref().unwrap(), seed);
    let (mut rng, mut stats) = (fastrand::Rng::with_seed(seed), Vec::new());
    for modes in [0, 1, 2, 4, 7] {
        for profile in [None, Some(&lying)] {
            let mut config = Config::default();
            let [guards, collect, invalidate] = [1, 2, 4].map(|mode| modes & mode != 0);
            config.stress = Stress { guards, collect, invalidate };
            (config.profile, config.self_check) = (profile, true);
            (config.threshold, config.inline) = (rng.u32(3..40), rng.u8(..6) > 0);
            (config.record, config.background) = (rng.u8(..6) == 0, rng.u8(..8) == 0);
            if rng.bool() {
                config.target = inlay_jit::detect_host();
            }
            stats.push(agree(source, &program, &config, &expected).1.stats);
        }
    }
    stats
}
