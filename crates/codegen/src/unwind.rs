//! What each instruction does to the frame, from which unwind tables are made.
//!
//! Whatever moves the stack pointer or a saved register tells [`Asm::note`](crate::asm::Asm::note)
//! just afterwards. The notes are kept only under [`Settings::unwind`](crate::Settings::unwind).

use crate::frame::Saved;
use crate::reg::Reg;

/// A change in how the caller's frame is found. It holds from its offset in the code onwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unwind {
    /// The function takes this many bytes of arguments off the stack.
    Pops(u32),
    /// The call that ends here took this many bytes off the stack.
    CalleePopped(u32),
    /// The stack pointer has gone down by this many bytes, or up if that is negative.
    Grew(i32),
    /// The frame lacks this many bytes for each count in the register. Zero bytes end that.
    Lacks(Reg, u32),
    /// This is now kept at this offset from the stack pointer.
    Stored(Saved, u32),
    /// This is back where it was on entry.
    Restored(Saved),
    /// The return address is in this register.
    ReturnsThrough(Reg),
    /// Whether the return address carries a signature.
    Signed(bool),
    /// The prologue has ended.
    Built,
    /// Everything is as it was at the end of the prologue.
    AsBuilt,
    /// Everything is as it was on entry, apart from the signature that the prologue adds.
    AsEntered,
    /// The caller cannot be found.
    Lost,
}
