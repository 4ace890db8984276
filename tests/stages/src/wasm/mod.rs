//! Modules from `wasm-smith`, run by Inlay in both bounds modes and by `wasmi`.
//!
//! Everything is exported, except at times the tables. Each function is called with the same
//! arguments in every engine, and after each call the results or the trap, the globals, the tables
//! and the memory must agree.

mod ours;
mod reference;

use arbitrary::Unstructured;
use inlay_jit::inline::DefaultPolicy;
use inlay_testkit::check::hardened;
use inlay_vm_wasm::{Bounds, Config, ExternType, Module, Options, TrapKind, Val, ValType};
use wasm_smith::MemoryOffsetChoices;

use crate::Seen;

/// How many calls and trips round loops a module gets in all.
const FUEL: u32 = 2000;
const CALLS_OF_EACH: usize = 3;

/// The bits of a number. For a reference, 0 if it is null and 1 if not.
type Word = u64;

/// What an export holds.
#[derive(PartialEq)]
enum Content<'a> {
    Words(Vec<Word>),
    Bytes(&'a [u8]),
}

trait Instance {
    fn call(&mut self, name: &str, args: &[Val]) -> Result<Vec<Word>, TrapKind>;
    fn content(&self, name: &str) -> Content<'_>;
}

/// The module that `bytes` stand for. Calls through a table that is not exported take another path.
fn generate(bytes: &mut Unstructured, has_private_tables: bool) -> Option<Vec<u8>> {
    let config = wasm_smith::Config {
        // Traps end most runs early, so many modules go without.
        disallow_traps: bytes.arbitrary().ok()?,
        max_instructions: *bytes.choose(&[100, 400, 2000]).ok()?,
        canonicalize_nans: true,
        export_everything: true,
        max_imports: 0,
        min_types: 1,
        max_types: 8,
        min_funcs: 1,
        max_funcs: 8,
        max_globals: 12,
        max_data_segments: 3,
        max_element_segments: 3,
        max_elements: 12,
        max_tables: 2,
        // With a stated maximum, whether growing succeeds is no engine's choice.
        max_memory32_bytes: 4 << 16,
        memory_max_size_required: true,
        max_table_elements: 200,
        table_max_size_required: true,
        memory_offset_choices: MemoryOffsetChoices(90, 9, 1),
        compact_imports_enabled: false,
        exceptions_enabled: false,
        extended_const_enabled: false,
        gc_enabled: false,
        memory64_enabled: false,
        relaxed_simd_enabled: false,
        simd_enabled: false,
        threads_enabled: false,
        wide_arithmetic_enabled: false,
        ..Default::default()
    };
    let mut module = wasm_smith::Module::new(config, bytes).ok()?;
    module.ensure_termination(FUEL).ok()?;
    let mut text = wasmprinter::print_bytes(module.to_bytes()).expect("the module is valid");
    if has_private_tables {
        let is_export = |line: &&str| line.starts_with("  (export ") && line.contains("\" (table ");
        text = text.split_inclusive('\n').filter(|line| !is_export(line)).collect();
    }
    Some(wat::parse_str(with_canonical_conversions(text)).expect("the text is valid"))
}

/// The bits of a NaN that changes precision are each engine's choice, and `wasm-smith` lets them show.
fn with_canonical_conversions(mut text: String) -> String {
    let end = text.rfind(')').expect("the module is closed");
    text.truncate(end);
    for (ty, operator) in [("f32", "f32.demote_f64"), ("f64", "f64.promote_f32")] {
        text = text.replace(&format!("{operator}\n"), &format!("{operator} call ${ty}\n"));
        text += &format!(
            "(func ${ty} (param {ty}) (result {ty})
                (select (local.get 0) ({ty}.const nan) ({ty}.eq (local.get 0) (local.get 0))))"
        );
    }
    text + ")"
}

