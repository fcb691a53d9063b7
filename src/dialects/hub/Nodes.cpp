#include "dialects/hub/Nodes.h"

#include <mlir/IR/BuiltinAttributes.h>

namespace tensmith::hub {

mlir::Location nodeLocation(mlir::MLIRContext* context, llvm::StringRef name, llvm::StringRef kind) {
  return mlir::NameLoc::get(mlir::StringAttr::get(context, name),
                            mlir::NameLoc::get(mlir::StringAttr::get(context, kind)));
}

llvm::StringRef nodeName(mlir::Location location) {
  auto named = location->findInstanceOf<mlir::NameLoc>();
  return named ? named.getName().getValue() : "";
}

llvm::StringRef nodeKind(mlir::Location location) {
  auto named = location->findInstanceOf<mlir::NameLoc>();
  return named ? nodeName(named.getChildLoc()) : "";
}

std::string describeNode(mlir::Operation* op) {
  const llvm::StringRef name = nodeName(op->getLoc());
  llvm::StringRef kind = nodeKind(op->getLoc());
  if (kind.empty()) kind = op->getName().getStringRef();
  // A line within the name is that of the program or the text which made the node.
  auto named = op->getLoc()->findInstanceOf<mlir::NameLoc>();
  const auto line = named ? named.getChildLoc()->findInstanceOf<mlir::FileLineColLoc>() : nullptr;
  const std::string place = line ? format(" at {}:{}", line.getFilename().getValue(), line.getLine()) : "";
  return (name.empty() ? kind.str() : format("node '{}' ({})", name, kind)) + place;
}

} // namespace tensmith::hub
