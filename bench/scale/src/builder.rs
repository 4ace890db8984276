//! Programs as calls on the builder.

use inlay_jit::Type::I32;
use inlay_jit::{
    Builder, FrameState, IntCond, Label, Reason, Resume, Signature, State, Symbol, TrapCode, Value,
    Var,
};

use crate::program::{LENGTH, Method, Op, Operand};

/// That of every method.
pub const SIGNATURE: Signature<'static> = Signature::fast(&[I32], &[I32]);

/// Writes an [`Op::Check`].
pub fn check(b: &mut Builder, index: Value) {
    let is_outside = b.icmp_imm(IntCond::Uge, index, LENGTH.into());
    b.trap_if(is_outside, TrapCode::UNREACHABLE);
}

/// Begins a function and writes all of `method`. A method's symbol is its number.
pub fn write(b: &mut Builder, method: &Method) {
    b.begin(SIGNATURE);
    let vars = Vec::from_iter((0..method.locals).map(|_| b.var(I32)));
    b.set(vars[0], b.arg(0));
    let mut labels = vec![Label::NONE; method.code.len()];
    for (pos, op) in method.code.iter().enumerate() {
        let (reads, written) = op.accesses();
        let [x, y] = reads.map(|local| local.map_or(Value::NONE, |it| b.get(vars[it as usize])));
        let mut result = Value::NONE;
        match *op {
            Op::Compute(_, op, _, Operand::Local(_)) => result = b.binary(op, x, y),
            Op::Compute(_, op, _, Operand::Constant(y)) => result = b.binary_imm(op, x, y.into()),
            Op::Block => labels[pos] = b.label(),
            Op::Loop => {
                labels[pos] = b.loop_label();
                b.bind(labels[pos]);
            }
            Op::If(_) => {
                labels[pos] = b.label();
                b.branch_unless(x, labels[pos]);
            }
            Op::End(scope) => match method.code[scope as usize] {
                Op::Loop => b.close_loop(labels[scope as usize]),
                _ => b.bind(labels[scope as usize]),
            },
            Op::Jump(scope) => b.jump(labels[scope as usize]),
            Op::Branch(_, scope) => b.branch_if(x, labels[scope as usize]),
            Op::Switch(_, ref scopes) => {
                let all = Vec::from_iter(scopes.iter().map(|&scope| labels[scope as usize]));
                b.switch(x, &all[..all.len() - 1], all[all.len() - 1]);
            }
            Op::Guard(_) => {
                let state = state_of(b, &vars, pos as u32);
                b.deopt_if(x, state, Reason::UNREACHED);
            }
            Op::Check(_) => check(b, x),
            Op::Call(_, callee) => result = b.call(Symbol(callee), SIGNATURE, &[x]).get(0),
            Op::Return(_) => b.ret(&[x]),
        }
        written.into_iter().for_each(|local| b.set(vars[local as usize], result));
    }
}

fn state_of(b: &mut Builder, vars: &[Var], pos: u32) -> State {
    let locals = &Vec::from_iter(vars.iter().map(|&var| b.get(var)));
    let resume = Resume::Execute;
    b.frame_state(FrameState { parent: None, method: 0, pos, resume, locals, stack: &[] })
}
