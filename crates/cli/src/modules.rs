//! Separately compiled tutorial modules.

#![expect(unsafe_code)]

use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use inlay_vm_tutorial::{Linker, Program};

use crate::failure::{Failure, Outcome};
use crate::input::decode;
use crate::output;

#[derive(Args)]
#[command(next_help_heading = "Tutorial programs")]
pub struct ModuleOptions {
    /// A module that you trust, from `compile -o NAME.tutm`; repeat it for each, in order
    #[arg(long = "import", value_name = "MODULE")]
    pub imports: Vec<PathBuf>,
    /// Leave the inline info out of the module that is written
    #[arg(long)]
    no_inline_info: bool,
}

impl ModuleOptions {
    /// Refuses to write over a module that is being imported.
    pub fn keep_apart(&self, out: output::Role<'_>) -> Outcome {
        output::keep_apart(out, self.imports.iter().map(|path| ("an import", Some(&**path))))
    }

    /// Hands `finish` the imports, and the file at `path` as one more module or as source.
    fn load<T>(
        &self,
        path: &Path,
        bytes: Vec<u8>,
        finish: impl for<'s> FnOnce(Linker<'s>, &'s str) -> Result<T, inlay_vm_tutorial::Error>,
    ) -> Outcome<T> {
        let (mut modules, mut source) = (Vec::new(), String::new());
        for path in &self.imports {
            modules.push((&**path, fs::read(path).map_err(|error| Failure::in_file(path, error))?));
        }
        match is_module(path) {
            true => modules.push((path, bytes)),
            false => source = decode(path, bytes)?,
        }
        let mut linker = Linker::default();
        for (path, module) in &modules {
            // SAFETY: the user has named this module, and the manual says to trust it.
            let added = unsafe { linker.add(module) };
            let warnings;
            (linker, warnings) = added.map_err(|cause| Failure::in_file(path, cause))?;
            for warning in warnings {
                output::note(format_args!("warning: {}: {warning}", path.display()));
            }
        }
        finish(linker, &source).map_err(|error| Failure::in_text(path, error))
    }

    pub fn link(&self, path: &Path, bytes: Vec<u8>) -> Outcome<Program> {
        self.load(path, bytes, |linker, source| linker.link(source))
    }

    /// Compiles the source at `path` to the module `out`.
    pub fn compile(&self, path: &Path, out: &Path) -> Outcome {
        if !path.extension().is_some_and(|it| it.eq_ignore_ascii_case("tut")) {
            return Err(Failure::Usage("only a .tut file compiles to a module".into()));
        }
        let bytes = fs::read(path).map_err(|error| Failure::in_file(path, error))?;
        let module =
            self.load(path, bytes, |linker, source| linker.compile(source, !self.no_inline_info))?;
        output::save(out, module).map_err(|error| Failure::in_file(out, error))
    }
}

pub fn is_module(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("tutm"))
}
