//! The rules for one instruction: its immediate, types, lists and edges, and dominance.

use inlay_base::{Id, Span};

use super::{Checked, Verifier, Violation, rule, slice};
use crate::{
    AliasClass, Body, CallConv, FloatCond, Inst, IntCond, Opcode, Overflow, Pin, Reason, Shape,
    Signature, TrapCode, Type, Value,
};

impl Verifier {
    pub(super) fn check_insts(&mut self, body: &Body) -> Result<(), Violation> {
        // The results of the latest call.
        let mut results = Span::default();
        for value in body.insts.ids() {
            self.check_inst(body, value, &mut results)
                .map_err(|cause| Violation::in_inst(body, self.homes[value], value, cause))?;
        }
        Ok(())
    }

    fn check_inst(&mut self, body: &Body, value: Value, results: &mut Span) -> Checked {
        let inst = &body.insts[value];
        if inst.op == Opcode::Nop {
            return Ok(());
        }
        rule(immediate_fits(body, inst), "the immediate is out of range")?;
        let typed = inst.op.has_value() || matches!(inst.op, Opcode::Store | Opcode::AtomicStore);
        rule(typed || inst.ty == Type::I32, "an instruction without a value has the type i32")?;
        let mut types = [None; 3];
        for (ty, arg) in types.iter_mut().zip(inst.args) {
            *ty = arg.some().map(|arg| self.operand(body, value, arg)).transpose()?;
        }
        inst.check_types(types)?;
        inst.state().map_or(Ok(()), |state| self.check_state(body, value, state))?;

        match inst.op {
            Opcode::Param => slice(&body.lists, inst.span()).map(drop),
            Opcode::Arg => {
                rule(inst.imm == value.index() as u64, "the arguments must come first, in order")?;
                let expected = body.params.get(value.index());
                rule(expected == Some(&inst.ty), "the type must be the signature's")
            }
            Opcode::Result => {
                rule(results.range().contains(&value.index()), "it must follow its call")?;
                let position = value.index() - results.start as usize;
                rule(inst.imm == position as u64, "the results must be in order")
            }
            Opcode::Call => self.check_call(body, value).map(|span| *results = span),
            Opcode::TryCall => {
                *results = self.check_call(body, value)?;
                let conv = body.calls[inst.call()].conv;
                rule(conv != CallConv::C, "a callee in the C convention cannot throw")?;
                self.check_succs(body, value, 2)?;
                self.check_return_edge(body, value)
            }
            Opcode::TailCall => {
                let call = &body.calls[inst.call()];
                let fast = body.conv == CallConv::Fast && call.conv == CallConv::Fast;
                rule(fast, "the caller and the callee must both use the fast convention")?;
                rule(call.results == 0, "a tail call yields no results")?;
                self.check_call(body, value)?;
                self.check_succs(body, value, 0)
            }
            Opcode::Return => {
                let values = slice(&body.lists, inst.span())?;
                let cause = "the values must match the function's results";
                rule(values.len() == body.results.len(), cause)?;
                for (&arg, &ty) in values.iter().zip(&body.results) {
                    rule(self.operand(body, value, arg)? == ty, cause)?;
                }
                self.check_succs(body, value, 0)
            }
            Opcode::Trap | Opcode::Deopt => self.check_succs(body, value, 0),
            Opcode::Jump => self.check_succs(body, value, 1),
            Opcode::Branch => self.check_succs(body, value, 2),
            Opcode::Switch => {
                let edges = self.check_cases(body, value)?;
                self.check_succs(body, value, edges)
            }
            _ => Ok(()),
        }
    }

    /// The type of `operand`, if the instruction `user` may use it.
    pub(super) fn operand(&self, body: &Body, user: Value, operand: Value) -> Checked<Type> {
        if !self.is_constant_operand(body, operand)? {
            let here = self.homes[user].some().ok_or("wrong number of operands")?;
            let earlier = body.insts[operand].op == Opcode::Param || operand < user;
            let dominates = earlier && self.dominators.dominates(self.homes[operand], here);
            rule(dominates, "an operand's definition does not dominate this use")?;
        }
        rule(!body.insts[operand].is_rebuilt_object(), "only a frame state can use this object")?;
        Ok(body.ty(operand))
    }

    /// Checks that `operand` is a constant or a value of some block, and says which.
    pub(super) fn is_constant_operand(&self, body: &Body, operand: Value) -> Checked<bool> {
        let op = body.insts.lookup(operand).ok_or("an operand does not exist")?.op;
        rule(op.has_value(), "an operand yields no value")?;
        let placed = op.is_constant() || self.homes[operand].some().is_some();
        rule(placed, "an operand is a parameter of no block").map(|()| op.is_constant())
    }

