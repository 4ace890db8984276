//! Classes, their members, and the records by which compiled code knows them.
//!
//! A class's id is the offset of its record in the global area, divided by 8.

mod define;
pub mod file;
mod link;
pub mod load;
pub mod path;
pub mod scala;

use std::cell::{Cell, OnceCell};
use std::fmt;

use inlay_jit::Type;
use inlay_jit::ic::Counters;
use inlay_jit::inline::MethodInfo;
use noak::AccessFlags;

pub use self::define::{Definition, Member};
pub use self::link::{Dispatch, Linking, Target};
use crate::code::Body;
use crate::jit::Tier;
use crate::kind::Kind;
use crate::memory::{Ref, peek};
use crate::native::Native;
use crate::translate::ArrayOp;
use crate::vm::{Map, Vm};

/// Offsets in a class's record, which starts with the address of its [`Class`].
pub mod record {
    /// Its `java.lang.Class`, or null.
    pub const MIRROR: u32 = 8;
    /// The id of an array's element class, or zero.
    pub const ELEMENT: u32 = 16;
    /// The offset at which the records of its subclasses hold its id, or else `ZERO`.
    pub const OWN_PLACE: u32 = 20;
    /// The length of the table of secondary supertypes. It runs backwards from the record, and has
    /// zero for other types, and for an interface the offset of a table of method ids.
    pub const SECONDARIES: u32 = 24;
    /// A word that is always zero.
    pub const ZERO: u32 = 28;
    /// The id of the class of its arrays, or zero until there is one.
    pub const ARRAY: u32 = 32;
    /// The base-2 logarithm of the size of an element of those.
    pub const SHIFT: u32 = 36;
    /// The ids of its first superclasses, from `Object` down.
    pub const DISPLAY: u32 = 40;
    pub const DISPLAY_LENGTH: u32 = 8;
    /// A method id for each virtual method.
    pub const VTABLE: u32 = DISPLAY + 4 * DISPLAY_LENGTH;

    pub const fn secondary(index: u32) -> i32 {
        -4 * (index as i32 + 1)
    }
}

/// Where the records of a class's subtypes mention it.
#[derive(Clone, Copy)]
pub enum Place {
    /// At this offset, in the display.
    Display(u32),
    /// At this index of the secondary table. It is an interface, or too deep for the display.
    Secondary(u32),
    /// Nowhere, since arrays are compared by their elements.
    Array(&'static Class),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Loaded,
    Initializing,
    Initialized,
    Failed,
}

/// A method's name and descriptor.
pub type Selector = (&'static str, &'static str);

pub struct Class {
    id: Cell<u32>,
    /// As in a class file, or `int` and the like for a primitive type.
    pub name: &'static str,
    pub flags: AccessFlags,
    /// How a field of this type is held.
    pub kind: Kind,
    pub parent: Option<&'static Class>,
    pub declared_interfaces: Vec<&'static Class>,
    /// Every interface that it has, each after its own superinterfaces.
    pub interfaces: Vec<&'static Class>,
    pub element: Option<&'static Class>,
    pub place: Place,
    /// The size of an instance, and the offsets of the references in it.
    pub size: u32,
    pub references: Vec<u32>,
    /// Where the fields end, which may leave room for a subclass's.
    fields_end: u32,
    pub file: Option<file::ClassFile>,
    pub in_jdk: bool,
    /// Whether the VM made it. Stack traces leave its methods out.
    pub is_spun: bool,
    /// Whether it is a lambda's class or an anonymous one.
    pub is_closure: bool,
    pub state: Cell<State>,
    members: OnceCell<Members>,
    info: OnceCell<Option<scala::Info<'static>>>,
    has_single_abstract: OnceCell<bool>,
    array: OnceCell<&'static Class>,
}

struct Members {
    fields: &'static [Field],
    methods: &'static [Method],
    vtable: Vec<&'static Method>,
    /// The last slot of the vtable with each selector.
    slots: Map<Selector, u32>,
}

pub struct Field {
    pub class: &'static Class,
    pub name: &'static str,
    pub descriptor: &'static str,
    pub flags: AccessFlags,
    pub kind: Kind,
    /// In an instance, or for a static field in the global area.
    pub offset: u32,
    /// The `ConstantValue` attribute.
    constant: Option<file::Attribute>,
}

pub struct Method {
    pub id: u32,
    pub class: &'static Class,
    pub name: &'static str,
    pub descriptor: &'static str,
    pub flags: AccessFlags,
    /// The receiver, if there is one, is the first.
    pub params: Box<[Type]>,
    pub result: Option<Type>,
    /// The `Code` attribute.
    pub code: Option<file::Attribute>,
    pub body: OnceCell<&'static Body>,
    pub info: OnceCell<MethodInfo>,
    pub counters: OnceCell<&'static Counters>,
    /// Rust code that takes the place of any bytecode.
    pub native: Option<Native>,
    /// What takes the place of a call of it in compiled code, beside a native.
    pub array_op: Option<ArrayOp>,
    /// Whether a loaded class overrides it.
    pub overridden: Cell<bool>,
    pub tier: Tier,
}

impl Class {
    pub fn id(&self) -> u32 {
        self.id.get()
    }

