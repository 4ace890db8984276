//! The embedder's choices for one compilation.

use inlay_base::Limits;
use inlay_ir::{Pin, Symbol};

/// How far compiled code may go below the stack limit. Small frames are checked after they are
/// built, and small functions that call nothing are not checked at all. Leave this much below the
/// limit, and then what the trap handler and any Rust callee need.
pub const STACK_SLACK: u32 = 1024;

/// Where a function finds the lowest address that its stack may reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackLimit {
    /// In the 64-bit word at this offset from a pinned register.
    Pinned(Pin, i32),
    /// In the 64-bit word at a symbol.
    Symbol(Symbol),
}

/// How to compile a function. Functions that call each other must agree on `pinned`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// How many registers are pinned, from 0 (the default) to 4.
    pub pinned: u8,
    /// Whether frames are linked through the frame pointer, for profilers and debuggers. The
    /// default is true. A target whose ABI reserves that register links them regardless.
    pub frame_pointer: bool,
    /// If present, entering the function past this limit raises a stack-overflow trap.
    pub stack_limit: Option<StackLimit>,
    /// If present, traps call this `extern "C" fn(site: usize, pin0: usize) -> !` with the address
    /// of their [`TrapSite`](crate::TrapSite) and the first pinned register. Otherwise they
    /// execute an undefined instruction there.
    pub trap_handler: Option<Symbol>,
    /// The [runtime stub](crate::Compiler::runtime_stub) that deoptimisations call. A function that
    /// can deoptimise needs one.
    pub deopt_stub: Option<Symbol>,
    /// Whether each `fast` or `runtime` call gets a [`Site`](crate::metadata::Site), which walking
    /// the stack, collecting and throwing need. The default is true.
    pub safepoints: bool,
    /// Whether the metadata maps every offset in the code to a source position. The default is false.
    pub positions: bool,
    /// Whether the code says how to find its caller from every instruction, for debuggers and unwind
    /// tables. The default is false.
    pub unwind: bool,
    /// Whether to run the IR verifier and the register allocator's checker. The default is false.
    pub self_check: bool,
    /// Whether each table is freed as soon as it has served, which lowers the peak use of memory. The
    /// code is the same, but the compiler never gets warm. The default is false.
    pub frugal: bool,
    /// The largest function to accept.
    pub limits: Limits,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            pinned: 0,
            frame_pointer: true,
            stack_limit: None,
            trap_handler: None,
            deopt_stub: None,
            safepoints: true,
            positions: false,
            unwind: false,
            self_check: false,
            frugal: false,
            limits: Limits::default(),
        }
    }
}
