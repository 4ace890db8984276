/* From QEMU's entry at EL1 to a running MMU. layout.ld describes the result. */

.macro address register, symbol
    adrp \register, \symbol
    add \register, \register, :lo12:\symbol
.endm

.pushsection .text
.globl _start, board_enable_floats, board_start_timer, board_stop_timer
.balign 4
_start:
    address x0, vectors
    msr vbar_el1, x0
    msr cpacr_el1, xzr
    mov x0, 0xff                /* attribute 0 is memory, and 1 is a device */
    msr mair_el1, x0
    ldr x0, =0xb5213520         /* 4 GiB at the bottom and 2 GiB at the top, in pages of 4 KiB */
    msr tcr_el1, x0
    address x0, low_gigabytes
    msr ttbr0_el1, x0
    address x0, high_gigabytes
    msr ttbr1_el1, x0
    isb
    mrs x0, sctlr_el1
    mov x1, 0x100d              /* the MMU, both caches, and the check of SP's alignment */
    orr x0, x0, x1
    msr sctlr_el1, x0
    isb
    address x0, board_stack + 16384
    address x1, kernel_main
    b board_switch
    .ltorg

    .balign 2048
vectors:
    .set vector, 0
    .rept 16
    .if vector == 5
    b tick
    .else
    b fault
    .endif
    .balign 128
    .set vector, vector + 1
    .endr

fault:
    address x0, spare_stack_top
    mov sp, x0
    mrs x0, esr_el1
    lsr x0, x0, 26
    mrs x1, elr_el1
    bl kernel_fault
    udf 0

    .set GIC, 0x08000000
    .set GIC_CPU, 0x08010000
    .set TIMER, 27
    /* 10 microseconds at 62.5 MHz. */
    .set PERIOD, 625

/* Overwrites what a red zone would be, and counts. */
tick:
    .rept 8
    stp x0, x1, [sp, -16]!
    .endr
    str x2, [sp, 16]
    mrs x2, elr_el1
    address x0, board_ticks
    ldr x1, [x0]
    add x1, x1, 1
    str x1, [x0]
    ldr x1, [x0, 8]
    add x1, x1, x2, lsr 63
    str x1, [x0, 8]
    mov x0, GIC_CPU
    ldr w1, [x0, 0xc]
    mov x2, PERIOD
    msr cntv_tval_el0, x2
    str w1, [x0, 0x10]
    ldr x2, [sp, 16]
    ldp x0, x1, [sp], 128
    eret

board_enable_floats:
    mov x0, 3 << 20
    msr cpacr_el1, x0
    isb
    ret

board_start_timer:
    mov w1, 1
    mov x0, GIC
    str w1, [x0]
    mov w2, 1 << TIMER
    str w2, [x0, 0x100]
    mov x0, GIC_CPU
    mov w2, 0xff
    str w2, [x0, 4]
    str w1, [x0]
    msr cntv_tval_el0, x1
    msr cntv_ctl_el0, x1
    msr daifclr, 2
    ret

board_stop_timer:
    msr daifset, 2
    ret
.popsection

.pushsection .data
    .set TABLE, 3
    .set BLOCK, 0x701
    .set PAGE, 0x703
    .set DEVICE, 4
    .set READ_ONLY, 0x80
    .set NO_EXECUTE, 3 << 53
    .balign 4096
low_table:
    .set offset, 0
    .rept 512
    .if offset < 8 << 20
    .quad 0x40000000 + offset + BLOCK
    .elseif offset == 8 << 20
    .quad stack_table + TABLE
    .else
    .quad 0x40000000 + offset + BLOCK + NO_EXECUTE
    .endif
    .set offset, offset + (2 << 20)
    .endr
stack_table:
    .fill 256, 8, 0
    .irp page, 0, 1, 2, 3
    .quad board_stack + \page * 4096 + PAGE
    .endr
    .fill 252, 8, 0
high_table:
    .quad board_code + BLOCK + READ_ONLY
    .fill 511, 8, 0
low_gigabytes:
    .quad BLOCK + DEVICE + NO_EXECUTE, low_table + TABLE, 0, 0
    .balign 64
high_gigabytes:
    .quad high_table + TABLE, 0
.popsection

.pushsection .bss
.globl board_ticks
    .balign 16
/* How many interrupts there were, and how many of them were in code in the high half. */
board_ticks:
    .skip 16
    .skip 16384
spare_stack_top:
.popsection
