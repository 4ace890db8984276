//! Random tests of a few values against the ends of their ranges, with and without the passes.

use inlay_jit::Opcode::{Add, And, Mul, URem};
use inlay_jit::Type::{I32, I64};
use inlay_jit::{Builder, IntCond, Overflow, Pass, Passes, Signature, TrapCode, Type, Value, Var};
use inlay_testkit::Dice;
use inlay_testkit::check::verifying_builder;

use super::run;
use crate::Seen;

/// Constants and arguments are both among these, so every bound is met exactly.
fn edges(ty: Type) -> [u64; 8] {
    let least = ty.sign_bit();
    [0, 1, 2, ty.mask(), ty.mask() - 1, least, least + 1, least - 1]
}

struct Writer<'w, 'd> {
    b: Builder,
    dice: &'w mut Dice<'d>,
    ty: Type,
    /// The values in scope.
    values: Vec<Value>,
    /// The outcome of every branch so far.
    trace: Var,
}

impl Writer<'_, '_> {
    fn edge(&mut self) -> Value {
        self.b.constant(self.ty, self.dice.pick(&edges(self.ty)))
    }

    /// Mostly the newest value.
    fn value(&mut self) -> Value {
        let len = self.values.len();
        self.values[if self.dice.one_in(2) { len - 1 } else { self.dice.below(len) }]
    }

    fn operand(&mut self) -> Value {
        if self.dice.one_in(2) { self.edge() } else { self.value() }
    }

    fn condition(&mut self) -> Value {
        let (a, b) = (self.value(), self.operand());
        match self.dice.below(6) {
            0 => self.b.overflows(self.dice.pick(Overflow::ALL), a, b),
            _ => self.b.icmp(self.dice.pick(IntCond::ALL), a, b),
        }
    }

    fn note(&mut self, digit: i64) {
        let trace = self.b.get(self.trace);
        let trace = self.b.binary_imm(Mul, trace, 3);
        let trace = self.b.binary_imm(Add, trace, digit);
        self.b.set(self.trace, trace);
    }

    fn statements(&mut self, depth: u32) {
        let outer = self.values.len();
        for _ in 0..1 + self.dice.below(3) {
            match self.dice.below(if depth == 0 { 5 } else { 7 }) {
                0 => {
                    let op = self.dice.pick(&[Add, Add, And, URem]);
                    let (value, constant) = (self.value(), self.edge());
                    self.values.push(self.b.binary(op, value, constant));
                }
                1 => {
                    let condition = self.condition();
                    self.b.trap_if(condition, TrapCode::user(self.dice.below(100) as u8).unwrap());
                }
                2..6 => self.branch(depth),
                _ => self.count(depth - 1),
            }
        }
        self.values.truncate(outer);
    }

    fn branch(&mut self, depth: u32) {
        let (condition, [then, otherwise, done]) =
            (self.condition(), [(); 3].map(|()| self.b.label()));
        self.b.branch(condition, then, otherwise);
        for (side, digit) in [(then, 1), (otherwise, 2)] {
            self.b.bind(side);
            self.note(digit);
            depth.checked_sub(1).into_iter().for_each(|depth| self.statements(depth));
            self.b.jump(done);
        }
        self.b.bind(done);
    }

    /// Up to three trips, with a test of the counter before or after it goes up.
    fn count(&mut self, depth: u32) {
        let (counter, trips) = (self.b.var(self.ty), self.b.var(I32));
        let (start, limit, zero) = (self.operand(), self.operand(), self.b.i32(0));
        let (head, done) = (self.b.loop_label(), self.b.label());
        self.b.set(counter, start);
        self.b.set(trips, zero);
        self.b.bind(head);
        let now = self.b.get(counter);
        self.values.push(now);
        self.statements(depth);
        self.values.pop();

        let (made, next) = (self.b.get(trips), self.b.binary_imm(Add, now, 1));
        let cond = self.dice.pick(&[IntCond::Sge, IntCond::Sge, IntCond::Sgt, IntCond::Uge]);
        let ends = self.b.icmp(cond, if self.dice.one_in(2) { now } else { next }, limit);
        self.b.branch_if(ends, done);
        let is_spent = self.b.icmp_imm(IntCond::Eq, made, 2);
        self.b.branch_if(is_spent, done);
        let made = self.b.binary_imm(Add, made, 1);
        self.b.set(counter, next);
        self.b.set(trips, made);
        self.b.jump(head);
        self.b.close_loop(head);
        self.b.bind(done);
    }
}

pub fn check(dice: &mut Dice<'_>, seen: &mut Seen) {
    let (mut b, ty) = (Builder::new(), dice.int_type());
    let mut copier = verifying_builder(Passes::NONE.with(Pass::Ranges));
    b.set_passes(Passes::NONE);
    b.begin(Signature::fast(&[ty, ty], &[I64]));
    let (values, trace) = (vec![b.arg(0), b.arg(1)], b.var(I64));
    let mut w = Writer { b, dice, ty, values, trace };
    w.statements(2);
    // Only a function with a check is looked at.
    let (trace, condition) = (w.b.get(trace), w.b.icmp_imm(IntCond::Eq, w.values[0], 9));
    w.b.trap_if(condition, TrapCode::INTEGER_OVERFLOW);
    w.b.ret(&[trace]);
    let plain = w.b.finish().unwrap();
    let better = copier.optimize(plain).unwrap();
    for args in edges(ty).into_iter().flat_map(|x| edges(ty).map(|y| [x, y])) {
        assert_eq!(run(better, &args), run(plain, &args), "{args:x?}\n{plain}\n{better}");
    }
    seen.add("decided", copier.transformations().0 as usize);
}
