//! Measures what inlining gains in the tutorial VM. `docs/benchmarks.md` states the method.

use anyhow::Result;

use crate::bench::Stats;
use crate::corpus::same_output;
use crate::inlay::Inlay;
use crate::shell::{Run, announce};
use crate::workspace;

const PROGRAMS: [&str; 7] =
    ["receivers1", "receivers2", "receivers3", "receivers4", "dispatchers", "foreach", "shapes"];

/// Prints a table, with the best of `runs` for each time.
pub fn run(inlay: &Inlay, runs: u32) -> Result<()> {
    announce("measuring dispatch in the tutorial VM");
    println!("\nThe tutorial VM on {}, best of {runs}.\n", inlay.arch);
    println!("| Program | Inlined, ms | Not inlined, ms | Gain | Code, bytes | Metadata / code |");
    println!("|---|--:|--:|--:|--:|--:|");
    for name in PROGRAMS {
        let file = workspace::root().join(format!("crates/vm-tutorial/programs/{name}.tut"));
        let run = |options: &[&str]| inlay.start("run").arg(&file).args(options).read();
        let (mut with, mut without, mut code, mut metadata) = (f64::MAX, f64::MAX, 0.0, 0.0);
        for _ in 0..runs {
            let (inlined, called) = (run(&["--stats"])?, run(&["--stats", "--no-inline"])?);
            same_output(name, ("inlining", &inlined.stdout), ("no inlining", &called.stdout))?;
            let stats = Stats::of(&inlined)?;
            with = with.min(stats.number("run_ms")?);
            without = without.min(Stats::of(&called)?.number("run_ms")?);
            (code, metadata) = (stats.number("code_bytes")?, stats.number("metadata_bytes")?);
        }
        let (gain, share) = (without / with, metadata / code);
        println!("| {name} | {with:.0} | {without:.0} | {gain:.1}x | {code} | {share:.2} |");
    }
    Ok(())
}
