//! Uses Inlay from outside the checkout: from its packages, from git, and as an installed command.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::check::Steps;
use crate::cross::{BARE_METAL, Cross};
use crate::java::Jdk;
use crate::shell::{self, Run};
use crate::workspace::{self, Package, cargo};

const CRATES_IO: &str = "source = \"registry+https://github.com/rust-lang/crates.io-index\"";
const NEEDED_FILES: [&str; 3] = ["README.md", "LICENSE-MIT", "LICENSE-APACHE"];

/// An embedder's library, which needs no `std`.
const LIBRARY: &str = "#![no_std]
use inlay_jit::*;

pub fn code_bytes() -> Result<usize> {
    let mut b = Builder::new();
    b.begin(Signature::c(&[], &[]));
    b.ret(&[]);
    Ok(Compiler::new(detect_host()).compile(b.finish()?, &Settings::default())?.bytes.len())
}";

/// Programs for the installed command.
const FILES: [(&str, &str); 4] = [
    ("a.ir", "func @main(x: i32) -> i32 {\n y = mul x, 6\n return y\n }"),
    ("a.wat", "(module (func (export \"main\") (result i32) i32.const 42))"),
    ("a.tut", "let sum = 0; for i in 0..42000 { sum = sum + 1; } print(sum / 1000);"),
    ("A.java", "class A { public static void main(String[] a) { System.out.println(42); } }"),
];

/// The part that builds nothing: each package can be made and is complete, and the lock files name
/// only crates.io.
pub fn contents() -> Result<()> {
    let dir = TempDir::new()?;
    let mut package = cargo("package --workspace --offline --allow-dirty --no-verify --target-dir");
    package.arg(dir.path()).read()?;
    for package in workspace::published_packages()? {
        let unpacked = unpack(&package, dir.path(), dir.path())?;
        let manifest = fs::read_to_string(unpacked.join("Cargo.toml"))?;
        let name = &package.name;
        for key in ["description", "license", "keywords", "categories"] {
            ensure!(manifest.contains(&format!("\n{key} = ")), "{name} has no `{key}`");
        }
        for file in NEEDED_FILES {
            let packaged = fs::read(unpacked.join(file)).ok();
            ensure!(
                packaged == Some(fs::read(workspace::root().join(file))?),
                "{name} lacks {file}"
            );
        }
    }
    let (root, benches) = (workspace::root(), shell::entries(&workspace::root().join("bench"))?);
    let folders = [root.into(), root.join("fuzz")].into_iter().chain(benches);
    for lock in folders.map(|folder| folder.join("Cargo.lock")).filter(|lock| lock.exists()) {
        let text = fs::read_to_string(&lock)?;
        let other = text.lines().find(|line| line.starts_with("source = ") && *line != CRATES_IO);
        ensure!(other.is_none(), "{} has {}", lock.display(), other.unwrap_or_default());
    }
    Ok(())
}

/// Unpacks what `cargo package` left in `target_dir`, and returns the new folder.
fn unpack(package: &Package, target_dir: &Path, into: &Path) -> Result<PathBuf> {
    let name = format!("{}-{}", package.name, package.version);
    let archive = target_dir.join(format!("package/{name}.crate"));
    Command::new("tar").arg("-xzf").arg(archive).arg("-C").arg(into).run()?;
    Ok(into.join(name))
}

/// A temporary folder with a clone of the last commit, and all that is made of it.
struct Trial {
    dir: TempDir,
    clone: PathBuf,
    cross: Cross,
}

impl Trial {
    fn new() -> Result<Self> {
        let (dir, mut cross) = (TempDir::new()?, Cross::prepare(&BARE_METAL)?);
        // Cargo takes a package of one version never to change, so no earlier build may be reused.
        cross.target_dir = dir.path().join("target");
        let clone = dir.path().join("inlay");
        Command::new("git").args(["clone", "--quiet"]).args([workspace::root(), &clone]).run()?;
        Ok(Self { dir, clone, cross })
    }

    fn url(&self) -> String {
        format!("file://{}", self.clone.display())
    }

    fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.dir.path().join(name);
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }

    /// Cargo, with the space-separated `args`, in `folder`.
    fn cargo(&self, args: &str, folder: &Path) -> Command {
        let mut command = cargo(args);
        command.current_dir(folder).env("CARGO_TARGET_DIR", &self.cross.target_dir);
        command
    }

    fn embed_from_packages(&self) -> Result<()> {
        let (into, mut patches) = (self.folder("unpacked")?, String::from("[patch.crates-io]\n"));
        for package in workspace::published_packages()? {
            let path = unpack(&package, &self.cross.target_dir, &into)?;
            patches += &format!("{} = {{ path = {path:?} }}\n", package.name);
        }
        self.embed("from-packages", &format!("version = \"*\"\n{patches}"))
    }

    /// Runs the README's example, and builds a library for bare metal. `source` ends the manifest.
    fn embed(&self, name: &str, source: &str) -> Result<()> {
        let example = workspace::example("README.md", "rust")?;
        let main = format!("fn main() -> Result<(), Box<dyn std::error::Error>> {{{example}}}");
        let manifest = format!(
            "[package]\nname = \"{name}\"\nedition = \"2024\"\n[workspace]\n\
             [features]\ndefault = [\"inlay-jit/default\"]\n\
             [dependencies.inlay-jit]\ndefault-features = false\n{source}"
        );
        let (folder, src) = (self.folder(name)?, self.folder(&format!("{name}/src"))?);
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::write(src.join("main.rs"), main)?;
        fs::write(src.join("lib.rs"), LIBRARY)?;
        self.cargo("run", &folder).run()?;
        BARE_METAL.iter().try_for_each(|triple| {
            let mut build = self.cross.cargo("build --lib --no-default-features", triple)?;
            build.current_dir(&folder).run()
        })
    }

    fn install(&self) -> Result<()> {
        let mut install = self.cargo("install --debug --locked inlay-cli", self.dir.path());
        install.args(["--root", ".", "--git", &self.url()]).run()
    }

    /// Removes the clone, Cargo's copies of it, and what was built from them.
    fn remove_sources(&self) -> Result<()> {
        let mut metadata = self.cargo("metadata --format-version 1", &self.folder("from-git")?);
        let metadata: serde_json::Value = serde_json::from_str(&metadata.read()?.stdout)?;
        let jit = workspace::items(&metadata["packages"]).find(|it| it["name"] == "inlay-jit");
        let manifest = jit.and_then(|jit| jit["manifest_path"].as_str()).unwrap_or_default();
        // That is in `git/checkouts/NAME` of Cargo's home, and `NAME` stands for this trial's URL.
        let (home, rest) = manifest.rsplit_once("/git/checkouts/").context("no checkout")?;
        let (name, _) = rest.split_once('/').context("no checkout")?;
        let copies =
            ["checkouts", "db"].map(|kind| PathBuf::from(format!("{home}/git/{kind}/{name}")));
        let own = [&self.clone, &self.cross.target_dir];
        Ok(copies.iter().chain(own).try_for_each(fs::remove_dir_all)?)
    }

    fn run_installed(&self, jdk: &Jdk) -> Result<()> {
        self.remove_sources()?;
        let folder = self.folder("elsewhere")?;
        FILES.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
        jdk.tool("javac").arg("A.java").current_dir(&folder).run()?;
        let inlay = |line: &str| {
            let mut inlay = Command::new(self.dir.path().join("bin/inlay"));
            inlay.args(line.split(' ')).envs(jdk.variables()).current_dir(&folder).read()
        };
        for line in ["run a.ir 7", "run a.wat", "run a.tut", "java A"] {
            let printed = inlay(line)?.stdout;
            ensure!(printed == "42\n", "`inlay {line}` printed {printed:?}");
        }
        let page = inlay("compile a.ir --emit html")?.stdout;
        ensure!(["<style>", "<script>", "mul"].iter().all(|it| page.contains(it)), "{page}");
        Ok(())
    }
}

/// `cargo xtask package`.
pub fn run() -> Result<()> {
    let (trial, jdk, mut steps) = (Trial::new()?, Jdk::prepare()?, Steps::default());
    steps.run("building each package", || {
        trial.cargo("package --workspace --locked", &trial.clone).run()
    });
    steps.run("the contents of the packages", contents);
    steps.run("embedding from the packages", || trial.embed_from_packages());
    steps
        .run("embedding from git", || trial.embed("from-git", &format!("git = {:?}", trial.url())));
    steps.run("installing the command from git", || trial.install());
    steps.run("running it without the sources", || trial.run_installed(&jdk));
    steps.finish()
}
