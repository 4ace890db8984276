//! When invalid code is freed, and when it is not.

use std::alloc::{Layout, alloc, dealloc};

use inlay_codegen::Code;
use inlay_inline::Assumption;
use inlay_runtime::{Chunk, CodeCache, CodeInfo, CodeMemory, MemoryError};
use inlay_testkit::ration::live_bytes;

use crate::rig::*;

#[test]
fn code_waits_for_a_report_from_every_thread() {
    let mut rig = Rig::new();
    let [first, second] = [(); 2].map(|()| rig.assuming(&[], None));
    let mut other = Vm::new(rig.vm.cache.clone(), rig.vm.entry);
    other.report();
    rig.vm.invalidate(first);
    rig.vm.report();
    assert_eq!((rig.vm.reclaim(), rig.vm.cache().unreclaimed()), (vec![], 1));
    other.report();
    assert_eq!((rig.vm.reclaim(), rig.vm.cache().unreclaimed()), (vec![0], 0));

    rig.vm.invalidate(second);
    rig.vm.report();
    assert_eq!(rig.vm.reclaim(), []);
    drop(other);
    assert_eq!(rig.vm.reclaim(), [1]);
}

#[test]
fn code_stays_while_it_has_a_frame_even_a_deoptimised_one() {
    let mut rig = Rig::new();
    let [outer, inner, _idle] = [(); 3].map(|()| rig.assuming(&[1], None));
    rig.vm.on_exit(move |vm, exit| {
        if exit.arg::<u64>(0) == 0 {
            vm.call(inner.address(), 1)?;
            vm.report();
            assert_eq!(vm.reclaim(), [1]);
        } else {
            vm.cache().invalidate_assumption(Assumption(1), drop).unwrap();
            vm.report();
            assert_eq!(vm.reclaim(), [2]);
        }
        Ok(())
    });
    rig.vm.on_deopt(|vm, deopt| {
        vm.report();
        assert_eq!(vm.reclaim(), []);
        Ok(deopt.finish(&[9]))
    });
    assert_eq!(rig.vm.call(outer.address(), 0), Ok(9));
    assert_eq!(rig.vm.reclaim(), []);
    rig.vm.report();
    assert_eq!(rig.vm.reclaim(), [0]);
}

#[test]
fn code_stays_while_installed_code_refers_to_it() {
    let mut rig = Rig::new();
    let callee = rig.assuming(&[], None);
    let caller = rig.assuming(&[], Some(callee));
    // This one refers to itself, and takes the address of the caller.
    let taker = rig.define(UNARY, |b| {
        let address = b.symbol_addr(symbol(caller));
        b.tail_call(inlay_ir::Symbol(2), UNARY, &[address]);
    });
    rig.vm.invalidate(caller);
    rig.vm.invalidate(callee);
    rig.vm.report();
    assert_eq!(rig.vm.reclaim(), []);
    rig.vm.invalidate(taker);
    rig.vm.report();
    assert_eq!(rig.vm.reclaim(), [2, 1, 0]);
}

#[test]
fn an_id_does_not_come_to_name_later_code() {
    let mut rig = Rig::new();
    let old = rig.assuming(&[], None);
    rig.vm.invalidate(old);
    rig.vm.report();
    assert_eq!((rig.vm.reclaim(), rig.vm.cache().code_at(old.address())), (vec![0], None));
    let new = rig.assuming(&[], None);
    assert_eq!((new.address(), rig.vm.cache().code_at(old.address())), (old.address(), Some(new)));
    rig.vm.invalidate(old);

    // Nor does it name code of another cache.
    let mut other = Rig::new();
    other.assuming(&[], None);
    rig.vm.invalidate(other.assuming(&[], None));
    assert_eq!(rig.vm.call(new.address(), 1), Ok(2));
}

#[test]
fn a_thread_can_outlive_its_cache() {
    let mut thread = CodeCache::new(Flaky::default()).unwrap().thread().unwrap();
    // SAFETY: it runs no code.
    unsafe { thread.report() };
    assert_eq!(thread.frames().count(), 0);
}

/// Small chunks from the heap, for code that never runs. It has the default way to patch.
struct Heap;

fn layout(len: usize) -> Layout {
    Layout::from_size_align(len, Code::MAX_ALIGN as usize).unwrap()
}

// SAFETY: each chunk is an allocation of its own, and nothing runs there.
unsafe impl CodeMemory for Heap {
    fn allocate(&mut self, bytes: usize) -> Result<Chunk, MemoryError> {
        let len = bytes.max(4096);
        // SAFETY: the size is not zero.
        let run = unsafe { alloc(layout(len)) } as usize;
        Ok(Chunk { run, write: run, len })
    }

    unsafe fn write(&mut self, chunk: Chunk, at: usize, bytes: &[u8]) -> Result<(), MemoryError> {
        // SAFETY: the caller's guarantees carry over.
        unsafe { chunk.store(at, bytes) };
        Ok(())
    }

    unsafe fn release(&mut self, chunk: Chunk) {
        // SAFETY: `allocate` made it.
        unsafe { dealloc(chunk.run as *mut u8, layout(chunk.len)) }
    }
}

#[test]
fn the_default_way_to_patch_changes_exactly_the_watches() {
    let (mut cache, code) = (CodeCache::new(Heap).unwrap(), watched(&settings(), None));
    let id = cache.install(&code, CodeInfo::default(), |_| Some(64), |_| true).unwrap();
    let read = || {
        // SAFETY: the code stays installed.
        unsafe { std::slice::from_raw_parts(id.address() as *const u8, code.bytes.len()) }.to_vec()
    };
    let mut expected = read();
    for patch in code.metadata().patches() {
        expected[patch.offset as usize..][..patch.bytes.len()].copy_from_slice(patch.bytes);
    }
    assert_ne!(read(), expected);
    cache.invalidate(id, drop).unwrap();
    assert_eq!(read(), expected);
}

#[test]
fn endless_replacement_keeps_memory_flat() {
    const CYCLES: u64 = 50_000;
    let code = watched(&settings(), None);
    let before = live_bytes();
    let mut cache = CodeCache::new(Heap).unwrap();
    let mut thread = cache.thread().unwrap();
    let (mut freed, mut most) = (0, 0);
    for cycle in 0..CYCLES {
        let info =
            CodeInfo { assumptions: &[Assumption(cycle), Assumption(!0)], ..CodeInfo::default() };
        cache.install(&code, info, |_| Some(64), |_| true).unwrap();
        cache.invalidate_assumption(Assumption(cycle.saturating_sub(100)), drop).unwrap();
        // SAFETY: it runs no code.
        unsafe { thread.report() };
        cache.reclaim(|_| freed += 1);
        most = most.max(live_bytes().wrapping_sub(before));
    }
    assert_eq!(freed, CYCLES - 100);
    assert!(most < 256 << 10, "{most} bytes for a hundred functions");
    drop((cache, thread));
    assert_eq!(live_bytes(), before);
}
