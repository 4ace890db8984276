//! Copying arrays, and reflection on them.

use super::Native::{self, Full};
use super::reflect::ARGUMENT;
use super::values::{convert, convert_to};
use crate::class::Class;
use crate::error::{Result, raise, raise_plain};
use crate::heap::NEGATIVE_SIZE;
use crate::kind::Kind;
use crate::memory::{self, Ref, peek, poke};
use crate::stack::Registers;
use crate::vm::Vm;

const BOUNDS: &str = "java/lang/ArrayIndexOutOfBoundsException";
const STORE: &str = "java/lang/ArrayStoreException";

/// `System.arraycopy`, between two arrays with an index each. Doing it again after a failure has
/// the same effect.
#[inline]
pub fn copy_array(vm: &Vm, from: (Ref, i32), to: (Ref, i32), length: i32) -> Result {
    let (source, target) = (vm.class_of(from.0.non_null()?), vm.class_of(to.0.non_null()?));
    let elements = source.element.zip(target.element).filter(|(a, b)| a.kind == b.kind);
    let Some((given, wanted)) = elements else {
        return Err(raise(STORE, format_args!("arraycopy: cannot copy {source} into {target}")));
    };
    let kind = given.kind.primitive().map_or("object array", |primitive| primitive.name);
    let outside = |what: std::fmt::Arguments<'_>, array: Ref| {
        let message =
            format_args!("arraycopy: {what} out of bounds for {kind}[{}]", array.length());
        Err(raise(BOUNDS, message))
    };
    let sides = [("source", from), ("destination", to)];
    if let Some((side, (array, start))) = sides.into_iter().find(|(_, (_, start))| *start < 0) {
        return outside(format_args!("{side} index {start}"), array);
    }
    if length < 0 {
        return Err(raise(BOUNDS, format_args!("arraycopy: length {length} is negative")));
    }
    for (side, (array, start)) in sides {
        let end = start as usize + length as usize;
        if end > array.length() {
            return outside(format_args!("last {side} index {end}"), array);
        }
    }
    let [from, to] = [from, to].map(|(array, start)| array.element(given.kind, start as usize));
    let bytes = (length as usize) << given.kind.shift();
    if given == wanted || vm.is_subtype(given, wanted) {
        memory::copy(from, to, bytes);
        return Ok(());
    }
    for offset in (0..bytes).step_by(8) {
        let element = Ref(peek(from + offset, Kind::Ref));
        if !element.is_null() && !vm.is_instance(element, wanted) {
            return Err(raise(STORE, format_args!("arraycopy: an element is not a {wanted}")));
        }
        poke(to + offset, Kind::Ref, element.0);
    }
    Ok(())
}

/// The array class that has this many dimensions more than the class of `mirror`.
fn array_class(vm: &Vm, mirror: Ref, dimensions: usize) -> Result<&'static Class> {
    let element = vm.mirrored(mirror.non_null()?);
    let existing = std::iter::successors(element.element, |class| class.element).count();
    if element.name == "void" || dimensions == 0 || existing + dimensions > 255 {
        return Err(raise_plain(ARGUMENT));
    }
    (0..dimensions).try_fold(element, |class, _| vm.array_of(class))
}

/// The class of an array's elements.
fn element_of(vm: &Vm, array: Ref) -> Result<&'static Class> {
    let element = vm.class_of(array.non_null()?).element;
    element.ok_or_else(|| raise(ARGUMENT, "Argument is not an array"))
}

fn get(vm: &Vm, args: Registers) -> Result<u64> {
    let kind = element_of(vm, args.object(0))?.kind;
    let bits = peek(args.object(0).checked_element(kind, args.int(1))?, kind);
    Ok(convert(vm, bits, kind, Kind::Ref)?.unwrap_or_default())
}

fn set(vm: &Vm, args: Registers) -> Result<u64> {
    let element = element_of(vm, args.object(0))?;
    let bits = convert_to(vm, args.get(2), Kind::Ref, element)?;
    let bits = bits.ok_or_else(|| raise(ARGUMENT, "argument type mismatch"))?;
    poke(args.object(0).checked_element(element.kind, args.int(1))?, element.kind, bits);
    Ok(0)
}

pub fn reflection(name: &str, _: &str) -> Option<Native> {
    Some(Full(match name {
        "newArray" => |vm, args| {
            if !args.object(0).is_null() && args.int(1) < 0 {
                return Err(raise(NEGATIVE_SIZE, args.int(1)));
            }
            Ok(vm.new_array(array_class(vm, args.object(0), 1)?, args.int(1))?.0)
        },
        "multiNewArray" => |vm, args| {
            let lengths = args.object(1).non_null()?;
            let length = |index| peek(lengths.element(Kind::Int, index), Kind::Int) as i32;
            let lengths: Vec<_> = (0..lengths.length()).map(length).collect();
            Ok(vm.new_arrays(array_class(vm, args.object(0), lengths.len())?, &lengths)?.0)
        },
        "getLength" => {
            |vm, args| element_of(vm, args.object(0)).map(|_| args.object(0).length() as u64)
        }
        "get" => get,
        "set" => set,
        _ => return None,
    }))
}
