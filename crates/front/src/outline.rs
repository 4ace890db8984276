//! A method's control flow and use of locals, as its VM describes them, cut into blocks.

use inlay_base::{Error, Id, IdVec, OutOfMemory, Result, Sort, Span, Vec};
use inlay_ir::Block;

#[derive(Clone, Copy)]
pub(crate) struct Instruction {
    pub pos: u32,
    pub accesses: Span,
    targets: Span,
    pub stops: bool,
    /// The block that it starts, if any.
    starts: Block,
}

#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub local: u32,
    pub writes: bool,
    /// Whether the local is read again after this, leaving handlers aside.
    pub live_after: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Extent {
    pub instructions: Span,
    /// In `succs`: first the ordinary ones, then the handlers.
    pub succs: Span,
    pub first_handler: u32,
}

/// A successor, with the VM's number for it if it is a handler.
#[derive(Clone, Copy)]
pub(crate) struct Succ {
    pub block: Block,
    pub handler: u32,
}

/// Collects what [`Bytecode::outline`](crate::Bytecode::outline) says of a method. Each call but
/// [`handler`](Self::handler) describes the instruction that was named last.
#[derive(Default)]
pub struct Outline {
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) accesses: Vec<Access>,
    targets: Vec<u32>,
    handlers: Vec<[u32; 3]>,
    pub(crate) locals: u32,
    /// Block 0 has no instructions, and leads to where parsing begins.
    pub(crate) blocks: IdVec<Block, Extent>,
    pub(crate) succs: Vec<Succ>,
    /// Each block that a handler covers, with that handler, as a key to sort.
    covered: Vec<u64>,
    /// How many pairs of accesses share an instruction.
    pairs: usize,
    error: Option<Error>,
    /// The position of an instruction that breaks a rule.
    pub(crate) blamed: Option<u32>,
}

const fn invalid(cause: &'static str) -> Error {
    Error::Invalid { operation: "outline", cause }
}

impl Outline {
    /// Says that the method has at least this many locals, even if it never uses the last ones.
    pub fn locals(&mut self, count: u32) {
        self.locals = self.locals.max(count);
    }

    /// Starts the instruction at `pos`, which is higher than the last. Unless it
    /// [`stops`](Self::stops), it falls through to the next.
    #[inline]
    pub fn instruction(&mut self, pos: u32) {
        if self.instructions.last().is_some_and(|last| last.pos >= pos) {
            (self.error, self.blamed) = (Some(invalid("the positions must increase")), Some(pos));
        }
        let here = |len| Span::new(len, len);
        let (accesses, targets) = (here(self.accesses.len()), here(self.targets.len()));
        let added = self.instructions.push(Instruction {
            pos,
            accesses,
            targets,
            stops: false,
            starts: Block::NONE,
        });
        self.note(added);
    }

    /// It reads `local`. Name reads and writes in the order in which they happen.
    #[inline]
    pub fn reads(&mut self, local: u32) {
        self.access(local, false);
    }

    /// It always writes `local`. One that only may write it must read it too.
    #[inline]
    pub fn writes(&mut self, local: u32) {
        self.access(local, true);
    }

    /// It may go to the instruction at `target`.
    #[inline]
    pub fn branches_to(&mut self, target: u32) {
        let added = self.targets.push(target);
        self.note(added);
        let end = self.targets.len() as u32;
        self.describe(|last| last.targets.end = end);
    }

    /// It never falls through.
    #[inline]
    pub fn stops(&mut self) {
        self.describe(|last| last.stops = true);
    }

    /// The instructions at the positions in `range` may throw to `target`, where the operand stack
    /// holds just the exception. Handlers are numbered from 0, and are tried in that order.
    pub fn handler(&mut self, range: core::ops::Range<u32>, target: u32) {
        let added = self.handlers.push([range.start, range.end, target]);
        self.note(added);
    }

    #[inline]
    fn access(&mut self, local: u32, writes: bool) {
        self.locals(local.saturating_add(1));
        let added = self.accesses.push(Access { local, writes, live_after: false });
        self.note(added);
        let end = self.accesses.len() as u32;
        self.describe(|last| last.accesses.end = end);
        let own = self.instructions.last().map_or(0, |last| last.accesses.len());
        self.pairs = self.pairs.saturating_add(own);
    }

    #[inline]
    fn describe(&mut self, change: impl FnOnce(&mut Instruction)) {
        match self.instructions.last_mut() {
            Some(last) => change(last),
            None => _ = self.error.get_or_insert(invalid("no instruction has been named")),
        }
    }

    #[inline]
    fn note(&mut self, added: Result<(), OutOfMemory>) {
        if added.is_err() {
            self.error = Some(Error::OutOfMemory);
        }
    }

    pub(crate) fn clear(&mut self) {
        self.instructions.clear();
        self.accesses.clear();
        self.targets.clear();
        self.handlers.clear();
        (self.locals, self.pairs, self.error, self.blamed) = (0, 0, None, None);
    }

    /// The work of describing the method, and of looking up each access among its instruction's.
    pub(crate) fn steps(&self) -> usize {
        self.instructions.len() + self.pairs / 16
    }

