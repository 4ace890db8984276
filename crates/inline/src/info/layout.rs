//! The layout of Scala's `ScalaInlineInfo` attribute, which `docs/inlining.md` gives.

use inlay_base::{OutOfMemory, Vec};

use super::{ClassFacts, InlineInfo, MethodFlags, Selector};

/// The name of the attribute in a class file.
pub const ATTRIBUTE_NAME: &str = "ScalaInlineInfo";

const VERSION: u8 = 1;
const IS_FINAL: u8 = 1;
const HAS_SELF_TYPE: u8 = 2;
const HAS_SINGLE_ABSTRACT: u8 = 4;

/// A warning: the info has a version that this release does not know, and so was read as empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the inline info has the unknown version {0}, and is ignored")]
pub struct UnknownVersion(pub u8);

/// Why one class's inline info could not be made, read or written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InfoError {
    /// An allocation failed.
    #[error("out of memory")]
    OutOfMemory,
    /// It ends in the middle of the field at this offset.
    #[error("the inline info is cut short at byte {0}")]
    Truncated(usize),
    /// Its last entry ends at this offset, and more follows.
    #[error("the inline info goes on past its last entry, at byte {0}")]
    TrailingBytes(usize),
    /// The pool has no string where a reference leads.
    #[error("the inline info refers at byte {offset} to constant {index}, which is not a string")]
    NotAString {
        /// Where the reference is.
        offset: usize,
        /// What it says.
        index: u16,
    },
    /// The pool gave no index for a string to be written.
    #[error("the pool has no place for a string of the inline info")]
    NotInPool,
    /// New info lists one method twice.
    #[error("the inline info lists a method twice")]
    Duplicate,
    /// The count of entries does not fit its field.
    #[error("inline info holds at most 65,535 methods of a class")]
    TooManyMethods,
}

impl From<OutOfMemory> for InfoError {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}

struct Reader<'a, P> {
    bytes: &'a [u8],
    offset: usize,
    pool: P,
}

impl<S, P: FnMut(u16) -> Option<S>> Reader<'_, P> {
    fn array<const N: usize>(&mut self) -> Result<[u8; N], InfoError> {
        let array = self.bytes[self.offset..].first_chunk();
        array.copied().ok_or(InfoError::Truncated(self.offset)).inspect(|_| self.offset += N)
    }

    fn string(&mut self) -> Result<S, InfoError> {
        let (offset, index) = (self.offset, u16::from_be_bytes(self.array()?));
        (self.pool)(index).ok_or(InfoError::NotAString { offset, index })
    }

    fn selector(&mut self) -> Result<Selector<S>, InfoError> {
        Ok(Selector { name: self.string()?, descriptor: self.string()? })
    }
}

impl<S: AsRef<str>> InlineInfo<S> {
    /// Reads an attribute's contents, in the layout of Scala 2.11 or a later one. `pool` gives the
    /// string at an index.
    ///
    /// Writing the result gives the same bytes, if each string goes back to its index. Where a pool
    /// may hold a string twice, let `S` carry the index.
    pub fn from_bytes(
        bytes: &[u8],
        pool: impl FnMut(u16) -> Option<S>,
    ) -> Result<(Self, Option<UnknownVersion>), InfoError> {
        let (mut input, mut info) = (Reader { bytes, offset: 0, pool }, Self::default());
        let [version] = input.array()?;
        if version != VERSION {
            return Ok((info, Some(UnknownVersion(version))));
        }
        let [flags] = input.array()?;
        let has = |flag| flags & flag != 0;
        info.spare_flags = flags & !(IS_FINAL | HAS_SELF_TYPE | HAS_SINGLE_ABSTRACT);
        info.class = ClassFacts {
            is_final: has(IS_FINAL),
            self_type: has(HAS_SELF_TYPE).then(|| input.string()).transpose()?,
            single_abstract: has(HAS_SINGLE_ABSTRACT).then(|| input.selector()).transpose()?,
        };
        for _ in 0..u16::from_be_bytes(input.array()?) {
            let (selector, [flags]) = (input.selector()?, input.array()?);
            info.methods.push((selector, MethodFlags::from_bits_retain(flags)))?;
        }
        if input.offset < bytes.len() {
            return Err(InfoError::TrailingBytes(input.offset));
        }
        Ok((info.indexed()?, None))
    }

    /// Writes an attribute's contents. `pool` gives a string's index, and may add it.
    pub fn to_bytes(&self, mut pool: impl FnMut(&S) -> Option<u16>) -> Result<Vec<u8>, InfoError> {
        let mut put = |out: &mut Vec<u8>, string| -> Result<(), InfoError> {
            Ok(out.extend(pool(string).ok_or(InfoError::NotInPool)?.to_be_bytes())?)
        };
        let ClassFacts { is_final, self_type, single_abstract } = &self.class;
        let flags = self.spare_flags
            | (IS_FINAL * u8::from(*is_final))
            | (HAS_SELF_TYPE * u8::from(self_type.is_some()))
            | (HAS_SINGLE_ABSTRACT * u8::from(single_abstract.is_some()));
        let mut out = Vec::from_slice(&[VERSION, flags])?;
        let single_abstract = single_abstract.iter().flat_map(|it| [&it.name, &it.descriptor]);
        self_type.iter().chain(single_abstract).try_for_each(|string| put(&mut out, string))?;
        out.extend((self.methods.len() as u16).to_be_bytes())?;
        for (selector, flags) in &self.methods {
            put(&mut out, &selector.name)?;
            put(&mut out, &selector.descriptor)?;
            out.push(flags.bits())?;
        }
        Ok(out)
    }
}
