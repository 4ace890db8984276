//! Objects, frame states, guards and helpers, for modules that run in the [VM](crate::vm).

use inlay_base::Id;
use inlay_ir::Opcode::{Add, Deopt, DeoptIf, Load, RefCast, Sub, Watch};
use inlay_ir::{AliasClass, Inst, IntCond, Mem, Reason, Resume, State, StateData, Type, Value};

use super::Gen;
use super::writer::grown;
use crate::contract::External;
use crate::vm::{OBJECTS, THROWS, has_pointer};

/// The class of the word at `@heap`, which is all that a helper writes.
pub const HEAP_CLASS: AliasClass = AliasClass(9);
/// Every target returns this many results in registers.
const MOST_RESULTS: usize = 6;

impl Gen<'_, '_> {
    fn heap(&mut self) -> Value {
        let (word, mem) =
            (self.address_of(External::Heap), Mem { alias: HEAP_CLASS, ..Mem::default() });
        self.emit(Inst::new(Load, Type::I64, [word]).with(mem.to_bits()))
    }

    /// A reference that the collector moves.
    pub fn object(&mut self) -> Value {
        let (heap, any) = (self.heap(), self.plain_load(Type::I64));
        let number = self.with_constant(inlay_ir::Opcode::And, any, OBJECTS - 1);
        let address = self.binary(Add, heap, number);
        self.unary(RefCast, Type::Ref, address)
    }

    /// The value, in a form whose bits do not depend on collections.
    pub fn revealed(&mut self, value: Value) -> Value {
        if !self.plan.has_vm || self.ty(value) != Type::Ref {
            return value;
        }
        let (bits, heap) = (self.writer.push(Inst::new(RefCast, Type::I64, [value])), self.heap());
        let (number, count) = (self.binary(Sub, bits, heap), self.constant(Type::I64, OBJECTS));
        let is_object = self.icmp(IntCond::Ult, number, count);
        let plain = self.select(is_object, number, bits);
        self.unary(RefCast, Type::Ref, plain)
    }

    /// A frame state that is in a call, or else an innermost one. It may be an earlier one.
    fn state(&mut self, in_call: bool) -> State {
        let states = &self.writer.body.states;
        let suits = |&state: &State| (states[state].resume == Resume::InCall) == in_call;
        if let Some(earlier) =
            self.dice.find(&self.scope.states, suits).filter(|_| self.dice.one_in(2))
        {
            return earlier;
        }
        let parent =
            if self.dice.one_in(2 + usize::from(in_call)) { self.state(true) } else { State::NONE };
        let (method, pos) = (self.dice.bits(Type::I32) as u32, self.dice.bits(Type::I32) as u32);
        let mut values = Vec::from_iter(has_pointer(method).then(|| self.readable_address()));
        let most = self.dice.pick(&[3, 8, 24]);
        for ty in self.dice.types(most) {
            values.push(if self.dice.one_in(8) { Value::NONE } else { self.exact_operand(ty) });
        }
        let locals = self.dice.range(has_pointer(method).into()..=values.len() as u32);
        let resume = if in_call {
            Resume::InCall
        } else {
            self.dice.pick(&[Resume::Execute, Resume::AfterCall, Resume::Throw])
        };
        let data =
            StateData { parent, method, pos, resume, values: self.writer.list(&values), locals };
        let state = grown(self.writer.body.states.add(data));
        self.scope.states.push(state);
        state
    }

    /// A watch, a guard or a branch to a deoptimisation.
    pub fn speculate(&mut self) {
        if !self.uses_vm || self.writer.body.results.len() > MOST_RESULTS {
            return;
        }
        let reason =
            self.dice.pick(&[Reason::UNREACHED, Reason::RECEIVER, THROWS, Reason::user(239)]);
        let exit =
            |op, condition, state| Inst::new(op, Type::I32, [condition]).with_exit(state, reason);
        match self.dice.below(8) {
            0 | 1 => {
                let state = self.state(false);
                self.emit(Inst::new(Watch, Type::I32, []).with(state.index() as u64));
            }
            2 => {
                let condition = self.condition();
                self.exit_if(condition, |g| {
                    let state = g.state(false);
                    g.writer.end(exit(Deopt, Value::NONE, state), Vec::new());
                });
            }
            // The state may hold the condition, or its operands.
            3 => {
                let (condition, state) = (self.condition(), self.state(false));
                self.emit(exit(DeoptIf, condition, state));
            }
            _ => {
                let (state, condition) = (self.state(false), self.condition());
                self.emit(exit(DeoptIf, condition, state));
            }
        }
    }

    /// Keeps more references live across some statements than the allocator tracks exactly.
    pub fn crowd(&mut self) {
        if !self.uses_vm || !std::mem::take(&mut self.plan.may_crowd) {
            return;
        }
        let objects: Vec<_> = (0..270).map(|_| self.object()).collect();
        self.scope.pool.extend(&objects);
        self.budget += 20;
        self.branch();
        self.counted_loop();
        self.call_helper();
        objects.into_iter().for_each(|object| self.log(object));
    }
}
