#include "fuzz/Exercise.h"

#include "driver/convert/Legalize.h"
#include "driver/run/Model.h"
#include "driver/source/Library.h"
#include "formats/tensorflow/Writer.h"
#include "formats/tflite/Writer.h"
#include "passes/Opt.h"
#include "passes/Rewrite.h"
#include "reference/Interpreter.h"

#include <mlir/IR/Diagnostics.h>
#include <mlir/Pass/PassManager.h>
#include <mlir/Pass/PassRegistry.h>

#include <filesystem>

namespace tensmith::fuzz {
namespace {

constexpr int kInputsPerContext = 500;
constexpr size_t kMostSignatures = 3;
/// Only models whose tensors are all this small are lowered and run.
constexpr int64_t kMostElements = 4096;

std::unique_ptr<mlir::MLIRContext> context;
int inputsInContext = 0;

void requireValid(mlir::ModuleOp module, llvm::StringRef stage) {
  std::string message;
  const mlir::ScopedDiagnosticHandler handler(module.getContext(), [&](mlir::Diagnostic& diagnostic) {
    if (message.empty()) message = diagnostic.str();
  });
  if (mlir::failed(mlir::verify(module)))
    throw std::logic_error(tensmith::format("{} left invalid IR: {}", stage, message));
}

bool isSmall(ShapeRef shape) {
  int64_t count = 1;
  for (const int64_t size : shape)
    if (size > kMostElements || (count *= std::max<int64_t>(size, 1)) > kMostElements) return false;
  return true;
}

bool isSmall(mlir::ModuleOp module) {
  const auto isLarge = [](mlir::Type type) {
    const auto ranked = mlir::dyn_cast<mlir::RankedTensorType>(type);
    return ranked && !isSmall(ranked.getShape());
  };
  const auto visit = [&](mlir::Operation* op) {
    return llvm::any_of(op->getResultTypes(), isLarge) || llvm::any_of(op->getOperandTypes(), isLarge)
               ? mlir::WalkResult::interrupt()
               : mlir::WalkResult::advance();
  };
  return !module.walk(visit).wasInterrupted();
}

/// Ones are valid as most sizes, axes and indices.
Tensor onesFor(DType type, ShapeRef shape) {
  if (type == DType::String || isComplex(type)) return {type, shape};
  return Tensor::ofIntegers(type, shape, Shape(elementCount(shape), 1));
}

void interpret(mlir::func::FuncOp entry, llvm::ArrayRef<Tensor> arguments) {
  // A model may rightly loop for ever, or ask for a large tensor.
  int steps = 0;
  // So that even a loop without ops takes steps.
  for (hub::WhileOp loop : passes::opsIn<hub::WhileOp>(entry))
    hub::Builder(&loop.getCondition().front().back()).integer(0);
  const auto watch = [&](mlir::Operation*, llvm::ArrayRef<Tensor> results) {
    if (++steps > 500 || llvm::any_of(results, [](const Tensor& result) { return !isSmall(result.shape()); }))
      fail("the run is given up");
  };
  reference::run(entry, arguments, {.opDone = watch});
}

void exerciseSignature(driver::Source& source, driver::Request request) {
  requireValid(source.module(request)->get(), "import");
  driver::HeldModule selected = source.select(request);
  passes::requireKnownOps(selected->get());
  const auto signature = driver::Signature::of(passes::entryOf(selected->get()));
  const std::vector<unsigned> deciding = passes::shapeDecidingInputs(passes::entryOf(selected->get()));
  std::vector<passes::Input> inputs;
  for (const driver::Port& port : signature.inputs) {
    Shape shape = port.shape.value_or(Shape{kFree, kFree});
    llvm::replace(shape, kFree, int64_t{2});
    const bool decides = llvm::is_contained(deciding, inputs.size()) && isSmall(shape);
    inputs.push_back({shape, decides ? onesFor(port.type, shape) : Tensor()});
  }
  const auto isFixed = [](const driver::Port& port) { return port.shape && isStatic(*port.shape); };
  if (source.importsEachRequest() && !(deciding.empty() && llvm::all_of(signature.inputs, isFixed))) {
    request = driver::withInputs(request, signature, inputs);
    requireValid(source.module(request)->get(), "import for given shapes");
    selected = source.select(request);
  }
  passes::requireSupported(selected->get());

  const std::vector<passes::Variable> state = passes::initialState(source.module(request)->get());
  const passes::Specialization special = passes::specialize(selected->get(), inputs, state);
  requireValid(*special.module, "shape inference");
  if (!isSmall(*special.module)) return;
  passes::lowerForExecution(*special.module, {});
  requireValid(*special.module, "lowering");

  std::vector<Tensor> arguments;
  for (const auto [port, input] : llvm::zip(signature.inputs, inputs)) {
    if (!isSmall(input.shape)) return;
    arguments.push_back(onesFor(port.type, input.shape));
  }
  for (const size_t position : special.state) arguments.push_back(state[position].value);
  interpret(passes::entryOf(*special.module), arguments);
}

/// What `show --ir` and `convert` do with the model in its own dialect. Either may refuse a model that can run.
void exerciseEdge(driver::Source& source) {
  const driver::HeldModule edge = source.edge();
  requireValid(edge->get(), "reading");
  try {
    edge->get().print(llvm::nulls(), mlir::OpPrintingFlags().assumeVerified());
    if (source.dialect() == "tf") graphdef::toMessage(edge->get());
    if (source.dialect() != "tfl") return;
    AtomicFile discarded(std::filesystem::temp_directory_path() / "tensmith-fuzz.tflite");
    tflite::write(edge->get(), discarded);
  } catch (const Error&) {
    return;
  }
}

} // namespace

void exercise(driver::Source& source) {
  source.facts();
  const std::vector<std::string> keys = source.signatures();
  for (const std::string& key : keys) source.facts(key);
  if (const driver::Library* library = source.library()) {
    for (const std::string& key : keys) library->signatureOf({key});
    return;
  }
  exerciseEdge(source);
  for (const std::string& key : llvm::ArrayRef(keys).take_front(kMostSignatures)) exerciseSignature(source, {key});
}

void exercisePass(mlir::ModuleOp module, llvm::StringRef pass) {
  [[maybe_unused]] static const bool kRegistered = (passes::registerPasses(), driver::registerLegalizations(), true);
  mlir::PassManager manager(module.getContext(), mlir::ModuleOp::getOperationName());
  manager.enableVerifier(false);
  if (mlir::failed(mlir::parsePassPipeline(pass, manager, llvm::nulls()))) fail("there is no pass '{}'", pass);
  std::string message;
  const mlir::ScopedDiagnosticHandler handler(module.getContext(),
                                              [&](mlir::Diagnostic& diagnostic) { message = diagnostic.str(); });
  if (mlir::failed(manager.run(module))) throw Error(message);
  requireValid(module, pass);
  module.print(llvm::nulls(), mlir::OpPrintingFlags().assumeVerified());
}

mlir::MLIRContext& sharedContext() {
  if (!context || ++inputsInContext == kInputsPerContext) {
    mlir::DialectRegistry registry;
    driver::registerEdgeDialects(registry);
    context = std::make_unique<mlir::MLIRContext>(registry, mlir::MLIRContext::Threading::DISABLED);
    context->loadDialect<hub::HubDialect>();
    inputsInContext = 0;
  }
  return *context;
}

void renewContext() { context.reset(); }
void abandonContext() { std::ignore = context.release(); }

} // namespace tensmith::fuzz
