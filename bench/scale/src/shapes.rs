//! Programs that grow in one direction. All of them end quickly, and fail no guard or check.

use inlay_jit::Opcode::{self, Add, And, Mul, Rotl, Sub, UDiv, URem, Xor};

use crate::program::Operand::{self, Constant};
use crate::program::{Local, Method, Op, Program, Scope};

/// A family of programs.
pub struct Shape {
    /// What the benchmark calls it.
    pub name: &'static str,
    /// Its full size.
    pub size: u32,
    /// Writes the program of some size.
    pub write: fn(u32) -> Program,
}

macro_rules! shapes {
    ($($name:literal $size:literal $write:expr,)*) => {
        /// Every shape.
        pub const ALL: &[Shape] = &[$(Shape { name: $name, size: $size, write: $write }),*];
    };
}

shapes! {
    "chain" 1_000_000 chain,
    "nested-blocks" 30_000 |n| nested(n, Op::Block, 1),
    "nested-blocks-own-locals" 30_000 |n| nested(n, Op::Block, n),
    "nested-ifs" 30_000 |n| nested(n, Op::If(TEST), 1),
    "nested-ifs-own-locals" 30_000 |n| nested(n, Op::If(TEST), n),
    "nested-loops" 30_000 |n| nested(n, Op::Loop, 1),
    "nested-loops-20-locals" 30_000 |n| nested(n, Op::Loop, 20),
    "nested-loops-own-locals" 30_000 |n| nested(n, Op::Loop, n),
    "nested-counted-loops" 30_000 |n| counted_loops(n, false),
    "nested-counted-loops-with-breaks" 30_000 |n| counted_loops(n, true),
    "nested-loops-one-switch" 30_000 switch_to_any_loop,
    "switch" 30_000 |n| switch(n, 1, Arms::GoRound),
    "switch-falling-through" 30_000 |n| switch(n, 8, Arms::FallThrough),
    "switch-32-locals" 30_000 |n| switch(n, 32, Arms::Meet),
    "switch-1000-locals" 30_000 |n| switch(n, 1000.min(n), Arms::GoRound),
    "switch-own-locals" 30_000 |n| switch(n, n, Arms::Meet),
    "locals" 30_000 |n| locals(n, |m, _| m.add(Op::If(TEST)), false),
    "locals-set-first" 30_000 |n| locals(n, |m, _| m.add(Op::If(TEST)), true),
    "locals-in-a-loop" 30_000 locals_in_a_loop,
    "locals-one-exit" 30_000 locals_with_one_exit,
    "locals-with-calls" 30_000 |n| locals(n, call_if, true),
    "locals-own-loops" 30_000 |n| locals(n, |m, _| m.add(Op::Loop), true),
    "guards" 30_000 |n| guards(n, 4),
    "guards-200-locals" 10_000 |n| guards(n, 200),
    "checks-in-loops" 30_000 checks_in_loops,
    "checks-in-one-loop" 30_000 checks_in_one_loop,
    "calls" 30_000 calls,
    "calls-after-a-merge" 30_000 calls_after_a_merge,
    "call-chain" 10_000 |n| call_tree(n, 1),
    "call-tree" 10_000 |n| call_tree(n, 2),
}

/// The shape called `name`.
pub fn named(name: &str) -> Option<&'static Shape> {
    ALL.iter().find(|shape| shape.name == name)
}

const ARG: Local = 0;
const SUM: Local = 1;
/// What the next branch tests.
const TEST: Local = 2;
/// Counts the trips round every loop.
const TRIPS: Local = 3;
/// The first of a shape's own locals.
const OWN: Local = 4;

impl Method {
    fn compute(&mut self, to: Local, op: Opcode, a: Local, b: Operand) {
        self.add(Op::Compute(to, op, a, b));
    }

    /// Changes a local in a way that nothing folds.
    fn stir(&mut self, local: Local, salt: u32) {
        self.compute(local, Mul, local, Constant(2 * salt + 3));
        self.compute(local, Xor, local, Operand::Local(ARG));
    }

    /// Makes `TEST` zero for one argument in four.
    fn test(&mut self, salt: u32) {
        self.compute(TEST, Add, ARG, Constant(salt));
        self.compute(TEST, And, TEST, Constant(3));
    }

    /// Closes a scope. A loop goes round until `TRIPS` has reached 4.
    fn close(&mut self, scope: Scope) {
        if let Op::Loop = self.code[scope as usize] {
            self.compute(TRIPS, Add, TRIPS, Constant(1));
            self.compute(TEST, UDiv, TRIPS, Constant(4));
            let done = self.add(Op::Block);
            self.add(Op::Branch(TEST, done));
            self.add(Op::Jump(scope));
            self.add(Op::End(done));
        }
        self.add(Op::End(scope));
    }

