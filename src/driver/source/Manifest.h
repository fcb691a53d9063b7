// What an object that was compiled ahead of time offers. A shared library carries it as JSON.
#pragma once

#include "driver/source/Signature.h"

namespace tensmith::driver {

struct Manifest {
  /// Of the JSON, and of the functions in runtime/carried/Library.h. A loader opens all versions up to its own.
  static constexpr int64_t kFormatVersion = 1;
  static constexpr llvm::StringLiteral kSection = ".tensmith";

  struct Buffer {
    /// Its shape is static. With a batch, it is that of one sample, and the first dimension grows with the batch.
    Port port;
    bool batched = false;

    int64_t count() const { return elementCount(*port.shape); }
    int64_t bytes() const { return count() * sizeOf(port.type); }
  };

  /// A signature with one set of input shapes.
  struct Entry {
    std::string signature;
    std::vector<Buffer> inputs, outputs;
    int64_t arenaBytes = 0;
    /// For one sample; a multiply-add counts as two.
    int64_t operations = 0;

    bool batched() const;
  };

  /// Starts the name of every exported function.
  std::string prefix;
  std::string triple;
  /// The processors that there is code for, from the best down.
  std::vector<std::string> cpus;
  int64_t threads = 1;
  /// Whether it has the functions of runtime/carried/Pool.h.
  bool hasPool = false;
  int64_t alignment = 0;
  int64_t weightBytes = 0;
  std::vector<Buffer> variables;
  std::vector<Entry> entries;

  /// Differs between any two objects that need different memory from their callers.
  uint32_t fingerprint() const;

  std::string toJson() const;
  /// Throws for a later format, and for damage.
  static Manifest fromJson(llvm::StringRef text);
};

} // namespace tensmith::driver
