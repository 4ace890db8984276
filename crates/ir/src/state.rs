//! Frame states: what a VM needs to carry on without the compiled code.

use inlay_base::{Span, id};

use crate::named_enum;

id! {
    /// A frame state.
    pub struct State = "state";
}

named_enum! {
    /// What a frame does next, at its position.
    Resume {
        /// Executes the instruction, which has had no effect yet.
        Execute = "execute",
        /// Goes on after the instruction, a call whose results are in place.
        AfterCall = "after_call",
        /// Waits in the call for the next frame in to return or throw. Every frame but the innermost
        /// is in this state.
        InCall = "in_call",
        /// Handles the exception that is being thrown.
        Throw = "throw",
    }
}

/// Which speculation an exit gives up. The library has the few below, and a VM numbers its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reason(pub u8);

impl Reason {
    /// The code was invalidated.
    pub const INVALIDATED: Self = Self(0);
    /// A branch, case or call that the profile never saw was reached.
    pub const UNREACHED: Self = Self(1);
    /// A receiver had a class that the profile never saw.
    pub const RECEIVER: Self = Self(2);

    /// The VM's own reason number `n`. There are 240, and higher numbers share the last.
    pub const fn user(n: u8) -> Self {
        Self(n.saturating_add(16))
    }
}

/// One frame of the VM's own program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StateData {
    /// The frame that this one is inlined in, which has a lower number; none for the outermost.
    pub parent: State,
    /// The VM's number for the method.
    pub method: u32,
    /// The position in that method.
    pub pos: u32,
    /// What the frame does next.
    pub resume: Resume,
    /// The locals and then the operand stack, in [`Body::lists`](crate::Body::lists). A dead one is
    /// [`Value::NONE`](crate::Value::NONE).
    pub values: Span,
    /// How many of the values are locals.
    pub locals: u32,
}
