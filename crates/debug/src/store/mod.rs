//! Compiled code as bytes, to load in a later run.
//!
//! Stored code is native code. The checksum finds damage and not forgery, so load only what you
//! would run as a program. Symbols are linked anew on installing, but a constant that holds an
//! address is not: such code must not be stored.
//!
//! # Format
//!
//! Numbers are little-endian, and take four bytes unless a size is given. A list or a string starts
//! with its length.
//!
//! | Part | Holds |
//! |---|---|
//! | Header | [`MAGIC`], then [`VERSION`] |
//! | Release | The version of Inlay, whose conventions and metadata the code follows |
//! | Attachment | The VM's own bytes |
//! | Target | Its name, the features that the code may use, and its environment |
//! | Functions | For each: its symbol, method, inlining table and the fields of its `Code` |
//! | Checksum | The CRC-32 of everything before it |

mod field;
mod targets;

use crc::{CRC_32_ISO_HDLC, Crc, Table};
use inlay_base::{OutOfMemory, Vec};

use self::field::{Field, Reader};
pub use self::targets::Storable;
use crate::Compiled;

/// The first bytes of stored code.
pub const MAGIC: &[u8; 8] = b"\0inlayco";
/// The version of the format.
pub const VERSION: u32 = 1;
const RELEASE: &str = env!("CARGO_PKG_VERSION");

static CRC: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&CRC_32_ISO_HDLC);

/// Why stored code was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// It does not start with [`MAGIC`].
    #[error("not stored code")]
    NotCode,
    /// It is in another version of the format.
    #[error("the stored code has version {0} of the format, and this release reads {VERSION}")]
    Version(u32),
    /// It has been changed or cut short.
    #[error("the stored code is damaged: its checksum is wrong")]
    Checksum,
    /// Another release of Inlay compiled it.
    #[error("the code was stored by another version of Inlay than {RELEASE}")]
    Release,
    /// It is for another instruction set than this one.
    #[error("the stored code is for another target than {0}")]
    Target(&'static str),
    /// It was compiled for an environment that differs in this field.
    #[error("the stored code was compiled for another environment: `{0}` differs")]
    Environment(&'static str),
    /// It may use this feature, which the target lacks.
    #[error("the stored code needs the processor feature {0}")]
    Feature(&'static str),
    /// Its checksum is right, but [`write()`] did not make it.
    #[error("the stored code is malformed")]
    Malformed,
    /// An allocation failed.
    #[error("out of memory")]
    OutOfMemory,
}

impl From<OutOfMemory> for LoadError {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}

/// What [`load`] found.
#[derive(Debug)]
pub struct Stored<'a> {
    /// The functions, without their logs and passes.
    pub functions: Vec<Compiled>,
    /// The VM's own bytes.
    pub attachment: &'a [u8],
}

/// Stores functions that were compiled for `target`. `attachment` is for whatever else the VM needs
/// in order to use them, such as the program that they came from and its settings.
pub fn write<T: Storable>(
    target: &T,
    functions: &[Compiled],
    attachment: &[u8],
) -> Result<Vec<u8>, OutOfMemory> {
    let mut out = Vec::from_slice(MAGIC)?;
    VERSION.put(&mut out)?;
    field::put_bytes(RELEASE.as_bytes(), &mut out)?;
    field::put_bytes(attachment, &mut out)?;
    field::put_bytes(T::NAME.as_bytes(), &mut out)?;
    target.features().put(&mut out)?;
    for (_, value) in targets::parts(target.env()) {
        field::put_bytes(&value.to_le_bytes(), &mut out)?;
    }
    field::put_list(functions, &mut out)?;
    CRC.checksum(&out).put(&mut out)?;
    Ok(out)
}

/// The VM's own bytes in what [`write()`] wrote, whatever its target.
pub fn attachment(bytes: &[u8]) -> Result<&[u8], LoadError> {
    open(bytes)?.bytes()
}

/// Checks the whole, and reads as far as the attachment.
fn open(bytes: &[u8]) -> Result<Reader<'_>, LoadError> {
    let mut input = Reader(bytes.strip_prefix(MAGIC).ok_or(LoadError::NotCode)?);
    match input.get().or(Err(LoadError::Checksum))? {
        VERSION => {}
        other => return Err(LoadError::Version(other)),
    }
    let (rest, checksum) = input.0.split_last_chunk().ok_or(LoadError::Checksum)?;
    if CRC.checksum(&bytes[..bytes.len() - 4]) != u32::from_le_bytes(*checksum) {
        return Err(LoadError::Checksum);
    }
    let mut input = Reader(rest);
    if input.bytes()? == RELEASE.as_bytes() { Ok(input) } else { Err(LoadError::Release) }
}

/// Reads what [`write()`] wrote, if it can run on `target`. Time and memory follow the input's size.
pub fn load<'a, T: Storable>(target: &T, bytes: &'a [u8]) -> Result<Stored<'a>, LoadError> {
    let mut input = open(bytes)?;
    let attachment = input.bytes()?;
    if input.bytes()? != T::NAME.as_bytes() {
        return Err(LoadError::Target(T::NAME));
    }
    if let missing @ 1.. = input.get::<u32>()? & !target.features() {
        return Err(T::feature_name(missing).map_or(LoadError::Malformed, LoadError::Feature));
    }
    for (name, value) in targets::parts(target.env()) {
        if input.bytes()? != value.to_le_bytes() {
            return Err(LoadError::Environment(name));
        }
    }
    let stored = Stored { attachment, functions: input.get()? };
    if input.0.is_empty() { Ok(stored) } else { Err(LoadError::Malformed) }
}
