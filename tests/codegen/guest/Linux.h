// The system calls of Linux on AArch64 and RISC-V, which number them alike.
#pragma once

enum { kRead = 63, kWrite = 64, kExit = 93 };

static long systemCall(long number, long first, long second, long third) {
#ifdef __aarch64__
  register long call __asm__("x8") = number, a __asm__("x0") = first, b __asm__("x1") = second, c __asm__("x2") = third;
  __asm__ volatile("svc 0" : "+r"(a) : "r"(call), "r"(b), "r"(c) : "memory");
#else
  register long call __asm__("a7") = number, a __asm__("a0") = first, b __asm__("a1") = second, c __asm__("a2") = third;
  __asm__ volatile("ecall" : "+r"(a) : "r"(call), "r"(b), "r"(c) : "memory");
#endif
  return a;
}

/// Reads standard input or writes standard output.
static void transfer(long direction, const void* data, long bytes) {
  for (long done = 0, count = 1; done < bytes && count > 0; done += count)
    count = systemCall(direction, direction == kWrite, (long)data + done, bytes - done);
}
