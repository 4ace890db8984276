//! Scala's inline info: reading it, and holding it to account as classes load.
//!
//! Scala 2.11 keeps a trait method's code in the static `T$class.m(self, ...)`, and gives each class
//! that has the trait a forwarder to it. A call of a final one can skip the forwarder, for as long as
//! every class that has the trait really does forward.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;

use inlay_jit::ic::{ClassId, MethodId};
use inlay_jit::inline::info::{ATTRIBUTE_NAME, InlineInfo, MethodFlags, Selector, UnknownVersion};
use inlay_jit::inline::{Assumption, Declared, Standing, StaticImpl};
use noak::reader::{self, cpool};

use super::path::Source;
use super::{Class, Method, State, Target};
use crate::code::{Invoke, Op, Reg};
use crate::error::{Damage, Error, Read, Result};
use crate::vm::{Map, Vm};

/// A string of a class's constant pool.
#[derive(Debug)]
pub struct Constant<'a> {
    /// Where it is.
    pub index: u16,
    /// What it says.
    pub text: Cow<'a, str>,
}

impl AsRef<str> for Constant<'_> {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

pub type Info<'a> = InlineInfo<Constant<'a>>;

/// A class's `ScalaInlineInfo` attribute.
pub struct ClassReport<'a> {
    /// Its contents.
    pub bytes: &'a [u8],
    /// Their meaning.
    pub info: Info<'a>,
    /// Why that is empty, if it could not be read.
    pub warning: Option<UnknownVersion>,
    methods: BTreeSet<[Cow<'a, str>; 2]>,
}

impl ClassReport<'_> {
    /// Whether the class has this method.
    pub fn has_method(&self, Selector { name, descriptor }: &Selector<Constant<'_>>) -> bool {
        self.methods.contains(&[name.text.clone(), descriptor.text.clone()])
    }
}

fn constant<'a>(file: &reader::Class<'a>, index: u16) -> Read<Constant<'a>> {
    let raw = file.pool().get(cpool::Index::<cpool::Utf8<'a>>::new(index)?)?.content;
    let decode = || String::from_utf16_lossy(&super::file::code_units(raw)).into();
    Ok(Constant { index, text: raw.to_str().map_or_else(decode, Cow::from) })
}

fn read<'a>(file: &reader::Class<'a>) -> Read<Option<ClassReport<'a>>> {
    for attribute in file.attributes() {
        let attribute = attribute?;
        if constant(file, attribute.name().as_u16())?.text == ATTRIBUTE_NAME {
            let bytes = attribute.content();
            let read = InlineInfo::from_bytes(bytes, |index| constant(file, index).ok());
            let (info, warning) = read.map_err(|error| Damage(error.to_string()))?;
            return Ok(Some(ClassReport { bytes, info, warning, methods: BTreeSet::new() }));
        }
    }
    Ok(None)
}

fn read_with_methods(bytes: &[u8]) -> Read<Option<ClassReport<'_>>> {
    let file = reader::Class::new(bytes)?;
    let Some(mut report) = read(&file)? else { return Ok(None) };
    for method in file.methods() {
        let method = method?;
        let name = constant(&file, method.name().as_u16())?;
        report.methods.insert([name.text, constant(&file, method.descriptor().as_u16())?.text]);
    }
    Ok(Some(report))
}

/// A class's attribute if it has one, or else what is wrong with the class.
pub type Found<'a> = std::result::Result<Option<ClassReport<'a>>, String>;

/// Visits each class of a jar, a jmod or a folder, in order of name. This needs no JDK.
pub fn read_inline_info(
    jar: &Path,
    visit: &mut dyn FnMut(&str, Found<'_>),
) -> std::result::Result<(), Error> {
    let source = Source::open(jar)?;
    for name in source.classes()? {
        match source.read(&format!("{name}.class")) {
            Ok(bytes) => {
                visit(&name, read_with_methods(&bytes.unwrap_or_default()).map_err(|it| it.0))
            }
            Err(error) => visit(&name, Err(error.to_string())),
        }
    }
    Ok(())
}

impl Class {
    /// Its inline info. A program runs without that, so damage is only worth a warning.
    pub fn inline_info(&self) -> Option<&Info<'static>> {
        let file = self.file.as_ref().filter(|_| !self.in_jdk)?;
        let warn = |cause: &dyn std::fmt::Display| eprintln!("warning: {self}: {cause}");
        let read = || {
            let report = read(&file.0).inspect_err(|damage| warn(&damage.0)).ok()??;
            report.warning.inspect(|warning| warn(warning));
            Some(report.info)
        };
        self.info.get_or_init(read).as_ref()
    }

    /// Whether its instances are functions.
    pub fn is_function(&'static self) -> bool {
        let is_single =
            |it: &Class| it.inline_info().is_some_and(|it| it.class.single_abstract.is_some());
        let mut supertypes = self.supertypes();
        self.is_closure || *self.has_single_abstract.get_or_init(|| supertypes.any(is_single))
    }

    /// The name of the first parameter's class in this trait's static implementations.
    fn self_type(&self) -> &str {
        let declared = self.inline_info().and_then(|info| info.class.self_type.as_ref());
        declared.map_or(self.name, |it| &it.text)
    }
}

