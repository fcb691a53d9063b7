// Elementwise functions, reductions, layout ops and indexing.
#include "codegen/Sweep.h"
#include "dialects/hub/Functions.h"
#include "plan/Plan.h"

#include <gmock/gmock.h>

namespace tensmith::codegen {
namespace {

using testing::HasSubstr;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Zeros, ties, both ends of the range and the special values, and then magnitudes from 1e-6 to 200.
Tensor awkwardFloats(DType type, int64_t rotation = 0) {
  std::vector<double> values{0,    -0.0, 0.5,  -0.5,  1,   -1,   1.5,       2.5,        -2.5,
                             88.5, -87,  1e30, -1e30, 3e9, -3e9, kInfinity, -kInfinity, kNan};
  for (int step = 0; step < 203; ++step) values.push_back((step % 2 == 0 ? 1e-6 : -1e-6) * std::pow(1.1, step));
  std::ranges::rotate(values, values.begin() + rotation);
  return Tensor::ofReals(type, std::ssize(values), values);
}

std::vector<Fn> functionsOf(unsigned domain) {
  std::vector<Fn> functions;
  for (unsigned index = 0; index <= hub::getMaxEnumValForFn(); ++index) {
    const hub::FunctionInfo& info = hub::infoOf(static_cast<Fn>(index));
    if ((info.domain & domain) != 0 && info.result != hub::ResultRule::Stated && info.fn != Fn::Select)
      functions.push_back(info.fn);
  }
  return functions;
}

TEST_P(Sweep, EveryFunctionOfFloats) {
  for (const DType type : {F32, F64}) {
    const std::array<Value, 3> inputs{input(awkwardFloats(type)), input(awkwardFloats(type, 15)),
                                      input(awkwardFloats(type, 2))};
    for (const Fn fn : functionsOf(hub::kFloats)) {
      using enum Fn;
      const bool callsLibm =
          type == F64 || llvm::is_contained({Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh, Cbrt,
                                             Erfc, Lgamma, Pow, Atan2, NextAfter, Rem, FloorMod},
                                            fn);
      if (callsLibm && !hasLibm()) continue;
      // Far in their tails, the forms of GELU are only good relative to their input.
      const bool gelu = fn == Fn::Gelu || fn == Fn::GeluTanh;
      const Value x = gelu ? b.map(Fn::Clamp, {inputs[0], b.real(-3, type), b.real(kInfinity, type)}) : inputs[0];
      llvm::SmallVector<Value> operands{x, inputs[1], inputs[2]};
      operands.resize(hub::infoOf(fn).arity);
      const Value result = b.map(fn, operands);
      if (plan::isCompilable(result.getDefiningOp()))
        expect(result, gelu ? 1e-4 : 2e-6, true);
      else
        result.getDefiningOp()->erase();
    }
  }
  for (const Fn fn : {Fn::Gelu, Fn::GeluTanh}) expect(b.map(fn, input(F32, 999, {{-15, 1}})));
  check();
}

TEST_P(Sweep, EveryFunctionOfIntegers) {
  for (const DType type : {I8, U8, I16, I32, U32, I64})
    for (const Fn fn : functionsOf(hub::kIntegers)) {
      const bool fixedPoint = fn == Fn::DoublingHighMul || fn == Fn::RoundingShiftRight;
      if (fn == Fn::Pow || (fixedPoint ? type != I16 && type != I32 : type != I32 && pick({0, 1, 2}) > 0)) continue;
      const int64_t count = 4 * lanes() + 1;
      llvm::SmallVector<Value> operands{input(type, count), input(type, count), input(type, count)};
      const auto width = static_cast<double>(8 * sizeOf(type));
      if (fn == Fn::ShiftLeft || fn == Fn::ShiftRight)
        operands[1] = input(type, count, {{isSigned(type) ? -2 : 0, width + 2}});
      if (fn == Fn::RoundingShiftRight) operands[1] = input(type, count, {{0, width - 1}});
      if (llvm::is_contained({Fn::Div, Fn::Rem, Fn::FloorDiv, Fn::FloorMod}, fn))
        operands[1] = b.map(Fn::Or, {input(type, count, {{isSigned(type) ? -3 : 0, 9}}), b.integer(1, type)});
      operands.resize(hub::infoOf(fn).arity);
      expect(b.map(fn, operands));
    }
  for (const Fn fn : {Fn::And, Fn::Xor, Fn::Equal})
    expect(b.map(fn, {input(Bool, 37), b.map(Fn::Not, input(Bool, 37))}));
  check();
}

TEST_P(Sweep, HalvesAreRoundedAfterEachOp) {
  for (const DType type : {F16, BF16}) {
    const Tensor every(type, 1 << 16);
    std::iota(every.values<uint16_t>().begin(), every.values<uint16_t>().end(), 0);
    const Value wide = b.cast(input(every), F32);
    // The denormals of bfloat16 are those of f32, which arithmetic flushes.
    const Value some = b.sliceAxis(wide, 0, 0, 1 << 16, 31);
    const Value normal = b.map(Fn::Select, {b.map(Fn::Less, {b.map(Fn::Abs, some), b.real(1e-30)}), b.real(0), some});
    expect(wide, 0, true);
    // Among these products are ties, results that underflow, and results that overflow.
    for (const double factor : {1.5, 0.3, 1.0005})
      expect(b.cast(b.map(Fn::Mul, {normal, b.real(factor)}), type), 0, true);
    const Value x = input(type, {2, 5, 4, 3});
    const Value sum = b.map(Fn::Add, {b.map(Fn::Mul, {x, x}), weights(type, 3)});
    expect(b.pad(b.transpose(sum, {3, 0, 1, 2}), {0, 1, 0, 0, 2, 0, 0, 0}), 0, true);
    expect(b.cast(b.map(Fn::Mul, {x, b.real(100, type)}), I8));
    expect(b.pool(Reduce::Max, b.conv(x, weights(type, {9, 2, 2, 3}), weights(type, 9), {}), {2, 2}, {}), 1e-2);
  }
  check();
}

TEST_P(Sweep, Casts) {
  const Value reals = input(awkwardFloats(F32));
  for (const DType type : {Bool, I8, U8, I16, I32, U32, I64, F64}) {
    expect(b.cast(reals, type));
    expect(b.cast(b.cast(input(I32, 35), type), type == I32 ? I16 : F32));
  }
  expect(
      b.map(Fn::RoundToInt, b.map(Fn::Clamp, {input(F32, 41, {{-300, 300}}), b.real(-128), b.real(127)}), b.type(I32)));
  expect(b.map(Fn::RoundToInt, input(Tensor::of<float>(5, {0.5, 1.5, 2.5, -0.5, -1.5})), b.type(I32)));
  check();
}

TEST_P(Sweep, RescalingRoundsTwice) {
  for (const int64_t channels : {int64_t{1}, int64_t{3}, 2 * lanes(), 3 * lanes() + 1})
    for (const double leastShift : {0, 1, 2}) {
      // Small sums with a multiplier of one half meet every tie.
      const bool ties = pick({0, 1}) == 1;
      const Value sums = ties ? input(I32, {29, channels}, {{-99, 99}}) : input(I32, {29, channels});
      const Value high =
          b.map(Fn::DoublingHighMul, {sums, weights(I32, channels, {{0x1p30, ties ? 0x1p30 : 0x1p31 - 1}})});
      const Value scaled = b.map(Fn::RoundingShiftRight, {high, weights(I32, channels, {{leastShift, ties ? 3 : 31}})});
      const int64_t zeroPoint = pick({-128, 5});
      const Value stored = b.cast(
          b.map(Fn::Clamp, {b.map(Fn::Add, {scaled, b.integer(zeroPoint)}), b.integer(-128), b.integer(127)}), I8);
      expect(b.cast(b.map(Fn::Sub, {b.cast(stored, I32), b.integer(zeroPoint)}), I16));
      if (leastShift == 1) expect(scaled);
    }
  check();
}

TEST_P(Sweep, Tables) {
  const auto lookup = [&](DType index, DType entry, int64_t count) {
    expect(
        b.make<hub::LookupOp>(b.type(entry), input(index, count), weights(entry, int64_t{1} << (8 * sizeOf(index)))));
  };
  for (const int64_t count : {1, 15, 63, 64, 65, 3000})
    lookup(count % 2 == 0 ? I8 : U8, count % 3 == 0 ? I8 : U8, count);
  lookup(I8, F32, 37);
  lookup(I16, I16, 37);
  check();
}

TEST_P(Sweep, BroadcastsAtEveryEdgeOfAVector) {
  for (const int64_t inner :
       {int64_t{1}, int64_t{2}, int64_t{3}, lanes() - 1, lanes() + 1, 2 * lanes() - 1, 2 * lanes(), 2 * lanes() + 1})
    expect(b.map(Fn::Mul, {b.map(Fn::Add, {input(F32, {2, 9, inner}), input(F32, inner)}), input(F32, {9, 1})}));
  expect(b.map(Fn::Select, {input(Bool, {5, 1}), input(I8, {1, 7}), input(I8, {})}));
  expect(b.map(Fn::Neg, input(F32, {})));
  check();
}

TEST_P(Sweep, Reductions) {
  for (const int64_t edge : {int64_t{3}, lanes(), 4 * lanes() - 1, 4 * lanes(), 8 * lanes() + 1})
    for (const int64_t axis : {0, 1})
      expect(b.reduce(pick({0, 1}) == 1 ? Reduce::Mean : Reduce::Max, input(F32, {7, edge}), axis, edge == 3));
  for (const Shape& axes : {Shape{}, {0, 2}, {1, 2}, {0, 1, 2, 3}, {1, 3}})
    expect(b.reduce(Reduce::Sum, input(F32, {2, 3, 5, 9}), axes, false));
  for (const Reduce kind : {Reduce::Max, Reduce::Min}) {
    expect(b.reduce(kind, b.reshape(input(awkwardFloats(F32)), {13, 17}), pick({0, 1}), false));
    expect(b.reduce(kind, input(U8, {3, 70}), 1, false));
    expect(b.reduce(kind, input(Bool, {30, 3}), 1, false));
    for (const int64_t rotation : {0, 17})
      expect(b.make<hub::ArgReduceOp>(b.type(I64), b.reshape(input(awkwardFloats(F32, rotation)), {13, 17}), kind,
                                      pick({0, 1})));
    expect(b.make<hub::ArgReduceOp>(b.type(I32), input(I8, {4, 90}, {{-2, 2}}), kind, 1));
  }
  expect(b.reduce(Reduce::Product, input(F32, {4, 6}), 1, false));
  expect(b.reduce(Reduce::Mean, input(I32, {4, 21}), 1, false));
  for (const int64_t classes : {2, 33, 1001})
    expect(b.make<hub::SoftmaxOp>(b.type(F32), input(F32, {11, classes}, {{-30, 30}}), llvm::APFloat(0.5F),
                                  classes == 33));
  check();
}

TEST_P(Sweep, Layout) {
  for (const int64_t rows : {3, 4, 7, 8, 9, 17})
    expect(b.transpose(input(F32, {rows, pick({4, 5, 15, 16, 17, 35})}), {1, 0}));
  expect(b.transpose(input(I8, {9, 2, 11}), {2, 1, 0}));
  expect(b.transpose(input(F32, {3, 10, 12}), {1, 2, 0}));
  expect(b.map(Fn::Add, {b.reshape(b.transpose(input(F32, {4, 6, 9}), {1, 0, 2}), {6, 36}), input(F32, 36)}));
  expect(b.slice(input(I16, {9, 40}), {7, 1}, {0, 40}, {-2, 3}));
  expect(b.slice(input(F32, 50), {49}, {-51}, {-1}));
  expect(b.bitcast(b.transpose(input(I32, {3, 5}), {1, 0}), b.type(U8)));
  expect(b.bitcast(input(U8, {3, 4}), b.type(I32)));
  const Value made = b.map(Fn::Abs, input(F32, {3, 5}));
  expect(b.concat({made, input(F32, {3, 1}), made, input(F32, {3, 0})}, 1));
  expect(made);
  expect(made);
  for (const hub::PadMode mode : {hub::PadMode::Constant, hub::PadMode::Reflect, hub::PadMode::Symmetric})
    expect(b.pad(b.map(Fn::Neg, input(F32, {3, 4, 5})), {2, 0, 1, 3, 0, 2},
                 mode == hub::PadMode::Constant ? input(F32, {}) : Value(), mode));
  check();
}

TEST_P(Sweep, Resizing) {
  for (const DType type : {F32, I8, U8, I16})
    for (const hub::Sampling sampling : {hub::Sampling::Nearest, hub::Sampling::Bilinear}) {
      const int64_t mode = pick({0, 1, 2});
      expect(b.make<hub::ResizeOp>(b.type(type), input(type, {2, 4, 5, pick({1, 3, 17})}),
                                   b.indices({pick({3, 8}), 11}), sampling, mode == 1, mode == 2));
    }
  check();
}

TEST_P(Sweep, Indexing) {
  const Value table = input(F32, {2, 5, 7, 19});
  const auto gather = [&](ShapeRef shape, int64_t axis, int64_t batchAxes) {
    const Value indices = input(axis == 2 ? I64 : I32, shape, {{0, hub::shapeOf(table)[axis] - 1}});
    expect(b.make<hub::GatherOp>(b.type(F32), table, indices, axis, batchAxes));
  };
  gather({}, 0, 0);
  gather({3, 2}, 1, 0);
  gather({2, 4}, 2, 1);
  gather({35}, 3, 0);
  for (const int64_t depth : {1, 2, 4}) {
    const Value indices = input(I32, {9, depth}, {{0, 1}});
    const Value picked = b.make<hub::GatherNdOp>(b.type(F32), table, indices);
    expect(picked);
    const auto combine = depth == 1 ? hub::ReduceAttr() : hub::ReduceAttr::get(b.ir.getContext(), Reduce::Sum);
    expect(b.make<hub::ScatterNdOp>(b.type(F32), table, indices, input(F32, hub::shapeOf(picked)), combine));
  }
  expect(b.make<hub::DynamicSliceOp>(b.type(F32), table, input(I32, 4, {{0, 1}}), b.indices({1, 2, 3, 18})));
  expect(b.make<hub::UpdateSliceOp>(b.type(F32), table, input(F32, {1, 5, 2, 9}), input(I32, 4, {{-20, 20}})));
  check();
}

TEST_P(Sweep, AnIndexOutOfRangeIsReported) {
  const Value table = input(F32, {4, 3});
  expect(b.make<hub::GatherOp>(b.type(F32), table, input(Tensor::of<int32_t>(2, {0, 2})), 1, 0));
  expect(b.make<hub::GatherOp>(b.type(F32), table, input(Tensor::of<int64_t>(3, {0, int64_t{1} << 40, 3})), 0, 0));
  EXPECT_THAT(fault(), HasSubstr("an index is out of range for axis 0 of size 4"));
}

TEST_P(Sweep, ANegativeIndexOfAScatterIsReported) {
  expect(b.make<hub::ScatterNdOp>(b.type(F32), input(F32, {4, 3}), input(Tensor::of<int32_t>({1, 2}, {1, -1})),
                                  input(F32, 1), hub::ReduceAttr()));
  EXPECT_THAT(fault(), HasSubstr("an index is out of range for axis 1 of size 3"));
}

TEST_P(Sweep, ASliceThatDoesNotFitIsReported) {
  expect(b.make<hub::DynamicSliceOp>(b.type(F32), input(F32, 9), input(Tensor::of<int32_t>(1, {6})), b.indices({4})));
  EXPECT_THAT(fault(), HasSubstr("a slice of 4 is out of range for axis 0 of size 9"));
}

TEST_P(Sweep, AnIntegerDivisionByZeroIsReported) {
  expect(b.map(Fn::FloorMod, {input(I32, 3), input(Tensor::of<int32_t>(3, {1, 0, 2}))}));
  EXPECT_THAT(fault(), HasSubstr("divided by zero"));
}

} // namespace
} // namespace tensmith::codegen
