// What the system's archives need in order to be part of a shared library. The linker's flags name these symbols.
#include <cstdint>
#include <cstdio>
#include <random>

/// Stands for the functions that would start one of LLVM's backends that we leave out.
extern "C" void skipBackend() {}

// Debian compiles archives for programs, whose code expects the standard streams to lie in its own file.
extern FILE* systemOutput asm("__real_stdout");
extern FILE* systemErrors asm("__real_stderr");
FILE* localOutput asm("__wrap_stdout");
FILE* localErrors asm("__wrap_stderr");

[[gnu::constructor(101)]] static void copyStreams() {
  localOutput = systemOutput;
  localErrors = systemErrors;
}

/// LLVM's call of arc4random is all that would need glibc 2.36, which Ubuntu 22.04 does not have.
uint32_t randomNumber() asm("__wrap_arc4random");
uint32_t randomNumber() { return std::random_device("/dev/urandom")(); }
