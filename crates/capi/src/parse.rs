//! What a VM's callbacks do with an outline and with a method that is being parsed.

use core::ffi::{c_char, c_void};

use inlay_jit::front::{Facts, Outline, Parse};
use inlay_jit::ic::{ClassId, DispatchCache, MethodId};
use inlay_jit::inline::Assumption;
use inlay_jit::{Builder, Reason, Value, Values};

use crate::calls::inlay_callee;
use crate::ffi::{list, reason};
use crate::parser::inlay_location;

/// Says that the method has at least this many locals.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_outline_locals(outline: &mut Outline, count: u32) {
    outline.locals(count);
}

/// Starts the instruction at `pos`, which is higher than the last. The next four describe it.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_outline_instruction(outline: &mut Outline, pos: u32) {
    outline.instruction(pos);
}

#[unsafe(no_mangle)]
pub extern "C" fn inlay_outline_reads(outline: &mut Outline, local: u32) {
    outline.reads(local);
}

#[unsafe(no_mangle)]
pub extern "C" fn inlay_outline_writes(outline: &mut Outline, local: u32) {
    outline.writes(local);
}

#[unsafe(no_mangle)]
pub extern "C" fn inlay_outline_branches_to(outline: &mut Outline, target: u32) {
    outline.branches_to(target);
}

/// It never falls through.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_outline_stops(outline: &mut Outline) {
    outline.stops();
}

/// The instructions from `start` up to `end` may throw to `target`. Handlers are tried in order.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_outline_handler(outline: &mut Outline, start: u32, end: u32, target: u32) {
    outline.handler(start..end, target);
}

/// The builder to compute with, until the callback returns. Do not begin, finish or free it.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_builder<'a>(p: &'a mut Parse<'_>) -> &'a mut Builder {
    p.b
}

/// The method and position being translated.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_site(p: &Parse<'_>) -> inlay_location {
    p.site().into()
}

/// Whether the current method is inlined in another.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_is_inlined(p: &Parse<'_>) -> bool {
    p.is_inlined()
}

/// Gives up on the current method. The result stands in for whatever value was wanted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_parse_refuse(p: &mut Parse<'_>, cause: *const c_char) -> Value {
    // SAFETY: the API's contract.
    p.refuse(unsafe { reason(cause) }.unwrap_or("the VM refused it"))
}

#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_push(p: &mut Parse<'_>, value: Value) {
    p.push(value);
}

#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_pop(p: &mut Parse<'_>) -> Value {
    p.pop()
}

/// The value that has `above` others above it on the operand stack.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_peek(p: &mut Parse<'_>, above: usize) -> Value {
    p.peek(above)
}

#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_local(p: &mut Parse<'_>, local: u32) -> Value {
    p.local(local)
}

#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_set_local(p: &mut Parse<'_>, local: u32, value: Value) {
    p.set_local(local, value);
}

/// Whether the value of a local, before the current instruction, can still be read.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_is_live(p: &Parse<'_>, local: u32) -> bool {
    p.is_live(local)
}

/// Goes to the instruction at `target`.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_goto(p: &mut Parse<'_>, target: u32) {
    p.goto(target);
}

/// Goes there if the integer `condition` is not zero. A side that the profile never saw deoptimises.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_goto_if(p: &mut Parse<'_>, condition: Value, target: u32) {
    p.goto_if(condition, target);
}

/// Goes to the instruction at `cases[index]`, or at `otherwise` past the last case.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_parse_goto_case(
    p: &mut Parse<'_>,
    index: Value,
    cases: *const u32,
    count: usize,
    otherwise: u32,
) {
    // SAFETY: the API's contract.
    p.goto_case(index, unsafe { list(cases, count) }, otherwise);
}

/// Returns from the current method.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_parse_leave(p: &mut Parse<'_>, results: *const Value, count: usize) {
    // SAFETY: the API's contract.
    p.leave(unsafe { list(results, count) });
}

