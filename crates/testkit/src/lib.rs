//! Test support: random IR, and the interpreter as its oracle.

pub mod contract;
mod dice;
mod generate;
mod oracle;

pub use arbitrary::Unstructured;
pub use dice::seeded_bytes;
pub use generate::generate;
pub use oracle::interpret;
