//! The scenarios on bare metal. Code is always written at a low address, and runs at a high one.

use alloc::string::String;
use core::fmt;

use inlay_jit::{Host, detect_host};

use crate::board::{self, faults, say};
use crate::code::{Machine, POOL_BYTES};
use crate::heap::{HEAP, HEAP_BYTES};
use crate::{guests, measure};

#[cfg(target_arch = "x86_64")]
core::arch::global_asm!(include_str!("../board/x86_64-start.s"), options(att_syntax, raw));
#[cfg(target_arch = "aarch64")]
core::arch::global_asm!(include_str!("../board/aarch64-start.s"), options(raw));

unsafe extern "C" {
    static board_stack: u8;
    static board_code: u8;
    /// A length, and then that many bytes: the scenario's name, a newline and its data.
    static board_input: u32;
    static board_spare: u8;
    static board_end: u8;
    static mut board_ticks: [u64; 2];
    safe fn board_enable_floats();
    safe fn board_start_timer();
    safe fn board_stop_timer();
}

const HIGH_HALF: usize = 0xffff_ffff_8000_0000;

#[unsafe(no_mangle)]
extern "C" fn kernel_fault(cause: usize, pc: usize) -> ! {
    board::fault(cause, pc)
}

#[unsafe(no_mangle)]
extern "C" fn kernel_main() -> ! {
    let address = |symbol: *const u8| symbol.expose_provenance();
    let (spare, end) = (address(&raw const board_spare), address(&raw const board_end));
    let (write, stack_floor) = (address(&raw const board_code), address(&raw const board_stack));
    let machine = Machine { write, run: HIGH_HALF, stack_floor };
    // SAFETY: QEMU has loaded the input.
    let input = unsafe {
        let start = address((&raw const board_input).cast()) + 4;
        core::slice::from_raw_parts(start as *const u8, board_input as usize)
    };
    let mut parts = input.splitn(2, |&byte| byte == b'\n');
    let name = str::from_utf8(parts.next().unwrap()).unwrap();

    let scenario: fn(Machine) = match name {
        "plain" => plain,
        "no-fpu" => no_fpu,
        "interrupts" => interrupts,
        "out-of-memory" => out_of_memory,
        // SAFETY: the spare memory is unused. It becomes a large stack and a large heap.
        _ => unsafe {
            let (top, data) = (spare + (1 << 20), parts.next().unwrap());
            HEAP.init(top, end - top);
            let machine = Machine { stack_floor: spare, ..machine };
            board::switch(top, &|| measure::run(name, data, machine))
        },
    };
    // SAFETY: the spare memory is unused.
    unsafe { HEAP.init(spare, HEAP_BYTES) };
    board::within_stack(stack_floor, &mut || scenario(machine));
    board::pass()
}

fn uses_a_vector_register() {
    // SAFETY: the rest of the image has no value in any such register.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        core::arch::asm!("xorps xmm0, xmm0");
        // This is `fmov d0, xzr`, which the assembler refuses for this target.
        #[cfg(target_arch = "aarch64")]
        core::arch::asm!(".inst 0x9e6703e0");
    }
}

fn plain(machine: Machine) {
    board_enable_floats();
    assert!(!faults(uses_a_vector_register));
    guests::run_all(machine, guests::with_floats(detect_host()));
}

fn no_fpu(machine: Machine) {
    guests::run_all(machine, detect_host());
    assert!(faults(uses_a_vector_register), "the floating-point unit is on");
}

fn interrupts(machine: Machine) {
    let mut target = detect_host();
    target.env = target.env.kernel(0x5eed);
    board_start_timer();
    guests::run_all(machine, target);
    board_stop_timer();
    // SAFETY: the handler has stopped counting.
    let [all, in_code] = unsafe { (&raw const board_ticks).read_volatile() };
    say(format_args!("{all} interrupts, {in_code} of them in compiled code"));
    assert!(in_code >= 1000);

    let last = POOL_BYTES - 4;
    // SAFETY: no code is installed, so the pool's last word is free. Only a return is run there.
    unsafe {
        let writes = || ((machine.run + last) as *mut u32).write_volatile(0);
        assert!(faults(writes), "code can be written where it runs");
        let ret: u32 = if cfg!(target_arch = "x86_64") { 0xc3 } else { 0xd65f_03c0 };
        ((machine.write + last) as *mut u32).write_volatile(ret);
        let at = |base: usize| core::mem::transmute::<usize, extern "C" fn()>(base + last);
        inlay_jit::sync_code(machine.write + last, machine.run + last, 4);
        assert!(!faults(|| at(machine.run)()));
        assert!(faults(|| at(machine.write)()), "code can run where it is written");
    }
}

/// The output of a program that asks for the heap to be made small.
struct Squeezer {
    spare_bytes: usize,
    text: String,
}

impl fmt::Write for Squeezer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        match text {
            "squeeze" => HEAP.limit.set(HEAP.live.get() + self.spare_bytes),
            "relax" => HEAP.limit.set(usize::MAX),
            _ => {}
        }
        self.text.write_str(text)
    }
}

fn out_of_memory(machine: Machine) {
    let result =
        |start: i64, stride: i64| (0..1000).fold(start, |x, i| (x * 31 + stride * i) % 1_000_003);
    let expected = alloc::format!("squeeze\n{}\nrelax\n{}\n", result(1, 1), result(2, 2));
    let (mut failures, source) = (0, include_str!("../programs/squeeze.tut"));
    // Each amount runs out at another point.
    for spare_bytes in (1..=8).map(|kib| kib << 10) {
        let mut output = Squeezer { spare_bytes, text: String::with_capacity(expected.len()) };
        let before = HEAP.live.get();
        let report = guests::run_tutorial(source, machine, Host::default(), &mut output);
        assert_eq!(output.text, expected);
        assert!(report.failures.iter().any(|cause| cause.starts_with("first")));
        assert!(report.failures.iter().all(|cause| cause.ends_with("out of memory")));
        assert!(report.stats.osr_entries > 0, "nothing was compiled once memory was back");
        failures += report.failures.len();
        drop(report);
        assert_eq!(HEAP.live.get(), before);
    }
    say(format_args!("{failures} compilations ran out of memory"));
}
