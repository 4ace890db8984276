//! The default provider's guarantees, and one with two mappings.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use inlay_runtime::{Chunk, CodeMemory, CodeSpace, MemoryError, SingleThreadMemory, SystemMemory};

use crate::{asm, call, none};

/// The start, end and permissions of each mapping of the process.
fn mappings() -> Vec<(usize, usize, String)> {
    let parse = |line: &str| {
        let mut fields = line.split([' ', '-']);
        let mut address = || usize::from_str_radix(fields.next().unwrap(), 16).unwrap();
        (address(), address(), line.split(' ').nth(1).unwrap().to_owned())
    };
    std::fs::read_to_string("/proc/self/maps").unwrap().lines().map(parse).collect()
}

#[test]
fn code_is_private_unwritable_and_in_few_mappings() {
    fill_and_look_at(SystemMemory);
    // SAFETY: the code runs on this thread alone.
    fill_and_look_at(unsafe { SingleThreadMemory::new() });
}

fn fill_and_look_at(memory: impl CodeMemory) {
    let mut space = CodeSpace::new(memory);
    let code = asm::sized(1, 1000);
    let installed: Vec<_> = (0..1000).map(|_| space.install(None, &code, none).unwrap()).collect();
    assert!(installed.iter().all(|code| call(code, 0, 0) == 1));
    let mut mappings = mappings();
    mappings.retain(|(start, end, _)| {
        installed.iter().any(|code| (start..end).contains(&&code.address()))
    });
    assert!(mappings.iter().all(|(.., permissions)| permissions == "r-xp"), "{mappings:?}");
    assert!((1..=40).contains(&mappings.len()), "{} mappings for 250 pages", mappings.len());
}

#[test]
fn threads_keep_running_while_their_page_changes() {
    let mut space = CodeSpace::new(SystemMemory);
    let steady = space.install(None, &asm::constant(9), none).unwrap();
    let (stop, calls) = (AtomicBool::new(false), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        let runner = scope.spawn(|| {
            while !stop.load(Relaxed) {
                assert_eq!(call(&steady, 0, 0), 9);
                calls.fetch_add(1, Relaxed);
            }
        });
        while calls.load(Relaxed) == 0 && !runner.is_finished() {
            std::thread::yield_now();
        }
        let correct = (0..500).all(|value| {
            let code = space.install(None, &asm::constant(value), none).unwrap();
            let beside = code.address() == steady.address() + 16;
            let result = call(&code, 0, 0);
            space.free(code).is_ok() && beside && result == u64::from(value)
        });
        stop.store(true, Relaxed);
        assert!(correct);
    });
}

#[test]
fn a_forked_child_has_its_own_code() {
    let mut space = CodeSpace::new(SystemMemory);
    let kept = space.install(None, &asm::constant(1), none).unwrap();
    let replaced = space.install(None, &asm::constant(2), none).unwrap();
    let replacement = asm::constant(30);
    // SAFETY: the child takes no lock but the allocator's, which `fork` leaves usable.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let new = space.free(replaced).and_then(|()| space.install(None, &replacement, none));
        let sum = new.map_or(0, |new| call(&kept, 0, 0) + call(&new, 0, 0));
        // SAFETY: this ends the child without running the parent's handlers.
        unsafe { libc::_exit(sum as i32) };
    }
    let mut status = 0;
    // SAFETY: the pointer is to a local.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert_eq!(libc::WEXITSTATUS(status), 31);
    assert_eq!(call(&replaced, 0, 0), 2);
}

#[test]
fn an_impossible_chunk_is_an_error() {
    for bytes in [usize::MAX, 1 << 62] {
        let error = SystemMemory.allocate(bytes).unwrap_err();
        assert_eq!(error, MemoryError { operation: "mmap", code: libc::ENOMEM });
    }
}

/// Maps each chunk twice, as a kernel would.
struct Aliased;

// SAFETY: each chunk is a file of its own, mapped until it is released.
unsafe impl CodeMemory for Aliased {
    fn allocate(&mut self, len: usize) -> Result<Chunk, MemoryError> {
        // SAFETY: these calls make a new file and map it at new addresses.
        unsafe {
            let file = libc::memfd_create(c"code".as_ptr(), 0);
            assert_eq!(libc::ftruncate(file, len as i64), 0);
            let [write, run] = [libc::PROT_WRITE, libc::PROT_EXEC].map(|access| {
                let access = libc::PROT_READ | access;
                let start =
                    libc::mmap(std::ptr::null_mut(), len, access, libc::MAP_SHARED, file, 0);
                assert_ne!(start, libc::MAP_FAILED);
                start as usize
            });
            libc::close(file);
            Ok(Chunk { run, write, len })
        }
    }

    unsafe fn write(&mut self, chunk: Chunk, at: usize, bytes: &[u8]) -> Result<(), MemoryError> {
        // SAFETY: the caller passes an unused range of the chunk.
        unsafe { chunk.store(at, bytes) };
        Ok(())
    }

    unsafe fn release(&mut self, chunk: Chunk) {
        for start in [chunk.run, chunk.write] {
            // SAFETY: the mapping is ours and unused.
            unsafe { libc::munmap(start as _, chunk.len) };
        }
    }
}

#[test]
fn code_is_linked_for_its_run_address() {
    let mut space = CodeSpace::new(Aliased);
    let own = space.install(Some(inlay_ir::Symbol(0)), &asm::address_of(0), none).unwrap();
    let caller = space.install(None, &asm::one_more_than(0), |_| Some(own.address())).unwrap();
    assert_eq!(call(&caller, 0, 0), own.address() as u64 + 1);
}
