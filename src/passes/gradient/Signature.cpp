// Turns a signature into one that computes its gradients.
#include "dialects/hub/Signature.h"

#include "dialects/hub/Constants.h"
#include "passes/Core.h"
#include "passes/Rewrite.h"
#include "passes/Variables.h"
#include "passes/gradient/Expansion.h"
#include "passes/gradient/Gradient.h"
#include "passes/recurrent/Recurrent.h"

#include <llvm/Support/GlobPattern.h>
#include <mlir/IR/TypeUtilities.h>

namespace tensmith::passes {
namespace {

using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;

/// What a gradient is taken by.
struct Source {
  std::string name;
  Value value;
  /// Absent unless it is a weight.
  Tensor weights;
  /// Whether a glob chose it.
  bool optional = false;
};

class Differentiator {
public:
  Differentiator(mlir::ModuleOp module, FuncOp entry)
      : module_(module), entry_(entry), builder_(mlir::OpBuilder(entry), entry.getLoc()) {}

  /// Makes every weight one value at the start of the function. What a run assigns is then seen by the ops after it.
  void gatherWeights(llvm::ArrayRef<Variable> state) {
    gatherConstants();
    llvm::DenseSet<llvm::StringRef> assigned;
    entry_.walk([&](hub::AssignOp assign) { assigned.insert(assign.getVariable()); });
    builder_.ir.setInsertionPointToStart(&entry_.front());
    Bindings bindings;
    for (const mlir::StringAttr name : variablesUsedIn(entry_)) {
      const Variable* variable = std::ranges::find(state, name.getValue(), &Variable::name);
      if (variable == state.end()) fail("there is no variable '{}'", name.getValue());
      const auto type = mlir::cast<mlir::TensorType>(module_.lookupSymbol<hub::VariableOp>(name).getType());
      const Value value = builder_.constant(variable->value, type.getElementType());
      if (isFloat(variable->value.type()) && !assigned.contains(name)) weights_[name.getValue()] = value;
      bindings[name] = value;
    }
    const Bindings first = bindings;
    threadVariables(entry_, bindings);
    for (const auto& [name, value] : first) {
      if (!assigned.contains(name)) continue;
      builder_.ir.setInsertionPoint(&end());
      hub::AssignOp::create(builder_.ir, builder_.location, bindings[name], name.getValue());
      builder_.ir.setInsertionPointAfterValue(value);
      const mlir::Type type = module_.lookupSymbol<hub::VariableOp>(name).getType();
      Value(value).replaceAllUsesWith(hub::ReadOp::create(builder_.ir, builder_.location, type, name.getValue()));
    }
  }

  std::vector<NamedTensor> run(const import::Request& forward, const GradientRequest& request) {
    Values returned;
    for (const std::string& name : llvm::concat<const std::string>(request.of, forward.outputs))
      returned.push_back(valueNamed(entry_, name));
    for (const std::string& name : request.wrt) addSources(name);
    const size_t count = returned.size();
    watchSources(returned);
    settleShapes(forward.feeds);

    const Values held(end().getOperands());
    const mlir::ValueRange ys = mlir::ValueRange(held).take_front(request.of.size());
    Values seeds;
    for (const auto [name, y] : llvm::zip(request.of, ys)) {
      requireFloat(name, y);
      seeds.push_back(addInput(name + "_grad", y.getType()));
    }
    builder_.ir.setInsertionPoint(&end());
    hub::OpaqueOp asked = import::askForGradients(builder_, mlir::ValueRange(held).drop_front(count), ys, seeds);
    const Values gradients = gradient::gradientsFor(asked);
    asked.erase();

    Values results;
    std::vector<std::string> names;
    std::vector<NamedTensor> fed;
    for (auto [source, watched, found] :
         llvm::zip(sources_, Values(end().getOperands().drop_front(count)), gradients)) {
      if (!found && source.optional) continue;
      if (!found)
        fail("'{}' does not depend on '{}' in any way that has a gradient", llvm::join(request.of, "', '"),
             source.name);
      results.push_back(found);
      names.push_back(source.name + "_grad");
      if (!request.feedsWeights || !source.weights) continue;
      watched.getDefiningOp()->setOperand(0, addInput(source.name, watched.getType()));
      fed.push_back({source.name, source.weights});
    }
    if (results.empty())
      fail("'{}' depends on no weight that matches '{}'", llvm::join(request.of, "', '"),
           llvm::join(request.wrt, "', '"));
    llvm::append_range(results, end().getOperands().slice(request.of.size(), forward.outputs.size()));
    llvm::append_range(names, forward.outputs);
    setOutputs(results, names);
    return fed;
  }

private:
  Operation& end() { return entry_.front().back(); }

