//! Optional names for a profile's ids.

use core::fmt;
use core::ops::Range;

use inlay_base::{OutOfMemory, Sort, Vec};

use super::ProfileError;
use crate::{ClassId, MethodId};

/// An id that can have a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Named {
    /// A method.
    Method(MethodId),
    /// A class.
    Class(ClassId),
    /// The class that a virtual call names, by which a text profile finds the call.
    Receiver {
        /// The method that the call is in.
        method: MethodId,
        /// The hash of its bytecode.
        fingerprint: u64,
        /// The call's position.
        position: u32,
    },
}

impl From<MethodId> for Named {
    fn from(method: MethodId) -> Self {
        Self::Method(method)
    }
}

impl From<ClassId> for Named {
    fn from(class: ClassId) -> Self {
        Self::Class(class)
    }
}

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Method(method) => method.fmt(f),
            Self::Class(class) => class.fmt(f),
            Self::Receiver { method, position, .. } => {
                write!(f, "the receiver at {position} in {method}")
            }
        }
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Names {
    ids: Vec<(Named, Range<usize>)>,
    text: Vec<u8>,
}

impl Names {
    pub fn push(&mut self, id: Named, name: &str) -> Result<(), OutOfMemory> {
        let start = self.text.len();
        self.text.extend_from_slice(name.as_bytes())?;
        self.ids.push((id, start..self.text.len()))
    }

    /// A copy with each id once, in order.
    pub fn sorted(&mut self) -> Result<Self, ProfileError> {
        self.ids.order_by_key(|(id, _)| *id);
        let mut sorted = Self::default();
        let mut previous = None;
        for (id, name) in self.iter() {
            match previous.replace((id, name)) {
                Some(same) if same == (id, name) => {}
                Some((earlier, _)) if earlier == id => return Err(ProfileError::NameConflict(id)),
                _ => sorted.push(id, name)?,
            }
        }
        Ok(sorted)
    }

    /// The name of `id`, in a sorted table.
    pub fn get(&self, id: Named) -> Option<&str> {
        let index = self.ids.binary_search_by_key(&id, |(id, _)| *id).ok()?;
        Some(self.text(&self.ids[index].1))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Named, &str)> {
        self.ids.iter().map(|(id, range)| (*id, self.text(range)))
    }

    fn text(&self, range: &Range<usize>) -> &str {
        // Each range was copied from a `str`.
        str::from_utf8(&self.text[range.clone()]).unwrap_or_default()
    }
}
