//! The printer. Constants appear as literals where they are used, and the other values are
//! numbered in order, so the text does not depend on where floating instructions sit.

use core::fmt::{self, Display, Formatter};

use inlay_base::{Id, IdVec, OutOfMemory, Vec};

use super::VERSION;
use super::literal::Literal;
use super::syntax::Implied;
use crate::{
    Access, AliasClass, Block, Body, CallConv, Edge, Effect, Function, Inst, Module, Opcode, Shape,
    SourcePos, State, Symbol, Type, Value,
};

/// Prints the text form, with numbered symbols. It fails only if it runs out of memory.
impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Printer::new(self, None, f)?.function(None)
    }
}

/// Prints the text form. It fails only if it runs out of memory.
impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "version {VERSION}")?;
        let mut after_extern = false;
        for symbol in self.symbols() {
            let function = self.function(symbol);
            if function.is_some() || !after_extern {
                writeln!(f)?;
            }
            match function {
                Some(function) => Printer::new(function, Some(self), f)?.function(Some(symbol))?,
                None => writeln!(f, "extern @{}", self.name(symbol).unwrap_or_default())?,
            }
            after_extern = function.is_none();
        }
        Ok(())
    }
}

struct Printer<'p, 'f> {
    body: &'p Body,
    module: Option<&'p Module>,
    /// The name that each value is printed under.
    names: IdVec<Value, Value>,
    /// The name of each state that has been printed, and how many have been.
    states: IdVec<State, State>,
    printed_states: usize,
    f: &'p mut Formatter<'f>,
}

/// Numbers the values in the order of their definitions, unless they `keep` their numbers.
fn number_values(body: &Body, keep: bool) -> Result<IdVec<Value, Value>, OutOfMemory> {
    let mut names = IdVec::default();
    names.extend(body.insts.ids())?;
    if !keep {
        let values = body.blocks.ids().flat_map(|block| {
            let insts = sequence(body, block).filter(|&value| body.insts[value].op.has_value());
            body.block_params(block).iter().copied().chain(insts)
        });
        values.enumerate().for_each(|(number, value)| names[value] = Value::new(number));
    }
    Ok(names)
}

/// The instructions of a block that do not float.
fn sequence(body: &Body, block: Block) -> impl Iterator<Item = Value> {
    body.blocks[block].insts.ids().filter(|&v| body.insts[v].op.effect() != Effect::Floating)
}

impl<'p, 'f> Printer<'p, 'f> {
    fn new(
        body: &'p Body,
        module: Option<&'p Module>,
        f: &'p mut Formatter<'f>,
    ) -> Result<Self, fmt::Error> {
        let names = number_values(body, f.alternate()).or(Err(fmt::Error))?;
        let mut states = IdVec::default();
        states.reset(body.states.len(), State::NONE).or(Err(fmt::Error))?;
        Ok(Self { body, module, names, states, printed_states: 0, f })
    }

    fn put(&mut self, text: &str) -> fmt::Result {
        self.f.write_str(text)
    }

