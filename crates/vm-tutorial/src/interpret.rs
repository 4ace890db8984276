//! The interpreter. It defines what each instruction means, and records the profile.

use inlay_jit::ic::{Counters, MethodId, SiteKind};
use inlay_jit::inline::{Location, MethodKind};
use inlay_jit::{IntCond, Thrown, stack_pointer};

use crate::program::{Arith, Fault, Op};
use crate::value::{ARRAY, Value};
use crate::vm::{Outcome, Vm};

/// How many calls a caller's own copy of some counters gets before compiled code takes over.
const OWN_CALLS: u32 = 32;

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub at: Location,
    /// Where its locals start in the VM's stack. Its operands follow them.
    pub base: usize,
    pub counters: &'a Counters,
    /// Places it among the compiled frames: see `Thread::depth`.
    pub depth: usize,
}

/// What follows an instruction.
enum Flow {
    Goto(u32),
    Loop(u32),
    Return(Value),
}

impl<'a> Vm<'a> {
    /// Calls a method, in whichever tier it is, with the arguments that it pops.
    pub fn call(&mut self, id: MethodId, counters: &'a Counters) -> Outcome<Value> {
        if stack_pointer() < self.context.stack_limit {
            return Err(self.fail(Fault::StackOverflow));
        }
        self.stress_call();
        let method = self.program.method(id);
        if let Some(built_in) = method.built_in.filter(|_| method.code.is_empty()) {
            return self.run_built_in(built_in);
        }
        let base = self.stack.len() - method.args;
        let is_own = !core::ptr::eq(counters, &self.counters[id.0 as usize]);
        let is_learning = is_own && counters.entry_counter().get() < OWN_CALLS;
        if !is_learning && let Some(code) = self.hot_method(id) {
            return self.call_compiled(code, base);
        }
        counters.record_entry();
        self.stack.resize(base + method.locals, Value::NIL);
        let (at, depth) = (Location { method: id, pos: 0 }, self.thread.depth());
        self.frames.push(Frame { at, base, counters, depth });
        self.interpret(Ok(()))
    }

    /// Runs the newest frame to its end, and pops it. `state` says whether it must first catch.
    pub fn interpret(&mut self, mut state: Outcome) -> Outcome<Value> {
        let index = self.frames.len() - 1;
        let Frame { at, base, .. } = self.frames[index];
        let method = self.program.method(at.method);
        let outcome = loop {
            let pos = &mut self.frames[index].at.pos;
            if state.is_err() {
                let handler = method.handlers.iter().find(|handler| handler.0.contains(pos));
                let Some(handler) = handler else { break Err(Thrown) };
                *pos = handler.1;
                self.stack.truncate(base + method.locals);
                self.stack.push(self.context.exception);
            }
            let frame = self.frames[index];
            state = Ok(());
            match self.step(frame, method.code[frame.at.pos as usize]) {
                Ok(Flow::Goto(pos)) => self.frames[index].at.pos = pos,
                Ok(Flow::Loop(number)) => {
                    self.frames[index].at = self.program.loops[number as usize];
                    if let Some(code) = self.hot_loop(number) {
                        let outcome = self.replace_frame(code);
                        // If that code deoptimised, the frame is back.
                        let Some(next) = self.tiers.handed_back.take() else { return outcome };
                        state = next;
                    }
                }
                Ok(Flow::Return(value)) => break Ok(value),
                Err(Thrown) => state = Err(Thrown),
            }
        };
        self.frames.pop();
        self.stack.truncate(base);
        outcome
    }

