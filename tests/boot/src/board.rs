//! The console, the way out, the stack and faults.

use core::fmt::{self, Write};
use core::ptr::null_mut;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::SeqCst;

use inlay_jit::{Catch, stack_pointer};

pub const STACK_BYTES: usize = 16 << 10;

/// Declares the board's functions, which keep one convention whatever the firmware's is.
macro_rules! in_convention {
    ($abi:literal) => {
        unsafe extern $abi {
            safe fn board_put(byte: u8);
            safe fn board_exit(passed: bool) -> !;
            fn board_switch(top: usize, function: extern $abi fn() -> !) -> !;
        }

        /// Runs `body` on the stack that ends at `top`. If it returns, the test has passed.
        ///
        /// # Safety
        /// That stack must be unused.
        pub unsafe fn switch<F: Fn()>(top: usize, body: &F) -> ! {
            static BODY: AtomicPtr<()> = AtomicPtr::new(null_mut());
            extern $abi fn run<F: Fn()>() -> ! {
                // SAFETY: the old stack, which has the body, is never used again.
                unsafe { (*BODY.load(SeqCst).cast::<F>())() };
                pass()
            }
            BODY.store(core::ptr::from_ref(body).cast_mut().cast(), SeqCst);
            // SAFETY: the caller guarantees the stack.
            unsafe { board_switch(top, run::<F>) }
        }
    };
}

core::cfg_select! {
    target_arch = "x86_64" => {
        core::arch::global_asm!(include_str!("../board/x86_64-io.s"), options(att_syntax, raw));
        in_convention!("sysv64");
    }
    _ => {
        core::arch::global_asm!(include_str!("../board/aarch64-io.s"), options(raw));
        in_convention!("C");
    }
}

struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().for_each(|byte| board_put(byte));
        Ok(())
    }
}

/// Prints a line, marked so that it can be told from the firmware's.
pub fn say(line: fmt::Arguments<'_>) {
    let _ = writeln!(Console, "| {line}");
}

pub fn pass() -> ! {
    board_exit(true)
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    say(format_args!("{info}"));
    board_exit(false)
}

static EXPECTING: AtomicPtr<Catch> = AtomicPtr::new(null_mut());

/// Whether `body` faults. If it does, interrupts stay off.
pub fn faults(body: impl FnOnce()) -> bool {
    let catch = Catch::new();
    EXPECTING.store(core::ptr::from_ref(&catch).cast_mut(), SeqCst);
    let faulted = catch.run(body).is_err();
    EXPECTING.store(null_mut(), SeqCst);
    faulted
}

/// Handles any fault.
pub fn fault(cause: usize, pc: usize) -> ! {
    // SAFETY: the pointer is set only while its catch runs a body that has nothing to drop.
    unsafe {
        match EXPECTING.load(SeqCst).as_ref() {
            Some(catch) => catch.unwind(pc),
            None => panic!("fault {cause:#x} at {pc:#x}"),
        }
    }
}

/// How much of the current stack, which starts at `floor`, `work` uses.
#[inline(never)]
pub fn stack_used(floor: usize, work: &mut dyn FnMut()) -> usize {
    const PAINT: u64 = 0x5aa5_c33c_0ff0_9669;
    let top = stack_pointer();
    // The loop's own calls need some room.
    let mut words = (floor..top - 128).step_by(8).map(|address| address as *mut u64);
    // SAFETY: the words are below the stack pointer, and there is no red zone.
    words.clone().for_each(|word| unsafe { word.write_volatile(PAINT) });
    work();
    // SAFETY: likewise.
    words.find(|word| unsafe { word.read_volatile() } != PAINT).map_or(0, |word| top - word.addr())
}

/// Runs `work` on the current stack, and then checks that the stack is small and guarded.
pub fn within_stack(floor: usize, work: &mut dyn FnMut()) {
    let above = floor + STACK_BYTES - stack_pointer();
    assert!(above < STACK_BYTES, "this is another stack");
    let used = above + stack_used(floor, work);
    say(format_args!("{used} of {STACK_BYTES} bytes of stack"));
    // SAFETY: nothing else is there.
    assert!(faults(|| unsafe { ((floor - 8) as *mut u64).write_volatile(0) }), "there is no guard");
}
