//! Branches, switches, loops and guards.

use inlay_ir::{Inst, IntCond, Opcode, TrapCode, Type, Value};

use super::writer::{Label, Link};
use super::{Gen, Scope};

/// The most times that any point may run in one call.
const MOST_TRIPS: usize = 64;

/// A block that edges can lead to.
#[derive(Clone)]
pub struct Target {
    label: Label,
    types: Vec<Type>,
    /// Whether its float parameters may be loose.
    loose: bool,
    /// What an edge from here must pass first, if the block heads a loop.
    counter: Option<Value>,
}

/// One side of a branch or switch.
pub struct Arm {
    start: Target,
    scope: Scope,
    /// Where it must lead; none if it may leave in any way.
    join: Option<Target>,
}

impl Gen<'_, '_> {
    fn target(&mut self, types: Vec<Type>) -> Target {
        Target { label: self.writer.label(), types, loose: self.dice.one_in(2), counter: None }
    }

    fn any_target(&mut self, most_params: u32) -> Target {
        let types = self.dice.types(most_params);
        self.target(types)
    }

    /// A target whose first parameter counts.
    fn counting_target(&mut self, counter: Value, mut types: Vec<Type>) -> Target {
        types.insert(0, self.ty(counter));
        Target { counter: Some(counter), ..self.target(types) }
    }

    fn enter(&mut self, target: &Target) -> Vec<Value> {
        let params = self.writer.start(target.label, &target.types, self.dice.one_in(8));
        let floats =
            params.iter().zip(&target.types).filter(|(_, ty)| target.loose && ty.is_float());
        self.loose.extend(floats.map(|(&param, _)| param));
        self.scope.pool.extend(&params);
        params
    }

    fn link(&mut self, target: &Target) -> Link {
        let types = &target.types[target.counter.iter().len()..];
        let args = types.iter().map(|&ty| self.operand(ty)).collect();
        self.link_with(target, args)
    }

    fn link_with(&mut self, target: &Target, args: Vec<Value>) -> Link {
        let args = args.into_iter().map(|arg| if target.loose { arg } else { self.exact(arg) });
        let args = target.counter.into_iter().chain(args).collect();
        Link { to: target.label, args, weight: self.dice.pick(&[0, 0, 0, 0, 1, 5, 1000, u32::MAX]) }
    }

    fn jump(&mut self, link: Link) {
        self.writer.end(Inst::new(Opcode::Jump, Type::I32, []), vec![link]);
    }

    fn jump_to(&mut self, target: &Target) {
        let link = self.link(target);
        self.jump(link);
    }

    /// Ends the block with a branch on `a cond b`, or on its opposite with the edges exchanged.
    fn branch_on(&mut self, cond: IntCond, [a, b]: [Value; 2], yes: Link, no: Link) {
        let (cond, links) = match self.dice.one_in(2) {
            true => (cond.inverse(), vec![no, yes]),
            false => (cond, vec![yes, no]),
        };
        let plain = cond == IntCond::Ne && self.writer.body.constant(b) == Some(0);
        let condition = if plain { a } else { self.icmp(cond, a, b) };
        self.writer.end(Inst::new(Opcode::Branch, Type::I32, [condition]), links);
    }

    /// Ends the block with a random choice among `links`.
    fn choose(&mut self, links: Vec<Link>, switch: bool) {
        if !switch {
            let condition = self.condition();
            return self.writer.end(Inst::new(Opcode::Branch, Type::I32, [condition]), links);
        }
        let mut cases: Vec<_> = (1..links.len() as u32).collect();
        for _ in 0..self.dice.pick(&[0, 1, 3, 8, 40]) {
            let place = self.dice.below(cases.len() + 1);
            cases.insert(place, self.dice.below(links.len()) as u32);
        }
        // More than an AArch64 comparison can hold.
        if self.plan.is_large && self.dice.one_in(8) {
            cases = cases.iter().copied().chain([0]).cycle().take(4099).collect();
        }
        let index = match self.dice.below(4) {
            2 => self.operand(Type::I32),
            // The upper half of the register is not part of the index.
            3 => {
                let wide = self.masked(Type::I64, !0xffff_fff8);
                self.unary(Opcode::Wrap, Type::I32, wide)
            }
            _ => self.masked(Type::I32, (cases.len() as u64 + 1).next_power_of_two() - 1),
        };
        let cases = self.writer.cases(&cases);
        self.writer.end(Inst::new(Opcode::Switch, Type::I32, [index]).with_span(cases), links);
    }

    pub fn branch(&mut self) {
        self.fork(2, false);
    }

    pub fn switch(&mut self) {
        let count = 1 + self.dice.below(7);
        self.fork(count, true);
    }

