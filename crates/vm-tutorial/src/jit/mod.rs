//! Everything that adds Inlay to the VM.
//!
//! | File | Job |
//! |---|---|
//! | `translate`, `emit` | Turn bytecode into IR |
//! | `compile` | Runs Inlay on one method, on this thread or another |
//! | `tier` | Decides what to compile, and installs, enters and discards it |
//! | `helpers` | The ways back from compiled code, deoptimisation among them |

mod compile;
mod emit;
mod helpers;
mod tier;
mod translate;

pub use compile::{Queue, Shared};
pub use tier::Tiers;
