//! The toy machine's side of the front end.

use inlay_jit::Type::{F64, I64};
use inlay_jit::front::{Bytecode, Call, Facts, Outline, Parse, Refusal};
use inlay_jit::ic::{ClassId, Key, MethodId};
use inlay_jit::inline::info::MethodFlags;
use inlay_jit::inline::{
    Assumption, Declared, Location, MethodInfo, Methods, Standing, StaticImpl,
};
use inlay_jit::{IntCond, Opcode, Reason, Signature, Symbol, Value};

use super::vm::{FUEL, LACKING, LOCALS, Op, Program, Trivial};

pub const SIGNATURE: Signature<'static> = Signature::fast(&[I64, I64], &[I64]);
/// Takes the locals and the one value on the stack.
pub const RUNNING: Signature<'static> = Signature::fast(&[I64; LOCALS + 1], &[I64]);
pub const CHECK: Reason = Reason::user(0);

pub(super) const CALL: Symbol = Symbol(1);
pub(super) const TRACE: Symbol = Symbol(2);
pub(super) const TAKE: Symbol = Symbol(3);
pub(super) const THROW: Symbol = Symbol(4);
pub(super) const SPEND: Symbol = Symbol(5);

pub struct Toy<'a> {
    pub program: &'a Program,
    /// Each method whose IR was asked for.
    pub outlined: Vec<u32>,
    /// What inline info says of every virtual call, and the class that it makes a closure.
    pub declared: Option<Declared>,
    pub closure: Option<ClassId>,
    /// Without `declared`, whether inline info claims that each table has only its last method.
    pub claims: bool,
    /// How far apart the locals are, as the front end sees them. Those between are never used.
    pub stride: u32,
}

impl<'a> Toy<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self {
            program,
            outlined: Vec::new(),
            declared: None,
            closure: None,
            claims: false,
            stride: 1,
        }
    }

    fn op(&self, site: Location) -> Option<&'a Op> {
        self.program.methods[site.method.0 as usize].code.get(site.pos as usize).map(Op::plain)
    }

    /// The number of the table that `site` calls through, and whether every class derived from `bound`
    /// has the same method in it. The last class derives from all.
    fn table(&self, site: Location, bound: Option<ClassId>) -> Option<(usize, MethodId, bool)> {
        let &Op::Virtual(number) = self.op(site)? else { return None };
        let (table, bits) = (self.program.tables[number], bound.map_or(0, |it| it.0 as usize));
        let is_sole = (0..8).all(|class| table[class | bits] == table[7]);
        (table[7] != LACKING).then_some((number, MethodId(table[7]), is_sole))
    }
}

fn trace(p: &mut Parse<'_>, value: Value) {
    p.call_code(TRACE, Signature::runtime(&[I64], &[]), &[value]);
}

fn load(p: &mut Parse<'_>, local: u32) {
    let value = p.local(local);
    let value = if p.b.type_of(value) == Some(F64) { p.b.bitcast(I64, value) } else { value };
    p.push(value);
}

impl Methods for Toy<'_> {
    fn info(&mut self, method: MethodId) -> MethodInfo {
        let method = &self.program.methods[method.0 as usize];
        MethodInfo {
            size: method.code.len() as u32,
            fingerprint: 0,
            kind: method.kind,
            hint: method.hint,
        }
    }

    fn resolve(&mut self, call: Location, key: Option<Key>) -> Option<MethodId> {
        match (self.op(call)?, key) {
            (&Op::Call(method), None) => Some(MethodId(method)),
            (&Op::Virtual(table), Some(key)) => {
                let method = *self.program.tables[table].get(key.0 as usize)?;
                (method != LACKING).then_some(MethodId(method))
            }
            _ => None,
        }
    }

    fn trivial_inlining_only(&mut self, method: MethodId) -> bool {
        self.program.methods[method.0 as usize].trivial_only
    }

    fn declared(&mut self, call: Location, bound: Option<ClassId>) -> Option<Declared> {
        let Some((number, method, is_sole)) = self.table(call, bound).filter(|_| self.claims)
        else {
            return self.declared;
        };
        let standing = match (is_sole, number % 2) {
            (false, _) => Standing::Contradicted,
            (true, 0) => Standing::Sealed,
            (true, _) => Standing::Until(Assumption(number as u64)),
        };
        // The position stands in for the variety of real programs.
        let bit = |n: u32| call.pos >> n & 1;
        Some(Declared {
            method,
            flags: MethodFlags::from_bits_retain(call.pos as u8 & 3),
            class_is_final: bit(2) == 0,
            static_impl: (bit(3) == 0).then_some(StaticImpl { method, self_type: ClassId(bit(4)) }),
            standing,
        })
    }

    fn is_closure(&mut self, class: ClassId) -> bool {
        self.closure == Some(class)
    }
}

