//! A target with few registers and every kind of rule. It selects, but does not encode.

use inlay_ir::{Opcode, Shape, Symbol, Type, Value};

use crate::abi::{Carriers, Convention, Fixed, Registers};
use crate::asm::{Asm, Label};
use crate::frame::{Frame, Saved};
use crate::machine::{FLOAT_SCRATCH, INT_SCRATCH, Rules, VReg};
use crate::reg::{Reg, RegSet};
use crate::select::{Selector, Test};
use crate::{Callee, Environment, Operands, Place, RelocKind, Relocate, Source, Target, Veneer};

pub const fn r(number: u8) -> Reg {
    Reg::int(number)
}

pub const fn f(number: u8) -> Reg {
    Reg::float(number)
}

const CONVENTION: Convention = Convention {
    args: Carriers::new(&[r(0), r(1), r(2)], &[f(0), f(1)]),
    results: Carriers::new(&[r(0), r(1)], &[f(0), f(1)]),
    callee_saved: RegSet::range(r(4), r(11)).with(RegSet::of(&[f(4)])),
};

#[derive(Clone, Copy)]
pub struct Toy;

impl Relocate for Toy {
    const VENEER_BYTES: usize = 0;

    fn patch(_: RelocKind, _: &mut [u8], _: u64, _: u64) -> bool {
        false
    }

    fn write_veneer(_: Veneer, _: &mut [u8], _: u64) {}
}

impl Target for Toy {
    type Op = ();
    type Cond = ();

    const NAME: &'static str = "toy";
    const REGISTERS: &'static Registers = &Registers {
        allocatable: RegSet::range(r(0), r(6)).with(RegSet::range(f(0), f(4))),
        reservable: RegSet::EMPTY,
        preferred: RegSet::EMPTY,
        frame_pointer: r(7),
        pins: [r(8), r(9), r(10), r(11)],
        callee: r(3),
        c: CONVENTION,
        fast: CONVENTION,
        runtime: CONVENTION,
        fixed: &[
            Fixed {
                clobbers: RegSet::of(&[r(0), r(2)]),
                input: Some((0, r(0))),
                output: Some(r(0)),
            },
            Fixed { clobbers: RegSet::of(&[r(1)]), input: Some((1, r(1))), output: None },
        ],
    };
    const SWITCH_SCRATCH: [VReg; 2] = [INT_SCRATCH; 2];
    const FUNCTION_ALIGN: u32 = 1;
    const LOOP_ALIGN: u32 = 1;
    const LEAST_STACK_ALIGN: u32 = 16;

    fn env(&self) -> &Environment {
        &Environment::HOSTED
    }

    fn with_env(self, _: Environment) -> Self {
        self
    }

    fn registers(&self) -> &'static Registers {
        Self::REGISTERS
    }

    fn select_bitcast(s: &mut Selector<'_, Self>, _: Type, dst: VReg, src: VReg) {
        s.emit((), Rules::NONE, dst, [src]);
    }

    fn select(&self, s: &mut Selector<'_, Self>, value: Value) {
        let inst = s.inst(value);
        let mut src = inst.args.map(|arg| s.reg(arg));
        let rules = match (inst.op, inst.op.shape()) {
            (Opcode::UDiv | Opcode::SDiv | Opcode::UMulHi, _) => Rules::fixed(0) | Rules::SLOT1,
            (_, Shape::Shift) => Rules::fixed(1) | Rules::TIED,
            (Opcode::Sub | Opcode::FSub, _) => Rules::TIED | Rules::SLOT1,
            (Opcode::FMin | Opcode::FMax | Opcode::Popcnt, _) => {
                src[2] = if inst.ty.is_float() { FLOAT_SCRATCH } else { INT_SCRATCH };
                Rules::NONE
            }
            (Opcode::Select | Opcode::URem, _) => Rules::EARLY,
            (op, _) if op.commutes() => Rules::TIED | Rules::EITHER | Rules::SLOT0 | Rules::SLOT1,
            _ => Rules::NONE,
        };
        let dst = if inst.op.has_value() { s.reg(value) } else { VReg::NONE };
        s.emit((), rules, dst, src);
    }

    fn select_test(&self, s: &mut Selector<'_, Self>, condition: Value) -> Test<()> {
        Test::register((), s.reg(condition))
    }

    fn encode(&self, _: &mut Asm, (): &(), _: Operands) {}
    fn copy(&self, _: &mut Asm, _: Type, _: Place, _: Source, _: bool) {}
    fn branch(&self, _: &mut Asm, (): (), _: Operands, _: bool, _: Label) {}
    fn jump(&self, _: &mut Asm, _: Label) {}
    fn switch(&self, _: &mut Asm, _: Operands, _: &[Label], _: Label) {}
    fn write_branch(_: u32, _: i32, _: &mut [u8]) {}
    fn landing_pad(&self, _: &mut Asm) {}
    fn write_padding(_: &mut [u8]) {}
    fn prologue(&self, _: &mut Asm, _: &Frame) {}
    fn ret(&self, _: &mut Asm, _: &Frame) {}
    fn call(&self, _: &mut Asm, _: Callee) {}
    fn lower_stack(&self, _: &mut Asm, _: u32) {}
    fn branch_unless_zero(&self, _: &mut Asm, _: Reg, _: Label) {}
    fn resume(&self, _: &mut Asm, _: u32) {}
    fn watch(&self, _: &mut Asm, _: Label) {}
    fn saved_places(_: &Frame, _: impl FnMut(Saved, u32)) {}
    fn tail_call(&self, _: &mut Asm, _: &Frame, _: Callee, _: u32) {}
    fn trap(&self, _: &mut Asm, _: Option<Label>) {}
    fn trap_handler(&self, _: &mut Asm, _: Symbol) {}

    fn watch_patch(_: i32) -> impl AsRef<[u8]> {
        []
    }

    fn branch_size(_: u32, _: i32) -> u8 {
        0
    }

    fn saved_bytes(_: &Frame) -> u32 {
        0
    }
}
