//! The code between the host and the guest. Values cross in an array of 64-bit words, where the
//! results replace the arguments.

use inlay_jit::Type::I64;
use inlay_jit::{Address, IntCond, Signature, Type, Value};

use super::Translator;
use crate::module::info::TypeInfo;
use crate::module::layout::{self, CONTEXT};
use crate::store::Builtin;
use crate::trap::HOST_FAILED;

impl Translator<'_> {
    /// Builds the function that stands for an import, whether it comes from an instance or the host.
    pub(super) fn import_thunk(&mut self, index: u32) {
        let signature = self.info.type_of(index).signature();
        self.b.begin(signature);
        let record = self.b.load(I64, layout::word(self.info.layout.import(index)));
        let (code, context) = self.open_record(record);

        // A host function's record is the importer's own, and leads back here.
        let (own, host) = (self.b.get_pinned(CONTEXT), self.b.label());
        let is_host = self.b.icmp(IntCond::Eq, context, own);
        self.b.branch_if(is_host, host);
        self.take_arguments(signature);
        if self.info.tail_calls_leave {
            self.enter(context);
            self.tail_call(code.into(), signature);
        } else {
            self.call_foreign(code, context, signature);
            self.b.ret(&self.stack);
        }

        self.b.bind(host);
        let words = signature.params.len().max(signature.results.len()).max(1) as u32;
        let slot = self.b.slot(words * 8, 8);
        let array = self.b.slot_addr(slot);
        self.take_arguments(signature);
        self.write_array(array);
        self.stack.push(array);
        let failed = self.builtin(Builtin::CallHost, &[words, index]);
        self.b.trap_if(failed, HOST_FAILED);
        self.follow_memory();
        self.read_array(array, signature.results);
        self.b.ret(&self.stack);
        self.dead = 0;
    }

    /// Builds `extern "C" fn(context, code, array)`, which calls any function of one type.
    pub(super) fn entry(&mut self, ty: &TypeInfo) {
        self.b.begin(Signature::c(&[I64; 3], &[]));
        let [context, code, array] = [0, 1, 2].map(|index| self.b.arg(index));
        self.enter(context);
        self.read_array(array, ty.signature().params);
        self.plain_call(code.into(), ty.signature());
        self.write_array(array);
        self.b.ret(&[]);
    }

    fn take_arguments(&mut self, signature: Signature<'_>) {
        self.stack.clear();
        self.stack.extend((0..signature.params.len()).map(|index| self.b.arg(index)));
    }

    /// Replaces the stack with the values in an array.
    fn read_array(&mut self, array: Value, types: &[Type]) {
        self.stack.clear();
        for (word, &ty) in types.iter().enumerate() {
            self.stack.push(self.b.load(ty, Address::new(array).offset(layout::offset(word))));
        }
    }

    /// Empties the stack into an array.
    fn write_array(&mut self, array: Value) {
        for (word, value) in self.stack.drain(..).enumerate() {
            self.b.store(value, Address::new(array).offset(layout::offset(word)));
        }
    }
}
