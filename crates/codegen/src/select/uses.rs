//! How many live instructions use each value.

use inlay_base::{Id, IdVec, OutOfMemory, Vec};
use inlay_ir::{Block, Body, Opcode, Shape, State, Value};

/// Stands for a value whose work another instruction does. Counts stop below it.
const ABSORBED: u8 = u8::MAX;

/// The shapes that have more operands than `args`, a bit for each.
const HAS_LISTS: u64 = 1 << Shape::Param as u32
    | 1 << Shape::Return as u32
    | 1 << Shape::Call as u32
    | 1 << Shape::Deopt as u32
    | 1 << Shape::DeoptIf as u32;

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
    ///
    /// One walk backwards sees nearly every value after all of its users. An operand that the walk
    /// has already passed, such as one that goes round a loop, is followed by a search.
    pub fn count_all(&mut self, body: &Body) -> Result<(), OutOfMemory> {
        self.counts.reset(body.insts.len(), 0)?;
        self.calls.reset(body.blocks.len(), false)?;
        self.states.reset(body.states.len(), false)?;
        self.work.clear();
        let mut block = body.blocks.len() - 1;
        for (here, inst) in body.insts.ids().zip(body.insts.iter()).rev() {
            let is_live = inst.must_run() | (self.counts[here] > 0);
            // Which operands an instruction has is too hard to predict for this to branch on.
            let mut has_more = HAS_LISTS >> inst.op.shape() as u32 & 1 != 0;
            for arg in inst.args {
                let count = &mut self.counts[arg.min(here)];
                *count = (*count + u8::from(is_live & (arg < here))).min(ABSORBED - 1);
                has_more |= (arg > here) & (arg != Value::NONE);
            }
            if is_live & has_more {
                self.search(body, here)?;
                if matches!(inst.op, Opcode::Call | Opcode::TryCall) {
                    while body.blocks[Block::new(block)].insts.start as usize > here.index() {
                        block -= 1;
                    }
                    self.calls[Block::new(block)] = true;
                }
            }
        }
        Ok(())
    }

    /// Counts the rest of what `here` uses, and all that the passed ones among those do.
    #[inline(always)]
    fn search(&mut self, body: &Body, here: Value) -> Result<(), OutOfMemory> {
        let mut next = Some(here);
        while let Some(user) = next {
            let inst = &body.insts[user];
            for arg in inst.args {
                if arg != Value::NONE && (user != here || arg > here) {
                    self.add(body, arg, here)?;
                }
            }
            for &arg in body.listed_operands(inst) {
                self.add(body, arg, here)?;
            }
            if let Some(state) = inst.state() {
                self.add_state(body, state, here)?;
            }
            next = self.work.pop();
        }
        Ok(())
    }

    /// Counts a state once, however many exits use it. That is enough to stop its values being fused.
    #[inline(never)]
    fn add_state(&mut self, body: &Body, state: State, here: Value) -> Result<(), OutOfMemory> {
        for state in body.state_chain(state) {
            if core::mem::replace(&mut self.states[state], true) {
                break;
            }
            let values = body.list(body.states[state].values).iter();
            values.filter_map(|value| value.some()).try_for_each(|it| self.add(body, it, here))?;
        }
        Ok(())
    }

    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    fn add(&mut self, body: &Body, value: Value, here: Value) -> Result<(), OutOfMemory> {
        let count = self.counts[value];
        self.counts[value] = (count + 1).min(ABSORBED - 1);
        let was_missed = value > here && count == 0 && !body.insts[value].must_run();
        if was_missed { self.work.push(value) } else { Ok(()) }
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
