#include "import/tflite/Table.h"

#include "dialects/tfl/Dialect.h"
#include "dialects/tfl/OpTable.h"
#include "import/Import.h"

namespace tensmith::import::lite {
namespace {

const std::map<llvm::StringRef, const OpRow*>& rowsByName() {
  static const auto rows = [] {
    std::map<llvm::StringRef, const OpRow*> byName;
    for (const auto family : {
             contractionOps,
             controlOps,
             detectionOps,
             elementwiseOps,
             indexingOps,
             layoutOps,
             randomBitOps,
             recurrentOps,
             reductionOps,
             searchOps,
             stablehloOps,
             unpoolingOps,
             windowOps,
         })
      for (const OpRow& row : family()) byName[row.name] = &row;
    return byName;
  }();
  return rows;
}

} // namespace

const OpRow* findRow(mlir::Operation* op) {
  const std::string name = tfl::sourceName(op);
  // A custom op may take a builtin's name, but nothing has checked it against that row.
  if (op->hasAttr(tfl::kCustomCodeAttribute) && tfl::findBuiltin("tfl." + llvm::StringRef(name).lower()) != nullptr)
    return nullptr;
  const auto found = rowsByName().find(name);
  return found == rowsByName().end() ? nullptr : found->second;
}

} // namespace tensmith::import::lite

namespace tensmith::import {

std::vector<std::string> supportedTfliteOps() {
  const auto names = llvm::make_first_range(lite::rowsByName());
  return {names.begin(), names.end()};
}

} // namespace tensmith::import