impl Bytecode for Toy<'_> {
    fn outline(&mut self, method: MethodId, outline: &mut Outline) -> Result<(), Refusal> {
        self.outlined.push(method.0);
        let method = &self.program.methods[method.0 as usize];
        let stride = self.stride;
        outline.locals((LOCALS as u32 - 1) * stride + 1);
        if method.is_opaque {
            return Err(Refusal("the method is opaque"));
        }
        for (pos, op) in (0..).zip(&method.code) {
            outline.instruction(pos);
            match *op {
                Op::Load(local) => outline.reads(local * stride),
                Op::Store(local) | Op::StoreAsFloat(local) => outline.writes(local * stride),
                Op::Registers(_, [a, b, result]) => {
                    outline.reads(a * stride);
                    outline.reads(b * stride);
                    outline.writes(result * stride);
                }
                Op::If(target) | Op::Goto(target) => outline.branches_to(target),
                Op::Loop(target) => {
                    outline.reads(0);
                    outline.writes(0);
                    outline.branches_to(target);
                }
                Op::Switch(targets) => {
                    targets.into_iter().for_each(|target| outline.branches_to(target))
                }
                _ => {}
            }
            if matches!(op, Op::Goto(_) | Op::Switch(_) | Op::Return | Op::Throw) {
                outline.stops();
            }
        }
        method
            .handlers
            .iter()
            .for_each(|(range, target, _)| outline.handler(range.clone(), *target));
        Ok(())
    }

    fn enter(&mut self, p: &mut Parse<'_>, method: MethodId, args: &[Value]) {
        let (fuel, zero) = (p.b.i64(FUEL), p.b.i64(0));
        (0..)
            .zip([fuel, args[0], args[1], zero, zero, zero])
            .for_each(|(local, value)| p.set_local(local * self.stride, value));
        if self.program.methods[method.0 as usize].traces_entry {
            trace(p, args[0]);
        }
    }

    fn enter_running(
        &mut self,
        p: &mut Parse<'_>,
        _: Location,
        args: &[Value],
    ) -> Result<(), Refusal> {
        (0..LOCALS as u32).for_each(|local| {
            if p.is_live(local * self.stride) {
                p.set_local(local * self.stride, args[local as usize]);
            }
        });
        p.push(args[LOCALS]);
        Ok(())
    }

    fn translate(&mut self, p: &mut Parse<'_>, site: Location) -> Result<(), Refusal> {
        let stride = self.stride;
        let pop_and = |p: &mut Parse<'_>, op, imm| {
            let value = p.pop();
            p.b.binary_imm(op, value, imm)
        };
        let op = &self.program.methods[site.method.0 as usize].code[site.pos as usize];
        if let Op::Registers(_, [a, b, _]) = *op {
            load(p, a * stride);
            load(p, b * stride);
        }
        match *op.plain() {
            Op::Const(value) => {
                let value = p.b.i64(value);
                p.push(value);
            }
            Op::Load(local) => load(p, local * stride),
            Op::StoreAsFloat(local) => {
                let bits = p.pop();
                let value = p.b.bitcast(F64, bits);
                p.set_local(local * stride, value);
            }
            Op::Store(local) => {
                let value = p.pop();
                p.set_local(local * stride, value);
            }
            ref op @ (Op::Add | Op::Xor) => {
                let [a, b] = p.pop_many();
                let result =
                    p.b.binary(if *op == Op::Add { Opcode::Add } else { Opcode::Xor }, a, b);
                p.push(result);
            }
            Op::New(class) => {
                let shifted = pop_and(p, Opcode::Shl, 3);
                let object = p.b.binary_imm(Opcode::Or, shifted, class.into());
                p.learn(object, Facts::exact(ClassId(class)));
                p.push(object);
            }
            Op::Derive(class) => {
                let object = pop_and(p, Opcode::Or, class.into());
                p.learn(object, Facts::bound(ClassId(class)));
                p.push(object);
            }
            Op::Spend => {
                let is_spent = p.call_helper(SPEND, Signature::c(&[], &[I64]), &[], None);
                p.push(is_spent.get(0));
            }
            Op::If(target) => {
                let odd = pop_and(p, Opcode::And, 1);
                p.goto_if(odd, target);
            }
            Op::Goto(target) => p.goto(target),
            Op::Loop(target) => {
                let fuel = p.local(0);
                let (less, more) =
                    (p.b.binary_imm(Opcode::Sub, fuel, 1), p.b.icmp_imm(IntCond::Sgt, fuel, 0));
                p.set_local(0, less);
                p.goto_if(more, target);
            }
            Op::Switch([first, second, default]) => {
                let case = pop_and(p, Opcode::And, 3);
                let case = p.b.wrap(case);
                p.goto_case(case, &[first, second], default);
            }
            Op::Call(method) => p.invoke(MethodId(method), 2),
            Op::Virtual(_) => p.invoke_virtual(2),
            Op::Return => {
                let result = p.pop();
                p.leave(&[result]);
            }
            Op::Throw => {
                let exception = p.pop();
                p.throw(exception);
            }
            Op::Trace => {
                let value = p.peek(0);
                trace(p, value);
            }
            Op::Check if p.may_speculate(CHECK) => {
                // Popping first shows that the state still has the value.
                let value = p.pop();
                let low = p.b.binary_imm(Opcode::And, value, 7);
                let fails = p.b.icmp_imm(IntCond::Eq, low, 0);
                p.deopt_if(fails, CHECK);
                p.push(value);
            }
            Op::Check | Op::Registers(..) => {}
            Op::Refuse => return Err(Refusal("the toy refuses")),
        }
        if let Op::Registers(_, [.., result]) = *op {
            p.store_result(result * stride);
        }
        Ok(())
    }

    fn class_of(&mut self, p: &mut Parse<'_>, _: Location, receiver: Value) -> Value {
        let class = p.b.binary_imm(Opcode::And, receiver, 7);
        p.b.wrap(class)
    }

    fn call(&mut self, p: &mut Parse<'_>, call: Call<'_>) {
        // A table is named by the complement of its number.
        let which = match (call.target, self.op(call.site)) {
            (None, Some(&Op::Virtual(table))) => !table as i64,
            (target, _) => target.unwrap().0.into(),
        };
        let which = p.b.i64(which);
        let result = p.call_code(
            CALL,
            Signature::fast(&[I64; 3], &[I64]),
            &[which, call.args[0], call.args[1]],
        );
        p.push(result.get(0));
    }

    fn try_inline_trivial(&mut self, p: &mut Parse<'_>, target: MethodId, args: &[Value]) -> bool {
        match self.program.methods[target.0 as usize].trivial {
            Trivial::Declines => false,
            Trivial::Transforms => {
                let sum = p.b.add(args[0], args[1]);
                p.push(sum);
                true
            }
            Trivial::GivesUpHalfWay => {
                p.call_helper(TRACE, Signature::runtime(&[I64], &[]), &args[..1], None);
                false
            }
        }
    }

    fn sole_target(
        &mut self,
        site: Location,
        bound: Option<ClassId>,
    ) -> Option<(MethodId, Assumption)> {
        let (number, method, is_sole) = self.table(site, bound)?;
        is_sole.then_some((method, Assumption(number as u64)))
    }

    /// Every value has the self type 0, and none is known to have another.
    fn check_self(&mut self, _: &mut Parse<'_>, _: Location, _: Value, self_type: ClassId) -> bool {
        self_type == ClassId(0)
    }

    fn take_exception(&mut self, p: &mut Parse<'_>) -> Value {
        p.call_helper(TAKE, Signature::c(&[], &[I64]), &[], None).get(0)
    }

    fn catches(
        &mut self,
        p: &mut Parse<'_>,
        method: MethodId,
        handler: u32,
        exception: Value,
    ) -> Option<Value> {
        let only_odd = self.program.methods[method.0 as usize].handlers[handler as usize].2;
        only_odd.then(|| p.b.binary_imm(Opcode::And, exception, 1))
    }

    fn rethrow(&mut self, p: &mut Parse<'_>, exception: Value) {
        p.call_helper(THROW, Signature::runtime(&[I64], &[]), &[exception], None);
    }
}