fn argument(rng: &mut fastrand::Rng, ty: ValType) -> Val {
    let size = rng.u64(..) >> rng.u32(..64);
    Val::from_bits(ty, if rng.u8(..4) == 0 { size.wrapping_neg() } else { size })
}

/// Checks the module that `bytes` stand for. If the engines differ, it panics with the module as text.
pub fn check(bytes: &[u8], seen: &mut Seen) {
    let mut bytes = Unstructured::new(bytes);
    let [seed, options]: [u8; 2] = bytes.arbitrary().unwrap_or_default();
    let [baseline, private_tables, harden, fuel, record, explicit_first] =
        [0, 1, 2, 3, 4, 7].map(|bit| options >> bit & 1 != 0);
    let Some(binary) = generate(&mut bytes, private_tables) else { return };
    let mut config = Config::default();
    config.self_check = true;
    if baseline {
        config.target = Default::default();
    }
    if harden {
        config.target = hardened(config.target, seed.into());
    }
    config.fuel = fuel.then_some(1 << 40);
    let mut run_with = |bounds, options: Options<'_>| {
        config.bounds = bounds;
        run(&binary, config, options, seed, seen).unwrap_or_else(|difference| {
            let text = wasmprinter::print_bytes(&binary).unwrap_or_default();
            panic!("{text}\n;; {config:?}\n;; {difference}")
        })
    };
    // What one mode records, the other inlines.
    let [first, second] = [[Bounds::Guard, Bounds::Explicit], [Bounds::Explicit, Bounds::Guard]]
        [usize::from(explicit_first)];
    let profile = run_with(first, Options { record, ..Options::default() }).profile().unwrap();
    let policy = DefaultPolicy { tiny_size: 400, ..DefaultPolicy::default() };
    let guided = Options {
        profile: record.then_some(&profile),
        policy: Some(&policy),
        ..Options::default()
    };
    let inlined = run_with(second, guided).stats().inlined;
    seen.add("inlined", inlined);
}

/// `wasmi` has one trap for both.
fn unify(kind: TrapKind) -> TrapKind {
    if kind == TrapKind::UndefinedElement { TrapKind::TableOutOfBounds } else { kind }
}

fn run(
    binary: &[u8],
    config: Config,
    options: Options<'_>,
    seed: u8,
    seen: &mut Seen,
) -> Result<Module, String> {
    let (engine, module) =
        ours::compile(binary, config, options).map_err(|error| error.to_string())?;
    let found = ours::Ours::new(&engine, &module).map_err(unify);
    let (mut ours, mut theirs) = match (found, reference::Reference::new(binary)) {
        (Ok(ours), Ok(theirs)) => (ours, theirs),
        (found, expected) => {
            return agree("instantiating", found.err(), expected.err()).map(|()| module);
        }
    };
    let mut rng = fastrand::Rng::with_seed(seed.into());
    for (name, ty) in (0..CALLS_OF_EACH).flat_map(|_| module.exports()) {
        let ExternType::Func(ty) = ty else { continue };
        let args: Vec<_> = ty.params.iter().map(|&ty| argument(&mut rng, ty)).collect();
        let call = format!("calling {name:?} with {args:?}");
        let (found, expected) = (ours.call(name, &args).map_err(unify), theirs.call(name, &args));
        // How deep calls may go is each engine's own choice.
        if [&found, &expected].contains(&&Err(TrapKind::StackOverflow)) {
            break;
        }
        seen.note_if("returned", found.is_ok());
        agree(&call, found, expected)?;
        let differs = |(name, _): &(&str, _)| ours.content(name) != theirs.content(name);
        if let Some((name, _)) = module.exports().find(differs) {
            return Err(format!("{name:?} differs after {call}"));
        }
    }
    Ok(module)
}

fn agree<T: PartialEq + std::fmt::Debug>(step: &str, found: T, expected: T) -> Result<(), String> {
    if found == expected { Ok(()) } else { Err(format!("{step}: {found:x?}, not {expected:x?}")) }
}
