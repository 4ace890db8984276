//! Gets control back from code that traps, crashes or never ends.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::{fmt, mem, ptr};

use inlay_jit::{Catch, signal_pc};

/// The signal of the timer, and the seconds of CPU time after which code counts as endless.
const TIMEOUT: c_int = libc::SIGVTALRM;
const SECONDS: libc::time_t = 5;

thread_local! {
    static CATCH: Catch = Catch::new();
    static SIGNAL: Cell<Option<c_int>> = const { Cell::new(None) };
}

/// Where and how code stopped.
pub struct Stop {
    pub address: usize,
    /// None if it called the trap handler.
    signal: Option<c_int>,
}

impl Stop {
    /// Whether a trap can stop code in this way.
    pub fn is_trap(&self) -> bool {
        self.signal != Some(TIMEOUT)
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.signal {
            None => f.write_str("a trap without a site"),
            Some(TIMEOUT) => f.write_str("an endless loop"),
            Some(signal) => write!(f, "signal {signal}"),
        }
    }
}

/// The trap handler.
pub extern "C" fn on_trap(site: usize, _pin0: usize) -> ! {
    // SAFETY: only code under `guarded` has this address, and it has nothing to drop.
    CATCH.with(|catch| unsafe { catch.unwind(site) })
}

extern "C" fn on_signal(signal: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    CATCH.with(|catch| {
        if catch.is_active() {
            SIGNAL.set(Some(signal));
            // SAFETY: the catch is this thread's, and the code under it has nothing to drop.
            unsafe { catch.unwind_after_signal(context, signal_pc(context)) };
        } else if signal != TIMEOUT {
            // SAFETY: this only lets the fault, which is not the test module's, end the process.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
    });
}

fn install_handlers() {
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, TIMEOUT]
    {
        // SAFETY: a zeroed action is valid, and the handler has the type that `SA_SIGINFO` demands.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = on_signal as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            assert_eq!(libc::sigaction(signal, &action, ptr::null_mut()), 0);
        }
    }
}

/// Calls `body`, which must have nothing to drop.
pub fn guarded<R>(body: impl FnOnce() -> R) -> Result<R, Stop> {
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(install_handlers);
    let mut timer = ptr::null_mut();
    // SAFETY: both structures are valid when zeroed, and every pointer is to a local.
    unsafe {
        let (mut event, mut time): (libc::sigevent, libc::itimerspec) = mem::zeroed();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, TIMEOUT);
        (event.sigev_notify_thread_id, time.it_value.tv_sec) = (libc::gettid(), SECONDS);
        assert_eq!(libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer), 0);
        assert_eq!(libc::timer_settime(timer, 0, &time, ptr::null_mut()), 0);
    }
    let result = CATCH.with(|catch| catch.run(body));
    // SAFETY: the timer was created above.
    unsafe { libc::timer_delete(timer) };
    result.map_err(|trapped| Stop { address: trapped.address, signal: SIGNAL.take() })
}
