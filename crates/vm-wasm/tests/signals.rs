//! Signal handlers belong to the whole process, so this test has one to itself.

#![cfg(feature = "text")]

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{mem, ptr};

use inlay_vm_wasm::{
    Bounds, Config, Engine, Error, FuncType, Imports, Module, Store, TrapKind, text,
};

static FAULTS: AtomicUsize = AtomicUsize::new(0);

/// Opens the page that faulted, as a collector's write barrier might.
unsafe extern "C" fn open_page(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    FAULTS.fetch_add(1, SeqCst);
    // SAFETY: the only fault that reaches here is at the start of the test's own mapping.
    unsafe { libc::mprotect((*info).si_addr(), 1, libc::PROT_READ) };
}

/// Makes `handler`, if there is one, that of SIGSEGV. Returns the previous one.
fn segv_handler(handler: Option<usize>) -> usize {
    // SAFETY: zeros are a valid action, and the handler has the signature of `SA_SIGINFO`.
    unsafe {
        let [mut new, mut old]: [libc::sigaction; 2] = mem::zeroed();
        (new.sa_sigaction, new.sa_flags) = (handler.unwrap_or(0), libc::SA_SIGINFO);
        libc::sigaction(libc::SIGSEGV, handler.map_or(ptr::null(), |_| &new), &mut old);
        old.sa_sigaction
    }
}

fn touch_closed_page() {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the mapping is new, and the handler makes it readable.
    unsafe {
        libc::mmap(ptr::null_mut(), 1, libc::PROT_NONE, flags, -1, 0).cast::<u8>().read_volatile()
    };
}

/// Faults in a host function, and then traps in the guest.
fn fault_then_trap(bounds: Bounds) {
    let mut config = Config::default();
    config.bounds = bounds;
    let engine = Engine::new(config).unwrap();
    let source = r#"(import "host" "touch" (func)) (memory 0)
        (func (call 0) (drop (i32.load (i32.const 0)))) (start 1)"#;
    let module = Module::new(&engine, &text::assemble(source).unwrap()).unwrap();
    let mut imports = Imports::new();
    imports.func("host", "touch", FuncType::new([], []), |_, _, _| {
        touch_closed_page();
        Ok(())
    });
    let result = Store::new(&engine).instantiate(&module, &imports);
    assert!(matches!(result, Err(Error::Trap(trap)) if trap.kind == TrapKind::MemoryOutOfBounds));
}

#[test]
fn an_earlier_handler_gets_every_fault_but_traps() {
    let own = open_page as *const () as usize;
    segv_handler(Some(own));
    fault_then_trap(Bounds::Explicit);
    assert_eq!((FAULTS.load(SeqCst), segv_handler(None)), (1, own));

    fault_then_trap(Bounds::Guard);
    assert_ne!(segv_handler(None), own);
    touch_closed_page();
    assert_eq!(FAULTS.load(SeqCst), 3);
}
