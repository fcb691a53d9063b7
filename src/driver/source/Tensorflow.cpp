#include "driver/source/Tensorflow.h"

#include "dialects/tf/Executor.h"
#include "dialects/tf/SavedModel.h"
#include "dialects/tf/Transforms.h"
#include "driver/source/Source.h"
#include "formats/savedmodel/SavedModel.h"
#include "formats/tensorflow/Text.h"
#include "formats/tensorflow/Writer.h"
#include "import/Tensorflow.h"
#include "passes/gradient/Gradient.h"
#include "support/ErrorKinds.h"

namespace tensmith::driver {
namespace {

using llvm::StringRef;
using mlir::func::FuncOp;
using passes::OwnedModule;

[[noreturn]] void refuseSignature(StringRef asked, llvm::ArrayRef<std::string> keys) {
  const std::string known =
      llvm::join(llvm::map_range(keys, [](const std::string& key) { return "'" + key + "'"; }), ", ");
  if (keys.empty()) failWith<NameError>("the model has no signature; name the tensors to fetch with --output");
  if (asked.empty()) failWith<NameError>("the model has several signatures; choose one of {} with --signature", known);
  failWith<NameError>("the model has no signature '{}'; it has {}", asked, known);
}

/// The key that a request stands for. The first is the default if it is the only one, or has a default's name.
StringRef keyFor(const Request& request, llvm::ArrayRef<std::string> keys) {
  const bool hasDefault = !keys.empty() && (keys.size() == 1 || keys[0] == "serving_default" || keys[0] == "main");
  if (request.signature.empty() ? !hasDefault : !llvm::is_contained(keys, request.signature))
    refuseSignature(request.signature, keys);
  return request.signature.empty() ? keys[0] : request.signature;
}

std::vector<FuncOp> entriesOf(mlir::ModuleOp module) {
  std::vector<FuncOp> entries;
  for (FuncOp function : module.getOps<FuncOp>())
    if (function.isPublic() && !function->hasAttr(tf::kInitializerTypeAttribute)) entries.push_back(function);
  return entries;
}

/// Imports one function of a module of plain tf ops, which is kept for as long as requests name the same things.
class Flow : public Frontend {
public:
  explicit Flow(Source& source) : source_(source) {}

  StringRef dialect() const override { return "tf"; }

  OwnedModule import(const Request& request) override {
    Request names{request.signature, request.outputs};
    Digest key = Digest::of(request.signature, request.outputs);
    for (const Feed& feed : request.feeds) key = Digest::of(key, names.feeds.emplace_back(Feed{feed.name}).name);
    if (!plain_ || key != key_) plain_ = source_.hold(readPlain(names));
    key_ = key;
    OwnedModule module = import::fromTensorflow(entryFor(plain_->get(), request), request, surroundings_);
    passes::expandGradients(*module);
    return module;
  }

protected:
  virtual OwnedModule readPlain(const Request& request) {
    OwnedModule module = edge(request);
    tf::toPlainOps(*module);
    return module;
  }
  virtual FuncOp entryFor(mlir::ModuleOp module, const Request&) { return entriesOf(module).front(); }

  Source& source_;
  import::Surroundings surroundings_;

private:
  HeldModule plain_;
  Digest key_;
};

class GraphDef final : public Flow {
public:
  GraphDef(Source& source, graphdef::Graph graph) : Flow(source), graph_(std::move(graph)) {
    surroundings_.feedsAnyNode = true;
    surroundings_.whyNoValue = "a GraphDef holds none; freeze the graph, or give its SavedModel";
  }

  std::vector<std::string> separateSignatures() override { return {"main"}; }

  OwnedModule edge(const Request& request) override {
    keyFor(request, separateSignatures());
    graphdef::Cut cut{.fetches = request.outputs};
    for (const Feed& feed : request.feeds) cut.feeds.push_back({feed.name, feed.shape});
    // A node of a function can only be found among what the graph's own outputs need.
    const auto isNode = [&](const std::string& name) { return graph_.hasNode(name); };
    if (graph_.hasFunctions() && !llvm::all_of(cut.fetches, isNode)) {
      cut.fetches = graph_.complete({}, source_.context()).fetches;
      llvm::append_range(cut.fetches, llvm::make_filter_range(request.outputs, isNode));
    }
    OwnedModule module = graph_.read(cut, source_.context());
    if (FuncOp entry = entriesOf(*module).front(); entry.getName() != "main")
      entry->setAttr(tf::kExportedNamesAttribute, mlir::Builder(entry).getStrArrayAttr({"main"}));
    return module;
  }

