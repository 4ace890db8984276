//! Describes the bytecode to Inlay, which does the rest of parsing and all of the inlining.

use core::mem::offset_of;

use inlay_jit::Type::{I32, I64, Ref};
use inlay_jit::front::{Bytecode, Call, Facts, Outline, Parse, Refusal};
use inlay_jit::ic::{ClassId, Key, MethodId};
use inlay_jit::inline::{Assumption, Declared, Location, MethodInfo, Methods};
use inlay_jit::{Address, IntCond, Reason, Signature, Value};

use super::compile::{Job, Shared};
use super::emit::{self, GLOBALS};
use super::helpers::{self, Helper};
use super::tier::Global;
use crate::program::{BuiltIn, MAX_ARGS, Op};
use crate::value::{self, ARRAY, INT};
use crate::vm::Context;

/// Code has this assumption only so that the stress mode finds a watch after each call.
pub const STRESS: Assumption = Assumption(u64::MAX);

pub struct Translator<'a> {
    pub shared: &'a Shared<'a>,
    pub job: &'a Job,
}

impl Methods for Translator<'_> {
    fn info(&mut self, method: MethodId) -> MethodInfo {
        let method = self.shared.program.method(method);
        let (size, fingerprint) = (method.code.len() as u32, method.fingerprint);
        MethodInfo { size, fingerprint, kind: method.kind, hint: method.flags.hint() }
    }

    fn resolve(&mut self, call: Location, key: Option<Key>) -> Option<MethodId> {
        let program = self.shared.program;
        match (*program.method(call.method).code.get(call.pos as usize)?, key) {
            (Op::Call(method), None) => Some(method),
            (Op::Send(selector), Some(key)) => program.lookup(key.class(), selector),
            _ => None,
        }
    }

    fn trivial_inlining_only(&mut self, method: MethodId) -> bool {
        self.shared.program.method(method).code.is_empty()
    }

    fn declared(&mut self, call: Location, bound: Option<ClassId>) -> Option<Declared> {
        let Op::Send(selector) = self.op(call) else { return None };
        self.shared.program.declared(bound?, selector)
    }

    fn is_closure(&mut self, class: ClassId) -> bool {
        self.shared.program.class(class).is_closure
    }
}

impl Bytecode for Translator<'_> {
    fn outline(&mut self, method: MethodId, outline: &mut Outline) -> Result<(), Refusal> {
        let (method, loops) = (self.shared.program.method(method), &self.shared.program.loops);
        outline.locals(method.locals as u32);
        for (pos, &op) in (0..).zip(&method.code) {
            outline.instruction(pos);
            match op {
                Op::Local(local) => outline.reads(local),
                Op::Captured(_) => outline.reads(0),
                Op::SetLocal(local) => outline.writes(local),
                Op::Jump(target) | Op::JumpUnless(_, target) => outline.branches_to(target),
                Op::Loop(number) => outline.branches_to(loops[number as usize].pos),
                _ => {}
            }
            if let Op::Jump(_) | Op::Loop(_) | Op::Return | Op::Throw = op {
                outline.stops();
            }
        }
        method.handlers.iter().for_each(|(range, target)| outline.handler(range.clone(), *target));
        Ok(())
    }

    fn translate(&mut self, p: &mut Parse<'_>, site: Location) -> Result<(), Refusal> {
        let program = self.shared.program;
        match self.op(site) {
            Op::Pop => _ = p.pop(),
            Op::SetLocal(local) => {
                let value = p.pop();
                p.set_local(local, value);
            }
            Op::SetGlobal(global) => self.set_global(p, global),
            Op::SetField(slot) => {
                let [object, value] = p.pop_many();
                p.b.store(value, emit::field(object, slot));
            }
            Op::SetIndex => {
                let [array, index, value] = p.pop_many();
                let element = emit::element(p, self.shared, array, index);
                p.b.store(value, element);
            }
            Op::Jump(target) => p.goto(target),
            Op::JumpUnless(cond, target) => {
                let fails = match cond {
                    Some(cond) => emit::compare(p, cond.inverse()),
                    None => emit::is_false(p),
                };
                p.goto_if(fails, target);
            }
            Op::Loop(number) => p.goto(program.loops[number as usize].pos),
            Op::Call(method) => p.invoke(method, program.method(method).args),
            Op::Send(selector) => p.invoke_virtual(program.selectors[selector as usize].args),
            Op::Return => {
                let result = p.pop();
                p.leave(&[result]);
            }
            Op::Throw => {
                let exception = p.pop();
                emit::throw(p, exception);
            }
            op => {
                let result = self.compute(p, op);
                p.push(result);
            }
        }
        Ok(())
    }

    fn class_of(&mut self, p: &mut Parse<'_>, _: Location, receiver: Value) -> Value {
        emit::class_of(p, receiver)
    }

    fn call(&mut self, p: &mut Parse<'_>, call: Call<'_>) {
        let method = match (call.target, self.op(call.site)) {
            (Some(method), _) => p.b.i64(method.0.into()),
            (None, Op::Send(selector)) => self.dispatch(p, call.args[0], selector),
            _ => p.refuse("a call has no target"),
        };
        let entries = p.b.i64(self.job.entries_address as i64);
        let code = p.b.load(I64, Address::new(entries).index(method, 3));
        let (mut args, count) = ([method; MAX_ARGS + 1], call.args.len());
        args[..count].copy_from_slice(call.args);
        let result = p.call_code(code, helpers::signature(count), &args[..=count]).get(0);
        p.push(result);
    }

    fn enter(&mut self, p: &mut Parse<'_>, method: MethodId, args: &[Value]) {
        let method = self.shared.program.method(method);
        (0..).zip(&args[..method.args]).for_each(|(local, &arg)| p.set_local(local, arg));
        method.owner.into_iter().for_each(|class| p.learn(args[0], Facts::bound(class)));
        if !p.is_inlined() {
            if method.code.iter().any(|op| matches!(op, Op::Send(_))) {
                emit::check_stack(p);
            }
            self.stress(p);
        }
    }

    fn enter_running(
        &mut self,
        p: &mut Parse<'_>,
        site: Location,
        args: &[Value],
    ) -> Result<(), Refusal> {
        for local in 0..self.shared.program.method(site.method).locals as u32 {
            if p.is_live(local) {
                let value = p.b.load(Ref, Address::new(args[0]).offset(8 * local as i32));
                p.set_local(local, value);
            }
        }
        Ok(())
    }

    fn enter_loop(&mut self, p: &mut Parse<'_>, _: Location) {
        self.stress(p);
    }

    fn try_inline_trivial(&mut self, p: &mut Parse<'_>, target: MethodId, args: &[Value]) -> bool {
        let result = match (self.shared.program.method(target).built_in, args) {
            (Some(BuiltIn::Len), &[array]) => {
                emit::expect(p, array, ARRAY);
                let len = emit::len(p, array);
                let doubled = p.b.add(len, len);
                emit::int(p, doubled)
            }
            // For other arguments, its bytecode is inlined in the usual way.
            (Some(BuiltIn::Max), &[a, b])
                if args.iter().all(|&x| p.facts(x).exact == Some(INT)) =>
            {
                let (a, b) = (p.b.bitcast(I64, a), p.b.bitcast(I64, b));
                let is_greater = p.b.icmp(IntCond::Sgt, a, b);
                let greater = p.b.select(is_greater, a, b);
                emit::int(p, greater)
            }
            _ => return false,
        };
        p.push(result);
        true
    }

    fn take_exception(&mut self, p: &mut Parse<'_>) -> Value {
        p.b.load(Ref, emit::context(offset_of!(Context, exception)))
    }
}

