// What lies between kernels: fusion, the sharing of memory, control flow, state and threads.
#include "codegen/Sweep.h"

namespace tensmith::codegen {
namespace {

using Values = llvm::SmallVector<Value>;

const hub::WindowOptions kSame{.padding = hub::Padding::Same};

TEST_P(Sweep, EpiloguesAndViewsCostNoKernel) {
  const Value x = input(F32, {1, 6, 6, 8});
  const auto branch = [&] {
    const Value sums = b.conv(x, weights(F32, {8, 1, 1, 8}), weights(F32, 8), {});
    return b.map(Fn::Add, {b.map(Fn::Mul, {sums, b.map(Fn::Logistic, sums)}), x});
  };
  expect(b.reshape(b.concat({branch(), branch()}, 3), {36, 16}));
  const Program program = check();
  EXPECT_EQ(program.kernels.size(), 2);
  EXPECT_EQ(program.arenaBytes, 0);
}

TEST_P(Sweep, AChainOfLayersNeedsRoomForTwo) {
  Value x = input(F32, {4, 64});
  for (int layer = 0; layer < 6; ++layer) x = b.dense(x, weights(F32, {64, 64}), {});
  expect(x);
  EXPECT_EQ(check().arenaBytes, 2 * 4 * 64 * 4);
}

TEST_P(Sweep, KernelsThatDifferInConstantsShareTheirCode) {
  for (int layer = 0; layer < 5; ++layer) {
    const Value sums = b.dense(input(I8, {6, 16}), weights(I8, {16, 16}), {}, b.type(I32), layer + 1);
    expect(b.map(Fn::Clamp, {sums, b.integer(-900 - layer), b.integer(7000 + layer)}));
  }
  EXPECT_EQ(llvm::StringRef(check().object).count("_gemm_"), 1) << "the object has a symbol for each kernel";
}

TEST_P(Sweep, LargeImagesGoThroughInBands) {
  options.target.level2Bytes = 8 * 1024;
  const auto block = [&](ShapeRef shape, int64_t kernel, int64_t stride) {
    const Value x = input(F32, shape);
    const Value wide = b.map(Fn::Abs, b.conv(x, weights(F32, {16, 3, 3, 2}), weights(F32, 16), kSame));
    const Value mixed =
        b.conv(wide, weights(F32, {16, kernel, kernel, 1}), {}, {{stride, stride}, {}, hub::Padding::Same}, 16);
    const Value narrow = b.conv(b.pool(Reduce::Max, mixed, {2, 2}, kSame), weights(F32, {2, 1, 1, 16}), {}, {});
    expect(b.map(Fn::Add, {narrow, stride == 1 ? x : input(F32, {1, hub::shapeOf(narrow)[1], 1, 2})}));
  };
  block({1, 61, 16, 2}, 5, 1);
  block({2, 47, 33, 2}, 3, 2);
  EXPECT_LT(check().arenaBytes, 61 * 16 * 16 * 4) << "no wide image is ever whole";
}

TEST_P(Sweep, AValueThatIsWidenedTwiceIsStoredNarrow) {
  const Value bytes = b.cast(b.dense(input(I16, {8, 16}), weights(I8, {64, 16}), {}, b.type(I32)), I8);
  const Value wide = b.cast(bytes, I32);
  expect(b.map(Fn::Add, {wide, b.dense(input(I16, {8, 16}), weights(I8, {64, 16}), {}, b.type(I32))}));
  expect(b.map(Fn::Neg, wide));
  EXPECT_EQ(check().arenaBytes, 8 * 64);
}

TEST_P(Sweep, ALargeBatchIsABoundedNumberOfSteps) {
  options.target.level2Bytes = 1024;
  const Value wide = b.conv(input(F32, {1001, 2, 16, 1}), weights(F32, {8, 1, 1, 1}), {}, {});
  expect(b.pool(Reduce::Max, wide, {2, 1}, {}));
  const Program program = check();
  EXPECT_LE(program.kernels.size(), 2 * 64);
  EXPECT_LT(program.arenaBytes, 1001 * 2 * 16 * 8 * 4 / 32);
}

TEST_P(Sweep, LoopsCarrySwapAndUpdateValues) {
  const Value matrix = weights(F32, {5, 5});
  const Value outer = b.reshape(b.transpose(input(F32, {2, 5}), {1, 0}), {10});
  const Value shared = b.map(Fn::Abs, input(F32, {1, 5}));
  for (const int64_t steps : {0, 1, 4}) {
    const Values initial{b.integer(0), shared, shared, b.broadcast(b.real(0), {4, 5}), input(F32, 10)};
    auto loop = hub::WhileOp::create(b.ir, b.location, mlir::ValueRange(initial).getTypes(), initial);
    const Value limit = input(Tensor::ofIntegers(I32, {}, steps));
    fill(loop.getCondition(), initial, [&](mlir::ValueRange v) { return Values{b.map(Fn::Less, {v[0], limit})}; });
    fill(loop.getBody(), initial, [&](mlir::ValueRange v) {
      const Value next = b.map(Fn::Tanh, b.dense(b.map(Fn::Add, {v[1], v[2]}), matrix, {}));
      const Value start = b.map(Fn::Mul, {v[0], b.constant(Tensor::of<int32_t>(2, {1, 0}))});
      const Value shifted = b.concat({b.sliceAxis(v[4], 0, 5, 10), b.reshape(next, {5})}, 0);
      return Values{b.map(Fn::Add, {v[0], b.integer(1)}), v[2], next,
                    b.make<hub::UpdateSliceOp>(b.type(F32), v[3], v[1], start), b.map(Fn::Add, {shifted, outer})};
    });
    for (const Value result : loop.getResults()) expect(result);
  }
  expect(b.map(Fn::Neg, outer));
  check();
}

TEST_P(Sweep, BranchesRunOneSide) {
  const Value x = b.map(Fn::Exp, input(F32, 9));
  for (const bool taken : {false, true}) {
    auto choice = hub::IfOp::create(b.ir, b.location, {x.getType(), x.getType()}, input(Tensor::of<bool>({}, taken)));
    fill(choice.getThenBranch(), {}, [&](mlir::ValueRange) { return Values{x, b.map(Fn::Neg, x)}; });
    fill(choice.getElseBranch(), {}, [&](mlir::ValueRange) { return Values(2, b.map(Fn::Square, x)); });
    expect(b.concat(choice.getResults(), 0));
  }
  check();
}

TEST_P(Sweep, StateIsReadBeforeItIsReplaced) {
  const Value first = input(F32, 40), second = input(F32, 40), window = input(F32, {6, 8}), cache = input(F32, {50, 8});
  const Value row = b.map(Fn::Neg, input(F32, {1, 8}));
  carry(first);
  expect(b.map(Fn::Abs, second));
  carry(second);
  expect(first);
  carry(window);
  expect(b.concat({row, b.sliceAxis(window, 0, 0, 5)}, 0));
  carry(cache);
  expect(b.make<hub::UpdateSliceOp>(b.type(F32), cache, row, input(I32, 2, {{0, 49}})));
  expect(b.slice(first, {39}, {-41}, {-1}));
  EXPECT_LT(check().arenaBytes, 50 * 8 * 4) << "the cache is updated in place";
}

TEST_P(Sweep, AShortLastBandSumsInTheSameOrder) {
  if (GetParam() != llvm::StringRef("host")) return;
  // One thread leaves a last band of four tiles, and three threads one of twelve.
  options.target.level2Bytes = 1024 * 1024;
  expect(b.conv(input(F32, {1, 76, 16, 256}), weights(F32, {lanes(), 3, 3, 256}), {}, kSame), 2e-5);
  EXPECT_TRUE(hasKernel(check(), "winograd4"));
  const Tensor single = results[0];
  options.threads = 3;
  check();
  EXPECT_TRUE(results[0].identicalTo(single));
}

TEST_P(Sweep, EachOptimizationCanBeSwitchedOffAndThreadsChangeNothing) {
  if (GetParam() != llvm::StringRef("host")) return;
  const auto relu = [&](Value x) { return b.map(Fn::Clamp, {x, b.real(0), b.real(6)}); };
  const auto conv = [&](Value x, int64_t outputs, int64_t kernel, int64_t groups = 1) {
    const int64_t depth = hub::shapeOf(x).back() / groups;
    return b.conv(x, weights(F32, {outputs, kernel, kernel, depth}, {{-0.2, 0.2}}), weights(F32, outputs), kSame,
                  groups);
  };
  options.target.level2Bytes = 128 * 1024;
  const Value stem = relu(conv(input(F32, {1, 45, 30, 32}), 32, 3));
  const Value wide = relu(conv(relu(conv(stem, 96, 1)), 96, 3, 96));
  const Value gate = b.map(Fn::Logistic, conv(b.reduce(Reduce::Mean, wide, {1, 2}, true), 96, 1));
  const Value block = b.map(Fn::Add, {conv(b.map(Fn::Mul, {wide, gate}), 32, 1), stem});
  expect(b.make<hub::SoftmaxOp>(b.type(F32), conv(relu(conv(relu(conv(block, 96, 1)), 96, 5, 96)), 24, 1),
                                llvm::APFloat(1.0F), false),
         1e-4);
  check();
  const std::vector<Tensor> single = results;
  options.threads = 3;
  check();
  EXPECT_TRUE(results[0].identicalTo(single[0]));
  for (const llvm::StringRef name : optimizationNames()) {
    SCOPED_TRACE(name.str());
    options.disabled = {name.str()};
    check();
  }
}

} // namespace
} // namespace tensmith::codegen
