#include "driver/inspect/Summary.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Nodes.h"
#include "dialects/hub/Signature.h"
#include "dialects/hub/Types.h"
#include "passes/graph/Matching.h"

#include <llvm/Support/MathExtras.h>

namespace tensmith::driver {
namespace {

std::optional<int64_t> integerOf(mlir::Value value) {
  const Tensor tensor = hub::constantOf(value);
  if (!tensor || tensor.count() != 1 || !isInteger(tensor.type())) return std::nullopt;
  return tensor.integerAt(0);
}

/// The runs of `for (i = first; i < limit; i += step)` with constant bounds, where `condition` is its test.
std::optional<int64_t> tripCount(hub::WhileOp loop, mlir::Value condition, int depth = 8) {
  if (hub::MapOp both = passes::mapOf(condition, hub::Fn::And); both && depth > 0) {
    const std::optional<int64_t> first = tripCount(loop, both.getOperand(0), depth - 1);
    const std::optional<int64_t> second = tripCount(loop, both.getOperand(1), depth - 1);
    return first && second ? std::optional(std::min(*first, *second)) : std::nullopt;
  }
  hub::MapOp less = passes::mapOf(condition, hub::Fn::Less);
  auto counter = less ? mlir::dyn_cast<mlir::BlockArgument>(less.getOperand(0)) : nullptr;
  if (!counter || counter.getParentRegion() != &loop.getCondition()) return std::nullopt;
  const unsigned position = counter.getArgNumber();
  hub::MapOp next = passes::mapOf(loop.getBody().front().back().getOperand(position), hub::Fn::Add);
  if (!next || next.getOperand(0) != loop.getBody().getArgument(position)) return std::nullopt;
  const auto first = integerOf(loop.getOperand(position));
  const auto limit = integerOf(less.getOperand(1));
  const auto step = integerOf(next.getOperand(1));
  int64_t span = 0;
  if (!first || !limit || !step || *step <= 0 || llvm::SubOverflow(*limit, *first, span)) return std::nullopt;
  return span <= 0 ? 0 : (span - 1) / *step + 1;
}

/// The sums are doubles, so that no model can overflow them.
class OperationCounter {
public:
  double count(mlir::Region& region) {
    double sum = 0;
    for (mlir::Operation& op : region.getOps()) sum += count(&op);
    return sum;
  }

  bool exact = true;

private:
  double count(mlir::Operation* op) {
    using namespace hub;
    if (auto conv = mlir::dyn_cast<ConvOp>(op)) return 2 * sizeOf(conv.getResult()) * sizeOf(conv.getFilter(), 1);
    if (auto dense = mlir::dyn_cast<DenseOp>(op)) return 2 * sizeOf(dense.getResult()) * sizeOf(dense.getInput(), -1);
    if (auto matmul = mlir::dyn_cast<MatmulOp>(op)) return 2 * sizeOf(matmul.getResult()) * sizeOf(matmul.getLhs(), -1);
    if (auto conv = mlir::dyn_cast<ConvTransposeOp>(op))
      return 2 * sizeOf(conv.getInput()) * sizeOf(conv.getFilter()) / std::max(sizeOf(conv.getFilter(), -1), 1.0);
    double inside = 0;
    for (mlir::Region& region : op->getRegions()) inside = std::max(inside, count(region));
    if (inside == 0) return 0;
    auto loop = mlir::dyn_cast<WhileOp>(op);
    const auto trips = loop ? tripCount(loop, loop.getCondition().front().back().getOperand(0)) : std::nullopt;
    exact &= trips.has_value();
    return inside * static_cast<double>(trips.value_or(1));
  }

  /// The product of the dimensions from `axis` on; -1 is the last.
  double sizeOf(mlir::Value value, int64_t axis = 0) {
    exact &= hub::hasRank(value);
    if (!hub::hasRank(value)) return 0;
    double product = 1;
    for (const int64_t size : axis < 0 ? hub::shapeOf(value).take_back() : hub::shapeOf(value).drop_front(axis)) {
      exact &= size != kFree;
      product *= size == kFree ? 1 : static_cast<double>(size);
    }
    return product;
  }
};

Workload workloadOf(Model& model, const Request& request, const Signature& signature, std::vector<Shape> shapes) {
  std::vector<passes::Input> inputs;
  inputs.reserve(shapes.size());
  for (const Shape& shape : shapes) inputs.push_back({shape});
  const HeldModule selected = model.compiler().source().select(withInputs(request, signature, inputs));
  passes::requireSupported(selected->get());
  const passes::OwnedModule module =
      passes::specialize(selected->get(), inputs, model.state().variables(selected->get())).module;
  passes::lowerForExecution(*module, model.compiler().passOptions());
  OperationCounter counter;
  const double operations = std::min(counter.count(passes::entryOf(*module).getBody()), 0x1p62);
  passes::splitIntoClusters(*module, codegen::isCompilable);
  return {std::move(shapes), static_cast<int64_t>(operations), counter.exact, interpretedOps(*module)};
}

std::vector<Port> tensorsOf(mlir::func::FuncOp entry) {
  llvm::StringMap<mlir::Type> types;
  entry->getParentOp()->walk([&](hub::LabelOp label) {
    if (types.try_emplace(label.getLabel()).second || label->getParentOp() == entry)
      types[label.getLabel()] = label.getType();
  });
  std::vector<Port> tensors;
  for (const std::string& label : passes::labelsOf(entry))
    if (const mlir::Type type = types.lookup(label)) tensors.push_back(Port::of(type, {label}));
  return tensors;
}

SignatureSummary summarizeSignature(Model& model, const Request& request, llvm::ArrayRef<NamedShape> shapes) {
  Source& source = model.compiler().source();
  const HeldModule selected = source.select(request);
  SignatureSummary summary{.signature = Signature::of(passes::entryOf(selected->get())),
                           .facts = source.facts(request.signature),
                           .tensors = tensorsOf(passes::entryOf(source.module(request)->get(), request.signature))};
  try {
    passes::requireKnownOps(selected->get());
    summary.workload = workloadOf(model, request, summary.signature, sampleShapes(summary.signature, shapes));
  } catch (const Error& error) {
    // Shapes that the user chose have to work.
    if (!shapes.empty() && passes::unsupportedOps(selected->get()).empty()) throw;
    summary.obstacle = error.what();
  }
  source.releaseDeadWeights();
  return summary;
}

/// What several modules of one model hold, with all that they share counted once.
class Census {
public:
  explicit Census(Summary& summary) : summary_(summary) {}

