// A test that builds one function with many results, compiles it for a target, and compares it with the interpreter.
#pragma once

#include "codegen/Codegen.h"
#include "dialects/hub/Builder.h"
#include "dialects/hub/Types.h"

#include <gtest/gtest.h>

#include <random>

namespace tensmith::codegen {

using hub::Fn;
using hub::Reduce;
using mlir::Value;
using enum DType;

/// The parameter names the target. x86 code runs here between guard pages, and other code in an emulator. Where this
/// processor lacks AVX-512 or VNNI, the plan and the emitters for them run on narrower instructions, and the real
/// instructions are only compiled.
class Sweep : public testing::TestWithParam<const char*> {
public:
  Sweep();

  /// Floats are drawn from [-1, 1], and integers from their type's range, unless bounds are given.
  Tensor random(DType type, ShapeRef shape, std::optional<std::pair<double, double>> bounds = {});
  Value input(const Tensor& value);
  Value input(DType type, ShapeRef shape, std::optional<std::pair<double, double>> bounds = {}) {
    return input(random(type, shape, bounds));
  }
  Value weights(DType type, ShapeRef shape, std::optional<std::pair<double, double>> bounds = {}) {
    return b.constant(random(type, shape, bounds));
  }
  int64_t pick(ShapeRef choices) { return choices[generator_() % choices.size()]; }

  /// Floats may differ by `tolerance` of the result's largest value, or of each value if `elementwise`.
  void expect(Value result, double tolerance = 1e-5, bool elementwise = false);
  /// The next result is the value of `argument` in the next run.
  void carry(Value argument);
  /// Compiles and compares. Returns the program for further checks.
  Program check();
  /// The message with which the compiled function fails.
  std::string fault();

  /// Fills a region of an op, with an argument like each of `arguments`.
  void fill(mlir::Region& region, mlir::ValueRange arguments,
            llvm::function_ref<llvm::SmallVector<Value>(mlir::ValueRange)> body);

  int64_t lanes() const { return options.target.lanes(); }
  bool hasLibm() const { return options.target.architecture == Architecture::X86; }

private:
  struct Expectation {
    Value value;
    double tolerance;
    bool elementwise;
  };

  void SetUp() override;
  void finishFunction();
  std::vector<Tensor> runCompiled(const Program& program);

  mlir::MLIRContext context_{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> module_;
  mlir::func::FuncOp function_;
  /// --gtest_shuffle, with --gtest_random_seed or --gtest_repeat, picks other values and graphs.
  std::mt19937_64 generator_{
      GTEST_FLAG_GET(shuffle) ? static_cast<uint64_t>(testing::UnitTest::GetInstance()->random_seed()) : 1};
  std::vector<Tensor> arguments_;
  std::vector<Expectation> expectations_;
  std::vector<std::pair<unsigned, int64_t>> carried_;
  std::optional<Target> onlyCompiled_;

public:
  hub::Builder b;
  Options options;
  /// What the last check() computed.
  std::vector<Tensor> results;
};

bool hasKernel(const Program& program, llvm::StringRef part);

} // namespace tensmith::codegen
