//! Building a function again from a finished one. Every pass that changes blocks does so by this.
//!
//! A pass walks the source and says which blocks and instructions to copy, and how often. The copies
//! go through the builder, so they are folded and numbered afresh. Block parameters become variables,
//! and so does each value of a block that is copied more than once. The builder then puts the
//! parameters where the copies meet.

use inlay_base::{Id, IdVec, Vec};
use inlay_ir::cfg::Dominators;
use inlay_ir::{
    Block, Edge, Effect, Function, Inst, Opcode, Shape, Signature, State, StateData, Type, Value,
};

use crate::builder::{Builder, Step};
use crate::{Address, CallOptions, Callee, FrameState, Label, Var};

#[derive(Clone, Copy, Default)]
struct BlockPlan {
    label: Label,
    /// The first of the consecutive variables that stand for its parameters.
    first_var: Var,
    /// The irreducible heads that it dominates immediately, linked through `next_opened`.
    opens: Block,
    next_opened: Block,
    /// The loops whose last backward edge leaves it, linked through `next_closed`.
    closes: Block,
    next_closed: Block,
    /// The last visit that was seen to have an edge to it.
    entered_in: u32,
}

/// The newest copy of a value.
#[derive(Clone, Copy, Default)]
struct Copied {
    value: Value,
    /// If it has several copies, what carries it out of the visit that made this one.
    var: Var,
    visit: u32,
    /// Whether it is copied only where it is used.
    is_deferred: bool,
}

/// What lasts from one copy to the next, so that it need not be allocated again.
#[derive(Default)]
pub(crate) struct CopyTables {
    blocks: IdVec<Block, BlockPlan>,
    values: IdVec<Value, Copied>,
    /// The newest copy of each frame state, and the era that it was made in.
    states: IdVec<State, (State, u32)>,
    /// The states that wait for their parents to be copied.
    inner_states: Vec<State>,
    operands: Vec<Value>,
    types: Vec<Type>,
    targets: Vec<(Label, u32)>,
}

/// A copy in progress.
pub(crate) struct Copier<'a> {
    pub b: &'a mut Builder,
    pub source: &'a Function,
    t: &'a mut CopyTables,
    /// Counts the blocks that have been begun.
    visit: u32,
    /// Changes whenever values get new copies, which makes the copies of states stale.
    era: u32,
}

impl<'a> Copier<'a> {
    /// Prepares to copy `source` into the function that `b` has begun.
    pub fn new(
        b: &'a mut Builder,
        source: &'a Function,
        dominators: &Dominators,
        t: &'a mut CopyTables,
    ) -> Step<Self> {
        t.blocks.reset(source.blocks.len(), BlockPlan::default())?;
        t.values.reset(source.insts.len(), Copied::default())?;
        t.states.reset(source.states.len(), (State::NONE, 0))?;
        t.inner_states.clear();
        b.vars.is_copy = true;
        for slot in source.slots.iter() {
            b.slot(slot.size, slot.align);
        }
        for block in source.blocks.ids() {
            for &param in source.block_params(block) {
                let first = &mut t.blocks[block].first_var;
                *first = b.var(source.ty(param)).min(*first);
            }
            let from = source.edges_in(block).iter().map(|&edge| source.edges[edge].from);
            let mut backward = from.filter(|&from| from >= block);
            let Some(last) = backward.clone().max() else {
                t.blocks[block].label = b.label();
                continue;
            };
            t.blocks[block].next_closed = core::mem::replace(&mut t.blocks[last].closes, block);
            match dominators.immediate(block) {
                Some(above) if backward.any(|from| !dominators.dominates(block, from)) => {
                    let next = core::mem::replace(&mut t.blocks[above].opens, block);
                    t.blocks[block].next_opened = next;
                }
                _ => t.blocks[block].label = b.loop_label(),
            }
        }
        Ok(Self { b, source, t, visit: 0, era: 0 })
    }

    /// Copies a whole block as it is.
    pub fn block(&mut self, block: Block) -> Step {
        self.begin_block(block);
        self.source.blocks[block].insts.ids().try_for_each(|value| self.instruction(block, value))
    }

