//! The checks. Each takes a module that keeps the [contract](crate::contract).

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use inlay_ir::verify::Verifier;
use inlay_ir::{Function, Module, Symbol, text};
use inlay_opt::Builder;

use crate::contract::Outcome;
use crate::interpret;

/// A check. The number chooses the settings and CPU features, if the check has any.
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
pub(crate) fn stage<T>(name: &str, work: impl FnOnce() -> Result<T, String>) -> Result<T, Failure> {
    let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Err(format!("panic: {}", text.or(panic.downcast_ref().copied()).unwrap_or_default()))
    });
    result.map_err(|message| Failure { stage: name.to_owned(), message })
}

/// An error in the function `symbol`.
pub(crate) fn within(module: &Module, symbol: Symbol, error: impl fmt::Display) -> String {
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

/// Every check.
pub fn all(module: &Module, variant: u16) -> Result<(), Failure> {
    [round_trip, optimizer].iter().try_for_each(|check: &Check| check(module, variant))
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

/// A module with the same symbols, and an optimised copy of each function.
pub fn optimized(module: &Module) -> Result<Module, String> {
    let mut builder = Builder::default();
    map_functions(module, |_, function| Ok(Some(builder.optimize(function)?.try_clone()?)))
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
