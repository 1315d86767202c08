/* What newlib leaves to a Cortex-M board: the vector table, and turning on the FPU. */
#include <stdint.h>

enum { STACK_TOP = 0x61000000, FULL_ACCESS = 0xF << 20 };

void start_newlib(void) __asm__("_start");

static void reset(void) {
  *(volatile uint32_t *)0xE000ED88 = FULL_ACCESS; /* CPACR */
  start_newlib();
}

__attribute__((section(".vectors"), used)) static const struct {
  uintptr_t stack;
  void (*reset)(void);
} vectors = {STACK_TOP, reset};
