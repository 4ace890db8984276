//! The unwinder of the C runtime.

#![expect(unsafe_code)]

use std::collections::BTreeMap;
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
pub struct Unwinder;

impl Debugger for Unwinder {
    fn installed(&self, address: usize, functions: &[Placed<'_>], _: &dyn Sources) {
        self.freed(address);
        // Some releases of `libgcc` abort on a table with no function.
        if functions.iter().any(|(_, routine)| !routine.code.unwind.is_empty())
            && let Ok(table) = eh_frame(&Host::default(), address as u64, functions)
        {
            let mut tables = lock(&TABLES);
            // SAFETY: the table is well formed, and stays where it is until it is deregistered.
            unsafe { __register_frame(tables.entry(address).or_insert(table).as_ptr()) };
        }
    }

    fn freed(&self, address: usize) {
        if let Some(table) = lock(&TABLES).remove(&address) {
            // SAFETY: this table was registered.
            unsafe { __deregister_frame(table.as_ptr()) };
        }
    }
}
