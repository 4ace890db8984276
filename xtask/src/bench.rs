//! Takes the measurements of `cargo xtask bench`. `docs/benchmarks.md` states the method.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use object::{Object, ObjectSection};
use serde_json::Value;

use crate::corpus::{self, Program, same_output};
use crate::inlay::{BOUNDS, Inlay};
use crate::report::{self, Figures, Row};
use crate::shell::{self, Printed, Run, announce};
use crate::{chart, dispatch, workspace};

/// A module with one empty function. Compiling it shows what a process needs anyway.
const SMALLEST_MODULE: &[u8] =
    b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x02\x01\0\x0a\x04\x01\x02\0\x0b";

const GNU_TIME: &str = "/usr/bin/time";

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Options {
    #[command(subcommand)]
    other: Option<Other>,
    /// How memory accesses are checked; give both for two reports
    #[arg(long, value_parser = BOUNDS, value_delimiter = ',', default_value = "guard")]
    bounds: Vec<String>,
    /// How many times to run each program; the best time counts
    #[arg(long, default_value = "5")]
    runs: NonZeroU32,
    /// Measure only dispatch in the tutorial VM, which otherwise follows the whole corpus
    #[arg(long, conflicts_with = "programs")]
    dispatch: bool,
    /// Also draw the first report's ratios, as SVG
    #[arg(long, value_name = "FILE", conflicts_with = "dispatch")]
    chart: Option<PathBuf>,
    /// Programs of the corpus, `npm` for its large modules, or paths of other WASI commands [default: the whole corpus]
    #[arg(value_name = "NAME|FILE.wasm")]
    programs: Vec<String>,
}

#[derive(clap::Subcommand)]
enum Other {
    /// Measure the size of AArch64 code and count its instructions, beside Cranelift's
    Aarch64(crate::aarch64::Options),
    /// Measure the builder and the C API on small functions, beside Cranelift's builder
    Builder(crate::builder::Options),
    /// Measure the Java VM beside HotSpot's two compilers
    Java(crate::java::Options),
    /// Measure what each optimisation gains, and what it costs to compile
    Passes(crate::passes::Options),
    /// Measure how fast text profiles are read, and how much warm-up they save
    Profiles(crate::profiles::Options),
    /// Measure what each mitigation, the kernel preset and fuel cost
    Hardening(crate::hardening::Options),
    /// Measure how the time and memory of compiling grow with the size of one function
    #[command(disable_help_flag = true)]
    Scale {
        /// Its options and shapes, which `--help` lists
        #[arg(allow_hyphen_values = true)]
        args: Vec<String>,
    },
}

/// `cargo xtask bench`.
pub fn run(options: &Options) -> Result<()> {
    match &options.other {
        Some(Other::Aarch64(options)) => return crate::aarch64::bench(options),
        Some(Other::Builder(options)) => return crate::builder::bench(options),
        Some(Other::Java(options)) => return crate::java::bench(options),
        Some(Other::Profiles(options)) => return crate::profiles::bench(options),
        Some(Other::Hardening(options)) => return crate::hardening::bench(options),
        Some(Other::Passes(options)) => return crate::passes::bench(options),
        Some(Other::Scale { args }) => {
            return workspace::cargo("run --release --package inlay-scale --").args(args).run();
        }
        None => {}
    }
    if options.dispatch {
        return dispatch::run(&Inlay::release()?, options.runs.get());
    }
    let programs = corpus::programs(&options.programs)?;
    shell::require(&[(GNU_TIME, "time")])?;
    let (python, version) = install_wasmtime()?;
    let inlay = Inlay::release()?;
    let scratch = workspace::target_dir()?.join("bench");
    fs::create_dir_all(&scratch)?;

    for bounds in &options.bounds {
        let engines = Engines { inlay: &inlay, python: &python, bounds, scratch: &scratch };
        announce(format!("measuring size and memory with --bounds {bounds}"));
        let mut rows = engines.measure_sizes(&programs)?;
        // Rounds go across all programs and engines, so a slow spell cannot hit just one of them.
        for round in 1..=options.runs.get() {
            announce(format!("round {round} of {}", options.runs));
            for (program, row) in programs.iter().zip(&mut rows) {
                engines.measure_times(program, row)?;
            }
        }
        println!(
            "\nInlay beside Cranelift (Wasmtime {version}) on {}: --bounds {bounds}, best of {}.",
            inlay.arch, options.runs
        );
        if let Some(path) = options.chart.as_ref().filter(|_| *bounds == options.bounds[0]) {
            let is_real = |row: &&Row| !corpus::TABLE_PROGRAMS.contains(&&*row.name);
            chart::save(path, &Vec::from_iter(rows.iter().filter(is_real)))?;
        }
        print!("{}", report::render(rows));
    }

    announce("measuring deoptimisation, stack walks and the code cache");
    println!("\nThe runtime on {}.\n", inlay.arch);
    let example = "run --quiet --release --package inlay-runtime --example speculation";
    print!("{}", workspace::cargo(example).read()?.stdout);
    if options.programs.is_empty() {
        dispatch::run(&inlay, options.runs.get())?;
    }
    Ok(())
}

