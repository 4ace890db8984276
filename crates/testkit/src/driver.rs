//! Runs a check on generated modules, and reports the smallest failure that it can find.

use std::fmt;
use std::ops::Range;

use arbitrary::Unstructured;
use inlay_ir::Module;

use crate::check::{Check, Failure};
use crate::shrink::shrink;
use crate::{generate, seeded_bytes};

/// A module that fails a check. It prints as a file in the text form, with the cause as a comment.
#[derive(Debug)]
pub struct Report {
    /// The module.
    pub module: Module,
    /// The settings and features that the check was given.
    pub variant: u16,
    /// What the check found.
    pub failure: Failure,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = format!("variant {}, {}", self.variant, self.failure).replace('\n', "\n; ");
        write!(f, "; {cause}\n{}", self.module)
    }
}

/// The variant and the module that `bytes` stand for.
fn case(bytes: &[u8], size: usize) -> (u16, Module) {
    let mut bytes = Unstructured::new(bytes);
    (bytes.arbitrary().unwrap_or(0), generate(&mut bytes, size))
}

fn bytes_of(seed: u64, size: usize) -> Vec<u8> {
    seeded_bytes(seed, 2000 + 150 * size)
}

/// The module that [`run_seed`] checks.
pub fn seeded_module(seed: u64, size: usize) -> Module {
    case(&bytes_of(seed, size), size).1
}

fn run_bytes(bytes: &[u8], size: usize, check: Check) -> Option<Report> {
    let attempt = |size| {
        let (variant, module) = case(bytes, size);
        check(&module, variant).err().map(|failure| Report { module, variant, failure })
    };
    let first = attempt(size)?;
    let mut smaller = (1..size.min(200)).filter_map(attempt);
    let alike = smaller.find(|report| report.failure.stage == first.failure.stage);
    Some(shrink(alike.unwrap_or(first), check))
}

/// Checks one module of about `size` statements, and reports it if it fails.
pub fn run_seed(seed: u64, size: usize, check: Check) -> Option<Report> {
    run_bytes(&bytes_of(seed, size), size, check)
}

/// Checks a module for each seed, and panics with the report of the first that fails.
pub fn run_seeds(seeds: Range<u64>, size: usize, check: Check) {
    for seed in seeds {
        if let Some(report) = run_seed(seed, size, check) {
            panic!("seed {seed} fails at size {size}\n{report}");
        }
    }
}

/// The body of a fuzz target: checks the module that `bytes` stand for, and panics if it fails.
pub fn fuzz(bytes: &[u8], check: Check) {
    if let Some(report) = run_bytes(bytes, 199, check) {
        panic!("{report}");
    }
}
