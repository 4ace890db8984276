//! Immutable snapshots.
//!
//! Every site is stored in one shape: counts by key, and a rest. A cache's keys are its receivers.
//! A switch's are its cases, and the rest is its default. A branch is a switch whose case 0 is
//! "taken", and a call is all rest. So merging, sorting and the file form each exist once.
//!
//! The tables have one canonical order, so equal profiles have equal tables and equal files.

mod align;
mod binary;
mod builder;
mod dump;
mod error;
#[cfg(feature = "std")]
mod file;
mod finish;
mod names;
mod view;

use core::ops::Range;

pub use builder::{MethodBuilder, ProfileBuilder};
pub use error::ProfileError;
#[cfg(feature = "std")]
pub use file::{FileCause, FileError};
use inlay_base::{OutOfMemory, Vec};
pub use names::Named;
use names::Names;
pub use view::{
    BranchProfile, CacheProfile, MethodIndex, MethodProfile, SiteProfile, SwitchProfile,
};

use crate::{ClassId, Counters, Key, MethodId, Receiver, SiteKind, State};

/// The key under which a branch counts being taken.
const TAKEN: Key = Key(0);

/// Whose counts a record holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Identity {
    /// For a per-caller record, the index of the caller's record and the position of the call.
    call: Option<(usize, u32)>,
    method: MethodId,
    fingerprint: u64,
}

#[derive(Debug, PartialEq, Eq)]
struct MethodRecord {
    identity: Identity,
    entries: u64,
    sites: Range<usize>,
    /// The per-caller records that it owns.
    callees: Range<usize>,
}

#[derive(Debug, PartialEq, Eq)]
struct SiteRecord {
    position: u32,
    kind: SiteKind,
    /// `Uninitialized` unless the site has a cache.
    state: State,
    rest: u64,
    total: u64,
    /// By falling count in a cache. Otherwise by key, with no zeros.
    counts: Range<usize>,
}

/// An immutable snapshot of a whole program's counts.
///
/// A method's counts are kept under its id and its fingerprint together, so that counts from
/// different bytecode are never mixed, and stale ones are never found.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Profile {
    /// Sorted by identity: shared records first, and every caller before its callees.
    methods: Vec<MethodRecord>,
    /// Each method's run is sorted by position and kind.
    sites: Vec<SiteRecord>,
    counts: Vec<Receiver>,
    names: Names,
}

impl Profile {
    /// A snapshot of methods' shared counters, as by [`ProfileBuilder::add_counters`].
    pub fn from_counters<'a>(
        methods: impl IntoIterator<Item = &'a Counters>,
    ) -> Result<Self, OutOfMemory> {
        let mut builder = ProfileBuilder::new();
        methods.into_iter().try_for_each(|counters| builder.add_counters(counters))?;
        builder.finish_counts()
    }

    /// The shared profile of a method whose bytecode has this fingerprint.
    pub fn method(&self, method: MethodId, fingerprint: u64) -> Option<MethodProfile<'_>> {
        // The compiler asks this often, so it makes one search where `versions` makes two.
        let index = self.methods.partition_point(|MethodRecord { identity, .. }| {
            identity.call.is_none() & (identity.method < method)
        });
        let versions = self.views(index..self.methods.len());
        versions
            .take_while(|it| it.identity().call.is_none() && it.id() == method)
            .find(|it| it.fingerprint() == fingerprint)
    }

    /// The shared profiles of a method, one for each fingerprint.
    pub fn versions(&self, method: MethodId) -> impl Iterator<Item = MethodProfile<'_>> {
        self.views(self.run((None, method), |found| (found.call, found.method)))
    }

    /// Every shared profile, by id and then fingerprint.
    pub fn methods(&self) -> impl ExactSizeIterator<Item = MethodProfile<'_>> {
        self.views(self.called_by(None))
    }

    /// The name given to a method or class.
    pub fn name(&self, id: impl Into<Named>) -> Option<&str> {
        self.names.get(id.into())
    }

    /// Every name: those of methods, then of classes, then of receivers, by id.
    pub fn names(&self) -> impl Iterator<Item = (Named, &str)> {
        self.names.iter()
    }

    /// The sum of two profiles. Order and grouping make no difference, and counts saturate.
    ///
    /// A method with two fingerprints keeps both versions apart. An id with two names is
    /// [`ProfileError::NameConflict`]; [`Self::renumber`] one side first.
    pub fn merge(&self, other: &Self) -> Result<Self, ProfileError> {
        let mut builder = ProfileBuilder::new();
        builder.add_profile(self)?;
        builder.add_profile(other)?;
        builder.finish()
    }

    /// This profile under other ids, and without names. Ids that map to one are summed.
    ///
    /// A method that maps to `None` loses its profiles. A cache that lists a method or class that
    /// maps to `None` keeps its total, and becomes [`State::MissingTypes`].
    pub fn renumber(
        &self,
        method: impl FnMut(MethodId) -> Option<MethodId>,
        class: impl FnMut(ClassId) -> Option<ClassId>,
    ) -> Result<Self, OutOfMemory> {
        let mut builder = ProfileBuilder::new();
        builder.add_renumbered(self, method, class)?;
        builder.finish_counts()
    }

    /// The records that the one at index `caller` owns, or else the shared ones.
    fn called_by(&self, caller: Option<usize>) -> Range<usize> {
        let shared = || self.run(false, |found| found.call.is_some());
        caller.map_or_else(shared, |caller| self.methods[caller].callees.clone())
    }

    /// The records whose identity starts with `wanted`.
    fn run<K: Ord>(&self, wanted: K, prefix: impl Fn(&Identity) -> K) -> Range<usize> {
        self.methods.partition_point(|record| prefix(&record.identity) < wanted)
            ..self.methods.partition_point(|record| prefix(&record.identity) <= wanted)
    }

    fn views(&self, indices: Range<usize>) -> impl ExactSizeIterator<Item = MethodProfile<'_>> {
        indices.map(|index| MethodProfile::new(self, index))
    }

    /// Every record, shared or not, in order.
    fn records(&self) -> impl Iterator<Item = MethodProfile<'_>> {
        self.views(0..self.methods.len())
    }
}
