//! Splits the text into tokens, each a slice of it, and reads the smallest phrases.

use super::error::{Fault, Located, Parsed, ensure};
use super::literal::integer;
use super::place::{ends_line, without_bom};
use crate::{CallConv, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// An identifier. No word is reserved: its place decides whether it is a keyword.
    Word,
    /// A run that starts with a digit, or with `-` and a name character.
    Number,
    /// `@` and a name.
    Symbol,
    /// `->`, or any other character.
    Mark,
    /// One or more line ends. Its text is empty.
    Newline,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
}

/// A place in the text. Copy it to look ahead.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lexer<'a> {
    token: Token<'a>,
    rest: &'a str,
}

pub(crate) fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '.' | '$' | '%')
}

fn name_len(text: &str) -> usize {
    text.find(|c| !is_name_char(c)).unwrap_or(text.len())
}

/// The length of a number, with its sign and any sign of a decimal exponent.
fn number_len(text: &str) -> usize {
    let len = 1 + name_len(&text[1..]);
    let (head, tail) = text.split_at(len);
    let exponent =
        head.ends_with(['e', 'E']) && !head.contains('x') && tail.starts_with(['+', '-']);
    if exponent { len + 1 + name_len(&tail[1..]) } else { len }
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        let rest = without_bom(text);
        let mut lexer = Self { token: Token { kind: Kind::Newline, text: &rest[..0] }, rest };
        lexer.advance();
        lexer
    }

    pub fn peek(&self) -> Token<'a> {
        self.token
    }

    pub fn peek_second(&self) -> Token<'a> {
        let mut ahead = *self;
        ahead.advance();
        ahead.token
    }

    /// Moves past the current token, and returns its text.
    pub fn advance(&mut self) -> &'a str {
        let passed = self.token;
        // A line goes on after a comma.
        let skip_lines = passed.kind == Kind::Newline || passed.text == ",";
        let blank = |c: char| c.is_whitespace() && (skip_lines || !ends_line(c));
        let mut rest = self.rest.trim_start_matches(blank);
        while rest.starts_with(';') {
            rest = rest.trim_start_matches(|c| !ends_line(c)).trim_start_matches(blank);
        }
        let mut chars = rest.chars();
        let (kind, len) = match (chars.next(), chars.next()) {
            (None, _) => (Kind::End, 0),
            (Some(c), _) if ends_line(c) => (Kind::Newline, 0),
            (Some('-'), Some('>')) => (Kind::Mark, 2),
            (Some('0'..='9'), _) => (Kind::Number, number_len(rest)),
            (Some('-'), Some(c)) if is_name_char(c) => (Kind::Number, number_len(rest)),
            (Some('@'), Some(c)) if is_name_char(c) => (Kind::Symbol, 1 + name_len(&rest[1..])),
            (Some(c), _) if is_name_char(c) => (Kind::Word, name_len(rest)),
            (Some(c), _) => (Kind::Mark, c.len_utf8()),
        };
        (self.token, self.rest) = (Token { kind, text: &rest[..len] }, &rest[len..]);
        passed.text
    }

    /// Moves past the current token if it is `text`.
    pub fn eat(&mut self, text: &str) -> bool {
        self.eat_named(|found| (found == text).then_some(())).is_some()
    }

    /// Moves past the current token if `lookup` knows it.
    pub fn eat_named<T>(&mut self, lookup: impl Fn(&str) -> Option<T>) -> Option<T> {
        let found = lookup(self.token.text)?;
        self.advance();
        Some(found)
    }

    /// Reads a convention, if one is there.
    pub fn eat_conv(&mut self) -> Option<CallConv> {
        self.eat_named(CallConv::from_name)
    }

    pub fn expect(&mut self, text: &str, cause: &'static str) -> Parsed<'a, &'a str> {
        ensure(self.token.text == text, self.token.text, cause)?;
        Ok(self.advance())
    }

    pub fn take(&mut self, kind: Kind, cause: &'static str) -> Parsed<'a, &'a str> {
        ensure(self.token.kind == kind, self.token.text, cause)?;
        Ok(self.advance())
    }

    pub fn named<T>(
        &mut self,
        lookup: impl Fn(&str) -> Option<T>,
        cause: &'static str,
    ) -> Parsed<'a, T> {
        self.eat_named(lookup).ok_or(cause).at(self.token.text)
    }

    pub fn number<T: TryFrom<i128>>(&mut self, cause: &'static str) -> Parsed<'a, T> {
        self.named(|text| integer(text)?.try_into().ok(), cause)
    }

    pub fn ty(&mut self) -> Parsed<'a, Type> {
        self.named(Type::from_name, "expected a type: i32, i64, f32, f64 or ref")
    }

    /// Reads `: type`, if it is there.
    pub fn annotation(&mut self) -> Parsed<'a, Option<Type>> {
        self.eat(":").then(|| self.ty()).transpose()
    }

    /// Reads one or more items with commas between them.
    pub fn separated(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<'a>) -> Parsed<'a> {
        item(self)?;
        while self.eat(",") {
            item(self)?;
        }
        Ok(())
    }

    /// Reads any number of items with commas between them, and then `)` or `]`.
    pub fn list(&mut self, close: &str, item: impl FnMut(&mut Self) -> Parsed<'a>) -> Parsed<'a> {
        if self.token.text != close {
            self.separated(item)?;
        }
        let cause = if close == ")" { "expected `,` or `)`" } else { "expected `,` or `]`" };
        self.expect(close, cause).map(drop)
    }

    pub fn at_line_end(&self) -> bool {
        matches!(self.token.kind, Kind::Newline | Kind::End)
    }

    pub fn end_line(&mut self) -> Parsed<'a> {
        ensure(self.at_line_end(), self.token.text, "expected the end of the line")?;
        self.advance();
        Ok(())
    }

    /// Whether the current line ends in a colon.
    pub fn at_label(&self) -> bool {
        let (mut ahead, mut last) = (*self, "");
        while !ahead.at_line_end() {
            last = ahead.advance();
        }
        last == ":"
    }

    /// Moves past the `}` of the function that is named at `name`.
    pub fn skip_body(&mut self, name: &'a str) -> Parsed<'a> {
        while !self.eat("}") {
            if self.token.kind == Kind::End || self.advance() == "{" {
                return Err(Fault::new(name, "this function has no closing `}`"));
            }
        }
        Ok(())
    }
}