/// Brings Wasmtime up to date in a Python environment of its own, and returns the interpreter
/// and the version.
pub fn install_wasmtime() -> Result<(PathBuf, String)> {
    let dir = shell::cache("wasmtime")?;
    let _lock = shell::lock(&dir)?;
    let python = dir.join("bin/python");
    let pip = || {
        let mut command = Command::new(&python);
        command.args(["-m", "pip", "--quiet"]);
        command
    };
    announce(format!("installing with pip: the newest wasmtime, in {}", dir.display()));
    if pip().arg("--version").read().is_err() {
        if Command::new("python3").args(["-c", "import ensurepip"]).read().is_err() {
            shell::install(&["python3-venv"])?;
        }
        Command::new("python3").args(["-m", "venv", "--clear"]).arg(&dir).run()?;
    }
    pip().args(["install", "--upgrade", "wasmtime"]).run()?;
    let version = "import importlib.metadata as m; print(m.version('wasmtime'), end='')";
    let version = Command::new(&python).args(["-c", version]).read()?.stdout;
    Ok((python, version))
}

struct Engines<'a> {
    inlay: &'a Inlay,
    python: &'a Path,
    bounds: &'a str,
    scratch: &'a Path,
}

impl Engines<'_> {
    fn inlay(&self, action: &str, wasm: &Path) -> Command {
        let mut command = self.inlay.command(action, self.bounds);
        command.arg(wasm).arg("--stats");
        command
    }

    /// Where a program's profile is kept. Two programs may have one name.
    fn profile(&self, program: &Program) -> PathBuf {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&program.wasm);
        self.scratch.join(format!("{}-{hash:016x}.profile", program.name))
    }

    fn profiled(&self, action: &str, program: &Program) -> Command {
        let mut command = self.inlay(action, &program.wasm);
        command.arg("--profile").arg(self.profile(program));
        command
    }

    fn cranelift(&self, action: &str, wasm: &Path) -> Command {
        let mut command = Command::new(self.python);
        command.arg(workspace::root().join("bench/cranelift.py"));
        command.args([action, "--bounds", self.bounds]).arg(wasm);
        command
    }

    /// Records each profile, and takes the figures that do not vary from run to run.
    fn measure_sizes(&self, programs: &[Program]) -> Result<Vec<Row>> {
        let (smallest, object) = (self.scratch.join("smallest.wasm"), self.scratch.join("peer.o"));
        fs::write(&smallest, SMALLEST_MODULE)?;
        let peaks = |wasm| -> Result<_> {
            let [inlay, cranelift] = [self.inlay("compile", wasm), self.cranelift("compile", wasm)];
            Ok([peak_bytes(&inlay)?, peak_bytes(&cranelift)?])
        };
        let floors = peaks(&smallest)?;

        let mut rows = Vec::new();
        for program in programs {
            let stats = Stats::of(&self.inlay("compile", &program.wasm).read()?)?;
            self.cranelift("compile", &program.wasm).arg("--object").arg(&object).read()?;
            let peaks = peaks(&program.wasm)?;
            let profiled = program.runs.then(|| {
                self.inlay("run", &program.wasm)
                    .arg("--record")
                    .arg(self.profile(program))
                    .read()?;
                Stats::of(&self.profiled("compile", program).read()?)?.number("code_bytes")
            });
            let figures = |engine: usize, code_bytes| Figures {
                code_bytes: Some(code_bytes),
                peak_bytes: Some((peaks[engine] - floors[engine]).max(0.0)),
                ..Figures::default()
            };
            let native = program.native();
            let native_bytes = native.exists().then(|| text_bytes(&native)).transpose()?;
            rows.push(Row {
                name: program.name.clone(),
                bytecode_bytes: stats.number("bytecode_bytes")?,
                inlay: figures(0, stats.number("code_bytes")?),
                profiled: Figures { code_bytes: profiled.transpose()?, ..Figures::default() },
                two_threads: Figures::default(),
                cranelift: figures(1, text_bytes(&object)?),
                native: Figures { code_bytes: native_bytes, ..Figures::default() },
                stages_ms: Vec::new(),
            });
        }
        Ok(rows)
    }

    /// Runs a program once under each engine, and keeps whatever times are the best so far.
    fn measure_times(&self, program: &Program, row: &mut Row) -> Result<()> {
        let time = |mut command: Command, figures: &mut Figures| -> Result<_> {
            let printed = command.read()?;
            let stats = Stats::of(&printed)?;
            keep_least(&mut figures.compile_ms, stats.number("compile_ms")?);
            if program.runs {
                keep_least(&mut figures.run_ms, stats.number("run_ms")?);
            }
            Ok(printed.stdout)
        };
        let action = if program.runs { "run" } else { "compile" };
        let inlay = time(self.inlay(action, &program.wasm), &mut row.inlay)?;
        let cranelift = time(self.cranelift(action, &program.wasm), &mut row.cranelift)?;
        same_output(&program.name, ("Inlay", &inlay), ("Cranelift", &cranelift))?;
        let mut command = self.inlay(action, &program.wasm);
        command.args(["--threads", "2"]);
        let parallel = time(command, &mut row.two_threads)?;
        same_output(&program.name, ("Inlay", &inlay), ("Inlay on two threads", &parallel))?;
        if program.runs {
            let profiled = time(self.profiled("run", program), &mut row.profiled)?;
            same_output(&program.name, ("Inlay", &inlay), ("Inlay with a profile", &profiled))?;
        }
        if program.native().exists() {
            let start = Instant::now();
            let native = Command::new(program.native()).read()?.stdout;
            keep_least(&mut row.native.run_ms, start.elapsed().as_secs_f64() * 1e3);
            same_output(&program.name, ("Inlay", &inlay), ("native code", &native))?;
        }

        let printed = self.inlay("compile", &program.wasm).arg("--time-stages").read()?;
        let stages = Stats::of(&printed)?.stages()?;
        let total = |stages: &[(String, f64)]| stages.iter().map(|stage| stage.1).sum::<f64>();
        if row.stages_ms.is_empty() || total(&stages) < total(&row.stages_ms) {
            row.stages_ms = stages;
        }
        Ok(())
    }
}

