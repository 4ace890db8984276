//! Builds the function for a recipe.

use inlay_ir::Type::{I32, I64, Ref};
use inlay_jit::{
    Access, Address, AliasClass, Builder, CallOptions, FrameState, IntCond, Label, Opcode, Passes,
    Reason, Region, Resume, Signature, State, Symbol, TrapCode, Value, Var,
};

use super::recipe::{ARRAY_BYTES, Condition, Linear, Number, Recipe, Step, Way};
use crate::contract::{External, ZERO_OFFSET};

/// Where in the buffer the number of finished trips is kept, as an `i32`.
pub const TRIPS_OFFSET: i32 = 8;
const SIZE_OFFSET: i32 = 16;
const WORDS_OFFSET: i32 = 24;
const ARRAY_OFFSET: i32 = 64;
/// A test that no analysis sees through ends the loop after this many trips in all.
const MOST_TRIPS: i64 = 70;

struct Writer<'r> {
    b: Builder,
    recipe: &'r Recipe,
    buffer: Value,
    zero: Value,
    counters: Vec<Var>,
    sum: Var,
    trips: Var,
    /// The buffer's address, unless a test so far fails on the first trip.
    pointer: Value,
    /// For each step, what that is after it.
    pointers: Vec<Value>,
    head: Label,
    exit: Label,
    has_advanced: bool,
    sites: u8,
}

/// With `stop`, the loop deoptimises at its anchor once it has made that many trips.
pub fn finished(recipe: &Recipe, stop: Option<u32>, passes: Passes) -> inlay_jit::Result<Builder> {
    let mut b = Builder::new();
    b.set_passes(passes);
    b.begin(Signature::fast(&[I64], &[I64]));
    let (buffer, sum, trips, entries) = (b.arg(0), b.var(I64), b.var(I32), b.var(I32));
    let zero = b.load(I64, Address::new(buffer).offset(ZERO_OFFSET).read_only());
    let counters =
        recipe.counters.iter().map(|it| b.var(if it.is_tagged { Ref } else { it.start.ty }));
    let (counters, outer, head, exit) =
        (counters.collect(), b.loop_label(), b.loop_label(), b.label());
    let (pointers, has_advanced, sites) = Default::default();
    let pointer = buffer;
    let mut w = Writer {
        b,
        recipe,
        buffer,
        zero,
        counters,
        sum,
        trips,
        pointer,
        pointers,
        head,
        exit,
        has_advanced,
        sites,
    };
    let (none, size) = (w.b.i32(0), w.b.i64(ARRAY_BYTES as i64));
    w.b.store(none, w.field(TRIPS_OFFSET));
    w.b.store(size, w.field(SIZE_OFFSET));

    w.b.bind(outer);
    w.enter();
    w.b.bind(head);
    w.trip(stop);
    w.b.close_loop(head);
    w.b.bind(exit);
    (0..w.counters.len()).for_each(|index| {
        let value = w.counter(index);
        w.mix(value);
    });
    let entered = w.b.get(entries);
    let entered = w.b.binary_imm(Opcode::Add, entered, 1);
    w.b.set(entries, entered);
    if recipe.entries > 1 {
        let again = w.b.icmp_imm(IntCond::Ult, entered, recipe.entries.into());
        w.b.branch_if(again, outer);
    }
    let result = w.b.get(sum);
    w.b.ret(&[result]);
    w.b.finish()?;
    Ok(w.b)
}