    /// Prints items with commas between them, and `open` and `close` around them unless there
    /// are none.
    fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        items: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T) -> fmt::Result,
    ) -> fmt::Result {
        let mut any = false;
        for item in items {
            self.put(if any { ", " } else { open })?;
            print(self, item)?;
            any = true;
        }
        self.put(if any { close } else { "" })
    }

    fn function(&mut self, name: Option<Symbol>) -> fmt::Result {
        let body = self.body;
        self.put("func")?;
        self.conv(body.conv)?;
        if let Some(name) = name {
            self.put(" ")?;
            self.symbol(name)?;
        }
        self.put("(")?;
        self.list(["", ""], body.insts.ids().take(body.params.len()), Self::def)?;
        self.put(")")?;
        self.list([" -> ", ""], &body.results, |p, ty| p.put(ty.name()))?;
        self.put(" {\n")?;
        for (slot, data) in body.slots.ids().zip(body.slots.iter()) {
            writeln!(self.f, "    {slot} = slot {} align {}", data.size, data.align)?;
        }
        for block in body.blocks.ids() {
            write!(self.f, "{block}")?;
            self.list(["(", ")"], body.block_params(block).iter().copied(), Self::def)?;
            self.put(if body.blocks[block].cold { " cold:\n" } else { ":\n" })?;
            for value in sequence(body, block) {
                if body.insts[value].op.shape() != Shape::Position {
                    self.statement(block, value)?;
                }
            }
        }
        self.put("}\n")
    }

    fn conv(&mut self, conv: CallConv) -> fmt::Result {
        if conv == CallConv::default() { Ok(()) } else { write!(self.f, " {conv}") }
    }

    fn symbol(&mut self, symbol: Symbol) -> fmt::Result {
        match self.module.and_then(|module| module.name(symbol)) {
            Some(name) => write!(self.f, "@{name}"),
            None => write!(self.f, "@{}", symbol.0),
        }
    }

    fn def(&mut self, value: Value) -> fmt::Result {
        write!(self.f, "{}: {}", self.names[value], self.body.ty(value))
    }

    /// Prints a use of `value`. A literal shows its type unless that is `implied`.
    fn operand(&mut self, value: Value, implied: Option<Type>) -> fmt::Result {
        let inst = &self.body.insts[value];
        let literal = Literal { ty: inst.ty, bits: inst.imm };
        match inst.op {
            Opcode::Const if implied == Some(inst.ty) => write!(self.f, "{literal}"),
            Opcode::Const => write!(self.f, "{literal}:{}", inst.ty),
            Opcode::SymbolAddr => self.symbol(inst.symbol()),
            _ if inst.is_rebuilt_object() => write!(self.f, "{}:ref", inst.slot()),
            Opcode::SlotAddr => write!(self.f, "{}", inst.slot()),
            _ => write!(self.f, "{}", self.names[value]),
        }
    }

    /// Prints operand number `position` of `inst`.
    fn arg(&mut self, inst: &Inst, position: usize) -> fmt::Result {
        let implied = match Implied::of(inst.op.shape(), position) {
            Implied::Own => Some(inst.ty),
            Implied::Peer if position == 0 && self.body.constant(inst.args[1]).is_some() => None,
            Implied::Peer => Some(self.body.ty(inst.args[1 - position])),
            Implied::Fixed(ty) => Some(ty),
            Implied::Nowhere => None,
        };
        self.operand(inst.args[position], implied)
    }

    /// Prints a state and its parents, outermost first, unless they have been printed.
    fn state(&mut self, mut state: State) -> fmt::Result {
        let (body, mut inner) = (self.body, Vec::new());
        while self.states.lookup(state) == Some(&State::NONE) {
            inner.push(state).or(Err(fmt::Error))?;
            state = body.states[state].parent;
        }
        while let Some(state) = inner.pop() {
            let (name, data) = (State::new(self.printed_states), &body.states[state]);
            (self.states[state], self.printed_states) = (name, name.index() + 1);
            write!(self.f, "    {name} = state {} {} {}", data.method, data.pos, data.resume)?;
            if let Some(parent) = self.states.lookup(data.parent) {
                write!(self.f, " in {parent}")?;
            }
            let value = |p: &mut Self, value: &Value| match value.some() {
                Some(value) => p.operand(value, None),
                None => p.put("_"),
            };
            let (locals, stack) = body.list(data.values).split_at(data.locals as usize);
            self.put(" [")?;
            self.list(["", ""], locals, value)?;
            self.put("]")?;
            self.list([" [", "]"], stack, value)?;
            self.put("\n")?;
        }
        Ok(())
    }

    fn statement(&mut self, block: Block, value: Value) -> fmt::Result {
        let (body, inst) = (self.body, &self.body.insts[value]);
        inst.state().map_or(Ok(()), |state| self.state(state))?;
        self.put("    ")?;
        if inst.op.shape() == Shape::Call {
            self.list(["", " = "], body.call_results(value).ids(), Self::def)?;
        } else {
            self.list(["", " = "], inst.op.has_value().then_some(value), Self::def)?;
        }
        self.put(inst.op.name())?;
        match inst.op.shape() {
            Shape::Load | Shape::Store => self.access(inst)?,
            Shape::Atomic => self.atomic(inst)?,
            Shape::Call => self.call(block, inst)?,
            Shape::Return => {
                let values = body.list(inst.span()).iter();
                self.list([" ", ""], values, |p, &v| p.operand(v, Some(body.ty(v))))?;
            }
            _ => self.plain(block, inst)?,
        }
        match body.positions[value] {
            SourcePos(0) => self.put("\n"),
            SourcePos(pos) => writeln!(self.f, " at {pos}"),
        }
    }

    fn plain(&mut self, block: Block, inst: &Inst) -> fmt::Result {
        let shape = inst.op.shape();
        match shape {
            Shape::IntCompare => write!(self.f, " {}", inst.int_cond())?,
            Shape::FloatCompare => write!(self.f, " {}", inst.float_cond())?,
            Shape::Overflow => write!(self.f, " {}", inst.overflow())?,
            Shape::GetPinned => write!(self.f, " {}", inst.pin())?,
            Shape::SetPinned => write!(self.f, " {},", inst.pin())?,
            _ => {}
        }
        let present = (0..3).filter(|&position| inst.args[position] != Value::NONE);
        self.list([" ", ""], present, |p, position| p.arg(inst, position))?;
        match shape {
            Shape::Trap => write!(self.f, " {}", inst.trap_code()),
            Shape::TrapIf => write!(self.f, ", {}", inst.trap_code()),
            Shape::Deopt | Shape::DeoptIf => {
                let state = self.states[inst.state().unwrap_or_default()];
                match inst.op {
                    Opcode::Watch => write!(self.f, " {state}"),
                    Opcode::Deopt | Opcode::Anchor => write!(self.f, " {state}, {}", inst.reason()),
                    _ => write!(self.f, ", {state}, {}", inst.reason()),
                }
            }
            Shape::Object => write!(self.f, ", {}", inst.imm),
            Shape::Bare => self.list([" ", ""], self.body.edges_out(block), Self::edge),
            Shape::Branch => self.list([", ", ""], self.body.edges_out(block), Self::edge),
            Shape::Switch => self.table(block, inst),
            _ => Ok(()),
        }
    }

    fn edge(&mut self, edge: Edge) -> fmt::Result {
        let (body, data) = (self.body, &self.body.edges[edge]);
        write!(self.f, "{}", data.to)?;
        self.list(["(", ")"], body.block_params(data.to), |p, &param| {
            p.operand(body.edge_arg(edge, param), Some(body.ty(param)))
        })?;
        if data.weight == 0 { Ok(()) } else { write!(self.f, " weight {}", data.weight) }
    }

    /// Prints each edge of a switch once, so that the text is no larger than the function.
    fn table(&mut self, block: Block, inst: &Inst) -> fmt::Result {
        let (body, edges) = (self.body, self.body.blocks[block].succs);
        let edge = |position: u32| Edge::new((edges.start + position) as usize);
        let mut first_cases = Vec::new();
        first_cases.resize(edges.len(), None).or(Err(fmt::Error))?;
        self.put(", ")?;
        self.edge(edge(0))?;
        self.put(", [")?;
        let cases = body.cases[inst.span().range()].iter().enumerate();
        self.list(["", ""], cases, |p, (case, &position)| {
            match *first_cases[position as usize].get_or_insert(case) {
                _ if position == 0 => p.put("=default"),
                first if first == case => p.edge(edge(position)),
                first => write!(p.f, "={first}"),
            }
        })?;
        self.put("]")
    }

    fn call(&mut self, block: Block, inst: &Inst) -> fmt::Result {
        let (body, call) = (self.body, &self.body.calls[inst.call()]);
        self.conv(call.conv)?;
        self.put(" ")?;
        match call.callee {
            Some(callee) => self.symbol(callee)?,
            None => {
                self.arg(inst, 0)?;
                // The type marks the symbol as a value, and so the call as indirect.
                self.put(if body.insts[inst.args[0]].op == Opcode::SymbolAddr {
                    ":i64"
                } else {
                    ""
                })?;
            }
        }
        self.put("(")?;
        self.list(["", ""], body.list(call.args), |p, &arg| p.operand(arg, None))?;
        self.put(")")?;
        match call.writes {
            Some(AliasClass::ANY) => {}
            Some(AliasClass(class)) => write!(self.f, " writes {class}")?,
            None => self.put(" writes none")?,
        }
        let edges = body.edges_out(block).filter(|_| inst.op == Opcode::TryCall);
        self.list([", ", ""], edges, Self::edge)
    }

    fn atomic(&mut self, inst: &Inst) -> fmt::Result {
        let atomic = inst.atomic();
        if inst.op == Opcode::AtomicRmw {
            write!(self.f, " {}", atomic.rmw)?;
        }
        write!(self.f, " {}", atomic.order)?;
        if inst.op == Opcode::Fence {
            return Ok(());
        }
        self.address(&Inst::new(inst.op, inst.ty, [inst.args[0]]).with(inst.imm))?;
        // A store has no result to show its type.
        let implied = inst.op.has_value().then_some(inst.ty);
        let values = &inst.args[1..inst.op.atomic_operands()];
        self.list([", ", ""], values, |p, &value| p.operand(value, implied))?;
        atomic.trap.map_or(Ok(()), |code| write!(self.f, " trap {code}"))
    }

    /// Prints a width and an address.
    fn address(&mut self, inst: &Inst) -> fmt::Result {
        let mem = inst.mem();
        if mem.access != Access::Full {
            write!(self.f, " {}", mem.access)?;
        }
        self.put(" [")?;
        match mem.pin {
            Some(pin) => self.put(pin.name())?,
            None => self.arg(inst, 0)?,
        }
        if inst.args[1] != Value::NONE {
            self.put(" + ")?;
            self.arg(inst, 1)?;
            if mem.shift != 0 {
                write!(self.f, " * {}", 1 << mem.shift)?;
            }
        }
        if mem.offset != 0 {
            let sign = if mem.offset < 0 { '-' } else { '+' };
            write!(self.f, " {sign} {}", mem.offset.unsigned_abs())?;
        }
        self.put("]")
    }

    fn access(&mut self, inst: &Inst) -> fmt::Result {
        let mem = inst.mem();
        self.address(inst)?;
        if inst.op == Opcode::Store {
            self.put(", ")?;
            self.arg(inst, 2)?;
        }
        match mem.alias {
            AliasClass::ANY => {}
            AliasClass::READ_ONLY => self.put(" readonly")?,
            AliasClass(class) => write!(self.f, " alias {class}")?,
        }
        mem.trap.map_or(Ok(()), |code| write!(self.f, " trap {code}"))
    }
}
