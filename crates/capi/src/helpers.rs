//! The ways into compiled code and out of it: entries, helpers and deoptimisation.

use inlay_jit::base::Vec;
use inlay_jit::{Deopt, Entry, Exit, Symbol, Thrown};

use crate::cache::{inlay_cache, inlay_code_id};
use crate::compiler::{inlay_compiler, inlay_settings};
use crate::error::{Failure, deliver, inlay_error, inlay_status, invalid, report};
use crate::ffi::{fill, inlay_signature, inlay_type, list};
use crate::parser::inlay_location;
use crate::thread::inlay_context;

/// A stub that calls any `INLAY_CONV_FAST` function of one signature.
pub struct inlay_entry {
    entry: Entry,
    params: usize,
    results: usize,
}

/// Installs an entry, which is the cache's. The settings must pin a register.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_cache_install_entry(
    cache: &mut inlay_cache,
    compiler: &mut inlay_compiler,
    settings: &inlay_settings,
    signature: &inlay_signature,
    out: *mut *const inlay_entry,
    error: *mut inlay_error,
) -> inlay_status {
    // SAFETY: the API's contract.
    let signature = unsafe { signature.decode() };
    let mut install = || -> Result<_, Failure> {
        let signature = signature.map_err(|cause| invalid("install_entry", cause))?;
        // The room comes first, since the stub cannot be taken back.
        let mut place = Vec::new();
        place.reserve(1)?;
        cache.entries.reserve(1)?;
        let entry = cache.cache.install_entry(&mut compiler.0, &settings.decode()?, signature)?;
        let (params, results) = (signature.params.len(), signature.results.len());
        place.push(inlay_entry { entry, params, results })?;
        let entry = place.as_ptr();
        cache.entries.push(place)?;
        Ok(entry)
    };
    // SAFETY: the API's contract.
    unsafe { deliver(install(), out, error) }
}

/// Calls the function at `address`, which is in the entry's cache and has its signature and number
/// of pins. `args` and `results` have the bits of one value each, and do not overlap. It returns
/// `INLAY_OK` or `INLAY_THROWN`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_enter(
    entry: &inlay_entry,
    context: &mut inlay_context,
    address: usize,
    args: *const u64,
    results: *mut u64,
) -> inlay_status {
    // SAFETY: the API's contract, and the results are written before a slice holds them.
    let outcome = unsafe {
        let results: &mut [u64] = if entry.results == 0 {
            &mut []
        } else {
            results.write_bytes(0, entry.results);
            core::slice::from_raw_parts_mut(results, entry.results)
        };
        entry.entry.call(context, address, list(args, entry.params), results)
    };
    outcome.map_or(inlay_status::INLAY_THROWN, |()| inlay_status::INLAY_OK)
}

/// A function that compiled code calls in `INLAY_CONV_RUNTIME`. It gets six arguments, of which
/// those past the call's are junk, and room for two results. An `i32` has zeros above it. It may
/// collect, invalidate and enter compiled code again. It returns true, or false to throw.
pub type inlay_helper =
    unsafe extern "C" fn(context: *mut inlay_context, args: *const u64, results: *mut u64) -> bool;

/// Defines `symbol`, for good, as a stub that calls `helper`. Each call of it has `result_count`
/// results.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_cache_install_helper(
    cache: &mut inlay_cache,
    compiler: &mut inlay_compiler,
    settings: &inlay_settings,
    symbol: u32,
    helper: inlay_helper,
    result_count: usize,
    error: *mut inlay_error,
) -> inlay_status {
    let serve = move |context: &mut inlay_context, exit: &mut Exit| {
        let (args, mut results) = (core::array::from_fn::<u64, 6, _>(|n| exit.arg(n)), [0; 2]);
        // SAFETY: the embedder gave the helper for this.
        if !unsafe { helper(context, args.as_ptr(), results.as_mut_ptr()) } {
            return Err(Thrown);
        }
        (0..result_count).zip(results).for_each(|(index, bits)| exit.set_result(index, bits));
        Ok(())
    };
    let mut install = || -> Result<(), Failure> {
        if result_count > 2 {
            return Err(invalid("install_helper", "a helper has at most two results").into());
        }
        cache.cache.install_helper(&mut compiler.0, &settings.decode()?, Symbol(symbol), serve)?;
        Ok(())
    };
    // SAFETY: the API's contract.
    unsafe { report(install(), error) }
}

