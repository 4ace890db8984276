//! A function: flat tables of instructions, blocks and edges.
//!
//! Passes rely on these rules, which the builder keeps and the verifier checks:
//!
//! - Block 0 is the entry, and no edge leads to it. Every other block has a predecessor with a
//!   lower number, so every block is reachable and follows its dominators.
//! - The blocks' instruction spans are in order, do not overlap, and end in a terminator. Floating
//!   instructions (constants, parameters and `nop`) may sit anywhere, except among the arguments
//!   or between a call and its results. The results of a `try_call` start the next block.
//! - A value's definition dominates its uses.

use core::ops::Deref;

use inlay_base::{Id, IdVec, Span, Vec, id};

use crate::{
    AliasClass, CallConv, Inst, Opcode, Shape, Signature, SourcePos, State, StateData, Symbol,
    Type, Value,
};

id! {
    /// A basic block.
    pub struct Block = "b";
}

id! {
    /// A control-flow edge.
    pub struct Edge = "e";
}

id! {
    /// A piece of the stack frame that the function can address.
    pub struct Slot = "slot";
}

id! {
    /// A call site.
    pub struct Call = "call";
}

/// A basic block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlockData {
    /// Its instructions, in [`Body::insts`].
    pub insts: Span,
    /// Its parameters, in [`Body::lists`].
    pub params: Span,
    /// The edges into it, in [`Body::preds`].
    pub preds: Span,
    /// The edges out of it, in [`Body::edges`].
    pub succs: Span,
    /// Whether it is known to run rarely.
    pub cold: bool,
}

/// A control-flow edge. Two edges may join the same blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EdgeData {
    /// The block that it leaves.
    pub from: Block,
    /// The block that it enters.
    pub to: Block,
    /// Its position among the edges into `to`, and so in each parameter's list.
    pub position: u32,
    /// How often it is taken, relative to the other edges out of `from`. All zero means unknown.
    /// If the weights of a loop's exits are counts, they also tell how long it runs.
    pub weight: u32,
}

/// A stack slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotData {
    /// The size in bytes.
    pub size: u32,
    /// The alignment: 1, 2, 4, 8 or 16.
    pub align: u32,
}

impl SlotData {
    /// Checks the alignment.
    pub fn check(&self) -> Result<(), &'static str> {
        match self.align {
            1 | 2 | 4 | 8 | 16 => Ok(()),
            _ => Err("the alignment must be 1, 2, 4, 8 or 16"),
        }
    }
}

/// A call site. The types of its arguments and results give the callee's signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallData {
    /// The callee, unless the instruction has its address as an operand.
    pub callee: Option<Symbol>,
    /// The callee's convention.
    pub conv: CallConv,
    /// The arguments, in [`Body::lists`].
    pub args: Span,
    /// How many `result` instructions follow; 0 for a tail call.
    pub results: u32,
    /// The class of memory that the callee may write, if it writes any that this function reads.
    /// Only a callee that may write any class may change a pin that serves as a base address.
    pub writes: Option<AliasClass>,
}

/// The tables of a [`Function`].
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Body {
    /// The function's convention.
    pub conv: CallConv,
    /// The types of its arguments.
    pub params: Vec<Type>,
    /// The types of its results.
    pub results: Vec<Type>,
    /// Every instruction.
    pub insts: IdVec<Value, Inst>,
    /// The source position of each instruction.
    pub positions: IdVec<Value, SourcePos>,
    /// Every block.
    pub blocks: IdVec<Block, BlockData>,
    /// Every edge, grouped by the block that it leaves.
    pub edges: IdVec<Edge, EdgeData>,
    /// Every edge, grouped by the block that it enters.
    pub preds: Vec<Edge>,
    /// The pool of value lists.
    pub lists: Vec<Value>,
    /// The pool of switch tables. A case is a position among its block's outgoing edges.
    pub cases: Vec<u32>,
    /// Every call site.
    pub calls: IdVec<Call, CallData>,
    /// Every stack slot.
    pub slots: IdVec<Slot, SlotData>,
    /// Every frame state.
    pub states: IdVec<State, StateData>,
}

impl Body {
    /// Empties every table and keeps its capacity.
    pub fn clear(&mut self) {
        self.params.clear();
        self.results.clear();
        self.insts.clear();
        self.positions.clear();
        self.blocks.clear();
        self.edges.clear();
        self.preds.clear();
        self.lists.clear();
        self.cases.clear();
        self.calls.clear();
        self.slots.clear();
        self.states.clear();
    }

