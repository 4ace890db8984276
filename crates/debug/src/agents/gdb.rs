//! GDB's JIT interface: a list of symbol files, and a function on which GDB keeps a breakpoint.

#![expect(unsafe_code)]

use std::collections::BTreeMap;
use std::ptr::{self, null_mut};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::sync::{Arc, Mutex};
use std::vec::Vec;

use super::{Host, lock};
use crate::elf::symbol_file;
use crate::{Debugger, Placed, Sources};

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[repr(C)]
struct Descriptor {
    version: u32,
    action: AtomicU32,
    relevant: AtomicPtr<Entry>,
    first: AtomicPtr<Entry>,
}

#[repr(C)]
struct Entry {
    next: AtomicPtr<Entry>,
    previous: AtomicPtr<Entry>,
    address: AtomicPtr<u8>,
    size: u64,
    /// GDB reads only the fields above.
    file: Vec<u8>,
}

#[unsafe(export_name = "__jit_debug_descriptor")]
static DESCRIPTOR: Descriptor = Descriptor {
    version: 1,
    action: AtomicU32::new(0),
    relevant: AtomicPtr::new(null_mut()),
    first: AtomicPtr::new(null_mut()),
};

#[unsafe(export_name = "__jit_debug_register_code")]
#[inline(never)]
extern "C" fn notify() {
    // Keeps both this call and the stores before it from being optimised away.
    std::hint::black_box(&DESCRIPTOR);
}

type Entries = BTreeMap<usize, Arc<Entry>>;

/// Owns each entry of the list, by the address of its code. The list changes only under its lock.
static ENTRIES: Mutex<Entries> = Mutex::new(BTreeMap::new());

/// Gives GDB the names, lines, inlined frames and unwind tables of code, whether it is attached now
/// or later.
#[derive(Clone, Copy, Debug)]
pub struct Gdb;

impl Debugger for Gdb {
    fn installed(&self, address: usize, functions: &[Placed<'_>], sources: &dyn Sources) {
        let file = symbol_file(&Host::default(), address as u64, functions, sources);
        // One hold of the lock covers both steps, or an entry could be dropped while it is listed.
        let mut entries = lock(&ENTRIES);
        remove(&mut entries, address);
        let Ok(mut file) = file else { return };
        let next = DESCRIPTOR.first.load(SeqCst);
        let entry = Arc::new(Entry {
            next: next.into(),
            previous: AtomicPtr::default(),
            address: file.as_mut_ptr().into(),
            size: file.len() as u64,
            file,
        });
        let new = ptr::from_ref(&*entry).cast_mut();
        // SAFETY: `ENTRIES` keeps each entry of the list alive.
        if let Some(next) = unsafe { next.as_ref() } {
            next.previous.store(new, SeqCst);
        }
        DESCRIPTOR.first.store(new, SeqCst);
        announce(REGISTER, &entry);
        entries.insert(address, entry);
    }

    fn freed(&self, address: usize) {
        remove(&mut lock(&ENTRIES), address);
    }
}

fn remove(entries: &mut Entries, address: usize) {
    let Some(entry) = entries.remove(&address) else { return };
    let (previous, next) = (entry.previous.load(SeqCst), entry.next.load(SeqCst));
    // SAFETY: `ENTRIES` keeps each entry of the list alive.
    let (before, after) = unsafe { (previous.as_ref(), next.as_ref()) };
    before.map_or(&DESCRIPTOR.first, |before| &before.next).store(next, SeqCst);
    if let Some(after) = after {
        after.previous.store(previous, SeqCst);
    }
    announce(UNREGISTER, &entry);
}

fn announce(action: u32, entry: &Entry) {
    DESCRIPTOR.relevant.store(ptr::from_ref(entry).cast_mut(), SeqCst);
    DESCRIPTOR.action.store(action, SeqCst);
    notify();
    DESCRIPTOR.action.store(0, SeqCst);
    DESCRIPTOR.relevant.store(null_mut(), SeqCst);
}
