// Runs a library that trusts its input in a process of its own, where a damaged file can crash it or keep it spinning.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/Support/raw_ostream.h>

#include <optional>
#include <string>

namespace tensmith {

struct ChildLimits {
  /// The size of what it reads. It gets a few seconds of processor time, and more for a large input.
  size_t inputBytes;
  /// What it may allocate, besides a fixed allowance.
  size_t memoryBytes;
};

/// What `work` writes; nullopt if the child dies or passes a limit. An Error that it throws is thrown here.
std::optional<std::string> outputOfChild(ChildLimits limits, llvm::function_ref<void(llvm::raw_ostream&)> work);

} // namespace tensmith
