//! The interpreter, which records a profile as it goes.

use inlay_jit::ic::{ClassId, Counters, SiteId};
use inlay_jit::ir::Inst;
use inlay_jit::ir::eval::{compare_ints, evaluate};
use inlay_jit::ir::eval::{float_bits, read_float};
use inlay_jit::{IntCond, Opcode, Type};

use crate::class::{Class, Linking, Method};
use crate::code::{Body, Call, Nan, Op};
use crate::error::{Result, raise, unsupported};
use crate::kind::Kind;
use crate::memory::{self, Ref, peek, poke};
use crate::stack::{Frame, Registers};
use crate::vm::Vm;

/// How long a caller's own counters keep its callee in the interpreter.
const LEARNING_CALLS: u32 = 4;
const LEARNING_TRIPS: u32 = 200;

impl Vm {
    /// Calls `method` itself, whatever the class of its receiver.
    pub fn call(&self, method: &'static Method, args: &[u64]) -> Result<u64> {
        (0..).zip(args).for_each(|(reg, &bits)| self.stack.next().set(reg, bits));
        self.invoke(method, None)
    }

    /// Calls `method` with the arguments that are in the next registers. It also records
    /// into `counters`, if its caller has some for it.
    pub fn invoke(
        &self,
        method: &'static Method,
        counters: Option<&'static Counters>,
    ) -> Result<u64> {
        self.check_stack()?;
        if let Some(native) = method.native {
            return self.call_native(method, native);
        }
        let body = method.body()?;
        // A caller's own counters must see a few calls, even if others have made the method hot.
        let is_learning = counters.is_some_and(|own| own.entry_counter().get() < LEARNING_CALLS);
        if !is_learning && let Some(outcome) = self.call_compiled(method) {
            return outcome;
        }
        counters.inspect(|own| own.record_entry());
        method.counters().record_entry();
        let counters = counters.unwrap_or_else(|| method.counters());
        let (params, registers) = (method.params.len(), self.stack.next());
        memory::zero(registers.0 + 8 * params, 8 * (body.types.len() - params));
        self.with_frame(method, &body.types, |frame| self.interpret(frame, body, counters, Ok(())))
    }

    /// Finishes a frame from its position, where `outcome` may be an exception to deal with first.
    pub fn interpret(
        &self,
        frame: &Frame,
        body: &'static Body,
        counters: &'static Counters,
        mut outcome: Result,
    ) -> Result<u64> {
        loop {
            if let Err(abrupt) = outcome {
                let abrupt = self.throw(self.catch(abrupt)?);
                frame
                    .position
                    .set(body.notes[frame.position.get() as usize].landing.ok_or(abrupt)?);
                // What the operand stack held must not keep garbage alive.
                body.temporaries.iter().for_each(|&reg| frame.registers.set(reg, 0));
            }
            match self.execute(frame, body, counters) {
                Err(abrupt) if !frame.replaced.get() => outcome = Err(abrupt),
                outcome => return outcome,
            }
        }
    }

