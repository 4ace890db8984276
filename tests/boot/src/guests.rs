//! The programs that every image runs.

use alloc::string::{String, ToString};
use core::fmt::Write;

use inlay_jit::{Host, Target};
use inlay_vm_tutorial::{Config, Program, Report, Stats};
use inlay_vm_wasm::{self as wasm, Engine, Imports, Module, Store, TrapKind, Val};

use crate::board::say;
use crate::code::{self, Machine};
use crate::heap::HEAP;

/// ```wat
/// (memory 1)
/// (func $load (param i32) (result i32) (i32.load offset=1 (local.get 0)))
/// (func (export "squares") (param $n i32) (result i32) (local $sum i32)
///   (loop
///     (i32.store offset=1 (local.get $n) (i32.mul (local.get $n) (local.get $n)))
///     (local.set $sum (i32.add (local.get $sum) (call $load (local.get $n))))
///     (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
///   (local.get $sum))
/// (func $down (export "down") (param i32) (result i32) (i32.eqz (call $down (local.get 0))))
/// ```
const INTEGERS: &[u8] = b"\0asm\x01\0\0\0\x01\x06\x01\x60\x01\x7f\x01\x7f\x03\x04\x03\0\0\0\
    \x05\x03\x01\0\x01\x07\x12\x02\x07squares\0\x01\x04down\0\x02\x0a\x37\x03\
    \x07\0\x20\0\x28\x02\x01\x0b\
    \x25\x01\x01\x7f\x03\x40\x20\0\x20\0\x20\0\x6c\x36\x02\x01\x20\x01\x20\0\x10\0\x6a\x21\x01\
    \x20\0\x41\x01\x6b\x22\0\x0d\0\x0b\x20\x01\x0b\
    \x07\0\x20\0\x10\x02\x45\x0b";

/// ```wat
/// (func (export "square") (param f64) (result f64) (f64.mul (local.get 0) (local.get 0)))
/// ```
const FLOATS: &[u8] = b"\0asm\x01\0\0\0\x01\x06\x01\x60\x01\x7c\x01\x7c\x03\x02\x01\0\
    \x07\x0a\x01\x06square\0\0\x0a\x09\x01\x07\0\x20\0\x20\0\xa2\x0b";

/// The target for a processor whose floating-point unit is on.
pub fn with_floats(mut target: Host) -> Host {
    target.env.general_only = false;
    target
}

/// Runs each program, and checks that nothing is left over.
pub fn run_all(machine: Machine, target: Host) {
    let before = HEAP.live.get();
    speculate(machine, target);
    trap(machine, target);
    floats(machine, target);
    assert_eq!((HEAP.live.get(), code::is_all_returned()), (before, true));
    say(format_args!("{} bytes of heap", HEAP.peak.get()));
}

#[inline(never)]
pub fn run_tutorial(
    source: &str,
    mut machine: Machine,
    target: Host,
    output: &mut dyn Write,
) -> Report {
    let mut config = Config::default();
    (config.target, config.threshold) = (target, 100);
    (config.stack_bytes, config.heap_bytes) = (4 << 10, 16 << 10);
    let report = Program::parse(source).unwrap().run(&config, &mut machine, output);
    assert_eq!(report.error, None);
    report
}

#[inline(never)]
fn speculate(machine: Machine, target: Host) {
    let mut output = String::new();
    let source = include_str!("../programs/speculate.tut");
    let report = run_tutorial(source, machine, target, &mut output);
    assert!(report.failures.is_empty(), "{:?}", report.failures);
    // 15,000 times the scaled areas of both shapes, and 30,000.
    assert_eq!(output, "450000\n330000\n480000\nexpected an integer\n");
    let Stats { compiled, inlined, deopts, invalidations, freed, collections, .. } = report.stats;
    say(format_args!(
        "{compiled} compiled, {inlined} inlined, {deopts} deoptimised, {invalidations} \
         invalidated, {freed} freed, {collections} collections"
    ));
    assert!(![compiled, inlined, deopts, invalidations, freed, collections].contains(&0));
}

pub fn wasm_config(target: Host) -> wasm::Config {
    let mut config = wasm::Config::default();
    (config.target, config.host_stack_bytes) = (target, 4 << 10);
    config
}

/// Gives a way to call the exports of a module.
#[inline(never)]
fn instantiate(
    binary: &[u8],
    machine: Machine,
    target: Host,
) -> wasm::Result<impl FnMut(&str, Val) -> Result<Val, TrapKind>> {
    let engine = Engine::with_platform(wasm_config(target), machine)?;
    let module = Module::new(&engine, binary)?;
    let mut store = Store::new(&engine);
    let instance = store.instantiate(&module, &Imports::new())?;
    Ok(move |name: &str, arg| {
        match store.exported_func(instance, name).and_then(|func| store.call(func, &[arg])) {
            Err(wasm::Error::Trap(trap)) => Err(trap.kind),
            other => Ok(other.unwrap()[0]),
        }
    })
}

#[inline(never)]
fn trap(machine: Machine, target: Host) {
    let mut call = instantiate(INTEGERS, machine, target).unwrap();
    assert_eq!(call("squares", Val::I32(1 << 16)), Err(TrapKind::MemoryOutOfBounds));
    assert_eq!(call("down", Val::I32(0)), Err(TrapKind::StackOverflow));
    let n = 60_000_i64;
    let sum = n * (n + 1) * (2 * n + 1) / 6;
    assert_eq!(call("squares", Val::I32(n as i32)), Ok(Val::I32(sum as i32)));
}

#[inline(never)]
fn floats(machine: Machine, target: Host) {
    match instantiate(FLOATS, machine, target) {
        Ok(mut call) if !target.env().general_only => {
            assert_eq!(call("square", Val::F64(1.5)), Ok(Val::F64(2.25)));
        }
        Ok(_) => panic!("a float was compiled"),
        Err(error) => {
            let is_clear = error.to_string().contains("only general registers");
            assert!(target.env().general_only && is_clear, "{error}");
        }
    }
}
