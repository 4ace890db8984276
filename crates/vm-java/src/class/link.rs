//! Resolves the names in a method's code to classes, fields and methods.

use noak::AccessFlags;

use super::file::Symbol;
use super::{Class, Field, Method, Place, State};
use crate::code::{Call, Invoke, Link, Literal, Op};
use crate::error::{Result, raise, raise_plain};
use crate::vm::Vm;

const CHANGED: &str = "java/lang/IncompatibleClassChangeError";

/// How far linking may go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linking {
    /// The instruction is about to run: load and initialise what it needs.
    Run,
    /// The compiler asks: fail rather than do anything that the program could notice.
    Quiet,
    /// Nothing will run: load, and take classes for initialised.
    Ahead,
}

#[derive(Clone, Copy)]
pub enum Dispatch {
    Direct,
    /// Through this slot of the vtable.
    Virtual(u32),
    /// Through the interface's table, which this entry of the secondary table leads to.
    Interface {
        secondary: u32,
        index: u32,
    },
}

/// What a call names.
#[derive(Clone, Copy)]
pub struct Target {
    pub method: &'static Method,
    /// The class that the call names, which its receiver is an instance of.
    pub class: &'static Class,
    pub dispatch: Dispatch,
}

fn not_yet<T>() -> Result<T> {
    Err(raise_plain("java/lang/LinkageError"))
}

impl Vm {
    /// Fills in the link of `op`, an instruction of `method`, if it has an empty one.
    #[cold]
    pub fn link(&self, method: &'static Method, op: Op, mode: Linking) -> Result {
        match op {
            Op::String { literal, .. } => fill(&literal.root, || self.link_literal(literal, mode)),
            Op::Mirror { class, .. } => fill(&class.target, || {
                let class = self.find(class.symbol.class, mode)?;
                if mode == Linking::Quiet && self.existing_mirror(class).is_null() {
                    return not_yet();
                }
                self.mirror(class).and(Ok(class))
            }),
            Op::New { class, .. } => fill(&class.target, || {
                let class = self.find(class.symbol.class, mode)?;
                if !class.is_concrete() {
                    return Err(raise("java/lang/InstantiationError", class));
                }
                self.prepare(class, mode).and(Ok(class))
            }),
            Op::NewArray { class, .. } | Op::Cast { class, .. } | Op::InstanceOf { class, .. } => {
                fill(&class.target, || self.find(class.symbol.class, mode))
            }
            Op::NewArrays { arrays, .. } => {
                fill(&arrays.class.target, || self.find(arrays.class.symbol.class, mode))
            }
            Op::GetField { field, .. } | Op::PutField { field, .. } => {
                fill(&field.target, || self.link_field(field, false, mode))
            }
            Op::GetStatic { field, .. } | Op::PutStatic { field, .. } => {
                fill(&field.target, || self.link_field(field, true, mode))
            }
            Op::Call { call, .. } => fill(&call.link.target, || self.link_call(method, call, mode)),
            _ => Ok(()),
        }
    }

