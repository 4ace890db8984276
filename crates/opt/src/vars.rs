//! Variables, and their conversion to SSA on demand.
//!
//! Each variable keeps a chain of its assignments in block order. To read it, we look for the newest
//! assignment at or before the block. No block between that one and here assigns it, so we can skip
//! up the dominator tree to the first block after it, stopping early at the head of a loop. Only
//! there do we look at predecessors, and make a parameter if they disagree. Both searches are
//! logarithmic, so a read does not pay for the branches that never touched its variable.
//!
//! The head of an open loop gets a parameter at once. Its arguments are filled in at the end, and
//! `finish` removes it if they all agree.
//!
//! Parameters can number variables times merges. So the searches have an allowance that grows with
//! the function, and a variable that is searched for beyond it moves to [memory](crate::demote).

use inlay_base::{Id, IdVec, Limit, Map, Span, Vec, id};
use inlay_ir::{Block, Edge, Inst, Opcode, Type, Value};

use crate::builder::{Builder, Step};
use crate::control::{Flow, Kind};
use crate::demote::Transfers;
use crate::ladder::Ladder;

id! {
    /// A mutable variable.
    pub struct Var = "var";
}

id! {
    /// A variable's last assignment in one block.
    struct Def = "def";
}

id! {
    /// A parameter of a loop head whose arguments are not filled in yet.
    struct Pending = "pending";
}

/// A search that passes this many assignments off its path leaves its answer behind.
const LONG_SEARCH: u32 = 4;
/// How many closed loops one step of a search may look past.
const LOOPS_SKIPPED: usize = 16;
/// The allowance of steps: so many, and so many more for each instruction.
const FREE_STEPS: usize = 1 << 18;
const STEPS_PER_INSTRUCTION: usize = 16;
/// Each read earns a short search too. Frame states read many variables for few instructions.
const READS_PER_INSTRUCTION: usize = 4;
/// A parameter costs the later stages as much as so many of its arguments.
const STEPS_PER_PARAM: usize = 4;

#[derive(Clone, Copy)]
struct VarData {
    ty: Type,
    is_demoted: bool,
    newest: Def,
    /// The value last read or written, and where.
    recent: Value,
    recent_block: Block,
}

#[derive(Clone, Copy)]
struct DefData {
    block: Block,
    /// None stands for the initial zero.
    value: Value,
}

#[derive(Clone, Copy)]
struct PendingData {
    var: Var,
    param: Value,
    /// The next one of the same block.
    next: Pending,
}

/// A merge whose predecessors are being searched.
struct Merge {
    block: Block,
    edge: Edge,
    /// Where its answers start in `Variables::answers`.
    start: usize,
}

#[derive(Default)]
pub(crate) struct Variables {
    vars: IdVec<Var, VarData>,
    defs: IdVec<Def, DefData>,
    chains: Ladder<Def>,
    /// Where the last search of a chain ended. The edges of a wide merge mostly end there too.
    finger: (Var, Def),
    on_entry: Map<(Var, Block), Value>,
    pending: IdVec<Pending, PendingData>,
    pending_at: Map<Block, Pending>,
    merges: Vec<Merge>,
    answers: Vec<Value>,
    /// Every parameter made so far.
    pub params: Vec<Value>,
    /// Whether any parameter was replaced, so that operands need rewriting.
    pub replaced: bool,
    /// The work of all searches so far, and the reads of a value from another block.
    steps: usize,
    reads: usize,
    /// Whether the variables are those of a copy, which have no limit and never move to memory.
    pub is_copy: bool,
    pub any_demoted: bool,
    pub transfers: Transfers,
}

impl Variables {
    pub fn clear(&mut self) {
        self.vars.clear();
        self.defs.clear();
        self.chains.clear();
        (self.finger.0, self.reads) = (Var::NONE, 0);
        self.on_entry.clear();
        self.pending.clear();
        self.pending_at.clear();
        self.merges.clear();
        self.answers.clear();
        self.params.clear();
        (self.replaced, self.steps, self.is_copy, self.any_demoted) = Default::default();
    }

    /// The last assignment in `block` or before it.
    #[cfg_attr(not(small), inline(always))]
    fn def_up_to(&mut self, var: Var, block: Block) -> DefData {
        let newest = self.vars[var].newest;
        if self.defs[newest].block <= block {
            self.defs[newest]
        } else {
            self.older_def(var, newest, block)
        }
    }

