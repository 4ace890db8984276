//! A program's names and lines, for debuggers and listings.

use core::fmt::{self, Write};

use inlay_jit::Symbol;
use inlay_jit::debug::{Line, Sources};
use inlay_jit::ic::MethodId;
use inlay_jit::inline::{Location, Names};

use crate::Program;

impl Names for Program {
    fn write(&self, method: MethodId, out: &mut dyn Write) -> fmt::Result {
        out.write_str(self.name(method).unwrap_or("?"))
    }
}

impl Sources for Program {
    fn line(&self, at: Location) -> Option<Line<'_>> {
        let own = self.methods.get(at.method.0 as usize).filter(|it| it.module.is_none());
        let place = own?.places.get(at.pos as usize)?;
        Some(Line { file: &self.file, line: place.line, column: place.column })
    }

    /// The methods follow the helpers.
    fn symbol(&self, symbol: Symbol, out: &mut dyn Write) -> fmt::Result {
        let Some(method) = symbol.0.checked_sub(Self::HELPERS.len() as u32) else {
            return out.write_str(Self::HELPERS[symbol.0 as usize]);
        };
        let name = self.name(MethodId(method)).unwrap_or_default();
        write!(out, "m{method}.{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
    }
}
