/* What works the same under firmware. */

.text
.globl board_put, board_exit, board_switch
.balign 4

/* (byte): writes to the serial port. */
board_put:
    mov x1, 0x09000000
1:  ldr w2, [x1, 0x18]
    tbnz w2, 5, 1b
    strb w0, [x1]
    ret

/* (passed): ends QEMU with status 33 or 35, through semihosting. */
board_exit:
    tst w0, 1
    mov x2, 33
    mov x3, 35
    csel x2, x2, x3, ne
    mov x1, 0x26
    movk x1, 2, lsl 16
    stp x1, x2, [sp, -16]!
    mov x1, sp
    mov x0, 0x18
    hlt 0xf000
1:  b 1b

/* (top, function): calls the function on another stack, for good. */
board_switch:
    mov sp, x0
    mov x29, xzr
    blr x1
    udf 0
