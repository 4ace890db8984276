//! The grammar of a function's body.

use inlay_base::{Id, Limit, Limits, Map, Span};

use super::error::{Fault, Located, Parsed, ensure};
use super::lex::{Kind, Lexer};
use super::syntax::{Def, Header, Meaning, Operand, Section, Statement, Syntax, Target, parameter};
use crate::{
    Access, AliasClass, Block, Effect, FloatCond, Inst, IntCond, Mem, Opcode, Overflow, Pin,
    Reason, Resume, Shape, SlotData, SourcePos, State, StateData, TrapCode, Type, Value,
};

impl<'a> Syntax<'a> {
    /// Replaces the contents with the body that follows `header`.
    pub fn read(&mut self, header: &Header<'a>, limits: &Limits) -> Parsed<'a> {
        // Clearing a map costs its capacity, which one huge function would make all others pay.
        (self.names, self.labels) = (Map::default(), Map::default());
        self.sections.clear();
        self.statements.clear();
        self.operands.clear();
        self.defs.clear();
        self.targets.clear();
        self.cases.clear();
        self.slots.clear();
        self.states.clear();

        let mut reader = Reader { syntax: self, limits, listed: 0, frame_bytes: 0, open: false };
        for (&name, &ty) in header.names.iter().zip(&header.params) {
            reader.define(name, Some(ty))?;
        }
        let mut lexer = header.body;
        while lexer.peek().text != "}" {
            if lexer.at_label() {
                reader.label(&mut lexer)?;
            } else {
                reader.statement(&mut lexer)?;
            }
            lexer.end_line()?;
        }
        reader.check_closed(lexer.peek().text)?;
        ensure(!self.sections.is_empty(), lexer.peek().text, "a function needs a block")?;
        for target in self.targets.iter_mut() {
            target.to = *self.labels.get(&target.label).ok_or("unknown block").at(target.label)?;
            ensure(target.to.index() != 0, target.label, "no edge may lead to the entry block")?;
        }
        Ok(())
    }
}

struct Reader<'r, 'a> {
    syntax: &'r mut Syntax<'a>,
    limits: &'r Limits,
    /// The entries of lists so far.
    listed: usize,
    frame_bytes: usize,
    /// Whether the last block still lacks its terminator.
    open: bool,
}

impl<'a> Reader<'_, 'a> {
    fn check_closed(&self, at: &'a str) -> Parsed<'a> {
        ensure(!self.open, at, "the block above must end in a terminator, such as jump or return")
    }

    fn bind(&mut self, name: &'a str, meaning: Meaning) -> Parsed<'a> {
        let earlier = self.syntax.names.insert(name, meaning).at(name)?;
        ensure(earlier.is_none(), name, "this name is already defined")
    }

    fn define(&mut self, name: &'a str, ty: Option<Type>) -> Parsed<'a> {
        self.limits.check(Limit::Instructions, self.syntax.defs.len() + 1).at(name)?;
        self.bind(name, Meaning::Def(self.syntax.defs.len()))?;
        self.syntax.defs.push(Def { name, ty }).at(name)
    }

    fn label(&mut self, lexer: &mut Lexer<'a>) -> Parsed<'a> {
        let at = lexer.take(Kind::Word, "expected the name of a block")?;
        self.check_closed(at)?;
        let earlier = self.syntax.labels.insert(at, self.syntax.sections.next_id()).at(at)?;
        ensure(earlier.is_none(), at, "this block is already defined")?;
        let first = self.syntax.defs.len();
        if lexer.eat("(") {
            lexer.list(")", |lexer| {
                let (name, ty) = parameter(lexer)?;
                let entry = self.syntax.sections.is_empty();
                ensure(!entry, name, "the entry block cannot have parameters")?;
                self.define(name, Some(ty))
            })?;
        }
        let (params, cold) = (Span::new(first, self.syntax.defs.len()), lexer.eat("cold"));
        lexer.expect(":", "expected `:`")?;
        self.start_block(Section { at, params, cold, ..Section::default() })
    }

    fn start_block(&mut self, mut section: Section<'a>) -> Parsed<'a> {
        self.limits.check(Limit::Blocks, self.syntax.sections.len() + 1).at(section.at)?;
        section.statements.start = self.syntax.statements.len() as u32;
        section.targets.start = self.syntax.targets.len() as u32;
        self.open = true;
        self.syntax.sections.push(section).at(section.at)
    }

    fn statement(&mut self, lexer: &mut Lexer<'a>) -> Parsed<'a> {
        let first = self.syntax.defs.len();
        if matches!(lexer.peek_second().text, "=" | "," | ":") {
            lexer.separated(|lexer| {
                let name = lexer.take(Kind::Word, "expected the name of a value")?;
                ensure(lexer.peek().text != ":" || !is_opcode(lexer), name, OWN_LINE)?;
                self.define(name, lexer.annotation()?)
            })?;
            lexer.expect("=", "expected `=`")?;
        }
        let (at, defs) = (lexer.peek().text, Span::new(first, self.syntax.defs.len()));
        if lexer.eat("slot") {
            return self.slot(lexer, at, defs);
        }
        if lexer.eat("state") {
            return self.state(lexer, at, defs);
        }
        let op = lexer.named(Opcode::from_name, "expected an instruction")?;
        match (op, op.has_value()) {
            (Opcode::Param | Opcode::Arg | Opcode::Result | Opcode::Nop, _) => {
                return Err(Fault::new(at, "this instruction is implicit in the text form"));
            }
            (Opcode::Call | Opcode::TryCall, _) => {}
            (_, true) => {
                ensure(defs.len() == 1, at, "this instruction needs one name on its left")?
            }
            (_, false) => ensure(defs.is_empty(), at, "this instruction yields no value")?,
        }
        if self.syntax.sections.is_empty() {
            self.start_block(Section { at, ..Section::default() })?;
        }
        ensure(self.open, at, "expected a label, because the block above has ended")?;

        let (inst, list) = (Inst::new(op, Type::I32, []), Span::default());
        let writes = Some(AliasClass::ANY);
        let mut statement =
            Statement { at, inst, defs, list, conv: None, writes, pos: SourcePos(0) };
        self.immediate_and_operands(lexer, &mut statement)?;
        if lexer.eat("at") {
            statement.pos = SourcePos(lexer.number("expected a position from 0 to 4294967295")?);
        }
        self.limits.check(Limit::Instructions, self.syntax.statements.len() + 1).at(at)?;
        self.syntax.statements.push(statement).at(at)?;
        if op.effect() == Effect::Ends
            && let Some(section) = self.syntax.sections.last_mut()
        {
            section.statements.end = self.syntax.statements.len() as u32;
            section.targets.end = self.syntax.targets.len() as u32;
            self.open = false;
        }
        Ok(())
    }

    /// Reads `SIZE [align N]`, and makes the name on the left a slot's.
    fn slot(&mut self, lexer: &mut Lexer<'a>, at: &'a str, defs: Span) -> Parsed<'a> {
        let name = self
            .take_name(defs)
            .ok_or("a slot needs one name, without a type, on its left")
            .at(at)?;
        let size = lexer.number("expected the slot's size in bytes")?;
        let align = if lexer.eat("align") { lexer.number("expected an alignment")? } else { 8 };
        let data = SlotData { size, align };
        data.check().at(at)?;
        self.frame_bytes = self.frame_bytes.saturating_add(size as usize);
        self.limits.check(Limit::FrameBytes, self.frame_bytes).at(at)?;
        let slot = self.syntax.slots.add(data).at(at)?;
        self.syntax.names.insert(name, Meaning::Slot(slot)).map(drop).at(at)
    }

    /// The one plain name on the left, which turns out not to be a value's.
    fn take_name(&mut self, defs: Span) -> Option<&'a str> {
        let [Def { ty: None, .. }] = self.syntax.defs[defs.range()] else { return None };
        self.syntax.defs.pop().map(|def| def.name)
    }

    /// Reads `METHOD POSITION RESUME [in PARENT] [LOCALS] [STACK]`, and gives it the name on the left.
    fn state(&mut self, lexer: &mut Lexer<'a>, at: &'a str, defs: Span) -> Parsed<'a> {
        let name = self
            .take_name(defs)
            .ok_or("a state needs one name, without a type, on its left")
            .at(at)?;
        let method = lexer.number("expected the number of a method")?;
        let pos = lexer.number("expected a position in the method")?;
        let resume =
            lexer.named(Resume::from_name, "expected execute, after_call, in_call or throw")?;
        let parent = if lexer.eat("in") { self.state_name(lexer)? } else { State::NONE };
        lexer.expect("[", "expected `[` and the locals")?;
        let locals = self.operands_until("]", lexer)?;
        let stack = if lexer.eat("[") { self.operands_until("]", lexer)? } else { locals };
        let (values, locals) = (Span { end: stack.end, ..locals }, locals.len() as u32);
        self.limits.check(Limit::Instructions, self.syntax.states.len() + 1).at(at)?;
        let data = StateData { parent, method, pos, resume, values, locals };
        let state = self.syntax.states.add(data).at(at)?;
        self.syntax.names.insert(name, Meaning::State(state)).map(drop).at(at)
    }

    fn state_name(&self, lexer: &mut Lexer<'a>) -> Parsed<'a, State> {
        let name = lexer.advance();
        match self.syntax.names.get(&name) {
            Some(&Meaning::State(state)) => Ok(state),
            _ => Err(Fault::new(name, "expected the name of a state from an earlier line")),
        }
    }

    fn immediate_and_operands(
        &mut self,
        lexer: &mut Lexer<'a>,
        statement: &mut Statement<'a>,
    ) -> Parsed<'a> {
        use Shape as S;
        let inst = &mut statement.inst;
        let shape = inst.op.shape();
        let predicate = "expected one of this instruction's predicates";
        inst.imm = match shape {
            S::IntCompare => lexer.named(IntCond::from_name, predicate)? as u64,
            S::FloatCompare => lexer.named(FloatCond::from_name, predicate)? as u64,
            S::Overflow => lexer.named(Overflow::from_name, predicate)? as u64,
            S::GetPinned | S::SetPinned => {
                lexer.named(Pin::from_name, "expected pin0, pin1, pin2 or pin3")? as u64
            }
            S::Load | S::Store => return self.access(lexer, inst),
            S::Call => return self.call(lexer, statement),
            _ => 0,
        };
        let count = match shape {
            S::GetPinned | S::Bare | S::Return | S::Trap | S::Deopt => 0,
            S::IntBinary | S::Shift | S::FloatBinary => 2,
            S::IntCompare | S::FloatCompare | S::Overflow => 2,
            S::Select => 3,
            _ => 1,
        };
        for (position, arg) in inst.args[..count].iter_mut().enumerate() {
            if position > 0 || shape == S::SetPinned {
                comma(lexer)?;
            }
            *arg = self.operand(lexer)?;
        }
        if matches!(shape, S::TrapIf | S::DeoptIf | S::Branch | S::Switch) {
            comma(lexer)?;
        }
        match shape {
            S::Trap | S::TrapIf => inst.imm = trap_code(lexer)?.to_byte().into(),
            S::Bare => self.target(lexer)?,
            S::Branch => self.two_targets(lexer)?,
            S::Deopt | S::DeoptIf => {
                let (state, mut reason) = (self.state_name(lexer)?, Reason::INVALIDATED);
                if inst.op != Opcode::Watch {
                    comma(lexer)?;
                    reason = lexer.named(
                        Reason::from_name,
                        "expected a reason, such as unreached or user0",
                    )?;
                }
                *inst = inst.with_exit(state, reason);
            }
            S::Switch => *inst = inst.with_span(self.table(lexer)?),
            S::Return => {
                let first = self.syntax.operands.len();
                let position =
                    lexer.peek().text == "at" && lexer.peek_second().kind == Kind::Number;
                if !position && !lexer.at_line_end() {
                    lexer.separated(|lexer| self.listed_operand(lexer))?;
                }
                statement.list = Span::new(first, self.syntax.operands.len());
            }
            _ => {}
        }
        Ok(())
    }

    fn operand(&mut self, lexer: &mut Lexer<'a>) -> Parsed<'a, Value> {
        let token = lexer.peek();
        let valid = matches!(token.kind, Kind::Word | Kind::Number | Kind::Symbol);
        ensure(valid, lexer.advance(), "expected a value")?;
        self.syntax.operands.add(Operand { token, ty: lexer.annotation()? }).at(token.text)
    }

    fn count_listed(&mut self, lexer: &Lexer<'a>) -> Parsed<'a> {
        self.listed += 1;
        self.limits.check(Limit::Operands, self.listed).at(lexer.peek().text)
    }

    fn listed_operand(&mut self, lexer: &mut Lexer<'a>) -> Parsed<'a> {
        self.count_listed(lexer)?;
        self.operand(lexer).map(drop)
    }

    /// Reads a list whose opening bracket has been passed.
    fn operands_until(&mut self, close: &str, lexer: &mut Lexer<'a>) -> Parsed<'a, Span> {
        let first = self.syntax.operands.len();
        lexer.list(close, |lexer| self.listed_operand(lexer))?;
        Ok(Span::new(first, self.syntax.operands.len()))
    }

    fn call(&mut self, lexer: &mut Lexer<'a>, statement: &mut Statement<'a>) -> Parsed<'a> {
        if lexer.peek_second().text != "(" {
            statement.conv = lexer.eat_conv();
        }
        statement.inst.args[0] = self.operand(lexer)?;
        lexer.expect("(", "expected `(`")?;
        statement.list = self.operands_until(")", lexer)?;
        if lexer.eat("writes") {
            statement.writes = (!lexer.eat("none")).then(|| alias_class(lexer)).transpose()?;
        }
        if statement.inst.op == Opcode::TryCall {
            comma(lexer)?;
            self.two_targets(lexer)?;
        }
        Ok(())
    }

    fn two_targets(&mut self, lexer: &mut Lexer<'a>) -> Parsed<'a> {
        self.target(lexer)?;
        comma(lexer)?;
        self.target(lexer)
    }

    fn target(&mut self, lexer: &mut Lexer<'a>) -> Parsed<'a> {
        let label = lexer.take(Kind::Word, "expected the name of a block")?;
        let args = if lexer.eat("(") { self.operands_until(")", lexer)? } else { Span::default() };
        let weighted = lexer.eat("weight");
        let weight =
            if weighted { lexer.number("expected a weight up to 4294967295")? } else { 0 };
        self.syntax.targets.push(Target { label, to: Block::NONE, args, weight }).at(label)
    }

    /// Reads the default and the cases of a switch.
    fn table(&mut self, lexer: &mut Lexer<'a>) -> Parsed<'a, Span> {
        let (default, first) = (self.syntax.targets.len(), self.syntax.cases.len());
        self.target(lexer)?;
        comma(lexer)?;
        let at = lexer.expect("[", "expected `[` and the cases")?;
        lexer.list("]", |lexer| {
            self.count_listed(lexer)?;
            let edge = if !lexer.eat("=") {
                self.target(lexer)?;
                (self.syntax.targets.len() - 1 - default) as u32
            } else if lexer.eat("default") {
                0
            } else {
                let earlier =
                    |text: &str| self.syntax.cases[first..].get(text.parse::<usize>().ok()?);
                *lexer.named(earlier, "expected `default` or the number of an earlier case")?
            };
            self.syntax.cases.push(edge).at(at)
        })?;
        Ok(Span::new(first, self.syntax.cases.len()))
    }

    /// Reads the rest of a load or store. A pinned base is left as a name, which a value may hide.
    fn access(&mut self, lexer: &mut Lexer<'a>, inst: &mut Inst) -> Parsed<'a> {
        let access = lexer.eat_named(Access::from_name).unwrap_or(Access::Full);
        let mut mem = Mem { access, ..Mem::default() };
        lexer.expect("[", "expected `[` and an address")?;
        inst.args[0] = self.operand(lexer)?;
        let mut ahead = *lexer;
        if ahead.eat("+") && (ahead.peek().kind != Kind::Number || !is_offset(&ahead)) {
            *lexer = ahead;
            inst.args[1] = self.operand(lexer)?;
            if lexer.eat("*") {
                let shift = |text: &str| ["1", "2", "4", "8"].iter().position(|&s| s == text);
                mem.shift = lexer.named(shift, "expected a scale of 1, 2, 4 or 8")? as u8;
            }
        }
        let minus = lexer.eat("-");
        if minus || lexer.eat("+") || lexer.peek().text.starts_with('-') {
            let (at, cause) = (lexer.peek().text, "expected an offset that fits a signed i32");
            let offset: i128 = lexer.number(cause)?;
            mem.offset = (if minus { -offset } else { offset }).try_into().or(Err(cause)).at(at)?;
        }
        lexer.expect("]", "expected `]`")?;
        if inst.op == Opcode::Store {
            comma(lexer)?;
            inst.args[2] = self.operand(lexer)?;
        }
        if lexer.eat("readonly") {
            mem.alias = AliasClass::READ_ONLY;
        } else if lexer.eat("alias") {
            mem.alias = alias_class(lexer)?;
        }
        mem.trap = lexer.eat("trap").then(|| trap_code(lexer)).transpose()?;
        inst.imm = mem.to_bits();
        Ok(())
    }
}

const OWN_LINE: &str = "a label stands on a line of its own";

/// Whether an opcode follows the current token.
fn is_opcode(lexer: &Lexer<'_>) -> bool {
    Opcode::from_name(lexer.peek_second().text).is_some()
}

/// Whether the current number is an offset rather than an index, which has a type.
fn is_offset(lexer: &Lexer<'_>) -> bool {
    !matches!(lexer.peek_second().text, ":" | "*")
}

fn comma<'a>(lexer: &mut Lexer<'a>) -> Parsed<'a> {
    lexer.expect(",", "expected `,`").map(drop)
}

fn alias_class<'a>(lexer: &mut Lexer<'a>) -> Parsed<'a, AliasClass> {
    let class = |text: &str| text.parse().ok().filter(|&n| n != AliasClass::READ_ONLY.0);
    lexer.named(class, "expected an alias class below 65535").map(AliasClass)
}

fn trap_code<'a>(lexer: &mut Lexer<'a>) -> Parsed<'a, TrapCode> {
    lexer.named(TrapCode::from_name, "expected a trap code, such as integer_overflow or user0")
}
