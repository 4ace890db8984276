//! A VM whose helpers are closures that each test supplies.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard};

use inlay_codegen::{Code, Compiler, Settings};
use inlay_inline::Assumption;
use inlay_ir::Type::I64;
use inlay_ir::{Resume, Signature, State, Symbol, Value};
use inlay_opt::{Builder, FrameState};
use inlay_runtime::*;

pub const HELPER: Symbol = Symbol(1 << 20);
pub const DEOPT: Symbol = Symbol(1 << 21);
pub const UNARY: Signature<'_> = Signature::fast(&[I64], &[I64]);
/// What the default helper for deoptimisation returns.
pub const INTERPRETED: u64 = 1_000_000;

/// The default provider, which fails on request.
#[derive(Default)]
pub struct Flaky {
    /// How many requests succeed before one fails.
    pub fail_after: Cell<Option<usize>>,
    /// The size of the chunks that are out.
    pub lent_bytes: usize,
}

impl Drop for Flaky {
    fn drop(&mut self) {
        assert_eq!(self.lent_bytes, 0, "a chunk was never released");
    }
}

impl Flaky {
    fn request(&self, operation: &'static str) -> Result<(), MemoryError> {
        let left = self.fail_after.get();
        self.fail_after.set(left.and_then(|left| left.checked_sub(1)));
        if left == Some(0) { Err(MemoryError { operation, code: 12 }) } else { Ok(()) }
    }
}

// SAFETY: the memory is the default provider's.
unsafe impl CodeMemory for Flaky {
    fn allocate(&mut self, bytes: usize) -> Result<Chunk, MemoryError> {
        self.request("allocate")?;
        SystemMemory.allocate(bytes).inspect(|chunk| self.lent_bytes += chunk.len)
    }

    unsafe fn write(&mut self, chunk: Chunk, at: usize, bytes: &[u8]) -> Result<(), MemoryError> {
        self.request("write")?;
        // SAFETY: the caller's guarantees carry over.
        unsafe { SystemMemory.write(chunk, at, bytes) }
    }

    unsafe fn patch(
        &mut self,
        chunk: Chunk,
        patches: &mut dyn Iterator<Item = Patch<'_>>,
        range: std::ops::Range<usize>,
    ) -> Result<(), MemoryError> {
        self.request("patch")?;
        // SAFETY: the caller's guarantees carry over.
        unsafe { SystemMemory.patch(chunk, patches, range) }
    }

    unsafe fn release(&mut self, chunk: Chunk) {
        self.lent_bytes -= chunk.len;
        // SAFETY: the caller's guarantees carry over.
        unsafe { SystemMemory.release(chunk) }
    }
}

