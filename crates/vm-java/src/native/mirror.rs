//! `java.lang.Class`: names, supertypes, nesting and resources.

use noak::AccessFlags;
use noak::reader::AttributeContent;

use super::Native::{self, Full, Leaf};
use super::{NOTHING, reflect};
use crate::class::Class;
use crate::class::file::Nesting;
use crate::class::load::NOT_FOUND;
use crate::error::{Abrupt, Read, Result, raise, unsupported};
use crate::kind::Kind;
use crate::memory::Ref;
use crate::stack::Registers;
use crate::vm::Vm;

pub fn class(name: &str, descriptor: &str) -> Option<Native> {
    Some(match name {
        "registerNatives" | "desiredAssertionStatus0" | "getProtectionDomain0" => NOTHING,
        "isInstance" => Leaf(|vm, this, it| vm.is_instance(Ref(it), vm.mirrored(Ref(this))).into()),
        "isInterface" => Leaf(|vm, this, _| vm.mirrored(Ref(this)).is_interface().into()),
        "isArray" => Leaf(|vm, this, _| vm.mirrored(Ref(this)).element.is_some().into()),
        "isPrimitive" => {
            Leaf(|vm, this, _| vm.mirrored(Ref(this)).kind.primitive().is_some().into())
        }
        "isHidden" => Leaf(|vm, this, _| {
            let class = vm.mirrored(Ref(this));
            (class.is_spun && class.is_closure).into()
        }),
        "isRecord0" => Leaf(|vm, this, _| {
            vm.mirrored(Ref(this)).parent.is_some_and(|it| it.name == "java/lang/Record").into()
        }),
        "isAssignableFrom" => Full(|vm, args| {
            Ok(vm.is_subtype(vm.mirrored(args.object(1).non_null()?), this(vm, args)).into())
        }),
        "getPrimitiveClass" => Full(|vm, args| mirror_named(vm, Some(&vm.text(args.object(0))?))),
        "forName0" => Full(for_name),
        "initClassName" => Full(|vm, args| {
            let units: Vec<_> = this(vm, args).to_string().encode_utf16().collect();
            let name = vm.root(vm.intern(&units)?);
            vm.set(args.object(0), "name", name.0);
            Ok(name.0)
        }),
        "getSuperclass" => Full(|vm, args| {
            let parent = this(vm, args).parent.filter(|_| !this(vm, args).is_interface());
            parent.map_or(Ok(0), |parent| Ok(vm.mirror(parent)?.0))
        }),
        "getInterfaces0" => Full(|vm, args| {
            let interfaces = &this(vm, args).declared_interfaces;
            Ok(vm.array("[Ljava/lang/Class;", interfaces, |it| vm.mirror(it))?.0)
        }),
        "getModifiers" => Full(|vm, args| {
            let flags = nesting(this(vm, args))?.map_or(this(vm, args).flags, |it| it.flags);
            Ok((flags - AccessFlags::SUPER).bits().into())
        }),
        "getDeclaringClass0" => {
            Full(|vm, args| mirror_named(vm, nesting(this(vm, args))?.and_then(|it| it.outer)))
        }
        "getSimpleBinaryName0" => Full(|vm, args| {
            let name = nesting(this(vm, args))?.and_then(|nesting| nesting.name);
            name.map_or(Ok(0), |name| Ok(vm.string(name)?.0))
        }),
        // `HashMap` asks for this when it turns a bucket into a tree.
        "getGenericSignature0" => Full(|vm, args| {
            let class = this(vm, args);
            let read = || -> Read<_> {
                let Some(file) = &class.file else { return Ok(None) };
                let Some(AttributeContent::Signature(it)) = file.attribute("Signature")? else {
                    return Ok(None);
                };
                Ok(Some(file.text(it.signature())?))
            };
            read().map_err(|it| it.at(class))?.map_or(Ok(0), |it| Ok(vm.string(it)?.0))
        }),
        "getEnclosingMethod0" => Full(enclosing_method),
        "getDeclaredFields0" => Full(reflect::fields),
        "getDeclaredMethods0" => Full(|vm, args| reflect::methods(vm, args, false)),
        "getDeclaredConstructors0" => Full(|vm, args| reflect::methods(vm, args, true)),
        "getNestHost0" => Full(|vm, args| mirror_named(vm, Some(this(vm, args).nest_host()))),
        "getPermittedSubclasses0" => Full(permitted_subclasses),
        "getResourceAsStream" => Full(resource),
        // Every class is in one unnamed module.
        "getModule" => Full(|vm, _| {
            let class = vm.load("java/lang/Module")?;
            vm.initialize(class)?;
            Ok(vm.root(class.field("ALL_UNNAMED_MODULE").offset).0)
        }),
        "forName" if descriptor.starts_with("(Ljava/lang/Module;") => Full(|vm, args| {
            find(vm, &vm.text(args.object(1))?)?.map_or(Ok(0), |class| Ok(vm.mirror(class)?.0))
        }),
        "getResource" => Full(|_, _| Err(unsupported("URLs"))),
        "getRawAnnotations" | "getRawTypeAnnotations" | "getConstantPool" => {
            Full(|_, _| Err(unsupported("reflection on annotations")))
        }
        _ => return None,
    })
}