    /// The function's signature.
    #[inline]
    pub fn signature(&self) -> Signature<'_> {
        Signature { conv: self.conv, params: &self.params, results: &self.results }
    }

    /// The type of a value.
    #[inline(always)]
    pub fn ty(&self, value: Value) -> Type {
        self.insts[value].ty
    }

    /// The bits of `value`, if it is a constant.
    #[inline(always)]
    pub fn constant(&self, value: Value) -> Option<u64> {
        self.insts.lookup(value).filter(|inst| inst.op == Opcode::Const).map(|inst| inst.imm)
    }

    /// The values of a list.
    #[inline(always)]
    pub fn list(&self, span: Span) -> &[Value] {
        &self.lists[span.range()]
    }

    /// The operands that `inst` keeps in a list.
    #[inline(always)]
    pub fn listed_operands(&self, inst: &Inst) -> &[Value] {
        match inst.op.shape() {
            Shape::Param | Shape::Return => self.list(inst.span()),
            Shape::Call => self.list(self.calls[inst.call()].args),
            _ => &[],
        }
    }

    /// A frame state and those that it is inlined in, innermost first.
    #[inline]
    pub fn frames(&self, state: State) -> impl Iterator<Item = &StateData> {
        self.state_chain(state).map(|state| &self.states[state])
    }

    /// The numbers of the states that [`Self::frames`] yields.
    #[inline]
    pub fn state_chain(&self, state: State) -> impl Iterator<Item = State> {
        core::iter::successors(state.some(), |&state| self.states[state].parent.some())
    }

    /// The values that the `call` or `try_call` instruction yields.
    #[inline]
    pub fn call_results(&self, call: Value) -> Span {
        let first = call.index() + 1;
        Span::new(first, first + self.calls[self.insts[call].call()].results as usize)
    }

    /// The last instruction of a block.
    #[inline(always)]
    pub fn terminator(&self, block: Block) -> Value {
        Value::new(self.blocks[block].insts.end as usize - 1)
    }

    /// The parameters of a block.
    #[inline(always)]
    pub fn block_params(&self, block: Block) -> &[Value] {
        self.list(self.blocks[block].params)
    }

    /// The edges into a block.
    #[inline(always)]
    pub fn edges_in(&self, block: Block) -> &[Edge] {
        &self.preds[self.blocks[block].preds.range()]
    }

    /// The edges out of a block.
    #[inline(always)]
    pub fn edges_out(
        &self,
        block: Block,
    ) -> impl DoubleEndedIterator<Item = Edge> + ExactSizeIterator + Clone + use<> {
        self.blocks[block].succs.ids()
    }

    /// The value that `edge` passes to `param`, a parameter of the block that it enters.
    #[inline(always)]
    pub fn edge_arg(&self, edge: Edge, param: Value) -> Value {
        self.lists[(self.insts[param].span().start + self.edges[edge].position) as usize]
    }

    /// Fills [`Self::preds`], the blocks' `preds` spans and the edges' positions from the edges'
    /// ends. The edges into a block keep their order, so those from earlier blocks come first.
    pub fn link_preds(&mut self) -> Result<(), inlay_base::OutOfMemory> {
        self.preds.reset(self.edges.len(), Edge::NONE)?;
        self.blocks.iter_mut().for_each(|block| block.preds = Span::default());
        for edge in self.edges.iter_mut() {
            let count = &mut self.blocks[edge.to].preds.end;
            edge.position = *count;
            *count += 1;
        }
        let mut start = 0;
        for block in self.blocks.iter_mut() {
            block.preds = Span { start, end: start + block.preds.end };
            start = block.preds.end;
        }
        for id in self.edges.ids() {
            let edge = &self.edges[id];
            self.preds[(self.blocks[edge.to].preds.start + edge.position) as usize] = id;
        }
        Ok(())
    }
}

/// A well-formed function, as the builder or the parser made it, or else an empty one.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Function(Body);

impl Function {
    /// A copy, such as one to keep while the builder goes on to another function.
    pub fn try_clone(&self) -> Result<Self, inlay_base::OutOfMemory> {
        let mut copy = Body { conv: self.conv, ..Body::default() };
        copy.params.extend_from_slice(&self.params)?;
        copy.results.extend_from_slice(&self.results)?;
        copy.insts.extend_from_slice(&self.insts)?;
        copy.positions.extend_from_slice(&self.positions)?;
        copy.blocks.extend_from_slice(&self.blocks)?;
        copy.edges.extend_from_slice(&self.edges)?;
        copy.preds.extend_from_slice(&self.preds)?;
        copy.lists.extend_from_slice(&self.lists)?;
        copy.cases.extend_from_slice(&self.cases)?;
        copy.calls.extend_from_slice(&self.calls)?;
        copy.slots.extend_from_slice(&self.slots)?;
        copy.states.extend_from_slice(&self.states)?;
        Ok(Self(copy))
    }
}

impl Deref for Function {
    type Target = Body;

    #[inline(always)]
    fn deref(&self) -> &Body {
        &self.0
    }
}

/// Opens a function for a pass to write. The pass must leave it well formed or empty.
#[inline(always)]
pub fn edit(function: &mut Function) -> &mut Body {
    &mut function.0
}
