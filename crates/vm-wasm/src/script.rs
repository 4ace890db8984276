//! Runs specification scripts (`.wast`).

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use inlay_jit::text::without_bom;
use wast::core::{AbstractHeapType, HeapType, NanPattern, WastArgCore, WastRetCore};
use wast::token::Id;
use wast::{QuoteWat, Wast, WastArg, WastDirective, WastExecute, WastInvoke, WastRet};

use crate::text::{Place, TextError, assemble, tokens};
use crate::{Engine, Error, Extern, FuncType, Imports, Instance, Module, Store, Val, ValType};

/// What every script may import, besides the functions.
const SPECTEST: &str = r#"
    (global (export "global_i32") i32 (i32.const 666))
    (global (export "global_i64") i64 (i64.const 666))
    (global (export "global_f32") f32 (f32.const 666.6))
    (global (export "global_f64") f64 (f64.const 666.6))
    (table (export "table") 10 20 funcref)
    (memory (export "memory") 1 2)"#;

/// The outcome of a script.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// How many directives passed.
    pub passed: usize,
    /// Each directive that failed or is not supported, or else why the script cannot be read.
    pub failures: Vec<TextError>,
}

/// Runs every directive of a script in a new store. A trap must be of the kind that its assertion
/// names. An invalid or malformed module need only be refused.
pub fn run(engine: &Engine, text: &str) -> Report {
    run_with(engine, text, &|binary| Module::new(engine, binary))
}

/// Compiles a binary for the engine that runs a script.
pub type Compile<'a> = &'a dyn Fn(&[u8]) -> Result<Module, Error>;

/// As [`run`], with the script's modules made by `compile`.
pub fn run_with(engine: &Engine, text: &str, compile: Compile<'_>) -> Report {
    let text = without_bom(text);
    let mut report = Report::default();
    let outcome = tokens(text).and_then(|tokens| {
        let script = wast::parser::parse::<Wast>(&tokens)?;
        let start = wast::token::Span::from_offset(0);
        let mut runner =
            Runner::new(engine, compile).map_err(|e| wast::Error::new(start, e.to_string()))?;
        let mut directives = script.directives.into_iter();
        while let Some(directive) = directives.next() {
            let span = directive.span();
            match runner.directive(directive, directives.as_slice()) {
                Ok(()) => report.passed += 1,
                Err(error) => {
                    let (place, cause) = (Place::of(text, span.offset()), error.to_string());
                    report.failures.push(TextError { place, cause });
                }
            }
        }
        Ok(())
    });
    report.failures.extend(outcome.err().map(|error| TextError::new(&error, text)));
    report
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Engine(#[from] Error),
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    Script(String),
}

type Outcome<T = ()> = Result<T, Failure>;

fn unsupported<T>(what: &str) -> Outcome<T> {
    Err(Failure::Script(format!("this {what} is not supported")))
}

struct Runner<'a> {
    engine: &'a Engine,
    compile: Compile<'a>,
    store: Store,
    imports: Imports,
    /// Instances by name. The latest is also under `None`.
    instances: BTreeMap<Option<String>, Instance>,
    /// The latest instance, in a store of its own, if no other can ever refer to it. A store frees
    /// nothing, so this keeps a long script from holding every memory that it has used.
    loner: Option<(Store, Instance)>,
}

impl<'a> Runner<'a> {
    fn new(engine: &'a Engine, compile: Compile<'a>) -> Outcome<Self> {
        use ValType::*;
        let (mut store, mut imports) = (Store::new(engine), Imports::new());
        let binary = assemble(SPECTEST).map_err(|error| Failure::Malformed(error.cause))?;
        let spectest = store.instantiate(&Module::new(engine, &binary)?, &imports)?;
        imports.instance("spectest", &store, spectest)?;
        for params in [&[][..], &[I32], &[I64], &[F32], &[F64], &[I32, F32], &[F64, F64]] {
            let name =
                params.iter().fold("print".into(), |name: String, ty| format!("{name}_{ty}"));
            let ty = FuncType::new(params.iter().copied(), []);
            imports.func("spectest", &name, ty, |_, _, _| Ok(()));
        }
        Ok(Self { engine, compile, store, imports, instances: BTreeMap::new(), loner: None })
    }

