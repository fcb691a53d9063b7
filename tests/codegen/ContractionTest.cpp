// Matrix products and convolutions, at sizes below, at and above the edges of their tiles.
#include "codegen/Sweep.h"

namespace tensmith::codegen {
namespace {

using hub::Padding;
using hub::WindowOptions;

const WindowOptions kSame{.padding = Padding::Same};

TEST_P(Sweep, DenseAtEveryEdgeOfRowsAndColumns) {
  // Tiles have up to 14 rows and 8 vectors, and the depth is unrolled by up to 12.
  const auto dense = [&](int64_t rows, int64_t depth, int64_t columns) {
    expect(b.dense(input(F32, {rows, depth}), weights(F32, {columns, depth}), weights(F32, {columns})));
  };
  for (int64_t rows = 1; rows <= 15; ++rows) dense(rows, 3, pick({1, 2, 3, 4}) * lanes());
  for (int64_t vectors = 1; vectors <= 9; ++vectors)
    for (const int64_t off : {-1, 0, 1}) dense(vectors > 4 ? 1 : pick({5, 6, 7, 12, 13}), 2, vectors * lanes() + off);
  for (const int64_t depth : {1, 4, 11, 12, 13, 15, 16, 17}) dense(6, depth, 2 * lanes());
  check();
}

TEST_P(Sweep, DenseWithFewColumnsRunsAlongTheDepth) {
  for (const int64_t columns : {1, 2, 3})
    for (const int64_t off : {-1, 0, 1})
      expect(b.dense(input(F32, {pick({1, 7, 8, 9}), 8 * lanes() + off}), weights(F32, {columns, 8 * lanes() + off}),
                     weights(F32, {columns})));
  expect(b.dense(input(F32, {1, 70}), input(F32, {19, 70}), {}));
  EXPECT_TRUE(hasKernel(check(), "_dot"));
}

TEST_P(Sweep, DenseInSeveralCacheBlocks) {
  options.target.level1Bytes = 2048;
  options.target.level2Bytes = 8192;
  for (const int64_t rows : {47, 48, 49, 301}) expect(b.dense(input(F32, {rows, 33}), weights(F32, {70, 33}), {}));
  check();
}

TEST_P(Sweep, GroupsThatShareTheirWeightsKeepTheirOwnBiases) {
  const Value filter = b.broadcast(input(F32, {1, 1, 1, 2}), {6, 1, 1, 2});
  expect(b.conv(input(F32, {2, 3, 2, 4}), filter, weights(F32, {6}), kSame, 2));
  check();
}

TEST_P(Sweep, MatmulOfComputedMatrices) {
  for (const int64_t rows : {1, 5, 17})
    for (const int64_t columns : {2 * lanes() - 1, 4 * lanes(), 5 * lanes() + 1}) {
      expect(b.matmul(input(F32, {2, rows, 9}), input(F32, {2, 9, columns})));
      expect(b.matmul(input(F32, {rows, 9}), b.transpose(input(F32, {columns, 9}), {1, 0})));
    }
  expect(b.matmul(input(F32, {2, 1, 18, 5}), input(F32, {3, 5, 7})));
  expect(b.matmul(input(F32, {2, 3, 4, 5}), input(F32, {2, 1, 5, 7})));
  expect(b.matmul(b.transpose(input(F32, {5, 4}), {1, 0}), weights(F32, {3, 5, 9})));
  expect(b.matmul(input(F64, {7, 5}), input(F64, {5, 11})), 1e-12);
  expect(b.matmul(input(I32, {3, 5}), input(I32, {5, 11})));
  check();
}

TEST_P(Sweep, ConvolutionGeometry) {
  const auto conv = [&](ShapeRef image, ShapeRef filter, const WindowOptions& window, int64_t groups = 1) {
    expect(b.conv(input(F32, image), weights(F32, filter), weights(F32, filter.front()), window, groups));
  };
  for (const int64_t width : {1, 5, 6, 7, 13}) conv({1, 4, width, 3}, {2 * lanes(), 3, 3, 3}, kSame);
  conv({2, 9, 8, 5}, {7, 3, 2, 5}, {{2, 3}, {}, Padding::Same});
  conv({1, 11, 9, 4}, {9, 3, 3, 4}, {{1, 1}, {2, 3}, Padding::Explicit, {1, 0, 4, 2}});
  conv({1, 6, 9, 6}, {17, 1, 7, 6}, kSame);
  conv({1, 9, 6, 6}, {17, 7, 1, 6}, kSame);
  conv({1, 7, 7, 40}, {24, 1, 1, 40}, {{2, 2}});
  conv({1, 5, 6, 12}, {18, 3, 3, 4}, kSame, 3);
  conv({1, 5, 6, 1}, {1, 2, 2, 1}, kSame);
  conv({1, 8, 8, 32}, {1, 3, 3, 32}, kSame);
  conv({2, 19, 3}, {5, 4, 3}, {{2}, {}, Padding::Same});
  conv({1, 4, 5, 6, 2}, {9, 2, 3, 2, 2}, kSame);
  expect(b.conv(input(F32, {1, 6, 7, 3}), input(F32, {10, 3, 3, 3}), input(F32, {10}), kSame));
  check();
}

TEST_P(Sweep, WinogradAtEveryEdgeOfTilesAndBands) {
  options.target.level2Bytes = 128 * 1024;
  const auto conv = [&](ShapeRef image, int64_t outputs, const WindowOptions& window) {
    const Value sums =
        b.conv(input(F32, image), weights(F32, {outputs, 3, 3, image.back()}), weights(F32, outputs), window);
    expect(b.map(Fn::Add, {sums, input(F32, hub::shapeOf(sums))}), 2e-5);
  };
  for (const int64_t size : {11, 12, 13}) conv({1, size, 27 - size, 64 + size % 3}, 80 - size % 2, kSame);
  conv({1, 45, 38, 48}, 64, {});
  conv({3, 8, 8, 64}, 64, kSame);
  conv({1, 3, 31, 64}, 96, kSame);
  const Program program = check();
  EXPECT_NE(hasKernel(program, "winograd4"), options.target.keepsBytes());
  EXPECT_NE(hasKernel(program, "winograd2"), options.target.keepsBytes());
}

TEST_P(Sweep, IntegerWinogradIsExact) {
  const auto conv = [&](const Tensor& image, const Tensor& filter) {
    expect(b.conv(input(image), b.constant(filter), weights(I32, 32, {{-1e9, 1e9}}), kSame, 1, b.type(I32),
                  minimumOf(image.type())));
  };
  conv(random(I8, {1, 13, 14, 67}), random(I8, {32, 3, 3, 67}));
  conv(random(U8, {1, 9, 12, 64}), random(I16, {32, 3, 3, 64}, {{-255, 255}}));
  // Sums that reach the bound for tiles of 4, and that pass it.
  for (const int64_t channels : {114, 115})
    conv(random(I8, {1, 12, 12, channels}, {{127, 127}}), random(I8, {32, 3, 3, channels}, {{-128, -128}}));
  const Program program = check();
  if (options.target.keepsBytes()) {
    EXPECT_FALSE(hasKernel(program, "winograd"));
    return;
  }
  EXPECT_EQ(hasKernel(program, "winograd4in_i16"), options.target.dotProduct < DotProduct::UnsignedQuads);
  EXPECT_TRUE(hasKernel(program, "winograd2in_i16"));
}

TEST_P(Sweep, TransposedConvolution) {
  for (const auto& [kernel, stride, dilation] :
       {std::tuple{2, 2, 1}, {3, 2, 1}, {4, 2, 1}, {3, 1, 2}, {2, 3, 1}, {3, 2, 2}})
    for (const Padding padding : {Padding::Same, Padding::Explicit}) {
      const int64_t spare = padding == Padding::Same ? pick({1, stride}) : (kernel - 1) * dilation + 1;
      const Value size = b.indices({2 * stride + spare, 3 * stride + spare});
      const int64_t outputs = padding == Padding::Same ? 5 : 2 * lanes();
      const Value sums = b.make<hub::ConvTransposeOp>(
          b.type(F32), input(F32, {1, 3, 4, 3}), weights(F32, {outputs, kernel, kernel, 3}), size,
          weights(F32, outputs), ShapeRef{stride, stride}, ShapeRef{dilation, dilation}, padding, ShapeRef{}, 0);
      expect(b.map(Fn::Prelu, {sums, weights(F32, outputs)}));
    }
  check();
}

TEST_P(Sweep, IntegerProductsAreExact) {
  const auto dense = [&](DType type, DType weightType, DType sum, int64_t rows, int64_t depth, int64_t columns) {
    const int64_t zeroPoint = type == I16 ? 0 : pick({minimumOf(type), 3, maximumOf(type)});
    const Value matrix =
        weightType == I16 ? weights(I16, {columns, depth}, {{-255, 255}}) : weights(weightType, {columns, depth});
    expect(b.dense(input(type, {rows, depth}), matrix, weights(sum, columns, {{-1e6, 1e6}}), b.type(sum), zeroPoint));
  };
  for (const int64_t depth : {1, 2, 3, 4, 5, 7, 8, 9, 33})
    dense(I8, I8, I32, pick({1, 2, 7, 17}), depth, pick({1, 2, 3}) * lanes() + pick({-1, 0, 1}));
  dense(U8, I8, I32, 5, 19, 20);
  dense(U8, I16, I32, 18, 19, 20);
  dense(I16, I8, I64, 3, 40, 9);
  dense(I16, I8, I64, 2, 3000, 9);
  for (const int64_t depth : {6, 7})
    expect(b.matmul(input(I8, {2, 17, depth}), input(I16, {2, depth, 21}, {{-255, 255}}), b.type(I32), -7));
  expect(b.matmul(input(I16, {3, 9}), input(I16, {9, 5}), b.type(I64)));
  expect(b.conv(input(I8, {1, 6, 7, 3}), weights(I8, {17, 3, 3, 3}), weights(I32, 17, {{-99, 99}}), kSame, 1,
                b.type(I32), -128));
  expect(b.conv(input(U8, {1, 6, 7, 12}), weights(I8, {18, 2, 3, 6}), {}, {{2, 1}, {1, 2}, Padding::Same}, 2,
                b.type(I32), 9));
  expect(b.make<hub::ConvTransposeOp>(b.type(I32), input(I8, {1, 3, 4, 5}), weights(I8, {6, 3, 3, 5}),
                                      b.indices({6, 8}), Value(), ShapeRef{2, 2}, ShapeRef{}, Padding::Same, ShapeRef{},
                                      11));
  check();
}

TEST_P(Sweep, DepthwiseAtEveryEdgeOfPixelsAndChannels) {
  const auto depthwise = [&](int64_t width, int64_t channels, int64_t kernel, const WindowOptions& window) {
    expect(b.conv(input(F32, {1, 5, width, channels}), weights(F32, {channels, kernel, kernel, 1}),
                  weights(F32, channels), window, channels));
  };
  for (const int64_t width : {1, 2, 5, 6, 7, 8, 9, 17, 25}) depthwise(width, lanes(), 3, kSame);
  for (const int64_t vectors : {1, 2, 4})
    for (const int64_t off : {-1, 0, 1}) depthwise(4, vectors * lanes() + off, 3, {{2, 2}, {}, Padding::Same});
  depthwise(15, lanes(), 5, kSame);
  depthwise(9, lanes(), 7, {{2, 2}, {}, Padding::Same});
  depthwise(14, lanes(), 3, {{1, 1}, {2, 3}, Padding::Same});
  depthwise(30, 3, 3, {{1, 1}, {12, 12}, Padding::Same});
  depthwise(14, 5, 13, kSame);
  for (const int64_t multiplier : {int64_t{2}, lanes()})
    expect(b.conv(input(F32, {2, 4, 5, 3}), weights(F32, {3 * multiplier, 2, 2, 1}), {}, kSame, 3));
  expect(b.conv(input(F32, {1, 9, 6}), input(F32, {6, 3, 1}), input(F32, {6}), kSame, 6));
  check();
}

TEST_P(Sweep, IntegerDepthwiseIsExact) {
  for (const double bias : {1e3, 2e9})
    expect(b.conv(input(I8, {1, 4, 9, 19}), weights(I8, {19, 3, 3, 1}), weights(I32, 19, {{-bias, bias}}), kSame, 19,
                  b.type(I32), -128));
  expect(b.conv(input(I16, {1, 4, 5, 9}), weights(I8, {9, 3, 3, 1}), weights(I64, 9, {{-1e12, 1e12}}), kSame, 9,
                b.type(I64)));
  check();
}

TEST_P(Sweep, Pooling) {
  for (const Reduce kind : {Reduce::Max, Reduce::Mean}) {
    expect(b.pool(kind, input(F32, {2, 7, 19, lanes() + 1}), {3, 3}, {{2, 2}, {}, Padding::Same}));
    expect(b.pool(kind, input(F32, {1, 6, 8, 3}), {2, 2}, {{2, 2}}));
    expect(b.pool(kind, input(F32, {1, 5, 20, 4}), {2, 15}, kSame));
    expect(b.pool(kind, input(F32, {1, 5, 4, 40}), {5, 4}, {}));
  }
  expect(b.pool(Reduce::Max, input(I8, {1, 7, 9, 70}), {3, 3}, kSame));
  expect(b.pool(Reduce::Sum, input(U8, {1, 7, 9, 11}), {3, 2}, kSame, b.type(I32)));
  check();
}

} // namespace
} // namespace tensmith::codegen
