//! Reads programs, and their arguments.

use std::ffi::OsString;
use std::fmt::Display;
use std::fs;
use std::ops::Range;
use std::path::Path;

use inlay_jit::Type;
use inlay_jit::debug::store;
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
    /// The path, as listings and debuggers show it.
    pub name: String,
    /// The file, if it is stored code. For WebAssembly, `program` is then empty.
    pub stored: Option<Vec<u8>>,
    /// The source of a tutorial program, or of WebAssembly in the text format.
    source: Option<String>,
}

impl<'a> Input<'a> {
    /// A WebAssembly binary is known by its first bytes, and a text by its extension.
    pub fn read(common: &'a Common) -> Outcome<Self> {
        let Common { file: path, modules, inlining, .. } = common;
        modules.keep_apart(("--record", inlining.record.as_deref()))?;
        modules.keep_apart(("--log", inlining.log.as_deref()))?;
        let bytes = fs::read(path).map_err(|error| Failure::in_file(path, error))?;
        let has = |extension| path.extension().is_some_and(|e| e.eq_ignore_ascii_case(extension));
        let (name, mut stored) = (path.display().to_string(), None);
        let (program, source) = if bytes.starts_with(WASM_MAGIC) {
            (Program::Wasm(bytes), None)
        } else if has("ir") {
            (Program::Ir(decode(path, bytes)?), None)
        } else if has("tut") || is_module(path) {
            let source = String::from_utf8(bytes.clone()).ok().filter(|_| has("tut"));
            let mut program = modules.link(path, bytes)?;
            program.file.clone_from(&name);
            (Program::Tutorial(program), source)
        } else if has("inlay") {
            (stored_program(common, stored.insert(bytes))?, None)
        } else if has("wat") {
            let source = decode(path, bytes)?;
            let binary = text::assemble(&source).map_err(|error| Failure::in_text(path, error))?;
            (Program::Wasm(binary), Some(source))
        } else {
            let cause = match () {
                () if has("wasm") => "not a WebAssembly binary, which starts with \\0asm",
                () if bytes.starts_with(store::MAGIC) => {
                    "stored code, whose name must end in .inlay"
                }
                () if has("wast") => "a script, which `inlay wast` runs",
                () => "unknown kind of file: expected .ir, .tut, .wasm or .wat",
            };
            return Err(Failure::in_file(path, cause));
        };
        if !modules.imports.is_empty() && !matches!(program, Program::Tutorial(_)) {
            return Err(Failure::Usage("only a tutorial program takes --import".into()));
        }
        if common.engine.fuel.is_some() && !matches!(program, Program::Wasm(_)) {
            return Err(Failure::Usage("only WebAssembly takes --fuel".into()));
        }
        Ok(Self { path, program, name, stored, source })
    }

    /// The program as it was written, if that is text.
    pub fn text(&self) -> Option<&str> {
        if let Program::Ir(text) = &self.program { Some(text) } else { self.source.as_deref() }
    }

    /// Where each instruction of WebAssembly was written, if it came as text.
    pub fn wasm_places(&self) -> Vec<(Range<u32>, Place)> {
        self.source.as_deref().map(text::places).unwrap_or_default()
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
        match self.source.as_ref().zip(error.offset()).and_then(|(wat, at)| text::locate(wat, at)) {
            Some(place) => Failure::in_text(self.path, format_args!("{place}: {error}")),
            None => self.fault(error),
        }
    }
}

/// Stored code is not sandboxed, so it is known by its name, and never by its first bytes alone.
fn stored_program(common: &Common, bytes: &[u8]) -> Outcome<Program> {
    let inlining = &common.inlining;
    if common.engine.interpret || inlining.record.is_some() || inlining.profile.is_some() {
        return Err(Failure::Usage(
            "stored code takes no --interpret, --record or --profile".into(),
        ));
    }
    let attachment =
        store::attachment(bytes).map_err(|error| Failure::in_file(&common.file, error))?;
    Ok(match attachment.strip_prefix(crate::ir::STORED_KIND) {
        Some(text) => Program::Ir(decode(&common.file, text.into())?),
        None => Program::Wasm(Vec::new()),
    })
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
