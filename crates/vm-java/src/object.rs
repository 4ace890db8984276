//! The Java objects that the VM itself makes and reads: strings, mirrors and exceptions.

use crate::class::{Class, Field, Method, record};
use crate::error::{Abrupt, Error, Result, raise};
use crate::heap::HEAP_SPACE;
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

    pub fn throw(&self, exception: Ref) -> Box<Abrupt> {
        self.context().exception.set(exception);
        Box::new(Abrupt::Thrown)
    }

    /// The exception that ended something, unless no handler may run.
    #[cold]
    pub fn catch(&self, abrupt: Box<Abrupt>) -> Result<Ref> {
        match *abrupt {
            Abrupt::Thrown => Ok(self.context().exception.take()),
            Abrupt::Raise { class, message } => self.make_exception(class, message.as_deref()),
            Abrupt::Unsupported(feature) => {
                let callers = self.trace(16).into_iter().map(|(it, _)| format!("\n\tat {it}"));
                let message = format!("unsupported: {feature}{}", callers.collect::<String>());
                Err(Box::new(Abrupt::Stop(Error::Stopped(message))))
            }
            Abrupt::Stop(_) | Abrupt::Exit(_) => Err(abrupt),
        }
    }

    fn make_exception(&self, class: &'static str, message: Option<&str>) -> Result<Ref> {
        let spare = self.out_of_memory.get();
        if message == Some(HEAP_SPACE) && spare != 0 {
            return Ok(self.root(spare));
        }
        // Before the VM has started, or deep in making another, failing would only repeat.
        let nesting = self.raising.replace(self.raising.get() + 1);
        let made = (nesting < 4 && self.thread.get() != 0).then(|| {
            let made = self.with_reserve(|| match message {
                Some(text) => self.construct(class, "(Ljava/lang/String;)V", &[self.string(text)?]),
                None => self.construct(class, "()V", &[]),
            });
            made.or_else(|abrupt| self.catch(abrupt))
        });
        self.raising.set(nesting);
        made.unwrap_or_else(|| {
            let abrupt = Abrupt::Raise { class, message: message.map(String::from) };
            Err(Box::new(Abrupt::Stop(self.describe(abrupt))))
        })
    }

    /// Says what went wrong, without running any Java code.
    pub fn describe(&self, abrupt: Abrupt) -> Error {
        let (class, message) = match abrupt {
            Abrupt::Thrown => {
                let exception = self.context().exception.take();
                let message = self.text(Ref(self.get(exception, "detailMessage")));
                (self.class_of(exception).name, message.ok())
            }
            Abrupt::Raise { class, message } => (class, message),
            Abrupt::Unsupported(feature) => ("unsupported", Some(feature)),
            Abrupt::Exit(status) => ("exit", Some(status.to_string())),
            Abrupt::Stop(error) => return error,
        };
        let message = message.map_or(String::new(), |message| format!(": {message}"));
        Error::Stopped(class.replace('/', ".") + &message)
    }
}
