#include "formats/savedmodel/SavedModel.h"

#include "dialects/hub/Nodes.h"
#include "dialects/tf/Dialect.h"
#include "dialects/tf/SavedModel.h"
#include "dialects/tf/Transforms.h"
#include "formats/savedmodel/SavedModel.pb.h"
#include "formats/tensorflow/Messages.h"
#include "support/ErrorKinds.h"

#include <llvm/Support/Path.h>

#include <filesystem>
#include <set>

namespace tensmith::savedmodel {
namespace {

using llvm::StringRef;
using mlir::func::FuncOp;
using Tags = std::set<std::string>;

constexpr llvm::StringLiteral kCheckpointPrefix = "variables/variables";
constexpr llvm::StringLiteral kInitSignature = "__saved_model_init_op";

template <class Entries>
auto* valueUnder(const Entries& entries, StringRef key) {
  const auto found = llvm::find_if(entries, [&](const auto& entry) { return entry.key() == key; });
  return found == entries.end() ? nullptr : &found->value();
}

std::shared_ptr<const proto::SavedModel> parse(const MappedFile& file) {
  auto model = std::make_shared<proto::SavedModel>();
  graphdef::parseFile(file, "SavedModel", *model);
  if (model->meta_graphs().empty()) fail("'{}' holds no graph", file.path());
  return model;
}

Tags tagsOf(const proto::MetaGraphDef& graph) {
  return {graph.meta_info_def().tags().begin(), graph.meta_info_def().tags().end()};
}

const proto::MetaGraphDef& chooseGraph(const proto::SavedModel& model, llvm::ArrayRef<std::string> tags) {
  if (tags.empty() && model.meta_graphs_size() == 1) return model.meta_graphs(0);
  const Tags wanted = tags.empty() ? Tags{"serve"} : Tags(tags.begin(), tags.end());
  std::vector<std::string> known;
  for (const proto::MetaGraphDef& graph : model.meta_graphs()) {
    if (tagsOf(graph) == wanted) return graph;
    known.push_back(format("'{}'", llvm::join(tagsOf(graph), ",")));
  }
  failWith<NameError>("the SavedModel has no graph with the tags '{}'; choose one of {} with --tags",
                      llvm::join(wanted, ","), llvm::join(known, ", "));
}

std::shared_ptr<const proto::GraphDebugInfo> readSourceLines(const Folder& folder) {
  const File file = folder.find("debug/saved_model_debug_info.pb");
  auto lines = std::make_shared<proto::GraphDebugInfo>();
  // A model runs without them, so a damaged file is no error.
  return file && lines->ParseFromString(file->text().str()) ? lines : nullptr;
}

void addPorts(const std::string& key, const proto::TensorInfo& info, std::vector<Port>& ports,
              mlir::MLIRContext& context) {
  if (info.has_coo_sparse()) {
    ports.push_back({key + "/indices", info.coo_sparse().indices_tensor_name()});
    ports.push_back({key + "/values", info.coo_sparse().values_tensor_name()});
    ports.push_back({key + "/dense_shape", info.coo_sparse().dense_shape_tensor_name()});
  } else if (info.has_composite_tensor()) {
    for (auto [position, part] : llvm::enumerate(info.composite_tensor().components()))
      addPorts(format("{}/{}", key, position), part, ports, context);
  } else {
    Port& port = ports.emplace_back(Port{key, info.name()});
    if (info.dtype() != proto::DT_INVALID) port.element = tf::typeOfCode(info.dtype(), &context);
    if (const tf::ShapeAttr shape = graphdef::readShape(info.tensor_shape(), &context);
        info.has_tensor_shape() && shape.hasRank())
      port.shape = Shape(shape.getShape());
  }
}

Signature readSignature(const std::string& key, const proto::SignatureDef& definition, mlir::MLIRContext& context) {
  const auto portsOf = [&](const auto& entries) {
    std::map<std::string, const proto::TensorInfo*> sorted;
    for (const auto& entry : entries) sorted[entry.key()] = &entry.value();
    std::vector<Port> ports;
    for (const auto& [name, info] : sorted) addPorts(name, *info, ports, context);
    return ports;
  };
  Signature signature{key, definition.method_name(), portsOf(definition.inputs()), portsOf(definition.outputs())};
  for (Port& input : signature.inputs)
    input.hasDefault = llvm::any_of(definition.defaults(), [&](const auto& entry) { return entry.key() == input.key; });
  return signature;
}

FuncOp addSignature(const graphdef::Graph& graph, mlir::ModuleOp module, const Signature& signature) {
  graphdef::Cut cut;
  for (const Port& port : signature.inputs) cut.feeds.push_back({port.tensor});
  for (const Port& port : signature.outputs) cut.fetches.push_back(port.tensor);
  FuncOp function = graph.addEntry(module, signature.key, cut);
  mlir::Builder builder(module);
  function->setAttr(tf::kExportedNamesAttribute, builder.getStrArrayAttr({signature.key}));
  const auto keyOf = [&](const Port& port) {
    return port.key.empty()
               ? mlir::DictionaryAttr()
               : builder.getDictionaryAttr({{tf::kIndexPathAttribute, builder.getStrArrayAttr({port.key})}});
  };
  function.setAllArgAttrs(llvm::map_to_vector(signature.inputs, keyOf));
  if (function.getNumResults() != signature.outputs.size())
    fail("an output of the signature '{}' is a control, not a tensor", signature.key);
  function.setAllResultAttrs(llvm::map_to_vector(signature.outputs, keyOf));
  return function;
}

/// TensorFlow checks a feed against its placeholder and not against the signature, whose shape may be a guess.
void adoptStatedShapes(FuncOp function, const Signature& signature) {
  for (auto [argument, port] : llvm::zip(function.getArguments(), signature.inputs))
    if (const auto type = mlir::cast<mlir::TensorType>(argument.getType());
        !type.hasRank() && port.shape && !port.shape->empty())
      argument.setType(type.clone(*port.shape));
  function.setType(
      mlir::FunctionType::get(function.getContext(), function.front().getArgumentTypes(), function.getResultTypes()));
}

/// Turns each argument of the function into a string constant.
void bindPaths(FuncOp function, llvm::ArrayRef<std::pair<std::string, std::string>> paths) {
  auto builder = mlir::OpBuilder::atBlockBegin(&function.front());
  for (auto [argument, path] : llvm::zip(function.getArguments(), paths))
    argument.replaceAllUsesWith(
        tf::createConstant(builder, function.getLoc(), Tensor::of<std::string>({}, path.second)));
  std::ignore = function.eraseArguments(llvm::BitVector(function.getNumArguments(), true));
  function->removeAttr(tf::kEntryAttribute);
}

std::vector<std::string> stringsIn(mlir::Value value) {
  while (tf::opName(value.getDefiningOp()) == "Identity") value = value.getDefiningOp()->getOperand(0);
  mlir::Operation* op = value.getDefiningOp();
  if (tf::opName(op) != "Const") fail("the names of the tensors to restore must be constants");
  const Tensor strings = tf::toTensor(op->getAttr("value"));
  return strings.values<std::string>().vec();
}

bool isRestore(mlir::Operation* op) {
  return llvm::is_contained({"RestoreV2", "Restore", "RestoreSlice"}, tf::opName(op));
}

void restore(mlir::Operation* op, Checkpoint& checkpoint) {
  const auto [keys, slices] = hub::atNode(op, [&] {
    const std::vector<std::string> names = stringsIn(op->getOperand(1));
    const auto parts = op->getNumOperands() > 2 ? stringsIn(op->getOperand(2)) : std::vector<std::string>(1);
    if (names.size() != op->getNumResults() || parts.size() != names.size())
      fail("it has {} names and {} slices for {} tensors", names.size(), parts.size(), op->getNumResults());
    return std::pair(names, parts);
  });
  mlir::OpBuilder builder(op);
  for (auto [result, key, slice] : llvm::zip(op->getResults(), keys, slices)) {
    // The state of an iterator, for one. The op stays, and matters only if a signature needs that.
    if (tf::typeName(result.getType()) == "variant") continue;
    const Tensor tensor = checkpoint.read(key, slice);
    if (tensor.type() != tf::dtypeOf(result.getType()))
      fail("the checkpoint has '{}' as {}, but the graph restores {}", key, tensor.describe(),
           tf::typeName(result.getType()));
    result.replaceAllUsesWith(tf::createConstant(builder, hub::nodeLocation(op->getContext(), key, "Const"), tensor));
  }
  if (op->use_empty()) op->erase();
}

std::string describe(const proto::StructuredValue& value, mlir::MLIRContext& context) {
  using Value = proto::StructuredValue;
  std::vector<std::string> parts;
  switch (value.kind_case()) {
  case Value::kNoneValue: return "None";
  case Value::kFloat64Value: return format("{}", value.float64_value());
  case Value::kInt64Value: return std::to_string(value.int64_value());
  case Value::kStringValue: return format("'{}'", value.string_value());
  case Value::kBoolValue: return value.bool_value() ? "True" : "False";
  case Value::kTensorSpecValue: {
    const tf::ShapeAttr shape = graphdef::readShape(value.tensor_spec_value().shape(), &context);
    return format("{} {}", tf::typeName(tf::typeOfCode(value.tensor_spec_value().dtype(), &context)),
                  shape.hasRank() ? toString(shape.getShape()) : "of any shape");
  }
  case Value::kListValue:
  case Value::kTupleValue:
    for (const Value& item : (value.has_list_value() ? value.list_value() : value.tuple_value()).values())
      parts.push_back(describe(item, context));
    return format(value.has_list_value() ? "[{}]" : "({})", llvm::join(parts, ", "));
  case Value::kDictValue:
    for (const auto& field : value.dict_value().fields())
      parts.push_back(format("{}: {}", field.key(), describe(field.value(), context)));
    llvm::sort(parts);
    return "{" + llvm::join(parts, ", ") + "}";
  default: return "...";
  }
}

} // namespace

bool readsCheckpoint(mlir::ModuleOp module) {
  return module
      .walk([](mlir::Operation* op) {
        return isRestore(op) ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
      })
      .wasInterrupted();
}

void inlineCheckpoint(mlir::ModuleOp module, Checkpoint& checkpoint) {
  module.walk([&](mlir::Operation* op) {
    if (isRestore(op)) restore(op, checkpoint);
  });
}

SavedModel::SavedModel(Folder folder, llvm::ArrayRef<std::string> tags, const std::string& checkpoint,
                       mlir::MLIRContext& context)
    : folder_(std::move(folder)),
      prefix_(checkpoint.empty() ? kCheckpointPrefix.str() : std::filesystem::absolute(checkpoint).string()),
      context_(context), file_(parse(folder_.main())), meta_(chooseGraph(*file_, tags)),
      graph_({file_, &meta_.graph_def()}, readSourceLines(folder_)) {
  tf::loadDialects(context);
  for (const auto& entry : meta_.signature_def())
    if (!StringRef(entry.key()).starts_with("__saved_model_"))
      signatures_.push_back(readSignature(entry.key(), entry.value(), context));
  std::ranges::sort(signatures_, {},
                    [](const Signature& known) { return std::pair(known.key != "serving_default", known.key); });
}

bool SavedModel::hasCheckpoint() const {
  return prefix_ != kCheckpointPrefix || folder_.find(prefix_ + ".index") != nullptr;
}

SavedModel::Paths SavedModel::assetPaths() const {
  std::vector<tensorflow::AssetFileDef> assets(meta_.asset_file_def().begin(), meta_.asset_file_def().end());
  if (const auto* collection = valueUnder(meta_.collection_def(), "saved_model_assets"); collection && assets.empty())
    for (const auto& packed : collection->any_list().value())
      if (!assets.emplace_back().ParseFromString(packed.value()))
        fail("'{}': an asset's entry is malformed", folder_.main().path());
  Paths paths;
  for (const tensorflow::AssetFileDef& asset : assets) {
    const StringRef name = asset.filename();
    if (llvm::sys::path::is_absolute(name) || llvm::is_contained(llvm::split(name, '/'), ".."))
      fail("'{}': the asset '{}' lies outside the model's folder", folder_.main().path(), name);
    if (!llvm::is_contained(llvm::make_first_range(paths), asset.tensor_info().name()))
      paths.emplace_back(asset.tensor_info().name(), "assets/" + name.str());
  }
  return paths;
}

std::optional<StringRef> SavedModel::readAsset(StringRef path) const {
  const Paths assets = assetPaths();
  if (!llvm::is_contained(llvm::make_second_range(assets), path)) return std::nullopt;
  return folder_.asset(path)->text();
}

std::string SavedModel::initOp() const {
  if (const auto* signature = valueUnder(meta_.signature_def(), kInitSignature))
    if (const auto* output = valueUnder(signature->outputs(), kInitSignature)) return output->name();
  for (const StringRef key : {"saved_model_main_op", "legacy_init_op"})
    if (const auto* collection = valueUnder(meta_.collection_def(), key);
        collection && !collection->node_list().value().empty())
      return collection->node_list().value(0);
  return "";
}

mlir::OwningOpRef<mlir::ModuleOp> SavedModel::readFunction(const Signature& signature) const {
  mlir::OwningOpRef<mlir::ModuleOp> module = graph_.createModule(context_);
  addSignature(graph_, *module, signature);
  tf::toPlainOps(*module);
  return module;
}

mlir::OwningOpRef<mlir::ModuleOp> SavedModel::readProgram(llvm::ArrayRef<Signature> signatures) {
  mlir::OwningOpRef<mlir::ModuleOp> module = graph_.createModule(context_);
  std::vector<FuncOp> entries;
  for (const Signature& signature : signatures) entries.push_back(addSignature(graph_, *module, signature));
  addInitializers(*module);
  for (auto [entry, signature] : llvm::zip(entries, signatures)) adoptStatedShapes(entry, signature);
  return module;
}

void SavedModel::addInitializers(mlir::ModuleOp module) {
  std::vector<std::pair<FuncOp, Paths>> initializers;
  const auto addInitializer = [&](StringRef stage, StringRef target, Paths paths) {
    graphdef::Cut cut{.targets = {target.split(':').first.str()}};
    for (const auto& [tensor, path] : paths) cut.feeds.push_back({tensor});
    FuncOp function = graph_.addEntry(module, "__saved_model_" + stage.str(), cut);
    function->setAttr(tf::kInitializerTypeAttribute, mlir::StringAttr::get(&context_, stage));
    initializers.emplace_back(function, std::move(paths));
  };
  if (!meta_.saver_def().restore_op_name().empty() && hasCheckpoint()) {
    Paths paths = assetPaths();
    paths.emplace_back(meta_.saver_def().filename_tensor_name(), kCheckpointPrefix);
    addInitializer("restore_op", meta_.saver_def().restore_op_name(), std::move(paths));
  }
  if (const std::string target = initOp(); !target.empty()) addInitializer("init_op", target, assetPaths());
  tf::toPlainOps(module);
  for (auto& [function, paths] : initializers) {
    bindPaths(function, paths);
    function.setPrivate();
  }
  if (hasCheckpoint() && readsCheckpoint(module)) inlineCheckpoint(module, checkpoint());
}

Checkpoint& SavedModel::checkpoint() {
  return checkpoint_ ? *checkpoint_ : checkpoint_.emplace(folder_, prefix_, context_);
}

std::vector<std::string> SavedModel::tagSets() const {
  std::vector<std::string> sets;
  for (const proto::MetaGraphDef& graph : file_->meta_graphs())
    sets.insert(&graph == &meta_ ? sets.begin() : sets.end(), llvm::join(tagsOf(graph), ","));
  return sets;
}

StringRef SavedModel::tensorflowVersion() const { return meta_.meta_info_def().tensorflow_version(); }

std::vector<std::pair<std::string, std::string>> SavedModel::concreteFunctions() const {
  const proto::ObjectGraph& objects = meta_.object_graph_def();
  std::vector<std::pair<std::string, std::string>> functions;
  if (objects.nodes().empty()) return functions;
  for (const auto& child : objects.nodes(0).children()) {
    if (child.node_id() < 0 || child.node_id() >= objects.nodes_size()) continue;
    for (const std::string& name : objects.nodes(child.node_id()).function().concrete_functions()) {
      const auto* trace = valueUnder(objects.concrete_functions(), name);
      if (trace == nullptr) continue;
      // A tuple of the positional arguments, and a dictionary of the others.
      std::vector<std::string> parts;
      for (const auto& part : trace->canonicalized_input_signature().tuple_value().values())
        if (!part.has_dict_value() || !part.dict_value().fields().empty()) parts.push_back(describe(part, context_));
      functions.emplace_back(child.local_name(), llvm::join(parts, " "));
    }
  }
  llvm::sort(functions);
  functions.erase(llvm::unique(functions), functions.end());
  return functions;
}

} // namespace tensmith::savedmodel
