#include "export/tflite/Editing.h"

#include "dialects/tfl/Dialect.h"
#include "dialects/tfl/OpTable.h"
#include "import/Import.h"
#include "passes/Pipeline.h"
#include "passes/Rewrite.h"

namespace tensmith::exporter::lite {
namespace {

using mlir::DictionaryAttr;
using mlir::Value;
using mlir::func::FuncOp;

/// Plans that list ops or tensors by their positions.
constexpr llvm::StringLiteral kPositionalMetadata[] = {"OfflineMemoryAllocation", "model_control_dependencies"};
/// What the writer of a file says of its own work.
constexpr llvm::StringLiteral kWriterMetadata[] = {"CONVERSION_METADATA", "min_runtime_version", "buffer_location",
                                                   "reduced_precision_support"};
constexpr llvm::StringLiteral kPortMetadata = "TFLITE_METADATA";

int64_t integerIn(DictionaryAttr entry, llvm::StringRef key) { return entry.getAs<mlir::IntegerAttr>(key).getInt(); }

/// Replaces each subgraph number among the options of the function's ops.
void renumberSubgraphs(FuncOp function, llvm::function_ref<int64_t(int64_t)> renumber) {
  mlir::Builder builder(function.getContext());
  for (mlir::Operation& op : function.front())
    for (const mlir::NamedAttribute option : op.getAttrDictionary()) {
      if (!option.getName().strref().contains("subgraph") && option.getName() != "called_computations") continue;
      if (auto one = mlir::dyn_cast<mlir::IntegerAttr>(option.getValue()))
        op.setAttr(option.getName(), builder.getI64IntegerAttr(renumber(one.getInt())));
      else if (auto many = mlir::dyn_cast<mlir::DenseI64ArrayAttr>(option.getValue()))
        op.setAttr(option.getName(), builder.getDenseI64ArrayAttr(llvm::map_to_vector(many.asArrayRef(), renumber)));
    }
}

bool hasEffects(mlir::Operation& op) {
  const tfl::Builtin* builtin = tfl::findBuiltin(op.getName().getStringRef());
  // Outputs are chosen to cut a custom op off, and an unused recurrent layer changes only its own state.
  return op.getNumResults() == 0 ||
         (builtin != nullptr && builtin->effects && llvm::is_contained({"IF", "WHILE", "CALL"}, builtin->name));
}

/// A signature, or the first subgraph of a file that gives it none.
class Entry {
public:
  Entry(mlir::ModuleOp module, llvm::StringRef key) : module_(module), builder_(module.getContext()) {
    const auto all = tfl::entriesIn(module->getAttr(tfl::kSignaturesAttribute));
    const auto named = mlir::StringAttr::get(module.getContext(), key.empty() ? "serving_default" : key);
    const auto* found = llvm::find_if(all, [&](DictionaryAttr entry) { return entry.get("key") == named; });
    if (found == all.end())
      found = llvm::find_if(all, [](DictionaryAttr entry) { return integerIn(entry, "subgraph") == 0; });
    if (found != all.end()) signature_ = *found;
    subgraph_ = signature_ ? integerIn(signature_, "subgraph") : 0;
    function_ = *std::next(module.getOps<FuncOp>().begin(), subgraph_);
  }

  /// Makes it the first subgraph and the only signature.
  void isolate() {
    const auto all = llvm::to_vector(module_.getOps<FuncOp>());
    llvm::SetVector<int64_t> kept;
    kept.insert(subgraph_);
    for (size_t i = 0; i < kept.size(); ++i)
      renumberSubgraphs(all[kept[i]], [&](int64_t old) {
        if (old < 0 || old >= std::ssize(all)) fail("there is no subgraph {}, only {} of them", old, all.size());
        kept.insert(old);
        return llvm::find(kept, old) - kept.begin();
      });
    for (auto [index, function] : llvm::enumerate(all))
      if (!kept.contains(static_cast<int64_t>(index))) function->erase();
    for (auto [index, old] : llvm::enumerate(kept)) {
      all[old]->moveBefore(module_.getBody(), module_.getBody()->end());
      FuncOp(all[old]).setName(index == 0 ? "main" : format("subgraph{}", index));
    }
    subgraph_ = 0;
    setInSignature("subgraph", builder_.getI64IntegerAttr(0));
  }

  /// Returns whether they are other than before.
  bool chooseOutputs(llvm::ArrayRef<std::string> names) {
    mlir::Operation& end = function_.front().back();
    passes::Values values;
    llvm::SmallVector<mlir::Attribute> ports;
    for (const std::string& name : names) {
      values.push_back(tensorNamed(name));
      ports.push_back(builder_.getDictionaryAttr({{"name", builder_.getStringAttr(portName(values.back(), name))},
                                                  {"position", builder_.getI64IntegerAttr(std::ssize(ports))}}));
    }
    if (llvm::equal(values, end.getOperands())) return false;
    end.setOperands(values);
    passes::updateSignature(function_);
    setInSignature("outputs", builder_.getArrayAttr(ports));
    for (mlir::Operation& op : llvm::make_early_inc_range(llvm::reverse(function_.front())))
      if (op.use_empty() && !hasEffects(op)) op.erase();
    return true;
  }

  /// Returns whether any is other than before.
  bool fixShapes(llvm::ArrayRef<import::Feed> feeds) {
    bool changed = false;
    for (const import::Feed& feed : feeds)
      if (feed.shape) changed |= setShape(inputNamed(feed.name), *feed.shape);
    if (changed) inferShapes();
    return changed;
  }

private:
  void setInSignature(llvm::StringRef key, mlir::Attribute value) {
    llvm::SmallVector<mlir::Attribute> all;
    if (signature_) {
      mlir::NamedAttrList entries(signature_);
      entries.set(key, value);
      all.push_back(signature_ = entries.getDictionary(module_.getContext()));
    }
    module_->setAttr(tfl::kSignaturesAttribute, builder_.getArrayAttr(all));
  }

