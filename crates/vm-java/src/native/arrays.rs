//! Copying arrays, and making them from a mirror.

use super::Native::{self, Full};
use crate::class::Class;
use crate::error::{Result, raise, raise_plain};
use crate::kind::Kind;
use crate::memory::{self, Ref, peek, poke};
use crate::vm::Vm;

const STORE: &str = "java/lang/ArrayStoreException";
const ARGUMENT: &str = "java/lang/IllegalArgumentException";

/// `System.arraycopy`, between two arrays with an index each. Doing it again after a failure has
/// the same effect.
#[inline]
pub fn copy_array(vm: &Vm, from: (Ref, i32), to: (Ref, i32), length: i32) -> Result {
    let (source, target) = (vm.class_of(from.0.non_null()?), vm.class_of(to.0.non_null()?));
    let elements = source.element.zip(target.element).filter(|(a, b)| a.kind == b.kind);
    let Some((given, wanted)) = elements else {
        return Err(raise(STORE, format_args!("arraycopy: cannot copy {source} into {target}")));
    };
    for (array, start) in [from, to] {
        let (end, size) = (i64::from(start) + i64::from(length), array.length());
        if start < 0 || length < 0 || end > size as i64 {
            let message =
                format_args!("arraycopy: {start} to {end} out of bounds for length {size}");
            return Err(raise("java/lang/ArrayIndexOutOfBoundsException", message));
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

pub fn reflection(name: &str, _: &str) -> Option<Native> {
    Some(Full(match name {
        "newArray" => {
            |vm, args| Ok(vm.new_array(array_class(vm, args.object(0), 1)?, args.int(1))?.0)
        }
        "multiNewArray" => |vm, args| {
            let lengths = args.object(1).non_null()?;
            let length = |index| peek(lengths.element(Kind::Int, index), Kind::Int) as i32;
            let lengths: Vec<_> = (0..lengths.length()).map(length).collect();
            Ok(vm.new_arrays(array_class(vm, args.object(0), lengths.len())?, &lengths)?.0)
        },
        "getLength" => |vm, args| match vm.class_of(args.object(0).non_null()?).element {
            Some(_) => Ok(args.object(0).length() as u64),
            None => Err(raise(ARGUMENT, "Argument is not an array")),
        },
        _ => return None,
    }))
}