    /// The first instruction at `pos` or later.
    fn index_from(&self, pos: u32) -> usize {
        self.instructions.partition_point(|instruction| instruction.pos < pos)
    }

    fn index_at(&self, pos: u32) -> Result<usize> {
        let found = self.instructions.binary_search_by_key(&pos, |instruction| instruction.pos);
        found.map_err(|_| invalid("a branch, handler or entry does not lead to an instruction"))
    }

    /// The block that starts at `pos`.
    pub(crate) fn block_at(&self, pos: u32) -> Option<Block> {
        self.instructions[self.index_at(pos).ok()?].starts.some()
    }

    /// Whether the last instruction of `from` may go to `to`.
    pub(crate) fn leads_to(&self, from: Block, to: Block) -> bool {
        let Some(last) = self.instructions[self.blocks[from].instructions.range()].last() else {
            return false;
        };
        let first = self.blocks[to].instructions.start;
        self.targets[last.targets.range()].binary_search(&first).is_ok()
            || !last.stops && first == self.blocks[from].instructions.end
    }

    pub(crate) fn successors(&self, block: Block) -> &[Succ] {
        &self.succs[self.blocks[block].succs.range()]
    }

    pub(crate) fn handlers_of(&self, block: Block) -> Span {
        Span { start: self.blocks[block].first_handler, end: self.blocks[block].succs.end }
    }

    /// Cuts the method into blocks. Parsing begins at `entry`, or else at the first instruction.
    /// `most` bounds the number of edges.
    pub(crate) fn cut(
        &mut self,
        entry: Option<u32>,
        most: impl Fn(usize) -> Result<()>,
    ) -> Result<()> {
        self.error.map_or(Ok(()), Err)?;
        if self.instructions.last().is_none_or(|last| !last.stops) {
            self.blamed = self.instructions.last().map(|last| last.pos);
            return Err(invalid("the last instruction must not fall through"));
        }
        let entry = entry.map_or(Ok(0), |pos| self.index_at(pos))?;
        self.mark_starts(entry)?;

        self.blocks.clear();
        self.blocks.push(Extent::default())?;
        for (index, instruction) in self.instructions.iter_mut().enumerate() {
            if instruction.starts != Block::NONE {
                instruction.starts = self
                    .blocks
                    .add(Extent { instructions: Span::new(index, index), ..Extent::default() })?;
            }
            self.blocks.last_mut().into_iter().for_each(|block| block.instructions.end += 1);
        }
        self.covered.clear();
        for (number, &[start, end, _]) in (0..).zip(&self.handlers) {
            let mut index = self.index_from(start);
            while let Some(first) = self.instructions.get(index).filter(|first| first.pos < end) {
                self.covered.push((first.starts.index() as u64) << 32 | number)?;
                index = self.blocks[first.starts].instructions.end as usize;
            }
            most(self.covered.len())?;
        }
        self.covered.order();
        self.link(entry)
    }

    fn mark_starts(&mut self, entry: usize) -> Result<()> {
        let mark = |outline: &mut Self, index: usize| {
            if let Some(instruction) = outline.instructions.get_mut(index) {
                instruction.starts = Block::new(0);
            }
        };
        mark(self, 0);
        mark(self, entry);
        for index in 0..self.instructions.len() {
            let Instruction { pos, targets, stops, .. } = self.instructions[index];
            if stops || !targets.is_empty() {
                mark(self, index + 1);
            }
            for place in targets.range() {
                let target = self.index_at(self.targets[place]);
                let target = target.inspect_err(|_| self.blamed = Some(pos))?;
                // From here on, a target is the index of its instruction.
                self.targets[place] = target as u32;
                mark(self, target);
            }
            self.targets[targets.range()].order();
        }
        for index in 0..self.handlers.len() {
            let [start, end, target] = self.handlers[index];
            self.handlers[index][2] = self.index_at(target)? as u32;
            for index in
                [self.index_from(start), self.index_from(end), self.handlers[index][2] as usize]
            {
                mark(self, index);
            }
        }
        Ok(())
    }

    fn link(&mut self, entry: usize) -> Result<()> {
        self.succs.clear();
        let to = |index: usize, handler| Succ { block: self.instructions[index].starts, handler };
        let mut covered = self.covered.iter().peekable();
        for block in self.blocks.ids() {
            let (start, instructions) = (self.succs.len(), self.blocks[block].instructions);
            match self.instructions[instructions.range()].last() {
                None => self.succs.push(to(entry, 0))?,
                Some(last) => {
                    self.succs.extend((!last.stops).then(|| to(instructions.end as usize, 0)))?;
                    self.succs.extend(
                        self.targets[last.targets.range()]
                            .iter()
                            .map(|&index| to(index as usize, 0)),
                    )?;
                }
            }
            let first_handler = self.succs.len() as u32;
            while let Some(&key) = covered.next_if(|&&key| key >> 32 == block.index() as u64) {
                self.succs.push(to(self.handlers[key as u32 as usize][2] as usize, key as u32))?;
            }
            self.blocks[block] =
                Extent { instructions, succs: Span::new(start, self.succs.len()), first_handler };
        }
        Ok(())
    }
}
