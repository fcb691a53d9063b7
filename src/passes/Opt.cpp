#include "passes/Opt.h"

#include "dialects/hub/Parsing.h"
#include "dialects/hub/Version.h"
#include "passes/Pipeline.h"
#include "passes/Rewrite.h"
#include "passes/tf/Flags.h"
#include "support/AtomicFile.h"
#include "support/Nesting.h"
#include "support/Text.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <mlir/Dialect/Quant/IR/Quant.h>
#include <mlir/Pass/PassRegistry.h>
#include <mlir/Tools/mlir-opt/MlirOptMain.h>
#include <mlir/Transforms/Passes.h>

namespace tensmith::passes {
namespace {

class Step;
using Action = std::function<void(mlir::ModuleOp, const Step&)>;

/// Any of our passes as one of MLIR's. All take the same options, and each reads those that concern it.
class Step : public mlir::PassWrapper<Step, mlir::OperationPass<mlir::ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Step)

  Step(llvm::StringRef flag, llvm::StringRef summary, Action action)
      : flag_(flag), summary_(summary), action_(std::move(action)) {}
  // MLIR copies the options itself.
  Step(const Step& other) : PassWrapper(other), flag_(other.flag_), summary_(other.summary_), action_(other.action_) {}

  llvm::StringRef getArgument() const override { return flag_; }
  llvm::StringRef getDescription() const override { return summary_; }
  void getDependentDialects(mlir::DialectRegistry& registry) const override { registry.insert<hub::HubDialect>(); }

  void runOnOperation() override {
    try {
      checkSymbols(getOperation());
      checkFunctions(getOperation());
      action_(getOperation(), *this);
    } catch (const Error& error) {
      mlir::emitError(getOperation().getLoc(), error.what());
      signalPassFailure();
    }
  }

  Options options() const {
    return {.rounding = rounding, .fold = !noFold, .disabled = {disabled.begin(), disabled.end()}, .verify = true};
  }

  std::vector<std::string> outputNames() const { return {outputs.begin(), outputs.end()}; }

  Option<Rounding> rounding{*this, "rounding", llvm::cl::init(Rounding::Reference),
                            llvm::cl::values(clEnumValN(Rounding::Reference, "reference", "TensorFlow's, to the bit"),
                                             clEnumValN(Rounding::Fast, "fast", "rescales in f32"))};
  Option<bool> noFold{*this, "no-fold", llvm::cl::desc("fold only sizes and weights")};
  ListOption<std::string> disabled{*this, "disable", llvm::cl::desc("optimisations to switch off")};
  Option<std::string> signature{*this, "signature", llvm::cl::desc("the function to select")};
  ListOption<std::string> outputs{*this, "outputs", llvm::cl::desc("the tensors to select")};
  ListOption<std::string> interpreted{*this, "interpret", llvm::cl::desc("ops that count as not compilable")};

private:
  llvm::StringRef flag_, summary_;
  Action action_;
};

void replaceContent(mlir::ModuleOp module, mlir::ModuleOp other) {
  module.getBodyRegion().takeBody(other.getBodyRegion());
  module->setAttrs(other->getAttrDictionary());
}

void selectStep(mlir::ModuleOp module, const Step& step) {
  replaceContent(module, *select(module, step.signature, step.outputNames()));
}

void carryStateStep(mlir::ModuleOp module, const Step& step) {
  const OwnedModule selected = select(module, step.signature, step.outputNames());
  std::vector<Input> inputs;
  for (const mlir::Value argument : entryOf(*selected).getArguments())
    inputs.push_back({Shape(hub::shapeOf(argument))});
  replaceContent(module, *specialize(*selected, inputs, initialState(module, step.options())).module);
}

void splitStep(mlir::ModuleOp module, const Step& step) {
  splitIntoClusters(module, [&](mlir::Operation* root) {
    return llvm::all_of(opsIn(root), [&](mlir::Operation* op) {
      return hasStaticShapes(op) && !llvm::is_contained(step.interpreted, op->getName().getStringRef());
    });
  });
}

void add(llvm::StringRef flag, llvm::StringRef summary, const Action& action) {
  mlir::registerPass([=] { return std::make_unique<Step>(flag, summary, action); });
}

