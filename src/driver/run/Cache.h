// The folder in which compiled code outlives the process.
//
// An entry is one file, named by its key, with a checksum. It is renamed into place, so processes need no lock, and
// one that is damaged counts as absent. A cache that cannot be read or written only makes things slower: nothing
// here reports an error.
#pragma once

#include "driver/source/Archive.h"
#include "loader/Region.h"

#include <optional>
#include <string>

namespace tensmith::driver {

class Cache {
public:
  struct Entry {
    std::string record;
    /// Packed weights, which are read straight into the memory that they are used from.
    loader::Region payload;
  };

  /// A cache that holds nothing.
  Cache() = default;
  /// To keep the entries within `capacity` bytes, those that were used longest ago are removed.
  Cache(std::string folder, int64_t capacity) : folder_(std::move(folder)), capacity_(capacity) {}
  /// By TENSMITH_CACHE_DIR and TENSMITH_CACHE_MB, or else in the user's cache folder. Throws if the latter is no
  /// number.
  static Cache fromEnvironment();

  bool enabled() const { return !folder_.empty(); }
  std::optional<Entry> load(const Digest& key, bool guarded = false) const;
  void store(const Digest& key, const Entry& entry) const;

  /// The value under `key`, which `compute` makes if it is absent.
  template <class Compute>
  auto remember(const Digest& key, Compute compute) const {
    if (const std::optional<Entry> entry = load(key)) return Archive::decode<decltype(compute())>(entry->record);
    auto value = compute();
    if (enabled()) store(key, {.record = Archive::encode(value)});
    return value;
  }

private:
  std::string pathOf(const Digest& key) const;
  void makeRoom(int64_t bytes) const;

  std::string folder_;
  int64_t capacity_ = 0;
};

/// Differs between any two builds of Tensmith, or of the LLVM and MLIR libraries that it has loaded.
Digest compilerBuild();

} // namespace tensmith::driver
