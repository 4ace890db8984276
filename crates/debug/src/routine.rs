//! Machine code, with what it was compiled from.

use core::fmt::{self, Display};

use inlay_base::{OutOfMemory, Vec};
use inlay_codegen::Code;
use inlay_ic::MethodId;
use inlay_inline::{InlineTable, Location, Log};
use inlay_ir::{Function, SourcePos, Symbol};

use crate::Sources;

/// One function, as the tools see it.
#[derive(Clone, Copy, Debug)]
pub struct Routine<'a> {
    /// The symbol that it defines.
    pub symbol: Symbol,
    /// Its code.
    pub code: &'a Code,
    /// The method that it was compiled from, unless it is a stub.
    pub method: Option<MethodId>,
    /// What its source positions stand for. Without one, they are positions in `method`.
    pub inlined: Option<&'a InlineTable>,
}

impl<'a> Routine<'a> {
    /// The name of its method, or else of its symbol.
    pub fn name(self, sources: &dyn Sources) -> impl Display {
        fmt::from_fn(move |f| match self.method {
            Some(method) => sources.method_name(method).fmt(f),
            None => sources.symbol_name(self.symbol).fmt(f),
        })
    }

    /// The method and position that `pos` stands for, then the call that this is inlined at, and so
    /// on out to the compiled method.
    pub fn chain(self, pos: SourcePos) -> impl Iterator<Item = Location> + Clone + use<'a> {
        let own = self.method.filter(|_| self.inlined.is_none());
        let own = own.map(|method| Location { method, pos: pos.0 });
        self.inlined.into_iter().flat_map(move |table| table.chain(pos)).chain(own)
    }

    /// That chain as text, such as `area at a.tut:3:9, in sum at a.tut:7:5`.
    pub fn place(self, pos: SourcePos, sources: &dyn Sources) -> impl Display {
        fmt::from_fn(move |f| {
            self.chain(pos).enumerate().try_for_each(|(depth, at)| {
                let lead = if depth == 0 { "" } else { ", in " };
                write!(f, "{lead}{}", sources.method_name(at.method))?;
                match sources.line(at) {
                    Some(line) => write!(f, " at {line}"),
                    None => write!(f, " @{}", sources.position(at)),
                }
            })
        })
    }
}

/// One function, kept past the next compilation.
#[derive(Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// The symbol that it defines.
    pub symbol: Symbol,
    /// Its code.
    pub code: Code,
    /// The method that it was compiled from, unless it is a stub.
    pub method: Option<MethodId>,
    /// What its source positions stand for. Without one, they are positions in `method`.
    pub inlined: Option<InlineTable>,
    /// The decisions on inlining.
    pub log: Log,
    /// The name of each pass, and the IR after it.
    pub passes: Vec<(&'static str, Function)>,
}

impl Compiled {
    /// A stub, until more is filled in.
    pub fn new(symbol: Symbol, code: Code) -> Self {
        Self { symbol, code, method: None, inlined: None, log: Log::default(), passes: Vec::new() }
    }

    /// Keeps a copy of each of these, such as a builder's snapshots.
    pub fn add_passes(&mut self, passes: &[(&'static str, Function)]) -> Result<(), OutOfMemory> {
        passes
            .iter()
            .try_for_each(|(name, function)| self.passes.push((name, function.try_clone()?)))
    }

    /// A view of it.
    pub fn routine(&self) -> Routine<'_> {
        let Self { symbol, ref code, method, ref inlined, .. } = *self;
        Routine { symbol, code, method, inlined: inlined.as_ref() }
    }
}
