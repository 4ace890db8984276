//! Loads, stores, addresses and pinned registers.

use inlay_jit::{Access, Address, AliasClass, Builder, Pin, Symbol, Type, Value};

use crate::control::trap_code;
use crate::ffi::{Numbered, attempt, inlay_type};

/// The alias class of a load that gives the same value throughout the function.
pub const INLAY_READ_ONLY: u16 = 0xffff;
const _: () = assert!(INLAY_READ_ONLY == AliasClass::READ_ONLY.0);

/// Where a load or store goes: `base + index * scale + offset`. Zero is the default of every field.
#[repr(C)]
pub struct inlay_address {
    /// An `i64` or a reference, or with `pinned` the number of a pinned register.
    pub base: Value,
    pub offset: i32,
    /// An integer, which is zero-extended. It is ignored if `scale` is 0.
    pub index: Value,
    /// 0, 1, 2, 4 or 8.
    pub scale: u8,
    pub pinned: bool,
    /// An `INLAY_ACCESS_`, for fewer bytes than the value has.
    pub access: u8,
    /// Unless it is 0, the access may fault, and has a trap site with this code.
    pub trap: u8,
    /// Accesses of different classes, other than 0, never overlap.
    pub alias: u16,
}

impl inlay_address {
    #[inline(always)]
    pub fn decode(&self) -> Result<(Access, Address), &'static str> {
        let mut at = if self.pinned {
            let number = u8::try_from(inlay_jit::ir::Id::index(self.base));
            Address::pinned(Pin::decode(number.unwrap_or(u8::MAX))?)
        } else {
            Address::new(self.base)
        };
        match self.scale {
            0 => {}
            1 | 2 | 4 | 8 => at = at.index(self.index, self.scale.ilog2() as u8),
            _ => return Err("the scale is not 0, 1, 2, 4 or 8"),
        }
        if self.trap != 0 {
            at = at.trap(trap_code(self.trap)?);
        }
        Ok((Access::decode(self.access)?, at.offset(self.offset).alias(AliasClass(self.alias))))
    }
}

/// Reads memory.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_load(b: &mut Builder, ty: inlay_type, from: &inlay_address) -> Value {
    attempt(b, "load", |b| {
        let (access, address) = from.decode()?;
        Ok(b.load_narrow(Type::decode(ty)?, access, address))
    })
}

/// Writes memory.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_store(b: &mut Builder, value: Value, to: &inlay_address) {
    attempt(b, "store", |b| to.decode().map(|(access, at)| b.store_narrow(value, access, at)));
}

/// Reserves bytes of the frame, and gives their address. `align` is a power of two up to 16.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_slot(b: &mut Builder, size: u32, align: u32) -> Value {
    let slot = b.slot(size, align);
    b.slot_addr(slot)
}

/// The address of a symbol, which is resolved when the code is installed.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_symbol_addr(b: &mut Builder, symbol: u32) -> Value {
    b.symbol_addr(Symbol(symbol))
}

/// The content of pinned register 0 to 3, as an `i64`.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_get_pinned(b: &mut Builder, pin: u8) -> Value {
    attempt(b, "get_pinned", |b| Ok(b.get_pinned(Pin::decode(pin)?)))
}

/// Sets a pinned register.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_set_pinned(b: &mut Builder, pin: u8, value: Value) {
    attempt(b, "set_pinned", |b| Pin::decode(pin).map(|pin| b.set_pinned(pin, value)));
}
