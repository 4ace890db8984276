//! The numbers, strings and instructions of a module file.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use inlay_jit::IntCond;
use inlay_jit::ic::{ClassId, MethodId};

use crate::program::{Arith, Op};
use crate::value::Value;

const ARITH: [Arith; 8] = {
    use Arith::*;
    [Add, Sub, Mul, Div, Rem, And, Or, Xor]
};

pub fn checksum(bytes: &[u8]) -> u64 {
    let mix = |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, mix)
}

#[derive(Default)]
pub struct Writer {
    pub bytes: Vec<u8>,
    /// Each string once, with its index.
    pub pool: BTreeMap<String, usize>,
}

impl Writer {
    /// Seven bits a byte, lowest first.
    pub fn number(&mut self, number: impl TryInto<u64>) {
        let mut number = number.try_into().unwrap_or(u64::MAX);
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }

    pub fn numbers<const N: usize>(&mut self, numbers: [u32; N]) {
        numbers.into_iter().for_each(|number| self.number(number));
    }

    pub fn blob(&mut self, bytes: &[u8]) {
        self.number(bytes.len());
        self.bytes.extend(bytes);
    }

    pub fn string(&mut self, text: &str) {
        let new = self.pool.len();
        let index = *self.pool.entry(text.into()).or_insert(new);
        self.number(index);
    }

    pub fn list<I: IntoIterator<IntoIter: ExactSizeIterator>>(
        &mut self,
        items: I,
        mut write: impl FnMut(&mut Self, I::Item),
    ) {
        let items = items.into_iter();
        self.number(items.len());
        items.for_each(|item| write(self, item));
    }

    pub fn op(&mut self, op: Op) {
        match op {
            Op::Const(value) => [0, value.0].into_iter().for_each(|number| self.number(number)),
            Op::Pop => self.numbers([1]),
            Op::Dup => self.numbers([2]),
            Op::Local(local) => self.numbers([3, local]),
            Op::SetLocal(local) => self.numbers([4, local]),
            Op::Global(global) => self.numbers([5, global]),
            Op::SetGlobal(global) => self.numbers([6, global]),
            Op::Captured(slot) => self.numbers([7, slot]),
            Op::Field(slot) => self.numbers([8, slot]),
            Op::SetField(slot) => self.numbers([9, slot]),
            Op::Index => self.numbers([10]),
            Op::SetIndex => self.numbers([11]),
            Op::New(class, count) => self.numbers([12, class.0, count]),
            Op::Arith(op) => self.numbers([13, op as u32]),
            Op::Compare(cond) => self.numbers([14, cond as u32]),
            Op::Jump(target) => self.numbers([15, target]),
            Op::JumpUnless(None, target) => self.numbers([16, target]),
            Op::JumpUnless(Some(cond), target) => self.numbers([17, cond as u32, target]),
            Op::Loop(number) => self.numbers([18, number]),
            Op::Call(method) => self.numbers([19, method.0]),
            Op::Send(selector) => self.numbers([20, selector]),
            Op::Return => self.numbers([21]),
            Op::Throw => self.numbers([22]),
        }
    }
}

/// Each method gives `None` if the bytes are not what a [`Writer`] wrote.
pub struct Reader<'s> {
    pub bytes: &'s [u8],
    pub pool: Vec<&'s str>,
}

impl<'s> Reader<'s> {
    pub fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        let last = self.bytes.iter().take(10).position(|&byte| byte < 0x80)?;
        let digits = self.bytes.split_off(..=last)?.iter().rev();
        digits.fold(0, |number, &byte| number << 7 | u64::from(byte & 0x7f)).try_into().ok()
    }

    pub fn blob(&mut self) -> Option<&'s [u8]> {
        let length = self.number()?;
        self.bytes.split_off(..length)
    }

    pub fn string(&mut self) -> Option<&'s str> {
        let index: usize = self.number()?;
        self.pool.get(index).copied()
    }

    pub fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.number::<u32>()?).map(|_| read(self)).collect()
    }

    fn one_of<T: Copy>(&mut self, choices: &[T]) -> Option<T> {
        choices.get(self.number::<usize>()?).copied()
    }

    pub fn op(&mut self) -> Option<Op> {
        Some(match self.number::<u8>()? {
            0 => Op::Const(Value(self.number()?)),
            1 => Op::Pop,
            2 => Op::Dup,
            3 => Op::Local(self.number()?),
            4 => Op::SetLocal(self.number()?),
            5 => Op::Global(self.number()?),
            6 => Op::SetGlobal(self.number()?),
            7 => Op::Captured(self.number()?),
            8 => Op::Field(self.number()?),
            9 => Op::SetField(self.number()?),
            10 => Op::Index,
            11 => Op::SetIndex,
            12 => Op::New(ClassId(self.number()?), self.number()?),
            13 => Op::Arith(self.one_of(&ARITH)?),
            14 => Op::Compare(self.one_of(IntCond::ALL)?),
            15 => Op::Jump(self.number()?),
            16 => Op::JumpUnless(None, self.number()?),
            17 => Op::JumpUnless(Some(self.one_of(IntCond::ALL)?), self.number()?),
            18 => Op::Loop(self.number()?),
            19 => Op::Call(MethodId(self.number()?)),
            20 => Op::Send(self.number()?),
            21 => Op::Return,
            22 => Op::Throw,
            _ => return None,
        })
    }
}