  llvm::SmallVector<std::pair<llvm::StringRef, Value>> ports(llvm::StringRef role) {
    const mlir::ValueRange tensors =
        role == "inputs" ? mlir::ValueRange(function_.getArguments()) : function_.front().back().getOperands();
    return llvm::map_to_vector(tfl::entriesIn(signature_ ? signature_.get(role) : nullptr), [&](DictionaryAttr port) {
      return std::pair(port.getAs<mlir::StringAttr>("name").getValue(), tensors[integerIn(port, "position")]);
    });
  }

  llvm::StringRef portName(Value output, llvm::StringRef given) {
    const auto all = ports("outputs");
    if (llvm::is_contained(all, std::pair(given, output))) return given;
    const auto* found = llvm::find_if(all, [&](const auto& port) { return port.second == output; });
    return found == all.end() ? given : found->first;
  }

  Value find(llvm::StringRef name, llvm::StringRef role, llvm::StringRef prefix, mlir::ValueRange tensors) {
    for (const auto& [port, tensor] : ports(role))
      if (port == name) return tensor;
    for (const auto [position, tensor] : llvm::enumerate(tensors))
      if (tfl::tensorName(tensor) == name || format("{}{}", prefix, position) == name) return tensor;
    return {};
  }

  Value inputNamed(llvm::StringRef name) {
    const Value input = find(name, "inputs", "arg", function_.getArguments());
    if (!input) fail("there is no input '{}'", name);
    return input;
  }

  Value tensorNamed(llvm::StringRef name) {
    if (const Value output = find(name, "outputs", "result", function_.front().back().getOperands())) return output;
    for (mlir::Operation& op : function_.front())
      for (const Value result : op.getResults())
        if (tfl::tensorName(result) == name) return result;
    return inputNamed(name);
  }

  static bool setShape(Value tensor, ShapeRef shape) {
    const mlir::Type type = mlir::cast<mlir::TensorType>(tensor.getType()).clone(shape);
    if (type == tensor.getType()) return false;
    tensor.setType(type);
    tfl::setFact(tensor, "shape", nullptr);
    return true;
  }

  /// TFLite Micro infers no shapes, so the file must have them all. The importer finds them, and labels each tensor
  /// of a copy with its number.
  void inferShapes() {
    passes::updateSignature(function_);
    const passes::OwnedModule copy = module_.clone();
    FuncOp twin = *std::next(copy.get().getOps<FuncOp>().begin(), subgraph_);
    llvm::StringMap<Value> numbered;
    for (auto [op, other] : llvm::zip(function_.front(), twin.front()))
      for (auto [result, same] : llvm::zip(op.getResults(), other.getResults())) {
        const std::string number = format("#{}", numbered.size());
        numbered[number] = result;
        tfl::setFact(same, "name", builder_.getStringAttr(number));
      }
    import::fromTflite(*copy)->walk([&](hub::LabelOp label) {
      if (const Value tensor = numbered.lookup(label.getLabel()); tensor && hub::hasStaticShape(label))
        setShape(tensor, hub::shapeOf(label));
    });
    passes::updateSignature(function_);
  }

  mlir::ModuleOp module_;
  mlir::Builder builder_;
  DictionaryAttr signature_;
  int64_t subgraph_;
  FuncOp function_;
};

} // namespace

void narrowTo(mlir::ModuleOp module, const import::Request& request, std::vector<std::string>& warnings) {
  Entry entry(module, request.signature);
  const size_t subgraphs = module.getBody()->getOperations().size();
  const bool several = tfl::entriesIn(module->getAttr(tfl::kSignaturesAttribute)).size() > 1;
  const bool hasOtherOutputs = !request.outputs.empty() && entry.chooseOutputs(request.outputs);
  if (hasOtherOutputs) dropOutputMetadata(module, warnings);
  if (hasOtherOutputs || !request.signature.empty() || (several && !request.outputs.empty())) entry.isolate();
  if (entry.fixShapes(request.feeds) || hasOtherOutputs || subgraphs != module.getBody()->getOperations().size())
    for (const llvm::StringRef name : kPositionalMetadata) tfl::setMetadata(module, name, nullptr);
}

void carryMetadata(mlir::ModuleOp from, mlir::ModuleOp to) {
  for (const DictionaryAttr entry : tfl::entriesIn(from->getAttr(tfl::kMetadataAttribute)))
    if (auto name = entry.getAs<mlir::StringAttr>("name"); name &&
                                                           !llvm::is_contained(kPositionalMetadata, name.getValue()) &&
                                                           !llvm::is_contained(kWriterMetadata, name.getValue()))
      tfl::setMetadata(to, name, entry.getAs<mlir::StringAttr>("bytes"));
  for (const llvm::StringRef key : {tfl::kDescriptionAttribute, tfl::kArchiveAttribute})
    if (const mlir::Attribute value = from->getAttr(key)) to->setAttr(key, value);
}

void dropOutputMetadata(mlir::ModuleOp module, std::vector<std::string>& warnings) {
  if (!tfl::metadataOf(module, kPortMetadata)) return;
  tfl::setMetadata(module, kPortMetadata, nullptr);
  warnings.push_back(
      tensmith::format("{} is left out, since it describes other outputs than those chosen", kPortMetadata));
}

} // namespace tensmith::exporter::lite
