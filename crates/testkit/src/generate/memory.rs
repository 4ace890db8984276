//! Loads, stores, stack slots and pinned registers.

use inlay_base::Id;
use inlay_ir::Opcode::*;
use inlay_ir::{Access, AliasClass, Inst, Mem, Pin, SlotData, Type, Value};

use super::Gen;
use crate::contract::{BUFFER_BYTES, External, FAULT, ZERO_OFFSET};

/// Initialised bytes that all belong to one alias class.
#[derive(Clone, Copy)]
pub struct Region {
    /// The address of the slot; none for the buffer.
    slot: Option<Value>,
    pub start: i32,
    len: u32,
    pub alias: AliasClass,
}

impl Region {
    const fn of_buffer(start: i32, len: u32, alias: AliasClass) -> Self {
        Self { slot: None, start, len, alias }
    }
}

const INPUT: Region = Region::of_buffer(0, 512, AliasClass::READ_ONLY);
const LOG: Region = Region::of_buffer(512, 1344, AliasClass(1));
/// Small, so that accesses often meet. The last one ends where the buffer does.
pub const WORK: [Region; 2] =
    [Region::of_buffer(1856, 128, AliasClass(2)), Region::of_buffer(1984, 64, AliasClass(700))];

/// An address, with the number of bytes from it that lie within its region.
#[derive(Clone, Copy)]
pub struct Place {
    base: Value,
    index: Value,
    mem: Mem,
    room: u32,
}

impl Place {
    fn at(base: Value, offset: i32, alias: AliasClass) -> Self {
        Self { base, index: Value::NONE, mem: Mem { offset, alias, ..Mem::default() }, room: 8 }
    }

    fn pinned(mut self, pin: Pin) -> Self {
        (self.base, self.mem.pin) = (Value::NONE, Some(pin));
        self
    }

    fn load(self, ty: Type) -> Inst {
        Inst::new(Load, ty, [self.base, self.index]).with(self.mem.to_bits())
    }

    fn store(self, ty: Type, value: Value) -> Inst {
        Inst::new(Store, ty, [self.base, self.index, value]).with(self.mem.to_bits())
    }
}

impl Gen<'_, '_> {
    pub fn set_up_pins(&mut self) {
        for pin in self.plan.base_pins.clone() {
            self.set_pin(pin, self.buffer);
        }
        for pin in self.plan.data_pins.clone() {
            let value = self.any_constant(Type::I64);
            self.set_pin(pin, value);
        }
    }

    pub fn set_up_slots(&mut self, mut may_be_large: bool) {
        for class in 0..self.dice.pick(&[0, 0, 1, 2, 4]) {
            let large = self.dice.one_in(4) && std::mem::take(&mut may_be_large);
            let sizes: &[u32] =
                if large { &[4113, 9000, 33000, 70001] } else { &[16, 17, 24, 130] };
            let (size, align) = (self.dice.pick(sizes), 1 << self.dice.below(5));
            let slot = self.writer.slot(SlotData { size, align }).index() as u64;
            let address = self.emit(Inst::new(SlotAddr, Type::I64, []).with(slot));
            let (start, alias) = (self.dice.pick(&[size as i32 - 16, 0]), AliasClass(3 + class));
            for offset in [start, start + 8] {
                let value = self.pooled(Type::I64);
                self.emit(Place::at(address, offset, alias).store(Type::I64, value));
            }
            self.slots.push(Region { slot: Some(address), start, len: 16, alias });
            if self.dice.one_in(4) {
                let misalignment = self.with_constant(And, address, u64::from(align) - 1);
                self.keep(misalignment);
            }
        }
    }

    fn set_pin(&mut self, pin: Pin, value: Value) {
        self.emit(Inst::new(SetPinned, Type::I32, [value]).with(pin as u64));
    }

    fn get_pin(&mut self, pin: Pin) -> Value {
        self.emit(Inst::new(GetPinned, Type::I64, []).with(pin as u64))
    }

