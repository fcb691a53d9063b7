#include "aot/Forms.h"

#include "aot/Batch.h"
#include "aot/DeclaredShapes.h"
#include "dialects/hub/Builder.h"
#include "dialects/hub/Nodes.h"
#include "dialects/hub/Signature.h"
#include "dialects/hub/Types.h"

namespace tensmith::aot {
namespace {

using mlir::Operation;
using mlir::func::FuncOp;

std::string shapeFlag(const driver::Port& port) {
  if (!port.shape) return format("--shape {}=...", port.name());
  Shape example = *port.shape;
  llvm::replace(example, kFree, int64_t{1});
  return format("--shape {}={}", port.name(), toString(example));
}

/// The innermost ops that have no code.
std::vector<Operation*> interpretedOps(FuncOp function) {
  std::vector<Operation*> ops;
  function.getBody().walk([&](Operation* op) {
    if (mlir::isa<hub::ConstantOp, hub::YieldOp, mlir::func::ReturnOp>(op) || codegen::isCompilable(op)) return;
    if (ops.empty() || !op->isAncestor(ops.back())) ops.push_back(op);
  });
  return ops;
}

/// The nodes whose results `op` takes from compiled code, or gives to it.
void noteCuts(Operation* op, const llvm::DenseSet<Operation*>& interpreted, llvm::SetVector<llvm::StringRef>& before,
              llvm::SetVector<llvm::StringRef>& after) {
  const llvm::StringRef own = hub::nodeName(op->getLoc());
  const auto isOtherCompiled = [&](Operation* other) {
    return other != nullptr && !interpreted.contains(other) &&
           !mlir::isa<hub::ConstantOp, mlir::func::ReturnOp>(other) && !hub::nodeName(other->getLoc()).empty() &&
           hub::nodeName(other->getLoc()) != own;
  };
  for (const mlir::Value operand : op->getOperands())
    if (after.empty() && isOtherCompiled(operand.getDefiningOp())) before.insert(hub::nodeName(operand.getLoc()));
  if (!own.empty() && llvm::any_of(op->getUsers(), isOtherCompiled)) after.insert(own);
}

void requireCompilable(FuncOp function) {
  constexpr size_t kMostListed = 8;
  const std::vector<Operation*> ops = interpretedOps(function);
  if (ops.empty()) return;
  const llvm::DenseSet<Operation*> interpreted(ops.begin(), ops.end());
  llvm::SetVector<std::string, std::vector<std::string>, std::set<std::string>> nodes;
  llvm::SetVector<llvm::StringRef> before, after;
  for (Operation* op : ops) {
    nodes.insert(hub::describeNode(op));
    noteCuts(op, interpreted, before, after);
  }
  std::string message = format("compiled code cannot carry the interpreter, which is needed for {}",
                               llvm::join(nodes.getArrayRef().take_front(kMostListed), ", "));
  if (nodes.size() > kMostListed) message += format(" and {} more", nodes.size() - kMostListed);
  if (!before.empty())
    message +=
        "; stop before them with --output " + llvm::join(before.getArrayRef().take_front(kMostListed), " --output ");
  if (!after.empty())
    message += format("; in a TensorFlow graph, start after them with --shape {}=...",
                      llvm::join(after.getArrayRef().take_back(kMostListed), "=... --shape "));
  throw Error(message);
}

void requireBuffer(mlir::Value value, const char* role, llvm::StringRef name) {
  const DType type = hub::dtypeOf(value);
  if (type == DType::String || isComplex(type))
    fail("{} '{}' holds {}, which compiled code has no buffer for", role, name, nameOf(type));
  if (!hub::hasStaticShape(value))
    fail("the shape of {} '{}' depends on the data, so it cannot be compiled", role, name);
}

} // namespace

Forms::Forms(driver::Model& model, driver::Request request) : model_(model), request_(std::move(request)) {
  fixInputs();
  batchedOutputs_.resize(signature_.outputs.size());
  if (batched()) separateSamples();
}

void Forms::fixInputs() {
  const driver::HeldModule selected = model_.compiler().source().selectAheadOfTime(request_);
  passes::requireKnownOps(selected->get());
  signature_ = driver::Signature::of(passes::entryOf(selected->get()));
  inputs_.resize(signature_.inputs.size());
  for (const driver::Feed& feed : request_.feeds)
    if (feed.value) inputs_[signature_.inputNamed(feed.name)].value = feed.value;
  for (auto [port, shape, input] : llvm::zip(signature_.inputs, signature_.statedShapes(request_.feeds), inputs_)) {
    if (input.value && (input.value.type() != port.type || !port.admits(input.value.shape())))
      fail("input '{}' is {}, but is given {}", port.name(), port.describe(), input.value.describe());
    const std::optional<Shape> known = input.value ? Shape(input.value.shape()) : shape ? shape : port.shape;
    if (!known || (!known->empty() && !isStatic(ShapeRef(*known).drop_front())))
      fail("input '{}' has {}; compile needs every size but the batch: add {}", port.name(),
           known ? "shape " + toString(*known) : "no shape", shapeFlag(port));
    input.shape = *known;
    batchedInputs_.push_back(!isStatic(*known));
  }
}

Forms::Lowered Forms::lower(int64_t batch, llvm::StringRef stage) const {
  Lowered lowered = lower(batch, model_.compiler().passOptions(stage));
  for (const auto [shape, result] : llvm::zip(batchedOutputs_, lowered.function().front().back().getOperands()))
    if (shape && elementCount(hub::shapeOf(result)) != batch * elementCount(*shape))
      fail("the model has other outputs for a batch of {} than for others; fix its size with --shape", batch);
  return lowered;
}

Forms::Lowered Forms::lower(int64_t batch, const passes::Options& options) const {
  driver::Source& source = model_.compiler().source();
  std::vector<passes::Input> inputs = inputs_;
  for (passes::Input& input : inputs) llvm::replace(input.shape, kFree, batch);
  const driver::HeldModule selected = source.selectAheadOfTime(driver::withInputs(request_, signature_, inputs));
  const auto requireValues = [&](FuncOp function) {
    for (const unsigned position : passes::shapeDecidingInputs(function))
      if (position < inputs.size() && !inputs[position].value)
        fail("the value of input '{0}' decides a shape; fix it with --input {0}=FILE.npy",
             signature_.inputs[position].name());
  };
  if (!passes::unsupportedOps(selected->get()).empty()) requireValues(passes::entryOf(selected->get()));
  passes::requireSupported(selected->get());
  const std::vector<passes::Variable> state = model_.state().variables(selected->get());
  auto [module, positions] = passes::specialize(selected->get(), inputs, state);
  Lowered lowered{source.hold(std::move(module))};
  FuncOp function = lowered.function();
  assumeDeclaredShapes(lowered.module->get());
  requireValues(function);
  checkFixedValues(function);
  passes::lowerForExecution(lowered.module->get(), options);
  source.releaseDeadWeights();

  requireCompilable(function);
  for (const auto [port, argument] : llvm::zip(signature_.inputs, function.getArguments()))
    requireBuffer(argument, "input", port.name());
  for (const auto [port, result] : llvm::zip(signature_.outputs, function.front().back().getOperands()))
    requireBuffer(result, "output", port.name());
  for (const auto [index, position] : llvm::enumerate(positions)) {
    const passes::Variable& variable = lowered.variables.emplace_back(state[position]);
    requireBuffer(function.getArgument(inputs.size() + index), "variable", variable.name);
    if (!function.getArgAttr(inputs.size() + index, hub::kCarriedAttribute))
      fail("the variable '{}' changes its shape from run to run, so it cannot be compiled", variable.name);
  }
  return lowered;
}

/// The code is right only for the values that it was made for.
void Forms::checkFixedValues(FuncOp function) const {
  hub::Builder builder(mlir::OpBuilder::atBlockBegin(&function.front()), function.getLoc());
  for (const auto [port, input, argument] : llvm::zip(signature_.inputs, inputs_, function.getArguments())) {
    if (!input.value || input.value.count() == 0) continue;
    const mlir::Value given = builder.bitcast(argument, builder.type(input.value.type()));
    const mlir::Value same = builder.map(hub::Fn::Equal, {given, builder.constant(input.value)});
    hub::CheckOp::create(builder.ir, builder.location, same,
                         format("input '{}' does not have the value that the code was compiled for", port.name()));
  }
}

/// A proof holds for any lowering. The optimised one has fewer ops that need the interpreter, but may take other ways
/// for other sizes.
void Forms::separateSamples() {
  const passes::Options optimized{.rounding = model_.compiler().passOptions().rounding};
  passes::Options plain{.rounding = optimized.rounding, .fold = false};
  for (const llvm::StringRef name : passes::optimizationNames()) plain.disabled.insert(name.str());
  std::string obstacle;
  for (const passes::Options& options : {optimized, plain}) try {
      return separateSamples(options);
    } catch (const Error& error) {
      if (obstacle.empty()) obstacle = error.what();
    }
  // Faults that have nothing to do with the batch are reported as they are.
  lower(1, optimized);
  std::vector<std::string> flags;
  for (const auto [port, isBatched] : llvm::zip(signature_.inputs, batchedInputs_))
    if (isBatched) flags.push_back(shapeFlag(port));
  fail("the batch cannot stay free: {}; fix it with {}, once for each size that you need", obstacle,
       llvm::join(flags, " "));
}

void Forms::separateSamples(const passes::Options& options) {
  const Lowered smaller = lower(kSmallerBatch, options), larger = lower(kLargerBatch, options);
  const std::vector<bool> batched = batchedResults(smaller.function(), larger.function());
  for (auto [index, shape] : llvm::enumerate(batchedOutputs_)) {
    if (!batched[index]) continue;
    shape = Shape(hub::shapeOf(smaller.function().front().back().getOperand(index)));
    (*shape)[0] /= kSmallerBatch;
  }
  for (const auto [index, variable] : llvm::enumerate(smaller.variables))
    if (smaller.function().front().back().getOperand(batchedOutputs_.size() + index) !=
        smaller.function().getArgument(inputs_.size() + index))
      fail("the variable '{}' changes once for a whole batch", variable.name);
}

driver::Manifest::Entry Forms::describe(const Lowered& single) const {
  FuncOp function = single.function();
  driver::Manifest::Entry entry{.signature = signature_.key};
  for (const auto [port, argument, isBatched] : llvm::zip(signature_.inputs, function.getArguments(), batchedInputs_))
    entry.inputs.push_back({{port.names, port.type, Shape(hub::shapeOf(argument)), port.quantization}, isBatched});
  for (const auto [port, result, shape] :
       llvm::zip(signature_.outputs, function.front().back().getOperands(), batchedOutputs_))
    entry.outputs.push_back(
        {{port.names, hub::dtypeOf(result), shape.value_or(Shape(hub::shapeOf(result))), port.quantization},
         shape.has_value()});
  return entry;
}

} // namespace tensmith::aot
