//! Calls from the host into the guest, and the ways in which they end.

use alloc::format;
use alloc::vec::Vec;
use core::cell::Cell;
use core::ptr::NonNull;

use inlay_jit::{Catch, STACK_SLACK, SourcePos, TrapCode, stack_pointer};

use super::Store;
use crate::module::layout;
use crate::{Error, Func, Module, Result, TrapKind, Val};

/// The most stack that is kept from the guest unasked, for host functions and for signals.
const HOST_STACK_BYTES: usize = 128 << 10;

/// What running code needs to find its way back to the host.
#[derive(Default)]
pub struct Gate {
    pub(crate) catch: Catch,
    /// What metered code spends. It is negative once that has trapped.
    pub(crate) fuel: Cell<i64>,
    /// The store, while a call has borrowed it.
    store: Cell<Option<NonNull<Store>>>,
}

impl Gate {
    pub(super) fn store(&self) -> *mut Store {
        self.store.get().map_or(core::ptr::null_mut(), NonNull::as_ptr)
    }

    /// Whether the running store's code can trap at `address`. A signal handler may call this.
    #[cfg(feature = "std")]
    pub(crate) fn has_trap_site(&self, address: usize) -> bool {
        // SAFETY: the store outlives the call, and nothing can add an instance during one.
        let instances = self.store.get().map(|store| unsafe { &(*store.as_ptr()).instances });
        instances.into_iter().flatten().any(|data| data.module.trap_site(address).is_some())
    }
}

/// How a host function ended the call.
pub enum Failure {
    Error(Error),
    #[cfg(feature = "std")]
    Panic(alloc::boxed::Box<dyn core::any::Any + Send>),
}

/// Where a call stopped early.
pub(super) struct Stopped {
    pub module: Module,
    pub unit: u32,
    pub code: TrapCode,
    pub pos: SourcePos,
}

impl Store {
    /// The fuel that is left. With [`Config::fuel`](crate::Config::fuel), each call that is not
    /// inlined and each time through a loop costs one unit, and the guest traps when it cannot pay.
    pub fn fuel(&self) -> u64 {
        self.gate.fuel.get().max(0) as u64
    }

    /// Replaces the fuel that is left. At most 2^63 - 1 units count.
    pub fn set_fuel(&mut self, fuel: u64) {
        self.gate.fuel.set(fuel.try_into().unwrap_or(i64::MAX));
    }

    /// Calls a function, and returns its results. After a trap the store is still usable.
    pub fn call(&mut self, func: Func, args: &[Val]) -> Result<Vec<Val>> {
        let record = *self.record(func)?;
        let module = self.instances[record.instance as usize].module.clone();
        let ty = &module.info().type_of(func.index).ty;
        if args.len() != ty.params.len() {
            let (wanted, found) = (ty.params.len(), args.len());
            return Err(Error::Usage(format!("expected {wanted} arguments, found {found}")));
        }
        let mut array = alloc::vec![0; args.len().max(ty.results.len())];
        for ((word, &arg), &ty) in array.iter_mut().zip(args).zip(&ty.params) {
            *word = self.encode(arg, ty)?;
        }
        let entry = module.info().entry_of(func.index).expect("every handle's type has an entry");
        self.limit_stack()?;

        let args = [record.context, record.code, array.as_mut_ptr() as u64];
        // SAFETY: the entry is the one for the function's type, and the array suits that.
        if let Some(stopped) = unsafe { self.enter(&module, entry, args) }? {
            return Err(self.explain(stopped));
        }
        // SAFETY: the guest has replaced the arguments with results of these types.
        let decode = |(&word, &ty)| unsafe { self.decode(word, ty) };
        Ok(array.iter().zip(&ty.results).map(decode).collect())
    }

    /// Sets the stack limit for a call from here. A nested call keeps that of the outermost.
    fn limit_stack(&mut self) -> Result<()> {
        let here = stack_pointer();
        if self.gate.store.get().is_none() {
            let floor = self.engine.platform().stack_floor(here);
            let (config, share) = (self.engine.config(), here.saturating_sub(floor) / 4);
            let kept =
                share.min(HOST_STACK_BYTES).max(config.host_stack_bytes.max(STACK_SLACK as usize));
            let limit = here.saturating_sub(config.max_stack_bytes).max(floor.saturating_add(kept));
            if core::mem::replace(&mut self.stack_limit, limit) != limit {
                for instance in &self.instances {
                    instance.context[layout::STACK_LIMIT].set(limit as u64);
                }
            }
        }
        if here < self.stack_limit {
            return Err(Error::Trap(TrapKind::StackOverflow.into()));
        }
        Ok(())
    }

    /// Runs an entry of `module`, with the store lent to the gate.
    ///
    /// # Safety
    /// `args` must be a context of this store, the code of one of its functions of the entry's
    /// type, and an array that has the arguments and room for the results.
    unsafe fn enter(
        &mut self,
        module: &Module,
        entry: u32,
        args: [u64; 3],
    ) -> Result<Option<Stopped>> {
        let gate = self.gate.clone();
        let config = module.engine().config();
        let program = config.interpret.then(|| self.program());
        let outer = gate.store.replace(Some(NonNull::from(&mut *self)));
        if let Some(program) = program {
            // SAFETY: the caller vouches for the arguments, and the gate has the store.
            let result = unsafe { program.run(module.info().symbol(entry), args) };
            gate.store.set(outer);
            return result;
        }

        // SAFETY: an entry has this signature, and `module` keeps its code alive.
        let entry: extern "C" fn(u64, u64, u64) =
            unsafe { core::mem::transmute(module.address(entry)) };
        let run = || gate.catch.run(|| entry(args[0], args[1], args[2]));
        #[cfg(feature = "std")]
        let run = || crate::os::with_gate(&gate, run);
        let result = run();
        gate.store.set(outer);

        Ok(result.err().map(|trapped| {
            let mut sites = self.instances.iter().filter_map(|data| {
                let (unit, code, pos) = data.module.trap_site(trapped.address)?;
                Some(Stopped { module: data.module.clone(), unit, code, pos })
            });
            sites.next().expect("only a trap site ends a call early")
        }))
    }

    fn explain(&mut self, Stopped { module, unit, code, pos }: Stopped) -> Error {
        match (self.failure.take(), TrapKind::from_code(code)) {
            (Some(Failure::Error(error)), _) => error,
            #[cfg(feature = "std")]
            (Some(Failure::Panic(payload)), _) => std::panic::resume_unwind(payload),
            (None, kind) => {
                module.trap(unit, kind.expect("any other code follows a failure"), pos).into()
            }
        }
    }

    /// Runs host code below compiled frames, through which nothing may unwind. If it fails, this
    /// keeps the reason for when those frames are gone, and returns true.
    pub(super) fn shield(&mut self, body: impl FnOnce(&mut Self) -> Result<()>) -> bool {
        #[cfg(feature = "std")]
        let outcome = std::panic::catch_unwind(core::panic::AssertUnwindSafe(|| body(self)))
            .map_err(Failure::Panic);
        #[cfg(not(feature = "std"))]
        let outcome = Ok(body(self));
        self.failure = outcome.and_then(|result| result.map_err(Failure::Error)).err();
        self.failure.is_some()
    }
}
