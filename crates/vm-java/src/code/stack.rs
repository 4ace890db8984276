//! Turns operations on an operand stack into instructions on registers.
//!
//! The stack exists only here, as a list of the registers that hold its values. Loading a local
//! pushes the local's own register, and a result that is stored at once is computed in place.
//! Where paths meet, each depth and type has one agreed register.

use std::cell::OnceCell;

use inlay_jit::ic::SiteId;
use inlay_jit::{IntCond, Opcode, Type};

use super::{Body, Call, Invoke, Link, Literal, Nan, Note, Op, Reg, class_link};
use crate::class::file::{Symbol, prototype};
use crate::error::Read;
use crate::kind::{Kind, is_field_descriptor};
use crate::vm::{Map, leak};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Local(u32),
    Temporary(usize),
    /// Holds this depth of the stack where paths meet.
    Agreed(usize),
}

#[derive(Default)]
pub struct Assembler {
    pub body: Body,
    /// The position that new instructions are noted with.
    pub bci: u16,
    stack: Vec<Reg>,
    roles: Vec<Role>,
    registers: Map<(Role, Type), Reg>,
    /// The first instruction that control cannot enter from the side.
    run_start: usize,
}

fn words(ty: Type) -> u32 {
    if matches!(ty, Type::I64 | Type::F64) { 2 } else { 1 }
}

/// What converts between two numeric types, if they differ.
pub fn conversion(from: Type, to: Type) -> Option<Opcode> {
    Some(match (from, to) {
        _ if from == to => return None,
        (Type::I32, Type::I64) => Opcode::Sext,
        (Type::I64, Type::I32) => Opcode::Wrap,
        (Type::F32, Type::F64) => Opcode::Promote,
        (Type::F64, Type::F32) => Opcode::Demote,
        _ if from.is_int() => Opcode::SToF,
        _ => Opcode::FToS,
    })
}

impl Assembler {
    pub fn new(params: &[Type]) -> Read<Self> {
        let (mut assembler, mut slot) = (Self::default(), 0);
        for &ty in params {
            assembler.register(Role::Local(slot), ty)?;
            slot += words(ty);
        }
        Ok(assembler)
    }

    fn register(&mut self, role: Role, ty: Type) -> Read<Reg> {
        let next = Reg::try_from(self.roles.len()).map_err(|_| "it needs too many registers")?;
        Ok(*self.registers.entry((role, ty)).or_insert_with(|| {
            self.roles.push(role);
            self.body.types.push(ty);
            self.body.temporaries.extend((!matches!(role, Role::Local(_))).then_some(next));
            next
        }))
    }

    fn ty(&self, reg: Reg) -> Type {
        self.body.types[usize::from(reg)]
    }

    /// A register that no value on the stack is in.
    fn temporary(&mut self, ty: Type) -> Read<Reg> {
        let mut number = self.stack.len();
        loop {
            let reg = self.register(Role::Temporary(number), ty)?;
            if !self.stack.contains(&reg) {
                return Ok(reg);
            }
            number += 1;
        }
    }

    pub fn emit(&mut self, op: Op) {
        self.body.ops.push(op);
        self.body.notes.push(Note {
            bci: self.bci,
            landing: None,
            site: SiteId(0),
            saw_null: false.into(),
        });
    }

    /// Emits an instruction, and pushes its result.
    pub fn yields(&mut self, ty: Type, op: impl FnOnce(Reg) -> Op) -> Read {
        let dst = self.temporary(ty)?;
        self.emit(op(dst));
        self.push(dst)
    }

    pub fn push(&mut self, reg: Reg) -> Read {
        self.stack.push(reg);
        if self.stack.len() > 4096 { Err("the operand stack is too deep".into()) } else { Ok(()) }
    }

    fn pop_any(&mut self) -> Read<Reg> {
        Ok(self.stack.pop().ok_or("an instruction lacks an operand")?)
    }

    pub fn pop(&mut self, ty: Type) -> Read<Reg> {
        let reg = self.pop_any()?;
        if self.ty(reg) == ty { Ok(reg) } else { Err("an operand has the wrong type".into()) }
    }

    /// Pops the values that fill `count` of the JVM's words, and returns them in stack order.
    pub fn pop_words(&mut self, mut count: u32) -> Read<Vec<Reg>> {
        let mut values = Vec::new();
        while count > 0 {
            let reg = self.pop_any()?;
            count = count.checked_sub(words(self.ty(reg))).ok_or("a wide value is split")?;
            values.insert(0, reg);
        }
        Ok(values)
    }

