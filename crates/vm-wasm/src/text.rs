//! The text format.

use alloc::string::String;
use alloc::vec::Vec;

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
    let text = without_bom(text);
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
    let ((function, spans), body) =
        functions.zip(bodies).find(|f| f.1.range().contains(&offset))?;

    let (mut reader, mut span) = (body.get_operators_reader().ok()?, function);
    let mut spans = spans.iter();
    while reader.original_position() <= offset {
        span = spans.next().copied().unwrap_or(function);
        if reader.read().is_err() {
            break;
        }
    }
    Some(Place::of(text, span.offset()))
}
