// The fixed-point functions against real ones, and the lowerings that no TFLite kernel can check.
#include "dialects/hub/Programs.h"
#include "passes/Pipeline.h"
#include "passes/quantization/FixedPoint.h"
#include "reference/Interpreter.h"

#include <cmath>

namespace tensmith::passes {
namespace {

using testing::ElementsAre;

class FixedPoint : public ProgramTest {
protected:
  Term integers(llvm::ArrayRef<int32_t> values) { return {builder, Tensor::of<int32_t>(std::ssize(values), values)}; }

  /// Positive numbers of every magnitude from 2^lowestBit up.
  Term positives(int lowestBit) {
    std::vector<int32_t> values;
    for (int bit = lowestBit; bit < 31; ++bit)
      for (int i = 0; i < 50; ++i) values.push_back(static_cast<int32_t>((1U << bit) + i * random() % (1U << bit)));
    return integers(values);
  }

  /// The largest error of `y`, whose unit is 2^-fractionBits, from function(x).
  static double worstError(const Term& x, const Term& y, int fractionBits, double (*function)(double)) {
    double worst = 0;
    for (auto [input, output] : llvm::zip_equal(realsOf(x.constant()), realsOf(y.constant())))
      worst = std::max(worst, std::abs(std::ldexp(output, -fractionBits) - function(input)));
    return worst;
  }

  static double realAt(const Multiplier& multiplier, int64_t index) {
    return std::ldexp(multiplier.mantissa.constant().realAt(index),
                      static_cast<int>(multiplier.shift.constant().integerAt(index)) - 31);
  }

  hub::Builder builder{mlir::OpBuilder(&context), mlir::UnknownLoc::get(&context)};
};

TEST_F(FixedPoint, MultipliersCarryIntoTheShiftAndVanishBelowItsRange) {
  const Multiplier multiplier = multiplierOf(builder, {0.75, 1 - 1e-12, -3, 0, 1e-10});
  EXPECT_THAT(multiplier.mantissa.constant().toIntegers(), ElementsAre(3 << 29, 1 << 30, -(3 << 29), 0, 0));
  EXPECT_THAT(multiplier.shift.constant().toIntegers(), ElementsAre(0, 1, 2, 0, 0));
  EXPECT_THAT([&] { multiplierOf(builder, HUGE_VAL); }, failsWith("must be finite"));
}

TEST_F(FixedPoint, ARescaleRoundsTwiceAndAWideOneOnce) {
  const Term x = integers({1, 5, -5, -6});
  EXPECT_THAT(rescale(x, multiplierOf(builder, 0.25)).constant().toIntegers(), ElementsAre(1, 2, -1, -2));
  EXPECT_THAT(rescaleWide(x, multiplierOf(builder, 0.25)).constant().toIntegers(), ElementsAre(0, 1, -1, -1));
}

TEST_F(FixedPoint, AWideRescaleIsTheSameIn32And64Bits) {
  const Term x = positives(0);
  for (int step = 0; step < 30; ++step)
    for (const Term& sums : {x, -x}) {
      const double real = 0.999 / std::pow(1.7, step);
      const Multiplier multiplier = multiplierOf(builder, real);
      const Tensor wide = rescaleWide(sums.to(DType::I64), multiplier).constant();
      EXPECT_TRUE(rescaleWide(sums, multiplier).constant().identicalTo(wide)) << real;
    }
}

TEST_F(FixedPoint, ReciprocalsAndRootsAreClose) {
  const Term x = positives(1);
  const Multiplier inverse = reciprocal(x, 31);
  const Multiplier root = inverseSqrt(x);
  for (const auto [index, real] : llvm::enumerate(realsOf(x.constant()))) {
    EXPECT_NEAR(realAt(inverse, index) * real, 1, 1e-8) << real;
    EXPECT_NEAR(realAt(root, index) * std::sqrt(real), 1, 2e-6) << real;
  }
}

TEST_F(FixedPoint, CurvesAreClose) {
  const Term small = -positives(0);
  EXPECT_LT(worstError(small, expOfNegative(small, 5), 31, [](double x) { return std::exp(x / 0x1p26); }), 3e-7);
  const Term large = positives(19);
  EXPECT_LT(worstError(large, logarithm(large, 12, 5), 26, [](double x) { return std::log(x / 0x1p19); }), 1e-6);
  const Term words(builder, allValuesOf(DType::I16));
  EXPECT_LT(worstError(words, logistic(words, 3), 15, [](double x) { return 1 / (1 + std::exp(-x / 4096)); }), 3e-4);
  EXPECT_LT(worstError(words, tanh(words, 3), 15, [](double x) { return std::tanh(x / 4096); }), 4e-4);
}

class Quantization : public ProgramTest {
protected:
  reference::Tensors run(const std::string& text, llvm::ArrayRef<Tensor> arguments, Options options = {}) {
    const OwnedModule module = parse(kTypes + text);
    options.verify = true;
    lowerForExecution(*module, options);
    EXPECT_THAT(textOf(*module), testing::Not(testing::HasSubstr("quant.uniform")));
    return reference::run(entryOf(*module), arguments);
  }

