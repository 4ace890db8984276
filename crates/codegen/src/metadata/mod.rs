//! What a runtime needs to know of compiled code: its frame, its safepoints and its exits.
//!
//! It is one byte string, [`Code::metadata`](crate::Code::metadata), which can be copied anywhere.
//! [`Metadata`] reads it without allocating or recursing.
//!
//! Every place in a frame is an offset from the frame's *stack pointer*: the value that it has
//! between the prologue and the epilogue, outside calls. A walk starts from a [`Dump`], which gives
//! the innermost frame's stack pointer and return address, and goes on like this:
//!
//! ```text
//! site           = metadata.site(return address - start of the code)
//! return address = word at sp + frame.return_address
//! sp             = sp + frame.size + frame.popped - the caller's site.arg_bytes
//! ```
//!
//! After each step, the caller's copy of each register in [`FrameInfo::saved`] is the word that it
//! names. Any other register is where it was for the callee.
//!
//! # Format
//!
//! Numbers are LEB128. The string is the sizes of six sections, then these, then a seventh:
//!
//! | Section | Holds |
//! |---|---|
//! | Frame | The fields of [`FrameInfo`] |
//! | Site index, sites | A table of sites, by return address |
//! | Pool | Stack maps, outer frames and locals. Equal ones are stored once. |
//! | Patches | For each, its distance from the last, its length and its bytes |
//! | Position index, positions | A table of the offsets at which the source position changes |

mod bytes;
mod dump;
mod read;
mod table;
#[cfg(test)]
mod tests;
mod value;
mod write;

pub use dump::Dump;
pub use read::{Exit, FrameInfo, Frames, Metadata, Patch, References, Site, VirtualFrame};
pub use value::{Located, Location, Values};
pub use write::{CallEntry, FrameEntry, LayoutEntry, Writer};

/// The kinds of record in the table of sites.
const CALL: u8 = 0;
const TRY_CALL: u8 = 1;
const EXIT: u8 = 2;
