//! Everything that adds Inlay to the VM.
//!
//! | File | Job |
//! |---|---|
//! | `translate`, `emit` | Turn bytecode into IR |
//! | `compile` | Runs Inlay on one method, on this thread or another |
//! | `tier` | Decides what to compile, and installs, enters and discards it |
//! | `helpers` | The ways back from compiled code, deoptimisation among them |
//! | `inspect` | Compiles a whole program for tools |

mod compile;
mod emit;
mod helpers;
mod inspect;
mod tier;
mod translate;

pub use compile::{Queue, Shared};
pub use tier::Tiers;
