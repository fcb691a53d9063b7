// What the core ops compute, on cases small enough to work out by hand.
#include "reference/Interpreter.h"

#include "dialects/hub/Programs.h"

namespace tensmith::reference {
namespace {

using testing::ElementsAre;
using testing::IsNan;
using enum DType;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Tensor tensor(DType type, ShapeRef shape, llvm::ArrayRef<double> values) {
  return Tensor::ofReals(type, shape, values);
}
Tensor vector(DType type, llvm::ArrayRef<double> values) { return tensor(type, std::ssize(values), values); }

class Interpreter : public ProgramTest {
protected:
  /// The elements that one op gives: "hub.`op` operands {`attributes`}".
  std::vector<double> apply(llvm::StringRef op, llvm::ArrayRef<Tensor> operands, DType result,
                            llvm::StringRef attributes = "") {
    const auto typeOf = [&](DType type) { return format("tensor<*x{}>", hub::typeFor(type, &context)); };
    std::vector<std::string> names;
    std::vector<std::string> types;
    std::vector<std::string> arguments;
    for (const Tensor& operand : operands) {
      names.push_back(format("%x{}", names.size()));
      types.push_back(typeOf(operand.type()));
      arguments.push_back(names.back() + ": " + types.back());
    }
    const auto module = parse(format(
        "func.func @main({0}) -> {1} {{\n %y = hub.{2} {3} {{{4}} : ({5}) -> {1} loc(\"probe\")\n"
        "return %y : {1} }",
        llvm::join(arguments, ", "), typeOf(result), op, llvm::join(names, ", "), attributes, llvm::join(types, ", ")));
    return realsOf(run(*module.get().getOps<mlir::func::FuncOp>().begin(), operands)[0]);
  }

  std::vector<double> binary(llvm::StringRef fn, DType type, llvm::ArrayRef<double> x, llvm::ArrayRef<double> y) {
    return apply("map " + fn.str(), {vector(type, x), vector(type, y)}, type);
  }

