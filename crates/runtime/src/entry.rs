//! The way from Rust into compiled code.

use inlay_base::{Error, Vec};
use inlay_codegen::{Compiler, Settings};
use inlay_debug::Named;
use inlay_ir::Type::{I32, I64};
use inlay_ir::{CallConv, Function, Pin, Signature};
use inlay_opt::{Address, Builder, CallOptions};

use crate::adapter::to_bits;
use crate::{CodeCache, CodeInfo, CodeMemory, Host, InstallError, Thrown, VmContext};

/// Takes the pins, the callee, the arguments and the results, and says whether the callee returned.
type Stub = unsafe extern "C" fn(*mut u64, usize, *const u64, *mut u64) -> u32;

/// A stub that calls any `fast` function of one signature. It lasts as long as its cache.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    stub: Stub,
    pinned: u8,
    params: u32,
    results: u32,
}

impl Entry {
    /// Calls the function at `address` with the bits of `args`, and leaves the bits of its results,
    /// zero-extended, at the start of `results`. [`Pin::P0`] points to `vm` meanwhile, and the other
    /// pins come from its [`Thread`](crate::Thread) and go back there.
    ///
    /// # Panics
    /// If either slice is shorter than the signature says.
    ///
    /// # Safety
    /// - The function must have this signature, and the code must be sound to run. Its
    ///   [`Code`](inlay_codegen::Code) must be as the compiler made it, since the runtime reads and
    ///   writes the stack where the metadata says.
    /// - The code and the stubs must be for a target that passes [`check_host`](crate::check_host).
    /// - It, and each function that it calls in the `fast` convention, must be installed in the
    ///   cache of this entry and of the thread, and must have been compiled with safepoints and with
    ///   as many pins. The cache must outlive the call.
    /// - Each helper that they call must take a `V`, and agree with the call on its results.
    /// - All that safe code hands to the compiled code must be fit for it: the results of helpers and
    ///   of deoptimisations, pins, updated roots, and the objects of [`VmContext::allocate`].
    /// - Until the call ends, `vm` must keep the same thread and the code must leave `P0` alone. A
    ///   [`Catch`](crate::Catch) may end it early, but not past a helper.
    #[inline]
    pub unsafe fn call<V: VmContext>(
        self,
        vm: &mut V,
        address: usize,
        args: &[u64],
        results: &mut [u64],
    ) -> Result<(), Thrown> {
        let (args, results) =
            (&args[..self.params as usize], &mut results[..self.results as usize]);
        let thread = vm.thread();
        thread.pinned = self.pinned.into();
        let (pinned, mut pins) = (thread.pinned, thread.pins);
        pins[Pin::P0 as usize] = core::ptr::from_mut(vm) as u64;
        // SAFETY: the slices are long enough, and the caller vouches for the rest.
        let returned =
            unsafe { (self.stub)(pins.as_mut_ptr(), address, args.as_ptr(), results.as_mut_ptr()) };
        let thread = vm.thread();
        (1..pinned).for_each(|index| thread.pins[index] = pins[index]);
        if returned != 0 { Ok(()) } else { Err(Thrown) }
    }
}

impl<M: CodeMemory> CodeCache<M> {
    /// Installs, for good, a stub that calls `fast` functions of this signature. The settings must
    /// pin at least one register.
    pub fn install_entry(
        &mut self,
        compiler: &mut Compiler<Host>,
        settings: &Settings,
        signature: Signature<'_>,
    ) -> Result<Entry, InstallError> {
        let refuse = |cause| Err(Error::Invalid { operation: "install_entry", cause }.into());
        if signature.conv != CallConv::Fast {
            return refuse("the callee must use the fast convention");
        }
        if settings.pinned == 0 {
            return refuse("`Settings::pinned` must be at least 1, for the context");
        }
        // The limit may lie behind a pin, which the stub has yet to set.
        let mut settings = *settings;
        (settings.stack_limit, settings.safepoints) = (None, true);
        let mut builder = Builder::with_limits(settings.limits);
        let code = compiler.compile(build(&mut builder, signature, settings.pinned)?, &settings)?;
        let address = self
            .add(&Named("inlay_entry"), code, CodeInfo::default(), true, &mut |_| None)?
            .address();
        Ok(Entry {
            // SAFETY: that is the signature that `build` gives it.
            stub: unsafe { core::mem::transmute::<*const u8, Stub>(address as *const u8) },
            pinned: settings.pinned,
            params: signature.params.len() as u32,
            results: signature.results.len() as u32,
        })
    }
}

fn build<'a>(b: &'a mut Builder, callee: Signature<'_>, pinned: u8) -> Result<&'a Function, Error> {
    b.begin(Signature::c(&[I64; 4], &[I32]));
    let [pins, address, args, results] = [0, 1, 2, 3].map(|index| b.arg(index));
    let word = |base, index: usize| Address::new(base).offset((8 * index) as i32);
    let used = Pin::ALL.iter().copied().take(pinned.into()).enumerate();
    let leave = |b: &mut Builder, returned| {
        for (index, pin) in used.clone().skip(1) {
            let value = b.get_pinned(pin);
            b.store(value, word(pins, index));
        }
        let returned = b.i32(returned);
        b.ret(&[returned]);
    };

    for (index, pin) in used.clone() {
        let value = b.load(I64, word(pins, index));
        b.set_pinned(pin, value);
    }
    let mut values = Vec::new();
    values.extend(callee.params.iter().enumerate().map(|(i, &ty)| b.load(ty, word(args, i))))?;
    let threw = b.label();
    b.set_cold(threw);
    let options = CallOptions { handler: Some(threw), ..CallOptions::default() };
    let returned = b.call_with(address, callee, &values, options);
    for (index, (value, &ty)) in returned.iter().zip(callee.results).enumerate() {
        let bits = to_bits(b, ty, value);
        b.store(bits, word(results, index));
    }
    leave(b, 1);
    b.bind(threw);
    leave(b, 0);
    b.finish()
}
