//! IR for recording a profile and for dispatch.
//!
//! The front end uses these itself. They take a plain [`Builder`], so a VM with a translator of its
//! own can use them too. Each builds an address into the code, so what it is given must outlive that
//! code, in the process that compiled it.

use core::sync::atomic::AtomicU32;

use inlay_ic::{Counter, Counters, DispatchCache, DispatchEntry, InlineCache, SiteKind};
use inlay_inline::{Variant, Variants};
use inlay_ir::Type::{I32, I64};
use inlay_ir::{AliasClass, IntCond, Opcode, Signature, Value};
use inlay_opt::{Address, Builder, CallOptions, Label};

/// The alias class of counters and dispatch caches. A VM's own classes should differ from it.
pub const PROFILE_DATA: AliasClass = AliasClass(u16::MAX - 1);

fn field(object: Value, offset: usize) -> Address {
    Address::new(object).offset(offset as i32).alias(PROFILE_DATA)
}

fn address_of(b: &mut Builder, counter: &Counter) -> Value {
    b.constant(I64, counter.address() as u64)
}

/// Adds one, and stays at the largest count rather than wrap.
fn increment(b: &mut Builder, counter: Address) {
    let old = b.load(I32, counter);
    let has_room = b.icmp_imm(IntCond::Ne, old, -1);
    let new = b.add(old, has_room);
    b.store(new, counter);
}

/// Takes one from `fuse`, and gives a condition that holds if that leaves zero or `condition` holds.
pub(crate) fn burn(b: &mut Builder, fuse: &AtomicU32, condition: Value) -> Value {
    let fuse = field(b.constant(I64, fuse.as_ptr().expose_provenance() as u64), 0);
    let old = b.load(I32, fuse);
    let new = b.binary_imm(Opcode::Sub, old, 1);
    b.store(new, fuse);
    let (is_spent, holds) =
        (b.icmp_imm(IntCond::Eq, new, 0), b.icmp_imm(IntCond::Ne, condition, 0));
    b.or(is_spent, holds)
}

/// Counts an entry of the method.
pub fn record_entry(b: &mut Builder, counters: &Counters) {
    let counter = address_of(b, counters.entry_counter());
    increment(b, field(counter, 0));
}

/// Counts the call with a fixed target at `pos`. Like the others, it does nothing if the method has
/// no such site.
pub fn record_call(b: &mut Builder, counters: &Counters, pos: u32) {
    if let Some(counter) =
        counters.find(pos, SiteKind::Call).and_then(|site| counters.call_counter(site))
    {
        let counter = address_of(b, counter);
        increment(b, field(counter, 0));
    }
}

/// Counts the branch at `pos`, as taken if `condition` is not zero.
pub fn record_branch(b: &mut Builder, counters: &Counters, pos: u32, condition: Value) {
    let side = |taken| counters.branch_counter(counters.find(pos, SiteKind::Branch)?, taken);
    if let Some((taken, passed)) = side(true).zip(side(false)) {
        let (taken, passed) = (address_of(b, taken), address_of(b, passed));
        let counter = b.select(condition, taken, passed);
        increment(b, field(counter, 0));
    }
}

/// Counts the case that the unsigned `i32` in `index` picks at the switch at `pos`.
pub fn record_case(b: &mut Builder, counters: &Counters, pos: u32, index: Value) {
    let Some(cases @ [first, ..]) =
        counters.find(pos, SiteKind::Switch).map(|site| counters.switch_counters(site))
    else {
        return;
    };
    let default = b.constant(I32, cases.len() as u64 - 1);
    let is_case = b.icmp(IntCond::Ult, index, default);
    let (index, first) = (b.select(is_case, index, default), address_of(b, first));
    increment(b, field(first, 0).index(index, size_of::<Counter>().ilog2() as u8));
}

/// The cache of the virtual or indirect call at `pos`.
pub fn cache_at(counters: &Counters, pos: u32) -> Option<&InlineCache> {
    counters.cache(
        counters.find(pos, SiteKind::Virtual).or_else(|| counters.find(pos, SiteKind::Indirect))?,
    )
}

