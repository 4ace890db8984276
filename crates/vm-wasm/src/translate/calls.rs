//! Calls and tail calls.
//!
//! A call to another instance points the pins at that instance, and puts them back afterwards. A
//! tail call cannot put them back, so in a module that has such a tail call every call does.

use core::mem::offset_of;

use inlay_jit::{Address, Callee, IntCond, Signature, Type, Value};

use super::{Discovery, Translator};
use crate::TrapKind;
use crate::module::layout::{self, CONTEXT, HEAP, MEMORY_BASE, class};
use crate::store::Record;

/// What a call names.
#[derive(Clone, Copy)]
pub enum Target {
    Function(u32),
    /// The element whose index is on top of the stack.
    Table {
        ty: u32,
        table: u32,
    },
}

#[derive(Clone, Copy)]
pub struct Call {
    pub target: Target,
    pub is_tail: bool,
}

impl Translator<'_> {
    #[inline(always)]
    pub(super) fn call(&mut self, target: Target, is_tail: bool) {
        if self.scope.is_guided {
            self.paused = Some(Call { target, is_tail });
        } else {
            self.emit_call(Call { target, is_tail });
        }
    }

    /// Makes a real call. A body that is inlined at a plain call has no frame to give up, so a plain
    /// call serves for its tail call and takes no more stack. The caller of this then leaves it.
    #[inline(always)]
    pub(super) fn emit_call(&mut self, Call { target, is_tail }: Call) {
        match (target, is_tail && self.scope.exit == 0) {
            (Target::Function(function), false) => self.call_direct(function),
            (Target::Function(function), true) => self.return_call(function),
            (Target::Table { ty, table }, false) => self.call_indirect(ty, table),
            (Target::Table { ty, table }, true) => self.return_call_indirect(ty, table),
        }
    }

    /// An imported function is reached through its thunk, so every such call is direct.
    fn call_direct(&mut self, function: u32) {
        self.call_local(self.info.symbol(function).into(), self.info.type_of(function).signature());
    }

    fn return_call(&mut self, function: u32) {
        if function < self.info.imported_functions {
            self.tail_call_may_leave();
        }
        self.tail_call(self.info.symbol(function).into(), self.info.type_of(function).signature());
    }

    fn call_indirect(&mut self, ty: u32, table: u32) {
        let signature = self.info.types[ty as usize].signature();
        if let Some(code) = self.fixed_callee(ty, table) {
            return self.call_local(code.into(), signature);
        }
        let (code, context) = self.table_callee(ty, table);
        if self.info.tail_calls_leave {
            return self.call_foreign(code, context, signature);
        }

        let (foreign, done) = (self.b.label(), self.b.label());
        self.b.set_cold(foreign);
        let own = self.b.get_pinned(CONTEXT);
        let differs = self.b.icmp(IntCond::Ne, context, own);
        self.b.branch_if(differs, foreign);
        let first = self.carriers.len();
        self.carriers.extend(signature.results.iter().map(|&ty| self.b.var(ty)));

        self.stack.extend_from_within(self.stack.len() - signature.params.len()..);
        self.call_local(code.into(), signature);
        self.carry_results(first);
        self.b.jump(done);

        self.b.bind(foreign);
        self.call_foreign(code, context, signature);
        self.carry_results(first);
        self.b.bind(done);
        self.stack.extend(self.carriers.drain(first..).map(|var| self.b.get(var)));
    }

    fn return_call_indirect(&mut self, ty: u32, table: u32) {
        let code = match self.fixed_callee(ty, table) {
            Some(code) if !self.table_has_imports => code,
            Some(code) => {
                self.tail_call_may_leave();
                code
            }
            None => {
                self.tail_call_may_leave();
                let (code, context) = self.table_callee(ty, table);
                self.enter(context);
                code
            }
        };
        self.tail_call(code.into(), self.info.types[ty as usize].signature());
    }

    fn tail_call_may_leave(&mut self) {
        if !self.info.tail_calls_leave {
            self.discovery = Some(Discovery::TailCallLeaves);
        }
    }

    /// Moves the top of the stack into the carriers from `first` on.
    fn carry_results(&mut self, first: usize) {
        for carrier in (first..self.carriers.len()).rev() {
            let value = self.pop();
            self.b.set(self.carriers[carrier], value);
        }
    }

    /// If `table` is the fixed one, takes an index and yields the checked address of its function.
    fn fixed_callee(&mut self, ty: u32, table: u32) -> Option<Value> {
        let (len, index) = (self.info.fixed(table)?.len(), self.pop());
        let [found, wanted] = self.check_fixed(ty, len, index);
        let index = self.fixed_index(len, index);
        let [_, addresses, _] = self.info.layout.fixed_table(len);
        let code = self.b.load(Type::I64, layout::word(addresses).index(index, 3));
        Some(self.confined_callee(code, found, wanted))
    }

    /// The address of the word that describes an element of the fixed table. It traps if there is none.
    pub(super) fn fixed_tag(&mut self, len: usize, index: Value) -> Address {
        let outside = self.b.icmp_imm(IntCond::Uge, index, len as i64);
        self.b.trap_if(outside, TrapKind::UndefinedElement.code());
        layout::word(self.info.layout.fixed_table(len)[0]).index(self.fixed_index(len, index), 3)
    }

    fn fixed_index(&mut self, len: usize, index: Value) -> Value {
        let len = self.b.constant(Type::I32, len as u64);
        self.confined_index(index, len)
    }

    /// Traps unless the fixed table has a function of type `ty` at `index`. Yields the two tags
    /// that it compared.
    pub(super) fn check_fixed(&mut self, ty: u32, len: usize, index: Value) -> [Value; 2] {
        let (address, b) = (self.fixed_tag(len, index), &mut self.b);
        // One comparison also catches a null, which only the cold path tells apart.
        let (right, wrong) = (b.label(), b.label());
        let tag = b.load(Type::I32, address);
        let wanted = b.constant(Type::I32, self.info.types[ty as usize].tag().into());
        let matches = b.icmp(IntCond::Eq, tag, wanted);
        b.branch(matches, right, wrong);
        b.set_cold(wrong);
        b.bind(wrong);
        let null = b.icmp_imm(IntCond::Eq, tag, 0);
        b.trap_if(null, TrapKind::UninitializedElement.code());
        b.trap(TrapKind::IndirectCallType.code());
        b.bind(right);
        [tag, wanted]
    }

    /// Takes an index, and yields the checked code and context of its function in any other table.
    fn table_callee(&mut self, ty: u32, table: u32) -> (Value, Value) {
        let index = self.pop();
        let record = self.checked_record(ty, table, index);
        self.open_record(record)
    }

    /// The record at `index` of such a table. It traps unless that is of a function of type `ty`.
    pub(super) fn checked_record(&mut self, ty: u32, table: u32, index: Value) -> Value {
        let element = self.element(table, index, TrapKind::UndefinedElement);
        let b = &mut self.b;
        let record = b.load(Type::I64, element);
        let null = b.icmp_imm(IntCond::Eq, record, 0);
        b.trap_if(null, TrapKind::UninitializedElement.code());
        let found = b.load(Type::I32, field(record, offset_of!(Record, type_id)));
        let wanted = b.load(Type::I32, layout::word(self.info.layout.type_id(ty)));
        let differs = b.icmp(IntCond::Ne, found, wanted);
        b.trap_if(differs, TrapKind::IndirectCallType.code());
        self.confined_callee(record, found, wanted)
    }

    /// The code and the context in a function's record.
    pub(super) fn open_record(&mut self, record: Value) -> (Value, Value) {
        let code = self.b.load(Type::I64, field(record, offset_of!(Record, code)));
        (code, self.b.load(Type::I64, field(record, offset_of!(Record, context))))
    }

    /// Points the pins at the instance that has this context.
    pub(super) fn enter(&mut self, context: Value) {
        let base = self.b.load(Type::I64, field(context, layout::offset(MEMORY_BASE) as usize));
        self.b.set_pinned(CONTEXT, context);
        self.b.set_pinned(HEAP, base);
    }

    fn call_local(&mut self, callee: Callee, signature: Signature<'_>) {
        let own = self.info.tail_calls_leave.then(|| self.b.get_pinned(CONTEXT));
        self.plain_call(callee, signature);
        if let Some(own) = own {
            self.enter(own);
        }
    }

    pub(super) fn call_foreign(&mut self, code: Value, context: Value, signature: Signature<'_>) {
        let own = self.b.get_pinned(CONTEXT);
        self.enter(context);
        self.plain_call(code.into(), signature);
        self.enter(own);
    }

    /// Replaces the arguments on the stack with the results.
    #[inline]
    pub(super) fn plain_call(&mut self, callee: Callee, signature: Signature<'_>) {
        let first = self.stack.len() - signature.params.len();
        let results = self.b.call(callee, signature, &self.stack[first..]);
        self.stack.truncate(first);
        self.stack.extend(results.iter());
        // A builder that has failed yields no results, but the stack must keep its shape.
        self.stack.resize(first + signature.results.len(), Value::NONE);
    }

    pub(super) fn tail_call(&mut self, callee: Callee, signature: Signature<'_>) {
        let first = self.stack.len() - signature.params.len();
        self.b.tail_call(callee, signature, &self.stack[first..]);
        self.dead = 1;
    }
}

/// A field of a record or context, neither of which an instruction stores to.
pub(super) fn field(object: Value, offset: usize) -> Address {
    Address::new(object).offset(offset as i32).alias(class::STABLE)
}
