//! Loads and initialises classes, when they are first needed.

use noak::AccessFlags;
use noak::reader::AttributeContent;
use noak::reader::cpool::Item;

use super::file::{ClassFile, code_units};
use super::path::Source;
use super::{Class, Definition, Field, Member, State};
use crate::error::{Abrupt, Damage, Read, Result, raise};
use crate::kind::{Kind, PRIMITIVES, class_name, descriptor_of, is_field_descriptor};
use crate::memory::poke;
use crate::vm::Vm;

const NEWEST_VERSION: u16 = 61;
pub const NOT_FOUND: &str = "java/lang/NoClassDefFoundError";
/// How many supertypes may wait for one another to load.
const MAX_NESTING: usize = 500;

impl Vm {
    /// The class with this name, if it has been loaded.
    pub fn loaded(&self, name: &str) -> Option<&'static Class> {
        self.by_name.borrow().get(name).copied()
    }

    /// The class, array class or primitive type with this name.
    pub fn load(&self, name: &str) -> Result<&'static Class> {
        if let Some(class) = self.loaded(name) {
            return Ok(class);
        }
        let primitive = PRIMITIVES.iter().find(|primitive| primitive.name == name);
        let definition = if name.starts_with('[') && is_field_descriptor(name) {
            return self.array_of(self.load(class_name(&name[1..]))?);
        } else if primitive.is_some() || name == "void" {
            let mut definition = Definition::new(primitive.map_or("void", |it| it.name), None);
            definition.kind = primitive.map_or(Kind::Byte, |primitive| primitive.kind);
            definition.flags |= AccessFlags::ABSTRACT;
            definition
        } else if name == crate::native::HANDLE {
            self.handle_definition()?
        } else {
            let loading = self.loading.borrow().len();
            if loading > MAX_NESTING || self.loading.borrow().iter().any(|it| it == name) {
                return Err(raise("java/lang/ClassCircularityError", name));
            }
            self.loading.borrow_mut().push(name.into());
            let definition = self.read(name);
            self.loading.borrow_mut().pop();
            definition?
        };
        let class = self.define(definition)?;
        self.by_name.borrow_mut().insert(class.name, class);
        Ok(class)
    }

    pub fn array_of(&self, element: &'static Class) -> Result<&'static Class> {
        if let Some(array) = element.array.get() {
            return Ok(array);
        }
        let name = match element.kind.primitive() {
            Some(primitive) => format!("[{}", primitive.descriptor),
            None => format!("[{}", descriptor_of(element.name)),
        };
        let mut definition = Definition::new(name.leak(), Some(self.load("java/lang/Object")?));
        definition.element = Some(element);
        definition.flags |= AccessFlags::ABSTRACT;
        definition.in_jdk = element.in_jdk;
        definition.interfaces =
            vec![self.load("java/lang/Cloneable")?, self.load("java/io/Serializable")?];
        let array = self.define(definition)?;
        self.by_name.borrow_mut().insert(array.name, array);
        Ok(element.array.get_or_init(|| array))
    }

    fn read(&self, name: &str) -> Result<Definition> {
        let file = format!("{name}.class");
        let locale_data = std::iter::once_with(|| self.locale_data(name)).flatten();
        for (index, source) in self.sources.iter().chain(locale_data).enumerate() {
            let place = || format!("{name} in {}", source.path.display());
            let bytes =
                source.read(&file).map_err(|error| Damage(error.to_string()).at(place()))?;
            let Some(bytes) = bytes else { continue };
            let (mut definition, parent, interfaces) =
                parse(bytes.leak()).map_err(|damage| damage.at(place()))?;
            let version = definition.file.as_ref().map_or(0, |file| file.0.version().major);
            if version > NEWEST_VERSION {
                let cause = format!("has version {version}, and the newest is {NEWEST_VERSION}");
                let message = format_args!("{} {cause}", place());
                return Err(raise("java/lang/UnsupportedClassVersionError", message));
            }
            if definition.name != name {
                return Err(raise(NOT_FOUND, format!("{name} (wrong name: {})", definition.name)));
            }
            definition.in_jdk = index == 0;
            definition.parent = parent.map(|it| self.supertype(name, it, false)).transpose()?;
            let interfaces = interfaces.into_iter().map(|it| self.supertype(name, it, true));
            definition.interfaces = interfaces.collect::<Result<_>>()?;
            return Ok(definition);
        }
        Err(raise(NOT_FOUND, name))
    }

    /// The JDK's module of locale data, if it has one and `class` could be there.
    fn locale_data(&self, class: &str) -> Option<&Source> {
        let open = || Source::open(&self.config.jdk.join("jmods/jdk.localedata.jmod")).ok();
        let is_data = class.starts_with("sun/") && class.contains("/resources/");
        is_data.then(|| self.locale_data.get_or_init(open).as_ref()).flatten()
    }

    fn supertype(&self, of: &str, name: &str, is_interface: bool) -> Result<&'static Class> {
        let class = self.load(name)?;
        if class.is_interface() != is_interface || class.flags.contains(AccessFlags::FINAL) {
            let verb = if is_interface { "implement" } else { "extend" };
            let message = format_args!("{of} cannot {verb} {name}");
            return Err(raise("java/lang/IncompatibleClassChangeError", message));
        }
        Ok(class)
    }

    /// Runs the static initialiser, unless it has started already.
    pub fn initialize(&self, class: &'static Class) -> Result {
        match class.state.get() {
            State::Initializing | State::Initialized => return Ok(()),
            State::Failed => {
                return Err(raise(NOT_FOUND, format_args!("Could not initialize class {class}")));
            }
            State::Loaded => class.state.set(State::Initializing),
        }
        let outcome = self.run_initializers(class);
        class.state.set(if outcome.is_ok() { State::Initialized } else { State::Failed });
        outcome.map_err(|abrupt| self.wrap_initializer_error(abrupt).unwrap_or_else(|other| other))
    }

    fn run_initializers(&self, class: &'static Class) -> Result {
        for field in class.fields().iter().filter(|field| field.is_static()) {
            self.set_constant(field)?;
        }
        if !class.is_interface() {
            class.parent.map_or(Ok(()), |parent| self.initialize(parent))?;
            for interface in &class.interfaces {
                if interface.methods().iter().any(|it| !it.is_abstract() && !it.is_static()) {
                    self.initialize(interface)?;
                }
            }
        }
        class.method(("<clinit>", "()V")).map_or(Ok(0), |method| self.call(method, &[])).map(drop)
    }

    fn set_constant(&self, field: &Field) -> Result {
        let (Some(file), Some(attribute)) = (&field.class.file, &field.constant) else {
            return Ok(());
        };
        let damaged = |damage: Damage| damage.at(field.class);
        let AttributeContent::ConstantValue(value) = file.content(attribute).map_err(damaged)?
        else {
            return Ok(());
        };
        let constant = file.constant(value.value().as_u16()).map_err(damaged)?;
        let bits = match (constant, crate::code::number(constant)) {
            (Item::String(it), _) if field.kind == Kind::Ref => {
                let units = code_units(file.raw_text(it.string).map_err(damaged)?);
                self.root(self.intern(&units)?).0
            }
            (_, Some((ty, bits))) if ty == field.kind.ty() => bits,
            _ => return Err(damaged("a constant does not suit its field".into())),
        };
        poke(self.globals.at(field.offset), field.kind, bits);
        Ok(())
    }

    /// Wraps an exception that is not an `Error`.
    fn wrap_initializer_error(&self, abrupt: Box<Abrupt>) -> Result<Box<Abrupt>> {
        let exception = self.catch(abrupt)?;
        if self.is_instance(exception, self.load("java/lang/Error")?) {
            return Ok(self.throw(exception));
        }
        let class = "java/lang/ExceptionInInitializerError";
        Ok(self.throw(self.construct(class, "(Ljava/lang/Throwable;)V", &[exception])?))
    }
}

/// The definition without its supertypes, and the names of the superclass and the interfaces.
fn parse(bytes: &'static [u8]) -> Read<(Definition, Option<&'static str>, Vec<&'static str>)> {
    let file = ClassFile(noak::reader::Class::new(bytes)?);
    let mut definition = Definition::new(file.class(file.0.this_class())?, None);
    let parent = file.0.super_class().map(|index| file.class(index)).transpose()?;
    if parent.is_none() != (definition.name == "java/lang/Object") {
        return Err("every class but Object must have a superclass".into());
    }
    let interfaces = file.0.interfaces().into_iter().map(|index| file.class(index?));
    let interfaces = interfaces.collect::<Read<_>>()?;
    definition.flags = file.0.access_flags();
    (definition.fields, definition.methods) = (file.fields()?, file.methods()?);
    if definition.name == "java/lang/Class" {
        definition.fields.push(Member::new(crate::object::CLASS_ID, "I", AccessFlags::PRIVATE));
    }
    definition.is_closure = file.nesting()?.is_some_and(|nesting| nesting.name.is_none());
    definition.is_closure |= definition.name.contains("$$anonfun$");
    definition.file = Some(file);
    Ok((definition, parent, interfaces))
}
