//! `--preset`, `--harden`, `--fuel` and `audit`.

use crate::common::Folder;
use crate::{COLLATZ, MANDELBROT};

const SHAPES: &str = include_str!("../../../vm-tutorial/programs/shapes.tut");
const SPIN: &str = r#"(func (export "main") (loop (br 0)))
    (func (export "big") (result i32) (i32.const 0x12345678))"#;

#[test]
fn the_kernel_preset_runs_all_but_floats() {
    let folder = Folder::with(&[("m.wat", MANDELBROT), ("c.ir", COLLATZ)]);
    assert_eq!(folder.prints("run --preset kernel c.ir --invoke steps 27"), "111\n");
    folder.fails("run --preset kernel m.wat", 1, "a float needs vector registers");
    let hardened = folder.prints("run m.wat --preset kernel --allow-floats --check");
    assert_eq!(hardened, folder.prints("run m.wat"));
    folder.fails("run m.wat --allow-floats", 2, "--preset");
}

#[test]
fn the_seed_decides_the_code_and_compiling_is_repeatable() {
    let folder = Folder::with(&[("s.wat", SPIN)]);
    for (target, pad) in [("x86_64", "endbr64"), ("aarch64", "hint")] {
        let asm =
            |more| folder.prints(&format!("compile s.wat --target {target} --emit asm {more}"));
        let (plain, hardened) = (asm(""), asm("--preset kernel"));
        assert!(plain.contains("@f1.big:"), "{plain}");
        assert!(plain.contains("0x1234") && !plain.contains(pad), "{plain}");
        assert!(!hardened.contains("0x1234") && hardened.contains(pad), "{hardened}");
        assert_eq!(hardened, asm("--preset kernel"));
        assert_ne!(hardened, asm("--preset kernel --seed 1"));
    }
}

#[test]
fn code_that_is_kept_has_a_secret_seed() {
    let folder = Folder::with(&[("s.wat", SPIN)]);
    for (out, more) in [("s.o", ""), ("s.inlay", ""), ("s.bin", "--emit obj")] {
        let bytes = |seed| {
            folder.prints(&format!("compile s.wat --preset kernel -o {out} {more} {seed}"));
            std::fs::read(folder.0.path().join(out)).unwrap()
        };
        assert_ne!(bytes(""), bytes(""));
        assert_eq!(bytes("--seed 5"), bytes("--seed 5"));
    }
    assert_eq!(folder.prints("run s.inlay --preset kernel --invoke big"), "305419896\n");
}

#[test]
fn every_kind_of_program_passes_the_audit() {
    let folder = Folder::with(&[("m.wat", MANDELBROT), ("c.ir", COLLATZ), ("s.tut", SHAPES)]);
    for target in ["x86_64", "aarch64"] {
        for file in ["m.wat --allow-floats", "c.ir", "s.tut"] {
            let report = folder.prints(&format!("audit {file} --preset kernel --target {target}"));
            assert!(
                report.contains(" functions pass, ") && !report.contains(", 0 with"),
                "{report}"
            );
        }
    }
}

#[test]
fn fuel_stops_a_loop() {
    let folder = Folder::with(&[("s.wat", SPIN), ("c.ir", COLLATZ)]);
    folder.fails("run s.wat --fuel 1000", 1, "trap: out of fuel in function 0");
    assert_eq!(folder.prints("run s.wat --fuel 1 --invoke big"), "305419896\n");
    folder.fails("run c.ir --fuel 1", 2, "only WebAssembly takes --fuel");

    // Stored code that is not metered must not pass for code that is.
    folder.prints("compile s.wat -o s.inlay");
    folder.fails("run s.inlay --fuel 1000", 1, "other bounds checks or restrictions");
}
