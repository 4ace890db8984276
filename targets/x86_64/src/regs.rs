//! The registers and the calling conventions.

use inlay_codegen::abi::{Carriers, Convention, Fixed, Registers};
use inlay_codegen::machine::Rules;
use inlay_codegen::reg::{Reg, RegSet};
use inlay_codegen::{Abi, Environment};

pub const RAX: Reg = Reg::int(0);
pub const RCX: Reg = Reg::int(1);
pub const RDX: Reg = Reg::int(2);
pub const RBX: Reg = Reg::int(3);
pub const RSP: Reg = Reg::int(4);
pub const RBP: Reg = Reg::int(5);
pub const RSI: Reg = Reg::int(6);
pub const RDI: Reg = Reg::int(7);
pub const R8: Reg = Reg::int(8);
pub const R9: Reg = Reg::int(9);
pub const R10: Reg = Reg::int(10);
pub const R11: Reg = Reg::int(11);
pub const R12: Reg = Reg::int(12);
pub const R13: Reg = Reg::int(13);
pub const R14: Reg = Reg::int(14);
pub const R15: Reg = Reg::int(15);

const XMM: [Reg; 8] = {
    let (mut regs, mut number) = ([Reg::NONE; 8], 0);
    while number < 8 {
        regs[number as usize] = Reg::float(number);
        number += 1;
    }
    regs
};

const ARGS: Carriers = Carriers::new(&[RDI, RSI, RDX, RCX, R8, R9], &XMM);
const CALLEE_SAVED: RegSet = RegSet::of(&[RBX, RBP, R12, R13, R14, R15]);
const RAX_AND_RDX: RegSet = RegSet::of(&[RAX, RDX]);

/// Source 0 goes in `rax`, and the result comes out of it.
pub const RESULT_IN_RAX: Rules = Rules::fixed(0);
/// Source 0 goes in `rax`, and the result comes out of `rdx`.
pub const RESULT_IN_RDX: Rules = Rules::fixed(1);
/// Source 1 goes in `rcx`.
pub const COUNT_IN_RCX: Rules = Rules::fixed(2);
/// It overwrites `rax`, and the result comes out of that.
pub const LOOP_IN_RAX: Rules = Rules::fixed(3);
/// Source 0 goes in `rax`, and the result comes out of it. `rdx` is left alone.
pub const EXPECTED_IN_RAX: Rules = Rules::fixed(4);

const INTEGERS: RegSet = RegSet::range(RAX, RBX).with(RegSet::range(RBP, R15));
const SYSTEM_V: Convention = Convention {
    args: ARGS,
    results: Carriers::new(&[RAX, RDX], XMM.split_at(2).0),
    callee_saved: CALLEE_SAVED,
};

pub const REGISTERS: Registers = Registers {
    allocatable: INTEGERS.with(RegSet::range(Reg::float(0), Reg::float(15))),
    reservable: RegSet::of(&[RBX, R10, R12, R13, R14, R15])
        .with(RegSet::range(Reg::float(8), Reg::float(15))),
    // These need no REX prefix.
    preferred: RegSet::range(RAX, RDI).with(RegSet::of(&XMM)),
    frame_pointer: RBP,
    pins: [R15, RBX, R14, R13],
    callee: RAX,
    c: SYSTEM_V,
    runtime: SYSTEM_V,
    fast: Convention {
        args: ARGS,
        results: Carriers::new(&[RAX, RDX, RCX, RSI, RDI, R8], &XMM),
        callee_saved: CALLEE_SAVED,
    },
    fixed: &[
        Fixed { clobbers: RAX_AND_RDX, input: Some((0, RAX)), output: Some(RAX) },
        Fixed { clobbers: RAX_AND_RDX, input: Some((0, RAX)), output: Some(RDX) },
        Fixed { clobbers: RegSet::of(&[RCX]), input: Some((1, RCX)), output: None },
        Fixed { clobbers: RegSet::of(&[RAX]), input: None, output: Some(RAX) },
        Fixed { clobbers: RegSet::of(&[RAX]), input: Some((0, RAX)), output: Some(RAX) },
    ],
};

/// A callee must keep all 128 bits of `xmm6` to `xmm15`, so code leaves those alone.
const MICROSOFT: Registers = {
    let (volatile, fast) = (XMM.split_at(6).0, REGISTERS.fast);
    let args = Carriers::new(&[RCX, RDX, R8, R9], XMM.split_at(4).0);
    Registers {
        allocatable: INTEGERS.with(RegSet::of(volatile)),
        c: Convention {
            args: Carriers { positional: true, home: 32, ..args },
            results: Carriers::new(&[RAX], XMM.split_at(1).0),
            callee_saved: CALLEE_SAVED.with(RegSet::of(&[RSI, RDI])),
        },
        fast: Convention {
            args: Carriers { float: volatile, ..fast.args },
            results: Carriers { float: volatile, ..fast.results },
            ..fast
        },
        ..REGISTERS
    }
};

#[inline]
pub fn registers(env: &Environment) -> &'static Registers {
    match (env.abi, env.soft_float) {
        (Abi::Standard, false) => &REGISTERS,
        (Abi::Standard, true) => &const { Registers { c: SYSTEM_V.soft(), ..REGISTERS } },
        (Abi::Microsoft, false) => &MICROSOFT,
        (Abi::Microsoft, true) => &const { Registers { c: MICROSOFT.c.soft(), ..MICROSOFT } },
    }
}
