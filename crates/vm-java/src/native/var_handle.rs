//! `VarHandle`s for fields and array elements. With one thread, every access is a plain one.
//!
//! A handle is an instance of a class that the VM makes. Each call of an access method is linked to a
//! native of its own, which has the call's descriptor.

use inlay_jit::Opcode;
use noak::AccessFlags;

use super::Native::{self, Full};
use super::values::{convert, convert_to};
use crate::class::file::{Symbol, prototype};
use crate::class::{Class, Definition, Member, Method};
use crate::error::{Result, raise, raise_plain, unsupported};
use crate::interpret::arithmetic;
use crate::kind::{Kind, class_name};
use crate::memory::{Ref, peek, poke};
use crate::stack::Registers;
use crate::vm::Vm;

const VAR_HANDLE: &str = "java/lang/invoke/VarHandle";
pub const HANDLE: &str = "java/lang/invoke/VarHandle$Variable";
pub const ACCESS: &str = "java/lang/invoke/VarHandle$Access";
/// The ids of the class that has the variable and of its type, its offset, and its flags.
const PARTS: [&str; 4] = ["holder", "type", "offset", "flags"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Get,
    Set,
    Swap,
    CompareAndSet,
    CompareAndExchange,
    Update(Opcode),
}

impl Mode {
    fn of(name: &str) -> Option<Self> {
        let orders = ["Volatile", "Acquire", "Release", "Opaque", "Plain"];
        Some(match orders.iter().find_map(|order| name.strip_suffix(order)).unwrap_or(name) {
            "get" => Self::Get,
            "set" => Self::Set,
            "getAndSet" => Self::Swap,
            "compareAndSet" | "weakCompareAndSet" => Self::CompareAndSet,
            "compareAndExchange" => Self::CompareAndExchange,
            "getAndAdd" => Self::Update(Opcode::Add),
            "getAndBitwiseAnd" => Self::Update(Opcode::And),
            "getAndBitwiseOr" => Self::Update(Opcode::Or),
            "getAndBitwiseXor" => Self::Update(Opcode::Xor),
            _ => return None,
        })
    }

    fn operands(self) -> usize {
        match self {
            Self::Get => 0,
            Self::CompareAndSet | Self::CompareAndExchange => 2,
            _ => 1,
        }
    }
}

pub fn lookup(name: &str, _: &str) -> Option<Native> {
    Some(Full(match name {
        "findVarHandle" => |vm, args| field_handle(vm, args, false),
        "findStaticVarHandle" => |vm, args| field_handle(vm, args, true),
        "arrayElementVarHandle" => |vm, args| {
            let array = vm.mirrored(args.object(0).non_null()?);
            let not_array = || raise(super::reflect::ARGUMENT, format!("not an array: {array}"));
            new_handle(vm, [array.id(), array.element.ok_or_else(not_array)?.id(), 0, 0])
        },
        "byteArrayViewVarHandle" | "byteBufferViewVarHandle" | "unreflectVarHandle" => {
            |_, _| Err(unsupported("this kind of VarHandle"))
        }
        _ => return None,
    }))
}

pub fn accesses(name: &str, _: &str) -> Option<Native> {
    Mode::of(name).map(|_| Full(access))
}

fn field_handle(vm: &Vm, args: Registers, is_static: bool) -> Result<u64> {
    let (holder, name) = (vm.mirrored(args.object(1).non_null()?), vm.text(args.object(2))?);
    let ty = vm.mirrored(args.object(3).non_null()?);
    let field = holder.ancestry().flat_map(Class::fields).find(|it| {
        it.name == name && class_name(it.descriptor) == ty.name && it.is_static() == is_static
    });
    let missing = format_args!("no such field: {holder}.{name}");
    let field = field.ok_or_else(|| raise("java/lang/NoSuchFieldException", missing))?;
    if is_static {
        vm.initialize(field.class)?;
    }
    new_handle(vm, [holder.id(), ty.id(), field.offset, field.flags.bits().into()])
}

fn new_handle(vm: &Vm, parts: [u32; 4]) -> Result<u64> {
    let handle = vm.new_object(vm.load(HANDLE)?)?;
    PARTS.iter().zip(parts).for_each(|(name, part)| vm.set(handle, name, part.into()));
    Ok(handle.0)
}

impl Vm {
    /// The class of all handles.
    pub fn handle_definition(&self) -> Result<Definition> {
        let fields = PARTS.map(|name| Member::new(name, "I", AccessFlags::PRIVATE)).into();
        Ok(Definition { fields, ..Definition::new(HANDLE, Some(self.load(VAR_HANDLE)?)) })
    }

