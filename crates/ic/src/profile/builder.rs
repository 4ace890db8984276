//! Collects counts in any order, for `finish` to sort and sum.

use core::ops::Range;

use inlay_base::{OutOfMemory, Vec};

use super::{Identity, Named, Names, Profile, ProfileError, SiteRecord, TAKEN};
use crate::model::sum;
use crate::{ClassId, Counter, Counters, Key, MethodId, Receiver, SiteKind, State};

#[derive(Clone, Copy, Debug)]
pub(super) struct MethodDraft {
    /// Its `call` names an earlier draft.
    pub identity: Identity,
    pub depth: usize,
    pub entries: u64,
}

#[derive(Clone, Debug)]
pub(super) struct SiteDraft {
    pub method: usize,
    pub position: u32,
    pub kind: SiteKind,
    /// Matters only if it is incomplete. Otherwise the number of keys decides.
    pub state: State,
    pub rest: u64,
    pub counts: Range<usize>,
}

/// Makes a [`Profile`] from live counters, from other profiles, or by hand.
///
/// Things can be added in any order, and whatever is added twice is summed. After a failed
/// allocation the builder is usable, but may hold part of what was being added.
#[derive(Debug, Default)]
pub struct ProfileBuilder {
    pub(super) methods: Vec<MethodDraft>,
    pub(super) sites: Vec<SiteDraft>,
    pub(super) counts: Vec<Receiver>,
    names: Names,
}

impl ProfileBuilder {
    /// An empty builder. This does not allocate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts or continues the shared profile of a method.
    pub fn method(
        &mut self,
        method: MethodId,
        fingerprint: u64,
    ) -> Result<MethodBuilder<'_>, OutOfMemory> {
        self.draft(Identity { call: None, method, fingerprint })
    }

    pub(super) fn draft(&mut self, identity: Identity) -> Result<MethodBuilder<'_>, OutOfMemory> {
        let depth = identity.call.map_or(0, |(caller, _)| self.methods[caller].depth + 1);
        let index = self.methods.len();
        self.methods.push(MethodDraft { identity, depth, entries: 0 })?;
        Ok(MethodBuilder { builder: self, index })
    }

    /// Names a method or class.
    pub fn name(&mut self, id: impl Into<Named>, name: &str) -> Result<(), OutOfMemory> {
        self.names.push(id.into(), name)
    }

    /// Adds what a method's shared counters hold now. Other threads may go on recording.
    ///
    /// Each per-caller copy within them is added under its call site, and again, with the copies
    /// within it, to its own method's shared profile.
    pub fn add_counters(&mut self, shared: &Counters) -> Result<(), OutOfMemory> {
        let mut pending = Vec::new();
        // The flag is set on one visit to each copy: that by its full path from `shared`.
        pending.push((None, shared, true))?;
        while let Some((call, counters, full_path)) = pending.pop() {
            let (method, fingerprint) = (counters.method(), counters.fingerprint());
            let mut draft = self.draft(Identity { call, method, fingerprint })?;
            draft.read(counters)?;
            for (position, copy) in counters.copies() {
                pending.push((Some((draft.index, *position)), copy, full_path))?;
                if full_path {
                    pending.push((None, copy, false))?;
                }
            }
        }
        Ok(())
    }

    /// Adds a profile's counts and names.
    pub fn add_profile(&mut self, profile: &Profile) -> Result<(), OutOfMemory> {
        profile.names().try_for_each(|(id, name)| self.name(id, name))?;
        self.add_renumbered(profile, Some, Some)
    }

    pub(super) fn add_renumbered(
        &mut self,
        profile: &Profile,
        mut new_method: impl FnMut(MethodId) -> Option<MethodId>,
        mut new_class: impl FnMut(ClassId) -> Option<ClassId>,
    ) -> Result<(), OutOfMemory> {
        let mut drafts: Vec<Option<usize>> = Vec::new();
        drafts.resize(profile.methods.len(), None)?;
        for record in profile.records() {
            let mut identity = record.identity();
            if let Some((caller, _)) = &mut identity.call {
                let Some(draft) = drafts[*caller] else { continue };
                *caller = draft;
            }
            let Some(method) = new_method(identity.method) else { continue };
            let mut draft = self.draft(Identity { method, ..identity })?;
            drafts[record.index] = Some(draft.index);
            draft.entries(record.entries());
            for site in record.sites() {
                let counts = site.counts.iter().map(|&Receiver { key, count }| {
                    let key = match site.kind() {
                        SiteKind::Indirect => new_method(key.method()).map(Key::from),
                        kind if kind.has_cache() => new_class(key.class()).map(Key::from),
                        _ => Some(key),
                    };
                    (key.unwrap_or(Key::MISSING), count)
                });
                let SiteRecord { position, kind, state, rest, .. } = *site.record;
                draft.site(position, kind, state, rest, counts)?;
            }
        }
        Ok(())
    }

    /// The profile. Fails if an id was given two different names.
    pub fn finish(mut self) -> Result<Profile, ProfileError> {
        let names = self.names.sorted()?;
        Ok(Profile { names, ..self.finish_counts()? })
    }
}

/// Adds counts to one method's profile, and to no other.
#[derive(Debug)]
pub struct MethodBuilder<'a> {
    pub(super) builder: &'a mut ProfileBuilder,
    pub(super) index: usize,
}

