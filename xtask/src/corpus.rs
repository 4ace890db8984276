//! Builds the programs of `bench/corpus`.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};

use crate::shell::{self, Run, announce};
use crate::workspace;

pub const LIBRARIES: [&str; 5] = ["zlib", "lua", "lame", "zstd", "sqlite"];
/// Small programs that do little but call through function tables.
pub const TABLE_PROGRAMS: [&str; 4] = ["shapes", "sort", "closures", "filters"];

/// A WASI command.
pub struct Program {
    pub name: String,
    pub wasm: PathBuf,
}

impl Program {
    /// Where its native build lies, if it has one.
    pub fn native(&self) -> PathBuf {
        self.wasm.with_extension("native")
    }
}

/// The programs of the corpus with these names, or all of them, built if need be. A name that ends
/// in `.wasm` is the path of some other program.
pub fn programs(names: &[String]) -> Result<Vec<Program>> {
    let all: Vec<_> = LIBRARIES.into_iter().chain(TABLE_PROGRAMS).map(String::from).collect();
    let names = if names.is_empty() { &all } else { names };
    for name in names.iter().filter(|name| !all.contains(name)) {
        if !name.ends_with(".wasm") {
            bail!("`{name}` is neither a .wasm file nor one of {}", all.join(", "));
        }
        ensure!(Path::new(name).is_file(), "there is no file {name}");
    }
    let program = |name: &String| {
        let wasm = if all.contains(name) { build(name)? } else { std::path::absolute(name)? };
        Ok(Program { name: wasm.file_stem().unwrap_or_default().display().to_string(), wasm })
    };
    names.iter().map(program).collect()
}

/// Returns the path of the module. The cache is named after the recipe, so it cannot go stale.
fn build(name: &str) -> Result<PathBuf> {
    let recipe = workspace::root().join("bench/corpus");
    let mut hasher = DefaultHasher::new();
    hash_tree(&recipe, &mut hasher)?;
    let out = shell::cache(&format!("corpus-{:016x}", hasher.finish()))?;
    let _lock = shell::lock(&out)?;
    let wasm = out.join(name).with_extension("wasm");
    if !wasm.exists() {
        shell::require(&[
            ("/usr/lib/llvm-19/bin/clang", "clang-19"),
            ("/usr/lib/llvm-19/bin/wasm-ld", "lld-19"),
            ("/usr/lib/wasm32-wasi/libc.a", "wasi-libc"),
            ("/usr/lib/llvm-19/lib/clang/19/lib/wasi", "libclang-rt-19-dev-wasm32"),
        ])?;
        announce(format!("building {name} in {}", out.display()));
        Command::new("bash").arg(recipe.join("build.sh")).arg(&out).arg(name).run()?;
    }
    Ok(wasm)
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> Result<()> {
    if path.is_dir() {
        return shell::entries(path)?.iter().try_for_each(|entry| hash_tree(entry, hasher));
    }
    fs::read(path)?.hash(hasher);
    Ok(())
}

/// Fails unless two engines, each given with its output, printed the same.
pub fn same_output(program: &str, one: (&str, &str), other: (&str, &str)) -> Result<()> {
    ensure!(
        one.1 == other.1,
        "{program} printed {:?} under {}, but {:?} under {}",
        one.1,
        one.0,
        other.1,
        other.0
    );
    Ok(())
}
