//! Addresses, loads, stores, stack slots and pinned registers.

use inlay_base::Id;
use inlay_ir::{Access, AliasClass, Inst, Mem, Opcode, Pin, Slot, SlotData, TrapCode, Type, Value};

use crate::builder::{Builder, Step};

/// Where a load or store goes, and what may be assumed of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    base: Value,
    index: Option<Value>,
    mem: Mem,
}

impl Address {
    /// The address in `base`, an `i64` or a reference.
    #[inline]
    pub fn new(base: Value) -> Self {
        Self { base, index: None, mem: Mem::default() }
    }

    /// The address in a pinned register.
    #[inline]
    pub fn pinned(pin: Pin) -> Self {
        Self { mem: Mem { pin: Some(pin), ..Mem::default() }, ..Self::new(Value::NONE) }
    }

    /// Sets the constant that is added.
    #[inline]
    pub fn offset(self, offset: i32) -> Self {
        Self { mem: Mem { offset, ..self.mem }, ..self }
    }

    /// Sets an index, which is zero-extended, shifted left by 0 to 3 and added.
    #[inline]
    pub fn index(self, index: Value, shift: u8) -> Self {
        Self { index: Some(index), mem: Mem { shift, ..self.mem }, ..self }
    }

    /// Promises that no access of another class, but [`AliasClass::ANY`], touches these bytes.
    #[inline]
    pub fn alias(self, alias: AliasClass) -> Self {
        Self { mem: Mem { alias, ..self.mem }, ..self }
    }

    /// Promises that loading from here gives the same value throughout the function, whatever a
    /// pinned base is set to.
    #[inline]
    pub fn read_only(self) -> Self {
        self.alias(AliasClass::READ_ONLY)
    }

    /// Allows the access to fault, and gives it a trap site with this code.
    #[inline]
    pub fn trap(self, code: TrapCode) -> Self {
        Self { mem: Mem { trap: Some(code), ..self.mem }, ..self }
    }

    pub(crate) fn parts(self) -> (Value, Option<Value>, Mem) {
        (self.base, self.index, self.mem)
    }

    pub(crate) fn from_parts(base: Value, index: Value, mem: Mem) -> Self {
        Self { base, index: index.some(), mem }
    }
}

impl Builder {
    /// Reads a value of type `ty`.
    #[inline]
    pub fn load(&mut self, ty: Type, address: Address) -> Value {
        self.load_narrow(ty, Access::Full, address)
    }

    /// Reads fewer bytes than the integer type `ty` has, and extends them.
    pub fn load_narrow(&mut self, ty: Type, access: Access, address: Address) -> Value {
        let inst = self.access(Opcode::Load, ty, access, address, Value::NONE);
        self.checked(inst, |b, inst| b.number_load(b.simplify_address(inst)))
    }

    /// Writes `value`.
    #[inline]
    pub fn store(&mut self, value: Value, address: Address) {
        self.store_narrow(value, Access::Full, address);
    }

    /// Writes the low bytes of the integer `value`.
    pub fn store_narrow(&mut self, value: Value, access: Access, address: Address) {
        let inst = self.access(Opcode::Store, self.type_or_any(value), access, address, value);
        self.checked(inst, |b, inst| b.number_store(b.simplify_address(inst)));
    }

    /// Reserves `size` bytes of the frame, with undefined contents. `align` is at most 16.
    pub fn slot(&mut self, size: u32, align: u32) -> Slot {
        self.attempt(Slot::NONE, |b| {
            let data = SlotData { size, align };
            b.require("slot", data.check())?;
            Ok(b.body().slots.add(data)?)
        })
    }

    /// The address of a stack slot, as an `i64`.
    pub fn slot_addr(&mut self, slot: Slot) -> Value {
        self.slot_constant(Type::I64, slot)
    }

    /// The address of a slot, or as a reference, the object that deoptimisation rebuilds in it.
    pub(crate) fn slot_constant(&mut self, ty: Type, slot: Slot) -> Value {
        self.attempt(Value::NONE, |b| {
            if b.func.slots.lookup(slot).is_none() {
                return Err(b.misuse("slot_addr", "the slot is not one of this function's"));
            }
            b.address_constant(Opcode::SlotAddr, ty, slot.index() as u64)
        })
    }

