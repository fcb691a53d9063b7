// The graph optimisations must not change what a program computes. The interpreter runs it with and without them.
#include "dialects/hub/Builder.h"
#include "dialects/hub/Programs.h"
#include "passes/Pipeline.h"
#include "reference/Interpreter.h"

#include <fstream>

namespace tensmith::passes {
namespace {

using hub::Fn;
using mlir::Value;

class Equivalence : public ProgramTest {
protected:
  static OwnedModule lowered(mlir::ModuleOp model, llvm::StringRef signature, std::set<std::string> disabled) {
    OwnedModule module = select(model, signature);
    lowerForExecution(*module, {.disabled = std::move(disabled), .verify = true});
    return module;
  }

  static std::set<std::string> allBut(llvm::StringRef kept) {
    std::set<std::string> names;
    for (const llvm::StringRef name : optimizationNames())
      if (name != kept) names.insert(name.str());
    return names;
  }

  /// Floats agree to a few roundings of the largest value, and all else exactly.
  static void expectSame(const Tensor& found, const Tensor& wanted) {
    ASSERT_EQ(found.describe(), wanted.describe());
    double largest = 1;
    for (const double value : realsOf(wanted)) largest = std::max(largest, std::abs(value));
    const double tolerance = isFloat(wanted.type()) ? 4e-6 * largest : 0;
    ASSERT_THAT(realsOf(found), testing::Pointwise(testing::DoubleNear(tolerance), realsOf(wanted)));
  }

  /// Tries all optimisations together, and each of `alone` by itself.
  void check(mlir::ModuleOp model, llvm::StringRef signature, llvm::ArrayRef<llvm::StringRef> alone) {
    const OwnedModule plain = lowered(model, signature, allBut(""));
    const std::vector<Tensor> inputs = randomArguments(entryOf(*plain));
    const reference::Tensors wanted = reference::run(entryOf(*plain), inputs);
    const auto compare = [&](const OwnedModule& module) {
      if (HasFailure()) return;
      for (auto [found, expected] : llvm::zip_equal(reference::run(entryOf(*module), inputs), wanted))
        expectSame(found, expected);
      EXPECT_FALSE(HasFailure()) << textOf(*plain) << "\nbecame\n" << textOf(*module);
    };
    compare(lowered(model, signature, {}));
    for (const llvm::StringRef name : alone) {
      const OwnedModule module = lowered(model, signature, allBut(name));
      if (mlir::OperationEquivalence::isEquivalentTo(*module, *plain, mlir::OperationEquivalence::IgnoreLocations))
        continue;
      ++fired[name];
      compare(module);
    }
  }

  llvm::StringMap<int> fired;
};

TEST_F(Equivalence, HoldsForEveryExampleOfTheLitTests) {
  int examples = 0;
  for (const auto& file : std::filesystem::directory_iterator(TENSMITH_TESTS "/passes/graph")) {
    if (file.path().extension() != ".mlir") continue;
    const OwnedModule model = parse((std::stringstream() << std::ifstream(file.path()).rdbuf()).str());
    // Each file is named after its pass.
    const std::string pass = file.path().stem().string();
    for (auto function : model.get().getOps<mlir::func::FuncOp>()) {
      check(*model, function.getName(), {pass});
      ++examples;
    }
    EXPECT_GT(fired[pass], 0) << pass;
  }
  EXPECT_GT(examples, 30);
}

/// Chains of the ops that the optimisations rewrite, on small images, with some values read twice.
class RandomGraphs : public Equivalence {
protected:
  OwnedModule generate(bool quantized) {
    const mlir::Location location = builder.location;
    OwnedModule module = mlir::ModuleOp::create(location);
    element = quantized ? quantizedType(DType::I8, 1.0 / 16, between(-20, 20)) : builder.type(DType::F32);
    const auto type =
        mlir::RankedTensorType::get({between(1, 2), between(4, 9), between(4, 9), between(1, 3)}, element);
    auto function = mlir::func::FuncOp::create(location, "main", builder.ir.getFunctionType(type, {}));
    module->push_back(function);
    builder.ir.setInsertionPointToStart(function.addEntryBlock());
    llvm::SmallVector<Value> values{function.getArgument(0)};
    for (int64_t steps = between(2, 8); steps > 0; --steps) values.push_back(step(values.back(), values));
    llvm::SmallVector<Value> results{values.back()};
    if (between(0, 3) == 0) results.push_back(values[between(0, std::ssize(values) - 1)]);
    mlir::func::ReturnOp::create(builder.ir, location, results);
    function.setType(builder.ir.getFunctionType(type, mlir::ValueRange(results).getTypes()));
    return module;
  }

private:
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random() % (high - low + 1)); }

  mlir::Type quantizedType(DType stored, double scale, int64_t zeroPoint) {
    return mlir::quant::UniformQuantizedType::get(mlir::quant::QuantizationFlags::Signed, builder.type(stored),
                                                  builder.type(DType::F32), scale, zeroPoint,
                                                  minimumOf(stored) + (zeroPoint == 0 ? 1 : 0), maximumOf(stored));
  }

