//! Turns the faults of compiled code into traps, and passes every other signal on.

use core::cell::Cell;
use core::ffi::{c_int, c_void};
use core::mem::{transmute, zeroed};
use core::ptr::{null, null_mut};
use std::sync::{Once, OnceLock};

use libc::{SA_ONSTACK, SA_SIGINFO, SIG_DFL, SIG_IGN, sigaction, siginfo_t};

use crate::store::Gate;

const SIGNALS: [c_int; 3] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL];

/// What each of those signals did before.
static EARLIER: [OnceLock<sigaction>; 3] = [const { OnceLock::new() }; 3];

std::thread_local! {
    /// The gate of the innermost call on this thread.
    static GATE: Cell<*const Gate> = const { Cell::new(null()) };
}

/// Runs `body`, which must not unwind, with this thread's faults going to `gate`.
pub fn with_gate<R>(gate: &Gate, body: impl FnOnce() -> R) -> R {
    let outer = GATE.replace(gate);
    let result = body();
    GATE.set(outer);
    result
}

pub fn install_handlers() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for (signal, earlier) in SIGNALS.into_iter().zip(&EARLIER) {
            // SAFETY: zeros are a valid action, and the handler has the signature of `SA_SIGINFO`.
            // The calls fail only for an invalid signal.
            unsafe {
                let mut action: sigaction = zeroed();
                sigaction(signal, null(), &mut action);
                earlier.get_or_init(|| action);
                action = zeroed();
                action.sa_sigaction = handle as *const () as usize;
                // Rust's own report of a stack overflow needs the alternate stack.
                action.sa_flags = SA_SIGINFO | SA_ONSTACK;
                sigaction(signal, &action, null_mut());
            }
        }
    });
}

unsafe extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes valid arguments, and a gate is alive while it is registered. At a
    // trap site, only compiled frames lie above the gate's catch.
    unsafe {
        // A signal that a process sent has no positive code.
        let is_fault = (*info).si_code > 0;
        let pc = inlay_jit::signal_pc(context);
        if let Some(gate) = GATE.get().as_ref().filter(|gate| is_fault && gate.has_trap_site(pc)) {
            return gate.catch.unwind_after_signal(context, pc);
        }

        let position = SIGNALS.iter().position(|&known| known == signal);
        let Some(earlier) = position.and_then(|position| EARLIER[position].get()) else { return };
        match earlier.sa_sigaction {
            SIG_IGN if !is_fault => {}
            SIG_DFL | SIG_IGN => {
                // A fault comes again by itself on return, and then ends the process.
                sigaction(signal, earlier, null_mut());
                if !is_fault {
                    libc::raise(signal);
                }
            }
            handler if earlier.sa_flags & SA_SIGINFO != 0 => {
                transmute::<usize, extern "C" fn(c_int, *mut siginfo_t, *mut c_void)>(handler)(
                    signal, info, context,
                );
            }
            handler => transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}
