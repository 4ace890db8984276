//! What the inliner asks of a VM.

use inlay_ic::{ClassId, Key, MethodId};

use crate::Declared;

/// A position in a method's bytecode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    /// The method.
    pub method: MethodId,
    /// The position.
    pub pos: u32,
}

/// A fact that compiled code may rely on until the VM breaks it, such as "no override of this method
/// is loaded". The VM numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Assumption(pub u64);

/// What sort of method this is, to the inliner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MethodKind {
    /// One that a programmer wrote.
    #[default]
    Normal,
    /// Glue that only passes a call on, such as a field dispatcher, a no-such-method dispatcher, a
    /// bridge or a lambda proxy. The depth of the calls in it counts from zero again.
    Dispatcher,
    /// One that the VM recognises, and has a short translation for.
    Intrinsic,
}

/// What a method's author asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hint {
    /// Nothing.
    #[default]
    None,
    /// To inline it.
    Always,
    /// Not to inline it.
    Never,
}

/// What the inliner needs to know of a method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MethodInfo {
    /// Its length, which is above every position in it. Budgets are in the same unit.
    pub size: u32,
    /// The hash of its bytecode. A profile that was recorded with another is ignored.
    pub fingerprint: u64,
    /// Its sort.
    pub kind: MethodKind,
    /// Its author's wish.
    pub hint: Hint,
}

/// A VM's methods and classes.
pub trait Methods {
    /// Describes a method that [`Self::resolve`] gave, or that is being compiled or called.
    fn info(&mut self, method: MethodId) -> MethodInfo;

    /// The method that the call at `call` reaches for a receiver class or target `key`, or with no
    /// key its one fixed target.
    ///
    /// Positions and keys may come from a profile, and so be anything at all. The answer must be
    /// `None` unless running that method is right for every receiver that has this key.
    fn resolve(&mut self, call: Location, key: Option<Key>) -> Option<MethodId>;

    /// Whether IR must never be generated for `method`, as for a native that only trivial inlining
    /// can replace.
    fn trivial_inlining_only(&mut self, method: MethodId) -> bool {
        let _ = method;
        false
    }

    /// What [inline info](crate::info) says of the virtual call at `call`. `bound` is what is known
    /// of the receiver beyond its declared type.
    fn declared(&mut self, call: Location, bound: Option<ClassId>) -> Option<Declared> {
        let _ = (call, bound);
        None
    }

    /// Whether the instances of `class` are functions, as when it implements a type whose inline
    /// info has a single abstract method.
    fn is_closure(&mut self, class: ClassId) -> bool {
        let _ = class;
        false
    }
}
