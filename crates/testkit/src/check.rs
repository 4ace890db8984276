//! The checks. Each takes a module that keeps the [contract](crate::contract).

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use inlay_ir::verify::Verifier;
use inlay_ir::{Function, Module, Symbol, text};
use inlay_jit::aarch64::{self, Aarch64};
use inlay_jit::x86_64::{self, X86_64};
use inlay_jit::{Builder, Environment, Indirect, Passes, Reg, RegSet, Target, detect_host};

use crate::contract::Outcome;
use crate::{compile, interpret};

/// A check. If it compiles, the number's low byte chooses the settings and its high byte the CPU
/// features.
pub type Check = fn(&Module, u16) -> Result<(), Failure>;

/// What a check found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// What was being done.
    pub stage: String,
    /// What went wrong.
    pub message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.stage, self.message)
    }
}

/// Does one stage of a check, in which a panic is a failure like any other.
pub fn stage<T>(name: &str, work: impl FnOnce() -> Result<T, String>) -> Result<T, Failure> {
    let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Err(format!("panic: {}", text.or(panic.downcast_ref().copied()).unwrap_or_default()))
    });
    result.map_err(|message| Failure { stage: name.to_owned(), message })
}

/// An error in the function `symbol`.
pub fn within(module: &Module, symbol: Symbol, error: impl fmt::Display) -> String {
    format!("@{}: {error}", module.name(symbol).unwrap_or_default())
}

fn verified_outcome(module: &Module) -> Result<Outcome, String> {
    let mut verifier = Verifier::default();
    for (symbol, function) in module.functions() {
        verifier.verify(function).map_err(|error| within(module, symbol, error))?;
    }
    interpret(module).map_err(|stop| stop.to_string())
}

/// The outcome that every form of the module must have.
pub(crate) fn expected(module: &Module) -> Result<Outcome, Failure> {
    stage("interpreting the input", || verified_outcome(module))
}

/// Every check but [`host_code`].
pub fn all(module: &Module, variant: u16) -> Result<(), Failure> {
    [round_trip, optimizer, x86_64_code, aarch64_code, hardened_code]
        .iter()
        .try_for_each(|check: &Check| check(module, variant))
}

/// The text form keeps the module's meaning, and prints the same once parsed.
pub fn round_trip(module: &Module, _variant: u16) -> Result<(), Failure> {
    let expected = expected(module)?;
    stage("the text form", || {
        let printed = module.to_string();
        let parsed = text::parse(&printed, &Default::default()).map_err(|e| e.to_string())?;
        if parsed.to_string() != printed {
            return Err("the text changed".to_owned());
        }
        verified_outcome(&parsed)?.check(&expected)
    })
}

/// The optimiser's output is valid, and has the same outcome in the interpreter.
pub fn optimizer(module: &Module, _variant: u16) -> Result<(), Failure> {
    let expected = expected(module)?;
    stage("optimising", || verified_outcome(&optimized(module)?)?.check(&expected))
}

/// This machine, if it is a `T`.
fn host<T: Copy + 'static>() -> Option<T> {
    (&detect_host() as &dyn Any).downcast_ref().copied()
}

/// The module compiles for x86-64 with every self-check on, both as it is and optimised. If this
/// machine is one, the code also has the expected outcome.
pub fn x86_64_code(module: &Module, variant: u16) -> Result<(), Failure> {
    let (chosen, host) = (x86_64::Features::from_bits_truncate((variant >> 8).into()), host());
    let features = host.map_or(chosen, |host: X86_64| chosen & host.features);
    compile::check(X86_64::new(features), host.is_some(), module, variant)
}

/// As [`x86_64_code`], for AArch64.
pub fn aarch64_code(module: &Module, variant: u16) -> Result<(), Failure> {
    let (chosen, host) = (aarch64::Features::from_bits_truncate((variant >> 8).into()), host());
    let features = host.map_or(chosen, |host: Aarch64| chosen & host.features);
    compile::check(Aarch64::new(features), host.is_some(), module, variant)
}

/// As [`x86_64_code`] and [`aarch64_code`], in the environment that [`hardened`] chooses.
pub fn hardened_code(module: &Module, variant: u16) -> Result<(), Failure> {
    fn check<T: Target + Default + fmt::Debug + 'static>(
        module: &Module,
        variant: u16,
    ) -> Result<(), Failure> {
        let target = hardened(host().unwrap_or(T::default()), variant);
        compile::check(target, host::<T>().is_some(), module, variant)
    }
    check::<X86_64>(module, variant).and_then(|()| check::<Aarch64>(module, variant))
}

/// `target` with the restrictions and mitigations that `variant` chooses, of those under which any
/// module can run here.
pub fn hardened<T: Target>(target: T, variant: u16) -> T {
    let mut rng = fastrand::Rng::with_seed(variant.into());
    let mut env: Environment = *target.env();
    (env.strict_align, env.landing_pads) = (rng.bool(), rng.bool());
    (env.sign_returns, env.confine) = (rng.bool(), rng.bool());
    env.indirect = if rng.bool() { Indirect::Retpoline } else { Indirect::Plain };
    env.blinding = rng.bool().then(|| rng.u64(..));
    let spare = T::REGISTERS.reservable - RegSet::of(&T::REGISTERS.pins);
    let reserved: Vec<Reg> =
        spare.iter().filter(|_| variant.is_multiple_of(3) || rng.bool()).collect();
    env.reserved = RegSet::of(&reserved);
    target.with_env(env)
}

/// As [`hardened_code`], for this machine alone. One variant in four has no hardening.
pub fn host_code(module: &Module, variant: u16) -> Result<(), Failure> {
    let target = if variant >> 14 == 0 { detect_host() } else { hardened(detect_host(), variant) };
    compile::check(target, true, module, variant)
}

/// A module with the same symbols, and an optimised copy of each function.
pub fn optimized(module: &Module) -> Result<Module, String> {
    optimized_with(module, Passes::ALL)
}

/// As [`optimized`], with only these passes. The verifier runs after each.
pub fn optimized_with(module: &Module, passes: Passes) -> Result<Module, String> {
    let mut builder = verifying_builder(passes);
    map_functions(module, |_, function| Ok(Some(builder.optimize(function)?.try_clone()?)))
}

/// A builder that runs the verifier after each of these passes.
pub fn verifying_builder(mut passes: Passes) -> Builder {
    let mut builder = Builder::new();
    passes.verify = true;
    builder.set_passes(passes);
    builder
}

/// A module with the same symbols, and what `map` makes of each function.
pub(crate) fn map_functions(
    module: &Module,
    mut map: impl FnMut(Symbol, &Function) -> inlay_base::Result<Option<Function>>,
) -> Result<Module, String> {
    let mut copy = Module::default();
    for symbol in module.symbols() {
        let mut add = || {
            copy.declare(module.name(symbol).unwrap_or_default())?;
            let Some(function) = module.function(symbol) else { return Ok(()) };
            map(symbol, function)?.map_or(Ok(()), |function| copy.define(symbol, function))
        };
        add().map_err(|error| within(module, symbol, error))?;
    }
    Ok(copy)
}
