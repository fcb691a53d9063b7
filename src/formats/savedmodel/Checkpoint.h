// A checkpoint bundle: an index of tensors, and the shards that hold their bytes.
#pragma once

#include "formats/savedmodel/Folder.h"
#include "support/TensorType.h"

#include <llvm/ADT/StringMap.h>
#include <mlir/IR/MLIRContext.h>

namespace tensmith::proto {
class BundleEntry;
}

namespace tensmith::savedmodel {

/// Every error names the file that is at fault.
class Checkpoint {
public:
  /// Reads the index `PREFIX.index` of the folder, and finds each shard.
  Checkpoint(const Folder& folder, const std::string& prefix, mlir::MLIRContext& context);

  /// A tensor whose checksum is right. It shares the shard's memory where it can. `slice` is empty or picks a part
  /// as RestoreV2 does, by the whole shape and each axis's start and length: "300 2 150,150:-".
  Tensor read(llvm::StringRef key, llvm::StringRef slice = "");

private:
  proto::BundleEntry entryOf(llvm::StringRef key, llvm::StringRef name) const;
  Tensor readStored(const proto::BundleEntry& entry, llvm::StringRef name) const;
  Tensor assemble(const proto::BundleEntry& entry, llvm::StringRef name) const;
  TensorType typeOf(const proto::BundleEntry& entry, llvm::StringRef name) const;

  mlir::MLIRContext& context_;
  std::string path_;
  llvm::StringMap<std::string> index_;
  std::vector<File> shards_;
  llvm::StringMap<Tensor> tensors_;
};

} // namespace tensmith::savedmodel
