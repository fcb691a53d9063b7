// Random graphs that favour what the planner can get wrong: views of views, values that are both used and returned,
// updates in place, loops and state.
#include "codegen/Sweep.h"

namespace tensmith::codegen {
namespace {

using Values = llvm::SmallVector<Value>;

/// Every value is made of small whole numbers, so that all results are exact. Most have the shape [4, 6, 5], so that
/// any can meet any other.
class RandomGraph {
public:
  static constexpr std::array<int64_t, 3> kShape{4, 6, 5};

  explicit RandomGraph(Sweep& test) : test_(test), b_(test.b) {}

  Value anyOf(const Values& values) { return values[values.size() - 1 - below(test_.pick({2, 4, 99}), values)]; }

  void grow(Values& values, int64_t count, int depth) {
    for (; count > 0; --count) {
      if (depth < 2 && below(12) == 0)
        values.append(below(2) == 0 ? loop(values, depth) : branch(values, depth));
      else
        values.push_back(step(values));
    }
  }

private:
  int64_t below(int64_t limit) { return test_.pick(llvm::to_vector(llvm::seq(limit))); }
  int64_t below(int64_t limit, const Values& values) { return below(std::min<int64_t>(limit, std::ssize(values))); }
  Value bounded(Value x) { return b_.map(Fn::Clamp, {x, b_.integer(-999), b_.integer(999)}); }

  Value step(const Values& values) {
    const Value x = anyOf(values);
    const Value y = anyOf(values);
    const int64_t axis = below(3);
    const int64_t size = kShape[axis];
    const int64_t cut = 1 + below(size - 1);
    switch (below(13)) {
    case 0: return b_.map(Fn::Neg, x);
    case 1: return bounded(b_.map(Fn::Sub, {x, y}));
    case 2: return b_.sliceAxis(x, axis, -1, -size - 1, -1);
    case 3: return b_.reshape(b_.transpose(x, below(2) == 0 ? Shape{1, 0, 2} : Shape{2, 0, 1}), kShape);
    case 4: return b_.transpose(b_.reshape(x, {6, 4, 5}), {1, 0, 2});
    case 5: return b_.concat({b_.sliceAxis(x, axis, cut, size), b_.map(Fn::Abs, b_.sliceAxis(y, axis, 0, cut))}, axis);
    case 6: return b_.sliceAxis(b_.concat({x, y}, axis), axis, cut, cut + size);
    case 7: return b_.broadcast(b_.sliceAxis(x, axis, cut, cut + 1), kShape);
    case 8: return bounded(b_.map(Fn::Add, {y, b_.reduce(Reduce::Sum, x, axis, true)}));
    case 9: return bounded(b_.dense(x, test_.weights(I32, {5, 5}, {{-1, 1}}), {}));
    case 10: return b_.cast(b_.cast(x, I8), I32);
    default:
      return b_.make<hub::UpdateSliceOp>(b_.type(I32), x, b_.sliceAxis(y, axis, 0, cut), test_.input(I32, 3, {{0, 3}}));
    }
  }

  Values pickAfterGrowing(Values scope, mlir::ValueRange arguments, int depth) {
    llvm::append_range(scope, arguments);
    grow(scope, below(6), depth + 1);
    return {anyOf(scope), anyOf(scope), anyOf(scope)};
  }

  Values loop(const Values& values, int depth) {
    const Values initial{anyOf(values), anyOf(values), anyOf(values), test_.input(I32, {}, {{0, 3}})};
    auto op = hub::WhileOp::create(b_.ir, b_.location, mlir::ValueRange(initial).getTypes(), initial);
    test_.fill(op.getCondition(), initial, [&](mlir::ValueRange carried) { return Values{b_.cast(carried[3], Bool)}; });
    test_.fill(op.getBody(), initial, [&](mlir::ValueRange carried) {
      Values next = pickAfterGrowing(values, carried.drop_back(), depth);
      next.push_back(b_.map(Fn::Sub, {carried[3], b_.integer(1)}));
      return next;
    });
    return Values(op.getResults().drop_back());
  }

  Values branch(const Values& values, int depth) {
    const llvm::SmallVector<mlir::Type> types(3, values.front().getType());
    auto op = hub::IfOp::create(b_.ir, b_.location, types, test_.input(Bool, {}));
    for (mlir::Region& region : op->getRegions())
      test_.fill(region, {}, [&](mlir::ValueRange none) { return pickAfterGrowing(values, none, depth); });
    return Values(op.getResults());
  }

  Sweep& test_;
  hub::Builder& b_;
};

TEST_P(Sweep, RandomGraphs) {
  if (GetParam() != llvm::StringRef("host")) return;
  RandomGraph graph(*this);
  for (int round = 0; round < 40; ++round) {
    Values values;
    for (int index = 0; index < 3; ++index) values.push_back(input(I32, RandomGraph::kShape, {{-999, 999}}));
    graph.grow(values, pick({1, 3, 8, 20}), 0);
    for (const Value state : {values[0], values[1]}) {
      carry(state);
      expect(graph.anyOf(values));
    }
    expect(graph.anyOf(values));
  }
  check();
}

} // namespace
} // namespace tensmith::codegen
