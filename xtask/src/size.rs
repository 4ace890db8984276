//! Measures what Inlay takes of a kernel's memory, and holds it to its limits.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use object::elf::SHF_ALLOC;
use object::{Object, ObjectSection, SectionFlags};

use crate::boot::{Images, on_both};
use crate::cross::{BARE_METAL, Cross};
use crate::qemu::{BOARDS, Board};
use crate::shell::{self, Run};
use crate::{capi, corpus, workspace};

/// Each measure: the word that an image prints it after, its name, and its limit.
const MEASURES: [(&str, &str, u64); 5] = [
    ("code", "Code and data, bytes", 500_000),
    ("stack", "Stack, bytes", 12 << 10),
    ("frugal", "Peak heap for 500 instructions, frugally, bytes", 100_000),
    ("heap", "The same for a context that stays warm", 200_000),
    ("allocations", "Allocations with a warm context", 0),
];

/// The functions of the C API that serve files and logs, and have no part in compiling.
const FILES: [&str; 4] =
    ["inlay_profile_read", "inlay_profile_write", "inlay_profile_merge", "inlay_log_write"];

/// The bytes of a program that keeps every other function, and nothing else.
fn code_and_data(images: &Images, board: &Board) -> Result<u64> {
    let header = fs::read_to_string(workspace::root().join("crates/capi/include/inlay.h"))?;
    let before_bracket = header.split('(').filter_map(|text| text.rsplit([' ', '*', '\n']).next());
    let functions =
        before_bracket.filter(|name| name.starts_with("inlay_") && !FILES.contains(name));
    let program = images.path(board.bare_metal, "whole-api");
    let mut link = capi::kernel_compiler(board);
    link.args(functions.map(|name| format!("-u{name}")));
    for hook in ["alloc", "free", "panic"] {
        link.arg(format!("-Wl,--defsym=inlay_host_{hook}=inlay_compile"));
    }
    link.args(["-einlay_compile", "-o"]).arg(&program);
    link.arg(images.path(board.bare_metal, "libinlay.a")).run()?;

    let bytes = fs::read(program)?;
    let file = object::File::parse(&*bytes)?;
    let is_loaded = |section: &object::Section<'_, '_>| match section.flags() {
        SectionFlags::Elf { sh_flags, .. } => sh_flags.contains(SHF_ALLOC),
        _ => false,
    };
    // Nothing unwinds, so a kernel's linker script discards these tables.
    let is_needed = |section: &object::Section<'_, '_>| section.name() != Ok(".eh_frame");
    Ok(file.sections().filter(is_loaded).filter(is_needed).map(|section| section.size()).sum())
}

/// The largest figure of each measure, with what it was taken of.
type Figures = BTreeMap<String, (u64, String)>;

fn measure(images: &Images, board: &Board, programs: &[PathBuf]) -> Result<Figures> {
    let code = (code_and_data(images, board)?, "the C API".into());
    let mut figures = Figures::from([("code".into(), code)]);
    let mut run = |scenario: &str, subject: &str, data: &[u8]| -> Result<()> {
        let lines = images.run(board, scenario, data);
        let lines = lines.with_context(|| format!("{subject} on {}", board.arch))?;
        for (word, figure) in lines.lines().filter_map(|line| line.split_once(' ')) {
            let (most, figure) = (figures.entry(word.into()).or_default(), figure.parse()?);
            *most = (figure, subject.into()).max(most.clone());
        }
        Ok(())
    };
    run("heap", "the sample function", &[])?;
    for path in programs {
        let [name, kind] = [path.file_name(), path.extension()].map(Option::unwrap_or_default);
        run(&kind.to_string_lossy(), &name.to_string_lossy(), &fs::read(path)?)?;
    }
    Ok(figures)
}

/// Prints the figures, and fails if one is past its limit. The stack is measured over `programs`.
pub fn enforce(images: &Images, programs: &[PathBuf]) -> Result<()> {
    let figures = on_both(|board| measure(images, board, programs))?;
    println!("| Measure | Limit | {} | {} |\n|---|--:|--:|--:|", BOARDS[0].arch, BOARDS[1].arch);
    let mut excesses = Vec::new();
    for (word, name, limit) in MEASURES {
        print!("| {name} | {limit} |");
        for (Board { arch, .. }, figures) in BOARDS.iter().zip(&figures) {
            let (figure, subject) = figures.get(word).context("an image left a figure out")?;
            print!(" {figure} |");
            if *figure > limit {
                excesses.push(format!("{name}: {figure} for {subject} on {arch} exceeds {limit}"));
            }
        }
        println!();
    }
    ensure!(excesses.is_empty(), "{}", excesses.join("\n"));
    Ok(())
}

/// The programs that are quick to measure, and need nothing to be built.
pub fn quick_programs() -> Vec<PathBuf> {
    let names = ["tests/boot/programs/speculate.tut", "tests/boot/programs/inlining.tut"];
    names.map(|name| workspace::root().join(name)).into()
}

/// `cargo xtask size`.
pub fn run(names: &[String]) -> Result<()> {
    let mut programs = quick_programs();
    programs.extend(corpus::programs(names)?.into_iter().map(|program| program.wasm));
    programs.extend(shell::entries(&workspace::root().join("crates/vm-tutorial/programs"))?);
    enforce(&Images::build(&Cross::prepare(&BARE_METAL)?, false)?, &programs)
}
