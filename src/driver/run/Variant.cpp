#include "driver/run/Variant.h"

#include "dialects/hub/Layers.h"
#include "dialects/hub/Nodes.h"
#include "passes/Rewrite.h"
#include "passes/SizeSources.h"
#include "reference/Interpreter.h"
#include "support/Stage.h"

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
  const int64_t earlier = std::ssize(profile.kernels);
  for (plan::ArenaUse use : executable.arenaUses()) {
    use.offset += profile.arenaBytes;
    use.first += earlier;
    use.last += earlier;
    for (int64_t& user : use.users) user += earlier;
    profile.arena.push_back(std::move(use));
  }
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
      HeldModule cluster = compiler.source().hold(passes::extract(function));
      deferred_[function] = std::make_unique<Variants>(
          compiler, Variants::Origin{.module = [cluster](llvm::ArrayRef<passes::Input>) { return cluster; },
                                     .decidingInputs = passes::shapeDecidingInputs(passes::entryOf(cluster->get())),
                                     .key = clusterKey,
                                     .stage = clusterStage});
    }
  }
}

Variant::~Variant() = default;

std::vector<Port> Variant::resultTypes() const {
  std::vector<Port> types;
  if (whole_)
    for (const auto& [type, shape] : whole_->interface().results) types.push_back({.type = type, .shape = shape});
  else
    for (const mlir::Type type : mlir::func::FuncOp(entry_).getResultTypes()) types.push_back(Port::of(type, {}));
  return types;
}

Tensors Variant::call(llvm::ArrayRef<Tensor> arguments) {
  if (whole_) return whole_->call(arguments);
  Clock::time_point start = timed_ ? Clock::now() : Clock::time_point();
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
    if (const Variant* variant = variants->latest())
      variant->addTo(profile);
    else
      llvm::append_range(profile.deferred, hub::layersOf(passes::opsIn(function)));
}

void Variant::clearTimes() {
  if (whole_) whole_->clearTimes();
  times_.clear();
  for (const auto& [function, executable] : compiled_) executable->clearTimes();
  for (const auto& [function, variants] : deferred_)
    if (Variant* variant = variants->latest()) variant->clearTimes();
}

std::shared_ptr<Variant> Variants::select(llvm::ArrayRef<Tensor> inputs, llvm::ArrayRef<unsigned> blank) {
  const auto found = llvm::find_if(recent_, [&](const Choice& choice) { return fits(choice, inputs, blank); });
  if (found != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, found);
    return found->variant;
  }
  const auto isolate = compiler_.options().isolate;
  if (isolate == nullptr) return add(inputs, blank);
  std::shared_ptr<Variant> added;
  isolate([&] { added = add(inputs, blank); });
  return added;
}

bool Variants::fits(const Choice& choice, llvm::ArrayRef<Tensor> inputs, llvm::ArrayRef<unsigned> blank) const {
  for (const auto [shape, input] : llvm::zip(choice.shapes, inputs))
    if (input.shape() != ShapeRef(shape)) return false;
  for (const auto& [position, value] : choice.values)
    if (llvm::is_contained(blank, position) || !value.identicalTo(inputs[position])) return false;
  for (const auto [position, index, value] : choice.entries)
    if (llvm::is_contained(blank, position) || inputs[position].integerAt(index) != value) return false;
  return llvm::all_of(choice.variables, [&](const auto& variable) {
    return origin_.state->shapeOf(variable.first) == ShapeRef(variable.second);
  });
}

std::shared_ptr<Variant> Variants::add(llvm::ArrayRef<Tensor> inputs, llvm::ArrayRef<unsigned> blank) {
  Choice choice;
  std::vector<passes::Input> known;
  for (const Tensor& input : inputs) known.push_back({choice.shapes.emplace_back(input.shape())});
  Digest key = Digest::of(origin_.key, choice.shapes);
  // A module that is imported with some values may turn out to need more.
  const Needs* needs = nullptr;
  for (llvm::ArrayRef<unsigned> deciding = origin_.decidingInputs; needs == nullptr || !deciding.empty();
       deciding = needs->values) {
    for (const unsigned position : deciding) {
      if (llvm::is_contained(blank, position)) return nullptr;
      known[position].value = choice.values.emplace_back(position, inputs[position].clone()).second;
      key = Digest::of(key, position, inputs[position]);
    }
    needs = &needsOf(known, origin_.dependsOnInputs ? key : origin_.key);
  }
  for (const auto [position, entries] : llvm::enumerate(needs->entries))
    for (int64_t i = 0; (entries >> i) != 0; ++i) {
      if (((entries >> i) & 1) == 0) continue;
      if (llvm::is_contained(blank, position)) return nullptr;
      choice.entries.push_back({static_cast<unsigned>(position), i, inputs[position].integerAt(i)});
      key = Digest::of(key, position, i, choice.entries.back().value);
    }
  for (const size_t slot : needs->slots)
    if (slot != State::kNoSlot)
      key = Digest::of(key, choice.variables.emplace_back(slot, origin_.state->shapeOf(slot)).second);

  if (recent_.size() == kCapacity) recent_.pop_back();
  choice.variant = build(known, inputs, *needs, key);
  recent_.push_front(std::move(choice));
  compiler_.source().releaseDeadWeights();
  return recent_.front().variant;
}

