//! Reads programs, and their arguments.

use std::ffi::OsString;
use std::fmt::Display;
use std::fs;
use std::path::Path;

use inlay_jit::Type;
use inlay_jit::text::{Literal, Place};
use inlay_vm_wasm::text;

use crate::failure::{Failure, Outcome};
use crate::modules::is_module;
use crate::options::Common;

const WASM_MAGIC: &[u8] = b"\0asm";

pub enum Program {
    Ir(String),
    Tutorial(inlay_vm_tutorial::Program),
    Wasm(Vec<u8>),
}

pub struct Input<'a> {
    pub path: &'a Path,
    pub program: Program,
    /// The source, if the program was in WebAssembly's text format.
    wat: Option<String>,
}

impl<'a> Input<'a> {
    /// A WebAssembly binary is known by its first bytes, and a text by its extension.
    pub fn read(common: &'a Common) -> Outcome<Self> {
        let Common { file: path, modules, inlining, .. } = common;
        modules.keep_apart(("--record", inlining.record.as_deref()))?;
        modules.keep_apart(("--log", inlining.log.as_deref()))?;
        let bytes = fs::read(path).map_err(|error| Failure::in_file(path, error))?;
        let has = |extension| path.extension().is_some_and(|e| e.eq_ignore_ascii_case(extension));
        let (program, wat) = if bytes.starts_with(WASM_MAGIC) {
            (Program::Wasm(bytes), None)
        } else if has("ir") {
            (Program::Ir(decode(path, bytes)?), None)
        } else if has("tut") || is_module(path) {
            (Program::Tutorial(modules.link(path, bytes)?), None)
        } else if has("wat") {
            let source = decode(path, bytes)?;
            let binary = text::assemble(&source).map_err(|error| Failure::in_text(path, error))?;
            (Program::Wasm(binary), Some(source))
        } else {
            let cause = match () {
                () if has("wasm") => "not a WebAssembly binary, which starts with \\0asm",
                () if has("wast") => "a script, which `inlay wast` runs",
                () => "unknown kind of file: expected .ir, .tut, .wasm or .wat",
            };
            return Err(Failure::in_file(path, cause));
        };
        if !modules.imports.is_empty() && !matches!(program, Program::Tutorial(_)) {
            return Err(Failure::Usage("only a tutorial program takes --import".into()));
        }
        Ok(Self { path, program, wat })
    }

    pub fn fault(&self, cause: impl Display) -> Failure {
        Failure::in_file(self.path, cause)
    }

    /// There is no function `wanted`. The message offers the first few `others`.
    pub fn no_function<'n>(&self, wanted: &str, others: impl Iterator<Item = &'n str>) -> Failure {
        const SHOWN: usize = 8;
        let mut names: Vec<_> = others.take(SHOWN + 1).map(|name| format!("{name:?}")).collect();
        if let Some(extra) = names.get_mut(SHOWN) {
            *extra = "and more".into();
        }
        let offer = if names.is_empty() { "" } else { "; --invoke can call " };
        self.fault(format_args!(
            "there is no function {wanted:?} to call{offer}{}",
            names.join(", ")
        ))
    }

    /// A WebAssembly error, with its line and column if the module came as text.
    pub fn wasm_fault(&self, error: inlay_vm_wasm::Error) -> Failure {
        if let inlay_vm_wasm::Error::Exit(status) = error {
            // As for any process, only the low byte survives.
            return Failure::Status(status as u8);
        }
        match self.wat.as_ref().zip(error.offset()).and_then(|(wat, at)| text::locate(wat, at)) {
            Some(place) => Failure::in_text(self.path, format_args!("{place}: {error}")),
            None => self.fault(error),
        }
    }
}

pub fn decode(path: &Path, bytes: Vec<u8>) -> Outcome<String> {
    String::from_utf8(bytes).map_err(|error| {
        let text = String::from_utf8_lossy(error.as_bytes());
        let place = Place::of(&text, error.utf8_error().valid_up_to());
        Failure::in_text(path, format_args!("{place}: the text is not UTF-8"))
    })
}

/// Reads the arguments of the function `name`, as bits.
pub fn arguments(name: &str, types: &[Type], args: &[OsString]) -> Outcome<Vec<u64>> {
    if args.len() != types.len() {
        let types: Vec<_> = types.iter().map(|ty| ty.name()).collect();
        let (types, given) = (types.join(", "), args.len());
        return Err(Failure::Usage(format!(
            "`{name}` takes ({types}), but got {given} argument(s)"
        )));
    }
    let parse = |(&ty, arg): (&Type, &OsString)| {
        let text = arg.to_string_lossy();
        let literal = Literal::parse(ty, &text).map_err(|cause| {
            Failure::Usage(format!("the argument {text:?} of `{name}` is not an {ty}: {cause}"))
        })?;
        Ok(literal.bits)
    };
    types.iter().zip(args).map(parse).collect()
}