    /// Binds a block's label, and reads its parameters.
    pub fn begin_block(&mut self, block: Block) {
        let plan = self.t.blocks[block];
        if self.source.blocks[block].cold && block.index() != 0 {
            self.b.set_cold(plan.label);
        }
        self.b.bind(plan.label);
        self.read_params(block);
        let mut head = plan.opens;
        while head != Block::NONE {
            self.t.blocks[head].label = self.b.irreducible_label();
            head = self.t.blocks[head].next_opened;
        }
    }

    /// Gives a block's parameters the values that were last passed to them.
    pub fn read_params(&mut self, block: Block) {
        self.visit += 1;
        for (place, &param) in self.source.block_params(block).iter().enumerate() {
            let value = self.b.get(self.param_var(block, place));
            self.define(param, value);
        }
    }

    /// The variable that edges pass one of a block's parameters in.
    pub fn param_var(&self, block: Block, place: usize) -> Var {
        Var::new(self.t.blocks[block].first_var.index() + place)
    }

    /// Closes the loops whose last backward edge leaves `block`, apart from one that a pass rebuilt.
    pub fn close_loops(&mut self, block: Block) {
        let mut head = self.t.blocks[block].closes;
        while let Some(plan) = self.t.blocks.lookup(head) {
            if let Some(label) = plan.label.some() {
                self.b.close_loop(label);
            }
            head = plan.next_closed;
        }
    }

    /// Sends the edges to `block` to `label` from now on.
    pub fn redirect(&mut self, block: Block, label: Label) {
        self.t.blocks[block].label = label;
    }

    /// Allows `block` to be copied more than once.
    pub fn make_clonable(&mut self, block: Block) {
        let source = self.source;
        let is_own = |&value: &Value| {
            let op = source.insts[value].op;
            op.has_value() && op.effect() != Effect::Floating
        };
        let own = source.blocks[block].insts.ids().filter(is_own);
        // The block that a `try_call` returns to, which has its results, may be copied only once.
        let last = source.terminator(block);
        let tried = (source.insts[last].op == Opcode::TryCall).then(|| source.call_results(last));
        let own = own.chain(tried.unwrap_or_default().ids());
        for value in own.chain(source.block_params(block).iter().copied()) {
            if !self.t.values[value].is_deferred {
                self.t.values[value].var = self.b.var(source.ty(value));
            }
        }
    }

    /// If `value` is a plain comparison, copies it only where it is used, which may be nowhere.
    pub fn defer(&mut self, value: Value) {
        let is_comparison =
            |value| matches!(self.source.insts[value].op, Opcode::ICmp | Opcode::Overflows);
        let [a, b, _] = self.source.insts[value].args;
        self.t.values[value].is_deferred =
            is_comparison(value) && !is_comparison(a) && !is_comparison(b);
    }

    /// Says that values are about to get new copies, or have just got their last.
    pub fn begin_era(&mut self) {
        self.era += 1;
        self.visit += 1;
    }

    /// Makes `copy` stand for `value` from here on.
    #[inline]
    pub fn define(&mut self, value: Value, copy: Value) {
        let copied = &mut self.t.values[value];
        (copied.value, copied.visit) = (copy, self.visit);
        if let Some(var) = copied.var.some() {
            self.b.set(var, copy);
        }
    }

    /// The copy of an operand. Constants are copied when they are first used.
    #[inline(always)]
    pub fn operand(&mut self, value: Value) -> Value {
        match self.t.values.lookup(value) {
            None => Value::NONE,
            Some(it)
                if it.value != Value::NONE && (it.var == Var::NONE || it.visit == self.visit) =>
            {
                it.value
            }
            Some(_) => self.unusual_operand(value),
        }
    }

