#include "codegen/Codegen.h"

#include "codegen/Object.h"
#include "emit/Program.h"
#include "plan/Arena.h"
#include "runtime/Abi.h"
#include "support/AtomicFile.h"
#include "support/Stage.h"

namespace tensmith::codegen {
namespace {

std::string generate(mlir::ModuleOp module, const Target& target, Output output) {
  ObjectFile object(target);
  object.add(module, target, runtime::kEntrySymbol);
  return object.generate(output);
}

void dump(const Options& options, const plan::Plan& plan, mlir::ModuleOp module, llvm::StringRef function) {
  std::string text;
  llvm::raw_string_ostream(text) << module;
  std::string stem = function.str();
  std::replace_if(stem.begin(), stem.end(), [](char letter) { return !llvm::isAlnum(letter); }, '_');
  stem = options.dumpFolder + "/" + stem.substr(0, 100);
  writeFile(stem + ".plan", plan::toString(plan));
  writeFile(stem + ".llvm.mlir", text);
  writeFile(stem + ".s", generate(module, options.target, Output::Assembly));
}

/// Fills `module`, and gives the program without its object.
Program emitInto(emit::Module& module, mlir::func::FuncOp function, const Options& options, plan::WeightStore* store) {
  const Stage stage("planning kernels");
  const plan::Plan plan = plan::makePlan(function, {options.target, options.threads, options.disabled, store});
  emit::emitProgram(module, plan, options.target, options.profile);
  if (!options.dumpFolder.empty()) dump(options, plan, *module.ir, function.getName());

  Program program{.weightBytes = plan.weightBytes, .arenaBytes = plan.arenaBytes};
  for (const plan::Buffer& buffer : plan.buffers)
    if (buffer.data && store == nullptr) program.weights.push_back({buffer.place, buffer.data});
  llvm::sort(program.weights, [](const WeightChunk& a, const WeightChunk& b) { return a.offset < b.offset; });
  for (const plan::Step& step : plan::timedSteps(plan)) {
    program.kernels.push_back({plan::nameOf(plan.kernels[step.kernel]), step.layers, step.operations, step.integer});
    llvm::append_range(program.faults, step.faults);
  }
  if (options.profile) program.arena = plan::arenaUses(plan);
  return program;
}

} // namespace

llvm::ArrayRef<llvm::StringLiteral> optimizationNames() { return plan::kOptimizationNames; }

bool isCompilable(mlir::Operation* op) { return plan::isCompilable(op); }

Program compile(mlir::func::FuncOp function, const Options& options) {
  emit::Module module;
  Program program = emitInto(module, function, options, nullptr);
  program.object = generate(*module.ir, options.target, Output::Object);
  return program;
}

Program compileInto(ObjectFile& object, llvm::StringRef entry, plan::WeightStore& store, mlir::func::FuncOp function,
                    const Options& options) {
  emit::Module module;
  Program program = emitInto(module, function, options, &store);
  object.add(*module.ir, options.target, entry);
  return program;
}

Program compilePeakProbe(const Target& target, bool integer) {
  emit::Module module;
  const int64_t operations = emit::emitPeakProbe(module, target, integer);
  return {.object = generate(*module.ir, target, Output::Object),
          .weightBytes = emit::kProbeBytes,
          .arenaBytes = emit::kProbeBytes,
          .kernels = {{.name = "peak", .operations = operations, .integer = integer}}};
}

} // namespace tensmith::codegen
