//! One method that is being parsed: its analyses, its locals and its operand stack.
//!
//! Locals live in builder variables, one for each type that they take. The operand stack holds plain
//! values, and passes through variables only on edges.

use inlay_base::{Error, Id, IdVec, Limit, Limits, OutOfMemory, Result, Span, Vec, Work};
use inlay_ic::MethodId;
use inlay_inline::{Entry, Location};
use inlay_ir::{Block, Resume, State, Type, Value};
use inlay_opt::{Builder, Label, Var};

use crate::dispatch::Dispatch;
use crate::liveness::Liveness;
use crate::order::Order;
use crate::outline::Outline;
use crate::sets::{Keep, Set};
use crate::types::Types;

/// The variables of a local, or of a place on the operand stack.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    vars: [Var; Type::ALL.len()],
}

impl Cell {
    #[inline]
    pub fn var(&mut self, b: &mut Builder, ty: Type) -> Var {
        let var = &mut self.vars[ty as usize];
        if *var == Var::NONE {
            *var = b.var(ty);
        }
        *var
    }
}

/// What parsing has made of a block.
#[derive(Clone, Copy, Default)]
pub struct Visit {
    /// Where edges go. For the head of a loop, it differs while the loop is open.
    pub label: Label,
    /// Once an edge has reached it, the types of the stack, in `Frame::stack_types`.
    pub stack: Option<Span>,
    /// The types of the locals on that edge.
    pub types: Types,
    pub is_parsed: bool,
}

#[derive(Clone, Copy)]
pub struct OpenLoop {
    pub head: Block,
    /// The label before the head, which edges from outside go to.
    pub entrance: Label,
    /// The place in the order at which it ends.
    pub end: usize,
}

const STACKS_DISAGREE: Error =
    Error::Invalid { operation: "merge", cause: "paths disagree on the operand stack" };
const LOCALS_DISAGREE: Error = Error::Invalid {
    operation: "merge",
    cause: "paths disagree on a live local's type, or only one sets it",
};

/// The loops of a method with more locals than this get no [care](Frame::can_afford_loop).
const MOST_LOCALS_IN_LOOPS: usize = 1024;
/// That may cost so many locals in all, and so many more for each access in the method.
const FREE_LOOP_LOCALS: usize = 1 << 16;
const LOOP_LOCALS_PER_ACCESS: usize = 2;

#[derive(Default)]
pub struct Frame {
    pub outline: Outline,
    pub order: Order,
    pub liveness: Liveness,
    /// The method that those three are complete for, from its first instruction.
    pub analysed: Option<MethodId>,
    /// The work that its analysis took.
    pub cost: usize,
    pub method: MethodId,
    pub entry: Entry,
    /// Identifies the chain of calls that leads here, in every parse of one compilation.
    pub path: u64,
    /// The state of the frame that this one is inlined in, with the IR block that it was made in.
    pub parent_state: Option<(State, Block)>,
    pub visits: IdVec<Block, Visit>,
    stack_types: Vec<Type>,
    /// How many more locals the heads of loops may go through.
    loop_locals: usize,
    /// The next place in the order, and whether an edge has reached a block before it.
    pub cursor: usize,
    pub must_sweep_again: bool,
    pub loops: Vec<OpenLoop>,
    /// The position that parsing starts at, for on-stack replacement.
    pub start: Option<u32>,
    /// While the loop there is open, its head and the label that the loops around it come back to.
    pub reentry: Option<(Block, Label)>,
    /// The irreducible labels.
    pub tangled: Vec<(Block, Label)>,

    pub block: Block,
    /// The current instruction and the rest of its block.
    pub instructions: Span,
    pub pos: u32,
    /// The block's handlers, in `Outline::succs`.
    pub handlers: Span,
    /// Where the block's calls land when they throw, and where an exception in hand goes.
    pub raised: Label,
    pub caught: Label,
    /// The locals, then the stack's places.
    pub cells: Vec<Cell>,
    /// The types of the locals now, and where the block throws.
    pub types: Types,
    thrown: Types,
    /// The locals that are live before the current instruction, and those that handlers read.
    live_before: Set,
    live_if_thrown: Set,
    /// Some locals, for the moment.
    pub listed: Vec<u32>,
    pub stack: Vec<Value>,
    /// How much of the stack is as the instruction found it, and what it popped above that.
    pub untouched: usize,
    pub popped: Vec<Value>,
    pub has_set_local: bool,
    /// How often the instruction has asked for an exact class.
    pub questions: u32,
    /// The state before the instruction, with the IR block that it was made in.
    pub state_before: Option<(State, Block)>,
    pub dispatch: Dispatch,
}

impl Frame {
    /// Analyses the outline, for parsing from `start` or else from the first instruction.
    pub fn analyse(&mut self, start: Option<u32>, limits: &Limits, work: &mut Work) -> Result<()> {
        limits.check(Limit::Locals, self.locals())?;
        self.outline.cut(start, |edges| limits.check(Limit::Operands, edges))?;
        limits.check(Limit::Blocks, self.outline.blocks.len())?;
        self.order.compute(&self.outline)?;
        self.liveness.compute(&mut self.outline, &self.order, work)
    }

