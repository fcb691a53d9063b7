// The groups, numeric datasets and text attributes of an HDF5 file.
#pragma once

#include "support/Tensor.h"

#include <map>
#include <string>
#include <vector>

namespace tensmith::keras {

bool isHdf5(llvm::StringRef bytes);

class Hdf5 {
public:
  /// Tensors share `bytes`, which `owner` keeps alive; without an owner they are copies. Nothing outside `bytes` is
  /// read: a file that refers to another, or that needs a plugin, is refused.
  Hdf5(llvm::StringRef bytes, const std::shared_ptr<const void>& owner);

  // A path has no leading slash, so that of the root is empty.

  bool has(llvm::StringRef path) const { return entries_.contains(path); }
  /// The names of what a group holds.
  std::vector<std::string> children(llvm::StringRef path) const;
  /// Throws unless the path is that of a dataset of real numbers.
  Tensor dataset(llvm::StringRef path) const;
  /// The strings of an attribute; none if it is missing.
  llvm::ArrayRef<std::string> attribute(llvm::StringRef path, llvm::StringRef name) const;

private:
  struct Entry {
    Tensor tensor;
    std::map<std::string, std::vector<std::string>, std::less<>> attributes;
  };

  std::map<std::string, Entry, std::less<>> entries_;
};

} // namespace tensmith::keras
