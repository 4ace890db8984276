//! Audits the corpus's code, and measures what each mitigation costs.

use std::num::NonZeroU32;

use anyhow::Result;

use crate::bench::Stats;
use crate::corpus::{self, Program, same_output};
use crate::inlay::Inlay;
use crate::report::geometric_mean;
use crate::shell::{Run, announce};

/// The corpus has floats, so it cannot do without vector registers.
pub const PRESET: &str = "--preset kernel --allow-floats";

/// Each row's options. The first is what the others are compared with.
const ROWS: [&str; 9] = [
    "",
    "--harden strict-align",
    "--harden landing-pads",
    "--harden sign-returns",
    "--harden retpolines",
    "--harden blinding",
    "--harden confine",
    PRESET,
    "--fuel 1000000000000000",
];

const FIGURES: [&str; 3] = ["run_ms", "code_bytes", "compile_ms"];

#[derive(clap::Args)]
pub struct Options {
    /// How many times to run each program; the best time counts
    #[arg(long, default_value = "3")]
    runs: NonZeroU32,
    /// Programs of the corpus, or paths of other WASI commands
    #[arg(value_name = "NAME|FILE.wasm", default_values = corpus::LIBRARIES)]
    programs: Vec<String>,
}

/// `cargo xtask bench hardening`.
pub fn bench(options: &Options) -> Result<()> {
    let (programs, inlay) = (corpus::programs(&options.programs)?, Inlay::release()?);
    let mut best = vec![[[f64::MAX; FIGURES.len()]; ROWS.len()]; programs.len()];
    for round in 1..=options.runs.get() {
        announce(format!("round {round} of {}", options.runs));
        for (program, rows) in programs.iter().zip(&mut best) {
            let mut first = None;
            for (row, figures) in ROWS.iter().zip(rows) {
                let mut command = inlay.command("run", "explicit");
                let printed = command
                    .arg(&program.wasm)
                    .arg("--stats")
                    .args(row.split_whitespace())
                    .read()?;
                let plain = first.get_or_insert_with(|| printed.stdout.clone());
                same_output(&program.name, (row, &printed.stdout), ("no hardening", plain))?;
                let stats = Stats::of(&printed)?;
                for (key, figure) in FIGURES.iter().zip(figures) {
                    *figure = figure.min(stats.number(key)?);
                }
            }
        }
    }
    println!(
        "\nOver --bounds explicit on {}: geometric means, best of {}.\n",
        inlay.arch, options.runs
    );
    println!(
        "| Options | Run time | Worst run time | Code size | Compile time |\n|---|--:|--:|--:|--:|"
    );
    for (index, row) in ROWS.iter().enumerate().skip(1) {
        let ratios =
            |figure: usize| best.iter().map(move |rows| rows[index][figure] / rows[0][figure]);
        let [run, size, compile] =
            [0, 1, 2].map(|figure| geometric_mean(ratios(figure)).unwrap_or(f64::NAN));
        let worst = ratios(0).fold(0.0, f64::max);
        println!("| `{row}` | {run:.2}x | {worst:.2}x | {size:.2}x | {compile:.2}x |");
    }
    Ok(())
}

/// Audits each program for both targets: plain, with jump tables and pads, and under the preset.
pub fn audit(inlay: &Inlay, programs: &[Program]) -> Result<()> {
    for program in programs {
        for target in ["x86_64", "aarch64"] {
            for options in ["", "--harden landing-pads,confine", PRESET] {
                let mut command = inlay.start("audit");
                command
                    .arg(&program.wasm)
                    .args(["--target", target])
                    .args(options.split_whitespace());
                eprint!("{} {target} {options}: {}", program.name, command.read()?.stdout);
            }
        }
    }
    Ok(())
}
