#include "driver/Variant.h"

#include "dialects/hub/Nodes.h"
#include "reference/Interpreter.h"

namespace tensmith::driver {
namespace {

using Clock = std::chrono::steady_clock;

/// The graph of a cluster: its ops, their nodes and types, and how they connect. With this in a cluster's key, the
/// cache does not rely on the passes forming and numbering clusters alike in every process.
Digest outlineOf(mlir::func::FuncOp cluster) {
  std::string text;
  llvm::raw_string_ostream out(text);
  llvm::DenseMap<mlir::Value, size_t> numbers;
  const auto note = [&](mlir::ValueRange values) {
    for (const mlir::Value value : values) out << ' ' << numbers.try_emplace(value, numbers.size()).first->second;
  };
  out << cluster.getName() << cluster.getFunctionType();
  note(cluster.getArguments());
  cluster.getBody().walk([&](mlir::Operation* op) {
    out << '\n' << op->getName() << ' ' << hub::nodeName(op->getLoc());
    note(op->getOperands());
    note(op->getResults());
  });
  return Digest::ofBytes(text);
}

std::string within(const std::string& stage, llvm::StringRef part) {
  return stage.empty() ? part.str() : format("{}/{}", stage, part);
}

void addKernels(const loader::Executable& executable, Profile& profile) {
  for (const auto [summary, time] : llvm::zip(executable.kernels(), executable.times()))
    profile.kernels.push_back({summary, time});
  profile.arenaBytes += executable.arenaBytes();
  profile.weightBytes += executable.weightBytes();
}

} // namespace

Variant::Variant(Compiled whole) : whole_(std::move(whole.executable)), variables_(std::move(whole.variables)) {}

Variant::Variant(Compiler& compiler, HeldModule module, std::vector<size_t> variables, const Digest& key,
                 const std::string& stage)
    : variables_(std::move(variables)), module_(std::move(module)), entry_(passes::entryOf(module_->get())),
      timed_(compiler.options().profile) {
  for (mlir::func::FuncOp function : module_->get().getOps<mlir::func::FuncOp>()) {
    const bool compiled = function->hasAttr(passes::kCompiledAttribute);
    if (compiler.options().engine != Engine::Jit || (!compiled && !function->hasAttr(passes::kDeferredAttribute)))
      continue;
    const Digest clusterKey = Digest::of(key, outlineOf(function));
    const std::string clusterStage = within(stage, format("cluster{}", compiled_.size() + deferred_.size()));
    if (compiled) {
      Compiled cluster = compiler.load(clusterKey);
      if (!cluster.executable) cluster = compiler.compile(clusterKey, function, {}, clusterStage);
      compiled_[function] = std::move(cluster.executable);
      // From here on the function is only a name to call, and its constants can go.
      function.front().clear();
    } else {
      const HeldModule cluster = compiler.source().hold(passes::extract(function));
      deferred_[function] = std::make_unique<Variants>(
          compiler, Variants::Origin{.module = [cluster] { return cluster->get(); },
                                     .decidingInputs = passes::shapeDecidingInputs(passes::entryOf(cluster->get())),
                                     .key = clusterKey,
                                     .stage = clusterStage});
    }
  }
}

Variant::~Variant() = default;

Tensors Variant::call(llvm::ArrayRef<Tensor> arguments) {
  if (whole_) return whole_->call(arguments);
  Clock::time_point start = Clock::now();
  reference::Hooks hooks;
  hooks.call = [&](mlir::func::FuncOp callee, llvm::ArrayRef<Tensor> operands) {
    std::optional<Tensors> results = callCluster(callee, operands);
    if (timed_) start = Clock::now();
    return results;
  };
  if (timed_)
    hooks.opDone = [&](mlir::Operation* op, llvm::ArrayRef<Tensor>) {
      const Clock::time_point now = Clock::now();
      times_[op].add(now - std::exchange(start, now));
    };
  return reference::run(entry_, arguments, hooks);
}

std::optional<Tensors> Variant::callCluster(mlir::func::FuncOp callee, llvm::ArrayRef<Tensor> arguments) {
  if (const auto* found = compiled_.find(callee); found != compiled_.end()) return found->second->call(arguments);
  if (const auto* found = deferred_.find(callee); found != deferred_.end())
    return found->second->select(arguments)->call(arguments);
  return std::nullopt;
}

void Variant::addTo(Profile& profile) const {
  if (whole_) return addKernels(*whole_, profile);
  llvm::append_range(profile.interpreted, interpretedOps(module_->get(), times_));
  for (const auto& [function, executable] : compiled_) addKernels(*executable, profile);
  for (const auto& [function, variants] : deferred_)
    if (const Variant* variant = variants->latest()) variant->addTo(profile);
}

void Variant::clearTimes() {
  if (whole_) whole_->clearTimes();
  times_.clear();
  for (const auto& [function, executable] : compiled_) executable->clearTimes();
  for (const auto& [function, variants] : deferred_)
    if (Variant* variant = variants->latest()) variant->clearTimes();
}

std::shared_ptr<Variant> Variants::select(llvm::ArrayRef<Tensor> inputs) {
  std::vector<Shape> shapes = origin_.state ? origin_.state->shapes() : std::vector<Shape>();
  for (const Tensor& input : inputs) shapes.emplace_back(input.shape());
  Tensors values;
  for (const unsigned position : origin_.decidingInputs) values.push_back(inputs[position]);
  const Digest key = Digest::of(origin_.key, shapes, values);

  const auto found = llvm::find_if(recent_, [&](const auto& entry) { return entry.first == key; });
  if (found != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, found);
    return recent_.front().second;
  }
  if (recent_.size() == kCapacity) recent_.pop_back();
  std::vector<passes::Input> known;
  for (const Tensor& input : inputs) known.push_back({Shape(input.shape())});
  for (const unsigned position : origin_.decidingInputs) known[position].value = inputs[position].clone();
  recent_.emplace_front(key, build(known, key));
  compiler_.source().releaseDeadWeights();
  return recent_.front().second;
}

