//! `cargo xtask bench aarch64`: the size of AArch64 code, and how many instructions it executes
//! under QEMU. `docs/benchmarks.md` states the method.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::bench::{Stats, install_wasmtime, text_bytes};
use crate::corpus::{self, TABLE_PROGRAMS, same_output};
use crate::cross::EMULATED;
use crate::inlay::Inlay;
use crate::report::{Column, table};
use crate::shell::{self, Printed, Run, announce};
use crate::{capi, workspace};

#[derive(clap::Args)]
pub struct Options {
    /// Programs of the corpus, or paths of other WASI commands [default: the whole corpus]
    #[arg(value_name = "NAME|FILE.wasm")]
    programs: Vec<String>,
}

struct Figures {
    code_bytes: f64,
    /// The instructions executed in generated code.
    generated: f64,
    /// Those executed in the engine and the C library, once the program had started.
    runtime: f64,
}

impl Figures {
    fn new(code_bytes: f64, counted: &Printed) -> Result<Self> {
        let counts = Stats::of(counted)?;
        let (generated, runtime) = (counts.number("generated")?, counts.number("runtime")?);
        ensure!(generated > 0.0, "QEMU saw no generated code");
        Ok(Self { code_bytes, generated, runtime })
    }
}

/// The figures of Inlay and of Cranelift.
struct Row(String, [Figures; 2]);

impl AsRef<str> for Row {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

pub fn bench(options: &Options) -> Result<()> {
    ensure!(EMULATED.name == "aarch64", "this machine can time AArch64: run `cargo xtask bench`");
    let programs = corpus::programs(&options.programs)?;
    if let Some(program) = programs.iter().find(|program| !program.runs) {
        bail!("{} is not a WASI command, so it has no instructions to count", program.name);
    }
    let inlay = Inlay::for_emulation()?;
    let (python, version) = install_wasmtime()?;
    let scratch = workspace::target_dir()?.join("bench/aarch64");
    std::fs::create_dir_all(&scratch)?;
    let [plugin, driver, object] = ["count.so", "wasmtime", "peer.o"].map(|it| scratch.join(it));
    let sources = workspace::root().join("bench/aarch64");
    let mut cc = capi::compiler(ARCH);
    cc.args(["-shared", "-fPIC", "-o"]).arg(&plugin).arg(sources.join("count.c")).run()?;
    let mut cc = capi::compiler(EMULATED.name);
    cc.arg("-o").arg(&driver).arg(sources.join("wasmtime.c"));
    cc.arg(emulated_wasmtime(&python, &version)?).run()?;
    // The path is kept out of the option, in which commas are special.
    let count = |command: &mut Command| {
        command.current_dir(&scratch).env("QEMU_PLUGIN", "./count.so").read()
    };

    let mut rows = Vec::new();
    for program in programs {
        announce(format!("counting the instructions of {}", program.name));
        let ours = count(inlay.command("run", "guard").arg("--stats").arg(&program.wasm))?;
        let (before_counts, _) = ours.stderr.rsplit_once("\n\n").context("QEMU gave no counts")?;
        let stats = Stats::of(&Printed { stdout: String::new(), stderr: before_counts.into() })?;

        let [qemu, options @ ..] = EMULATED.runner();
        let peer = count(Command::new(qemu).args(options).args([&driver, &program.wasm, &object]))?;

        same_output(&program.name, ("Inlay", &ours.stdout), ("Cranelift", &peer.stdout))?;
        let ours = Figures::new(stats.number("code_bytes")?, &ours)?;
        rows.push(Row(program.name, [ours, Figures::new(text_bytes(&object)?, &peer)?]));
    }

    println!("\nInlay beside Cranelift (Wasmtime {version}) on aarch64, under QEMU.");
    let (small, rows): (Vec<_>, Vec<_>) =
        rows.into_iter().partition(|row| TABLE_PROGRAMS.contains(&&*row.0));
    let engines = |rows: &[Row], figure: fn(&Figures) -> f64, titles: [&str; 2]| {
        [0, 1].map(|engine| Column::new(titles[engine], rows, |row| Some(figure(&row.1[engine]))))
    };
    let names = ["Inlay", "Cranelift"];
    for (title, rows) in [("", &rows), (" of the table programs", &small)] {
        if rows.is_empty() {
            continue;
        }
        let [a, b] = engines(rows, |it| it.code_bytes / 1024.0, names);
        print!("{}", table(&format!("Code size{title}, KiB"), rows, &[&a, &b, &a.over(&b)]));
        let [a, b] = engines(rows, |it| (it.generated + it.runtime) / 1e6, names);
        let [c, d] = engines(rows, |it| it.runtime / 1e6, ["In Inlay's runtime", "In Wasmtime's"]);
        let columns = [&a, &b, &a.over(&b), &c, &d];
        print!("{}", table(&format!("Instructions{title}, millions"), rows, &columns));
    }
    Ok(())
}

/// The library in Wasmtime's package for AArch64.
fn emulated_wasmtime(python: &Path, version: &str) -> Result<PathBuf> {
    let dir = shell::cache(&format!("wasmtime-{version}-aarch64"))?;
    let _lock = shell::lock(&dir)?;
    let library = dir.join("wasmtime/linux-aarch64/_libwasmtime.so");
    if !library.exists() {
        announce(format!("installing with pip: wasmtime for aarch64, in {}", dir.display()));
        let mut pip = Command::new(python);
        pip.args("-m pip --quiet install --upgrade --no-deps --only-binary :all:".split(' '));
        pip.args(["--platform", "manylinux2014_aarch64", "--target"]).arg(&dir);
        pip.arg(format!("wasmtime=={version}")).run()?;
    }
    Ok(library)
}
