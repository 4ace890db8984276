//! Completing a function: removing needless parameters and filling in the block tables.

use inlay_base::{Id, Limit, Span};
use inlay_ir::{Block, Inst, Opcode, Type, Value, edit};

use crate::builder::{Builder, Step};
use crate::vars::resolve;

/// Each round can expose one more level of loop nest. What is left is harmless.
const MAX_ROUNDS: usize = 8;

impl Builder {
    pub(crate) fn complete(&mut self) -> Step {
        if self.is_reachable() {
            return Err(self.misuse("finish", "the last block has no terminator"));
        }
        if self.func.edges.iter().any(|edge| edge.to == Block::NONE) {
            return Err(self.misuse("finish", "a branch goes to a label that was never bound"));
        }
        self.body().link_preds()?;
        self.fill_pending()?;
        for _ in 0..MAX_ROUNDS {
            if !self.remove_needless_params() {
                break;
            }
        }
        if self.vars.any_demoted {
            self.list_transfers()?;
        }
        if self.vars.replaced {
            self.rewrite_operands();
        }
        self.list_params()
    }

    /// Replaces each parameter that receives only one value besides itself.
    fn remove_needless_params(&mut self) -> bool {
        let mut changed = false;
        'params: for index in 0..self.vars.params.len() {
            let param = self.vars.params[index];
            if self.func.insts[param].op == Opcode::Nop || self.is_in_memory(param) {
                continue;
            }
            let mut only = Value::NONE;
            for place in self.func.insts[param].span().range() {
                let arg = self.resolve(self.func.lists[place]);
                if arg != param && arg != only {
                    if only != Value::NONE {
                        continue 'params;
                    }
                    only = arg;
                }
            }
            self.replace_param(param, only);
            changed = true;
        }
        changed
    }

    fn rewrite_operands(&mut self) {
        let body = edit(&mut self.func);
        for value in body.lists.iter_mut().filter(|value| **value != Value::NONE) {
            *value = resolve(&mut body.insts, *value);
        }
        for value in body.insts.ids() {
            // Few need it, and which operands there are is too hard to predict for a branch on each.
            let is_replaced = |arg: Value| {
                body.insts[if arg == Value::NONE { value } else { arg }].op == Opcode::Nop
            };
            if !body.insts[value].args.into_iter().fold(false, |any, arg| any | is_replaced(arg)) {
                continue;
            }
            for place in 0..3 {
                if let Some(arg) = body.insts[value].args[place].some() {
                    body.insts[value].args[place] = resolve(&mut body.insts, arg);
                }
            }
        }
        self.vars.params.retain(|&mut param| {
            let inst = &mut body.insts[param];
            if inst.op == Opcode::Nop {
                *inst = Inst::new(Opcode::Nop, Type::I32, []);
            }
            inst.op == Opcode::Param
        });
    }

    /// Sorts the parameters into one list a block.
    fn list_params(&mut self) -> Step {
        let mut end = self.func.lists.len();
        self.within(Limit::Operands, end + self.vars.params.len())?;
        if self.vars.params.is_empty() {
            return Ok(());
        }
        let body = edit(&mut self.func);
        body.lists.resize(end + self.vars.params.len(), Value::new(0))?;
        for &param in &self.vars.params {
            body.blocks[self.facts[param].block].params.end += 1;
        }
        for block in body.blocks.iter_mut() {
            let start = end;
            end += block.params.end as usize;
            block.params = Span::new(start, start);
        }
        for &param in &self.vars.params {
            let params = &mut body.blocks[self.facts[param].block].params;
            body.lists[params.end as usize] = param;
            params.end += 1;
        }
        Ok(())
    }
}
