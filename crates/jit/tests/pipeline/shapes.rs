//! Functions from `i64` to `i64` that grow in one direction. Building them allocates only in the
//! builder, whose labels and variables are numbered in order.

use inlay_jit::Opcode::{Add, And, Mul, Rotr, Sub, URem, Xor};
use inlay_jit::Type::{F64, I64};
use inlay_jit::ir::Id;
use inlay_jit::{
    Builder, FrameState, Function, IntCond, Reason, Result, Resume, Signature, State, TrapCode,
    Value, Var,
};

/// Writes a body of size `n`, and returns its result.
pub type Shape = fn(&mut Builder, usize) -> Value;

pub fn build(b: &mut Builder, shape: Shape, n: usize) -> Result<&Function> {
    b.begin(Signature::c(&[I64], &[I64]));
    let result = shape(b, n);
    b.ret(&[result]);
    b.finish()
}

/// Makes `n` things, and gives a way to name each by its position.
fn many<I: Id>(
    b: &mut Builder,
    n: usize,
    make: fn(&mut Builder) -> I,
) -> impl Fn(usize) -> I + use<I> {
    let first = make(b).index();
    (1..n).for_each(|_| _ = make(b));
    move |position| I::new(first + position)
}

/// Mixes `n` into a variable, and returns its new value.
fn stir(b: &mut Builder, var: Var, n: usize) -> Value {
    let old = b.get(var);
    let product = b.binary_imm(Mul, old, 33);
    let new = b.binary_imm(Xor, product, n as i64);
    b.set(var, new);
    new
}

fn var_with(b: &mut Builder, value: Value) -> Var {
    let var = b.var(I64);
    b.set(var, value);
    var
}

fn digest(b: &mut Builder, vars: impl Iterator<Item = Var>) -> Value {
    vars.fold(b.arg(0), |sum, var| {
        let (turned, value) = (b.binary_imm(Rotr, sum, 7), b.get(var));
        b.add(turned, value)
    })
}

/// Each operation needs the last, and none folds into the next.
pub fn chain_from(b: &mut Builder, start: Value, n: usize) -> Value {
    (0..n).fold(start, |value, step| match step % 3 {
        0 => b.add(value, b.arg(0)),
        1 => b.bswap(value),
        _ => b.binary_imm(Add, value, 1000),
    })
}

pub fn chain(b: &mut Builder, n: usize) -> Value {
    chain_from(b, b.arg(0), n)
}

pub fn nested_blocks(b: &mut Builder, n: usize) -> Value {
    let (var, end) = (var_with(b, b.arg(0)), many(b, n, Builder::label));
    for depth in 0..n {
        stir(b, var, depth);
        let leaves = b.icmp_imm(IntCond::Eq, b.arg(0), depth as i64);
        b.branch_if(leaves, end(depth));
    }
    for depth in (0..n).rev() {
        b.bind(end(depth));
        stir(b, var, depth);
    }
    b.get(var)
}

/// Each block that is bound lies far, in the dominator tree, from the one before.
pub fn scattered_exits(b: &mut Builder, n: usize) -> Value {
    let (var, exit, done) = (var_with(b, b.arg(0)), many(b, n, Builder::label), b.label());
    for depth in 0..n {
        stir(b, var, depth);
        let leaves = b.icmp_imm(IntCond::Eq, b.arg(0), depth as i64);
        b.branch_if(leaves, exit(depth));
    }
    for step in 0..n {
        b.jump(done);
        b.bind(exit(if step % 2 == 0 { step / 2 } else { n - 1 - step / 2 }));
        stir(b, var, step);
    }
    b.bind(done);
    b.get(var)
}

/// All the loops draw on one count of trips.
pub fn nested_loops(b: &mut Builder, n: usize) -> Value {
    let few = b.binary_imm(And, b.arg(0), 7);
    let (var, trips) = (var_with(b, b.arg(0)), var_with(b, few));
    let head = many(b, n, Builder::loop_label);
    for depth in 0..n {
        b.bind(head(depth));
        stir(b, var, depth);
    }
    for depth in (0..n).rev() {
        let left = b.get(trips);
        let fewer = b.binary_imm(Sub, left, 1);
        b.set(trips, fewer);
        let again = b.icmp_imm(IntCond::Sgt, fewer, 0);
        b.branch_if(again, head(depth));
        b.close_loop(head(depth));
    }
    b.get(var)
}

/// An interpreter with more variables than registers.
pub fn switch_in_loop(b: &mut Builder, n: usize) -> Value {
    const VARS: usize = 36;
    let (var, steps) = (many(b, VARS, |b| var_with(b, b.arg(0))), b.var(I64));
    let (head, done, case) = (b.loop_label(), b.label(), many(b, n, Builder::label));
    b.bind(head);
    let step = b.get(steps);
    let next = b.binary_imm(Add, step, 1);
    b.set(steps, next);
    let is_last = b.icmp_imm(IntCond::Eq, step, 500);
    b.branch_if(is_last, done);
    let state = stir(b, var(0), 1);
    let index = b.binary_imm(URem, state, n as i64);
    let index = b.wrap(index);
    let mut few = [done; 64];
    let mut all = Vec::new();
    let cases = few.get_mut(..n).unwrap_or_else(|| {
        all.resize(n, done);
        &mut all
    });
    cases.iter_mut().enumerate().for_each(|(index, label)| *label = case(index));
    b.switch(index, cases, done);
    for index in 0..n {
        b.bind(case(index));
        stir(b, var(index % VARS), index);
        b.jump(head);
    }
    b.bind(done);
    digest(b, (0..VARS).map(var))
}

