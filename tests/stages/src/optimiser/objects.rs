//! Random graphs of objects, which must look the same at each exit with and without the passes.

use inlay_jit::Opcode::{Add, And, Mul, UShr};
use inlay_jit::Type::{I32, I64, Ref};
use inlay_jit::ir::interpret::{Fault, Host, HostCall, HostDeopt, Interpreter, Stop};
use inlay_jit::{
    Access, Address, Builder, FrameState, Function, IntCond, Opcode, Passes, Reason, Resume,
    Signature, Symbol, Value, Var,
};
use inlay_testkit::Dice;

use super::optimiser;
use crate::{Seen, compile, count};

/// An object has a byte, and then two references.
const LINKS: [i32; 2] = [8, 16];
const SIZE: usize = 24;

struct Heap {
    bytes: Vec<u8>,
    /// What the frame could reach, if the function deoptimised.
    seen: Vec<u64>,
}

impl Heap {
    fn allocate(&mut self) -> u64 {
        self.bytes.extend([0; SIZE]);
        (self.bytes.len() - SIZE) as u64
    }

    fn word(&self, object: u64, offset: i32) -> u64 {
        u64::from_le_bytes(*self.bytes[object as usize + offset as usize..].first_chunk().unwrap())
    }

    /// Lists a graph, with its objects numbered in the order in which they are found.
    fn describe(&mut self, mut waiting: Vec<u64>) {
        let mut found = vec![0];
        while let Some(object) = waiting.pop() {
            if !found.contains(&object) {
                found.push(object);
                self.seen.push(self.word(object, 0));
                waiting.extend(LINKS.map(|offset| self.word(object, offset)));
            }
            self.seen.push(found.iter().position(|&it| it == object).unwrap() as u64);
        }
    }
}

impl Host for Heap {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        bytes.copy_from_slice(&self.bytes[address as usize..][..bytes.len()]);
        Ok(())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.bytes[address as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn call(&mut self, call: HostCall<'_>) -> Result<(), Stop> {
        call.results[0] = self.allocate();
        Ok(())
    }

    fn deopt(&mut self, deopt: HostDeopt<'_>) -> Result<(), Stop> {
        let (objects, frames): (Vec<_>, Vec<_>) =
            deopt.frames.iter().copied().partition(|frame| frame.resume == Resume::Rebuild);
        let made: Vec<_> = objects.iter().map(|it| (it.locals[0], self.allocate())).collect();
        let bits = |&value: &Option<_>| {
            made.iter().find(|it| it.0 == value).map_or_else(|| value.unwrap().1, |it| it.1)
        };
        for (frame, (_, object)) in objects.iter().zip(&made) {
            for field in frame.stack.as_chunks::<3>().0 {
                let [offset, size, value] = field.each_ref().map(bits);
                self.write(object + offset, &value.to_le_bytes()[..size as usize]).unwrap();
            }
        }
        self.describe(frames[0].locals.iter().map(bits).collect());
        deopt.results[0] = bits(&frames[0].stack[0]);
        Ok(())
    }
}

struct Writer<'w, 'd> {
    b: Builder,
    dice: &'w mut Dice<'d>,
    /// The objects in scope.
    objects: Vec<Value>,
    /// A hash of the argument and of all that has been seen.
    sum: Var,
}

impl Writer<'_, '_> {
    fn object(&mut self) -> Value {
        self.dice.pick(&self.objects)
    }

    fn link(&mut self) -> Address {
        Address::new(self.object()).offset(LINKS[usize::from(self.dice.one_in(4))])
    }

    fn mix(&mut self, value: Value) -> Value {
        let (sum, value) = (self.b.get(self.sum), self.b.zext(value));
        let sum = self.b.add(sum, value);
        let sum = self.b.binary_imm(Mul, sum, 0x5851_f42d_4c95_7f2d);
        self.b.set(self.sum, sum);
        sum
    }

    /// A condition that holds half of the time.
    fn toss(&mut self) -> Value {
        let one = self.b.i32(1);
        let sum = self.mix(one);
        let high = self.b.binary_imm(UShr, sum, 40);
        let high = self.b.wrap(high);
        self.b.binary_imm(And, high, 1)
    }

    fn allocate(&mut self) {
        self.b.allocating();
        let made = self.b.call(Symbol(1), Signature::runtime(&[], &[Ref]), &[]).get(0);
        let (object, sum) = (self.b.allocated(made, 7), self.b.get(self.sum));
        self.b.store_narrow(sum, Access::U8, Address::new(object));
        self.objects.push(object);
    }

