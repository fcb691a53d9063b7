// Chooses a signature and its outputs, and lists what they need that cannot run.
#include "dialects/hub/Signature.h"
#include "passes/Core.h"
#include "passes/Pipeline.h"
#include "passes/Rewrite.h"
#include "passes/Variables.h"
#include "support/ErrorKinds.h"

namespace tensmith::passes {
namespace {

using mlir::func::FuncOp;

constexpr size_t kMostFeedsAdvised = 8;

/// "'a', 'b' and 3 more".
std::string listed(llvm::ArrayRef<std::string> names, size_t most = 12) {
  std::string text;
  for (const std::string& name : names.take_front(most)) text += format("{}'{}'", text.empty() ? "" : ", ", name);
  return names.size() > most ? format("{} and {} more", text, names.size() - most) : text;
}

std::vector<std::string> namesIn(mlir::DictionaryAttr attributes) {
  std::vector<std::string> names;
  if (const auto array = attributes ? attributes.getAs<mlir::ArrayAttr>(hub::kNamesAttribute) : nullptr)
    for (const mlir::Attribute name : array)
      if (const auto text = mlir::dyn_cast<mlir::StringAttr>(name)) names.push_back(text.str());
  return names;
}

/// Every name under which a value of a function can be fetched. Of two equal names, the first added counts.
class Fetchable {
public:
  struct Output {
    mlir::Value value;
    mlir::DictionaryAttr attributes;
  };

  explicit Fetchable(FuncOp function) : function_(function), builder_(function.getContext()) {
    const mlir::ValueRange results = function.front().back().getOperands();
    for (auto [i, result] : llvm::enumerate(results)) add(format("result{}", i), result, function.getResultAttrDict(i));
    for (auto [i, argument] : llvm::enumerate(function.getArguments())) add(format("arg{}", i), argument);
    for (auto [i, result] : llvm::enumerate(results))
      for (const std::string& name : namesIn(function.getResultAttrDict(i))) add(name, result);
    for (auto [i, argument] : llvm::enumerate(function.getArguments()))
      for (const std::string& name : namesIn(function.getArgAttrDict(i))) add(name, argument);
    for (hub::LabelOp label : function.getOps<hub::LabelOp>()) add(label.getLabel(), label);
  }

  Output find(const std::string& name) {
    const auto found = outputs_.find(name);
    if (found == outputs_.end())
      failWith<NameError>("'{}' has no output or tensor named '{}'; its outputs are {}", function_.getName(), name,
                          resultNames());
    Output output = found->second;
    if (!output.attributes)
      output.attributes =
          builder_.getDictionaryAttr(builder_.getNamedAttr(hub::kNamesAttribute, builder_.getStrArrayAttr({name})));
    return output;
  }

private:
  void add(llvm::StringRef name, mlir::Value value, mlir::DictionaryAttr attributes = {}) {
    outputs_.try_emplace(name, Output{value, attributes});
  }

  std::string resultNames() {
    std::vector<std::string> shown;
    for (unsigned i = 0; i < function_.getNumResults(); ++i) {
      const std::vector<std::string> names = namesIn(function_.getResultAttrDict(i));
      shown.push_back(names.empty() ? format("result{}", i) : names.front());
    }
    return listed(shown);
  }

