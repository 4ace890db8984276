//! C's lists, numbers and text as Rust's.

use core::ffi::{CStr, c_char, c_void};
use core::fmt::{self, Display, Write};

use inlay_jit::{
    Access, Builder, CallConv, FloatCond, IntCond, MemoryOrder, Opcode, Overflow, Pin, Resume, Rmw,
    Signature, Type,
};

/// # Safety
/// Unless `count` is zero, `items` must point to that many, which stay as they are for `'a`.
#[inline(always)]
pub unsafe fn list<'a, T>(items: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller guarantees it.
    if count == 0 { &[] } else { unsafe { core::slice::from_raw_parts(items, count) } }
}

/// Writes as many of `items` as `out` has room for, and says how many there are.
///
/// # Safety
/// `out` must be valid for `room` writes.
#[inline]
pub unsafe fn fill<T>(out: *mut T, room: usize, items: impl Iterator<Item = T>) -> usize {
    items.fold(0, |count, item| {
        if count < room {
            // SAFETY: the caller guarantees the room.
            unsafe { out.add(count).write(item) };
        }
        count + 1
    })
}

/// A reason that C gave, unless it gave null.
///
/// # Safety
/// The text must end in a zero byte, and last as long as whatever keeps the result.
pub unsafe fn reason(text: *const c_char) -> Option<&'static str> {
    // SAFETY: the caller guarantees it.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })?;
    Some(text.to_str().unwrap_or("a reason that is not UTF-8"))
}

/// An enumeration that C names by position.
pub trait Numbered: Copy + 'static {
    const ALL: &[Self];
    const UNKNOWN: &str;

    #[inline(always)]
    fn decode(number: u8) -> Result<Self, &'static str> {
        Self::ALL.get(usize::from(number)).copied().ok_or(Self::UNKNOWN)
    }
}

macro_rules! numbered {
    ($($ty:ty = $what:literal,)*) => {$(
        impl Numbered for $ty {
            const ALL: &[Self] = <$ty>::ALL;
            const UNKNOWN: &str = concat!("the number names no ", $what);
        }
    )*};
}

numbered! {
    Access = "width of access",
    CallConv = "convention",
    FloatCond = "comparison of floats",
    IntCond = "comparison of integers",
    MemoryOrder = "ordering",
    Opcode = "operation",
    Overflow = "operation that can overflow",
    Pin = "pinned register",
    Resume = "way to resume",
    Rmw = "atomic operation",
    Type = "type",
}

/// Runs one operation of the builder, which keeps the cause if its arguments do not decode.
#[inline(always)]
pub fn attempt<T: Default>(
    b: &mut Builder,
    operation: &'static str,
    step: impl FnOnce(&mut Builder) -> Result<T, &'static str>,
) -> T {
    step(b).unwrap_or_else(|cause| {
        b.reject(operation, cause);
        T::default()
    })
}

/// `INLAY_I32`, `INLAY_I64`, `INLAY_F32`, `INLAY_F64` or `INLAY_REF`.
pub type inlay_type = u8;

/// The convention and the types of a function.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct inlay_signature {
    /// An `INLAY_CONV_`. Zero is C's.
    pub conv: u8,
    pub params: *const inlay_type,
    pub param_count: usize,
    pub results: *const inlay_type,
    pub result_count: usize,
}

impl inlay_signature {
    /// # Safety
    /// Both lists must be valid.
    #[inline]
    pub unsafe fn decode(&self) -> Result<Signature<'_>, &'static str> {
        let types = |types: *const u8, count| {
            // SAFETY: the caller guarantees the list. A type is one byte, which is its position.
            unsafe {
                list(types, count).iter().try_for_each(|&ty| Type::decode(ty).map(drop))?;
                Ok::<_, &str>(list(types.cast::<Type>(), count))
            }
        };
        Ok(Signature {
            conv: CallConv::decode(self.conv)?,
            params: types(self.params, self.param_count)?,
            results: types(self.results, self.result_count)?,
        })
    }
}

/// Takes the next piece of some output. Text is UTF-8, and does not end in a zero byte.
pub type inlay_write = unsafe extern "C" fn(context: *mut c_void, bytes: *const c_char, len: usize);

/// # Safety
/// `write` must be sound to call with `context`.
pub unsafe fn print(text: &dyn Display, write: inlay_write, context: *mut c_void) {
    struct Writer(inlay_write, *mut c_void);

    impl Write for Writer {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            // SAFETY: the caller of `print` guarantees it.
            unsafe { self.0(self.1, text.as_ptr().cast(), text.len()) };
            Ok(())
        }
    }

    // The writer never fails.
    let _ = write!(Writer(write, context), "{text}");
}
