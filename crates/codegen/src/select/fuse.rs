//! What a target may fold into the instruction that it is selecting.

use inlay_base::Id;
use inlay_ir::{Effect, Inst, IntCond, Opcode, Value};

use super::{Condition, Selector};
use crate::Target;
use crate::machine::VReg;

/// How many instructions a load may move past to reach its user.
const LOAD_REACH: usize = 12;

impl<'a, T: Target> Selector<'a, T> {
    /// The instruction of `value`, if it is a pure `op` in this block that nothing else uses. Fusing
    /// such an operand removes an instruction, and keeps no more values alive.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn sole(&self, value: Value, op: Opcode) -> Option<&'a Inst> {
        self.body.insts.lookup(value).filter(|inst| inst.op == op && self.is_sole(value))
    }

    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    fn is_sole(&self, value: Value) -> bool {
        self.uses.count(value) == 1 && self.is_here(value)
    }

    #[inline(always)]
    fn is_here(&self, value: Value) -> bool {
        value.index() >= self.body.blocks[self.block].insts.start as usize
    }

    /// The instructions after the one being selected, to the end of the function.
    #[inline]
    pub fn following(&self) -> &'a [Inst] {
        self.body.insts.get(self.root.index() + 1..).unwrap_or_default()
    }

    /// The instructions after `value` and before the one being selected.
    #[inline]
    fn between(&self, value: Value) -> &'a [Inst] {
        self.body.insts.get(value.index() + 1..self.root.index()).unwrap_or_default()
    }

    /// The instruction of `value`, if it is a load that nothing else uses and that can wait until the
    /// instruction being selected. To fuse it, call [`Self::absorb`].
    #[inline]
    pub fn movable_load(&self, value: Value) -> Option<&'a Inst> {
        // Whatever fused the load's one user may have asked for the load's own register.
        let is_free = |_: &_| !self.repeated && self.out.vregs[value] == VReg::NONE;
        let load = self.sole(value, Opcode::Load).filter(is_free)?;
        let (between, trap) = (self.between(value), load.mem().trap);
        let passes = |inst: &Inst| match inst.op.effect() {
            Effect::Reads => {
                inst.op != Opcode::Load
                    || trap.is_none()
                    || inst.mem().trap.is_none_or(|other| Some(other) == trap)
            }
            Effect::Traps => trap.is_none(),
            effect => effect < Effect::Writes,
        };
        (between.len() <= LOAD_REACH && between.iter().all(passes)).then_some(load)
    }

    /// Notes that the operations which follow do the work of `value`, and take its source position.
    #[inline]
    pub fn absorb(&mut self, value: Value) {
        self.uses.absorb(value);
        self.origin = value;
    }

    /// If the pure `value` can be computed as late as now, takes over its definition and returns its
    /// register. That lets a test read the flags that computing it sets. `tested` is the condition.
    pub fn take_over(&mut self, value: Value, tested: Value) -> Option<VReg> {
        // Calls and exits have operands in lists.
        let can_do_without = |inst: &Inst| {
            (inst.op.effect() <= Effect::Reads || matches!(inst.op, Opcode::Store | Opcode::TrapIf))
                && !inst.args.contains(&value)
        };
        let only_test = |(place, inst): (usize, &Inst)| {
            let other = Value::new(value.index() + 1 + place);
            let is_dead = || inst.op.effect() == Effect::Pure && self.uses.count(other) == 0;
            other == tested || can_do_without(inst) || is_dead()
        };
        let between = self.between(value);
        let is_free = !self.repeated && !self.uses.is_absorbed(value);
        let last = self.is_here(value) && value < self.root && is_free;
        (last && between.len() <= LOAD_REACH && between.iter().enumerate().all(only_test)).then(
            || {
                self.uses.absorb(value);
                self.reg(value)
            },
        )
    }

    /// Whether the `i64` that `value` yields surely has zeros in its high half.
    pub(super) fn is_narrow(&self, value: Value) -> bool {
        let inst = self.inst(value);
        match (inst.op, self.body.constant(inst.args[1])) {
            (Opcode::UShr, Some(count)) => count % 64 >= 32,
            (Opcode::And, Some(mask)) => mask >> 32 == 0,
            (Opcode::UMulHi, _) => self.inst(inst.args[0]).op == Opcode::Zext,
            (op, _) => matches!(op, Opcode::Clz | Opcode::Ctz | Opcode::Popcnt),
        }
    }

    /// The arithmetic just before the `overflows` instruction `test`, if it is the same operation.
    pub fn arithmetic_of(&self, test: Value) -> Option<Value> {
        // The test's own constants may lie between them.
        let mut earlier = (0..test.index()).rev().take(3).map(Value::new);
        let (inst, value) =
            (self.inst(test), earlier.find(|&value| self.inst(value).op != Opcode::Const)?);
        let ([a, b, _], before) = (inst.args, self.inst(value));
        let same = before.args[..2] == [a, b] || before.op.commutes() && before.args[..2] == [b, a];
        let op = inst.overflow().opcode();
        // The builder turns the subtraction of a constant into an addition.
        let negated = |c: u64| {
            self.body.constant(before.args[1]) == Some(c.wrapping_neg() & before.ty.mask())
        };
        let rewritten = (op, before.op, before.args[0]) == (Opcode::Sub, Opcode::Add, a)
            && self.body.constant(b).is_some_and(negated);
        ((same && before.op == op || rewritten) && self.uses.count(value) > 0).then_some(value)
    }

    /// What to compare to learn whether `value` is not zero. A comparison is repeated for each user,
    /// unless that would keep two operands alive across blocks.
    #[inline]
    pub fn condition(&mut self, value: Value) -> Condition {
        let inst = self.inst(value);
        let against = || self.body.constant(inst.args[1]);
        let is_predicate = matches!(inst.op, Opcode::ICmp | Opcode::FCmp | Opcode::Overflows);
        if !is_predicate || !self.is_here(value) && against().is_none() {
            return Condition::NonZero(value, true);
        }
        self.repeated = value != self.root && !self.is_sole(value);
        // A comparison whose own value is wanted may be repeated by a later user.
        self.repeated |= self.uses.count(value) > 1;
        match inst.int_cond() {
            cond if inst.op == Opcode::ICmp && cond.is_equality() && against() == Some(0) => {
                Condition::NonZero(inst.args[0], cond == IntCond::Ne)
            }
            _ => Condition::Predicate(*inst),
        }
    }
}
