//! One method that is being parsed: its analyses, its locals and its operand stack.
//!
//! Locals live in builder variables, one for each type that they take. The operand stack holds plain
//! values, and passes through variables only on edges.

use inlay_base::{Error, Id, IdVec, Limit, Limits, OutOfMemory, Result, Span, Vec};
use inlay_ic::MethodId;
use inlay_inline::{Entry, Location};
use inlay_ir::{Block, Resume, State, Type, Value};
use inlay_opt::{Builder, Label, Var};

use crate::bits::{BitRows, members};
use crate::dispatch::Dispatch;
use crate::liveness::Liveness;
use crate::order::Order;
use crate::outline::Outline;

/// A local, or a place on the operand stack.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    /// The type that it has now, if it has been set.
    pub ty: Option<Type>,
    /// The type that it had where the current block throws, if a handler reads it.
    thrown: Option<Type>,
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
    /// Once an edge has reached it, the types of the locals and then of the stack, in `Frame::types`.
    pub types: Option<Span>,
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

const DISAGREEMENT: Error = Error::Invalid {
    operation: "merge",
    cause: "paths disagree on the operand stack or on a live local's type",
};

/// Rows of [`Frame::live`].
const BEFORE: usize = 0;
const IF_THROWN: usize = 1;

#[derive(Default)]
pub struct Frame {
    pub outline: Outline,
    pub order: Order,
    pub liveness: Liveness,
    /// The method that those three are complete for, from its first instruction.
    pub analysed: Option<MethodId>,
    pub method: MethodId,
    pub entry: Entry,
    /// Identifies the chain of calls that leads here, in every parse of one compilation.
    pub path: u64,
    /// The state of the frame that this one is inlined in.
    pub parent_state: Option<State>,
    pub visits: IdVec<Block, Visit>,
    pub types: Vec<Option<Type>>,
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
    live: BitRows,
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
    pub fn analyse(&mut self, start: Option<u32>, limits: &Limits) -> Result<()> {
        self.outline.cut(start, |edges| limits.check(Limit::Operands, edges))?;
        let (blocks, locals) = (self.outline.blocks.len(), self.outline.locals as usize);
        limits.check(Limit::Blocks, blocks)?;
        limits.check(Limit::Operands, BitRows::words(blocks, locals).max(locals))?;
        self.order.compute(&self.outline)?;
        Ok(self.liveness.compute(&mut self.outline, &self.order)?)
    }

    /// Starts to parse what has been analysed.
    pub fn begin(&mut self, start: Option<u32>) -> Result<()> {
        let (blocks, locals) = (self.outline.blocks.len(), self.locals());
        self.visits.reset(blocks, Visit::default())?;
        self.cells.reset(locals, Cell::default())?;
        self.live.reset(2, locals)?;
        self.types.clear();
        self.loops.clear();
        self.tangled.clear();
        self.stack.clear();
        (self.cursor, self.must_sweep_again) = (1, false);
        (self.raised, self.caught) = (Label::NONE, Label::NONE);
        (self.start, self.reentry) = (start, None);
        self.dispatch.is_pending = false;
        self.pos = start.unwrap_or(self.outline.instructions[0].pos);
        self.focus(Block::new(0));
        Ok(())
    }

    #[inline]
    pub fn site(&self) -> Location {
        Location { method: self.method, pos: self.pos }
    }

    #[inline]
    pub fn locals(&self) -> usize {
        self.outline.locals as usize
    }

