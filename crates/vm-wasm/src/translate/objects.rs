//! Globals, tables, references, and the calls to built-in functions.

use core::mem::size_of;

use inlay_jit::{Address, IntCond, Opcode, Type, Value};

use super::{Discovery, Translator};
use crate::TrapKind;
use crate::module::info::Init;
use crate::module::layout::{self, CONTEXT, RECORDS, class};
use crate::store::{Builtin, Record};

impl Translator<'_> {
    pub(super) fn global_get(&mut self, index: u32) {
        let global = &self.info.globals[index as usize];
        let value = match global.init {
            Some(Init::Bits(bits)) if !global.ty.mutable => {
                self.b.constant(global.ty.value.ir(), bits)
            }
            _ => {
                let address = self.global(index);
                self.b.load(global.ty.value.ir(), address)
            }
        };
        self.stack.push(value);
    }

    pub(super) fn global_set(&mut self, index: u32) {
        let (value, address) = (self.pop(), self.global(index));
        self.b.store(value, address);
    }

    fn global(&mut self, index: u32) -> Address {
        let word = layout::word(self.info.layout.global(index));
        let global = &self.info.globals[index as usize];
        match (global.ty.mutable, global.init) {
            (false, _) => word,
            (true, Some(_)) => word.alias(class::global(index)),
            (true, None) => {
                Address::new(self.b.load(Type::I64, word)).alias(class::IMPORTED_GLOBALS)
            }
        }
    }

    pub(super) fn ref_func(&mut self, function: u32) {
        self.escape(function);
        let record = self.record_of(function);
        self.stack.push(record);
    }

    /// The address of a function's record, which is what a table holds.
    pub(super) fn record_of(&mut self, function: u32) -> Value {
        if function < self.info.imported_functions {
            self.b.load(Type::I64, layout::word(self.info.layout.import(function)))
        } else {
            let records = self.b.load(Type::I64, layout::word(RECORDS));
            self.b.binary_imm(
                Opcode::Add,
                records,
                (function as usize * size_of::<Record>()) as i64,
            )
        }
    }

    pub(super) fn table_get(&mut self, table: u32) {
        let index = self.pop();
        let element = self.element(table, index, TrapKind::TableOutOfBounds);
        self.stack.push(self.b.load(Type::I64, element));
    }

    pub(super) fn table_set(&mut self, table: u32) {
        let [index, value] = self.pop_many();
        let element = self.element(table, index, TrapKind::TableOutOfBounds);
        self.b.store(value, element);
    }

    pub(super) fn table_size(&mut self, table: u32) {
        let len = self.table_len(table);
        self.stack.push(len);
    }

    pub(super) fn table_grow(&mut self, table: u32) {
        self.touch(table);
        let old = self.builtin(Builtin::TableGrow, &[table]);
        self.stack.push(old);
    }

    pub(super) fn table_bulk(&mut self, builtin: Builtin, tables: &[u32], immediates: &[u32]) {
        tables.iter().for_each(|&table| self.touch(table));
        self.bulk(builtin, immediates, TrapKind::TableOutOfBounds);
    }

    /// The address of a table's element. It traps with `kind` if there is none.
    pub(super) fn element(&mut self, table: u32, index: Value, kind: TrapKind) -> Address {
        let len = self.table_len(table);
        let outside = self.b.icmp(IntCond::Uge, index, len);
        self.b.trap_if(outside, kind.code());
        let index = self.confined_index(index, len);
        let base = self.b.load(Type::I64, layout::word(self.info.layout.table(table)));
        Address::new(base).index(index, 3).alias(class::ELEMENTS)
    }

    fn table_len(&mut self, table: u32) -> Value {
        self.touch(table);
        match self.info.tables[table as usize].size {
            size if size.is_fixed() => self.b.constant(Type::I32, size.min.into()),
            _ => self.b.load(Type::I32, layout::word(self.info.layout.table(table) + 1)),
        }
    }

    fn touch(&mut self, table: u32) {
        if table == 0 && self.info.fixed_table.is_some() {
            self.discovery = Some(Discovery::TableIsTouched);
        }
    }

    /// Calls a built-in function that reports failure by a result other than zero, and traps then.
    pub(super) fn bulk(&mut self, builtin: Builtin, immediates: &[u32], kind: TrapKind) {
        let failed = self.builtin(builtin, immediates);
        self.b.trap_if(failed, kind.code());
    }

    /// Calls a built-in function with the context, then the operands that it takes off the stack,
    /// then `immediates`.
    pub(super) fn builtin(&mut self, builtin: Builtin, immediates: &[u32]) -> Value {
        for &immediate in immediates {
            self.stack.push(self.b.constant(Type::I32, immediate.into()));
        }
        let signature = builtin.signature();
        let first = self.stack.len() + 1 - signature.params.len();
        self.stack.insert(first, self.b.get_pinned(CONTEXT));
        let result = self.b.call(builtin.symbol(), signature, &self.stack[first..]).get(0);
        self.stack.truncate(first);
        result
    }
}
