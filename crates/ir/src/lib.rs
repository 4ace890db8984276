//! Inlay's intermediate representation: an SSA control-flow graph with block parameters.
//!
//! `docs/ir.md` states what each instruction means, and [`eval`] is that page as code.

#![no_std]
#![forbid(unsafe_code)]

mod atomic;
pub mod cfg;
mod cond;
pub mod eval;
mod function;
mod inst;
pub mod interpret;
pub mod loops;
mod memory;
mod module;
mod opcode;
mod state;
pub mod text;
mod trap;
mod types;
pub mod verify;

pub use atomic::{Atomic, MemoryOrder, Rmw};
pub use cond::{FloatCond, IntCond, Overflow};
pub use function::{
    Block, BlockData, Body, Call, CallData, Edge, EdgeData, Function, Slot, SlotData, edit,
};
pub use inst::{Inst, SourcePos, Symbol, Value};
pub use memory::{Access, AliasClass, Mem, Pin};
pub use module::Module;
pub use opcode::{Effect, Opcode, Shape};
pub use state::{Reason, Resume, State, StateData};
pub use trap::TrapCode;
pub use types::{CallConv, Signature, Type};

/// Declares a field-less enum whose variants have a name in the text form.
#[doc(hidden)]
#[macro_export]
macro_rules! named_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $name {
            /// Every variant, in order of declaration.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name in the text form.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            /// The variant with this name in the text form.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($text => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl core::fmt::Display for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.write_str(self.name())
            }
        }
    };
}
