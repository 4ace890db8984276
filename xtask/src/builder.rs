//! `cargo xtask bench builder`: runs the programs of `bench/builder` in turn, and compares them.

use std::env::consts::ARCH;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::cross::EMULATED;
use crate::report::{Column, table};
use crate::shell::{Run, announce};
use crate::{capi, workspace};

#[derive(clap::Args)]
pub struct Options {
    /// How many processes to start for each compiler; the best time counts
    #[arg(long, default_value = "9")]
    runs: NonZeroU32,
}

/// What one program printed of one kind and size of function.
struct Figures {
    name: String,
    microseconds: f64,
    code_bytes: f64,
    /// Only code for this machine has one.
    checksum: Option<u64>,
}

impl Figures {
    fn parse(line: &str) -> Option<Self> {
        let line: Value = serde_json::from_str(line).ok()?;
        Some(Self {
            name: line["name"].as_str()?.into(),
            microseconds: line["microseconds"].as_f64()?,
            code_bytes: line["code_bytes"].as_f64()?,
            checksum: line["checksum"].as_u64(),
        })
    }
}

pub fn bench(options: &Options) -> Result<()> {
    let built = build()?;
    let library = built.join("replay.so").display().to_string();
    let engines = [
        ("rust", ARCH),
        ("c", &library),
        ("cranelift", ARCH),
        ("rust", EMULATED.name),
        ("cranelift", EMULATED.name),
    ];
    let mut best = engines.map(|_| Vec::<Figures>::new());
    for round in 1..=options.runs.get() {
        announce(format!("round {round} of {}", options.runs));
        for ((program, argument), best) in engines.iter().zip(&mut best) {
            let printed = Command::new(built.join(program)).arg(argument).read()?.stdout;
            let latest: Option<Vec<_>> = printed.lines().map(Figures::parse).collect();
            let mut latest = latest.with_context(|| format!("{program} printed {printed:?}"))?;
            for (latest, best) in latest.iter_mut().zip(&*best) {
                latest.microseconds = latest.microseconds.min(best.microseconds);
            }
            *best = latest;
        }
    }
    let [rust, c, peer, other, other_peer] = &best;
    for ((rust, c), peer) in rust.iter().zip(c).zip(peer) {
        let agree = [c, peer].iter().all(|it| it.checksum == rust.checksum);
        ensure!(agree && rust.checksum.is_some(), "{}: the results differ", rust.name);
    }

    println!("\nOne function, built and compiled on {ARCH}: best of {}.", options.runs);
    let names: Vec<_> = rust.iter().map(|it| &it.name).collect();
    let time = |title, rows: &[Figures]| Column::new(title, rows, |it| Some(it.microseconds));
    let size = |title, rows: &[Figures]| Column::new(title, rows, |it| Some(it.code_bytes));
    let [a, b, slow] = [time("Rust", rust), time("C", c), time("Cranelift", peer)];
    let columns = [&a, &b, &slow, &slow.over(&a), &slow.over(&b)];
    print!("{}", table(&format!("For {ARCH}, µs"), &names, &columns));
    let [a, slow] = [time("Rust", other), time("Cranelift", other_peer)];
    print!(
        "{}",
        table(&format!("For {}, µs", EMULATED.name), &names, &[&a, &slow, &slow.over(&a)])
    );
    for (arch, inlay, peer) in [(ARCH, rust, peer), (EMULATED.name, other, other_peer)] {
        let [a, b] = [size("Inlay", inlay), size("Cranelift", peer)];
        print!("{}", table(&format!("For {arch}, bytes"), &names, &[&a, &b, &a.over(&b)]));
    }
    Ok(())
}

/// Returns the folder that has the programs and `replay.so`.
fn build() -> Result<PathBuf> {
    announce("building Inlay and Cranelift for release");
    let package = workspace::root().join("bench/builder");
    let target = workspace::target_dir()?.join("builder");
    let mut cargo = workspace::cargo("build --release --features inlay-builder-bench/cranelift");
    cargo.args(["--package", "inlay-builder-bench", "--package", "inlay-capi"]);
    cargo.current_dir(&package).arg("--target-dir").arg(&target).run()?;
    let built = target.join("release");
    let mut cc = capi::compiler(ARCH);
    // Calls into the library are then direct, as they are in a program that links it.
    cc.args(["-O2", "-shared", "-fPIC", "-Wl,-Bsymbolic"]).arg(package.join("replay.c"));
    cc.arg(built.join("libinlay.a")).arg("-o").arg(built.join("replay.so")).run()?;
    Ok(built)
}
