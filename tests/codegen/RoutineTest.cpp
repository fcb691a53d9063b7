// The ops that the runtime does whole.
#include "codegen/Sweep.h"
#include "dialects/hub/SearchOps.h"

namespace tensmith::codegen {
namespace {

/// Adds an op with results of these types, and expects each to be the interpreter's.
template <class Op, class... Arguments>
void expectAll(Sweep& sweep, llvm::ArrayRef<DType> results, Arguments&&... arguments) {
  hub::Builder& b = sweep.b;
  const auto types = llvm::map_to_vector(
      results, [&](DType type) -> mlir::Type { return mlir::UnrankedTensorType::get(b.type(type)); });
  Op op = Op::create(b.ir, b.location, mlir::TypeRange(types), std::forward<Arguments>(arguments)...);
  hub::inferResultShapes(op);
  for (const Value result : op->getResults()) sweep.expect(result, 1e-6);
}

/// Few distinct values, so that there are ties.
Value coarse(Sweep& sweep, ShapeRef shape) { return sweep.b.cast(sweep.input(I32, shape, {{0, 9}}), F32); }

TEST_P(Sweep, TopKAndSort) {
  for (const DType type : {F32, F64, I8, U16, I32, U32, I64})
    for (const int64_t k : {1, 7, 40})
      expectAll<hub::TopKOp>(*this, {type, k == 7 ? I64 : I32}, b.transpose(input(type, {40, 3}), {1, 0}),
                             b.integer(k));
  const double nan = std::numeric_limits<double>::quiet_NaN();
  for (const Value vector : {coarse(*this, 100), input(Tensor::ofReals(F32, 6, {nan, 0, -0.0, -1, nan, 0}))}) {
    expectAll<hub::TopKOp>(*this, {F32, I32}, vector, b.integer(5));
    expectAll<hub::SortOp>(*this, {I32}, vector);
  }
  EXPECT_TRUE(hasKernel(check(), "rank_float32"));
}

TEST_P(Sweep, RunningTotals) {
  for (const DType type : {F32, F64, I8, U32, I64})
    for (const int flags : {0, 1, 2, 3, 4, 7})
      expectAll<hub::CumulateOp>(*this, {type}, input(type, {2, 5, 3}), flags & 4 ? Reduce::Product : Reduce::Sum,
                                 pick({0, 1, 2}), (flags & 1) != 0, (flags & 2) != 0);
  check();
}

TEST_P(Sweep, Suppression) {
  const Value boxes = input(F32, {60, 4}, {{0, 1}});
  for (const Value scores : {coarse(*this, 60), input(F32, 60)})
    for (const double sigma : {0.0, hasLibm() ? 0.5 : 0})
      expectAll<hub::SuppressOp>(*this, {I32, F32, I32}, boxes, scores, b.integer(pick({5, 70})), b.real(0.3),
                                 b.real(0.1), b.real(sigma));
  for (const Value scores : {coarse(*this, {60, 5}), input(F32, {60, 5})})
    for (const int64_t limit : {4, 80}) {
      const llvm::APFloat overlap(0.3F), least(0.2F);
      expectAll<hub::DetectOp>(*this, {F32, F32, F32, F32}, boxes, scores, limit, 2, mlir::IntegerAttr(), overlap,
                               least);
      expectAll<hub::DetectOp>(*this, {F32, F32, F32, F32}, boxes, scores, limit, 1, b.ir.getI64IntegerAttr(3), overlap,
                               least);
    }
  check();
}

} // namespace
} // namespace tensmith::codegen
