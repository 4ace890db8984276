//! Resolves the names and infers the types of one statement.

use inlay_base::{Error, Id, Span};

use super::error::{Fault, Located, Parsed, ensure};
use super::lex::Kind;
use super::literal::Literal;
use super::lower::Lowering;
use super::syntax::{Header, Implied, Meaning, Operand, Statement};
use crate::{
    Body, CallConv, CallData, Inst, Mem, Module, Opcode, Pin, Shape, SourcePos, State, StateData,
    Symbol, Type, Value,
};

/// The symbols that a function can name.
#[derive(Clone, Copy)]
pub(super) struct Scope<'s, 'a> {
    /// If there is none, symbols are numbers.
    pub module: Option<&'s Module>,
    /// The header of each symbol that is a function.
    pub headers: &'s [Option<Header<'a>>],
}

impl<'a> Scope<'_, 'a> {
    fn symbol(&self, text: &'a str) -> Parsed<'a, Symbol> {
        let name = &text[1..];
        match self.module {
            Some(module) => module.lookup(name).ok_or("unknown symbol: declare it with `extern`"),
            None => name.parse().map(Symbol).or(Err("a lone function's symbols are numbers")),
        }
        .at(text)
    }
}

impl<'a> Lowering<'_, 'a> {
    /// The value of an operand; none for a literal whose type is neither written nor `implied`.
    fn try_operand(&mut self, id: Value, implied: Option<Type>) -> Parsed<'a, Option<Value>> {
        let Operand { token, ty } = self.syntax.operands[id];
        let at = token.text;
        let address = |op, imm| Inst::new(op, Type::I64, []).with(imm);
        let value = match (token.kind, self.syntax.names.get(&at)) {
            (_, Some(&Meaning::Def(def))) => {
                let value = self.tables.values[def].some();
                value.ok_or("this value's definition does not dominate its use").at(at)?
            }
            (_, Some(&Meaning::Slot(slot))) => {
                let address = address(Opcode::SlotAddr, slot.index() as u64);
                let ty = ty.filter(|&ty| ty == Type::Ref).unwrap_or(Type::I64);
                self.constant(Inst { ty, ..address }, at)?
            }
            (_, Some(Meaning::State(_))) => return Err(Fault::new(at, "a state is not a value")),
            (Kind::Symbol, _) => {
                self.constant(address(Opcode::SymbolAddr, self.scope.symbol(at)?.0.into()), at)?
            }
            (Kind::Word, _) if !matches!(at, "nan" | "inf") => {
                return Err(Fault::new(at, "unknown value"));
            }
            _ => {
                let Some(ty) = ty.or(implied) else { return Ok(None) };
                self.constant(Inst::constant(ty, Literal::parse(ty, at).at(at)?.bits), at)?
            }
        };
        ensure(ty.is_none_or(|ty| ty == self.body.ty(value)), at, "the value has another type")?;
        Ok(Some(value))
    }

    fn operand(&mut self, id: Value, implied: Option<Type>) -> Parsed<'a, Value> {
        let value = self.try_operand(id, implied)?;
        let at = self.syntax.operands[id].token.text;
        value.ok_or("this literal needs a type, as in `1:i64`").at(at)
    }

    /// The value of an operand that must have the type `expected`, if there is one.
    pub fn operand_of_type(
        &mut self,
        id: Value,
        expected: Option<Type>,
        cause: &'static str,
    ) -> Parsed<'a, Value> {
        let value = self.operand(id, expected)?;
        let at = self.syntax.operands[id].token.text;
        ensure(expected.is_none_or(|ty| ty == self.body.ty(value)), at, cause)?;
        Ok(value)
    }

    fn constant(&mut self, inst: Inst, at: &'a str) -> Parsed<'a, Value> {
        let key = (inst.op, inst.ty, inst.imm);
        if let Some(&value) = self.tables.constants.get(&key) {
            return Ok(value);
        }
        let value = self.push(inst, SourcePos::default(), at)?;
        self.tables.constants.insert(key, value).at(at)?;
        Ok(value)
    }

    /// Gives a name to the constant that is the statement's operand.
    pub fn named_constant(&mut self, statement: &Statement<'a>) -> Parsed<'a> {
        let (def, id) = (statement.defs.start as usize, statement.inst.args[0]);
        let at = self.syntax.operands[id].token.text;
        let cause = match statement.inst.op {
            Opcode::SymbolAddr => "expected a symbol, whose address is an i64",
            Opcode::SlotAddr => "expected a slot, whose address is an i64",
            _ => "expected a literal of the constant's type",
        };
        ensure(!matches!(self.syntax.names.get(&at), Some(Meaning::Def(_))), at, cause)?;
        let value = self.operand_of_type(id, self.syntax.defs[def].ty, cause)?;
        ensure(self.body.insts[value].op == statement.inst.op, at, cause)?;
        self.tables.values[def] = value;
        Ok(())
    }

    pub fn statement(&mut self, statement: &Statement<'a>) -> Parsed<'a> {
        let Statement { at, mut inst, .. } = *statement;
        match inst.op.shape() {
            Shape::Const | Shape::Symbol | Shape::Slot => return Ok(()),
            Shape::Call => return self.call(statement),
            Shape::Return => {
                let cause = "the values must match the function's results";
                ensure(statement.list.len() == self.body.results.len(), at, cause)?;
                inst =
                    inst.with_span(self.list(statement, |body, i| Some(body.results[i]), cause)?);
            }
            Shape::Switch => {
                let first = self.body.cases.len();
                self.body
                    .cases
                    .extend_from_slice(&self.syntax.cases[inst.span().range()])
                    .at(at)?;
                inst = inst.with_span(Span::new(first, self.body.cases.len()));
            }
            Shape::Deopt | Shape::DeoptIf => {
                let state = self.state(inst.state().unwrap_or_default(), at)?;
                inst = inst.with_exit(state, inst.reason());
            }
            Shape::Load | Shape::Store => {
                let Operand { token, ty } = self.syntax.operands[inst.args[0]];
                let free = ty.is_none() && self.syntax.names.get(&token.text).is_none();
                if let pin @ Some(_) = Pin::from_name(token.text).filter(|_| free) {
                    inst.args[0] = Value::NONE;
                    inst.imm = Mem { pin, ..inst.mem() }.to_bits();
                }
            }
            _ => {}
        }
        let def = statement.defs.range().next();
        let inst = self.typed(inst, def.and_then(|def| self.syntax.defs[def].ty), at)?;
        let value = self.push(inst, statement.pos, at)?;
        if let Some(def) = def {
            self.tables.values[def] = value;
        }
        Ok(())
    }

    /// Lowers a written state and its parents at their first use, when their values are known.
    fn state(&mut self, written: State, at: &'a str) -> Parsed<'a, State> {
        let (syntax, mut outer) = (self.syntax, written);
        while self.tables.states.lookup(outer) == Some(&State::NONE) {
            self.tables.inner_states.push(outer).at(at)?;
            outer = syntax.states[outer].parent;
        }
        let mut parent = self.tables.states.lookup(outer).copied().unwrap_or_default();
        while let Some(state) = self.tables.inner_states.pop() {
            let (data, first) = (syntax.states[state], self.body.lists.len());
            for id in data.values.ids() {
                let dead =
                    syntax.operands[id].token.text == "_" && syntax.names.get(&"_").is_none();
                let value = if dead { Value::NONE } else { self.operand(id, None)? };
                self.body.lists.push(value).at(at)?;
            }
            let values = Span::new(first, self.body.lists.len());
            parent = self.body.states.add(StateData { parent, values, ..data }).at(at)?;
            self.tables.states[state] = parent;
        }
        Ok(parent)
    }

    /// Resolves the operands of `inst` and sets its type, which is `written` if that is present.
    fn typed(&mut self, mut inst: Inst, written: Option<Type>, at: &'a str) -> Parsed<'a, Inst> {
        let shape = inst.op.shape();
        let mut known = [None; 3];
        for (ty, arg) in known.iter_mut().zip(inst.args).filter(|(_, arg)| *arg != Value::NONE) {
            *ty = self.try_operand(arg, None)?.map(|value| self.body.ty(value));
        }
        let own = written.or(match shape {
            Shape::IntUnary | Shape::FloatUnary | Shape::Shift | Shape::Confine => known[0],
            Shape::IntBinary | Shape::FloatBinary => known[0].or(known[1]),
            Shape::Atomic if inst.op == Opcode::Fence => Some(Type::I32),
            Shape::Select | Shape::Atomic => known[1].or(known[2]),
            Shape::Convert => known[0].and_then(|from| only_result(inst.op, from)),
            Shape::Store => known[2],
            Shape::Load => None,
            Shape::GetPinned => Some(Type::I64),
            Shape::Object => Some(Type::Ref),
            _ => Some(Type::I32),
        });
        let mut types = [None; 3];
        for (position, arg) in inst.args.iter_mut().enumerate() {
            let implied = match Implied::of(shape, position) {
                Implied::Own => own,
                Implied::Peer => known[0].or(known[1]),
                Implied::Fixed(ty) => Some(ty),
                Implied::Nowhere => None,
            };
            if *arg != Value::NONE {
                *arg = self.operand(*arg, implied)?;
                types[position] = Some(self.body.ty(*arg));
            }
        }
        inst.ty = own.ok_or(NEEDS_TYPE).at(at)?;
        // The verifier checks this too, but only after a wrong type has misled later inference.
        let invalid = |cause| Error::Invalid { operation: inst.op.name(), cause };
        inst.check_types(types).map_err(invalid).at(at)?;
        Ok(inst)
    }

    /// Appends the statement's listed operands to the pool.
    fn list(
        &mut self,
        statement: &Statement<'a>,
        expected: impl Fn(&Body, usize) -> Option<Type>,
        cause: &'static str,
    ) -> Parsed<'a, Span> {
        let first = self.body.lists.len();
        for (position, id) in statement.list.ids().enumerate() {
            let value = self.operand_of_type(id, expected(self.body, position), cause)?;
            self.body.lists.push(value).at(statement.at)?;
        }
        Ok(Span::new(first, self.body.lists.len()))
    }

    fn call(&mut self, statement: &Statement<'a>) -> Parsed<'a> {
        let Statement { at, mut inst, defs, writes, .. } = *statement;
        let tail = inst.op == Opcode::TailCall;
        let Operand { token, ty } = self.syntax.operands[inst.args[0]];
        let direct = token.kind == Kind::Symbol && ty.is_none();
        let callee = direct.then(|| self.scope.symbol(token.text)).transpose()?;
        inst.args[0] =
            if direct { Value::NONE } else { self.operand(inst.args[0], Some(Type::I64))? };

        let header = callee.and_then(|symbol| self.scope.headers.get(symbol.0 as usize)?.as_ref());
        let usual = if inst.op == Opcode::Call { CallConv::C } else { CallConv::Fast };
        let conv = statement.conv.or(header.map(|header| header.conv)).unwrap_or(usual);
        if let Some(header) = header {
            let check = |holds, cause| ensure(holds, token.text, cause);
            check(conv == header.conv, "the callee has another convention")?;
            check(statement.list.len() == header.params.len(), "wrong number of arguments")?;
            if tail {
                check(header.results == self.body.results, "the callee has other results")?;
            } else {
                check(defs.len() == header.results.len(), "each result needs one name")?;
            }
        }
        let cause = "the argument's type differs from the callee's parameter";
        let args = self.list(statement, |_, i| header.map(|header| header.params[i]), cause)?;
        let call = CallData { callee, conv, args, results: defs.len() as u32, writes };
        inst.imm = self.body.calls.add(call).at(at)?.index() as u64;
        self.push(inst, statement.pos, at)?;

        for (position, index) in defs.range().enumerate() {
            let (def, expected) = (self.syntax.defs[index], header.map(|h| h.results[position]));
            let ty = def.ty.or(expected).ok_or(NEEDS_TYPE).at(def.name)?;
            let cause = "the result's type differs from the callee's";
            ensure(expected.is_none_or(|expected| expected == ty), def.name, cause)?;
            self.define(index, Inst::new(Opcode::Result, ty, []).with(position as u64))?;
        }
        Ok(())
    }
}

const NEEDS_TYPE: &str = "the result needs a type, as in `x: i64 = ...`";

/// The type that a conversion from `from` yields, unless it has a choice. If it has none, any type
/// serves to get the typing error.
fn only_result(op: Opcode, from: Type) -> Option<Type> {
    let mut choices = Type::ALL.iter().copied().filter(|&to| op.converts(from, to));
    let first = choices.next().unwrap_or(from);
    choices.next().is_none().then_some(first)
}
