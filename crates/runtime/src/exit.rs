//! Helpers: Rust functions that compiled code calls through a runtime stub.

use core::mem::MaybeUninit;
use core::ptr::NonNull;

use inlay_base::{OutOfMemory, Vec};
use inlay_codegen::abi::{Convention, Registers};
use inlay_codegen::metadata::Dump;
use inlay_codegen::{Compiler, Settings, Target};
use inlay_debug::Named;
use inlay_ir::Type::I64;
use inlay_ir::{Pin, Signature, Symbol};
use inlay_opt::Builder;

use crate::thread::Link;
use crate::walk::{self, register};
use crate::{CodeCache, CodeId, CodeInfo, CodeMemory, Host, InstallError, VmContext};

const REGISTERS: &Registers = Host::REGISTERS;
const RUNTIME: &Convention = &REGISTERS.runtime;

/// An exception is on its way to a handler. The exception itself is the VM's to keep, as a rule in
/// its [`VmContext`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an exception was thrown")]
pub struct Thrown;

/// A Rust type for an argument or result of a helper. The 64-bit ones stand for an `i64` or a `ref`,
/// and the 32-bit ones for an `i32`.
pub trait Word {
    /// The value that a register holds.
    fn from_bits(bits: u64) -> Self;
    /// The value as a register holds it, with zeros above.
    fn to_bits(self) -> u64;
}

macro_rules! words {
    ($($ty:ty: $unsigned:ty),*) => {$(
        impl Word for $ty {
            #[inline]
            fn from_bits(bits: u64) -> Self {
                bits as Self
            }

            #[inline]
            fn to_bits(self) -> u64 {
                self as $unsigned as u64
            }
        }
    )*};
}

words!(u64: u64, i64: u64, usize: u64, u32: u32, i32: u32);

/// The `runtime` call that a helper is serving. The pins and the stack are the
/// [`Thread`](crate::Thread)'s.
#[derive(Debug)]
pub struct Exit {
    args: [u64; 6],
    results: [Option<u64>; 2],
}

impl Exit {
    /// Argument number `index`, which is below 6. A reference is as it was at the call: a
    /// collection does not visit it.
    #[inline]
    pub fn arg<T: Word>(&self, index: usize) -> T {
        T::from_bits(self.args[index])
    }

    /// Sets result number `index`, which is 0 or 1. Set exactly those that the call expects.
    #[inline]
    pub fn set_result(&mut self, index: usize, value: impl Word) {
        self.results[index] = Some(value.to_bits());
    }
}

impl<M: CodeMemory> CodeCache<M> {
    /// Defines `symbol`, for good, as a runtime stub that calls `helper`, and returns its address.
    /// Compiled code calls it with a [`Signature::runtime`]. On failure the cache is as it was.
    ///
    /// The helper is a function or a closure, and each call gets a copy of it. It may walk the stack,
    /// collect, invalidate and enter compiled code again. If it returns [`Thrown`], control goes to the
    /// nearest handler, or else the newest [`Entry::call`](crate::Entry::call) returns that. If it
    /// panics, the program aborts.
    pub fn install_helper<V: VmContext, F>(
        &mut self,
        compiler: &mut Compiler<Host>,
        settings: &Settings,
        symbol: Symbol,
        helper: F,
    ) -> Result<usize, InstallError>
    where
        F: Fn(&mut V, &mut Exit) -> Result<(), Thrown> + Copy + Send + 'static,
    {
        self.install_stub(compiler, settings, symbol, move |vm: &mut V, dump: NonNull<Dump>| {
            // SAFETY: the stub has filled in every register that can carry an argument.
            let args = core::array::from_fn(|i| unsafe { *register(dump, RUNTIME.args.int[i]) });
            let mut exit = Exit { args, results: [None; 2] };
            helper(vm, &mut exit)?;
            for (&reg, result) in RUNTIME.results.int.iter().zip(exit.results) {
                if let Some(bits) = result {
                    // SAFETY: the dump is live, and the helper has finished with it.
                    unsafe { register(dump, reg).write(bits) };
                }
            }
            Ok(())
        })
    }

