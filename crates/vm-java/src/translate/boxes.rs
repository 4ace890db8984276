//! `Integer.valueOf` and its like, as one allocation that scalar replacement can drop.

use inlay_jit::Type::{I32, Ref};
use inlay_jit::front::{Facts, Parse};
use inlay_jit::ic::ClassId;
use inlay_jit::{Address, IntCond, Opcode, Rebuilt, Value};

use super::objects::{bump, elements_alias, field, store};
use super::{Translator, VM_STATE};
use crate::class::{Class, Field, Method, State};
use crate::kind::Kind;
use crate::memory::{ELEMENTS, peek};
use crate::vm::Vm;

/// Each class of box, the class that holds its cache, and the least number in that.
const CACHES: [(&str, &str, i64); 4] = [
    ("java/lang/Integer", "java/lang/Integer$IntegerCache", -128),
    ("java/lang/Long", "java/lang/Long$LongCache", -128),
    ("java/lang/Short", "java/lang/Short$ShortCache", -128),
    ("java/lang/Character", "java/lang/Character$CharacterCache", 0),
];

/// The boxes that `valueOf` shares.
pub struct Cache {
    /// The static field that has their array.
    root: u32,
    least: i64,
    value: &'static Field,
}

impl Cache {
    /// The shared box that `object` stands for, if there is one.
    pub fn holds(&self, vm: &Vm, object: &Rebuilt<'_>) -> Option<u64> {
        let number = self.value.kind.ty().signed(object.field(self.value.offset as i32));
        let index = i32::try_from(number.checked_sub(self.least)?).ok()?;
        let array = vm.root(self.root);
        let index = usize::try_from(index).ok().filter(|&index| index < array.length())?;
        Some(peek(array.element(Kind::Ref, index), Kind::Ref))
    }
}

impl Method {
    pub(super) fn is_boxing(&self) -> bool {
        self.name == "valueOf"
            && self.params[..] != [Ref]
            && self.params.len() == 1
            && CACHES.iter().any(|cache| cache.0 == self.class.name)
    }
}

impl Vm {
    /// The cache of a class of box, once that has been filled.
    pub fn cache_of(&self, class: &'static Class) -> Option<Cache> {
        let &(_, holder, least) = CACHES.iter().find(|cache| cache.0 == class.name)?;
        let holder = self.loaded(holder).filter(|it| it.state.get() == State::Initialized)?;
        Some(Cache { root: holder.field("cache").offset, least, value: class.field("value") })
    }
}

impl Translator<'_> {
    /// Replaces a call of `valueOf`, or else writes nothing and returns `None`.
    pub(super) fn boxing(
        &self,
        p: &mut Parse<'_>,
        class: &'static Class,
        number: Value,
    ) -> Option<()> {
        let cache = self.0.cache_of(class)?;
        let (object, fresh, done) = (p.b.var(Ref), p.b.label(), p.b.label());
        p.b.allocating();
        let index = p.b.binary_imm(Opcode::Sub, number, cache.least);
        let length = self.0.root(cache.root).length() as u64;
        let length = p.b.constant(cache.value.kind.ty(), length);
        let is_rare = p.b.icmp(IntCond::Uge, index, length);
        p.b.branch_if(is_rare, fresh);
        let index = self.confined(p, index, length);
        let array = Address::new(self.constant_object(p, cache.root)).offset(ELEMENTS as i32);
        let shared = p.b.load(Ref, array.index(index, 3).alias(elements_alias(Kind::Ref)));
        p.b.set(object, shared);
        p.b.jump(done);
        p.b.bind(fresh);
        let (id, size) = (p.b.constant(I32, class.id().into()), p.b.i64(class.size.into()));
        let taken = bump(p, id, size, id);
        p.b.set(object, taken);
        p.b.bind(done);

        let object = p.b.get(object);
        let object = p.b.boxed(object, 1 << 32 | u64::from(class.id()));
        p.b.store(id, Address::new(object).alias(VM_STATE));
        store(p, cache.value.kind, number, field(object, cache.value));
        p.learn(object, Facts::exact(ClassId(class.id())));
        p.push(object);
        Some(())
    }
}
