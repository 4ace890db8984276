//! `c LIBRARY`: measures Inlay's C API, through a shared build of `replay.c`.
//!
//! It is loaded and not linked, since `libinlay.a` has an allocator and a Rust library of its own.

use anyhow::{Context, Result, ensure};
use inlay_builder_bench::functions::Step;
use inlay_builder_bench::{Engine, measure};
use libloading::Library;

struct Replay(
    unsafe extern "C" fn(steps: *const Step, count: usize, size: &mut usize) -> *const u8,
);

impl Engine for Replay {
    fn compile(&mut self, steps: &[Step]) -> Result<&[u8]> {
        let mut size = 0;
        // SAFETY: the list has that many steps.
        let code = unsafe { self.0(steps.as_ptr(), steps.len(), &mut size) };
        ensure!(!code.is_null(), "the C API failed");
        // SAFETY: the code has that size, and lasts until the next call, which borrows `self`.
        Ok(unsafe { std::slice::from_raw_parts(code, size) })
    }
}

fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).context("name the library")?;
    // SAFETY: loading it runs nothing of ours.
    let library = unsafe { Library::new(path)? };
    // SAFETY: `replay.c` gives it this type, and the library stays loaded while it is used.
    let mut replay = Replay(*unsafe { library.get("replay")? });
    measure(&mut replay, std::env::consts::ARCH)
}
