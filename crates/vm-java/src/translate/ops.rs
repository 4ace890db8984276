//! Translates one instruction.

use inlay_jit::Type::{F64, I32, Ref};
use inlay_jit::front::{Facts, Parse};
use inlay_jit::ic::{ClassId, MethodId};
use inlay_jit::ir::Shape;
use inlay_jit::{FloatCond, IntCond, Opcode, Signature, Type, Value, Var};

use super::objects::{self, element, load, store};
use super::types::{check_null, is_null};
use super::{CHECK, Translator, context, global};
use crate::class::{Dispatch, record};
use crate::code::{Body, Nan, Op, Reg, Switch};
use crate::kind::Kind;

fn get(p: &mut Parse<'_>, reg: Reg) -> Value {
    p.local(reg.into())
}

fn non_null(p: &mut Parse<'_>, reg: Reg) -> Value {
    let object = get(p, reg);
    check_null(p, object);
    object
}

impl Translator<'_> {
    /// `None` means that the instruction is not linked, and that nothing has been written.
    pub(super) fn op(&self, p: &mut Parse<'_>, body: &Body, mut op: Op) -> Option<()> {
        let saw_null = body.notes[p.site().pos as usize].saw_null.get();
        let result = match op {
            Op::Const { dst, bits } => p.b.constant(body.types[usize::from(dst)], bits),
            Op::Move { src, .. } => get(p, src),
            Op::Arith { op, to, a, b, .. } => {
                let (a, b) = (get(p, a), get(p, b));
                arithmetic(p, op, to, a, b)
            }
            Op::FloatRemainder { ty, a, b, .. } => {
                let operands = [a, b].map(|reg| {
                    let value = get(p, reg);
                    if ty == F64 { value } else { p.b.convert(Opcode::Promote, F64, value) }
                });
                let signature = Signature::c(&[F64, F64], &[F64]);
                let result = objects::call_leaf(p, context!(remainder), signature, &operands, None);
                if ty == F64 { result } else { p.b.convert(Opcode::Demote, ty, result) }
            }
            Op::Compare { ty, nan, a, b, .. } => {
                let (a, b) = (get(p, a), get(p, b));
                let [above, below] =
                    [IntCond::Sgt, IntCond::Slt].map(|cond| compare(p, cond, ty, nan, a, b));
                p.b.sub(above, below)
            }
            Op::Catch { .. } => p.pop(),
            Op::String { literal, .. } => self.constant_object(p, *literal.root.get()?),
            Op::Mirror { class, .. } => {
                self.constant_object(p, class.target.get()?.record(record::MIRROR))
            }
            Op::GetField { object, field, .. } => {
                let (field, object) = (field.target.get()?, non_null(p, object));
                self.load_field(p, field, objects::field(object, field))
            }
            Op::GetStatic { field, .. } => self.load_static(p, field.target.get()?),
            Op::GetElement { kind, array, index, .. } => {
                let (array, index) = (non_null(p, array), get(p, index));
                let address = element(self, p, kind, array, index);
                let value = load(p, kind, address);
                let class = p.facts(array).bound.and_then(|bound| self.0.class(bound.0).element);
                class
                    .filter(|_| kind == Kind::Ref)
                    .inspect(|&class| p.learn(value, super::types::facts_of(class)));
                value
            }
            Op::Length { array, .. } => {
                let array = non_null(p, array);
                self.length(p, array)
            }
            Op::New { class, .. } => objects::new_object(p, class.target.get()?),
            Op::NewArray { length, class, .. } => {
                let (class, length) = (class.target.get()?, get(p, length));
                objects::new_array(p, class, length)
            }
            Op::NewArrays { arrays, .. } => {
                let class = arrays.class.target.get()?;
                let lengths: Vec<_> = arrays.lengths.iter().map(|&reg| get(p, reg)).collect();
                objects::new_arrays(p, class, &lengths)
            }
            Op::InstanceOf { object, class, .. } => {
                let object = get(p, object);
                self.type_test(p, object, class.target.get().copied(), saw_null, false)
            }
            _ => return self.effect(p, body, op, saw_null),
        };
        p.set_local((*op.dst_mut()?).into(), result);
        Some(())
    }

    /// An instruction that has no plain result.
    fn effect(&self, p: &mut Parse<'_>, body: &Body, op: Op, saw_null: bool) -> Option<()> {
        match op {
            Op::Increment { reg, by } => {
                let old = get(p, reg);
                let new = p.b.binary_imm(Opcode::Add, old, by.into());
                p.set_local(reg.into(), new);
            }
            Op::If { cond, ty: Ref, a, b: None, target, .. } => {
                let object = get(p, a);
                let is_null = is_null(p, object);
                let holds = p.b.icmp_imm(cond.inverse(), is_null, 0);
                p.goto_if(holds, target);
                if cond == IntCond::Eq {
                    p.learn(object, Facts::NON_NULL);
                }
            }
            Op::If { cond, ty, nan, a, b, target } => {
                let (a, zero) = (get(p, a), p.b.constant(ty, 0));
                let b = b.map_or(zero, |b| get(p, b));
                let holds = compare(p, cond, ty, nan, a, b);
                p.goto_if(holds, target);
            }
            Op::Goto { target } => p.goto(target),
            Op::Switch { key, table } => {
                let (Switch { keys, targets }, key) = (&body.switches[table as usize], get(p, key));
                let index = case_index(p, keys, key);
                p.goto_case(index, &targets[..keys.len()], targets[keys.len()]);
            }
            Op::Loop => {}
            Op::Return { value } => {
                let value = value.map(|value| get(p, value));
                p.leave(value.as_slice());
            }
            Op::Throw { exception } => {
                let exception = non_null(p, exception);
                p.throw(exception);
            }
            Op::PutField { object, value, field } => {
                let (field, object, value) =
                    (field.target.get()?, non_null(p, object), get(p, value));
                store(p, field.kind, value, objects::field(object, field));
            }
            Op::PutStatic { value, field } => {
                let (field, value) = (field.target.get()?, get(p, value));
                store(p, field.kind, value, global(field.offset).alias(objects::alias(field)));
            }
            Op::PutElement { kind, array, index, value } => {
                let (array, index, value) = (non_null(p, array), get(p, index), get(p, value));
                let address = element(self, p, kind, array, index);
                if kind == Kind::Ref {
                    self.check_store(p, array, value);
                }
                store(p, kind, value, address);
            }
            Op::Cast { object, class } => {
                let (object, class) = (get(p, object), class.target.get().copied());
                let passes = self.type_test(p, object, class, saw_null, true);
                if p.b.constant_of(passes) != Some(1) {
                    let fails = p.b.icmp_imm(IntCond::Eq, passes, 0);
                    p.deopt_if(fails, CHECK);
                    class.inspect(|&class| p.learn(object, super::types::facts_of(class)));
                }
            }
            Op::NullCheck { object } => _ = non_null(p, object),
            Op::Call { dst, call } => {
                let target = call.link.target.get()?;
                if call.has_receiver() {
                    non_null(p, call.args[0]);
                }
                for &arg in &call.args {
                    let value = get(p, arg);
                    p.push(value);
                }
                match target.dispatch {
                    Dispatch::Direct => p.invoke(MethodId(target.method.id), call.args.len()),
                    _ => p.invoke_virtual(call.args.len()),
                }
                dst.inspect(|&dst| p.store_result(dst.into()));
            }
            _ => p.deopt(CHECK),
        }
        Some(())
    }

    /// The object in a global that never changes.
    pub(super) fn constant_object(&self, p: &mut Parse<'_>, root: u32) -> Value {
        if self.0.root(root).is_null() {
            return p.b.null();
        }
        let (value, class) =
            (p.b.load(Ref, global(root).read_only()), self.0.root(root).class_id());
        p.learn(value, Facts { constant: Some(root.into()), ..Facts::exact(ClassId(class)) });
        value
    }
}

