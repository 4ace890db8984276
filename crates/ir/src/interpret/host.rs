//! What the interpreter asks of the embedder.

use super::{Machine, Stop};
use crate::{Function, Module, Reason, Resume, Signature, SourcePos, Symbol, Type};

/// Where the interpreter finds the functions that it runs.
pub trait Program {
    /// The function that `symbol` stands for. Calls to any other symbol go to the [`Host`].
    fn function(&self, symbol: Symbol) -> Option<&Function>;
}

impl Program for Module {
    fn function(&self, symbol: Symbol) -> Option<&Function> {
        Module::function(self, symbol)
    }
}

/// Symbol `n` is function `n`.
impl Program for [Function] {
    fn function(&self, symbol: Symbol) -> Option<&Function> {
        self.get(symbol.0 as usize)
    }
}

/// An access touched memory that is not there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault;

/// Above the addresses that systems give to a program's data.
const SYMBOLS: u64 = 0x0060_0000_0000_0000;

/// The address that a symbol has unless the [`Host`] gives it another.
pub const fn symbol_address(symbol: Symbol) -> u64 {
    SYMBOLS + symbol.0 as u64 * 16
}

/// The world outside the interpreted functions. The defaults describe an empty one, as `()` is.
#[allow(unused_variables)]
pub trait Host {
    /// Fills `bytes` from memory.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        Err(Fault)
    }

    /// Writes `bytes` to memory: all of them, or none.
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        Err(Fault)
    }

    /// The address of a symbol.
    fn address_of(&mut self, symbol: Symbol) -> u64 {
        symbol_address(symbol)
    }

    /// The symbol that an indirect call to `address` reaches.
    fn symbol_at(&mut self, address: u64) -> Option<Symbol> {
        let symbol = Symbol((address.wrapping_sub(SYMBOLS) / 16) as u32);
        (symbol_address(symbol) == address).then_some(symbol)
    }

    /// Calls a symbol that is not one of the program's functions, and fills in its results. To
    /// throw, it returns [`Stop::Throw`].
    fn call(&mut self, call: HostCall<'_>) -> Result<(), Stop> {
        Err(Stop::Undefined(call.callee))
    }

    /// Whether the code of `function` has been invalidated, which makes each `watch` deoptimise.
    fn is_invalidated(&mut self, function: Symbol) -> bool {
        false
    }

    /// Carries on from the frames of a function that deoptimised, and fills in that function's
    /// results. It may throw too, and then the function's own handlers are not tried.
    fn deopt(&mut self, deopt: HostDeopt<'_>) -> Result<(), Stop> {
        Err(Stop::Deopt { function: deopt.function, reason: deopt.reason })
    }
}

impl Host for () {}

/// A call to an external function. Values are bit patterns, zero-extended to 64 bits.
#[derive(Debug)]
pub struct HostCall<'a> {
    /// The function.
    pub callee: Symbol,
    /// The signature that the caller assumes.
    pub signature: Signature<'a>,
    /// The arguments.
    pub args: &'a [u64],
    /// The place for the results. Bits beyond a result's type are ignored.
    pub results: &'a mut [u64],
    /// The pinned registers, and the stack slots that an argument may point to.
    pub machine: &'a mut Machine,
}

/// A function that deoptimised.
#[derive(Debug)]
pub struct HostDeopt<'a> {
    /// The function.
    pub function: Symbol,
    /// The position of the instruction.
    pub pos: SourcePos,
    /// What it gave up.
    pub reason: Reason,
    /// Its frames, innermost first.
    pub frames: &'a [DeoptFrame<'a>],
    /// The place for its results. Bits beyond a result's type are ignored.
    pub results: &'a mut [u64],
    /// The pinned registers, and the stack slots that a value may point to.
    pub machine: &'a mut Machine,
}

/// One frame of the VM's own program. Each value has its type and bits, unless it is dead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeoptFrame<'a> {
    /// The VM's number for the method.
    pub method: u32,
    /// The position in that method.
    pub pos: u32,
    /// What the frame does next.
    pub resume: Resume,
    /// Its locals.
    pub locals: &'a [Option<(Type, u64)>],
    /// Its operand stack, bottom first.
    pub stack: &'a [Option<(Type, u64)>],
}
