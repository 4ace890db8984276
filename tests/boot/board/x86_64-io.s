/* What works the same under firmware. Arguments are as in System V. */

.text
.globl board_put, board_exit, board_switch

/* (byte): writes to the serial port. */
board_put:
    mov $0x3fd, %dx
1:  inb %dx, %al
    test $0x20, %al
    jz 1b
    mov %edi, %eax
    mov $0x3f8, %dx
    outb %al, %dx
    ret

/* (passed): ends QEMU with status 33 or 35. A crash gives 0. */
board_exit:
    mov $0x11, %eax
    sub %dil, %al
    outl %eax, $0xf4
1:  hlt
    jmp 1b

/* (top, function): calls the function on another stack, for good. */
board_switch:
    mov %rdi, %rsp
    xor %ebp, %ebp
    call *%rsi
    ud2
