//! The scenario under UEFI, with memory from the firmware and code in its convention.

use core::ffi::c_void;
use core::ptr::null_mut;

use r_efi::efi::{self, Status};

use crate::board::{self, STACK_BYTES};
use crate::code::{Machine, POOL_BYTES};
use crate::guests;
use crate::heap::{HEAP, HEAP_BYTES};

const PAGE: usize = 4 << 10;
const GUARD_BYTES: usize = 16 * PAGE;
/// A page fault, or on AArch64 any synchronous exception.
const FAULT: isize = if cfg!(target_arch = "x86_64") { 14 } else { 0 };

/// The start of the Platform Initialization specification's `EFI_CPU_ARCH_PROTOCOL`.
#[repr(C)]
struct Cpu {
    _earlier: [usize; 5],
    register_interrupt_handler: unsafe extern "efiapi" fn(*mut Cpu, isize, Handler) -> Status,
    _get_timer_value: usize,
    set_memory_attributes: unsafe extern "efiapi" fn(*mut Cpu, u64, u64, u64) -> Status,
}

type Handler = extern "efiapi" fn(isize, *mut c_void);

const CPU: efi::Guid = efi::Guid::from_fields(
    0x26ba_ccb1,
    0x6f42,
    0x11d4,
    0xbc,
    0xe7,
    &[0x00, 0x80, 0xc7, 0x3c, 0x88, 0x81],
);

extern "efiapi" fn on_fault(cause: isize, _context: *mut c_void) {
    board::fault(cause as usize, 0)
}

#[track_caller]
fn check(status: Status) {
    assert_eq!(status, Status::SUCCESS);
}

#[unsafe(export_name = "efi_main")]
unsafe extern "efiapi" fn main(_image: efi::Handle, system: &efi::SystemTable) -> Status {
    // SAFETY: these are the firmware's services, called as their specifications say.
    unsafe {
        let services = &*system.boot_services;
        let allocate = |kind, bytes: usize| {
            let mut address = 0;
            let any = efi::ALLOCATE_ANY_PAGES;
            check((services.allocate_pages)(any, kind, bytes / PAGE, &mut address));
            address as usize
        };
        HEAP.init(allocate(efi::LOADER_DATA, HEAP_BYTES), HEAP_BYTES);
        // On AArch64, other pages cannot be executed.
        let code = allocate(efi::LOADER_CODE, POOL_BYTES);
        let guard = allocate(efi::LOADER_DATA, GUARD_BYTES + STACK_BYTES);
        let machine = Machine { write: code, run: code, stack_floor: guard + GUARD_BYTES };

        let (mut guid, mut cpu) = (CPU, null_mut());
        check((services.locate_protocol)(&mut guid, null_mut(), &mut cpu));
        let (cpu, read_only) = (cpu.cast::<Cpu>(), efi::MEMORY_WB | efi::MEMORY_RO);
        check(((*cpu).set_memory_attributes)(cpu, guard as u64, GUARD_BYTES as u64, read_only));
        check(((*cpu).register_interrupt_handler)(cpu, FAULT, on_fault));
        // The firmware's timer handlers would expect the 128 KiB of stack that it promises.
        (services.raise_tpl)(efi::TPL_HIGH_LEVEL);

        let target = guests::with_floats(inlay_jit::detect_host());
        board::switch(machine.stack_floor + STACK_BYTES, &|| {
            board::within_stack(machine.stack_floor, &mut || guests::run_all(machine, target));
        })
    }
}