    fn find(&self, name: &str, mode: Linking) -> Result<&'static Class> {
        match mode {
            Linking::Quiet => self.loaded(name).map_or_else(not_yet, Ok),
            _ => self.load(name),
        }
    }

    fn prepare(&self, class: &'static Class, mode: Linking) -> Result {
        match mode {
            Linking::Run => self.initialize(class),
            Linking::Quiet if class.state.get() != State::Initialized => not_yet(),
            _ => Ok(()),
        }
    }

    fn link_literal(&self, literal: &Literal, mode: Linking) -> Result<u32> {
        match mode {
            Linking::Quiet => self.interned(&literal.units).map_or_else(not_yet, Ok),
            _ => self.intern(&literal.units),
        }
    }

    fn link_field(
        &self,
        link: &Link<&'static Field>,
        is_static: bool,
        mode: Linking,
    ) -> Result<&'static Field> {
        let Symbol { class, name, descriptor } = link.symbol;
        let field = find_field(self.find(class, mode)?, name, descriptor)
            .ok_or_else(|| raise("java/lang/NoSuchFieldError", name))?;
        if field.is_static() != is_static {
            let kind = if is_static { "static" } else { "non-static" };
            return Err(raise(CHANGED, format!("Expected {kind} field {}.{name}", field.class)));
        }
        if is_static { self.prepare(field.class, mode).and(Ok(field)) } else { Ok(field) }
    }

    /// The one method that a call can reach, if its class is loaded. This links nothing.
    pub fn fixed_target(&self, caller: &'static Method, call: &Call) -> Option<&'static Method> {
        let target = call.link.target.get().copied().or_else(|| {
            self.loaded(call.link.symbol.class)?;
            self.link_call(caller, call, Linking::Ahead).ok()
        });
        target.filter(|it| matches!(it.dispatch, Dispatch::Direct)).map(|it| it.method)
    }

    fn link_call(&self, caller: &'static Method, call: &Call, mode: Linking) -> Result<Target> {
        let Symbol { class, name, descriptor } = call.link.symbol;
        if let Invoke::Dynamic(bootstrap) = call.invoke {
            if mode == Linking::Quiet {
                return not_yet();
            }
            let method = self.spin(caller.class, bootstrap, call.link.symbol)?;
            return Ok(Target { method, class: method.class, dispatch: Dispatch::Direct });
        }
        let mut class = self.find(class, mode)?;
        if mode != Linking::Quiet
            && let Some(method) = self.access_method(call.link.symbol)?
        {
            return Ok(Target { method, class, dispatch: Dispatch::Direct });
        }
        if call.invoke == Invoke::Special && name != "<init>" && !class.is_interface() {
            // A call to a superclass starts from the direct one, whichever it names.
            let parent = caller.class.parent.filter(|parent| self.is_subtype(parent, class));
            class = parent.unwrap_or(class);
        }
        let (selector, members) = ((name, descriptor), class.members());
        let slot = members.slots.get(&selector).copied();
        let searched = if name == "<init>" { 1 } else { usize::MAX };
        let method = class.ancestry().take(searched).find_map(|class| class.method(selector));
        let Some(method) = method.or(slot.map(|slot| members.vtable[slot as usize])) else {
            if class.name == "java/lang/invoke/MethodHandle" {
                return Err(crate::error::unsupported("method handles"));
            }
            return Err(raise(
                "java/lang/NoSuchMethodError",
                format!("{class}.{name}{descriptor}"),
            ));
        };
        let is_misused = match call.invoke {
            Invoke::Virtual => class.is_interface(),
            Invoke::Interface => !class.is_interface(),
            _ => false,
        };
        if is_misused || method.is_static() != (call.invoke == Invoke::Static) {
            return Err(raise(CHANGED, format_args!("{method} is not what {caller} expects")));
        }
        if method.is_static() {
            self.prepare(method.class, mode)?;
        }
        let is_bound = call.invoke == Invoke::Special
            || !method.is_virtual()
            || method.flags.contains(AccessFlags::FINAL)
            || class.flags.contains(AccessFlags::FINAL);
        let dispatch = match (method.class.place, slot) {
            _ if is_bound => Dispatch::Direct,
            (Place::Secondary(secondary), _) if class.is_interface() => {
                Dispatch::Interface { secondary, index: method.id - method.class.methods()[0].id }
            }
            (_, slot) => slot.map_or(Dispatch::Direct, Dispatch::Virtual),
        };
        Ok(Target { method, class, dispatch })
    }
}

/// Linking may run an initialiser that links the same instruction first.
fn fill<T>(cell: &std::cell::OnceCell<T>, resolve: impl FnOnce() -> Result<T>) -> Result {
    if cell.get().is_none() {
        let target = resolve()?;
        cell.get_or_init(|| target);
    }
    Ok(())
}

fn find_field(class: &'static Class, name: &str, descriptor: &str) -> Option<&'static Field> {
    let own = class.fields().iter().find(|it| it.name == name && it.descriptor == descriptor);
    let mut supertypes = class.declared_interfaces.iter().copied().chain(class.parent);
    own.or_else(|| supertypes.find_map(|supertype| find_field(supertype, name, descriptor)))
}
