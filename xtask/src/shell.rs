//! Runs programs, and installs those that are missing.

use std::fmt::Display;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, iter};

use anyhow::{Context, Result, ensure};

/// What a program printed.
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

/// Ways to run a command. Errors name it.
pub trait Run {
    /// Runs it with its output visible.
    fn run(&mut self) -> Result<()>;
    /// Runs it and returns its output.
    fn read(&mut self) -> Result<Printed>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| format!("cannot start {}", describe(self)))?;
        ensure!(status.success(), "{} failed ({status})", describe(self));
        Ok(())
    }

    fn read(&mut self) -> Result<Printed> {
        let output = self.stdin(Stdio::null()).output();
        let output = output.with_context(|| format!("cannot start {}", describe(self)))?;
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text).into_owned());
        let status = output.status;
        ensure!(status.success(), "{} failed ({status})\n{stdout}{stderr}", describe(self));
        Ok(Printed { stdout, stderr })
    }
}

fn describe(command: &Command) -> String {
    let words = iter::once(command.get_program()).chain(command.get_args());
    format!("`{}`", words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" "))
}

/// Says what happens next.
pub fn announce(step: impl Display) {
    eprintln!("==> {step}");
}

/// A folder that lasts between runs, outside the checkout.
pub fn cache(name: &str) -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let root = variable("INLAY_CACHE")
        .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("inlay")))
        .or_else(|| Some(env::home_dir()?.join(".cache/inlay")))
        .context("there is no home folder; set INLAY_CACHE")?;
    let dir = std::path::absolute(root.join(name))?;
    fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
    Ok(dir)
}

/// Keeps other runs out of a cache folder until the result is dropped.
pub fn lock(dir: &Path) -> Result<File> {
    let file = File::open(dir)?;
    file.lock().with_context(|| format!("cannot lock {}", dir.display()))?;
    Ok(file)
}

/// The entries of a folder, in order of name.
pub fn entries(dir: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(dir).with_context(|| format!("cannot read {}", dir.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// Whether a program on the `PATH`, or a file with this absolute path, exists.
pub fn exists(name: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|dir| dir.join(name).exists())
}

/// For each pair of a program or file and its Debian package, installs the package if need be.
pub fn require(needs: &[(&str, &str)]) -> Result<()> {
    let missing = needs.iter().filter(|(name, _)| !exists(name));
    let packages: Vec<_> = missing.map(|&(_, package)| package).collect();
    if packages.is_empty() { Ok(()) } else { install(&packages) }
}

fn apt() -> Command {
    let root = rustix::process::geteuid().is_root();
    let mut command = Command::new(if root { "env" } else { "sudo" });
    command.args(["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
    command.args(["-o", "DPkg::Lock::Timeout=300"]);
    command
}

/// Refreshes the list of Debian packages, in order to get these.
pub fn update_packages(packages: &[&str]) -> Result<()> {
    let list = packages.join(" ");
    ensure!(exists("apt-get"), "install this system's equivalent of the Debian packages {list}");
    let root = rustix::process::geteuid().is_root();
    ensure!(root || exists("sudo"), "as root, run: apt-get install {list}");
    announce(format!("installing with {}apt-get: {list}", if root { "" } else { "sudo " }));
    // One unreachable source fails the update, and may not be the one that is needed.
    if let Err(error) = apt().arg("update").run() {
        eprintln!("warning: {error}");
    }
    Ok(())
}

/// Installs Debian packages.
pub fn install(packages: &[&str]) -> Result<()> {
    update_packages(packages)?;
    apt().args(["install", "-y", "--no-remove", "--no-install-recommends"]).args(packages).run()
}
