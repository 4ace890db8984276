board_ram = 0;
INCLUDE layout.ld
