board_ram = 0x40000000;
INCLUDE layout.ld
