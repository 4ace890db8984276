//! Turns source text into bytecode, in one pass, and links modules. Only inline info concerns the JIT.

mod bytes;
mod expression;
mod info;
mod lex;
mod link;
mod module;
mod statement;

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use inlay_jit::ic::{ClassId, MethodId};

use self::lex::{Kind, Token};
use self::link::Tables;
pub use self::module::Linker;
use crate::program::{MAX_ARGS, Method, Op};
use crate::value::Value;
use crate::{Error, Place, Program};

const MAX_SOURCE: usize = 16 << 20;
/// How deeply blocks, expressions and classes nest. The parser and method lookup follow them.
const MAX_NESTING: usize = 64;
/// The most locals, captured variables, fields, or items in a list.
const MAX_ITEMS: usize = 255;

type Parsed<T = ()> = Result<T, Error>;

/// A method that is being parsed.
#[derive(Default)]
struct Scope<'s> {
    id: MethodId,
    method: Method,
    locals: Vec<&'s str>,
    captured: Vec<&'s str>,
    /// The last position that a jump leads to. The instruction before it must stay as it is.
    label: usize,
}

struct Parser<'s> {
    tokens: Vec<Token<'s>>,
    next: usize,
    nesting: usize,
    tables: Tables<'s>,
    /// The current method, and those around it.
    scope: Scope<'s>,
    outer: Vec<Scope<'s>>,
    /// The class whose methods are being parsed.
    class: Option<ClassId>,
    /// Each global's number, and its first use unless it has been declared.
    globals: BTreeMap<&'s str, (u32, Option<Place>)>,
}

impl Program {
    /// Reads a program. `docs/tutorial.md` describes the language.
    pub fn parse(source: &str) -> Result<Self, Error> {
        Linker::default().link(source)
    }
}

impl<'s> Parser<'s> {
    fn new() -> Self {
        Self {
            tokens: Vec::new(),
            next: 0,
            nesting: 0,
            tables: Tables::new(),
            scope: Scope::default(),
            outer: Vec::new(),
            class: None,
            globals: BTreeMap::new(),
        }
    }

    /// Parses a file, and gives the method with its top-level code, which starts by calling `first`.
    fn file(&mut self, source: &'s str, first: &[MethodId]) -> Parsed<MethodId> {
        if source.len() > MAX_SOURCE {
            return Err(Error::new(Place { line: 1, column: 1 }, "a program has at most 16 MiB"));
        }
        self.tokens = lex::tokens(source)?;
        self.begin_method("main".into(), "");
        let calls = first.iter().flat_map(|&it| [Op::Const(Value::NIL), Op::Call(it), Op::Pop]);
        calls.for_each(|op| self.emit(op));
        while self.peek().kind != Kind::End {
            self.declaration()?;
        }
        let (main, _) = self.end_method();
        let unknown = self.globals.iter().filter_map(|(name, &(id, at))| Some((id, name, at?)));
        match unknown.min_by_key(|global| global.0) {
            Some((_, name, place)) => Err(Error::new(place, format!("`{name}` is not declared"))),
            None => Ok(main),
        }
    }

