#include "formats/tflite/Loops.h"

#include "dialects/hub/Nodes.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/Builders.h>
#include <mlir/Transforms/RegionUtils.h>

namespace tensmith::tflite {
namespace {

using mlir::Operation;
using mlir::Value;

bool isConstant(Value value) {
  Operation* op = value.getDefiningOp();
  return op != nullptr && op->getNumOperands() == 0 &&
         llvm::is_contained({"tfl.pseudo_const", "tfl.pseudo_qconst", "tfl.pseudo_sparse_const",
                             "tfl.pseudo_sparse_qconst", "tfl.no_value", "arith.constant", "tf.Const"},
                            op->getName().getStringRef());
}

void copyConstants(mlir::Region& region) {
  llvm::SetVector<Value> outer;
  mlir::getUsedValuesDefinedAbove(region, region, outer);
  auto builder = mlir::OpBuilder::atBlockBegin(&region.front());
  for (const Value value : llvm::make_filter_range(outer, isConstant))
    mlir::replaceAllUsesInRegionWith(value, builder.clone(*value.getDefiningOp())->getResult(0), region);
}

/// Returns the loop, or its replacement.
Operation* carryCaptures(Operation* loop) {
  llvm::SetVector<Value> outer;
  mlir::getUsedValuesDefinedAbove(loop->getRegions(), outer);
  if (outer.empty()) return loop;
  mlir::OperationState state(loop->getLoc(), loop->getName(), loop->getOperands(), loop->getResultTypes(),
                             loop->getAttrs());
  state.addOperands(outer.getArrayRef());
  state.addTypes(mlir::ValueRange(outer.getArrayRef()).getTypes());
  for (mlir::Region& region : loop->getRegions()) {
    for (const Value value : outer)
      mlir::replaceAllUsesInRegionWith(value, region.addArgument(value.getType(), value.getLoc()), region);
    state.addRegion()->takeBody(region);
  }
  Operation* wider = mlir::OpBuilder(loop).create(state);
  mlir::Block& body = wider->getRegion(1).front();
  body.back().insertOperands(body.back().getNumOperands(), body.getArguments().take_back(outer.size()));
  loop->replaceAllUsesWith(wider->getResults().take_front(loop->getNumResults()));
  loop->erase();
  return wider;
}

void outline(mlir::Region& region, const std::string& name, mlir::SymbolTable& symbols) {
  const mlir::Location location = region.getParentOp()->getLoc();
  Operation* yield = &region.front().back();
  mlir::OpBuilder builder(yield);
  auto function = mlir::func::FuncOp::create(
      location, name, builder.getFunctionType(region.getArgumentTypes(), yield->getOperandTypes()));
  function.setPrivate();
  symbols.insert(function);
  mlir::func::ReturnOp::create(builder, location, yield->getOperands());
  function.getBody().takeBody(region);
  mlir::Block* block = builder.createBlock(&region, {}, function.getArgumentTypes(),
                                           llvm::SmallVector<mlir::Location>(function.getNumArguments(), location));
  yield->setOperands(mlir::func::CallOp::create(builder, location, function, block->getArguments()).getResults());
  yield->moveBefore(block, block->end());
}

void checkRegions(Operation* loop) {
  const auto fits = [&](mlir::Region& region) {
    return region.hasOneBlock() && !region.front().empty() && region.getNumArguments() == loop->getNumOperands() &&
           region.front().back().getName().getStringRef() == "tfl.yield";
  };
  if (loop->getNumRegions() != 2 || !llvm::all_of(loop->getRegions(), fits))
    fail("it needs two regions of one block, which take its {} operands and end in tfl.yield", loop->getNumOperands());
}

} // namespace

Operation* onlyCallIn(mlir::Region& region) {
  mlir::Block& block = region.front();
  auto call = mlir::dyn_cast<mlir::func::CallOp>(block.front());
  const bool isAll = call && call->getNextNode() == &block.back() &&
                     llvm::equal(call.getOperands(), block.getArguments()) &&
                     llvm::equal(call.getResults(), block.back().getOperands());
  return isAll ? call : nullptr;
}

void outlineLoops(mlir::ModuleOp module) {
  std::vector<Operation*> loops;
  module.walk([&](Operation* op) {
    if (op->getName().getStringRef() == "tfl.while" && op->getNumRegions() != 0) loops.push_back(op);
  });
  mlir::SymbolTable symbols(module);
  // Inner loops come first, so what they use from outside is in turn used by the loop around them.
  for (Operation* loop : loops) {
    hub::atNode(loop, [&] { checkRegions(loop); });
    llvm::for_each(loop->getRegions(), copyConstants);
    loop = carryCaptures(loop);
    const llvm::StringRef name = hub::nodeName(loop->getLoc());
    for (auto [region, role] : llvm::zip(loop->getRegions(), std::array{"cond", "body"}))
      if (onlyCallIn(region) == nullptr)
        outline(region, (name.empty() ? "tfl.while" : name.str()) + "_" + role, symbols);
  }
}

} // namespace tensmith::tflite