    /// The offset of a part of its record in the global area.
    pub fn record(&self, part: u32) -> u32 {
        self.id() * 8 + part
    }

    fn members(&self) -> &Members {
        self.members.get().expect("a class is complete before it is used")
    }

    pub fn fields(&self) -> &'static [Field] {
        self.members().fields
    }

    pub fn methods(&self) -> &'static [Method] {
        self.members().methods
    }

    pub fn is_interface(&self) -> bool {
        self.flags.contains(AccessFlags::INTERFACE)
    }

    pub fn is_concrete(&self) -> bool {
        !self.flags.intersects(AccessFlags::INTERFACE | AccessFlags::ABSTRACT)
    }

    /// Whether it can have no subtype but itself.
    pub fn is_final(&self) -> bool {
        self.element.map_or(self.flags.contains(AccessFlags::FINAL), Class::is_final)
    }

    pub fn element_kind(&self) -> Kind {
        self.element.map_or(Kind::Ref, |element| element.kind)
    }

    pub fn package(&self) -> &'static str {
        self.name.rsplit_once('/').map_or("", |(package, _)| package)
    }

    /// Itself and its superclasses, upwards.
    pub fn ancestry(&'static self) -> impl Iterator<Item = &'static Class> {
        std::iter::successors(Some(self), |class| class.parent)
    }

    /// Its ancestry, and then its interfaces.
    pub fn supertypes(&'static self) -> impl Iterator<Item = &'static Class> {
        self.ancestry().chain(self.interfaces.iter().copied())
    }

    /// What its instances run for a virtual method of a supertype.
    pub fn implementation(&self, method: &Method) -> Option<&'static Method> {
        let Members { slots, vtable, .. } = self.members();
        let slot = slots.get(&method.selector()).filter(|_| method.is_virtual());
        slot.map(|&slot| vtable[slot as usize])
    }

    /// A method that this very class declares.
    pub fn method(&self, selector: (&str, &str)) -> Option<&'static Method> {
        self.methods().iter().find(|method| method.selector() == selector)
    }
}

impl PartialEq for Class {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name.replace('/', "."))
    }
}

impl Field {
    pub fn is_static(&self) -> bool {
        self.flags.contains(AccessFlags::STATIC)
    }
}

impl Method {
    pub fn selector(&self) -> Selector {
        (self.name, self.descriptor)
    }

    pub fn is_static(&self) -> bool {
        self.flags.contains(AccessFlags::STATIC)
    }

    pub fn is_abstract(&self) -> bool {
        self.flags.contains(AccessFlags::ABSTRACT)
    }

    fn is_virtual(&self) -> bool {
        !self.flags.intersects(AccessFlags::STATIC | AccessFlags::PRIVATE) && self.name != "<init>"
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}{}", self.class, self.name, self.descriptor)
    }
}

impl Vm {
    /// The class with an id that the VM gave out.
    #[inline(always)]
    #[expect(unsafe_code)]
    pub fn class(&self, id: u32) -> &'static Class {
        // SAFETY: each record starts with the address of a class that is never freed.
        unsafe { &*(peek(self.globals.at(id * 8), Kind::Long) as *const Class) }
    }

    #[inline(always)]
    pub fn class_of(&self, object: Ref) -> &'static Class {
        self.class(object.class_id())
    }

    /// The entry of `class`'s secondary table, or zero.
    #[inline]
    fn secondary(&self, class: &Class, index: u32) -> u32 {
        if index >= self.globals.word(class.record(record::SECONDARIES)) {
            return 0;
        }
        self.globals.word(class.record(0).wrapping_add_signed(record::secondary(index)))
    }

    pub fn is_subtype(&self, class: &Class, of: &Class) -> bool {
        match of.place {
            Place::Display(offset) => self.globals.word(class.record(offset)) == of.id(),
            Place::Secondary(index) => self.secondary(class, index) != 0,
            Place::Array(of) => class.element.is_some_and(|element| self.is_subtype(element, of)),
        }
    }

    pub fn is_instance(&self, object: Ref, of: &Class) -> bool {
        !object.is_null() && self.is_subtype(self.class_of(object), of)
    }

    /// The method that a call runs for a receiver of this class, if the class has one.
    #[inline]
    pub fn select(&self, target: &Target, class: &Class) -> Option<&'static Method> {
        match target.dispatch {
            Dispatch::Direct => Some(target.method),
            Dispatch::Virtual(slot) => class.members().vtable.get(slot as usize).copied(),
            Dispatch::Interface { secondary, index } => match self.secondary(class, secondary) {
                0 | define::NO_TABLE => None,
                table => Some(self.method(self.globals.word(table + 4 * index))),
            },
        }
    }

    #[inline]
    pub fn method(&self, id: u32) -> &'static Method {
        self.methods.borrow()[id as usize]
    }
}