    /// The same `i64`, by a way that no optimiser can see through.
    pub fn hidden(&mut self, value: Value) -> Value {
        let zero = self.emit(Place::at(self.buffer, ZERO_OFFSET, INPUT.alias).load(Type::I64));
        self.binary(Add, value, zero)
    }

    /// An unknown value, from a load that needs no other operand. A reference may be an object.
    pub fn plain_load(&mut self, ty: Type) -> Value {
        if ty == Type::Ref && self.plan.has_vm && !self.dice.one_in(4) {
            return self.object();
        }
        let offset = self.dice.range(0..=INPUT.len / ty.bytes() - 1) * ty.bytes();
        let alias = self.dice.pick(&[INPUT.alias, AliasClass::ANY]);
        self.emit(Place::at(self.buffer, offset as i32, alias).load(ty))
    }

    /// Makes `value` part of the outcome.
    pub fn log(&mut self, value: Value) {
        let (ty, mut value) = (self.ty(value), self.exact(value));
        let offset = LOG.start + (self.plan.logged * 8 % LOG.len as usize) as i32;
        self.plan.logged += 1;
        let place = Place::at(self.buffer, offset, LOG.alias);
        // A sum shows every time that this point ran, not only the last.
        if ty.is_int() && self.dice.one_in(2) {
            let sum = self.emit(place.load(ty));
            value = self.binary(Add, sum, value);
        }
        self.emit(place.store(ty, value));
    }

    fn region(&mut self, writable: bool) -> Region {
        let input = (!writable).then_some(INPUT);
        let regions: Vec<_> = WORK.iter().chain(&self.slots).copied().chain(input).collect();
        self.dice.pick(&regions)
    }

    /// An `i64` that points to eight writable bytes.
    pub fn pointer(&mut self) -> Value {
        let region = self.region(true);
        let offset = region.start as u32 + self.dice.range(0..=region.len - 8);
        self.with_constant(Add, region.slot.unwrap_or(self.buffer), offset.into())
    }

    /// An `i64` that points to eight bytes that can be read. It is often a constant.
    pub fn readable_address(&mut self) -> Value {
        match (self.dice.below(3), self.dice.find(&self.slots, |region| region.start == 0)) {
            (0, Some(Region { slot: Some(slot), .. })) => slot,
            (1, _) => self.pointer(),
            _ => self.address_of(External::Scratch),
        }
    }

    /// A new address in any of the forms that the IR and the targets have.
    fn new_place(&mut self, writable: bool) -> Place {
        let region = self.region(writable);
        let base = match (region.slot, self.dice.below(8), self.plan.base_pins.last()) {
            (Some(slot), ..) => slot,
            (_, 6, _) => self.address_of(External::Scratch),
            (_, 7, Some(&pin)) => self.get_pin(pin),
            _ => self.buffer,
        };
        let mut place = Place::at(base, region.start, region.alias);
        let mut spare = region.len - 8;
        // What must be added to the base to make up for the index and the offset.
        let mut bias = 0;
        if self.dice.one_in(2) {
            place.mem.shift = self.dice.below(4) as u8;
            let mask = if spare >= 56 { 7 } else { 1 };
            spare -= mask << place.mem.shift;
            let excess;
            (place.index, excess) = self.index(mask.into());
            bias = (excess << place.mem.shift).wrapping_neg();
        }
        let offset = self.dice.range(0..=spare) & self.dice.pick(&[!7, !7, !3, !0]);
        place.mem.offset += offset as i32;
        place.room += spare - offset;
        if self.dice.one_in(5) {
            let far = [i32::MAX - 16, i32::MIN, 4097, -257, 32760, 1 << 24, -4096, 255];
            let far = self.dice.pick(&far);
            bias = bias.wrapping_add_signed(i64::from(place.mem.offset) - i64::from(far));
            place.mem.offset = far;
        }
        if bias != 0 {
            let base = self.with_constant(Add, base, bias);
            place.base = if self.dice.one_in(2) { self.hidden(base) } else { base };
        }
        let pins = if place.base == self.buffer { &self.plan.base_pins[..] } else { &[] };
        match (self.dice.find(pins, |_| true), self.dice.below(6)) {
            (Some(pin), 0..3) => place = place.pinned(pin),
            (_, 3) if region.slot.is_none() => {
                place.base = self.unary(RefCast, Type::Ref, place.base)
            }
            (_, 4) => place = self.spelled_out(place),
            _ => {}
        }
        self.scope.places.push(place);
        place
    }

