//! A small dynamically typed VM that uses every part of Inlay. `docs/tutorial.md` is its guide.
//!
//! ```
//! use inlay_vm_tutorial::{Config, Program};
//!
//! let program = Program::parse("let n = 0; for i in 0..5000 { n = n + i; } print(n);")?;
//! let mut output = String::new();
//! let report = program.run(&Config::default(), &mut inlay_jit::SystemMemory, &mut output);
//! assert_eq!((&*output, report.error, report.stats.osr_entries), ("12497500\n", None, 1));
//! # Ok::<(), inlay_vm_tutorial::Error>(())
//! ```

#![no_std]
#![deny(unsafe_code)]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod built_in;
mod config;
mod heap;
mod interpret;
mod jit;
mod program;
mod report;
mod sources;
mod syntax;
mod value;
mod vm;

pub use config::{Config, Stress};
pub use program::{Place, Program};
pub use report::{Error, Report, Stats};
pub use syntax::Linker;
