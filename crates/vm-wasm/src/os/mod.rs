//! What Linux provides: code memory, the bounds of a stack, and reserved address space.

#![expect(unsafe_code)]

#[cfg(not(target_os = "linux"))]
compile_error!("the `std` feature needs Linux: turn it off, and supply a `Platform`");

mod signals;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::cell::OnceCell;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr::null_mut;
use std::sync::Mutex;

use inlay_jit::{CodeMemory, SystemMemory};
use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

pub use self::signals::{install_handlers, with_gate};
use crate::Platform;

/// How much is assumed to be left of a stack that is not the thread's own, such as a coroutine's.
const UNKNOWN_STACK_BYTES: usize = 64 << 10;

pub struct Linux;

// SAFETY: the floor is the one that the C library reports for the thread.
unsafe impl Platform for Linux {
    fn code_memory(&self) -> Box<dyn CodeMemory + Send + Sync> {
        Box::new(SystemMemory)
    }

    fn stack_floor(&self, stack_pointer: usize) -> usize {
        std::thread_local! {
            static STACK: OnceCell<Range<usize>> = const { OnceCell::new() };
        }
        match STACK.with(|stack| stack.get_or_init(thread_stack).clone()) {
            stack if stack.contains(&stack_pointer) => stack.start,
            _ => stack_pointer.saturating_sub(UNKNOWN_STACK_BYTES),
        }
    }
}

/// The addresses of this thread's stack, or none if the C library cannot tell.
fn thread_stack() -> Range<usize> {
    let mut attributes = MaybeUninit::uninit();
    let (mut start, mut len, mut guard) = (null_mut(), 0, 0);
    // SAFETY: the attributes are used only once they are filled in, and are then destroyed.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut len);
            libc::pthread_attr_getguardsize(attributes.as_ptr(), &mut guard);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    // Before version 2.27, glibc counts the guard as part of the stack.
    start as usize + guard..start as usize + len
}

/// Where reservations have been. An emulator such as `qemu-user` keeps about 50 MB of tables for each
/// range that was ever reserved, so new ones go to the same places.
static FREED: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// Address space for everything that a memory's index and offset can reach. It starts closed.
pub struct Reservation(*mut u8);

impl Reservation {
    /// Two 32-bit numbers, and the width of an access rounded up to the largest page.
    const BYTES: usize = (2 << 32) + (64 << 10);

    pub fn new() -> Option<Self> {
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        let hint = FREED.lock().ok().and_then(|mut freed| freed.pop()).unwrap_or(0);
        // SAFETY: the kernel takes the hint only if nothing is there.
        let base = unsafe { mm::mmap_anonymous(hint as _, Self::BYTES, ProtFlags::empty(), flags) };
        Some(Self(base.ok()?.cast()))
    }

    pub fn base(&self) -> *mut u8 {
        self.0
    }

    /// Makes a range of whole pages readable and writable.
    pub fn open(&mut self, range: Range<usize>) -> Option<()> {
        assert!(range.end <= Self::BYTES);
        // Linux accepts an empty range, but some of its emulators do not.
        if range.is_empty() {
            return Some(());
        }
        let flags = MprotectFlags::READ | MprotectFlags::WRITE;
        // SAFETY: the range lies in this mapping.
        unsafe { mm::mprotect(self.0.add(range.start).cast(), range.len(), flags).ok() }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and its memory is gone. A failure only leaks it.
        let _ = unsafe { mm::munmap(self.0.cast(), Self::BYTES) };
        if let Ok(mut freed) = FREED.lock() {
            freed.push(self.0 as usize);
        }
    }
}
