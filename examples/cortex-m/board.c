// Start-up code for Arm's MPS2 boards, as QEMU has them. A real board's kit supplies its own.

#include "board.h"

#include <stdint.h>

extern uint32_t data_image[], data_start[], data_end[], bss_end[], stack_top[];
int main(void);

static void ask_host(uint32_t operation, const void *argument) {
  register uint32_t r0 __asm__("r0") = operation;
  register const void *r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void board_print(const char *text) { ask_host(0x04, text); }

static void stop(int status) {
  const uint32_t application_exit[] = {0x20026, (uint32_t)status};
  ask_host(0x20, application_exit);
}

static void fault(void) {
  board_print("fault\n");
  stop(1);
}

void reset(void) {
  *(volatile uint32_t *)0xe000ed88 |= 0xf << 20;  // Switches the FPU on.
  __asm__ volatile("dsb; isb" ::: "memory");
  const uint32_t *image = data_image;
  for (uint32_t *word = data_start; word < bss_end; ++word) *word = word < data_end ? *image++ : 0;
  stop(main());
}

__attribute__((section(".vectors"), used)) static const struct {
  uint32_t *stack;
  void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
