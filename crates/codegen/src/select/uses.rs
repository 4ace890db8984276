//! How many live instructions use each value.

use inlay_base::{IdVec, OutOfMemory, Vec};
use inlay_ir::{Block, Body, Opcode, State, Value};

/// Stands for a value whose work another instruction does. Counts stop below it.
const ABSORBED: u8 = u8::MAX;

#[derive(Default)]
pub(crate) struct Uses {
    counts: IdVec<Value, u8>,
    /// Whether each block makes a call.
    pub calls: IdVec<Block, bool>,
    /// Whether the values of each frame state have been counted.
    states: IdVec<State, bool>,
    work: Vec<Value>,
}

impl Uses {
    /// Counts from the instructions that must run, so that a dead cycle of parameters counts for
    /// nothing.
    pub fn count_all(&mut self, body: &Body) -> Result<(), OutOfMemory> {
        self.counts.reset(body.insts.len(), 0)?;
        self.calls.reset(body.blocks.len(), false)?;
        self.states.reset(body.states.len(), false)?;
        self.work.clear();
        let has_states = !body.states.is_empty();
        for block in body.blocks.ids() {
            for root in body.blocks[block].insts.ids() {
                let inst = &body.insts[root];
                if !inst.must_run() {
                    continue;
                }
                self.calls[block] |= matches!(inst.op, Opcode::Call | Opcode::TryCall);
                if has_states && let Some(state) = inst.state() {
                    self.add_state(body, state)?;
                }
                let mut next = Some(root);
                while let Some(value) = next {
                    let inst = &body.insts[value];
                    for &arg in &inst.args {
                        self.add(body, arg)?;
                    }
                    for &arg in body.listed_operands(inst) {
                        self.add(body, arg)?;
                    }
                    next = self.work.pop();
                }
            }
        }
        Ok(())
    }

    /// Counts a state once, however many exits use it. That is enough to stop its values being fused.
    #[inline(never)]
    fn add_state(&mut self, body: &Body, state: State) -> Result<(), OutOfMemory> {
        for state in body.state_chain(state) {
            if core::mem::replace(&mut self.states[state], true) {
                break;
            }
            body.list(body.states[state].values)
                .iter()
                .try_for_each(|&value| self.add(body, value))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn add(&mut self, body: &Body, value: Value) -> Result<(), OutOfMemory> {
        if value == Value::NONE {
            return Ok(());
        }
        let count = self.counts[value];
        self.counts[value] = (count + 1).min(ABSORBED - 1);
        let is_new =
            count == 0 && !body.insts[value].must_run() && !body.insts[value].op.is_constant();
        if is_new { self.work.push(value) } else { Ok(()) }
    }

    #[inline(always)]
    pub fn count(&self, value: Value) -> u8 {
        self.counts[value]
    }

    #[inline(always)]
    pub fn absorb(&mut self, value: Value) {
        self.counts[value] = ABSORBED;
    }

    #[inline(always)]
    pub fn is_absorbed(&self, value: Value) -> bool {
        self.counts[value] == ABSORBED
    }
}