    /// A load that is not exactly one field: it has an index, or is wider than the byte.
    fn blur(&mut self) {
        let (mut address, index) = (Address::new(self.object()), self.toss());
        if self.dice.one_in(2) {
            address = address.index(index, 0);
        }
        let value = self.b.load_narrow(I32, Access::U16, address);
        self.mix(value);
    }

    fn guard(&mut self) {
        let condition = self.toss();
        let (locals, stack) = (&[self.object(), self.object()], &[self.b.get(self.sum)]);
        let (parent, resume) = (None, Resume::Execute);
        let state =
            self.b.frame_state(FrameState { parent, method: 0, pos: 0, resume, locals, stack });
        self.b.deopt_if(condition, state, Reason::user(0));
    }

    fn unless(&mut self, condition: Value, inside: impl FnOnce(&mut Self)) {
        let (done, outer) = (self.b.label(), self.objects.len());
        self.b.branch_if(condition, done);
        inside(self);
        self.b.bind(done);
        self.objects.truncate(outer);
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..1 + self.dice.below(3) {
            match self.dice.below(if depth == 0 { 9 } else { 15 }) {
                0 => self.allocate(),
                1..4 => {
                    let null = self.b.constant(Ref, 0);
                    let value = if self.dice.below(5) == 0 { null } else { self.object() };
                    let link = self.link();
                    self.b.store(value, link);
                }
                4 => {
                    let (byte, sum) = (Address::new(self.object()), self.b.get(self.sum));
                    self.b.store_narrow(sum, Access::U8, byte);
                }
                5 => {
                    let byte = Address::new(self.object());
                    let value = self.b.load_narrow(I32, Access::S8, byte);
                    self.mix(value);
                }
                6 => {
                    let (link, other) = (self.link(), self.object());
                    let held = self.b.load(Ref, link);
                    let is_same = self.b.icmp(IntCond::Eq, held, other);
                    self.mix(is_same);
                }
                7 if self.dice.one_in(4) => self.blur(),
                7 | 8 => self.guard(),
                9 | 10 => {
                    let (link, null) = (self.link(), self.b.constant(Ref, 0));
                    let held = self.b.load(Ref, link);
                    let is_null = self.b.icmp(IntCond::Eq, held, null);
                    self.unless(is_null, |w| {
                        w.objects.push(held);
                        w.statements(depth - 1);
                    });
                }
                11 | 12 => {
                    let condition = self.toss();
                    self.unless(condition, |w| w.statements(depth - 1));
                }
                _ => self.twice(depth - 1),
            }
        }
    }

    fn twice(&mut self, depth: u32) {
        let (trips, head, zero) = (self.b.var(I32), self.b.loop_label(), self.b.i32(0));
        self.b.set(trips, zero);
        self.b.bind(head);
        self.statements(depth);
        let made = self.b.get(trips);
        let made = self.b.binary_imm(Add, made, 1);
        self.b.set(trips, made);
        let again = self.b.icmp_imm(IntCond::Ult, made, 2);
        self.b.branch_if(again, head);
        self.b.close_loop(head);
    }
}

fn outcome(function: &Function, arg: u64) -> (u64, Vec<u64>) {
    let mut heap = Heap { bytes: vec![0; SIZE], seen: Vec::new() };
    let program = std::slice::from_ref(function);
    (Interpreter::default().run(program, &mut heap, Symbol(0), &[arg]).unwrap()[0], heap.seen)
}

pub fn check(dice: &mut Dice<'_>, seen: &mut Seen) {
    let (mut b, mut copier, variant) = (Builder::new(), optimiser(), dice.any());
    b.set_passes(Passes::NONE);
    b.begin(Signature::fast(&[I64], &[I64]));
    let sum = b.var(I64);
    b.set(sum, b.arg(0));
    let mut w = Writer { b, dice, objects: Vec::new(), sum };
    (0..2).for_each(|_| w.allocate());
    (0..2).for_each(|_| w.statements(2));
    w.guard();
    let sum = w.b.get(sum);
    w.b.ret(&[sum]);
    let plain = w.b.finish().unwrap();
    let better = copier.optimize(plain).unwrap();
    seen.note_if("replaced", count(better, Opcode::Allocated) < count(plain, Opcode::Allocated));
    compile::anywhere(better, variant, seen);
    for arg in 0..12 {
        assert_eq!(outcome(better, arg), outcome(plain, arg), "{arg}\n{plain}\n{better}");
    }
}