    fn step(&mut self, Frame { at, base, counters, .. }: Frame<'a>, op: Op) -> Outcome<Flow> {
        let next = Flow::Goto(at.pos + 1);
        let site = |kind| counters.find(at.pos, kind).expect("every branch and call has a site");
        let result = match op {
            Op::Const(value) => value,
            Op::Dup => self.stack[self.stack.len() - 1],
            Op::Local(local) => self.stack[base + local as usize],
            Op::Global(global) => self.globals[global as usize].get(),
            Op::Captured(slot) => Value(self.context.heap.slots(self.stack[base])[slot as usize]),
            Op::Field(slot) => Value(*self.pop_field(slot)),
            Op::Index => Value(*self.pop_element()?),
            Op::Pop | Op::SetLocal(_) | Op::SetGlobal(_) | Op::SetField(_) | Op::SetIndex => {
                let value = self.pop();
                match op {
                    Op::SetLocal(local) => self.stack[base + local as usize] = value,
                    Op::SetGlobal(global) => self.set_global(global, value)?,
                    Op::SetField(slot) => *self.pop_field(slot) = value.0,
                    Op::SetIndex => *self.pop_element()? = value.0,
                    _ => {}
                }
                return Ok(next);
            }
            Op::New(class, slots) => {
                self.reserve(slots as usize)?;
                let object = self.context.heap.allocate(class, slots as usize);
                let values = self.stack.drain(self.stack.len() - slots as usize..);
                let slots = self.context.heap.slots(object).iter_mut();
                slots.zip(values).for_each(|(slot, value)| *slot = value.0);
                object
            }
            Op::Arith(op) => {
                let (right, left) = (self.pop_int()?, self.pop_int()?);
                arith(op, left, right).map_err(|fault| self.fail(fault))?
            }
            Op::Compare(cond) => Value::bool(self.compare(cond)?),
            Op::Jump(target) => return Ok(Flow::Goto(target)),
            Op::JumpUnless(cond, target) => {
                let holds = match cond {
                    Some(cond) => self.compare(cond)?,
                    None => self.pop().is_true(),
                };
                counters.record_branch(site(SiteKind::Branch), !holds);
                return Ok(if holds { next } else { Flow::Goto(target) });
            }
            Op::Loop(number) => {
                counters.record_branch(site(SiteKind::Branch), true);
                return Ok(Flow::Loop(number));
            }
            Op::Call(method) => {
                counters.record_call(site(SiteKind::Call));
                self.call(method, &self.counters[method.0 as usize])?
            }
            Op::Send(selector) => {
                let first = self.stack.len() - self.program.selectors[selector as usize].args;
                let (site, class) = (site(SiteKind::Virtual), self.class_of(self.stack[first]));
                counters.record_key(site, class);
                let method = self.lookup(class, selector)?;
                let shared = &self.counters[method.0 as usize];
                let own =
                    self.depends_on_caller(method, first).then(|| counters.split(site, shared));
                self.call(method, own.and_then(Result::ok).unwrap_or(shared))?
            }
            Op::Return => return Ok(Flow::Return(self.pop())),
            Op::Throw => {
                let exception = self.pop();
                return Err(self.throw(exception));
            }
        };
        self.stack.push(result);
        Ok(next)
    }

    /// Whether a call deserves its own counters: it passes a function, or goes to a dispatcher.
    fn depends_on_caller(&self, method: MethodId, receiver: usize) -> bool {
        let is_function = |&value: &Value| self.program.class(self.class_of(value)).is_function;
        self.program.method(method).kind == MethodKind::Dispatcher
            || self.stack[receiver + 1..].iter().any(is_function)
    }

    fn compare(&mut self, cond: IntCond) -> Outcome<bool> {
        if cond.is_equality() {
            return Ok((self.pop() == self.pop()) == (cond == IntCond::Eq));
        }
        let (right, left) = (self.pop_int()?, self.pop_int()?);
        Ok(match cond {
            IntCond::Slt => left < right,
            IntCond::Sle => left <= right,
            IntCond::Sgt => left > right,
            _ => left >= right,
        })
    }

    fn pop(&mut self) -> Value {
        self.stack.pop().expect("the bytecode is balanced")
    }

    pub fn pop_int(&mut self) -> Outcome<i64> {
        self.pop().as_int().ok_or_else(|| self.fail(Fault::NotInt))
    }

    pub fn pop_array(&mut self) -> Outcome<&mut [u64]> {
        let array = self.pop();
        if self.class_of(array) != ARRAY {
            return Err(self.fail(Fault::NotArray));
        }
        Ok(self.context.heap.slots(array))
    }

    fn pop_field(&mut self, slot: u32) -> &mut u64 {
        let object = self.pop();
        &mut self.context.heap.slots(object)[slot as usize]
    }

    fn pop_element(&mut self) -> Outcome<&mut u64> {
        let (index, array) = (self.pop_int()? as usize, self.stack[self.stack.len() - 1]);
        if index >= self.pop_array()?.len() {
            return Err(self.fail(Fault::OutOfRange));
        }
        Ok(&mut self.context.heap.slots(array)[index])
    }
}

fn arith(op: Arith, left: i64, right: i64) -> Result<Value, Fault> {
    let result = match op {
        Arith::Div | Arith::Rem if right == 0 => return Err(Fault::DivisionByZero),
        Arith::Add => left + right,
        Arith::Sub => left - right,
        Arith::Mul => left.saturating_mul(right),
        Arith::Div => left / right,
        Arith::Rem => left % right,
        Arith::And => left & right,
        Arith::Or => left | right,
        Arith::Xor => left ^ right,
    };
    result.checked_mul(2).map(|bits| Value(bits as u64)).ok_or(Fault::Overflow)
}
