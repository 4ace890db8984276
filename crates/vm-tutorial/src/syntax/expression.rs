//! Expressions.

use alloc::format;
use alloc::string::String;

use inlay_jit::IntCond;
use inlay_jit::ic::MethodId;

use super::lex::{Kind, Token};
use super::{Parsed, Parser};
use crate::program::{Arith, BuiltIn, MAX_ARGS, Op};
use crate::value::{ARRAY, Value};
use crate::{Error, Place};

const NOT: u8 = 2;
const NEGATE: u8 = 6;

/// How tightly an operator binds, and its instruction unless it may skip its right side.
fn operator(text: &str) -> Option<(u8, Option<Op>)> {
    let compare = |cond| (3, Some(Op::Compare(cond)));
    let arith = |level, op| (level, Some(Op::Arith(op)));
    Some(match text {
        "or" => (0, None),
        "and" => (1, None),
        "==" => compare(IntCond::Eq),
        "!=" => compare(IntCond::Ne),
        "<" => compare(IntCond::Slt),
        "<=" => compare(IntCond::Sle),
        ">" => compare(IntCond::Sgt),
        ">=" => compare(IntCond::Sge),
        "+" => arith(4, Arith::Add),
        "-" => arith(4, Arith::Sub),
        "|" => arith(4, Arith::Or),
        "^" => arith(4, Arith::Xor),
        "*" => arith(5, Arith::Mul),
        "/" => arith(5, Arith::Div),
        "%" => arith(5, Arith::Rem),
        "&" => arith(5, Arith::And),
        _ => return None,
    })
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed {
        self.nested(|p| p.binary(0))
    }

    /// An expression whose operators bind at least as tightly as `least`.
    fn binary(&mut self, least: u8) -> Parsed {
        self.unary()?;
        while let Some((level, op)) = operator(self.peek().text).filter(|it| it.0 >= least) {
            let Token { text, place, .. } = self.peek();
            self.next += 1;
            if let Some(op) = op {
                self.binary(level + 1)?;
                self.emit_at(place, op);
                continue;
            }
            self.emit(Op::Dup);
            let mut end = self.jump_unless();
            if text == "or" {
                let right = core::mem::replace(&mut end, self.jump());
                self.land(right);
            }
            self.emit(Op::Pop);
            self.binary(level + 1)?;
            self.land(end);
        }
        Ok(())
    }

    fn unary(&mut self) -> Parsed {
        let place = self.peek().place;
        if self.eat("-") {
            self.emit(Op::Const(Value::int(0)));
            self.nested(|p| p.binary(NEGATE))?;
            self.emit_at(place, Op::Arith(Arith::Sub));
        } else if self.eat("not") {
            self.nested(|p| p.binary(NOT))?;
            let otherwise = self.jump_unless();
            self.emit(Op::Const(Value::FALSE));
            let end = self.jump();
            self.land(otherwise);
            self.emit(Op::Const(Value::TRUE));
            self.land(end);
        } else {
            let mut on_this = self.peek().text == "this";
            self.primary()?;
            while self.suffix(core::mem::take(&mut on_this))? {}
        }
        Ok(())
    }

    /// Parses a call, an index or a field, and says whether there was one.
    fn suffix(&mut self, on_this: bool) -> Parsed<bool> {
        let place = self.peek().place;
        if self.eat("(") {
            self.send(place, "call")?;
        } else if self.eat("[") {
            self.expression()?;
            self.expect("]")?;
            self.emit_at(place, Op::Index);
        } else if self.eat(".") {
            let (name, place) = (self.name()?, self.last().place);
            let fields = self.class.filter(|_| on_this).map(|class| &self.tables.fields[&class]);
            let slot = fields.and_then(|fields| fields.iter().position(|&field| field == name));
            if self.eat("(") {
                self.send(place, name)?;
            } else if let Some(slot) = slot {
                self.emit(Op::Field(slot as u32));
            } else {
                let getter = self.tables.selector(&format!(".{name}"), 1);
                self.emit(Op::Send(getter));
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn send(&mut self, place: Place, name: &str) -> Parsed {
        let args = self.list(")", Self::expression)?;
        self.at_most(args, MAX_ARGS - 1, "arguments")?;
        // A field dispatcher may turn this into a `call`, which needs its own dispatchers in turn.
        self.tables.selector("call", args + 1);
        let selector = self.tables.selector(name, args + 1);
        self.emit_at(place, Op::Send(selector));
        Ok(())
    }

    fn primary(&mut self) -> Parsed {
        let Token { kind, text, place } = self.peek();
        self.next += 1;
        let op = match (kind, text) {
            (Kind::Int, _) => match text.replace('_', "").parse::<i64>() {
                Ok(n) if n < 1 << 62 => Op::Const(Value::int(n)),
                _ => return self.fail("expected a decimal integer below 2^62"),
            },
            (Kind::String, _) => Op::Const(self.tables.string(&text[1..text.len() - 1])),
            (Kind::Name, _) => match self.tables.built_in(text) {
                Some(method) if self.eat("(") => self.call_built_in(place, method)?,
                _ => self.variable(text)?,
            },
            (_, "this") if self.class.is_some() => self.variable(text)?,
            (_, "nil") => Op::Const(Value::NIL),
            (_, "true") => Op::Const(Value::TRUE),
            (_, "false") => Op::Const(Value::FALSE),
            (_, "[") => Op::New(ARRAY, self.list("]", Self::expression)? as u32),
            (_, "(") => return self.expression().and_then(|()| self.expect(")")),
            (_, "fn") => return self.function(format!("fn@{place}")),
            (_, "new") => {
                let class = self.class_name()?;
                let (name, fields) = (self.last().text, self.tables.fields[&class].len());
                self.expect("(")?;
                arity(place, name, fields, self.list(")", Self::expression)?)?;
                Op::New(class, fields as u32)
            }
            _ => {
                self.next -= 1;
                return self.expected("an expression");
            }
        };
        self.emit_at(place, op);
        Ok(())
    }

    fn call_built_in(&mut self, place: Place, id: MethodId) -> Parsed<Op> {
        let given = self.list(")", Self::expression)?;
        match self.tables.program.method(id) {
            method if method.built_in == Some(BuiltIn::Print) => {
                self.emit_at(place, Op::New(ARRAY, given as u32));
            }
            method => arity(place, &method.name, method.args, given)?,
        }
        Ok(Op::Call(id))
    }

    /// Parses a function from its parameters on, and emits the code that makes its closure.
    pub(super) fn function(&mut self, name: String) -> Parsed {
        let class = self.tables.add_class(name.clone());
        self.tables.class(class).is_function = true;
        let captured = self.method(class, "call", name, "")?;
        for name in &captured {
            let read = self.variable(name)?;
            self.emit(read);
        }
        self.emit(match captured.len() {
            0 => Op::Const(Value::atom(class, 0)),
            count => Op::New(class, count as u32),
        });
        Ok(())
    }
}

fn arity(place: Place, name: &str, wanted: usize, given: usize) -> Parsed {
    let cause = || format!("`{name}` takes {wanted} argument(s), but got {given}");
    if wanted == given { Ok(()) } else { Err(Error::new(place, cause())) }
}