    fn peek(&self) -> Token<'s> {
        self.tokens[self.next]
    }

    fn last(&self) -> Token<'s> {
        self.tokens[self.next.saturating_sub(1)]
    }

    fn eat(&mut self, mark: &str) -> bool {
        let found = self.peek().text == mark;
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, mark: &str) -> Parsed {
        if self.eat(mark) { Ok(()) } else { self.expected(&format!("`{mark}`")) }
    }

    fn name(&mut self) -> Parsed<&'s str> {
        if self.peek().kind != Kind::Name {
            return self.expected("a name");
        }
        self.next += 1;
        Ok(self.last().text)
    }

    fn expected<T>(&self, wanted: &str) -> Parsed<T> {
        let Token { kind, text, place } = self.peek();
        let found = match kind {
            Kind::End => "the end of the file".into(),
            Kind::String => "a string".into(),
            Kind::Int => "a number".into(),
            _ => format!("`{}`", text.escape_debug()),
        };
        Err(Error::new(place, format!("expected {wanted}, but found {found}")))
    }

    /// An error at the last token.
    fn fail<T>(&self, cause: impl Into<String>) -> Parsed<T> {
        Err(Error::new(self.last().place, cause))
    }

    fn at_most(&self, count: usize, most: usize, what: &str) -> Parsed {
        if count <= most { Ok(()) } else { self.fail(format!("more than {most} {what}")) }
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.nesting += 1;
        self.at_most(self.nesting, MAX_NESTING, "levels of nesting")?;
        parse(self).inspect(|_| self.nesting -= 1)
    }

    /// Parses items with commas between them, up to `close`, and counts them.
    fn list(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed) -> Parsed<usize> {
        let mut count = 0;
        while !self.eat(close) {
            item(self)?;
            count += 1;
            self.at_most(count, MAX_ITEMS, "items in a list")?;
            if !self.eat(",") {
                self.expect(close)?;
                break;
            }
        }
        Ok(count)
    }

    fn here(&self) -> u32 {
        self.scope.method.code.len() as u32
    }

    fn emit_at(&mut self, place: Place, op: Op) {
        self.scope.method.code.push(op);
        self.scope.method.places.push(place);
    }

    fn emit(&mut self, op: Op) {
        self.emit_at(self.last().place, op);
    }

    /// Takes back the last instruction, if it alone yields the last expression's value.
    fn retract(&mut self, wanted: impl Fn(Op) -> bool) -> Option<(Place, Op)> {
        let Scope { method, label, .. } = &mut self.scope;
        let is_alone = *label != method.code.len();
        let op = method.code.pop_if(|op| is_alone && wanted(*op))?;
        Some((method.places.pop()?, op))
    }

    /// Emits a jump, for [`Self::land`] to complete.
    fn jump(&mut self) -> u32 {
        self.emit(Op::Jump(0));
        self.here() - 1
    }

    fn jump_unless(&mut self) -> u32 {
        match self.retract(|op| matches!(op, Op::Compare(_))) {
            Some((place, Op::Compare(cond))) => self.emit_at(place, Op::JumpUnless(Some(cond), 0)),
            _ => self.emit(Op::JumpUnless(None, 0)),
        }
        self.here() - 1
    }

    fn land(&mut self, jump: u32) {
        let here = self.here();
        self.scope.label = here as usize;
        if let Op::Jump(to) | Op::JumpUnless(_, to) = &mut self.scope.method.code[jump as usize] {
            *to = here;
        }
    }

    fn declare_local(&mut self, name: &'s str) -> Parsed<u32> {
        self.at_most(self.scope.locals.len(), MAX_ITEMS, "local variables")?;
        let Scope { locals, method, .. } = &mut self.scope;
        locals.push(name);
        method.locals = method.locals.max(locals.len());
        Ok(locals.len() as u32 - 1)
    }

    fn global(&mut self, name: &'s str) -> &mut (u32, Option<Place>) {
        let new = (self.globals.len() as u32, Some(self.last().place));
        self.globals.entry(name).or_insert(new)
    }

    /// The instruction that reads a variable.
    fn variable(&mut self, name: &'s str) -> Parsed<Op> {
        let find = |names: &[&str]| names.iter().rposition(|&it| it == name).map(|it| it as u32);
        if let Some(local) = find(&self.scope.locals) {
            return Ok(Op::Local(local));
        }
        if self.outer.iter().all(|scope| find(&scope.locals).is_none()) {
            return Ok(Op::Global(self.global(name).0));
        }
        let captured = &mut self.scope.captured;
        let slot = find(captured).unwrap_or_else(|| {
            captured.push(name);
            captured.len() as u32 - 1
        });
        self.at_most(slot as usize + 1, MAX_ITEMS, "captured variables")?;
        Ok(Op::Captured(slot))
    }

    fn begin_method(&mut self, name: String, receiver: &'s str) {
        let id = self.tables.method(Method::default());
        let method = Method { name, args: 1, locals: 1, ..Method::default() };
        let scope = Scope { id, method, locals: [receiver].into(), ..Scope::default() };
        self.outer.push(core::mem::replace(&mut self.scope, scope));
    }

    /// Gives the method, and the variables that it captures.
    fn end_method(&mut self) -> (MethodId, Vec<&'s str>) {
        self.emit(Op::Const(Value::NIL));
        self.emit(Op::Return);
        let scope = core::mem::replace(&mut self.scope, self.outer.pop().unwrap_or_default());
        self.tables.program.methods[scope.id.0 as usize] = scope.method;
        (scope.id, scope.captured)
    }

    /// Parses parameters and a body, and makes them the method `selector` of `class`.
    fn method(
        &mut self,
        class: ClassId,
        selector: &str,
        name: String,
        receiver: &'s str,
    ) -> Parsed<Vec<&'s str>> {
        self.begin_method(name, receiver);
        self.expect("(")?;
        let params =
            self.list(")", |p| p.name().and_then(|name| p.declare_local(name)).map(drop))?;
        self.at_most(params, MAX_ARGS - 1, "parameters")?;
        self.scope.method.args += params;
        let id = self.tables.selector(selector, params + 1);
        if self.tables.class(class).methods.insert(id, self.scope.id).is_some() {
            return self.fail(format!("the method `{selector}` is declared twice"));
        }
        if self.eat("=>") {
            self.expression()?;
            self.emit(Op::Return);
        } else {
            self.block()?;
        }
        Ok(self.end_method().1)
    }
}
