//! Makes a class from its parts: lays out its fields, and builds its tables and its record.

use std::cell::{Cell, OnceCell};
use std::cmp::Reverse;

use inlay_jit::Type;
use noak::AccessFlags;

use super::file::{self, Attribute, ClassFile};
use super::{Class, Field, Members, Method, Place, Selector, State, record};
use crate::error::{Result, raise};
use crate::kind::Kind;
use crate::memory::{FIELDS, MAX_METHODS, poke};
use crate::native;
use crate::translate::ArrayOp;
use crate::vm::{Map, Vm, leak};

/// The entry for a secondary supertype whose methods cannot be called through this class.
pub const NO_TABLE: u32 = 1;

pub struct Member {
    pub name: &'static str,
    pub descriptor: &'static str,
    pub flags: AccessFlags,
    /// A field's constant, or a method's code.
    pub attribute: Option<Attribute>,
}

impl Member {
    pub fn new(name: &'static str, descriptor: &'static str, flags: AccessFlags) -> Self {
        Self { name, descriptor, flags, attribute: None }
    }
}

pub struct Definition {
    pub name: &'static str,
    pub flags: AccessFlags,
    pub kind: Kind,
    pub parent: Option<&'static Class>,
    pub interfaces: Vec<&'static Class>,
    pub element: Option<&'static Class>,
    pub fields: Vec<Member>,
    pub methods: Vec<Member>,
    pub file: Option<ClassFile>,
    pub in_jdk: bool,
    pub is_closure: bool,
}

impl Definition {
    /// A final class with no members.
    pub fn new(name: &'static str, parent: Option<&'static Class>) -> Self {
        Self {
            name,
            flags: AccessFlags::PUBLIC | AccessFlags::FINAL,
            kind: Kind::Ref,
            parent,
            interfaces: Vec::new(),
            element: None,
            fields: Vec::new(),
            methods: Vec::new(),
            file: None,
            in_jdk: true,
            is_closure: false,
        }
    }
}

impl Vm {
    pub fn define(&self, mut definition: Definition) -> Result<&'static Class> {
        let (parent, fields) = (definition.parent, std::mem::take(&mut definition.fields));
        let mut references = parent.map_or(Vec::new(), |parent| parent.references.clone());
        let mut fields_end = parent.map_or(FIELDS, |parent| parent.fields_end);
        let offsets = self.lay_out(&fields, &mut fields_end, &mut references)?;

        let mut interfaces = parent.map_or(Vec::new(), |parent| parent.interfaces.clone());
        for declared in &definition.interfaces {
            for interface in declared.interfaces.iter().chain([declared]) {
                if !interfaces.contains(interface) {
                    interfaces.push(interface);
                }
            }
        }
        let depth = parent.map_or(0, |parent| parent.ancestry().count() as u32);
        let place = if let Some(element) = definition.element {
            Place::Array(element)
        } else if depth < record::DISPLAY_LENGTH
            && !definition.flags.contains(AccessFlags::INTERFACE)
        {
            Place::Display(record::DISPLAY + 4 * depth)
        } else {
            Place::Secondary(self.secondaries.replace(self.secondaries.get() + 1))
        };
        let has_file = definition.file.is_some();
        let class = leak(Class {
            id: Cell::new(0),
            name: definition.name,
            flags: definition.flags,
            kind: definition.kind,
            parent,
            declared_interfaces: definition.interfaces,
            interfaces,
            element: definition.element,
            place,
            size: fields_end.next_multiple_of(8),
            references,
            fields_end,
            file: definition.file,
            in_jdk: definition.in_jdk,
            is_spun: !has_file,
            is_closure: definition.is_closure,
            state: Cell::new(if has_file { State::Loaded } else { State::Initialized }),
            members: OnceCell::new(),
            info: OnceCell::new(),
            has_single_abstract: OnceCell::new(),
            array: OnceCell::new(),
        });

