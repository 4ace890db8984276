//! Optimising a finished function by building it again.

use inlay_base::{Id, IdVec, Result, Vec};
use inlay_ir::cfg::Dominators;
use inlay_ir::{Block, Function, Inst, Opcode, Shape, Signature, State, StateData, Type, Value};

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
    /// The last block that was seen to have an edge to it.
    entered_from: Block,
}

#[derive(Default)]
pub(crate) struct Copier {
    dominators: Dominators,
    blocks: IdVec<Block, BlockPlan>,
    values: IdVec<Value, Value>,
    /// The newest copy of each frame state.
    states: IdVec<State, State>,
    /// The states that wait for their parents to be copied.
    inner_states: Vec<State>,
    operands: Vec<Value>,
    types: Vec<Type>,
    targets: Vec<(Label, u32)>,
}

impl Builder {
    /// Builds an optimised copy of `source`, such as a function read from text.
    pub fn optimize(&mut self, source: &Function) -> Result<&Function> {
        self.begin(source.signature());
        let mut copier = core::mem::take(&mut self.copier);
        self.attempt((), |b| copier.copy(b, source));
        self.copier = copier;
        self.finish()
    }
}

impl Copier {
    fn copy(&mut self, b: &mut Builder, source: &Function) -> Step {
        if source.blocks.is_empty() {
            return Err(b.misuse("optimize", "the function is empty"));
        }
        self.plan(b, source)?;
        self.values.reset(source.insts.len(), Value::NONE)?;
        self.states.reset(source.states.len(), State::NONE)?;
        self.inner_states.clear();
        for slot in source.slots.iter() {
            b.slot(slot.size, slot.align);
        }
        for block in source.blocks.ids() {
            self.begin_block(b, source, block);
            for value in source.blocks[block].insts.ids() {
                b.set_pos(source.positions[value]);
                self.instruction(b, source, block, value)?;
            }
            let mut head = self.blocks[block].closes;
            while let Some(plan) = self.blocks.lookup(head) {
                b.close_loop(plan.label);
                head = plan.next_closed;
            }
        }
        Ok(())
    }

    fn plan(&mut self, b: &mut Builder, source: &Function) -> Step {
        self.dominators.compute(source)?;
        self.blocks.reset(source.blocks.len(), BlockPlan::default())?;
        for block in source.blocks.ids() {
            for &param in source.block_params(block) {
                let first = &mut self.blocks[block].first_var;
                *first = b.var(source.ty(param)).min(*first);
            }
            let from = source.edges_in(block).iter().map(|&edge| source.edges[edge].from);
            let mut backward = from.filter(|&from| from >= block);
            let Some(last) = backward.clone().max() else {
                self.blocks[block].label = b.label();
                continue;
            };
            self.blocks[block].next_closed =
                core::mem::replace(&mut self.blocks[last].closes, block);
            match self.dominators.immediate(block) {
                Some(above) if backward.any(|from| !self.dominators.dominates(block, from)) => {
                    let next = core::mem::replace(&mut self.blocks[above].opens, block);
                    self.blocks[block].next_opened = next;
                }
                _ => self.blocks[block].label = b.loop_label(),
            }
        }
        Ok(())
    }

    fn begin_block(&mut self, b: &mut Builder, source: &Function, block: Block) {
        let plan = self.blocks[block];
        if source.blocks[block].cold && block.index() != 0 {
            b.set_cold(plan.label);
        }
        b.bind(plan.label);
        for (place, &param) in source.block_params(block).iter().enumerate() {
            self.values[param] = b.get(Var::new(plan.first_var.index() + place));
        }
        let mut head = plan.opens;
        while head != Block::NONE {
            self.blocks[head].label = b.irreducible_label();
            head = self.blocks[head].next_opened;
        }
    }

    /// The copy of an operand. Constants are copied where they are used.
    fn operand(&self, b: &mut Builder, source: &Function, value: Value) -> Value {
        let Some(inst) = source.insts.lookup(value) else { return Value::NONE };
        match inst.op {
            Opcode::Const => b.constant(inst.ty, inst.imm),
            Opcode::SymbolAddr => b.symbol_addr(inst.symbol()),
            Opcode::SlotAddr => b.slot_addr(inst.slot()),
            _ => self.values[value],
        }
    }

    fn instruction(
        &mut self,
        b: &mut Builder,
        source: &Function,
        block: Block,
        value: Value,
    ) -> Step {
        let inst = source.insts[value];
        let args = inst.args.map(|arg| self.operand(b, source, arg));
        let [first, second, third] = args;
        let address = || Address::from_parts(first, second, inst.mem());
        match inst.op.shape() {
            Shape::Const | Shape::Symbol | Shape::Slot | Shape::Param => {}
            Shape::Position if inst.op == Opcode::Arg => {
                self.values[value] = b.arg(inst.imm as usize)
            }
            Shape::Position => {}
            Shape::Convert => self.values[value] = b.convert(inst.op, inst.ty, first),
            Shape::IntUnary
            | Shape::IntBinary
            | Shape::Shift
            | Shape::FloatUnary
            | Shape::FloatBinary
            | Shape::IntCompare
            | Shape::FloatCompare
            | Shape::Overflow
            | Shape::Select => self.values[value] = b.checked(Inst { args, ..inst }, Builder::fold),
            Shape::Load => {
                self.values[value] = b.load_narrow(inst.ty, inst.mem().access, address())
            }
            Shape::Store => b.store_narrow(third, inst.mem().access, address()),
            Shape::Atomic => self.values[value] = b.atomic(Inst { args, ..inst }),
            Shape::Confine => self.values[value] = b.confine(first, second, third),
            Shape::GetPinned => self.values[value] = b.get_pinned(inst.pin()),
            Shape::SetPinned => b.set_pinned(inst.pin(), first),
            Shape::TrapIf => b.trap_if(first, inst.trap_code()),
            Shape::Trap => b.trap(inst.trap_code()),
            Shape::Deopt | Shape::DeoptIf => {
                let state = self.state(b, source, inst.state().unwrap_or_default())?;
                match inst.op {
                    Opcode::Watch => _ = b.watch(state),
                    Opcode::Deopt => b.deopt(state, inst.reason()),
                    _ => b.deopt_if(first, state, inst.reason()),
                }
            }
            Shape::Call => self.call(b, source, block, value, first)?,
            Shape::Return => {
                self.copy_list(b, source, source.listed_operands(&inst))?;
                b.ret(&self.operands);
            }
            Shape::Bare if inst.op == Opcode::Nop => {}
            Shape::Bare | Shape::Branch | Shape::Switch => self.leave(b, source, block, first)?,
        }
        Ok(())
    }