    /// Makes `block` the current one.
    pub fn focus(&mut self, block: Block) {
        (self.block, self.instructions) = (block, self.outline.blocks[block].instructions);
        self.handlers = self.outline.handlers_of(block);
        self.live.row_mut(BEFORE).copy_from_slice(self.liveness.live_in.row(block.index()));
        self.live.row_mut(IF_THROWN).fill(0);
        for handler in &self.outline.succs[self.handlers.range()] {
            self.live.add(IF_THROWN, self.liveness.live_in.row(handler.block.index()));
        }
        self.begin_instruction();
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
    pub fn end_instruction(&mut self) {
        let accesses = self.outline.instructions[self.instructions.start as usize].accesses;
        for access in &self.outline.accesses[accesses.range()] {
            self.live.set(BEFORE, access.local, access.live_after);
        }
        self.instructions.start += 1;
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
        self.live.has(BEFORE, local) || self.live.has(IF_THROWN, local)
    }

    /// Notes the types of the locals for an edge to the block's handlers. The rest of the block may
    /// change them before its landing is written.
    pub fn note_throw(&mut self) -> Result<()> {
        let is_first = !self.can_throw();
        for local in members(self.live.row(IF_THROWN).iter().copied()) {
            let cell = &mut self.cells[local as usize];
            if core::mem::replace(&mut cell.thrown, cell.ty) != cell.ty && !is_first {
                return Err(DISAGREEMENT);
            }
        }
        Ok(())
    }

    /// Whether the block has an edge to its handlers so far.
    pub fn can_throw(&self) -> bool {
        (self.raised, self.caught) != (Label::NONE, Label::NONE)
    }

    /// Forgets every local that no handler of the block reads, and gives the others the types that
    /// they had where it throws.
    pub fn keep_only_handlers_locals(&mut self) {
        for local in members(self.live.row(IF_THROWN).iter().copied()) {
            self.cells[local as usize].ty = self.cells[local as usize].thrown;
        }
        self.live.row_mut(BEFORE).fill(0);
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
        let mut read = |cells: &mut [Cell], local: u32| {
            let cell = &mut cells[local as usize];
            let var = cell.ty.map(|ty| cell.var(b, ty));
            var.map_or(Value::NONE, |var| b.get(var))
        };
        let accesses = match self.outline.instructions[self.instructions.range()].first() {
            Some(instruction) if resume != Resume::Execute => {
                &self.outline.accesses[instruction.accesses.range()]
            }
            _ => &[],
        };
        let live = self.live.row(BEFORE).iter().zip(self.live.row(IF_THROWN)).map(|(a, b)| a | b);
        for local in members(live) {
            values[local as usize] = read(&mut self.cells, local);
        }
        let awaited = self.dispatch.result_local.filter(|_| resume == Resume::InCall);
        for access in accesses {
            let is_live = access.live_after && awaited != Some(access.local)
                || self.live.has(IF_THROWN, access.local);
            values[access.local as usize] =
                if is_live { read(&mut self.cells, access.local) } else { Value::NONE };
        }
        Ok(())
    }

    /// Puts the operand stack in its variables, ready for an edge.
    pub fn flush_stack(&mut self, b: &mut Builder) -> Result<()> {
        let locals = self.locals();
        self.cells.resize(self.cells.len().max(locals + self.stack.len()), Cell::default())?;
        for (cell, &value) in self.cells[locals..].iter_mut().zip(&self.stack) {
            cell.ty = b.type_of(value);
            let var = cell.var(b, cell.ty.unwrap_or(Type::I32));
            b.set(var, value);
        }
        Ok(())
    }

    /// The label for an edge to `block`, once the stack is flushed.
    pub fn edge_to(&mut self, b: &mut Builder, block: Block) -> Result<Label> {
        let (locals, visit) = (self.locals(), &mut self.visits[block]);
        let now = &self.cells[..locals + self.stack.len()];
        if let Some(types) = visit.types {
            let types = &self.types[types.range()];
            let mut live = members(self.liveness.live_in.row(block.index()).iter().copied())
                .map(|local| local as usize);
            let differs = |index: usize| types[index] != now[index].ty;
            if types.len() != now.len() || live.any(differs) || (locals..now.len()).any(differs) {
                return Err(DISAGREEMENT);
            }
        } else {
            let start = self.types.len();
            self.types.extend(now.iter().map(|cell| cell.ty))?;
            visit.types = Some(Span::new(start, self.types.len()));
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

    /// Gives the locals the types with which `block` is reached.
    pub fn restore_types(&mut self, types: Span) {
        self.cells.iter_mut().zip(&self.types[types.range()]).for_each(|(cell, &ty)| cell.ty = ty);
    }

    /// Reads back the `cells` places of locals and stack that edges have filled.
    pub fn restore_stack(&mut self, b: &mut Builder, cells: usize) -> Result<(), OutOfMemory> {
        self.stack.clear();
        for cell in &mut self.cells[self.outline.locals as usize..cells] {
            let var = cell.var(b, cell.ty.unwrap_or(Type::I32));
            self.stack.push(b.get(var))?;
        }
        Ok(())
    }
}