  Value constant(ShapeRef shape) {
    if (element.isF32()) return builder.constant(randomTensor(DType::F32, shape));
    return builder.constant(randomTensor(DType::I8, shape), quantizedType(DType::I8, 1.0 / 128, 0));
  }

  /// A window that fits the image; `size` receives its height and width.
  hub::WindowOptions window(Value x, Shape& size, bool dilates) {
    hub::WindowOptions options{.padding = between(0, 1) == 0 ? hub::Padding::Same : hub::Padding::Explicit};
    const bool pointwise = between(0, 2) == 0;
    for (const int64_t length : hub::spatial(hub::shapeOf(x))) {
      size.push_back(pointwise ? 1 : between(1, std::min<int64_t>(length, 3)));
      options.strides.push_back(between(0, 1) == 0 ? 1 : between(1, 3));
      options.dilations.push_back(dilates && length > 4 ? between(1, 2) : 1);
      options.pads.append({between(0, size.back() - 1), between(0, size.back() - 1)});
    }
    if (between(0, 1) == 0) options.pads.clear();
    return options;
  }

  Value conv(Value x) {
    const int64_t channels = hub::shapeOf(x).back();
    const int64_t groups = between(0, 2) == 0 ? channels : 1;
    Shape filter{groups * between(1, 2)};
    const hub::WindowOptions options = window(x, filter, true);
    filter.push_back(channels / groups);
    const Value weights = constant(filter);
    const Value bias = element.isF32() && between(0, 1) == 0 ? constant(filter[0]) : Value();
    return builder.conv(x, weights, bias, options, groups);
  }

  Value slice(Value x) {
    const int64_t axis = between(0, 3);
    const int64_t size = hub::shapeOf(x)[axis];
    const int64_t first = between(0, size / 2);
    const int64_t last = between(std::max(first, size - 3), size - 1);
    if (between(0, 4) == 0) return builder.sliceAxis(x, axis, last, first - 1 - size, -between(1, 2));
    return builder.sliceAxis(x, axis, first, last + 1, between(1, 3));
  }

  Value arithmetic(Value x, llvm::ArrayRef<Value> earlier) {
    const Fn fn = std::array{Fn::Add, Fn::Sub, Fn::Mul}[between(0, 2)];
    const Value other = earlier[between(0, std::ssize(earlier) - 1)];
    if (fn != Fn::Mul && other.getType() == x.getType()) return builder.map(fn, {x, other});
    const Value number = constant(hub::shapeOf(x).take_back(std::array{0, 1, 1, 3}[between(0, 3)]));
    return between(0, 1) == 0 ? builder.map(fn, {x, number}, element) : builder.map(fn, {number, x}, element);
  }

  Value step(Value x, llvm::ArrayRef<Value> earlier) {
    Shape shape(hub::shapeOf(x));
    Shape sizes;
    switch (between(0, 13)) {
    case 0:
    case 1:
    case 2: return conv(x);
    case 3: {
      const hub::WindowOptions options = window(x, sizes, false);
      return builder.pool(between(0, 1) == 0 ? hub::Reduce::Max : hub::Reduce::Mean, x, sizes, options);
    }
    case 4:
    case 5: return builder.pad(x, {0, 0, between(0, 1), between(0, 2), between(0, 1), between(0, 1), 0, 0});
    case 6: return slice(x);
    case 7: return builder.map(Fn::Clamp, {x, builder.real(static_cast<double>(between(-1, 1))), builder.real(6)});
    case 8:
      sizes = {0, 1, 2, 3};
      std::swap(sizes[between(0, 2)], sizes[between(1, 3)]);
      return builder.transpose(x, sizes);
    case 9: std::swap(shape[1], shape[between(2, 3)]); return builder.reshape(x, shape);
    case 10: return builder.concat({x, arithmetic(x, earlier)}, between(1, 3));
    case 11:
      x = builder.make<hub::ResizeOp>(element, x, builder.indices({shape[1] + between(0, 2), shape[2] + 1}),
                                      static_cast<hub::Sampling>(between(0, 1)), false, between(0, 1) == 0);
      return between(0, 1) == 0 ? builder.conv(x, constant({2, 1, 1, shape[3]}), {}, {}) : x;
    default: return arithmetic(x, earlier);
    }
  }

  hub::Builder builder{mlir::OpBuilder(&context), mlir::UnknownLoc::get(&context)};
  mlir::Type element;
};

TEST_F(RandomGraphs, KeepTheirResults) {
  const std::vector<llvm::StringRef> passes{"simplify",    "sink-layouts", "fold-padding",
                                            "skip-unread", "fold-scales",  "delay-upsampling"};
  for (int graph = 0; graph < 300 && !HasFailure(); ++graph) check(*generate(graph % 3 == 2), "", passes);
  for (const llvm::StringRef pass : passes) EXPECT_GT(fired[pass], 3) << pass.str();
}

} // namespace
} // namespace tensmith::passes
