//! Builds for other targets, and runs the other architecture under QEMU.
//!
//! Standard libraries come from `rustup target add`. Where that fails, they are built from source
//! into a private copy of the toolchain, which plain stable Cargo can then use.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, iter};

use anyhow::{Context, Result, ensure};

use crate::shell::{self, Run, announce};
use crate::workspace;

/// The Linux target that this machine has to emulate.
pub struct Emulated {
    pub name: &'static str,
    pub triple: &'static str,
    pub linker: &'static str,
    linker_package: &'static str,
    qemu: &'static str,
    libc_root: &'static str,
    libc_package: &'static str,
}

pub const EMULATED: Emulated = if cfg!(target_arch = "aarch64") {
    Emulated {
        name: "x86_64",
        triple: "x86_64-unknown-linux-gnu",
        linker: "x86_64-linux-gnu-gcc",
        linker_package: "gcc-x86-64-linux-gnu",
        qemu: "qemu-x86_64",
        libc_root: "/usr/x86_64-linux-gnu",
        libc_package: "libc6-dev-amd64-cross",
    }
} else {
    Emulated {
        name: "aarch64",
        triple: "aarch64-unknown-linux-gnu",
        linker: "aarch64-linux-gnu-gcc",
        linker_package: "gcc-aarch64-linux-gnu",
        qemu: "qemu-aarch64",
        libc_root: "/usr/aarch64-linux-gnu",
        libc_package: "libc6-dev-arm64-cross",
    }
};

pub const BARE_METAL: [&str; 2] = ["x86_64-unknown-none", "aarch64-unknown-none-softfloat"];

impl Emulated {
    /// The words that go before a program to run it.
    pub fn runner(&self) -> [&'static str; 3] {
        [self.qemu, "-L", self.libc_root]
    }
}

/// A toolchain that has the standard libraries of some other targets.
pub struct Cross {
    /// The private copy, unless the active toolchain will do.
    toolchain: Option<PathBuf>,
    pub target_dir: PathBuf,
}

impl Cross {
    /// Sets up whatever is missing to build for `triples` and to run [`EMULATED`].
    pub fn prepare(triples: &[&str]) -> Result<Self> {
        shell::require(&[
            (EMULATED.qemu, "qemu-user"),
            (EMULATED.linker, EMULATED.linker_package),
            (&format!("{}/lib/crt1.o", EMULATED.libc_root), EMULATED.libc_package),
        ])?;
        let toolchain = find_toolchain(triples)?;
        let mut target_dir = workspace::target_dir()?;
        if toolchain.is_some() {
            // Cargo does not notice a change of standard library, and would mix their products.
            target_dir.push("private-std");
        }
        Ok(Self { toolchain, target_dir })
    }

    /// The compiler that has those standard libraries.
    pub fn rustc(&self) -> PathBuf {
        self.toolchain.as_ref().map_or("rustc".into(), |toolchain| toolchain.join("bin/rustc"))
    }

    /// Cargo, with the space-separated `args`, building for `triple`.
    pub fn cargo(&self, args: &str, triple: &str) -> Result<Command> {
        let mut command = workspace::cargo(args);
        command.args(["--target", triple, "--target-dir"]).arg(&self.target_dir);
        let prefix = format!("CARGO_TARGET_{}", EMULATED.triple.to_uppercase().replace('-', "_"));
        command.env(format!("{prefix}_LINKER"), EMULATED.linker);
        command.env(format!("{prefix}_RUNNER"), EMULATED.runner().join(" "));
        if let Some(toolchain) = &self.toolchain {
            use_toolchain(&mut command, toolchain)?;
        }
        Ok(command)
    }
}

fn use_toolchain(command: &mut Command, toolchain: &Path) -> Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(iter::once(toolchain.join("bin")).chain(env::split_paths(&path)))?;
    command.env("PATH", path).env("RUSTUP_TOOLCHAIN", toolchain).env_remove("CARGO");
    Ok(())
}

fn library_dir(toolchain: &Path, triple: &str) -> PathBuf {
    toolchain.join("lib/rustlib").join(triple).join("lib")
}

