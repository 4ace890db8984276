//! The memory: loads, stores, their bounds checks, and the bulk instructions.

use inlay_jit::{Access, Address, IntCond, Opcode, Region, Type, Value};

use super::Translator;
use crate::TrapKind;
use crate::module::layout::{self, HEAP, MEMORY_BASE, MEMORY_SIZE, class};
use crate::store::Builtin;
use crate::types::PAGE_BYTES;

/// A copy or fill of a constant length up to this becomes loads and stores.
const INLINE_BYTES: u64 = 128;
/// A copy of up to so many bytes goes through integer registers.
const INTEGER_BYTES: u64 = 32;
/// The most pieces that such a length has: fifteen words, and then four, two and one bytes.
const INLINE_PIECES: usize = 18;

impl Translator<'_> {
    pub(super) fn load(&mut self, ty: Type, access: Access, offset: u64) {
        let index = self.pop();
        let address = self.heap(index, offset, access.bytes(ty).into());
        self.stack.push(self.b.load_narrow(ty, access, address));
    }

    pub(super) fn store(&mut self, bytes: u64, access: Access, offset: u64) {
        let [index, value] = self.pop_many();
        let address = self.heap(index, offset, bytes);
        self.b.store_narrow(value, access, address);
    }

    /// The address of `bytes` at `index + offset`, with whatever keeps them in bounds.
    #[inline(always)]
    fn heap(&mut self, index: Value, offset: u64, bytes: u64) -> Address {
        let reach = offset + bytes;
        let mut address = Address::pinned(HEAP).alias(class::HEAP);
        if self.b.constant_of(index).is_none_or(|index| index + reach > self.least_size()) {
            if self.guarded {
                address = address.trap(TrapKind::MemoryOutOfBounds.code());
            } else {
                self.check(index, reach);
                if self.confined {
                    return self.confined_address(address, index, offset, reach);
                }
            }
        }
        match i32::try_from(offset) {
            Ok(offset) => address.index(index, 0).offset(offset),
            Err(_) => address.index(self.widened(index, offset), 0),
        }
    }

    /// `index + extra` as an `i64`, where it cannot wrap.
    pub(super) fn widened(&mut self, index: Value, extra: u64) -> Value {
        let index = self.b.zext(index);
        self.b.binary_imm(Opcode::Add, index, extra as i64)
    }

    #[inline]
    pub(super) fn least_size(&self) -> u64 {
        self.info.memory.map_or(0, |pages| u64::from(pages.min) * PAGE_BYTES)
    }

    fn size_is_fixed(&self) -> bool {
        self.info.memory.is_some_and(|pages| pages.is_fixed())
    }

    /// Traps unless the memory has `reach` bytes from `index` on.
    fn check(&mut self, index: Value, reach: u64) {
        let size = (!self.size_is_fixed()).then(|| layout::word(MEMORY_SIZE));
        let code = TrapKind::MemoryOutOfBounds.code();
        self.b.check_bounds(index, reach, Region { least: self.least_size(), size, code });
    }

    fn memory_bytes(&mut self) -> Value {
        match self.size_is_fixed() {
            true => self.b.constant(Type::I64, self.least_size()),
            false => self.b.load(Type::I64, layout::word(MEMORY_SIZE)),
        }
    }

    pub(super) fn memory_size(&mut self) {
        let bytes = self.memory_bytes();
        let pages = self.b.binary_imm(Opcode::UShr, bytes, PAGE_BYTES.ilog2().into());
        self.stack.push(self.b.wrap(pages));
    }

    pub(super) fn memory_grow(&mut self) {
        let old = self.builtin(Builtin::MemoryGrow, &[]);
        self.stack.push(old);
        self.follow_memory();
    }

    /// Points the pin at the memory again, after something that may have moved it.
    pub(super) fn follow_memory(&mut self) {
        if !self.guarded {
            let base = self.b.load(Type::I64, layout::word(MEMORY_BASE));
            self.b.set_pinned(HEAP, base);
        }
    }

    pub(super) fn memory_copy(&mut self) {
        let Some(len) = self.short_length() else {
            let [to, from, len] = self.pop_many();
            let ([to, from], len) = self.checked_ranges([to, from], len);
            self.stack.extend([to, from, len]);
            self.builtin(Builtin::MemoryCopy, &[]);
            return;
        };
        let [to, from, _] = self.pop_many();
        // The ranges may overlap, so everything is read first. Floats have more registers to spare.
        let has_floats = len > INTEGER_BYTES && !self.config.target.env.general_only;
        let mut values = [Value::NONE; INLINE_PIECES];
        for ((offset, access), value) in pieces(len).zip(&mut values) {
            let ty = if has_floats && access == Access::Full { Type::F64 } else { Type::I64 };
            let address = self.heap(from, offset, access.bytes(ty).into());
            *value = self.b.load_narrow(ty, access, address);
        }
        self.store_pieces(to, len, values);
    }

    pub(super) fn memory_fill(&mut self) {
        let Some(len) = self.short_length() else {
            let [to, value, len] = self.pop_many();
            let ([to], len) = self.checked_ranges([to], len);
            self.stack.extend([to, value, len]);
            self.builtin(Builtin::MemoryFill, &[]);
            return;
        };
        let [to, value, _] = self.pop_many();
        let byte = self.b.binary_imm(Opcode::And, value, 0xff);
        let byte = self.b.zext(byte);
        let word = self.b.binary_imm(Opcode::Mul, byte, 0x0101_0101_0101_0101);
        self.store_pieces(to, len, [word; INLINE_PIECES]);
    }

    /// Traps unless the memory has `len` bytes from each start on, and yields all as `i64`.
    fn checked_ranges<const N: usize>(
        &mut self,
        starts: [Value; N],
        len: Value,
    ) -> ([Value; N], Value) {
        let (size, wanted) = (self.memory_bytes(), self.b.zext(len));
        let mut len = wanted;
        let starts = starts.map(|start| {
            let b = &mut self.b;
            let start = b.zext(start);
            let end = b.add(start, wanted);
            let outside = b.icmp(IntCond::Ugt, end, size);
            b.trap_if(outside, TrapKind::MemoryOutOfBounds.code());
            if !self.confined {
                return start;
            }
            let limit = b.binary_imm(Opcode::Add, size, 1);
            len = b.confine(len, end, limit);
            b.confine(start, end, limit)
        });
        (starts, len)
    }

    /// The length on top of the stack, if it is a constant that is worth expanding.
    fn short_length(&self) -> Option<u64> {
        self.b.constant_of(*self.stack.last()?).filter(|len| (1..=INLINE_BYTES).contains(len))
    }

    fn store_pieces(&mut self, to: Value, len: u64, values: [Value; INLINE_PIECES]) {
        for ((offset, access), value) in pieces(len).zip(values) {
            let address = self.heap(to, offset, access.bytes(Type::I64).into());
            self.b.store_narrow(value, access, address);
        }
    }
}

/// The offsets and widths that cover `len` bytes. The last comes first, so that a range that is out
/// of bounds traps before anything is written.
fn pieces(mut len: u64) -> impl Iterator<Item = (u64, Access)> {
    core::iter::from_fn(move || {
        let access = match len.trailing_zeros() {
            0 => Access::U8,
            1 => Access::U16,
            2 => Access::U32,
            _ => Access::Full,
        };
        len = len.checked_sub(access.bytes(Type::I64).into())?;
        Some((len, access))
    })
}
