#include "driver/run/Session.h"

#include "dialects/tf/Dialect.h"
#include "dialects/tf/Transforms.h"
#include "formats/tensorflow/Graph.pb.h"
#include "passes/gradient/Gradient.h"
#include "support/ErrorKinds.h"

#include <filesystem>

namespace tensmith::driver {
namespace {

using llvm::StringRef;
using mlir::func::FuncOp;
using passes::OwnedModule;

constexpr llvm::StringLiteral kWhyNoValue = "run the op that initialises or restores it first";

FuncOp entryOf(const Session::Step& step) { return *step.module->get().getOps<FuncOp>().begin(); }

/// A table is several variables, named `TABLE/PART`.
bool belongsTo(StringRef variable, const llvm::StringSet<>& resources) {
  return resources.contains(variable) || resources.contains(variable.rsplit('/').first);
}

std::vector<std::string> sorted(const llvm::StringSet<>& set) {
  std::vector<std::string> names(set.keys().begin(), set.keys().end());
  llvm::sort(names);
  return names;
}

/// Returns the shapes that they had.
std::vector<std::optional<Shape>> unrankArguments(FuncOp function) {
  std::vector<std::optional<Shape>> shapes;
  for (mlir::BlockArgument argument : function.getArguments()) {
    const auto type = mlir::cast<mlir::TensorType>(argument.getType());
    shapes.push_back(type.hasRank() ? std::optional(Shape(type.getShape())) : std::nullopt);
    argument.setType(mlir::UnrankedTensorType::get(type.getElementType()));
  }
  function.setType(
      mlir::FunctionType::get(function.getContext(), function.front().getArgumentTypes(), function.getResultTypes()));
  return shapes;
}

OwnedModule importEntry(Session::Step& step, FuncOp entry, const Request& request) {
  step.uninitialized.clear();
  step.isUnsupported = false;
  OwnedModule module = import::fromTensorflow(entry, request, step.surroundings);
  passes::expandGradients(*module);
  for (const passes::UnsupportedOp& op : passes::unsupportedOps(*module)) {
    step.isUnsupported = true;
    if (step.uninitialized.empty() && StringRef(op.reason).ends_with(kWhyNoValue))
      step.uninitialized = format("node '{}' ({}): {}", op.node, op.kind, op.reason);
  }
  return module;
}

std::string prefixAmong(const Tensors& inputs) {
  const auto strings = llvm::to_vector(llvm::make_filter_range(
      inputs, [](const Tensor& input) { return input.type() == DType::String && input.count() == 1; }));
  if (strings.size() != 1)
    fail("restoring variables needs one string fed, the checkpoint's prefix, but is fed {}", strings.size());
  return std::filesystem::absolute(strings[0].values<std::string>()[0]);
}

} // namespace

/// The model's signatures are the session's steps.
class Session::Steps final : public Frontend {
public:
  explicit Steps(Session& session) : session_(session) {}

