// A copy of a signature that returns its inner tensors, so that calibration runs as compiled code.
#include "dialects/hub/Constants.h"
#include "dialects/hub/RecurrentOps.h"
#include "dialects/hub/Signature.h"
#include "passes/Pipeline.h"
#include "passes/Rewrite.h"
#include "passes/quantizer/Quantizer.h"
#include "passes/recurrent/Recurrent.h"

namespace tensmith::passes {
namespace {

using hub::Builder;
using hub::Fn;
using mlir::Value;
using mlir::func::FuncOp;

/// A tensor in a loop or a branch cannot be returned. A variable of three floats tracks it instead: the largest -x, the
/// largest x, and 1 once it has been computed. Returns its value at the end of `function`.
Value trackExtremes(FuncOp function, Value value, mlir::SymbolTable& symbols) {
  Builder builder(function);
  const auto type = mlir::RankedTensorType::get(3, builder.type(DType::F32));
  mlir::OpBuilder detached(function.getContext());
  const auto name = mlir::FlatSymbolRefAttr::get(
      symbols.insert(hub::VariableOp::create(detached, builder.location, "extremes", type)));
  builder.ir.setInsertionPointAfterValue(value);
  const Value flat = builder.reshape(value, kFree);
  const auto largest = [&](Value terms) { return builder.reduce(hub::Reduce::Max, terms, 0, /*keepDims=*/true); };
  const Value now = builder.concat(
      {largest(builder.map(Fn::Neg, flat)), largest(flat), builder.constant(Tensor::of<float>(1, 1.0F))}, 0);
  const Value before = hub::ReadOp::create(builder.ir, builder.location, type, name);
  hub::AssignOp::create(builder.ir, builder.location, builder.map(Fn::Maximum, {before, now}), name);
  builder.ir.setInsertionPoint(&function.front().back());
  return hub::ReadOp::create(builder.ir, builder.location, type, name);
}

/// The last cell of an LSTM stands for the cell in all its steps.
bool isLastCell(Value value) {
  auto lstm = value.getDefiningOp<hub::LstmOp>();
  return lstm && value == lstm.getLastCell();
}

Value inEveryStep(Value last) {
  auto loop = last.getDefiningOp<hub::WhileOp>();
  return loop ? loop.getBody().front().back().getOperand(mlir::cast<mlir::OpResult>(last).getResultNumber()) : last;
}

} // namespace

std::vector<Distribution> observe(FuncOp signature, llvm::ArrayRef<Value> values, Calibrate calibrate) {
  auto module = signature->getParentOfType<mlir::ModuleOp>();
  mlir::IRMapping copies;
  const OwnedModule probe = mlir::cast<mlir::ModuleOp>(module->clone(copies));
  auto function = mlir::cast<FuncOp>(copies.lookup(signature.getOperation()));
  // Labels hold on to the values while recurrent layers become loops.
  const auto labels = llvm::map_to_vector(values, [&](Value value) {
    mlir::OpBuilder ir(value.getContext());
    ir.setInsertionPointAfterValue(copies.lookup(value));
    return hub::LabelOp::create(ir, value.getLoc(), value.getType(), copies.lookup(value), "");
  });
  if (llvm::any_of(values, isLastCell)) lowerRecurrent(*probe, {});

  mlir::SymbolTable symbols(*probe);
  Values results;
  llvm::SmallVector<bool> tracked;
  for (auto [value, label] : llvm::zip(values, labels)) {
    Value copy = label->getOperand(0);
    label->erase();
    if (isLastCell(value)) copy = inEveryStep(copy);
    tracked.push_back(copy.getParentBlock() != &function.front());
    results.push_back(tracked.back() ? trackExtremes(function, copy, symbols) : copy);
  }
  function.front().back().setOperands(results);
  function.removeResAttrsAttr();
  updateSignature(function);

  std::vector<Distribution> distributions(values.size());
  calibrate(*probe, function.getName(), [&](llvm::ArrayRef<Tensor> outputs) {
    for (auto [distribution, output, isTracked] : llvm::zip(distributions, outputs, tracked))
      if (!isTracked)
        distribution.add(output);
      else if (output.realAt(2) != 0)
        distribution.addExtremes({-output.realAt(0), output.realAt(1)});
  });
  return distributions;
}

} // namespace tensmith::passes
