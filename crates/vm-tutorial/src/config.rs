//! The embedder's choices.

use inlay_jit::debug::Debugger;
use inlay_jit::ic::Profile;
use inlay_jit::{Host, Limits, Passes};

/// How to run a program.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Config<'a> {
    /// Whether to compile nothing.
    pub interpret: bool,
    /// Whether to inline more than the built-in functions. The default is true.
    pub inline: bool,
    /// How many calls of a method, or trips round a loop, make it hot. The default is 1,000.
    pub threshold: u32,
    /// Whether to compile on a second thread. This needs the `std` feature.
    pub background: bool,
    /// An earlier run's profile. What was hot then is compiled at first use.
    pub profile: Option<&'a Profile>,
    /// Whether to count in compiled code too, and report the profile.
    pub record: bool,
    /// Whether to report each compilation's inlining decisions.
    pub log: bool,
    /// Whether to verify the IR and the register allocation.
    pub self_check: bool,
    /// Is told of all compiled code.
    pub debugger: Option<&'static dyn Debugger>,
    /// The optimisations; by default, all.
    pub passes: Passes,
    /// Which rare events to make common.
    pub stress: Stress,
    /// How much of the caller's stack the program's calls may use; by default 256 KiB. The stack
    /// needs 64 KiB beyond that, or 12 KiB at opt-level `s`.
    pub stack_bytes: usize,
    /// The most that each of the heap's two spaces may take; by default 256 MiB. Objects that
    /// deoptimisation rebuilds may take 1 MiB more.
    pub heap_bytes: usize,
    /// The machine to compile for. If its code could not run here, the program is interpreted.
    pub target: Host,
    /// The largest method to compile. A larger one stays in the interpreter.
    pub limits: Limits,
}

impl Default for Config<'_> {
    fn default() -> Self {
        Self {
            interpret: false,
            inline: true,
            threshold: 1000,
            background: false,
            profile: None,
            record: false,
            log: false,
            self_check: false,
            debugger: None,
            passes: Passes::ALL,
            stress: Stress::default(),
            stack_bytes: 256 << 10,
            heap_bytes: 256 << 20,
            target: Host::default(),
            limits: Limits::default(),
        }
    }
}

/// Modes for testing. None of them changes what a program prints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stress {
    /// Fail the first guard that runs, then the second after that, and so on.
    pub guards: bool,
    /// Collect at every allocation, call and loop head.
    pub collect: bool,
    /// At every call that is not inlined, invalidate the calling code.
    pub invalidate: bool,
}
