//! The callbacks through which a VM describes its bytecode and classes.

use core::ffi::{c_char, c_void};

use inlay_jit::front::{Bytecode, Call, Outline, Parse, Refusal};
use inlay_jit::ic::{ClassId, Key, MethodId};
use inlay_jit::inline::{Assumption, Hint, Location, MethodInfo, MethodKind, Methods};
use inlay_jit::{Error, Value};

use crate::compiler::{INLAY_NONE, optional};
use crate::error::invalid;
use crate::ffi::reason;
use crate::parser::inlay_location;

/// What the inliner needs to know of a method.
#[derive(Default)]
#[repr(C)]
pub struct inlay_method_info {
    /// Its length, which is above every position in it. Budgets are in the same unit.
    pub size: u32,
    /// The hash of its bytecode. A profile that was recorded with another is ignored.
    pub fingerprint: u64,
    /// Whether it is glue that only passes a call on.
    pub dispatcher: bool,
    /// Whether the VM has a short translation for it.
    pub intrinsic: bool,
    /// Positive if its author asked for it to be inlined, and negative if not to be.
    pub hint: i8,
}

impl From<MethodInfo> for inlay_method_info {
    fn from(MethodInfo { size, fingerprint, kind, hint }: MethodInfo) -> Self {
        let hint = i8::from(hint == Hint::Always) - i8::from(hint == Hint::Never);
        let (dispatcher, intrinsic) =
            (kind == MethodKind::Dispatcher, kind == MethodKind::Intrinsic);
        Self { size, fingerprint, dispatcher, intrinsic, hint }
    }
}

impl From<inlay_method_info> for MethodInfo {
    fn from(info: inlay_method_info) -> Self {
        let kind = match (info.dispatcher, info.intrinsic) {
            (true, _) => MethodKind::Dispatcher,
            (_, true) => MethodKind::Intrinsic,
            _ => MethodKind::Normal,
        };
        let hint = match info.hint {
            ..0 => Hint::Never,
            0 => Hint::None,
            1.. => Hint::Always,
        };
        Self { size: info.size, fingerprint: info.fingerprint, kind, hint }
    }
}

/// A VM's bytecode and classes. The callbacks down to `call` are needed, and the others may be
/// NULL. A method may be parsed several times, so they must have no effect that the program can see.
/// One that returns text returns NULL, or else why the method cannot be compiled.
#[repr(C)]
pub struct inlay_host {
    pub context: *mut c_void,
    /// Describes a method. `out` starts as zeros.
    pub info: Option<
        unsafe extern "C" fn(context: *mut c_void, method: u32, out: *mut inlay_method_info),
    >,
    /// The method that the call at `site` reaches for a receiver of class `key`, or with `INLAY_NONE`
    /// its fixed target. Both may come from a profile, and be anything: return `INLAY_NONE` in doubt.
    pub resolve:
        Option<unsafe extern "C" fn(context: *mut c_void, site: inlay_location, key: u32) -> u32>,
    /// Describes each instruction of a method, with the `inlay_outline_` functions.
    pub outline: Option<
        unsafe extern "C" fn(context: *mut c_void, method: u32, out: &mut Outline) -> *const c_char,
    >,
    /// Translates the instruction at `site`.
    pub translate: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            p: &mut Parse<'_>,
            site: inlay_location,
        ) -> *const c_char,
    >,
    /// Loads the class of a receiver, as an `i32`.
    pub class_of: Option<
        unsafe extern "C" fn(context: *mut c_void, p: &mut Parse<'_>, receiver: Value) -> Value,
    >,
    /// Makes a real call with `inlay_parse_call`, and pushes its results. `target` may be `INLAY_NONE`.
    pub call: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            p: &mut Parse<'_>,
            target: u32,
            args: *const Value,
            count: usize,
        ),
    >,
    /// Puts a method's arguments in its locals. By default they are the first ones.
    pub enter: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            p: &mut Parse<'_>,
            method: u32,
            args: *const Value,
            count: usize,
        ),
    >,
    /// For on-stack replacement: sets each live local and pushes the operand stack, from the
    /// compiled function's arguments.
    pub enter_running: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            p: &mut Parse<'_>,
            args: *const Value,
            count: usize,
        ) -> *const c_char,
    >,
    /// Runs at the head of each loop: the place for a safepoint poll.
    pub enter_loop: Option<unsafe extern "C" fn(context: *mut c_void, p: &mut Parse<'_>)>,
    /// Replaces a call with a few instructions and pushes its results, and returns whether it did.
    pub try_inline_trivial: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            p: &mut Parse<'_>,
            target: u32,
            args: *const Value,
            count: usize,
        ) -> bool,
    >,
    /// Whether a method must never be parsed, as for a native one.
    pub trivial_inlining_only:
        Option<unsafe extern "C" fn(context: *mut c_void, method: u32) -> bool>,
    /// Whether the instances of a class are functions.
    pub is_closure: Option<unsafe extern "C" fn(context: *mut c_void, class_id: u32) -> bool>,
    /// The only method that the virtual call at `site` can reach while the assumption that this
    /// stores holds, or `INLAY_NONE`. `bound` is a class that the receiver has, or `INLAY_NONE`.
    pub sole_target: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            site: inlay_location,
            bound: u32,
            assumption: *mut u64,
        ) -> u32,
    >,
    /// Loads the exception that a call has just thrown. A VM with handlers needs this and `rethrow`.
    pub take_exception:
        Option<unsafe extern "C" fn(context: *mut c_void, p: &mut Parse<'_>) -> Value>,
    /// A condition that holds if a handler catches the exception, or `INLAY_NONE` if it catches all.
    pub catches: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            p: &mut Parse<'_>,
            method: u32,
            handler: u32,
            exception: Value,
        ) -> Value,
    >,
    /// Throws an exception out of the compiled function, with a call that never returns.
    pub rethrow:
        Option<unsafe extern "C" fn(context: *mut c_void, p: &mut Parse<'_>, exception: Value)>,
}

