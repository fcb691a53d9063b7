#include "import/tflite/Variation.h"

#include "dialects/tfl/Dialect.h"
#include "support/Error.h"

namespace tensmith::import {
namespace {

using mlir::func::FuncOp;

bool namesIndex(llvm::StringRef name) {
  return name.consume_front("#") && !name.empty() && llvm::all_of(name, llvm::isDigit);
}

/// Null if the signature's subgraph is missing, which the importer reports.
FuncOp subgraphOf(mlir::ModuleOp module, llvm::StringRef key) {
  int64_t index = 0;
  for (const mlir::DictionaryAttr signature : llvm::reverse(tfl::entriesIn(module->getAttr(tfl::kSignaturesAttribute))))
    if (signature.getAs<mlir::StringAttr>("key") == (key.empty() ? "serving_default" : key))
      index = signature.getAs<mlir::IntegerAttr>("subgraph").getInt();
  const auto subgraphs = llvm::to_vector(module.getOps<FuncOp>());
  return index >= 0 && index < std::ssize(subgraphs) ? subgraphs[index] : nullptr;
}

void nameByIndex(mlir::ValueRange tensors, const llvm::StringSet<>& wanted) {
  for (const mlir::Value tensor : tensors)
    if (const auto index = tfl::factsOf(tensor).getAs<mlir::IntegerAttr>("index"))
      if (const std::string name = tfliteTensorName(index.getInt()); wanted.contains(name))
        tfl::setFact(tensor, "name", mlir::StringAttr::get(tensor.getContext(), name));
}

} // namespace

std::string tfliteTensorName(int64_t index) { return format("#{}", index); }

bool variesTflite(const Request& request) { return request.resizes || llvm::any_of(request.outputs, namesIndex); }

void varyTflite(mlir::ModuleOp module, const Request& request) {
  FuncOp subgraph = subgraphOf(module, request.signature);
  if (!subgraph) return;
  const llvm::StringSet<> wanted(llvm::from_range, request.outputs);
  nameByIndex(subgraph.getArguments(), wanted);
  for (mlir::Operation& op : subgraph.front())
    if (!mlir::isa<tfl::VariableOp, tfl::AbsentOp>(op)) nameByIndex(op.getResults(), wanted);
  if (!request.resizes) return;
  for (auto [argument, feed] : llvm::zip(subgraph.getArguments(), request.feeds))
    argument.setType(mlir::cast<mlir::TensorType>(argument.getType()).clone(*feed.shape));
  subgraph.setType(
      mlir::FunctionType::get(module.getContext(), subgraph.front().getArgumentTypes(), subgraph.getResultTypes()));
}

} // namespace tensmith::import
