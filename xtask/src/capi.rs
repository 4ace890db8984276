//! Builds and runs the C programs of `crates/capi`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::boot::{Images, on_both};
use crate::check::Steps;
use crate::cross::{BARE_METAL, Cross, EMULATED};
use crate::qemu::Board;
use crate::shell::{self, Run};
use crate::workspace::{self, cargo};

/// Builds the library with the features that `cargo xtask test` gives its parts, so one build serves.
const BUILD_AS_TESTED: &str = "build --workspace --all-features --lib --test header";
const HOSTED: [&str; 2] = ["examples/hosted.c", "tests/api.c"];

/// What the manual's example needs before it.
const PRELUDE: &str = "#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <inlay.h>
void *inlay_host_alloc(size_t size, size_t align) { return aligned_alloc(align, size); }
void inlay_host_free(void *block, size_t size, size_t align) { (void)size, (void)align, free(block); }
static int fail(const char *message) { return puts(message), 1; }
";

/// Makes a program of the manual's example, in `dir`.
fn write_example(dir: &Path) -> Result<PathBuf> {
    let (example, path) = (workspace::example("docs/c-api.md", "c")?, dir.join("manual.c"));
    fs::write(&path, format!("{PRELUDE}int main(void) {{\n{example}}}\n"))?;
    Ok(path)
}

/// The C compiler for an architecture.
pub fn compiler(arch: &str) -> Command {
    let mut command = Command::new(if arch == EMULATED.name { EMULATED.linker } else { "cc" });
    command.current_dir(workspace::root().join("crates/capi"));
    command.args("-std=c11 -O1 -Wall -Wextra -Wpedantic -Werror -Iinclude".split(' '));
    command.arg("-Wl,--gc-sections,--strip-debug");
    command
}

/// Runs the programs that have a C library, on both architectures.
pub fn hosted(cross: &Cross) -> Result<()> {
    shell::require(&[("c++", "g++")])?;
    let header = workspace::root().join("crates/capi/include/inlay.h");
    Command::new("c++").args(["-fsyntax-only", "-Wall", "-Werror", "-xc++"]).arg(header).run()?;
    cargo(BUILD_AS_TESTED).run()?;
    cross.cargo(BUILD_AS_TESTED, EMULATED.triple)?.args(["--exclude", "xtask"]).run()?;
    let native = workspace::target_dir()?;
    let manual = write_example(&native)?;
    on_both(|board| {
        let is_emulated = board.arch == EMULATED.name;
        let dir = if is_emulated { cross.target_dir.join(EMULATED.triple) } else { native.clone() };
        let (library, program) = (dir.join("debug/libinlay.a"), dir.join("debug/c-program"));
        HOSTED.iter().map(Path::new).chain([&*manual]).try_for_each(|source| {
            compiler(board.arch).arg(source).arg(&library).arg("-o").arg(&program).run()?;
            let [qemu, options @ ..] = EMULATED.runner();
            let mut command = Command::new(if is_emulated { Path::new(qemu) } else { &program });
            if is_emulated {
                command.args(options).arg(&program);
            }
            eprint!("{} on {}:\n{}", source.display(), board.arch, command.read()?.stdout);
            Ok(())
        })
    })
    .map(drop)
}

/// The compiler, with what a kernel's build would tell it.
pub fn kernel_compiler(board: &Board) -> Command {
    let mut command = compiler(board.arch);
    command.args("-ffreestanding -nostdlib -static -no-pie -fno-pie".split(' '));
    command.args(["-fno-stack-protector", "-mgeneral-regs-only", "-Wl,-znoexecstack"]);
    command.args((board.arch == "x86_64").then_some("-mno-red-zone"));
    command
}

/// Boots the program that has no C library, on both architectures.
pub fn freestanding(images: &Images) -> Result<()> {
    let folder = workspace::root().join("tests/boot/board");
    on_both(|board| {
        let (arch, image) = (board.arch, images.path(board.bare_metal, "freestanding"));
        let mut command = kernel_compiler(board);
        command.args(["examples/freestanding.c", "-Wl,--build-id=none", "-L"]).arg(&folder);
        command.args(["start", "io"].map(|part| folder.join(format!("{arch}-{part}.s"))));
        command.arg("-T").arg(folder.join(format!("{arch}.ld")));
        command.arg(images.path(board.bare_metal, "libinlay.a")).arg("-o").arg(&image).run()?;
        eprintln!("{arch}: {}", images.qemu.boot(board, &image, "", &[])?);
        Ok(())
    })
    .map(drop)
}

/// `cargo xtask capi`.
pub fn run() -> Result<()> {
    let cross = Cross::prepare(&[EMULATED.triple, BARE_METAL[0], BARE_METAL[1]])?;
    let mut steps = Steps::default();
    steps.run("hosted C programs", || hosted(&cross));
    steps.run("a freestanding C program", || freestanding(&Images::build(&cross, false)?));
    steps.finish()
}
