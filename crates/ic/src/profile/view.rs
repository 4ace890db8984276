//! Borrowed views into a profile.

use core::fmt;

use super::{Identity, MethodRecord, Profile, SiteRecord, TAKEN};
use crate::{MethodId, Receiver, SiteKind, State};

/// The counts of one method: from all its callers, or from one call site.
///
/// A lookup by position is a binary search. `None` means that there is no such site, whereas a
/// site that never ran has counts of zero.
#[derive(Clone, Copy)]
pub struct MethodProfile<'a> {
    profile: &'a Profile,
    pub(super) index: usize,
}

/// A [`MethodProfile`]'s place in its profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MethodIndex(usize);

impl Profile {
    /// The view that `index` was taken from, if that was one of this profile.
    pub fn at(&self, MethodIndex(index): MethodIndex) -> Option<MethodProfile<'_>> {
        (index < self.methods.len()).then(|| MethodProfile::new(self, index))
    }
}

impl<'a> MethodProfile<'a> {
    pub(super) fn new(profile: &'a Profile, index: usize) -> Self {
        Self { profile, index }
    }

    fn record(self) -> &'a MethodRecord {
        &self.profile.methods[self.index]
    }

    pub(super) fn identity(self) -> Identity {
        self.record().identity
    }

    fn site_records(self) -> &'a [SiteRecord] {
        &self.profile.sites[self.record().sites.clone()]
    }

    fn view(self, record: &'a SiteRecord) -> SiteProfile<'a> {
        SiteProfile { record, counts: &self.profile.counts[record.counts.clone()] }
    }

    /// Names this view without borrowing its profile.
    pub fn index(self) -> MethodIndex {
        MethodIndex(self.index)
    }

    /// The method.
    pub fn id(self) -> MethodId {
        self.identity().method
    }

    /// The hash of the bytecode that was counted.
    pub fn fingerprint(self) -> u64 {
        self.identity().fingerprint
    }

    /// How often the method was entered.
    pub fn entries(self) -> u64 {
        self.record().entries
    }

    /// Whether it is worth compiling ahead: it was entered 100 times, or a site in it ran 1,000.
    pub fn is_hot(self) -> bool {
        self.entries() >= 100 || self.sites().any(|site| site.count() >= 1000)
    }

    /// Every site, by position and then kind.
    pub fn sites(self) -> impl ExactSizeIterator<Item = SiteProfile<'a>> + Clone {
        self.site_records().iter().map(move |record| self.view(record))
    }

    /// The sites that are calls, by position.
    pub fn calls(self) -> impl Iterator<Item = SiteProfile<'a>> + Clone {
        self.sites().filter(|site| site.kind().is_call())
    }

    /// The sites at `position`, by kind.
    fn at(self, position: u32) -> impl Iterator<Item = SiteProfile<'a>> {
        let records = self.site_records();
        records[records.partition_point(|record| record.position < position)..]
            .iter()
            .take_while(move |record| record.position == position)
            .map(move |record| self.view(record))
    }

    /// The site of this kind at `position`.
    pub fn site(self, position: u32, kind: SiteKind) -> Option<SiteProfile<'a>> {
        self.at(position).find(|site| site.kind() == kind)
    }

    /// The branch at `position`.
    pub fn branch(self, position: u32) -> Option<BranchProfile> {
        self.at(position).find_map(SiteProfile::branch)
    }

    /// The switch at `position`.
    pub fn switch(self, position: u32) -> Option<SwitchProfile<'a>> {
        self.at(position).find_map(SiteProfile::switch)
    }

    /// How often the call at `position` ran, whatever its kind.
    pub fn call_count(self, position: u32) -> Option<u64> {
        self.at(position).filter(|site| site.kind().is_call()).map(SiteProfile::count).max()
    }

    /// The classes at the virtual call, or else the type test, at `position`.
    pub fn classes(self, position: u32) -> Option<CacheProfile<'a>> {
        self.at(position).filter(|site| site.kind() != SiteKind::Indirect).find_map(|s| s.cache())
    }

    /// The targets of the indirect call at `position`.
    pub fn targets(self, position: u32) -> Option<CacheProfile<'a>> {
        self.site(position, SiteKind::Indirect)?.cache()
    }

    /// What `method` counted when called from `position`, if that site had its own copy.
    /// Otherwise use [`Profile::method`].
    pub fn callee(self, position: u32, method: MethodId, fingerprint: u64) -> Option<Self> {
        let wanted = Identity { call: Some((self.index, position)), method, fingerprint };
        let owned = self.record().callees.clone();
        let found =
            self.profile.methods[owned.clone()].binary_search_by_key(&wanted, |it| it.identity);
        Some(Self::new(self.profile, owned.start + found.ok()?))
    }

    /// Every per-caller profile that this one owns, with the position of its call, in that order.
    pub fn callees(self) -> impl Iterator<Item = (u32, Self)> {
        let callees = self.profile.views(self.record().callees.clone());
        callees.filter_map(|callee| Some((callee.identity().call?.1, callee)))
    }
}