impl Translator<'_> {
    fn op(&self, site: Location) -> Op {
        self.shared.program.method(site.method).code[site.pos as usize]
    }

    /// Translates an instruction that yields a value.
    fn compute(&self, p: &mut Parse<'_>, op: Op) -> Value {
        match op {
            Op::Const(value) => emit::constant(p, value),
            Op::Dup => p.peek(0),
            Op::Local(local) => p.local(local),
            Op::Global(global) => self.global(p, global),
            Op::Captured(slot) => {
                let closure = p.local(0);
                p.b.load(Ref, emit::field(closure, slot).alias(emit::IMMUTABLE))
            }
            Op::Field(slot) => {
                let object = p.pop();
                p.b.load(Ref, emit::field(object, slot))
            }
            Op::Index => {
                let [array, index] = p.pop_many();
                let element = emit::element(p, self.shared, array, index);
                p.b.load(Ref, element)
            }
            Op::New(class, slots) => emit::allocate(p, self.shared, class, slots),
            Op::Arith(op) => emit::arith(p, op),
            Op::Compare(cond) => {
                let holds = emit::compare(p, cond);
                let [yes, no] = [true, false].map(|it| p.b.constant(Ref, value::Value::bool(it).0));
                p.b.select(holds, yes, no)
            }
            _ => p.refuse("the instruction yields no value"),
        }
    }

    fn global_address(&self, p: &mut Parse<'_>, global: u32) -> Address {
        let address = p.b.i64(self.job.globals_address as i64 + 8 * i64::from(global));
        Address::new(address).alias(GLOBALS)
    }

    fn global(&self, p: &mut Parse<'_>, global: u32) -> Value {
        let mut facts = Facts::default();
        if let Global::Fixed(class, immediate) = self.job.globals[global as usize]
            && p.may_speculate(Reason::INVALIDATED)
        {
            p.assume(Assumption(global.into()));
            match immediate {
                Some(value) => return emit::constant(p, value),
                None => facts = Facts::exact(class),
            }
        }
        let address = self.global_address(p, global);
        let value = p.b.load(Ref, address);
        p.learn(value, facts);
        value
    }

    fn set_global(&self, p: &mut Parse<'_>, global: u32) {
        let value = p.pop();
        if self.job.globals[global as usize] == Global::Varies {
            let address = self.global_address(p, global);
            p.b.store(value, address);
        } else {
            let args = [p.b.i32(global as i32), value];
            p.call_code(Helper::SetGlobal.symbol(), Signature::runtime(&[I32, Ref], &[]), &args);
        }
    }

    /// The number of the method that a `Send` reaches, through a cache of this site's own.
    fn dispatch(&self, p: &mut Parse<'_>, receiver: Value, selector: u32) -> Value {
        let Ok(cache) = self.shared.dispatch.new_cache() else { return p.refuse("out of memory") };
        let class = emit::class_of(p, receiver);
        p.dispatch(cache, class, |p| {
            let args = [p.b.i64(cache.address() as i64), class, p.b.i32(selector as i32)];
            let signature = Signature::runtime(&[I64, I32, I32], &[I64]);
            p.call_helper(Helper::Miss.symbol(), signature, &args, Some(emit::CONTEXT)).get(0)
        })
    }

    /// One thread needs no safepoint polls, so only the stress modes have anything to do here.
    fn stress(&self, p: &mut Parse<'_>) {
        let stress = self.shared.config.stress;
        if stress.collect {
            emit::reserve(p, 0);
        }
        if stress.invalidate && p.may_speculate(Reason::INVALIDATED) {
            p.assume(STRESS);
        }
    }
}
