//! Runs compiled code on this machine, and survives whatever it does short of wild stores.

mod externals;
mod signals;

use inlay_ir::Module;
use inlay_jit::{CodeSpace, Image, SystemMemory};

use crate::compile::runtime_symbols;
use crate::contract::{BUFFER_BYTES, End, External, Outcome, initial_buffer, main_args};

/// The stack limit, which nothing reaches.
static STACK_LIMIT: u64 = 4096;

/// The scratch buffer, at the very end of its memory.
struct Buffer(*mut u8);

impl Buffer {
    /// A multiple of every page size. The mapping is this much memory, then as much that faults.
    const HALF: usize = 1 << 16;

    fn new() -> Self {
        let (flags, usable) =
            (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the mapping is new, and only it is changed.
        let mut buffer = unsafe {
            let start =
                libc::mmap(std::ptr::null_mut(), 2 * Self::HALF, libc::PROT_NONE, flags, -1, 0);
            let mapped =
                start != libc::MAP_FAILED && libc::mprotect(start, Self::HALF, usable) == 0;
            assert!(mapped, "{}", std::io::Error::last_os_error());
            Self(start.cast())
        };
        buffer.bytes().copy_from_slice(&initial_buffer());
        buffer
    }

    fn address(&self) -> *mut u8 {
        self.0.wrapping_add(Self::HALF - BUFFER_BYTES)
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: these are the last bytes of the usable half.
        unsafe { std::slice::from_raw_parts_mut(self.address(), BUFFER_BYTES) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the mapping is this buffer's own.
        unsafe { libc::munmap(self.0.cast(), 2 * Self::HALF) };
    }
}

/// Installs `image`, which is `module` compiled for this machine, and calls its `@main`.
pub(crate) fn run(module: &Module, image: &mut Image) -> Result<Outcome, String> {
    let (mut buffer, mut space) = (Buffer::new(), CodeSpace::new(SystemMemory));
    let (scratch, [handler, limit]) =
        (buffer.address().expose_provenance(), runtime_symbols(module));
    let resolve = |symbol| match External::of(module, symbol) {
        Some(external) => externals::function(external).or(Some(scratch)),
        None if symbol == handler => Some(signals::on_trap as *const () as usize),
        None if symbol == limit => Some((&raw const STACK_LIMIT).expose_provenance()),
        // A function that shrinking has removed, and that is never called.
        None => Some(0),
    };
    let code = space.install_image(image, resolve).map_err(|error| error.to_string())?;
    let main = module.lookup("main").and_then(|main| image.offset(main)).ok_or("no @main")?;
    let (main, args) = (code.address() + main as usize, main_args(scratch as u64));
    // SAFETY: the module keeps the contract, as the interpreter has found. That the compiler has
    // kept its meaning is the thing under test.
    let end = match signals::guarded(|| unsafe { externals::call_main(main, args) }) {
        Ok(result) => End::Returned(result),
        Err(stop) => {
            let site =
                space.trap_site(stop.address).filter(|_| stop.is_trap()).ok_or_else(|| {
                    let starts =
                        module.symbols().filter_map(|s| Some((image.offset(s)? as usize, s)));
                    let offset = stop.address.wrapping_sub(code.address());
                    match starts.filter(|&(start, _)| (start..code.size()).contains(&offset)).max()
                    {
                        Some((start, symbol)) => crate::check::within(
                            module,
                            symbol,
                            format!("{stop} at offset {:#x}", offset - start),
                        ),
                        None => format!("{stop} at {:#x}, outside the code", stop.address),
                    }
                })?;
            End::trap(site.code, site.pos)
        }
    };
    Ok(Outcome { end, buffer: buffer.bytes().to_vec() })
}