  /// A constant is a weight if it has a name that no computation has.
  void gatherConstants() {
    llvm::DenseSet<llvm::StringRef> computed{""};
    for (Operation* op : opsIn(entry_))
      if (!mlir::isa<hub::ConstantOp, hub::LabelOp>(op)) computed.insert(hub::nodeName(op->getLoc()));
    for (hub::ConstantOp constant : opsIn<hub::ConstantOp>(entry_)) {
      const llvm::StringRef given = hub::nodeName(constant.getLoc());
      if (computed.contains(given) || !isFloat(hub::dtypeOf(constant.getResult()))) continue;
      // Inlining a function twice copies its constants, and two functions may use one name.
      mlir::StringAttr name = builder_.ir.getStringAttr(given);
      for (int count = 1;
           weights_.contains(name) && weights_[name].getDefiningOp<hub::ConstantOp>().getValue() != constant.getValue();
           ++count)
        name = builder_.ir.getStringAttr(given + "_" + llvm::Twine(count));
      if (const auto [entry, isNew] = weights_.try_emplace(name, constant); !isNew)
        constant.replaceAllUsesWith(entry->second);
      else if (constant != &entry_.front().front())
        constant->moveBefore(&entry_.front().front());
    }
  }

  void addSources(const std::string& name) {
    const auto add = [&](llvm::StringRef shown, Value value, bool optional) {
      const auto known = std::ranges::find(sources_, value, &Source::value);
      if (known != sources_.end() && !optional && !known->optional) fail("'{}' is named twice with --wrt", shown);
      if (known == sources_.end()) sources_.push_back({shown.str(), value, hub::constantOf(value), optional});
    };
    llvm::StringRef plain = name;
    plain.consume_back(":0");
    if (const Value weight = weights_.lookup(weights_.contains(name) ? name : plain)) return add(name, weight, false);
    if (!plain.contains('*')) return add(name, tensorNamed(name), false);
    llvm::Expected<llvm::GlobPattern> glob = llvm::GlobPattern::create(name);
    if (!glob) fail("'{}' is not a valid pattern: {}", name, llvm::toString(glob.takeError()));
    std::vector<llvm::StringRef> matches;
    for (const auto& [key, weight] : weights_)
      if (glob->match(key)) matches.push_back(key);
    if (matches.empty()) fail("no weight matches '{}'; {}", name, weightNames());
    llvm::sort(matches, [](llvm::StringRef a, llvm::StringRef b) { return a.compare_numeric(b) < 0; });
    for (const llvm::StringRef key : matches) add(key, weights_[key], true);
  }

  Value tensorNamed(const std::string& name) {
    Value value;
    try {
      value = valueNamed(entry_, name);
    } catch (const Error&) {
      fail("there is no input, tensor or weight named '{}'; {}", name, weightNames());
    }
    requireFloat(name, value);
    return value;
  }

  std::string weightNames() const {
    constexpr size_t kMostShown = 8;
    const auto names = llvm::to_vector(llvm::make_first_range(weights_));
    if (names.empty()) return "the model has no float weights";
    return format("the weights are '{}'{}", llvm::join(llvm::ArrayRef(names).take_front(kMostShown), "', '"),
                  names.size() > kMostShown ? format(" and {} more", names.size() - kMostShown) : "");
  }

