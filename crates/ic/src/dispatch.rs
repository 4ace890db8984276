//! The data through which a call that is not inlined dispatches.

use core::marker::PhantomData;
use core::mem::offset_of;
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicUsize};

use inlay_base::OutOfMemory;

use crate::trie::Trie;
use crate::{ClassId, Key};

/// A class, and the code that a call runs for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DispatchEntry {
    /// The receiver's class.
    pub class: ClassId,
    /// The address of the code.
    pub target: usize,
}

impl DispatchEntry {
    /// Where the class lies: 32 bits.
    pub const CLASS_OFFSET: usize = offset_of!(Self, class);
    /// Where the target lies: a pointer's width.
    pub const TARGET_OFFSET: usize = offset_of!(Self, target);
}

/// What an empty cache points to. No receiver has its class.
static EMPTY: DispatchEntry = DispatchEntry { class: Key::MISSING.class(), target: 0 };

/// One word that points to a [`DispatchEntry`] and is never null.
///
/// Compiled code loads the word **once**, and compares the entry's class with the receiver's. If
/// they are equal it calls the entry's target, and otherwise the VM's miss handler. Both loads
/// from the entry depend on the first load's result, so they need no barrier.
#[derive(Debug)]
#[repr(C)]
pub struct DispatchCache<'a> {
    entry: AtomicPtr<DispatchEntry>,
    /// Invariant, or a shortened borrow of the cache could store an entry that dies before it.
    lifetime: PhantomData<fn(&'a ()) -> &'a ()>,
}

impl<'a> DispatchCache<'a> {
    /// Where the pointer to the entry lies.
    pub const ENTRY_OFFSET: usize = offset_of!(Self, entry);

    /// A cache that misses for every class.
    pub const fn new() -> Self {
        Self { entry: AtomicPtr::new(ptr::from_ref(&EMPTY).cast_mut()), lifetime: PhantomData }
    }

    /// Publishes a class and its target together.
    #[inline]
    pub fn fill(&self, entry: &'a DispatchEntry) {
        self.entry.store(ptr::from_ref(entry).cast_mut(), Release);
    }

    /// Makes every class miss. A thread that has loaded the old entry may still call its target.
    pub fn clear(&self) {
        self.fill(&EMPTY);
    }

    /// The entry, unless the cache is empty.
    #[inline]
    pub fn entry(&self) -> Option<&'a DispatchEntry> {
        // SAFETY: the pointer always comes from a shared reference that is valid for `'a`.
        let entry = unsafe { &*self.entry.load(Acquire) };
        (entry.class != EMPTY.class).then_some(entry)
    }

    /// The target for `class`, or `None` on a miss.
    #[inline]
    pub fn lookup(&self, class: ClassId) -> Option<usize> {
        self.entry().filter(|entry| entry.class == class).map(|entry| entry.target)
    }

    /// The cache's address, for compiled code.
    pub fn address(&self) -> usize {
        ptr::from_ref(self).expose_provenance()
    }
}

impl Default for DispatchCache<'_> {
    fn default() -> Self {
        Self::new()
    }
}

/// Keeps entries and caches at fixed addresses until it is dropped, even if it moves. Threads can
/// share it without a lock.
#[derive(Debug, Default)]
pub struct DispatchTable {
    entries: Trie<DispatchEntry>,
    /// These may hold entries that live for less than `'static`, so the table never reads them.
    caches: Trie<DispatchCache<'static>>,
    next_cache: AtomicUsize,
}

impl DispatchTable {
    /// An empty table. This does not allocate.
    pub const fn new() -> Self {
        Self { entries: Trie::new(), caches: Trie::new(), next_cache: AtomicUsize::new(0) }
    }

    /// The table's one entry for this class and target. Only the first request allocates. If that
    /// fails, a miss handler can still call the target, and leave its cache as it is.
    pub fn intern(&self, class: ClassId, target: usize) -> Result<&DispatchEntry, OutOfMemory> {
        let key = [class.0.into(), target as u64];
        match self.entries.get(key) {
            Some(entry) => Ok(entry),
            None => Ok(self.entries.insert(key, DispatchEntry { class, target })?.0),
        }
    }

    /// A new empty cache, for one call site.
    pub fn new_cache(&self) -> Result<&DispatchCache<'_>, OutOfMemory> {
        loop {
            let key = [self.next_cache.fetch_add(1, Relaxed) as u64, 0];
            if let (cache, true) = self.caches.insert(key, DispatchCache::new())? {
                // SAFETY: only the lifetime changes. The cache is lent out this once, and the table
                // never reads its entry, so nothing follows the pointer after the borrow ends.
                return Ok(unsafe { &*ptr::from_ref(cache).cast() });
            }
        }
    }

    /// Clears every cache from [`Self::new_cache`], as is needed before a target's code is freed.
    pub fn clear_caches(&self) {
        self.caches.values().for_each(DispatchCache::clear);
    }
}
