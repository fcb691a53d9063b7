#include "import/stablehlo/Table.h"

#include "import/RowTable.h"

#include "import/Layout.h"

namespace tensmith::import::xla {

Values Computation::operator()(Builder& builder, mlir::ValueRange arguments) const {
  if (arguments.size() != argumentTypes.size())
    fail("its region must take {} arguments, but takes {}", arguments.size(), argumentTypes.size());
  Values results = build(builder, arguments);
  for (mlir::Value& result : results)
    if (hub::rankOf(result) != hub::rankOf(arguments[0])) result = broadcastLike(builder, result, arguments[0]);
  return results;
}

const OpRow* findRow(llvm::StringRef name) {
  static const RowTable<OpRow> rows{callOps, contractionOps, elementwiseOps, layoutOps, reductionOps};
  return rows.find(name);
}

Shape listOr(Node& node, llvm::StringRef name, int64_t count, int64_t fallback) {
  Shape values = node.listOption(name);
  if (values.empty()) values.assign(count, fallback);
  checkList(values, count, fallback > 0 ? 1 : INT32_MIN, name);
  return values;
}

} // namespace tensmith::import::xla
