#include "export/Prepare.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Signature.h"
#include "passes/Core.h"
#include "passes/Rewrite.h"
#include "passes/Variables.h"
#include "passes/quantizer/Grid.h"

namespace tensmith::exporter {
namespace {

using mlir::func::FuncOp;
using passes::opsIn;

/// Those that make ops which only the code generator wants, or that take apart what an exporter can write whole.
constexpr llvm::StringLiteral kExecutionOnly[] = {"inline-composites", "skip-unread", "expand-fourier",
                                                  "merge-lookups"};

void fixShapes(FuncOp function, llvm::ArrayRef<std::optional<Shape>> shapes) {
  for (auto [argument, shape] : llvm::zip(function.getArguments(), shapes))
    if (shape) argument.setType(mlir::RankedTensorType::get(*shape, hub::elementTypeOf(argument)));
  passes::updateSignature(function);
}

class Gatherer {
public:
  explicit Gatherer(mlir::Location location)
      : module_(mlir::ModuleOp::create(location)), builder_(mlir::OpBuilder::atBlockEnd(module_->getBody()), location) {
  }

  void add(const Entry& entry) {
    auto function = mlir::cast<FuncOp>(builder_.ir.clone(*passes::entryOf(entry.selected)));
    fixShapes(function, entry.shapes);
    if (!module_.get()->hasAttr(hub::kDefaultEntryAttribute))
      module_.get()->setAttr(hub::kDefaultEntryAttribute, mlir::FlatSymbolRefAttr::get(function));
    for (hub::VariableOp variable : mlir::ModuleOp(entry.selected).getOps<hub::VariableOp>()) {
      mlir::Type& type = declared_[variable.getSymName()];
      type = type ? hub::coveringType(type, variable.getType()) : variable.getType();
    }
  }

  passes::OwnedModule finish(llvm::ArrayRef<passes::Variable> state) {
    values_ = passes::valuesByName(state);
    const llvm::DenseSet<mlir::StringAttr> changing = passes::changingVariables(*module_);
    for (FuncOp function : module_->getOps<FuncOp>()) freeze(function, changing);
    if (!changing.empty()) declare(passes::variablesUsedIn(*module_));
    return std::move(module_);
  }

private:
  mlir::Value initialValue(hub::Builder& builder, llvm::StringRef name) const {
    if (!values_.contains(name) || !declared_.contains(name)) fail("there is no variable '{}'", name);
    return builder.constant(values_.at(name), mlir::cast<mlir::TensorType>(declared_.at(name)).getElementType());
  }

  void freeze(FuncOp function, const llvm::DenseSet<mlir::StringAttr>& changing) const {
    llvm::StringMap<mlir::Value> constants;
    for (hub::ReadOp read : opsIn<hub::ReadOp>(function)) {
      if (changing.contains(read.getVariableAttr().getAttr())) continue;
      hub::Builder atStart(mlir::OpBuilder::atBlockBegin(&function.front()), read.getLoc());
      mlir::Value& constant = constants[read.getVariable()];
      if (!constant) constant = initialValue(atStart, read.getVariable());
      hub::Builder here(read);
      passes::forward(here, read.getResult(), constant);
      read.erase();
    }
  }

  void declare(llvm::ArrayRef<mlir::StringAttr> names) {
    mlir::OpBuilder& ir = builder_.ir;
    for (const mlir::StringAttr name : names)
      hub::VariableOp::create(ir, builder_.location, name.getValue(), declared_.lookup(name));
    auto initializer = FuncOp::create(builder_.location, "initialize", ir.getFunctionType({}, {}));
    initializer.setPrivate();
    module_.get()->setAttr(hub::kInitializerAttribute,
                           mlir::FlatSymbolRefAttr::get(mlir::SymbolTable(*module_).insert(initializer)));
    ir.setInsertionPointToEnd(initializer.addEntryBlock());
    for (const mlir::StringAttr name : names)
      hub::AssignOp::create(ir, builder_.location, initialValue(builder_, name), name.getValue());
    mlir::func::ReturnOp::create(ir, builder_.location);
  }

  passes::OwnedModule module_;
  hub::Builder builder_;
  llvm::StringMap<mlir::Type> declared_;
  llvm::StringMap<Tensor> values_;
};

/// Returns whether there was any.
bool inlineComposites(mlir::ModuleOp module, llvm::function_ref<bool(hub::CompositeOp)> chosen) {
  bool found = false;
  for (hub::CompositeOp op : opsIn<hub::CompositeOp>(module))
    if (chosen(op)) {
      passes::replaceByRegion(op, op.getDecomposition(), op.getInputs());
      found = true;
    }
  return found;
}

} // namespace

passes::OwnedModule gather(llvm::ArrayRef<Entry> entries, llvm::ArrayRef<passes::Variable> state) {
  Gatherer gatherer(entries.front().selected->getLoc());
  for (const Entry& entry : entries) gatherer.add(entry);
  return gatherer.finish(state);
}

void optimize(mlir::ModuleOp module, Keeps keeps, const passes::Options& options) {
  inlineComposites(module, [&](hub::CompositeOp op) { return keeps == nullptr || !keeps(op); });
  const auto isConstant = [](hub::CompositeOp op) { return llvm::all_of(op.getInputs(), hub::isConstant); };
  if (!opsIn<hub::CompositeOp>(module).empty()) {
    do passes::inferAndFold(module, options);
    while (inlineComposites(module, isConstant));
  }
  passes::runPipeline(module, options, [](const passes::Pass& pass) {
    return !pass.name.starts_with("lower-") && !llvm::is_contained(kExecutionOnly, pass.name);
  });
}

void takeQuantized(FuncOp function, unsigned input, DType type, double low, double high) {
  mlir::BlockArgument argument = function.getArgument(input);
  const mlir::Type real = hub::elementTypeOf(argument);
  if (!real.isF32()) fail("input {} holds {}, so it cannot be quantised", input, nameOf(hub::dtypeOf(real)));
  const auto scale = static_cast<float>((high - low) / static_cast<double>(maximumOf(type) - minimumOf(type)));
  const int64_t zeroPoint = minimumOf(type) - std::lround(low / scale);
  if (zeroPoint < minimumOf(type) || zeroPoint > maximumOf(type))
    fail("the zero point {} of input {} is outside {}", zeroPoint, input, nameOf(type));
  hub::Builder builder(&function.front().front());
  const mlir::Type stored = passes::Grid{scale, zeroPoint, type}.elementType(function.getContext());
  argument.setType(mlir::cast<mlir::TensorType>(argument.getType()).clone(stored));
  const mlir::Value dequantized = builder.map(hub::Fn::Dequantize, argument, real);
  argument.replaceAllUsesExcept(dequantized, dequantized.getDefiningOp());
  passes::updateSignature(function);
}

llvm::StringRef lastNodeName(mlir::Location location) {
  if (auto fused = mlir::dyn_cast<mlir::FusedLoc>(location))
    for (const mlir::Location part : llvm::reverse(fused.getLocations()))
      if (const llvm::StringRef name = lastNodeName(part); !name.empty()) return name;
  return hub::nodeName(location);
}

} // namespace tensmith::exporter