    /// The address of a symbol, as an `i64`.
    pub fn symbol_addr(&mut self, symbol: inlay_ir::Symbol) -> Value {
        self.attempt(Value::NONE, |b| {
            b.address_constant(Opcode::SymbolAddr, Type::I64, symbol.0.into())
        })
    }

    /// The content of a pinned register, as an `i64`.
    pub fn get_pinned(&mut self, pin: Pin) -> Value {
        self.checked(Inst::new(Opcode::GetPinned, Type::I64, []).with(pin as u64), Self::append)
    }

    /// Sets a pinned register to the `i64` in `value`. Callees see the change, and so do callers,
    /// up to the nearest function in the C convention.
    pub fn set_pinned(&mut self, pin: Pin, value: Value) {
        let inst = Inst::new(Opcode::SetPinned, Type::I32, [value]).with(pin as u64);
        self.checked(inst, |b, inst| {
            let writer = b.append(inst)?;
            b.forget_memory(writer);
            Ok(writer)
        });
    }

    fn address_constant(&mut self, op: Opcode, ty: Type, id: u64) -> Step<Value> {
        self.number_constant(Inst::new(op, ty, []).with(id), 64)
    }

    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    fn access(&mut self, op: Opcode, ty: Type, access: Access, at: Address, value: Value) -> Inst {
        if at.mem.shift > 3 {
            self.misuse(op.name(), "an index can be shifted by 3 at most");
        }
        if at.index == Some(Value::NONE) {
            self.misuse(op.name(), "the index is not a value of this function");
        }
        let args = [at.base, at.index.unwrap_or_default(), value];
        Inst::new(op, ty, args).with(Mem { access, ..at.mem }.to_bits())
    }

    /// Moves the arithmetic that makes an address into the access.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    fn simplify_address(&self, mut inst: Inst) -> Inst {
        let mut mem = inst.mem();
        let [mut base, mut index, value] = inst.args;
        if let Some(sum) = self.func.insts.lookup(base).filter(|inst| inst.op == Opcode::Add) {
            match self.constant_of(sum.args[1]) {
                Some(c) if add_offset(&mut mem, c) => base = sum.args[0],
                None if index == Value::NONE => [base, index, _] = sum.args,
                _ => {}
            }
        }
        if inst.args[1] == Value::NONE {
            mem.shift = 0;
        }
        // An index is at most an extension of a sum of a shift.
        for _ in 0..4 {
            let Some(inner) = self.func.insts.lookup(index) else { break };
            let (x, c) = (inner.args[0], || self.constant_of(inner.args[1]));
            // An i32 wraps before it is extended, so only arithmetic that cannot wrap may move.
            let exact =
                |result: Option<u64>| inner.ty.is_wide() || result.is_some_and(|n| n >> 32 == 0);
            let shift = mem.shift;
            index = match inner.op {
                Opcode::Const if add_offset(&mut mem, inner.imm << shift) => {
                    mem.shift = 0;
                    Value::NONE
                }
                Opcode::Zext => x,
                Opcode::Add
                    if c().is_some_and(|c| {
                        exact(self.upper_bound(x).checked_add(c))
                            && add_offset(&mut mem, c << shift)
                    }) =>
                {
                    x
                }
                Opcode::Shl => match c().filter(|&c| c <= u64::from(3 - shift)) {
                    Some(c) if exact(Some(self.upper_bound(x) << c)) => {
                        mem.shift += c as u8;
                        x
                    }
                    _ => break,
                },
                _ => break,
            };
        }
        inst.args = [base, index, value];
        inst.with(mem.to_bits())
    }
}

/// Adds to the offset, if the sum fits.
#[inline(always)]
fn add_offset(mem: &mut Mem, extra: u64) -> bool {
    let sum = i32::try_from(i64::from(mem.offset).wrapping_add(extra as i64));
    sum.map(|sum| mem.offset = sum).is_ok()
}
