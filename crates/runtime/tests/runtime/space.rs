//! Freeing, reuse and look-up.

use std::cell::Cell;
use std::rc::Rc;

use inlay_codegen::Code;
use inlay_ir::{SourcePos, Symbol};
use inlay_runtime::{Chunk, CodeMemory, CodeSpace, Image, InstallError, MemoryError, SystemMemory};

use crate::{asm, call, none};

/// The default provider, observed.
#[derive(Default)]
pub struct Counting {
    chunk_bytes: usize,
    pub live: Rc<Cell<usize>>,
    /// How many requests succeed before one fails.
    pub fail_after: Cell<Option<usize>>,
}

impl Counting {
    pub fn with_chunks_of(chunk_bytes: usize) -> Self {
        Self { chunk_bytes, ..Self::default() }
    }

    fn request(&self, operation: &'static str) -> Result<(), MemoryError> {
        let left = self.fail_after.get();
        self.fail_after.set(left.and_then(|left| left.checked_sub(1)));
        if left == Some(0) { Err(MemoryError { operation, code: 12 }) } else { Ok(()) }
    }
}

// SAFETY: the memory is the default provider's.
unsafe impl CodeMemory for Counting {
    fn allocate(&mut self, bytes: usize) -> Result<Chunk, MemoryError> {
        self.request("allocate")?;
        self.live.update(|live| live + 1);
        SystemMemory.allocate(bytes.max(self.chunk_bytes))
    }

    unsafe fn write(&mut self, chunk: Chunk, at: usize, bytes: &[u8]) -> Result<(), MemoryError> {
        self.request("write")?;
        assert!(at + bytes.len() <= chunk.len);
        // SAFETY: the caller's guarantees carry over.
        unsafe { SystemMemory.write(chunk, at, bytes) }
    }

    unsafe fn release(&mut self, chunk: Chunk) {
        self.live.update(|live| live - 1);
        // SAFETY: the caller's guarantees carry over.
        unsafe { SystemMemory.release(chunk) }
    }
}

/// Offers one range, which lies unused in a chunk of the default provider, whatever is asked for.
pub struct Within(pub Chunk);

// SAFETY: each test keeps the range mapped, and has it allocated at most once at a time.
unsafe impl CodeMemory for Within {
    fn allocate(&mut self, _: usize) -> Result<Chunk, MemoryError> {
        Ok(self.0)
    }

    unsafe fn write(&mut self, chunk: Chunk, at: usize, bytes: &[u8]) -> Result<(), MemoryError> {
        // SAFETY: the caller's guarantees carry over.
        unsafe { SystemMemory.write(chunk, at, bytes) }
    }

    unsafe fn release(&mut self, _: Chunk) {}
}

#[test]
fn freed_neighbours_join_and_run_new_code() {
    let mut space = CodeSpace::new(SystemMemory);
    let [_a, b, c, d, e] = [1, 2, 3, 4, 5].map(|value| {
        let code = space.install(None, &asm::sized(value, 32), none).unwrap();
        assert_eq!(call(&code, 0, 0), value.into());
        code
    });
    let hole = b.address();
    for code in [b, d, c] {
        space.free(code).unwrap();
    }
    assert!(!space.contains(hole));
    let too_long = space.install(None, &asm::sized(6, 97), none).unwrap();
    let fitting = space.install(None, &asm::sized(7, 96), none).unwrap();
    assert_eq!((too_long.address(), fitting.address()), (e.address() + 32, hole));
    assert_eq!([&fitting, &e, &too_long].map(|code| call(code, 0, 0)), [7, 5, 6]);
}

#[test]
fn random_installs_and_frees_keep_all_code_intact_and_return_every_chunk() {
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut random = move |below: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % below
    };
    let mut space = CodeSpace::new(Counting::default());
    let mut live = Vec::new();
    for value in 0..1500 {
        let scale = [100, 5000, 40_000][random(3)];
        let (len, align) = (8 + random(scale), 4 << random(5));
        let code = space.install(None, &Code { align, ..asm::sized(value, len) }, none).unwrap();
        assert_eq!(code.address() % align as usize, 0);
        live.push((code, value));
        let (code, value) = &live[random(live.len())];
        assert_eq!(call(code, 0, 0), u64::from(*value));
        assert!(space.contains(code.address() + code.size() - 1));
        if live.len() > 80 {
            space.free(live.swap_remove(random(live.len())).0).unwrap();
        }
        assert!(space.memory().live.get() <= 6);
    }
    for (code, value) in live {
        assert_eq!(call(&code, 0, 0), value.into());
        space.free(code).unwrap();
    }
    assert_eq!(space.memory().live.get(), 0);
}

#[test]
fn dropping_the_space_returns_its_chunks() {
    let mut space = CodeSpace::new(Counting::default());
    for _ in 0..3 {
        space.install(None, &asm::sized(1, 200_000), none).unwrap();
    }
    let live = space.memory().live.clone();
    assert_eq!(live.get(), 3);
    drop(space);
    assert_eq!(live.get(), 0);
}

#[test]
fn code_from_another_space_is_not_freed() {
    let (mut one, mut other) = (CodeSpace::new(SystemMemory), CodeSpace::new(SystemMemory));
    other.install(None, &asm::constant(1), none).unwrap();
    let code = one.install(None, &asm::constant(1), none).unwrap();
    assert_eq!(other.free(code), Err(InstallError::NotInstalled));
}

#[test]
fn an_unfit_chunk_is_refused() {
    for (run, len) in [(4096, 16), (4100, 4096)] {
        let mut space = CodeSpace::new(Within(Chunk { run, write: run, len }));
        let result = space.install(None, &asm::sized(1, 32), none);
        assert!(matches!(result, Err(InstallError::Malformed(_))));
    }
}

#[test]
fn trap_sites_are_found_at_their_exact_address() {
    let mut space = CodeSpace::new(SystemMemory);
    let single = space.install(None, &asm::load(5), none).unwrap();
    let mut image = Image::new();
    let offsets = [0, 1, 2].map(|n| image.append(Symbol(n), &asm::load(10 + n)).unwrap());
    let many = space.install_image(&mut image, none).unwrap();
    for (offset, pos) in offsets.into_iter().zip(10..) {
        let site = space.trap_site(many.address() + offset as usize).unwrap();
        assert_eq!((site.offset, site.pos), (offset, SourcePos(pos)));
    }
    let address = single.address();
    assert_eq!(space.trap_site(address), Some(asm::load(5).traps[0]));
    space.free(single).unwrap();
    for miss in [0, address, many.address() + 1, many.address() + many.size(), usize::MAX] {
        assert_eq!(space.trap_site(miss), None);
    }
}
