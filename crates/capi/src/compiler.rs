//! Settings, and compiling for this machine.

use inlay_jit::{
    Code, Compiler, Error, Function, Host, Limits, Pin, Settings, StackLimit, Symbol, detect_host,
};

use crate::error::{deliver, inlay_error, inlay_status, invalid};
use crate::ffi::Numbered;
use crate::heap::{create, destroy, place};
use crate::target::inlay_target;

/// An absent value, label, state, symbol, class or method.
pub const INLAY_NONE: u32 = 0xffff_ffff;

pub fn optional(number: u32) -> Option<u32> {
    (number != INLAY_NONE).then_some(number)
}

/// The largest function to accept. A field that is 0 has its default.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct inlay_limits {
    pub instructions: u32,
    pub operands: u32,
    pub blocks: u32,
    pub frame_bytes: u32,
    pub code_bytes: u32,
    pub locals: u32,
    pub inlined_size: u32,
    pub inline_depth: u32,
    pub work: u32,
}

impl inlay_limits {
    pub fn decode(given: Option<&Self>) -> Limits {
        let (given, mut limits) = (given.copied().unwrap_or_default(), Limits::default());
        for (limit, given) in [
            (&mut limits.instructions, given.instructions),
            (&mut limits.operands, given.operands),
            (&mut limits.blocks, given.blocks),
            (&mut limits.frame_bytes, given.frame_bytes),
            (&mut limits.code_bytes, given.code_bytes),
            (&mut limits.locals, given.locals),
            (&mut limits.inlined_size, given.inlined_size),
            (&mut limits.inline_depth, given.inline_depth),
            (&mut limits.work, given.work),
        ] {
            if given != 0 {
                *limit = given;
            }
        }
        limits
    }
}

/// How to compile a function. Start from `inlay_settings_default`.
#[repr(C)]
pub struct inlay_settings {
    /// How many registers are pinned, from 0 to 4. Functions that call each other must agree.
    pub pinned: u8,
    /// Whether frames are linked, for profilers and debuggers.
    pub frame_pointer: bool,
    /// Whether calls get the stack maps that walking, collecting and throwing need.
    pub safepoints: bool,
    /// Whether each address is mapped to a source position, for `inlay_cache_inlined_at`.
    pub positions: bool,
    /// Whether to verify the IR and the register allocation. A freestanding release build needs the
    /// `self-check` feature for that.
    pub self_check: bool,
    /// Whether to free each table as soon as it has served, so that the compiler never gets warm.
    pub frugal: bool,
    /// The symbol of a `void (uintptr_t site, uintptr_t pin0)` that traps call, and that never
    /// returns. With `INLAY_NONE`, a trap is an undefined instruction.
    pub trap_handler: u32,
    /// The symbol of the helper for deoptimisation, or `INLAY_NONE`.
    pub deopt_stub: u32,
    /// The symbol of a word that holds the lowest address that the stack may reach, or `INLAY_NONE`.
    pub stack_limit_symbol: u32,
    /// Failing that, the pinned register that the word is found from, or `INLAY_NONE`.
    pub stack_limit_pin: u32,
    /// The offset of the word from that register.
    pub stack_limit_offset: i32,
    pub limits: inlay_limits,
}

impl inlay_settings {
    pub fn decode(&self) -> Result<Settings, Error> {
        let symbol = |number| optional(number).map(Symbol);
        let mut settings = Settings::default();
        settings.pinned = self.pinned;
        settings.frame_pointer = self.frame_pointer;
        settings.safepoints = self.safepoints;
        settings.positions = self.positions;
        settings.self_check = self.self_check;
        settings.frugal = self.frugal;
        settings.trap_handler = symbol(self.trap_handler);
        settings.deopt_stub = symbol(self.deopt_stub);
        settings.stack_limit = match (symbol(self.stack_limit_symbol), self.stack_limit_pin) {
            (Some(symbol), _) => Some(StackLimit::Symbol(symbol)),
            (None, INLAY_NONE) => None,
            (None, pin) => {
                let pin = Pin::decode(pin.try_into().unwrap_or(u8::MAX));
                let pin = pin.map_err(|cause| invalid("settings", cause))?;
                Some(StackLimit::Pinned(pin, self.stack_limit_offset))
            }
        };
        settings.limits = inlay_limits::decode(Some(&self.limits));
        Ok(settings)
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn inlay_settings_default() -> inlay_settings {
    let Settings { pinned, frame_pointer, safepoints, positions, self_check, frugal, .. } =
        Settings::default();
    inlay_settings {
        pinned,
        frame_pointer,
        safepoints,
        positions,
        self_check,
        frugal,
        trap_handler: INLAY_NONE,
        deopt_stub: INLAY_NONE,
        stack_limit_symbol: INLAY_NONE,
        stack_limit_pin: INLAY_NONE,
        stack_limit_offset: 0,
        limits: inlay_limits::default(),
    }
}

/// Compiles for this machine. Reuse it: once warm, it stops allocating.
pub struct inlay_compiler(pub Compiler<Host>);

/// Makes a compiler. NULL stands for `inlay_target_default`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_compiler_new(
    target: Option<&inlay_target>,
    out: *mut *mut inlay_compiler,
) -> inlay_status {
    let target = target.map_or_else(detect_host, inlay_target::decode);
    // SAFETY: the API's contract.
    unsafe { place(out, inlay_compiler(Compiler::new(target))) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_compiler_free(compiler: *mut inlay_compiler) {
    // SAFETY: the API's contract.
    unsafe { destroy(compiler) }
}

/// Compiles a function. The code is the compiler's, and lasts until that is next used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_compile(
    compiler: &mut inlay_compiler,
    function: &Function,
    settings: &inlay_settings,
    out: *mut *const Code,
    error: *mut inlay_error,
) -> inlay_status {
    let code = settings.decode().and_then(|settings| compiler.0.compile(function, &settings));
    // SAFETY: the API's contract.
    unsafe { deliver(code.map(core::ptr::from_ref), out, error) }
}

/// How many bytes the machine code has.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_code_size(code: &Code) -> usize {
    code.bytes.len()
}

/// The machine code, before it is linked.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_code_bytes(code: &Code) -> *const u8 {
    code.bytes.as_ptr()
}

/// Makes a copy, to keep past the next compilation or to hand to another thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_code_clone(code: &Code, out: *mut *mut Code) -> inlay_status {
    // SAFETY: the API's contract.
    unsafe { create(out, core::ptr::null_mut(), code.try_clone()) }
}

/// Frees such a copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_code_free(code: *mut Code) {
    // SAFETY: the API's contract.
    unsafe { destroy(code) }
}
