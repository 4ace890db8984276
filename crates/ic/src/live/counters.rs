//! The counters and caches of one method, and its callees' per-caller copies.

use inlay_base::{Error, OutOfMemory, Sort, Vec};

use crate::trie::{Trie, TrieKey};
use crate::{Counter, InlineCache, Key, MethodId, SiteKind};

/// A place in a method's bytecode that is to be counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    /// The bytecode position.
    pub position: u32,
    /// What it counts.
    pub kind: SiteKind,
    /// For a switch, the number of cases beside the default.
    pub cases: u32,
}

impl Site {
    /// A site of any kind but a switch with cases.
    pub const fn new(position: u32, kind: SiteKind) -> Self {
        Self { position, kind, cases: 0 }
    }

    /// A switch with `cases` cases, numbered from zero, and a default.
    pub const fn switch(position: u32, cases: u32) -> Self {
        Self { position, kind: SiteKind::Switch, cases }
    }

    fn order(&self) -> (u32, SiteKind) {
        (self.position, self.kind)
    }

    fn counters(&self) -> u32 {
        match self.kind {
            SiteKind::Branch => 2,
            SiteKind::Switch => self.cases.saturating_add(1),
            SiteKind::Call => 1,
            SiteKind::Virtual | SiteKind::Indirect | SiteKind::TypeTest => 0,
        }
    }
}

/// A site's index in the list given to [`Counters::new`]. It holds for per-caller copies too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SiteId(pub u32);

#[derive(Debug)]
struct Slot {
    site: Site,
    /// The index of the site's cache, or of its first counter.
    start: u32,
    /// How many per-caller copies the site owns.
    copies: Counter,
}

/// Everything that one method records.
///
/// Recording takes `&self`, never waits or allocates, and is safe from several threads. Given a
/// [`SiteId`] that is out of range or of another kind, it does nothing. Each [`Counter`] and
/// [`InlineCache`] keeps its address until this is dropped, even if this moves.
#[derive(Debug)]
pub struct Counters {
    method: MethodId,
    fingerprint: u64,
    /// How many callers this is specific to.
    depth: u32,
    slots: Vec<Slot>,
    by_position: Vec<SiteId>,
    /// The entry count, then those of the sites.
    counters: Vec<Counter>,
    caches: Vec<InlineCache>,
    /// Per-caller copies, each with the position of its call.
    copies: Trie<(u32, Counters)>,
}

impl Counters {
    /// How deeply per-caller copies nest.
    pub const MAX_DEPTH: u32 = 3;
    /// How many callees of one site get a copy. Threads that race may each add one more.
    pub const MAX_COPIES: u32 = 4;
    /// The most sites and switch cases, together, in one method.
    pub const MAX_SITES: u32 = 1 << 24;

    /// The shared counters of `method`, all zero. `fingerprint` is any hash of its bytecode.
    ///
    /// The sites may be in any order, but no two may have the same position and kind.
    pub fn new(method: MethodId, fingerprint: u64, sites: &[Site]) -> Result<Self, Error> {
        let invalid = |cause| Err(Error::Invalid { operation: "Counters::new", cause });
        let size = crate::model::sum(sites.iter().map(|site| u64::from(site.cases) + 1));
        if size > Self::MAX_SITES.into() {
            return invalid("a method has more than 16,777,216 sites and switch cases");
        }
        let mut new = Self::allocate(method, fingerprint, sites.iter().copied())?;
        new.by_position.reserve(sites.len())?;
        new.by_position.extend((0..sites.len() as u32).map(SiteId))?;
        let order = |id: &SiteId| sites[id.0 as usize].order();
        new.by_position.order_by_key(order);
        if new.by_position.windows(2).any(|pair| order(&pair[0]) == order(&pair[1])) {
            return invalid("two sites have the same position and kind");
        }
        Ok(new)
    }

    /// Makes everything but `by_position`.
    fn allocate(
        method: MethodId,
        fingerprint: u64,
        sites: impl ExactSizeIterator<Item = Site>,
    ) -> Result<Self, OutOfMemory> {
        let mut slots = Vec::new();
        slots.reserve(sites.len())?;
        let (mut counters, mut caches) = (1, 0);
        for site in sites {
            let start = if site.kind.has_cache() { caches } else { counters };
            slots.push(Slot { site, start, copies: Counter::new() })?;
            counters += site.counters();
            caches += u32::from(site.kind.has_cache());
        }
        Ok(Self {
            method,
            fingerprint,
            depth: 0,
            slots,
            by_position: Vec::new(),
            counters: defaults(counters)?,
            caches: defaults(caches)?,
            copies: Trie::new(),
        })
    }

    /// The method that this counts.
    pub fn method(&self) -> MethodId {
        self.method
    }

    /// The hash of the method's bytecode.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    /// The sites, in the order of their ids.
    pub fn sites(&self) -> impl ExactSizeIterator<Item = (SiteId, Site)> {
        self.slots.iter().enumerate().map(|(index, slot)| (SiteId(index as u32), slot.site))
    }

    /// The site of this kind at `position`, by binary search.
    pub fn find(&self, position: u32, kind: SiteKind) -> Option<SiteId> {
        let order = |id: &SiteId| self.slots[id.0 as usize].site.order();
        let index = self.by_position.binary_search_by_key(&(position, kind), order).ok()?;
        Some(self.by_position[index])
    }

