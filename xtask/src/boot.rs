//! Builds the images of `tests/boot`, and the C library without `std`, and boots them.

use std::path::PathBuf;
use std::thread;

use anyhow::{Context, Result};

use crate::check::Steps;
use crate::cross::Cross;
use crate::qemu::{BOARDS, Board, Qemu};
use crate::shell::{Run, announce};

const SCENARIOS: [&str; 4] = ["plain", "no-fpu", "interrupts", "out-of-memory"];

/// The targets that the images are built for.
pub fn triples() -> Vec<&'static str> {
    BOARDS.iter().flat_map(|board| [board.bare_metal, board.uefi]).collect()
}

/// What was built at opt-level `s`, and the machines to run it on.
pub struct Images {
    pub qemu: Qemu,
    target_dir: PathBuf,
}

impl Images {
    /// Builds for bare metal, and if asked for UEFI.
    pub fn build(cross: &Cross, uefi: bool) -> Result<Self> {
        let build = |packages: &str, [first, second]: [&str; 2]| {
            let args = format!("build --profile small --no-default-features {packages}");
            cross.cargo(&args, first)?.args(["--target", second]).run()
        };
        announce("building the boot images");
        thread::scope(|scope| {
            let qemu = scope.spawn(Qemu::prepare);
            build("-p inlay-boot -p inlay-capi", BOARDS.map(|board| board.bare_metal))?;
            if uefi {
                build("-p inlay-boot", BOARDS.map(|board| board.uefi))?;
            }
            let qemu = qemu.join().ok().context("fetching QEMU panicked")??;
            Ok(Self { qemu, target_dir: cross.target_dir.clone() })
        })
    }

    /// Where a product of the build is.
    pub fn path(&self, triple: &str, name: &str) -> PathBuf {
        self.target_dir.join(triple).join("small").join(name)
    }

    /// Runs a scenario on bare metal, and returns what it printed.
    pub fn run(&self, board: &Board, scenario: &str, data: &[u8]) -> Result<String> {
        self.qemu.boot(board, &self.path(board.bare_metal, "inlay-boot"), scenario, data)
    }

    /// Adds a step for each kind of image.
    pub fn boot(&self, steps: &mut Steps) {
        let show = |board: &Board, scenario: &str, lines: Result<String>| {
            let name = format!("{}, {scenario}", board.arch);
            eprintln!("{name}: {}", lines.with_context(|| name.clone())?.replace('\n', "; "));
            Ok(())
        };
        steps.run("booting on bare metal", || {
            on_both(|board| {
                SCENARIOS.iter().try_for_each(|name| show(board, name, self.run(board, name, &[])))
            })
            .map(drop)
        });
        steps.run("booting under UEFI", || {
            on_both(|board| {
                let image = self.path(board.uefi, "inlay-boot.efi");
                show(board, "UEFI", self.qemu.boot_uefi(board, &image))
            })
            .map(drop)
        });
    }
}

/// Does some work for both boards at once.
pub fn on_both<T: Send>(work: impl Fn(&Board) -> Result<T> + Sync) -> Result<[T; 2]> {
    thread::scope(|scope| {
        let second = scope.spawn(|| work(&BOARDS[1]));
        let first = work(&BOARDS[0]);
        let second = second.join().ok().context("a thread panicked")?;
        Ok([first?, second?])
    })
}

/// `cargo xtask boot`.
pub fn run() -> Result<()> {
    let mut steps = Steps::default();
    Images::build(&Cross::prepare(&triples())?, true)?.boot(&mut steps);
    steps.finish()
}
