// Cuts a function down to some of its tensors.
#include "dialects/tf/SavedModel.h"
#include "dialects/tf/Transforms.h"
#include "dialects/tf/transforms/Dataflow.h"

namespace tensmith::tf {
namespace {

using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;

struct Result {
  Value value;
  std::string name;
  mlir::DictionaryAttr attributes;
};

llvm::StringRef withoutFirstPort(llvm::StringRef name) { return name.ends_with(":0") ? name.drop_back(2) : name; }

/// By its key in the signature, its tensor's name or its position.
std::optional<Result> ownResult(FuncOp function, llvm::StringRef name) {
  const llvm::SmallVector<llvm::StringRef> names = entryNames(function, "outputs");
  for (const auto [position, value] : llvm::enumerate(function.front().back().getOperands())) {
    const std::string place = format("result{}", position);
    const llvm::StringRef own = position < names.size() ? names[position] : place;
    const auto path = function.getResultAttrOfType<mlir::ArrayAttr>(position, kIndexPathAttribute);
    const bool isKey =
        path && !path.empty() && path.getValue().back() == mlir::StringAttr::get(path.getContext(), name);
    if (isKey || name == place || withoutFirstPort(name) == withoutFirstPort(own))
      return Result{value, own.str(), function.getResultAttrDict(position)};
  }
  return std::nullopt;
}

Result innerResult(FuncOp function, llvm::StringRef name) {
  const auto [node, suffix] = name.split(':');
  unsigned port = 0;
  if (suffix.empty() || !suffix.getAsInteger(10, port))
    for (Operation& op : llvm::reverse(function.front()))
      if (hub::nodeName(op.getLoc()) == node && port < op.getNumResults()) return {op.getResult(port), name.str()};
  for (const auto [input, argument] : llvm::zip(entryNames(function, "inputs"), function.getArguments()))
    if (withoutFirstPort(input) == withoutFirstPort(name)) return {argument, name.str()};
  fail("the function '{}' has no tensor named '{}'", function.getName(), name);
}

} // namespace

void chooseResults(FuncOp function, llvm::ArrayRef<std::string> names) {
  executorToFunctional(function);
  Values values;
  std::vector<std::string> outputs;
  llvm::SmallVector<mlir::DictionaryAttr> attributes;
  for (const std::string& name : names) {
    const std::optional<Result> own = ownResult(function, name);
    const Result result = own ? *own : innerResult(function, name);
    values.push_back(result.value);
    outputs.push_back(result.name);
    attributes.push_back(result.attributes);
  }
  Operation& end = function.front().back();
  end.setOperands(values);
  function.setType(mlir::FunctionType::get(function.getContext(), function.getArgumentTypes(), end.getOperandTypes()));
  function.setAllResultAttrs(attributes);
  const llvm::SmallVector<llvm::StringRef> inputs = entryNames(function, "inputs");
  setEntryNames(function, std::vector<std::string>(inputs.begin(), inputs.end()), outputs);
  for (Operation& op : llvm::make_early_inc_range(llvm::reverse(function.front())))
    if (&op != &end && op.use_empty() && !hasEffects(&op)) op.erase();
}

} // namespace tensmith::tf
