//! Programs as register bytecode for the front end.

use inlay_jit::front::{Bytecode, Call, History, Outline, Parse, Parser, Refusal, Request};
use inlay_jit::ic::{Key, MethodId};
use inlay_jit::inline::{Hint, Location, MethodInfo, Methods, Policy};
use inlay_jit::{Reason, Symbol, Value};

use crate::builder::{SIGNATURE, check};
use crate::program::{Method, Op, Operand};

/// A VM whose methods all ask to be inlined.
pub struct Vm<'a> {
    methods: &'a [Method],
    targets: Vec<Vec<u32>>,
}

impl<'a> Vm<'a> {
    /// A VM that has these methods.
    pub fn new(methods: &'a [Method]) -> Self {
        Self { methods, targets: methods.iter().map(Method::targets).collect() }
    }

    /// Parses a method, with speculation on.
    pub fn parse<'p>(
        &mut self,
        parser: &'p mut Parser,
        policy: &dyn Policy,
        method: u32,
    ) -> Result<inlay_jit::front::Parsed<'p>, inlay_jit::Error> {
        let (history, mut request) =
            (History::default(), Request::new(MethodId(method), SIGNATURE));
        request.history = Some(&history);
        parser.parse(self, policy, request).map_err(|failure| failure.error)
    }

    fn method(&self, method: MethodId) -> &'a Method {
        &self.methods[method.0 as usize]
    }
}

impl Methods for Vm<'_> {
    fn info(&mut self, method: MethodId) -> MethodInfo {
        let size = self.method(method).code.len() as u32;
        MethodInfo { size, hint: Hint::Always, ..MethodInfo::default() }
    }

    fn resolve(&mut self, _: Location, _: Option<Key>) -> Option<MethodId> {
        None
    }
}

impl Bytecode for Vm<'_> {
    fn outline(&mut self, method: MethodId, outline: &mut Outline) -> Result<(), Refusal> {
        let targets = &self.targets[method.0 as usize];
        for (pos, op) in (0..).zip(&self.method(method).code) {
            outline.instruction(pos);
            let (reads, written) = op.accesses();
            reads.into_iter().flatten().for_each(|local| outline.reads(local));
            written.into_iter().for_each(|local| outline.writes(local));
            let scopes = match op {
                Op::If(_) => &[pos],
                Op::Jump(scope) | Op::Branch(_, scope) => &[*scope],
                Op::Switch(_, scopes) => &scopes[..],
                _ => &[],
            };
            scopes.iter().for_each(|&scope| outline.branches_to(targets[scope as usize]));
            if matches!(op, Op::Jump(_) | Op::Switch(..) | Op::Return(_)) {
                outline.stops();
            }
        }
        Ok(())
    }

    fn enter(&mut self, p: &mut Parse<'_>, method: MethodId, args: &[Value]) {
        let zero = p.b.i32(0);
        p.set_local(0, args[0]);
        (1..self.method(method).locals).for_each(|local| p.set_local(local, zero));
    }

    fn translate(&mut self, p: &mut Parse<'_>, site: Location) -> Result<(), Refusal> {
        let op = &self.method(site.method).code[site.pos as usize];
        let target = |&scope: &u32| self.targets[site.method.0 as usize][scope as usize];
        let [x, y] = op.accesses().0.map(|local| local.map_or(Value::NONE, |it| p.local(it)));
        match *op {
            Op::Compute(to, op, _, operand) => {
                let result = match operand {
                    Operand::Local(_) => p.b.binary(op, x, y),
                    Operand::Constant(y) => p.b.binary_imm(op, x, y.into()),
                };
                p.set_local(to, result);
            }
            Op::Block | Op::Loop | Op::End(_) => {}
            Op::If(_) => {
                let is_zero = p.b.icmp_imm(inlay_jit::IntCond::Eq, x, 0);
                p.goto_if(is_zero, target(&site.pos));
            }
            Op::Jump(scope) => p.goto(target(&scope)),
            Op::Branch(_, scope) => p.goto_if(x, target(&scope)),
            Op::Switch(_, ref scopes) => {
                let all = Vec::from_iter(scopes.iter().map(target));
                p.goto_case(x, &all[..all.len() - 1], all[all.len() - 1]);
            }
            Op::Guard(_) => p.deopt_if(x, Reason::UNREACHED),
            Op::Check(_) => check(p.b, x),
            Op::Call(local, callee) => {
                p.push(x);
                p.invoke(MethodId(callee), 1);
                p.store_result(local);
            }
            Op::Return(_) => p.leave(&[x]),
        }
        Ok(())
    }

    fn class_of(&mut self, p: &mut Parse<'_>, _: Location, _: Value) -> Value {
        p.refuse("the VM has no classes")
    }

    fn call(&mut self, p: &mut Parse<'_>, call: Call<'_>) {
        let callee = Symbol(call.target.unwrap_or_default().0);
        let result = p.call_code(callee, SIGNATURE, call.args).get(0);
        p.push(result);
    }
}
