#include "dialects/hub/Scan.h"

#include "dialects/hub/Types.h"

namespace tensmith::hub {
namespace {

using mlir::Value;
using Values = llvm::SmallVector<Value>;

class Scanner {
public:
  Scanner(Builder& builder, Value sequence, const ScanOptions& options, Step step)
      : builder_(builder), sequence_(sequence), options_(options), step_(step), axis_(options.timeMajor ? 0 : 1) {}

  Values run(mlir::ValueRange states) {
    if (const int64_t known = shapeOf(sequence_)[axis_]; known == 0 || known == 1) {
      Values results = known == 0 ? Values(states) : step_(asMatrix(sequence_), states);
      results.insert(results.begin(), known == 0 ? emptyOutputs(states.front()) : asStep(results.front()));
      return results;
    }
    const Value steps = builder_.reshape(sizeOn(axis_), {});
    const Value one = builder_.integer(1);
    Values carried{options_.reverse ? builder_.map(Fn::Sub, {steps, one}) : builder_.integer(0)};
    llvm::append_range(carried, states);
    if (options_.collects) carried.push_back(emptyOutputs(states.front()));

    auto loop = WhileOp::create(builder_.ir, builder_.location, mlir::ValueRange(carried).getTypes(), carried);
    define(loop.getCondition(), carried, [&](mlir::ValueRange now) -> Values {
      return {builder_.map(Fn::Less, options_.reverse ? Values{builder_.integer(-1), now[0]} : Values{now[0], steps})};
    });
    define(loop.getBody(), carried, [&](mlir::ValueRange now) { return turn(now, states.size()); });

    Values results(loop.getResults().take_front(1 + states.size()));
    results.front() = options_.collects ? loop.getResults().back() : Value();
    return results;
  }

private:
  /// `now` holds the counter, the states, and the outputs if they are collected.
  Values turn(mlir::ValueRange now, size_t states) {
    const Value input = builder_.make<GatherOp>(elementTypeOf(sequence_), sequence_, now[0], axis_);
    Values next = step_(input, now.slice(1, states));
    if (options_.collects) {
      const Value direction = builder_.constant(Tensor::ofIntegers(DType::I32, 3, {1 - axis_, axis_, 0}));
      const Value start = builder_.map(Fn::Mul, {now[0], direction});
      next.push_back(builder_.make<UpdateSliceOp>(elementTypeOf(next[0]), now.back(), asStep(next[0]), start));
    }
    next.insert(next.begin(), builder_.map(Fn::Add, {now[0], builder_.integer(options_.reverse ? -1 : 1)}));
    return next;
  }

  void define(mlir::Region& region, mlir::ValueRange carried, llvm::function_ref<Values(mlir::ValueRange)> results) {
    const mlir::OpBuilder::InsertionGuard guard(builder_.ir);
    const llvm::SmallVector<mlir::Location> locations(carried.size(), builder_.location);
    mlir::Block* block = builder_.ir.createBlock(&region, {}, carried.getTypes(), locations);
    const Values yielded = results(block->getArguments());
    YieldOp::create(builder_.ir, builder_.location, yielded);
  }

  /// One size of the sequence, as a vector.
  Value sizeOn(int64_t axis) {
    return builder_.sliceAxis(builder_.make<ShapeOfOp>(builder_.type(DType::I32), sequence_), 0, axis, axis + 1);
  }

  Value emptyOutputs(Value state) {
    const Value width = builder_.constant(Tensor::ofIntegers(DType::I32, 1, shapeOf(state).back()));
    const Value shape = builder_.concat({sizeOn(0), sizeOn(1), width}, 0);
    const Value zero = builder_.constant(Tensor(dtypeOf(state), {}));
    return builder_.make<BroadcastOp>(elementTypeOf(zero), zero, shape);
  }

  Value asMatrix(Value step) { return builder_.reshape(step, {kFree, shapeOf(step).back()}); }

  Value asStep(Value matrix) {
    Shape shape{kFree, kFree, shapeOf(matrix).back()};
    shape[axis_] = 1;
    return builder_.reshape(matrix, shape);
  }

  Builder& builder_;
  Value sequence_;
  ScanOptions options_;
  Step step_;
  int64_t axis_;
};

} // namespace

Values scan(Builder& builder, Value sequence, mlir::ValueRange states, const ScanOptions& options, Step step) {
  return Scanner(builder, sequence, options, step).run(states);
}

} // namespace tensmith::hub
