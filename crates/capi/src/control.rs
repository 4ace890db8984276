//! Labels, branches, traps and exits.

use inlay_jit::{Builder, FrameState, Label, Reason, Resume, State, TrapCode, Value};

use crate::ffi::{Numbered, attempt, list};

pub fn trap_code(number: u8) -> Result<TrapCode, &'static str> {
    TrapCode::from_byte(number).filter(|code| code.is_assigned()).ok_or("the number names no trap")
}

/// A label for forward branches.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_label_new(b: &mut Builder) -> Label {
    b.label()
}

/// A label for the head of a loop. Once bound, it accepts branches from the code that it dominates.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_loop_label_new(b: &mut Builder) -> Label {
    b.loop_label()
}

/// A label for a loop that has other entries too. Make it at a point that every path to it passes.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_irreducible_label_new(b: &mut Builder) -> Label {
    b.irreducible_label()
}

/// Marks a label, before it is bound, as rarely reached.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_set_cold(b: &mut Builder, label: Label) {
    b.set_cold(label);
}

/// Puts a label here. The code before it falls through.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_bind(b: &mut Builder, label: Label) {
    b.bind(label);
}

/// Promises that a loop gets no more branches. This is optional, and helps the code after it.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_close_loop(b: &mut Builder, label: Label) {
    b.close_loop(label);
}

/// Whether control can reach the next instruction.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_is_reachable(b: &Builder) -> bool {
    b.is_reachable()
}

#[unsafe(no_mangle)]
pub extern "C" fn inlay_jump(b: &mut Builder, label: Label) {
    b.jump(label);
}

/// Goes to `then` if the integer `condition` is not zero, and carries on if it is.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_branch_if(b: &mut Builder, condition: Value, then: Label) {
    b.branch_if(condition, then);
}

/// Goes one of two ways. The weights say how often each is taken, and are both 0 if that is unknown.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_branch(
    b: &mut Builder,
    condition: Value,
    then: Label,
    then_weight: u32,
    otherwise: Label,
    otherwise_weight: u32,
) {
    b.branch_weighted(condition, (then, then_weight), (otherwise, otherwise_weight));
}

/// Goes to `cases[index]`, or to `otherwise` if the unsigned `i32` is past the last case.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_switch(
    b: &mut Builder,
    index: Value,
    cases: *const Label,
    count: usize,
    otherwise: Label,
) {
    // SAFETY: the API's contract.
    b.switch(index, unsafe { list(cases, count) }, otherwise);
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_return(b: &mut Builder, results: *const Value, count: usize) {
    // SAFETY: the API's contract.
    b.ret(unsafe { list(results, count) });
}

/// Traps with an `INLAY_TRAP_`. The VM's own codes go from `INLAY_TRAP_USER` up to 255.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_trap(b: &mut Builder, code: u8) {
    attempt(b, "trap", |b| trap_code(code).map(|code| b.trap(code)));
}

/// Traps if the integer `condition` is not zero.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_trap_if(b: &mut Builder, condition: Value, code: u8) {
    attempt(b, "trap_if", |b| trap_code(code).map(|code| b.trap_if(condition, code)));
}

/// One frame of the VM's own program.
#[repr(C)]
pub struct inlay_frame_state {
    pub method: u32,
    pub pos: u32,
    /// What the frame does next: an `INLAY_RESUME_`.
    pub resume: u8,
    /// A dead one is `INLAY_NONE`.
    pub locals: *const Value,
    pub local_count: usize,
    /// The operand stack, bottom first.
    pub stack: *const Value,
    pub stack_count: usize,
}

/// Describes a frame. `parent` is the one that it is inlined in, or `INLAY_NONE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_state_new(
    b: &mut Builder,
    parent: State,
    frame: &inlay_frame_state,
) -> State {
    let &inlay_frame_state { method, pos, .. } = frame;
    // SAFETY: the API's contract.
    let (locals, stack) =
        unsafe { (list(frame.locals, frame.local_count), list(frame.stack, frame.stack_count)) };
    attempt(b, "frame_state", |b| {
        let (parent, resume) = (parent.some(), Resume::decode(frame.resume)?);
        Ok(b.frame_state(FrameState { parent, method, pos, resume, locals, stack }))
    })
}

/// Deoptimises, for an `INLAY_REASON_`. The VM's own go from `INLAY_REASON_USER` up to 255.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_deopt(b: &mut Builder, state: State, reason: u8) {
    b.deopt(state, Reason(reason));
}

/// Deoptimises if the integer `condition` is not zero.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_deopt_if(b: &mut Builder, condition: Value, state: State, reason: u8) {
    b.deopt_if(condition, state, Reason(reason));
}

/// Deoptimises here once the code has been invalidated.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_watch(b: &mut Builder, state: State) {
    b.watch(state);
}
