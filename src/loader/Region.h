// Memory straight from the operating system, for the weights, the arena and guarded buffers.
#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace tensmith::loader {

/// Copies share the memory.
class Region {
public:
  Region() = default;

  /// Page-aligned zeros, in huge pages if the region is large and the system grants them.
  static Region plain(int64_t bytes);
  /// Zeros between two pages that no access may touch, as close to the second as `alignment` lets them lie.
  static Region guarded(int64_t bytes, int64_t alignment);
  /// Either kind, aligned as generated code needs its weights and its arena.
  static Region forProgram(int64_t bytes, bool guarded);

  std::byte* data() const { return data_; }
  int64_t size() const { return bytes_; }
  llvm::ArrayRef<std::byte> bytes() const { return {data_, static_cast<size_t>(bytes_)}; }
  void makeReadOnly() const;
  /// Fills the region with bytes that read as NaN in every float type.
  void poison() const;
  /// Whether nothing was written between a guarded region and its guard pages.
  bool marginsIntact() const;

private:
  /// The accessible pages, which hold the region.
  std::shared_ptr<std::byte> pages_;
  int64_t pageBytes_ = 0;
  std::byte* data_ = nullptr;
  int64_t bytes_ = 0;
};

} // namespace tensmith::loader
