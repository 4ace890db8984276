//! An allocator that fails on request.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fmt::{self, Debug, Display, Write};
use std::hash::{DefaultHasher, Hasher};

use inlay_base::Error;

thread_local! {
    /// How many more of this thread's allocations succeed.
    static ALLOWED: Cell<usize> = const { Cell::new(usize::MAX) };
    /// What that becomes once one has failed.
    static AFTER_FAILURE: Cell<usize> = const { Cell::new(0) };
    static LIVE_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// The `#[global_allocator]` of a test that uses this module.
pub struct Rationed;

// SAFETY: the memory is the system allocator's.
unsafe impl GlobalAlloc for Rationed {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(left) = ALLOWED.get().checked_sub(1) else {
            ALLOWED.set(AFTER_FAILURE.take());
            return std::ptr::null_mut();
        };
        ALLOWED.set(left);
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_add(layout.size()));
        // SAFETY: the caller's guarantees carry over.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_sub(layout.size()));
        // SAFETY: the caller's guarantees carry over.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Does `work`, in which every allocation of this thread after the first `allowed` fails.
pub fn with_allocations<R>(allowed: usize, work: impl FnOnce() -> R) -> R {
    ALLOWED.set(allowed);
    let result = work();
    ALLOWED.set(usize::MAX);
    result
}

/// As [`with_allocations`], but only one fails, so a later failure cannot hide that it was ignored.
/// The flag says whether `work` got that far.
pub fn with_one_failure<R>(allowed: usize, work: impl FnOnce() -> R) -> (R, bool) {
    AFTER_FAILURE.set(usize::MAX);
    (with_allocations(allowed, work), AFTER_FAILURE.take() == 0)
}

/// Fails each allocation of `work` in turn: that one alone, and then all from there on. Each time, on a
/// context from `new`, `work` must give `error`, then succeed as if nothing had happened, and leak
/// nothing. Returns how many allocations it makes.
#[track_caller]
pub fn sweep<C, T: PartialEq + Debug, E: PartialEq + Debug>(
    error: E,
    new: impl Fn() -> C,
    work: impl Fn(&mut C) -> Result<T, E>,
) -> usize {
    let expected = Ok(work(&mut new()).unwrap());
    let before = live_bytes();
    for allowed in 0.. {
        for is_alone in [true, false] {
            let mut context = new();
            let (first, has_failed) = match is_alone {
                true => with_one_failure(allowed, || work(&mut context)),
                false => (with_allocations(allowed, || work(&mut context)), true),
            };
            if !has_failed {
                assert!(first == expected && allowed > 0);
                return allowed;
            }
            assert_eq!(first.err().as_ref(), Some(&error), "allocation {allowed}");
            assert_eq!(work(&mut context), expected, "after allocation {allowed}");
            drop(context);
            assert_eq!(live_bytes(), before, "a leak after allocation {allowed}");
        }
    }
    unreachable!()
}

/// A hash of some text, for work that must not allocate to hand it back. It is the same in every run.
pub fn digest(text: impl Display) -> Result<u64, Error> {
    struct Sink(DefaultHasher);

    impl Write for Sink {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.write(text.as_bytes());
            Ok(())
        }
    }

    let mut sink = Sink(DefaultHasher::new());
    // Printing IR allocates, and has no other way to fail.
    write!(sink, "{text}").or(Err(Error::OutOfMemory))?;
    Ok(sink.0.finish())
}

/// The bytes that this thread has allocated less those that it has freed, modulo the word size.
pub fn live_bytes() -> usize {
    LIVE_BYTES.get()
}
