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
pub mod profiles;
pub mod ration;
pub mod shrink;
pub mod toy;
pub mod vm;

pub use dice::{Dice, seeded_bytes};
pub use driver::{Generator, Report, run_bytes, run_seed, run_seeds, seeded_module};
pub use generate::{generate, generate_with};
pub use oracle::interpret;

/// Corrects the CRC-32 that ends a binary profile or stored code.
pub fn seal(mut bytes: Vec<u8>) -> Vec<u8> {
    if let Some((contents, checksum)) = bytes.split_last_chunk_mut() {
        *checksum = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(contents).to_le_bytes();
    }
    bytes
}
