//! Reflection on fields, methods and constructors, which the library's locale data and Scala's
//! `Enumeration` need. A `Field`'s slot is its offset, and that of the others a method's id.

use noak::AccessFlags;
use noak::reader::AttributeContent;

use super::Native::{self, Constant, Full, Leaf};
use super::values::{convert, convert_to};
use crate::class::file::{Attribute, ClassFile, prototype};
use crate::class::{Class, Method};
use crate::error::{Read, Result, raise};
use crate::kind::{Kind, class_name};
use crate::memory::{Ref, peek};
use crate::stack::Registers;
use crate::vm::Vm;

pub const ARGUMENT: &str = "java/lang/IllegalArgumentException";
const CLASSES: &str = "[Ljava/lang/Class;";

pub fn accessors(name: &str, _: &str) -> Option<Native> {
    Some(match name {
        // The library would otherwise write a class for each method that is called often.
        "inflationThreshold" => Constant(i32::MAX as u64),
        "isCallerSensitive" => Constant(0),
        "getClassAccessFlags" => Leaf(|vm, class, _| vm.mirrored(Ref(class)).flags.bits().into()),
        "areNestMates" => Leaf(|vm, a, b| {
            (vm.mirrored(Ref(a)).nest_host() == vm.mirrored(Ref(b)).nest_host()).into()
        }),
        "invoke0" => Full(invoke),
        "newInstance0" => Full(new_instance),
        // This native, the method that asks, and that method's caller.
        "getCallerClass" => {
            Full(|vm, _| vm.trace(3).get(2).map_or(Ok(0), |it| Ok(vm.mirror(it.0.class)?.0)))
        }
        _ => return None,
    })
}

impl Class {
    pub fn nest_host(&self) -> &'static str {
        let declared = self.file.as_ref().and_then(|file| match file.attribute("NestHost") {
            Ok(Some(AttributeContent::NestHost(it))) => file.class(it.host_class()).ok(),
            _ => None,
        });
        declared.unwrap_or(self.name)
    }
}

/// What only reflection wants to know of a member.
#[derive(Default)]
struct Details {
    signature: Option<&'static str>,
    exceptions: Vec<&'static str>,
}

impl ClassFile {
    fn details<E>(
        &self,
        attributes: impl IntoIterator<Item = std::result::Result<Attribute, E>> + Clone,
    ) -> Read<Details>
    where
        crate::error::Damage: From<E>,
    {
        let content =
            |name| self.find(attributes.clone(), name)?.map(|it| self.content(&it)).transpose();
        let mut details = Details::default();
        if let Some(AttributeContent::Signature(it)) = content("Signature")? {
            details.signature = Some(self.text(it.signature())?);
        }
        if let Some(AttributeContent::Exceptions(it)) = content("Exceptions")? {
            let classes = it.exceptions().into_iter().map(|index| self.class(index?));
            details.exceptions = classes.collect::<Read<_>>()?;
        }
        Ok(details)
    }
}

/// A `Field`, `Method` or `Constructor` that is being filled in.
struct Reflected<'a>(&'a Vm, crate::heap::Held<'a>);

impl<'a> Reflected<'a> {
    fn new(vm: &'a Vm, kind: &str, owner: &Class, flags: AccessFlags, slot: u32) -> Result<Self> {
        let class = vm.load(kind)?;
        vm.initialize(class)?;
        let member = Self(vm, vm.heap.hold(vm.new_object(class)?));
        member.set("clazz", vm.mirror(owner)?);
        vm.set(member.1.get(), "modifiers", flags.bits().into());
        vm.set(member.1.get(), "slot", slot.into());
        Ok(member)
    }

    fn set(&self, field: &str, value: Ref) {
        self.0.set(self.1.get(), field, value.0);
    }

    /// The library compares names by identity.
    fn set_text(&self, field: &str, text: Option<&str>) -> Result {
        let Some(text) = text else { return Ok(()) };
        let root = self.0.intern(&text.encode_utf16().collect::<Vec<_>>())?;
        self.set(field, self.0.root(root));
        Ok(())
    }
}

impl Vm {
    pub(super) fn mirrors(&self, names: &[&str]) -> Result<Ref> {
        self.array(CLASSES, names, |name| self.mirror(self.load(name)?))
    }
}

/// Pairs members with their details, and keeps those that the arguments ask for.
fn listed<T>(
    (class, args): (&Class, Registers),
    members: &'static [T],
    flags: fn(&T) -> AccessFlags,
    details: impl FnOnce(&ClassFile) -> Read<Vec<Details>>,
) -> Result<Vec<(&'static T, Details)>> {
    let details = class.file.as_ref().map(details).transpose().map_err(|it| it.at(class))?;
    let all = members.iter().zip(details.unwrap_or_default());
    Ok(all.filter(|it| args.int(1) == 0 || flags(it.0).contains(AccessFlags::PUBLIC)).collect())
}

