//! Installs speculative code, invalidates it, and frees it when that is safe.

mod dependents;
mod index;
mod reclaim;

use core::mem::MaybeUninit;
use core::num::NonZeroU64;
use core::sync::atomic::AtomicU64;

use inlay_base::{Map, OutOfMemory, Shared, Vec};
use inlay_codegen::metadata::Metadata;
use inlay_codegen::{Code, Compiler, Settings};
use inlay_debug::{Debugger, Named, Routine, Sources};
use inlay_inline::{Assumption, InlineTable, Location};
use inlay_ir::Symbol;

use self::dependents::Dependents;
pub(crate) use self::index::Root;
use self::index::{CARD_BYTES, Index};
use self::reclaim::Clock;
use crate::{CodeMemory, CodeSpace, Host, InstallError, Installed, MemoryError, Patch};

/// Numbers the functions of a cache in order of installation.
type Serial = NonZeroU64;

/// Names a function in a [`CodeCache`]. It never comes to name a later one at the same address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CodeId {
    serial: Serial,
    address: usize,
    tag: u64,
}

impl CodeId {
    /// The entry point.
    pub fn address(self) -> usize {
        self.address
    }

    /// Its number among the functions of its cache, which count from 1.
    pub fn serial(self) -> u64 {
        self.serial.get()
    }

    /// The [`CodeInfo::tag`] that it was installed with.
    pub fn tag(self) -> u64 {
        self.tag
    }
}

/// What a [`CodeCache`] keeps with a function.
#[derive(Clone, Copy, Debug, Default)]
pub struct CodeInfo<'a> {
    /// The symbol by which the function refers to itself.
    pub symbol: Option<Symbol>,
    /// The VM's own word for it, such as the number of its method.
    pub tag: u64,
    /// What its source positions stand for.
    pub inlined: Option<&'a InlineTable>,
    /// The facts that it relies on.
    pub assumptions: &'a [Assumption],
}

/// What threads read of a function.
#[derive(Debug)]
pub(crate) struct Record {
    pub id: CodeId,
    pub metadata: Vec<u8>,
    pub inlined: InlineTable,
    /// Whether Rust calls it, so that a walk ends here.
    pub is_entry: bool,
    /// The time of its invalidation, or of the last report that found a frame of it.
    pub last_use: AtomicU64,
}

/// What a cache shares with its threads.
#[derive(Debug, Default)]
pub(crate) struct Common {
    pub root: Root,
    pub clock: Clock,
}

/// What only the cache knows of a function.
#[derive(Debug)]
struct Unit {
    record: Shared<Record>,
    installed: Installed,
    valid: bool,
    assumptions: Vec<Assumption>,
    /// The functions that it refers to, which are all older.
    callees: Vec<Serial>,
    /// How often it occurs among the `callees` of others.
    callers: usize,
}

/// A VM's compiled code, with all that is needed to walk, deoptimise, invalidate and free it.
///
/// Changing the cache takes `&mut self`, so a VM with several threads keeps it under a lock. Running
/// code, walking, throwing and deoptimising need only a [`Thread`](crate::Thread), and take no lock.
/// Dropping the cache frees all of its code.
#[derive(Debug)]
pub struct CodeCache<M: CodeMemory> {
    space: CodeSpace<M>,
    common: Shared<Common>,
    index: Index,
    units: Map<Serial, Unit>,
    len: usize,
    next_serial: Serial,
    dependents: Dependents,
    /// The invalid functions. It always has room for the valid ones too.
    dead: Vec<Serial>,
    /// The time of each thread's last report.
    reports: Vec<Shared<AtomicU64>>,
    /// The addresses of the helpers' stubs, and of what the embedder has defined.
    helpers: Map<Symbol, usize>,
    /// What the helpers have captured.
    pub(crate) closures: Vec<Vec<MaybeUninit<u8>>>,
}

impl<M: CodeMemory> CodeCache<M> {
    /// An empty cache.
    pub fn new(memory: M) -> Result<Self, OutOfMemory> {
        Ok(Self {
            space: CodeSpace::new(memory),
            common: Shared::new(Common::default())?,
            index: Index::default(),
            units: Map::default(),
            len: 0,
            next_serial: Serial::MIN,
            dependents: Dependents::default(),
            dead: Vec::new(),
            reports: Vec::new(),
            helpers: Map::default(),
            closures: Vec::new(),
        })
    }

    /// The space that holds the code, for its provider and its trap sites.
    pub fn space(&self) -> &CodeSpace<M> {
        &self.space
    }

    /// Sets who is told of each function and stub that is installed or freed. Do this first.
    pub fn set_debugger(&mut self, debugger: Option<&'static dyn Debugger>) {
        self.space.set_debugger(debugger);
    }

