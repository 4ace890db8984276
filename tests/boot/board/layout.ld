/* The memory of QEMU's `pc` and `virt` machines, as the start-up code maps it.

   That code calls `kernel_main()` on the stack, with the floating-point unit and interrupts off.
   After a fault it calls `kernel_fault(cause, pc)` on a spare stack. */

ENTRY(_start)

SECTIONS {
    . = board_ram + 2M;
    .text : { *(.text .text.*) }
    .note : { KEEP(*(.note.pvh)) }
    .rodata : { *(.rodata .rodata.*) }
    . = ALIGN(64K);
    .data : { *(.data .data.* .got .got.*) }
    .bss : { *(.bss .bss.*) }
    ASSERT(. <= board_ram + 8M, "the image is too large")

    /* 16 KiB. The rest of the range from 8M to 10M is not mapped. */
    board_stack = board_ram + 9M;
    /* 2 MiB that cannot be executed here. They can at 0xffffffff80000000, where they are read-only. */
    board_code = board_ram + 10M;
    /* Where QEMU puts the input. */
    board_input = board_ram + 12M;
    /* Spare, up to the end of memory. */
    board_spare = board_ram + 32M;
    board_end = board_ram + 512M;

    /DISCARD/ : { *(.eh_frame .eh_frame_hdr .note.gnu.* .note.GNU-stack .comment) }
}
