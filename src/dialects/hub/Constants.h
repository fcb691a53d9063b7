// The one way between tensors and attributes. Large tensors stay outside the MLIRContext, which never frees anything.
#pragma once

#include "dialects/hub/CoreOps.h"

#include <llvm/ADT/StringSet.h>

namespace tensmith::hub {

/// Small tensors and strings are copied into the context; larger ones become resources that share their storage.
mlir::ElementsAttr toAttribute(const Tensor& tensor, mlir::MLIRContext* context);
/// Checks the size and alignment of a resource.
Tensor toTensor(mlir::ElementsAttr attribute);

/// The value of a hub.constant, seen through labels; an absent tensor for any other value, or for a null one.
Tensor constantOf(mlir::Value value);
bool isConstant(mlir::Value value);

/// Lets go of the storage of a resource that no op will read again.
void releaseBlob(mlir::ElementsAttr attribute);
/// Lets go of every resource of the context that no op under `roots` holds.
void releaseDeadBlobs(llvm::ArrayRef<mlir::Operation*> roots);

/// The resources that are made during its life. Older ones may be shared by modules that it does not know.
class BlobScope {
public:
  explicit BlobScope(mlir::MLIRContext* context);

  /// Lets go of those that no op under `root` holds.
  void releaseUnless(mlir::Operation* root) const;

private:
  llvm::StringSet<> older_;
};

} // namespace tensmith::hub
