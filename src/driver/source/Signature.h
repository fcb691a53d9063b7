// The inputs and outputs of an entry point, and the check of what a user feeds it.
#pragma once

#include "import/Request.h"
#include "support/Npy.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>

#include <optional>
#include <string>
#include <vector>

namespace tensmith::driver {

class Archive;
using Tensors = std::vector<Tensor>;

/// real = scale * (stored - zeroPoint)
struct Quantization {
  double scale;
  int64_t zeroPoint;

  bool operator==(const Quantization&) const = default;
};

/// One input or output.
struct Port {
  /// What users may call it. The first is the one shown.
  std::vector<std::string> names;
  DType type = DType::F32;
  /// May hold kFree; absent if not even the rank is known.
  std::optional<Shape> shape;
  /// Absent too if it differs by channel.
  std::optional<Quantization> quantization;

  static Port of(mlir::Type type, std::vector<std::string> names);

  const std::string& name() const { return names.front(); }
  /// "float32 ?x224x224x3".
  std::string describe() const;
  bool admits(ShapeRef given) const;
};

struct Signature {
  std::string key;
  std::vector<Port> inputs;
  std::vector<Port> outputs;

  static Signature of(mlir::func::FuncOp entry);

  /// The position of an input by any of its names, or as `argN`. The error lists the inputs.
  size_t inputNamed(llvm::StringRef name) const;
  size_t outputNamed(llvm::StringRef name) const;
  std::optional<size_t> findInput(llvm::StringRef name) const;
  /// The shape that the feeds give each input. Throws for an unknown name, or a shape that does not fit.
  std::vector<std::optional<Shape>> statedShapes(llvm::ArrayRef<import::Feed> feeds) const;
  /// One tensor for each input, absent where `given` has none. Throws for an unknown name and for a repeated input.
  Tensors arrange(llvm::ArrayRef<NamedTensor> given) const;
  /// Throws unless there is a tensor of the right type and shape for each input. Returns them as the model takes them:
  /// bfloat16 may be given as float32.
  Tensors accept(Tensors given) const;
};

void transfer(Archive& archive, Quantization& quantization);
void transfer(Archive& archive, Port& port);
void transfer(Archive& archive, Signature& signature);

} // namespace tensmith::driver
