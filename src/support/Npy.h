// NumPy's .npy files, and .npz archives of them.
#pragma once

#include "support/MappedFile.h"
#include "support/Tensor.h"

#include <string>
#include <vector>

namespace tensmith {

/// Takes format versions 1 to 3, either byte order and either axis order. Strings lose their trailing NULs, and those
/// of dtype U become UTF-8. The tensor has storage of its own.
Tensor decodeNpy(llvm::StringRef bytes);
/// bfloat16 is written as float32, and strings as dtype S.
std::string encodeNpy(const Tensor& tensor);

/// The errors of the functions below name the file.
Tensor readNpy(const MappedFile& file);
void writeNpy(const std::string& path, const Tensor& tensor);

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

bool isNpz(const MappedFile& file);
/// The arrays in the archive's order, compressed or not.
std::vector<NamedTensor> readNpz(const MappedFile& file);
/// The names must be distinct.
void writeNpz(const std::string& path, llvm::ArrayRef<NamedTensor> arrays);

} // namespace tensmith
