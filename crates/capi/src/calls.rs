//! Calls, and dispatch through a cache.

use core::ffi::c_void;

use inlay_jit::front::emit;
use inlay_jit::ic::DispatchCache;
use inlay_jit::{
    AliasClass, Builder, CallOptions, Callee, Label, Signature, Symbol, Value, Values,
};

use crate::ffi::{attempt, fill, inlay_signature, list};

/// What a call goes to. Zero is the default of every field.
#[repr(C)]
pub struct inlay_callee {
    pub signature: inlay_signature,
    pub symbol: u32,
    /// With `indirect`, the `i64` that has the address. The symbol is then ignored.
    pub address: Value,
    pub indirect: bool,
    /// Whether it writes no memory that this function reads.
    pub writes_nothing: bool,
    /// Otherwise the alias class that it may write, or 0 for any.
    pub writes: u16,
}

/// A call, as the builder and the parser take it.
pub struct Decoded<'a> {
    pub callee: Callee,
    pub signature: Signature<'a>,
    pub args: &'a [Value],
    pub writes: Option<AliasClass>,
}

impl inlay_callee {
    /// # Safety
    /// The signature must be valid, and `args` must have a value for each of its parameters.
    #[inline]
    pub unsafe fn decode(&self, args: *const Value) -> Result<Decoded<'_>, &'static str> {
        // SAFETY: the caller guarantees both.
        let (signature, args) =
            unsafe { (self.signature.decode()?, list(args, self.signature.param_count)) };
        let callee = if self.indirect { self.address.into() } else { Symbol(self.symbol).into() };
        let writes = (!self.writes_nothing).then_some(AliasClass(self.writes));
        Ok(Decoded { callee, signature, args, writes })
    }

    /// Stores a value for each result of the signature, even after an error.
    ///
    /// # Safety
    /// `out` must have room for them.
    #[inline]
    pub unsafe fn store(&self, results: Values, out: *mut Value) {
        let count = self.signature.result_count;
        // SAFETY: the caller guarantees the room.
        unsafe { fill(out, count, (0..count).map(|index| results.get(index))) };
    }
}

/// Calls a function. `args` and `results` are as long as its signature says. If it throws, control
/// goes to `handler`, or with `INLAY_NONE` leaves this function too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_call(
    b: &mut Builder,
    callee: &inlay_callee,
    args: *const Value,
    results: *mut Value,
    handler: Label,
) {
    let values = attempt(b, "call", |b| {
        // SAFETY: the API's contract.
        let call = unsafe { callee.decode(args)? };
        let options = CallOptions { handler: handler.some(), writes: call.writes };
        Ok(b.call_with(call.callee, call.signature, call.args, options))
    });
    // SAFETY: the API's contract.
    unsafe { callee.store(values, results) }
}

/// Returns what the callee returns, without keeping this frame. Both use `INLAY_CONV_FAST`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_tail_call(
    b: &mut Builder,
    callee: &inlay_callee,
    args: *const Value,
) {
    // SAFETY: the API's contract.
    let call = unsafe { callee.decode(args) };
    attempt(b, "tail_call", |b| call.map(|it| b.tail_call(it.callee, it.signature, it.args)));
}

/// The target, as an `i64`, for the `i32` in `class_id`: from `cache` if that holds the class, and
/// else from the cold code that `miss` writes now. The cache must outlive the code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_dispatch(
    b: &mut Builder,
    cache: &DispatchCache<'_>,
    class_id: Value,
    miss: unsafe extern "C" fn(context: *mut c_void, b: &mut Builder) -> Value,
    context: *mut c_void,
) -> Value {
    // SAFETY: the API's contract.
    emit::dispatch(b, |b| b, cache, class_id, |b| unsafe { miss(context, b) })
}
