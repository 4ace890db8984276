//! Marking the code that allocates an object, so that a pass can do without it.

use inlay_ir::{Inst, Opcode, Type, Value};

use crate::builder::Builder;

impl Builder {
    /// Begins code that allocates one object, and has no other effect that the program could miss. It
    /// may branch, collect and throw. If the object never escapes, that code is dropped.
    pub fn allocating(&mut self) {
        self.checked(Inst::new(Opcode::Allocating, Type::I32, []), |b, inst| {
            b.numbering.allocation = b.append(inst)?;
            Ok(Value::NONE)
        });
    }

    /// Ends the code that [`allocating`](Self::allocating) began, and gives the reference to use for
    /// `object` from here on. Any of its bytes that this function loads without having stored them
    /// since must be zero, so write the header after this.
    ///
    /// If code that did without the object deoptimises, the runtime asks the VM for one of this `kind`.
    pub fn allocated(&mut self, object: Value, kind: u64) -> Value {
        self.end_allocation(Inst::new(Opcode::Allocated, Type::Ref, [object]).with(kind))
    }

    /// As [`allocated`](Self::allocated), for an object that may come from a cache, such as a boxed
    /// number. Store its contents all the same. If it is ever compared with another, it is kept.
    pub fn boxed(&mut self, object: Value, kind: u64) -> Value {
        self.end_allocation(Inst::new(Opcode::Boxed, Type::Ref, [object]).with(kind))
    }

    pub(crate) fn end_allocation(&mut self, inst: Inst) -> Value {
        self.checked(inst, |b, inst| {
            b.forget_allocation();
            b.numbering.objects += 1;
            b.append(inst)
        })
    }
}