    #[inline(always)]
    fn execute(
        &self,
        frame: &Frame,
        body: &'static Body,
        counters: &'static Counters,
    ) -> Result<u64> {
        let (r, mut next) = (frame.registers, frame.position.get());
        let shared = Some(frame.method.counters()).filter(|&it| !std::ptr::eq(it, counters));
        let mut learning_trips = shared.map_or(0, |_| LEARNING_TRIPS);
        loop {
            let position = next as usize;
            frame.position.set(next);
            next += 1;
            let site = || body.notes[position].site;
            macro_rules! record {
                ($what:ident($($arg:expr)?)) => {{
                    counters.$what(site(), $($arg)?);
                    shared.inspect(|shared| shared.$what(site(), $($arg)?));
                }};
            }
            // Linking may collect, so it comes before any register is read.
            macro_rules! linked {
                ($cell:expr) => {
                    loop {
                        match $cell.get() {
                            Some(target) => break target,
                            None => self.link(frame.method, body.ops[position], Linking::Run)?,
                        }
                    }
                };
            }
            match body.ops[position] {
                Op::Const { dst, bits } => r.set(dst, bits),
                Op::Move { dst, src } => r.set(dst, r.get(src)),
                Op::Increment { reg, by } => r.set(reg, r.int(reg).wrapping_add(by) as u32 as u64),
                Op::Arith { op, from, to, dst, a, b } => {
                    r.set(dst, arithmetic(op, from, to, r.get(a), r.get(b))?);
                }
                Op::FloatRemainder { ty, dst, a, b } => {
                    let bits = read_float(ty, r.get(a)) % read_float(ty, r.get(b));
                    r.set(dst, float_bits(ty, bits));
                }
                Op::Compare { ty, nan, dst, a, b } => {
                    r.set(dst, compare(ty, nan, r.get(a), r.get(b)) as u32 as u64);
                }
                Op::If { cond, ty, nan, a, b, target } => {
                    let taken = holds(cond, ty, nan, r.get(a), b.map_or(0, |b| r.get(b)));
                    record!(record_branch(taken));
                    if taken {
                        next = target;
                    }
                }
                Op::Goto { target } => next = target,
                Op::Switch { key, table } => {
                    let switch = &body.switches[table as usize];
                    let case = switch.keys.binary_search(&r.int(key)).unwrap_or(switch.keys.len());
                    record!(record_switch(case as u32));
                    next = switch.targets[case];
                }
                Op::Loop if learning_trips > 0 => learning_trips -= 1,
                Op::Loop => match self.replace_on_stack(frame) {
                    Some(Ok(_)) if !frame.replaced.get() => next = frame.position.get(),
                    Some(outcome) => return outcome,
                    None => {}
                },
                Op::Return { value } => return Ok(value.map_or(0, |value| r.get(value))),
                Op::Throw { exception } => return Err(self.throw(r.object(exception).non_null()?)),
                Op::Catch { dst } => r.set(dst, self.context().exception.take().0),
                Op::String { dst, literal } => r.set(dst, self.root(*linked!(literal.root)).0),
                Op::Mirror { dst, class } => {
                    r.set(dst, self.existing_mirror(linked!(class.target)).0)
                }
                Op::GetField { dst, object, field } => {
                    let field = linked!(field.target);
                    r.set(dst, peek(r.object(object).non_null()?.at(field.offset), field.kind));
                }
                Op::PutField { object, value, field } => {
                    let field = linked!(field.target);
                    poke(r.object(object).non_null()?.at(field.offset), field.kind, r.get(value));
                }
                Op::GetStatic { dst, field } => {
                    let field = linked!(field.target);
                    r.set(dst, peek(self.globals.at(field.offset), field.kind));
                }
                Op::PutStatic { value, field } => {
                    let field = linked!(field.target);
                    poke(self.globals.at(field.offset), field.kind, r.get(value));
                }
                Op::GetElement { kind, dst, array, index } => {
                    r.set(dst, peek(r.object(array).checked_element(kind, r.int(index))?, kind));
                }
                Op::PutElement { kind, array, index, value } => {
                    let address = r.object(array).checked_element(kind, r.int(index))?;
                    if kind == Kind::Ref && !self.can_store(r.object(array), r.object(value)) {
                        let class = self.class_of(r.object(value));
                        return Err(raise("java/lang/ArrayStoreException", class));
                    }
                    poke(address, kind, r.get(value));
                }
                Op::Length { dst, array } => {
                    r.set(dst, r.object(array).non_null()?.length() as u64)
                }
                Op::New { dst, class } => r.set(dst, self.new_object(linked!(class.target))?.0),
                Op::NewArray { dst, length, class } => {
                    r.set(dst, self.new_array(linked!(class.target), r.int(length))?.0);
                }
                Op::NewArrays { dst, arrays } => {
                    let lengths: Vec<_> = arrays.lengths.iter().map(|&reg| r.int(reg)).collect();
                    r.set(dst, self.new_arrays(linked!(arrays.class.target), &lengths)?.0);
                }
                Op::Cast { object, .. } | Op::InstanceOf { object, .. } if r.get(object) == 0 => {
                    body.notes[position].saw_null.set(true);
                    if let Op::InstanceOf { dst, .. } = body.ops[position] {
                        r.set(dst, 0);
                    }
                }
                Op::Cast { object, class } => {
                    self.check_cast(linked!(class.target), r.object(object))?
                }
                Op::InstanceOf { dst, object, class } => {
                    let class = linked!(class.target);
                    r.set(dst, self.is_instance(r.object(object), class).into());
                }
                Op::NullCheck { object } => drop(r.object(object).non_null()?),
                Op::Call { dst, call } => {
                    let target = linked!(call.link.target);
                    let mut callee = target.method;
                    if call.has_receiver() {
                        let class = self.class_of(r.object(call.args[0]).non_null()?);
                        record!(record_key(ClassId(class.id())));
                        callee =
                            self.select(target, class).ok_or_else(|| lacks(class, target.class))?;
                    }
                    record!(record_call());
                    let counters = self.pass_arguments(call, r, callee, counters, site());
                    let result = self.invoke(callee, counters)?;
                    dst.into_iter().for_each(|dst| r.set(dst, result));
                }
                Op::Unsupported { feature } => return Err(unsupported(feature)),
            }
        }
    }

