//! A small Java virtual machine, which shows how to put Inlay behind a real object-oriented
//! bytecode. It runs the output of `javac` and `scalac` on the class library of an installed JDK 17.
//!
//! | Module | Does |
//! |---|---|
//! | `launch`, `vm` | Starts the class library and runs `main`, and holds the VM's state |
//! | `class` | Loads and links classes, and lays out their records for compiled code |
//! | `code` | Decodes bytecode into instructions on typed registers |
//! | `interpret` | Runs those, and records a profile |
//! | `translate` | Describes them to Inlay's front end |
//! | `jit` | Compiles hot methods, and enters, leaves and invalidates their code |
//! | `stored`, `early`, `guess` | Starts from a stored profile, and records one |
//! | `heap`, `memory`, `stack` | Allocates and collects, and lays out objects and frames |
//! | `world` | Compiles a whole jar |
//! | `native` | The native methods that the class library needs |
//!
//! There is no bytecode verifier, so it is for trusted programs only. A VM's classes and heap last
//! until the process ends.

#![deny(unsafe_code)]

mod class;
mod code;
mod early;
mod error;
mod exception;
mod guess;
mod heap;
mod interpret;
mod jit;
mod kind;
mod launch;
mod memory;
mod native;
mod object;
mod stack;
mod stored;
mod translate;
mod vm;
mod world;

pub use class::path::find_jdk;
pub use class::scala::{ClassReport, Constant, Found, read_inline_info};
pub use error::Error;
pub use launch::{Finished, run};
pub use vm::{Config, Log, Stats, Stress};
pub use world::{Event, compile_world};