impl MethodBuilder<'_> {
    /// Adds entries to the method.
    pub fn entries(&mut self, count: u64) -> &mut Self {
        let entries = &mut self.builder.methods[self.index].entries;
        *entries = entries.saturating_add(count);
        self
    }

    /// Adds a branch.
    pub fn branch(
        &mut self,
        position: u32,
        taken: u64,
        not_taken: u64,
    ) -> Result<&mut Self, OutOfMemory> {
        self.site(position, SiteKind::Branch, State::Uninitialized, not_taken, [(TAKEN, taken)])
    }

    /// Adds a switch, with the counts of its cases from case 0 on.
    pub fn switch(
        &mut self,
        position: u32,
        cases: impl IntoIterator<Item = u64>,
        default: u64,
    ) -> Result<&mut Self, OutOfMemory> {
        let cases = (0..=u32::MAX).map(Key).zip(cases);
        self.site(position, SiteKind::Switch, State::Uninitialized, default, cases)
    }

    /// Adds a call with a fixed target.
    pub fn call(&mut self, position: u32, count: u64) -> Result<&mut Self, OutOfMemory> {
        self.site(position, SiteKind::Call, State::Uninitialized, count, [])
    }

    /// Adds a virtual call, with the count of each class.
    pub fn virtual_call(
        &mut self,
        position: u32,
        classes: impl IntoIterator<Item = (ClassId, u64)>,
    ) -> Result<&mut Self, OutOfMemory> {
        self.cache(position, SiteKind::Virtual, classes)
    }

    /// Adds an indirect call, with the count of each target.
    pub fn indirect_call(
        &mut self,
        position: u32,
        targets: impl IntoIterator<Item = (MethodId, u64)>,
    ) -> Result<&mut Self, OutOfMemory> {
        self.cache(position, SiteKind::Indirect, targets)
    }

    /// Adds a type test, with the count of each class.
    pub fn type_test(
        &mut self,
        position: u32,
        classes: impl IntoIterator<Item = (ClassId, u64)>,
    ) -> Result<&mut Self, OutOfMemory> {
        self.cache(position, SiteKind::TypeTest, classes)
    }

    /// Makes a cache megamorphic, and adds `count` runs with keys that are not listed. This does
    /// nothing for a kind that has no cache.
    pub fn megamorphic(
        &mut self,
        position: u32,
        kind: SiteKind,
        count: u64,
    ) -> Result<&mut Self, OutOfMemory> {
        self.unlisted(position, kind, State::Megamorphic, count)
    }

    /// Like [`Self::megamorphic`], for classes or targets that have no id.
    pub fn missing_types(
        &mut self,
        position: u32,
        kind: SiteKind,
        count: u64,
    ) -> Result<&mut Self, OutOfMemory> {
        self.unlisted(position, kind, State::MissingTypes, count)
    }

    /// Starts or continues the profile of `method` as called from `position`.
    pub fn callee(
        &mut self,
        position: u32,
        method: MethodId,
        fingerprint: u64,
    ) -> Result<MethodBuilder<'_>, OutOfMemory> {
        self.builder.draft(Identity { call: Some((self.index, position)), method, fingerprint })
    }

    fn cache(
        &mut self,
        position: u32,
        kind: SiteKind,
        counts: impl IntoIterator<Item = (impl Into<Key>, u64)>,
    ) -> Result<&mut Self, OutOfMemory> {
        let counts = counts.into_iter().map(|(key, count)| (key.into(), count));
        self.site(position, kind, State::Uninitialized, 0, counts)
    }

    fn unlisted(
        &mut self,
        position: u32,
        kind: SiteKind,
        state: State,
        count: u64,
    ) -> Result<&mut Self, OutOfMemory> {
        if kind.has_cache() { self.site(position, kind, state, count, []) } else { Ok(self) }
    }

    pub(super) fn site(
        &mut self,
        position: u32,
        kind: SiteKind,
        mut state: State,
        mut rest: u64,
        counts: impl IntoIterator<Item = (Key, u64)>,
    ) -> Result<&mut Self, OutOfMemory> {
        let pool = &mut self.builder.counts;
        let start = pool.len();
        for (key, count) in counts {
            if kind.has_cache() && key == Key::MISSING {
                (state, rest) = (State::MissingTypes, sum([rest, count]));
            } else if kind.has_cache() || count != 0 {
                pool.push(Receiver { key, count })?;
            }
        }
        let (method, counts) = (self.index, start..pool.len());
        self.builder.sites.push(SiteDraft { method, position, kind, state, rest, counts })?;
        Ok(self)
    }

    fn read(&mut self, counters: &Counters) -> Result<(), OutOfMemory> {
        let count = |counter: Option<&Counter>| counter.map_or(0, |found| found.get().into());
        self.entries(counters.entry_counter().get().into());
        for (id, site) in counters.sites() {
            if let Some(cache) = counters.cache(id) {
                let (receivers, rest) = cache.read();
                let counts =
                    receivers.iter().flatten().map(|receiver| (receiver.key, receiver.count));
                // The state is read last, so that it covers whatever has been read.
                self.site(site.position, site.kind, cache.state(), rest, counts)?;
            } else if site.kind == SiteKind::Branch {
                let side = |taken| count(counters.branch_counter(id, taken));
                self.branch(site.position, side(true), side(false))?;
            } else if site.kind == SiteKind::Switch {
                let case = |case| count(counters.switch_counter(id, case));
                self.switch(site.position, (0..site.cases).map(case), case(site.cases))?;
            } else {
                self.call(site.position, count(counters.call_counter(id)))?;
            }
        }
        Ok(())
    }
}
