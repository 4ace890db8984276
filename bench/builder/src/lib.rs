//! Times a compiler on small functions, and runs its code. `docs/benchmarks.md` states the method.

pub mod functions;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::hint::black_box;

use anyhow::Result;
use functions::{KINDS, MEMORY_WORDS, Step};
use memmap2::MmapMut;
use rustix::time::{ClockId, clock_gettime};
use serde_json::json;

const SIZES: [usize; 2] = [10, 500];
/// The functions of each kind and size. With only one, the processor would learn it by heart.
const VARIANTS: u64 = 20;
/// The instructions that are compiled between two readings of the clock.
const BATCH: usize = 10_000;
const BATCHES: usize = 4;

/// A builder and a compiler, which are kept from one function to the next.
pub trait Engine {
    /// Builds the function and returns its machine code, which refers to no symbol.
    fn compile(&mut self, steps: &[Step]) -> Result<&[u8]>;
}

/// Prints a line of JSON for each kind and size. The checksum is null unless the code is for this
/// machine. For profiling, a second argument such as `loops, 10` selects one line.
pub fn measure(engine: &mut impl Engine, arch: &str) -> Result<()> {
    let only = std::env::args().nth(2);
    for size in SIZES {
        for (name, kind) in KINDS {
            let name = format!("{name}, {size}");
            if only.as_ref().is_some_and(|only| *only != name) {
                continue;
            }
            let functions: Vec<_> =
                (0..VARIANTS).map(|seed| functions::write(kind, size, seed)).collect();
            let mut results = (arch == std::env::consts::ARCH).then(DefaultHasher::new);
            let mut bytes = 0;
            for steps in &functions {
                let code = engine.compile(steps)?;
                bytes += code.len();
                if let Some(results) = &mut results {
                    run(code, results)?;
                }
            }
            let (count, mut best) = (BATCH / size, f64::INFINITY);
            for _ in 0..BATCHES {
                let start = thread_microseconds();
                for steps in functions.iter().cycle().take(count) {
                    black_box(engine.compile(steps)?);
                }
                best = best.min(thread_microseconds() - start);
            }
            let figures = json!({
                "name": name,
                "microseconds": best / count as f64,
                "code_bytes": bytes as f64 / VARIANTS as f64,
                "checksum": results.map(|results| results.finish()),
            });
            println!("{figures}");
        }
    }
    Ok(())
}

fn thread_microseconds() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 * 1e6 + time.tv_nsec as f64 / 1e3
}

/// Calls the code with several inputs, and hashes what it returns and stores.
fn run(code: &[u8], results: &mut DefaultHasher) -> Result<()> {
    type Callee = extern "C" fn(u64, u64) -> u64;
    type Function = unsafe extern "C" fn(*mut u64, Callee, u64, u64, u64, u64) -> u64;
    extern "C" fn callee(x: u64, y: u64) -> u64 {
        x.rotate_left(7).wrapping_add(y)
    }

    let mut pages = MmapMut::map_anon(code.len())?;
    pages.copy_from_slice(code);
    let pages = pages.make_exec()?;
    // SAFETY: every function has this signature, and the pages outlive the calls.
    let function = unsafe { std::mem::transmute::<*const u8, Function>(pages.as_ptr()) };
    let mut random = fastrand::Rng::with_seed(0);
    for trips in 1..=8 {
        let mut memory = [(); MEMORY_WORDS].map(|()| random.u64(..));
        let [x, y, z] = [(); 3].map(|()| random.u64(..));
        // SAFETY: the function touches only this memory, and calls only `callee`.
        unsafe { function(memory.as_mut_ptr(), callee, trips, x, y, z) }.hash(results);
        memory.hash(results);
    }
    Ok(())
}
