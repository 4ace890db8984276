//! `jdk.internal.misc.Unsafe`. With one thread, every access is a plain one.

use super::NOTHING;
use super::Native::{self, Constant, Exchange, Full, Leaf, Peek, Poke};
use crate::class::State;
use crate::error::raise;
use crate::kind::{Kind, PRIMITIVES};
use crate::memory::{self, ELEMENTS, Ref, peek, poke};
use crate::stack::Registers;

pub fn find(name: &str, descriptor: &str) -> Option<Native> {
    Some(match name {
        "registerNatives" | "loadFence" | "storeFence" | "fullFence" => NOTHING,
        "arrayBaseOffset0" => Constant(ELEMENTS.into()),
        "arrayIndexScale0" => {
            Leaf(|vm, _, class| 1 << vm.mirrored(Ref(class)).element_kind().shift())
        }
        "shouldBeInitialized0" => {
            Leaf(|vm, _, class| (vm.mirrored(Ref(class)).state.get() != State::Initialized).into())
        }
        "ensureClassInitialized0" => {
            Full(|vm, args| vm.initialize(vm.mirrored(args.object(1))).and(Ok(0)))
        }
        "objectFieldOffset0" => Leaf(|vm, _, field| vm.get(Ref(field), "slot")),
        // A static field has no base, and an address for its offset.
        "staticFieldBase0" => NOTHING,
        "staticFieldOffset0" => {
            Leaf(|vm, _, field| vm.globals.at(vm.get(Ref(field), "slot") as u32) as u64)
        }
        "objectFieldOffset1" => Full(|vm, args| {
            let (class, name) = (vm.mirrored(args.object(1)), vm.text(args.object(2))?);
            let field = class.fields().iter().find(|field| field.name == name);
            Ok(field.ok_or_else(|| raise("java/lang/InternalError", name))?.offset.into())
        }),
        "copyMemory0" => Full(|_, args| {
            copy(args);
            Ok(0)
        }),
        "copySwapMemory0" => Full(|_, args| {
            let (width, start) = (args.get(6) as usize, copy(args));
            let kind = [Kind::Char, Kind::Int, Kind::Long][width.ilog2() as usize - 1];
            for at in (start..start + args.get(5) as usize).step_by(width) {
                poke(at, kind, peek(at, kind).swap_bytes() >> (64 - 8 * width));
            }
            Ok(0)
        }),
        "throwException" => Full(|vm, args| Err(vm.throw(args.object(1).non_null()?))),
        _ if descriptor.starts_with("(Ljava/lang/Object;J") => return accessor(name, descriptor),
        _ => return None,
    })
}

/// Copies from one base and offset to another, and gives the address of the copy.
fn copy(args: Registers) -> usize {
    let address = |base, offset| args.get(base).wrapping_add(args.get(offset)) as usize;
    memory::copy(address(1, 2), address(3, 4), args.get(5) as usize);
    address(3, 4)
}

fn accessor(name: &str, descriptor: &str) -> Option<Native> {
    let kind = |prefix| {
        let rest = name.strip_prefix(prefix)?;
        // The forms that take a byte order are written in terms of these.
        let unaligned = rest.strip_suffix("Unaligned").filter(|_| !descriptor.contains("Z)"));
        let ty = unaligned.or(rest.strip_suffix("Volatile")).unwrap_or(rest);
        let primitive = PRIMITIVES.iter().find(|primitive| primitive.name.eq_ignore_ascii_case(ty));
        primitive.map(|primitive| primitive.kind).or((ty == "Reference").then_some(Kind::Ref))
    };
    let exchange = |prefix, returns_old| {
        let kind =
            kind(prefix).filter(|kind| matches!(kind, Kind::Int | Kind::Long | Kind::Ref))?;
        Some(Exchange { kind, returns_old })
    };
    (kind("get").map(Peek))
        .or(kind("put").map(Poke))
        .or(exchange("compareAndSet", false))
        .or(exchange("compareAndExchange", true))
}
