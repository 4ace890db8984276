//! The builder's life, and its arithmetic.

use inlay_jit::{
    Builder, FloatCond, Function, IntCond, Opcode, Overflow, Pass, Passes, SourcePos, Type, Value,
    Var,
};

use crate::compiler::inlay_limits;
use crate::error::{deliver, inlay_error, inlay_status};
use crate::ffi::{Numbered, attempt, inlay_signature, inlay_type};
use crate::heap::{destroy, place};

/// Makes a builder. With NULL for `limits`, it has the default ones.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_builder_new(
    limits: Option<&inlay_limits>,
    out: *mut *mut Builder,
) -> inlay_status {
    // SAFETY: the API's contract.
    unsafe { place(out, Builder::with_limits(inlay_limits::decode(limits))) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_builder_free(b: *mut Builder) {
    // SAFETY: the API's contract.
    unsafe { destroy(b) }
}

/// Turns off the optimisations whose bits are set, each `1 << INLAY_PASS_`. By default all are on.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_builder_disable(b: &mut Builder, passes: u32) {
    b.set_passes(all_but(passes));
}

pub fn all_but(disabled: u32) -> Passes {
    let named = Pass::ALL.iter().filter(|&&pass| disabled >> pass as u32 & 1 != 0);
    named.fold(Passes::ALL, |passes, &pass| passes.without(pass))
}

/// Starts a function in its entry block. Earlier values, labels and variables become void.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_begin(b: &mut Builder, signature: &inlay_signature) {
    // SAFETY: the API's contract.
    let signature = unsafe { signature.decode() };
    b.begin(signature.unwrap_or(inlay_jit::Signature::c(&[], &[])));
    attempt(b, "begin", |_| signature.map(drop));
}

/// Completes the function, or reports the first error since `inlay_begin`. The function is the
/// builder's, and lasts until the next.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_finish(
    b: &mut Builder,
    out: *mut *const Function,
    error: *mut inlay_error,
) -> inlay_status {
    // SAFETY: the API's contract.
    unsafe { deliver(b.finish().map(core::ptr::from_ref), out, error) }
}

/// The same, and frees all of the builder's memory but the function. It goes with `frugal` settings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_finish_frugally(
    b: &mut Builder,
    out: *mut *const Function,
    error: *mut inlay_error,
) -> inlay_status {
    // SAFETY: the API's contract.
    unsafe { deliver(b.finish_frugally().map(core::ptr::from_ref), out, error) }
}

/// Builds an optimised copy of a function that another builder holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_optimize(
    b: &mut Builder,
    source: &Function,
    out: *mut *const Function,
    error: *mut inlay_error,
) -> inlay_status {
    // SAFETY: the API's contract.
    unsafe { deliver(b.optimize(source).map(core::ptr::from_ref), out, error) }
}

/// Sets the source position of the instructions that follow, which trap sites report.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_set_pos(b: &mut Builder, pos: u32) {
    b.set_pos(SourcePos(pos));
}

/// The function's argument number `index`.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_arg(b: &Builder, index: usize) -> Value {
    b.arg(index)
}

/// The constant with the low bits of `bits`. A float is given as its bits too.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_const(b: &mut Builder, ty: inlay_type, bits: u64) -> Value {
    attempt(b, "const", |b| Ok(b.constant(Type::decode(ty)?, bits)))
}

/// Whether `value` is known to be constant. If so, this stores its bits, zero-extended.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_is_const(b: &Builder, value: Value, bits: &mut u64) -> bool {
    b.constant_of(value).map(|known| *bits = known).is_some()
}

/// An `INLAY_OP_` of one operand, such as `INLAY_OP_CLZ`.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_unary(b: &mut Builder, op: u8, x: Value) -> Value {
    attempt(b, "unary", |b| Ok(b.unary(Opcode::decode(op)?, x)))
}

/// An `INLAY_OP_` of two operands, such as `INLAY_OP_ADD`.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_binary(b: &mut Builder, op: u8, x: Value, y: Value) -> Value {
    attempt(b, "binary", |b| Ok(b.binary(Opcode::decode(op)?, x, y)))
}

/// The same, of an integer and a constant of its type.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_binary_imm(b: &mut Builder, op: u8, x: Value, y: i64) -> Value {
    attempt(b, "binary", |b| Ok(b.binary_imm(Opcode::decode(op)?, x, y)))
}

/// An `INLAY_OP_` that converts, such as `INLAY_OP_ZEXT`.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_convert(b: &mut Builder, op: u8, to: inlay_type, x: Value) -> Value {
    attempt(b, "convert", |b| Ok(b.convert(Opcode::decode(op)?, Type::decode(to)?, x)))
}

/// 1 if an `INLAY_ICMP_` holds for two integers or references, else 0.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_icmp(b: &mut Builder, cond: u8, x: Value, y: Value) -> Value {
    attempt(b, "icmp", |b| Ok(b.icmp(IntCond::decode(cond)?, x, y)))
}

/// The same, for a value and a constant of its type.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_icmp_imm(b: &mut Builder, cond: u8, x: Value, y: i64) -> Value {
    attempt(b, "icmp", |b| Ok(b.icmp_imm(IntCond::decode(cond)?, x, y)))
}

/// 1 if an `INLAY_FCMP_` holds for two floats, else 0.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_fcmp(b: &mut Builder, cond: u8, x: Value, y: Value) -> Value {
    attempt(b, "fcmp", |b| Ok(b.fcmp(FloatCond::decode(cond)?, x, y)))
}

/// 1 if the exact result of an `INLAY_OVERFLOW_` does not fit the operands' type, else 0.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_overflows(b: &mut Builder, op: u8, x: Value, y: Value) -> Value {
    attempt(b, "overflows", |b| Ok(b.overflows(Overflow::decode(op)?, x, y)))
}

/// `x` if the integer `condition` is not zero, else `y`.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_select(b: &mut Builder, condition: Value, x: Value, y: Value) -> Value {
    b.select(condition, x, y)
}

/// A new variable, which holds zero wherever it has not been set.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_var_new(b: &mut Builder, ty: inlay_type) -> Var {
    attempt(b, "var", |b| Ok(b.var(Type::decode(ty)?)))
}

/// The value that a variable holds here.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_get(b: &mut Builder, var: Var) -> Value {
    b.get(var)
}

/// Assigns to a variable.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_set(b: &mut Builder, var: Var, value: Value) {
    b.set(var, value);
}