  static void requireFloat(llvm::StringRef name, Value value) {
    if (!isFloat(hub::dtypeOf(value)))
      fail("'{}' holds {}{}, but only floats have gradients", name, hub::isQuantized(value) ? "quantised " : "",
           nameOf(hub::dtypeOf(value)));
  }

  /// From here on, the return keeps track of the values while passes replace them: `returned`, and then the sources.
  void watchSources(mlir::ValueRange returned) {
    end().setOperands(returned);
    for (Source& source : sources_) {
      builder_.ir.setInsertionPointAfterValue(source.value);
      const Value watched = import::watch(builder_, source.value);
      source.value.replaceAllUsesExcept(watched, watched.getDefiningOp());
      end().insertOperands(end().getNumOperands(), watched);
    }
    entry_.removeResAttrsAttr();
    updateSignature(entry_);
  }

  void settleShapes(llvm::ArrayRef<import::Feed> feeds) {
    for (const import::Feed& feed : feeds) {
      Value input = feed.shape ? inputNamed(feed.name) : Value();
      if (!input) continue;
      if (hub::hasRank(input) && failed(mlir::verifyCompatibleShape(hub::shapeOf(input), *feed.shape)))
        fail("input '{}' has the shape {}, so it cannot have {}", feed.name, toString(hub::shapeOf(input)),
             toString(*feed.shape));
      input.setType(mlir::RankedTensorType::get(*feed.shape, hub::elementTypeOf(input)));
    }
    removeLabels(module_);
    removeDeadCode(module_, OpaqueOps::KeepIfUsed);
    requireSupported(module_);
    inferShapes(module_);
    // A list has one shape throughout a loop only once it is written in place.
    writeListsInPlace(module_, {});
    clean(module_);
    inferShapes(module_);
  }

  Value inputNamed(llvm::StringRef name) {
    for (const auto [index, input] : llvm::enumerate(entry_.getArguments())) {
      const auto names = entry_.getArgAttrOfType<mlir::ArrayAttr>(index, hub::kNamesAttribute);
      if (name == format("arg{}", index) || (names && llvm::is_contained(names, builder_.ir.getStringAttr(name))))
        return input;
    }
    return {};
  }

  mlir::DictionaryAttr named(llvm::StringRef name) {
    return builder_.ir.getDictionaryAttr({{hub::kNamesAttribute, builder_.ir.getStrArrayAttr(name)}});
  }

  Value addInput(const std::string& name, mlir::Type type) {
    if (inputNamed(name) || failed(entry_.insertArgument(entry_.getNumArguments(), type, named(name), entry_.getLoc())))
      fail("the model already has an input named '{}'", name);
    return entry_.getArguments().back();
  }

  void setOutputs(mlir::ValueRange values, llvm::ArrayRef<std::string> names) {
    end().setOperands(values);
    updateSignature(entry_);
    entry_.setAllResultAttrs(llvm::map_to_vector(names, [&](const std::string& name) { return named(name); }));
  }

  mlir::ModuleOp module_;
  FuncOp entry_;
  import::Builder builder_;
  llvm::MapVector<llvm::StringRef, Value> weights_;
  std::vector<Source> sources_;
};

} // namespace

Differentiated differentiate(mlir::ModuleOp model, const import::Request& forward, const GradientRequest& request) {
  OwnedModule module = model.clone();
  const FuncOp entry = entryOf(*module, forward.signature);
  for (FuncOp function : module->getOps<FuncOp>())
    if (function != entry) function.setPrivate();
  (*module)->setAttr(hub::kDefaultEntryAttribute, mlir::FlatSymbolRefAttr::get(entry));
  inlineCalls(*module);
  Differentiator differentiator(*module, entry);
  differentiator.gatherWeights(initialState(*module));
  std::vector<NamedTensor> weights = differentiator.run(forward, request);
  gradient::removeWatches(*module);
  removeDeadCode(*module);
  inferShapes(*module);
  return {std::move(module), std::move(weights)};
}

} // namespace tensmith::passes