  void add(const HeldModule& module) {
    if (llvm::is_contained(modules_, module)) return;
    modules_.push_back(module);
    for (passes::UnsupportedOp& op : passes::unsupportedOps(module->get()))
      if (modules_.size() == 1 || !llvm::is_contained(summary_.unsupported, op)) summary_.unsupported.push_back(op);
    for (hub::VariableOp variable : module->get().getOps<hub::VariableOp>())
      if (variables_.insert(variable.getSymName()).second)
        summary_.variables.push_back(Port::of(variable.getType(), {variable.getSymName().str()}));
    countOps(module->get());
    countWeights(module->get());
  }

private:
  void countOps(mlir::ModuleOp module);
  void countWeights(mlir::ModuleOp module);

  Summary& summary_;
  std::vector<HeldModule> modules_;
  llvm::StringSet<> variables_;
  /// A subgraph that is both a signature and a callee has its nodes twice, so the locations are what is counted.
  llvm::DenseSet<mlir::Location> nodes_;
  llvm::DenseSet<mlir::Attribute> weights_;
};

void Census::countOps(mlir::ModuleOp module) {
  module.walk([&](mlir::Operation* op) {
    if (mlir::isa<mlir::ModuleOp, mlir::func::FuncOp, mlir::func::ReturnOp, hub::ConstantOp, hub::LabelOp, hub::YieldOp,
                  hub::VariableOp>(op))
      return;
    const llvm::StringRef kind = hub::nodeKind(op->getLoc());
    if (kind.empty() && hub::nodeName(op->getLoc()).empty())
      ++summary_.ops[op->getName().getStringRef().str()];
    else if (!kind.empty() && nodes_.insert(op->getLoc()).second)
      ++summary_.ops[kind.str()];
  });
}

void Census::countWeights(mlir::ModuleOp module) {
  module.walk([&](hub::ConstantOp constant) {
    if (!weights_.insert(constant.getValue()).second) return;
    const DType type = hub::dtypeOf(constant.getResult());
    const int64_t count = elementCount(constant.getValue().getShapedType().getShape());
    Summary::Weights& weights = summary_.weights[nameOf(type).str()];
    weights = {weights.tensors + 1, weights.elements + count, weights.bytes + count * sizeOf(type)};
    if (type != DType::String) return;
    const Tensor strings = hub::toTensor(constant.getValue());
    for (const std::string& text : strings.values<std::string>()) weights.bytes += std::ssize(text);
  });
}

Summary summarizeLibrary(Library& library, const Selection& selection) {
  Summary summary{.facts = library.facts("")};
  for (const Manifest::Entry& entry : library.manifest().entries) {
    if (!summary.signatures.empty() && summary.signatures.back().signature.key == entry.signature) continue;
    if (!selection.signature.empty() && selection.signature != entry.signature) continue;
    Workload workload{.operations = entry.operations};
    for (const Manifest::Buffer& input : entry.inputs) workload.shapes.push_back(*input.port.shape);
    summary.signatures.push_back(
        {library.signatureOf({entry.signature}), library.facts(entry.signature), {}, workload});
  }
  if (summary.signatures.empty()) library.signatureOf(selection);
  for (const Manifest::Buffer& variable : library.manifest().variables) summary.variables.push_back(variable.port);
  return summary;
}

} // namespace

Summary summarize(Model& model, const Selection& selection, llvm::ArrayRef<NamedShape> shapes) {
  Source& source = model.compiler().source();
  if (Library* library = source.library()) return summarizeLibrary(*library, selection);
  Request request{selection.signature, selection.outputs};
  for (const Feed& feed : selection.feeds) request.feeds.push_back({feed.name});
  std::vector<std::string> keys = source.signatures();
  // Several signatures may have no default among them, which matters only if outputs or shapes are asked of it.
  const bool one = !selection.signature.empty() || !selection.outputs.empty();
  if (one || !shapes.empty() || keys.empty()) {
    const std::string first = passes::entryOf(source.module(request)->get(), selection.signature).getName().str();
    std::erase_if(keys, [&](const std::string& key) { return one || key == first; });
    keys.insert(keys.begin(), first);
  }

  Summary summary{.facts = source.facts()};
  Census census(summary);
  std::vector<Error> faults;
  for (const std::string& key : keys) {
    request.signature = key;
    try {
      census.add(source.module(request));
      summary.signatures.push_back(summarizeSignature(model, request, shapes));
    } catch (const Error& error) {
      // Where each signature is imported alone, one that fails need not hide the others.
      if (!source.importsEachRequest() || !shapes.empty()) throw;
      faults.push_back(error);
      summary.signatures.push_back({.signature = {key}, .facts = source.facts(key), .obstacle = error.what()});
    }
    shapes = {};
    request.feeds.clear();
  }
  if (faults.size() == keys.size()) throw Error(faults.front());
  return summary;
}

} // namespace tensmith::driver