/// Each variable is set in a branch of its own, and all are live to the end.
pub fn variables(b: &mut Builder, n: usize) -> Value {
    let var = many(b, n, |b| b.var(I64));
    for index in 0..n {
        let (skip, bit) = (b.label(), b.binary_imm(And, b.arg(0), index as i64 + 1));
        b.branch_unless(bit, skip);
        b.set(var(index), bit);
        b.bind(skip);
    }
    digest(b, (0..n).map(var))
}

/// Each trip moves every variable one place along.
pub fn rotation(b: &mut Builder, n: usize) -> Value {
    let (var, trips, head) = (many(b, n, |b| b.var(I64)), b.var(I64), b.loop_label());
    b.set(var(0), b.arg(0));
    b.bind(head);
    let first = b.get(var(0));
    for index in 0..n {
        let next = if index + 1 < n { b.get(var(index + 1)) } else { first };
        b.set(var(index), next);
    }
    let trip = b.get(trips);
    let next = b.binary_imm(Add, trip, 1);
    b.set(trips, next);
    let again = b.icmp_imm(IntCond::Ult, next, 5);
    b.branch_if(again, head);
    digest(b, (0..n).map(var))
}

/// Each step has its own trap site and its own float constant.
pub fn checks(b: &mut Builder, n: usize) -> Value {
    let mut sum = b.stof(F64, b.arg(0));
    for step in 0..n {
        b.set_pos(inlay_jit::SourcePos(step as u32));
        let is_bad = b.icmp_imm(IntCond::Eq, b.arg(0), -1 - step as i64);
        b.trap_if(is_bad, TrapCode::INTEGER_OVERFLOW);
        let constant = b.f64(step as f64 + 0.1);
        sum = b.fadd(sum, constant);
    }
    b.bitcast(I64, sum)
}

fn frame(
    b: &mut Builder,
    parent: Option<State>,
    pos: usize,
    resume: Resume,
    locals: &[Value],
) -> State {
    b.frame_state(FrameState { parent, method: 1, pos: pos as u32, resume, locals, stack: &[] })
}

/// A guard that no test's input fails.
fn guard(b: &mut Builder, state: State, step: usize) {
    let is_bad = b.icmp_imm(IntCond::Eq, b.arg(0), 1_000_000 + step as i64);
    b.deopt_if(is_bad, state, Reason::UNREACHED);
}

/// Each step has a guard and a watch with a new state, inside a frame that outlives them all.
pub fn guards(b: &mut Builder, n: usize) -> Value {
    let var = var_with(b, b.arg(0));
    let kept: [_; 20] = std::array::from_fn(|step| stir(b, var, step));
    let outer = frame(b, None, 0, Resume::InCall, &kept);
    for step in 0..n {
        let (value, skip) = (stir(b, var, step), b.label());
        let state = frame(b, Some(outer), step, Resume::Execute, &[b.arg(0), value]);
        guard(b, state, step);
        let is_odd = b.binary_imm(And, value, 1);
        b.branch_if(is_odd, skip);
        b.watch(state);
        b.bind(skip);
    }
    b.get(var)
}

/// One guard, in frames that are inlined `n` deep.
pub fn inlined_frames(b: &mut Builder, n: usize) -> Value {
    let (var, mut parent) = (var_with(b, b.arg(0)), None);
    for step in 0..n {
        let value = stir(b, var, step);
        parent = Some(frame(b, parent, step, Resume::InCall, &[value]));
    }
    let state = frame(b, parent, n, Resume::Execute, &[]);
    guard(b, state, 0);
    b.get(var)
}

/// Loops that overlap, each of which is also entered from the side.
pub fn irreducible(b: &mut Builder, n: usize) -> Value {
    let (var, head) = (var_with(b, b.arg(0)), many(b, n + 2, Builder::irreducible_label));
    let (trips, three) = (b.var(I64), b.i64(3));
    b.set(trips, three);
    for step in 0..n {
        b.bind(head(step));
        let (value, left) = (stir(b, var, step), b.get(trips));
        let fewer = b.binary_imm(Sub, left, 1);
        b.set(trips, fewer);
        let again = b.icmp_imm(IntCond::Sgt, fewer, 0);
        b.branch_if(again, head(step.saturating_sub(1)));
        let skips = b.binary_imm(And, value, 4);
        b.branch_if(skips, head(step + 2));
    }
    b.bind(head(n));
    b.bind(head(n + 1));
    b.get(var)
}
