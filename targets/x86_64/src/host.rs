//! What a runtime needs of the processor that it runs on.

#![expect(unsafe_code)]

use core::arch::asm;
use core::arch::x86_64::{__cpuid, __cpuid_count};
use core::sync::atomic::{Ordering, compiler_fence};

use crate::{Features, X86_64};

/// Whether instruction caches follow writes, from any core, with no maintenance.
pub const COHERENT_CACHES: bool = true;

/// The target with every extension that this processor and its operating system support.
pub fn detect() -> X86_64 {
    let bit = |word: u32, index: u32| word >> index & 1 != 0;
    let basic = __cpuid(1).ecx;
    let structured = if __cpuid(0).eax >= 7 { __cpuid_count(7, 0).ebx } else { 0 };
    // Every 64-bit processor has this leaf: it is where long mode is reported.
    let extended = __cpuid(0x8000_0001).ecx;
    let os_saves_avx = bit(basic, 27) && {
        let enabled: u32;
        // SAFETY: OSXSAVE, tested above, means that `xgetbv` is available.
        unsafe {
            asm!("xgetbv", in("ecx") 0, out("eax") enabled, out("edx") _, options(nomem, nostack));
        }
        bit(enabled, 1) && bit(enabled, 2)
    };

    let mut features = Features::empty();
    features.set(Features::SSE41, bit(basic, 19));
    features.set(Features::POPCNT, bit(basic, 23));
    features.set(Features::AVX, bit(basic, 28) && os_saves_avx);
    features.set(Features::BMI1, bit(structured, 3));
    features.set(Features::BMI2, bit(structured, 8));
    features.set(Features::LZCNT, bit(extended, 5));
    X86_64::new(features)
}

/// Whether it is sound to run code that has these features. A processor without `lzcnt` or `tzcnt`
/// does not fault, but gives another result.
pub fn may_use(features: Features) -> bool {
    detect().features.contains(features)
}

/// Lets this core run, at `run`, the bytes just stored at `write`. Every other core must
/// serialise before it runs them.
///
/// # Safety
/// Both addresses must map the same readable bytes.
pub unsafe fn sync_code(write: usize, run: usize, _len: usize) {
    compiler_fence(Ordering::SeqCst);
    // A jump is enough, unless the stores went through another linear address.
    if write != run {
        // SAFETY: `cpuid` changes only the four registers, and rbx is put back.
        unsafe {
            asm!(
                "mov {saved}, rbx",
                "cpuid",
                "mov rbx, {saved}",
                saved = out(reg) _,
                inout("eax") 0 => _,
                out("ecx") _,
                out("edx") _,
                options(nostack),
            );
        }
    }
}

/// The address in a return address that code has stored.
#[inline(always)]
pub fn strip_signature(address: usize) -> usize {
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
            "cmovae {value}, {zero}",
            value = inout(reg) value,
            index = in(reg) index,
            limit = in(reg) limit,
            zero = in(reg) 0_usize,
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
    unsafe { asm!("mov {}, rsp", out(reg) sp, options(nomem, nostack, preserves_flags)) };
    sp
}

/// Where [`leave`] resumes, and the registers that inline assembly may not declare as clobbered.
/// The compiler saves all the others around [`enter`].
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Landing {
    pc: usize,
    sp: usize,
    rbx: usize,
    rbp: usize,
}

/// Fills `landing` and runs `body`. Returns true if it returned, and false if it was left early.
/// A panic in `body` aborts.
///
/// # Safety
/// `landing` must be valid for writes.
pub unsafe fn enter(landing: *mut Landing, mut body: &mut dyn FnMut()) -> bool {
    extern "sysv64" fn call(body: &mut &mut dyn FnMut()) {
        body();
    }
    let returned: usize;
    // SAFETY: the block is left once, at its end, with rsp, rbx and rbp as they were: either
    // `call` keeps them or `leave` restores them. Every other register is declared clobbered.
    unsafe {
        asm!(
            "lea rax, [rip + 2f]",
            "mov [rsi], rax",
            "mov [rsi + 8], rsp",
            "mov [rsi + 16], rbx",
            "mov [rsi + 24], rbp",
            "call {call}",
            "mov eax, 1",
            "2:",
            "endbr64",
            call = sym call,
            in("rdi") &raw mut body,
            in("rsi") landing,
            out("rax") returned,
            out("r12") _, out("r13") _, out("r14") _, out("r15") _,
            clobber_abi("sysv64"),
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
            "mov rsp, rsi",
            "mov rbx, rdx",
            "mov rbp, rcx",
            // A retpoline, since the host may allow no indirect jump.
            "call 2f",
            "int3",
            "2:",
            "mov [rsp], rdi",
            "ret",
            in("rdi") landing.pc,
            in("rsi") landing.sp,
            in("rdx") landing.rbx,
            in("rcx") landing.rbp,
            in("rax") 0_usize,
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
    let context = context.cast::<libc::ucontext_t>();
    // SAFETY: the kernel passes a `ucontext_t`.
    unsafe { (*context).uc_mcontext.gregs[libc::REG_RIP as usize] as usize }
}

/// Makes the return from a signal handler act as [`leave`].
///
/// # Safety
/// As for both [`signal_pc`] and [`leave`].
#[cfg(all(feature = "std", target_os = "linux"))]
pub unsafe fn leave_after_signal(context: *mut core::ffi::c_void, landing: Landing) {
    // SAFETY: the kernel passes a `ucontext_t`, which the handler may change.
    let registers = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
    registers[libc::REG_RIP as usize] = landing.pc as i64;
    registers[libc::REG_RSP as usize] = landing.sp as i64;
    registers[libc::REG_RBX as usize] = landing.rbx as i64;
    registers[libc::REG_RBP as usize] = landing.rbp as i64;
    registers[libc::REG_RAX as usize] = 0;
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::is_x86_feature_detected as has;

    use super::*;

    #[test]
    fn detection_agrees_with_the_standard_library() {
        let found = detect().features;
        assert_eq!(found.contains(Features::POPCNT), has!("popcnt"));
        assert_eq!(found.contains(Features::LZCNT), has!("lzcnt"));
        assert_eq!(found.contains(Features::BMI1), has!("bmi1"));
        assert_eq!(found.contains(Features::BMI2), has!("bmi2"));
        assert_eq!(found.contains(Features::SSE41), has!("sse4.1"));
        assert_eq!(found.contains(Features::AVX), has!("avx"));
    }
}
