//! Null checks and subtype tests, folded where the front end's facts allow.

use inlay_jit::Type::{I32, I64, Ref};
use inlay_jit::front::{Facts, Parse};
use inlay_jit::ic::ClassId;
use inlay_jit::{Address, IntCond, Opcode, Signature, Value};

use super::objects::call_leaf;
use super::{CHECK, Translator, UNPREPARED, context, global};
use crate::class::{Class, Place, record};

/// What is known of null or an instance of `class`.
pub fn facts_of(class: &Class) -> Facts {
    let id = ClassId(class.id());
    Facts { exact: class.is_final().then_some(id), ..Facts::bound(id) }
}

pub fn is_null(p: &mut Parse<'_>, object: Value) -> Value {
    let null = p.b.null();
    if p.facts(object).non_null { p.b.i32(0) } else { p.b.icmp(IntCond::Eq, object, null) }
}

fn guard_null(p: &mut Parse<'_>, object: Value, reason: inlay_jit::Reason) {
    let is_null = is_null(p, object);
    if p.b.constant_of(is_null) != Some(0) {
        p.deopt_if(is_null, reason);
        p.learn(object, Facts::NON_NULL);
    }
}

pub fn check_null(p: &mut Parse<'_>, object: Value) {
    guard_null(p, object, CHECK);
}

/// The class id of an object that is not null.
pub fn class_id(p: &mut Parse<'_>, object: Value) -> Value {
    match p.facts(object).exact {
        Some(class) => p.b.i32(class.0 as i32),
        None => p.b.load(I32, Address::new(object).read_only()),
    }
}

/// A word of the record of the class with this id.
pub fn record_word(p: &mut Parse<'_>, class: Value, offset: u32) -> Value {
    p.b.load(I32, global(offset).index(class, 3).read_only())
}

/// An entry of a class's secondary table, or zero if the table is too short.
pub fn secondary(p: &mut Parse<'_>, class: Value, index: u32) -> Value {
    // Whatever lies before a short table can be read, since records follow the methods' entries.
    let entry = record_word(p, class, record::secondary(index) as u32);
    let length = record_word(p, class, record::SECONDARIES);
    let (is_within, zero) = (p.b.icmp_imm(IntCond::Ugt, length, index.into()), p.b.i32(0));
    p.b.select(is_within, entry, zero)
}

/// 1 if the class with this id is a subtype of `of`. The id zero is a subtype of nothing.
fn is_subtype(p: &mut Parse<'_>, mut class: Value, mut of: &Class) -> Value {
    loop {
        match of.place {
            _ if of.is_final() => return p.b.icmp_imm(IntCond::Eq, class, of.id().into()),
            Place::Display(offset) => {
                let found = record_word(p, class, offset);
                return p.b.icmp_imm(IntCond::Eq, found, of.id().into());
            }
            Place::Secondary(index) => {
                let entry = secondary(p, class, index);
                return p.b.icmp_imm(IntCond::Ne, entry, 0);
            }
            Place::Array(element) => {
                (class, of) = (record_word(p, class, record::ELEMENT), element)
            }
        }
    }
}

/// Gives `if_null` for null, and otherwise what `test` does.
fn unless_null(
    p: &mut Parse<'_>,
    object: Value,
    if_null: bool,
    test: impl FnOnce(&mut Parse<'_>) -> Value,
) -> Value {
    let (is_null, if_null) = (is_null(p, object), p.b.i32(if_null.into()));
    if p.b.constant_of(is_null) == Some(0) {
        return test(p);
    }
    let (result, done) = (p.b.var(I32), p.b.label());
    p.b.set(result, if_null);
    p.b.branch_if(is_null, done);
    let tested = test(p);
    p.b.set(result, tested);
    p.b.bind(done);
    p.b.get(result)
}

impl Translator<'_> {
    /// Whether an object with these facts is an instance of `class`, if it is not null.
    fn known_test(&self, facts: Facts, class: &Class) -> Option<bool> {
        let suits = |known: ClassId| self.0.is_subtype(self.0.class(known.0), class);
        let is_implied = class.parent.is_none() || facts.bound.is_some_and(suits);
        facts.exact.map(suits).or(is_implied.then_some(true))
    }

    /// `instanceof`, or with `if_null` the test of a cast. Only null needs no linked class.
    pub(super) fn type_test(
        &self,
        p: &mut Parse<'_>,
        object: Value,
        class: Option<&Class>,
        saw_null: bool,
        if_null: bool,
    ) -> Value {
        let Some(class) = class else {
            let is_null = is_null(p, object);
            let is_object = p.b.icmp_imm(IntCond::Eq, is_null, 0);
            p.deopt_if(is_object, UNPREPARED);
            return p.b.i32(if_null.into());
        };
        let known = self.known_test(p.facts(object), class);
        if known == Some(if_null) {
            return p.b.i32(if_null.into());
        }
        if !saw_null && p.profile().is_some() {
            guard_null(p, object, UNPREPARED);
        }
        unless_null(p, object, if_null, |p| match known {
            Some(known) => p.b.i32(known.into()),
            None => {
                let id = class_id(p, object);
                is_subtype(p, id, class)
            }
        })
    }

    /// Checks that an array of references may hold `value`.
    pub(super) fn check_store(&self, p: &mut Parse<'_>, array: Value, value: Value) {
        let wanted = p.facts(array).exact.and_then(|class| self.0.class(class.0).element);
        let passes = if wanted.is_some() {
            self.type_test(p, value, wanted, true, true)
        } else {
            unless_null(p, value, true, |p| {
                let (array_class, class) = (class_id(p, array), class_id(p, value));
                let wanted = record_word(p, array_class, record::ELEMENT);
                let (passes, slow, done) = (p.b.var(I32), p.b.label(), p.b.label());
                let yes = p.b.i32(1);
                p.b.set(passes, yes);
                let is_same = p.b.icmp(IntCond::Eq, class, wanted);
                p.b.branch_if(is_same, done);
                let place = record_word(p, wanted, record::OWN_PLACE);
                let place = p.b.binary_imm(Opcode::UShr, place, 2);
                let record = p.b.add(class, class);
                let word = p.b.add(record, place);
                let found = p.b.load(I32, global(0).index(word, 2).read_only());
                let is_superclass = p.b.icmp(IntCond::Eq, found, wanted);
                p.b.set_cold(slow);
                p.b.branch(is_superclass, done, slow);
                p.b.bind(slow);
                let (vm, signature) =
                    (p.b.load(I64, context!(vm)), Signature::c(&[I64, Ref, Ref], &[I32]));
                let answer =
                    call_leaf(p, context!(can_store), signature, &[vm, array, value], None);
                p.b.set(passes, answer);
                p.b.bind(done);
                p.b.get(passes)
            })
        };
        let fails = p.b.icmp_imm(IntCond::Eq, passes, 0);
        p.deopt_if(fails, CHECK);
    }
}