    /// An index, and the constant by which it exceeds a number from 0 to `mask`.
    fn index(&mut self, mask: u64) -> (Value, u64) {
        let ty = self.dice.int_type();
        let small = self.masked(ty, mask);
        let high = self.dice.pick(&[0x8000_0000, 0xffff_ff00, 0x4000_0000]);
        match self.dice.below(8) {
            // Scaled, this passes 2^32.
            4 => (self.with_constant(Or, small, high), high),
            // These wrap in 32 bits, and would not in an address.
            5 if ty == Type::I32 => {
                let large = self.with_constant(Or, small, high);
                (self.with_constant(Add, large, high.wrapping_neg()), 0)
            }
            6 if ty == Type::I32 => {
                let half = self.with_constant(UShr, small, 1);
                let large = self.with_constant(Or, half, 0x8000_0000);
                (self.with_constant(Shl, large, 1), 0)
            }
            7 if ty == Type::I32 => {
                let negative = self.with_constant(Sub, small, 16);
                (self.unary(Sext, Type::I64, negative), 16u64.wrapping_neg())
            }
            3 => (self.constant(ty, high + mask), high),
            _ => (small, 0),
        }
    }

    /// The same address, computed by instructions.
    fn spelled_out(&mut self, mut place: Place) -> Place {
        if let Some(index) = std::mem::take(&mut place.index).some() {
            let wide = if self.ty(index) == Type::I32 {
                self.unary(Zext, Type::I64, index)
            } else {
                index
            };
            let shift = std::mem::take(&mut place.mem.shift);
            let (op, bits) = self.dice.pick(&[(Shl, shift.into()), (Mul, 1 << shift)]);
            let scaled = if shift == 0 { wide } else { self.with_constant(op, wide, bits) };
            place.base = self.binary(Add, place.base, scaled);
        }
        if self.dice.one_in(2) {
            let offset = std::mem::take(&mut place.mem.offset);
            place.base = self.with_constant(Add, place.base, offset as u64);
        }
        place
    }

    /// A new or earlier address.
    fn place(&mut self, writable: bool) -> Place {
        let suits = |place: &Place| !writable || place.mem.alias != AliasClass::READ_ONLY;
        let recent = &self.scope.places[self.scope.places.len().saturating_sub(4)..];
        let earlier = self.dice.one_in(2).then(|| self.dice.find(recent, suits)).flatten();
        earlier.unwrap_or_else(|| self.new_place(writable))
    }

    /// One way to access a `ty` at or near `place`.
    fn vary(&mut self, mut place: Place, ty: Type) -> Place {
        let mem = &mut place.mem;
        if self.dice.one_in(3) {
            mem.access =
                self.dice.find(Access::ALL, |access| access.suits(ty)).unwrap_or(mem.access);
        }
        if self.dice.one_in(6) {
            mem.offset += self.dice.range(0..=place.room.min(16) - mem.access.bytes(ty)) as i32;
        }
        if self.dice.one_in(3) {
            mem.alias = AliasClass::ANY;
        }
        mem.trap = self.dice.one_in(5).then_some(FAULT);
        place
    }

    pub fn load(&mut self, ty: Type) -> Value {
        let place = self.place(false);
        let place = self.vary(place, ty);
        self.emit(place.load(ty))
    }