fn this(vm: &Vm, args: Registers) -> &'static Class {
    vm.mirrored(args.object(0))
}

fn mirror_named(vm: &Vm, name: Option<&str>) -> Result<u64> {
    name.map_or(Ok(0), |name| Ok(vm.mirror(vm.load(name)?)?.0))
}

fn nesting(class: &Class) -> Result<Option<Nesting>> {
    class.file.as_ref().map_or(Ok(None), |file| file.nesting().map_err(|it| it.at(class)))
}

/// The class that a program calls `name`, if there is one.
fn find(vm: &Vm, name: &str) -> Result<Option<&'static Class>> {
    match vm.load(&name.replace('.', "/")).map_err(|abrupt| *abrupt) {
        Ok(class) => Ok((!name.contains('/') && class.kind == Kind::Ref).then_some(class)),
        Err(Abrupt::Raise { class: NOT_FOUND, .. }) => Ok(None),
        Err(other) => Err(other.into()),
    }
}

fn permitted_subclasses(vm: &Vm, args: Registers) -> Result<u64> {
    let class = this(vm, args);
    let read = || -> Read<Option<Vec<_>>> {
        let Some(file) = &class.file else { return Ok(None) };
        let Some(AttributeContent::PermittedSubclasses(it)) =
            file.attribute("PermittedSubclasses")?
        else {
            return Ok(None);
        };
        it.classes().into_iter().map(|index| file.class(index?).map(Some)).collect()
    };
    read().map_err(|it| it.at(class))?.map_or(Ok(0), |names| Ok(vm.mirrors(&names)?.0))
}

fn for_name(vm: &Vm, args: Registers) -> Result<u64> {
    let name = vm.text(args.object(0))?;
    let class = find(vm, &name)?.ok_or_else(|| raise("java/lang/ClassNotFoundException", &name))?;
    if args.int(1) != 0 {
        vm.initialize(class)?;
    }
    Ok(vm.mirror(class)?.0)
}

/// Scala's library reads its version from a resource.
fn resource(vm: &Vm, args: Registers) -> Result<u64> {
    let (name, package) = (vm.text(args.object(1))?, this(vm, args).package());
    let path = if name.starts_with('/') { name } else { format!("{package}/{name}") };
    open_resource(vm, &path)
}

pub fn module(name: &str, _: &str) -> Option<Native> {
    let open = Full(|vm, args| open_resource(vm, &vm.text(args.object(1))?));
    (name == "getResourceAsStream").then_some(open)
}

fn open_resource(vm: &Vm, path: &str) -> Result<u64> {
    let path = path.trim_start_matches('/');
    let found = vm.sources.iter().find_map(|source| source.read(path).ok()?);
    let Some(bytes) = found else { return Ok(0) };
    let array = vm.byte_array(&bytes)?;
    Ok(vm.construct("java/io/ByteArrayInputStream", "([B)V", &[array])?.0)
}

/// The enclosing class, and the name and descriptor of the method, or nulls.
fn enclosing_method(vm: &Vm, args: Registers) -> Result<u64> {
    let class = this(vm, args);
    let read = || -> Read<_> {
        let Some(file) = &class.file else { return Ok(None) };
        let Some(AttributeContent::EnclosingMethod(it)) = file.attribute("EnclosingMethod")? else {
            return Ok(None);
        };
        let method = it.method().map(|index| file.0.pool().get(index)).transpose()?;
        let name = method.map(|it| file.text(it.name)).transpose()?;
        let descriptor = method.map(|it| file.text(it.descriptor)).transpose()?;
        Ok(Some([Some(file.class(it.class())?), name, descriptor]))
    };
    let Some(parts) = read().map_err(|damage| damage.at(class))? else { return Ok(0) };
    let part = |&index: &usize| match index {
        0 => mirror_named(vm, parts[0]).map(Ref),
        _ => parts[index].map_or(Ok(Ref::NULL), |text| vm.string(text)),
    };
    Ok(vm.array("[Ljava/lang/Object;", &[0, 1, 2], part)?.0)
}
