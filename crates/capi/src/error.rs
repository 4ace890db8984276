//! Status codes and their messages.

use core::ffi::c_char;
use core::fmt::{self, Display, Write};

use inlay_jit::front::ParseError;
use inlay_jit::ic::ProfileError;
use inlay_jit::{Error, InstallError, MemoryError, OutOfMemory};

/// The outcome of a call. Whatever reported a failure stays usable.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum inlay_status {
    /// It succeeded.
    INLAY_OK = 0,
    /// `inlay_host_alloc` returned NULL.
    INLAY_OUT_OF_MEMORY = 1,
    /// The input is past a limit.
    INLAY_LIMIT = 2,
    /// The caller broke a rule of the IR or of the API, or refused a method.
    INLAY_INVALID = 3,
    /// A self-check found a fault in Inlay.
    INLAY_INTERNAL = 4,
    /// The provider of code memory failed.
    INLAY_CODE_MEMORY = 5,
    /// The code refers to a symbol that has no address.
    INLAY_UNRESOLVED = 6,
    /// The code relies on an assumption that no longer holds.
    INLAY_BROKEN = 7,
    /// The bytes are not a profile that this release can read.
    INLAY_BAD_PROFILE = 8,
    /// Compiled code threw, and had no handler.
    INLAY_THROWN = 9,
    /// Compiled code trapped.
    INLAY_TRAPPED = 10,
}

use inlay_status::*;

/// The cause of a failure. A function that takes one fills it only if it fails, and accepts NULL.
#[repr(C)]
pub struct inlay_error {
    /// A sentence in UTF-8 that ends in a zero byte.
    pub message: [c_char; 160],
}

/// Any of the library's errors.
#[derive(Clone, Copy)]
pub enum Failure {
    Compile(Error),
    Parse(ParseError),
    Install(InstallError),
    Profile(ProfileError),
}

macro_rules! failures {
    ($($error:ty => $variant:ident,)*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self::$variant(error.into())
            }
        }
    )*};
}

failures! {
    Error => Compile,
    OutOfMemory => Compile,
    ParseError => Parse,
    InstallError => Install,
    MemoryError => Install,
    ProfileError => Profile,
}

pub const fn invalid(operation: &'static str, cause: &'static str) -> Error {
    Error::Invalid { operation, cause }
}

impl Failure {
    fn status(self) -> inlay_status {
        match self {
            Self::Compile(error)
            | Self::Parse(ParseError { error, .. })
            | Self::Install(InstallError::Stub(error)) => match error {
                Error::OutOfMemory => INLAY_OUT_OF_MEMORY,
                Error::Limit { .. } => INLAY_LIMIT,
                Error::Internal(_) => INLAY_INTERNAL,
                _ => INLAY_INVALID,
            },
            Self::Install(InstallError::OutOfMemory) | Self::Profile(ProfileError::OutOfMemory) => {
                INLAY_OUT_OF_MEMORY
            }
            Self::Install(InstallError::TooLarge) | Self::Profile(ProfileError::TooLarge) => {
                INLAY_LIMIT
            }
            Self::Install(InstallError::Memory(_)) => INLAY_CODE_MEMORY,
            Self::Install(InstallError::Unresolved(_)) => INLAY_UNRESOLVED,
            Self::Install(InstallError::Broken(_)) => INLAY_BROKEN,
            Self::Install(_) => INLAY_INVALID,
            Self::Profile(_) => INLAY_BAD_PROFILE,
        }
    }

    fn message(&self) -> &dyn Display {
        match self {
            Self::Compile(error) => error,
            Self::Parse(error) => error,
            Self::Install(error) => error,
            Self::Profile(error) => error,
        }
    }
}

impl inlay_error {
    /// As much of `text` as fits.
    fn new(text: &dyn Display) -> Self {
        struct Rest<'a>(core::slice::IterMut<'a, c_char>);

        impl Write for Rest<'_> {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                let fits = &text.as_bytes()[..text.floor_char_boundary(self.0.len())];
                fits.iter().zip(&mut self.0).for_each(|(&byte, place)| *place = byte as c_char);
                if fits.len() == text.len() { Ok(()) } else { Err(fmt::Error) }
            }
        }

        let mut error = Self { message: [0; _] };
        let [room @ .., _terminator] = &mut error.message;
        let _ = write!(Rest(room.iter_mut()), "{text}");
        error
    }
}

/// The status of `result`, with any cause in `error`.
///
/// # Safety
/// `error` must be null or valid for writes.
#[inline]
pub unsafe fn report(
    result: Result<(), impl Into<Failure>>,
    error: *mut inlay_error,
) -> inlay_status {
    #[cold]
    unsafe fn explain(failure: Failure, error: *mut inlay_error) -> inlay_status {
        if !error.is_null() {
            // SAFETY: the caller guarantees it.
            unsafe { error.write(inlay_error::new(failure.message())) };
        }
        failure.status()
    }
    // SAFETY: the caller guarantees it.
    result.map_or_else(|failure| unsafe { explain(failure.into(), error) }, |()| INLAY_OK)
}

/// As [`report`], and a result goes to `out`.
///
/// # Safety
/// As for [`report`], and `out` must be valid for writes.
#[inline]
pub unsafe fn deliver<T>(
    result: Result<T, impl Into<Failure>>,
    out: *mut T,
    error: *mut inlay_error,
) -> inlay_status {
    // SAFETY: the caller guarantees both.
    unsafe { report(result.map(|value| out.write(value)), error) }
}

unsafe extern "C" {
    /// An embedder of the freestanding library defines this, and it never returns. It is called if
    /// Inlay has a bug, or if a stack cannot be walked because the rules of `inlay_enter` were broken.
    #[cfg_attr(feature = "std", expect(dead_code))]
    fn inlay_host_panic(message: *const c_char) -> !;
}

#[cfg(not(feature = "std"))]
#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: the message ends in a zero byte.
    unsafe { inlay_host_panic(inlay_error::new(info).message.as_ptr()) }
}
