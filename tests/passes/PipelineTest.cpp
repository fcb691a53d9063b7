// Selection, state, specialisation and clusters, by what the interpreter then computes.
#include "passes/Pipeline.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Programs.h"
#include "dialects/hub/Signature.h"
#include "passes/Groups.h"
#include "passes/Rewrite.h"
#include "reference/Interpreter.h"

namespace tensmith::passes {
namespace {

using mlir::func::FuncOp;
using testing::ElementsAre;

Tensor scalar(int32_t value) { return Tensor::of<int32_t>({}, value); }

class Pipeline : public ProgramTest {
protected:
  /// Runs a signature as the driver does, and updates the state.
  static reference::Tensors run(mlir::ModuleOp model, llvm::StringRef signature, reference::Tensors arguments,
                                std::vector<Variable>& state) {
    const auto inputs =
        llvm::map_to_vector(arguments, [](const Tensor& tensor) { return Input{Shape(tensor.shape())}; });
    const Specialization specialized = specialize(*select(model, signature), inputs, state);
    lowerForExecution(*specialized.module, {.verify = true});
    for (const size_t index : specialized.state) arguments.push_back(state[index].value);
    reference::Tensors results = reference::run(entryOf(*specialized.module), arguments);
    for (const size_t index : llvm::reverse(specialized.state)) {
      state[index].value = results.back();
      results.pop_back();
    }
    return results;
  }
};

TEST_F(Pipeline, SignaturesShareTheStateThatTheInitialiserLeaves) {
  const OwnedModule model = parse(R"(
    module attributes {hub.initializer = @init} {
      hub.variable @total : tensor<i32>
      hub.variable @step : tensor<i32>
      hub.variable @level : tensor<2x!quant.uniform<i8:f32, 0.5:-3>>
      func.func private @init() {
        %five = hub.constant dense<5> : tensor<i32> -> tensor<i32>
        hub.assign @step = %five : tensor<i32>
        hub.assign @total = %five : tensor<i32>
        return
      }
      func.func @advance() {
        %total = hub.read @total : tensor<i32>
        %step = hub.read @step : tensor<i32>
        %next = hub.map Add %total, %step : (tensor<i32>, tensor<i32>) -> tensor<i32>
        hub.assign @total = %next : tensor<i32>
        return
      }
      func.func @get() -> tensor<i32> {
        %total = hub.read @total : tensor<i32>
        return %total : tensor<i32>
      }
    })");
  std::vector<Variable> state = initialState(*model);
  EXPECT_TRUE(state[0].changes);
  EXPECT_FALSE(state[1].changes);
  EXPECT_THAT(state[2].value.toIntegers(), ElementsAre(-3, -3));
  EXPECT_EQ(run(*model, "get", {}, state)[0].integerAt(0), 5);
  run(*model, "advance", {}, state);
  run(*model, "advance", {}, state);
  EXPECT_EQ(run(*model, "get", {}, state)[0].integerAt(0), 15);
}

TEST_F(Pipeline, LoopsBranchesAndConditionsMayAssign) {
  // The condition counts its own evaluations, and the body adds up the odd counts.
  const OwnedModule model = parse(R"(
    hub.variable @tests : tensor<i32>
    hub.variable @sum : tensor<i32>
    func.func @main(%limit: tensor<i32>) {
      %one = hub.constant dense<1> : tensor<i32> -> tensor<i32>
      hub.while() : () -> () {
        %old = hub.read @tests : tensor<i32>
        %new = hub.map Add %old, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
        hub.assign @tests = %new : tensor<i32>
        %more = hub.map Less %old, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
        hub.yield %more : tensor<i1>
      }, {
        %count = hub.read @tests : tensor<i32>
        %bit = hub.map And %count, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
        %odd = hub.map Cast %bit : (tensor<i32>) -> tensor<i1>
        hub.if(%odd) : (tensor<i1>) -> () {
          %sum = hub.read @sum : tensor<i32>
          %next = hub.map Add %sum, %count : (tensor<i32>, tensor<i32>) -> tensor<i32>
          hub.assign @sum = %next : tensor<i32>
          hub.yield
        }, {
          hub.yield
        }
        hub.yield
      }
      return
    })");
  std::vector<Variable> state = initialState(*model);
  run(*model, "", {scalar(6)}, state);
  EXPECT_EQ(state[0].value.integerAt(0), 7);
  EXPECT_EQ(state[1].value.integerAt(0), 1 + 3 + 5);
  run(*model, "", {scalar(0)}, state);
  EXPECT_EQ(state[0].value.integerAt(0), 8);
  EXPECT_EQ(state[1].value.integerAt(0), 9);
}

TEST_F(Pipeline, StateThatGrowsSharesNoBuffer) {
  const OwnedModule model = parse(R"(
    hub.variable @history : tensor<?xi32>
    func.func @main(%x: tensor<1xi32>) {
      %old = hub.read @history : tensor<?xi32>
      %new = hub.concat %old, %x {axis = 0} : (tensor<?xi32>, tensor<1xi32>) -> tensor<?xi32>
      hub.assign @history = %new : tensor<?xi32>
      return
    })");
  std::vector<Variable> state = initialState(*model);
  for (const int32_t item : {4, 7}) run(*model, "", {scalar(item).reshaped(1)}, state);
  EXPECT_THAT(state[0].value.toIntegers(), ElementsAre(4, 7));
  const Specialization specialized = specialize(*select(*model), Input{{1}}, state);
  lowerForExecution(*specialized.module, {});
  EXPECT_FALSE(entryOf(*specialized.module).getArgAttr(1, hub::kCarriedAttribute));
}

TEST_F(Pipeline, OnlyInputsThatSpellOutSizesDecideShapes) {
  const OwnedModule model = parse(R"(
    func.func @main(%x: tensor<12xf32>, %rows: tensor<1xi32>, %at: tensor<1xi32>, %tokens: tensor<8xi32>)
        -> (tensor<?x?xf32>, tensor<1xf32>, tensor<?xf32>) {
      %rest = hub.constant dense<-1> : tensor<1xi32> -> tensor<1xi32>
      %one = hub.constant dense<1> : tensor<1xi32> -> tensor<1xi32>
      %shape = hub.concat %rows, %rest {axis = 0} : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
      %table = hub.reshape %x, %shape : (tensor<12xf32>, tensor<2xi32>) -> tensor<?x?xf32>
      %item = hub.dynamic_slice %x, %at, %one : (tensor<12xf32>, tensor<1xi32>, tensor<1xi32>) -> tensor<1xf32>
      %count = hub.reduce Sum %tokens {axes = array<i64: 0>, keep_dims} : (tensor<8xi32>) -> tensor<1xi32>
      %run = hub.dynamic_slice %x, %one, %count : (tensor<12xf32>, tensor<1xi32>, tensor<1xi32>) -> tensor<?xf32>
      return %table, %item, %run : tensor<?x?xf32>, tensor<1xf32>, tensor<?xf32>
    })");
  EXPECT_THAT(shapeDecidingInputs(entryOf(*model)), ElementsAre(1));
  const auto withRows = [&](int32_t rows) {
    return specialize(*model, {{{12}}, {{1}, scalar(rows).reshaped(1)}, {{1}}, {{8}}}).module;
  };
  EXPECT_EQ(toString(hub::shapeOf(entryOf(*withRows(3)).front().back().getOperand(0))), "3x4");
  EXPECT_THAT([&] { withRows(5); }, failsWith("cannot reshape 12 (12 elements) to 5x-1"));
}

TEST_F(Pipeline, ListsEveryUnsupportedOpThatTheOutputsNeed) {
  const OwnedModule model = parse(R"(
    func.func @main(%x: tensor<f32>) -> tensor<f32> {
      %early = hub.label %x {label = "early"} : (tensor<f32>) -> tensor<f32>
      %a = hub.opaque %early {source_op = "Jpeg"} : (tensor<f32>) -> tensor<f32> loc("a")
      %b = hub.opaque %a {source_op = "Area", reason = "it has 9 axes"} : (tensor<f32>) -> tensor<f32> loc("b")
      %unread = hub.opaque %b {source_op = "Jpeg"} : (tensor<f32>) -> tensor<f32> loc("c")
      return %b : tensor<f32>
    })");
  EXPECT_THAT([&] { requireSupported(*select(*model)); },
              failsWith("3 ops are not supported: Area ('b': it has 9 axes), Jpeg ('a', 'c')"));
  EXPECT_THAT(labelsOf(entryOf(*model)), ElementsAre("early"));
  EXPECT_THAT(unsupportedOps(*select(*model, "", {"early"})), testing::IsEmpty());
}

TEST_F(Pipeline, RefusesCallsThatDoubleWithoutCopyingThem) {
  std::string text = "func.func @main() { call @f0() : () -> ()\n return }\nfunc.func private @f40() { return }\n";
  for (int i = 0; i < 40; ++i)
    text +=
        format("func.func private @f{0}() {{ call @f{1}() : () -> ()\n call @f{1}() : () -> ()\n return }\n", i, i + 1);
  EXPECT_THAT([&] { select(*parse(text)); }, failsWith("is past the limit of 2097152 ops"));
}

TEST_F(Pipeline, KeepsTheModelsWeightsAndOnlyTheLastFormMadeOfThem) {
  const OwnedModule model = parse(R"(
    func.func @main(%x: tensor<1x64xf32>, %halves: tensor<64x32xf16>) -> tensor<1x32xf32> {
      %w = hub.map Cast %halves : (tensor<64x32xf16>) -> tensor<64x32xf32>
      %y = hub.matmul %x, %w : (tensor<1x64xf32>, tensor<64x32xf32>) -> tensor<1x32xf32>
      return %y : tensor<1x32xf32>
    })");
  FuncOp entry = entryOf(*model);
  const Tensor halves = randomTensor(DType::F16, {64, 32});
  const mlir::Value weights = hub::Builder(&entry.front().front()).constant(halves);
  entry.getArgument(1).replaceAllUsesWith(weights);
  const OwnedModule module = select(*model);
  lowerForExecution(*module, {});
  EXPECT_EQ(context.getLoadedDialect<hub::HubDialect>()->blobs.size(), 2U);
  EXPECT_TRUE(hub::constantOf(weights).identicalTo(halves));
  const std::vector<Tensor> inputs = randomArguments(entry);
  EXPECT_TRUE(reference::run(entryOf(*module), inputs)[0].identicalTo(reference::run(entry, inputs)[0]));
}

/// Random graphs of two kinds of op: Add counts as compilable, and Sub does not.
class Clusters : public ProgramTest {
protected:
  OwnedModule generate() {
    std::string text = "func.func @main(%v0: !t, %v1: !t) -> (!t, !t) {\n";
    for (unsigned i = 2; i < 24; ++i) {
      const unsigned first = random() % i;
      const unsigned second = random() % i;
      text += format("%v{} = hub.map {} %v{}, %v{} : (!t, !t) -> !t\n", i, random() % 3 == 0 ? "Sub" : "Add", first,
                     second);
    }
    return parse("!t = tensor<2xi32>\n" + text + "return %v23, %v17 : !t, !t }");
  }

