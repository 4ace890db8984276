//! Atomic accesses, and what keeps an untrusted guest within its time and its memory.

use inlay_jit::{Builder, MemoryOrder, Rmw, Type, Value};

use crate::access::inlay_address;
use crate::ffi::{Numbered, attempt, inlay_type};

/// Reads atomically, with an `INLAY_ORDER_`. An atomic access is aligned to its size.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_atomic_load(
    b: &mut Builder,
    ty: inlay_type,
    at: &inlay_address,
    order: u8,
) -> Value {
    attempt(b, "atomic_load", |b| {
        let (access, at) = at.decode()?;
        Ok(b.atomic_load(Type::decode(ty)?, access, at, MemoryOrder::decode(order)?))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn inlay_atomic_store(b: &mut Builder, value: Value, at: &inlay_address, order: u8) {
    attempt(b, "atomic_store", |b| {
        let (access, at) = at.decode()?;
        MemoryOrder::decode(order).map(|order| b.atomic_store(value, access, at, order))
    });
}

/// Combines memory with `value` by an `INLAY_RMW_`, and yields what it held.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_atomic_rmw(
    b: &mut Builder,
    op: u8,
    value: Value,
    at: &inlay_address,
    order: u8,
) -> Value {
    attempt(b, "atomic_rmw", |b| {
        let (access, at) = at.decode()?;
        Ok(b.atomic_rmw(Rmw::decode(op)?, value, access, at, MemoryOrder::decode(order)?))
    })
}

/// Writes `desired` if memory holds `expected`, and yields what it held.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_atomic_cas(
    b: &mut Builder,
    expected: Value,
    desired: Value,
    at: &inlay_address,
    order: u8,
) -> Value {
    attempt(b, "atomic_cas", |b| {
        let (access, at) = at.decode()?;
        Ok(b.atomic_cas(expected, desired, access, at, MemoryOrder::decode(order)?))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn inlay_fence(b: &mut Builder, order: u8) {
    attempt(b, "fence", |b| MemoryOrder::decode(order).map(|order| b.fence(order)));
}

/// Takes `cost` from a signed 64-bit counter, and yields whether that is now negative.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_spend_fuel(b: &mut Builder, counter: &inlay_address, cost: u32) -> Value {
    attempt(b, "spend_fuel", |b| Ok(b.spend_fuel(counter.decode()?.1, cost)))
}

/// `value` if `index` is below `limit`, unsigned, and otherwise zero, even under speculation.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_confine(
    b: &mut Builder,
    value: Value,
    index: Value,
    limit: Value,
) -> Value {
    b.confine(value, index, limit)
}
