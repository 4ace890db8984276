//! `cargo xtask fuzz` and `cargo xtask reduce`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::check::Steps;
use crate::coverage;
use crate::cross::{Cross, EMULATED};
use crate::shell::{self, Run, announce};
use crate::workspace::{self, cargo};

/// Builds the program that runs the same checks without a fuzzer.
pub const BUILD_STAGES: &str = "build --package inlay-stages --bin stages";
/// Stable Rust has no sanitisers. Debug assertions are part of the oracles.
const FUZZ_BUILD: [&str; 4] = ["--sanitizer", "none", "--release", "--debug-assertions"];

/// What to fuzz, and what to do with the inputs afterwards.
#[derive(clap::Args)]
pub struct Options {
    /// The targets to take [default: all]
    targets: Vec<String>,
    /// How long to run each; 0 runs only the steps below
    #[arg(long, default_value_t = 60)]
    seconds: u32,
    /// Afterwards, run each target's inputs on the other architecture, under QEMU
    #[arg(long)]
    emulated: bool,
    /// Afterwards, measure which lines of the library the inputs reach
    #[arg(long)]
    coverage: bool,
}

/// A fuzz target.
pub struct Target {
    pub name: String,
    most_bytes: String,
    /// Where the fuzzer keeps the inputs that reached something new.
    pub corpus: PathBuf,
}

impl Target {
    /// Has `stages` check every input that was kept.
    pub fn replay(&self, stages: &mut Command) -> Result<()> {
        stages.args(["replay", &self.name]).arg(&self.corpus).run()
    }
}

/// `cargo xtask fuzz`.
pub fn run(options: &Options) -> Result<()> {
    let (stages, mut steps) = (build_stages()?, Steps::default());
    let targets = targets(&stages, &options.targets)?;
    for Target { name, corpus, .. } in &targets {
        Command::new(&stages).args(["seed", name]).arg(corpus).run()?;
    }
    if options.seconds > 0 {
        let cargo_fuzz = cargo_fuzz()?;
        for Target { name, most_bytes, .. } in &targets {
            steps.run(&format!("fuzzing {name}"), || {
                let mut command = Command::new(&cargo_fuzz);
                command
                    .current_dir(workspace::root())
                    .arg("run")
                    .args(FUZZ_BUILD)
                    .args([name, "--"]);
                // Inputs may be large from the start, and slow ones are tried less often.
                command.args(["-len_control=0", "-entropic_scale_per_exec_time=1", "-timeout=300"]);
                command.arg(format!("-max_len={most_bytes}"));
                command.arg(format!("-max_total_time={}", options.seconds)).run()
            });
        }
    }
    if options.emulated {
        let cross = Cross::prepare(&[EMULATED.triple])?;
        cross.cargo(BUILD_STAGES, EMULATED.triple)?.run()?;
        let stages = cross.target_dir.join(EMULATED.triple).join("debug/stages");
        let [qemu, args @ ..] = EMULATED.runner();
        for target in &targets {
            steps.run(&format!("the inputs of {} on {}", target.name, EMULATED.name), || {
                target.replay(Command::new(qemu).args(args).arg(&stages))
            });
        }
    }
    if options.coverage {
        steps.run("coverage", || coverage::report(&targets));
    }
    steps.finish()
}

/// `cargo xtask reduce`.
pub fn reduce(args: &[OsString]) -> Result<()> {
    Command::new(build_stages()?).arg("reduce").args(args).run()
}

fn build_stages() -> Result<PathBuf> {
    cargo(BUILD_STAGES).run()?;
    Ok(workspace::target_dir()?.join("debug/stages"))
}

fn targets(stages: &Path, wanted: &[String]) -> Result<Vec<Target>> {
    let target = |line: &str| {
        let (name, most_bytes) = line.split_once(' ').context("a stage has no size")?;
        let corpus = workspace::root().join("fuzz/corpus").join(name);
        Ok(Target { name: name.into(), most_bytes: most_bytes.into(), corpus })
    };
    let list = Command::new(stages).arg("list").read()?.stdout;
    let mut all = list.lines().map(target).collect::<Result<Vec<_>>>()?;
    let names = Vec::from_iter(all.iter().map(|target| target.name.as_str()));
    for name in wanted {
        let known = names.join(", ");
        ensure!(
            names.contains(&name.as_str()),
            "there is no target `{name}`; the targets are {known}"
        );
    }
    all.retain(|target| wanted.is_empty() || wanted.contains(&target.name));
    Ok(all)
}

/// The installed `cargo-fuzz`, or else one in the cache.
fn cargo_fuzz() -> Result<PathBuf> {
    // libFuzzer is C++.
    shell::require(&[("c++", "g++")])?;
    if shell::exists("cargo-fuzz") {
        return Ok("cargo-fuzz".into());
    }
    let root = shell::cache("cargo-fuzz")?;
    let program = root.join("bin/cargo-fuzz");
    if !program.exists() {
        announce("installing with cargo: cargo-fuzz");
        cargo("install cargo-fuzz --locked --root").arg(&root).run()?;
    }
    Ok(program)
}
