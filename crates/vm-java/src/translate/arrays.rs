//! The library's operations on whole arrays, which become inline code or a plain C call. If one would
//! throw, the interpreter makes the call.

use inlay_jit::Type::{I32, I64, Ref};
use inlay_jit::front::{Facts, Parse};
use inlay_jit::{Address, AliasClass, CallOptions, IntCond, Signature, Value};

use super::calls::to_bits;
use super::objects::{allocate_array, call_leaf, elements_alias};
use super::types::{check_null, class_id, facts_of, record_word};
use super::{CHECK, Translator, VM_STATE, context, global};
use crate::class::record;
use crate::kind::Kind;
use crate::object::CLASS_ID;

#[derive(Clone, Copy)]
pub enum ArrayOp {
    Copy,
    /// `Object.clone`, where the call names an array class.
    Clone,
    /// From the mirror of the element class.
    New,
    IsArray,
    Length,
    Fill(Kind),
    /// What `Arrays.equals`, `compare` and `mismatch` are written in.
    Mismatch,
}

impl ArrayOp {
    /// What a method of the class library is, if it is one of these.
    pub fn of(class: &str, name: &str, descriptor: &str) -> Option<Self> {
        Some(match (name, class) {
            ("arraycopy", "java/lang/System") => ArrayOp::Copy,
            ("clone", "java/lang/Object") => ArrayOp::Clone,
            ("newArray", "java/lang/reflect/Array") => ArrayOp::New,
            ("getLength", "java/lang/reflect/Array") => ArrayOp::Length,
            ("isArray", "java/lang/Class") => ArrayOp::IsArray,
            ("fill", "java/util/Arrays") => ArrayOp::Fill(Kind::of(descriptor.get(2..3)?)),
            ("vectorizedMismatch", "jdk/internal/util/ArraysSupport") => ArrayOp::Mismatch,
            _ => return None,
        })
    }
}

/// Returns whether it failed.
fn copy(p: &mut Parse<'_>, args: &[Value], writes: AliasClass) -> Value {
    let args = [&[p.b.load(I64, context!(vm))], args].concat();
    let signature = Signature::c(&[I64, Ref, I32, Ref, I32, I32], &[I32]);
    call_leaf(p, context!(copy_array), signature, &args, Some(writes))
}

fn check_not_zero(p: &mut Parse<'_>, value: Value) {
    let is_zero = p.b.icmp_imm(IntCond::Eq, value, 0);
    p.deopt_if(is_zero, CHECK);
}

impl Translator<'_> {
    /// Replaces a call, or else writes nothing and returns `None`.
    pub(super) fn array_op(&self, p: &mut Parse<'_>, op: ArrayOp, args: &[Value]) -> Option<()> {
        let result = match op {
            ArrayOp::Copy => {
                let failed = copy(p, args, AliasClass::ANY);
                // This is no guard, since a copy that succeeded must never be made again.
                let (retry, done) = (p.b.label(), p.b.label());
                p.b.set_cold(retry);
                p.b.branch(failed, retry, done);
                p.b.bind(retry);
                p.deopt(CHECK);
                p.b.bind(done);
                return Some(());
            }
            ArrayOp::Clone => {
                let named = self.target(p.site())?.class;
                let (kind, original) = (named.element?.kind, args[0]);
                let exact = p.facts(original).exact.or(facts_of(named).exact);
                let (id, length) = (class_id(p, original), self.length(p, original));
                let (shift, zero) = (p.b.i32(kind.shift().into()), p.b.i32(0));
                let clone = allocate_array(p, id, shift, length);
                copy(p, &[original, zero, clone, zero, length], elements_alias(kind));
                p.learn(clone, Facts { exact, non_null: true, ..facts_of(named) });
                clone
            }
            ArrayOp::New => {
                let element = self.mirrored(p, args[0])?;
                // The interpreter makes an array class when it is first needed.
                let id = p.b.load(I32, global(record::ARRAY).index(element, 3).alias(VM_STATE));
                check_not_zero(p, id);
                let shift = record_word(p, element, record::SHIFT);
                let array = allocate_array(p, id, shift, args[1]);
                p.learn(array, Facts::NON_NULL);
                array
            }
            ArrayOp::IsArray => {
                let class = self.mirrored(p, args[0])?;
                let element = record_word(p, class, record::ELEMENT);
                p.b.icmp_imm(IntCond::Ne, element, 0)
            }
            ArrayOp::Length => {
                check_null(p, args[0]);
                let class = class_id(p, args[0]);
                let element = record_word(p, class, record::ELEMENT);
                check_not_zero(p, element);
                self.length(p, args[0])
            }
            ArrayOp::Fill(kind) => {
                self.fill(p, kind, args);
                return Some(());
            }
            ArrayOp::Mismatch => {
                let signature = Signature::c(&[Ref, I64, Ref, I64, I32, I32], &[I32]);
                call_leaf(p, context!(mismatch), signature, args, None)
            }
        };
        p.push(result);
        Some(())
    }

    /// The id of the class that a mirror stands for.
    fn mirrored(&self, p: &mut Parse<'_>, mirror: Value) -> Option<Value> {
        let offset = self.0.loaded("java/lang/Class")?.field(CLASS_ID).offset;
        check_null(p, mirror);
        Some(p.b.load(I32, Address::new(mirror).offset(offset as i32).read_only()))
    }

    /// The array comes first and the value last, with any range between them.
    fn fill(&self, p: &mut Parse<'_>, kind: Kind, args: &[Value]) {
        let (array, value) = (args[0], args[args.len() - 1]);
        check_null(p, array);
        let length = self.length(p, array);
        let (start, end) = match *args {
            [_, start, end, _] => {
                for (low, high) in [(end, length), (start, end)] {
                    let is_outside = p.b.icmp(IntCond::Ugt, low, high);
                    p.deopt_if(is_outside, CHECK);
                }
                (start, end)
            }
            _ => (p.b.i32(0), length),
        };
        if kind == Kind::Ref {
            self.check_store(p, array, value);
        }
        let args = [array, start, end, to_bits(p.b, value), p.b.i32(kind.shift().into())];
        let signature = Signature::c(&[Ref, I32, I32, I64, I32], &[]);
        let function = p.b.load(I64, context!(fill));
        let options = CallOptions { handler: None, writes: Some(elements_alias(kind)) };
        p.b.call_with(function, signature, &args, options);
    }
}