    fn fork(&mut self, count: usize, switch: bool) {
        let (join, sure) = (self.any_target(4), self.dice.below(count));
        let (mut links, mut starts) = (Vec::new(), Vec::new());
        for position in 0..count {
            let exit = self.dice.find(&self.scope.exits, |_| position != sure);
            let target = match (self.dice.below(8), exit) {
                (5, Some(exit)) => exit,
                (6 | 7, _) => join.clone(),
                _ => {
                    let start = self.any_target(1);
                    starts.push((start.clone(), position == sure));
                    start
                }
            };
            links.push(self.link(&target));
        }
        self.choose(links, switch);

        let outer = self.scope.clone();
        if self.dice.one_in(4) {
            starts.reverse();
        }
        for (start, sure) in starts {
            let mut scope = outer.clone();
            scope.exits.push(join.clone());
            let arm =
                Arm { start, scope, join: (sure || !self.dice.one_in(5)).then(|| join.clone()) };
            // A late arm jumps backwards without making a loop.
            if !sure && self.dice.one_in(6) { self.deferred.push(arm) } else { self.arm(arm) }
        }
        self.scope = outer;
        self.enter(&join);
    }

    /// Branches that each lie inside the last, and merge a value on the way out.
    pub fn tower(&mut self) {
        let height = match self.chain_length() {
            ..=20 => self.dice.range(2..=6),
            length => length / 7 * 5,
        };
        let (mut value, mask) = (self.plain_load(Type::I64), self.pooled(Type::I64));
        let (outer, cost, mut joins) = (self.scope.clone(), self.cost, Vec::new());
        for _ in 0..height {
            let [inside, join] = [vec![], vec![Type::I64]].map(|types| self.target(types));
            let links = vec![self.link_with(&inside, vec![]), self.link_with(&join, vec![value])];
            let condition = self.binary(Opcode::And, value, mask);
            self.writer.end(Inst::new(Opcode::Branch, Type::I32, [condition]), links);
            self.enter(&inside);
            value = self.binary(Opcode::Add, value, condition);
            joins.push(join);
        }
        for join in joins.iter().rev() {
            let link = self.link_with(join, vec![value]);
            self.jump(link);
            value = self.enter(join)[0];
        }
        (self.scope, self.cost) = (outer, cost + height as usize / 8);
        self.keep(value);
    }

    /// Ends the block with `call`, which takes the two edges of a `try_call` and starts the next block.
    pub fn with_handler(&mut self, call: impl FnOnce(&mut Self, Vec<Link>)) {
        let returned = self.target(Vec::new());
        let returned = self.link(&returned);
        if let Some(exit) =
            self.dice.find(&self.scope.exits, |_| true).filter(|_| self.dice.one_in(3))
        {
            let thrown = self.link(&exit);
            return call(self, vec![returned, thrown]);
        }
        let (join, start) = (self.any_target(4), self.any_target(2));
        let is_direct = self.dice.one_in(4);
        let thrown = self.link(if is_direct { &join } else { &start });
        let (outer, mut scope) = (self.scope.clone(), self.scope.clone());
        scope.exits.push(join.clone());
        call(self, vec![returned, thrown]);
        self.nested();
        self.log_unused(outer.pool.len());
        self.jump_to(&join);
        if !is_direct {
            let arm = Arm { start, scope, join: Some(join.clone()) };
            if self.dice.one_in(4) { self.deferred.push(arm) } else { self.arm(arm) }
        }
        self.scope = outer;
        self.enter(&join);
    }

    pub fn arm(&mut self, arm: Arm) {
        self.scope = arm.scope;
        let first = self.scope.pool.len();
        self.enter(&arm.start);
        self.nested();
        self.log_unused(first);
        match arm.join {
            Some(join) => self.jump_to(&join),
            None if self.dice.one_in(3) => self.leave(),
            None => {
                let exit = self.dice.pick(&self.scope.exits);
                self.jump_to(&exit);
            }
        }
    }

    /// Branches on `condition`, writes the first side with `write`, and starts the second.
    pub fn exit_if(&mut self, condition: Value, write: impl FnOnce(&mut Self)) {
        let [exit, rest] = [(); 2].map(|()| self.target(Vec::new()));
        let links = vec![self.link(&exit), self.link(&rest)];
        self.writer.end(Inst::new(Opcode::Branch, Type::I32, [condition]), links);
        let outer = self.scope.clone();
        self.enter(&exit);
        write(self);
        self.scope = outer;
        self.enter(&rest);
    }

    pub fn guard(&mut self) {
        let user = TrapCode::user(self.dice.pick(&[1, 2, TrapCode::USER_CODES - 1]));
        let library = [TrapCode::INTEGER_OVERFLOW, TrapCode::INVALID_CONVERSION];
        let code =
            user.filter(|_| !self.dice.one_in(3)).unwrap_or_else(|| self.dice.pick(&library));
        let (code, condition) = (code.to_byte().into(), self.condition());
        if !self.dice.one_in(3) {
            self.emit(Inst::new(Opcode::TrapIf, Type::I32, [condition]).with(code));
            return;
        }
        self.exit_if(condition, |g| {
            if g.dice.one_in(2) {
                g.access();
            }
            g.writer.end(Inst::new(Opcode::Trap, Type::I32, []).with(code), Vec::new());
        });
    }

