// Keeps the compiler and the process that it is a guest in from disturbing each other.
#pragma once

#include "support/Error.h"

#include <functional>
#include <mutex>

#ifndef __x86_64__
#include <cfenv>
#endif

namespace tensmith::api {

/// The work was cut off within LLVM or MLIR. What it was changing must be neither used nor destroyed. It is no
/// Error, which the layers on its way would take for the model's fault and put in other words.
class Abandoned : public std::runtime_error {
public:
  Abandoned(const std::string& message, bool outOfMemory) : runtime_error(message), outOfMemory(outOfMemory) {}

  bool outOfMemory;
};

/// Does `work` on a thread of its own, and throws what it throws. That thread has a large stack, the C locale and the
/// default floating-point mode, and takes none of the host's signals. A fatal error of LLVM becomes Abandoned.
void isolate(const std::function<void()>& work);

/// A mutex that a fork waits for, so that the child finds no work half done. A thread holds at most one, and creates
/// or destroys none meanwhile.
class Turn : public std::mutex {
public:
  Turn();
  ~Turn();
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
};

/// Rounds to nearest, keeps denormals and traps nothing while it lives. Then the host gets its mode and its flags back.
class DefaultFloatMode {
public:
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

#ifdef __x86_64__
  // fegetenv would take longer than a small network does.
  DefaultFloatMode() {
    if ((saved_ & ~kFlags) != kDefault) __builtin_ia32_ldmxcsr(kDefault);
  }
  ~DefaultFloatMode() {
    if (__builtin_ia32_stmxcsr() != saved_) __builtin_ia32_ldmxcsr(saved_);
  }

private:
  static constexpr unsigned kDefault = 0x1f80, kFlags = 0x3f;
  unsigned saved_ = __builtin_ia32_stmxcsr();
#else
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }

private:
  std::fenv_t saved_;
#endif
};

/// Gives this thread the C locale while it lives, in which numbers are written with a point.
class PlainLocale {
public:
  PlainLocale();
  ~PlainLocale() { uselocale(saved_); }
  PlainLocale(const PlainLocale&) = delete;
  PlainLocale& operator=(const PlainLocale&) = delete;

private:
  locale_t saved_;
};

} // namespace tensmith::api
