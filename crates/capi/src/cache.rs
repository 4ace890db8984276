//! Installing, invalidating and freeing code that speculates.

use core::ffi::c_void;

use inlay_jit::base::Vec;
use inlay_jit::inline::{Assumption, InlineTable};
use inlay_jit::{Code, CodeCache, CodeId, CodeInfo, Symbol};

use crate::compiler::optional;
use crate::error::{Failure, deliver, inlay_error, inlay_status, report};
use crate::ffi::{fill, list};
use crate::heap::{create, destroy};
use crate::helpers::inlay_entry;
use crate::memory::{Provider, inlay_code_memory};
use crate::parser::inlay_location;
use crate::space::{inlay_resolve, inlay_trap_site, resolver};

/// A VM's compiled code, with all that is needed to walk, deoptimise, invalidate and free it. A VM
/// with threads keeps it under a lock, which running code does not take.
pub struct inlay_cache {
    pub cache: CodeCache<Provider>,
    /// Each is alone in its vector, so that it never moves.
    pub entries: Vec<Vec<inlay_entry>>,
}

/// Names a function in a cache. It never comes to name a later one at the same address.
#[derive(PartialEq)]
#[repr(C)]
pub struct inlay_code_id {
    /// Its entry point.
    pub address: usize,
    /// The tag that it was installed with.
    pub tag: u64,
    /// Its number among the functions of the cache, which is never 0.
    pub serial: u64,
}

impl From<CodeId> for inlay_code_id {
    fn from(id: CodeId) -> Self {
        Self { address: id.address(), tag: id.tag(), serial: id.serial() }
    }
}

impl inlay_cache {
    fn find(&self, id: &inlay_code_id) -> Option<CodeId> {
        self.cache.code_at(id.address).filter(|&found| *id == found.into())
    }
}

/// What a cache keeps with a function, and asks when it installs one. Zero is every default.
#[repr(C)]
pub struct inlay_code_info {
    /// The VM's own word for it, such as the number of its method.
    pub tag: u64,
    /// Whether the function refers to itself, as `symbol`.
    pub has_symbol: bool,
    pub symbol: u32,
    /// What its source positions stand for, or NULL.
    pub inlined: *const InlineTable,
    /// The facts that it relies on.
    pub assumptions: *const u64,
    pub assumption_count: usize,
    /// For the two callbacks.
    pub context: *mut c_void,
    /// Gives the symbols other than those of helpers.
    pub resolve: inlay_resolve,
    /// Says whether an assumption still holds. NULL says that all do.
    pub holds: Option<unsafe extern "C" fn(context: *mut c_void, assumption: u64) -> bool>,
}

/// Is told of a function. It must not use the cache. NULL is told nothing.
pub type inlay_code_hook =
    Option<unsafe extern "C" fn(context: *mut c_void, code: *const inlay_code_id)>;

/// # Safety
/// `hook` must be sound to call with `context`.
unsafe fn teller(hook: inlay_code_hook, context: *mut c_void) -> impl FnMut(CodeId) {
    // SAFETY: the caller guarantees it.
    move |id| hook.map_or((), |hook| unsafe { hook(context, &id.into()) })
}

/// Makes a cache, with a copy of `memory`. On Linux, NULL stands for the system's memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_cache_new(
    memory: Option<&inlay_code_memory>,
    out: *mut *mut inlay_cache,
) -> inlay_status {
    let new = || -> Result<_, Failure> {
        Ok(inlay_cache { cache: CodeCache::new(Provider::new(memory)?)?, entries: Vec::new() })
    };
    // SAFETY: the API's contract.
    unsafe { create(out, core::ptr::null_mut(), new()) }
}

/// Frees a cache, with all of its code, helpers and entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_cache_free(cache: *mut inlay_cache) {
    // SAFETY: the API's contract.
    unsafe { destroy(cache) }
}

/// Gives a symbol an address for good. The cache's own stubs need that for the host's thunks.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_cache_define(
    cache: &mut inlay_cache,
    symbol: u32,
    address: usize,
) -> inlay_status {
    // SAFETY: there is no error to write.
    unsafe { report(cache.cache.define(Symbol(symbol), address), core::ptr::null_mut()) }
}

/// Installs a function. On failure the cache is as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_cache_install(
    cache: &mut inlay_cache,
    code: &Code,
    info: &inlay_code_info,
    out: *mut inlay_code_id,
    error: *mut inlay_error,
) -> inlay_status {
    // SAFETY: the API's contract. An assumption is a `u64`.
    unsafe {
        let kept = CodeInfo {
            symbol: optional(info.symbol).filter(|_| info.has_symbol).map(Symbol),
            tag: info.tag,
            inlined: info.inlined.as_ref(),
            assumptions: list(info.assumptions.cast::<Assumption>(), info.assumption_count),
        };
        let holds = |it: Assumption| info.holds.is_none_or(|holds| holds(info.context, it.0));
        let id = cache.cache.install(code, kept, resolver(info.resolve, info.context), holds);
        deliver(id.map(inlay_code_id::from), out, error)
    }
}

/// Whether a function is installed and has not been invalidated.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_cache_is_valid(cache: &inlay_cache, code: &inlay_code_id) -> bool {
    cache.find(code).is_some_and(|id| cache.cache.is_valid(id))
}

/// Makes each watch of a function deoptimise from now on, and tells `died` unless it was invalid
/// already. Only the provider of code memory can fail, and the call can then be repeated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_cache_invalidate(
    cache: &mut inlay_cache,
    code: &inlay_code_id,
    died: inlay_code_hook,
    context: *mut c_void,
    error: *mut inlay_error,
) -> inlay_status {
    let Some(id) = cache.find(code) else { return inlay_status::INLAY_OK };
    // SAFETY: the API's contract.
    unsafe { report(cache.cache.invalidate(id, teller(died, context)), error) }
}

/// Invalidates each function that relies on an assumption. Make the fact false only after this
/// has succeeded, and install nothing in between.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_cache_invalidate_assumption(
    cache: &mut inlay_cache,
    assumption: u64,
    died: inlay_code_hook,
    context: *mut c_void,
    error: *mut inlay_error,
) -> inlay_status {
    // SAFETY: the API's contract.
    unsafe {
        let died = teller(died, context);
        report(cache.cache.invalidate_assumption(Assumption(assumption), died), error)
    }
}

/// Frees each invalid function that nothing can reach, and tells `freed`. It returns how many
/// invalid ones are left, which wait for `inlay_context_report` or for their callers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_cache_reclaim(
    cache: &mut inlay_cache,
    freed: inlay_code_hook,
    context: *mut c_void,
) -> usize {
    // SAFETY: the API's contract.
    cache.cache.reclaim(unsafe { teller(freed, context) });
    cache.cache.unreclaimed()
}

/// The trap site at exactly `address`.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_cache_trap_site(cache: &inlay_cache, address: usize) -> inlay_trap_site {
    inlay_trap_site::find(cache.cache.space(), address)
}

/// The methods and positions that the code at `address` came from, innermost first. It stores up
/// to `room` of them, and returns how many there are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_cache_inlined_at(
    cache: &inlay_cache,
    address: usize,
    out: *mut inlay_location,
    room: usize,
) -> usize {
    // SAFETY: the API's contract.
    unsafe { fill(out, room, cache.cache.inlined_at(address).map(inlay_location::from)) }
}