    fn older_def(&mut self, var: Var, newest: Def, block: Block) -> DefData {
        let is_after = |def| self.defs[def].block > block;
        let start =
            if self.finger.0 == var && is_after(self.finger.1) { self.finger.1 } else { newest };
        let first_after = self.chains.climb(start, is_after);
        self.finger = (var, first_after);
        self.defs[self.chains.parent(first_after)]
    }

    /// The type of `var`, if it has moved to memory.
    pub fn demoted(&self, var: Var) -> Option<Type> {
        self.vars.lookup(var).filter(|data| data.is_demoted).map(|data| data.ty)
    }

    pub fn count(&self) -> usize {
        self.vars.len()
    }

    /// The last assignment of `var` in `block` or before it, and where that is. The initial zero is
    /// no value.
    pub fn assignment_up_to(&mut self, var: Var, block: Block) -> (Block, Value) {
        let def = self.def_up_to(var, block);
        (def.block, def.value)
    }
}

impl Builder {
    /// A new variable, which holds zero (or null) wherever it has not been set.
    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub fn var(&mut self, ty: Type) -> Var {
        self.attempt(Var::NONE, |b| {
            if !b.vars.is_copy {
                b.within(Limit::Locals, b.vars.vars.len() + 1)?;
            }
            let newest = b.vars.chains.add(None)?;
            b.vars.defs.push(DefData { block: Block::new(0), value: Value::NONE })?;
            let (recent, recent_block) = Default::default();
            let data = VarData { ty, is_demoted: false, newest, recent, recent_block };
            Ok(b.vars.vars.add(data)?)
        })
    }

    /// Assigns `value` to `var`.
    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub fn set(&mut self, var: Var, value: Value) {
        self.attempt((), |b| {
            let data = b.var_data("set", var)?;
            if b.operand("set", value)? != Some(data.ty) {
                return Err(b.misuse("set", "the value's type differs from the variable's"));
            }
            let Some(block) = b.current.some() else { return Ok(()) };
            let mut newest = data.newest;
            if b.vars.defs[newest].block == block {
                b.vars.defs[newest].value = value;
            } else {
                newest = b.vars.chains.add(Some(newest))?;
                b.vars.defs.push(DefData { block, value })?;
            }
            b.vars.vars[var] = VarData { newest, recent: value, recent_block: block, ..data };
            Ok(())
        });
    }

    /// The value that `var` holds here.
    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub fn get(&mut self, var: Var) -> Value {
        match self.vars.vars.lookup(var) {
            Some(data) if data.recent_block == self.current && self.is_reachable() => data.recent,
            _ => self.get_from_other_block(var),
        }
    }

    fn get_from_other_block(&mut self, var: Var) -> Value {
        self.attempt(Value::NONE, |b| {
            let data = b.var_data("get", var)?;
            let Some(block) = b.current.some() else { return b.int(data.ty, 0) };
            b.vars.reads = b.vars.reads.saturating_add(1);
            let unchanged = data.recent_block != Block::NONE
                && data.recent_block >= b.control.enclosing
                && b.control.dominance.covers(data.recent_block);
            let value =
                if unchanged { b.resolve(data.recent) } else { b.value_at_end(var, block)? };
            let data = &mut b.vars.vars[var];
            (data.recent, data.recent_block) = (value, block);
            Ok(value)
        })
    }

    #[inline(always)]
    fn var_data(&mut self, operation: &'static str, var: Var) -> Step<VarData> {
        let data = self.vars.vars.lookup(var).copied();
        data.ok_or_else(|| self.misuse(operation, "the variable is not one of this function's"))
    }

