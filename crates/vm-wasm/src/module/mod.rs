//! Compiled modules.

mod assemble;
pub mod info;
pub mod layout;
pub mod methods;
mod options;
mod output;
pub mod sections;
mod sources;
#[cfg(feature = "store")]
mod stored;

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use inlay_jit::debug;
use inlay_jit::ic::{Counters, MethodId, Profile, ProfileBuilder, ProfileError};
use inlay_jit::ir::interpret::symbol_address;
use inlay_jit::{CodeMemory, CodeSpace, Function, Image, SourcePos, Symbol, TrapCode};

use self::assemble::Assembler;
use self::info::ModuleInfo;
pub use self::options::{Logger, Observer, Options, WasmPolicy};
pub use self::output::{compile, inspect, translate};
use self::sources::ModuleSources;
pub use self::sources::Source;
#[cfg(feature = "store")]
pub use self::stored::store;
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
    /// How many copies of functions are inlined.
    pub inlined: usize,
}

impl Stats {
    fn new(info: &ModuleInfo, code: &sections::Bodies<'_>, code_bytes: usize) -> Self {
        let inlined = info.inline_tables.values().map(|table| table.methods().len() - 1).sum();
        Self { functions: code.bodies.len(), bytecode_bytes: code.bytes(), code_bytes, inlined }
    }
}

type AnyMemory = Box<dyn CodeMemory + Send + Sync>;

/// A module's units of code, in order.
enum Code {
    Machine { space: Box<CodeSpace<AnyMemory>>, start: usize, offsets: Vec<u32> },
    Ir(Vec<Function>),
}

impl Code {
    /// Installs an image, whose `functions` are needed only for a debugger, and gives its size.
    #[inline(never)]
    fn install(
        engine: &Engine,
        info: &ModuleInfo,
        image: &mut Image,
        offsets: Vec<u32>,
        functions: &[debug::Compiled],
        options: &Options<'_>,
    ) -> Result<(Self, usize)> {
        let mut space = Box::new(CodeSpace::new(engine.platform().code_memory()));
        space.set_debugger(options.debugger);
        let resolve = |symbol| Builtin::resolve(symbol).or_else(|| engine.platform().thunk(symbol));
        let installed = space.install_image(image, resolve)?;
        if options.debugger.is_some() {
            let placed = offsets.iter().copied().zip(functions.iter().map(|it| it.routine()));
            let sources = ModuleSources::new(info, options.source);
            space.announce(&installed, &Vec::from_iter(placed), &sources);
        }
        Ok((Self::Machine { space, start: installed.address(), offsets }, installed.size()))
    }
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
        Self::with_options(engine, binary, Options::default())
    }

    /// As [`Self::new`], but it may record, follow a profile or report its progress.
    pub fn with_options(engine: &Engine, binary: &[u8], mut options: Options<'_>) -> Result<Self> {
        let config = engine.config();
        let (mut info, bodies) = sections::read(binary)?;
        let code = if config.interpret {
            // The interpreter sees all of a store's modules as one program.
            let most_units = info.functions.len() + info.types.len();
            info.symbol_base = engine.reserve_symbols(most_units as u32)?;
            let mut functions = Vec::new();
            translate_module(&mut info, &bodies, config, &mut options, &mut functions)?;
            (Code::Ir(functions), 0)
        } else {
            let mut assembler = Assembler::new(config.target, config, &mut options);
            translate_module(&mut info, &bodies, config, &mut options, &mut assembler)?;
            let (functions, offsets) =
                (assembler.take_kept(&info)?, core::mem::take(&mut assembler.units.offsets));
            let code = Code::install(
                engine,
                &info,
                &mut assembler.units.image,
                offsets,
                &functions,
                &options,
            )?;
            assembler.report("link");
            code
        };
        Ok(Self::from_parts(engine, info, &bodies, code))
    }

    fn from_parts(
        engine: &Engine,
        info: Box<ModuleInfo>,
        bodies: &sections::Bodies<'_>,
        (code, code_bytes): (Code, usize),
    ) -> Self {
        let stats = Stats::new(&info, bodies, code_bytes);
        Self(Arc::new(Compiled { engine: engine.clone(), info, code, stats }))
    }

    /// Its size.
    pub fn stats(&self) -> Stats {
        self.0.stats
    }

    /// What its instances have counted so far, which is nothing without [`Options::record`].
    pub fn profile(&self) -> Result<Profile, ProfileError> {
        let (info, mut builder) = (self.info(), ProfileBuilder::new());
        let ran = |counters: &&Counters| counters.entry_counter().get() > 0;
        info.counters.iter().filter(ran).try_for_each(|counters| builder.add_counters(counters))?;
        // A damaged name section may name a function twice.
        for (function, name) in info.function_names().collect::<BTreeMap<_, _>>() {
            let defined = function.wrapping_sub(info.imported_functions) as usize;
            if info.counters.get(defined).filter(ran).is_some() {
                builder.name(MethodId(function), name)?;
            }
        }
        builder.finish()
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
        let inlined = info.inline_tables.get(&unit).and_then(|table| table.chain(pos).next());
        let (unit, pos) = inlined.map_or((unit, pos.0), |place| (place.method.0, place.pos));
        let function = Some(unit).filter(|&unit| (unit as usize) < info.functions.len());
        let name = info.function_names().find(|name| name.0 == unit).map(|name| name.1.into());
        let defined = unit.checked_sub(info.imported_functions);
        let start = defined.and_then(|defined| info.body_offsets.get(defined as usize));
        Trap { kind, function, name, offset: start.map(|&start| start + pos) }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module").field(&self.stats()).finish()
    }
}
