//! Builds and starts the `inlay` command.

use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;

use crate::cross::{Cross, EMULATED};
use crate::shell::{Run, announce};
use crate::workspace::{self, cargo};

/// The values of `--bounds`.
pub const BOUNDS: [&str; 2] = ["guard", "explicit"];

const BUILD: &str = "build --package inlay-cli";
/// Builds the command with the features that `cargo xtask test` gives it, so that one build serves.
const BUILD_AS_TESTED: &str = "test --workspace --all-features --no-run --test java";

/// A built `inlay`.
pub struct Inlay {
    /// The architecture that it runs on.
    pub arch: &'static str,
    /// The words that start it.
    words: Vec<OsString>,
}

impl Inlay {
    /// The optimised build for this machine.
    pub fn release() -> Result<Self> {
        announce("building inlay for release");
        cargo(BUILD).arg("--release").run()?;
        Self::native("release")
    }

    /// A build with debug assertions for each architecture.
    pub fn for_both_architectures() -> Result<[Self; 2]> {
        let cross = Cross::prepare(&[EMULATED.triple])?;
        announce("building inlay for both architectures");
        cargo(BUILD_AS_TESTED).run()?;
        cross.cargo(BUILD_AS_TESTED, EMULATED.triple)?.args(["--exclude", "xtask"]).run()?;
        Ok([Self::native("debug")?, Self::emulated(&cross)])
    }

    /// A build for the other architecture. Only the WebAssembly engine is optimised as for release,
    /// since generated code calls it.
    pub fn for_emulation() -> Result<Self> {
        let cross = Cross::prepare(&[EMULATED.triple])?;
        announce(format!("building inlay for {}", EMULATED.name));
        let mut build = cross.cargo(BUILD, EMULATED.triple)?;
        for setting in
            ["opt-level=3", "debug-assertions=false", "overflow-checks=false", "incremental=false"]
        {
            build.arg("--config").arg(format!("profile.dev.package.inlay-vm-wasm.{setting}"));
        }
        build.run()?;
        Ok(Self::emulated(&cross))
    }

    fn emulated(cross: &Cross) -> Self {
        let mut words = Vec::from(EMULATED.runner().map(OsString::from));
        words.push(cross.target_dir.join(EMULATED.triple).join("debug/inlay").into());
        Self { arch: EMULATED.name, words }
    }

    fn native(profile: &str) -> Result<Self> {
        let program = workspace::target_dir()?.join(profile).join("inlay");
        Ok(Self { arch: std::env::consts::ARCH, words: vec![program.into()] })
    }

    /// `inlay ACTION --bounds BOUNDS`, to which the caller adds files.
    pub fn command(&self, action: &str, bounds: &str) -> Command {
        let mut command = self.start(action);
        command.args(["--bounds", bounds]);
        command
    }

    /// `inlay ACTION`.
    pub fn start(&self, action: &str) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).arg(action);
        command
    }
}