    /// Starts to parse what has been analysed.
    pub fn begin(&mut self, start: Option<u32>) -> Result<()> {
        let (blocks, locals) = (self.outline.blocks.len(), self.locals());
        self.visits.reset(blocks, Visit::default())?;
        self.cells.reset(locals, Cell::default())?;
        self.liveness.sets.rewind(self.liveness.mark);
        self.liveness.sets.steps = locals;
        self.types = Types::default();
        self.stack_types.clear();
        self.loop_locals = FREE_LOOP_LOCALS + LOOP_LOCALS_PER_ACCESS * self.outline.accesses.len();
        self.loops.clear();
        self.tangled.clear();
        self.stack.clear();
        (self.cursor, self.must_sweep_again) = (1, false);
        (self.raised, self.caught) = (Label::NONE, Label::NONE);
        (self.start, self.reentry) = (start, None);
        self.dispatch.is_pending = false;
        self.pos = start.unwrap_or(self.outline.instructions[0].pos);
        Ok(self.focus(Block::new(0))?)
    }

    #[inline]
    pub fn site(&self) -> Location {
        Location { method: self.method, pos: self.pos }
    }

    /// The height of the operand stack, and its last value.
    #[inline]
    pub fn top(&self) -> (usize, Option<Value>) {
        (self.stack.len(), self.stack.last().copied())
    }

    #[inline]
    pub fn locals(&self) -> usize {
        self.outline.locals as usize
    }

    /// The variable that holds `local` now, if it has been set.
    #[inline]
    pub fn var_of(&mut self, b: &mut Builder, local: u32) -> Option<Var> {
        let ty = self.type_of(local)?;
        Some(self.cells[local as usize].var(b, ty))
    }

    /// The value of `local`, or none if it has not been set.
    #[inline]
    pub fn value_of(&mut self, b: &mut Builder, local: u32) -> Value {
        self.var_of(b, local).map_or(Value::NONE, |var| b.get(var))
    }

    #[inline]
    pub fn type_of(&self, local: u32) -> Option<Type> {
        self.types.get(&self.liveness.sets, local)
    }

    #[inline]
    pub fn set_type(&mut self, local: u32, ty: Option<Type>) -> Result<(), OutOfMemory> {
        if self.type_of(local) == ty {
            Ok(())
        } else {
            self.types.set(&mut self.liveness.sets, local, ty)
        }
    }

    /// Makes `block` the current one.
    pub fn focus(&mut self, block: Block) -> Result<(), OutOfMemory> {
        (self.block, self.instructions) = (block, self.outline.blocks[block].instructions);
        self.handlers = self.outline.handlers_of(block);
        self.live_before = self.liveness.blocks[block].live_in;
        self.live_if_thrown =
            self.liveness.with_live_in(0, &self.outline.succs[self.handlers.range()])?;
        self.begin_instruction();
        Ok(())
    }

    /// Whether the next loop may restate its invariants and have an anchor. Those only help the
    /// optimiser, and cost loops times locals.
    pub fn can_afford_loop(&mut self) -> bool {
        self.loop_locals = self.loop_locals.saturating_sub(self.locals());
        self.loop_locals > 0 && self.locals() <= MOST_LOCALS_IN_LOOPS
    }

    /// Lists the live locals that the loop at `head` never stores to.
    pub fn list_invariants(&mut self, head: Block) -> Result<(), OutOfMemory> {
        let (locals, sets) = (self.liveness.blocks[head], &mut self.liveness.sets);
        let invariant = sets.combine(Keep::OnlyFirst, locals.live_in, locals.stored)?;
        sets.list(invariant, self.outline.locals, &mut self.listed)
    }

    /// Takes the locals and the stack as they are now to be those before the current instruction.
    #[inline]
    pub fn begin_instruction(&mut self) {
        if !self.instructions.is_empty() {
            self.pos = self.outline.instructions[self.instructions.start as usize].pos;
        }
        (self.untouched, self.has_set_local, self.state_before) = (self.stack.len(), false, None);
        self.popped.clear();
        self.questions = 0;
    }

    #[inline]
    pub fn end_instruction(&mut self) -> Result<(), OutOfMemory> {
        let accesses = self.outline.instructions[self.instructions.start as usize].accesses;
        for access in &self.outline.accesses[accesses.range()] {
            self.liveness.sets.put(&mut self.live_before, access.local, access.live_after)?;
        }
        self.instructions.start += 1;
        Ok(())
    }

    /// Whether the current instruction was said to access `local` in this way.
    #[inline]
    pub fn declares(&self, local: u32, writes: bool) -> bool {
        let Some(instruction) = self.outline.instructions[self.instructions.range()].first() else {
            return true;
        };
        self.outline.accesses[instruction.accesses.range()]
            .iter()
            .any(|access| access.local == local && access.writes == writes)
    }

