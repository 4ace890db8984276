//! Made-up profiles change no result.

use inlay_jit::inline::Policy;
use inlay_vm_wasm::{Bounds, Config, Engine, Module, Options, Result, script};

use crate::engines;
use crate::invent::{Everything, invent};

/// The seed also decides whether it records, and whether the usual policy applies.
pub fn misled(engine: &Engine, binary: &[u8], seed: u64) -> Result<Module> {
    let profile = invent(binary, seed);
    let policy = (seed % 4 != 3).then_some(&Everything as &dyn Policy);
    let options =
        Options { profile: Some(&profile), policy, record: seed % 3 == 1, ..Options::default() };
    Module::with_options(engine, binary, options)
}

/// Runs a script, and returns how many calls were inlined.
fn passes(engine: &Engine, name: &str, text: &str, seed: u64) -> usize {
    let inlined = std::cell::Cell::new(0);
    let report = script::run_with(engine, text, &|binary| {
        misled(engine, binary, seed)
            .inspect(|module| inlined.update(|n| n + module.stats().inlined))
    });
    assert_eq!(report.failures, [], "{name}, seed {seed}, {engine:?}");
    inlined.get()
}

#[test]
fn no_profile_changes_a_result() {
    let scripts = [
        ("control", include_str!("../scripts/control.wast")),
        ("linking", include_str!("../scripts/linking.wast")),
        ("memory", include_str!("../scripts/memory.wast")),
        ("tables", include_str!("../scripts/tables.wast")),
    ];
    for engine in engines() {
        let text = include_str!("../scripts/inlining.wast");
        assert!((0..12).all(|seed| passes(&engine, "inlining", text, seed) > 0));
        for (seed, (name, text)) in (0..).zip(scripts.iter().cycle().take(12)) {
            passes(&engine, name, text, seed / 4);
        }
    }
}

#[test]
#[ignore = "needs INLAY_SPEC to name a folder of .wast files"]
fn no_profile_breaks_the_specification() {
    let folder = std::env::var_os("INLAY_SPEC").expect("INLAY_SPEC is not set");
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut inlined = 0;
    for path in paths.filter(|path| path.extension() == Some("wast".as_ref())) {
        let text = std::fs::read_to_string(&path).unwrap();
        for (seed, bounds) in [(0, Bounds::Guard), (1, Bounds::Explicit)] {
            let mut config = Config::default();
            (config.bounds, config.self_check) = (bounds, true);
            inlined += passes(&Engine::new(config).unwrap(), &path.to_string_lossy(), &text, seed);
        }
    }
    println!("{inlined} calls were inlined");
    assert!(inlined > 0);
}