/// A host that has every callback that is needed.
pub struct Checked<'a>(&'a inlay_host);

impl<'a> Checked<'a> {
    /// # Safety
    /// The callbacks must be sound to call as their comments say.
    pub unsafe fn new(host: &'a inlay_host) -> Result<Self, Error> {
        let needed = [
            (host.info.is_some(), "`info` is NULL"),
            (host.resolve.is_some(), "`resolve` is NULL"),
            (host.outline.is_some(), "`outline` is NULL"),
            (host.translate.is_some(), "`translate` is NULL"),
            (host.class_of.is_some(), "`class_of` is NULL"),
            (host.call.is_some(), "`call` is NULL"),
        ];
        let missing = needed.into_iter().find(|(is_given, _)| !is_given);
        missing.map_or(Ok(Self(host)), |(_, cause)| Err(invalid("host", cause)))
    }
}

/// Calls a callback, if it was given.
macro_rules! ask {
    ($self:ident.$name:ident($($arg:expr),*)) => {
        // SAFETY: the caller of `Checked::new` guarantees it.
        $self.0.$name.map(|callback| unsafe { callback($self.0.context, $($arg),*) })
    };
}

fn refusal(text: Option<*const c_char>, otherwise: &'static str) -> Result<(), Refusal> {
    // SAFETY: a callback gave the text, and its reasons last.
    let cause = unsafe { reason(text.ok_or(Refusal(otherwise))?) };
    cause.map_or(Ok(()), |cause| Err(Refusal(cause)))
}

const NO_BYTECODE: &str = "the VM has no bytecode";
const NO_EXCEPTIONS: &str = "the VM has no exceptions";

impl Methods for Checked<'_> {
    fn info(&mut self, method: MethodId) -> MethodInfo {
        let mut info = inlay_method_info::default();
        ask!(self.info(method.0, &mut info));
        info.into()
    }

    fn resolve(&mut self, call: Location, key: Option<Key>) -> Option<MethodId> {
        // C could not tell a class without a number from a call that has no receiver.
        let key = key.map_or(Some(INLAY_NONE), |key| optional(key.0))?;
        optional(ask!(self.resolve(call.into(), key))?).map(MethodId)
    }

    fn trivial_inlining_only(&mut self, method: MethodId) -> bool {
        ask!(self.trivial_inlining_only(method.0)).unwrap_or(false)
    }

    fn is_closure(&mut self, class: ClassId) -> bool {
        ask!(self.is_closure(class.0)).unwrap_or(false)
    }
}

impl Bytecode for Checked<'_> {
    fn outline(&mut self, method: MethodId, outline: &mut Outline) -> Result<(), Refusal> {
        refusal(ask!(self.outline(method.0, outline)), NO_BYTECODE)
    }

    fn translate(&mut self, p: &mut Parse<'_>, site: Location) -> Result<(), Refusal> {
        refusal(ask!(self.translate(p, site.into())), NO_BYTECODE)
    }

    fn class_of(&mut self, p: &mut Parse<'_>, _: Location, receiver: Value) -> Value {
        ask!(self.class_of(p, receiver)).unwrap_or_default()
    }

    fn call(&mut self, p: &mut Parse<'_>, call: Call<'_>) {
        let target = call.target.map_or(INLAY_NONE, |method| method.0);
        ask!(self.call(p, target, call.args.as_ptr(), call.args.len()));
    }

    fn enter(&mut self, p: &mut Parse<'_>, method: MethodId, args: &[Value]) {
        if ask!(self.enter(p, method.0, args.as_ptr(), args.len())).is_none() {
            (0..).zip(args).for_each(|(local, &arg)| p.set_local(local, arg));
        }
    }

    fn enter_running(
        &mut self,
        p: &mut Parse<'_>,
        _: Location,
        args: &[Value],
    ) -> Result<(), Refusal> {
        let text = ask!(self.enter_running(p, args.as_ptr(), args.len()));
        refusal(text, "the VM has no on-stack replacement")
    }

    fn enter_loop(&mut self, p: &mut Parse<'_>, _: Location) {
        ask!(self.enter_loop(p));
    }

    fn try_inline_trivial(&mut self, p: &mut Parse<'_>, target: MethodId, args: &[Value]) -> bool {
        ask!(self.try_inline_trivial(p, target.0, args.as_ptr(), args.len())).unwrap_or(false)
    }

    fn sole_target(
        &mut self,
        site: Location,
        bound: Option<ClassId>,
    ) -> Option<(MethodId, Assumption)> {
        let (bound, mut assumption) = (bound.map_or(INLAY_NONE, |class| class.0), 0);
        let method = optional(ask!(self.sole_target(site.into(), bound, &mut assumption))?)?;
        Some((MethodId(method), Assumption(assumption)))
    }

    fn take_exception(&mut self, p: &mut Parse<'_>) -> Value {
        ask!(self.take_exception(p)).unwrap_or_else(|| p.refuse(NO_EXCEPTIONS))
    }

    fn catches(
        &mut self,
        p: &mut Parse<'_>,
        method: MethodId,
        handler: u32,
        exception: Value,
    ) -> Option<Value> {
        ask!(self.catches(p, method.0, handler, exception))?.some()
    }

    fn rethrow(&mut self, p: &mut Parse<'_>, exception: Value) {
        if ask!(self.rethrow(p, exception)).is_none() {
            p.refuse(NO_EXCEPTIONS);
        }
    }
}