    /// Installs a function, if `holds` confirms each of its assumptions. On failure the cache is as
    /// it was.
    ///
    /// The symbols of helpers are known, and `resolve` gives the address of any other. A function of
    /// this cache that it names stays installed for as long as the new one does.
    pub fn install(
        &mut self,
        code: &Code,
        info: CodeInfo<'_>,
        resolve: impl FnMut(Symbol) -> Option<usize>,
        holds: impl FnMut(Assumption) -> bool,
    ) -> Result<CodeId, InstallError> {
        self.install_from(&Named("inlay_code"), code, info, resolve, holds)
    }

    /// As [`Self::install`], with names and lines for the [debugger](Self::set_debugger).
    pub fn install_from(
        &mut self,
        sources: &dyn Sources,
        code: &Code,
        info: CodeInfo<'_>,
        mut resolve: impl FnMut(Symbol) -> Option<usize>,
        mut holds: impl FnMut(Assumption) -> bool,
    ) -> Result<CodeId, InstallError> {
        if let Some(&broken) = info.assumptions.iter().find(|&&assumption| !holds(assumption)) {
            return Err(InstallError::Broken(broken));
        }
        if !info.assumptions.is_empty() && patches(&code.metadata).next().is_none() {
            return Err(InstallError::Malformed("it has assumptions, but no watch"));
        }
        self.add(sources, code, info, false, &mut resolve)
    }

    /// Whether `code` is installed and has not been invalidated.
    pub fn is_valid(&self, code: CodeId) -> bool {
        self.units.get(&code.serial).is_some_and(|unit| unit.valid && unit.record.id == code)
    }

    /// The function, valid or not, that has a byte at `address`.
    pub fn code_at(&self, address: usize) -> Option<CodeId> {
        // SAFETY: changing the index takes `&mut self`.
        let id = unsafe { self.common.root.find(address) }?.id;
        self.units.get(&id.serial)?.installed.range().contains(&address).then_some(id)
    }

    /// The method and position that the code at `address` came from, then the call that this is
    /// inlined at, and so on out to the compiled method. There are none unless the code was compiled
    /// with [`Settings::positions`](inlay_codegen::Settings::positions) and installed with its table.
    pub fn inlined_at(&self, address: usize) -> impl Iterator<Item = Location> + Clone {
        let chain = self.code_at(address).and_then(|id| {
            let record = &self.units.get(&id.serial)?.record;
            let position =
                Metadata::new(&record.metadata).position((address - id.address) as u32)?;
            Some(record.inlined.chain(position))
        });
        chain.into_iter().flatten()
    }

    /// Makes each watch of `code` deoptimise from now on, in every thread, and then tells `died`,
    /// which should stop the VM from entering it. Code that is already invalid is left alone.
    ///
    /// This takes nothing from the heap, but the provider of code memory can fail. The code then
    /// counts as valid still, and the call can be repeated.
    pub fn invalidate(
        &mut self,
        code: CodeId,
        died: impl FnOnce(CodeId),
    ) -> Result<(), MemoryError> {
        if self.is_valid(code) { self.retire(code.serial, died) } else { Ok(()) }
    }

    /// [Invalidates](Self::invalidate) each function that relies on `assumption`, oldest first.
    ///
    /// Call this first, and make the fact false only if it succeeds, with no [`Self::install`] in
    /// between. After a failure some code still relies on it, and that code is right as long as the
    /// fact stays true.
    pub fn invalidate_assumption(
        &mut self,
        assumption: Assumption,
        mut died: impl FnMut(CodeId),
    ) -> Result<(), MemoryError> {
        while let Some(serial) = self.dependents.first(assumption) {
            self.retire(serial, &mut died)?;
        }
        Ok(())
    }

    /// Invalidates a valid function.
    fn retire(&mut self, serial: Serial, died: impl FnOnce(CodeId)) -> Result<(), MemoryError> {
        let Some(unit) = self.units.get_mut(&serial) else { return Ok(()) };
        // SAFETY: `add` saw that each patch is one store within the code. Whoever runs the code
        // vouches for its metadata, and so for what is stored.
        unsafe { self.space.patch(&unit.installed, patches(&unit.record.metadata))? };
        unit.valid = false;
        unit.assumptions.iter().for_each(|&assumption| self.dependents.remove(assumption, serial));
        died(unit.record.id);
        // A report counts only if it comes after the VM has withdrawn the address.
        unit.record.used_at(self.common.clock.tick());
        // The room is reserved.
        let _ = self.dead.push(serial);
        Ok(())
    }

    /// Gives `symbol` an address for good. The cache's own stubs need that for the host's thunks.
    pub fn define(&mut self, symbol: Symbol, address: usize) -> Result<(), InstallError> {
        if self.helpers.get(&symbol).is_some() {
            return Err(InstallError::Duplicate(symbol));
        }
        self.helpers.insert(symbol, address)?;
        Ok(())
    }