/// How many results an `inlay_deopt_helper` has room for. No function that deoptimises has more.
pub const INLAY_MAX_DEOPT_RESULTS: usize = 32;

/// Takes over from compiled code. It copies every value before anything can collect, runs the
/// frames to the end of the outermost, and stores the bits of that one's results. It returns true,
/// or false to throw.
pub type inlay_deopt_helper =
    unsafe extern "C" fn(context: *mut inlay_context, deopt: &Deopt<'_>, results: *mut u64) -> bool;

/// Defines the `deopt_stub` of the settings, for good, as a stub that calls `helper`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_cache_install_deopt_helper(
    cache: &mut inlay_cache,
    compiler: &mut inlay_compiler,
    settings: &inlay_settings,
    helper: inlay_deopt_helper,
    error: *mut inlay_error,
) -> inlay_status {
    let serve = move |context: &mut inlay_context, deopt: Deopt<'_>| {
        let mut results = [0; INLAY_MAX_DEOPT_RESULTS];
        // SAFETY: the embedder gave the helper for this.
        let returns = unsafe { helper(context, &deopt, results.as_mut_ptr()) };
        if returns { Ok(deopt.finish(&results)) } else { Err(Thrown) }
    };
    let mut install = || -> Result<(), Failure> {
        cache.cache.install_deopt_helper(&mut compiler.0, &settings.decode()?, serve)?;
        Ok(())
    };
    // SAFETY: the API's contract.
    unsafe { report(install(), error) }
}

/// Why and where code deoptimised.
#[repr(C)]
pub struct inlay_deopt_info {
    /// An `INLAY_REASON_`.
    pub reason: u8,
    /// The function, which stays valid unless the VM invalidates it.
    pub code: inlay_code_id,
    /// The place in the innermost frame.
    pub at: inlay_location,
    pub frame_count: usize,
}

#[unsafe(no_mangle)]
pub extern "C" fn inlay_deopt_describe(deopt: &Deopt<'_>) -> inlay_deopt_info {
    inlay_deopt_info {
        reason: deopt.reason().0,
        code: deopt.code().into(),
        at: deopt.location().into(),
        frame_count: deopt.frames().len(),
    }
}

/// A local or an operand of a deoptimised frame.
#[repr(C)]
pub struct inlay_deopt_value {
    /// Zero-extended. A dead value has zeros.
    pub bits: u64,
    pub ty: inlay_type,
    pub live: bool,
}

/// One frame of the VM's own program.
#[repr(C)]
pub struct inlay_deopt_frame {
    pub at: inlay_location,
    /// What it does next: an `INLAY_RESUME_`.
    pub resume: u8,
    pub local_count: usize,
    pub stack_count: usize,
}

/// Describes frame number `index`, counting from the outermost, and stores its locals and then its
/// operand stack in `values`. If they are more than `room`, it stores that many and returns
/// `INLAY_LIMIT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_deopt_read(
    deopt: &Deopt<'_>,
    index: usize,
    out: *mut inlay_deopt_frame,
    values: *mut inlay_deopt_value,
    room: usize,
) -> inlay_status {
    let mut frames = deopt.frames();
    let inner = frames.len().checked_sub(index.saturating_add(1));
    let Some(frame) = inner.and_then(|inner| frames.nth_back(inner)) else {
        return inlay_status::INLAY_INVALID;
    };
    let (local_count, stack_count) = (frame.locals.len(), frame.stack.len());
    let (at, resume) = (frame.location.into(), frame.resume as u8);
    let all = frame.locals.chain(frame.stack).map(|value| match value {
        Some(value) => inlay_deopt_value { bits: value.bits, ty: value.ty as u8, live: true },
        None => inlay_deopt_value { bits: 0, ty: 0, live: false },
    });
    // SAFETY: the API's contract.
    let count = unsafe {
        out.write(inlay_deopt_frame { at, resume, local_count, stack_count });
        fill(values, room, all)
    };
    if count <= room { inlay_status::INLAY_OK } else { inlay_status::INLAY_LIMIT }
}
