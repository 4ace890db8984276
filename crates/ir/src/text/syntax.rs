//! One function as it is written, before its names are resolved and its types inferred.
//!
//! A value may be used above its definition, so types can be inferred only once the blocks are in
//! an order that follows dominance. That is why a function is read whole into these tables first.

use inlay_base::{IdVec, Limit, Limits, Map, Span, Vec};

use super::error::{Located, Parsed};
use super::lex::{Kind, Lexer, Token};
use crate::{
    AliasClass, Block, CallConv, Inst, Shape, Signature, Slot, SlotData, SourcePos, State,
    StateData, Type, Value,
};

/// A function's first line.
#[derive(Debug)]
pub(super) struct Header<'a> {
    pub at: &'a str,
    pub conv: CallConv,
    pub names: Vec<&'a str>,
    pub params: Vec<Type>,
    pub results: Vec<Type>,
    /// The start of the next line.
    pub body: Lexer<'a>,
}

impl<'a> Header<'a> {
    /// Reads from the parameters to the end of the line.
    pub fn read(
        lexer: &mut Lexer<'a>,
        at: &'a str,
        conv: Option<CallConv>,
        limits: &Limits,
    ) -> Parsed<'a, Self> {
        let (mut names, mut params, mut results) = (Vec::new(), Vec::new(), Vec::new());
        lexer.expect("(", "expected `(`")?;
        lexer.list(")", |lexer| {
            let (name, ty) = parameter(lexer)?;
            limits.check(Limit::Instructions, params.len() + 1).at(name)?;
            names.push(name).and_then(|()| params.push(ty)).at(name)
        })?;
        if lexer.eat("->") {
            lexer.separated(|lexer| results.push(lexer.ty()?).at(at))?;
        }
        lexer.expect("{", "expected `{`")?;
        lexer.end_line()?;
        let conv = conv.unwrap_or_default();
        Signature { conv, params: &params, results: &results }.check().at(at)?;
        Ok(Self { at, conv, names, params, results, body: *lexer })
    }
}

/// Reads `name: type`.
pub(super) fn parameter<'a>(lexer: &mut Lexer<'a>) -> Parsed<'a, (&'a str, Type)> {
    let name = lexer.take(Kind::Word, "expected the name of a parameter")?;
    lexer.expect(":", "expected `:` and the parameter's type")?;
    Ok((name, lexer.ty()?))
}

/// A name, literal or symbol in the place of a value, and the type written after it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Operand<'a> {
    pub token: Token<'a>,
    pub ty: Option<Type>,
}

/// A name that is being defined, and the type written after it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Def<'a> {
    pub name: &'a str,
    pub ty: Option<Type>,
}

/// What a name stands for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Meaning {
    /// A position in [`Syntax::defs`].
    Def(usize),
    Slot(Slot),
    State(State),
}

/// One instruction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Statement<'a> {
    /// The opcode's token.
    pub at: &'a str,
    /// Its operands are positions in [`Syntax::operands`], and its type is not yet set. A
    /// constant's literal, symbol or slot is its first operand, and so is a direct callee. A
    /// frame state is a position in [`Syntax::states`].
    pub inst: Inst,
    /// The names on its left.
    pub defs: Span,
    /// The operands of a call or `return`.
    pub list: Span,
    /// The convention written in a call.
    pub conv: Option<CallConv>,
    /// What a call's callee may write.
    pub writes: Option<AliasClass>,
    pub pos: SourcePos,
}

/// One block.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Section<'a> {
    pub at: &'a str,
    pub params: Span,
    pub statements: Span,
    pub targets: Span,
    pub cold: bool,
}

/// One edge.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target<'a> {
    pub label: &'a str,
    /// The section, once every label is known.
    pub to: Block,
    pub args: Span,
    pub weight: u32,
}

#[derive(Debug, Default)]
pub(super) struct Syntax<'a> {
    /// The blocks, in the order written.
    pub sections: IdVec<Block, Section<'a>>,
    pub statements: Vec<Statement<'a>>,
    pub operands: IdVec<Value, Operand<'a>>,
    /// Every named value, with the function's arguments first.
    pub defs: Vec<Def<'a>>,
    pub targets: Vec<Target<'a>>,
    pub cases: Vec<u32>,
    pub slots: IdVec<Slot, SlotData>,
    /// The frame states, whose values are positions in `operands`.
    pub states: IdVec<State, StateData>,
    pub names: Map<&'a str, Meaning>,
    pub labels: Map<&'a str, Block>,
}

/// Where a literal that is written without a type gets one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Implied {
    /// From the instruction's own type.
    Own,
    /// From the other operand.
    Peer,
    Fixed(Type),
    Nowhere,
}

impl Implied {
    /// The rule for operand `position`, which the printer and the parser share.
    pub fn of(shape: Shape, position: usize) -> Self {
        use Shape::*;
        match (shape, position) {
            (Select, 0) | (TrapIf | DeoptIf | Branch | Switch, _) => Self::Fixed(Type::I32),
            (Load | Store | Atomic, 0) | (SetPinned | Call, _) => Self::Fixed(Type::I64),
            (Const | IntUnary | IntBinary | Shift | FloatUnary | FloatBinary | Select, _) => {
                Self::Own
            }
            (Confine, 0) | (Atomic, _) => Self::Own,
            (IntCompare | FloatCompare | Overflow, _) => Self::Peer,
            _ => Self::Nowhere,
        }
    }
}
