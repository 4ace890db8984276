//! The grammar of what follows an opcode.

use inlay_base::{Limit, Span};

use super::Reader;
use crate::text::error::{Located, Parsed, ensure};
use crate::text::lex::{Kind, Lexer};
use crate::text::syntax::{Operand, Statement, Target};
use crate::{
    Access, AliasClass, Atomic, Block, FloatCond, Inst, IntCond, Mem, MemoryOrder, Opcode,
    Overflow, Pin, Reason, Rmw, Shape, TrapCode, Value,
};

impl<'a> Reader<'_, 'a> {
    pub(super) fn immediate_and_operands(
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
            S::Atomic => return self.atomic(lexer, inst),
            S::Call => return self.call(lexer, statement),
            _ => 0,
        };
        let count = match shape {
            S::GetPinned | S::Marker | S::Bare | S::Return | S::Trap | S::Deopt => 0,
            S::IntBinary | S::Shift | S::FloatBinary => 2,
            S::IntCompare | S::FloatCompare | S::Overflow => 2,
            S::Select | S::Confine => 3,
            _ => 1,
        };
        for (position, arg) in inst.args[..count].iter_mut().enumerate() {
            if position > 0 || shape == S::SetPinned {
                comma(lexer)?;
            }
            *arg = self.operand(lexer)?;
        }
        if matches!(shape, S::TrapIf | S::DeoptIf | S::Branch | S::Switch | S::Object) {
            comma(lexer)?;
        }
        match shape {
            S::Trap | S::TrapIf => inst.imm = trap_code(lexer)?.to_byte().into(),
            S::Object => inst.imm = lexer.number("expected the number of a kind of object")?,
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
    pub(super) fn operands_until(
        &mut self,
        close: &str,
        lexer: &mut Lexer<'a>,
    ) -> Parsed<'a, Span> {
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

    /// Reads the rest of an atomic access or a fence.
    fn atomic(&mut self, lexer: &mut Lexer<'a>, inst: &mut Inst) -> Parsed<'a> {
        let operation = "expected swap, add, sub, and, or or xor";
        let has_operation = inst.op == Opcode::AtomicRmw;
        let rmw = if has_operation { lexer.named(Rmw::from_name, operation)? } else { Rmw::Swap };
        let ordering = "expected relaxed, acquire, release, acq_rel or seq_cst";
        let mut atomic =
            Atomic { rmw, ..Atomic::new(lexer.named(MemoryOrder::from_name, ordering)?) };
        if inst.op != Opcode::Fence {
            let at = lexer.peek().text;
            atomic = atomic.at(self.address(lexer, inst)?);
            ensure(inst.args[1] == Value::NONE, at, "an atomic access has no index")?;
            for arg in &mut inst.args[1..inst.op.atomic_operands()] {
                comma(lexer)?;
                *arg = self.operand(lexer)?;
            }
            atomic.trap = lexer.eat("trap").then(|| trap_code(lexer)).transpose()?;
        }
        inst.imm = atomic.to_bits();
        Ok(())
    }

    /// Reads a width and an address. A pinned base is left as a name, which a value may hide.
    fn address(&mut self, lexer: &mut Lexer<'a>, inst: &mut Inst) -> Parsed<'a, Mem> {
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
        lexer.expect("]", "expected `]`").map(|_| mem)
    }

    /// Reads the rest of a load or store.
    fn access(&mut self, lexer: &mut Lexer<'a>, inst: &mut Inst) -> Parsed<'a> {
        let mut mem = self.address(lexer, inst)?;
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
