// Which version of a builtin an op needs, and which runtimes have that.
#pragma once

#include <mlir/IR/Operation.h>

#include <compare>
#include <string>

namespace tensmith::tfl {

/// A release of TensorFlow Lite.
struct Release {
  int major = 0, minor = 0;

  auto operator<=>(const Release&) const = default;
  std::string text() const;
};

/// The lowest version that has all that the op uses: its types, its ranks and its options. 1 for a custom op.
int lowestVersion(mlir::Operation* op);

/// The first release with that version of a builtin, such as "CONV_2D".
Release firstRelease(llvm::StringRef name, int version);

class Runtime {
public:
  /// "litert", "micro", or a release such as "2.5" or "2.5.0". Throws for anything else.
  explicit Runtime(llvm::StringRef name);

  bool isMicro() const { return isMicro_; }
  bool isLatest() const;
  bool has(llvm::StringRef name, int version = 1) const;
  /// Why it cannot run the op, whose version is set; empty if it can.
  std::string objectionTo(mlir::Operation* op) const;
  /// "TFLite Micro", "TFLite 2.5".
  std::string describe() const;

private:
  bool isMicro_ = false;
  Release release_;
};

} // namespace tensmith::tfl
