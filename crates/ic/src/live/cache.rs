//! The classes or targets that one site has seen.
//!
//! The first four keys each claim an entry for good. A hit can therefore be a plain load and store:
//! however late the store lands, the count still belongs to the same key.
//!
//! Later keys compete for two candidate places by Misra and Gries's rule. A key that finds no
//! place starts a new round, and a candidate loses its place once it has sat through as many rounds
//! as it has had hits. A key with over a third of the overflow thus always holds a place, and its
//! count is the hits since it took it. Places change hands, so one thread at a time updates them.
//! A thread that finds them busy does not wait: it counts towards the total only.

use core::mem::offset_of;
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32};

use inlay_base::Sort;

use crate::model::sum;
use crate::{Counter, Key, MAX_POLYMORPHIC, Receiver, State};

const VACANT: u32 = Key::MISSING.0;
const CANDIDATES: usize = 2;

#[derive(Debug)]
#[repr(C)]
struct Entry {
    key: AtomicU32,
    count: Counter,
}

impl Entry {
    /// Whether the entry is `key`'s, after claiming it if it is vacant.
    fn claim(&self, key: Key) -> bool {
        match self.key.load(Relaxed) {
            VACANT => match self.key.compare_exchange(VACANT, key.0, Relaxed, Relaxed) {
                Ok(_) => true,
                Err(rival) => rival == key.0,
            },
            owner => owner == key.0,
        }
    }

    fn read(&self) -> Option<Receiver> {
        let key = self.key.load(Relaxed);
        (key != VACANT).then(|| Receiver { key: Key(key), count: self.count.get().into() })
    }
}

#[derive(Debug)]
#[repr(C)]
struct Candidate {
    key: AtomicU32,
    count: AtomicU32,
    /// The round in which the key took this place. It differs from its predecessor's.
    since: AtomicU32,
}

impl Candidate {
    const fn new() -> Self {
        Self { key: AtomicU32::new(VACANT), count: AtomicU32::new(0), since: AtomicU32::new(0) }
    }

    fn has_expired(&self, round: u32) -> bool {
        round.wrapping_sub(self.since.load(Relaxed)) >= self.count.load(Relaxed)
    }

    /// Hands the place to `key`, in the order on which `read` relies.
    fn replace(&self, key: Key, round: u32) {
        self.count.store(0, Release);
        self.since.store(round, Release);
        self.key.store(key.0, Release);
        self.count.store(1, Release);
    }

    /// The key and its own count, or nothing if the place is vacant or changing hands.
    fn read(&self) -> Option<Receiver> {
        let since = self.since.load(Acquire);
        let count = self.count.load(Acquire);
        let key = Key(self.key.load(Acquire));
        let settled = count != 0 && since == self.since.load(Relaxed);
        settled.then_some(Receiver { key, count: count.into() })
    }
}

/// Counts the classes or targets at one site. Recording never waits or allocates.
///
/// Compiled code can record a hit on the first entry itself: if the 32 bits at
/// [`Self::FIRST_KEY_OFFSET`] equal the key, it increments the [`Counter`] at
/// [`Self::FIRST_COUNT_OFFSET`]. Otherwise it calls [`Self::record_extern`]. A vacant entry holds
/// [`Key::MISSING`], so that key must always go to the function.
#[derive(Debug)]
#[repr(C)]
pub struct InlineCache {
    entries: [Entry; MAX_POLYMORPHIC],
    /// Keys that found the entries taken, whether or not they became candidates.
    overflow: Counter,
    missing: Counter,
    candidates: [Candidate; CANDIDATES],
    round: AtomicU32,
    busy: AtomicBool,
}

impl InlineCache {
    /// Where the first entry's key lies.
    pub const FIRST_KEY_OFFSET: usize = offset_of!(Self, entries) + offset_of!(Entry, key);
    /// Where the first entry's count lies.
    pub const FIRST_COUNT_OFFSET: usize = offset_of!(Self, entries) + offset_of!(Entry, count);

    /// A cache that has seen nothing.
    pub const fn new() -> Self {
        Self {
            entries: [const { Entry { key: AtomicU32::new(VACANT), count: Counter::new() } }; _],
            overflow: Counter::new(),
            missing: Counter::new(),
            candidates: [const { Candidate::new() }; _],
            round: AtomicU32::new(0),
            busy: AtomicBool::new(false),
        }
    }

    /// Counts one class or target.
    #[inline(always)]
    pub fn record(&self, key: impl Into<Key>) {
        let (key, first) = (key.into(), &self.entries[0]);
        if first.key.load(Relaxed) == key.0 && key != Key::MISSING {
            first.count.increment();
        } else {
            self.record_extern(key);
        }
    }

    /// [`Self::record`] for compiled code to call, with the cache's address and a 32-bit key.
    #[inline(never)]
    pub extern "C" fn record_extern(&self, key: Key) {
        if key == Key::MISSING {
            self.missing.increment();
        } else if let Some(entry) = self.entries.iter().find(|entry| entry.claim(key)) {
            entry.count.increment();
        } else {
            self.overflow.increment();
            if !self.busy.swap(true, Acquire) {
                self.compete(key);
                self.busy.store(false, Release);
            }
        }
    }

    fn compete(&self, key: Key) {
        let round = self.round.load(Relaxed);
        if let Some(own) = self.candidates.iter().find(|place| place.key.load(Relaxed) == key.0) {
            own.count.store(own.count.load(Relaxed).saturating_add(1), Release);
        } else if let Some(free) = self.candidates.iter().find(|place| place.has_expired(round)) {
            free.replace(key, round);
        } else {
            self.round.store(round.wrapping_add(1), Relaxed);
        }
    }

    /// How varied the keys have been.
    pub fn state(&self) -> State {
        if self.missing.get() != 0 {
            State::MissingTypes
        } else if self.overflow.get() != 0 {
            State::Megamorphic
        } else {
            State::of(self.entries.iter().filter_map(Entry::read).count())
        }
    }

    /// How often the site has run.
    pub fn total(&self) -> u64 {
        let entries = sum(self.entries.iter().map(|entry| entry.count.get().into()));
        entries + u64::from(self.overflow.get()) + u64::from(self.missing.get())
    }

    /// The first four keys and up to two frequent later ones, by falling count.
    pub fn receivers(&self) -> impl Iterator<Item = Receiver> + Clone + use<> {
        let mut receivers = self.read().0;
        if receivers.iter().flatten().nth(1).is_some() {
            receivers.order_by_key(|receiver| receiver.as_ref().map(Receiver::rank));
        }
        receivers.into_iter().flatten()
    }

    /// The receivers in any order, and the count that none of them accounts for.
    pub(crate) fn read(&self) -> ([Option<Receiver>; MAX_POLYMORPHIC + CANDIDATES], u64) {
        let [a, b, c, d] = self.entries.each_ref().map(Entry::read);
        let [e, f] = self.candidates.each_ref().map(Candidate::read);
        // A key may move from one place to the other between the two reads.
        let f = f.filter(|f| e.is_none_or(|e| e.key != f.key));
        let late = sum([e, f].iter().flatten().map(|receiver| receiver.count));
        let unlisted = u64::from(self.overflow.get()).saturating_sub(late);
        ([a, b, c, d, e, f], unlisted + u64::from(self.missing.get()))
    }

    /// The cache's address, for compiled code.
    pub fn address(&self) -> usize {
        ptr::from_ref(self).expose_provenance()
    }
}

impl Default for InlineCache {
    fn default() -> Self {
        Self::new()
    }
}