    fn value_at_end(&mut self, var: Var, mut block: Block) -> Step<Value> {
        loop {
            let mut value = match self.search(var, block)? {
                Ok(value) => self.resolve(value),
                Err(merge) => {
                    let (edge, start) =
                        (self.control.flow[merge].first_in, self.vars.answers.len());
                    self.vars.merges.push(Merge { block: merge, edge, start })?;
                    block = self.func.edges[edge].from;
                    continue;
                }
            };
            loop {
                let Some(merge) = self.vars.merges.last_mut() else { return Ok(value) };
                self.vars.answers.push(value)?;
                merge.edge = self.control.next_in[merge.edge];
                if merge.edge != Edge::NONE {
                    block = self.func.edges[merge.edge].from;
                    break;
                }
                let (at, start) = (merge.block, merge.start);
                self.vars.merges.pop();
                if self.vars.answers[start..].iter().any(|&answer| answer != value) {
                    value = self.add_param(var, at)?;
                    self.give_arguments(value, start)?;
                }
                self.vars.answers.truncate(start);
                self.vars.on_entry.insert((var, at), value)?;
            }
        }
    }

    /// The value at the end of `block`, or else the merge that decides it.
    fn search(&mut self, var: Var, mut block: Block) -> Step<Result<Value, Block>> {
        let (mut steps, mut first) = (0, Block::NONE);
        let value = loop {
            self.vars.steps += 1;
            let def = self.vars.def_up_to(var, block);
            if def.block == block {
                break match def.value.some() {
                    Some(value) => value,
                    None => self.int(self.vars.vars[var].ty, 0)?,
                };
            }
            let barrier =
                Block::new(def.block.index() + 1).max(self.loop_around(var, block, def.block));
            let top = self.control.dominance.tree.climb(block, |up| up >= barrier);
            let flow = self.control.flow[top];
            let one_way_in =
                flow.kind == Kind::Plain && self.control.next_in[flow.first_in] == Edge::NONE;
            if !one_way_in || steps > 0 {
                if let Some(&value) = self.vars.on_entry.get(&(var, top)) {
                    break value;
                }
                if self.must_demote(var)? {
                    break self.add_lone_param(var, top)?;
                }
                if flow.kind != Kind::Plain {
                    break self.add_pending(var, top)?;
                }
                if !one_way_in {
                    return Ok(Err(top));
                }
            }
            first = first.some().unwrap_or(top);
            block = self.func.edges[flow.first_in].from;
            steps += 1;
        };
        if steps >= LONG_SEARCH {
            self.vars.on_entry.insert((var, first), value)?;
        }
        Ok(Ok(value))
    }

    /// The head of the innermost loop around `block` that may assign `var` later on. One up to
    /// `assigned`, the block of the last assignment before here, is as good as none.
    #[inline]
    fn loop_around(&mut self, var: Var, block: Block, assigned: Block) -> Block {
        let flow = self.control.flow[block];
        let mut head = if flow.kind == Kind::Plain { flow.enclosing } else { block };
        // A block that runs on past the end of a loop would otherwise tie that loop to the next.
        for _ in 0..LOOPS_SKIPPED {
            let Flow { last, enclosing, .. } = self.control.flow[head];
            if head <= assigned
                || last == Block::NONE
                || self.vars.def_up_to(var, last).block > assigned
            {
                break;
            }
            head = enclosing;
        }
        head
    }

    /// Whether `var` is in memory, or must go there now. The collector would not find a reference.
    #[inline]
    fn must_demote(&mut self, var: Var) -> Step<bool> {
        let steps = self.vars.steps;
        self.within(Limit::Work, steps)?;
        // Near the limit on work no allowance is left: slower code is better than none.
        let steps = if steps > self.limits.work as usize / 4 { usize::MAX } else { steps };
        if steps <= FREE_STEPS {
            return Ok(false);
        }
        let size =
            self.facts.len() - self.vars.params.len() + self.vars.reads / READS_PER_INSTRUCTION;
        let is_over = (steps - FREE_STEPS) / STEPS_PER_INSTRUCTION > size;
        let data = &mut self.vars.vars[var];
        data.is_demoted |= is_over && data.ty != Type::Ref && !self.vars.is_copy;
        self.vars.any_demoted |= data.is_demoted;
        Ok(data.is_demoted)
    }

    /// Whether a parameter that has been [filled](Self::fill) is to be loaded instead.
    pub(crate) fn is_in_memory(&self, param: Value) -> bool {
        let inst = &self.func.insts[param];
        inst.op == Opcode::Param && inst.span().is_empty()
    }

    /// A parameter with no arguments so far, which later searches will find.
    fn add_lone_param(&mut self, var: Var, block: Block) -> Step<Value> {
        let param = self.add_param(var, block)?;
        self.vars.on_entry.insert((var, block), param)?;
        Ok(param)
    }