  FuncOp function_;
  mlir::Builder builder_;
  llvm::StringMap<Output> outputs_;
};

void chooseOutputs(FuncOp entry, llvm::ArrayRef<std::string> names) {
  Fetchable fetchable(entry);
  Values values;
  llvm::SmallVector<mlir::DictionaryAttr> attributes;
  for (const std::string& name : names) {
    const Fetchable::Output output = fetchable.find(name);
    values.push_back(output.value);
    attributes.push_back(output.attributes);
  }
  entry.front().back().setOperands(values);
  updateSignature(entry);
  entry.setAllResultAttrs(attributes);
}

std::vector<UnsupportedOp> opaqueOps(mlir::ModuleOp module, bool pending) {
  std::vector<UnsupportedOp> ops;
  for (hub::OpaqueOp op : opsIn<hub::OpaqueOp>(module)) {
    const auto feed = op->getAttrOfType<mlir::StringAttr>(hub::kFeedAttribute);
    if (op->hasAttr(hub::kPendingAttribute) == pending)
      ops.push_back({op.getSourceOp().str(), hub::nodeName(op.getLoc()).str(), op.getReason().value_or("").str(),
                     feed ? feed.str() : ""});
  }
  return ops;
}

void refuse(llvm::ArrayRef<UnsupportedOp> ops, llvm::StringRef verdict) {
  if (ops.empty()) return;
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> nodes;
  std::vector<std::string> flags;
  for (const UnsupportedOp& op : ops) {
    nodes[{op.kind, op.reason}].push_back(op.node);
    if (!op.feed.empty()) flags.push_back(format("--input {}=...", op.feed));
  }
  std::vector<std::string> parts;
  parts.reserve(nodes.size());
  for (const auto& [cause, names] : nodes)
    parts.push_back(
        format("{} ({}{}{})", cause.first, listed(names, 3), cause.second.empty() ? "" : ": ", cause.second));
  const std::string advice =
      flags.empty() || flags.size() > kMostFeedsAdvised
          ? ""
          : format("; feed past {} with {}", ops.size() == 1 ? "it" : "them", llvm::join(flags, " "));
  fail("{} {} {}: {}{}", ops.size(), ops.size() == 1 ? "op is" : "ops are", verdict, llvm::join(parts, ", "), advice);
}

} // namespace

FuncOp entryOf(mlir::ModuleOp module, llvm::StringRef signature) {
  const mlir::Attribute preferred = module->getAttr(hub::kDefaultEntryAttribute);
  if (signature.empty()) {
    if (const auto symbol = mlir::dyn_cast_if_present<mlir::FlatSymbolRefAttr>(preferred))
      signature = symbol.getValue();
    if (const auto text = mlir::dyn_cast_if_present<mlir::StringAttr>(preferred)) signature = text.getValue();
  }
  std::vector<FuncOp> entries;
  std::vector<std::string> keys;
  for (FuncOp function : module.getOps<FuncOp>())
    if (function.isPublic() && function.getBody().hasOneBlock()) {
      entries.push_back(function);
      keys.push_back(function.getName().str());
    }
  if (entries.empty()) fail("the model has no signature");
  if (signature.empty() && entries.size() == 1) return entries.front();
  const auto found = llvm::find(keys, signature.empty() ? "main" : signature);
  if (found != keys.end()) return entries[found - keys.begin()];
  if (signature.empty())
    failWith<NameError>("the model has several signatures; choose one of {} with --signature", listed(keys));
  failWith<NameError>("the model has no signature '{}'; it has {}", signature, listed(keys));
}

OwnedModule select(mlir::ModuleOp model, llvm::StringRef signature, llvm::ArrayRef<std::string> outputs) {
  OwnedModule module = model.clone();
  FuncOp entry = entryOf(*module, signature);
  const llvm::DenseSet<mlir::StringAttr> changing = changingVariables(*module);
  for (hub::VariableOp variable : module->getOps<hub::VariableOp>())
    if (changing.contains(variable.getSymNameAttr()))
      variable->setAttr(hub::kChangesAttribute, mlir::UnitAttr::get(model.getContext()));
  for (FuncOp function : module->getOps<FuncOp>())
    if (function != entry) function.setPrivate();
  (*module)->setAttr(hub::kDefaultEntryAttribute, mlir::FlatSymbolRefAttr::get(entry.getSymNameAttr()));
  if (!outputs.empty()) chooseOutputs(entry, outputs);
  inlineCalls(*module);
  removeLabels(*module);
  // Naming outputs is the way to run the part of a model that comes before an unknown op.
  removeDeadCode(*module, outputs.empty() ? OpaqueOps::Keep : OpaqueOps::KeepIfUsed);
  return module;
}

mlir::Value valueNamed(FuncOp entry, const std::string& name) { return Fetchable(entry).find(name).value; }

std::vector<std::string> labelsOf(FuncOp entry) {
  std::vector<std::string> labels;
  llvm::StringSet<> seen;
  for (hub::LabelOp label : entry.getOps<hub::LabelOp>())
    if (seen.insert(label.getLabel()).second) labels.push_back(label.getLabel().str());
  return labels;
}

std::vector<UnsupportedOp> unsupportedOps(mlir::ModuleOp module) { return opaqueOps(module, /*pending=*/false); }

void requireKnownOps(mlir::ModuleOp module) { refuse(unsupportedOps(module), "not supported"); }

bool hasPendingOps(mlir::ModuleOp module) { return !opaqueOps(module, /*pending=*/true).empty(); }

void requireSupported(mlir::ModuleOp module) {
  requireKnownOps(module);
  std::vector<UnsupportedOp> waiting = opaqueOps(module, /*pending=*/true);
  const auto onlyFollows = [](const UnsupportedOp& op) { return op.reason.empty(); };
  if (!llvm::all_of(waiting, onlyFollows)) std::erase_if(waiting, onlyFollows);
  refuse(waiting, "not supported with what is known of the inputs");
}

} // namespace tensmith::passes
