//! The roles of the registers, and the calling conventions.

use inlay_codegen::abi::{Carriers, Convention, Registers};
use inlay_codegen::reg::{Reg, RegSet};

/// The encoder's scratch register for addresses.
pub const X16: Reg = Reg::int(16);
/// The encoder's scratch register for everything else.
pub const X17: Reg = Reg::int(17);
pub const FP: Reg = Reg::int(29);
pub const LR: Reg = Reg::int(30);
/// Register 31 as a base address, and beside an immediate or extended operand of `add` and `sub`.
pub const SP: Reg = Reg::int(31);
/// Register 31 everywhere else.
pub const ZR: Reg = Reg::int(31);

macro_rules! regs {
    ($class:ident: $($number:literal)*) => { [$(Reg::$class($number)),*] };
}

const CALLER_SAVED: RegSet = RegSet::range(Reg::int(0), Reg::int(15))
    .with(RegSet::range(Reg::float(0), Reg::float(7)))
    .with(RegSet::range(Reg::float(16), Reg::float(31)));
/// Only the low 64 bits of the float registers are preserved, and no value is wider.
const CALLEE_SAVED: RegSet =
    RegSet::range(Reg::int(19), Reg::int(28)).with(RegSet::range(Reg::float(8), Reg::float(15)));
const PRESERVED: RegSet = CALLEE_SAVED.with(RegSet::of(&[FP]));

const C: Carriers = Carriers::new(&regs![int: 0 1 2 3 4 5 6 7], &regs![float: 0 1 2 3 4 5 6 7]);
const FAST: Carriers = Carriers::new(&regs![int: 0 1 2 3 4 5 6 7 8 9 10 11], C.float);
const AAPCS: Convention = Convention { args: C, results: C, callee_saved: PRESERVED };

pub const REGISTERS: Registers = Registers {
    allocatable: CALLER_SAVED.with(CALLEE_SAVED),
    reservable: RegSet::range(Reg::int(12), Reg::int(14))
        .with(RegSet::range(Reg::int(18), Reg::int(28)))
        .with(RegSet::range(Reg::float(8), Reg::float(31))),
    preferred: CALLER_SAVED,
    frame_pointer: FP,
    pins: regs![int: 19 20 21 22],
    callee: Reg::int(15),
    c: AAPCS,
    runtime: AAPCS,
    fast: Convention { args: FAST, results: FAST, callee_saved: PRESERVED },
    fixed: &[],
};

pub const SOFT_FLOAT: Registers = Registers { c: AAPCS.soft(), ..REGISTERS };
