// Runs one compiled program on AArch64 Linux, without a C library. It reads an image of memory from standard input,
// and writes it back with the entry point's status in its first word.
//
// The image starts with the number of bytes and of pointers. The pointers follow as offsets into the image, and the
// first eight are the runtime::Frame.

int tensmith_entry(const void* frame);

static long systemCall(long number, long first, long second, long third) {
  register long x8 __asm__("x8") = number;
  register long x0 __asm__("x0") = first;
  register long x1 __asm__("x1") = second;
  register long x2 __asm__("x2") = third;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
  return x0;
}

enum { kRead = 63, kWrite = 64, kExit = 93, kCapacity = 1 << 28 };

static _Alignas(64) long image[kCapacity / sizeof(long)];

static void transfer(long direction, long descriptor, long bytes) {
  for (long done = 0, count = 1; done < bytes && count > 0; done += count)
    count = systemCall(direction, descriptor, (long)image + done, bytes - done);
}

void _start(void) {
  transfer(kRead, 0, kCapacity);
  const long bytes = image[0];
  for (long index = 0; index < image[1]; ++index) image[2 + index] += (long)image;
  image[0] = tensmith_entry(image + 2);
  transfer(kWrite, 1, bytes);
  systemCall(kExit, 0, 0, 0);
}
