//! The terms that live counters and snapshots share.

use core::cmp::Reverse;
use core::fmt;

/// The most keys that a polymorphic site has seen. One more makes it megamorphic.
pub const MAX_POLYMORPHIC: usize = 4;

/// A class, as the VM numbers them. `u32::MAX` is reserved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct ClassId(pub u32);

/// A method, as the VM numbers them. `u32::MAX` is reserved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct MethodId(pub u32);

/// What a cache counts: a [`ClassId`] or a [`MethodId`], according to its [`SiteKind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Key(pub u32);

impl Key {
    /// A class or target that has no id. Recording it gives [`State::MissingTypes`].
    pub const MISSING: Self = Self(u32::MAX);

    /// The key of a virtual call or type test.
    pub const fn class(self) -> ClassId {
        ClassId(self.0)
    }

    /// The key of an indirect call.
    pub const fn method(self) -> MethodId {
        MethodId(self.0)
    }
}

impl From<ClassId> for Key {
    fn from(class: ClassId) -> Self {
        Self(class.0)
    }
}

impl From<MethodId> for Key {
    fn from(method: MethodId) -> Self {
        Self(method.0)
    }
}

impl fmt::Display for ClassId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "class {}", self.0)
    }
}

impl fmt::Display for MethodId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "method {}", self.0)
    }
}

/// What a site counts. One bytecode position may have a site of each kind.
// Profile files hold these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum SiteKind {
    /// A two-way branch: taken and not taken.
    Branch = 0,
    /// A switch: each case and the default.
    Switch = 1,
    /// A call with a fixed target: how often it ran.
    Call = 2,
    /// A virtual or interface call: a cache of receiver classes.
    Virtual = 3,
    /// A closure or indirect call: a cache of target methods.
    Indirect = 4,
    /// A type test, cast or property access: a cache of classes.
    TypeTest = 5,
}

impl SiteKind {
    /// Whether the site calls a method.
    pub const fn is_call(self) -> bool {
        matches!(self, Self::Call | Self::Virtual | Self::Indirect)
    }

    /// Whether the site has an inline cache.
    pub const fn has_cache(self) -> bool {
        matches!(self, Self::Virtual | Self::Indirect | Self::TypeTest)
    }
}

/// How varied a cache's keys are. A cache only moves down this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum State {
    /// No key.
    Uninitialized,
    /// One key.
    Monomorphic,
    /// Two to [`MAX_POLYMORPHIC`] keys.
    Polymorphic,
    /// More keys than that. Only some may be listed.
    Megamorphic,
    /// A class or target that has no id, beside any that are listed.
    MissingTypes,
}

impl State {
    /// The state of a cache that has seen `keys` different keys.
    pub(crate) const fn of(keys: usize) -> Self {
        match keys {
            0 => Self::Uninitialized,
            1 => Self::Monomorphic,
            2..=MAX_POLYMORPHIC => Self::Polymorphic,
            _ => Self::Megamorphic,
        }
    }

    /// Whether every key that the site saw is listed.
    pub const fn is_complete(self) -> bool {
        !matches!(self, Self::Megamorphic | Self::MissingTypes)
    }
}

/// A class or target, and how often a site saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receiver {
    /// The class or target.
    pub key: Key,
    /// The site saw it at least this often.
    pub count: u64,
}

impl Receiver {
    /// Sorts by falling count, then rising key.
    pub(crate) fn rank(&self) -> (Reverse<u64>, Key) {
        (Reverse(self.count), self.key)
    }
}

/// The saturating sum of `counts`.
pub(crate) fn sum(counts: impl IntoIterator<Item = u64>) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}
