// Post-training quantisation: from a float module to the types and forms that the TFLite importer gives.
#pragma once

#include "passes/quantizer/Distribution.h"

#include <llvm/ADT/STLFunctionalExtras.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/BuiltinOps.h>

namespace tensmith::passes {

/// Runs the signature of that name in `probe` on each calibration sample in turn, with state kept, and shows `take`
/// the outputs of each run.
using Calibrate = llvm::function_ref<void(mlir::ModuleOp probe, llvm::StringRef signature,
                                          llvm::function_ref<void(llvm::ArrayRef<Tensor>)> take)>;

struct FloatLayer {
  std::string name, kind, reason;
};

/// Throws if the recipe contradicts itself.
void checkRecipe(const Recipe& recipe);

/// Rewrites every signature in place; `calibrate` is null if there are no samples. Returns the layers that an integer
/// scheme leaves in float.
std::vector<FloatLayer> quantize(mlir::ModuleOp module, const Recipe& recipe, Calibrate calibrate);

/// The distribution of each of `values`, which belong to `signature`, over the samples.
std::vector<Distribution> observe(mlir::func::FuncOp signature, llvm::ArrayRef<mlir::Value> values,
                                  Calibrate calibrate);

} // namespace tensmith::passes