/// Calls or inlines a method with the top `args` operands. It is the instruction's last act.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_invoke(p: &mut Parse<'_>, target: u32, args: usize) {
    p.invoke(MethodId(target), args);
}

/// The same for the method that the class of the first argument selects.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_invoke_virtual(p: &mut Parse<'_>, args: usize) {
    p.invoke_virtual(args);
}

/// For register bytecode: sends the result of that call to a local, not to the operand stack.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_store_result(p: &mut Parse<'_>, local: u32) {
    p.store_result(local);
}

/// As `inlay_call`, with a throw going to the bytecode's handlers. If the callee can break an
/// assumption, say so with `may_invalidate`: the instruction must then fall through.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_parse_call(
    p: &mut Parse<'_>,
    callee: &inlay_callee,
    args: *const Value,
    results: *mut Value,
    may_invalidate: bool,
) {
    // SAFETY: the API's contract.
    let values = match unsafe { callee.decode(args) } {
        Ok(call) => p.call_helper(call.callee, call.signature, call.args, call.writes),
        Err(cause) => {
            p.refuse(cause);
            Values::default()
        }
    };
    if may_invalidate {
        p.may_invalidate();
    }
    // SAFETY: the API's contract.
    unsafe { callee.store(values, results) }
}

/// As `inlay_dispatch`, for a miss that may throw.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_parse_dispatch(
    p: &mut Parse<'_>,
    cache: &DispatchCache<'_>,
    class_id: Value,
    miss: unsafe extern "C" fn(context: *mut c_void, p: &mut Parse<'_>) -> Value,
    context: *mut c_void,
) -> Value {
    // SAFETY: the API's contract.
    p.dispatch(cache, class_id, |p| unsafe { miss(context, p) })
}

#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_throw(p: &mut Parse<'_>, exception: Value) {
    p.throw(exception);
}

/// Whether this instruction may deoptimise for an `INLAY_REASON_`.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_may_speculate(p: &Parse<'_>, reason: u8) -> bool {
    p.may_speculate(Reason(reason))
}

/// If the integer `condition` is not zero, has the interpreter execute this instruction from its
/// start. So it must come before the instruction's effects.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_deopt_if(p: &mut Parse<'_>, condition: Value, reason: u8) {
    p.deopt_if(condition, Reason(reason));
}

/// Makes the code depend on an assumption, if it may speculate for `INLAY_REASON_INVALIDATED`, and
/// returns whether it does.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_assume(p: &mut Parse<'_>, assumption: u64) -> bool {
    p.may_speculate(Reason::INVALIDATED).then(|| p.assume(Assumption(assumption))).is_some()
}

/// What is known of the object in a value. Zeros say nothing.
#[repr(C)]
pub struct inlay_facts {
    /// Its class, unless it is null.
    pub has_exact: bool,
    pub exact: u32,
    /// A class that its own is, or is derived from, unless it is null.
    pub has_bound: bool,
    pub bound: u32,
    /// The VM's handle for the very object.
    pub has_constant: bool,
    pub constant: u64,
    pub non_null: bool,
}

/// What is known of a value here.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_facts(p: &mut Parse<'_>, value: Value) -> inlay_facts {
    let Facts { exact, bound, non_null, constant } = p.facts(value);
    inlay_facts {
        has_exact: exact.is_some(),
        exact: exact.map_or(0, |class| class.0),
        has_bound: bound.is_some(),
        bound: bound.map_or(0, |class| class.0),
        has_constant: constant.is_some(),
        constant: constant.unwrap_or(0),
        non_null,
    }
}

/// Notes what is true of a value from here on, such as after an allocation or a test.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_parse_learn(p: &mut Parse<'_>, value: Value, facts: &inlay_facts) {
    let exact = facts.has_exact.then_some(ClassId(facts.exact));
    let bound = facts.has_bound.then_some(ClassId(facts.bound));
    let constant = facts.has_constant.then_some(facts.constant);
    p.learn(value, Facts { exact, bound, non_null: facts.non_null, constant });
}
