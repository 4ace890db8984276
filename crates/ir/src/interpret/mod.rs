//! The reference interpreter: the meaning of the IR, against which compiled code is tested.
//!
//! Values are bit patterns, zero-extended to 64 bits. Stack slots live in the interpreter, at
//! made-up addresses; all other memory, and every external function, belongs to a [`Host`].
//!
//! ```
//! use inlay_ir::{interpret::Interpreter, text};
//!
//! let source = "func @double(x: i32) -> i32 {\n y = add x, x\n return y\n }";
//! let module = text::parse(source, &Default::default())?;
//! let double = module.lookup("double").unwrap();
//! assert_eq!(Interpreter::default().run(&module, &mut (), double, &[21])?, [42]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod host;
mod machine;
mod run;

use inlay_base::{OutOfMemory, Vec};

pub use self::host::{DeoptFrame, Fault, Host, HostCall, HostDeopt, Program, symbol_address};
pub use self::machine::Machine;
use crate::{Reason, SourcePos, Symbol, TrapCode, Type};

/// Why a run ended without results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Stop {
    /// The program trapped.
    #[error("trap: {code}")]
    Trap {
        /// The reason.
        code: TrapCode,
        /// The function that trapped, or for a stack overflow the one that could not be entered.
        function: Symbol,
        /// The position of the instruction.
        pos: SourcePos,
    },
    /// A function deoptimised, and the host did not carry on from its frames.
    #[error("symbol {} deoptimised: {reason}", function.0)]
    Deopt {
        /// The function.
        function: Symbol,
        /// What it gave up.
        reason: Reason,
    },
    /// The host threw, and no `try_call` caught that before it reached a call in the C convention.
    #[error("an exception was not caught")]
    Throw,
    /// A load or store without a trap code touched memory that is not there.
    #[error("an access without a trap code faulted at address {0:#x}")]
    BadAccess(u64),
    /// An indirect call went to an address that is no symbol's.
    #[error("an indirect call went to {0:#x}, where there is no function")]
    BadCallee(u64),
    /// A function was called with another signature than its own.
    #[error("a call does not match the signature of its callee, symbol {}", .0.0)]
    BadSignature(Symbol),
    /// Neither the program nor the host has this function.
    #[error("symbol {} was called but is not defined", .0.0)]
    Undefined(Symbol),
    /// An external function ended the run, for a reason that the host knows.
    #[error("the host stopped the program")]
    Host,
    /// The fuel ran out.
    #[error("out of fuel")]
    OutOfFuel,
    /// The interpreter could not allocate.
    #[error("out of memory")]
    OutOfMemory,
}

impl From<OutOfMemory> for Stop {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}

/// Runs functions. It uses a fixed amount of the native stack, however deep their calls go.
#[derive(Debug)]
pub struct Interpreter {
    /// The most frames that may be live. One more is a stack-overflow trap. The default is 100,000.
    pub max_depth: usize,
    /// The most bytes that live frames may take, with the same trap. The default is 2^28.
    pub max_stack_bytes: usize,
    /// If present, how many more instructions may run. The default is no limit.
    pub fuel: Option<u64>,
    /// The pinned registers, which start at zero and last from one run to the next.
    pub machine: Machine,
    /// The value of each instruction of each live frame.
    values: Vec<u64>,
    /// The values in transit along an edge, into a call or out of one.
    passed: Vec<u64>,
    /// The signature of the call in progress: its arguments' types, then its results'.
    types: Vec<Type>,
}

impl Default for Interpreter {
    fn default() -> Self {
        Self {
            max_depth: 100_000,
            max_stack_bytes: 1 << 28,
            fuel: None,
            machine: Machine::default(),
            values: Vec::new(),
            passed: Vec::new(),
            types: Vec::new(),
        }
    }
}

impl Interpreter {
    /// Calls the function `entry` of `program`, and returns its results. Bits beyond an argument's
    /// type are ignored.
    pub fn run(
        &mut self,
        program: &(impl Program + ?Sized),
        host: &mut impl Host,
        entry: Symbol,
        args: &[u64],
    ) -> Result<&[u64], Stop> {
        let function = program.function(entry).ok_or(Stop::Undefined(entry))?;
        if args.len() != function.params.len() {
            return Err(Stop::BadSignature(entry));
        }
        self.machine.truncate_slots(0);
        self.passed.clear();
        self.passed.extend(args.iter().zip(&function.params).map(|(arg, ty)| arg & ty.mask()))?;
        run::run(self, program, host, entry, function)?;
        Ok(&self.passed)
    }
}
