//! The random IR generator.
//!
//! A function is a sequence of random statements, which draw their operands from a pool of the
//! values that dominate them. Five rules make its outcome the same under every correct compiler:
//!
//! - Loops count, and calls go to functions that were generated earlier, so it ends.
//! - Addresses never enter the pool, and every index is masked to its region.
//! - A float whose NaN bits are unspecified is *loose*, and is made canonical before its bits show.
//! - Where references move, one is [revealed](crate::vm::Vm::reveal) before its bits show.
//! - The part of a slot that is accessed is written on entry.
//!
//! Values that nothing used are written to a log in the buffer as their scope ends.

mod arith;
mod atomic;
mod bytes;
mod calls;
mod calm;
mod control;
mod memory;
mod ranges;
mod speculate;
mod values;
mod writer;

use std::collections::HashSet;

use inlay_ir::{Function, Module, Pin, State, Value};

use self::calls::{Callee, Role};
use self::control::Target;
use self::memory::{Place, Region};
use self::writer::Writer;
pub(crate) use self::writer::append;
use crate::contract::External;
use crate::dice::Dice;

/// Makes a module that keeps the [contract](crate::contract), of about `size` statements or as many
/// as the bytes allow. From a size of 200, some modules have 32 KiB of code within one branch, and
/// from 2000 some have more than 1 MiB, or 100,000 nested blocks.
pub fn generate(dice: &mut Dice<'_>, size: usize) -> Module {
    let has_vm = dice.one_in(2);
    generate_with(dice, size, has_vm)
}

/// As [`generate`], for a module that runs in the [VM](crate::vm) or for one that does not.
pub fn generate_with(dice: &mut Dice<'_>, size: usize, has_vm: bool) -> Module {
    let mut plan = Plan::new(dice, size, has_vm);
    let traps_to_avoid = if dice.one_in(4) { dice.below(3) } else { 64 };
    let mut module = External::module();
    let count = 1 + dice.below(6).min(size / 4);
    for number in 1..=count {
        let name = if number == count { "main".to_owned() } else { format!("f{number}") };
        let symbol = module.declare(&name).expect("the name is new");
        let mut callee = match number == count {
            true => Callee::main(dice, symbol, plan.has_vm),
            false => Callee::random(dice, symbol, &plan.callees, plan.has_vm),
        };
        let function = Gen::function(dice, &mut plan, &mut callee, size / count);
        module.define(symbol, function).expect("the symbol is declared");
        plan.callees.push(callee);
    }
    calm::avoid_traps(&mut module, traps_to_avoid);
    module
}

type Statement = fn(&mut Gen<'_, '_>);

/// Each kind of statement, and how often it is chosen.
const STATEMENTS: &[(usize, Statement)] = &[
    (16, |g| g.arithmetic()),
    (6, |g| g.idiom()),
    (3, |g| g.tight_range()),
    (4, |g| g.repeat()),
    (3, |g| g.guard()),
    (10, |g| g.access()),
    (3, |g| g.update_in_place()),
    (3, |g| g.reload()),
    (2, |g| g.atomic()),
    (2, |g| g.use_pin()),
    (1, |g| g.edge_of_memory()),
    (4, |g| g.call()),
    (2, |g| g.call_external()),
    (5, |g| g.branch()),
    (2, |g| g.switch()),
    (3, |g| g.counted_loop()),
    (1, |g| g.maze()),
    (1, |g| g.pressure()),
    (1, |g| g.long_chain()),
    (1, |g| g.tower()),
];

/// Those that a module has too if it runs in the VM.
const VM_STATEMENTS: &[(usize, Statement)] = &[
    (9, |g| g.speculate()),
    (8, |g| g.call_helper()),
    (3, |g| g.call()),
    (1, |g| g.crowd()),
    (5, |g| {
        let object = g.object();
        g.keep(object);
    }),
];

/// What the functions of one module share.
struct Plan {
    has_vm: bool,
    is_large: bool,
    /// Whether the module may still get its one crowd of references.
    may_crowd: bool,
    /// A bag to draw from. Each module lacks some kinds, so that the others come close together.
    statements: Vec<Statement>,
    /// The pinned registers that hold the buffer's address, and those that hold data.
    base_pins: Vec<Pin>,
    data_pins: Vec<Pin>,
    callees: Vec<Callee>,
    /// How many values have been logged.
    logged: usize,
    /// The length of the next long chain, which also bounds the height of a tower.
    chain: u32,
}

