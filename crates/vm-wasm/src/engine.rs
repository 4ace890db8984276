//! The choices and the platform that modules and stores share.

#![expect(unsafe_code)]

use alloc::boxed::Box;
use alloc::string::ToString;
use alloc::sync::Arc;
use core::fmt;
use core::sync::atomic::{AtomicU32, Ordering};

use inlay_jit::{
    CodeMemory, Host, Limits, Pass, Passes, Pin, Settings, StackLimit, Symbol, Target,
};

use crate::module::layout;
use crate::store::Builtin;
use crate::{Error, Result};

/// The symbols below this are for functions and built-ins, and the rest are for thunks.
const OWN_SYMBOLS: u32 = 1 << 31;

/// How accesses are kept within a memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bounds {
    /// Each memory reserves 8 GiB of address space, and a signal reports a trap. This is the
    /// faster mode, and needs the `std` feature to run.
    Guard,
    /// Code compares each address with the size. It uses no signals and reserves nothing.
    Explicit,
}

/// How to compile and run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The default is [`Bounds::Guard`] with the `std` feature, and [`Bounds::Explicit`] without.
    pub bounds: Bounds,
    /// The processor that code may assume, and its environment. The default is what this machine has.
    pub target: Host,
    /// Whether to run the IR's reference interpreter in place of compiled code.
    pub interpret: bool,
    /// Whether to run the IR verifier and the register allocator's checker on every function.
    pub self_check: bool,
    /// The optimisations, in place of those that [`Self::passes`] chooses.
    pub passes: Option<Passes>,
    /// The most stack that a call may use, if the thread has that much. The default is 8 MiB.
    pub max_stack_bytes: usize,
    /// The least stack that is kept from the guest, for host functions, traps and signals. The default
    /// is 16 KiB.
    pub host_stack_bytes: usize,
    /// The most pages that one memory may have. The default is 65,536, which is 4 GiB.
    pub max_memory_pages: u32,
    /// The most elements that a store's tables may have together. The default is 2^24.
    pub max_table_elements: u32,
    /// If present, code is metered, and each store starts with this much
    /// [fuel](crate::Store::fuel). The default is none.
    pub fuel: Option<u64>,
    /// The bounds on each function.
    pub limits: Limits,
    /// The most threads that compile one module, the caller's included. The code is the same from
    /// any number. The default is 1, which is also all that are used without the `std` feature, with
    /// [`Passes::bisect`], or with an observer, logger or policy in the [`Options`](crate::Options).
    pub threads: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            bounds: if cfg!(feature = "std") { Bounds::Guard } else { Bounds::Explicit },
            target: inlay_jit::detect_host(),
            interpret: false,
            self_check: false,
            passes: None,
            max_stack_bytes: 8 << 20,
            host_stack_bytes: 16 << 10,
            max_memory_pages: 1 << 16,
            max_table_elements: 1 << 24,
            fuel: None,
            limits: Limits::default(),
            threads: 1,
        }
    }
}

impl Config {
    /// The optimisations to run. A module has been through a compiler already, so by default only
    /// those that remove explicit bounds checks earn their time.
    pub fn passes(&self) -> Passes {
        self.passes.unwrap_or(match self.bounds {
            Bounds::Guard => Passes::NONE,
            Bounds::Explicit => Passes::NONE.with(Pass::Bounds).with(Pass::Hoist).with(Pass::Split),
        })
    }

    /// The settings for compiling a function that [`translate`](crate::translate()) made.
    pub fn settings(&self, function: &inlay_jit::Function) -> Settings {
        let mut settings = Settings::default();
        settings.pinned = 2;
        settings.frame_pointer = false;
        settings.safepoints = false;
        settings.limits = self.limits;
        settings.self_check = self.self_check;
        settings.trap_handler = (!self.uses_signals()).then_some(Builtin::TRAP_HANDLER);
        // An entry, in the C convention, has no context until it has set the pins.
        settings.stack_limit = (function.conv == inlay_jit::CallConv::Fast)
            .then_some(StackLimit::Pinned(Pin::P0, layout::offset(layout::STACK_LIMIT)));
        settings
    }

    /// The same choices for machine code, in the environment of `target`, which translation must follow.
    pub(crate) fn for_target(&self, target: &impl Target) -> Self {
        Self { target: self.target.with_env(*target.env()), interpret: false, ..*self }
    }

    pub(crate) fn uses_signals(&self) -> bool {
        self.bounds == Bounds::Guard && !self.interpret
    }
}

/// What an engine needs from the system that it runs on.
///
/// # Safety
/// The stack must be usable down to [`Self::stack_floor`], and each [`Self::thunk`] must do what the
/// environment expects of it.
pub unsafe trait Platform: Send + Sync {
    /// A source of memory for the code of one module.
    fn code_memory(&self) -> Box<dyn CodeMemory + Send + Sync>;

    /// The lowest address of the stack that `stack_pointer`, the caller's, lies in.
    fn stack_floor(&self, stack_pointer: usize) -> usize;

    /// The address of a thunk that the target's environment names. Their symbols must be 2^31 or more.
    fn thunk(&self, _symbol: Symbol) -> Option<usize> {
        None
    }
}

struct Shared {
    config: Config,
    platform: Box<dyn Platform>,
    next_symbol: AtomicU32,
}

/// A [`Config`] and a [`Platform`]. Clones are the same engine, and any thread can use one.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

impl Engine {
    /// An engine on Linux. With guard pages it installs signal handlers, once for the process,
    /// which pass on every signal that is not a trap.
    #[cfg(feature = "std")]
    pub fn new(config: Config) -> Result<Self> {
        if config.threads > 1 {
            inlay_jit::SystemMemory::prepare();
        }
        Self::with_platform(config, crate::os::Linux)
    }

    /// An engine on any platform. A [`Config::target`] whose code could not run here is refused.
    pub fn with_platform(config: Config, platform: impl Platform + 'static) -> Result<Self> {
        inlay_jit::check_host(&config.target, OWN_SYMBOLS)
            .map_err(|error| Error::Usage(error.to_string()))?;
        if config.uses_signals() {
            #[cfg(not(feature = "std"))]
            return Err(Error::usage("guard pages need the `std` feature"));
            #[cfg(feature = "std")]
            crate::os::install_handlers();
        }
        let (platform, next_symbol) = (Box::new(platform), AtomicU32::new(0));
        Ok(Self(Arc::new(Shared { config, platform, next_symbol })))
    }

    /// The choices that it was made with.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    pub(crate) fn platform(&self) -> &dyn Platform {
        &*self.0.platform
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Sets aside `count` symbols that no other module has, and returns how many came before.
    pub(crate) fn reserve_symbols(&self, count: u32) -> Result<u32> {
        let add = |used: u32| used.checked_add(count).filter(|&total| total < OWN_SYMBOLS);
        let first = self.0.next_symbol.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add);
        first.map_err(|_| Error::Resources("the engine has interpreted 2^31 functions".into()))
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Engine").field(self.config()).finish()
    }
}