impl fmt::Debug for MethodProfile<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.record().fmt(f)
    }
}

/// The counts of one site.
#[derive(Clone, Copy, Debug)]
pub struct SiteProfile<'a> {
    pub(super) record: &'a SiteRecord,
    pub(super) counts: &'a [Receiver],
}

impl<'a> SiteProfile<'a> {
    /// The bytecode position.
    pub fn position(self) -> u32 {
        self.record.position
    }

    /// What the site counts.
    pub fn kind(self) -> SiteKind {
        self.record.kind
    }

    /// How often the site ran.
    pub fn count(self) -> u64 {
        self.record.total
    }

    fn cases(self) -> SwitchProfile<'a> {
        SwitchProfile { cases: self.counts, default: self.record.rest, total: self.count() }
    }

    /// The counts, if this is a branch.
    pub fn branch(self) -> Option<BranchProfile> {
        (self.kind() == SiteKind::Branch).then(|| BranchProfile {
            taken: self.cases().case(TAKEN.0),
            not_taken: self.record.rest,
        })
    }

    /// The counts, if this is a switch.
    pub fn switch(self) -> Option<SwitchProfile<'a>> {
        (self.kind() == SiteKind::Switch).then(|| self.cases())
    }

    /// The cache, if this has one.
    pub fn cache(self) -> Option<CacheProfile<'a>> {
        self.kind().has_cache().then_some(CacheProfile {
            state: self.record.state,
            total: self.count(),
            receivers: self.counts,
        })
    }
}

/// The counts of a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BranchProfile {
    /// How often it was taken.
    pub taken: u64,
    /// How often it was not.
    pub not_taken: u64,
}

/// The counts of a switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SwitchProfile<'a> {
    cases: &'a [Receiver],
    /// How often the default ran.
    pub default: u64,
    /// How often the switch ran.
    pub total: u64,
}

impl<'a> SwitchProfile<'a> {
    /// How often this case ran.
    pub fn case(self, case: u32) -> u64 {
        let found = self.cases.binary_search_by_key(&case, |case| case.key.0);
        found.map_or(0, |index| self.cases[index].count)
    }

    /// The number and count of each case that ran, by number.
    pub fn cases(self) -> impl ExactSizeIterator<Item = (u32, u64)> + Clone + 'a {
        self.cases.iter().map(|case| (case.key.0, case.count))
    }
}

/// The counts of an inline cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheProfile<'a> {
    /// How varied the keys were.
    pub state: State,
    /// How often the site ran: at least the sum of the receivers' counts, unless that overflows.
    pub total: u64,
    /// Distinct keys by falling count, then rising key. A count may be zero, and an incomplete
    /// state may list any number of keys.
    pub receivers: &'a [Receiver],
}
