//! Which lines of the library the fuzzers' inputs reach.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::fuzz::{BUILD_STAGES, Target};
use crate::shell::{self, Run};
use crate::workspace::{self, cargo};

/// The parts that are reported, each with its folder. A file belongs to the first that has it.
const PARTS: [(&str, &str); 12] = [
    ("IR", "crates/ir/"),
    ("Profiles", "crates/ic/"),
    ("Inliner", "crates/inline/"),
    ("Optimiser", "crates/opt/"),
    ("Front end", "crates/front/"),
    ("Allocator's checker", "crates/codegen/src/regalloc/check/"),
    ("Register allocator", "crates/codegen/src/regalloc/"),
    ("Rest of code generation", "crates/codegen/"),
    ("x86-64", "targets/x86_64/"),
    ("AArch64", "targets/aarch64/"),
    ("Runtime", "crates/runtime/"),
    ("Stored code", "crates/debug/src/store/"),
];

/// Replays the inputs in a build that counts, and prints a table. Each line's count goes to a file.
pub fn report(targets: &[Target]) -> Result<()> {
    // The format of the counts changes with the version of LLVM.
    let rustc = Command::new("rustc").arg("-vV").read()?.stdout;
    let version = rustc.split("LLVM version: ").nth(1).and_then(|rest| rest.split('.').next());
    let version = version.context("rustc named no LLVM")?;
    let [profdata, cov] = ["profdata", "cov"].map(|tool| format!("llvm-{tool}-{version}"));
    shell::require(&[(&cov, &format!("llvm-{version}"))])?;

    let dir = workspace::target_dir()?.join("coverage");
    let host = Command::new("rustc").args(["--print", "host-tuple"]).read()?.stdout;
    // With a named target, build scripts are not instrumented.
    let mut build = cargo(BUILD_STAGES);
    build.args(["--target", host.trim_end(), "--target-dir"]).arg(&dir);
    build.env("RUSTFLAGS", "-Cinstrument-coverage").run()?;
    let (stages, merged) =
        (dir.join(host.trim_end()).join("debug/stages"), dir.join("all.profdata"));
    let mut merge = Command::new(profdata);
    merge.args(["merge", "-o"]).arg(&merged);
    for target in targets {
        let counts = dir.join(format!("{}.profraw", target.name));
        target.replay(Command::new(&stages).env("LLVM_PROFILE_FILE", &counts))?;
        merge.arg(counts);
    }
    merge.run()?;

    let query = |args: &[&str]| {
        let mut command = Command::new(&cov);
        command.args(args).arg(&stages).arg("--instr-profile").arg(&merged);
        command
            .args(["--ignore-filename-regex", "samples"])
            .args(["crates", "targets"].map(|folder| workspace::root().join(folder)));
        command.read().map(|printed| printed.stdout)
    };
    let listing = dir.join("lines.txt");
    fs::write(&listing, query(&["show", "--show-instantiations=false"])?)?;
    print!("{}", table(&serde_json::from_str(&query(&["export", "--summary-only"])?)?));
    eprintln!("The count of each line is in {}", listing.display());
    Ok(())
}

fn table(summary: &Value) -> String {
    let mut totals = BTreeMap::new();
    for file in summary["data"][0]["files"].as_array().into_iter().flatten() {
        let path = Path::new(file["filename"].as_str().unwrap_or_default());
        let part = PARTS.iter().position(|part| path.starts_with(workspace::root().join(part.1)));
        let total: &mut [u64; 2] = totals.entry(part).or_default();
        for (sum, key) in total.iter_mut().zip(["count", "covered"]) {
            *sum += file["summary"]["lines"][key].as_u64().unwrap_or(0);
        }
    }
    let rows = totals.into_iter().filter_map(|(part, [lines, reached])| {
        let share = 100.0 * reached as f64 / lines as f64;
        Some(format!("| {} | {lines} | {share:.1}% |\n", PARTS[part?].0))
    });
    "| Part | Lines | Reached |\n|---|--:|--:|\n".to_owned() + &rows.collect::<String>()
}