    /// A loop that runs up to four times, and is tested at its top or its bottom.
    pub fn counted_loop(&mut self) {
        if self.scope.trips * 4 > MOST_TRIPS {
            return;
        }
        let (ty, rotates, up) = (self.dice.int_type(), self.dice.one_in(6), self.dice.one_in(2));
        let less = if self.dice.one_in(2) { self.masked(ty, 3) } else { self.constant(ty, 2) };
        let (count, zero) = (self.with_constant(Opcode::Add, less, 1), self.constant(ty, 0));
        let (first, last, step) = if up { (zero, count, 1) } else { (count, zero, u64::MAX) };
        let more = self.dice.pick(&[IntCond::Ne, IntCond::Slt, IntCond::Ult]);
        let more = if up { more } else { more.swapped() };

        let mut types = self.dice.types(4);
        if rotates {
            types = types.into_iter().chain([Type::I64]).cycle().take(40).collect();
        }
        let (mut head, exit) = (self.counting_target(first, types), self.any_target(2));
        let initial = head.types[1..].iter().map(|&ty| match rotates {
            true => self.plain_load(ty),
            false => self.operand(ty),
        });
        let initial = initial.collect();
        let link = self.link_with(&head, initial);
        self.jump(link);
        let (trips, params) = (self.scope.trips, self.enter(&head));
        self.scope.trips *= 4;

        if self.dice.one_in(2) {
            self.nested();
            let next = self.with_constant(Opcode::Add, params[0], step);
            head.counter = Some(next);
            let (again, done) = (self.back_edge(&head, &params[1..], rotates), self.link(&exit));
            self.branch_on(more, [next, last], again, done);
        } else {
            let body = self.target(Vec::new());
            let (again, done) = (self.link(&body), self.link(&exit));
            self.branch_on(more, [params[0], last], again, done);
            let at_head = self.scope.clone();
            self.enter(&body);
            head.counter = Some(self.with_constant(Opcode::Add, params[0], step));
            self.scope.exits.extend([exit.clone(), head.clone()]);
            self.nested();
            let again = self.back_edge(&head, &params[1..], rotates);
            self.log_unused(at_head.pool.len());
            self.jump(again);
            self.scope = at_head;
        }
        self.scope.trips = trips;
        self.enter(&exit);
        params[1..].iter().filter(|_| rotates).for_each(|&param| self.log(param));
    }

    /// The edge that carries `params` round a loop. Rotating them makes cycles of moves.
    fn back_edge(&mut self, head: &Target, params: &[Value], rotates: bool) -> Link {
        let args = params.iter().enumerate().map(|(position, &param)| {
            let ty = self.ty(param);
            let mut following = params[position + 1..].iter().chain(params).copied();
            let neighbour = following.find(|&other| self.ty(other) == ty).unwrap_or(param);
            match self.dice.below(if rotates { 40 } else { 8 }) {
                1 => param,
                2..4 => self.operand(ty),
                4..7 if ty != Type::Ref => {
                    let op = if ty.is_int() { Opcode::Add } else { Opcode::FAdd };
                    let step = self.operand(ty);
                    self.binary(op, param, step)
                }
                _ => neighbour,
            }
        });
        let args = args.collect();
        self.link_with(head, args)
    }

    /// Blocks that lead to each other at random, so that loops have several entries. Each counts
    /// down, and only goes backwards while the count lasts.
    pub fn maze(&mut self) {
        if self.scope.trips * 6 > MOST_TRIPS {
            return;
        }
        let fuel = self.constant(Type::I32, 6);
        let mut rooms = Vec::new();
        for _ in 0..self.dice.range(3..=6) {
            let types = self.dice.types(3);
            rooms.push(self.counting_target(fuel, types));
        }
        self.onwards(&rooms);
        let outer = self.scope.clone();
        for position in 0..rooms.len() - 1 {
            self.scope.trips *= 6;
            let counter = self.enter(&rooms[position])[0];
            self.nested();
            self.log_unused(outer.pool.len());
            let next = self.with_constant(Opcode::Sub, counter, 1);
            rooms.iter_mut().for_each(|room| room.counter = Some(next));
            if self.dice.one_in(3) {
                self.onwards(&rooms[position + 1..]);
            } else {
                let (back, zero) = (self.dice.below(position + 1), self.constant(Type::I32, 0));
                let (back, on) = (self.link(&rooms[back]), self.link(&rooms[position + 1]));
                self.branch_on(IntCond::Sgt, [next, zero], back, on);
            }
            self.scope = outer.clone();
        }
        self.enter(&rooms[rooms.len() - 1]);
    }

    /// Ends the block with a choice of the first room and some others.
    fn onwards(&mut self, rooms: &[Target]) {
        let switch = self.dice.one_in(3);
        let mut links = vec![self.link(&rooms[0])];
        for _ in 0..if switch { 3 } else { 1 } {
            let room = self.dice.pick(rooms);
            links.push(self.link(&room));
        }
        self.choose(links, switch);
    }
}
