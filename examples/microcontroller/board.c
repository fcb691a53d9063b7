// Start-up, output and the mem* functions, which a real project has from its vendor's kit and its C library.
#include "board.h"

#include <stddef.h>
#include <stdint.h>

extern char data_start[], data_end[], data_image[], zeros_start[], zeros_end[], stack_top[];
int main(void);

void* memset(void* to, int value, size_t count) {
  for (volatile char* byte = to; count > 0; --count) *byte++ = (char)value;
  return to;
}

void* memcpy(void* to, const void* from, size_t count) {
  for (size_t index = 0; index < count; ++index) ((volatile char*)to)[index] = ((const char*)from)[index];
  return to;
}

enum { kPrint = 0x04, kExit = 0x18, kFinished = 0x20026, kFailed = 0x20023 };

static void semihost(uintptr_t operation, uintptr_t argument) {
  register uintptr_t first __asm__("r0") = operation, second __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(first) : "r"(second) : "memory");
}

void board_print(const char* text) { semihost(kPrint, (uintptr_t)text); }

static void fault(void) { semihost(kExit, kFailed); }

void reset(void) {
#ifdef __ARM_FP
  *(volatile uint32_t*)0xE000ED88 |= 0xF << 20; // switches the FPU on
  __asm__ volatile("dsb; isb");
#endif
  memcpy(data_start, data_image, (size_t)(data_end - data_start));
  memset(zeros_start, 0, (size_t)(zeros_end - zeros_start));
  semihost(kExit, main() == 0 ? kFinished : kFailed);
}

__attribute__((section(".vectors"), used)) static const struct {
  char* stack;
  void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
