/* From QEMU's PVH entry to long mode. layout.ld describes the result. */

.pushsection .note.pvh, "a", @note
    .balign 4
    .long 4, 8, 18
    .asciz "Xen"
    .quad _start
.popsection

.pushsection .text
.globl _start, board_enable_floats, board_start_timer, board_stop_timer
.code32
_start:
    lgdt gdt_pointer
    mov $0x20, %eax             /* PAE, and no OSFXSR */
    mov %eax, %cr4
    mov $top_table, %eax
    mov %eax, %cr3
    mov $0xc0000080, %ecx
    rdmsr
    or $0x900, %eax             /* long mode, no-execute */
    wrmsr
    mov $0x80010015, %eax       /* paging, write protection, no FPU */
    mov %eax, %cr0
    ljmp $8, $1f
.code64
1:  xor %eax, %eax
    mov %eax, %ss
    mov $idt, %edi
    mov $vectors, %eax
2:  mov %ax, (%rdi)
    movl $0x8e000008, 2(%rdi)   /* an interrupt gate, which stays on the current stack */
    mov %eax, %edx
    shr $16, %edx
    mov %dx, 6(%rdi)
    add $16, %eax
    add $16, %edi
    cmp $idt + 40 * 16, %edi
    jne 2b
    lidt idt_pointer
    mov $board_stack + 16384, %edi
    mov $kernel_main, %esi
    jmp board_switch

/* A stack overflow cannot be delivered, so it resets the machine. */
    .balign 16
vectors:
    .set vector, 0
    .rept 32
    mov $vector, %edi
    jmp fault
    .balign 16
    .set vector, vector + 1
    .endr
    .rept 8
    jmp tick
    .balign 16
    .endr

fault:
    test $8, %spl               /* is there an error code? */
    jnz 1f
    pop %rsi
1:  pop %rsi
    mov $spare_stack_top, %esp
    call kernel_fault
    ud2

/* Overwrites what a red zone would be, and counts. */
tick:
    incq board_ticks(%rip)
    cmpq $0, (%rsp)
    jns 1f
    incq board_ticks + 8(%rip)
1:  .rept 16
    pushq $-1
    .endr
    add $128, %rsp
    iretq

board_enable_floats:
    mov %cr0, %rax
    xor $6, %rax                /* from emulated to monitored */
    mov %rax, %cr0
    mov %cr4, %rax
    or $0x600, %eax
    mov %rax, %cr4
    ret

.macro put port, byte
    mov $\byte, %al
    outb %al, $\port
.endm

/* The PIT interrupts every 10 microseconds, through a PIC that needs no acknowledgement. */
board_start_timer:
    put 0x20, 0x11
    put 0x21, 32
    put 0x21, 4
    put 0x21, 3
    put 0x21, 0xfe
    put 0x43, 0x34
    put 0x40, 12
    put 0x40, 0
    sti
    ret

board_stop_timer:
    cli
    ret
.popsection

.pushsection .data
    .set TABLE, 3
    .set LARGE, 0x81
    .set WRITABLE, 2
    .set NO_EXECUTE, 1 << 63
    .balign 4096
top_table:
    .quad low_gigabytes + TABLE
    .fill 510, 8, 0
    .quad high_gigabytes + TABLE
low_gigabytes:
    .quad low_table + TABLE
    .fill 511, 8, 0
high_gigabytes:
    .fill 510, 8, 0
    .quad high_table + TABLE, 0
high_table:
    .quad board_code + LARGE
    .fill 511, 8, 0
low_table:
    .set address, 0
    .rept 512
    .if address < (8 << 20)
    .quad address + LARGE + WRITABLE
    .elseif address == (8 << 20)
    .quad stack_table + TABLE
    .else
    .quad address + LARGE + WRITABLE + NO_EXECUTE
    .endif
    .set address, address + (2 << 20)
    .endr
stack_table:
    .fill 256, 8, 0
    .irp page, 0, 1, 2, 3
    .quad board_stack + \page * 4096 + 1 + WRITABLE
    .endr
    .fill 252, 8, 0

gdt:
    .quad 0, 0x00af9b000000ffff
gdt_pointer:
    .word 15
    .long gdt
idt_pointer:
    .word 40 * 16 - 1
    .quad idt
.popsection

.pushsection .bss
.globl board_ticks
    .balign 16
/* How many interrupts there were, and how many of them were in code in the high half. */
board_ticks:
    .skip 16
idt:
    .skip 40 * 16
    .skip 16384
spare_stack_top:
.popsection
