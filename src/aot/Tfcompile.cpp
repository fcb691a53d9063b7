#include "aot/Tfcompile.h"

#include "dialects/hub/Nodes.h"
#include "import/tensorflow/Importer.h"

namespace tensmith::aot {
namespace {

using Item = graphdef::Config::Item;
using Buffer = driver::Manifest::Buffer;

std::string tensorOf(const Item& item) { return format("{}:{}", item.node, item.output); }

/// The hub names a variable as its handles share it.
std::vector<std::string> variablesOf(driver::Source& source, const driver::Request& request,
                                     llvm::ArrayRef<Item> items) {
  if (items.empty()) return {};
  llvm::StringMap<std::string> shared;
  source.edge(request)->get().walk([&](mlir::Operation* op) {
    if (llvm::is_contained({"VarHandleOp", "VariableV2", "Variable"}, op->getName().stripDialect()))
      shared[hub::nodeName(op->getLoc())] = import::flow::sharedNameOf(op);
  });
  std::vector<std::string> names;
  for (const Item& item : items) {
    if (!shared.contains(item.node)) fail("'{}' is not a variable that the fetches depend on", item.node);
    names.push_back(shared[item.node]);
  }
  return names;
}

void nameAfter(std::vector<Buffer>& buffers, llvm::ArrayRef<Item> items, llvm::StringRef role) {
  for (auto [buffer, item] : llvm::zip(buffers, items)) {
    const bool free = buffer.batched || (item.shape && !isStatic(*item.shape));
    if ((item.type && item.type != buffer.port.type) || (item.shape && !free && item.shape != buffer.port.shape))
      fail("the configuration has the {} '{}' as {}, but it is {}", role, item.node,
           TensorType{item.type.value_or(buffer.port.type), item.shape.value_or(*buffer.port.shape)}.describe(),
           buffer.port.describe());
    // A variable without a name of its own has that of its node.
    buffer.port.names = {item.name.empty() && role == "variable" ? item.node : item.name};
  }
}

void addPrefix(std::vector<Buffer>& buffers, llvm::StringRef prefix) {
  for (Buffer& buffer : buffers) {
    std::string name = prefix.str() + buffer.port.name();
    llvm::replace(name, '/', '_');
    buffer.port.names = {name};
  }
}

} // namespace

Compilation compileByConfig(driver::Model& model, const graphdef::Config& config, CompileOptions options) {
  driver::Request request;
  for (const Item& feed : config.feeds) request.feeds.push_back({tensorOf(feed), feed.shape});
  for (const Item& fetch : config.fetches) request.outputs.push_back(tensorOf(fetch));
  for (const Item& variable : config.variables) request.variables.push_back({variable.node, variable.shape});
  driver::Source& source = model.compiler().source();
  const auto signature = driver::Signature::of(passes::entryOf(source.select(request)->get()));
  std::set<size_t> fed;
  for (const Item& feed : config.feeds)
    fed.insert(signature.inputNamed(options.firstInputs.emplace_back(tensorOf(feed))));
  for (const auto [index, input] : llvm::enumerate(signature.inputs))
    if (!fed.contains(index)) fail("the fetches depend on '{}', which the configuration does not feed", input.name());
  options.entries = {request};
  options.firstVariables = variablesOf(source, request, config.variables);

  Compilation done = compile(model, options);
  driver::Manifest::Entry& entry = done.manifest.entries.front();
  nameAfter(entry.inputs, config.feeds, "feed");
  nameAfter(entry.outputs, config.fetches, "fetch");
  nameAfter(done.manifest.variables, config.variables, "variable");
  const std::vector<size_t> unwritten = std::exchange(done.readOnlyVariables, {});
  for (const auto [index, variable] : llvm::enumerate(config.variables)) {
    if (!variable.readOnly) continue;
    if (!llvm::is_contained(unwritten, index))
      fail("the configuration has '{}' as readonly, but the graph assigns it", variable.node);
    done.readOnlyVariables.push_back(index);
  }
  return done;
}

Compilation compileSignature(driver::Model& model, const std::string& signature, llvm::ArrayRef<std::string> variables,
                             CompileOptions options) {
  driver::Request request{signature};
  for (const std::string& variable : variables) request.variables.push_back({variable});
  if (!llvm::is_contained(variables, "*")) {
    const auto items = llvm::map_to_vector(variables, [](const std::string& node) { return Item{node}; });
    options.firstVariables = variablesOf(model.compiler().source(), request, items);
  }
  options.entries = {request};
  Compilation done = compile(model, options);
  addPrefix(done.manifest.entries.front().inputs, "feed_");
  addPrefix(done.manifest.entries.front().outputs, "fetch_");
  addPrefix(done.manifest.variables, "param_");
  return done;
}

} // namespace tensmith::aot