pub fn arithmetic(p: &mut Parse<'_>, op: Opcode, to: Type, a: Value, b: Value) -> Value {
    if matches!(op, Opcode::SDiv | Opcode::SRem) {
        let is_zero = p.b.icmp_imm(IntCond::Eq, b, 0);
        p.deopt_if(is_zero, CHECK);
    }
    match op.shape() {
        Shape::Convert => p.b.convert(op, to, a),
        Shape::IntUnary | Shape::FloatUnary => p.b.unary(op, a),
        _ => p.b.binary(op, a, b),
    }
}

fn compare(p: &mut Parse<'_>, cond: IntCond, ty: Type, nan: Nan, a: Value, b: Value) -> Value {
    let cond = match (cond, nan) {
        _ if !ty.is_float() => return p.b.icmp(cond, a, b),
        (IntCond::Slt, Nan::Less) => FloatCond::NotGe,
        (IntCond::Sle, Nan::Less) => FloatCond::NotGt,
        (IntCond::Sgt, Nan::Greater) => FloatCond::NotLe,
        (IntCond::Sge, Nan::Greater) => FloatCond::NotLt,
        (IntCond::Slt, _) => FloatCond::Lt,
        (IntCond::Sle, _) => FloatCond::Le,
        (IntCond::Sgt, _) => FloatCond::Gt,
        (IntCond::Sge, _) => FloatCond::Ge,
        (IntCond::Eq, _) => FloatCond::Eq,
        _ => FloatCond::Ne,
    };
    p.b.fcmp(cond, a, b)
}

/// The index of `key` among the sorted `keys`, or a number past the last.
fn case_index(p: &mut Parse<'_>, keys: &[i32], key: Value) -> Value {
    let first = keys.first().copied().unwrap_or(0);
    if keys.last().is_none_or(|last| last.abs_diff(first) as usize == keys.len() - 1) {
        return p.b.binary_imm(Opcode::Sub, key, first.into());
    }
    let index = p.b.var(I32);
    search(p, keys, 0, key, index);
    p.b.get(index)
}

/// Halves the keys, which start at index `first`, until a few are left to try in turn.
fn search(p: &mut Parse<'_>, keys: &[i32], first: usize, key: Value, index: Var) {
    if keys.len() <= 6 {
        let mut found = p.b.i32(-1);
        for (at, &candidate) in (first..).zip(keys) {
            let (matches, at) =
                (p.b.icmp_imm(IntCond::Eq, key, candidate.into()), p.b.i32(at as i32));
            found = p.b.select(matches, at, found);
        }
        return p.b.set(index, found);
    }
    let (low, high) = keys.split_at(keys.len() / 2);
    let (is_high, upper, done) =
        (p.b.icmp_imm(IntCond::Sge, key, high[0].into()), p.b.label(), p.b.label());
    p.b.branch_if(is_high, upper);
    search(p, low, first, key, index);
    p.b.jump(done);
    p.b.bind(upper);
    search(p, high, first + low.len(), key, index);
    p.b.bind(done);
}