  static bool isAdd(mlir::Operation* op) { return mlir::cast<hub::MapOp>(op).getFn() == hub::Fn::Add; }
};

TEST_F(Clusters, KeepTheResults) {
  for (int graph = 0; graph < 100; ++graph) {
    const OwnedModule module = generate();
    const std::vector<Tensor> inputs = randomArguments(entryOf(*module));
    const reference::Tensors wanted = reference::run(entryOf(*module), inputs);
    splitIntoClusters(*module, isAdd);
    ASSERT_TRUE(mlir::succeeded(mlir::verify(*module)));
    for (hub::MapOp op : opsIn<hub::MapOp>(*module))
      EXPECT_EQ(op->getParentOp()->hasAttr(kCompiledAttribute), isAdd(op));
    for (auto [found, expected] : llvm::zip(reference::run(entryOf(*module), inputs), wanted))
      EXPECT_TRUE(found.identicalTo(expected));
  }
}

TEST_F(Clusters, ADeferredOneIsWhollyCompilableOnceItsShapesAreKnown) {
  // The count of the mask decides how many rows the dense layer has.
  const OwnedModule module = parse(R"(
    func.func @main(%mask: tensor<?xi32>, %x: tensor<8x2xf32>, %w: tensor<3x2xf32>) -> tensor<?x3xf32> {
      %zeros = hub.constant dense<0> : tensor<2xi32> -> tensor<2xi32>
      %two = hub.constant dense<2> : tensor<1xi32> -> tensor<1xi32>
      %count = hub.reduce Sum %mask {axes = array<i64: 0>, keep_dims} : (tensor<?xi32>) -> tensor<1xi32>
      %size = hub.concat %count, %two {axis = 0} : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
      %rows = hub.dynamic_slice %x, %zeros, %size : (tensor<8x2xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<?x2xf32>
      %y = hub.dense %rows, %w : (tensor<?x2xf32>, tensor<3x2xf32>) -> tensor<?x3xf32>
      return %y : tensor<?x3xf32>
    })");
  const reference::Tensors inputs{Tensor::of<int32_t>(4, {1, 0, 1, 1}), randomTensor(DType::F32, {8, 2}),
                                  randomTensor(DType::F32, {3, 2})};
  const Tensor wanted = reference::run(entryOf(*module), inputs)[0];
  splitIntoClusters(*module, hasStaticShapes);
  int compiled = 0;
  const auto call = [&](FuncOp callee, llvm::ArrayRef<Tensor> arguments) -> std::optional<reference::Tensors> {
    if (!callee->hasAttr(kDeferredAttribute)) return std::nullopt;
    const OwnedModule part = extract(callee);
    auto known = llvm::map_to_vector(arguments, [](const Tensor& tensor) { return Input{Shape(tensor.shape())}; });
    for (const unsigned index : shapeDecidingInputs(entryOf(*part))) known[index].value = arguments[index];
    const OwnedModule exact = specialize(*part, known).module;
    splitIntoClusters(*exact, hasStaticShapes, false);
    compiled += entryOf(*exact)->hasAttr(kCompiledAttribute) ? 1 : 0;
    return reference::run(entryOf(*exact), arguments);
  };
  EXPECT_TRUE(reference::run(entryOf(*module), inputs, {.call = call})[0].identicalTo(wanted));
  EXPECT_EQ(compiled, 1);
}

TEST_F(Clusters, CannotBeMergedWithoutACycle) {
  for (int graph = 0; graph < 100; ++graph) {
    const OwnedModule module = generate();
    const std::vector<Group> groups = groupOps(entryOf(*module).front(), 2, isAdd);
    // Each group feeds the next, which is of the other kind, so a path leads through every group between two others.
    for (size_t i = 1; i < groups.size(); ++i) {
      EXPECT_NE(groups[i].kind, groups[i - 1].kind);
      const auto feedsNext = [&](mlir::Operation* op) {
        return llvm::any_of(op->getUsers(),
                            [&](mlir::Operation* user) { return llvm::is_contained(groups[i].ops, user); });
      };
      EXPECT_TRUE(i == 1 || llvm::any_of(groups[i - 1].ops, feedsNext));
    }
  }
}

} // namespace
} // namespace tensmith::passes
