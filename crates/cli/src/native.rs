//! Runs compiled text IR. It can touch any address, so every fault in it becomes an error.

#![expect(unsafe_code)]

use std::error::Error;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{mem, ptr, thread};

use inlay_jit::Type::I64;
use inlay_jit::debug::{Compiled, Debugger};
use inlay_jit::ir::Module;
use inlay_jit::{
    Address, Builder, Catch, CodeSpace, Compiler, Host, Installed, Pin, Signature, Symbol,
    SystemMemory,
};

use crate::ir::{Unit, describe_trap, name};
use crate::printer::Printer;

/// The word that holds the stack limit.
pub const STACK_LIMIT: Symbol = Symbol(u32::MAX);
/// The function through which Rust calls the entry.
const CALLER: Symbol = Symbol(u32::MAX - 1);
/// Only a VM can supply this, so IR that deoptimises compiles but does not run.
pub const DEOPT_STUB: Symbol = Symbol(u32::MAX - 2);

/// The stack that a program may use, and what is left below that for printing.
const STACK_BYTES: usize = 64 << 20;
const SPARE_BYTES: usize = 1 << 20;

static LIMIT: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static CATCH: Catch = Catch::new();
}

/// An installed module, ready to call one function.
pub struct Program {
    space: CodeSpace<SystemMemory>,
    code: Installed,
    /// Where each function starts, in order. The last is the caller.
    starts: Vec<(u32, Symbol)>,
    entry: Symbol,
}

impl Program {
    pub fn install(
        unit: &mut Unit,
        entry: Symbol,
        target: Host,
        debugger: Option<&'static dyn Debugger>,
    ) -> Result<Self, Box<dyn Error>> {
        let Unit { module, settings, image, .. } = unit;
        let signature = module.function(entry).ok_or("the entry is not a function")?.signature();

        // The caller takes an array of words, and replaces the arguments in it with the results.
        let mut b = Builder::new();
        b.begin(Signature::c(&[I64], &[]));
        let (array, zero) = (Address::new(b.arg(0)), b.i64(0));
        Pin::ALL[..settings.pinned.into()].iter().for_each(|&pin| b.set_pinned(pin, zero));
        let words = (0..).step_by(8).map(|offset| array.offset(offset));
        let args: Vec<_> =
            signature.params.iter().zip(words.clone()).map(|(&ty, at)| b.load(ty, at)).collect();
        let results = b.call(entry, signature, &args);
        results.iter().zip(words).for_each(|(result, at)| b.store(result, at));
        b.ret(&[]);
        let caller = Compiler::new(target).compile(b.finish()?, settings)?.try_clone()?;
        image.append(CALLER, &caller)?;

        let mut space = CodeSpace::new(SystemMemory);
        space.set_debugger(debugger);
        let code = space.install_image(image, |symbol| match symbol {
            STACK_LIMIT => Some(LIMIT.as_ptr() as usize),
            _ => Printer::of(module, symbol).map(|printer| printer.native as usize),
        })?;
        let symbols = module.symbols().chain([CALLER]);
        let starts = symbols.filter_map(|symbol| Some((image.offset(symbol)?, symbol))).collect();
        unit.functions.push(Compiled::new(CALLER, caller));
        let placed = unit
            .functions
            .iter()
            .filter_map(|it| Some((unit.image.offset(it.symbol)?, it.routine())));
        space.announce(&code, &Vec::from_iter(placed), unit);
        Ok(Self { space, code, starts, entry })
    }

    /// Calls the entry on a thread of its own, whose stack has a known size.
    pub fn run(&self, module: &Module, args: &[u64]) -> Result<Vec<u64>, String> {
        let types = module.function(self.entry).map_or(&[][..], |entry| &entry.results);
        let mut words = args.to_vec();
        words.resize(args.len().max(types.len()), 0);
        catch_faults();

        let call = || {
            LIMIT.store(inlay_jit::stack_pointer() - STACK_BYTES, Ordering::Relaxed);
            let start = self.starts.last().map_or(0, |start| start.0);
            // SAFETY: the caller has this signature, and the array has room for the results. What
            // the program itself does with memory is its author's to answer for.
            let caller: extern "C" fn(*mut u64) = unsafe { self.code.function(start) };
            CATCH.with(|catch| catch.run(|| caller(words.as_mut_ptr())))
        };
        let outcome = thread::scope(|scope| {
            let thread = thread::Builder::new().stack_size(STACK_BYTES + SPARE_BYTES);
            thread.spawn_scoped(scope, call).map(|thread| thread.join().expect("it cannot unwind"))
        });
        match outcome.map_err(|error| format!("cannot start a thread: {error}"))? {
            Ok(()) => Ok(types.iter().zip(words).map(|(ty, word)| word & ty.mask()).collect()),
            Err(trapped) => Err(self.describe(module, trapped.address)),
        }
    }

    fn describe(&self, module: &Module, address: usize) -> String {
        if !self.space.contains(address) {
            return format!("the program jumped to {address:#x}, where there is no function");
        }
        let offset = (address - self.code.address()) as u32;
        let (_, symbol) = self.starts[self.starts.partition_point(|start| start.0 <= offset) - 1];
        let function = name(module, symbol);
        match self.space.trap_site(address) {
            Some(site) => describe_trap(site.code, function, site.pos),
            None => format!("an access without a trap code faulted in @{function}"),
        }
    }
}

/// Makes any fault on a thread that is running a program end that run.
fn catch_faults() {
    unsafe extern "C" fn handle(signal: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
        // SAFETY: the kernel passes the context. The process reports the fault and exits, so
        // nothing relies on the frames that are dropped.
        CATCH.with(|catch| unsafe {
            if catch.is_active() {
                catch.unwind_after_signal(context, inlay_jit::signal_pc(context));
            } else {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        });
    }
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP] {
        // SAFETY: zeros are a valid action, and the handler has the signature of `SA_SIGINFO`.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = handle as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}
