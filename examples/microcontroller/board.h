// What a program needs of Arm's MPS2 boards, as QEMU has them.
#pragma once

/// Writes to the debugger's console.
void board_print(const char* text);
