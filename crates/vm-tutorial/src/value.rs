//! Values, each one tagged word.
//!
//! | Low bits | Holds |
//! |---|---|
//! | `0` | An integer, doubled |
//! | `01` | The address of an object, plus one |
//! | `11` | An atom: its class in the rest of the low half, and a number in the high half |
//!
//! `nil`, the booleans, strings and functions that capture nothing are atoms. They never move, so
//! compiled code can hold them as constants.

use inlay_jit::ic::ClassId;

pub const INT: ClassId = ClassId(0);
pub const STRING: ClassId = ClassId(4);
pub const ARRAY: ClassId = ClassId(5);
/// The classes that every program has, in the order of their ids.
pub const BUILT_IN_CLASSES: [&str; 6] = ["Int", "true", "nil", "false", "String", "Array"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub u64);

impl Value {
    pub const TRUE: Self = Self::atom(ClassId(1), 0);
    pub const NIL: Self = Self::atom(ClassId(2), 0);
    pub const FALSE: Self = Self::atom(ClassId(3), 0);

    pub const fn atom(class: ClassId, number: u32) -> Self {
        Self((number as u64) << 32 | (class.0 as u64) << 2 | 3)
    }

    pub const fn int(n: i64) -> Self {
        Self((n << 1) as u64)
    }

    pub fn bool(holds: bool) -> Self {
        if holds { Self::TRUE } else { Self::FALSE }
    }

    pub fn as_int(self) -> Option<i64> {
        (self.0 & 1 == 0).then_some(self.0 as i64 >> 1)
    }

    pub fn is_object(self) -> bool {
        self.0 & 3 == 1
    }

    pub fn is_true(self) -> bool {
        self != Self::NIL && self != Self::FALSE
    }

    /// The class of an integer or an atom.
    pub fn immediate_class(self) -> ClassId {
        if self.0 & 1 == 0 { INT } else { ClassId(self.0 as u32 >> 2) }
    }
}
