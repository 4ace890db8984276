//! Checks that an x86-64 host and an AArch64 host emit the same bytes.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::cross::{Cross, EMULATED};
use crate::inlay::{BOUNDS, Inlay};
use crate::java::{Jdk, SCALA};
use crate::shell::Run;
use crate::workspace::{self, cargo};

/// Prints hashes of the code for random IR and for random bytecode with inlining.
const HASHES: &str = "test --workspace --all-features --test pipeline";
const TARGETS: [&str; 2] = ["x86_64", "aarch64"];

/// Has both hosts compile random programs, WebAssembly and Java for both targets.
pub fn agree(cross: &Cross, jdk: &Jdk) -> Result<()> {
    let emulated = cross.cargo(&format!("{HASHES} --exclude xtask"), EMULATED.triple)?;
    same_lines("code ", [cargo(HASHES), emulated], |tests| {
        tests.args(["--", "--show-output", "repeatable::fresh_contexts"]);
    })?;

    let builds = Inlay::for_both_architectures()?;
    let start = |action| builds.each_ref().map(|inlay| inlay.start(action));
    let module = workspace::root().join("examples/mandelbrot.wat");
    for (target, bounds) in TARGETS.into_iter().flat_map(|it| BOUNDS.map(|bounds| (it, bounds))) {
        let options = format!("--emit asm --cpu baseline --target {target} --bounds {bounds}");
        same_lines("", start("compile"), |inlay| _ = inlay.arg(&module).args(options.split(' ')))?;
    }
    TARGETS.iter().try_for_each(|target| {
        same_lines("", start("ctw"), |inlay| {
            inlay.args([SCALA, "--list", "--stop-at", "40"]);
            inlay.args(["--target", target]).envs(jdk.variables());
        })
    })
}

/// Runs two commands, which must print the same lines among those that start with `prefix`.
fn same_lines(
    prefix: &str,
    mut commands: [Command; 2],
    complete: impl Fn(&mut Command),
) -> Result<()> {
    commands.iter_mut().for_each(complete);
    let printed = [commands[0].read()?.stdout, commands[1].read()?.stdout];
    let [one, other] = printed
        .each_ref()
        .map(|text| Vec::from_iter(text.lines().filter(|line| line.starts_with(prefix))));
    let difference = one.iter().zip(&other).find(|(one, other)| one != other);
    ensure!(!one.is_empty(), "{:?} printed nothing to compare", commands[0]);
    ensure!(one == other, "the hosts differ on {:?}: {difference:?}", commands[0]);
    eprintln!("{} lines agree", one.len());
    Ok(())
}
