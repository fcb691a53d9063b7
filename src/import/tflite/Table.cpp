#include "import/tflite/Table.h"

#include "dialects/tfl/Dialect.h"
#include "dialects/tfl/OpTable.h"
#include "import/Import.h"
#include "import/RowTable.h"

namespace tensmith::import::lite {
namespace {

const RowTable<OpRow>& table() {
  static const RowTable<OpRow> rows{contractionOps, controlOps,   detectionOps, elementwiseOps, indexingOps,
                                    layoutOps,      randomBitOps, recurrentOps, reductionOps,   searchOps,
                                    stablehloOps,   unpoolingOps, windowOps};
  return rows;
}

} // namespace

const OpRow* findRow(mlir::Operation* op) {
  const std::string name = tfl::sourceName(op);
  // A custom op may take a builtin's name, but nothing has checked it against that row.
  if (op->hasAttr(tfl::kCustomCodeAttribute) && tfl::findBuiltin("tfl." + llvm::StringRef(name).lower()) != nullptr)
    return nullptr;
  return table().find(name);
}

} // namespace tensmith::import::lite

namespace tensmith::import {

std::vector<std::string> supportedTfliteOps() { return lite::table().names(); }

} // namespace tensmith::import
