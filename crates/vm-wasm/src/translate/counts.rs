//! Code that counts branches and calls, and branches that are weighted by earlier counts.

use alloc::vec::Vec;
use core::mem::{offset_of, take};

use inlay_jit::front::emit;
use inlay_jit::ic::{Key, SwitchProfile};
use inlay_jit::{IntCond, Label, Opcode, Type, Value};

use super::Translator;
use super::calls::{Target, field};
use crate::module::layout::CONTEXT;
use crate::store::{Builtin, Record};

/// A side that was never taken is cold only if its branch ran this often.
const CONVINCING: u64 = 256;
/// A shorter branch table is a few comparisons anyway.
const LEAST_PEELED_CASES: usize = 4;

impl Translator<'_> {
    /// The position of the instruction within its own function.
    pub(super) fn pos(&self) -> u32 {
        self.b.pos().0.wrapping_sub(self.scope.base)
    }

    /// Goes to `label` if whether `condition` holds is `when`, and otherwise carries on.
    pub(super) fn counted_branch(&mut self, condition: Value, when: bool, label: Label) {
        let pos = self.pos();
        if let Some(counters) = self.scope.counters {
            emit::record_branch(&mut self.b, counters, pos, condition);
        }
        let [holds, fails] = self.branch_weights(pos);
        let next = self.b.label();
        let (then, otherwise) = if when { (label, next) } else { (next, label) };
        self.b.branch_weighted(condition, (then, holds), (otherwise, fails));
        self.b.bind(next);
        if let Some(resume) = take(&mut self.resume).some() {
            self.b.bind(resume);
        }
    }

    /// How often the condition of the branch at `pos` holds, and how often it fails.
    pub(super) fn branch_weights(&self, pos: u32) -> [u32; 2] {
        let counts = self.scope.profile.and_then(|profile| profile.branch(pos));
        let counts = counts.map_or([0; 2], |counts| [counts.taken, counts.not_taken]);
        let least = least_count(counts[0].saturating_add(counts[1]));
        emit::weights(counts.map(|count| count.max(least)))
    }

    /// Goes to one of `self.cases`, or to `default`.
    pub(super) fn counted_switch(&mut self, index: Value, default: Label) {
        let pos = self.pos();
        if let Some(counters) = self.scope.counters {
            emit::record_case(&mut self.b, counters, pos, index);
        }
        let Some(counts) = self.scope.profile.and_then(|profile| profile.switch(pos)) else {
            return self.b.switch(index, &self.cases, default);
        };
        let peeled = self.peel(index, counts);
        let weight = |count: u64| emit::weight(count.max(least_count(counts.total)), counts.total);
        let count = |case| if Some(case) == peeled { 0 } else { counts.case(case) };
        let cases = (0..).zip(&self.cases).map(|(case, &label)| (label, weight(count(case))));
        let weights: Vec<_> = cases.chain([(default, weight(counts.default))]).collect();
        self.b.switch_weighted(index, &self.cases, default, &weights);
    }

    /// Tests first for a case that takes at least three quarters of a switch's runs.
    fn peel(&mut self, index: Value, counts: SwitchProfile<'_>) -> Option<u32> {
        let is_worth_it = self.cases.len() >= LEAST_PEELED_CASES && counts.total >= CONVINCING;
        let (case, count) =
            counts.cases().find(|case| is_worth_it && case.1 >= counts.total / 4 * 3)?;
        let label = *self.cases.get(case as usize)?;
        let (hit, next) = (self.b.icmp_imm(IntCond::Eq, index, case.into()), self.b.label());
        // The switch must not be cold, or its own weights would mean nothing.
        let [own, rest] = emit::weights([count, counts.total.saturating_sub(count).max(1)]);
        self.b.branch_weighted(hit, (label, own), (next, rest));
        self.b.bind(next);
        Some(case)
    }

    /// Counts a call whose operands are on the stack.
    pub(super) fn count_call(&mut self, target: Target) {
        let (Some(counters), pos) = (self.scope.counters, self.pos()) else { return };
        let Target::Table { ty, table } = target else {
            return emit::record_call(&mut self.b, counters, pos);
        };
        let Some(cache) = emit::cache_at(counters, pos) else { return };
        let index = self.pop();
        let key = if let Some(elements) = self.info.fixed(table) {
            self.check_fixed(ty, elements.len(), index);
            let address = self.fixed_tag(elements.len(), index);
            let word = self.b.load(Type::I64, address);
            let function = self.b.binary_imm(Opcode::UShr, word, 32);
            self.b.wrap(function)
        } else {
            let record = self.checked_record(ty, table, index);
            let (context, own) = (self.open_record(record).1, self.b.get_pinned(CONTEXT));
            let is_own = self.b.icmp(IntCond::Eq, context, own);
            let function = self.b.load(Type::I32, field(record, offset_of!(Record, function)));
            let missing = self.b.constant(Type::I32, Key::MISSING.0.into());
            self.b.select(is_own, function, missing)
        };
        self.stack.push(index);
        // The short way takes no missing key, and calls an address that the interpreter cannot.
        if self.info.fixed(table).is_some() && !self.interpreted {
            emit::record_key(&mut self.b, cache, key);
        } else {
            self.stack.extend([self.b.constant(Type::I64, cache.address() as u64), key]);
            self.builtin(Builtin::RecordKey, &[]);
        }
    }
}

/// What a count of zero stands for, at a site that ran `total` times.
fn least_count(total: u64) -> u64 {
    (1..CONVINCING).contains(&total).into()
}
