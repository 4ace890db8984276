//! Random toy programs, with arbitrary graphs.
//!
//! A method is a list of statements that each leave one value on the stack. A run is short: only
//! `Loop` goes backwards, a call goes to a later method unless `Spend` guards it, and a method stops
//! making calls once they could cost too much.

use inlay_jit::ic::{ClassId, MethodId, Profile, ProfileBuilder};
use inlay_jit::inline::{Hint, MethodKind};

use super::vm::{FUEL, LACKING, LOCALS, Method, Op, Program, Trivial};
use crate::Dice;

/// The most statements that one call may run, apart from recursion.
const MOST_COST: usize = 4000;

/// The bounds of a program.
#[derive(Clone, Copy)]
pub struct Shape {
    pub methods: u32,
    pub statements: u32,
}

pub struct Generated {
    pub program: Program,
    /// The positions in method 0 at which the stack has one value.
    pub starts: Vec<u32>,
}

struct Generator<'g, 'd> {
    dice: &'g mut Dice<'d>,
    shape: Shape,
    tables: Vec<[u32; 8]>,
    /// The cost of each method that has been made. The last is made first.
    costs: Vec<usize>,
    /// The method in progress.
    id: u32,
}

pub fn generate(dice: &mut Dice<'_>, shape: Shape) -> Generated {
    let tables = (1..shape.methods).map(|first| table(dice, first..=shape.methods - 1)).collect();
    let mut g = Generator { dice, shape, tables, costs: vec![0; shape.methods as usize], id: 0 };
    let mut made: Vec<_> = (0..shape.methods).rev().map(|id| g.method(id)).collect();
    made.reverse();
    let starts = made[0].1.clone();
    let methods = made.into_iter().map(|(method, _)| method).collect();
    Generated { program: Program { methods, tables: g.tables }, starts }
}

/// Each class overrides the method, lacks it, or inherits it from a class that has fewer bits.
fn table(dice: &mut Dice<'_>, methods: std::ops::RangeInclusive<u32>) -> [u32; 8] {
    let (mut table, odds) = ([dice.range(methods.clone()); 8], dice.pick(&[1, 2, 4, 30]));
    for class in 0..8 {
        table[class] = match dice.one_in(odds) {
            true if dice.one_in(6) => LACKING,
            true => dice.range(methods.clone()),
            false => table[class & class.wrapping_sub(1)],
        };
    }
    table
}

impl Generator<'_, '_> {
    fn local(&mut self) -> u32 {
        self.dice.range(1..=LOCALS as u32 - 1)
    }

    fn method(&mut self, id: u32) -> (Method, Vec<u32>) {
        self.id = id;
        let count = self.dice.range(1..=self.shape.statements);
        let (mut code, mut starts) = (vec![Op::Load(1)], Vec::new());
        for at in 0..count {
            starts.push(code.len() as u32);
            self.costs[id as usize] += 1 + FUEL as usize;
            code.extend(self.statement(at, count));
        }
        starts.push(code.len() as u32);
        code.push(Op::Return);
        for op in &mut code {
            let targets = match op {
                Op::If(target) | Op::Goto(target) | Op::Loop(target) => {
                    std::slice::from_mut(target)
                }
                Op::Switch(targets) => targets,
                _ => &mut [],
            };
            targets.iter_mut().for_each(|target| *target = starts[*target as usize]);
        }

        let dice = &mut *self.dice;
        let handlers = dice.list(2 + count / 12, |dice| {
            let (first, target) = (dice.below(count as usize), 1 + dice.below(count as usize));
            (starts[first]..starts[dice.below(target + 1)], starts[target], dice.one_in(2))
        });
        let kinds = [MethodKind::Dispatcher, MethodKind::Intrinsic];
        let method = Method {
            code,
            handlers,
            kind: if dice.one_in(3) { dice.pick(&kinds) } else { MethodKind::Normal },
            hint: dice.pick(&[Hint::None, Hint::None, Hint::None, Hint::Always, Hint::Never]),
            trivial: if dice.one_in(8) { Trivial::GivesUpHalfWay } else { Trivial::Declines },
            trivial_only: id > 0 && dice.one_in(12),
            traces_entry: dice.one_in(8),
            is_opaque: id > 0 && dice.one_in(16),
        };
        if id > 0 && dice.one_in(12) {
            let sum = vec![Op::Load(1), Op::Load(2), Op::Add, Op::Return];
            return (Method { trivial: Trivial::Transforms, ..sum.into() }, starts);
        }
        (method, starts)
    }