std::shared_ptr<Variant> Variants::build(llvm::ArrayRef<passes::Input> inputs, const Digest& key) {
  if (Compiled cached = compiler_.load(key); cached.executable) return std::make_shared<Variant>(std::move(cached));

  const std::string stage = built_++ == 0 ? origin_.stage : within(origin_.stage, format("variant{}", built_));
  const mlir::ModuleOp selected = origin_.module();
  auto [specialized, variables] = passes::specialize(
      selected, inputs, origin_.state ? origin_.state->variables() : std::vector<passes::Variable>());
  const HeldModule held = compiler_.source().hold(std::move(specialized));
  const mlir::ModuleOp module = held->get();
  passes::lowerForExecution(module, compiler_.passOptions(stage));
  compiler_.source().releaseDeadWeights();
  if (compiler_.options().engine == Engine::Jit) {
    passes::splitIntoClusters(module, codegen::isCompilable, /*defer=*/origin_.state != nullptr);
    if (mlir::func::FuncOp entry = passes::entryOf(module); entry->hasAttr(passes::kCompiledAttribute))
      return std::make_shared<Variant>(compiler_.compile(key, entry, std::move(variables), stage));
  }
  return std::make_shared<Variant>(compiler_, held, std::move(variables), key, stage);
}

std::vector<Profile::InterpretedOp> interpretedOps(mlir::ModuleOp module, const OpTimes& times) {
  llvm::MapVector<std::pair<llvm::StringRef, llvm::StringRef>, loader::KernelTime> nodes;
  for (mlir::func::FuncOp function : module.getOps<mlir::func::FuncOp>()) {
    if (function->hasAttr(passes::kCompiledAttribute) || function->hasAttr(passes::kDeferredAttribute)) continue;
    function.getBody().walk([&](mlir::Operation* op) {
      if (mlir::isa<hub::ConstantOp, hub::YieldOp, mlir::func::CallOp, mlir::func::ReturnOp>(op)) return;
      const llvm::StringRef kind = hub::nodeKind(op->getLoc());
      loader::KernelTime& sum =
          nodes[{hub::nodeName(op->getLoc()), kind.empty() ? op->getName().getStringRef() : kind}];
      const loader::KernelTime time = times.lookup(op);
      sum = {std::max(sum.calls, time.calls), sum.total + time.total};
    });
  }
  std::vector<Profile::InterpretedOp> ops;
  for (const auto& [node, time] : nodes) ops.push_back({node.first.str(), node.second.str(), time});
  return ops;
}

} // namespace tensmith::driver
