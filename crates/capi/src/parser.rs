//! Parsing a method, and the record of failed speculation.

use core::ffi::c_void;

use inlay_jit::front::{History, Parser, Request};
use inlay_jit::ic::{Counters, MethodId, Profile};
use inlay_jit::inline::{InlineTable, Location, Log};
use inlay_jit::{Function, Reason};

use crate::bytecode::{Checked, inlay_host};
use crate::compiler::inlay_limits;
use crate::error::{Failure, deliver, inlay_error, inlay_status, invalid};
use crate::ffi::inlay_signature;
use crate::heap::{destroy, place};
use crate::policy::inlay_policy;

/// A position in a method's bytecode.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct inlay_location {
    pub method: u32,
    pub pos: u32,
}

impl From<Location> for inlay_location {
    fn from(Location { method, pos }: Location) -> Self {
        Self { method: method.0, pos }
    }
}

/// What to parse, and from what knowledge. Zero is the default of every field.
#[repr(C)]
pub struct inlay_request {
    pub method: u32,
    /// The signature of the compiled function.
    pub signature: inlay_signature,
    /// Whether to enter the running method at `start`, for on-stack replacement.
    pub has_start: bool,
    pub start: u32,
    /// Whatever it says, the code is correct.
    pub profile: *const Profile,
    /// If given, the code may speculate, and so the VM must be able to deoptimise it.
    pub history: *const History,
    pub policy: *const inlay_policy,
    /// If given, the code records a profile in the counters that this returns for each method, unless
    /// those are NULL. It gets the host's context, and the counters must outlive the code.
    pub record: Option<unsafe extern "C" fn(context: *mut c_void, method: u32) -> *const Counters>,
}

/// A parsed method. All of it is the parser's, and lasts until that is next used.
#[repr(C)]
pub struct inlay_parsed {
    pub function: *const Function,
    /// These three are for its `inlay_code_info`.
    pub inlined: *const InlineTable,
    pub assumptions: *const u64,
    pub assumption_count: usize,
    /// Each inlining decision, with its reason.
    pub log: *const Log,
}

/// Makes a parser. With NULL for `limits`, it has the default ones.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_parser_new(
    limits: Option<&inlay_limits>,
    out: *mut *mut Parser,
) -> inlay_status {
    // SAFETY: the API's contract.
    unsafe { place(out, Parser::with_limits(inlay_limits::decode(limits))) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_parser_free(parser: *mut Parser) {
    // SAFETY: the API's contract.
    unsafe { destroy(parser) }
}

/// As `inlay_builder_disable`.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_parser_disable(parser: &mut Parser, passes: u32) {
    parser.set_passes(crate::builder::all_but(passes));
}

/// Parses a method, and inlines what the policy asks for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_parser_run(
    parser: &mut Parser,
    host: &inlay_host,
    request: &inlay_request,
    out: *mut inlay_parsed,
    error: *mut inlay_error,
) -> inlay_status {
    // SAFETY: the API's contract.
    let (vm, signature, profile, history, policy) = unsafe {
        let inlay_request { signature, profile, history, policy, .. } = request;
        (
            Checked::new(host),
            signature.decode(),
            profile.as_ref(),
            history.as_ref(),
            policy.as_ref(),
        )
    };
    // SAFETY: the API's contract.
    let counters = |method: MethodId| unsafe { request.record?(host.context, method.0).as_ref() };
    let run = || -> Result<_, Failure> {
        let signature = signature.map_err(|cause| invalid("parse", cause))?;
        let mut decoded = Request::new(MethodId(request.method), signature);
        (decoded.profile, decoded.history) = (profile, history);
        decoded.start = request.has_start.then_some(request.start);
        decoded.record = request.record.map(|_| &counters as _);
        let parsed = parser.parse(&mut vm?, policy.unwrap_or(&inlay_policy::default()), decoded)?;
        Ok(inlay_parsed {
            function: parsed.function,
            inlined: parsed.table,
            assumptions: parsed.assumptions.as_ptr().cast(),
            assumption_count: parsed.assumptions.len(),
            log: parsed.log,
        })
    };
    // SAFETY: the API's contract.
    unsafe { deliver(run(), out, error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_history_new(out: *mut *mut History) -> inlay_status {
    // SAFETY: the API's contract.
    unsafe { place(out, History::default()) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_history_free(history: *mut History) {
    // SAFETY: the API's contract.
    unsafe { destroy(history) }
}

/// Records that the code for the method `root` was thrown away, after deoptimising at `site`. That
/// speculation is not tried again. For `INLAY_REASON_INVALIDATED` the site is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_history_record(
    history: &mut History,
    root: u32,
    site: inlay_location,
    reason: u8,
) {
    let site = Location { method: MethodId(site.method), pos: site.pos };
    history.record(MethodId(root), site, Reason(reason));
}
