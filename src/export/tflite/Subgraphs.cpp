// Loops and branches as subgraphs, which see nothing but their inputs and their own constants.
#include "dialects/hub/Signature.h"
#include "dialects/tfl/Dialect.h"
#include "export/tflite/Steps.h"
#include "passes/Rewrite.h"

#include <mlir/Transforms/RegionUtils.h>

namespace tensmith::exporter::lite {
namespace {

using mlir::Operation;
using mlir::func::FuncOp;

/// Whether each subgraph gets a copy of its own. Equal constants still share a buffer.
bool isRepeated(Value value) {
  Operation* op = value.getDefiningOp();
  return op != nullptr &&
         (mlir::isa<hub::ConstantOp, tfl::AbsentOp>(op) || op->getName().getStringRef() == "tfl.var_handle");
}

class Outliner {
public:
  Outliner(Lowering& lowering, mlir::ModuleOp module)
      : lowering_(lowering), symbols_(module), functions_(llvm::to_vector(module.getOps<FuncOp>())) {}

  void run(mlir::FlatSymbolRefAttr initializer) {
    for (const FuncOp function : llvm::to_vector(functions_)) {
      if (!FuncOp(function).isPublic()) continue;
      separateOutputs(function, false);
      if (initializer) callOnce(function, symbols_.lookup<FuncOp>(initializer.getValue()));
    }
    // It grows as regions become functions.
    for (size_t index = 0; index < functions_.size(); ++index)
      for (Operation& op : llvm::make_early_inc_range(functions_[index].front()))
        if (mlir::isa<hub::WhileOp, hub::IfOp>(op)) outline(&op);
  }

private:
  void callOnce(FuncOp function, FuncOp initializer) {
    lowering_.moveTo(&function.front().front());
    lowering_.builtins("CALL_ONCE", {}, {},
                       {{"init_subgraph_index", llvm::find(functions_, initializer) - functions_.begin()}});
  }

  /// Each output needs a tensor of its own. Only the body of a loop may hand an input on, in the same position.
  void separateOutputs(FuncOp function, bool isBody) {
    Operation& end = function.front().back();
    lowering_.moveTo(&end);
    llvm::DenseSet<Value> seen;
    for (mlir::OpOperand& output : end.getOpOperands()) {
      const Value value = output.get();
      const auto input = mlir::dyn_cast<mlir::BlockArgument>(value);
      if (isBody && input && input.getArgNumber() == output.getOperandNumber()) continue;
      lowering_.location = value.getLoc();
      // A RESHAPE of a constant is done as the runtime prepares it, into memory that an IF later frees as its own.
      if (hub::isConstant(value))
        output.set(lowering_.ir.clone(*value.getDefiningOp())->getResult(0));
      else if (input || !seen.insert(value).second)
        output.set(lowering_.copy(value));
    }
    passes::updateSignature(function);
  }

  /// Returns the number of the subgraph. `captured` become its last inputs.
  int64_t addSubgraph(mlir::Region& region, llvm::ArrayRef<Value> captured, llvm::StringRef role) {
    mlir::Block& block = region.front();
    Values results(block.back().getOperands());
    const auto adopt = [&](Value outer, Value inner) {
      mlir::replaceAllUsesInRegionWith(outer, inner, region);
      llvm::replace(results, outer, inner);
    };
    for (const Value outer : captured) adopt(outer, block.addArgument(outer.getType(), outer.getLoc()));
    llvm::SetVector<Value> repeated;
    mlir::getUsedValuesDefinedAbove(region, region, repeated);
    for (const Value outer : repeated)
      adopt(outer, mlir::OpBuilder::atBlockBegin(&block).clone(*outer.getDefiningOp())->getResult(0));
    if (role == "body") llvm::append_range(results, block.getArguments().take_back(captured.size()));
    const mlir::Location location = region.getParentOp()->getLoc();
    block.back().erase();
    auto atEnd = mlir::OpBuilder::atBlockEnd(&block);
    mlir::func::ReturnOp::create(atEnd, location, results);

    auto function = FuncOp::create(location, role, atEnd.getFunctionType({}, {}));
    function.setPrivate();
    function.getBody().takeBody(region);
    symbols_.insert(function);
    functions_.push_back(function);
    separateOutputs(function, role == "body");
    return std::ssize(functions_) - 1;
  }

  void outline(Operation* op) {
    llvm::SetVector<Value> outer;
    mlir::getUsedValuesDefinedAbove(op->getRegions(), outer);
    outer.remove_if(isRepeated);
    const Values captured(outer.begin(), outer.end());
    const bool isLoop = mlir::isa<hub::WhileOp>(op);
    const int64_t first = addSubgraph(op->getRegion(0), captured, isLoop ? "condition" : "then");
    const int64_t second = addSubgraph(op->getRegion(1), captured, isLoop ? "body" : "else");
    Values operands(op->getOperands());
    operands.append(captured);
    llvm::SmallVector<mlir::Type> types(op->getResultTypes());
    if (isLoop) llvm::append_range(types, mlir::ValueRange(captured).getTypes());
    lowering_.moveTo(op);
    const Values results = isLoop
                               ? lowering_.builtins("WHILE", operands, types,
                                                    {{"cond_subgraph_index", first}, {"body_subgraph_index", second}})
                               : lowering_.builtins("IF", operands, types,
                                                    {{"then_subgraph_index", first}, {"else_subgraph_index", second}});
    op->replaceAllUsesWith(llvm::ArrayRef(results).take_front(op->getNumResults()));
    op->erase();
  }

  Lowering& lowering_;
  mlir::SymbolTable symbols_;
  llvm::SmallVector<FuncOp> functions_;
};

} // namespace

void formSubgraphs(Lowering& lowering, mlir::ModuleOp module) {
  for (hub::VariableOp variable : llvm::make_early_inc_range(module.getOps<hub::VariableOp>())) variable.erase();
  auto initializer = mlir::cast_if_present<mlir::FlatSymbolRefAttr>(module->removeAttr(hub::kInitializerAttribute));
  if (auto function = initializer ? module.lookupSymbol<FuncOp>(initializer) : nullptr;
      function && function.front().without_terminator().empty()) {
    function.erase();
    initializer = nullptr;
  }
  Outliner(lowering, module).run(initializer);
}

} // namespace tensmith::exporter::lite
