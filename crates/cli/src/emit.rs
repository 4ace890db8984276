//! The forms that `--emit` gives machine code.

use std::io::Write;

use inlay_jit::Disassemble;
use inlay_jit::debug::elf::{self, Elf};
use inlay_jit::debug::store::Storable;
use inlay_jit::debug::{Compiled, Page, Sources, html, listing};

use crate::failure::Outcome;
use crate::input::{Input, Program};
use crate::options::Emit;

/// A target that every tool knows.
pub trait Tooled: Disassemble + Elf + Storable {}

impl<T: Disassemble + Elf + Storable> Tooled for T {}

/// What `compile` is to write.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub emit: Emit,
    /// Part of the name of each function to show.
    pub function: Option<&'a str>,
}

impl Wanted<'_> {
    /// A listing, a page or an object.
    pub fn render(
        self,
        target: impl Tooled,
        input: &Input<'_>,
        mut functions: Vec<Compiled>,
        sources: &dyn Sources,
    ) -> Outcome<Vec<u8>> {
        if let Some(part) = self.function {
            functions.retain(|it| it.routine().name(sources).to_string().contains(part));
            if functions.is_empty() {
                return Err(input.fault(format_args!("no function has {part:?} in its name")));
            }
        }
        match self.emit {
            Emit::Obj => {
                elf::object(&target, &functions, sources).map_err(|error| input.fault(error))
            }
            Emit::Html => {
                let files = Vec::from_iter(input.text().map(|text| (&*input.name, text)));
                let page =
                    Page { title: &input.name, functions: &functions, sources, files: &files };
                Ok(html(&target, page).to_string().into())
            }
            _ => {
                let mut out = Vec::new();
                for routine in functions.iter().map(Compiled::routine) {
                    let gap = if out.is_empty() { "" } else { "\n" };
                    let _ = match input.program {
                        Program::Tutorial(_) => write!(out, "{gap}{}", routine.name(sources)),
                        _ => write!(out, "{gap}@{}", sources.symbol_name(routine.symbol)),
                    };
                    let _ = write!(out, ":\n{}", listing(&target, routine, sources));
                }
                Ok(out)
            }
        }
    }
}
