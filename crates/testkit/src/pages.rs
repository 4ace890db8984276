//! Memory between two guards, as data or as a stack.

use std::ffi::c_void;
use std::{mem, ptr, slice, thread};

/// A multiple of every page size.
const GUARD: usize = 1 << 16;
const PAINT: u8 = 0xa5;

/// The stack that the library crates promise to fit.
pub const SMALL_STACK: usize = 16 << 10;

/// Zeroed memory, with an inaccessible guard on each side.
pub struct Pages {
    start: *mut u8,
    len: usize,
}

impl Pages {
    /// At least `len` bytes.
    pub fn new(len: usize) -> Self {
        let (len, flags) = (len.next_multiple_of(GUARD), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is new, and holds the range that is made accessible.
        unsafe {
            let base = libc::mmap(ptr::null_mut(), len + 2 * GUARD, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(base, libc::MAP_FAILED);
            let start = base.add(GUARD);
            assert_eq!(libc::mprotect(start, len, libc::PROT_READ | libc::PROT_WRITE), 0);
            Self { start: start.cast(), len }
        }
    }

    /// All that lies between the guards.
    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: this range is mapped until the drop.
        unsafe { slice::from_raw_parts_mut(self.start, self.len) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and nothing borrows it.
        unsafe { libc::munmap(self.start.sub(GUARD).cast(), self.len + 2 * GUARD) };
    }
}

/// Does `work` on a painted stack, and returns how many bytes of it that used. Asking for a small
/// thread would prove less, since the system rounds its stack up.
pub fn stack_used(work: impl FnOnce() + Send) -> usize {
    extern "C" fn start(run: *mut c_void) -> *mut c_void {
        // SAFETY: the argument is the closure below, which outlives the thread.
        unsafe { (*run.cast::<&mut dyn FnMut()>())() };
        ptr::null_mut()
    }

    let mut stack = Pages::new(1 << 20);
    stack.bytes().fill(PAINT);
    let (mut work, mut top, mut result) = (Some(work), 0, thread::Result::Ok(()));
    let mut run: &mut dyn FnMut() = &mut || {
        top = inlay_jit::stack_pointer();
        // Hiding the closure keeps its frame below `top`.
        let work: Box<dyn FnOnce()> = Box::new(work.take().unwrap());
        result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(std::hint::black_box(work)));
    };
    // SAFETY: the thread is joined before its stack or its closure is used again.
    unsafe {
        let (mut attributes, mut thread) = (mem::zeroed(), mem::zeroed());
        assert_eq!(libc::pthread_attr_init(&mut attributes), 0);
        assert_eq!(libc::pthread_attr_setstack(&mut attributes, stack.start.cast(), stack.len), 0);
        assert_eq!(libc::pthread_create(&mut thread, &attributes, start, (&raw mut run).cast()), 0);
        assert_eq!(libc::pthread_join(thread, ptr::null_mut()), 0);
        libc::pthread_attr_destroy(&mut attributes);
    }
    result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    let untouched = stack.bytes().iter().take_while(|&&byte| byte == PAINT).count();
    top - (stack.start as usize + untouched)
}
