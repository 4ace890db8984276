//! Installing code that never speculates, and recovering from its traps.

use core::ffi::c_void;

use inlay_jit::base::Map;
use inlay_jit::{Catch, Code, CodeSpace, Image, InstallError, Installed, Symbol};

use crate::compiler::optional;
use crate::error::{deliver, inlay_error, inlay_status, report};
use crate::heap::{create, destroy, place};
use crate::memory::{Provider, inlay_code_memory};

/// Gives the address of a symbol, or 0 if it has none. NULL knows no symbol.
pub type inlay_resolve = Option<unsafe extern "C" fn(context: *mut c_void, symbol: u32) -> usize>;

/// # Safety
/// `resolve` must be sound to call with `context`.
pub unsafe fn resolver(
    resolve: inlay_resolve,
    context: *mut c_void,
) -> impl FnMut(Symbol) -> Option<usize> {
    // SAFETY: the caller guarantees it.
    move |symbol| Some(unsafe { resolve?(context, symbol.0) }).filter(|&address| address != 0)
}

/// Code that is ready to run. A VM that deoptimises, collects or throws uses an `inlay_cache`.
pub struct inlay_space {
    space: CodeSpace<Provider>,
    by_address: Map<usize, Installed>,
}

impl inlay_space {
    fn add(
        &mut self,
        install: impl FnOnce(&mut CodeSpace<Provider>) -> Result<Installed, InstallError>,
    ) -> Result<usize, InstallError> {
        self.by_address.reserve(1)?;
        let installed = install(&mut self.space)?;
        let address = installed.address();
        self.by_address.insert(address, installed)?;
        Ok(address)
    }
}

/// Makes a space, with a copy of `memory`. On Linux, NULL stands for the system's memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_space_new(
    memory: Option<&inlay_code_memory>,
    out: *mut *mut inlay_space,
) -> inlay_status {
    let space = Provider::new(memory)
        .map(|memory| inlay_space { space: CodeSpace::new(memory), by_address: Map::default() });
    // SAFETY: the API's contract.
    unsafe { create(out, core::ptr::null_mut(), space) }
}

/// Frees a space, with all of its code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_space_free(space: *mut inlay_space) {
    // SAFETY: the API's contract.
    unsafe { destroy(space) }
}

/// Installs a function, and stores its address. It calls itself `symbol`, or `INLAY_NONE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_space_install(
    space: &mut inlay_space,
    code: &Code,
    symbol: u32,
    resolve: inlay_resolve,
    context: *mut c_void,
    address: *mut usize,
    error: *mut inlay_error,
) -> inlay_status {
    let symbol = optional(symbol).map(Symbol);
    // SAFETY: the API's contract.
    unsafe {
        let resolve = resolver(resolve, context);
        deliver(space.add(|space| space.install(symbol, code, resolve)), address, error)
    }
}

/// Installs an image, and stores the address that the offsets of its functions count from.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_space_install_image(
    space: &mut inlay_space,
    image: &mut Image,
    resolve: inlay_resolve,
    context: *mut c_void,
    address: *mut usize,
    error: *mut inlay_error,
) -> inlay_status {
    // SAFETY: the API's contract.
    unsafe {
        let resolve = resolver(resolve, context);
        deliver(space.add(|space| space.install_image(image, resolve)), address, error)
    }
}

/// Frees the function or image at `address`. No thread may be running it, or enter it later.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_space_remove(space: &mut inlay_space, address: usize) -> inlay_status {
    let installed = space.by_address.remove(&address).ok_or(InstallError::NotInstalled);
    // SAFETY: there is no error to write.
    unsafe { report(installed.and_then(|it| space.space.free(it)), core::ptr::null_mut()) }
}

/// Why an instruction traps.
#[repr(C)]
pub struct inlay_trap_site {
    /// An `INLAY_TRAP_`, or 0 if there is no trap site at the address.
    pub code: u8,
    /// Its source position.
    pub pos: u32,
}

impl inlay_trap_site {
    pub fn find(space: &CodeSpace<Provider>, address: usize) -> Self {
        let describe =
            |site: inlay_jit::TrapSite| Self { code: site.code.to_byte(), pos: site.pos.0 };
        space.trap_site(address).map_or(Self { code: 0, pos: 0 }, describe)
    }
}

/// The trap site at exactly `address`. A signal or fault handler may call this.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_space_trap_site(space: &inlay_space, address: usize) -> inlay_trap_site {
    inlay_trap_site::find(&space.space, address)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_image_new(out: *mut *mut Image) -> inlay_status {
    // SAFETY: the API's contract.
    unsafe { place(out, Image::new()) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_image_free(image: *mut Image) {
    // SAFETY: the API's contract.
    unsafe { destroy(image) }
}

/// Adds a copy of a function that defines `symbol`, and stores its offset.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_image_append(
    image: &mut Image,
    code: &Code,
    symbol: u32,
    offset: *mut u32,
    error: *mut inlay_error,
) -> inlay_status {
    // SAFETY: the API's contract.
    unsafe { deliver(image.append(Symbol(symbol), code), offset, error) }
}

/// Calls `body`, which keeps `point` where its trap handler can find it. If that unwinds, this
/// stores the site and returns `INLAY_TRAPPED`. It stands in for `setjmp`, and does not allocate.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_try(
    body: unsafe extern "C" fn(context: *mut c_void, point: *const Catch),
    context: *mut c_void,
    site: *mut usize,
) -> inlay_status {
    let catch = Catch::new();
    // SAFETY: the API's contract.
    unsafe {
        let Err(trapped) = catch.run(|| body(context, &catch)) else {
            return inlay_status::INLAY_OK;
        };
        site.write(trapped.address);
    }
    inlay_status::INLAY_TRAPPED
}

/// Ends the `inlay_try` that gave `point`, which is the innermost on this thread. No helper may be
/// in progress within it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_unwind(point: &Catch, site: usize) -> ! {
    // SAFETY: the API's contract, and neither C's frames nor compiled ones have destructors.
    unsafe { point.unwind(site) }
}