    fn directive(&mut self, directive: WastDirective<'_>, later: &[WastDirective<'_>]) -> Outcome {
        match directive {
            WastDirective::Module(module) => self.define(module, later),
            WastDirective::Register { name, module, .. } => {
                Ok(self.imports.instance(name, &self.store, self.instance(module)?)?)
            }
            WastDirective::Invoke(call) => self.invoke(call).map(drop),
            WastDirective::AssertReturn { exec, results, .. } => {
                let found = self.execute(exec)?;
                let agree = |(wanted, &found): (&WastRet, _)| matches!(wanted, WastRet::Core(w) if fits(w, found));
                if found.len() == results.len() && results.iter().zip(&found).all(agree) {
                    return Ok(());
                }
                let wanted: Vec<_> = results.iter().map(describe).collect();
                let found: Vec<_> = found.iter().map(|&value| typed(value)).collect();
                let (wanted, found) = (wanted.join(", "), found.join(", "));
                Err(Failure::Script(format!("expected [{wanted}], found [{found}]")))
            }
            WastDirective::AssertTrap { exec, message, .. } => traps(self.execute(exec), message),
            WastDirective::AssertExhaustion { call, message, .. } => {
                traps(self.invoke(call), message)
            }
            WastDirective::AssertMalformed { module, message, .. }
            | WastDirective::AssertInvalid { module, message, .. } => {
                fails(self.compile(module), message, |failure| {
                    use Error::{Invalid, Unsupported};
                    matches!(
                        failure,
                        Failure::Malformed(_)
                            | Failure::Engine(Invalid { .. } | Unsupported { .. })
                    )
                })
            }
            WastDirective::AssertUnlinkable { module, message, .. } => {
                fails(self.instantiate(QuoteWat::Wat(module)), message, |failure| {
                    use Error::{ImportType, UnknownImport};
                    matches!(failure, Failure::Engine(UnknownImport { .. } | ImportType { .. }))
                        && failure.to_string().starts_with(message)
                })
            }
            _ => unsupported("directive"),
        }
    }

    fn define(&mut self, module: QuoteWat<'_>, later: &[WastDirective<'_>]) -> Outcome {
        // If this fails, later directives must not run against an earlier module.
        let names = [None, module.name().map(|id| id.name().to_string())];
        self.instances.retain(|name, _| !names.contains(name));
        self.loner = None;

        let module = self.compile(module)?;
        let registered = later
            .iter()
            .take_while(|directive| !matches!(directive, WastDirective::Module(_)))
            .any(|directive| matches!(directive, WastDirective::Register { .. }));
        if registered || names[1].is_some() || module.imports().next().is_some() {
            let instance = self.store.instantiate(&module, &self.imports)?;
            self.instances.extend(names.map(|name| (name, instance)));
        } else {
            let mut store = Store::new(self.engine);
            let instance = store.instantiate(&module, &self.imports)?;
            self.loner = Some((store, instance));
        }
        Ok(())
    }

    fn compile(&self, mut module: QuoteWat<'_>) -> Outcome<Module> {
        let binary = module.encode().map_err(|error| Failure::Malformed(error.message()))?;
        Ok((self.compile)(&binary)?)
    }

    fn instantiate(&mut self, module: QuoteWat<'_>) -> Outcome<Instance> {
        Ok(self.store.instantiate(&self.compile(module)?, &self.imports)?)
    }

    fn instance(&self, id: Option<Id<'_>>) -> Outcome<Instance> {
        let found = self.instances.get(&id.map(|id| id.name().to_string())).copied();
        found.ok_or_else(|| Failure::Script("there is no such module".into()))
    }

    /// The instance that an action names, and its store.
    fn subject(&mut self, id: Option<Id<'_>>) -> Outcome<(&mut Store, Instance)> {
        let shared = self.instance(id);
        match (&mut self.loner, id) {
            (Some((store, instance)), None) => Ok((store, *instance)),
            _ => Ok((&mut self.store, shared?)),
        }
    }

    fn execute(&mut self, action: WastExecute<'_>) -> Outcome<Vec<Val>> {
        match action {
            WastExecute::Invoke(call) => self.invoke(call),
            WastExecute::Wat(module) => self.instantiate(QuoteWat::Wat(module)).map(|_| Vec::new()),
            WastExecute::Get { module, global, .. } => {
                let (store, instance) = self.subject(module)?;
                match store.export(instance, global)? {
                    Extern::Global(global) => Ok([store.global_get(global)?].into()),
                    _ => Err(Failure::Script(format!("the export {global:?} is not a global"))),
                }
            }
        }
    }

    fn invoke(&mut self, call: WastInvoke<'_>) -> Outcome<Vec<Val>> {
        let (store, instance) = self.subject(call.module)?;
        let args = call.args.iter().map(argument).collect::<Outcome<Vec<_>>>()?;
        Ok(store.call(store.exported_func(instance, call.name)?, &args)?)
    }
}

