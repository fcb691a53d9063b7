// State, shapes, clusters and cached starts, through the library.
#include "driver/run/Model.h"

#include "driver/inspect/Comparison.h"
#include "support/Error.h"
#include "support/TemporaryFolder.h"

#include <gmock/gmock.h>

namespace tensmith::driver {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string pathOf(const std::string& model) { return TENSMITH_TEST_MODELS "/" + model + ".mlir"; }
Tensor vectorOf(llvm::ArrayRef<float> values) { return Tensor::of<float>({std::ssize(values)}, values); }
std::vector<float> first(const Tensors& outputs) { return outputs[0].values<float>().vec(); }
Tensor tag() { return {DType::String, {}}; }

/// Rows of which the first `count` are ones and the others minus ones.
Tensor positiveRows(int64_t count) {
  Tensor rows(DType::F32, {4, 3});
  for (auto [index, value] : llvm::enumerate(rows.values<float>())) value = std::cmp_less(index / 3, count) ? 1 : -1;
  return rows;
}

class WithCache : public testing::Test {
protected:
  WithCache() { setenv("TENSMITH_CACHE_DIR", folder_.path().c_str(), /*overwrite=*/1); }

private:
  TemporaryFolder folder_;
};

class BothEngines : public WithCache, public testing::WithParamInterface<Engine> {
protected:
  static Model open(const std::string& name) { return Model(pathOf(name), {.engine = GetParam(), .guarded = true}); }
};

INSTANTIATE_TEST_SUITE_P(, BothEngines, testing::Values(Engine::Jit, Engine::Reference));

TEST_P(BothEngines, SignaturesShareStateUntilItIsReset) {
  Model model = open("counter");
  Function add(model), peek(model, {"peek"});
  EXPECT_THAT(first(add({vectorOf({1, 2})})), ElementsAre(11, 22));
  EXPECT_THAT(first(add({vectorOf({1, 2})})), ElementsAre(12, 24));
  EXPECT_THAT(first(peek({tag()})), ElementsAre(12, 24));
  model.resetState();
  EXPECT_THAT(first(peek({tag()})), ElementsAre(10, 20));
}

TEST_P(BothEngines, LaterRunsLeaveEarlierOutputsAlone) {
  Model model = open("counter");
  Function add(model), peek(model, {"peek"});
  const Tensors added = add({vectorOf({1, 2})});
  const Tensors seen = peek({tag()});
  add({vectorOf({5, 5})});
  EXPECT_THAT(first(added), ElementsAre(11, 22));
  EXPECT_THAT(first(seen), ElementsAre(11, 22));
}

TEST_P(BothEngines, ACallGoesOnFromThePresentState) {
  Model model = open("counter");
  Function add(model);
  Call call(add, {vectorOf({1, 2})});
  call.run(5);
  EXPECT_THAT(first(call.outputs()), ElementsAre(15, 30));
  model.resetState();
  call.run(2);
  EXPECT_THAT(first(call.outputs()), ElementsAre(12, 24));
}

TEST_P(BothEngines, StateMayChangeItsShape) {
  Model model = open("counter");
  Function append(model, {"append"});
  Call call(append, {vectorOf({7})});
  call.run(3);
  EXPECT_THAT(first(call.outputs()), ElementsAre(-1, 7, 7, 7));
  model.resetState();
  EXPECT_THAT(first(append({vectorOf({8})})), ElementsAre(-1, 8));
}

TEST_P(BothEngines, AValueThatDecidesAShapeSelectsTheCode) {
  Model model = open("indexing");
  Function sumRows(model, {"reshape"});
  const Tensor x = vectorOf({1, 2, 3, 4, 5, 6});
  EXPECT_THAT(first(sumRows({x, Tensor::of<int32_t>({2}, {2, 3})})), ElementsAre(6, 15));
  EXPECT_THAT(first(sumRows({x, Tensor::of<int32_t>({2}, {3, 2})})), ElementsAre(3, 7, 11));
  EXPECT_THAT([&] { sumRows({x, Tensor::of<int32_t>({2}, {4, 2})}); }, ThrowsMessage<Error>(HasSubstr("node 'fold'")));
  EXPECT_THAT(first(sumRows({x, Tensor::of<int32_t>({2}, {2, 3})})), ElementsAre(6, 15));
}

TEST_P(BothEngines, ShapesMayDependOnData) {
  Model model = open("positives");
  Function project(model);
  EXPECT_THAT(first(project({positiveRows(2)})), ElementsAre(6, -0.5, 6, -0.5));
  EXPECT_THAT(first(project({positiveRows(1)})), ElementsAre(6, -0.5));
  EXPECT_EQ(project({positiveRows(0)})[0].describe(), "float32 0x2");
}

using Jit = WithCache;

TEST_F(Jit, CompilesOncePerShapeAndKeepsTheRecentOnes) {
  Model model(pathOf("affine"), {.cache = false});
  Function affine(model);
  const auto compilationsAfter = [&](int64_t rows) {
    EXPECT_THAT(affine({Tensor(DType::F32, {rows, 3})})[0].shape(), ElementsAre(rows, 2));
    return model.compiler().activity().compiled;
  };
  const int64_t kept = Variants::kCapacity;
  for (int64_t rows = 1; rows <= kept; ++rows) EXPECT_EQ(compilationsAfter(rows), rows);
  EXPECT_EQ(compilationsAfter(1), kept);
  EXPECT_EQ(compilationsAfter(kept + 1), kept + 1);
  EXPECT_EQ(compilationsAfter(1), kept + 1);
  EXPECT_EQ(compilationsAfter(2), kept + 2);
}

TEST_F(Jit, TheStartOfASliceSelectsCodeOnlyWhereItDecidesTheSize) {
  Model model(pathOf("window"), {.cache = false});
  Function window(model);
  const Tensor x = Tensor::of<float>({3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  const auto at = [&](int32_t row, int32_t column) {
    return first(window({x, Tensor::of<int32_t>({2}, {row, column})}));
  };
  EXPECT_THAT(at(0, 1), ElementsAre(2, 3));
  EXPECT_THAT(at(2, 1), ElementsAre(8, 9));
  EXPECT_EQ(model.compiler().activity().compiled, 1);
  EXPECT_THAT(at(2, 0), ElementsAre(7, 8, 9));
  EXPECT_THAT(at(1, 0), ElementsAre(4, 5, 6));
  EXPECT_EQ(model.compiler().activity().compiled, 2);
  EXPECT_THROW(at(3, 0), Error);
  EXPECT_THROW(at(0, 4), Error);
}

TEST_F(Jit, ACachedStartDoesNotParseTheModel) {
  for (const bool cached : {false, true}) {
    Model model(pathOf("counter"));
    EXPECT_THAT(first(Function(model)({vectorOf({1, 2})})), ElementsAre(11, 22));
    const Activity activity = model.compiler().activity();
    EXPECT_EQ(activity.imported, !cached);
    EXPECT_EQ(activity.compiled, cached ? 0 : 1);
    // Code that is compiled later sees the state that the cached code left.
    EXPECT_THAT(first(Function(model, {"peek"})({tag()})), ElementsAre(11, 22));
  }
}

TEST_F(Jit, CachesClustersAndDeferredClusters) {
  for (const bool cached : {false, true}) {
    Model model(pathOf("positives"));
    Function project(model);
    for (const int64_t rows : {1, 3, 1}) EXPECT_EQ(first(project({positiveRows(rows)})).size(), 2 * rows);
    EXPECT_EQ(model.compiler().activity().compiled, cached ? 0 : 3);
    EXPECT_EQ(model.compiler().activity().loaded, cached ? 3 : 0);
  }
}

TEST_F(Jit, ProgramsWithTheSameWeightsShareThem) {
  Model model(pathOf("loop"));
  Compiler& compiler = model.compiler();
  const mlir::func::FuncOp entry = passes::entryOf(compiler.source().module()->get());
  const Compiled compiled = compiler.compile(Digest::of(1), entry, {}, "");
  const Compiled loaded = compiler.load(Digest::of(1));
  EXPECT_GT(compiled.executable->weightBytes(), 0);
  EXPECT_EQ(loaded.executable->weights().data(), compiled.executable->weights().data());
}

TEST(Difference, MeasuresFloatsAgainstTheLargestValue) {
  const float infinity = std::numeric_limits<float>::infinity();
  const Difference near = differenceOf(vectorOf({8, 0.25, NAN, infinity}), {}, vectorOf({8, 0, NAN, infinity}), {});
  EXPECT_EQ(near.error, 0.25);
  EXPECT_EQ(near.differing, 1);
  EXPECT_TRUE(near.within(1.0 / 32));
  EXPECT_FALSE(near.within(1.0 / 33));
  EXPECT_FALSE(differenceOf(vectorOf({NAN}), {}, vectorOf({1}), {}).within(1e6));
  EXPECT_FALSE(differenceOf(vectorOf({1}), {}, vectorOf({1, 1}), {}).within(1e6));
}

TEST(Difference, HoldsIntegersToEqualityUnlessTheirScalesDiffer) {
  const int64_t large = int64_t{1} << 60;
  EXPECT_FALSE(differenceOf(Tensor::of<int64_t>({}, {large}), {}, Tensor::of<int64_t>({}, {large + 1}), {}).within(1));
  EXPECT_EQ(differenceOf(Tensor::of<int8_t>({1}, {4}), Quantization{0.5, -2}, vectorOf({3}), {}).error, 0);
}

} // namespace
} // namespace tensmith::driver