fn keep_least(best: &mut Option<f64>, value: f64) {
    *best = Some(best.map_or(value, |best| best.min(value)));
}

/// The peak resident memory of a command. A process starts with the peak of the one that spawned
/// it, so the parent has to be as small as GNU time.
fn peak_bytes(command: &Command) -> Result<f64> {
    let mut timed = Command::new(GNU_TIME);
    timed.args(["--format", "\n%M"]).arg(command.get_program()).args(command.get_args());
    let kibibytes: f64 = last_line(&timed.read()?).parse().context("time printed no peak")?;
    Ok(kibibytes * 1024.0)
}

/// The size of an ELF file's `.text`, without the zeros that pad it to a page.
pub fn text_bytes(path: &Path) -> Result<f64> {
    let read = || -> Result<_> {
        let bytes = fs::read(path)?;
        let file = object::File::parse(&*bytes)?;
        let text = file.section_by_name(".text").context("there is no .text")?.data()?;
        Ok(text.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1) as f64)
    };
    read().with_context(|| format!("cannot measure the code of {}", path.display()))
}

fn last_line(printed: &Printed) -> &str {
    printed.stderr.lines().next_back().unwrap_or_default()
}

/// The JSON object that ends an engine's standard error.
pub struct Stats(Value);

impl Stats {
    pub fn of(printed: &Printed) -> Result<Self> {
        let line = last_line(printed);
        serde_json::from_str(line).map(Self).with_context(|| format!("not statistics: {line:?}"))
    }

    pub fn number(&self, key: &str) -> Result<f64> {
        self.0[key].as_f64().with_context(|| format!("no number `{key}` in {}", self.0))
    }

    fn stages(&self) -> Result<Vec<(String, f64)>> {
        let stages = self.0["stages_ms"].as_object().and_then(|stages| {
            stages.iter().map(|(name, ms)| Some((name.clone(), ms.as_f64()?))).collect()
        });
        stages.with_context(|| format!("no times of stages in {}", self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistics_are_the_last_line_and_keep_the_order_of_stages() {
        let stderr =
            "noise\n{\"run_ms\": 2, \"stages_ms\": {\"parse\": 1.5, \"emit\": 3}}\n".into();
        let stats = Stats::of(&Printed { stdout: String::new(), stderr }).unwrap();
        assert_eq!(stats.number("run_ms").unwrap(), 2.0);
        assert!(stats.number("compile_ms").is_err());
        assert_eq!(stats.stages().unwrap(), [("parse".into(), 1.5), ("emit".into(), 3.0)]);
    }
}
