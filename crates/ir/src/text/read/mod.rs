//! The grammar of a function's body.

mod operands;

use inlay_base::{Id, Limit, Limits, Map, Span};

use super::error::{Fault, Located, Parsed, ensure};
use super::lex::{Kind, Lexer};
use super::syntax::{Def, Header, Meaning, Section, Statement, Syntax, parameter};
use crate::{
    AliasClass, Effect, Inst, Opcode, Resume, SlotData, SourcePos, State, StateData, Type,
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
}

const OWN_LINE: &str = "a label stands on a line of its own";

/// Whether an opcode follows the current token.
fn is_opcode(lexer: &Lexer<'_>) -> bool {
    Opcode::from_name(lexer.peek_second().text).is_some()
}
