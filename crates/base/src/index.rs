//! Typed 32-bit indices and the tables that they index.

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut, Index, IndexMut, Range};

use crate::{OutOfMemory, Vec};

/// A typed index. Declare one with [`id!`](crate::id).
pub trait Id: Copy {
    /// The id of the item at `index`.
    fn new(index: usize) -> Self;
    /// The position of the item in its table.
    fn index(self) -> usize;
}

/// Declares an [`Id`] that prints as its prefix and number.
#[macro_export]
macro_rules! id {
    ($(#[$doc:meta])* $vis:vis struct $name:ident = $prefix:literal;) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        $vis struct $name(u32);

        impl $name {
            /// Stands for an absent id in dense tables, and sorts after every other.
            pub const NONE: Self = Self(u32::MAX);

            /// The id, unless it is [`Self::NONE`].
            #[inline(always)]
            pub fn some(self) -> Option<Self> {
                (self != Self::NONE).then_some(self)
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::NONE
            }
        }

        impl $crate::Id for $name {
            #[inline(always)]
            fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline(always)]
            fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl core::fmt::Display for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                match self.some() {
                    Some(id) => write!(f, concat!($prefix, "{}"), id.0),
                    None => f.write_str("none"),
                }
            }
        }

        impl core::fmt::Debug for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                core::fmt::Display::fmt(self, f)
            }
        }
    };
}

/// A run of consecutive positions in a table or pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The first position.
    pub start: u32,
    /// One past the last position.
    pub end: u32,
}

impl Span {
    /// The positions from `start` up to `end`.
    #[inline(always)]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    /// The positions as a range.
    #[inline(always)]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The positions as ids.
    #[inline(always)]
    pub fn ids<I: Id>(self) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone {
        self.range().map(I::new)
    }

    /// The number of positions.
    #[inline(always)]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    /// Whether there are no positions.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// A [`Vec`] indexed by an [`Id`].
#[derive(Debug, PartialEq, Eq)]
pub struct IdVec<I, T>(Vec<T>, PhantomData<I>);

impl<I: Id, T> IdVec<I, T> {
    /// Appends an item and returns its id.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn add(&mut self, item: T) -> Result<I, OutOfMemory> {
        let id = self.next_id();
        self.0.push(item)?;
        Ok(id)
    }

    /// The id that the next item will get.
    #[inline(always)]
    pub fn next_id(&self) -> I {
        I::new(self.0.len())
    }

    /// The item with this id, if there is one.
    #[inline(always)]
    pub fn lookup(&self, id: I) -> Option<&T> {
        self.0.get(id.index())
    }

    /// Every id, in order.
    #[inline(always)]
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + use<I, T> {
        (0..self.0.len()).map(I::new)
    }
}

impl<I, T> Default for IdVec<I, T> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<I: Id, T> Index<I> for IdVec<I, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, id: I) -> &T {
        self.0.index(id.index())
    }
}

impl<I: Id, T> IndexMut<I> for IdVec<I, T> {
    #[inline(always)]
    fn index_mut(&mut self, id: I) -> &mut T {
        self.0.index_mut(id.index())
    }
}

impl<I, T> Deref for IdVec<I, T> {
    type Target = Vec<T>;

    #[inline(always)]
    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<I, T> DerefMut for IdVec<I, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}
