//! Atomic accesses and fences.
//!
//! The processor reorders nothing but a store and a later load. So plain loads acquire, plain stores
//! release, and only `seq_cst` stores and fences cost more.

use inlay_codegen::machine::{INT_SCRATCH, Rules, VReg};
use inlay_codegen::reg::Reg;
use inlay_ir::{Inst, MemoryOrder, Opcode, Rmw, Type, Value};

use super::Select;
use crate::op::{Alu, Amode, Locked, Op, Rm, Size, Unary};
use crate::regs::{EXPECTED_IN_RAX, LOOP_IN_RAX};

impl Select<'_, '_> {
    #[inline(never)]
    pub(super) fn atomic(&mut self, value: Value, inst: &Inst) {
        let (atomic, ty) = (inst.atomic(), inst.ty);
        let is_total = atomic.order == MemoryOrder::SeqCst;
        if inst.op == Opcode::Fence {
            return if is_total {
                self.s.emit(Op::Fence, Rules::NONE, VReg::NONE, [])
            };
        }
        let [mut base, mut a, new] = inst.args.map(|arg| self.s.reg(arg));
        let mut amode =
            Amode { disp: atomic.offset, scale: Size::B8, pin: Reg::NONE, trap: atomic.trap };
        if self.s.env.hides(Type::I64, atomic.offset as u64) {
            let offset = self.s.constant(Type::I64, core::mem::take(&mut amode.disp) as u64);
            base = self.s.compute(Op::Add(Size::B64), Rules::NONE, Type::I64, [base, offset]);
        }
        let size = Size::of_access(atomic.access, ty);
        let locked = |locked| Op::Locked(locked, size, amode);
        let alu = match atomic.rmw {
            Rmw::Swap | Rmw::Add => Alu::Add,
            Rmw::Sub => Alu::Sub,
            Rmw::And => Alu::And,
            Rmw::Or => Alu::Or,
            Rmw::Xor => Alu::Xor,
        };
        let (op, rules, last) = match (inst.op, atomic.rmw) {
            (Opcode::AtomicLoad, _) => {
                (Op::Load(ty, atomic.access, Rm::Memory(amode)), Rules::NONE, VReg::NONE)
            }
            (Opcode::AtomicStore, _) if !is_total => {
                return self.s.emit(Op::Store(size, amode), Rules::NONE, VReg::NONE, [a, base]);
            }
            (Opcode::AtomicCas, _) => (locked(Locked::CompareSwap), EXPECTED_IN_RAX, new),
            (_, Rmw::Swap) => (locked(Locked::Swap), Rules::TIED, VReg::NONE),
            _ if !self.s.is_used(value) => {
                return self.s.emit(
                    locked(Locked::Update(alu)),
                    Rules::NONE,
                    VReg::NONE,
                    [a, base],
                );
            }
            (_, Rmw::Add | Rmw::Sub) => {
                if alu == Alu::Sub {
                    a = self.modify(Op::Unary(Unary::Neg, Size::of(ty)), ty, a);
                }
                (locked(Locked::Add), Rules::TIED, VReg::NONE)
            }
            _ => (locked(Locked::Loop(alu)), LOOP_IN_RAX, INT_SCRATCH),
        };
        let dst = self.s.reg(value);
        self.s.emit(op, rules, dst, [a, base, last]);
    }
}