    #[inline(always)]
    fn slot(&self, site: SiteId, accept: impl FnOnce(SiteKind) -> bool) -> Option<&Slot> {
        self.slots.get(site.0 as usize).filter(|slot| accept(slot.site.kind))
    }

    /// The counter `index` places into a site's own, or its last if it has too few.
    #[inline(always)]
    fn counter(&self, site: SiteId, kind: SiteKind, index: u32) -> Option<&Counter> {
        let slot = self.slot(site, |found| found == kind)?;
        self.counters.get((slot.start + index.min(slot.site.counters() - 1)) as usize)
    }

    /// The count of entries to the method.
    #[inline(always)]
    pub fn entry_counter(&self) -> &Counter {
        &self.counters[0]
    }

    /// The count of one side of a branch.
    #[inline(always)]
    pub fn branch_counter(&self, site: SiteId, taken: bool) -> Option<&Counter> {
        self.counter(site, SiteKind::Branch, taken.into())
    }

    /// The count of a switch's case. Any number past the last case means the default, whose
    /// counter follows those of the cases in memory.
    #[inline(always)]
    pub fn switch_counter(&self, site: SiteId, case: u32) -> Option<&Counter> {
        self.counter(site, SiteKind::Switch, case)
    }

    /// The counters of a switch's cases, and then of its default.
    pub fn switch_counters(&self, site: SiteId) -> &[Counter] {
        let slot = self.slot(site, |kind| kind == SiteKind::Switch);
        slot.map_or(&[], |slot| {
            &self.counters[slot.start as usize..][..slot.site.counters() as usize]
        })
    }

    /// The count of a call with a fixed target.
    #[inline(always)]
    pub fn call_counter(&self, site: SiteId) -> Option<&Counter> {
        self.counter(site, SiteKind::Call, 0)
    }

    /// The cache of a virtual call, indirect call or type test.
    #[inline(always)]
    pub fn cache(&self, site: SiteId) -> Option<&InlineCache> {
        self.caches.get(self.slot(site, SiteKind::has_cache)?.start as usize)
    }

    /// Counts an entry to the method.
    #[inline(always)]
    pub fn record_entry(&self) {
        self.entry_counter().increment();
    }

    /// Counts one side of a branch.
    #[inline(always)]
    pub fn record_branch(&self, site: SiteId, taken: bool) {
        self.branch_counter(site, taken).map(Counter::increment);
    }

    /// Counts a switch's case. Any number past the last case means the default.
    #[inline(always)]
    pub fn record_switch(&self, site: SiteId, case: u32) {
        self.switch_counter(site, case).map(Counter::increment);
    }

    /// Counts a call with a fixed target.
    #[inline(always)]
    pub fn record_call(&self, site: SiteId) {
        self.call_counter(site).map(Counter::increment);
    }

    /// Counts a class or target at a virtual call, indirect call or type test.
    #[inline(always)]
    pub fn record_key(&self, site: SiteId, key: impl Into<Key>) {
        if let Some(cache) = self.cache(site) {
            cache.record(key);
        }
    }

    /// What a method called from `site` records into: the site's own copy if [`Self::split`] made
    /// one, and otherwise `shared`, the callee's shared counters. This never allocates.
    #[inline]
    pub fn callee<'a>(&'a self, site: SiteId, shared: &'a Counters) -> &'a Counters {
        let copy = self.copy_key(site, shared).and_then(|(_, key)| self.copies.get(key));
        copy.map_or(shared, |(_, copy)| copy)
    }

    /// Like [`Self::callee`], but first gives the site its own copy, all zero, if it has none.
    /// Past [`Self::MAX_DEPTH`] or [`Self::MAX_COPIES`] it returns `shared`.
    pub fn split<'a>(
        &'a self,
        site: SiteId,
        shared: &'a Counters,
    ) -> Result<&'a Counters, OutOfMemory> {
        let Some((slot, key)) = self.copy_key(site, shared) else { return Ok(shared) };
        if let Some((_, copy)) = self.copies.get(key) {
            return Ok(copy);
        }
        if self.depth == Self::MAX_DEPTH || slot.copies.get() >= Self::MAX_COPIES {
            return Ok(shared);
        }
        let sites = shared.slots.iter().map(|slot| slot.site);
        let mut copy = Self::allocate(shared.method, shared.fingerprint, sites)?;
        copy.by_position = Vec::from_slice(&shared.by_position)?;
        copy.depth = self.depth + 1;
        let ((_, copy), is_new) = self.copies.insert(key, (slot.site.position, copy))?;
        if is_new {
            slot.copies.increment();
        }
        Ok(copy)
    }

    #[inline]
    fn copy_key(&self, site: SiteId, callee: &Counters) -> Option<(&Slot, TrieKey)> {
        let slot = self.slot(site, SiteKind::is_call)?;
        let call = u64::from(slot.site.position) << 32 | u64::from(callee.method.0);
        Some((slot, [call, callee.fingerprint]))
    }

    /// The per-caller copies, each with the position of its call.
    pub(crate) fn copies(&self) -> impl Iterator<Item = &(u32, Counters)> {
        self.copies.values()
    }
}

fn defaults<T: Default>(len: u32) -> Result<Vec<T>, OutOfMemory> {
    let mut items = Vec::new();
    items.reserve(len as usize)?;
    items.extend((0..len).map(|_| T::default()))?;
    Ok(items)
}
