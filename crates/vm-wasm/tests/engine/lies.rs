//! Made-up profiles, under which everything that can be inlined is.

use inlay_jit::ic::{MethodId, Profile, ProfileBuilder};
use inlay_jit::inline::{Candidate, Policy, Verdict};
use inlay_vm_wasm::{Bounds, Config, Engine, Module, Options, Result, script};
use wasmparser::{Operator, Parser, Payload};

use crate::engines;

pub struct Everything;

impl Policy for Everything {
    fn judge(&self, _: &Candidate) -> Verdict {
        Verdict::Inline("forced")
    }
}

/// Random counts under the right fingerprints: at every site, and at places that are none.
pub fn invent(binary: &[u8], seed: u64) -> Profile {
    const FINGERPRINT: crc::Crc<u64> = crc::Crc::<u64>::new(&crc::CRC_64_XZ);
    let (mut imports, mut bodies) = (0, Vec::new());
    for payload in Parser::new(0).parse_all(binary).map_while(Result::ok) {
        match payload {
            Payload::CodeSectionEntry(body) => bodies.push(body),
            Payload::ImportSection(section) => {
                let types = section.into_imports().map_while(Result::ok).map(|import| import.ty);
                imports += types.filter(|ty| matches!(ty, wasmparser::TypeRef::Func(_))).count();
            }
            _ => {}
        }
    }
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut picker = rng.fork();
    let mut count = || rng.choice([0, 1, 300, 5000, 5000, 5000, 1 << 40, u64::MAX]).unwrap();
    let mut builder = ProfileBuilder::new();
    for (function, body) in (imports as u32..).zip(&bodies) {
        let fingerprint = FINGERPRINT.checksum(body.as_bytes());
        let mut method = builder.method(MethodId(function), fingerprint).unwrap();
        method.entries(count().max(1));
        let Ok(reader) = body.get_operators_reader() else { continue };
        for (operator, offset) in reader.into_iter_with_offsets().map_while(Result::ok) {
            let pos = (offset - body.range().start) as u32;
            let shared = count();
            let targets = [(); 5].map(|()| {
                let function = MethodId(picker.u32(..=(imports + bodies.len()) as u32));
                (function, if picker.u8(..4) == 0 { count() } else { shared })
            });
            match operator {
                Operator::If { .. } | Operator::BrIf { .. } => method.branch(pos, count(), count()),
                Operator::BrTable { .. } => method.switch(pos, [(); 7].map(|()| count()), count()),
                Operator::Call { .. } | Operator::ReturnCall { .. } => method.call(pos, count()),
                Operator::CallIndirect { .. } | Operator::ReturnCallIndirect { .. } => {
                    method.indirect_call(pos, targets)
                }
                _ if picker.u8(..8) == 0 => method.call(pos + 1, count()),
                _ if picker.u8(..8) == 0 => method.indirect_call(pos + 1, targets),
                _ => continue,
            }
            .unwrap();
        }
    }
    builder.finish().unwrap()
}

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
