//! The Java objects that the VM itself makes and reads: strings and mirrors.

use crate::class::{Class, Field, Method, record};
use crate::error::{Result, raise};
use crate::kind::Kind;
use crate::memory::{Ref, peek, poke};
use crate::vm::Vm;

/// The field that the VM adds to `java.lang.Class`.
pub const CLASS_ID: &str = "<id>";
/// `String.coder` for two bytes to a character.
const UTF16: u64 = 1;

impl Class {
    /// A field that the VM knows this class of the JDK to have.
    pub fn field(&'static self, name: &str) -> &'static Field {
        let field = self.ancestry().flat_map(Class::fields).filter(|it| it.name == name).last();
        field.unwrap_or_else(|| panic!("{self} of JDK 17 has a field {name}"))
    }
}

impl Vm {
    pub fn get(&self, object: Ref, name: &str) -> u64 {
        let field = self.class_of(object).field(name);
        peek(object.at(field.offset), field.kind)
    }

    pub fn set(&self, object: Ref, name: &str, bits: u64) {
        let field = self.class_of(object).field(name);
        poke(object.at(field.offset), field.kind, bits);
    }

    /// Initialises a class, and finds a method that it has.
    pub fn find_method(
        &self,
        class: &str,
        name: &str,
        descriptor: &str,
    ) -> Result<&'static Method> {
        let class = self.load(class)?;
        self.initialize(class)?;
        let method = class.ancestry().find_map(|class| class.method((name, descriptor)));
        method.ok_or_else(|| raise("java/lang/NoSuchMethodError", format!("{class}.{name}")))
    }

    /// A new object, made by the constructor that takes these references.
    pub fn construct(&self, class: &str, descriptor: &str, args: &[Ref]) -> Result<Ref> {
        let args: Vec<_> = args.iter().map(|&arg| self.heap.hold(arg)).collect();
        let constructor = self.find_method(class, "<init>", descriptor)?;
        let object = self.heap.hold(self.new_object(self.load(class)?)?);
        let all: Vec<_> = [&object].into_iter().chain(&args).map(|held| held.get().0).collect();
        self.call(constructor, &all)?;
        Ok(object.get())
    }

    /// An array of the objects that `make` gives for each of `items`.
    pub fn array<T>(
        &self,
        class: &str,
        items: &[T],
        make: impl Fn(&T) -> Result<Ref>,
    ) -> Result<Ref> {
        let array = self.heap.hold(self.new_array(self.load(class)?, items.len() as i32)?);
        for (index, item) in items.iter().enumerate() {
            let element = make(item)?;
            poke(array.get().element(Kind::Ref, index), Kind::Ref, element.0);
        }
        Ok(array.get())
    }

    pub fn byte_array(&self, bytes: &[u8]) -> Result<Ref> {
        let array = self.new_array(self.load("[B")?, bytes.len() as i32)?;
        array.bytes().copy_from_slice(bytes);
        Ok(array)
    }

    pub fn string(&self, text: &str) -> Result<Ref> {
        self.string_of_units(&text.encode_utf16().collect::<Vec<_>>())
    }

    fn string_of_units(&self, units: &[u16]) -> Result<Ref> {
        let is_wide = units.iter().any(|&unit| unit > 0xff);
        let bytes =
            units.iter().flat_map(|it| it.to_le_bytes().into_iter().take(1 << u8::from(is_wide)));
        let length = (units.len() << u8::from(is_wide)) as i32;
        let value = self.heap.hold(self.new_array(self.load("[B")?, length)?);
        value.get().bytes().iter_mut().zip(bytes).for_each(|(to, byte)| *to = byte);
        let string = self.new_object(self.load("java/lang/String")?)?;
        self.set(string, "value", value.get().0);
        self.set(string, "coder", if is_wide { UTF16 } else { 0 });
        Ok(string)
    }

    pub fn units(&self, string: Ref) -> Result<Vec<u16>> {
        let bytes = &*Ref(self.get(string.non_null()?, "value")).bytes();
        Ok(match self.get(string, "coder") {
            UTF16 => bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect(),
            _ => bytes.iter().map(|&byte| byte.into()).collect(),
        })
    }

    pub fn text(&self, string: Ref) -> Result<String> {
        Ok(String::from_utf16_lossy(&self.units(string)?))
    }

    /// The global that holds the interned string with this content, if there is one.
    pub fn interned(&self, units: &[u16]) -> Option<u32> {
        self.strings.borrow().get(units).copied()
    }

    pub fn intern(&self, units: &[u16]) -> Result<u32> {
        self.interned(units).map_or_else(|| self.add_interned(self.string_of_units(units)?), Ok)
    }

    pub fn add_interned(&self, string: Ref) -> Result<u32> {
        let root = self.new_root()?;
        self.set_root(root, string);
        self.strings.borrow_mut().insert(self.units(string)?, root);
        Ok(root)
    }

    /// The `java.lang.Class` of a class, or null if nothing has needed it.
    #[inline]
    pub fn existing_mirror(&self, class: &Class) -> Ref {
        self.root(class.record(record::MIRROR))
    }

    pub fn mirror(&self, class: &Class) -> Result<Ref> {
        if self.existing_mirror(class).is_null() {
            class.element.map(|element| self.mirror(element)).transpose()?;
            let mirror = self.new_object(self.load("java/lang/Class")?)?;
            let component = class.element.map_or(Ref::NULL, |it| self.existing_mirror(it));
            self.set(mirror, "componentType", component.0);
            self.set(mirror, CLASS_ID, class.id().into());
            self.set_root(class.record(record::MIRROR), mirror);
        }
        Ok(self.existing_mirror(class))
    }

    /// The class that a `java.lang.Class` stands for.
    pub fn mirrored(&self, mirror: Ref) -> &'static Class {
        let id = self.class_of(mirror).fields().last().expect("the VM has added a field");
        self.class(peek(mirror.at(id.offset), Kind::Int) as u32)
    }
}
