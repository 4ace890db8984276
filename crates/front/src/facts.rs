//! Type facts: what is known of the object in a value.
//!
//! A fact holds wherever the place at which it was learnt dominates, so one learnt after a guard ends
//! with the guard's reach. Inlining passes values on unchanged, so facts follow arguments and results
//! by themselves. A merged value has whatever all of its sources agree on.

use inlay_base::{Id, IdVec, OutOfMemory, Vec, Work, id};
use inlay_ic::ClassId;
use inlay_ir::{Block, Value};
use inlay_opt::Builder;

use crate::Parse;

/// How many merged values one question may look through.
const MAX_MERGES: usize = 32;
/// It does not look through one with more sources than this.
const MAX_SOURCES: usize = 256;

/// What is known of a value. The VM gives the classes and the constant their meaning.
///
/// No store or call ends a fact, so it must be true for as long as the value lasts. A hidden class that
/// can change is not one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    /// Its class, unless it is null. Virtual calls on it bind with no test.
    pub exact: Option<ClassId>,
    /// A class that its own is, or is derived from, unless it is null.
    pub bound: Option<ClassId>,
    /// Whether it cannot be null.
    pub non_null: bool,
    /// The VM's handle for the very object.
    pub constant: Option<u64>,
}

impl Facts {
    /// Only that it is not null.
    pub const NON_NULL: Self = Self { exact: None, bound: None, non_null: true, constant: None };

    /// An object of exactly this class.
    pub const fn exact(class: ClassId) -> Self {
        Self { exact: Some(class), bound: Some(class), ..Self::NON_NULL }
    }

    /// Null, or an object of this class or one derived from it.
    pub const fn bound(class: ClassId) -> Self {
        Self { bound: Some(class), non_null: false, ..Self::NON_NULL }
    }

    /// What either says of one value. Where both speak, `self` is taken to know better.
    fn or(self, other: Self) -> Self {
        Self {
            exact: self.exact.or(other.exact),
            bound: self.bound.or(other.bound),
            non_null: self.non_null || other.non_null,
            constant: self.constant.or(other.constant),
        }
    }

    /// What is true of both of two values.
    fn shared(self, other: Self) -> Self {
        Self {
            exact: self.exact.filter(|_| self.exact == other.exact),
            bound: self.bound.filter(|_| self.bound == other.bound),
            non_null: self.non_null && other.non_null,
            constant: self.constant.filter(|_| self.constant == other.constant),
        }
    }
}

id! {
    /// A fact, in the order in which they were learnt.
    pub struct Fact = "fact";
}

#[derive(Clone, Copy)]
struct FactData {
    facts: Facts,
    block: Block,
    /// The one before it about the same value.
    earlier: Fact,
}

#[derive(Default)]
pub(crate) struct FactTable {
    facts: IdVec<Fact, FactData>,
    /// By value, as far as the last that has any.
    newest: Vec<Fact>,
    /// The sources that a question has yet to look at, each with what its merges are known to be.
    sources: Vec<(Block, Value, Facts)>,
    seen: Vec<(Value, Facts)>,
}

impl FactTable {
    pub fn clear(&mut self) {
        self.facts.clear();
        self.newest.clear();
    }

    pub fn now(&self) -> Fact {
        self.facts.next_id()
    }

    /// What was learnt of `value` itself, before `before`, in `block` or one that dominates it.
    fn learnt(&self, b: &Builder, value: Value, block: Block, before: Fact) -> Facts {
        let mut known = Facts::default();
        let mut fact = self.newest.get(value.index()).copied().unwrap_or_default();
        // A value that many branches each learn about must not make every question slow.
        for _ in 0..MAX_MERGES {
            let Some(data) = self.facts.lookup(fact) else { break };
            if fact < before && (data.block == block || b.dominates(data.block, block)) {
                known = known.or(data.facts);
            }
            fact = data.earlier;
        }
        known
    }

    /// What was known of `value` at a point in `block`, and what its sources are now known to share.
    /// Going round a loop and meeting the same merge again adds nothing, so it is skipped.
    pub fn ask(
        &mut self,
        b: &mut Builder,
        value: Value,
        block: Block,
        before: Fact,
        work: &mut Work,
    ) -> Result<Facts, OutOfMemory> {
        if b.settled(value) == value && b.sources(value).is_none() {
            return Ok(self.learnt(b, value, block, before));
        }
        self.seen.clear();
        self.sources.clear();
        let mut shared: Option<Facts> = None;
        let mut next = Some((block, value, Facts::default(), before));
        while let Some((block, written, around, before)) = next {
            let value = b.settled(written);
            let mut known = around.or(self.learnt(b, written, block, before));
            if value != written {
                known = known.or(self.learnt(b, value, block, before));
            }
            let is_new = !self
                .seen
                .iter()
                .any(|&(seen, given)| seen == value && given.shared(known) == given);
            let sources = b
                .sources(value)
                .filter(|it| it.size_hint().1.is_some_and(|count| count <= MAX_SOURCES));
            match sources.filter(|_| self.seen.len() < MAX_MERGES) {
                _ if !is_new => {}
                Some(sources) if known.exact.is_none() || !known.non_null => {
                    self.seen.push((value, known))?;
                    let sources = sources.inspect(|_| work.add(1));
                    self.sources.extend(sources.map(|(block, source)| (block, source, known)))?;
                }
                _ => shared = Some(shared.map_or(known, |shared| shared.shared(known))),
            }
            let is_settled = shared == Some(Facts::default());
            next = self
                .sources
                .pop()
                .filter(|_| !is_settled)
                .map(|(block, source, around)| (block, source, around, Fact::NONE));
        }
        Ok(shared.unwrap_or_default())
    }
}

impl Parse<'_> {
    /// What is known of `value` here.
    pub fn facts(&mut self, value: Value) -> Facts {
        let Some(block) = self.b.current_block() else { return Facts::default() };
        let known = self.s.facts.ask(self.b, value, block, Fact::NONE, &mut self.work);
        self.note(known).unwrap_or_default()
    }

    /// Notes what is true of `value` from here on, such as after an allocation or a test.
    pub fn learn(&mut self, value: Value, facts: Facts) {
        let Some((block, _)) = self.b.current_block().zip(self.b.type_of(value)) else { return };
        let table = &mut self.s.facts;
        let len = table.newest.len().max(value.index() + 1);
        let added = table.newest.resize(len, Fact::NONE).and_then(|()| {
            let earlier = table.newest[value.index()];
            let fact = table.facts.add(FactData { facts, block, earlier })?;
            table.newest[value.index()] = fact;
            Ok(())
        });
        self.note(added);
    }
}
