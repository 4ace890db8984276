//! Runs a check on generated modules, and reports the smallest failure that it can find.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use inlay_ir::Module;

use crate::check::{Check, Failure};
use crate::shrink::{Cuts, shrink};
use crate::{Dice, generate, seeded_bytes};

/// How long to shrink a module, since each try at a huge or endless one is slow.
const PATIENCE: Duration = Duration::from_secs(20);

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

impl Report {
    /// The same failure, in the smallest module that can be found in that time.
    pub fn shrunk(self, check: Check, patience: Duration) -> Self {
        let Self { module, variant, mut failure } = self;
        // A check that compares outcomes would blame the compiler for a module that broke the contract.
        let cuts = if failure.stage.starts_with("compiling") { Cuts::Any } else { Cuts::Harmless };
        let module = shrink(module, cuts, patience, |module| {
            let found = check(module, variant).err().filter(|it| it.stage == failure.stage);
            found.map(|found| failure = found).is_some()
        });
        Self { module, variant, failure }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = format!("variant {}, {}", self.variant, self.failure).replace('\n', "\n; ");
        write!(f, "; {cause}\n{}", self.module)
    }
}

/// A generator of modules of about the given size.
pub type Generator = fn(&mut Dice<'_>, usize) -> Module;

/// The variant and the module that `bytes` stand for.
fn case(bytes: &[u8], size: usize, generate: Generator) -> (u16, Module) {
    let mut dice = Dice::new(bytes);
    (dice.any(), generate(&mut dice, size))
}

fn bytes_of(seed: u64, size: usize) -> Vec<u8> {
    seeded_bytes(seed, 2000 + 150 * size)
}

/// The module that [`run_seed`] checks.
pub fn seeded_module(seed: u64, size: usize) -> Module {
    case(&bytes_of(seed, size), size, generate).1
}

/// Checks the module that `bytes` stand for, and gives it back if it passes.
pub fn run_bytes(
    bytes: &[u8],
    (size, generate): (usize, Generator),
    check: Check,
) -> Result<Module, Box<Report>> {
    let attempt = |size| {
        let (variant, module) = case(bytes, size, generate);
        match check(&module, variant) {
            Ok(()) => Ok(module),
            Err(failure) => Err(Box::new(Report { module, variant, failure })),
        }
    };
    attempt(size).map_err(|first| {
        let mut smaller = (1..size.min(200)).filter_map(|size| attempt(size).err());
        let alike = smaller.find(|report| report.failure.stage == first.failure.stage);
        Box::new(alike.unwrap_or(first).shrunk(check, PATIENCE))
    })
}

/// Checks one module of about `size` statements, and reports it if it fails.
pub fn run_seed(seed: u64, size: usize, check: Check) -> Option<Report> {
    run_bytes(&bytes_of(seed, size), (size, generate), check).err().map(|report| *report)
}

/// Checks a module for each seed, and panics with the report of the first that fails.
pub fn run_seeds(seeds: Range<u64>, size: usize, check: Check) {
    for seed in seeds {
        if let Some(report) = run_seed(seed, size, check) {
            panic!("seed {seed} fails at size {size}\n{report}");
        }
    }
}
