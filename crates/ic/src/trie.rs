//! A lock-free map that only grows, and whose values never move.
//!
//! Every node holds a value and four links, of which the next two bits of a key's hash choose one.
//! A link is set once, from null, so there is no resizing or unlinking for a reader to race with.
//! The nodes are also chained in a list, so that visiting and dropping them needs no stack.

use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ptr::null_mut;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::{fmt, iter};

use inlay_base::{OutOfMemory, Vec};

/// A value's identity.
pub(crate) type TrieKey = [u64; 2];

type Link<T> = AtomicPtr<Node<T>>;

struct Node<T> {
    key: TrieKey,
    links: [Link<T>; 4],
    older: Link<T>,
    value: T,
    /// The allocation in which this node lies.
    memory: ManuallyDrop<Vec<MaybeUninit<u64>>>,
}

impl<T> Node<T> {
    fn allocate(key: TrieKey, value: T) -> Result<*mut Self, OutOfMemory> {
        const { assert!(align_of::<Self>() <= align_of::<u64>()) };
        let mut memory = ManuallyDrop::new(Vec::new());
        memory.resize(size_of::<Self>().div_ceil(size_of::<u64>()), MaybeUninit::uninit())?;
        let node = memory.as_mut_ptr().cast::<Self>();
        let (links, older) = Default::default();
        // SAFETY: the memory is large and aligned enough, and stays put when its vector moves.
        unsafe { node.write(Self { key, links, older, value, memory }) };
        Ok(node)
    }

    /// Drops a node and returns the one before it.
    ///
    /// # Safety
    /// `node` comes from `allocate`, and nothing uses it again.
    unsafe fn free(node: *mut Self) -> *mut Self {
        // SAFETY: the caller hands over the node, which moves out before its memory is freed.
        let node = unsafe { node.read() };
        drop(ManuallyDrop::into_inner(node.memory));
        node.older.into_inner()
    }
}

pub(crate) struct Trie<T> {
    root: Link<T>,
    newest: Link<T>,
    /// Values are shared between threads, and dropped by another than made them.
    owns: PhantomData<*mut T>,
}

// SAFETY: the trie owns its values.
unsafe impl<T: Send> Send for Trie<T> {}
// SAFETY: a shared trie takes values from any thread and lends them to any, through atomic links.
unsafe impl<T: Send + Sync> Sync for Trie<T> {}

impl<T> Trie<T> {
    pub(crate) const fn new() -> Self {
        Self { root: Link::new(null_mut()), newest: Link::new(null_mut()), owns: PhantomData }
    }

    #[inline]
    fn follow(&self, link: &Link<T>) -> Option<&Node<T>> {
        // SAFETY: a link is null or was released after its node was written, and a linked node
        // lives as long as the trie.
        unsafe { link.load(Acquire).as_ref() }
    }

    /// The value under `key`, or else the empty link where it belongs.
    #[inline]
    fn search(&self, key: TrieKey) -> Result<&T, &Link<T>> {
        const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
        let mut hash = (key[0].wrapping_mul(GOLDEN).rotate_left(32) ^ key[1]).wrapping_mul(GOLDEN);
        let mut link = &self.root;
        while let Some(node) = self.follow(link) {
            if node.key == key {
                return Ok(&node.value);
            }
            hash = hash.rotate_left(2);
            link = &node.links[hash as usize % 4];
        }
        Err(link)
    }

    #[inline]
    pub(crate) fn get(&self, key: TrieKey) -> Option<&T> {
        self.search(key).ok()
    }

    /// The value under `key`, which is `value` unless there is one already, and whether it is new.
    pub(crate) fn insert(&self, key: TrieKey, value: T) -> Result<(&T, bool), OutOfMemory> {
        let new = Node::allocate(key, value)?;
        loop {
            match self.search(key) {
                Ok(earlier) => {
                    // SAFETY: the node was never linked.
                    unsafe { Node::free(new) };
                    return Ok((earlier, false));
                }
                Err(link) if link.compare_exchange(null_mut(), new, Release, Relaxed).is_ok() => {
                    break;
                }
                Err(_) => {}
            }
        }
        // SAFETY: the node is linked, so it lives as long as the trie.
        let node = unsafe { &*new };
        self.newest.update(AcqRel, Acquire, |older| {
            node.older.store(older, Relaxed);
            new
        });
        Ok((&node.value, true))
    }

    /// The values, newest first.
    pub(crate) fn values(&self) -> impl Iterator<Item = &T> {
        iter::successors(self.follow(&self.newest), |node| self.follow(&node.older))
            .map(|node| &node.value)
    }
}

impl<T> Default for Trie<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Drop for Trie<T> {
    fn drop(&mut self) {
        let mut node = *self.newest.get_mut();
        while !node.is_null() {
            // SAFETY: the list has each node once, and nothing borrows the trie any longer.
            node = unsafe { Node::free(node) };
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Trie<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.values()).finish()
    }
}