    fn unusual_operand(&mut self, value: Value) -> Value {
        let (inst, Copied { var, is_deferred, .. }) =
            (&self.source.insts[value], self.t.values[value]);
        let constant = match inst.op {
            Opcode::Const => self.b.constant(inst.ty, inst.imm),
            Opcode::SymbolAddr => self.b.symbol_addr(inst.symbol()),
            Opcode::SlotAddr => self.b.slot_constant(inst.ty, inst.slot()),
            _ if is_deferred => {
                let copy = self.with_operands(inst);
                return self.b.checked(copy, Builder::fold);
            }
            _ => return var.some().map_or(Value::NONE, |var| self.b.get(var)),
        };
        self.t.values[value].value = constant;
        constant
    }

    /// Copies one instruction of `block`.
    #[inline]
    pub fn instruction(&mut self, block: Block, value: Value) -> Step {
        let inst = self.source.insts[value];
        if inst.op.effect() == Effect::Floating || self.t.values[value].is_deferred {
            return Ok(());
        }
        let copy = self.with_operands(&inst);
        self.rebuild(block, value, copy)
    }

    /// `inst` with the copies of its operands.
    #[inline(always)]
    pub fn with_operands(&mut self, inst: &Inst) -> Inst {
        let [a, b, c] = inst.args;
        Inst { args: [self.operand(a), self.operand(b), self.operand(c)], ..*inst }
    }

    /// Builds `inst`, whose operands are copies already, in place of `value`.
    pub fn rebuild(&mut self, block: Block, value: Value, inst: Inst) -> Step {
        let (b, [first, second, third]) = (&mut *self.b, inst.args);
        b.set_pos(self.source.positions[value]);
        let address = || Address::from_parts(first, second, inst.mem());
        let copy = match inst.op.shape() {
            Shape::Position if inst.op == Opcode::Arg => b.arg(inst.imm as usize),
            Shape::Convert => b.convert(inst.op, inst.ty, first),
            Shape::IntUnary
            | Shape::IntBinary
            | Shape::Shift
            | Shape::FloatUnary
            | Shape::FloatBinary
            | Shape::IntCompare
            | Shape::FloatCompare
            | Shape::Overflow
            | Shape::Select => b.checked(inst, Builder::fold),
            Shape::Load => b.load_narrow(inst.ty, inst.mem().access, address()),
            Shape::Atomic => b.atomic(inst),
            Shape::Confine => b.confine(first, second, third),
            Shape::GetPinned => b.get_pinned(inst.pin()),
            Shape::Object => b.end_allocation(inst),
            shape => {
                match shape {
                    Shape::Store => b.store_narrow(third, inst.mem().access, address()),
                    Shape::SetPinned => b.set_pinned(inst.pin(), first),
                    Shape::TrapIf => b.trap_if(first, inst.trap_code()),
                    Shape::Trap => b.trap(inst.trap_code()),
                    Shape::Marker => b.allocating(),
                    Shape::Deopt | Shape::DeoptIf => {
                        let state = self.state(inst.state().unwrap_or_default())?;
                        let state = self.b.with_known_condition(state, first);
                        self.b.exit(inst.with_exit(state, inst.reason()));
                    }
                    Shape::Call => self.call(block, value, first)?,
                    Shape::Return => {
                        self.copy_list(self.source.listed_operands(&inst))?;
                        self.b.ret(&self.t.operands);
                    }
                    Shape::Bare | Shape::Branch | Shape::Switch => self.leave(block, first)?,
                    _ => {}
                }
                return Ok(());
            }
        };
        self.define(value, copy);
        Ok(())
    }

    /// The copy of a frame state. States are copied where they are used, unless a copy is in scope.
    pub fn state(&mut self, mut state: State) -> Step<State> {
        let source = self.source;
        if !self.b.is_reachable() {
            return Ok(State::NONE);
        }
        while let Some(&(copy, era)) = self.t.states.lookup(state)
            && (era != self.era || !self.b.has_state(copy))
        {
            self.t.inner_states.push(state)?;
            state = source.states[state].parent;
        }
        let mut parent = self.t.states.lookup(state).map(|&(copy, _)| copy);
        while let Some(state) = self.t.inner_states.pop() {
            let StateData { method, pos, resume, values, locals, .. } = source.states[state];
            self.copy_list(source.list(values))?;
            let (locals, stack) = self.t.operands.split_at(locals as usize);
            let copy =
                self.b.frame_state(FrameState { parent, method, pos, resume, locals, stack });
            (self.t.states[state], parent) = ((copy, self.era), Some(copy));
        }
        Ok(parent.unwrap_or_default())
    }

