//! IR for tags, checks, arithmetic and allocation. Every value of the language is a `ref`.

use core::mem::offset_of;

use inlay_jit::Type::{I32, I64, Ref};
use inlay_jit::front::{Facts, Parse};
use inlay_jit::ic::ClassId;
use inlay_jit::{Access, Address, AliasClass, IntCond, Opcode, Overflow};
use inlay_jit::{Pin, Reason, Signature, TrapCode, Value};

use super::compile::Shared;
use super::helpers::Helper;
use crate::heap;
use crate::program::{Arith, Fault};
use crate::value::{self, ARRAY, INT};
use crate::vm::Context;

pub const CONTEXT: AliasClass = AliasClass(1);
pub const GLOBALS: AliasClass = AliasClass(2);
/// Headers and captured variables.
pub const IMMUTABLE: AliasClass = AliasClass(3);
const ELEMENTS: AliasClass = AliasClass(4);
/// Each slot of an object has a class of its own, from here on.
const FIELDS: u16 = 5;

pub fn context(offset: usize) -> Address {
    Address::pinned(Pin::P0).offset(offset as i32).alias(CONTEXT)
}

/// An address in an object, without the pointer's tag.
fn within(object: Value, offset: u32) -> Address {
    Address::new(object).offset(offset as i32 - 1)
}

pub fn field(object: Value, slot: u32) -> Address {
    within(object, 8 + 8 * slot).alias(AliasClass(FIELDS + slot as u16))
}

pub fn constant(p: &mut Parse<'_>, constant: value::Value) -> Value {
    let value = p.b.constant(Ref, constant.0);
    p.learn(value, Facts::exact(constant.immediate_class()));
    value
}

/// The integer whose tagged form is the `i64` in `bits`.
pub fn int(p: &mut Parse<'_>, bits: Value) -> Value {
    let value = p.b.bitcast(Ref, bits);
    p.learn(value, Facts::exact(INT));
    value
}

/// Not zero unless `value` is an object.
fn is_immediate(p: &mut Parse<'_>, value: Value) -> Value {
    let bits = p.b.bitcast(I64, value);
    let untagged = p.b.binary_imm(Opcode::Sub, bits, 1);
    p.b.binary_imm(Opcode::And, untagged, 3)
}

pub fn class_of(p: &mut Parse<'_>, value: Value) -> Value {
    let (class, object, immediate, done) = (p.b.var(I32), p.b.label(), p.b.label(), p.b.label());
    let is_immediate = is_immediate(p, value);
    p.b.branch_weighted(is_immediate, (immediate, 1), (object, 15));
    p.b.bind(object);
    let loaded = p.b.load(I32, within(value, 0).read_only());
    p.b.set(class, loaded);
    p.b.jump(done);

    p.b.bind(immediate);
    let bits = p.b.bitcast(I64, value);
    let low = p.b.wrap(bits);
    let (is_atom, int) = (p.b.binary_imm(Opcode::And, low, 1), p.b.i32(INT.0 as i32));
    let atom = p.b.binary_imm(Opcode::UShr, low, 2);
    let decoded = p.b.select(is_atom, atom, int);
    p.b.set(class, decoded);
    p.b.bind(done);
    p.b.get(class)
}

/// Throws through the VM, which takes the stack trace.
pub fn throw(p: &mut Parse<'_>, exception: Value) {
    let signature = Signature::runtime(&[Ref], &[]);
    p.call_helper(Helper::Throw.symbol(), signature, &[exception], Some(CONTEXT));
    p.b.trap(TrapCode::UNREACHABLE);
}

/// Runs the cold code that `slow` writes if `condition` holds.
fn rarely(p: &mut Parse<'_>, condition: Value, slow: impl FnOnce(&mut Parse<'_>)) {
    let (cold, done) = (p.b.label(), p.b.label());
    p.b.set_cold(cold);
    p.b.branch(condition, cold, done);
    p.b.bind(cold);
    slow(p);
    p.b.bind(done);
}

fn throw_if(p: &mut Parse<'_>, condition: Value, fault: Fault) {
    let exception = p.b.constant(Ref, fault.value().0);
    rarely(p, condition, |p| throw(p, exception));
}

/// Leaves a fault to the interpreter, unless it has happened here before.
fn fail_if(p: &mut Parse<'_>, condition: Value, fault: Fault) {
    let reason = Reason::user(fault as u8);
    if p.may_speculate(reason) {
        p.deopt_if(condition, reason);
    } else {
        throw_if(p, condition, fault);
    }
}

/// Checks that `value` is an integer, or an array, unless that is known.
pub fn expect(p: &mut Parse<'_>, value: Value, class: ClassId) {
    if p.exact_class(value) == Some(class) {
        return;
    }
    if class == INT {
        let bits = p.b.bitcast(I64, value);
        let tag = p.b.binary_imm(Opcode::And, bits, 1);
        fail_if(p, tag, Fault::NotInt);
    } else {
        let is_immediate = is_immediate(p, value);
        fail_if(p, is_immediate, Fault::NotArray);
        let found = p.b.load(I32, within(value, 0).read_only());
        let differs = p.b.icmp_imm(IntCond::Ne, found, class.0.into());
        fail_if(p, differs, Fault::NotArray);
    }
    p.learn(value, Facts::exact(class));
}

/// Pops two integers, and gives their tagged bits.
fn pop_ints(p: &mut Parse<'_>) -> [Value; 2] {
    p.pop_many().map(|value| {
        expect(p, value, INT);
        p.b.bitcast(I64, value)
    })
}