    fn set_own_locals(&mut self, count: u32) {
        (0..count).for_each(|index| self.compute(OWN + index, Xor, ARG, Constant(index + 1)));
    }

    /// Returns a digest of `count` of the shape's own locals.
    fn finish(mut self, count: u32) -> Self {
        for local in OWN..OWN + count {
            self.compute(SUM, Rotl, SUM, Constant(5));
            self.compute(SUM, Add, SUM, Operand::Local(local));
        }
        self.add(Op::Return(SUM));
        self
    }
}

fn chain(n: u32) -> Program {
    let mut m = Method::default();
    for step in 0..n {
        match step % 3 {
            0 => m.compute(SUM, Add, SUM, Operand::Local(ARG)),
            1 => m.compute(SUM, Rotl, SUM, Constant(7)),
            _ => m.compute(SUM, Xor, SUM, Constant(step)),
        }
    }
    vec![m.finish(0)]
}

/// Scopes within each other, which take turns at changing `locals` locals.
fn nested(n: u32, opener: Op, locals: u32) -> Program {
    let (mut m, mut scopes) = (Method::default(), Vec::new());
    for depth in 0..n {
        m.compute(TEST, Sub, ARG, Constant(depth));
        scopes.push(m.add(opener.clone()));
        m.stir(OWN + depth % locals, depth);
        if let Op::Block = opener {
            m.compute(TEST, And, ARG, Constant(depth << 8));
            m.add(Op::Branch(TEST, scopes[depth as usize]));
        }
    }
    for scope in scopes.into_iter().rev() {
        m.stir(SUM, scope);
        m.close(scope);
    }
    vec![m.finish(locals)]
}

/// Loops that each test a counter of their own at the head. The innermost may leave any of them.
fn counted_loops(n: u32, breaks: bool) -> Program {
    let (mut m, mut scopes) = (Method::default(), Vec::new());
    for counter in OWN..OWN + n {
        m.compute(counter, And, ARG, Constant(1 << 30));
        let (done, head) = (m.add(Op::Block), m.add(Op::Loop));
        m.add(Op::Branch(counter, done));
        m.stir(SUM, counter);
        scopes.push((counter, done, head));
    }
    for &(counter, done, _) in scopes.iter().filter(|_| breaks) {
        m.compute(TEST, And, ARG, Constant(counter << 8));
        m.add(Op::Branch(TEST, done));
    }
    for (counter, done, head) in scopes.into_iter().rev() {
        m.compute(counter, Add, counter, Constant(1));
        m.add(Op::Jump(head));
        m.add(Op::End(head));
        m.add(Op::End(done));
    }
    vec![m.finish(0)]
}

/// The innermost of some loops can go round any of them.
fn switch_to_any_loop(n: u32) -> Program {
    let (mut m, mut scopes) = (Method::default(), Vec::new());
    for depth in 0..n {
        scopes.push(m.add(Op::Loop));
        m.stir(SUM, depth);
    }
    let done = m.add(Op::Block);
    m.compute(TRIPS, Add, TRIPS, Constant(1));
    m.compute(TEST, And, TRIPS, Constant(4));
    m.add(Op::Branch(TEST, done));
    m.compute(TEST, URem, SUM, Constant(n));
    m.add(Op::Switch(TEST, scopes.clone()));
    scopes.into_iter().chain([done]).rev().for_each(|scope| _ = m.add(Op::End(scope)));
    vec![m.finish(0)]
}

#[derive(Clone, Copy)]
enum Arms {
    GoRound,
    Meet,
    FallThrough,
}

/// An interpreter, whose arms take turns at changing `locals` locals.
fn switch(n: u32, locals: u32, arms: Arms) -> Program {
    let mut m = Method::default();
    let (done, head, meeting) = (m.add(Op::Block), m.add(Op::Loop), m.add(Op::Block));
    m.compute(TRIPS, Add, TRIPS, Constant(1));
    m.compute(TEST, And, TRIPS, Constant(64));
    m.add(Op::Branch(TEST, done));
    m.stir(SUM, 0);
    m.compute(TEST, URem, SUM, Constant(n));
    let cases = Vec::from_iter((0..n).map(|_| m.add(Op::Block)));
    m.add(Op::Switch(TEST, cases.clone()));
    for (arm, case) in (0..).zip(cases.into_iter().rev()) {
        m.add(Op::End(case));
        m.stir(OWN + arm % locals, arm);
        match arms {
            Arms::GoRound => _ = m.add(Op::Jump(head)),
            Arms::Meet => _ = m.add(Op::Jump(meeting)),
            Arms::FallThrough => {}
        }
    }
    m.add(Op::End(meeting));
    m.add(Op::Jump(head));
    m.add(Op::End(head));
    m.add(Op::End(done));
    vec![m.finish(locals)]
}

