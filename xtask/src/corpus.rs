//! Builds the programs of `bench/corpus` and `bench/rust`, and fetches modules from npm.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::cross::Cross;
use crate::shell::{self, Run, announce};
use crate::workspace;

/// The programs in C.
pub const LIBRARIES: [&str; 5] = ["zlib", "lua", "lame", "zstd", "sqlite"];
const CPP: [&str; 3] = ["box2d", "eigen", "stl"];
const RUST: [&str; 8] = ["bigint", "brotli", "hashes", "jpeg", "json", "markdown", "regex", "rhai"];
/// Small programs that do little but call through function tables.
pub const TABLE_PROGRAMS: [&str; 4] = ["shapes", "sort", "closures", "filters"];

/// Modules that can only be compiled, as they need their JavaScript: a name, a package and a file.
const NPM: [[&str; 3]; 6] = [
    ["harfbuzz", "harfbuzzjs@1.6.4", "dist/harfbuzz.wasm"],
    ["quickjs", "@jitl/quickjs-wasmfile-release-sync@0.32.0", "dist/emscripten-module.wasm"],
    ["resvg", "@resvg/resvg-wasm@2.6.2", "index_bg.wasm"],
    ["canvaskit", "canvaskit-wasm@0.42.0", "bin/canvaskit.wasm"],
    ["esbuild", "@esbuild/wasi-preview1@0.27.2", "esbuild.wasm"],
    ["swc", "@swc/wasm@1.16.32", "wasm_bg.wasm"],
];

const WASM: &str = "wasm32-unknown-unknown";

/// A module.
pub struct Program {
    pub name: String,
    pub wasm: PathBuf,
    /// Whether it is a WASI command.
    pub runs: bool,
}

impl Program {
    /// Where its native build lies, if it has one.
    pub fn native(&self) -> PathBuf {
        self.wasm.with_extension("native")
    }
}

/// The programs with these names, or all that run, built if need be. `npm` stands for all its
/// modules, and a name that ends in `.wasm` is the path of some other command.
pub fn programs(names: &[String]) -> Result<Vec<Program>> {
    let all = [&LIBRARIES[..], &CPP, &RUST, &TABLE_PROGRAMS].concat();
    let modules = NPM.map(|[name, ..]| name);
    let mut wanted = if names.is_empty() { all.clone() } else { Vec::new() };
    for name in names {
        match name.as_str() {
            "npm" => wanted.extend(modules),
            name if all.contains(&name) || modules.contains(&name) => wanted.push(name),
            name if name.ends_with(".wasm") => {
                ensure!(Path::new(name).is_file(), "there is no file {name}");
                wanted.push(name);
            }
            name => {
                let known = [&all[..], &modules, &["npm"]].concat().join(", ");
                bail!("`{name}` is neither a .wasm file nor one of {known}")
            }
        }
    }
    let program = |name: &str| {
        let module = NPM.into_iter().find(|module| module[0] == name);
        let wasm = match module {
            Some(module) => fetch(module)?,
            None if RUST.contains(&name) => build("rust", name, with_cargo)?,
            None if all.contains(&name) => build("corpus", name, with_clang)?,
            None => std::path::absolute(name)?,
        };
        let name = wasm.file_stem().unwrap_or_default().display().to_string();
        Ok(Program { name, wasm, runs: module.is_none() })
    };
    wanted.into_iter().map(program).collect()
}

/// Returns the path of the module. The cache is named after the recipe, so it cannot go stale.
fn build(folder: &str, name: &str, make: fn(&Path, &Path, &str) -> Result<()>) -> Result<PathBuf> {
    let recipe = workspace::root().join("bench").join(folder);
    let mut hasher = DefaultHasher::new();
    hash_tree(&recipe, &mut hasher)?;
    let out = shell::cache(&format!("{folder}-{:016x}", hasher.finish()))?;
    let _lock = shell::lock(&out)?;
    let wasm = out.join(name).with_extension("wasm");
    if !wasm.exists() {
        announce(format!("building {name} in {}", out.display()));
        make(&recipe, &out, name)?;
    }
    Ok(wasm)
}

fn with_clang(recipe: &Path, out: &Path, name: &str) -> Result<()> {
    shell::require(&[
        ("/usr/lib/llvm-19/bin/clang", "clang-19"),
        ("/usr/lib/llvm-19/bin/wasm-ld", "lld-19"),
        ("/usr/lib/wasm32-wasi/libc.a", "wasi-libc"),
        ("/usr/lib/llvm-19/lib/clang/19/lib/wasi", "libclang-rt-19-dev-wasm32"),
    ])?;
    if CPP.contains(&name) {
        shell::require(&[
            ("c++", "g++"),
            ("/usr/lib/wasm32-wasi/libc++.a", "libc++-19-dev-wasm32"),
            ("/usr/lib/wasm32-wasi/libc++abi.a", "libc++abi-19-dev-wasm32"),
            ("/usr/include/eigen3", "libeigen3-dev"),
        ])?;
    }
    Command::new("bash").arg(recipe.join("build.sh")).arg(out).arg(name).run()
}

fn with_cargo(recipe: &Path, out: &Path, name: &str) -> Result<()> {
    let cross = Cross::prepare(&[WASM])?;
    // The module appears last, since it marks the program as built.
    for (triple, extension) in [("host-tuple", "native"), (WASM, "wasm")] {
        let args = format!("build --quiet --locked --release --message-format=json --bin {name}");
        let printed = cross.cargo(&args, triple)?.current_dir(recipe).read()?.stdout;
        let messages = printed.lines().filter_map(|line| line.parse::<serde_json::Value>().ok());
        let mut files = messages.filter_map(|it| Some(PathBuf::from(it["executable"].as_str()?)));
        let file = files.next_back().context("Cargo built no program")?;
        fs::copy(file, out.join(name).with_extension(extension))?;
    }
    Ok(())
}

fn fetch([name, package, file]: [&str; 3]) -> Result<PathBuf> {
    let dir = shell::cache(&format!("npm/{package}"))?;
    let _lock = shell::lock(&dir)?;
    let wasm = dir.join(name).with_extension("wasm");
    if !wasm.exists() {
        shell::require(&[("npm", "npm")])?;
        announce(format!("fetching with npm: {package}, into {}", dir.display()));
        let archive = Command::new("npm").args(["pack", package]).current_dir(&dir).read()?.stdout;
        Command::new("tar").args(["-xzf", archive.trim_end()]).current_dir(&dir).run()?;
        fs::rename(dir.join("package").join(file), &wasm)?;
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
