//! Test support: random IR, the interpreter as its oracle, and a driver that compares each stage
//! of Inlay with it.
//!
//! ```no_run
//! // Panics with a small failing module, as text.
//! inlay_testkit::run_seeds(0..1000, 60, inlay_testkit::check::all);
//! ```
//!
//! From a shell, `cargo run -p inlay-testkit --example seeds -- 1000` does the same.

pub mod check;
mod compile;
pub mod contract;
mod dice;
mod driver;
mod generate;
pub mod loops;
#[cfg(target_os = "linux")]
mod native;
mod oracle;
#[cfg(target_os = "linux")]
pub mod pages;
pub mod ration;
mod shrink;
pub mod vm;

pub use arbitrary::Unstructured;
pub use dice::seeded_bytes;
pub use driver::{Report, fuzz, run_seed, run_seeds, seeded_module};
pub use generate::generate;
pub use oracle::interpret;
