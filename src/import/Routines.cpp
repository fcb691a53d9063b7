#include "import/Routines.h"

namespace tensmith::import {

Values callWithOptions(Node& node, llvm::StringRef routine, mlir::ValueRange operands,
                       llvm::ArrayRef<mlir::Type> elements) {
  return hub::callRoutine(node, routine, operands, hub::routineOptionsAmong(routine, node.options()), elements);
}

void importAsRoutine(Node& node, llvm::StringRef routine, mlir::ValueRange operands) {
  const auto elements =
      llvm::map_to_vector(llvm::seq(node.resultCount()), [&](size_t index) { return node.element(index); });
  node.setResults(llvm::ArrayRef(callWithOptions(node, routine, operands, elements)).take_front(node.resultCount()));
}

mlir::Value textConstant(hub::Builder& builder, llvm::StringRef text) {
  return builder.constant(Tensor::of<std::string>({}, text.str()));
}

} // namespace tensmith::import
