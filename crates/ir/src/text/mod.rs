//! The text form, which `docs/ir.md` describes. Files in it have the extension `.ir`.
//!
//! A [`Module`] prints with the names of its symbols, and [`parse`] reads it back. A lone
//! [`Function`] prints with their numbers, and [`parse_function`] reads that. With `{:#}`, values
//! keep the numbers that they have in memory, to which the verifier's errors refer.
//!
//! ```
//! use inlay_ir::text;
//!
//! let source = "func @double(x: i32) -> i32 {\n y = shl x, 1\n return y\n }";
//! let module = text::parse(source, &Default::default())?;
//! assert!(module.to_string().contains("v1: i32 = shl v0, 1"));
//! # Ok::<(), text::ParseError>(())
//! ```

mod error;
mod lex;
mod literal;
mod lower;
mod place;
mod print;
mod read;
mod resolve;
mod syntax;

use inlay_base::{Limits, Vec};

pub use self::error::{Cause, ParseError};
use self::error::{Fault, Located, Parsed};
pub(crate) use self::lex::is_name_char;
use self::lex::{Kind, Lexer};
pub use self::literal::Literal;
use self::lower::Tables;
pub use self::place::{Place, without_bom};
use self::resolve::Scope;
use self::syntax::{Header, Syntax};
use crate::{Function, Module, SourcePos};

/// The newest version of the text form. A text without a `version` line has version 1.
pub const VERSION: u32 = 1;

/// Reads and verifies a module. `limits` applies to each function.
pub fn parse(text: &str, limits: &Limits) -> Result<Module, ParseError> {
    module(text, limits, false).map_err(|fault| ParseError::new(text, fault))
}

/// As [`parse`], but each instruction's source position is its line in `text`.
pub fn parse_with_lines(text: &str, limits: &Limits) -> Result<Module, ParseError> {
    module(text, limits, true).map_err(|fault| ParseError::new(text, fault))
}

/// Reads and verifies one function that has no name, and whose symbols are numbers such as `@7`.
pub fn parse_function(text: &str, limits: &Limits) -> Result<Function, ParseError> {
    function(text, limits).map_err(|fault| ParseError::new(text, fault))
}

fn module<'a>(text: &'a str, limits: &Limits, with_lines: bool) -> Parsed<'a, Module> {
    // Every header is read before any body, so that a function can call a later one.
    let (mut module, mut headers) = (Module::default(), Vec::new());
    let mut lexer = start(text)?;
    while lexer.peek().kind != Kind::End {
        let external = lexer.eat("extern");
        if !external {
            lexer.expect("func", "expected `func` or `extern`")?;
        }
        let conv = if external { None } else { lexer.eat_conv() };
        let name = lexer.take(Kind::Symbol, "expected a name such as `@main`")?;
        module.declare(&name[1..]).at(name)?;
        let header =
            (!external).then(|| Header::read(&mut lexer, name, conv, limits)).transpose()?;
        if header.is_some() {
            lexer.skip_body(name)?;
        }
        lexer.end_line()?;
        headers.push(header).at(name)?;
    }

    let (mut syntax, mut tables) = (Syntax::default(), Tables::default());
    let (mut place, mut counted) = (Place::of(text, 0), 0);
    for (symbol, header) in module.symbols().zip(&headers) {
        let Some(header) = header else { continue };
        syntax.read(header, limits)?;
        for statement in syntax.statements.iter_mut().filter(|_| with_lines) {
            let offset = statement.at.as_ptr().addr() - text.as_ptr().addr();
            (place, counted) = (place.after(&text[counted..offset]), offset);
            statement.pos = SourcePos(place.line as u32);
        }
        let scope = Scope { module: Some(&module), headers: &headers };
        let function = tables.lower(header, &syntax, scope, limits)?;
        module.define(symbol, function).at(header.at)?;
    }
    Ok(module)
}

fn function<'a>(text: &'a str, limits: &Limits) -> Parsed<'a, Function> {
    let mut lexer = start(text)?;
    let at = lexer.expect("func", "expected `func`")?;
    let conv = lexer.eat_conv();
    let header = Header::read(&mut lexer, at, conv, limits)?;
    lexer.skip_body(at)?;
    lexer.end_line()?;
    lexer.take(Kind::End, "expected nothing after the function")?;
    let mut syntax = Syntax::default();
    syntax.read(&header, limits)?;
    Tables::default().lower(&header, &syntax, Scope { module: None, headers: &[] }, limits)
}

/// Reads as far as the first item.
fn start(text: &str) -> Parsed<'_, Lexer<'_>> {
    let mut lexer = Lexer::new(text);
    if lexer.eat("version") {
        let at = lexer.peek().text;
        if !(1..=VERSION).contains(&lexer.number("expected a version number")?) {
            return Err(Fault::new(at, "this release reads only version 1 of the text form"));
        }
        lexer.end_line()?;
    }
    Ok(lexer)
}
