//! Checks seeded modules, and prints each one that fails: `seeds COUNT [FIRST [SIZE]]`.

use std::collections::HashSet;
use std::process::ExitCode;
use std::sync::Mutex;

use inlay_testkit::{check, run_seed};

fn main() -> ExitCode {
    let numbers: Result<Vec<u64>, _> = std::env::args().skip(1).map(|arg| arg.parse()).collect();
    let (count, first, size) = match numbers.as_deref() {
        Ok(&[count]) => (count, 0, 60),
        Ok(&[count, first]) => (count, first, 60),
        Ok(&[count, first, size]) => (count, first, size as usize),
        _ => {
            eprintln!("usage: seeds COUNT [FIRST [SIZE]]");
            return ExitCode::from(2);
        }
    };

    // Shrinking repeats a panic many times.
    let (show, seen) = (std::panic::take_hook(), Mutex::new(HashSet::new()));
    std::panic::set_hook(Box::new(move |info| {
        if seen.lock().is_ok_and(|mut seen| seen.insert(info.location().map(|at| at.to_string()))) {
            show(info);
        }
    }));

    let mut failed = 0;
    for seed in first..first.saturating_add(count) {
        if let Some(report) = run_seed(seed, size, check::all) {
            println!("; seed {seed}\n{report}");
            failed += 1;
        }
    }
    eprintln!("{failed} of {count} seeds failed");
    ExitCode::from(u8::from(failed > 0))
}