    fn add_param(&mut self, var: Var, block: Block) -> Step<Value> {
        self.vars.steps += STEPS_PER_PARAM;
        let ty = self.vars.vars[var].ty;
        // Until it has arguments, its empty list says which variable it is for.
        let inst = Inst::new(Opcode::Param, ty, []).with_span(Span::new(var.index(), var.index()));
        let param = self.append_to(block, inst, ty.bits() as u8)?;
        self.numbering.note_floating(param);
        self.vars.params.push(param)?;
        Ok(param)
    }

    /// Makes the answers from `start` on the arguments of `param`.
    fn give_arguments(&mut self, param: Value, start: usize) -> Step {
        let first = self.func.lists.len();
        let span = Span::new(first, first + self.vars.answers.len() - start);
        self.within(Limit::Operands, span.end as usize)?;
        let body = inlay_ir::edit(&mut self.func);
        body.lists.extend_from_slice(&self.vars.answers[start..])?;
        body.insts[param] = body.insts[param].with_span(span);
        Ok(())
    }

    fn add_pending(&mut self, var: Var, head: Block) -> Step<Value> {
        let param = self.add_lone_param(var, head)?;
        let next = self.vars.pending_at.insert(head, self.vars.pending.next_id())?;
        self.vars.pending.push(PendingData { var, param, next: next.unwrap_or_default() })?;
        Ok(param)
    }

    /// Replaces the parameters of a closed loop whose variables it never assigned.
    pub(crate) fn settle_loop(&mut self, head: Block) -> Step {
        let flow = self.control.flow[head];
        let second = self.func.edges.lookup(self.control.next_in[flow.first_in]);
        if flow.kind != Kind::Loop || second.is_some_and(|edge| edge.from < head) {
            return Ok(());
        }
        let mut next = self.vars.pending_at.remove(&head).unwrap_or_default();
        while let Some(&pending) = self.vars.pending.lookup(next) {
            if self.vars.defs[self.vars.vars[pending.var].newest].block < head {
                let before = self.value_at_end(pending.var, self.func.edges[flow.first_in].from)?;
                self.replace_param(pending.param, before);
            }
            next = pending.next;
        }
        Ok(())
    }

    /// Fills in the arguments of loop heads. Doing so may add more such parameters.
    pub(crate) fn fill_pending(&mut self) -> Step {
        let mut next = 0;
        while let Some(&PendingData { param, .. }) = self.vars.pending.get(next) {
            next += 1;
            self.fill(param)?;
        }
        Ok(())
    }

    /// Fills in the arguments of a parameter whose block has all of its edges, unless it has them
    /// or its variable is in memory.
    pub(crate) fn fill(&mut self, param: Value) -> Step {
        let inst = self.func.insts[param];
        if inst.op != Opcode::Param || !inst.span().is_empty() {
            return Ok(());
        }
        let var = Var::new(inst.span().start as usize);
        if self.must_demote(var)? {
            return Ok(());
        }
        let mut edge = self.control.flow[self.facts[param].block].first_in;
        while edge != Edge::NONE {
            let value = self.value_at_end(var, self.func.edges[edge].from)?;
            self.vars.answers.push(value)?;
            edge = self.control.next_in[edge];
        }
        self.give_arguments(param, 0)?;
        self.vars.answers.clear();
        Ok(())
    }

    /// Turns `param` into a `nop` that forwards to `value` until the function is finished.
    pub(crate) fn replace_param(&mut self, param: Value, value: Value) {
        let inst = &mut self.body().insts[param];
        *inst = Inst::new(Opcode::Nop, inst.ty, [value]);
        self.vars.replaced = true;
    }

    /// What a replaced parameter stands for; any other value is itself.
    #[inline]
    pub(crate) fn resolve(&mut self, value: Value) -> Value {
        resolve(&mut self.body().insts, value)
    }
}

#[inline]
pub(crate) fn resolve(insts: &mut IdVec<Value, Inst>, mut value: Value) -> Value {
    while insts[value].op == Opcode::Nop {
        let next = insts[value].args[0];
        if insts[next].op == Opcode::Nop {
            // Shortening the chain keeps deep loop nests linear.
            insts[value].args[0] = insts[next].args[0];
        }
        value = insts[value].args[0];
    }
    value
}
