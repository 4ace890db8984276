//! Frame states: what a VM needs to carry on without the compiled code.

use core::fmt;

use inlay_base::{Span, id};

use crate::{Body, Value, named_enum};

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
        /// This is no frame, but an object to rebuild before its parent resumes. A VM never gets one
        /// as a frame.
        Rebuild = "rebuild",
    }
}

impl Resume {
    /// Whether a frame that does this can be the parent of one that does `child`, or can be used by an
    /// instruction if there is no child.
    #[inline]
    pub fn suits(self, child: Option<Self>) -> bool {
        (self == Self::InCall) == child.is_some_and(|child| child != Self::Rebuild)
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
    /// A check that was moved out of a loop failed.
    pub const PREDICATE: Self = Self(3);

    /// The VM's own reason number `n`. There are 240, and higher numbers share the last.
    pub const fn user(n: u8) -> Self {
        Self(n.saturating_add(Self::FIRST_USER))
    }

    /// The reason that prints as `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        let known = Self::NAMES.iter().position(|&known| known == name);
        known.map(|number| number as u8).map(Self).or_else(|| match name.strip_prefix("user") {
            Some(number) => number.parse::<u8>().ok()?.checked_add(Self::FIRST_USER).map(Self),
            None => name.parse().ok().map(Self),
        })
    }

    const FIRST_USER: u8 = 16;
    const NAMES: [&str; 4] = ["invalidated", "unreached", "receiver", "predicate"];
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (Self::NAMES.get(usize::from(self.0)), self.0.checked_sub(Self::FIRST_USER)) {
            (Some(name), _) => f.write_str(name),
            (_, Some(number)) => write!(f, "user{number}"),
            _ => write!(f, "{}", self.0),
        }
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
    /// The locals and then the operand stack, in [`Body::lists`]. A dead one is
    /// [`Value::NONE`].
    pub values: Span,
    /// How many of the values are locals.
    pub locals: u32,
}

impl StateData {
    /// For an object to rebuild, checks that its one local is the object, and that its stack has the
    /// offset, size and value of each field.
    #[inline]
    pub fn check_object(&self, body: &Body) -> Result<(), &'static str> {
        if self.resume != Resume::Rebuild {
            return Ok(());
        }
        let (object, fields) = body.list(self.values).split_at(self.locals as usize);
        let is_field = |field: &[Value]| match *field {
            [offset, bytes, value] if value != Value::NONE => {
                body.constant(offset).is_some()
                    && matches!(body.constant(bytes), Some(1 | 2 | 4 | 8))
            }
            _ => false,
        };
        match object {
            _ if self.parent == State::NONE => Err("an object to rebuild needs a parent"),
            _ if !fields.chunks(3).all(is_field) => Err("a field needs an offset, size and value"),
            &[it] if body.insts.lookup(it).is_some_and(|it| it.is_rebuilt_object()) => Ok(()),
            _ => Err("an object to rebuild must be a slot of type ref"),
        }
    }
}
