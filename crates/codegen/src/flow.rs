//! Loops, and estimates of how often each block and edge runs.
//!
//! Only speed depends on these, with one exception: liveness relies on [`BlockFlow::loop_end`].
//! Blocks keep the IR's order, in which an edge that does not go forward closes a loop.

use inlay_base::{Id, IdVec, OutOfMemory, Vec};
use inlay_ir::{Block, Body, Edge, IntCond, Opcode};

/// How often something runs, relative to [`ENTRY`]. Sums saturate.
pub type Freq = u32;

/// The frequency of the entry block.
pub const ENTRY: Freq = 1 << 12;
/// How many times a loop is taken to run, unless the weights of its exits say.
pub const TRIPS: Freq = 8;
/// Keeps a nest of measured loops within range.
const MOST_TRIPS: u32 = 32;
/// A long run of branches would otherwise leave nothing to tell its blocks apart.
const LEAST_WARM: Freq = 16;
const LEAST_LOOP: Freq = 1 << 10;
const MOST: Freq = 1 << 27;
/// Walks up the loop nest stop here, which keeps deep nests linear.
const MAX_NEST: usize = 32;

#[derive(Clone, Copy, Debug, Default)]
pub struct BlockFlow {
    pub freq: Freq,
    /// The head of the innermost loop that it is part of, which may be itself.
    pub head: Block,
    /// The same, apart from a loop that it heads.
    pub outer: Block,
    /// For a head, the last block of a range that holds all its backward edges. These ranges nest.
    pub loop_end: Block,
    /// For a head, whether its range holds another.
    pub has_inner_loop: bool,
    pub cold: bool,
}

/// The warm edges that leave a loop.
#[derive(Clone, Copy, Debug, Default)]
pub struct Exits {
    count: u32,
    /// Their total weight, and the largest total of a branch that has one of them.
    weight: u32,
    tests: u32,
    has_unmeasured: bool,
}

impl Exits {
    fn trips(self) -> Freq {
        if self.has_unmeasured || self.tests == 0 {
            TRIPS
        } else {
            (self.tests / self.weight.max(1)).clamp(1, MOST_TRIPS)
        }
    }

    /// How often the exit with this weight is taken, if the head has frequency `freq`.
    fn share(self, freq: Freq, weight: u32) -> Freq {
        let (part, whole) =
            if self.has_unmeasured { (1, self.count) } else { (weight, self.weight) };
        (u64::from(freq / self.trips()) * u64::from(part.min(whole)) / u64::from(whole.max(1)))
            as Freq
    }
}

#[derive(Default)]
pub struct Flow {
    /// Whether any branch has weights.
    pub is_measured: bool,
    pub blocks: IdVec<Block, BlockFlow>,
    pub edges: IdVec<Edge, Freq>,
    /// For each head, how its loop is left.
    pub exits: IdVec<Block, Exits>,
    open: Vec<Block>,
}

impl Flow {
    /// `calls` says whether a block makes a call.
    pub fn estimate(
        &mut self,
        body: &Body,
        calls: impl Fn(Block) -> bool,
    ) -> Result<(), OutOfMemory> {
        self.blocks.reset(body.blocks.len(), BlockFlow::default())?;
        self.edges.reset(body.edges.len(), 0)?;
        self.is_measured = false;
        if self.find_loops(body) {
            self.nest_ranges()?;
            self.exits.reset(body.blocks.len(), Exits::default())?;
            self.count_exits(body);
        }
        self.blocks[Block::new(0)] =
            BlockFlow { freq: ENTRY, cold: false, ..self.blocks[Block::new(0)] };
        for block in body.blocks.ids() {
            self.spread(body, block, &calls);
        }
        Ok(())
    }

    /// Finds each block's loop, and the blocks that only lead to cold ones. Says if there is a loop.
    fn find_loops(&mut self, body: &Body) -> bool {
        let mut any = false;
        for block in body.blocks.ids().rev() {
            let mut doomed = !body.blocks[block].succs.is_empty();
            for edge in body.edges_out(block) {
                let to = body.edges[edge].to;
                doomed &= self.blocks[to].cold;
                if to <= block {
                    any = true;
                    let end = &mut self.blocks[to].loop_end;
                    *end = end.some().unwrap_or(block);
                    self.join_loop(block, to);
                } else if any {
                    let head = self.nest(self.blocks[to].outer).find(|&head| head <= block);
                    self.join_loop(block, head.unwrap_or_default());
                }
            }
            let gives_up =
                matches!(body.insts[body.terminator(block)].op, Opcode::Trap | Opcode::Deopt);
            let flow = &mut self.blocks[block];
            flow.cold = doomed || gives_up || body.blocks[block].cold;
            flow.head = if flow.loop_end == Block::NONE { flow.outer } else { block };
        }
        any
    }

    /// `head`, then the heads of the loops around it.
    fn nest(&self, head: Block) -> impl Iterator<Item = Block> {
        core::iter::successors(head.some(), |&head| self.blocks[head].outer.some()).take(MAX_NEST)
    }

    /// Merges `head` into the descending chain of heads that `block` can reach.
    fn join_loop(&mut self, mut block: Block, mut head: Block) {
        for _ in 0..MAX_NEST {
            if head == Block::NONE || head == block {
                return;
            }
            let outer = self.blocks[block].outer;
            if outer != Block::NONE && outer >= head {
                block = outer;
            } else {
                self.blocks[block].outer = head;
                (block, head) = (head, outer);
            }
        }
    }