    fn copy_list(&mut self, list: &[Value]) -> Step {
        self.t.operands.clear();
        for &value in list {
            let copy = self.operand(value);
            self.t.operands.push(copy)?;
        }
        Ok(())
    }

    fn call(&mut self, block: Block, value: Value, address: Value) -> Step {
        let (source, inst) = (self.source, &self.source.insts[value]);
        let (call, results) = (source.calls[inst.call()], source.call_results(value));
        let thrown = source.edges_out(block).nth(1).filter(|_| inst.op == Opcode::TryCall);
        // The handler's parameters are variables that only its own block reads.
        let handler = thrown.map(|edge| self.pass_arguments(edge));
        self.copy_list(source.list(call.args))?;
        let values = source.list(call.args).iter().copied().chain(results.ids());
        self.t.types.clear();
        self.t.types.extend(values.map(|value| source.ty(value)))?;
        let (params, result_types) = self.t.types.split_at(self.t.operands.len());
        let signature = Signature { conv: call.conv, params, results: result_types };
        let callee = call.callee.map_or(Callee::Indirect(address), Callee::Direct);
        if inst.op == Opcode::TailCall {
            let signature = Signature { results: &source.results, ..signature };
            self.b.tail_call(callee, signature, &self.t.operands);
            return Ok(());
        }
        let options = CallOptions { handler, writes: call.writes };
        let copies = self.b.call_with(callee, signature, &self.t.operands, options);
        results.ids().zip(copies.iter()).for_each(|(old, new)| self.define(old, new));
        if let Some(returned) = source.edges_out(block).next().filter(|_| handler.is_some()) {
            self.follow(returned);
        }
        Ok(())
    }

    /// Copies a terminator that has edges.
    fn leave(&mut self, block: Block, operand: Value) -> Step {
        let source = self.source;
        self.t.targets.clear();
        for edge in source.edges_out(block) {
            let data = source.edges[edge];
            let plan = &mut self.t.blocks[data.to];
            // A second edge to one block may pass other arguments, so it needs a block of its own.
            let repeated = core::mem::replace(&mut plan.entered_in, self.visit) == self.visit;
            let is_direct = !repeated || plan.first_var == Var::NONE;
            let label = if is_direct { self.pass_arguments(edge) } else { self.b.label() };
            self.t.targets.push((label, data.weight))?;
        }
        let inst = &source.insts[source.terminator(block)];
        match (inst.op, &*self.t.targets) {
            (Opcode::Branch, &[then, otherwise]) => {
                self.b.branch_weighted(operand, then, otherwise)
            }
            (Opcode::Switch, targets) => {
                let cases = source.cases[inst.span().range()].iter();
                let labels = cases.map(|&case| targets[case as usize].0);
                let weights = targets.iter().copied().filter(|target| target.1 != 0);
                self.b.weighted_switch(operand, labels, targets[0].0, weights);
            }
            (_, targets) => self.b.jump(targets[0].0),
        }
        for (place, edge) in source.edges_out(block).enumerate() {
            let label = self.t.targets[place].0;
            if label != self.t.blocks[source.edges[edge].to].label {
                self.b.bind(label);
                self.follow(edge);
            }
        }
        Ok(())
    }

    /// Ends the block by going along `edge`, whatever its terminator would choose.
    pub fn follow(&mut self, edge: Edge) {
        let label = self.pass_arguments(edge);
        self.b.jump(label);
    }

    /// Sets the parameters of the block that `edge` enters, and gives that block's label.
    pub fn pass_arguments(&mut self, edge: Edge) -> Label {
        let (source, to) = (self.source, self.source.edges[edge].to);
        for (place, &param) in source.block_params(to).iter().enumerate() {
            let arg = self.operand(source.edge_arg(edge, param));
            self.b.set(self.param_var(to, place), arg);
        }
        self.t.blocks[to].label
    }
}