pub fn fields(vm: &Vm, args: Registers) -> Result<u64> {
    let class = vm.mirrored(args.object(0));
    let details = |file: &ClassFile| {
        file.0.fields().into_iter().map(|it| file.details(it?.attributes())).collect()
    };
    let fields = listed((class, args), class.fields(), |it| it.flags, details)?;
    let array = vm.array("[Ljava/lang/reflect/Field;", &fields, |(field, details)| {
        let made = Reflected::new(vm, "java/lang/reflect/Field", class, field.flags, field.offset)?;
        made.set_text("name", Some(field.name))?;
        made.set_text("signature", details.signature)?;
        made.set("type", vm.mirror(vm.load(class_name(field.descriptor))?)?);
        // Compiled code takes these for constants.
        let is_trusted = field.flags.contains(AccessFlags::FINAL | AccessFlags::STATIC);
        vm.set(made.1.get(), "trustedFinal", is_trusted.into());
        Ok(made.1.get())
    });
    Ok(array?.0)
}

/// A class's constructors, or else its other methods.
pub fn methods(vm: &Vm, args: Registers, constructors: bool) -> Result<u64> {
    let class = vm.mirrored(args.object(0));
    let details = |file: &ClassFile| {
        file.0.methods().into_iter().map(|it| file.details(it?.attributes())).collect()
    };
    let mut methods = listed((class, args), class.methods(), |it| it.flags, details)?;
    methods.retain(|(it, _)| it.name != "<clinit>" && (it.name == "<init>") == constructors);
    let kind = ["java/lang/reflect/Method", "java/lang/reflect/Constructor"][constructors as usize];
    let array = vm.array(&format!("[L{kind};"), &methods, |(method, details)| {
        let made = Reflected::new(vm, kind, class, method.flags, method.id)?;
        let types = prototype(method.descriptor).map_err(|it| it.at(class))?;
        let params: Vec<_> = types.params.into_iter().map(class_name).collect();
        made.set("parameterTypes", vm.mirrors(&params)?);
        made.set("exceptionTypes", vm.mirrors(&details.exceptions)?);
        made.set_text("signature", details.signature)?;
        if !constructors {
            made.set_text("name", Some(method.name))?;
            made.set("returnType", vm.mirror(vm.load(types.result.map_or("void", class_name))?)?);
        }
        Ok(made.1.get())
    });
    Ok(array?.0)
}

/// The method that a `Method` or `Constructor` stands for, with its class initialised.
fn reflected(vm: &Vm, member: Ref) -> Result<&'static Method> {
    let method = vm.method(vm.get(member, "slot") as u32);
    vm.initialize(method.class).and(Ok(method))
}

/// Calls `method` with the types of `member`, and wraps what it throws.
fn call(vm: &Vm, method: &'static Method, [member, receiver, given]: [Ref; 3]) -> Result<u64> {
    let types = Ref(vm.get(member, "parameterTypes"));
    if types.length() != if given.is_null() { 0 } else { given.length() } {
        return Err(raise(ARGUMENT, "wrong number of arguments"));
    }
    let mut args = Vec::from_iter((!method.is_static()).then_some(receiver.0));
    for index in 0..types.length() {
        let [ty, arg] = [types, given].map(|it| peek(it.element(Kind::Ref, index), Kind::Ref));
        // Nothing is boxed here, so no object moves.
        let arg = convert_to(vm, arg, Kind::Ref, vm.mirrored(Ref(ty)))?;
        args.push(arg.ok_or_else(|| raise(ARGUMENT, "argument type mismatch"))?);
    }
    vm.call(method, &args).or_else(|abrupt| {
        let (class, cause) = ("java/lang/reflect/InvocationTargetException", vm.catch(abrupt)?);
        Err(vm.throw(vm.construct(class, "(Ljava/lang/Throwable;)V", &[cause])?))
    })
}

fn invoke(vm: &Vm, args: Registers) -> Result<u64> {
    let mut method = reflected(vm, args.object(0))?;
    if !method.is_static() {
        if !vm.is_instance(args.object(1).non_null()?, method.class) {
            return Err(raise(ARGUMENT, "object is not an instance of declaring class"));
        }
        method = vm.class_of(args.object(1)).implementation(method).unwrap_or(method);
    }
    let result = call(vm, method, [0, 1, 2].map(|index| args.object(index)))?;
    let Some(ty) = prototype(method.descriptor).map_err(|it| it.at(method))?.result else {
        return Ok(0);
    };
    Ok(convert(vm, result, Kind::of(ty), Kind::Ref)?.unwrap_or_default())
}

fn new_instance(vm: &Vm, args: Registers) -> Result<u64> {
    let constructor = reflected(vm, args.object(0))?;
    let object = vm.heap.hold(vm.new_object(constructor.class)?);
    call(vm, constructor, [args.object(0), object.get(), args.object(1)])?;
    Ok(object.get().0)
}