    /// Installs a stub that calls `body` with its dump, once that is the thread's newest exit.
    pub(crate) fn install_stub<V: VmContext, F>(
        &mut self,
        compiler: &mut Compiler<Host>,
        settings: &Settings,
        symbol: Symbol,
        body: F,
    ) -> Result<usize, InstallError>
    where
        F: Fn(&mut V, NonNull<Dump>) -> Result<(), Thrown> + Copy + Send + 'static,
    {
        if size_of::<F>() == 0 {
            let serve = serve_plain::<V, F> as unsafe extern "C" fn(_) as usize;
            return self.add_stub(compiler, settings, symbol, serve);
        }
        let serve = serve::<V, F> as unsafe extern "C" fn(_, _) as usize;
        let body = self.keep(body)?;
        let stub = self.install_binder(compiler, settings, serve, body).and_then(|binder| {
            let stub = self.add_stub(compiler, settings, symbol, binder.address());
            stub.inspect_err(|_| self.remove(binder))
        });
        stub.inspect_err(|_| _ = self.closures.pop())
    }

    /// The address of a copy of `value` that lasts as long as the cache.
    fn keep<T: Copy>(&mut self, value: T) -> Result<usize, OutOfMemory> {
        let mut bytes = Vec::new();
        bytes.resize(size_of::<T>(), MaybeUninit::uninit())?;
        let place = bytes.as_mut_ptr().cast::<T>();
        // SAFETY: there is room for it.
        unsafe { place.write_unaligned(value) };
        self.closures.push(bytes)?;
        Ok(place.expose_provenance())
    }

    /// Installs, for good, a C function of one argument that calls `target` with `data` after it.
    #[inline(never)]
    fn install_binder(
        &mut self,
        compiler: &mut Compiler<Host>,
        settings: &Settings,
        target: usize,
        data: usize,
    ) -> Result<CodeId, InstallError> {
        let (mut b, mut settings) = (Builder::new(), *settings);
        settings.stack_limit = None;
        b.begin(Signature::c(&[I64], &[]));
        let [target, data] = [target, data].map(|address| b.i64(address as i64));
        b.call(target, Signature::c(&[I64, I64], &[]), &[b.arg(0), data]);
        b.ret(&[]);
        let code = compiler.compile(b.finish()?, &settings)?;
        self.add(&Named("inlay_binder"), code, CodeInfo::default(), false, &mut |_| None)
    }
}

/// What a stub calls if its body captures nothing.
///
/// # Safety
/// As for [`serve`]. `F` must have no size, and have had a value.
unsafe extern "C" fn serve_plain<V, F>(dump: NonNull<Dump>)
where
    V: VmContext,
    F: Fn(&mut V, NonNull<Dump>) -> Result<(), Thrown> + Copy,
{
    // SAFETY: any pointer leads to a copy of that value.
    unsafe { serve::<V, F>(dump, NonNull::dangling()) }
}

/// Runs the body of a stub.
///
/// # Safety
/// The stub must have been reached from `Entry::call` with a `V`. `body` need not be aligned.
#[inline(always)]
unsafe extern "C" fn serve<V, F>(dump: NonNull<Dump>, body: NonNull<F>)
where
    V: VmContext,
    F: Fn(&mut V, NonNull<Dump>) -> Result<(), Thrown> + Copy,
{
    // SAFETY: the caller guarantees it.
    let body = unsafe { body.read_unaligned() };
    // SAFETY: the dump is live until this returns.
    let pin = |index: usize| unsafe { register(dump, REGISTERS.pins[index]) };
    // SAFETY: the first pin is the context that `Entry::call` has lent to the compiled code.
    let vm = unsafe { &mut *(*pin(Pin::P0 as usize) as *mut V) };

    let thread = vm.thread();
    let (link, depth, pinned) =
        (Link { dump, previous: thread.newest }, thread.depth, thread.pinned);
    (thread.newest, thread.depth) = (Some(NonNull::from(&link)), depth + 1);
    // SAFETY: the stub has filled in every pin.
    (1..pinned).for_each(|index| thread.pins[index] = unsafe { *pin(index) });

    let outcome = body(vm, dump);

    // The search comes last, so that it sees what any collection has left in the saved registers.
    let thread = vm.thread();
    if outcome.is_err()
        && let Some(segment) = thread.segments().next()
    {
        // SAFETY: the helper has finished.
        unsafe { walk::throw(segment) };
    }
    // SAFETY: likewise.
    (1..pinned).for_each(|index| unsafe { *pin(index) = thread.pins[index] });
    (thread.newest, thread.depth, thread.pinned) = (link.previous, depth, pinned);
}
