#include "passes/Pipeline.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Signature.h"
#include "passes/Core.h"
#include "passes/Fourier.h"
#include "passes/Rewrite.h"
#include "passes/graph/Graph.h"
#include "passes/quantization/Quantization.h"
#include "passes/recurrent/Recurrent.h"
#include "support/Stage.h"

#include <mlir/IR/Diagnostics.h>

#include <bit>
#include <cstdlib>

namespace tensmith::passes {
namespace {

using enum Role;

constexpr Pass kFold{"fold", inferAndFold, Lowering};
constexpr Pass kClean{"clean", clean, Lowering};
constexpr Pass kSimplify{"simplify", simplify, Optimization};
constexpr Pass kUseDense{"use-dense", useDense, Optimization};
constexpr Pass kFoldPadding{"fold-padding", foldPadding, Optimization};
constexpr Pass kHoistInvariants{"hoist-invariants", hoistInvariants, Optimization};

constexpr Pass kPipeline[] = {
    // Every later pass sees through nothing: it finds plain ops, exact shapes, and weights that are constants.
    {"inline-calls", inlineCalls, Lowering},
    {"lower-quantized-composites", lowerQuantizedComposites, Lowering}, // while they still have their names
    {"inline-composites", inlineComposites, Lowering},
    {"remove-labels", removeLabels, Lowering},
    kFold,
    kClean,

    // One form for each thing. Space-to-batch is known by its reshapes, so it comes before they are merged.
    {"spell-shapes", spellShapes, Optimization},
    {"recognize-dilation", recognizeDilation, Optimization},
    kSimplify,
    kUseDense,
    {"raise-primitives", raisePrimitives, Optimization}, // activations are known by their clamps
    {"recognize-activations", recognizeActivations, Optimization},
    kFold,
    kClean,

    // Loops and recurrent layers. Their lowering may make quantised ops. A list only gets a static shape once
    // it is written in place, and a layer is only recognised with static shapes and its weights outside the loop.
    {"write-lists-in-place", writeListsInPlace, Optimization},
    kClean,
    kFold,
    kHoistInvariants,
    kClean,
    {"recognize-recurrent", recognizeRecurrent, Optimization},
    {"hoist-products", hoistProducts, Optimization},
    // A sequence that is then left unused is not collected.
    {"read-last-state", readLastState, Optimization},
    kClean,
    {"lower-recurrent", lowerRecurrent, Lowering},
    {"expand-fourier", expandFourier, Optimization},
    kFold,
    kClean,

    // These blur the gates of a recurrent layer, so they follow its recognition. They come before quantised types go,
    // while a layer is one op and zero has a meaning.
    {"sink-layouts", sinkLayouts, Optimization},
    kSimplify,
    kFold,
    kClean,
    // A slice moves through padding only as part of a window; cropping a window can leave a pad that now fits it.
    kFoldPadding,
    {"skip-unread", skipUnread, Optimization},
    kSimplify,
    kFoldPadding,
    // No crop is left between a layer and its scale, and no resize has come between them yet.
    {"fold-scales", foldScales, Optimization},
    {"delay-upsampling", delayUpsampling, Optimization},
    kFold,
    kClean,

    // Quantised types become integers. Tables are made of formulas whose other operands are folded to constants.
    {"lower-quantized", lowerQuantized, Lowering},
    kFold,
    kClean,
    {"merge-lookups", mergeIntoLookups, Optimization},

    // Lowering leaves identities, and products of plain integers.
    kUseDense,
    kSimplify,
    kFold,
    kHoistInvariants,
    kClean,
};

/// Changes with any edit of the module but one of locations. It is of addresses, so it says nothing of another module.
llvm::hash_code fingerprintOf(mlir::ModuleOp module) {
  uint64_t sum = 0;
  const auto mix = [&](uint64_t word) { sum = std::rotl((sum ^ word) * 0x9e3779b97f4a7c15, 29); };
  const auto note = [&](const void* address) { mix(reinterpret_cast<uintptr_t>(address)); };
  module.walk([&](mlir::Operation* op) {
    note(op);
    note(op->getBlock());
    note(op->getName().getAsOpaquePointer());
    note(op->getRawDictionaryAttrs().getAsOpaquePointer());
    mix(op->hashProperties());
    for (const mlir::Value operand : op->getOperands()) note(operand.getAsOpaquePointer());
    for (const mlir::Type type : op->getResultTypes()) note(type.getAsOpaquePointer());
    for (mlir::Region& region : op->getRegions())
      for (const mlir::Type type : region.getArgumentTypes()) note(type.getAsOpaquePointer());
  });
  return sum;
}

/// Most models leave most passes nothing to do, so the passes that tidy up after those need not run again.
class Repeats {
public:
  /// Whether `pass` has run on the module as it is now, and so left it as it was. If not, it is taken to run.
  bool areIdle(const Pass& pass, mlir::ModuleOp module) {
    if (pass.run != kFold.run && pass.run != kClean.run && pass.run != kSimplify.run) {
      now_.reset();
      return false;
    }
    if (!now_) now_ = fingerprintOf(module);
    if (before_[pass.name] == now_) return true;
    before_[pass.name] = std::exchange(now_, std::nullopt);
    return false;
  }

private:
  std::optional<llvm::hash_code> now_;
  llvm::StringMap<std::optional<llvm::hash_code>> before_;
};

void verifyAfter(const Pass& pass, mlir::ModuleOp module) {
  std::string message;
  const mlir::ScopedDiagnosticHandler handler(module.getContext(), [&](mlir::Diagnostic& diagnostic) {
    if (message.empty()) message = diagnostic.str();
  });
  if (mlir::failed(mlir::verify(module))) fail("the pass '{}' left invalid IR: {}", pass.name, message);
}

void dump(mlir::ModuleOp module, const std::string& path) {
  std::error_code error;
  llvm::raw_fd_ostream file(path, error);
  if (!error) {
    module.print(file, mlir::OpPrintingFlags().elideLargeResourceString(0));
    file.close();
    error = file.error();
    file.clear_error();
  }
  if (error) fail("cannot write '{}': {}", path, error.message());
}

/// A buffer can carry state only if its shape stays the same.
void unpairChangingState(mlir::func::FuncOp function) {
  for (const mlir::BlockArgument argument : function.getArguments()) {
    const auto result = function.getArgAttrOfType<mlir::IntegerAttr>(argument.getArgNumber(), hub::kCarriedAttribute);
    if (result && (!hub::hasStaticShape(argument) || result.getValue().uge(function.getNumResults()) ||
                   function.getResultTypes()[result.getInt()] != argument.getType()))
      function.removeArgAttr(argument.getArgNumber(), hub::kCarriedAttribute);
  }
}

} // namespace

llvm::ArrayRef<Pass> pipeline() { return kPipeline; }

std::vector<llvm::StringRef> optimizationNames() {
  std::vector<llvm::StringRef> names;
  for (const Pass& pass : kPipeline)
    if (pass.role == Optimization && !llvm::is_contained(names, pass.name)) names.push_back(pass.name);
  return names;
}

void inferShapes(mlir::ModuleOp module) {
  inlineCalls(module);
  inferAndFold(module, {.fold = false});
  removeDeadCode(module);
}

void runPipeline(mlir::ModuleOp module, const Options& options, llvm::function_ref<bool(const Pass&)> includes) {
  const Stage stage("optimising");
  const bool verifies = options.verify || std::getenv("TENSMITH_VERIFY") != nullptr;
  const hub::BlobScope temporaries(module.getContext());
  Repeats repeats;
  for (auto [index, pass] : llvm::enumerate(kPipeline)) {
    if (!includes(pass) || (pass.role == Optimization && options.disabled.contains(pass.name.str()))) continue;
    if (!repeats.areIdle(pass, module)) {
      pass.run(module, options);
      temporaries.releaseUnless(module);
    }
    if (!options.dumpFolder.empty())
      dump(module, format("{}/{}{}-{}.mlir", options.dumpFolder, index < 10 ? "0" : "", index, pass.name));
    if (verifies) verifyAfter(pass, module);
  }
}

void lowerForExecution(mlir::ModuleOp module, const Options& options) {
  runPipeline(module, options, [](const Pass&) { return true; });
  for (auto function : module.getOps<mlir::func::FuncOp>()) unpairChangingState(function);
}

} // namespace tensmith::passes