  Tensor defaultOf(StringRef input) override { return graph_.constantAt(input, source_.context()); }

private:
  graphdef::Graph graph_;
};

class Text final : public Flow {
public:
  Text(Source& source, OwnedModule module) : Flow(source), module_(source.hold(std::move(module))) {

    for (FuncOp entry : entriesOf(module_->get())) {
      const StringRef key = import::signatureKeyOf(entry);
      keys_.insert(key == "serving_default" || key == "main" ? keys_.begin() : keys_.end(), key.str());
    }
    if (keys_.empty()) fail("{}: the module has no public function", source.file().path());
  }

  std::vector<std::string> separateSignatures() override { return keys_; }
  OwnedModule edge(const Request& request) override {
    OwnedModule module = module_->get().clone();
    if (request.signature.empty() && request.feeds.empty() && request.outputs.empty()) return module;
    const std::vector<FuncOp> entries = entriesOf(*module);
    const FuncOp chosen = *std::ranges::find(entries, keyFor(request, keys_), import::signatureKeyOf);
    for (FuncOp other : entries)
      if (other != chosen && !request.signature.empty()) other.setPrivate();
    import::fixShapes(chosen, request.feeds);
    if (!request.outputs.empty()) tf::chooseResults(chosen, request.outputs);
    return module;
  }

private:
  OwnedModule readPlain(const Request&) override { return Flow::readPlain({}); }

  FuncOp entryFor(mlir::ModuleOp module, const Request& request) override {
    const std::vector<FuncOp> entries = entriesOf(module);
    for (const FuncOp entry : entries) surroundings_.written.insert_range(import::resourcesWrittenBy(entry).keys());
    return *std::ranges::find(entries, keyFor(request, keys_), import::signatureKeyOf);
  }

  HeldModule module_;
  std::vector<std::string> keys_;
};

class SavedModel final : public Flow {
public:
  explicit SavedModel(Source& source)
      : Flow(source), model_(savedmodel::Folder(source.files()), source.loading().tags, source.loading().checkpoint,
                             source.context()) {
    for (const savedmodel::Signature& signature : model_.signatures()) keys_.push_back(signature.key);
    surroundings_.feedsAnyNode = true;
    surroundings_.readAsset = [this](StringRef path) { return model_.readAsset(path); };
    surroundings_.whyNoValue = model_.hasCheckpoint() ? "neither the checkpoint nor the init op gives it one"
                                                      : "the folder lacks the checkpoint 'variables/variables.index'";
  }

  std::vector<std::string> separateSignatures() override {
    return keys_.empty() ? std::vector<std::string>{"main"} : keys_;
  }
  OwnedModule edge(const Request& request) override {
    const bool isWhole = request.signature.empty() && request.outputs.empty() && !keys_.empty();
    std::vector<savedmodel::Signature> cuts{
        cutFor({isWhole ? keys_.front() : request.signature, request.outputs, request.feeds})};
    if (isWhole) llvm::append_range(cuts, model_.signatures().drop_front());
    OwnedModule module = model_.readProgram(cuts);
    import::fixShapes(entriesOf(*module).front(), request.feeds);
    return module;
  }

  Tensor defaultOf(StringRef input) override { return model_.graph().constantAt(input, source_.context()); }

  std::vector<Fact> facts(StringRef key) override {
    if (key.empty()) return factsOfFile();
    std::vector<Fact> facts;
    for (const savedmodel::Signature& signature : model_.signatures()) {
      if (signature.key != key) continue;
      facts.push_back({"method", signature.method});
      for (const savedmodel::Port& port : signature.inputs) facts.push_back({"input " + port.key, describe(port)});
      for (const savedmodel::Port& port : signature.outputs) facts.push_back({"output " + port.key, describe(port)});
    }
    return facts;
  }

private:
  using Port = savedmodel::Port;

  static std::string describe(const Port& port) {
    if (!port.element) return port.tensor;
    return format("{} ({} {}{})", port.tensor, tf::typeName(port.element),
                  port.shape ? toString(*port.shape) : "of any shape", port.hasDefault ? ", optional" : "");
  }

  static bool isNamed(const Port& port, StringRef name) {
    const auto plain = [](StringRef tensor) { return tensor.ends_with(":0") ? tensor.drop_back(2) : tensor; };
    return port.key == name || plain(port.tensor) == plain(name);
  }