/// MLIR's driver parses the text by itself, and reports whatever else is wrong with it.
void checkEachModule(const MappedFile& file, const mlir::DialectRegistry& registry,
                     const mlir::MlirOptMainConfig& config) {
  // Empty lines stand for the parts before, so that an error has its line in the file.
  size_t lines = 0;
  for (const llvm::StringRef part : config.inputSplitMarker().empty()
                                        ? llvm::SmallVector<llvm::StringRef>{file.text()}
                                        : llvm::to_vector(llvm::split(file.text(), config.inputSplitMarker()))) {
    mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
    context.allowUnregisteredDialects(config.shouldAllowUnregisteredDialects());
    const std::string text = std::string(lines, '\n') + part.str();
    checkForms(MappedFile(llvm::MemoryBuffer::getMemBuffer(text, file.path())), context);
    lines += part.count('\n');
  }
}

/// Either path may be a pipe or a device, and "-" is the standard one.
int transformFile(const std::string& input, const std::string& output, mlir::DialectRegistry& registry,
                  const mlir::MlirOptMainConfig& config) {
  auto buffer = llvm::MemoryBuffer::getFileOrSTDIN(input);
  if (!buffer) fail("cannot read '{}': {}", input, buffer.getError().message());
  const auto file = decodeText(std::make_shared<const MappedFile>(std::move(*buffer)));
  checkNesting(*file);
  hub::checkVersion(*file);
  checkEachModule(*file, registry, config);
  const auto transform = [&](llvm::raw_ostream& stream) {
    auto text = llvm::MemoryBuffer::getMemBufferCopy(file->text(), file->path());
    return mlir::asMainReturnCode(mlir::MlirOptMain(stream, std::move(text), registry, config));
  };
  if (output == "-" || (llvm::sys::fs::exists(output) && !llvm::sys::fs::is_regular_file(output))) {
    std::error_code error;
    llvm::raw_fd_ostream stream(output, error);
    if (error) fail("cannot write '{}': {}", output, error.message());
    return transform(stream);
  }
  std::string result;
  llvm::raw_string_ostream stream(result);
  const int status = transform(stream);
  if (status == 0) writeFile(output, result);
  return status;
}

} // namespace

void registerPasses() {
  for (const Pass& pass : pipeline())
    add(pass.name, pass.role == Role::Lowering ? "A lowering" : "An optimisation",
        [&pass](mlir::ModuleOp module, const Step& step) { pass.run(module, step.options()); });
  add("select", "Keep one signature and the chosen outputs", selectStep);
  add("carry-state", "Select, run the initialiser, and turn variables into arguments and results", carryStateStep);
  add("lower-for-execution", "Run the whole pipeline",
      [](mlir::ModuleOp module, const Step& step) { lowerForExecution(module, step.options()); });
  add("split-into-clusters", "Move groups of compilable ops into functions", splitStep);
  registerTfPasses();
  mlir::registerPass([] { return mlir::createCanonicalizerPass(); });
  mlir::registerPass(mlir::createCSEPass);
  mlir::registerPass(mlir::createSymbolDCEPass);
  mlir::registerPass(mlir::createStripDebugInfoPass);
}

int runOpt(int argc, char** argv, mlir::DialectRegistry& registry) {
  registry.insert<hub::HubDialect, mlir::func::FuncDialect, mlir::quant::QuantDialect>();
  registerPasses();
  // MLIR's own parsing of these ends bad usage with status 1.
  static llvm::cl::opt<std::string> input(llvm::cl::Positional, llvm::cl::desc("<input file>"), llvm::cl::init("-"));
  static llvm::cl::opt<std::string> output("o", llvm::cl::desc("The output file"), llvm::cl::init("-"));
  static const llvm::cl::extrahelp examples("\nExamples:\n  tensmith convert model.keras -o model.mlir --to hub\n"
                                            "  tensmith opt model.mlir --simplify --fold --clean -o simple.mlir\n");
  const std::string help = mlir::registerCLIOptions("Runs Tensmith's passes on an MLIR file\n", registry);
  if (!llvm::cl::ParseCommandLineOptions(argc, argv, help, &llvm::errs())) return 2;
  const auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, input, output, registry));
  return transformFile(input, output, registry, config);
}

} // namespace tensmith::passes