/// Changes each local in a scope of its own.
fn stir_each(m: &mut Method, n: u32, open: fn(&mut Method, Local) -> Scope) {
    for index in 0..n {
        m.test(index);
        let scope = open(m, OWN + index);
        m.stir(OWN + index, index);
        m.close(scope);
    }
}

fn call_if(m: &mut Method, local: Local) -> Scope {
    let scope = m.add(Op::If(TEST));
    m.add(Op::Call(local, 1));
    scope
}

fn leaf() -> Method {
    let mut m = Method::default();
    m.stir(SUM, 1);
    m.finish(0)
}

fn locals(n: u32, open: fn(&mut Method, Local) -> Scope, sets_first: bool) -> Program {
    let mut m = Method::default();
    m.set_own_locals(if sets_first { n } else { 0 });
    stir_each(&mut m, n, open);
    vec![m.finish(n), leaf()]
}

fn locals_in_a_loop(n: u32) -> Program {
    let mut m = Method::default();
    let head = m.add(Op::Loop);
    stir_each(&mut m, n, |m, _| m.add(Op::If(TEST)));
    m.close(head);
    vec![m.finish(n)]
}

/// Each branch goes to one place, with one more local set than the last.
fn locals_with_one_exit(n: u32) -> Program {
    let mut m = Method::default();
    let exit = m.add(Op::Block);
    for index in 0..n {
        m.compute(OWN + index, Add, ARG, Constant(index));
        m.compute(TEST, And, ARG, Constant(index << 8));
        m.add(Op::Branch(TEST, exit));
    }
    m.close(exit);
    vec![m.finish(n)]
}

fn guards(n: u32, locals: u32) -> Program {
    let mut m = Method::default();
    m.set_own_locals(locals);
    for step in 0..n {
        m.stir(OWN + step % locals, step);
        m.compute(TEST, And, ARG, Constant((step + 1) << 16));
        m.add(Op::Guard(TEST));
    }
    vec![m.finish(locals)]
}

fn check(m: &mut Method, step: u32) {
    m.compute(TEST, Add, TRIPS, Constant(step % 1000));
    m.add(Op::Check(TEST));
    m.stir(SUM, step);
}

fn checks_in_loops(n: u32) -> Program {
    let mut m = Method::default();
    for step in 0..n {
        m.compute(TRIPS, And, ARG, Constant(3));
        let head = m.add(Op::Loop);
        check(&mut m, step);
        m.close(head);
    }
    vec![m.finish(0)]
}

fn checks_in_one_loop(n: u32) -> Program {
    let mut m = Method::default();
    let head = m.add(Op::Loop);
    for step in 0..n {
        check(&mut m, step);
        m.compute(TEST, Xor, ARG, Constant(step));
        m.add(Op::Check(TEST));
    }
    m.close(head);
    vec![m.finish(0)]
}

fn calls(n: u32) -> Program {
    let mut m = Method::default();
    (0..n).for_each(|_| _ = m.add(Op::Call(ARG, 1)));
    m.add(Op::Return(ARG));
    vec![m, leaf()]
}

/// Every call is passed one value, which has as many sources as there are calls.
fn calls_after_a_merge(n: u32) -> Program {
    let mut m = Method::default();
    let merge = m.add(Op::Block);
    for index in 0..n {
        m.compute(OWN, Add, ARG, Constant(index));
        m.compute(TEST, And, ARG, Constant(index << 8));
        m.add(Op::Branch(TEST, merge));
    }
    m.close(merge);
    for _ in 0..n {
        m.compute(TEST, Add, OWN, Constant(0));
        m.add(Op::Call(TEST, 1));
        m.compute(SUM, Add, SUM, Operand::Local(TEST));
    }
    vec![m.finish(0), leaf()]
}

/// Each method calls the next from `calls` places, of which it takes one.
fn call_tree(n: u32, calls: u32) -> Program {
    let method = |number: u32| {
        let mut m = Method::default();
        m.compute(TEST, URem, ARG, Constant(calls));
        m.compute(SUM, Add, ARG, Constant(number));
        let done = m.add(Op::Block);
        let cases = Vec::from_iter((0..calls).map(|_| m.add(Op::Block)));
        m.add(Op::Switch(TEST, cases.clone()));
        for case in cases.into_iter().rev() {
            m.add(Op::End(case));
            m.add(Op::Call(SUM, number + 1));
            m.stir(SUM, case);
            m.add(Op::Jump(done));
        }
        m.close(done);
        m.finish(0)
    };
    (0..n).map(method).chain([leaf()]).collect()
}
