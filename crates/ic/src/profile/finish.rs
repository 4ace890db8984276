//! Sorts and sums a builder's drafts into a profile's canonical tables.

use inlay_base::{OutOfMemory, Sort, Vec};

use super::builder::SiteDraft;
use super::{MethodRecord, Profile, ProfileBuilder, SiteRecord};
use crate::model::sum;
use crate::{Receiver, State};

impl ProfileBuilder {
    /// The profile, without names.
    pub(super) fn finish_counts(self) -> Result<Profile, OutOfMemory> {
        let mut profile = Profile::default();
        let records = self.unite_methods(&mut profile.methods)?;
        profile.sites.reserve(self.sites.len())?;
        profile.counts.reserve(self.counts.len())?;
        // A method's sites mostly arrive together and in order, so whole runs are sorted first.
        let mut runs = Vec::new();
        let added = self.sites.chunk_by(|a, b| a.method == b.method);
        runs.extend(added.map(|run| (records[run[0].method], run)))?;
        runs.order_by_key(|run| run.0);
        let order = |site: &SiteDraft| (site.position, site.kind);
        let (mut joined, mut scratch) = (Vec::new(), Vec::new());
        for method in runs.chunk_by(|a, b| a.0 == b.0) {
            let (record, mut sites) = method[0];
            if method.len() > 1 || !sites.is_sorted_by_key(order) {
                joined.clear();
                joined.extend(method.iter().flat_map(|run| run.1).cloned())?;
                joined.order_by_key(order);
                sites = &joined;
            }
            let start = profile.sites.len();
            for drafts in sites.chunk_by(|a, b| order(a) == order(b)) {
                scratch.clear();
                scratch.extend(
                    drafts.iter().flat_map(|it| &self.counts[it.counts.clone()]).copied(),
                )?;
                profile.sites.push(unite_site(drafts, &mut scratch, &mut profile.counts)?)?;
            }
            profile.methods[record].sites = start..profile.sites.len();
        }
        Ok(profile)
    }

    /// Makes one record for each identity, and returns the index of each draft's record.
    ///
    /// An identity includes the caller's record, so this goes one depth at a time.
    fn unite_methods(&self, records: &mut Vec<MethodRecord>) -> Result<Vec<usize>, OutOfMemory> {
        let mut record_of = Vec::new();
        record_of.resize(self.methods.len(), 0)?;
        records.reserve(self.methods.len())?;
        let mut drafts = Vec::new();
        drafts.reserve(self.methods.len())?;
        drafts.extend(self.methods.iter().copied().enumerate())?;
        drafts.order_by_key(|(_, draft)| draft.depth);
        for level in drafts.chunk_by_mut(|(_, a), (_, b)| a.depth == b.depth) {
            for (caller, _) in level.iter_mut().filter_map(|(_, d)| d.identity.call.as_mut()) {
                *caller = record_of[*caller];
            }
            level.order_by_key(|(_, draft)| draft.identity);
            for same in level.chunk_by(|(_, a), (_, b)| a.identity == b.identity) {
                same.iter().for_each(|&(index, _)| record_of[index] = records.len());
                let entries = sum(same.iter().map(|(_, draft)| draft.entries));
                if let Some((caller, _)) = same[0].1.identity.call {
                    let (index, owned) = (records.len(), records[caller].callees.len());
                    records[caller].callees = index - owned..index + 1;
                }
                records.push(MethodRecord {
                    identity: same[0].1.identity,
                    entries,
                    sites: 0..0,
                    callees: 0..0,
                })?;
            }
        }
        Ok(record_of)
    }
}

/// Sums the drafts of one site, whose keyed counts are `counts`, and appends those to `pool`.
fn unite_site(
    drafts: &[SiteDraft],
    counts: &mut [Receiver],
    pool: &mut Vec<Receiver>,
) -> Result<SiteRecord, OutOfMemory> {
    let total = |counts: &[Receiver]| sum(counts.iter().map(|receiver| receiver.count));
    let SiteDraft { position, kind, .. } = drafts[0];
    let start = pool.len();
    counts.order_by_key(|receiver| receiver.key);
    for same in counts.chunk_by(|a, b| a.key == b.key) {
        pool.push(Receiver { key: same[0].key, count: total(same) })?;
    }
    let mut state = State::Uninitialized;
    if kind.has_cache() {
        pool[start..].order_by_key(Receiver::rank);
        let incomplete = drafts.iter().map(|draft| draft.state).filter(|s| !s.is_complete());
        state = incomplete.fold(State::of(pool.len() - start), State::max);
    }
    let rest = sum(drafts.iter().map(|draft| draft.rest));
    let total = sum([total(counts), rest]);
    Ok(SiteRecord { position, kind, state, rest, total, counts: start..pool.len() })
}