const Variants::Needs& Variants::needsOf(llvm::ArrayRef<passes::Input> inputs, const Digest& key) {
  if (const auto found = needs_.find({key.low, key.high}); found != needs_.end()) return found->second;
  HeldModule held;
  const auto module = [&] { return held ? held : held = origin_.module(inputs); };
  Needs needs;
  if (origin_.hasDecidingEntries)
    needs.entries = compiler_.cache().remember(Digest::of(key, std::string("entries")), [&] {
      return passes::decidingEntries(passes::entryOf(module()->get()));
    });
  if (origin_.dependsOnInputs)
    needs.values = compiler_.cache().remember(Digest::of(key, std::string("values")), [&] {
      std::vector<unsigned> positions = passes::shapeDecidingInputs(passes::entryOf(module()->get()));
      std::erase_if(positions, [&](unsigned position) {
        return inputs[position].value || (!needs.entries.empty() && needs.entries[position] != 0);
      });
      return positions;
    });
  if (origin_.state != nullptr && needs.values.empty()) needs.slots = origin_.state->slotsOf(key, module);
  if (needs_.size() >= kCapacity * kCapacity) needs_.clear();
  return needs_[{key.low, key.high}] = std::move(needs);
}

std::shared_ptr<Variant> Variants::build(llvm::ArrayRef<passes::Input> inputs, llvm::ArrayRef<Tensor> values,
                                         const Needs& needs, const Digest& key) {
  const auto inSlots = [&](std::vector<size_t> variables) {
    for (size_t& variable : variables) variable = needs.slots[variable];
    return variables;
  };
  const auto whole = [&](Compiled compiled) {
    return std::make_shared<Variant>(Compiled{std::move(compiled.executable), inSlots(compiled.variables)});
  };
  if (Compiled cached = compiler_.load(key); cached.executable) return whole(std::move(cached));

  const Stage compiling(compiler_.options().engine == Engine::Jit ? "compiling" : "preparing");
  const std::string stage = built_++ == 0 ? origin_.stage : within(origin_.stage, format("variant{}", built_));
  const HeldModule selected = origin_.module(inputs);
  passes::requireSupported(selected->get());
  auto [specialized, variables] =
      passes::specialize(selected->get(), inputs,
                         origin_.state ? origin_.state->variables(selected->get()) : std::vector<passes::Variable>());
  const HeldModule held = compiler_.source().hold(std::move(specialized));
  const mlir::ModuleOp module = held->get();
  for (const auto [argument, entries, value] : llvm::zip(passes::entryOf(module).getArguments(), needs.entries, values))
    if (entries != 0) passes::fixEntries(argument, entries, value);
  passes::lowerForExecution(module, compiler_.passOptions(stage));
  compiler_.source().releaseDeadWeights();
  if (compiler_.options().engine == Engine::Jit) {
    passes::splitIntoClusters(module, codegen::isCompilable, /*defer=*/origin_.state != nullptr);
    if (mlir::func::FuncOp entry = passes::entryOf(module); entry->hasAttr(passes::kCompiledAttribute))
      return whole(compiler_.compile(key, entry, std::move(variables), stage));
  }
  return std::make_shared<Variant>(compiler_, held, inSlots(std::move(variables)), key, stage);
}

std::vector<Profile::InterpretedOp> interpretedOps(mlir::ModuleOp module, const OpTimes& times) {
  llvm::MapVector<std::pair<llvm::StringRef, llvm::StringRef>, llvm::SmallVector<mlir::Operation*>> nodes;
  for (mlir::func::FuncOp function : module.getOps<mlir::func::FuncOp>()) {
    if (function->hasAttr(passes::kCompiledAttribute) || function->hasAttr(passes::kDeferredAttribute)) continue;
    function.getBody().walk([&](mlir::Operation* op) {
      if (mlir::isa<hub::ConstantOp, hub::YieldOp, mlir::func::CallOp, mlir::func::ReturnOp>(op)) return;
      const llvm::StringRef kind = hub::nodeKind(op->getLoc());
      nodes[{hub::nodeName(op->getLoc()), kind.empty() ? op->getName().getStringRef() : kind}].push_back(op);
    });
  }
  std::vector<Profile::InterpretedOp> ops;
  for (const auto& [node, parts] : nodes) {
    loader::KernelTime sum;
    for (mlir::Operation* part : parts) {
      const loader::KernelTime time = times.lookup(part);
      sum = {std::max(sum.calls, time.calls), sum.total + time.total};
    }
    ops.push_back({node.first.str(), node.second.str(), sum, hub::layersOf(parts)});
  }
  return ops;
}

} // namespace tensmith::driver
