//! Declarations and statements.

use alloc::format;
use alloc::vec::Vec;

use inlay_jit::IntCond;
use inlay_jit::ic::ClassId;
use inlay_jit::inline::Location;
use inlay_jit::inline::info::MethodFlags;

use super::lex::Kind;
use super::{MAX_ITEMS, MAX_NESTING, Parsed, Parser};
use crate::program::{Arith, Op};
use crate::value::Value;

impl Parser<'_> {
    /// Anything that may stand at the top of a file.
    pub(super) fn declaration(&mut self) -> Parsed {
        if self.eat("class") { self.class() } else { self.statement() }
    }

    pub(super) fn class_name(&mut self) -> Parsed<ClassId> {
        let name = self.name()?;
        let class = self.tables.class_ids.get(name).copied();
        class.map_or_else(|| self.fail(format!("no class `{name}` is declared above")), Ok)
    }

    fn class(&mut self) -> Parsed {
        let name = self.name()?;
        if self.tables.class_ids.contains_key(name) {
            return self.fail(format!("the class `{name}` is declared twice"));
        }
        let mut own = Vec::new();
        if self.eat("(") {
            self.list(")", |p| p.name().map(|field| own.push(field)))?;
        }
        let base = self.eat(":").then(|| self.class_name()).transpose()?;
        let bases = core::iter::successors(base, |&class| self.tables.program.class(class).base);
        self.at_most(bases.count(), MAX_NESTING, "levels of inheritance")?;
        let mut fields = base.map_or(Vec::new(), |base| self.tables.fields[&base].clone());
        for field in own {
            if fields.contains(&field) {
                return self.fail(format!("the field `{field}` is declared twice"));
            }
            fields.push(field);
        }
        self.at_most(fields.len(), MAX_ITEMS, "fields")?;

        let class = self.tables.add_class(name.into());
        self.tables.class(class).base = base;
        self.tables.class_ids.insert(name, class);
        self.tables.fields.insert(class, fields);
        self.class = Some(class);
        self.expect("{")?;
        while !self.eat("}") {
            let hints = [("inline", MethodFlags::INLINE), ("noinline", MethodFlags::NO_INLINE)];
            let flags = hints.into_iter().find(|hint| self.eat(hint.0)).unwrap_or_default().1;
            self.expect("fn")?;
            let (method, id) = (self.name()?, self.tables.program.methods.len());
            self.method(class, method, format!("{name}.{method}"), "this")?;
            self.tables.program.methods[id].flags = flags;
            self.eat(";");
        }
        self.class = None;
        Ok(())
    }

    pub(super) fn block(&mut self) -> Parsed {
        let locals = self.scope.locals.len();
        self.expect("{")?;
        while !self.eat("}") {
            if self.peek().kind == Kind::End {
                return self.expected("`}`");
            }
            self.nested(Self::statement)?;
        }
        self.scope.locals.truncate(locals);
        Ok(())
    }

    fn statement(&mut self) -> Parsed {
        let start = self.peek();
        self.next += 1;
        match start.text {
            "if" => return self.conditional(),
            "while" => return self.repeat(Self::expression, Self::block),
            "for" => return self.count(),
            "try" => return self.attempt(),
            "fn" | "let" => {
                let name = self.name()?;
                if start.text == "fn" {
                    self.function(name.into())?;
                    self.eat(";");
                } else {
                    self.expect("=")?;
                    self.expression()?;
                    self.expect(";")?;
                }
                let op = if self.nesting == 0 {
                    self.global(name).1 = None;
                    Op::SetGlobal(self.global(name).0)
                } else {
                    Op::SetLocal(self.declare_local(name)?)
                };
                self.emit(op);
                return Ok(());
            }
            "return" if self.peek().text == ";" => {
                self.emit(Op::Const(Value::NIL));
                self.emit(Op::Return);
            }
            "return" | "throw" => {
                self.expression()?;
                self.emit_at(
                    start.place,
                    if start.text == "throw" { Op::Throw } else { Op::Return },
                );
            }
            _ => {
                self.next -= 1;
                self.expression()?;
                if self.eat("=") { self.assignment()? } else { self.emit(Op::Pop) }
            }
        }
        self.expect(";")
    }

    /// Turns the read that has just been parsed into a write.
    fn assignment(&mut self) -> Parsed {
        let (place, read) = self.retract(|_| true).unwrap_or((self.last().place, Op::Pop));
        let write = match read {
            Op::Local(local) if local > 0 => Op::SetLocal(local),
            Op::Global(global) => Op::SetGlobal(global),
            Op::Field(slot) => Op::SetField(slot),
            Op::Index => Op::SetIndex,
            Op::Send(getter) if let Some(setter) = self.tables.setter(getter) => Op::Send(setter),
            Op::Captured(_) => return self.fail("a captured variable cannot be assigned"),
            _ => return self.fail("only a variable, a field or an element can be assigned"),
        };
        self.expression()?;
        self.emit_at(place, write);
        if let Op::Send(_) = write {
            self.emit(Op::Pop);
        }
        Ok(())
    }

    fn conditional(&mut self) -> Parsed {
        let mut ends = Vec::new();
        loop {
            self.expression()?;
            let otherwise = self.jump_unless();
            self.block()?;
            if !self.eat("else") {
                ends.push(otherwise);
                break;
            }
            ends.push(self.jump());
            self.land(otherwise);
            if !self.eat("if") {
                self.block()?;
                break;
            }
        }
        ends.into_iter().for_each(|end| self.land(end));
        Ok(())
    }

    fn repeat(
        &mut self,
        condition: impl FnOnce(&mut Self) -> Parsed,
        body: impl FnOnce(&mut Self) -> Parsed,
    ) -> Parsed {
        let head = Location { method: self.scope.id, pos: self.here() };
        condition(self)?;
        let exit = self.jump_unless();
        body(self)?;
        self.emit(Op::Loop(self.tables.program.loops.len() as u32));
        self.tables.program.loops.push(head);
        self.land(exit);
        Ok(())
    }

    /// `for NAME in FIRST..END { ... }`
    fn count(&mut self) -> Parsed {
        let (name, place) = (self.name()?, self.last().place);
        self.expect("in")?;
        self.expression()?;
        self.expect("..")?;
        self.expression()?;
        let (counter, end) = (self.declare_local(name)?, self.declare_local("")?);
        let emit = |p: &mut Self, ops: &[Op]| {
            ops.iter().for_each(|&op| p.emit_at(place, op));
            Ok(())
        };
        // This checks that the end is an integer, so that the loop need not.
        emit(self, &[Op::Const(Value::int(0)), Op::Arith(Arith::Or)])?;
        emit(self, &[Op::SetLocal(end), Op::SetLocal(counter)])?;
        let test = [Op::Local(counter), Op::Local(end), Op::Compare(IntCond::Slt)];
        let one = Op::Const(Value::int(1));
        let step = [Op::Local(counter), one, Op::Arith(Arith::Add), Op::SetLocal(counter)];
        self.repeat(|p| emit(p, &test), |p| p.block().and_then(|()| emit(p, &step)))?;
        self.scope.locals.truncate(counter as usize);
        Ok(())
    }

    /// `try { ... } catch NAME { ... }`
    fn attempt(&mut self) -> Parsed {
        let start = self.here();
        self.block()?;
        let (end, handler) = (self.jump(), self.here());
        self.scope.method.handlers.push((start..end, handler));
        self.expect("catch")?;
        let local = self.name().and_then(|name| self.declare_local(name))?;
        self.emit(Op::SetLocal(local));
        self.block()?;
        self.scope.locals.pop();
        self.land(end);
        Ok(())
    }
}
