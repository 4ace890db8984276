//! The unwinder of the C runtime.

#![expect(unsafe_code)]

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Mutex;
use std::vec::Vec;

use super::{Host, lock};
use crate::elf::eh_frame;
use crate::{Debugger, Placed, Sources};

unsafe extern "C" {
    fn __register_frame(table: *const u8);
    fn __deregister_frame(table: *const u8);
}

/// The tables that are registered, by the address of their code.
static TABLES: Mutex<BTreeMap<usize, Vec<u8>>> = Mutex::new(BTreeMap::new());

/// Gives unwind tables to `libgcc`, so that the process's own backtraces pass through compiled code.
#[derive(Clone, Copy, Debug)]
pub struct Unwinder(());

impl Unwinder {
    /// The debugger.
    ///
    /// # Safety
    /// Every panic in the process believes these tables. So what this is told must be true: each
    /// function is as the compiler made it, and lies at its address until this hears that it is
    /// freed. A `CodeCache` that has it from the start sees to the addresses.
    pub const unsafe fn new() -> Self {
        Self(())
    }
}

impl Debugger for Unwinder {
    fn installed(&self, address: usize, functions: &[Placed<'_>], _: &dyn Sources) {
        self.freed(address);
        // Some releases of `libgcc` abort on a table with no function.
        if functions.iter().any(|(_, routine)| !routine.code.unwind.is_empty())
            && let Ok(table) = eh_frame(&Host::default(), address as u64, functions)
            && let Entry::Vacant(place) = lock(&TABLES).entry(address)
        {
            // SAFETY: the caller of `new` vouches for the table, which stays where it is until it is
            // deregistered.
            unsafe { __register_frame(place.insert(table).as_ptr()) };
        }
    }

    fn freed(&self, address: usize) {
        if let Some(table) = lock(&TABLES).remove(&address) {
            // SAFETY: this table was registered.
            unsafe { __deregister_frame(table.as_ptr()) };
        }
    }
}
