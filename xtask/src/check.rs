//! The commands that pass or fail.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::boot::{self, Images};
use crate::corpus::{self, same_output};
use crate::cross::{BARE_METAL, Cross, EMULATED};
use crate::hardening;
use crate::inlay::{BOUNDS, Inlay};
use crate::shell::{self, Run, announce};
use crate::workspace::{self, cargo};
use crate::{capi, hosts, package, size};

/// A host with 32-bit addresses and no 64-bit atomics, which can compile for either target.
const SMALL_HOST: &str = "thumbv7em-none-eabihf";

/// Runs steps, going on after a failure, and sums them up.
#[derive(Default)]
pub struct Steps {
    summary: Vec<String>,
    failed: usize,
}

impl Steps {
    pub fn run(&mut self, name: &str, step: impl FnOnce() -> Result<()>) {
        announce(name);
        let start = Instant::now();
        let result = step().inspect_err(|error| eprintln!("error: {error:#}"));
        let verdict = if result.is_ok() { "ok" } else { "FAILED" };
        self.summary.push(format!("{verdict:>6} {:4} s  {name}", start.elapsed().as_secs()));
        self.failed += usize::from(result.is_err());
    }

    pub fn finish(self) -> Result<()> {
        eprintln!("\n{}", self.summary.join("\n"));
        ensure!(self.failed == 0, "{} of {} steps failed", self.failed, self.summary.len());
        Ok(())
    }
}

/// `cargo xtask test`.
pub fn test() -> Result<()> {
    const CLIPPY: &str = "clippy --workspace --all-targets --all-features";
    const DENY: [&str; 3] = ["--", "--deny", "warnings"];
    const TEST: &str = "test --workspace --all-features --no-fail-fast";

    for (subcommand, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if cargo(subcommand).arg("--version").read().is_err() {
            announce(format!("installing with rustup: {component}"));
            Command::new("rustup").args(["component", "add", component]).run()?;
        }
    }
    let cross = Cross::prepare(&[boot::triples(), vec![EMULATED.triple, SMALL_HOST]].concat())?;
    let jdk = crate::java::Jdk::prepare()?;
    let libraries = workspace::no_std_packages()?;
    let libraries = libraries.iter().flat_map(|name| ["--package", name]);

    let mut steps = Steps::default();
    steps.run("formatting", || cargo("fmt --all --check").run());
    steps.run("clippy", || cargo(CLIPPY).args(DENY).run());
    steps.run("rustdoc", || {
        cargo("doc --workspace --all-features --no-deps").env("RUSTDOCFLAGS", "-Dwarnings").run()
    });
    steps.run("tests", || cargo(TEST).run());
    steps.run("GDB and perf", || {
        shell::require(&[("gdb", "gdb"), ("perf", "linux-perf")])?;
        cargo(&format!("{TEST} --test cli -- --ignored")).run()
    });
    let java = format!("{TEST} --test java -- --ignored");
    steps.run("Java and Scala programs", || cargo(&java).envs(jdk.variables()).run());

    let (name, triple) = (EMULATED.name, EMULATED.triple);
    let emulated = |args: &str| cross.cargo(&format!("{args} --exclude xtask"), triple);
    steps.run(&format!("clippy for {name}"), || emulated(CLIPPY)?.args(DENY).run());
    steps.run(&format!("tests for {name}, under QEMU"), || {
        // That one only compiles, which gives the same on any host.
        emulated(TEST)?.env("INLAY_BRIEF", "1").args(["--", "--skip", "huge_chains_"]).run()
    });
    steps.run(&format!("Java and Scala programs for {name}, under QEMU"), || {
        let only = ["--test", "java", "--", "--ignored", "programs_"];
        emulated(TEST)?.args(only).envs(jdk.variables()).run()
    });
    steps.run("soft-float conventions", || {
        let only = ["--test", "pipeline", "--", "--ignored", "soft_float_"];
        [cargo(TEST), emulated(TEST)?]
            .iter_mut()
            .try_for_each(|tests| tests.args(only).env("INLAY_RUSTC", cross.rustc()).run())
    });

    steps.run("the same bytes from both hosts", || hosts::agree(&cross, &jdk));
    steps.run("hosted C programs", || capi::hosted(&cross));

    for triple in BARE_METAL {
        steps.run(&format!("clippy without std, for {triple}"), || {
            let mut clippy = cross.cargo("clippy --no-default-features", triple)?;
            let features = ["x86_64", "aarch64", "elf", "html", "store"];
            clippy.args(features.map(|name| format!("--features=inlay-jit/{name}")));
            clippy.args(libraries.clone()).args(DENY).run()
        });
    }
    steps.run(&format!("a build for a 32-bit host, {SMALL_HOST}"), || {
        let build = "build --package inlay-jit --no-default-features --features x86_64,aarch64";
        cross.cargo(build, SMALL_HOST)?.args(["--config", "profile.dev.opt-level=0"]).run()
    });
    let mut images = None;
    steps.run("the boot images", || Images::build(&cross, true).map(|it| images = Some(it)));
    if let Some(images) = &images {
        images.boot(&mut steps);
        steps.run("a freestanding C program", || capi::freestanding(images));
        steps.run("the limits on size", || size::enforce(images, &size::quick_programs()));
    }

    steps.run("formatting and clippy of the benchmarks' own packages", || {
        // The builder's one feature would build Cranelift.
        ["bench/builder", "bench/rust"].into_iter().try_for_each(|folder| {
            let package = workspace::root().join(folder);
            cargo("fmt --check").current_dir(&package).run()?;
            let mut clippy = cargo("clippy --locked --all-targets --target-dir");
            clippy.arg(workspace::target_dir()?).current_dir(&package).args(DENY).run()
        })
    });
    steps.run("formatting and clippy of the fuzz targets", || {
        // libFuzzer is C++, and its build script runs even for a lint.
        shell::require(&[("c++", "g++")])?;
        let fuzz = workspace::root().join("fuzz");
        cargo("fmt --check").current_dir(&fuzz).run()?;
        let mut clippy = cargo(CLIPPY);
        clippy.current_dir(&fuzz).arg("--target-dir").arg(workspace::target_dir()?);
        clippy.args(DENY).run()
    });
    steps.run("the contents of the packages", package::contents);
    steps.finish()
}

