#include "hunt/Departures.h"

#include "dialects/hub/CoreOps.h"
#include "dialects/hub/Types.h"

#include <regex>

namespace tensmith::hunt {

namespace {

bool isQuantizedSum(mlir::Operation* op) {
  auto reduce = mlir::dyn_cast<hub::ReduceOp>(op);
  return reduce && reduce.getKind() == hub::Reduce::Sum && hub::isQuantized(reduce);
}

bool isScatter(mlir::Operation* op) { return mlir::isa<hub::ScatterNdOp>(op); }

bool movesWithinTensor(mlir::Operation* op) {
  auto update = mlir::dyn_cast<hub::UpdateSliceOp>(op);
  auto part = update ? update.getUpdate().getDefiningOp<hub::SliceOp>() : nullptr;
  return part && part.getInput() == update.getInput();
}

bool changesWidthOfFreeShape(mlir::Operation* op) {
  auto cast = mlir::dyn_cast<hub::BitcastOp>(op);
  return cast && !hub::hasStaticShape(cast) && hub::rankOf(cast) != hub::rankOf(cast.getInput());
}

/// Whether a loop carries a value that is free, but that starts or goes on with more of its shape fixed.
bool mixesFixedAndFree(mlir::Operation* op) {
  auto loop = mlir::dyn_cast<hub::WhileOp>(op);
  return loop && !llvm::equal(loop.getInitial().getTypes(), loop.getBody().front().back().getOperandTypes());
}

} // namespace

std::string excuseFor(const Mishap& mishap) {
  const auto& [subject, roundoff, warnings, kind, fault] = mishap;
  const bool inTflite = kind == "runtime tfl";
  const bool isWrong = fault.starts_with("wrong");
  for (const llvm::StringRef warning : warnings)
    if (isWrong && warning.contains("computes in")) return "a warning that " + warning.split(',').first.str();
  if (isWrong && roundoff.met.openCase) return "a result that the format leaves open";
  const bool refusesEmpty = inTflite ? isWrong || fault.contains("failed to") || fault.contains("Invalid tensor size")
                                     : fault.contains("must not be 0") || fault.contains("Negative dimension size");
  if (roundoff.met.emptyTensor && refusesEmpty) return "a kernel does not take an empty tensor";
  if (fault.contains("refining shapes") && subject.has(changesWidthOfFreeShape))
    return "XLA cannot carry shapes through a bitcast to another width";
  if (fault.contains("refining shapes") && subject.has(mixesFixedAndFree))
    return "XLA cannot carry shapes through a loop that mixes fixed and free ones";
  if (fault.contains("refining shapes") && !passes::shapeDecidingInputs(subject.entry()).empty())
    return "XLA takes no shape that depends on the values of an input";
  if (isWrong && kind == "runtime stablehlo" && subject.has(movesWithinTensor))
    return "XLA moves a part of a tensor in place, and reads what it has just written";
  if (isWrong && roundoff.met.overflow && kind == "runtime stablehlo" && fault.contains("is nan"))
    return "XLA regroups a product, which turns an infinity into NaN";
  if (isWrong && roundoff.met.overflow && kind == "read back tfl" && subject.has(isScatter))
    return "a segment's maximum or minimum starts from the largest float";
  if (!inTflite) return isWrong && roundoff.met.denormal ? "a denormal is read as zero" : "";
  if (roundoff.met.overflow && (isWrong || fault.contains("Division by 0")))
    return "a kernel does not keep an infinity, a NaN or an overflow";
  return subject.has(isQuantizedSum) && (isWrong || fault.contains("(SUM)"))
             ? "TensorFlow 2.19's reference SUM reads int8 as uint8"
             : "";
}

std::string gistOf(llvm::StringRef message) {
  constexpr size_t kMostCharacters = 150;
  static const std::regex particulars(R"('[^']*'|\b[0-9?][0-9x?]*\b|\(move\)|\s+)");
  return std::regex_replace(std::regex_replace(message.str(), particulars, " "), std::regex(" +"), " ")
      .substr(0, kMostCharacters);
}

} // namespace tensmith::hunt
