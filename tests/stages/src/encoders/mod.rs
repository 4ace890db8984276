//! Each encoder against an independent decoder: single forms with random operands, and whole functions.

mod aarch64;
mod x86_64;

use std::collections::BTreeMap;
use std::fmt::Debug;

use inlay_jit::code::RelocKind;
use inlay_jit::ir::Module;
use inlay_jit::{Audit, Code};
use inlay_testkit::check::{Check, Failure, stage};
use inlay_testkit::{Dice, generate};

use crate::compile::{Machine, improved};
use crate::{Seen, modules};

/// Checks the x86-64 encoder.
pub fn x86_64(bytes: &[u8], seen: &mut Seen) {
    check(bytes, x86_64::forms, x86_64::functions, seen);
}

/// Checks the AArch64 encoder.
pub fn aarch64(bytes: &[u8], seen: &mut Seen) {
    check(bytes, aarch64::forms, aarch64::functions, seen);
}

fn check(bytes: &[u8], forms: fn(&mut Dice<'_>), functions: Check, seen: &mut Seen) {
    let mut dice = Dice::new(bytes);
    if dice.one_in(2) {
        forms(&mut dice);
        seen.note("samples");
    } else {
        modules::check_with(dice.rest(), generate, functions, seen);
    }
}

/// Checks the runtime stub, and the module as it is or optimised, whichever `variant` says.
fn check_code<T: Audit + Debug>(
    machine: &Machine<T>,
    module: &Module,
    variant: u16,
    decode: impl Fn(&[u8], u32) -> Result<Decoded, String>,
) -> Result<(), Failure> {
    let inspect = |code: &Code| check_tables(code, &decode);
    stage("compiling the stub", || inspect(&machine.runtime_stub()?))?;
    match variant % 2 {
        0 => machine.compile_module(module, inspect),
        _ => {
            let better = improved(module)?;
            machine.compile_module(&better, inspect)
        }
    }
}

/// What a decoder says of one instruction.
#[derive(Clone, Copy, Default)]
struct Decoded {
    size: u32,
    calls: bool,
    /// Whether it branches to an offset that it holds.
    branches: bool,
    /// Whether it touches memory, or is undefined.
    may_fault: bool,
}

/// Every byte that is not data must decode, and each table must point at the right instructions.
fn check_tables(
    code: &Code,
    decode: impl Fn(&[u8], u32) -> Result<Decoded, String>,
) -> Result<(), String> {
    let (mut starts, mut offset) = (BTreeMap::new(), 0);
    let end = code.bytes.len() as u32;
    for data in code.data.iter().cloned().chain(std::iter::once(end..end)) {
        while offset < data.start {
            let decoded = decode(&code.bytes[offset as usize..data.start as usize], offset);
            let decoded = decoded.map_err(|cause| format!("at offset {offset:#x}, {cause}"))?;
            starts.insert(offset, decoded);
            offset += decoded.size;
        }
        offset = data.end;
    }
    let require = |holds: bool, offset: u32, what: &str| {
        holds.then_some(()).ok_or_else(|| format!("offset {offset:#x} is not {what}"))
    };
    let around = |offset: u32| starts.range(..=offset).next_back().map(|(&at, &it)| (at, it));
    for trap in &code.traps {
        let fits = starts.get(&trap.offset).is_some_and(|it| it.may_fault || it.calls);
        require(fits, trap.offset, "an instruction that can trap")?;
    }
    for call in code.relocs.iter().filter(|reloc| reloc.kind == RelocKind::Call) {
        require(around(call.offset).is_some_and(|it| it.1.branches), call.offset, "in a branch")?;
    }
    for site in code.metadata().sites() {
        let fits =
            around(site.offset - 1).is_some_and(|(at, it)| it.calls && at + it.size == site.offset);
        require(fits, site.offset, "the end of a call")?;
    }
    for patch in code.metadata().patches() {
        require(starts.contains_key(&patch.offset), patch.offset, "an instruction to patch")?;
    }
    Ok(())
}