    /// Stretches each loop's range over the ranges that begin inside it.
    fn nest_ranges(&mut self) -> Result<(), OutOfMemory> {
        self.open.clear();
        for block in self.blocks.ids() {
            if self.blocks[block].loop_end != Block::NONE {
                if let Some(&around) = self.open.last() {
                    self.blocks[around].has_inner_loop = true;
                }
                self.open.push(block)?;
            }
            while let Some(&head) = self.open.last()
                && self.blocks[head].loop_end <= block
            {
                self.blocks[head].loop_end = block;
                self.open.pop();
            }
        }
        Ok(())
    }

    /// The outermost loop that an edge leaves.
    fn loop_left(&self, from: Block, to: Block) -> Option<Block> {
        let stays_in = if to <= from { to } else { self.blocks[to].outer };
        self.nest(self.blocks[from].head)
            .take_while(|&head| stays_in == Block::NONE || head > stays_in)
            .last()
    }

    fn count_exits(&mut self, body: &Body) {
        for edge in body.edges.iter() {
            if let Some(head) = self.loop_left(edge.from, edge.to)
                && !ends_in_try(body, edge.from)
            {
                let siblings = body.edges_out(edge.from).map(|edge| body.edges[edge].weight);
                // Adding up a wide switch for each of its exits would take quadratic time.
                let total = siblings.take(MAX_NEST).fold(0, u32::saturating_add);
                let is_warm = !self.blocks[edge.to].cold;
                let exits = &mut self.exits[head];
                exits.count += u32::from(is_warm);
                exits.weight = exits.weight.saturating_add(edge.weight);
                exits.tests = exits.tests.max(total.max(edge.weight));
                exits.has_unmeasured |= is_warm && total == 0 && edge.weight == 0;
            }
        }
    }

    /// Settles a block's frequency, and divides it among its edges. A loop's exits share the
    /// frequency with which it is entered, so the code after it is as hot as the code before.
    fn spread(&mut self, body: &Body, block: Block, calls: impl Fn(Block) -> bool) {
        // A cold loop still wants registers for what it uses, in case it does run.
        let around = self
            .blocks
            .lookup(self.blocks[block].outer)
            .filter(|head| head.cold)
            .map_or(1, |head| head.freq);
        let flow = &mut self.blocks[block];
        flow.cold |= flow.freq == 0;
        flow.freq = match (flow.cold, flow.head == block) {
            (true, true) => (around * TRIPS).min(LEAST_LOOP),
            (true, false) => around,
            (false, true) => {
                flow.freq.saturating_mul(self.exits[block].trips()).clamp(LEAST_LOOP, MOST)
            }
            (false, false) => flow.freq.clamp(LEAST_WARM, MOST),
        };
        let BlockFlow { freq, cold, head, .. } = *flow;
        let edges = body.edges_out(block);
        if cold {
            // An edge that goes round the loop is as frequent as the loop, and warms nothing.
            let goes_round = |&edge: &Edge| body.edges[edge].to == head;
            return edges.filter(goes_round).for_each(|edge| self.edges[edge] = freq);
        }
        if edges.len() == 1 || ends_in_try(body, block) {
            return edges.take(1).for_each(|edge| self.take(body, edge, freq));
        }

        let measured = edges.clone().any(|edge| body.edges[edge].weight != 0);
        self.is_measured |= measured;
        let (mut left, mut total) = (freq, 0);
        for (place, edge) in edges.clone().enumerate() {
            let data = body.edges[edge];
            if self.blocks[data.to].cold || measured && data.weight == 0 {
                continue;
            }
            if let Some(head) = head.some().and_then(|_| self.loop_left(block, data.to)) {
                let (freq, exits) = (self.blocks[head].freq, self.exits[head]);
                let most = if measured { left } else { left / 2 };
                let share = exits.share(freq, data.weight).min(most).max(1);
                left = left.saturating_sub(share);
                self.take(body, edge, share);
            } else {
                let guess = || {
                    guess_weight(
                        body,
                        block,
                        place,
                        body.blocks[data.to].preds.len() == 1 && calls(data.to),
                    )
                };
                let weight = if measured { data.weight.min(MOST) } else { guess() };
                total += u64::from(weight);
                self.edges[edge] = weight | PENDING;
            }
        }
        for edge in edges {
            if self.edges[edge] & PENDING != 0 {
                let share = u64::from(left) * u64::from(self.edges[edge] & !PENDING) / total;
                self.take(body, edge, (share as Freq).max(1));
            }
        }
    }

    fn take(&mut self, body: &Body, edge: Edge, freq: Freq) {
        let data = body.edges[edge];
        self.edges[edge] = freq;
        if data.to > data.from {
            self.blocks[data.to].freq = self.blocks[data.to].freq.saturating_add(freq);
        }
    }
}

/// Whether the block's second edge is a handler's, which is taken never to run.
#[inline]
fn ends_in_try(body: &Body, block: Block) -> bool {
    body.insts[body.terminator(block)].op == Opcode::TryCall
}

/// Marks an edge whose entry is still a weight.
const PENDING: Freq = 1 << 31;

/// Guesses how likely an edge is: equality is rare, and so is a side that only it calls on.
fn guess_weight(body: &Body, block: Block, place: usize, leads_to_call: bool) -> u32 {
    let terminator = &body.insts[body.terminator(block)];
    let condition = &body.insts[terminator.args[0]];
    let unequal_side = match (terminator.op, condition.op, condition.int_cond()) {
        (Opcode::Branch, Opcode::ICmp, IntCond::Eq) => Some(1),
        (Opcode::Branch, Opcode::ICmp, IntCond::Ne) => Some(0),
        _ => None,
    };
    let weight = if unequal_side == Some(place) { 6 } else { 3 };
    if leads_to_call { weight } else { 2 * weight }
}
