// Runs one compiled program on AArch64 or RISC-V Linux, without a C library. It reads an image of memory from standard
// input, and writes it back with the entry point's status in its first word.
//
// The image starts with the number of bytes and of pointers. The pointers follow as offsets into the image, and the
// first eight are the runtime::Frame.
#include "Linux.h"

int tensmith_entry(const void* frame);

enum { kCapacity = 1 << 28 };

static _Alignas(64) long image[kCapacity / sizeof(long)];

void _start(void) {
  transfer(kRead, image, kCapacity);
  const long bytes = image[0];
  for (long index = 0; index < image[1]; ++index) image[2 + index] += (long)image;
  image[0] = tensmith_entry(image + 2);
  transfer(kWrite, image, bytes);
  systemCall(kExit, 0, 0, 0);
}
