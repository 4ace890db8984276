//! The targets of a polymorphic call, and the keys that lead to each.

use core::cmp::Reverse;
use core::ops::Deref;

use arrayvec::ArrayVec;
use inlay_base::Sort;
use inlay_ic::{CacheProfile, Key};

use crate::{Binding, Location, Methods, Target};

/// The most targets that a call tests for, and the most ranges of keys for one.
const MOST: usize = 6;
/// A target that gets less than one in this many calls is not worth a test.
const LEAST_SHARE: u64 = 32;
/// The same where the site has seen more keys than it could count.
const LEAST_SHARE_OF_MANY: u64 = 8;
/// How many unseen keys are looked up to join two ranges.
const WIDEST_GAP: u32 = 16;

/// One target of a polymorphic call. Its keys share one copy of its body.
#[derive(Clone, Debug)]
pub struct Variant {
    /// The target.
    pub target: Target,
    ranges: ArrayVec<(u32, u32), MOST>,
}

impl Variant {
    /// The first and last key of each range that reaches the target, in order.
    pub fn ranges(&self) -> &[(u32, u32)] {
        &self.ranges
    }

    /// The key, if there is just one.
    pub fn only_key(&self) -> Option<Key> {
        match *self.ranges {
            [(first, last)] if first == last => Some(Key(first)),
            _ => None,
        }
    }

    /// How often it ran.
    pub fn count(&self) -> u64 {
        self.target.count.unwrap_or(0)
    }

    /// Joins neighbouring ranges if every key between them reaches the same target.
    fn widen(&mut self, methods: &mut dyn Methods, call: Location) {
        self.ranges.order();
        let mut joined = ArrayVec::<(u32, u32), MOST>::new();
        for &(first, last) in &self.ranges {
            let same = |key| methods.resolve(call, Some(Key(key))) == Some(self.target.method);
            match joined.last_mut() {
                Some((_, end))
                    if first - *end <= WIDEST_GAP && (end.saturating_add(1)..first).all(same) =>
                {
                    *end = last
                }
                _ => joined.push((first, last)),
            }
        }
        self.ranges = joined;
    }
}

/// The targets to test for, the most frequent first.
#[derive(Clone, Debug, Default)]
pub struct Variants {
    list: ArrayVec<Variant, MOST>,
    /// How many calls went to none of them. It is zero only if the site never saw another key.
    pub others: u64,
}

impl Deref for Variants {
    type Target = [Variant];

    fn deref(&self) -> &[Variant] {
        &self.list
    }
}

impl Variants {
    pub(crate) fn of(methods: &mut dyn Methods, call: Location, cache: CacheProfile<'_>) -> Self {
        let is_complete = cache.state.is_complete() && cache.receivers.len() <= MOST;
        let mut variants = Self { list: ArrayVec::new(), others: u64::from(!is_complete) };
        let mut listed = 0u64;
        for receiver in cache.receivers.iter().take(MOST) {
            listed = listed.saturating_add(receiver.count);
            let Some(method) = methods.resolve(call, Some(receiver.key)) else {
                variants.others = variants.others.saturating_add(receiver.count.max(1));
                continue;
            };
            let place = variants
                .iter()
                .position(|variant| variant.target.method == method)
                .unwrap_or_else(|| {
                    let target = Target { method, binding: Binding::Profiled, count: None };
                    variants.list.push(Variant { target, ranges: ArrayVec::new() });
                    variants.len() - 1
                });
            let variant = &mut variants.list[place];
            variant.target.count = Some(variant.count().saturating_add(receiver.count));
            variant.ranges.push((receiver.key.0, receiver.key.0));
        }
        variants.others = variants.others.saturating_add(cache.total.saturating_sub(listed));
        let least = cache.total / if is_complete { LEAST_SHARE } else { LEAST_SHARE_OF_MANY };
        variants.retain(|variant| variant.count() >= least);
        variants.list.order_by_key(|variant| (Reverse(variant.count()), variant.target.method));
        variants.list.iter_mut().for_each(|variant| variant.widen(methods, call));
        variants
    }

    /// Leaves the targets that `keep` refuses to a real call.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&Variant) -> bool) {
        self.list.retain(|variant| {
            keep(variant) || {
                self.others = self.others.saturating_add(variant.count().max(1));
                false
            }
        });
    }
}
