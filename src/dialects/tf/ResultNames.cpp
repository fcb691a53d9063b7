#include "dialects/tf/ResultNames.h"

#include "dialects/tf/Executor.h"

namespace tensmith::tf {
namespace {

using mlir::Operation;

void nameNodeResults(Operation* node, mlir::OpAsmSetValueNameFn setName) {
  llvm::SmallVector<llvm::StringRef> names{is(node, kIsland) || is(node, kSwitchN) ? "outputs" : "output"};
  if (is(node, kSwitch)) names = {"falseOutput", "trueOutput"};
  if (is(node, kMerge)) names.push_back("value_index");
  if (is(node, kSource)) names.push_back("token");
  if (node->getNumResults() < 2 || is(node, kGraph)) return;
  for (const auto [result, name] : llvm::zip(node->getResults().drop_back(), names)) setName(result, name);
  setName(controlOf(node), "control");
}

struct ResultNames : mlir::OpAsmOpInterface::FallbackModel<ResultNames> {
  static void getAsmResultNames(Operation* op, mlir::OpAsmSetValueNameFn setName) {
    const Signature* signature = signatureOf(opName(op));
    if (opName(op).empty()) return nameNodeResults(op, setName);
    if (signature == nullptr || signature->outputs.size() != op->getNumResults()) return;
    if (signature->name == "Const") return setName(op->getResult(0), "cst");
    if (op->getNumResults() > 1 && llvm::none_of(signature->outputs, std::mem_fn(&Argument::isList)))
      for (const auto [result, output] : llvm::zip(op->getResults(), signature->outputs)) setName(result, output.name);
  }
  static void getAsmBlockArgumentNames(Operation*, mlir::Region&, mlir::OpAsmSetValueNameFn) {}
  static void getAsmBlockNames(Operation*, mlir::OpAsmSetBlockNameFn) {}
  static llvm::StringRef getDefaultDialect() { return ""; }
};

} // namespace

void nameResults(mlir::Dialect& dialect) {
  for (mlir::RegisteredOperationName name : dialect.getContext()->getRegisteredOperations())
    if (&name.getDialect() == &dialect) name.attachInterface<ResultNames>();
}

} // namespace tensmith::tf