    /// Copies the top `count` words to below the `under` words that follow them.
    pub fn duplicate(&mut self, count: u32, under: u32) -> Read {
        let (top, below) = (self.pop_words(count)?, self.pop_words(under)?);
        top.iter().chain(&below).chain(&top).try_for_each(|&reg| self.push(reg))
    }

    pub fn swap(&mut self) -> Read {
        let pair = [self.pop_any()?, self.pop_any()?];
        pair.into_iter().try_for_each(|reg| self.push(reg))
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Read {
        self.yields(ty, |dst| Op::Const { dst, bits: bits & ty.mask() })
    }

    pub fn int(&mut self, value: i32) -> Read {
        self.constant(Type::I32, value as u64)
    }

    pub fn string(&mut self, units: Vec<u16>) -> Read {
        let literal = leak(Literal { units, root: OnceCell::new() });
        self.yields(Type::Ref, |dst| Op::String { dst, literal })
    }

    pub fn load(&mut self, ty: Type, slot: impl Into<u32>) -> Read {
        let local = self.register(Role::Local(slot.into()), ty)?;
        self.push(local)
    }

    /// Moves the values on the stack that are in `reg` out of it.
    fn vacate(&mut self, reg: Reg) -> Read {
        if self.stack.contains(&reg) {
            let dst = self.temporary(self.ty(reg))?;
            self.emit(Op::Move { dst, src: reg });
            self.stack.iter_mut().filter(|it| **it == reg).for_each(|it| *it = dst);
        }
        Ok(())
    }

    /// The last instruction, if it made `reg` and nothing else needs that.
    fn maker(&mut self, reg: Reg) -> Option<&mut Op> {
        let is_free = matches!(self.roles[usize::from(reg)], Role::Temporary(_))
            && !self.stack.contains(&reg);
        let op = self.body.ops[self.run_start..].last_mut().filter(|_| is_free)?;
        (op.dst_mut().copied() == Some(reg)).then_some(op)
    }

    /// Pops a value into `dst`.
    fn assign(&mut self, dst: Reg) -> Read {
        let src = self.pop(self.ty(dst))?;
        match self.maker(src).and_then(Op::dst_mut) {
            Some(made) => *made = dst,
            None if src == dst => {}
            None => self.emit(Op::Move { dst, src }),
        }
        Ok(())
    }

    pub fn store(&mut self, ty: Type, slot: impl Into<u32>) -> Read {
        let local = self.register(Role::Local(slot.into()), ty)?;
        self.vacate(local)?;
        self.assign(local)
    }

    pub fn increment(&mut self, slot: u16, by: i16) -> Read {
        let reg = self.register(Role::Local(slot.into()), Type::I32)?;
        self.vacate(reg)?;
        self.emit(Op::Increment { reg, by: by.into() });
        Ok(())
    }

    pub fn binary(&mut self, op: Opcode, ty: Type) -> Read {
        let is_shift = matches!(op, Opcode::Shl | Opcode::SShr | Opcode::UShr);
        let (b, a) = (self.pop(if is_shift { Type::I32 } else { ty })?, self.pop(ty)?);
        self.yields(ty, |dst| Op::Arith { op, from: ty, to: ty, dst, a, b })
    }

    pub fn unary(&mut self, op: Opcode, from: Type, to: Type) -> Read {
        let a = self.pop(from)?;
        self.yields(to, |dst| Op::Arith { op, from, to, dst, a, b: a })
    }

    /// Converts between two numeric types.
    pub fn convert(&mut self, from: Type, to: Type) -> Read {
        conversion(from, to).map_or(Ok(()), |op| self.unary(op, from, to))
    }

    /// `getfield`, `putfield`, `getstatic` or `putstatic`.
    pub fn field(&mut self, symbol: Symbol, is_static: bool, is_put: bool) -> Read {
        if !is_field_descriptor(symbol.descriptor) {
            return Err("a field has a malformed descriptor".into());
        }
        let (field, ty) = (leak(Link::new(symbol)), Kind::of(symbol.descriptor).ty());
        let value = is_put.then(|| self.pop(ty)).transpose()?;
        let object = (!is_static).then(|| self.pop(Type::Ref)).transpose()?;
        match (object, value) {
            (Some(object), Some(value)) => self.emit(Op::PutField { object, value, field }),
            (None, Some(value)) => self.emit(Op::PutStatic { value, field }),
            (Some(object), None) => self.yields(ty, |dst| Op::GetField { dst, object, field })?,
            (None, None) => self.yields(ty, |dst| Op::GetStatic { dst, field })?,
        }
        Ok(())
    }

    pub fn call(&mut self, invoke: Invoke, symbol: Symbol) -> Read {
        let prototype = prototype(symbol.descriptor)?;
        let args = prototype.params.iter().rev().map(|param| self.pop(Kind::of(param).ty()));
        let mut args = args.collect::<Read<Vec<_>>>()?;
        let mut call = Call { invoke, link: Link::new(symbol), args: Box::default() };
        args.extend(call.has_receiver().then(|| self.pop(Type::Ref)).transpose()?);
        call.args = args.into_iter().rev().collect();
        let call = leak(call);
        match prototype.result {
            Some(ty) => self.yields(Kind::of(ty).ty(), |dst| Op::Call { dst: Some(dst), call })?,
            None => self.emit(Op::Call { dst: None, call }),
        }
        Ok(())
    }

    pub fn new_object(&mut self, class: &'static str) -> Read {
        self.yields(Type::Ref, |dst| Op::New { dst, class: class_link(class) })
    }

    pub fn cast(&mut self, class: &'static str) -> Read {
        let object = self.pop(Type::Ref)?;
        self.emit(Op::Cast { object, class: class_link(class) });
        self.push(object)
    }

    pub fn instance_of(&mut self, class: &'static str) -> Read {
        let object = self.pop(Type::Ref)?;
        self.yields(Type::I32, |dst| Op::InstanceOf { dst, object, class: class_link(class) })
    }

    pub fn ret(&mut self, ty: Option<Type>) -> Read {
        let value = ty.map(|ty| self.pop(ty)).transpose()?;
        self.emit(Op::Return { value });
        Ok(())
    }

    /// Starts code that is entered from elsewhere, with a stack of these types.
    pub fn enter(&mut self, types: &[Type]) -> Read {
        self.run_start = self.body.ops.len();
        let agreed = types.iter().enumerate().map(|(at, &ty)| self.register(Role::Agreed(at), ty));
        self.stack = agreed.collect::<Read<_>>()?;
        Ok(())
    }

    /// Pops a branch's operands, and puts the rest of the stack in its agreed registers.
    pub fn leave<const N: usize>(&mut self, operands: [Type; N]) -> Read<[Reg; N]> {
        for depth in 0..self.stack.len() {
            let reg = self.stack[depth];
            if matches!(self.roles[usize::from(reg)], Role::Agreed(home) if home != depth) {
                self.vacate(reg)?;
            }
        }
        let mut popped = [0; N];
        for (reg, ty) in popped.iter_mut().zip(operands).rev() {
            *reg = self.pop(ty)?;
        }
        for depth in 0..self.stack.len() {
            let src = self.stack[depth];
            let dst = self.register(Role::Agreed(depth), self.ty(src))?;
            if std::mem::replace(&mut self.stack[depth], dst) != dst {
                self.emit(Op::Move { dst, src });
            }
        }
        self.run_start = self.body.ops.len();
        Ok(popped)
    }

    pub fn stack_types(&self) -> Vec<Type> {
        self.stack.iter().map(|&reg| self.ty(reg)).collect()
    }

    /// Branches on how the top two values compare.
    pub fn branch(&mut self, cond: IntCond, ty: Type, nan: Nan, target: u32) -> Read {
        let [a, b] = self.leave([ty; 2])?;
        self.emit(Op::If { cond, ty, nan, a, b: Some(b), target });
        Ok(())
    }

    /// Branches on how the top value compares with zero, or on the comparison that made it.
    pub fn branch_zero(&mut self, cond: IntCond, ty: Type, target: u32) -> Read {
        let top = self.pop(ty)?;
        if let Some(&mut Op::Compare { ty, nan, a, b, .. }) = self.maker(top) {
            self.body.ops.pop();
            self.body.notes.pop();
            self.stack.extend([a, b]);
            return self.branch(cond, ty, nan, target);
        }
        self.push(top)?;
        let [a] = self.leave([ty])?;
        self.emit(Op::If { cond, ty, nan: Nan::Less, a, b: None, target });
        Ok(())
    }
}
