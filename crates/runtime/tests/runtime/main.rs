//! Installs and runs hand-assembled code on the machine that runs the tests.

#![cfg(all(feature = "std", target_os = "linux"))]

mod asm;
mod failure;
mod linking;
mod memory;
mod space;
mod suitable;
mod traps;

use inlay_ir::Symbol;
use inlay_runtime::Installed;

/// Resolves no symbol.
fn none(_: Symbol) -> Option<usize> {
    None
}

/// Calls a function from `asm`.
fn call(code: &Installed, offset: u32, argument: u64) -> u64 {
    // SAFETY: every such function takes at most one integer and returns one, and the tests keep
    // it installed.
    unsafe { code.function::<extern "C" fn(u64) -> u64>(offset)(argument) }
}