    /// Installs a stub for good, as the definition of `symbol`.
    pub(crate) fn add_stub(
        &mut self,
        compiler: &mut Compiler<Host>,
        settings: &Settings,
        symbol: Symbol,
        helper: usize,
    ) -> Result<usize, InstallError> {
        if self.helpers.get(&symbol).is_some() {
            return Err(InstallError::Duplicate(symbol));
        }
        let stub = compiler.runtime_stub(symbol, settings)?;
        let mut resolve =
            |named| if named == symbol { Some(helper) } else { self.helpers.get(&named).copied() };
        let installed = self.space.install_aligned(None, stub, CARD_BYTES, &mut resolve)?;
        let routine = Routine { symbol, code: stub, method: None, inlined: None };
        let name = Named(format_args!("inlay_helper_{}", symbol.0));
        self.space.announce(&installed, &[(0, routine)], &name);
        let address = installed.address();
        self.helpers.insert(symbol, address).inspect_err(|_| _ = self.space.free(installed))?;
        Ok(address)
    }

    pub(crate) fn add(
        &mut self,
        sources: &dyn Sources,
        code: &Code,
        info: CodeInfo<'_>,
        is_entry: bool,
        resolve: &mut dyn FnMut(Symbol) -> Option<usize>,
    ) -> Result<CodeId, InstallError> {
        for patch in patches(&code.metadata) {
            if patch.offset + patch.bytes.len() > code.bytes.len() {
                return Err(InstallError::Malformed("a watch lies outside it"));
            } else if !patch.is_one_store() {
                return Err(InstallError::Malformed("a watch is not one byte or one aligned word"));
            }
        }
        self.dead.reserve(self.len + 1 - self.dead.len())?;
        let metadata = Vec::from_slice(&code.metadata)?;
        let inlined = info.inlined.map(InlineTable::try_clone).transpose()?.unwrap_or_default();
        let assumptions = Vec::from_slice(info.assumptions)?;

        let (mut callees, mut recorded) = (Vec::new(), Ok(()));
        let installed =
            self.space.install_aligned(info.symbol, code, CARD_BYTES, &mut |symbol| {
                if let Some(&stub) = self.helpers.get(&symbol) {
                    return Some(stub);
                }
                let address = resolve(symbol)?;
                // SAFETY: the cache is borrowed, so the index stays as it is.
                if let Some(callee) = unsafe { self.common.root.find(address) } {
                    recorded = recorded.and_then(|()| callees.push(callee.id.serial));
                }
                Some(address)
            })?;
        let method = inlined.methods().next();
        let symbol = info.symbol.unwrap_or(Symbol(u32::MAX));
        let routine = Routine { symbol, code, method, inlined: info.inlined };
        self.space.announce(&installed, &[(0, routine)], sources);

        let id = CodeId { serial: self.next_serial, address: installed.address(), tag: info.tag };
        let record = Record { id, metadata, inlined, is_entry, last_use: AtomicU64::new(0) };
        let room = recorded.and_then(|()| self.units.reserve(1));
        let record = match room.and_then(|()| Shared::new(record)) {
            Ok(record) => record,
            Err(error) => return self.space.free(installed).and(Err(error.into())),
        };
        let unit = Unit { record, installed, valid: true, assumptions, callees, callers: 0 };
        if let Err(error) = self.register(&unit) {
            self.discard(unit);
            return Err(error.into());
        }
        self.count_calls(&unit, 1);
        self.units.insert(id.serial, unit)?;
        self.len += 1;
        self.next_serial = self.next_serial.saturating_add(1);
        Ok(id)
    }

    fn register(&mut self, unit: &Unit) -> Result<(), OutOfMemory> {
        self.index.insert(&self.common.root, unit.installed.range(), &unit.record)?;
        let serial = unit.record.id.serial;
        unit.assumptions.iter().try_for_each(|&assumption| self.dependents.add(assumption, serial))
    }

    /// Undoes `add`, for a function that nothing can reach.
    pub(crate) fn remove(&mut self, code: CodeId) {
        if let Some(unit) = self.units.remove(&code.serial) {
            self.len -= 1;
            self.count_calls(&unit, -1);
            self.discard(unit);
        }
    }

    /// Undoes `register`, however far that got, and frees the code.
    fn discard(&mut self, unit: Unit) {
        for &assumption in &unit.assumptions {
            self.dependents.remove(assumption, unit.record.id.serial);
        }
        self.index.remove(&self.common.root, unit.installed.range());
        // It is this space's own code.
        let _ = self.space.free(unit.installed);
    }

    fn count_calls(&mut self, caller: &Unit, change: isize) {
        for serial in &caller.callees {
            if let Some(callee) = self.units.get_mut(serial) {
                callee.callers = callee.callers.wrapping_add_signed(change);
            }
        }
    }
}

fn patches(metadata: &[u8]) -> impl Iterator<Item = Patch<'_>> + Clone {
    let patches = Metadata::new(metadata).patches();
    patches.map(|patch| Patch { offset: patch.offset as usize, bytes: patch.bytes })
}
