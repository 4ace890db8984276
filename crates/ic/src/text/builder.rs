//! Collects lines in any order, and unites those with one subject and annotation.

use inlay_base::{Span, Vec};

use super::{GroupRecord, MEGAMORPHIC, MISSING, Record, Rule, TextProfile};
use crate::{ProfileError, State};

/// One item of a group's list. One whose `item` is empty says only that the group exists.
#[derive(Clone, Copy)]
pub(super) struct Sighting {
    pub receiver: Span,
    pub item: Span,
}

#[derive(Default)]
pub(super) struct Builder {
    pub text: Vec<u8>,
    pub drafts: Vec<Record>,
    pub sightings: Vec<Sighting>,
}

impl Builder {
    /// Copies text into the pool. Nothing else can outgrow it, so every index fits a span.
    pub fn store(&mut self, text: &[u8]) -> Result<Span, ProfileError> {
        let start = self.text.len();
        if text.len() > TextProfile::MAX_BYTES - start {
            return Err(ProfileError::TooLarge);
        }
        self.text.extend_from_slice(text)?;
        Ok(Span::new(start, self.text.len()))
    }

    /// Adds a group to the draft that will be added next.
    pub fn add_group<'a>(
        &mut self,
        receiver: &str,
        items: impl Iterator<Item = &'a str>,
    ) -> Result<(), ProfileError> {
        let receiver = self.store(receiver.as_bytes())?;
        for item in items.chain([""]) {
            let item = self.store(item.as_bytes())?;
            self.sightings.push(Sighting { receiver, item })?;
        }
        Ok(())
    }

    /// Adds a draft, which owns the sightings since the one before.
    pub fn add_draft(&mut self, draft: Record) -> Result<(), ProfileError> {
        let caches = Span::new(self.owned_sightings(), self.sightings.len());
        Ok(self.drafts.push(Record { caches, ..draft })?)
    }

    pub fn owned_sightings(&self) -> usize {
        self.drafts.last().map_or(0, |draft| draft.caches.end as usize)
    }

    pub fn add_rule(&mut self, rule: Rule<'_>) -> Result<(), ProfileError> {
        for group in rule.groups() {
            self.add_group(group.receiver().unwrap_or_default(), group.items())?;
        }
        let annotation = self.store(rule.annotation().as_bytes())?;
        let subject = self.store(rule.subject().as_bytes())?;
        self.add_draft(Record { annotation, subject, ..*rule.record })
    }

    /// Unites drafts by subject and annotation, and their sightings by receiver, without repeats.
    pub fn finish(self) -> Result<TextProfile, ProfileError> {
        let Self { text, mut drafts, sightings } = self;
        let bytes = |span: Span| &text[span.range()];
        let key = |it: &Record| (it.has_wildcard, bytes(it.subject), bytes(it.annotation));
        drafts.sort_unstable_by(|a, b| key(a).cmp(&key(b)));

        let (mut rules, mut groups, mut types) = (Vec::new(), Vec::new(), Vec::new());
        let mut seen = Vec::new();
        for same in drafts.chunk_by(|a, b| key(a) == key(b)) {
            let (mut rule, first_group) = (same[0], groups.len());
            seen.clear();
            for draft in same {
                rule.flags |= draft.flags;
                seen.extend_from_slice(&sightings[draft.caches.range()])?;
            }
            // The sightings of one group share a span, so a long receiver is not read for each.
            let order = |a: &Sighting, b: &Sighting| match a.receiver == b.receiver {
                true => core::cmp::Ordering::Equal,
                false => bytes(a.receiver).cmp(bytes(b.receiver)),
            };
            seen.sort_unstable_by(order);
            for group in seen.chunk_by_mut(|a, b| order(a, b).is_eq()) {
                group.sort_unstable_by_key(|sighting| bytes(sighting.item));
                let (start, mut state) = (types.len(), State::Uninitialized);
                for same in group.chunk_by(|a, b| bytes(a.item) == bytes(b.item)) {
                    match bytes(same[0].item) {
                        [] => {}
                        word if word == MISSING.as_bytes() => state = State::MissingTypes,
                        word if word == MEGAMORPHIC.as_bytes() => {
                            state = state.max(State::Megamorphic)
                        }
                        _ => types.push(same[0].item)?,
                    }
                }
                state = state.max(State::of(types.len() - start));
                if !state.is_complete() {
                    types.truncate(start);
                }
                let types = Span::new(start, types.len());
                groups.push(GroupRecord { receiver: group[0].receiver, state, types })?;
            }
            rules.push(Record { caches: Span::new(first_group, groups.len()), ..rule })?;
        }
        Ok(TextProfile { text, rules, groups, types })
    }
}
