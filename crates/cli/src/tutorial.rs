//! Runs and compiles tutorial programs.

use std::ffi::OsString;
use std::fmt;
use std::io::{self, ErrorKind, Write as _};
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use inlay_jit::ic::Profile;
use inlay_jit::ir::Module;
use inlay_jit::{Code, Function, SystemMemory};
use inlay_vm_tutorial::{Config, Program, Report};

use crate::emit::{Tooled, Wanted};
use crate::failure::{Failure, Outcome};
use crate::input::Input;
use crate::journal::Journal;
use crate::options::{Common, Emit};
use crate::output;
use crate::stats::{Stats, milliseconds};

const STACK_BYTES: usize = 32 << 20;

#[derive(Args)]
#[command(next_help_heading = "Tutorial programs")]
pub struct TutorialOptions {
    /// Print the last inlining tree, then run again without inlining and compare the times
    #[arg(long, conflicts_with_all = ["interpret", "no_inline"])]
    pub gain: bool,
    /// How many calls, or trips round a loop, make code hot [default: 1000]
    #[arg(long, value_name = "N")]
    threshold: Option<u32>,
    /// Compile on a second thread
    #[arg(long)]
    background: bool,
    /// Make rare events common, which must not change the output
    #[arg(long, value_name = "MODE,...", value_delimiter = ',')]
    stress: Vec<StressMode>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum StressMode {
    /// Fail guards in turn
    Guards,
    /// Collect as often as the VM can
    Collect,
    /// Invalidate the calling code at calls
    Invalidate,
}

pub fn config<'a>(common: &Common, profile: Option<&'a Profile>) -> Config<'a> {
    let Common { engine, inlining, tutorial, .. } = common;
    let mut config = Config::default();
    config.interpret = engine.interpret;
    config.self_check = engine.check;
    config.passes = engine.passes(config.passes);
    config.target = engine.host();
    config.inline = !inlining.no_inline;
    config.profile = profile;
    config.record = inlining.record.is_some();
    config.log = inlining.log.is_some() || inlining.print_inlining || tutorial.gain;
    config.threshold = tutorial.threshold.unwrap_or(config.threshold);
    config.background = tutorial.background;
    config.stress.guards = tutorial.stress.contains(&StressMode::Guards);
    config.stress.collect = tutorial.stress.contains(&StressMode::Collect);
    config.stress.invalidate = tutorial.stress.contains(&StressMode::Invalidate);
    config.stack_bytes = STACK_BYTES;
    config
}

/// A writer that keeps its first error.
struct Stream<W>(W, io::Result<()>);

impl<W: io::Write> fmt::Write for Stream<W> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.1.is_ok() {
            self.1 = self.0.write_all(text.as_bytes());
        }
        self.1.as_ref().copied().map_err(|_| fmt::Error)
    }
}

