#include "passes/quantizer/Names.h"

#include "dialects/hub/Signature.h"
#include "passes/Core.h"
#include "passes/Rewrite.h"
#include "passes/quantizer/Rules.h"

#include <llvm/Support/GlobPattern.h>

namespace tensmith::passes {
namespace {

using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;

/// An op that stands for several source nodes has all their locations, in order.
bool anyNode(mlir::Location location, llvm::function_ref<bool(mlir::Location)> test) {
  if (auto fused = mlir::dyn_cast<mlir::FusedLoc>(location))
    return llvm::any_of(fused.getLocations(), [&](mlir::Location part) { return anyNode(part, test); });
  return test(location);
}

class Pattern {
public:
  explicit Pattern(const std::string& text) : text_(text) {
    // A name such as `x[0` is no valid glob, but can still be given whole.
    glob_ = llvm::expectedToOptional(llvm::GlobPattern::create(text_));
  }
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;

  bool operator()(mlir::Location node) const {
    const llvm::StringRef name = hub::nodeName(node);
    llvm::SmallVector<size_t> starts{0};
    for (size_t end = 0; end <= name.size(); ++end) {
      if (end < name.size() && name[end] != '/' && name[end] != ';') continue;
      if (llvm::any_of(starts, [&](size_t start) { return equals(name.slice(start, end)); })) return true;
      if (end < name.size() && name[end] == ';') starts.resize(1);
      starts.push_back(end + 1);
    }
    return equals(hub::nodeKind(node));
  }

private:
  bool equals(llvm::StringRef part) const { return !part.empty() && (part == text_ || (glob_ && glob_->match(part))); }

  std::string text_;
  std::optional<llvm::GlobPattern> glob_;
};

bool hasName(mlir::ArrayAttr names, llvm::StringRef name) {
  return names && llvm::is_contained(names, mlir::StringAttr::get(names.getContext(), name));
}

Value tensorNamed(FuncOp function, llvm::StringRef name) {
  for (auto [index, argument] : llvm::enumerate(function.getArguments()))
    if (hasName(function.getArgAttrOfType<mlir::ArrayAttr>(index, hub::kNamesAttribute), name) ||
        name == format("arg{}", index))
      return argument;
  for (auto [index, result] : llvm::enumerate(function.front().back().getOperands()))
    if (hasName(function.getResultAttrOfType<mlir::ArrayAttr>(index, hub::kNamesAttribute), name) ||
        name == format("result{}", index))
      return result;
  name.consume_back(":0");
  Value last;
  for (Operation* op : opsIn(function))
    if (op->getNumResults() > 0 && !mlir::isa<hub::ConstantOp>(op) && !op->getParentOfType<hub::CompositeOp>() &&
        anyNode(op->getLoc(), [&](mlir::Location node) { return hub::nodeName(node) == name; }))
      last = op->getResult(0);
  return last;
}

} // namespace

llvm::DenseSet<Operation*> opsMatching(mlir::ModuleOp module, llvm::ArrayRef<std::string> patterns) {
  llvm::DenseSet<Operation*> ops;
  for (const std::string& text : patterns) {
    const Pattern pattern(text);
    bool found = false;
    for (Operation* op : opsIn(module)) {
      if (mlir::isa<hub::ConstantOp>(op) || op->getNumResults() == 0 || !anyNode(op->getLoc(), pattern)) continue;
      found = true;
      ops.insert(op);
      if (isRelu(op) && op->getOperand(0).hasOneUse()) ops.insert(op->getOperand(0).getDefiningOp());
    }
    if (!found) fail("--keep-float: no layer has a name or a kind that matches '{}'", text);
  }
  return ops;
}

llvm::SmallVector<Value> tensorsNamed(mlir::ModuleOp module, llvm::StringRef name) {
  llvm::SmallVector<Value> values;
  for (FuncOp function : module.getOps<FuncOp>())
    if (const Value value = function.isPublic() ? tensorNamed(function, name) : Value()) {
      if (!isReal(value)) fail("--range: '{}' holds {}, not float32", name, nameOf(hub::dtypeOf(value)));
      values.push_back(value);
    }
  if (values.empty()) fail("--range: the model has no input, output or layer named '{}'", name);
  return values;
}

std::string nameOfTensor(Value value) {
  const auto argument = mlir::dyn_cast<mlir::BlockArgument>(value);
  auto function = argument ? mlir::dyn_cast<FuncOp>(argument.getOwner()->getParentOp()) : FuncOp();
  if (!function) return hub::nodeName(value.getLoc()).str();
  const auto names = function.getArgAttrOfType<mlir::ArrayAttr>(argument.getArgNumber(), hub::kNamesAttribute);
  const auto first = names && !names.empty() ? mlir::dyn_cast<mlir::StringAttr>(names[0]) : nullptr;
  return first ? first.str() : format("arg{}", argument.getArgNumber());
}

void moveLabelsToLocations(mlir::ModuleOp module) {
  for (hub::LabelOp label : opsIn<hub::LabelOp>(module))
    if (Operation* op = label.getInput().getDefiningOp(); op && hub::nodeName(op->getLoc()).empty())
      op->setLoc(hub::nodeLocation(op->getContext(), label.getLabel(), op->getName().getStringRef()));
  removeLabels(module);
}

} // namespace tensmith::passes
