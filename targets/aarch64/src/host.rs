//! What a runtime needs of the processor that it runs on.

#![expect(unsafe_code)]

use core::arch::asm;

use crate::cache::{Step, publish};
use crate::{Aarch64, Features};

/// Whether instruction caches follow writes, from any core, with no maintenance.
pub const COHERENT_CACHES: bool = false;

/// The target with every extension that this processor and its operating system support.
pub fn detect() -> Aarch64 {
    Aarch64::new(if cfg!(target_feature = "neon") { Features::SIMD } else { Features::empty() })
}

/// Whether it is sound to run code that has these features. It always is, since an instruction that
/// is missing or turned off faults.
pub fn may_use(_: Features) -> bool {
    true
}

/// Lets this core run, at `run`, the `len` bytes just stored at `write`. Every other core must
/// synchronise its context before it runs them.
///
/// # Safety
/// Both addresses must map the same readable bytes.
pub unsafe fn sync_code(write: usize, run: usize, len: usize) {
    // SAFETY: cache maintenance changes no data, and the caller guarantees that the lines are
    // mapped. No block is `nomem`, so the compiler keeps earlier stores ahead of them.
    unsafe {
        let cache_type: usize;
        asm!("mrs {}, ctr_el0", out(reg) cache_type, options(nostack, preserves_flags));
        publish(write, run, len, cache_type, |step| match step {
            Step::Clean(line) => asm!("dc cvau, {}", in(reg) line, options(nostack)),
            Step::Invalidate(line) => asm!("ic ivau, {}", in(reg) line, options(nostack)),
            Step::Complete => asm!("dsb ish", options(nostack)),
            Step::Refetch => asm!("isb", options(nostack)),
        });
    }
}

/// The address in a return address that code has stored, signed or not.
#[inline(always)]
pub fn strip_signature(mut address: usize) -> usize {
    // SAFETY: this is `xpaclri`, which changes only the link register, and does nothing on a
    // processor that cannot sign.
    unsafe { asm!("hint 7", inout("lr") address, options(pure, nomem, nostack, preserves_flags)) };
    address
}

/// `value` if `index` is below `limit`, and otherwise zero, even while the processor speculates. It is
/// the instruction `confine`, for the bounds checks of a VM's own Rust code.
#[inline(always)]
pub fn confine(mut value: usize, index: usize, limit: usize) -> usize {
    // SAFETY: this changes only `value` and the flags.
    unsafe {
        asm!(
            "cmp {index}, {limit}",
            "csel {value}, {value}, xzr, lo",
            "csdb",
            value = inout(reg) value,
            index = in(reg) index,
            limit = in(reg) limit,
            options(pure, nomem, nostack),
        );
    }
    value
}

/// The caller's stack pointer.
#[inline(always)]
pub fn stack_pointer() -> usize {
    let sp;
    // SAFETY: this only reads a register.
    unsafe { asm!("mov {}, sp", out(reg) sp, options(nomem, nostack, preserves_flags)) };
    sp
}

/// Where [`leave`] resumes, and the registers that inline assembly may not declare as clobbered.
/// The compiler saves all the others around [`enter`].
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Landing {
    pc: usize,
    sp: usize,
    x19: usize,
    x29: usize,
}

/// Fills `landing` and runs `body`. Returns true if it returned, and false if it was left early.
/// A panic in `body` aborts.
///
/// # Safety
/// `landing` must be valid for writes.
pub unsafe fn enter(landing: *mut Landing, mut body: &mut dyn FnMut()) -> bool {
    extern "C" fn call(body: &mut &mut dyn FnMut()) {
        body();
    }
    let returned: usize;
    // SAFETY: the block is left once, at its end, with sp, x19 and x29 as they were: either `call`
    // keeps them or `leave` restores them. Every other register is declared clobbered.
    unsafe {
        asm!(
            "adr x2, 2f",
            "mov x3, sp",
            "stp x2, x3, [x1]",
            "stp x19, x29, [x1, 16]",
            "bl {call}",
            "mov x0, 1",
            "2:",
            call = sym call,
            inout("x0") &raw mut body => returned,
            in("x1") landing,
            out("x20") _, out("x21") _, out("x22") _, out("x23") _, out("x24") _,
            out("x25") _, out("x26") _, out("x27") _, out("x28") _,
            clobber_abi("C"),
        );
    }
    returned != 0
}

/// Makes the [`enter`] that filled `landing` return false. This does not unwind a shadow stack.
///
/// # Safety
/// That call must be in progress on this thread, and no frame above it may have a destructor to
/// run or otherwise rely on finishing.
pub unsafe fn leave(landing: Landing) -> ! {
    // SAFETY: the caller guarantees that the frame of `enter` is live and the rest can go.
    unsafe {
        asm!(
            "mov sp, x2",
            "mov x19, x3",
            "mov x29, x4",
            // Unlike `br`, this needs no landing pad.
            "ret x1",
            in("x0") 0_usize,
            in("x1") landing.pc,
            in("x2") landing.sp,
            in("x3") landing.x19,
            in("x4") landing.x29,
            options(noreturn),
        )
    }
}

/// The address of the instruction that a signal interrupted.
///
/// # Safety
/// `context` must be the third argument of a running `SA_SIGINFO` handler.
#[cfg(all(feature = "std", target_os = "linux"))]
pub unsafe fn signal_pc(context: *const core::ffi::c_void) -> usize {
    // SAFETY: the kernel passes a `ucontext_t`.
    unsafe { (*context.cast::<libc::ucontext_t>()).uc_mcontext.pc as usize }
}

/// Makes the return from a signal handler act as [`leave`].
///
/// # Safety
/// As for both [`signal_pc`] and [`leave`].
#[cfg(all(feature = "std", target_os = "linux"))]
pub unsafe fn leave_after_signal(context: *mut core::ffi::c_void, landing: Landing) {
    /// The field of PSTATE that would demand a landing pad at the new address.
    const BRANCH_TYPE: u64 = 3 << 10;
    // SAFETY: the kernel passes a `ucontext_t`, which the handler may change.
    let state = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext };
    state.pc = landing.pc as u64;
    state.sp = landing.sp as u64;
    state.pstate &= !BRANCH_TYPE;
    state.regs[19] = landing.x19 as u64;
    state.regs[29] = landing.x29 as u64;
    state.regs[0] = 0;
}