  StringRef dialect() const override { return "tf"; }
  std::vector<std::string> separateSignatures() override { return {"main"}; }
  OwnedModule edge(const Request&) override { return session_.current_->module->get().clone(); }
  OwnedModule import(const Request& request) override { return session_.import(request); }

private:
  Session& session_;
};

Session::Session(Model& model) : model_(model), source_(model.compiler().source()) {
  source_.adopt(std::make_unique<Steps>(*this));
  if (source_.formatName() != "saved_model") return;
  saved_.emplace(savedmodel::Folder(source_.files()), source_.loading().tags, source_.loading().checkpoint,
                 source_.context());
  if (saved_->hasCheckpoint()) saved_->checkpoint();
}

void Session::follow(const std::shared_ptr<const proto::GraphDef>& graph) {
  const auto& functions = graph->library().function();
  if (graph_ && graph->node_size() <= nodes_ && functions.size() <= functions_) return;
  graph_.emplace(graph);
  const auto cover = [&](const auto& messages, int& covered) {
    for (; covered < messages.size(); ++covered)
      graphKey_ = Digest::of(graphKey_, Digest::ofBytes(messages[covered].SerializeAsString()));
  };
  cover(graph->node(), nodes_);
  cover(functions, functions_);
  graphKey_ = Digest::of(graphKey_, graph->versions().producer());
  for (const auto& gradient : graph->library().gradient())
    graphKey_ = Digest::of(graphKey_, gradient.SerializeAsString());
}

Session::Step& Session::addStep(const std::shared_ptr<const proto::GraphDef>& graph, const graphdef::Cut& cut) {
  if (cut.fetches.empty() && cut.targets.empty()) failWith<MissingError>("a run needs something to fetch, or a target");
  follow(graph);
  std::vector<std::string> fed;
  llvm::append_range(fed, llvm::map_range(cut.feeds, std::mem_fn(&graphdef::Feed::name)));
  for (const graphdef::Feed& needed : graph_->complete(cut, source_.context()).feeds)
    if (!llvm::is_contained(fed, needed.name))
      failWith<MissingError>("the run needs the placeholder '{}', which is not fed", needed.name);

  Step step{.cut = cut, .key = Digest::of(graphKey_, fed, cut.fetches, cut.targets)};
  step.module = source_.hold(graph_->createModule(source_.context()));
  const mlir::ModuleOp module = step.module->get();
  const FuncOp entry = graph_->addEntry(module, "main", cut);
  tf::toPlainOps(module);
  step.statedShapes = unrankArguments(entry);
  step.restores = savedmodel::readsCheckpoint(module);
  step.named = import::resourcesIn(module);
  step.writes = import::resourcesWrittenBy(entry);
  return steps_.emplace_back(std::move(step));
}

void Session::survey(Step& step) {
  current_ = &step;
  import::Surroundings& surroundings = step.surroundings = {.written = step.writes, .whyNoValue = kWhyNoValue.str()};
  if (saved_) surroundings.readAsset = [this](StringRef path) { return saved_->readAsset(path); };
  llvm::StringSet<> valued;
  step.assumed.clear();
  for (const StringRef resource : step.named.keys()) {
    if (changing_.contains(resource)) surroundings.written.insert(resource);
    if (written_.contains(resource)) valued.insert(resource);
    if (!valued.contains(resource) || !surroundings.written.contains(resource)) step.assumed.insert(resource);
  }
  // A variable's name may be another's with one more part.
  const auto isValued = [&](StringRef name) {
    return belongsTo(name, valued) && (valued.contains(name) || !step.named.contains(name));
  };
  for (const auto& [name, value] : model_.state().values(isValued)) surroundings.values.emplace_back(name, value);
}

void Session::prepare(Step& step) {
  survey(step);
  const llvm::StringSet<>& state = step.surroundings.written;
  Digest key = Digest::of(step.key, sorted(state));
  for (const auto& [name, value] : step.surroundings.values) {
    const bool changes = step.named.contains(name) ? state.contains(name) : belongsTo(name, state);
    key = changes ? Digest::of(key, name, TensorType::of(value)) : Digest::of(key, name, value);
  }
  // The disk cache tells steps apart by their signatures.
  entryOf(step).setName(key.hex());
  step.function = std::make_shared<Function>(model_, Selection{.signature = key.hex()});
  step.hasRun = false;
  ++preparations_;
}

void Session::begin(Step& step) {
  current_ = &step;
  if (std::exchange(step.clearedAt, preparations_) == preparations_) return;
  for (Step& other : steps_) {
    if (&other == &step || !other.function) continue;
    for (const StringRef resource : step.writes.keys()) {
      if (!other.assumed.contains(resource)) continue;
      other.function = nullptr;
      if (saved_ || written_.contains(resource)) changing_.insert(resource);
    }
    if (!other.function) other.surroundings = {};
  }
}

void Session::finish(Step& step) {
  if (std::exchange(step.hasRun, true)) return;
  for (const StringRef resource : step.writes.keys()) {
    written_.insert(resource);
    step.assumed.erase(resource);
  }
}

OwnedModule Session::import(const Request& request) {
  Step& step = *current_;
  if (saved_ && !step.hasInitializers) {
    OwnedModule whole = step.module->get().clone();
    saved_->addInitializers(*whole);
    step.module = source_.hold(std::move(whole));
    step.hasInitializers = true;
  }
  return importEntry(step, entryOf(step), request);
}

// The values are new in each run, so the step is interpreted and nothing of it is kept.
Tensors Session::restore(Step& step, const Tensors& inputs) {
  const std::string prefix = prefixAmong(inputs);
  std::vector<File> files;
  for (const File& file : savedmodel::filesOfCheckpoint(prefix)) files.push_back(MappedFile::detach(file));
  if (files.empty()) failWith<NameError>("there is no checkpoint with the prefix '{}'", prefix);
  savedmodel::Checkpoint checkpoint(savedmodel::Folder(files), prefix, source_.context());
  const OwnedModule plain = step.module->get().clone();
  savedmodel::inlineCheckpoint(*plain, checkpoint);

  survey(step);
  Request request;
  for (const auto [feed, input] : llvm::zip(step.cut.feeds, inputs))
    request.feeds.push_back({feed.name, Shape(input.shape())});
  const OwnedModule module = importEntry(step, *plain.get().getOps<FuncOp>().begin(), request);
  Model once(*module, {.engine = Engine::Reference});
  Tensors outputs = Function(once)(inputs);
  begin(step);
  const auto isWritten = [&](StringRef name) { return belongsTo(name, step.writes); };
  for (const auto& [name, value] : once.state().values(isWritten)) model_.state().set(name, value.clone());
  finish(step);
  step.surroundings = {};
  return outputs;
}

} // namespace tensmith::driver
