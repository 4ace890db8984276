//! Starts images on QEMU's whole machines.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::shell::{self, Run, announce};

/// A machine that `tests/boot/board` supports.
pub struct Board {
    pub arch: &'static str,
    pub bare_metal: &'static str,
    pub uefi: &'static str,
    options: &'static str,
    /// The address of `board_input`.
    input: u32,
    package: &'static str,
    firmware: &'static str,
    firmware_package: &'static str,
    /// What the firmware looks for on a disk.
    loader: &'static str,
}

pub const BOARDS: [Board; 2] = [
    Board {
        arch: "x86_64",
        bare_metal: "x86_64-unknown-none",
        uefi: "x86_64-unknown-uefi",
        options: "-cpu max -no-reboot -device isa-debug-exit,iobase=0xf4,iosize=4",
        input: 12 << 20,
        package: "qemu-system-x86",
        firmware: "usr/share/ovmf/OVMF.fd",
        firmware_package: "ovmf",
        loader: "BOOTX64.EFI",
    },
    Board {
        arch: "aarch64",
        bare_metal: "aarch64-unknown-none-softfloat",
        uefi: "aarch64-unknown-uefi",
        options: "-M virt,gic-version=2 -cpu cortex-a53 -semihosting",
        input: 0x4000_0000 + (12 << 20),
        package: "qemu-system-arm",
        firmware: "usr/share/qemu-efi-aarch64/QEMU_EFI.fd",
        firmware_package: "qemu-efi-aarch64",
        loader: "BOOTAA64.EFI",
    },
];

const OPTIONS: &str = "-accel tcg -m 512M -nodefaults -display none -serial stdio";
const TIMEOUT_SECONDS: &str = "240";
/// The status with which `board_exit` reports success.
const PASSED: i32 = 33;

/// QEMU and its firmware.
pub struct Qemu {
    /// The folder that they are installed or unpacked in.
    root: PathBuf,
}

impl Qemu {
    /// Finds them, or unpacks Debian's into the cache. Installing those could replace other
    /// packages of QEMU, and would start services.
    pub fn prepare() -> Result<Self> {
        let system = Self { root: "/".into() };
        if system.is_complete() {
            return Ok(system);
        }
        let dir = shell::cache("qemu-system")?;
        let _lock = shell::lock(&dir)?;
        let private = Self { root: dir.join("root") };
        if !private.is_complete() {
            unpack(&dir, &private.root)?;
        }
        Ok(private)
    }

    fn program(&self, board: &Board) -> PathBuf {
        self.root.join(format!("usr/bin/qemu-system-{}", board.arch))
    }

    fn is_complete(&self) -> bool {
        BOARDS.iter().all(|it| self.program(it).exists() && self.root.join(it.firmware).exists())
    }

    fn command(&self, board: &Board) -> Result<Command> {
        let mut command = Command::new("timeout");
        command.args(["--foreground", TIMEOUT_SECONDS]).arg(self.program(board));
        command.args(OPTIONS.split(' ')).args(board.options.split(' '));
        if self.root != Path::new("/") {
            let libraries = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
            let folders = [self.root.join("usr").join(&libraries), self.root.join(libraries)];
            command.env("QEMU_MODULE_DIR", folders[0].join("qemu"));
            command.env("LD_LIBRARY_PATH", std::env::join_paths(folders)?);
            for data in ["usr/share/qemu", "usr/share/seabios"] {
                command.arg("-L").arg(self.root.join(data));
            }
        }
        Ok(command)
    }

    /// Boots an ELF file with a scenario and its data, and returns the lines that it printed.
    pub fn boot(&self, board: &Board, image: &Path, scenario: &str, data: &[u8]) -> Result<String> {
        let input = [scenario.as_bytes(), b"\n", data].concat();
        ensure!(input.len() < 20 << 20, "the input exceeds the limit of 20 MiB");
        let (dir, name) = (folder_of(image)?, format!("input-{}", std::process::id()));
        fs::write(dir.join(&name), [&(input.len() as u32).to_le_bytes(), &*input].concat())?;
        let mut command = self.command(board)?;
        // Paths are kept out of options, in which commas are special.
        command.current_dir(dir).arg("-kernel").arg(image).arg("-device");
        command.arg(format!("loader,file={name},addr={:#x},force-raw=on", board.input));
        if scenario == "interrupts" {
            // Time then follows the count of instructions, whatever the load on this machine.
            command.args(["-icount", "shift=5"]);
        }
        let lines = verdict(command);
        fs::remove_file(dir.join(name))?;
        lines
    }

    /// Boots a UEFI application, and returns the lines that it printed.
    pub fn boot_uefi(&self, board: &Board, image: &Path) -> Result<String> {
        let dir = folder_of(image)?;
        fs::create_dir_all(dir.join("disk/EFI/BOOT"))?;
        fs::copy(image, dir.join("disk/EFI/BOOT").join(board.loader))?;
        let mut command = self.command(board)?;
        command.current_dir(dir).arg("-bios").arg(self.root.join(board.firmware));
        command.args(["-drive", "if=virtio,format=raw,readonly=on,file=fat:disk"]);
        command.args(["-boot", "menu=on,splash-time=0"]);
        verdict(command)
    }
}

fn folder_of(image: &Path) -> Result<&Path> {
    image.parent().context("the image is in no folder")
}

fn verdict(mut command: Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output().context("cannot start QEMU")?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let cause = match output.status.code() {
        Some(PASSED) => {
            let lines = printed.lines().filter_map(|line| Some(line.split_once("| ")?.1));
            return Ok(lines.collect::<Vec<_>>().join("\n"));
        }
        Some(0) => "the machine reset, as x86-64 does if its stack overflows".into(),
        Some(124) => format!("the image was still running after {TIMEOUT_SECONDS} s"),
        _ => format!("the image failed ({})", output.status),
    };
    bail!("{cause}\n{printed}{}", String::from_utf8_lossy(&output.stderr))
}

fn unpack(dir: &Path, root: &Path) -> Result<()> {
    let emulators = BOARDS.map(|board| board.package);
    let wanted = [emulators, BOARDS.map(|board| board.firmware_package)].concat();
    shell::update_packages(&wanted)?;
    announce(format!("unpacking them into {}", root.display()));
    let mut plan = Command::new("apt-get");
    plan.args(["--simulate", "install", "--no-install-recommends"]).args(emulators);
    let plan = plan.read()?.stdout;
    let needed = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
    // These are named even if they are installed, since the emulators look for them in `root`.
    let data = ["qemu-system-common", "qemu-system-data", "seabios"];
    let packages: std::collections::BTreeSet<_> = needed.chain(wanted).chain(data).collect();

    let scratch = dir.join("scratch");
    for stale in [&scratch, root].into_iter().filter(|path| path.exists()) {
        fs::remove_dir_all(stale)?;
    }
    fs::create_dir(&scratch)?;
    Command::new("apt-get")
        .current_dir(&scratch)
        .args(["download", "-qq"])
        .args(packages)
        .read()?;
    for archive in shell::entries(&scratch)? {
        Command::new("dpkg").arg("--extract").arg(archive).arg(scratch.join("root")).run()?;
    }
    fs::rename(scratch.join("root"), root)?;
    Ok(fs::remove_dir_all(scratch)?)
}