  std::vector<Fact> factsOfFile() const {
    std::vector<Fact> facts;
    if (!model_.tensorflowVersion().empty())
      facts.push_back({"written by", format("TensorFlow {}", model_.tensorflowVersion())});
    for (const auto [position, tags] : llvm::enumerate(model_.tagSets()))
      facts.push_back({position == 0 ? "tags" : "other tags", tags});
    for (const auto& [name, arguments] : model_.concreteFunctions()) facts.push_back({"function " + name, arguments});
    return facts;
  }

  OwnedModule readPlain(const Request& request) override {
    const savedmodel::Signature cut = cutFor(request);
    // What a lone signature writes shows when it is imported.
    if (!surveyed_ && (keys_.size() > 1 || !request.outputs.empty())) survey();
    return model_.readProgram(cut);
  }

  void survey() {
    surveyed_ = true;
    for (const savedmodel::Signature& signature : model_.signatures()) {
      try {
        const OwnedModule module = model_.readFunction(signature);
        surroundings_.written.insert_range(import::resourcesWrittenBy(entriesOf(*module).front()).keys());
      } catch (const Error&) {
        // A signature that cannot be read never runs, so it writes nothing.
        continue;
      }
    }
  }

  /// The signature with the request's outputs, and with the inputs that those need once its inner nodes are fed.
  savedmodel::Signature cutFor(const Request& request) {
    savedmodel::Signature cut{"main"};
    if (!keys_.empty() || request.outputs.empty() || (!request.signature.empty() && request.signature != cut.key))
      cut = model_.signatures()[llvm::find(keys_, keyFor(request, keys_)) - keys_.begin()];
    const auto isFed = [&](const Port& port) {
      return llvm::any_of(request.feeds, [&](const Feed& feed) { return isNamed(port, feed.name); });
    };
    if (!request.outputs.empty()) cut.outputs = outputsFor(cut, request.outputs);

    graphdef::Cut asked;
    for (const Port& port : cut.outputs) asked.fetches.push_back(port.tensor);
    for (const Feed& feed : request.feeds)
      if (!find(cut.inputs, feed.name) && model_.graph().hasNode(feed.name)) asked.feeds.push_back({feed.name});
    const bool feedsInside = !asked.feeds.empty();
    if (asked.fetches.empty() || (!feedsInside && request.outputs.empty())) return cut;
    for (const Port& port : cut.inputs)
      if (!feedsInside || isFed(port)) asked.feeds.push_back({port.tensor});
    const std::vector<graphdef::Feed> needed = model_.graph().complete(asked, source_.context()).feeds;
    std::erase_if(cut.inputs, [&](const Port& port) {
      return llvm::none_of(needed, [&](const graphdef::Feed& feed) { return isNamed(port, feed.name); });
    });
    for (const graphdef::Feed& feed : needed)
      if (!find(cut.inputs, feed.name)) cut.inputs.push_back({"", feed.name});
    return cut;
  }

  std::vector<Port> outputsFor(const savedmodel::Signature& signature, llvm::ArrayRef<std::string> names) const {
    std::vector<Port> ports;
    bool allFound = true;
    for (const std::string& name : names) {
      if (const Port* own = find(signature.outputs, name))
        ports.push_back(*own);
      else if (const Port* input = find(signature.inputs, name))
        ports.push_back(*input);
      else if (model_.graph().hasNode(name))
        ports.push_back({"", name});
      else
        allFound = false;
    }
    // A position, or a node of a function, can only be found among the signature's own outputs and what they need.
    if (!allFound) ports.insert(ports.begin(), signature.outputs.begin(), signature.outputs.end());
    return ports;
  }

  /// A key wins over the name of another port's tensor.
  static const Port* find(llvm::ArrayRef<Port> ports, StringRef name) {
    const Port* found = std::ranges::find(ports, name, &Port::key);
    if (found == ports.end()) found = llvm::find_if(ports, [&](const Port& port) { return isNamed(port, name); });
    return found == ports.end() ? nullptr : found;
  }

  savedmodel::SavedModel model_;
  std::vector<std::string> keys_;
  bool surveyed_ = false;
};

} // namespace

std::unique_ptr<Frontend> openGraphDef(Source& source) {
  return std::make_unique<GraphDef>(source, graphdef::Graph(source.file()));
}
std::unique_ptr<Frontend> openSavedModel(Source& source) { return std::make_unique<SavedModel>(source); }

std::unique_ptr<Frontend> openTensorflowText(Source& source, OwnedModule module) {
  graphdef::normalizeText(*module);
  if (tf::isUncut(module->lookupSymbol<FuncOp>("main")))
    return std::make_unique<GraphDef>(source, graphdef::Graph(graphdef::toMessage(*module)));
  return std::make_unique<Text>(source, std::move(module));
}

} // namespace tensmith::driver
