// Calibration data: from the files that users have to samples that a signature takes.
#pragma once

#include "driver/source/Signature.h"

namespace tensmith::driver {

class Calibration {
public:
  /// Adds the arrays of a .npz or .npy file, or of all such files under a folder. Throws if there are none.
  void read(const std::string& path);
  void add(llvm::ArrayRef<NamedTensor> arrays);
  bool empty() const { return arrays_.empty(); }

  /// The inputs of each run. `keys` are those of all the model's signatures. Throws, naming the array, for data that is
  /// missing, empty, not finite, or of the wrong type or shape.
  std::vector<Tensors> samplesFor(const Signature& signature, llvm::ArrayRef<std::string> keys) const;

  struct Array {
    /// Its folders and its own name, joined by slashes.
    std::string name;
    /// What errors call it.
    std::string origin;
    Tensor tensor;
  };

private:
  void readFile(const std::string& path, const std::string& name);

  std::vector<Array> arrays_;
};

} // namespace tensmith::driver
