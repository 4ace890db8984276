//! Leaving compiled code, through a handler or a signal.

use std::cell::Cell;
use std::ffi::c_void;
use std::hint::black_box;

use inlay_runtime::{
    Catch, CodeSpace, Installed, SystemMemory, Trapped, catch_traps, signal_pc, stack_pointer,
    trap_handler,
};

use crate::{asm, call, none};

/// Installs a function that destroys the caller's registers and traps at its argument.
fn trapping(space: &mut CodeSpace<SystemMemory>) -> Installed {
    let handler = trap_handler as *const () as usize;
    space.install(None, &asm::scramble_and_jump(0), |_| Some(handler)).unwrap()
}

/// Runs `work` with more live values than there are callee-saved registers.
#[inline(never)]
fn keeps_registers(work: &dyn Fn()) {
    let [a, b, c, d, e, f, g, h, i, j, k, l] = std::array::from_fn(|n| black_box(1_u64 << n));
    let [m, n, o, p, q, r, s, t] = std::array::from_fn(|n| black_box(f64::from(1 << n)));
    let sp = stack_pointer();
    work();
    assert_eq!(stack_pointer(), sp);
    let integers = [a, b, c, d, e, f, g, h, i, j, k, l].map(black_box);
    let floats = [m, n, o, p, q, r, s, t].map(black_box);
    assert_eq!((integers.iter().sum(), floats.iter().sum()), (4095, 255.0));
}

#[test]
fn a_trap_restores_the_callers_registers() {
    let mut space = CodeSpace::new(SystemMemory);
    let code = trapping(&mut space);
    for address in [0, 77] {
        keeps_registers(&|| {
            assert_eq!(catch_traps(|| call(&code, 0, address as u64)), Err(Trapped { address }));
        });
    }
}

#[test]
fn a_trap_ends_the_innermost_catch() {
    let mut space = CodeSpace::new(SystemMemory);
    let code = trapping(&mut space);
    let outer = catch_traps(|| {
        let inner = catch_traps(|| call(&code, 0, 1)).unwrap_err();
        let returned = catch_traps(|| 10).unwrap();
        call(&code, 0, inner.address as u64 + returned)
    });
    assert_eq!(outer, Err(Trapped { address: 11 }));
}

#[test]
fn a_catch_is_active_only_while_it_runs() {
    let catch = Catch::new();
    assert_eq!(catch.run(|| catch.run(|| ()).is_ok() && catch.is_active()), Ok(true));
    assert!(!catch.is_active());
}

#[test]
fn a_fault_unwinds_to_its_trap_site() {
    thread_local! {
        static CATCH: Cell<*const Catch> = const { Cell::new(std::ptr::null()) };
    }
    extern "C" fn on_fault(_: i32, _: *mut libc::siginfo_t, context: *mut c_void) {
        // SAFETY: only this test's thread has a catch, and it faults only while that is active.
        unsafe {
            let Some(catch) = CATCH.get().as_ref() else { std::process::abort() };
            catch.unwind_after_signal(context, signal_pc(context));
        }
    }

    let mut space = CodeSpace::new(SystemMemory);
    let load = space.install(None, &asm::load(33), none).unwrap();
    let code = space.install(None, &asm::scramble_and_jump(0), |_| Some(load.address())).unwrap();
    let catch = Catch::new();
    CATCH.set(&catch);
    // SAFETY: a zeroed action is valid, and the handler has the type that `SA_SIGINFO` demands.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        assert_eq!(libc::sigaction(libc::SIGSEGV, &action, std::ptr::null_mut()), 0);
    }
    // The second fault shows that the signal did not stay blocked.
    for _ in 0..2 {
        keeps_registers(&|| {
            let trapped = catch.run(|| call(&code, 0, 8)).unwrap_err();
            assert_eq!(space.trap_site(trapped.address).unwrap().pos.0, 33);
        });
    }
    CATCH.set(std::ptr::null());
}
