//! What a loop is like as a whole: its size, what it writes, and how long it runs.

use inlay_base::Id;
use inlay_ir::loops::Loop;
use inlay_ir::{AliasClass, Block, Body, CallConv, Edge, Effect, Inst, Opcode, Value};

use crate::passes::Graph;

/// The most instructions in a head that is cloned.
const MOST_IN_HEAD: usize = 24;

/// A set of alias classes, in which those that agree modulo 251 are one.
#[derive(Clone, Copy, Default)]
pub struct Classes {
    bits: [u64; 4],
    has_all: bool,
}

impl Classes {
    fn add(&mut self, class: AliasClass) {
        self.has_all |= class == AliasClass::ANY;
        self.bits[usize::from(class.0 % 251) / 64] |= 1 << (class.0 % 251 % 64);
    }

    /// Whether writing these may change what a load of `class` reads.
    pub fn reach(&self, class: AliasClass) -> bool {
        match class {
            AliasClass::READ_ONLY => false,
            AliasClass::ANY => self.bits != [0; 4],
            AliasClass(class) => {
                self.has_all
                    || self.bits[usize::from(class % 251) / 64] >> (class % 251 % 64) & 1 != 0
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Survey {
    pub id: Loop,
    pub head: Block,
    /// The last block that every trip passes.
    pub last_on_spine: Block,
    /// How many instructions it has, with more for each that has a frame state.
    pub size: usize,
    pub writes: Classes,
    /// Whether objects can move during a trip.
    pub has_safepoint: bool,
    /// Whether it has a call that is not cold.
    pub calls: bool,
    /// How many trips it makes on average, if its exits have weights.
    pub trips: Option<u32>,
    pub anchor: Option<Inst>,
    /// Whether it has weights or an anchor, as it would in a VM that compiles only what is hot.
    pub is_hot: bool,
    /// Whether its head is a short test, with no effect, that could come last instead.
    pub can_rotate: bool,
}

impl Survey {
    pub fn of(body: &Body, graph: &Graph, id: Loop) -> Self {
        let (head, blocks) = (graph.loops.all[id].head, graph.loops.own_blocks(id));
        let insts = |block: Block| {
            let all = (**body.insts)[body.blocks[block].insts.range()].iter();
            all.filter(|inst| inst.op.effect() != Effect::Floating)
        };
        let (writes, trips, (size, has_safepoint, calls, can_rotate, is_hot)) = Default::default();
        let anchor = insts(head).next().filter(|inst| inst.op == Opcode::Anchor).copied();
        let last_on_spine = Block::NONE;
        let mut it = Self {
            id,
            head,
            last_on_spine,
            size,
            writes,
            has_safepoint,
            calls,
            trips,
            anchor,
            is_hot,
            can_rotate,
        };

        let (mut most_tests, mut exits) = (0, 0);
        for &block in blocks {
            insts(block).for_each(|inst| it.add(body, block, inst));
            if let Some(stay) = it.staying_edge(body, graph, block) {
                let [stays, leaves] =
                    [stay, other_edge(body, stay)].map(|it| u64::from(body.edges[it].weight));
                (most_tests, exits) = (most_tests.max(stays + leaves), exits + leaves);
            }
        }
        it.trips = (most_tests > 0).then(|| (most_tests / exits.max(1)).min(1 << 20) as u32);

        it.is_hot = it.trips.is_some() || anchor.is_some();

        let mut has_test_last = true;
        for latch in it.back_edges(body).map(|edge| body.edges[edge].from) {
            let mut last = it.last_on_spine.some().unwrap_or(latch);
            while !graph.dominates(last, latch) {
                last = graph.dominators.immediate(last).unwrap_or(head);
            }
            it.last_on_spine = last;
            // A block that only jumps back is as good as an edge.
            let tester = match body.edges_in(latch) {
                &[edge] if insts(latch).count() == 1 && body.blocks[latch].succs.len() == 1 => {
                    body.edges[edge].from
                }
                _ => latch,
            };
            has_test_last &= it.staying_edge(body, graph, tester).is_some();
        }
        it.can_rotate = !has_test_last
            && it.staying_edge(body, graph, head).is_some_and(|edge| body.edges[edge].to != head)
            && insts(head).count() <= MOST_IN_HEAD
            && insts(head)
                .all(|inst| inst.op.effect() != Effect::Writes && inst.op != Opcode::Allocating);
        it
    }

    fn add(&mut self, body: &Body, block: Block, inst: &Inst) {
        self.size += if inst.state().is_some() { 3 } else { 1 };
        match inst.op {
            Opcode::Store => self.writes.add(inst.mem().alias),
            Opcode::Call | Opcode::TryCall => {
                let call = &body.calls[inst.call()];
                call.writes.into_iter().for_each(|class| self.writes.add(class));
                self.has_safepoint |= call.conv != CallConv::C;
                self.calls |= !body.blocks[block].cold;
                self.size += 4;
            }
            Opcode::Switch => self.size += inst.span().len(),
            op if op.effect() == Effect::Writes => self.writes.add(AliasClass::ANY),
            _ => {}
        }
    }

    pub fn back_edges<'a>(&self, body: &'a Body) -> impl Iterator<Item = Edge> + use<'a> {
        let head = self.head;
        body.edges_in(head).iter().copied().filter(move |&edge| body.edges[edge].from >= head)
    }

    /// If `block` ends in a branch out of the loop, the edge that stays in it.
    pub fn staying_edge(&self, body: &Body, graph: &Graph, block: Block) -> Option<Edge> {
        let stays = |&edge: &Edge| graph.loops.of[body.edges[edge].to] == self.id;
        let is_branch = body.insts[body.terminator(block)].op == Opcode::Branch;
        let stay = is_branch.then(|| body.edges_out(block).find(stays))??;
        (!stays(&other_edge(body, stay))).then_some(stay)
    }

    /// The constant that every trip adds to a parameter of the head.
    pub fn stride_of(&self, body: &Body, param: Value) -> Option<i64> {
        const MOST_STEPS: usize = 8;
        let stride_on = |edge| {
            let (mut value, mut stride) = (body.edge_arg(edge, param), 0_u64);
            for _ in 0..MOST_STEPS {
                let inst = &body.insts[value];
                match inst.op {
                    _ if value == param => return Some(body.ty(param).signed(stride)),
                    Opcode::Add => stride = stride.wrapping_add(body.constant(inst.args[1])?),
                    Opcode::RefCast if !self.has_safepoint => {}
                    _ => break,
                }
                value = inst.args[0];
            }
            None
        };
        let mut strides = self.back_edges(body).map(stride_on);
        let first = strides.next()??;
        strides.all(|other| other == Some(first)).then_some(first)
    }
}

/// The second edge of a branch, given one.
fn other_edge(body: &Body, edge: Edge) -> Edge {
    let first = body.blocks[body.edges[edge].from].succs.start as usize;
    Edge::new(if edge.index() == first { first + 1 } else { first })
}
