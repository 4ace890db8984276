//! Splits the source into tokens.

use alloc::vec::Vec;

use crate::{Error, Place};

const MAX_NAME: usize = 255;
const KEYWORDS: [&str; 20] = [
    "and", "catch", "class", "else", "false", "fn", "for", "if", "in", "let", "new", "nil", "not",
    "or", "return", "this", "throw", "true", "try", "while",
];
const PAIRS: [&str; 6] = ["==", "!=", "<=", ">=", "=>", ".."];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A keyword or punctuation.
    Mark,
    Name,
    Int,
    /// Its text has the quotes.
    String,
    End,
}

#[derive(Clone, Copy)]
pub struct Token<'s> {
    pub kind: Kind,
    pub text: &'s str,
    pub place: Place,
}

/// The tokens, of which the last is `End`.
pub fn tokens(source: &str) -> Result<Vec<Token<'_>>, Error> {
    let (mut tokens, mut end) = (Vec::new(), Place { line: 1, column: 1 });
    let lines = source.strip_prefix('\u{feff}').unwrap_or(source).lines();
    for (line, mut rest) in (1..).zip(lines.flat_map(|line| line.split('\r'))) {
        let mut place = Place { line, column: 1 };
        while let Some(first) = rest.chars().next().filter(|_| !rest.starts_with("//")) {
            let word =
                || rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
            let (kind, len) = match first {
                '0'..='9' => (Kind::Int, word()),
                '"' => match rest[1..].find('"') {
                    Some(len) => (Kind::String, len + 2),
                    None => return Err(Error::new(place, "the string does not end on its line")),
                },
                _ if word() > MAX_NAME => {
                    return Err(Error::new(place, "a name has at most 255 bytes"));
                }
                _ if KEYWORDS.contains(&&rest[..word()]) => (Kind::Mark, word()),
                _ if word() > 0 => (Kind::Name, word()),
                _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => (Kind::Mark, 2),
                _ => (Kind::Mark, first.len_utf8()),
            };
            let text;
            (text, rest) = rest.split_at(len);
            let token = Token { kind, text, place };
            place.column += text.chars().count() as u32;
            if !first.is_whitespace() {
                tokens.push(token);
                end = place;
            }
        }
    }
    tokens.push(Token { kind: Kind::End, text: "", place: end });
    Ok(tokens)
}
