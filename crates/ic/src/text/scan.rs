//! The names in a line: descriptors, signatures and patterns.

use inlay_base::Span;

use super::pattern::{self, is_wildcard};
use super::{ALL_METHODS, ARROW, Cause};

/// A cause, and its offset in the line.
pub(super) type Fault = (usize, Cause);

/// The bytes that may be in a class's name, in a method's, and in a pattern.
const CLASS: u8 = 1;
const METHOD: u8 = 2;
const PATTERN: u8 = 4;

/// Names are those of a dex file, and whatever else a class file allows that means nothing here.
static SORTS: [u8; 256] = {
    let mut sorts = [0; 256];
    let mut byte = 0;
    while byte < sorts.len() {
        sorts[byte] = match byte as u8 {
            ..b' ' | 0x7f | b'(' | b')' | b'+' | b',' | b'.' | b'#' => 0,
            b'*' | b'?' | b';' | b'[' | b']' => PATTERN,
            b' ' => CLASS | METHOD,
            b'/' => CLASS | PATTERN,
            b'<' | b'>' => METHOD | PATTERN,
            _ => CLASS | METHOD | PATTERN,
        };
        byte += 1;
    }
    sorts
};

/// A place in a line.
#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
    line: &'a str,
    /// Where the line starts in the pool.
    base: usize,
    pub at: usize,
    /// Whether the line has a `*` or `?`, and whether one has been read as a wildcard.
    may_have_wildcard: bool,
    pub has_wildcard: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(line: &'a str, base: usize) -> Self {
        let may_have_wildcard = memchr::memchr2(b'*', b'?', line.as_bytes()).is_some();
        Self { line, base, at: 0, may_have_wildcard, has_wildcard: false }
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.line.as_bytes()[self.at..]
    }

    pub fn peek(&self) -> Option<u8> {
        self.rest().first().copied()
    }

    /// Steps over `word`, if it comes next.
    #[inline]
    pub fn eat(&mut self, word: &str) -> bool {
        let found = self.rest().starts_with(word.as_bytes());
        self.at += if found { word.len() } else { 0 };
        found
    }

    #[inline]
    pub fn expect(&mut self, word: &str, what: &'static str) -> Result<(), Fault> {
        if self.eat(word) { Ok(()) } else { Err(self.expected(what)) }
    }

    #[cold]
    pub fn expected(&self, what: &'static str) -> Fault {
        let found = self.line.get(self.at..).and_then(|rest| rest.chars().next());
        (self.at, found.map_or(Cause::Incomplete(what), |found| Cause::Unexpected(what, found)))
    }

    pub fn since(&self, start: usize) -> Span {
        Span::new(self.base + start, self.base + self.at)
    }

    /// How many bytes of one sort come next.
    fn run(&self, sort: u8) -> usize {
        let rest = self.rest();
        rest.iter().position(|&byte| SORTS[usize::from(byte)] & sort == 0).unwrap_or(rest.len())
    }

    /// Steps over a name. It may hold spaces, but not start or end with one.
    fn name(&mut self, sort: u8, what: &'static str) -> Result<(), Fault> {
        let name = self.rest()[..self.run(sort)].trim_ascii_end();
        if name.first().is_none_or(|&first| first == b' ') {
            return Err(self.expected(what));
        }
        self.at += name.len();
        Ok(())
    }

    /// Steps over the descriptor of a type that is not void.
    pub fn descriptor(&mut self, what: &'static str) -> Result<Span, Fault> {
        let start = self.at;
        while self.eat("[") {}
        match self.peek() {
            Some(b'L') => {
                self.at += 1;
                self.name(CLASS, "a class name")?;
                let hint = match self.peek() {
                    Some(b'.') => "`/` between the parts of a class name",
                    _ => "`;` after the class name",
                };
                self.expect(";", hint)?;
            }
            Some(b'B' | b'C' | b'D' | b'F' | b'I' | b'J' | b'S' | b'Z') => self.at += 1,
            _ if self.at > start => return Err(self.expected("an array's element type")),
            _ => return Err(self.expected(what)),
        }
        Ok(self.since(start))
    }

    /// Steps over the descriptor of a class or an array.
    pub fn reference(&mut self, what: &'static str) -> Result<Span, Fault> {
        match self.peek() {
            Some(b'L' | b'[') => self.descriptor(what),
            _ => Err(self.expected(what)),
        }
    }

    /// Steps over one part of a subject, if it has a wildcard.
    fn pattern(&mut self) -> Result<bool, Fault> {
        if !self.may_have_wildcard {
            return Ok(false);
        }
        let run = &self.rest()[..self.run(PATTERN)];
        let arrow = run.windows(ARROW.len()).position(|pair| pair == ARROW.as_bytes());
        let part = &run[..arrow.unwrap_or(run.len())];
        if !part.iter().copied().any(is_wildcard) {
            return Ok(false);
        }
        if part.len() > pattern::MAX_BYTES {
            return Err((self.at, Cause::LongPattern));
        }
        self.at += part.len();
        self.has_wildcard = true;
        Ok(true)
    }

    /// Steps over a pattern, or any type's descriptor.
    pub fn type_or_pattern(&mut self, what: &'static str) -> Result<(), Fault> {
        let may_start = matches!(self.peek(), Some(b'L' | b'[' | b'*' | b'?'));
        if may_start && self.pattern()? || self.eat("V") {
            return Ok(());
        }
        self.descriptor(what).map(drop)
    }

    /// Steps over what follows an arrow.
    pub fn member(&mut self) -> Result<(), Fault> {
        if self.rest() == ALL_METHODS.as_bytes() {
            self.at += ALL_METHODS.len();
            return Ok(());
        }
        if !self.pattern()? {
            self.name(METHOD, "a method name")?;
        }
        self.expect("(", "`(` after the method name")?;
        if !self.pattern()? {
            while self.peek() != Some(b')') {
                self.descriptor("a parameter type or `)`")?;
            }
        }
        self.expect(")", "`)`")?;
        self.type_or_pattern("a return type")
    }
}