    pub fn is_live(&self, local: u32) -> bool {
        let has = |set| self.liveness.sets.has(set, local);
        local < self.outline.locals && (has(self.live_before) || has(self.live_if_thrown))
    }

    /// Notes the types of the locals for an edge to the block's handlers. The rest of the block may
    /// change them before its landing is written.
    pub fn note_throw(&mut self) -> Result<()> {
        let (is_first, sets) = (!self.can_throw(), &mut self.liveness.sets);
        sets.share();
        let earlier = core::mem::replace(&mut self.thrown, self.types);
        let agrees = is_first || self.types.agree(sets, &earlier, self.live_if_thrown)?;
        if agrees { Ok(()) } else { Err(LOCALS_DISAGREE) }
    }

    /// Whether the block has an edge to its handlers so far.
    pub fn can_throw(&self) -> bool {
        (self.raised, self.caught) != (Label::NONE, Label::NONE)
    }

    /// Forgets every local that no handler of the block reads, and gives the others the types that
    /// they had where it throws.
    pub fn keep_only_handlers_locals(&mut self) {
        (self.types, self.live_before) = (self.thrown, 0);
        self.stack.clear();
        self.instructions.start = self.instructions.end;
        self.begin_instruction();
    }

    /// Lists the locals that are live if the current instruction is resumed in this way.
    pub fn live_values(
        &mut self,
        b: &mut Builder,
        resume: Resume,
        values: &mut Vec<Value>,
    ) -> Result<(), OutOfMemory> {
        values.reset(self.locals(), Value::NONE)?;
        let sets = &mut self.liveness.sets;
        let live = sets.combine(Keep::Either, self.live_before, self.live_if_thrown)?;
        sets.list(live, self.outline.locals, &mut self.listed)?;
        for index in 0..self.listed.len() {
            let local = self.listed[index];
            values[local as usize] = self.value_of(b, local);
        }
        let accesses = match self.outline.instructions[self.instructions.range()].first() {
            Some(instruction) if resume != Resume::Execute => instruction.accesses,
            _ => Span::default(),
        };
        let awaited = self.dispatch.result_local.filter(|_| resume == Resume::InCall);
        for index in accesses.range() {
            let access = self.outline.accesses[index];
            let is_live = access.live_after && awaited != Some(access.local)
                || self.liveness.sets.has(self.live_if_thrown, access.local);
            values[access.local as usize] =
                if is_live { self.value_of(b, access.local) } else { Value::NONE };
        }
        Ok(())
    }

    /// Puts the operand stack in its variables, ready for an edge.
    pub fn flush_stack(&mut self, b: &mut Builder) -> Result<()> {
        let locals = self.locals();
        self.cells.resize(self.cells.len().max(locals + self.stack.len()), Cell::default())?;
        for (cell, &value) in self.cells[locals..].iter_mut().zip(&self.stack) {
            let var = cell.var(b, b.type_of(value).unwrap_or(Type::I32));
            b.set(var, value);
        }
        Ok(())
    }

    /// The label for an edge to `block`, once the stack is flushed.
    pub fn edge_to(&mut self, b: &mut Builder, block: Block) -> Result<Label> {
        let (visit, sets) = (&mut self.visits[block], &mut self.liveness.sets);
        let stack = self.stack.iter().map(|&value| b.type_of(value).unwrap_or(Type::I32));
        if let Some(expected) = visit.stack {
            let live = self.liveness.blocks[block].live_in;
            if !stack.eq(self.stack_types[expected.range()].iter().copied()) {
                return Err(STACKS_DISAGREE);
            } else if !self.types.agree(sets, &visit.types, live)? {
                return Err(LOCALS_DISAGREE);
            }
        } else {
            let start = self.stack_types.len();
            self.stack_types.extend(stack)?;
            sets.share();
            (visit.stack, visit.types) =
                (Some(Span::new(start, self.stack_types.len())), self.types);
            self.must_sweep_again = self.order.has_tangle;
        }
        if visit.label == Label::NONE {
            visit.label = b.label();
        }
        let comes_round =
            |&(head, _): &(Block, Label)| head == block && Some(self.pos) < self.start;
        Ok(self.reentry.filter(comes_round).map_or(visit.label, |(_, label)| label))
    }

    /// Closes the irreducible labels, after binding those that nothing reached.
    pub fn close_tangle(&mut self, b: &mut Builder) {
        while let Some((block, label)) = self.tangled.pop() {
            if !self.visits[block].is_parsed {
                b.bind(label);
            }
            b.close_loop(label);
        }
    }

    /// Reads back the places of the stack that edges have filled, which have these types.
    pub fn restore_stack(&mut self, b: &mut Builder, types: Span) -> Result<(), OutOfMemory> {
        self.stack.clear();
        let cells = &mut self.cells[self.outline.locals as usize..];
        for (cell, &ty) in cells.iter_mut().zip(&self.stack_types[types.range()]) {
            let var = cell.var(b, ty);
            self.stack.push(b.get(var))?;
        }
        Ok(())
    }
}