impl Method {
    pub fn inline_flags(&self) -> MethodFlags {
        let info = self.class.inline_info();
        info.and_then(|info| info.method(self.name, self.descriptor)).unwrap_or_default()
    }

    fn is_final_in_trait(&self) -> bool {
        self.class.is_interface()
            && self.inline_flags().contains(MethodFlags::FINAL | MethodFlags::STATIC_IMPL)
    }

    /// The class and descriptor of this trait method's static implementation.
    fn static_impl(&self) -> (String, String) {
        let (class, rest) = (self.class, &self.descriptor[1..]);
        (format!("{}$class", class.name), format!("(L{};{rest}", class.self_type()))
    }

    /// Whether it does nothing but hand its arguments to the static implementation of `declared`.
    fn forwards_to(&'static self, declared: &Method) -> bool {
        let Ok(body) = self.body() else { return false };
        let (class, descriptor) = declared.static_impl();
        // The parameter that each register holds. The result counts as one more.
        let result = self.params.len();
        let mut holds: Map<Reg, usize> = (0..).zip(0..result).collect();
        let mut has_called = false;
        for op in &body.ops {
            match *op {
                Op::Move { dst, src } if let Some(&held) = holds.get(&src) => {
                    holds.insert(dst, held);
                }
                Op::Cast { object, class }
                    if holds.get(&object) == Some(&0)
                        && class.symbol.class == declared.class.self_type() => {}
                Op::Call { dst, call } if call.invoke == Invoke::Static && !has_called => {
                    let callee = call.link.symbol;
                    let args = call.args.iter().map(|reg| holds.get(reg).copied());
                    if (callee.class, callee.name, callee.descriptor)
                        != (&class, self.name, &descriptor)
                        || !args.eq((0..result).map(Some))
                    {
                        return false;
                    }
                    holds.extend(dst.map(|dst| (dst, result)));
                    has_called = true;
                }
                Op::Return { value } => {
                    return has_called
                        && body.notes.iter().all(|note| note.landing.is_none())
                        && value.is_none_or(|reg| holds.get(&reg) == Some(&result));
                }
                _ => return false,
            }
        }
        false
    }
}

impl Vm {
    /// Notes each final method of a trait that a new class implements in a way of its own.
    pub(super) fn check_traits(&self, class: &'static Class) -> Result {
        let traits = class.interfaces.iter().filter(|it| it.inline_info().is_some());
        let methods = traits.filter(|_| class.is_concrete()).flat_map(|it| it.methods());
        for method in methods.filter(|method| method.is_final_in_trait()) {
            if !class.implementation(method).is_some_and(|it| it.forwards_to(method)) {
                self.note_override(method)?;
            }
        }
        Ok(())
    }

    /// What inline info says of a virtual or interface call.
    pub fn declared(&self, Target { method, class, .. }: Target) -> Option<Declared> {
        let static_impl = if method.is_final_in_trait() {
            let (holder, descriptor) = method.static_impl();
            let holder = self.loaded(&holder).filter(|it| it.state.get() == State::Initialized)?;
            let code = holder.method((method.name, &descriptor)).filter(|it| it.is_static())?;
            let self_type = ClassId(self.loaded(method.class.self_type())?.id());
            Some(StaticImpl { method: MethodId(code.id), self_type })
        } else if method.class.is_interface() || class.is_interface() || method.is_abstract() {
            return None;
        } else {
            None
        };
        let is_overridden = method.overridden.get();
        let assumed = Standing::Until(Assumption(method.id.into()));
        Some(Declared {
            method: MethodId(method.id),
            flags: method.inline_flags(),
            // An override in a class beside this one contradicts nothing, but looks the same here.
            class_is_final: !is_overridden
                && class.inline_info().is_some_and(|it| it.class.is_final),
            static_impl,
            standing: if is_overridden { Standing::Contradicted } else { assumed },
        })
    }
}
