//! The embedder's say in what is inlined, and the record of what was.

use core::ffi::{c_char, c_void};
use core::fmt::Write;

use inlay_jit::ic::MethodId;
use inlay_jit::inline::{Budget, Candidate, DefaultPolicy, Log, Policy, Verdict};

use crate::bytecode::inlay_method_info;
use crate::ffi::{inlay_write, print, reason};
use crate::parser::inlay_location;

/// The `frequency` of a call that runs once for each entry of the compiled method.
pub const INLAY_ONCE: u64 = 1024;
const _: () = assert!(INLAY_ONCE == Candidate::ONCE);

/// Leaves the candidate to the default policy.
pub const INLAY_VERDICT_DEFAULT: u8 = 0;
/// Inlines it if the budget allows.
pub const INLAY_VERDICT_INLINE: u8 = 1;
/// Inlines it beyond the budget.
pub const INLAY_VERDICT_FORCE: u8 = 2;
/// Does not inline it.
pub const INLAY_VERDICT_VETO: u8 = 3;

/// A target that could be inlined at one place in the inlining tree.
#[repr(C)]
pub struct inlay_candidate {
    pub call: inlay_location,
    pub callee: u32,
    pub info: inlay_method_info,
    /// Whether the profile gave the target, so that a test must guard it.
    pub profiled: bool,
    /// How many inlined methods are around the call.
    pub depth: u32,
    /// How many of the methods around the call are the target itself.
    pub recursion: u32,
    /// How often it runs, in units of `INLAY_ONCE`. Without a profile, this is a guess.
    pub frequency: u64,
    /// Whether there is a profile, and if so how often the call ran in all.
    pub has_count: bool,
    pub count: u64,
    /// Whether an argument is constant, or one besides the receiver has an exact class.
    pub known_args: bool,
    /// Whether an argument besides the receiver is a closure whose class is known.
    pub closure_arg: bool,
}

/// Decides what to inline. Zero is the default of every field.
#[derive(Default)]
#[repr(C)]
pub struct inlay_policy {
    pub context: *mut c_void,
    /// Returns an `INLAY_VERDICT_`, the same each time, and may give a reason for the log.
    pub judge: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            candidate: *const inlay_candidate,
            reason: *mut *const c_char,
        ) -> u8,
    >,
    /// Whether the three bounds below replace the default ones.
    pub has_budget: bool,
    /// The total size of the inlined methods.
    pub max_size: u32,
    /// How deeply they nest.
    pub max_depth: u32,
    /// How often a method may be inlined within itself.
    pub max_recursion: u32,
}

impl Policy for inlay_policy {
    fn judge(&self, candidate: &Candidate) -> Verdict {
        let Some(judge) = self.judge else { return DefaultPolicy::default().judge(candidate) };
        let &Candidate { depth, recursion, frequency, known_args, closure_arg, .. } = candidate;
        let shown = inlay_candidate {
            call: candidate.call.into(),
            callee: candidate.callee.0,
            info: candidate.info.into(),
            profiled: candidate.binding == inlay_jit::inline::Binding::Profiled,
            depth,
            recursion,
            frequency,
            has_count: candidate.count.is_some(),
            count: candidate.count.unwrap_or(0),
            known_args,
            closure_arg,
        };
        let mut why = core::ptr::null();
        // SAFETY: the embedder gave the callback for this, and its reasons last.
        let (verdict, why) = unsafe { (judge(self.context, &shown, &mut why), reason(why)) };
        let why = why.unwrap_or("the VM's policy");
        match verdict {
            INLAY_VERDICT_DEFAULT => DefaultPolicy::default().judge(candidate),
            INLAY_VERDICT_INLINE => Verdict::Inline(why),
            INLAY_VERDICT_FORCE => Verdict::Force(why),
            INLAY_VERDICT_VETO => Verdict::Veto(why),
            _ => Verdict::Veto("the number names no verdict"),
        }
    }

    fn budget(&self) -> Budget {
        let (size, depth, recursion) = (self.max_size, self.max_depth, self.max_recursion);
        if self.has_budget { Budget { size, depth, recursion } } else { Budget::default() }
    }
}

/// How many calls were inlined.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_log_inlined(log: &Log) -> usize {
    log.inlined()
}

/// Writes the inlining tree with each reason: a line for each call, or one element of XML. `name`
/// gives a method's name, which lasts until its next call. With NULL, methods go by their numbers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_log_write(
    log: &Log,
    xml: bool,
    name: Option<unsafe extern "C" fn(context: *mut c_void, method: u32) -> *const c_char>,
    write: inlay_write,
    context: *mut c_void,
) {
    let names = |method: MethodId, out: &mut dyn Write| {
        // SAFETY: the API's contract, and the name is used at once.
        match name.and_then(|name| unsafe { reason(name(context, method.0)) }) {
            Some(name) => out.write_str(name),
            None => write!(out, "{method}"),
        }
    };
    // SAFETY: the API's contract.
    unsafe {
        if xml {
            print(&log.xml(&names), write, context);
        } else {
            print(&log.tree(&names), write, context);
        }
    }
}