    /// Copies the arguments. A callee that is handed a closure gets counters for this caller
    /// alone, so that its other callers' closures do not blur them.
    #[inline(always)]
    fn pass_arguments(
        &self,
        call: &Call,
        from: Registers,
        callee: &'static Method,
        counters: &'static Counters,
        site: SiteId,
    ) -> Option<&'static Counters> {
        let (to, mut has_closure) = (self.stack.next(), false);
        for ((reg, &arg), &ty) in (0..).zip(&call.args).zip(&callee.params) {
            let value = from.object(arg);
            to.set(reg, value.0);
            let is_object = ty == Type::Ref && !value.is_null() && (reg > 0 || callee.is_static());
            has_closure |= is_object && self.class_of(value).is_closure;
        }
        if !has_closure || callee.native.is_some() || callee.body().is_err() {
            return None;
        }
        counters.split(site, callee.counters()).ok()
    }

    pub fn can_store(&self, array: Ref, value: Ref) -> bool {
        value.is_null()
            || self.class_of(array).element.is_some_and(|it| self.is_instance(value, it))
    }

    pub fn check_cast(&self, to: &Class, object: Ref) -> Result {
        let class = self.class_of(object);
        if self.is_subtype(class, to) {
            return Ok(());
        }
        let [here, there] = [class, to].map(|it| match it.in_jdk {
            true => "module java.base of loader 'bootstrap'",
            false => "unnamed module of loader 'app'",
        });
        let places = match here == there {
            true => format!("{class} and {to} are in {here}"),
            false => format!("{class} is in {here}; {to} is in {there}"),
        };
        let message = format_args!("class {class} cannot be cast to class {to} ({places})");
        Err(raise("java/lang/ClassCastException", message))
    }
}

fn lacks(class: &Class, interface: &Class) -> Box<crate::error::Abrupt> {
    let message = format!("Class {class} does not implement the requested interface {interface}");
    raise("java/lang/IncompatibleClassChangeError", message)
}

#[inline(always)]
pub fn arithmetic(op: Opcode, from: Type, to: Type, a: u64, b: u64) -> Result<u64> {
    let bits = match op {
        Opcode::Add => a.wrapping_add(b),
        Opcode::Sub => a.wrapping_sub(b),
        Opcode::And => a & b,
        _ => {
            let result = evaluate(&Inst::new(op, to, []), from, a, b).and_then(|it| it.ok());
            result.ok_or_else(|| raise("java/lang/ArithmeticException", "/ by zero"))?
        }
    };
    Ok(bits & to.mask())
}

fn compare(ty: Type, nan: Nan, a: u64, b: u64) -> i32 {
    let order = match ty.is_float() {
        true => read_float(ty, a).partial_cmp(&read_float(ty, b)),
        false => Some((a as i64).cmp(&(b as i64))),
    };
    order.map_or(if nan == Nan::Less { -1 } else { 1 }, |order| order as i32)
}

#[inline(always)]
fn holds(cond: IntCond, ty: Type, nan: Nan, a: u64, b: u64) -> bool {
    match ty.is_float() {
        true => compare_ints(cond, Type::I64, i64::from(compare(ty, nan, a, b)) as u64, 0),
        false => compare_ints(cond, ty, a, b),
    }
}