/// Passes if `outcome` is the failure that `message` describes, as `expected` judges it.
fn fails<T>(outcome: Outcome<T>, message: &str, expected: impl Fn(&Failure) -> bool) -> Outcome {
    match outcome {
        Err(failure) if expected(&failure) => Ok(()),
        Err(other) => Err(Failure::Script(format!("expected {message:?}, found: {other}"))),
        Ok(_) => Err(Failure::Script(format!("expected {message:?}, but it succeeded"))),
    }
}

fn traps<T>(outcome: Outcome<T>, message: &str) -> Outcome {
    fails(outcome, message, |failure| {
        let Failure::Engine(Error::Trap(trap)) = failure else { return false };
        // A script may give only the start of the text, or add the index of an element.
        let kind = trap.kind.to_string();
        kind.starts_with(message) || message.starts_with(&kind)
    })
}

fn null(ty: &HeapType<'_>) -> Option<Val> {
    match ty {
        HeapType::Abstract { ty: AbstractHeapType::Func, shared: false } => {
            Some(Val::FuncRef(None))
        }
        HeapType::Abstract { ty: AbstractHeapType::Extern, shared: false } => {
            Some(Val::ExternRef(None))
        }
        _ => None,
    }
}

fn argument(arg: &WastArg<'_>) -> Outcome<Val> {
    let value = match arg {
        WastArg::Core(WastArgCore::I32(value)) => Some(Val::I32(*value)),
        WastArg::Core(WastArgCore::I64(value)) => Some(Val::I64(*value)),
        WastArg::Core(WastArgCore::F32(value)) => Some(Val::F32(f32::from_bits(value.bits))),
        WastArg::Core(WastArgCore::F64(value)) => Some(Val::F64(f64::from_bits(value.bits))),
        WastArg::Core(WastArgCore::RefNull(ty)) => null(ty),
        WastArg::Core(WastArgCore::RefExtern(number)) => Some(Val::ExternRef(Some(*number))),
        _ => None,
    };
    value.map_or_else(|| unsupported("argument"), Ok)
}

/// The one value that a pattern allows, if it allows just one.
fn exactly(pattern: &WastRetCore<'_>) -> Option<Val> {
    match pattern {
        WastRetCore::I32(value) => Some(Val::I32(*value)),
        WastRetCore::I64(value) => Some(Val::I64(*value)),
        WastRetCore::F32(NanPattern::Value(value)) => Some(Val::F32(f32::from_bits(value.bits))),
        WastRetCore::F64(NanPattern::Value(value)) => Some(Val::F64(f64::from_bits(value.bits))),
        WastRetCore::RefNull(Some(ty)) => null(ty),
        WastRetCore::RefExtern(Some(number)) => Some(Val::ExternRef(Some(*number))),
        _ => None,
    }
}

fn fits(pattern: &WastRetCore<'_>, value: Val) -> bool {
    use NanPattern::{ArithmeticNan, CanonicalNan};
    const QUIET_F32: u64 = 0x7fc0_0000;
    const QUIET_F64: u64 = 0x7ff8 << 48;
    let magnitude = value.bits() & !value.ty().ir().sign_bit();
    match (pattern, value) {
        (WastRetCore::F32(CanonicalNan), Val::F32(_)) => magnitude == QUIET_F32,
        (WastRetCore::F64(CanonicalNan), Val::F64(_)) => magnitude == QUIET_F64,
        (WastRetCore::F32(ArithmeticNan), Val::F32(_)) => magnitude >= QUIET_F32,
        (WastRetCore::F64(ArithmeticNan), Val::F64(_)) => magnitude >= QUIET_F64,
        (WastRetCore::RefNull(None), Val::FuncRef(None) | Val::ExternRef(None))
        | (WastRetCore::RefExtern(None), Val::ExternRef(Some(_)))
        | (WastRetCore::RefFunc(None), Val::FuncRef(Some(_))) => true,
        (WastRetCore::Either(choices), _) => choices.iter().any(|choice| fits(choice, value)),
        (_, Val::F32(_) | Val::F64(_)) => {
            exactly(pattern).is_some_and(|w| (w.ty(), w.bits()) == (value.ty(), value.bits()))
        }
        _ => exactly(pattern) == Some(value),
    }
}

fn typed(value: Val) -> String {
    format!("{} {value}", value.ty())
}

fn describe(wanted: &WastRet<'_>) -> String {
    match wanted {
        WastRet::Core(pattern) => exactly(pattern).map_or_else(|| format!("{pattern:?}"), typed),
        other => format!("{other:?}"),
    }
}
