//! `cargo xtask`: the project's tests and benchmarks, with the set-up that they need.

#![forbid(unsafe_code)]

mod aarch64;
mod bench;
mod boot;
mod builder;
mod capi;
mod chart;
mod check;
mod corpus;
mod coverage;
mod cross;
mod dispatch;
mod fuzz;
mod hardening;
mod hosts;
mod inlay;
mod java;
mod package;
mod passes;
mod profiles;
mod qemu;
mod report;
mod shell;
mod size;
mod workspace;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

/// Inlay's tests and benchmarks. Each command installs what it lacks, and says so.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Check formatting and lints, test on both architectures, and boot
    Test,
    /// Boot Inlay on bare metal and under UEFI, on both architectures
    Boot,
    /// Build and run the C programs, hosted and freestanding
    Capi,
    /// Measure the code, stack and heap that Inlay needs, and hold them to their limits
    Size {
        /// The programs of the corpus to compile beside the tutorial's [default: all]
        names: Vec<String>,
    },
    /// Run WebAssembly specification scripts on both architectures, in both bounds modes
    Spec {
        /// The folder of `.wast` files
        dir: PathBuf,
    },
    /// Build the corpus, check its checksums as `spec` does its scripts, audit its code, and compile it on a small stack
    Corpus {
        /// The programs to take [default: all]
        names: Vec<String>,
    },
    /// Package the last commit, and embed and install it from outside the checkout
    Package,
    /// Run each fuzz target for a while
    Fuzz(fuzz::Options),
    /// Print the smallest IR that still fails as a file does
    #[command(disable_help_flag = true)]
    Reduce {
        /// The file and the options, which `--help` lists
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Measure Inlay beside Cranelift and native code, or with `java` beside HotSpot
    Bench(bench::Options),
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Test => check::test(),
        Task::Boot => boot::run(),
        Task::Capi => capi::run(),
        Task::Size { names } => size::run(&names),
        Task::Spec { dir } => check::spec(&dir),
        Task::Corpus { names } => check::corpus(&names),
        Task::Package => package::run(),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Reduce { args } => fuzz::reduce(&args),
        Task::Bench(options) => bench::run(&options),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
