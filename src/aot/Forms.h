// One signature of a model in the static forms that an object needs of it.
#pragma once

#include "driver/run/Model.h"
#include "driver/source/Manifest.h"

namespace tensmith::aot {

/// A signature with one choice of shapes.
class Forms {
public:
  /// A function that is ready for the code generator.
  struct Lowered {
    driver::HeldModule module;
    /// Those that follow its own arguments and results, with their first values.
    std::vector<passes::Variable> variables;

    mlir::func::FuncOp function() const { return passes::entryOf(module->get()); }
  };

  /// The request's feeds give shapes, and values for the inputs that decide a shape. Throws unless every dimension but
  /// a batch is then fixed, and the samples of that batch are independent.
  Forms(driver::Model& model, driver::Request request);

  bool batched() const { return llvm::is_contained(batchedInputs_, true); }
  /// Throws if an op needs the interpreter. `stage` names the subfolder of the dump.
  Lowered lower(int64_t batch, llvm::StringRef stage) const;
  /// All but the sizes of code, from the form for one sample.
  driver::Manifest::Entry describe(const Lowered& single) const;

private:
  void fixInputs();
  Lowered lower(int64_t batch, const passes::Options& options) const;
  void checkFixedValues(mlir::func::FuncOp function) const;
  void separateSamples();
  void separateSamples(const passes::Options& options);

  driver::Model& model_;
  driver::Request request_;
  driver::Signature signature_;
  /// With kFree for the batch.
  std::vector<passes::Input> inputs_;
  std::vector<bool> batchedInputs_;
  /// For one sample; absent for an output without the batch.
  std::vector<std::optional<Shape>> batchedOutputs_;
};

} // namespace tensmith::aot