  static constexpr const char* kTypes = "!a = !quant.uniform<i8:f32, 0.5:-3>\n!b = !quant.uniform<i8:f32, 0.25:10>\n";
};

TEST_F(Quantization, FreeSizesGiveTheResultsOfFixedOnes) {
  const char* text = R"(
    func.func @main(%x: tensor<1x{0}x{0}x4x!a>) -> (tensor<1x4x!b>, tensor<1x{0}x{0}x4x!a>) {{
      %mean = hub.reduce Mean %x {{axes = array<i64: 1, 2>} : (tensor<1x{0}x{0}x4x!a>) -> tensor<1x4x!b>
      %pool = hub.pool Mean %x {{window = array<i64: 3, 2>, strides = array<i64: 1, 1>, dilations = array<i64: 2, 1>,
          padding = #hub.padding<Same>, pads = array<i64: 0, 0, 0, 0>}
          : (tensor<1x{0}x{0}x4x!a>) -> tensor<1x{0}x{0}x4x!a>
      return %mean, %pool : tensor<1x4x!b>, tensor<1x{0}x{0}x4x!a>
    })";
  const Tensor x = randomTensor(DType::I8, {1, 7, 7, 4});
  for (auto [free, fixed] : llvm::zip_equal(run(format(text, "?"), x), run(format(text, 7), x)))
    EXPECT_EQ(free.toIntegers(), fixed.toIntegers());
}

TEST_F(Quantization, AnOpWithoutAnIntegerKernelRunsInFloats) {
  const std::string text = R"(
    func.func @main(%x: tensor<4x!a>) -> tensor<4x!b> {
      %y = hub.cumulate Sum %x {axis = 0} : (tensor<4x!a>) -> tensor<4x!b>
      return %y : tensor<4x!b>
    })";
  EXPECT_THAT(run(text, Tensor::of<int8_t>(4, {-1, 2, -13, 127}))[0].toIntegers(), ElementsAre(14, 24, 4, 127));
}

TEST_F(Quantization, TablesChangeNoResult) {
  const std::string text = R"(
    func.func @main(%x: tensor<256x!a>) -> (tensor<256x!b>, tensor<256x!a>) {
      %gate = hub.map Tanh %x : (tensor<256x!a>) -> tensor<256x!b>
      %gated = hub.map Mul %x, %gate : (tensor<256x!a>, tensor<256x!b>) -> tensor<256x!b>
      %wave = hub.map Sin %gated : (tensor<256x!b>) -> tensor<256x!b>
      %sum = hub.map Add %wave, %gate : (tensor<256x!b>, tensor<256x!b>) -> tensor<256x!a>
      return %gated, %sum : tensor<256x!b>, tensor<256x!a>
    })";
  const Tensor x = allValuesOf(DType::I8);
  for (auto [merged, plain] : llvm::zip_equal(run(text, x), run(text, x, {.disabled = {"merge-lookups"}})))
    EXPECT_EQ(merged.toIntegers(), plain.toIntegers());
}

TEST_F(Quantization, AnyScalesGiveAResultOrAnError) {
  const std::string text = R"(
    func.func @main(%x: tensor<4x4x!x>) -> tensor<4x4x!y> {
      %y = OP -> tensor<4x4x!y>
      return %y : tensor<4x4x!y>
    })";
  std::vector<std::string> ops{"hub.matmul %x, %x : (tensor<4x4x!x>, tensor<4x4x!x>)"};
  for (const char* fn : {"Add", "Mul", "Div", "SquaredDifference", "Prelu"})
    ops.push_back(format("hub.map {} %x, %x : (tensor<4x4x!x>, tensor<4x4x!x>)", fn));
  for (const char* unary : {"map Quantize %x", "map Exp %x", "map Tanh %x", "map Rsqrt %x", "map HardSwish %x",
                            "softmax %x {beta = 1.0 : f32}", "softmax %x {beta = 1.0 : f32, logarithm}"})
    ops.push_back(format("hub.{} : (tensor<4x4x!x>)", unary));
  for (const DType type : {DType::I8, DType::I16})
    for (const auto& [from, to] : {std::pair{"1.0e-44", "3.0e38"}, {"3.0e38", "1.0e-44"}, {"1.0e6", "1.0e-6"}})
      for (const std::string& op : ops) {
        std::string program = format("!x = !quant.uniform<i{0}:f32, {1}>\n!y = !quant.uniform<i{0}:f32, {2}>\n{3}",
                                     8 * sizeOf(type), from, to, text);
        program.replace(program.find("OP"), 2, op);
        try {
          EXPECT_EQ(run(program, randomTensor(type, {4, 4}))[0].count(), 16);
        } catch (const Error& error) {
          EXPECT_THAT(error.what(), testing::HasSubstr("must be finite")) << program;
        }
      }
}

TEST_F(Quantization, RefusesScalesAlongTheInputChannels) {
  const std::string text = R"(
    !w = !quant.uniform<i8:f32:1, {0.5, 0.25}>
    func.func @main(%x: tensor<1x2x!a>, %w: tensor<3x2x!w>) -> tensor<1x3x!b> {
      %y = hub.dense %x, %w : (tensor<1x2x!a>, tensor<3x2x!w>) -> tensor<1x3x!b>
      return %y : tensor<1x3x!b>
    })";
  EXPECT_THAT([&] { run(text, {}); }, failsWith("along the output channels (axis 0), but run along axis 1"));
}

} // namespace
} // namespace tensmith::passes
