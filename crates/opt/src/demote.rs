//! Keeps variables in the frame, where their block parameters would outgrow the function.
//!
//! Such a variable gets a slot. Each block that assigns it ends by storing it, so the slot is right
//! wherever a block begins, and any of its parameters can be a load there instead. Blocks cannot grow
//! once they have ended, so the loads and stores go in while the finished function is copied.

use inlay_base::{Id, Sort, Vec};
use inlay_ir::{Block, Opcode, Slot, Value};

use crate::builder::{Builder, Step, Stop};
use crate::copy::Copier;
use crate::{Address, Var};

/// The loads and stores that a finished function still lacks.
#[derive(Default)]
pub(crate) struct Transfers {
    /// Each parameter to load, and each value to store.
    values: Vec<(Value, Slot)>,
    /// For each of those, its [`moment`] above its index. They are sorted.
    keys: Vec<u64>,
    /// The slot of each variable, if it has one.
    slots: Vec<Slot>,
}

/// The start or the end of a block, in order.
fn moment(block: Block, is_end: bool) -> u64 {
    2 * block.index() as u64 + u64::from(is_end)
}

impl Transfers {
    fn add(&mut self, moment: u64, value: Value, slot: Slot) -> Step {
        self.keys.push(moment << 32 | self.values.len() as u64)?;
        Ok(self.values.push((value, slot))?)
    }

    /// Copies the function with them.
    pub fn copy(&self, c: &mut Copier<'_>) -> Step {
        let (source, mut keys) = (c.source, self.keys.iter().peekable());
        let mut next_at = |moment: u64, c: &mut Copier<'_>| {
            let key = keys.next_if(|&&key| key >> 32 == moment)?;
            let (value, slot) = self.values[*key as u32 as usize];
            Some((value, Address::new(c.b.slot_addr(slot))))
        };
        for block in source.blocks.ids() {
            c.begin_block(block);
            while let Some((param, address)) = next_at(moment(block, false), c) {
                let loaded = c.b.load(source.ty(param), address);
                c.define(param, loaded);
            }
            for value in source.blocks[block].insts.ids() {
                while value == source.terminator(block)
                    && let Some((stored, address)) = next_at(moment(block, true), c)
                {
                    let stored = c.operand(stored);
                    c.b.store(stored, address);
                }
                // A store may now lie within an allocation, so none can be dropped any more.
                match source.insts[value].op {
                    Opcode::Allocating => {}
                    Opcode::Allocated | Opcode::Boxed => {
                        let object = c.operand(source.insts[value].args[0]);
                        c.define(value, object);
                    }
                    _ => c.instruction(block, value)?,
                }
            }
            c.close_loops(block);
        }
        Ok(())
    }
}

impl Builder {
    /// Gives each demoted variable its slot, and takes its loads out of the list of parameters.
    #[cold]
    pub(crate) fn list_transfers(&mut self) -> Step {
        let mut transfers = core::mem::take(&mut self.vars.transfers);
        transfers.values.clear();
        transfers.keys.clear();
        transfers.slots.reset(self.vars.count(), Slot::NONE)?;
        for var in (0..self.vars.count()).map(Var::new) {
            let Some(ty) = self.vars.demoted(var) else { continue };
            let (slot, mut before) = (self.slot(ty.bytes(), ty.bytes()), self.func.blocks.len());
            self.error.map_or(Ok(()), |_| Err(Stop))?;
            transfers.slots[var.index()] = slot;
            while before > 0 {
                let (block, value) = self.vars.assignment_up_to(var, Block::new(before - 1));
                let value =
                    if value == Value::NONE { self.int(ty, 0)? } else { self.resolve(value) };
                transfers.add(moment(block, true), value, slot)?;
                before = block.index();
            }
        }
        let mut kept = 0;
        for index in 0..self.vars.params.len() {
            let param = self.vars.params[index];
            if self.is_in_memory(param) {
                let slot = transfers.slots[self.func.insts[param].span().start as usize];
                transfers.add(moment(self.facts[param].block, false), param, slot)?;
            } else {
                (self.vars.params[kept], kept) = (param, kept + 1);
            }
        }
        self.vars.params.truncate(kept);
        transfers.keys.order();
        self.vars.transfers = transfers;
        Ok(())
    }
}