pub fn arith(p: &mut Parse<'_>, op: Arith) -> Value {
    let [left, right] = pop_ints(p);
    if let Arith::Div | Arith::Rem = op {
        let is_zero = p.b.icmp_imm(IntCond::Eq, right, 0);
        fail_if(p, is_zero, Fault::DivisionByZero);
    }
    let checked = |p: &mut Parse<'_>, operation, left, right| {
        let (result, overflows) = p.b.overflowing(operation, left, right);
        fail_if(p, overflows, Fault::Overflow);
        result
    };
    let bits = match op {
        Arith::Add => checked(p, Overflow::SAdd, left, right),
        Arith::Sub => checked(p, Overflow::SSub, left, right),
        Arith::Mul => {
            let factor = p.b.binary_imm(Opcode::SShr, right, 1);
            checked(p, Overflow::SMul, left, factor)
        }
        Arith::Div => {
            let quotient = p.b.sdiv(left, right);
            checked(p, Overflow::SAdd, quotient, quotient)
        }
        Arith::Rem => p.b.srem(left, right),
        Arith::And => p.b.and(left, right),
        Arith::Or => p.b.or(left, right),
        Arith::Xor => p.b.xor(left, right),
    };
    int(p, bits)
}

pub fn compare(p: &mut Parse<'_>, cond: IntCond) -> Value {
    let [left, right] = if cond.is_equality() { p.pop_many() } else { pop_ints(p) };
    p.b.icmp(cond, left, right)
}

/// Pops a value and tests for `nil` and `false`, which differ in one bit.
pub fn is_false(p: &mut Parse<'_>) -> Value {
    let (value, nil, no) = (p.pop(), value::Value::NIL.0 as i64, value::Value::FALSE.0 as i64);
    let bits = p.b.bitcast(I64, value);
    let blurred = p.b.binary_imm(Opcode::Or, bits, nil ^ no);
    p.b.icmp_imm(IntCond::Eq, blurred, nil | no)
}

/// An array's length, as an untagged `i64`.
pub fn len(p: &mut Parse<'_>, array: Value) -> Value {
    p.b.load_narrow(I64, Access::U32, within(array, 4).read_only())
}

/// The address of an element, after all the checks.
pub fn element(p: &mut Parse<'_>, shared: &Shared<'_>, array: Value, index: Value) -> Address {
    expect(p, index, INT);
    expect(p, array, ARRAY);
    let (index, len) = (p.b.bitcast(I64, index), len(p, array));
    let end = p.b.add(len, len);
    let is_outside = p.b.icmp(IntCond::Uge, index, end);
    fail_if(p, is_outside, Fault::OutOfRange);
    let index =
        if shared.config.target.env.confine { p.b.confine(index, index, end) } else { index };
    within(array, 8).index(index, 2).alias(ELEMENTS)
}

/// Has the collector make room for an object of so many slots.
pub fn reserve(p: &mut Parse<'_>, slots: u32) {
    let args = [p.b.i32(slots as i32)];
    p.call_helper(Helper::Reserve.symbol(), Signature::runtime(&[I32], &[]), &args, Some(CONTEXT));
}

/// Makes an object of the values that it pops.
pub fn allocate(p: &mut Parse<'_>, shared: &Shared<'_>, class: ClassId, slots: u32) -> Value {
    let (top, size) = (context(offset_of!(Context, heap.top)), 8 + 8 * i64::from(slots));
    p.b.allocating();
    let start = p.b.load(I64, top);
    let limit = p.b.load(I64, context(offset_of!(Context, heap.limit)));
    let end = p.b.binary_imm(Opcode::Add, start, size);
    let is_full = match shared.config.stress.collect {
        true => p.b.i32(1),
        false => p.b.icmp(IntCond::Ugt, end, limit),
    };
    let address = p.b.var(I64);
    p.b.set(address, start);
    rarely(p, is_full, |p| {
        reserve(p, slots);
        let start = p.b.load(I64, top);
        p.b.set(address, start);
    });

    // Nothing from here on is a safepoint, so the collector never sees the object half made.
    let start = p.b.get(address);
    let end = p.b.binary_imm(Opcode::Add, start, size);
    p.b.store(end, top);
    let tagged = p.b.binary_imm(Opcode::Add, start, 1);
    let object = p.b.bitcast(Ref, tagged);
    // If the object never escapes, all of the above is dropped, and its slots become variables.
    let kind = heap::header(class, slots as usize);
    let (object, header) = (p.b.allocated(object, kind), p.b.constant(I64, kind));
    p.b.store(header, within(object, 0).alias(IMMUTABLE));
    for slot in (0..slots).rev() {
        let place = match field(object, slot) {
            place if class == ARRAY => place.alias(ELEMENTS),
            place if shared.program.class(class).is_function => place.alias(IMMUTABLE),
            place => place,
        };
        let value = p.pop();
        p.b.store(value, place);
    }
    p.learn(object, Facts::exact(class));
    object
}

/// `Settings::stack_limit` would trap. This throws, so that a program can catch it.
pub fn check_stack(p: &mut Parse<'_>) {
    let slot = p.b.slot(8, 8);
    let here = p.b.slot_addr(slot);
    let limit = p.b.load(I64, context(offset_of!(Context, stack_limit)));
    let is_too_deep = p.b.icmp(IntCond::Ult, here, limit);
    throw_if(p, is_too_deep, Fault::StackOverflow);
}
