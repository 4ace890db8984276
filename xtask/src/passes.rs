//! Measures what each optimisation gains and costs. `docs/optimisations.md` states the method.

use std::num::NonZeroU32;
use std::process::Command;

use anyhow::Result;

use crate::bench::Stats;
use crate::corpus::{self, LIBRARIES};
use crate::inlay::Inlay;
use crate::java::{self, Jdk, LOOPS};
use crate::report::{Column, geometric_mean, table};
use crate::shell::{Run, announce};

/// Several passes can remove one check, so each is measured on top of those before it.
const JAVA: &str = "dead-stores selects objects ranges rotate hoist peel split predicate unroll";
const WASM: &str = "bounds hoist split dead-stores selects ranges rotate peel unroll";

#[derive(clap::Args)]
pub struct Options {
    /// How many processes to start for each program and setting; the best counts
    #[arg(long, default_value = "3")]
    runs: NonZeroU32,
    /// How much CPU time each Java process gets, in tenths of a second
    #[arg(long, default_value = "8")]
    batches: NonZeroU32,
    /// Measure WebAssembly with explicit bounds checks, and not the Java loops
    #[arg(long)]
    wasm: bool,
}

/// The best time to run, and to compile one byte, of each program.
type Times = Vec<[f64; 2]>;

/// `cargo xtask bench passes`.
pub fn bench(options: &Options) -> Result<()> {
    let inlay = Inlay::release()?;
    if options.wasm {
        let programs = corpus::programs(&LIBRARIES.map(String::from))?;
        let names: Vec<_> = programs.iter().map(|it| it.name.clone()).collect();
        return compare(options, WASM, &names, |program, switches| {
            let mut command = inlay.command("run", "explicit");
            let stats = Stats::of(
                &command.args(switches).arg("--stats").arg(&programs[program].wasm).read()?,
            )?;
            Ok([stats.number("run_ms")?, stats.number("compile_ms")?])
        });
    }
    let jdk = Jdk::prepare()?;
    let (class_path, mut names) = java::build(&jdk)?;
    names.retain(|name| LOOPS.iter().any(|it| it.0 == java::program_of(name)));
    compare(options, JAVA, &names, |program, switches| {
        let mut command: Command = inlay.start("java");
        command.envs(jdk.variables()).args(switches).args(["--stats", "-cp", &class_path]);
        let (_, run_ms, speed) =
            java::measure(command.args(names[program].split(' ')), options.batches)?;
        Ok([run_ms, speed.recip()])
    })
}

/// Times each program with no optimisation, and then with one more of `passes` at a time.
fn compare(
    options: &Options,
    passes: &str,
    names: &[String],
    time: impl Fn(usize, &[&str]) -> Result<[f64; 2]>,
) -> Result<()> {
    let mut passes: Vec<_> = passes.split(' ').collect();
    let first = |count| {
        let enabled = passes[..count].iter().flat_map(|&pass| ["--enable", pass]);
        enabled.chain(["--disable", "all"]).collect::<Vec<_>>()
    };
    let settings: Vec<_> = (0..=passes.len()).map(first).collect();
    let mut best: Vec<Times> = vec![vec![[f64::INFINITY; 2]; names.len()]; settings.len()];
    for round in 1..=options.runs.get() {
        announce(format!("round {round} of {}", options.runs));
        for program in 0..names.len() {
            for (switches, best) in settings.iter().zip(&mut best) {
                let [run, compile] = time(program, switches)?;
                best[program] = [best[program][0].min(run), best[program][1].min(compile)];
            }
        }
    }

    let last = passes.len();
    passes.push("all together");
    let ratios = |pass: usize, figure: usize| {
        let (before, after) = if pass == last { (0, last) } else { (pass, pass + 1) };
        best[before]
            .iter()
            .zip(&best[after])
            .map(move |(without, with)| without[figure] / with[figure])
    };
    let mean = |pass, figure| geometric_mean(ratios(pass, figure)).unwrap_or(f64::NAN);
    let rows: Vec<_> = (0..passes.len()).collect();
    let percent = |title, ratio: &dyn Fn(usize) -> f64| {
        Column::new(title, &rows, |&pass| Some(100.0 * (ratio(pass) - 1.0)))
    };
    let columns = [
        percent("Mean speed-up, %", &|pass| mean(pass, 0)),
        percent("Best speed-up, %", &|pass| ratios(pass, 0).fold(0.0, f64::max)),
        percent("Compile time, %", &|pass| mean(pass, 1).recip()),
    ];
    print!("{}", table("Pass", &passes, &columns.each_ref()));
    Ok(())
}