/// `cargo xtask spec`.
pub fn spec(dir: &Path) -> Result<()> {
    let mut scripts = shell::entries(dir)?;
    scripts.retain(|path| path.extension().is_some_and(|extension| extension == "wast"));
    ensure!(!scripts.is_empty(), "{} has no .wast files", dir.display());
    let what = format!("{} scripts", scripts.len());
    let mut steps =
        everywhere(&what, |inlay, bounds| inlay.command("wast", bounds).args(&scripts).run())?;
    // Under QEMU this would take half a minute.
    steps.run(&format!("{what} on this machine with made-up profiles"), || {
        cargo("test --workspace --all-features --test engine -- --ignored no_profile_breaks_")
            .env("INLAY_SPEC", dir.canonicalize()?)
            .run()
    });
    steps.finish()
}

/// `cargo xtask corpus`.
pub fn corpus(names: &[String]) -> Result<()> {
    let programs = corpus::programs(names)?;
    ensure!(programs.iter().all(|program| program.runs), "npm's modules have no checksums");
    let expected = programs.iter().map(|program| Ok(Command::new(program.native()).read()?.stdout));
    let expected = expected.collect::<Result<Vec<_>>>()?;
    let checksums = |inlay: &Inlay, bounds: &str, options: &str| {
        programs.iter().zip(&expected).try_for_each(|(program, expected)| {
            let mut command = inlay.command("run", bounds);
            let printed =
                command.args(options.split_whitespace()).arg(&program.wasm).read()?.stdout;
            same_output(&program.name, ("Inlay", &printed), ("native code", expected))?;
            eprint!("{printed}");
            Ok(())
        })
    };
    let mut steps = everywhere("checksums", |inlay, bounds| checksums(inlay, bounds, ""))?;
    let builds = Inlay::for_both_architectures()?;
    for inlay in &builds {
        let name = format!("checksums on {} with {}", inlay.arch, hardening::PRESET);
        steps.run(&name, || checksums(inlay, "explicit", hardening::PRESET));
    }
    steps.run("auditing the code", || hardening::audit(&builds[0], &programs));
    steps.run("compiling on a 16 KiB stack", || {
        let modules = std::env::join_paths(programs.iter().map(|program| &program.wasm))?;
        cargo("test --package inlay-vm-wasm --test engine the_corpus -- --ignored --nocapture")
            .env("INLAY_CORPUS", modules)
            .run()
    });
    steps.finish()
}

/// Runs a check on both architectures, in both bounds modes.
fn everywhere(what: &str, check: impl Fn(&Inlay, &str) -> Result<()>) -> Result<Steps> {
    let mut steps = Steps::default();
    for inlay in Inlay::for_both_architectures()? {
        for bounds in BOUNDS {
            let name = format!("{what} on {} with --bounds {bounds}", inlay.arch);
            steps.run(&name, || check(&inlay, bounds));
        }
    }
    Ok(steps)
}
