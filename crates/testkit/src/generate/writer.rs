//! Writes a function's tables exactly as told, with none of the builder's optimisation.

use inlay_base::{Id, OutOfMemory, Span};
use inlay_ir::{
    Block, BlockData, Body, CallData, EdgeData, Function, Inst, Opcode, Signature, Slot, SlotData,
    SourcePos, Type, Value, edit,
};

/// A block that may not have been started yet.
#[derive(Clone, Copy, Debug)]
pub struct Label(usize);

/// An edge, with its arguments.
#[derive(Clone, Debug)]
pub struct Link {
    pub to: Label,
    pub args: Vec<Value>,
    pub weight: u32,
}

#[derive(Default)]
pub struct Writer {
    pub body: Body,
    labels: Vec<Block>,
    links: Vec<(Block, Link)>,
    /// Whether each value has a use.
    used: Vec<bool>,
}

pub fn grown<T>(result: Result<T, OutOfMemory>) -> T {
    result.expect("a test has enough memory")
}

/// Appends an instruction. Its position is its index, so that a trap leads back to it.
pub fn append(body: &mut Body, inst: Inst) -> Value {
    grown(body.positions.push(SourcePos(body.insts.len() as u32)));
    grown(body.insts.add(inst))
}

impl Writer {
    /// Starts the entry block, and returns the arguments.
    pub fn new(signature: Signature<'_>) -> (Self, Vec<Value>) {
        let mut writer = Self::default();
        writer.body.conv = signature.conv;
        grown(writer.body.params.extend_from_slice(signature.params));
        grown(writer.body.results.extend_from_slice(signature.results));
        let entry = writer.label();
        writer.start(entry, &[], false);
        let args = writer.positional(Opcode::Arg, signature.params);
        (writer, args)
    }

    fn positional(&mut self, op: Opcode, types: &[Type]) -> Vec<Value> {
        types.iter().zip(0..).map(|(&ty, n)| self.push(Inst::new(op, ty, []).with(n))).collect()
    }

    pub fn push(&mut self, inst: Inst) -> Value {
        self.note_uses(&inst.args);
        self.used.push(false);
        append(&mut self.body, inst)
    }

    fn note_uses(&mut self, values: &[Value]) {
        values.iter().filter_map(|value| value.some()).for_each(|v| self.used[v.index()] = true);
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.used[value.index()]
    }

    pub fn list(&mut self, values: &[Value]) -> Span {
        self.note_uses(values);
        pooled(&mut self.body.lists, values)
    }

    pub fn cases(&mut self, cases: &[u32]) -> Span {
        pooled(&mut self.body.cases, cases)
    }

    pub fn slot(&mut self, data: SlotData) -> Slot {
        grown(self.body.slots.add(data))
    }

    /// Appends a call and its results, or ends the block with a tail call. A `try_call` has `links`,
    /// and starts the block of the first.
    pub fn call(
        &mut self,
        inst: Inst,
        call: CallData,
        results: &[Type],
        links: Vec<Link>,
    ) -> Vec<Value> {
        let inst = inst.with(grown(self.body.calls.add(call)).index() as u64);
        let next = links.first().map(|link| link.to);
        if inst.op == Opcode::Call {
            self.push(inst);
        } else {
            self.end(inst, links);
        }
        if let Some(next) = next {
            self.start(next, &[], false);
        }
        self.positional(Opcode::Result, results)
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(Block::NONE);
        Label(self.labels.len() - 1)
    }

    /// Starts a block, and returns its parameters.
    pub fn start(&mut self, label: Label, types: &[Type], cold: bool) -> Vec<Value> {
        // Half of the blocks have their parameters inside their span, and half before it.
        let before = self.body.insts.len();
        let params: Vec<_> =
            types.iter().map(|&ty| self.push(Inst::new(Opcode::Param, ty, []))).collect();
        let start = if label.0.is_multiple_of(2) { before } else { self.body.insts.len() };
        let (insts, listed) = (Span::new(start, start), pooled(&mut self.body.lists, &params));
        let data = BlockData { insts, params: listed, cold, ..BlockData::default() };
        self.labels[label.0] = grown(self.body.blocks.add(data));
        params
    }

    pub fn end(&mut self, terminator: Inst, links: Vec<Link>) {
        self.push(terminator);
        let (block, first) = (Block::new(self.body.blocks.len() - 1), self.links.len());
        for link in links {
            self.note_uses(&link.args);
            self.links.push((block, link));
        }
        self.body.blocks[block].insts.end = self.body.insts.len() as u32;
        self.body.blocks[block].succs = Span::new(first, self.links.len());
    }

    pub fn finish(self) -> Function {
        let Self { mut body, labels, links, .. } = self;
        grown(body.edges.extend(links.iter().map(|&(from, Link { to, weight, .. })| EdgeData {
            from,
            to: labels[to.0],
            position: 0,
            weight,
        })));
        grown(body.link_preds());
        for block in body.blocks.ids() {
            for (position, param) in body.block_params(block).to_vec().into_iter().enumerate() {
                let edges = body.edges_in(block).iter();
                let args: Vec<_> = edges.map(|edge| links[edge.index()].1.args[position]).collect();
                body.insts[param] = body.insts[param].with_span(pooled(&mut body.lists, &args));
            }
        }
        let mut function = Function::default();
        *edit(&mut function) = body;
        function
    }
}

fn pooled<T: Copy>(pool: &mut inlay_base::Vec<T>, items: &[T]) -> Span {
    grown(pool.extend_from_slice(items));
    Span::new(pool.len() - items.len(), pool.len())
}