    /// Statement number `at` of `count`. Its targets are numbers of statements.
    fn statement(&mut self, at: u32, count: u32) -> Vec<Op> {
        let (load, store) = (Op::Load(self.local()), Op::Store(self.local()));
        let (is_root, may_call) = (self.id == 0, self.id + 1 < self.shape.methods);
        let dice = &mut *self.dice;
        let later = |dice: &mut Dice<'_>| {
            let reach = dice.pick(&[3, count]);
            dice.range(at + 1..=count.min(at + reach))
        };
        match dice.below(if may_call { 32 } else { 19 }) {
            0 | 1 => vec![load, Op::Add],
            2 => vec![Op::Const(i64::from(dice.range(0..=18)) - 9), Op::Xor],
            3 => vec![store, load],
            4 | 5 => vec![load, Op::New(dice.range(0..=7)), store],
            6 | 7 => vec![load, Op::If(later(dice))],
            8 => vec![load, Op::Switch([0; 3].map(|_| later(dice)))],
            9..=11 => vec![Op::Loop(dice.range(0..=at))],
            12 => vec![Op::Trace],
            13 => vec![Op::Check],
            14 => {
                let ways = [Op::Goto(later(dice)), Op::Return, Op::Throw, Op::Throw];
                vec![dice.pick(&ways)]
            }
            // Each of these may make inlining fail.
            15 if !is_root && dice.one_in(3) => vec![Op::Refuse],
            15 if !is_root && dice.one_in(2) => vec![load, Op::StoreAsFloat(self.local())],
            15 | 16 => vec![load, Op::Derive(dice.range(1..=7)), store],
            17 => vec![load, Op::Const(dice.pick(&[0, 1, 8])), Op::Add, store],
            18 => {
                let call = Op::Call(dice.range(0..=self.id));
                [vec![Op::Spend, Op::If(at + 1)], self.call(call)].concat()
            }
            kind => {
                let first = dice.range(self.id + 1..=self.shape.methods - 1);
                let table = first as usize - 1;
                let (call, callees) = match kind {
                    ..=23 => (Op::Call(first), [first; 8]),
                    _ => (Op::Virtual(table), self.tables[table]),
                };
                let costs = callees.iter().filter_map(|&callee| self.costs.get(callee as usize));
                let cost =
                    self.costs[self.id as usize] + costs.max().unwrap_or(&0) * (1 + FUEL as usize);
                if cost > MOST_COST {
                    return vec![Op::Trace];
                }
                self.costs[self.id as usize] = cost;
                self.call(call)
            }
        }
    }

    fn call(&mut self, call: Op) -> Vec<Op> {
        let locals = [0; 3].map(|_| self.local());
        match self.dice.one_in(2) {
            true => vec![Op::Registers(call.into(), locals)],
            false => vec![Op::Load(locals[0]), Op::Load(locals[1]), call, Op::Xor],
        }
    }
}

/// A profile with the program's positions, whose counts and classes have nothing to do with it.
pub fn lies(dice: &mut Dice<'_>, program: &Program) -> Profile {
    let mut builder = ProfileBuilder::new();
    for (id, method) in (0..).zip(&program.methods) {
        let mut draft = builder.method(MethodId(id), 0).expect("a test has enough memory");
        draft.entries(dice.count());
        for (pos, op) in (0..).zip(&method.code) {
            let classes = |dice: &mut Dice<'_>| (ClassId(dice.range(0..=9)), dice.count());
            match op.plain() {
                Op::If(_) | Op::Loop(_) => draft.branch(pos, dice.count(), dice.count()),
                Op::Switch(_) => draft.switch(pos, dice.list(4, Dice::count), dice.count()),
                Op::Call(_) => draft.call(pos, dice.count()),
                Op::Virtual(_) => draft.virtual_call(pos, dice.list(6, classes)),
                _ if dice.one_in(8) => draft.virtual_call(pos, dice.list(2, classes)),
                _ => continue,
            }
            .expect("a test has enough memory");
        }
    }
    builder.finish().expect("the profile has no names")
}