/// Runs the program on a stack of known size, and times it.
fn execute(
    program: &Program,
    config: &Config<'_>,
    out: &mut (impl fmt::Write + Send),
) -> Outcome<(Report, Duration)> {
    SystemMemory::prepare();
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES + (1 << 20));
        let running = thread.spawn_scoped(scope, || {
            let start = Instant::now();
            (program.run(config, &mut SystemMemory, out), start.elapsed())
        });
        let running = running.map_err(|error| Failure::Input(format!("a thread: {error}")))?;
        Ok(running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

pub fn run(
    input: &Input<'_>,
    program: &Program,
    common: &Common,
    args: &[OsString],
    stats: &mut Stats,
) -> Outcome {
    if common.invoke.is_some() || !args.is_empty() {
        return Err(Failure::Usage("a tutorial program takes no --invoke and no arguments".into()));
    }
    let profile = common.inlining.load()?;
    let mut config = config(common, profile.as_ref());
    config.debugger = common.debug.start()?;
    let mut out = Stream(io::stdout(), Ok(()));
    let (mut report, time) = execute(program, &config, &mut out)?;
    stats.add("run_ms", milliseconds(time));
    let saved = common.inlining.save(|| report.profile.take().ok_or("out of memory"));
    let reported = finish(input, program, common, &report, stats);
    match out.1.and_then(|()| out.0.flush()) {
        // A reader that has gone away is no fault.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => return saved,
        Err(error) => return Err(Failure::Input(format!("standard output: {error}"))),
        Ok(()) => reported.and(saved)?,
    }
    if common.tutorial.gain {
        config.inline = false;
        let (_, without) = execute(program, &config, &mut Stream(io::sink(), Ok(())))?;
        let [with, without] = [time, without].map(|time| time.as_secs_f64() * 1e3);
        let gain = without / with;
        output::note(format_args!(
            "{with:.0} ms with inlining, {without:.0} ms without: {gain:.1} times as fast"
        ));
    }
    Ok(())
}

pub fn compile(
    input: &Input<'_>,
    program: &Program,
    target: impl Tooled,
    common: &Common,
    wanted: Option<Wanted<'_>>,
    stats: &mut Stats,
) -> Outcome<Vec<u8>> {
    let emit = wanted.map(|wanted| wanted.emit);
    if emit == Some(Emit::Code) {
        let cause = "a tutorial program's code holds its VM's addresses, and cannot be stored";
        return Err(Failure::Usage(cause.into()));
    }
    let profile = common.inlining.load()?;
    let mut config = config(common, profile.as_ref());
    let mut module = Module::default();
    let mut built = Program::HELPERS.iter().try_for_each(|name| module.declare(name).map(drop));
    let mut observe = |name: &str, function: &Function, _: &Code| {
        if emit == Some(Emit::Ir) {
            let plain = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let name = format!("m{}.{plain}", module.symbols().len() - Program::HELPERS.len());
            built = built.and_then(|()| {
                let symbol = module.declare(&name)?;
                module.define(symbol, function.try_clone()?)
            });
        }
    };
    let report = program.compile(&config, target, &mut observe);
    finish(input, program, common, &report, stats)?;
    if let Some(failure) = report.failures.first() {
        return Err(input.fault(failure));
    }
    built.map_err(|error| input.fault(error))?;
    match wanted {
        None => Ok(Vec::new()),
        Some(Wanted { emit: Emit::Ir, .. }) => Ok(module.to_string().into()),
        Some(wanted) => {
            config.passes.keep_snapshots = wanted.emit == Emit::Html;
            let functions = program.inspect(&config, target).map_err(|cause| input.fault(cause))?;
            wanted.render(target, input, functions, program)
        }
    }
}

/// Passes on a report's figures, logs and error.
fn finish(
    input: &Input<'_>,
    program: &Program,
    common: &Common,
    report: &Report,
    stats: &mut Stats,
) -> Outcome {
    let figures = report.stats;
    stats.add("compile_ms", milliseconds(figures.compile_time));
    for (key, count) in [
        ("code_bytes", figures.code_bytes),
        ("metadata_bytes", figures.metadata_bytes),
        ("bytecode_bytes", figures.bytecode_bytes),
        ("methods", figures.methods),
        ("compiled", figures.compiled),
        ("failed", report.failures.len()),
        ("inlined", figures.inlined),
        ("deopts", figures.deopts),
        ("invalidations", figures.invalidations),
        ("freed", figures.freed),
        ("osr_entries", figures.osr_entries),
        ("collections", figures.collections),
        ("rebuilt", figures.rebuilt),
    ] {
        stats.add(key, count);
    }
    let mut journal = Journal::new(&common.inlining);
    report.logs.iter().for_each(|log| journal.add(log, program));
    let written = journal.finish();
    if let Some(last) = report.logs.last().filter(|_| common.tutorial.gain) {
        output::note(last.tree(program));
    }
    let Some(error) = &report.error else { return written };
    let import = error.module.and_then(|module| common.modules.imports.get(module));
    Err(Failure::in_text(import.map_or(input.path, |path| path), error))
}