impl Writer<'_> {
    /// Each part of the buffer has an alias class of its own.
    fn field(&self, offset: i32) -> Address {
        Address::new(self.buffer).offset(offset).alias(AliasClass(offset as u16 / 8))
    }

    fn number(&mut self, Number { ty, bits, is_hidden }: Number) -> Value {
        let zero = if ty.is_wide() { self.zero } else { self.b.wrap(self.zero) };
        if is_hidden {
            self.b.binary_imm(Opcode::Xor, zero, bits as i64)
        } else {
            self.b.constant(ty, bits)
        }
    }

    fn counter(&mut self, index: usize) -> Value {
        let value = self.b.get(self.counters[index]);
        if self.recipe.counters[index].is_tagged { self.b.bitcast(I64, value) } else { value }
    }

    fn set_counter(&mut self, index: usize, value: Value) {
        let is_tagged = self.recipe.counters[index].is_tagged;
        let value = if is_tagged { self.b.bitcast(Ref, value) } else { value };
        self.b.set(self.counters[index], value);
    }

    fn enter(&mut self) {
        for (index, counter) in self.recipe.counters.iter().enumerate() {
            let start = self.number(counter.start);
            self.set_counter(index, start);
        }
        let mut pointer = self.buffer;
        self.pointers.clear();
        for step in &self.recipe.steps[..self.recipe.before_advance] {
            match *step {
                Step::Test(Condition::Data(_), _) => {}
                Step::Test(condition, _) => {
                    let (fails, null) = (self.condition(condition), self.b.i64(0));
                    pointer = self.b.select(fails, null, pointer);
                }
                // A later trip could come to what the first did not.
                Step::Continue(_) | Step::If(..) => break,
                _ => {}
            }
            self.pointers.push(pointer);
        }
    }

    fn trip(&mut self, stop: Option<u32>) {
        if self.recipe.has_anchor {
            let (state, trips) = (self.state(), self.b.get(self.trips));
            self.b.anchor(state, Reason::PREDICATE);
            if let Some(stop) = stop {
                let has_come = self.b.icmp_imm(IntCond::Eq, trips, stop.into());
                self.b.deopt_if(has_come, state, Reason::PREDICATE);
            }
        }
        for (index, step) in self.recipe.steps.iter().enumerate() {
            if index == self.recipe.before_advance {
                self.advance();
            }
            self.step(step);
            self.pointer = self.pointers.get(index).copied().unwrap_or(self.pointer);
        }
        self.go_round();
    }

    fn advance(&mut self) {
        self.has_advanced = true;
        for (index, counter) in self.recipe.counters.iter().enumerate() {
            let value = self.counter(index);
            let next = self.b.binary_imm(Opcode::Add, value, counter.stride as i64);
            self.set_counter(index, next);
        }
    }

    /// Counts the trip, so that no two visits of the head have the same count.
    fn count(&mut self) -> Value {
        let trips = self.b.get(self.trips);
        let trips = self.b.binary_imm(Opcode::Add, trips, 1);
        self.b.set(self.trips, trips);
        self.b.store(trips, self.field(TRIPS_OFFSET));
        trips
    }

    fn go_round(&mut self) {
        if !self.has_advanced {
            self.advance();
            self.has_advanced = false;
        }
        let trips = self.count();
        let square = self.b.mul(trips, trips);
        let is_spent = self.b.icmp_imm(IntCond::Ugt, square, MOST_TRIPS * MOST_TRIPS);
        if self.recipe.entries == 1 {
            self.leave_if(is_spent, Way::Trap);
        } else {
            self.b.branch_if(is_spent, self.exit);
        }
        self.b.jump(self.head);
    }

    fn state(&mut self) -> State {
        let vars = self.counters.iter().chain([&self.sum, &self.trips]);
        let locals: Vec<_> = vars.map(|&var| self.b.get(var)).collect();
        self.sites += 1;
        let (pos, resume) = (self.sites.into(), Resume::Execute);
        self.b.frame_state(FrameState {
            parent: None,
            method: 0,
            pos,
            resume,
            locals: &locals,
            stack: &[],
        })
    }

    fn mix(&mut self, value: Value) {
        let value = if self.b.type_of(value) == Some(I32) { self.b.zext(value) } else { value };
        let sum = self.b.get(self.sum);
        let sum = self.b.binary_imm(Opcode::Rotr, sum, 7);
        let sum = self.b.add(sum, value);
        self.b.set(self.sum, sum);
    }

    fn linear(&mut self, linear: Linear) -> Value {
        let (counter, inner, outer) =
            (self.counter(linear.counter), self.number(linear.inner), self.number(linear.outer));
        let scaled = self.b.binary_imm(Opcode::Mul, counter, linear.scale as i64);
        let sum = self.b.add(scaled, inner);
        let converted = linear.convert.map_or(sum, |op| self.b.convert(op, linear.outer.ty, sum));
        self.b.add(converted, outer)
    }

    fn condition(&mut self, condition: Condition) -> Value {
        match condition {
            Condition::Compare(linear, cond, limit) => {
                let (value, bound) = (self.linear(linear), self.number(limit));
                if limit.bits % 3 == 0 {
                    self.b.icmp(cond.swapped(), bound, value)
                } else {
                    self.b.icmp(cond, value, bound)
                }
            }
            Condition::Overflows(operation, linear, bits) => {
                let (value, other) = (self.linear(linear), self.b.constant(linear.outer.ty, bits));
                self.b.overflows(operation, value, other)
            }
            Condition::Fixed(number) => self.number(number),
            Condition::Data(period) => {
                let sum = self.b.get(self.sum);
                let low = self.b.binary_imm(Opcode::And, sum, period as i64 - 1);
                self.b.icmp_imm(IntCond::Eq, low, 1)
            }
        }
    }

    fn branch(&mut self, condition: Value, labels: [Label; 2], weights: [u32; 2]) {
        let [first, second] =
            weights.map(|weight| if self.recipe.is_weighted { weight } else { 0 });
        self.b.branch_weighted(condition, (labels[0], first), (labels[1], second));
    }

    fn leave_if(&mut self, condition: Value, way: Way) {
        match way {
            Way::Trap => {
                self.sites += 1;
                self.b.trap_if(condition, TrapCode::user(self.sites).expect("there are few sites"));
            }
            Way::Deopt => {
                let state = self.state();
                self.b.deopt_if(condition, state, Reason::user(0));
            }
            Way::Branch => {
                let (leaves, stays) = (self.b.label(), self.b.label());
                self.branch(condition, [leaves, stays], [1, 100]);
                self.b.bind(leaves);
                self.count();
                self.b.jump(self.exit);
                self.b.bind(stays);
            }
        }
    }

    fn access(&mut self, address: Address, stores: bool) {
        if stores {
            let sum = self.b.get(self.sum);
            self.b.store_narrow(sum, Access::U32, address);
        } else {
            let value = self.b.load(I32, address);
            self.mix(value);
        }
    }

    fn step(&mut self, step: &Step) {
        match *step {
            Step::Test(condition, way) => {
                let condition = self.condition(condition);
                self.leave_if(condition, way);
            }
            Step::Element { index, length, way, stores } => {
                let (index, length) = (self.linear(index), self.number(length));
                let is_outside = self.b.icmp(IntCond::Uge, index, length);
                self.leave_if(is_outside, way);
                self.access(self.field(ARRAY_OFFSET).index(index, 2), stores);
            }
            Step::Byte { index, offset, stores } => {
                let size = (offset != 4).then(|| self.field(SIZE_OFFSET));
                let least = size.map_or(ARRAY_BYTES, |_| 64);
                let (index, code) = (self.linear(index), TrapCode::INTEGER_OVERFLOW);
                for offset in [offset, offset + 8] {
                    self.b.check_bounds(index, u64::from(offset) + 4, Region { least, size, code });
                    let address = self.field(ARRAY_OFFSET).offset(ARRAY_OFFSET + offset as i32);
                    self.access(address.index(index, 0), stores);
                }
            }
            Step::Word { word, stores } => {
                let offset = WORDS_OFFSET + 8 * word as i32;
                self.access(
                    Address::new(self.pointer).offset(offset).alias(AliasClass(offset as u16 / 8)),
                    stores,
                );
            }
            Step::Mix(linear) => {
                let value = self.linear(linear);
                self.mix(value);
            }
            Step::Divide(divisor) => {
                let (dividend, divisor) = (self.b.i64(1000), self.number(divisor));
                let quotient = self.b.udiv(dividend, divisor);
                self.mix(quotient);
            }
            Step::Call => {
                let args = [
                    self.b.binary_imm(Opcode::Add, self.buffer, WORDS_OFFSET.into()),
                    self.b.i64(1),
                ];
                let options = CallOptions {
                    handler: None,
                    writes: Some(AliasClass(WORDS_OFFSET as u16 / 8)),
                };
                self.b.call_with(
                    Symbol(External::Poke as u32),
                    Signature::c(&[I64, I64], &[]),
                    &args,
                    options,
                );
            }
            Step::Continue(condition) => {
                let (condition, labels) =
                    (self.condition(condition), [self.b.label(), self.b.label()]);
                self.branch(condition, labels, [1, 3]);
                self.b.bind(labels[0]);
                self.go_round();
                self.b.bind(labels[1]);
            }
            Step::If(condition, ref sides) => {
                let (condition, labels) =
                    (self.condition(condition), [self.b.label(), self.b.label()]);
                let done = self.b.label();
                self.branch(condition, labels, [1, 1]);
                for (label, steps) in labels.into_iter().zip(sides) {
                    self.b.bind(label);
                    steps.iter().for_each(|step| self.step(step));
                    self.b.jump(done);
                }
                self.b.bind(done);
            }
        }
    }
}
