//! Runs WebAssembly programs and scripts.

#![expect(unsafe_code)]

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use inlay_jit::ic::Profile;
use inlay_jit::inline::{Log, Names, NoInlining};
use inlay_vm_wasm::wasi::{Process, Wasi};
use inlay_vm_wasm::{
    Engine, Error, ExternType, FuncType, Imports, Module, Observer, Options, Source, Store, Val,
    ValType, script,
};

use crate::failure::{Failure, Outcome};
use crate::input::{Input, arguments, decode};
use crate::journal::Journal;
use crate::options::{Common, EngineOptions};
use crate::output;
use crate::stats::Stats;

/// The entry of a WASI command.
const START: &str = "_start";
/// What a WASI library needs called before anything else.
const INITIALIZE: &str = "_initialize";

fn engine(options: &EngineOptions) -> Outcome<Engine> {
    Engine::new(options.config()).map_err(|error| Failure::Input(error.to_string()))
}

/// The options that shape the code.
pub fn options<'a>(common: &Common, profile: Option<&'a Profile>) -> Options<'a> {
    Options {
        profile,
        policy: common.inlining.no_inline.then_some(&NoInlining),
        record: common.inlining.record.is_some(),
        ..Options::default()
    }
}

/// Calls `compile` with every option, times it and writes its log.
pub fn compiling<T>(
    input: &Input<'_>,
    common: &Common,
    profile: Option<&Profile>,
    source: Source<'_>,
    stats: &mut Stats,
    compile: impl FnOnce(Options<'_>) -> Result<(T, inlay_vm_wasm::Stats), Error>,
) -> Outcome<T> {
    let mut journal = Journal::new(&common.inlining);
    let is_logged = journal.is_wanted();
    let compiled = stats.compiling(common, |observer| {
        let mut log = |log: &Log, names: &dyn Names| journal.add(log, names);
        let options = Options {
            observer: observer.map(|observer| observer as Observer<'_>),
            logger: is_logged.then_some(&mut log),
            source,
            ..options(common, profile)
        };
        let (compiled, sizes) = compile(options).map_err(|error| input.wasm_fault(error))?;
        Ok((compiled, sizes.into()))
    })?;
    journal.finish()?;
    Ok(compiled)
}

pub fn run(
    input: &Input<'_>,
    binary: &[u8],
    common: &Common,
    args: &[OsString],
    stats: &mut Stats,
) -> Outcome {
    let engine = engine(&common.engine)?;
    let profile = common.inlining.load()?;
    let debugger = common.debug.start()?;
    let places = debugger.map(|_| input.wasm_places()).unwrap_or_default();
    let source = Source { file: &input.name, places: &places };
    let module = compiling(input, common, profile.as_ref(), source, stats, |options| {
        let options = Options { debugger, ..options };
        let module = match &input.stored {
            // SAFETY: the user has named a file of stored code, and the manual says to trust it.
            Some(stored) => unsafe { Module::load(&engine, stored, options) },
            None => Module::with_options(&engine, binary, options),
        }?;
        let sizes = module.stats();
        Ok((module, sizes))
    })?;

    let mut wasi = Wasi::new(Process);
    wasi.args.push(input.path.as_os_str().as_bytes().into());
    for (index, variable) in common.env.iter().enumerate() {
        if common.env[index + 1..].iter().all(|later| later.name() != variable.name()) {
            wasi.env.push(variable.0.clone());
        }
    }
    let mut calls = Vec::new();
    let entry = entry(input, &module, common.invoke.as_deref())?;
    if entry.as_ref().is_none_or(|entry| entry.0 != INITIALIZE)
        && functions(&module).any(|(name, _)| name == INITIALIZE)
    {
        calls.push((INITIALIZE, Vec::new()));
    }
    let as_command = entry.as_ref().is_none_or(|(name, ty)| *name == START && ty.params.is_empty());
    if as_command {
        wasi.args.extend(args.iter().map(|arg| arg.as_bytes().into()));
    }
    if let Some((name, ty)) = entry {
        calls.push((name, values(name, &ty, if as_command { &[] } else { args })?));
    }
    let mut imports = Imports::new();
    wasi.define(&mut imports);

    let mut store = Store::new(&engine);
    stats.after_guest = module.imports().any(|(_, name, _)| name == "fd_write");
    let results = stats.running(|| {
        let instance = store.instantiate(&module, &imports)?;
        calls.iter().try_fold(Vec::new(), |_, (name, args)| {
            store.call(store.exported_func(instance, name)?, args)
        })
    });
    // A program that could not be linked has counted nothing that should replace an old profile.
    let ran = matches!(results, Ok(_) | Err(Error::Exit(_) | Error::Trap(_)));
    let saved = if ran { common.inlining.save(|| module.profile()) } else { Ok(()) };
    let outcome = results.map_err(|error| input.wasm_fault(error)).and_then(output::print_lines);
    match saved {
        Ok(()) => outcome,
        Err(unsaved) => {
            outcome.err().map(Failure::report);
            Err(unsaved)
        }
    }
}

fn functions(module: &Module) -> impl Iterator<Item = (&str, FuncType)> {
    module.exports().filter_map(|(name, ty)| match ty {
        ExternType::Func(ty) => Some((name, ty)),
        _ => None,
    })
}

/// The export to call. A module that has a start function needs none.
fn entry<'a>(
    input: &Input<'_>,
    module: &'a Module,
    invoke: Option<&str>,
) -> Outcome<Option<(&'a str, FuncType)>> {
    let find = |wanted| functions(module).find(|(name, _)| *name == wanted);
    let found = invoke.map_or_else(|| find(START).or_else(|| find("main")), find);
    if found.is_some() || invoke.is_none() && module.has_start() {
        return Ok(found);
    }
    let names = functions(module).map(|(name, _)| name);
    Err(input.no_function(invoke.unwrap_or(START), names))
}

fn values(name: &str, ty: &FuncType, args: &[OsString]) -> Outcome<Vec<Val>> {
    if ty.params.iter().any(|ty| matches!(ty, ValType::FuncRef | ValType::ExternRef)) {
        return Err(Failure::Usage(format!(
            "`{name}` takes a reference, which no argument can give"
        )));
    }
    let types: Vec<_> = ty.params.iter().map(|ty| ty.ir()).collect();
    let bits = arguments(name, &types, args)?;
    Ok(ty.params.iter().zip(bits).map(|(&ty, bits)| Val::from_bits(ty, bits)).collect())
}

/// Runs every script, even after a failure.
pub fn scripts(files: &[PathBuf], options: &EngineOptions) -> Outcome {
    let engine = engine(options)?;
    let (mut passed, mut failed) = (0, 0);
    for path in files {
        let bytes = fs::read(path).map_err(|error| Failure::in_file(path, error));
        let failures = match bytes.and_then(|bytes| decode(path, bytes)) {
            Err(failure) => vec![failure],
            Ok(text) => {
                let report = script::run(&engine, &text);
                passed += report.passed;
                report.failures.iter().map(|fault| Failure::in_text(path, fault)).collect()
            }
        };
        for failure in failures {
            failure.report();
            failed += 1;
        }
    }
    output::print(format_args!("{passed} passed, {failed} failed\n"))?;
    if failed == 0 { Ok(()) } else { Err(Failure::Status(1)) }
}
