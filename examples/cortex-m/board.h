#ifndef BOARD_H_
#define BOARD_H_

// Writes to the debugger's or the emulator's console.
void board_print(const char *text);

#endif
