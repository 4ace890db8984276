//! Runs translated functions in the IR's reference interpreter, on the store's real memory.

use alloc::string::ToString;
use alloc::vec::Vec;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use inlay_jit::ir::interpret::{Fault, Host, HostCall, Interpreter, Program, Stop};
use inlay_jit::{Function, Symbol};

use super::call::Stopped;
use super::{Builtin, Store};
use crate::{Error, Module, Result};

/// The modules of a store, whose symbols are all distinct.
pub(super) struct Modules(Vec<Module>);

impl Store {
    pub(super) fn program(&self) -> Modules {
        Modules(self.instances.iter().map(|data| data.module.clone()).collect())
    }
}

impl Modules {
    fn find(&self, symbol: Symbol) -> Option<(&Module, (u32, &Function))> {
        self.0.iter().rev().find_map(|module| Some((module, module.interpreted(symbol)?)))
    }

    /// # Safety
    /// As for running the same entry as compiled code.
    pub unsafe fn run(&self, entry: Symbol, args: [u64; 3]) -> Result<Option<Stopped>> {
        match Interpreter::default().run(self, &mut Process, entry, &args) {
            Ok(_) => Ok(None),
            Err(Stop::Trap { code, function, pos }) => {
                let (module, (unit, _)) = self.find(function).expect("it was running");
                Ok(Some(Stopped { module: module.clone(), unit, code, pos }))
            }
            Err(other) => Err(Error::Resources(other.to_string())),
        }
    }
}

impl Program for Modules {
    fn function(&self, symbol: Symbol) -> Option<&Function> {
        self.find(symbol).map(|(_, (_, function))| function)
    }
}

/// This process, as translated code sees it. That code checks its own bounds.
struct Process;

/// An aligned 32-bit word may be one of a module's counters, which other threads use too.
///
/// # Safety
/// The bytes must be writable for as long as the result is used.
unsafe fn shared_word<'a>(address: u64, len: usize) -> Option<&'a AtomicU32> {
    // SAFETY: it is aligned, and the caller vouches for the rest.
    (len == 4 && address.is_multiple_of(4)).then(|| unsafe { AtomicU32::from_ptr(address as _) })
}

impl Host for Process {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        // SAFETY: translated code reads only what its store and its module own.
        unsafe {
            match shared_word(address, bytes.len()) {
                Some(word) => bytes.copy_from_slice(&word.load(Relaxed).to_ne_bytes()),
                None => bytes.as_mut_ptr().copy_from_nonoverlapping(address as _, bytes.len()),
            }
        }
        Ok(())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        // SAFETY: translated code writes only what its store and its module own.
        unsafe {
            match shared_word(address, bytes.len()).zip(bytes.first_chunk()) {
                Some((word, &bytes)) => word.store(u32::from_ne_bytes(bytes), Relaxed),
                None => bytes.as_ptr().copy_to_nonoverlapping(address as _, bytes.len()),
            }
        }
        Ok(())
    }

    fn call(&mut self, call: HostCall<'_>) -> Result<(), Stop> {
        let builtin = Builtin::from_symbol(call.callee).ok_or(Stop::Undefined(call.callee))?;
        let mut args = call.args.to_vec();
        if let (Builtin::CallHost, [_, array, words, _]) = (builtin, &mut *args) {
            // Stack slots have made-up addresses.
            let bytes = call.machine.slot_bytes(*array, *words as usize * 8);
            *array = bytes.ok_or(Stop::BadAccess(*array))?.as_mut_ptr() as u64;
        }
        // SAFETY: a running instance's code passed these.
        call.results.copy_from_slice(unsafe { builtin.call(&args) }.as_slice());
        Ok(())
    }
}