    /// The native for a call of an access method, if `symbol` names one.
    pub fn access_method(&self, symbol: Symbol) -> Result<Option<&'static Method>> {
        if symbol.class != VAR_HANDLE || Mode::of(symbol.name).is_none() {
            return Ok(None);
        }
        let mut definition = Definition::new(ACCESS, Some(self.load("java/lang/Object")?));
        let flags = AccessFlags::PRIVATE | AccessFlags::NATIVE;
        definition.methods.push(Member::new(symbol.name, symbol.descriptor, flags));
        Ok(self.define(definition)?.methods().first())
    }
}

fn access(vm: &Vm, args: Registers) -> Result<u64> {
    let method = vm.stack.top().expect("a native has a frame").method;
    let mode = Mode::of(method.name).expect("only access methods come here");
    let site = prototype(method.descriptor).map_err(|damage| damage.at(method))?;
    let wrong = || {
        let message = format_args!("{}{} does not suit the handle", method.name, method.descriptor);
        raise("java/lang/invoke/WrongMethodTypeException", message)
    };
    let parts = vm.class_of(args.object(0)).fields();
    let [holder, ty, offset, flags] =
        [0, 1, 2, 3].map(|part| peek(args.object(0).at(parts[part].offset), Kind::Int) as u32);
    let (holder, ty, flags) =
        (vm.class(holder), vm.class(ty), AccessFlags::from_bits_retain(flags as u16));
    let coordinates = match holder.element {
        Some(_) => 2,
        None => usize::from(!flags.contains(AccessFlags::STATIC)),
    };
    if site.params.len() != coordinates + mode.operands() {
        return Err(wrong());
    }
    let is_number = ty.kind != Kind::Ref && ty.kind != Kind::Boolean;
    let is_possible = match mode {
        Mode::Update(Opcode::Add) => is_number,
        Mode::Update(_) => ty.kind.ty().is_int(),
        _ => true,
    };
    if !is_possible || mode != Mode::Get && flags.contains(AccessFlags::FINAL) {
        return Err(raise_plain("java/lang/UnsupportedOperationException"));
    }
    let argument = |index: usize, ty: &Class| {
        let (bits, kind) = (args.get(index as u16 + 1), Kind::of(site.params[index]));
        convert_to(vm, bits, kind, ty)?.ok_or_else(|| match kind {
            Kind::Ref => raise("java/lang/ClassCastException", format_args!("Cannot cast to {ty}")),
            _ => wrong(),
        })
    };

    // Boxing an operand may move the other.
    let first = if mode.operands() == 2 { argument(coordinates, ty)? } else { 0 };
    let held = (ty.kind == Kind::Ref).then(|| vm.heap.hold(Ref(first)));
    let new = if mode == Mode::Get { 0 } else { argument(site.params.len() - 1, ty)? };
    let expected = held.map_or(first, |held| held.get().0);
    let address = match coordinates {
        0 => vm.globals.at(offset),
        _ if Kind::of(site.params[0]) != Kind::Ref => return Err(wrong()),
        1 => Ref(argument(0, holder)?).non_null()?.at(offset),
        _ => {
            let (array, index) = (Ref(argument(0, holder)?), argument(1, vm.load("int")?)?);
            let address = array.checked_element(ty.kind, index as i32)?;
            if ty.kind == Kind::Ref && !vm.can_store(array, Ref(new)) {
                return Err(raise_plain("java/lang/ArrayStoreException"));
            }
            address
        }
    };

    let (old, width) = (peek(address, ty.kind), ty.kind.ty());
    let stored = match mode {
        Mode::Get => old,
        Mode::CompareAndSet | Mode::CompareAndExchange if old != expected => old,
        Mode::Update(_) if width.is_float() => arithmetic(Opcode::FAdd, width, width, old, new)?,
        Mode::Update(op) => arithmetic(op, width, width, old, new)?,
        _ => new,
    };
    poke(address, ty.kind, stored);
    let (result, kind) = match mode {
        Mode::CompareAndSet => ((old == expected).into(), Kind::Boolean),
        _ => (old, ty.kind),
    };
    let Some(wanted) = site.result else { return Ok(0) };
    let result = convert(vm, result, kind, Kind::of(wanted))?.ok_or_else(wrong)?;
    if Kind::of(wanted) == Kind::Ref && result != 0 {
        vm.check_cast(vm.load(class_name(wanted))?, Ref(result))?;
    }
    Ok(result)
}