/// Counts the class or target in the `i32` `key`, which is never [`Key::MISSING`](inlay_ic::Key).
pub fn record_key(b: &mut Builder, cache: &InlineCache, key: Value) {
    let (other, done) = (b.label(), b.label());
    let cache = b.constant(I64, cache.address() as u64);
    let first = b.load(I32, field(cache, InlineCache::FIRST_KEY_OFFSET));
    let differs = b.icmp(IntCond::Ne, key, first);
    b.branch_if(differs, other);
    increment(b, field(cache, InlineCache::FIRST_COUNT_OFFSET));
    b.jump(done);
    b.bind(other);
    let record = b.constant(I64, InlineCache::record_extern as *const () as u64);
    let options = CallOptions { writes: Some(PROFILE_DATA), ..CallOptions::default() };
    b.call_with(record, Signature::c(&[I64, I32], &[]), &[cache, key], options);
    b.bind(done);
}

/// The address of the code for the `i32` `class`: from `cache` if that holds the class, and else
/// from the cold code that `miss` writes, which usually calls the VM to look it up and fill the cache.
/// `builder` gives the builder that `context` holds.
pub fn dispatch<C>(
    context: &mut C,
    builder: impl Fn(&mut C) -> &mut Builder,
    cache: &DispatchCache<'_>,
    class: Value,
    miss: impl FnOnce(&mut C) -> Value,
) -> Value {
    let b = builder(context);
    let (target, missed, done) = (b.var(I64), b.label(), b.label());
    let cache = b.constant(I64, cache.address() as u64);
    // One load yields the class and its target together, whoever else fills the cache.
    let entry = b.load(I64, field(cache, DispatchCache::ENTRY_OFFSET));
    let cached = b.load(I32, field(entry, DispatchEntry::CLASS_OFFSET));
    let differs = b.icmp(IntCond::Ne, class, cached);
    b.set_cold(missed);
    b.branch_if(differs, missed);
    let found = b.load(I64, field(entry, DispatchEntry::TARGET_OFFSET));
    b.set(target, found);
    b.jump(done);
    b.bind(missed);
    let looked_up = miss(context);
    let b = builder(context);
    b.set(target, looked_up);
    b.bind(done);
    b.get(target)
}

/// 1 if the `i32` `key` is one of a variant's, else 0.
pub fn matches(b: &mut Builder, variant: &Variant, key: Value) -> Value {
    let mut any = b.i32(0);
    for &(first, last) in variant.ranges() {
        let within = if first == last {
            b.icmp_imm(IntCond::Eq, key, first.into())
        } else {
            let offset = b.binary_imm(Opcode::Sub, key, first.into());
            b.icmp_imm(IntCond::Ule, offset, (last - first).into())
        };
        any = b.or(any, within);
    }
    any
}

/// Branches on `hit`, the test for variant number `index`, with the profile's weights. It carries on
/// if that holds, and gives the label to bind for the rest.
pub fn branch_on_variant(b: &mut Builder, variants: &Variants, index: usize, hit: Value) -> Label {
    let mut counts = variants.iter().skip(index).map(Variant::count);
    let own = counts.next().unwrap_or(0).max(1);
    let [own, rest] = weights([own, counts.fold(variants.others, u64::saturating_add)]);
    let (found, missed) = (b.label(), b.label());
    b.branch_weighted(hit, (found, own), (missed, rest));
    b.bind(found);
    missed
}

/// The counts of a branch's two sides as weights.
pub fn weights(counts: [u64; 2]) -> [u32; 2] {
    counts.map(|count| weight(count, counts[0].max(counts[1])))
}

/// A count as a weight, among others of which none is above `most`. Only zero gives zero.
pub fn weight(count: u64, most: u64) -> u32 {
    const BITS: u32 = 24;
    count.min(most).div_ceil(1 << (u64::BITS - most.leading_zeros()).saturating_sub(BITS)) as u32
}