    fn store_at(&mut self, place: Place, ty: Type) {
        let (value, place) = (self.exact_operand(ty), self.vary(place, ty));
        self.emit(place.store(ty, value));
    }

    pub fn access(&mut self) {
        let ty = self.dice.ty();
        if self.dice.one_in(2) {
            let place = self.place(true);
            self.store_at(place, ty);
        } else {
            let value = self.load(ty);
            self.keep(value);
        }
    }

    /// A load, an operation and a store to the same place.
    pub fn update_in_place(&mut self) {
        let (ty, place) = (self.dice.int_type(), self.place(true));
        let (place, op) = (self.vary(place, ty), self.dice.pick(&[Add, Sub, And, Or, Xor, Shl]));
        let early = self.dice.one_in(2).then(|| self.operand(ty));
        let old = self.emit(place.load(ty));
        if self.dice.one_in(6) {
            self.access();
        }
        let other = early.unwrap_or_else(|| self.any_constant(ty));
        let [a, b] = self.dice.pick(&[[old, other], [old, other], [other, old]]);
        let new = self.binary(op, a, b);
        self.emit(place.store(ty, new));
        self.scope.pool.extend(self.dice.pick(&[None, None, Some(old), Some(new)]));
    }

    /// Two accesses to one place, around something that may change it.
    pub fn reload(&mut self) {
        let (ty, place) = (self.dice.ty(), self.place(true));
        if self.dice.one_in(2) {
            self.store_at(place, ty);
        } else {
            let first = self.emit(place.load(ty));
            self.keep(first);
        }
        match self.dice.below(4) {
            0 => self.nested(),
            1 => self.access(),
            2 => {
                let other = self.dice.ty();
                self.store_at(place, other);
            }
            _ => {}
        }
        let ty = if self.dice.one_in(4) { self.dice.ty() } else { ty };
        let place = self.vary(place, ty);
        let second = self.emit(place.load(ty));
        self.keep(second);
    }

    pub fn use_pin(&mut self) {
        if let Some(pin) = self.dice.find(&self.plan.data_pins, |_| true) {
            let old = self.get_pin(pin);
            self.keep(old);
            if self.dice.one_in(2) {
                let new = self.operand(Type::I64);
                self.set_pin(pin, new);
            }
        }
        // The same operands, with the register moved in between, make another address.
        if let Some(pin) = self.dice.find(&self.plan.base_pins, |_| true) {
            let place = Place::at(self.buffer, WORK[0].start, WORK[0].alias).pinned(pin);
            let moved = self.with_constant(Add, self.buffer, 8);
            for base in [moved, self.buffer] {
                let value = self.emit(place.load(Type::I64));
                self.keep(value);
                self.set_pin(pin, base);
            }
        }
    }

    /// A load of the last bytes before a fault, which must get no wider; or an access after them.
    pub fn edge_of_memory(&mut self) {
        let ty = self.dice.ty();
        let mut place = Place::at(self.buffer, BUFFER_BYTES as i32, WORK[1].alias);
        place.mem.access = self.dice.find(Access::ALL, |a| a.suits(ty)).unwrap_or(Access::Full);
        if self.dice.one_in(4) {
            place.mem.trap = Some(FAULT);
            if self.dice.one_in(2) {
                let value = self.exact_operand(ty);
                self.emit(place.store(ty, value));
                return;
            }
        } else {
            place.mem.offset -= place.mem.access.bytes(ty) as i32;
        }
        let (other, loaded) = (self.pooled(ty), self.emit(place.load(ty)));
        let value = match (ty, self.dice.below(4)) {
            (Type::Ref, _) | (_, 0) => loaded,
            (Type::I32 | Type::I64, _) => self.binary(Xor, other, loaded),
            (_, 1) => self.binary(FCopysign, other, loaded),
            (_, 2) => self.binary(FMax, other, loaded),
            _ => self.unary(FNeg, ty, loaded),
        };
        self.keep(value);
    }
}
