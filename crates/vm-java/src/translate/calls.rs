//! Real calls, and the natives that a few instructions replace.

use inlay_jit::Type::{F32, I32, I64, Ref};
use inlay_jit::front::{Call, Facts, Parse};
use inlay_jit::ir::Shape;
use inlay_jit::{Address, Builder, IntCond, Opcode, Signature, Type, Value};

use super::objects::{call_leaf, load, store};
use super::types::{class_id, facts_of, is_null, record_word, secondary};
use super::{CHECK, Translator, VM_STATE, context, global};
use crate::class::{Dispatch, Method, Target, record};
use crate::memory::{Context, ENTRIES};
use crate::native::Native;

pub fn argument(index: usize) -> Address {
    global((std::mem::offset_of!(Context, arguments) + 8 * index) as u32).alias(VM_STATE)
}

/// A value as an interpreter's register holds it.
pub fn to_bits(b: &mut Builder, value: Value) -> Value {
    match b.type_of(value) {
        Some(I64) => value,
        Some(I32) => b.zext(value),
        Some(F32) => {
            let bits = b.bitcast(I32, value);
            b.zext(bits)
        }
        _ => b.bitcast(I64, value),
    }
}

fn from_bits(b: &mut Builder, ty: Type, bits: Value) -> Value {
    let bits = if ty.is_wide() { bits } else { b.convert(Opcode::Wrap, I32, bits) };
    if ty.is_int() { bits } else { b.bitcast(ty, bits) }
}

impl Translator<'_> {
    pub(super) fn real_call(&self, p: &mut Parse<'_>, target: &Target, call: Call<'_>) {
        // A frame that calls nothing cannot recurse, so the stack is checked only here.
        let marker = p.b.slot(1, 1);
        let (here, limit) =
            (p.b.slot_addr(marker), p.b.load(I64, context!(stack_limit).read_only()));
        let overflows = p.b.icmp(IntCond::Ult, here, limit);
        p.deopt_if(overflows, CHECK);

        let id = match (call.target, target.dispatch) {
            (Some(method), _) => p.b.i32(method.0 as i32),
            (None, Dispatch::Direct) => p.b.i32(target.method.id as i32),
            (None, Dispatch::Virtual(slot)) => {
                let class = class_id(p, call.args[0]);
                record_word(p, class, record::VTABLE + 4 * slot)
            }
            (None, Dispatch::Interface { secondary: place, index }) => {
                let class = class_id(p, call.args[0]);
                let table = secondary(p, class, place);
                let is_missing = p.b.icmp_imm(IntCond::Eq, table, 0);
                p.deopt_if(is_missing, CHECK);
                p.b.load(I32, global(4 * index).index(table, 0).read_only())
            }
        };
        p.b.store(id, context!(callee));
        let code = p.b.load(I64, global(ENTRIES).index(id, 3).alias(VM_STATE));
        let results = p.call_code(code, target.method.signature(), call.args);
        results.iter().for_each(|result| p.push(result));
    }

    /// Replaces a call of a native, and says whether it did.
    pub(super) fn intrinsic(&self, p: &mut Parse<'_>, method: &Method, args: &[Value]) -> bool {
        if let Some(op) = method.array_op {
            return self.array_op(p, op, args).is_some();
        }
        if method.is_boxing() {
            return self.boxing(p, method.class, args[0]).is_some();
        }
        // The base may be null, with an absolute address as the offset.
        let raw = || Address::new(args[1]).index(args[2], 0);
        let result = match method.native {
            None | Some(Native::Full(_)) => return false,
            Some(Native::Constant(bits)) => method.result.map(|ty| p.b.constant(ty, bits)),
            Some(Native::Arith(op)) => method.result.map(|ty| {
                let result = super::ops::arithmetic(p, op, ty, args[0], args[args.len() - 1]);
                let is_count = op.shape() != Shape::Convert && ty != method.params[0];
                if is_count { p.b.convert(Opcode::Wrap, ty, result) } else { result }
            }),
            Some(Native::Pick(cond)) => {
                let is_first = p.b.icmp(cond, args[0], args[1]);
                Some(p.b.select(is_first, args[0], args[1]))
            }
            Some(Native::Leaf(_)) => {
                let none = p.b.i64(0);
                let [a, b] = [0, 1].map(|at| args.get(at).map_or(none, |&it| to_bits(p.b, it)));
                let args = [p.b.load(I64, context!(vm)), p.b.i32(method.id as i32), a, b];
                let signature = Signature::c(&[I64, I32, I64, I64], &[I64]);
                let bits = call_leaf(p, context!(leaf), signature, &args, None);
                method.result.map(|ty| from_bits(p.b, ty, bits))
            }
            Some(Native::Peek(kind)) => Some(load(p, kind, raw())),
            Some(Native::Poke(kind)) => {
                store(p, kind, args[3], raw());
                None
            }
            Some(Native::Exchange { kind, returns_old }) => {
                let old = load(p, kind, raw());
                let is_expected = p.b.icmp(IntCond::Eq, old, args[3]);
                let new = p.b.select(is_expected, args[4], old);
                store(p, kind, new, raw());
                Some(if returns_old { old } else { is_expected })
            }
            Some(Native::GetClass) => Some(self.mirror_of(p, args[0])),
        };
        result.into_iter().for_each(|result| p.push(result));
        true
    }

    fn mirror_of(&self, p: &mut Parse<'_>, object: Value) -> Value {
        let exact = p.facts(object).exact.map(|class| self.0.class(class.0));
        if let Some(class) = exact.filter(|class| !self.0.existing_mirror(class).is_null()) {
            return self.constant_object(p, class.record(record::MIRROR));
        }
        let class = class_id(p, object);
        let mirror = p.b.load(Ref, global(record::MIRROR).index(class, 3).alias(VM_STATE));
        // The interpreter makes a mirror when one is first needed.
        let is_missing = is_null(p, mirror);
        p.deopt_if(is_missing, CHECK);
        let facts = self.0.loaded("java/lang/Class").map(facts_of).unwrap_or_default();
        p.learn(mirror, Facts { non_null: true, ..facts });
        mirror
    }
}
