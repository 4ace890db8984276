//! Shows compiled code to people, debuggers, profilers and linkers. `docs/debugging.md` is the guide.
//!
//! A VM implements [`Sources`], and hands its code to a [`Debugger`] or keeps it as [`Compiled`].
//! That much needs no feature.
//!
//! | Feature | Adds |
//! |---|---|
//! | `disasm` | `disassemble`, `listing` and `audit` |
//! | `html` | `html`, a page that shows each step of compiling |
//! | `elf` | `elf`: unwind tables, DWARF and object files |
//! | `store` | `store`: writing code and loading it again |
//! | `agents` | `Gdb`, `PerfMap` and `Unwinder`, on Linux with `std` |
//!
//! Of these, only `store` survives a failed allocation.

#![no_std]
#![deny(unsafe_code)]

#[cfg(any(feature = "elf", feature = "html"))]
extern crate alloc;
#[cfg(feature = "agents")]
extern crate std;

#[cfg(all(feature = "agents", target_os = "linux"))]
#[cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]
mod agents;
#[cfg(feature = "disasm")]
mod audit;
mod debugger;
#[cfg(feature = "disasm")]
mod disasm;
#[cfg(feature = "elf")]
pub mod elf;
#[cfg(feature = "html")]
mod html;
mod routine;
mod sources;
#[cfg(feature = "store")]
pub mod store;

#[cfg(all(feature = "agents", target_os = "linux"))]
#[cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]
pub use agents::{Gdb, PerfMap, Unwinder};
#[cfg(feature = "disasm")]
pub use audit::{Audit, Breach, audit};
pub use debugger::{Debugger, Placed};
#[cfg(feature = "disasm")]
pub use disasm::{Decoded, Disassemble, disassemble, listing};
#[cfg(feature = "html")]
pub use html::{Page, html};
pub use routine::{Compiled, Routine};
pub use sources::{Line, Named, Sources};
