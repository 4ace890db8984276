//! Runs the stages' checks without a fuzzer, and reduces failing IR. `cargo xtask` drives it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use inlay_jit::ir::Module;
use inlay_jit::{Limits, text};
use inlay_stages::{STAGES, Seen, Stage, compile};
use inlay_testkit::check::{self, Check};
use inlay_testkit::shrink::{Cuts, shrink};
use inlay_testkit::{Report, interpret, seeded_bytes};

/// How many choices of settings and features are tried, in search of one that fails.
const VARIANTS: u16 = 64;

#[derive(Parser)]
enum Task {
    /// Print each stage, and the size of its largest inputs
    List,
    /// Write seeded inputs for a stage, from which a fuzzer can start
    Seed { stage: String, dir: PathBuf },
    /// Check files, and the files in folders
    Replay {
        stage: String,
        #[arg(required = true)]
        paths: Vec<PathBuf>,
    },
    /// Print the smallest IR that still fails as the file does
    Reduce {
        file: PathBuf,
        /// The settings and features under which it fails [default: the first that do]
        #[arg(long)]
        variant: Option<u16>,
        /// How long to try
        #[arg(long, default_value_t = 300)]
        seconds: u64,
        /// A command that succeeds if the file after its arguments still shows the fault
        /// [default: Inlay's own checks]
        #[arg(last = true)]
        command: Vec<OsString>,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::List => STAGES.iter().for_each(|stage| println!("{} {}", stage.name, stage.bytes)),
        Task::Seed { stage, dir } => {
            let most = find(&stage)?.bytes;
            fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
            for seed in 0..64 {
                let bytes = seeded_bytes(seed, most >> (seed % 4));
                fs::write(dir.join(format!("seed-{seed}")), bytes)?;
            }
        }
        Task::Replay { stage, paths } => {
            let (stage, mut seen) = (find(&stage)?, Seen::default());
            paths.iter().try_for_each(|path| replay(stage, path, &mut seen))?;
            eprintln!("{seen:?}");
        }
        Task::Reduce { file, variant, seconds, command } => {
            let name = file.display();
            let source =
                fs::read_to_string(&file).with_context(|| format!("cannot read {name}"))?;
            let module = text::parse(&source, &Limits::default());
            let module = module.map_err(|error| anyhow::anyhow!("{name}:{error}"))?;
            let patience = Duration::from_secs(seconds);
            match command.split_first() {
                Some(command) => print!("{}", reduce_by_command(module, command, patience)?),
                None => print!("{}", reduce_by_checks(module, variant, patience)?),
            }
        }
    }
    Ok(())
}

fn find(name: &str) -> Result<&'static Stage> {
    let names = || Vec::from_iter(STAGES.iter().map(|stage| stage.name)).join(", ");
    let found = STAGES.iter().find(|stage| stage.name == name);
    found.with_context(|| format!("there is no stage `{name}`; the stages are {}", names()))
}

fn replay(stage: &Stage, path: &Path, seen: &mut Seen) -> Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| replay(stage, &entry?.path(), seen));
    }
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let check = std::panic::AssertUnwindSafe(|| (stage.check)(&bytes, seen));
    ensure!(std::panic::catch_unwind(check).is_ok(), "{} fails", path.display());
    Ok(())
}

fn reduce_by_checks(module: Module, variant: Option<u16>, patience: Duration) -> Result<Report> {
    // Each try may panic, and the report says how.
    std::panic::set_hook(Box::new(|_| ()));
    let can_run = check::stage("", || interpret(&module).map_err(|it| it.to_string())).is_ok();
    let checks: &[Check] = if can_run {
        &[compile::both_forms, check::all, check::host_code]
    } else {
        &[compile::both_forms]
    };
    let spread = (0..VARIANTS).map(|n| n.wrapping_mul(0x9e37));
    for variant in variant.map_or(spread.collect(), |variant| vec![variant]) {
        for &check in checks {
            if let Err(failure) = check(&module, variant) {
                return Ok(Report { module, variant, failure }.shrunk(check, patience));
            }
        }
    }
    bail!("the file passes Inlay's checks; after `--`, give a command that recognises the fault")
}

fn reduce_by_command(
    module: Module,
    (program, args): (&OsString, &[OsString]),
    patience: Duration,
) -> Result<Module> {
    let dir = tempfile::tempdir()?;
    let path = dir.path().join("reduced.ir");
    let shows_fault = |module: &Module| -> Result<bool> {
        fs::write(&path, module.to_string())?;
        let mut command = Command::new(program);
        command.args(args).arg(&path).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(command.status().with_context(|| format!("cannot start {program:?}"))?.success())
    };
    ensure!(
        shows_fault(&module)?,
        "the command fails on the whole file, but must succeed if it sees the fault"
    );
    Ok(shrink(module, Cuts::Any, patience, |module| shows_fault(module).unwrap_or(false)))
}
