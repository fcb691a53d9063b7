// The instructions that the runtime needs and C++ lacks.
#pragma once

#include <stdint.h>

namespace tensmith::runtime {

/// Tells the processor that this thread is spinning.
inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// Treats denormals as zero while it lives, on the processors where generated code does.
class FlushedDenormals {
public:
  FlushedDenormals() : saved_(mode()) { setMode(saved_ | kFlush); }
  ~FlushedDenormals() { setMode(saved_); }
  FlushedDenormals(const FlushedDenormals&) = delete;
  FlushedDenormals& operator=(const FlushedDenormals&) = delete;

private:
#if defined(__x86_64__)
  static constexpr uintptr_t kFlush = 0x8040;
  static uintptr_t mode() { return __builtin_ia32_stmxcsr(); }
  static void setMode(uintptr_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr uintptr_t kFlush = 1 << 24;
  static uintptr_t mode() { return __builtin_arm_rsr64("fpcr"); }
  static void setMode(uintptr_t mode) { __builtin_arm_wsr64("fpcr", mode); }
#else
  static constexpr uintptr_t kFlush = 0;
  static uintptr_t mode() { return 0; }
  static void setMode(uintptr_t) {}
#endif

  uintptr_t saved_;
};

/// The words in which a processor lists its features.
enum FeatureWord : uint8_t {
  kCpuid1Ecx,
  kCpuid7Ebx,
  kCpuid7Ecx,
  kCpuid7Sub1Eax,
  kCpuidExtendedEcx,
  /// The registers that the operating system saves.
  kXcr0,
  /// The high halves of AArch64's ID_AA64ISAR0_EL1 and ID_AA64ISAR1_EL1, which Linux lets programs read.
  kIsar0,
  kIsar1,
};

#if defined(__x86_64__)
struct Cpuid {
  uint32_t eax, ebx, ecx, edx;

  static Cpuid ask(uint32_t leaf, uint32_t subleaf) {
    Cpuid answer;
    asm volatile("cpuid"
                 : "=a"(answer.eax), "=b"(answer.ebx), "=c"(answer.ecx), "=d"(answer.edx)
                 : "a"(leaf), "c"(subleaf));
    return answer;
  }
  /// Zeros for a leaf that the processor does not have.
  static Cpuid of(uint32_t leaf, uint32_t subleaf = 0) {
    return ask(leaf & 0x80000000, 0).eax >= leaf ? ask(leaf, subleaf) : Cpuid{};
  }
};

inline uint32_t readFeatures(FeatureWord word) {
  constexpr uint32_t kSystemUsesXsave = 1 << 27;
  uint32_t saved = 0;
  switch (word) {
  case kCpuid1Ecx: return Cpuid::of(1).ecx;
  case kCpuid7Ebx: return Cpuid::of(7).ebx;
  case kCpuid7Ecx: return Cpuid::of(7).ecx;
  case kCpuid7Sub1Eax: return Cpuid::of(7).eax >= 1 ? Cpuid::of(7, 1).eax : 0;
  case kCpuidExtendedEcx: return Cpuid::of(0x80000001).ecx;
  default:
    if (Cpuid::of(1).ecx & kSystemUsesXsave) asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    return saved;
  }
}
#elif defined(__aarch64__)
inline uint32_t readFeatures(FeatureWord word) {
  return (word == kIsar0 ? __builtin_arm_rsr64("ID_AA64ISAR0_EL1") : __builtin_arm_rsr64("ID_AA64ISAR1_EL1")) >> 32;
}
#else
inline uint32_t readFeatures(FeatureWord) { return 0; }
#endif

} // namespace tensmith::runtime