pub type Cache = Arc<Mutex<CodeCache<Flaky>>>;
type OnExit = dyn Fn(&mut Vm, &mut Exit) -> Result<(), Thrown>;
type OnDeopt = dyn Fn(&mut Vm, Deopt<'_>) -> Result<Finished, Thrown>;

pub struct Vm {
    pub thread: Thread,
    pub cache: Cache,
    /// For functions of the signature [`UNARY`].
    pub entry: Entry,
    on_exit: Rc<OnExit>,
    on_deopt: Rc<OnDeopt>,
}

impl VmContext for Vm {
    fn thread(&mut self) -> &mut Thread {
        &mut self.thread
    }
}

impl Vm {
    pub fn new(cache: Cache, entry: Entry) -> Self {
        let thread = cache.lock().unwrap().thread().unwrap();
        let on_deopt = Rc::new(|_: &mut Vm, deopt: Deopt<'_>| Ok(deopt.finish(&[INTERPRETED])));
        Self { thread, cache, entry, on_exit: Rc::new(|_, _| Ok(())), on_deopt }
    }

    pub fn on_exit(&mut self, body: impl Fn(&mut Vm, &mut Exit) -> Result<(), Thrown> + 'static) {
        self.on_exit = Rc::new(body);
    }

    pub fn on_deopt(
        &mut self,
        body: impl Fn(&mut Vm, Deopt<'_>) -> Result<Finished, Thrown> + 'static,
    ) {
        self.on_deopt = Rc::new(body);
    }

    pub fn cache(&self) -> MutexGuard<'_, CodeCache<Flaky>> {
        self.cache.lock().unwrap()
    }

    /// Calls a function of the signature [`UNARY`].
    pub fn call(&mut self, address: usize, argument: u64) -> Result<u64, Thrown> {
        let mut result = [0];
        // SAFETY: the tests pass such functions of this cache.
        unsafe { self.entry.call(self, address, &[argument], &mut result)? };
        Ok(result[0])
    }

    pub fn report(&mut self) {
        // SAFETY: no test calls code after invalidating it and reporting.
        unsafe { self.thread.report() }
    }

    pub fn invalidate(&self, code: CodeId) {
        self.cache().invalidate(code, drop).unwrap();
    }

    /// Reclaims, and gives the tags of what was freed.
    pub fn reclaim(&self) -> Vec<u64> {
        let mut freed = Vec::new();
        self.cache().reclaim(|code| freed.push(code.tag()));
        freed
    }
}

pub fn settings() -> Settings {
    let mut settings = Settings::default();
    (settings.pinned, settings.deopt_stub, settings.self_check) = (1, Some(DEOPT), true);
    settings
}

/// Installs both helpers and the entry for [`UNARY`].
pub fn install_stubs<M: CodeMemory>(
    cache: &mut CodeCache<M>,
    compiler: &mut Compiler<Host>,
    settings: &Settings,
) -> Result<Entry, InstallError> {
    cache.install_helper(compiler, settings, HELPER, |vm: &mut Vm, exit| {
        vm.on_exit.clone()(vm, exit)
    })?;
    cache.install_deopt_helper(compiler, settings, |vm: &mut Vm, deopt| {
        vm.on_deopt.clone()(vm, deopt)
    })?;
    cache.install_entry(compiler, settings, UNARY)
}

pub fn compile(
    settings: &Settings,
    signature: Signature<'_>,
    body: impl FnOnce(&mut Builder),
) -> Code {
    let mut b = Builder::new();
    b.begin(signature);
    body(&mut b);
    let mut compiler = Compiler::new(detect_host());
    compiler.compile(b.finish().unwrap(), settings).unwrap().try_clone().unwrap()
}

/// A VM and its functions. Each has its number as its tag and as its symbol.
pub struct Rig {
    pub vm: Vm,
    pub settings: Settings,
    pub functions: Vec<CodeId>,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(settings())
    }

    pub fn with(settings: Settings) -> Self {
        let mut cache = CodeCache::new(Flaky::default()).unwrap();
        let entry = install_stubs(&mut cache, &mut Compiler::new(detect_host()), &settings);
        let vm = Vm::new(Arc::new(Mutex::new(cache)), entry.unwrap());
        Self { vm, settings, functions: Vec::new() }
    }

    pub fn entry(&self, signature: Signature<'_>) -> Entry {
        let mut compiler = Compiler::new(detect_host());
        self.vm.cache().install_entry(&mut compiler, &self.settings, signature).unwrap()
    }

    pub fn install(&mut self, code: &Code, info: CodeInfo<'_>) -> Result<CodeId, InstallError> {
        let tag = self.functions.len() as u64;
        let info = CodeInfo { symbol: Some(Symbol(tag as u32)), tag, ..info };
        let resolve = |symbol: Symbol| Some(self.functions.get(symbol.0 as usize)?.address());
        let id = self.vm.cache().install(code, info, resolve, |_| true)?;
        self.functions.push(id);
        Ok(id)
    }

    pub fn define(&mut self, signature: Signature<'_>, body: impl FnOnce(&mut Builder)) -> CodeId {
        self.install(&compile(&self.settings, signature, body), CodeInfo::default()).unwrap()
    }

    /// Installs [`watched`] code with these assumptions.
    pub fn assuming(&mut self, assumptions: &[u64], callee: Option<CodeId>) -> CodeId {
        let assumptions: Vec<_> = assumptions.iter().copied().map(Assumption).collect();
        let info = CodeInfo { assumptions: &assumptions, ..CodeInfo::default() };
        self.install(&watched(&self.settings, callee), info).unwrap()
    }
}

pub fn symbol(code: CodeId) -> Symbol {
    Symbol(code.tag() as u32)
}

/// The state of a frame that is not inlined.
pub fn state(b: &mut Builder, pos: u32, resume: Resume, locals: &[Value]) -> State {
    b.frame_state(FrameState { parent: None, method: 0, pos, resume, locals, stack: &[] })
}

/// A [`UNARY`] function that passes its argument to `callee`, or else to the helper, and returns one
/// more than it gets back. It has a watch at position 0, and one after the call at position 1.
pub fn watched(settings: &Settings, callee: Option<CodeId>) -> Code {
    compile(settings, UNARY, |b| {
        let mut x = b.arg(0);
        let entry = state(b, 0, Resume::Execute, &[x]);
        b.watch(entry);
        match callee {
            Some(callee) => x = b.call(symbol(callee), UNARY, &[x]).get(0),
            None => _ = b.call(HELPER, Signature::runtime(&[I64], &[]), &[x]),
        }
        let after = state(b, 1, Resume::AfterCall, &[x]);
        b.watch(after);
        let one = b.i64(1);
        let sum = b.add(x, one);
        b.ret(&[sum]);
    })
}