    /// Checks the block that a `try_call` returns to.
    fn check_return_edge(&self, body: &Body, call: Value) -> Checked {
        let block = self.homes[call];
        let to = body.edges[Id::new(body.blocks[block].succs.start as usize)].to;
        let next = &body.blocks[to];
        let follows = to.index() == block.index() + 1 && next.preds.len() == 1;
        rule(follows, "the first edge must be the only one into the next block")?;
        let starts = next.params.is_empty() && next.insts.start as usize == call.index() + 1;
        rule(starts, "the next block must have no parameters, and start with the results")
    }

    /// Checks any kind of call, and returns its results.
    fn check_call(&self, body: &Body, value: Value) -> Checked<Span> {
        let inst = &body.insts[value];
        let call = &body.calls[inst.call()];
        let indirect = inst.args[0] != Value::NONE;
        rule(call.callee.is_some() != indirect, "the callee must be a symbol or an address")?;
        rule(call.writes != Some(AliasClass::READ_ONLY), "a callee cannot write read-only memory")?;
        let args = slice(&body.lists, call.args)?;
        for &arg in args {
            self.operand(body, value, arg)?;
        }
        let following = &(**body.insts)[value.index() + 1..];
        let results = following.get(..call.results as usize);
        let results = results.filter(|all| all.iter().all(|inst| inst.op == Opcode::Result));
        let results = results.ok_or("the results must follow the call directly")?;

        // Seven arguments and three results are enough to tell any list that a convention refuses.
        let params: [Type; 7] =
            core::array::from_fn(|i| args.get(i).map_or(inst.ty, |&arg| body.ty(arg)));
        let params = &params[..args.len().min(7)];
        let types: [Type; 3] = core::array::from_fn(|i| results.get(i).unwrap_or(inst).ty);
        let types = &types[..results.len().min(3)];
        Signature { conv: call.conv, params, results: types }.check()?;
        Ok(body.call_results(value))
    }

    /// Checks the table of a switch, and returns the number of its edges.
    fn check_cases(&mut self, body: &Body, value: Value) -> Checked<usize> {
        let taken = &mut self.taken[body.blocks[self.homes[value]].succs.range()];
        *taken.first_mut().ok_or("a switch needs a default edge")? = true;
        for &case in slice(&body.cases, body.insts[value].span())? {
            *taken.get_mut(case as usize).ok_or("a case names no edge")? = true;
        }
        rule(taken.iter().all(|&taken| taken), "no case takes one of the edges")?;
        Ok(taken.len())
    }

    /// Checks that `count` edges leave a terminator, and the values that they pass.
    fn check_succs(&self, body: &Body, terminator: Value, count: usize) -> Checked {
        let edges = body.edges_out(self.homes[terminator]);
        rule(edges.len() == count, "wrong number of edges")?;
        for edge in edges {
            for &param in body.block_params(body.edges[edge].to) {
                let ty = self.operand(body, terminator, body.edge_arg(edge, param))?;
                rule(ty == body.ty(param), "an edge's argument must have its parameter's type")?;
            }
        }
        Ok(())
    }
}

/// Whether the immediate is one that its accessor reads back unchanged. Spans and positions are
/// checked where they are used.
fn immediate_fits(body: &Body, inst: &Inst) -> bool {
    let below = |count: usize| inst.imm < count as u64;
    match inst.op.shape() {
        Shape::Const => inst.imm <= inst.ty.mask(),
        Shape::Symbol => inst.imm == u64::from(inst.symbol().0),
        Shape::Slot => below(body.slots.len()),
        Shape::Call => below(body.calls.len()),
        Shape::Deopt | Shape::DeoptIf => inst.state().is_some_and(|state| {
            let reason = if inst.op == Opcode::Watch { Reason::INVALIDATED } else { inst.reason() };
            state.index() < body.states.len() && *inst == inst.with_exit(state, reason)
        }),
        Shape::IntCompare => below(IntCond::ALL.len()),
        Shape::FloatCompare => below(FloatCond::ALL.len()),
        Shape::Overflow => below(Overflow::ALL.len()),
        Shape::GetPinned | Shape::SetPinned => below(Pin::ALL.len()),
        Shape::Load | Shape::Store => {
            inst.imm == inst.mem().to_bits() && inst.mem().trap.is_none_or(TrapCode::is_assigned)
        }
        Shape::Atomic => {
            inst.imm == inst.atomic().to_bits() && inst.mem().trap.is_none_or(TrapCode::is_assigned)
        }
        Shape::Trap | Shape::TrapIf => {
            inst.imm == u64::from(inst.trap_code().to_byte()) && inst.trap_code().is_assigned()
        }
        Shape::Position | Shape::Param | Shape::Return | Shape::Switch | Shape::Object => true,
        Shape::IntUnary
        | Shape::IntBinary
        | Shape::Shift
        | Shape::FloatUnary
        | Shape::FloatBinary
        | Shape::Convert
        | Shape::Select
        | Shape::Confine
        | Shape::Bare
        | Shape::Marker
        | Shape::Branch => inst.imm == 0,
    }
}
