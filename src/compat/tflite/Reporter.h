// How failures reach the user of TFLite's API: as a message to a callback, and a status.
#pragma once

#include <tensmith/tensmith.h>
#include <tensorflow/lite/c/c_api.h>

#include <cstdio>
#include <stdexcept>

namespace tensmith::lite {

using Failure = std::runtime_error;

/// Throws the message of a call of Tensmith's that has failed.
inline void check(tensmith_status status) {
  if (status != TENSMITH_OK) throw Failure(tensmith_last_error());
}

struct Reporter {
  /// Null for standard error.
  TfLiteReporter callback = nullptr;
  void* userData = nullptr;

  template <class Work>
  TfLiteStatus attempt(Work work) const noexcept {
    try {
      work();
      return kTfLiteOk;
    } catch (const std::exception& error) {
      report("%s", error.what());
      return kTfLiteError;
    }
  }

  /// Returns what `work` does, or null if it fails.
  template <class Work>
  auto make(Work work) const noexcept {
    decltype(work()) made = nullptr;
    attempt([&] { made = work(); });
    return made;
  }

private:
  // NOLINTNEXTLINE(cert-dcl50-cpp,modernize-avoid-variadic-functions): nothing else can make a va_list.
  void report(const char* format, ...) const {
    va_list arguments;
    va_start(arguments, format);
    if (callback != nullptr)
      callback(userData, format, arguments);
    else
      std::fprintf(stderr, "ERROR: %s\n", va_arg(arguments, const char*));
    va_end(arguments);
  }
};

} // namespace tensmith::lite