  /// The attributes of a window over one axis.
  static std::string window(int stride, int dilation, llvm::StringRef padding, int before = 0, int after = 0) {
    return format("strides = array<i64: {}>, dilations = array<i64: {}>, padding = #hub.padding<{}>, "
                  "pads = array<i64: {}, {}>",
                  stride, dilation, padding, before, after);
  }
};

TEST_F(Interpreter, IntegersWrapAndDivideAsStated) {
  EXPECT_THAT(binary("Add", I8, {127, -128}, {1, -1}), ElementsAre(-128, 127));
  EXPECT_THAT(binary("Div", I8, {-7, -128}, {2, -1}), ElementsAre(-3, -128));
  EXPECT_THAT(binary("FloorDiv", I32, {-7, 7, 6}, {2, -2, -2}), ElementsAre(-4, -4, -3));
  EXPECT_THAT(binary("Rem", I32, {-7, 7}, {2, -2}), ElementsAre(-1, 1));
  EXPECT_THAT(binary("FloorMod", I32, {-7, 7}, {2, -2}), ElementsAre(1, -1));
  EXPECT_THAT(binary("ShiftRight", I8, {-128, -128}, {100, -1}), ElementsAre(-1, -128));
  EXPECT_THAT([&] { binary("Div", I32, {3}, {0}); },
              failsWith("node 'probe' (hub.map): the integer 3 is divided by zero"));
}

TEST_F(Interpreter, FixedPointRoundsAsGemmlowpDoes) {
  // Times one half: ties go up. The one product that overflows saturates.
  EXPECT_THAT(binary("DoublingHighMul", I32, {3, -3, -0x1p31}, {0x1p30, 0x1p30, -0x1p31}),
              ElementsAre(2, -1, 0x1p31 - 1));
  EXPECT_THAT(binary("RoundingShiftRight", I32, {6, -6, 5, -5}, {2}), ElementsAre(2, -2, 1, -1));
}

TEST_F(Interpreter, NanAndInfinitySurviveOrSaturate) {
  EXPECT_THAT(binary("Maximum", F32, {kNan, 1}, {1, kNan}), ElementsAre(IsNan(), IsNan()));
  EXPECT_THAT(apply("map Clamp", {vector(F32, {kNan, -kInfinity, 9}), vector(F32, 0), vector(F32, 6)}, F32),
              ElementsAre(IsNan(), 0, 6));
  EXPECT_THAT(apply("map Cast", vector(F32, {kNan, kInfinity, -300, -1.9}), I8), ElementsAre(0, 127, -128, -1));
  EXPECT_THAT(apply("map RoundToInt", vector(F32, {0.5, 1.5, -2.5}), I32), ElementsAre(0, 2, -2));
}

TEST_F(Interpreter, OperandsBroadcastPastOneRun) {
  const Tensor rows = randomTensor(I32, {3, 1});
  const Tensor columns = randomTensor(I32, {1500});
  const std::vector<double> sums = apply("map Add", {rows, columns}, I32);
  ASSERT_EQ(sums.size(), 4500U);
  for (int64_t i = 0; i < 4500; ++i) ASSERT_EQ(sums[i], rows.realAt(i / 1500) + columns.realAt(i % 1500));
}

TEST_F(Interpreter, ConvolutionsStrideDilateAndGroup) {
  const Tensor line = tensor(F32, {1, 4, 1}, {1, 2, 3, 4});
  const Tensor filter = tensor(F32, {1, 3, 1}, {100, 10, 1});
  // Same padding puts the odd position at the end.
  EXPECT_THAT(apply("conv", {line, filter}, F32, window(2, 1, "Same")), ElementsAre(123, 340));
  EXPECT_THAT(apply("conv", {line, filter}, F32, window(1, 2, "Explicit", 2, 0)), ElementsAre(13, 24));
  EXPECT_THAT(apply("conv", {line.reshaped({1, 2, 2}), tensor(F32, {2, 2, 1}, {10, 1, 100, 1}), vector(F32, {0.5, 0})},
                    F32, window(1, 1, "Explicit") + ", groups = 2"),
              ElementsAre(13.5, 204));
  EXPECT_THAT(
      apply("conv_transpose", {tensor(F32, {1, 2, 1}, {1, 2}), filter, vector(I32, 5)}, F32, window(2, 1, "Explicit")),
      ElementsAre(100, 10, 201, 20, 2));
}

TEST_F(Interpreter, PaddingOfIntegersStandsForTheZeroPoint) {
  EXPECT_THAT(apply("conv", {tensor(U8, {1, 2, 1}, {130, 125}), tensor(I8, {1, 3, 1}, {100, 10, 1})}, I32,
                    window(1, 1, "Same") + ", input_zero_point = 128"),
              ElementsAre(17, 170));
}

TEST_F(Interpreter, ProductsBroadcastTheirBatches) {
  const Tensor square = tensor(F32, {2, 2}, {1, 2, 3, 4});
  EXPECT_THAT(apply("dense", {vector(F32, {10, 1}), square, vector(F32, {0.5, 0})}, F32), ElementsAre(12.5, 34));
  EXPECT_THAT(apply("matmul", {tensor(F32, {2, 1, 2}, {10, 1, 0, -1}), square}, F32), ElementsAre(13, 24, -3, -4));
}

TEST_F(Interpreter, PoolsLeavePaddingOut) {
  const Tensor line = tensor(F32, {1, 3, 1}, {-1, -2, -6});
  const std::string three = window(1, 1, "Same") + ", window = array<i64: 3>";
  EXPECT_THAT(apply("pool Max", line, F32, three), ElementsAre(-1, -1, -2));
  EXPECT_THAT(apply("pool Mean", line, F32, three), ElementsAre(-1.5, -3, -4));
}

TEST_F(Interpreter, ResizeSamplesByEachConvention) {
  const auto resized = [&](llvm::StringRef sampling, DType type, int width, llvm::StringRef convention) {
    return apply("resize " + sampling.str(), {tensor(type, {1, 1, 2, 1}, {0, -6}), vector(I32, {1, 1.0 * width})}, type,
                 convention);
  };
  EXPECT_THAT(resized("Bilinear", F32, 4, ""), ElementsAre(0, -3, -6, -6));
  EXPECT_THAT(resized("Bilinear", F32, 4, "half_pixel_centers"), ElementsAre(0, -1.5, -4.5, -6));
  EXPECT_THAT(resized("Bilinear", F32, 3, "align_corners"), ElementsAre(0, -3, -6));
  EXPECT_THAT(resized("Bilinear", I8, 4, "half_pixel_centers"), ElementsAre(0, -2, -5, -6));
  EXPECT_THAT(resized("Nearest", F32, 3, ""), ElementsAre(0, 0, -6));
  EXPECT_THAT(resized("Nearest", F32, 3, "half_pixel_centers"), ElementsAre(0, -6, -6));
}

TEST_F(Interpreter, Reductions) {
  const Tensor table = tensor(I32, {2, 3}, {1, 5, 5, -4, 0, -1});
  EXPECT_THAT(apply("reduce Mean", table, I32, "axes = array<i64: 1>"), ElementsAre(3, -1));
  EXPECT_THAT(apply("arg_reduce Max", table, I32, "axis = 1"), ElementsAre(1, 1));
  EXPECT_THAT(apply("cumulate Sum", table, I32, "axis = 1, exclusive, reverse"), ElementsAre(10, 5, 0, -1, -1, 0));
  EXPECT_THAT(apply("reduce Max", Tensor(F32, {0}), F32, "axes = array<i64: 0>"), ElementsAre(-kInfinity));
  EXPECT_THAT(apply("softmax", vector(F32, {1000, 1000, -kInfinity}), F32, "beta = 2.0 : f32"),
              ElementsAre(0.5, 0.5, 0));
}

TEST_F(Interpreter, Layouts) {
  const Tensor line = vector(I32, {1, 2, 3});
  const Tensor amounts = tensor(I32, {1, 2}, {2, 1});
  EXPECT_THAT(apply("pad Reflect", {line, amounts}, I32), ElementsAre(3, 2, 1, 2, 3, 2));
  EXPECT_THAT(apply("pad Symmetric", {line, amounts}, I32), ElementsAre(2, 1, 1, 2, 3, 3));
  EXPECT_THAT(apply("slice", {line, vector(I32, -1), vector(I32, -9)}, I32, "strides = array<i64: -2>"),
              ElementsAre(3, 1));
  EXPECT_THAT(apply("update_slice", {line, vector(I32, {8, 9}), vector(I32, 7)}, I32), ElementsAre(1, 8, 9));
  EXPECT_THAT(apply("scatter_nd by Sum", {line, tensor(I32, {2, 1}, {1, 1}), vector(I32, {10, 20})}, I32),
              ElementsAre(1, 32, 3));
}

TEST_F(Interpreter, ATableStartsAtTheLowestInput) {
  const Tensor table = randomTensor(F32, 256);
  EXPECT_THAT(apply("lookup", {vector(I8, {-128, 127}), table}, F32), ElementsAre(table.realAt(0), table.realAt(255)));
}

TEST_F(Interpreter, AnIndexOutOfRangeIsAnError) {
  const Tensor line = vector(F32, {1, 2, 3});
  EXPECT_THAT(apply("gather", {line, vector(I32, {2, 0})}, F32, "axis = 0"), ElementsAre(3, 1));
  for (const double index : {-1.0, 3.0, 0x1p62}) {
    const auto names = failsWith(std::to_string(static_cast<int64_t>(index)));
    const Tensor at = tensor(I64, {1, 1}, index);
    EXPECT_THAT([&] { apply("gather", {line, at}, F32, "axis = 0"); }, names);
    EXPECT_THAT([&] { apply("gather_nd", {line, at}, F32); }, names);
    EXPECT_THAT([&] { apply("scatter_nd", {line, at, vector(F32, 0)}, F32); }, names);
    EXPECT_THAT([&] { apply("dynamic_slice", {line, at.reshaped(1), vector(I32, 1)}, F32); }, names);
  }
}

} // namespace
} // namespace tensmith::reference