fn find_toolchain(triples: &[&str]) -> Result<Option<PathBuf>> {
    let rustc = |args: &[&str]| {
        Command::new("rustc").current_dir(workspace::root()).args(args).read().map(|out| out.stdout)
    };
    let complete = |root: &Path| triples.iter().all(|triple| library_dir(root, triple).is_dir());
    let active = PathBuf::from(rustc(&["--print", "sysroot"])?.trim_end());
    if complete(&active) {
        return Ok(None);
    }

    // The version reads `rustc 1.95.0 (59807616e 2026-04-14)`.
    let version = rustc(&["-V"])?.replace(['(', ')'], "");
    let words: Vec<_> = version.split_whitespace().collect();
    let release = words.get(1).context("rustc gave no version")?;
    let dir = shell::cache(&words.join("-"))?;
    let _lock = shell::lock(&dir)?;
    let private = dir.join("toolchain");
    if !complete(&private) {
        announce(format!("installing with rustup: the targets {}", triples.join(" ")));
        match Command::new("rustup").args(["target", "add"]).args(triples).read() {
            Ok(_) if complete(&active) => return Ok(None),
            Ok(_) => eprintln!("The active toolchain is not rustup's."),
            Err(error) => eprintln!("{}", error.to_string().split("\n\n").next().unwrap_or("")),
        }
        if !private.is_dir() {
            copy_toolchain(&active, release, &private)?;
        }
        for triple in triples.iter().filter(|triple| !library_dir(&private, triple).is_dir()) {
            build_library(&private, triple)?;
        }
    }
    Ok(Some(private))
}

/// Copies the active toolchain, and adds the source of its standard library.
fn copy_toolchain(active: &Path, release: &str, private: &Path) -> Result<()> {
    announce(format!("copying the toolchain to {}", private.display()));
    let copy = |from: &Path, to: &Path| Command::new("cp").arg("-RL").args([from, to]).run();
    let scratch = scratch_beside(private)?;
    let staged = scratch.join("toolchain");
    fs::create_dir(&staged)?;
    for part in ["bin", "lib", "libexec"].map(|part| active.join(part)) {
        if part.is_dir() {
            copy(&part, &staged)?;
        }
    }
    if !staged.join("lib/rustlib/src").is_dir() {
        ensure!(
            shell::exists("micromamba"),
            "rustup cannot add targets here, and building them needs either the rust-src \
             component or micromamba, to get that from conda-forge"
        );
        announce(format!("installing with micromamba: rust-src {release} from conda-forge"));
        let prefix = scratch.join("source");
        Command::new("micromamba")
            .args(["create", "-y", "-q", "-c", "conda-forge", "--no-deps", "-p"])
            .arg(&prefix)
            .arg(format!("rust-src={release}"))
            .read()?;
        copy(&prefix.join("lib/rustlib/src"), &staged.join("lib/rustlib"))?;
    }
    fs::rename(staged, private)?;
    Ok(fs::remove_dir_all(scratch)?)
}

/// Has Cargo build a target's standard library for an empty crate, and keeps the results.
fn build_library(private: &Path, triple: &str) -> Result<()> {
    announce(format!("building the standard library for {triple}"));
    let scratch = scratch_beside(private)?;
    let manifest =
        "[package]\nname = 'empty'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[workspace]";
    fs::write(scratch.join("Cargo.toml"), manifest)?;
    fs::write(scratch.join("lib.rs"), "#![no_std]")?;
    let parts: &[_] = if triple.contains("-linux-") {
        &["-Zbuild-std=std,panic_abort,panic_unwind,test,proc_macro"]
    } else if triple.starts_with("wasm") {
        &["-Zbuild-std=std,panic_abort"]
    } else {
        &["-Zbuild-std=core,alloc", "-Zbuild-std-features=compiler-builtins-mem"]
    };
    let mut cargo = workspace::cargo("build --quiet --release --target-dir target --target");
    use_toolchain(&mut cargo, private)?;
    // Bitcode lets a release build use link-time optimisation.
    cargo.env("RUSTC_BOOTSTRAP", "1").env("RUSTFLAGS", "-Cembed-bitcode=yes");
    cargo.current_dir(&scratch).arg(triple).args(parts).run()?;

    let built = scratch.join("target").join(triple).join("release/deps");
    for path in shell::entries(&built)? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if !name.ends_with(".rlib") || name.starts_with("libempty-") {
            fs::remove_file(&path)?;
        }
    }
    fs::create_dir_all(private.join("lib/rustlib").join(triple))?;
    fs::rename(built, library_dir(private, triple))?;
    Ok(fs::remove_dir_all(scratch)?)
}

/// An empty folder to work in. Results are renamed out of it, so an interrupted run leaves none.
fn scratch_beside(private: &Path) -> Result<PathBuf> {
    let scratch = private.with_file_name("scratch");
    if scratch.exists() {
        fs::remove_dir_all(&scratch)?;
    }
    fs::create_dir(&scratch)?;
    Ok(scratch)
}
