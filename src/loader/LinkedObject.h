// A relocatable object, linked into this process.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <memory>

namespace llvm {
class SectionMemoryManager;
} // namespace llvm

namespace tensmith::loader {

/// RuntimeDyld does the linking: unlike ORC it needs no session, threads or target set-up.
class LinkedObject {
public:
  /// `object` must be position-independent. What it leaves undefined comes from the process's libraries. Throws if it
  /// is malformed, if a symbol is missing, or if it does not define `entrySymbol`.
  LinkedObject(llvm::StringRef object, llvm::StringRef entrySymbol);
  ~LinkedObject();

  void* entry() const { return entry_; }

private:
  std::unique_ptr<llvm::SectionMemoryManager> memory_;
  void* entry_ = nullptr;
};

} // namespace tensmith::loader
