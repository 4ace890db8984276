//! Compiled modules.

pub mod info;
pub mod layout;
mod output;
pub mod sections;

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use inlay_jit::interpret::symbol_address;
use inlay_jit::{Chunk, CodeMemory, CodeSpace, Function, MemoryError, SourcePos, Symbol, TrapCode};

use self::info::ModuleInfo;
use self::output::Assembler;
pub use self::output::{Observer, compile, translate};
use crate::store::Builtin;
use crate::translate::translate_module;
use crate::{Engine, ExternType, Result, Trap, TrapKind};

/// The size of a module before and after compiling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// How many functions it defines.
    pub functions: usize,
    /// The bytes of their bodies.
    pub bytecode_bytes: usize,
    /// The bytes of machine code, with the thunks for imports and the entries for the host.
    pub code_bytes: usize,
}

impl Stats {
    fn new(code: &sections::Bodies<'_>, code_bytes: usize) -> Self {
        let bytecode_bytes = code.bodies.iter().map(|body| body.as_bytes().len()).sum();
        Self { functions: code.bodies.len(), bytecode_bytes, code_bytes }
    }
}

struct AnyMemory(Box<dyn CodeMemory + Send + Sync>);

// SAFETY: every call is passed on to a provider that keeps the same promises.
unsafe impl CodeMemory for AnyMemory {
    fn allocate(&mut self, bytes: usize) -> Result<Chunk, MemoryError> {
        self.0.allocate(bytes)
    }

    unsafe fn write(&mut self, chunk: Chunk, at: usize, bytes: &[u8]) -> Result<(), MemoryError> {
        // SAFETY: the caller's guarantees are passed on.
        unsafe { self.0.write(chunk, at, bytes) }
    }

    unsafe fn release(&mut self, chunk: Chunk) {
        // SAFETY: the caller's guarantees are passed on.
        unsafe { self.0.release(chunk) }
    }
}

/// A module's units of code, in order.
enum Code {
    Machine { space: Box<CodeSpace<AnyMemory>>, start: usize, offsets: Vec<u32> },
    Ir(Vec<Function>),
}

struct Compiled {
    engine: Engine,
    info: Box<ModuleInfo>,
    code: Code,
    stats: Stats,
}

/// A valid module and its code. Clones share both, and any thread can use one.
#[derive(Clone)]
pub struct Module(Arc<Compiled>);

impl Module {
    /// Validates and compiles a module in the binary format.
    pub fn new(engine: &Engine, binary: &[u8]) -> Result<Self> {
        Self::observed(engine, binary, None)
    }

    /// As [`Self::new`], with reports of its progress.
    pub fn observed(engine: &Engine, binary: &[u8], observer: Option<Observer>) -> Result<Self> {
        let config = engine.config();
        let (mut info, bodies) = sections::read(binary)?;
        let (code, code_bytes) = if config.interpret {
            // The interpreter sees all of a store's modules as one program.
            let most_units = info.functions.len() + info.types.len();
            info.symbol_base = engine.reserve_symbols(most_units as u32)?;
            let mut functions = Vec::new();
            translate_module(&mut info, &bodies, config, &mut functions)?;
            (Code::Ir(functions), 0)
        } else {
            let observer = observer.map(|observer| observer as Observer<'_>);
            let mut assembler = Assembler::new(config.target, config, observer);
            translate_module(&mut info, &bodies, config, &mut assembler)?;
            let mut space = Box::new(CodeSpace::new(AnyMemory(engine.platform().code_memory())));
            let installed = space.install_image(&mut assembler.image, Builtin::resolve)?;
            assembler.report("link");
            let (start, offsets) = (installed.address(), assembler.offsets);
            (Code::Machine { space, start, offsets }, installed.size())
        };
        let stats = Stats::new(&bodies, code_bytes);
        Ok(Self(Arc::new(Compiled { engine: engine.clone(), info, code, stats })))
    }

    /// Its size.
    pub fn stats(&self) -> Stats {
        self.0.stats
    }

    /// The two names and the type of each import, in order.
    pub fn imports(&self) -> impl Iterator<Item = (&str, &str, ExternType)> {
        let info = self.info();
        info.imports.iter().map(|i| (&*i.module, &*i.name, info.extern_type(i.kind, i.index)))
    }

    /// The name and the type of each export, sorted by name.
    pub fn exports(&self) -> impl Iterator<Item = (&str, ExternType)> {
        let info = self.info();
        info.exports.iter().map(|(name, &(kind, index))| (&**name, info.extern_type(kind, index)))
    }

    /// Whether instantiating it runs a start function.
    pub fn has_start(&self) -> bool {
        self.info().start.is_some()
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.0.engine
    }

    pub(crate) fn info(&self) -> &ModuleInfo {
        &self.0.info
    }

    /// The address of a unit of code, which for the interpreter is a made-up one.
    pub(crate) fn address(&self, unit: u32) -> u64 {
        match &self.0.code {
            Code::Machine { start, offsets, .. } => {
                (start + offsets[unit as usize] as usize) as u64
            }
            Code::Ir(_) => symbol_address(self.info().symbol(unit)),
        }
    }

    /// The unit that the interpreter knows as `symbol`, and its IR, if it is one of this module's.
    pub(crate) fn interpreted(&self, symbol: Symbol) -> Option<(u32, &Function)> {
        let Code::Ir(functions) = &self.0.code else { return None };
        let unit = symbol.0.checked_sub(self.info().symbol(0).0)?;
        Some((unit, functions.get(unit as usize)?))
    }

    /// The unit, code and position of the trap site at `address`. A signal handler may call this.
    pub(crate) fn trap_site(&self, address: usize) -> Option<(u32, TrapCode, SourcePos)> {
        let Code::Machine { space, offsets, .. } = &self.0.code else { return None };
        let site = space.trap_site(address)?;
        let unit = offsets.partition_point(|&start| start <= site.offset) - 1;
        Some((unit as u32, site.code, site.pos))
    }

    /// Describes a trap at `pos` in a unit of code.
    pub(crate) fn trap(&self, unit: u32, kind: TrapKind, pos: SourcePos) -> Trap {
        let info = self.info();
        let function = Some(unit).filter(|&unit| (unit as usize) < info.functions.len());
        let name = info.function_names().find(|name| name.0 == unit).map(|name| name.1.into());
        let defined = unit.checked_sub(info.imported_functions);
        let start = defined.and_then(|defined| info.body_offsets.get(defined as usize));
        // The stack check comes before the first instruction.
        Trap { kind, function, name, offset: start.map(|&start| start.max(pos.0)) }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module").field(&self.stats()).finish()
    }
}