        let fields = fields.into_iter().zip(offsets).map(|(member, offset)| {
            let Member { name, descriptor, flags, attribute: constant } = member;
            Field { class, name, descriptor, flags, kind: Kind::of(descriptor), offset, constant }
        });
        let fields = Box::leak(fields.collect());
        let methods = self.declare(class, definition.methods)?;
        let (vtable, slots) = self.build_vtable(class, methods)?;
        class.members.get_or_init(|| Members { fields, methods, vtable, slots });
        self.check_traits(class)?;
        self.write_record(class)?;
        self.classes.borrow_mut().push(class);
        Ok(class)
    }

    /// Gives each field its offset, the widest first.
    fn lay_out(&self, fields: &[Member], end: &mut u32, refs: &mut Vec<u32>) -> Result<Vec<u32>> {
        let size = |index: usize| 1 << Kind::of(fields[index].descriptor).shift();
        let mut order: Vec<_> = (0..fields.len()).collect();
        order.sort_by_key(|&index| Reverse(size(index)));
        let mut offsets = vec![0; fields.len()];
        for index in order {
            let (size, is_ref) = (size(index), Kind::of(fields[index].descriptor) == Kind::Ref);
            offsets[index] = if !fields[index].flags.contains(AccessFlags::STATIC) {
                let offset = end.next_multiple_of(size);
                *end = offset + size;
                refs.extend(is_ref.then_some(offset));
                offset
            } else if is_ref {
                self.new_root()?
            } else {
                self.globals.allocate(size as usize, size)?
            };
        }
        Ok(offsets)
    }

    fn declare(&self, class: &'static Class, members: Vec<Member>) -> Result<&'static [Method]> {
        let first = self.methods.borrow().len() as u32;
        if first + members.len() as u32 > MAX_METHODS {
            return Err(raise("java/lang/OutOfMemoryError", "Metaspace"));
        }
        let natives = class.in_jdk.then(|| native::of_class(class.name)).flatten();
        let methods = members.into_iter().zip(first..).map(|(member, id)| {
            let Member { name, descriptor, flags, attribute: code } = member;
            let prototype = file::prototype(descriptor).map_err(|damage| damage.at(class))?;
            let receiver = (!flags.contains(AccessFlags::STATIC)).then_some(Type::Ref);
            let ty = |descriptor: &str| Kind::of(descriptor).ty();
            Ok(Method {
                id,
                class,
                name,
                descriptor,
                flags,
                params: receiver.into_iter().chain(prototype.params.into_iter().map(ty)).collect(),
                result: prototype.result.map(ty),
                code,
                body: OnceCell::new(),
                info: OnceCell::new(),
                counters: OnceCell::new(),
                native: natives.and_then(|find| find(name, descriptor)),
                array_op: class.in_jdk.then(|| ArrayOp::of(class.name, name, descriptor)).flatten(),
                overridden: Cell::new(false),
                tier: Default::default(),
            })
        });
        let methods = &*Box::leak(methods.collect::<Result<Box<_>>>()?);
        self.methods.borrow_mut().extend(methods);
        methods.iter().try_for_each(|method| self.add_entry(method))?;
        Ok(methods)
    }

    fn build_vtable(
        &self,
        class: &'static Class,
        methods: &'static [Method],
    ) -> Result<(Vec<&'static Method>, Map<Selector, u32>)> {
        let inherited = class.parent.map(Class::members);
        let (mut vtable, mut slots) =
            inherited.map(|it| (it.vtable.clone(), it.slots.clone())).unwrap_or_default();
        let own = || methods.iter().filter(|method| method.is_virtual());
        let by_selector: Map<_, _> = own().map(|method| (method.selector(), method)).collect();
        for holder in vtable.iter_mut().filter(|_| !class.is_interface()) {
            let is_visible = holder.flags.intersects(AccessFlags::PUBLIC | AccessFlags::PROTECTED)
                || holder.class.package() == class.package();
            if let Some(method) = by_selector.get(&holder.selector()).filter(|_| is_visible) {
                self.note_override(holder)?;
                *holder = method;
            }
        }
        let from_interfaces = class.interfaces.iter().flat_map(|interface| interface.methods());
        for method in own().chain(from_interfaces.filter(|method| method.is_virtual())) {
            let holder = slots.get(&method.selector()).map(|&slot| &mut vtable[slot as usize]);
            match holder {
                Some(holder) if method.class != class => {
                    if supersedes(method, holder) {
                        *holder = method;
                    }
                }
                Some(holder) if holder.class == class || class.is_interface() => {}
                _ => {
                    slots.insert(method.selector(), vtable.len() as u32);
                    vtable.push(method);
                }
            }
        }
        vtable.shrink_to_fit();
        Ok((vtable, slots))
    }

    fn write_record(&self, class: &'static Class) -> Result {
        let (globals, Members { vtable, slots, .. }) = (&self.globals, class.members());
        let secondaries = class.supertypes().map(|it| match it.place {
            Place::Secondary(index) => index + 1,
            _ => 0,
        });
        let secondaries = secondaries.max().unwrap_or(0);
        let before = (4 * secondaries).next_multiple_of(16);
        let size = (before + record::VTABLE) as usize + 4 * vtable.len();
        let start = globals.allocate(size, 16)? + before;
        class.id.set(start / 8);

        poke(globals.at(start), Kind::Long, std::ptr::from_ref(class) as u64);
        self.add_root(start + record::MIRROR);
        globals.set_word(start + record::ELEMENT, class.element.map_or(0, Class::id));
        globals.set_word(start + record::SHIFT, class.kind.shift().into());
        class.element.inspect(|it| globals.set_word(it.record(record::ARRAY), class.id()));
        globals.set_word(start + record::SECONDARIES, secondaries);
        let own_place = if let Place::Display(at) = class.place { at } else { record::ZERO };
        globals.set_word(start + record::OWN_PLACE, own_place);
        for (method, offset) in vtable.iter().zip((start + record::VTABLE..).step_by(4)) {
            globals.set_word(offset, method.id);
        }
        for supertype in class.supertypes() {
            match supertype.place {
                Place::Display(offset) => globals.set_word(start + offset, supertype.id()),
                Place::Secondary(index) => {
                    let mut table = NO_TABLE;
                    if supertype.is_interface() && class.is_concrete() {
                        table = globals.allocate(4 * supertype.methods().len(), 4)?;
                        for (method, offset) in supertype.methods().iter().zip((table..).step_by(4))
                        {
                            let slot = slots.get(&method.selector());
                            let selected = slot.map_or(method, |&slot| vtable[slot as usize]);
                            globals.set_word(offset, selected.id);
                        }
                    }
                    globals.set_word(start.wrapping_add_signed(record::secondary(index)), table);
                }
                Place::Array(_) => {}
            }
        }
        Ok(())
    }
}

/// Whether an interface's method takes the slot that `holder` has.
fn supersedes(method: &Method, holder: &Method) -> bool {
    let extends = |a: &Method, b: &Method| a.class.interfaces.contains(&b.class);
    holder.class.is_interface()
        && (extends(method, holder) || holder.is_abstract() && !extends(holder, method))
}