    /// The copy of a frame state. States are copied where they are used, unless a copy is in scope.
    fn state(&mut self, b: &mut Builder, source: &Function, mut state: State) -> Step<State> {
        if !b.is_reachable() {
            return Ok(State::NONE);
        }
        while self.states.lookup(state).is_some_and(|&copy| !b.has_state(copy)) {
            self.inner_states.push(state)?;
            state = source.states[state].parent;
        }
        let mut parent = self.states.lookup(state).copied();
        while let Some(state) = self.inner_states.pop() {
            let StateData { method, pos, resume, values, locals, .. } = source.states[state];
            self.copy_list(b, source, source.list(values))?;
            let (locals, stack) = self.operands.split_at(locals as usize);
            self.states[state] =
                b.frame_state(FrameState { parent, method, pos, resume, locals, stack });
            parent = Some(self.states[state]);
        }
        Ok(parent.unwrap_or_default())
    }

    fn copy_list(&mut self, b: &mut Builder, source: &Function, list: &[Value]) -> Step {
        self.operands.clear();
        for &value in list {
            self.operands.push(self.operand(b, source, value))?;
        }
        Ok(())
    }

    fn call(
        &mut self,
        b: &mut Builder,
        source: &Function,
        block: Block,
        value: Value,
        address: Value,
    ) -> Step {
        let inst = &source.insts[value];
        let (call, results) = (source.calls[inst.call()], source.call_results(value));
        self.copy_list(b, source, source.list(call.args))?;
        let values = source.list(call.args).iter().copied().chain(results.ids());
        self.types.clear();
        self.types.extend(values.map(|value| source.ty(value)))?;
        let (params, result_types) = self.types.split_at(self.operands.len());
        let signature = Signature { conv: call.conv, params, results: result_types };
        let callee = call.callee.map_or(Callee::Indirect(address), Callee::Direct);
        if inst.op == Opcode::TailCall {
            b.tail_call(
                callee,
                Signature { results: &source.results, ..signature },
                &self.operands,
            );
        } else {
            let thrown = source.edges_out(block).nth(1).filter(|_| inst.op == Opcode::TryCall);
            // The handler's parameters are variables that only its own block reads.
            thrown.inspect(|&edge| self.pass_arguments(b, source, edge));
            let handler = thrown.map(|edge| self.blocks[source.edges[edge].to].label);
            let options = CallOptions { handler, writes: call.writes };
            let copies = b.call_with(callee, signature, &self.operands, options);
            results.ids().zip(copies.iter()).for_each(|(old, new)| self.values[old] = new);
        }
        Ok(())
    }

    /// Copies a terminator that has edges.
    fn leave(&mut self, b: &mut Builder, source: &Function, block: Block, operand: Value) -> Step {
        self.targets.clear();
        for edge in source.edges_out(block) {
            let data = source.edges[edge];
            let plan = &mut self.blocks[data.to];
            // A second edge to one block may pass other arguments, so it needs a block of its own.
            let repeated = core::mem::replace(&mut plan.entered_from, block) == block;
            let label =
                if repeated && plan.first_var != Var::NONE { b.label() } else { plan.label };
            if label == plan.label {
                self.pass_arguments(b, source, edge);
            }
            self.targets.push((label, data.weight))?;
        }
        let inst = &source.insts[source.terminator(block)];
        match (inst.op, &*self.targets) {
            (Opcode::Branch, &[then, otherwise]) => b.branch_weighted(operand, then, otherwise),
            (Opcode::Switch, targets) => {
                let cases = source.cases[inst.span().range()].iter();
                let labels = cases.map(|&case| targets[case as usize].0);
                b.weighted_switch(operand, labels, targets[0].0, targets.iter().copied());
            }
            (_, targets) => b.jump(targets[0].0),
        }
        for (edge, &(label, _)) in source.edges_out(block).zip(&self.targets) {
            let target = self.blocks[source.edges[edge].to].label;
            if label != target {
                b.bind(label);
                self.pass_arguments(b, source, edge);
                b.jump(target);
            }
        }
        Ok(())
    }

    fn pass_arguments(&self, b: &mut Builder, source: &Function, edge: inlay_ir::Edge) {
        let to = source.edges[edge].to;
        for (place, &param) in source.block_params(to).iter().enumerate() {
            let arg = self.operand(b, source, source.edge_arg(edge, param));
            b.set(Var::new(self.blocks[to].first_var.index() + place), arg);
        }
    }
}
