//! The text format.

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

pub use inlay_jit::text::Place;
use inlay_jit::text::without_bom;
use wasmparser::{Parser, Payload};
use wast::Wat;
use wast::core::{Func, FuncKind, ModuleField, ModuleKind};
use wast::lexer::Lexer;
use wast::parser::{self, ParseBuffer};

/// A fault at a place in a text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct TextError {
    /// Where it is.
    pub place: Place,
    /// What is wrong.
    pub cause: String,
}

impl TextError {
    pub(crate) fn new(error: &wast::Error, text: &str) -> Self {
        Self { place: Place::of(text, error.span().offset()), cause: error.message() }
    }
}

pub(crate) fn tokens(text: &str) -> Result<ParseBuffer<'_>, wast::Error> {
    let mut lexer = Lexer::new(text);
    // The specification allows any character in a string or comment.
    lexer.allow_confusing_unicode(true);
    ParseBuffer::new_with_lexer(lexer)
}

/// Turns a module in the text format into its binary, without validating it.
pub fn assemble(text: &str) -> Result<Vec<u8>, TextError> {
    let text = without_bom(text);
    let binary = tokens(text).and_then(|tokens| parser::parse::<Wat>(&tokens)?.encode());
    binary.map_err(|error| TextError::new(&error, text))
}

/// The instruction of `text` that [`assemble`] puts at `offset`, if that lies in a function. The
/// function itself stands for its locals and its final `end`.
pub fn locate(text: &str, offset: u64) -> Option<Place> {
    crate::Source { file: "", places: &places(text) }.place(offset.try_into().ok()?)
}

/// The same for every instruction, with the bytes that it takes, in order of those.
pub fn places(text: &str) -> Vec<(Range<u32>, Place)> {
    let text = without_bom(text);
    let mut spans = spans(text).unwrap_or_default();
    spans.sort_unstable_by_key(|it| it.1);
    let (mut place, mut counted) = (Place::of(text, 0), 0);
    let mut places = Vec::from_iter(spans.into_iter().map(|(bytes, offset)| {
        (place, counted) = (place.after(&text[counted..offset]), offset);
        (bytes, place)
    }));
    places.sort_unstable_by_key(|it| it.0.start);
    places
}

/// The bytes of each instruction, and its offset in the text.
fn spans(text: &str) -> Option<Vec<(Range<u32>, usize)>> {
    let mut tokens = tokens(text).ok()?;
    tokens.track_instr_spans(true);
    let Wat::Module(mut module) = parser::parse(&tokens).ok()? else { return None };
    let binary = module.encode().ok()?;
    let ModuleKind::Text(fields) = &module.kind else { return None };

    let functions = fields.iter().filter_map(|field| match field {
        ModuleField::Func(Func { span, kind: FuncKind::Inline { expression, .. }, .. }) => {
            Some((*span, expression.instr_spans.as_deref()?))
        }
        _ => None,
    });
    let bodies = Parser::new(0).parse_all(&binary).map_while(Result::ok).filter_map(|p| match p {
        Payload::CodeSectionEntry(body) => Some(body),
        _ => None,
    });
    let mut found = Vec::new();
    for ((function, spans), body) in functions.zip(bodies) {
        let (mut reader, mut start) =
            (body.get_operators_reader().ok()?, body.range().start as u32);
        let end = body.range().end as u32;
        // The locals come first. An instruction that cannot be read takes the rest of the body.
        for (index, span) in [&function].into_iter().chain(spans).enumerate() {
            let is_read = index == 0 || start < end && reader.read().is_ok();
            let next = if is_read { reader.original_position() as u32 } else { end };
            found.push((core::mem::replace(&mut start, next)..next, span.offset()));
        }
        found.push((start..end, function.offset()));
    }
    found.retain(|it| !it.0.is_empty());
    Some(found)
}
