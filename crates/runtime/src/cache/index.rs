//! From an address to the code that holds it, in constant time and with no lock.
//!
//! Each function starts on a card of its own, and a radix tree over card numbers leads to its
//! record. One writer changes the tree while any thread reads it. A reader asks only about code that
//! it has a frame in. That code is not freed, so no node on the way to it is empty, and the writer
//! can drop an empty node at once.

use core::ops::Range;
use core::ptr::null_mut;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Acquire, Release};

use inlay_base::{Map, OutOfMemory, Vec};
use inlay_codegen::Code;

use super::Record;

/// The size of a card.
pub(super) const CARD_BYTES: u32 = Code::MAX_ALIGN;

/// The levels cover 60 bits of address. The rest only repeat the sign.
const LEVELS: u32 = 6;
const LEVEL_BITS: u32 = 9;
const FANOUT: usize = 1 << LEVEL_BITS;

/// Null, or in a leaf a record, or else the first slot of a node.
type Slot = AtomicPtr<()>;

/// The readers' side.
#[derive(Debug, Default)]
pub(crate) struct Root(Slot);

impl Root {
    /// The record of the code that has a byte on the card of `address`.
    ///
    /// # Safety
    /// Either there is such code and it stays installed for `'a`, or the [`Index`] stays as it is.
    #[inline]
    pub unsafe fn find<'a>(&self, address: usize) -> Option<&'a Record> {
        let card = address / CARD_BYTES as usize;
        let mut next = self.0.load(Acquire);
        for level in (0..LEVELS).rev() {
            // SAFETY: the caller guarantees that nothing on this path is dropped.
            let node = unsafe { next.cast::<[Slot; FANOUT]>().as_ref() }?;
            next = node[digit(card, level)].load(Acquire);
        }
        // SAFETY: likewise, and leaves hold records.
        unsafe { next.cast::<Record>().as_ref() }
    }
}

#[derive(Debug)]
struct Node {
    slots: Vec<Slot>,
    used: usize,
}

/// The writer's side, which owns the nodes.
#[derive(Debug, Default)]
pub(super) struct Index {
    nodes: Map<(u32, usize), Node>,
}

impl Index {
    /// Makes the cards of `range`, which are free, lead to `record`. After a failure, `remove` them.
    pub fn insert(
        &mut self,
        root: &Root,
        range: Range<usize>,
        record: &Record,
    ) -> Result<(), OutOfMemory> {
        let record = core::ptr::from_ref(record).cast_mut().cast();
        cards(&range).try_for_each(|card| self.link(root, card, record))
    }

    /// Frees the cards of `range`, without allocating.
    pub fn remove(&mut self, root: &Root, range: Range<usize>) {
        cards(&range).for_each(|card| self.unlink(root, card));
    }

    fn link(&mut self, root: &Root, card: usize, mut target: *mut ()) -> Result<(), OutOfMemory> {
        for level in 0..LEVELS {
            if let Some(node) = self.nodes.get_mut(&key(card, level)) {
                node.slots[digit(card, level)].store(target, Release);
                node.used += 1;
                return Ok(());
            }
            let mut slots = Vec::new();
            slots.reserve(FANOUT)?;
            slots.extend((0..FANOUT).map(|_| Slot::default()))?;
            slots[digit(card, level)].store(target, Release);
            target = slots.as_ptr().cast_mut().cast();
            self.nodes.insert(key(card, level), Node { slots, used: 1 })?;
        }
        root.0.store(target, Release);
        Ok(())
    }

    /// Undoes a `link`, however far that got.
    fn unlink(&mut self, root: &Root, card: usize) {
        for level in 0..LEVELS {
            let Some(node) = self.nodes.get_mut(&key(card, level)) else { return };
            let slot = &node.slots[digit(card, level)];
            node.used -= usize::from(!slot.load(Acquire).is_null());
            slot.store(null_mut(), Release);
            if node.used > 0 {
                return;
            }
            self.nodes.remove(&key(card, level));
        }
        root.0.store(null_mut(), Release);
    }
}

fn cards(range: &Range<usize>) -> Range<usize> {
    range.start / CARD_BYTES as usize..range.end.div_ceil(CARD_BYTES as usize)
}

#[inline(always)]
fn digit(card: usize, level: u32) -> usize {
    (card >> (LEVEL_BITS * level)) % FANOUT
}

/// Names the node of `level` on the way to `card`.
fn key(card: usize, level: u32) -> (u32, usize) {
    (level, (card % (1 << (LEVEL_BITS * LEVELS))) >> (LEVEL_BITS * (level + 1)))
}