impl Plan {
    fn new(dice: &mut Dice, size: usize, has_vm: bool) -> Self {
        let mut statements = vec![STATEMENTS[0].1];
        for &(weight, statement) in
            STATEMENTS.iter().chain(if has_vm { VM_STATEMENTS } else { &[] })
        {
            statements.extend(vec![statement; weight * dice.pick(&[1, 1, 0, 1, 3])]);
        }
        let pins =
            if has_vm { &Pin::ALL[1..2 + dice.below(3)] } else { &Pin::ALL[..dice.below(5)] };
        let (data_pins, base_pins) =
            pins.iter().partition(|&&pin| has_vm && pin == Pin::P1 || dice.one_in(2));
        let may_crowd = size >= 50 && dice.one_in(6);
        let chain = match size {
            2000.. if dice.one_in(2) => 140_000,
            200.. if dice.one_in(16) => 4_500,
            _ => 20,
        };
        Self {
            has_vm,
            is_large: size >= 200,
            may_crowd,
            statements,
            base_pins,
            data_pins,
            callees: Vec::new(),
            logged: 0,
            chain,
        }
    }
}

/// What is known at one point of a function.
#[derive(Clone, Default)]
struct Scope {
    pool: Vec<Value>,
    /// Addresses that have been accessed.
    places: Vec<Place>,
    states: Vec<State>,
    /// The joins and loops around this point.
    exits: Vec<Target>,
    /// The most times that this point runs in one call.
    trips: usize,
    depth: usize,
}

/// The generator of one function.
struct Gen<'g, 'd> {
    dice: &'g mut Dice<'d>,
    plan: &'g mut Plan,
    writer: Writer,
    /// Whether the function may call helpers and deoptimise.
    uses_vm: bool,
    is_main: bool,
    scope: Scope,
    /// Arms that are written after the rest of the function.
    deferred: Vec<control::Arm>,
    loose: HashSet<Value>,
    constants: Vec<Value>,
    buffer: Value,
    slots: Vec<Region>,
    /// How many more statements to write.
    budget: usize,
    /// An estimate of the instructions that one call runs.
    cost: usize,
    /// How deep the expression in progress is.
    nesting: usize,
}

impl<'g, 'd> Gen<'g, 'd> {
    fn function(
        dice: &'g mut Dice<'d>,
        plan: &'g mut Plan,
        me: &mut Callee,
        budget: usize,
    ) -> Function {
        let (writer, args) = Writer::new(me.signature());
        let mut g = Self {
            dice,
            plan,
            writer,
            uses_vm: me.uses_vm,
            is_main: me.is_main,
            scope: Scope { trips: me.activations(), ..Scope::default() },
            deferred: Vec::new(),
            loose: HashSet::new(),
            constants: Vec::new(),
            buffer: Value::NONE,
            slots: Vec::new(),
            budget,
            cost: 0,
            nesting: 0,
        };
        let with_role = |role| me.roles.iter().position(|&r| r == role).map(|index| args[index]);
        g.buffer = with_role(Role::Buffer).unwrap_or_else(|| g.address_of(External::Scratch));
        g.scope.pool.extend(args.iter().filter(|&&arg| arg != g.buffer));
        if me.is_main {
            g.set_up_pins();
        }
        g.set_up_slots(me.activations() == 1);
        while g.budget > 0 && !g.dice.is_spent() {
            g.statement();
        }
        g.finish(me, with_role(Role::Depth));
        while let Some(arm) = g.deferred.pop() {
            g.arm(arm);
        }
        me.cost = g.cost;
        g.writer.finish()
    }

    fn statement(&mut self) {
        self.budget = self.budget.saturating_sub(1);
        self.dice.pick(&self.plan.statements)(self);
    }

    /// Writes a few statements inside another.
    fn nested(&mut self) {
        self.scope.depth += 1;
        for _ in 0..self.dice.below(6) {
            if self.budget > 0 && self.scope.depth <= 6 {
                self.statement();
            }
        }
        self.scope.depth -= 1;
    }
}
