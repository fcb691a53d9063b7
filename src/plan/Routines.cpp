#include "plan/Routines.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/SearchOps.h"
#include "dialects/hub/Types.h"
#include "plan/Families.h"

namespace tensmith::plan {
namespace {

using namespace hub;

int64_t bitsOf(float value) { return llvm::bit_cast<int32_t>(value); }

/// The type that a routine has for values of this one.
DType widened(DType type) {
  return isFloat(type) ? type : sizeOf(type) < 4 || type == DType::I32 ? DType::I32 : DType::I64;
}

/// Collects the operands, each dense and of the type that the routine wants.
class RoutineCall {
public:
  RoutineCall(Schedule& schedule, const View& first) : schedule_(schedule), draft_(first.count()) {}

  RoutineCall& reads(const View& view, DType type) {
    const View dense = denseFor(view, type);
    scheduleCopy(schedule_, view, dense);
    return pass(dense);
  }

  RoutineCall& writes(const View& view, DType type) {
    return pass(written_.emplace_back(denseFor(view, type), view).first);
  }
  RoutineCall& scratch(DType type, int64_t count) { return pass(schedule_.scratch(type, count)); }

  void run(std::string name, Shape parameters) {
    draft_.kernel.family = Routine{std::move(name), std::move(parameters)};
    schedule_.append(std::move(draft_), 0);
    for (const auto& [dense, view] : written_) scheduleCopy(schedule_, dense, view);
  }

private:
  View denseFor(const View& view, DType type) const {
    return view.isDense() && view.type == type ? view : schedule_.scratch(type, view.shape);
  }

  RoutineCall& pass(const View& dense) {
    draft_.kernel.operands.push_back({dense.type, {0}});
    draft_.step.addresses.push_back(dense.address);
    return *this;
  }

  Schedule& schedule_;
  Draft draft_;
  llvm::SmallVector<std::pair<View, View>, 4> written_;
};

void rank(Schedule& schedule, const View& input, const std::optional<View>& values, const View& positions,
          bool ascending) {
  const DType type = widened(input.type);
  RoutineCall call(schedule, input);
  call.reads(input, type);
  values ? call.writes(*values, type) : call.scratch(type, positions.count());
  const int64_t length = input.shape.back();
  call.writes(positions, DType::I32)
      .run(format("rank_{}", nameOf(type)), {input.count() / length, length, positions.shape.back(), ascending});
}

void cumulate(Schedule& schedule, CumulateOp op, const View& input, const View& result) {
  const DType type = widened(input.type);
  const ShapeRef shape = input.shape;
  const int64_t axis = op.getAxis();
  RoutineCall(schedule, input)
      .reads(input, type)
      .writes(result, type)
      .run(format("cumulate_{}", nameOf(type)),
           {elementCount(shape.take_front(axis)), shape[axis], elementCount(shape.drop_front(axis + 1)),
            op.getKind() == Reduce::Product, op.getExclusive(), op.getReverse()});
}

void suppress(Schedule& schedule, SuppressOp op, llvm::ArrayRef<View> operands, llvm::ArrayRef<View> results) {
  const auto sigma = static_cast<float>(constantOf(op.getSigma()).realAt(0));
  const int64_t boxes = operands[1].count();
  RoutineCall call(schedule, operands[1]);
  for (const int operand : {0, 1, 3, 4}) call.reads(operands[operand], DType::F32);
  for (const View& result : results) call.writes(result, result.type);
  call.scratch(DType::I32, 3 * boxes)
      .run(sigma > 0 ? "suppress_soft" : "suppress_hard", {boxes, results[0].count(), bitsOf(sigma)});
}

void detect(Schedule& schedule, DetectOp op, llvm::ArrayRef<View> operands, llvm::ArrayRef<View> results) {
  const int64_t boxes = operands[1].shape[0], classes = operands[1].shape[1];
  RoutineCall call(schedule, operands[1]);
  for (const View& operand : operands) call.reads(operand, DType::F32);
  for (const View& result : results) call.writes(result, DType::F32);
  call.scratch(DType::I32, 5 * boxes + 3 * (op.getLimit() + 1) + classes)
      .run("detect", {boxes, classes, op.getLimit(), op.getClassesPerBox(),
                      op.getPerClass() ? std::min(*op.getPerClass(), boxes) : -1,
                      bitsOf(op.getIouThreshold().convertToFloat()), bitsOf(op.getScoreThreshold().convertToFloat())});
}

} // namespace

bool isRoutine(mlir::Operation* op) {
  if (!mlir::isa<TopKOp, SortOp, CumulateOp, SuppressOp, DetectOp>(op)) return false;
  // Positions are 32 bits wide.
  if (llvm::any_of(op->getOperands(), [](mlir::Value value) { return elementCount(shapeOf(value)) > INT32_MAX; }))
    return false;
  return llvm::TypeSwitch<mlir::Operation*, bool>(op)
      .Case<TopKOp, SortOp>([](auto ranking) { return dtypeOf(ranking.getInput()) != DType::U64; })
      .Case([](CumulateOp total) { return total.getKind() == Reduce::Sum || total.getKind() == Reduce::Product; })
      .Case([](SuppressOp suppression) {
        const Tensor sigma = constantOf(suppression.getSigma());
        return sigma && sigma.realAt(0) >= 0;
      })
      .Default(true);
}

void scheduleRoutine(Schedule& schedule, mlir::Operation* op, llvm::ArrayRef<View> operands,
                     llvm::ArrayRef<View> results) {
  llvm::TypeSwitch<mlir::Operation*>(op)
      .Case([&](TopKOp) { rank(schedule, operands[0], results[0], results[1], /*ascending=*/false); })
      .Case([&](SortOp) { rank(schedule, operands[0], std::nullopt, results[0], /*ascending=*/true); })
      .Case([&](CumulateOp typed) { cumulate(schedule, typed, operands[0], results[0]); })
      .Case([&](SuppressOp typed) { suppress(schedule, typed, operands, results); })
      .Case([&](DetectOp typed) { detect(schedule, typed, operands, results); });
}

} // namespace tensmith::plan
