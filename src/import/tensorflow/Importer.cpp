#include "import/tensorflow/Importer.h"

#include "dialects/hub/Declared.h"
#include "dialects/hub/Nodes.h"
#include "dialects/hub/Signature.h"
#include "dialects/tf/Dialect.h"
#include "dialects/tf/SavedModel.h"
#include "import/tensorflow/Whole.h"

#include <llvm/ADT/ScopeExit.h>
#include <mlir/IR/TypeUtilities.h>

namespace tensmith::import::flow {
namespace {

using llvm::StringRef;
using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;
using Kind = Form::Kind;

/// Code is made for each value of an input that an op needs, so a larger one counts as data.
constexpr int64_t kMostWantedElements = 1024;

bool holdsHandles(mlir::Type type) { return tf::typeName(type) == "resource" || tf::typeName(type) == "variant"; }

std::string tensorName(mlir::OpResult result) {
  const StringRef node = hub::nodeName(result.getLoc());
  return result.getResultNumber() == 0 || node.empty() ? node.str() : format("{}:{}", node, result.getResultNumber());
}

/// The key in the signature, then the tensor's name with and without `:0`.
mlir::ArrayAttr namesOf(FuncOp function, mlir::DictionaryAttr attributes, StringRef tensor) {
  llvm::SmallVector<std::string> names;
  if (const auto path = attributes ? attributes.getAs<mlir::ArrayAttr>(tf::kIndexPathAttribute) : nullptr)
    if (const auto key = path.empty() ? nullptr : mlir::dyn_cast<mlir::StringAttr>(path.getValue().back()))
      names.push_back(key.str());
  if (!tensor.empty()) {
    names.push_back(tensor.str());
    if (tensor.ends_with(":0")) names.push_back(tensor.drop_back(2).str());
    if (!tensor.contains(':')) names.push_back(tensor.str() + ":0");
  }
  return mlir::Builder(function).getStrArrayAttr(llvm::SmallVector<StringRef>(names.begin(), names.end()));
}

/// Those of each of the "inputs" or "outputs".
std::vector<mlir::ArrayAttr> namesOf(FuncOp function, StringRef side) {
  const bool inputs = side == "inputs";
  llvm::SmallVector<StringRef> tensors = tf::entryNames(function, side);
  tensors.resize(inputs ? function.getNumArguments() : function.getNumResults());
  std::vector<mlir::ArrayAttr> names;
  for (const auto [i, tensor] : llvm::enumerate(tensors))
    names.push_back(namesOf(function, inputs ? function.getArgAttrDict(i) : function.getResultAttrDict(i), tensor));
  return names;
}

/// For each input, the feeds that name it. As in the driver, a shown name wins over an alias.
std::vector<llvm::SmallVector<Feed, 1>> feedsByInput(FuncOp function, llvm::ArrayRef<Feed> feeds) {
  llvm::StringMap<unsigned> positions;
  const std::vector<mlir::ArrayAttr> all = namesOf(function, "inputs");
  for (const size_t considered : {size_t{1}, SIZE_MAX})
    for (const auto [position, names] : llvm::enumerate(all))
      for (const mlir::Attribute known : names.getValue().take_front(considered))
        positions.try_emplace(mlir::cast<mlir::StringAttr>(known), position);
  for (unsigned position = 0; position < function.getNumArguments(); ++position)
    positions.try_emplace(format("arg{}", position), position);
  std::vector<llvm::SmallVector<Feed, 1>> grouped(function.getNumArguments());
  for (const Feed& feed : feeds)
    if (const auto found = positions.find(feed.name); found != positions.end()) grouped[found->second].push_back(feed);
  return grouped;
}

mlir::TensorType narrowed(mlir::TensorType type, const Feed& feed) {
  if (!type.hasRank()) return type.clone(*feed.shape);
  if (mlir::failed(mlir::verifyCompatibleShape(type.getShape(), *feed.shape)))
    fail("input '{}' is {} {}, so it cannot have the shape {}", feed.name, nameOf(hub::dtypeOf(type)),
         toString(type.getShape()), toString(*feed.shape));
  Shape shape = *feed.shape;
  for (auto [size, declared] : llvm::zip(shape, type.getShape())) size = size == kFree ? declared : size;
  return type.clone(shape);
}

std::vector<FuncOp> initializersOf(mlir::ModuleOp module) {
  std::vector<FuncOp> functions;
  for (const StringRef stage : {"restore_op", "init_op"})
    for (FuncOp function : module.getOps<FuncOp>())
      if (const auto type = function->getAttrOfType<mlir::StringAttr>(tf::kInitializerTypeAttribute);
          type && type == stage)
        functions.push_back(function);
  return functions;
}

FuncOp addFunction(mlir::ModuleOp module, StringRef name, mlir::Location location) {
  auto ir = mlir::OpBuilder::atBlockEnd(module.getBody());
  auto function = FuncOp::create(ir, location, name, ir.getFunctionType({}, {}));
  function.addEntryBlock();
  return function;
}

} // namespace

const SiteRow* findSiteRow(StringRef kind) {
  for (const auto family : {controlOps, gradientOps, listOps})
    if (const SiteRow* row = std::ranges::find(family().begin(), family().end(), kind, &SiteRow::name);
        row != family().end())
      return row;
  return nullptr;
}

Importer::Importer(FuncOp entry, const Request& request, const Surroundings& surroundings)
    : source_(entry), request_(request), surroundings_(surroundings),
      structure_(entry->getParentOfType<mlir::ModuleOp>()),
      resources_(surroundings.written, surroundings.whyNoValue, request.variables) {}

mlir::OwningOpRef<mlir::ModuleOp> Importer::run() {
  const mlir::Location location = mlir::UnknownLoc::get(source_.getContext());
  const StringRef key = signatureKeyOf(source_);
  const std::vector<FuncOp> initializers = initializersOf(source_->getParentOfType<mlir::ModuleOp>());
  for (const FuncOp function : initializers) structure_.admit(function, budget_);
  structure_.admit(source_, budget_);
  for (;;) {
    mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(location);
    const FuncOp entry = addFunction(*module, key, location);
    FuncOp initializer = addFunction(*module, key.str() + ".initialize", location);
    initializer.setPrivate();
    resources_.startRound(*module, &initializer.front());
    hub::Builder builder(mlir::OpBuilder::atBlockEnd(&initializer.front()), location);
    entry_ = nullptr;
    for (FuncOp function : initializers) {
      if (function.getNumArguments() != 0) fail("the initialiser '{}' must take no inputs", function.getName());
      inlineBody(builder, function.getBody(), {});
    }
    for (const auto& [name, value] : surroundings_.values) resources_.assign(builder, name, builder.constant(value));
    mlir::func::ReturnOp::create(builder.ir, location);
    resources_.startEntry();
    importEntry(entry);
    if (resources_.stale()) continue;
    resources_.finishRound();
    (*module)->setAttr(hub::kDefaultEntryAttribute, mlir::FlatSymbolRefAttr::get(entry));
    (*module)->setAttr(hub::kInitializerAttribute, mlir::FlatSymbolRefAttr::get(initializer));
    return module;
  }
}

void Importer::importEntry(FuncOp function) {
  entry_ = function;
  Builder builder(mlir::OpBuilder::atBlockEnd(&function.front()), function.getLoc());
  const auto types =
      llvm::map_to_vector(source_.getArgumentTypes(), [](mlir::Type type) -> mlir::Type { return hubTypeOf(type); });
  function.front().addArguments(types, llvm::SmallVector<mlir::Location>(types.size(), function.getLoc()));
  function.setType(builder.ir.getFunctionType(types, {}));
  const auto named = [&](mlir::ArrayAttr names) {
    return builder.ir.getDictionaryAttr({{hub::kNamesAttribute, names}});
  };
  const std::vector<mlir::ArrayAttr> inputNames = namesOf(source_, "inputs"), outputNames = namesOf(source_, "outputs");
  function.setAllArgAttrs(llvm::map_to_vector(inputNames, named));
  Bindings inputs;
  for (auto [position, feeds] : llvm::enumerate(feedsByInput(source_, request_.feeds))) {
    if (const mlir::Type type = source_.getArgumentTypes()[position]; holdsHandles(type))
      fail("input {} ({}) is a {}, which cannot be fed", position, mlir::Attribute(inputNames[position]),
           tf::typeName(type));
    inputs.push_back(bindInput(builder, function.getArgument(position), feeds));
  }

  Values outputs;
  for (const auto [position, output] : llvm::enumerate(inlineBody(builder, source_.getBody(), inputs))) {
    const mlir::Type type = source_.getResultTypes()[position];
    if (holdsHandles(type))
      fail("output {} ({}) is a {}, which is not a tensor of values", position, mlir::Attribute(outputNames[position]),
           tf::typeName(type));
    builder.location = source_.front().back().getOperand(position).getLoc();
    // The flow of a TensorArray is a float that means nothing.
    outputs.push_back(output.form.isList() ? builder.real(0) : dereference(builder, output).value());
  }
  mlir::func::ReturnOp::create(builder.ir, function.getLoc(), outputs);
  function.setType(
      builder.ir.getFunctionType(function.front().getArgumentTypes(), mlir::ValueRange(outputs).getTypes()));
  function.setAllResultAttrs(llvm::map_to_vector(outputNames, named));
}

Binding Importer::bindInput(Builder& builder, mlir::BlockArgument argument, llvm::ArrayRef<Feed> feeds) {
  Value value = argument;
  for (const Feed& feed : feeds) {
    if (feed.shape) argument.setType(narrowed(mlir::cast<mlir::TensorType>(argument.getType()), feed));
    if (feed.value) value = builder.constant(feed.value);
    if (feed.isAssumed)
      hub::CheckOp::create(builder.ir, hub::nodeLocation(value.getContext(), feed.name, "Const"),
                           builder.map(hub::Fn::Equal, {argument, value}),
                           "it is fixed to the value that the graph has for it");
  }
  return Binding::of(value);
}

std::string Importer::nameOf(Operation* source) {
  // With the signature in it, the name is the same in every module of the model that has this op.
  const auto parent = source->getParentOfType<FuncOp>();
  const StringRef node = hub::nodeName(source->getLoc());
  const std::string name =
      node.empty() ? format("#{}", serials_.try_emplace(source, serials_.size()).first->second) : node.str();
  return parent == source_ ? name : format("{}@{}", name, FuncOp(parent).getName());
}

StringRef Importer::readFile(StringRef path) const {
  const std::optional<StringRef> content = surroundings_.readAsset ? surroundings_.readAsset(path) : std::nullopt;
  if (!content) unsupported("it reads '{}', which is not among the model's assets", path);
  return *content;
}

Bindings Importer::inlineBody(hub::Builder builder, mlir::Region& body, llvm::ArrayRef<Binding> arguments) {
  if (llvm::is_contained(active_, &body)) unsupported("its function calls itself");
  hub::checkCallDepth(active_.size());
  active_.push_back(&body);
  const llvm::scope_exit leave([&] { active_.pop_back(); });
  const auto bound = [&](mlir::ValueRange values) {
    return llvm::map_to_vector<2>(values, [&](Value value) { return bindings_.at(value); });
  };
  for (auto [argument, binding] : llvm::zip(body.getArguments(), arguments)) bindings_[argument] = binding;
  if (watcher_ != nullptr) watcher_->enter(body, arguments);
  for (Operation& op : body.front().without_terminator()) {
    budget_.spend();
    builder.location = op.getLoc();
    const auto import = [&] {
      return hub::atNode(&op, [&] { return importOp(builder, &op, bound(op.getOperands())); });
    };
    const Bindings results = watcher_ != nullptr ? watcher_->step(builder, &op, import) : import();
    for (auto [result, binding] : llvm::zip_equal(op.getResults(), results)) bindings_[result] = binding;
    label(builder, &op, results);
  }
  return bound(body.front().back().getOperands());
}

Binding Importer::dereference(hub::Builder& builder, const Binding& binding) {
  return binding.is(Kind::Reference) ? Binding::of(read(builder, resourceOf(binding.value()))) : binding;
}

void Importer::label(hub::Builder& builder, Operation* op, llvm::ArrayRef<Binding> results) {
  // The results of a frame or a branch that was found in a graph are not those of one node.
  if (!entry_ || builder.ir.getBlock() != &entry_.front() || op->getNumRegions() != 0) return;
  for (auto [result, binding] : llvm::zip(op->getResults(), results)) {
    const std::string name = tensorName(result);
    if (binding.is(Kind::Tensor)) hub::noteDeclaredShape(binding.value(), result.getType());
    if (!name.empty() && (binding.is(Kind::Tensor) || binding.is(Kind::Unknown)) && !holdsHandles(result.getType()) &&
        !binding.value().getDefiningOp<hub::ConstantOp>())
      builder.make<hub::LabelOp>(hub::elementTypeOf(binding.value()), binding.value(), name);
  }
}

Bindings Importer::importOp(hub::Builder& builder, Operation* op, Bindings operands) {
  mlir::Block* block = builder.ir.getBlock();
  const Operation* mark = block->empty() ? nullptr : &block->back();
  const Bindings given = operands;
  const auto isOpen = [&] {
    return llvm::any_of(operands, [](const Binding& operand) { return !hub::hasStaticShape(operand.value()); });
  };
  std::string reason;
  bool pending = false;
  try {
    if (std::optional<Bindings> results = lower(builder, op, operands)) return *results;
    pending = findRow(tf::opName(op)) != nullptr || findSiteRow(tf::opName(op)) != nullptr;
  } catch (const UnknownValue& error) {
    wantValue(error.value);
    reason = error.what();
    pending = true;
  } catch (const Unsupported& error) {
    reason = error.what();
    pending = isOpen();
  } catch (const Error& error) {
    // With free dimensions, only an op's own complaint may be for want of them.
    if (!isOpen() || !structure_.nestedIn(op).bodies.empty()) throw;
    reason = error.what();
    reason.erase(0, StringRef(reason).starts_with(hub::describeNode(op)) ? hub::describeNode(op).size() + 2 : 0);
    pending = true;
  }
  while (!block->empty() && &block->back() != mark) block->back().erase();
  return giveUp(builder, op, given, reason, pending);
}

std::optional<Bindings> Importer::lower(hub::Builder& builder, Operation* op, Bindings& operands) {
  const StringRef kind = tf::opName(op);
  if (const auto found = defined_.find(kind); found != defined_.end()) return found->second(builder, op, operands);
  const bool hasBodies = !structure_.nestedIn(op).bodies.empty();
  for (auto [index, operand] : llvm::enumerate(operands))
    if (!hasBodies && !takesReference(op, index)) operand = dereference(builder, operand);
  if (forwardsOperands(op)) {
    if (operands.size() != op->getNumResults())
      fail("it has {} inputs, but {} outputs", operands.size(), op->getNumResults());
    return operands;
  }
  const auto isUnknown = [](const Binding& operand) { return operand.is(Kind::Unknown); };
  if (!hasBodies && llvm::any_of(operands, isUnknown)) return std::nullopt;

  Node node(this, op, builder.ir, llvm::map_to_vector(operands, std::mem_fn(&Binding::value)));
  if (const SiteRow* row = findSiteRow(kind)) return row->import({node, operands});
  if (std::optional<Bindings> results = importOnLists({node, operands})) return results;
  const OpRow* row = findRow(kind);
  if (row == nullptr) return std::nullopt;
  for (auto [index, operand, type] : llvm::enumerate(operands, op->getOperandTypes())) {
    if (operand.form.isList() && holdsHandles(type)) unsupported("its input {} is a list", index);
    if (operand.form.isList()) unsupported("it computes on the flow of a TensorArray");
  }
  importWhole(node, [&] { row->import(node); });
  if (node.results().size() != op->getNumResults()) fail("it gives no outputs, but has {}", op->getNumResults());
  Bindings results = llvm::map_to_vector<2>(node.results(), [](Value result) { return Binding::of(result); });
  if (takesReference(op, 0) && !results.empty() && tf::signatureOf(kind)->outputs.front().isReference)
    results.front() = operands.front();
  return results;
}

Bindings Importer::giveUp(hub::Builder& builder, Operation* op, llvm::ArrayRef<Binding> operands, StringRef reason,
                          bool pending) {
  if (watcher_ != nullptr) watcher_->giveUp(op);
  Values inputs;
  for (const Binding& operand : operands) inputs.append(operand.values);
  const auto types =
      llvm::map_to_vector(op->getResultTypes(), [](mlir::Type type) -> mlir::Type { return hubTypeOf(type); });
  auto opaque = hub::OpaqueOp::create(builder.ir, op->getLoc(), types, inputs, tf::opName(op),
                                      reason.empty() ? nullptr : builder.ir.getStringAttr(reason));
  opaque->setAttr(hub::kOptionsAttribute, tf::attributesWithDefaults(op));
  if (pending) opaque->setAttr(hub::kPendingAttribute, builder.ir.getUnitAttr());
  if (!tf::hasEffects(op) || !mayWrite(op)) opaque->setAttr(hub::kEffectsAttribute, builder.ir.getBoolAttr(false));
  for (auto [index, operand, type] : llvm::enumerate(operands, op->getOperandTypes())) {
    const bool isState = operand.is(Kind::Reference) ? takesReference(op, index) : tf::typeName(type) == "resource";
    if (isState && mayWrite(op) && operand.value().getDefiningOp<hub::ConstantOp>())
      resources_.noteWriter(opaque, resourceOf(operand.value()));
  }

  Bindings results;
  for (auto [result, output] : llvm::zip(op->getResults(), opaque.getOutputs())) {
    const bool isData = !holdsHandles(result.getType());
    if (isData && !result.use_empty() && op->getParentOp() == source_ && surroundings_.feedsAnyNode &&
        !opaque->hasAttr(hub::kFeedAttribute))
      opaque->setAttr(hub::kFeedAttribute, builder.ir.getStringAttr(tensorName(result)));
    results.push_back(Binding::of(output, isData && !pending && hub::hasRank(output) ? Kind::Tensor : Kind::Unknown));
  }
  return results;
}

void Importer::wantValue(Value value) {
  llvm::SetVector<Value> reached;
  reached.insert(value);
  llvm::SmallVector<unsigned> positions;
  for (size_t i = 0; i < reached.size(); ++i) {
    if (Operation* op = reached[i].getDefiningOp()) {
      auto shape = mlir::dyn_cast<hub::ShapeOfOp>(op);
      if (!shape) reached.insert_range(op->getOperands());
      continue;
    }
    const auto argument = mlir::cast<mlir::BlockArgument>(reached[i]);
    if (!entry_ || argument.getOwner() != &entry_.front()) return;
    // Until its shape is fixed, it cannot be told from data.
    if (!hub::hasStaticShape(argument) || elementCount(hub::shapeOf(argument)) > kMostWantedElements) return;
    positions.push_back(argument.getArgNumber());
  }
  for (const unsigned position : positions)
    entry_.setArgAttr(position, hub::kWantedAttribute, mlir::UnitAttr::get(entry_.getContext()));
}

} // namespace tensmith::import::flow

namespace tensmith::import {

llvm::StringRef signatureKeyOf(mlir::func::FuncOp function) {
  const auto names = function->getAttrOfType<mlir::ArrayAttr>(tf::kExportedNamesAttribute);
  const auto first = names && !names.empty() ? mlir::dyn_cast<mlir::StringAttr>(names[0]) : nullptr;
  return first && !first.empty() ? first.getValue() : function.getName();
}

llvm::StringSet<> resourcesWrittenBy(mlir::func::FuncOp function) {
  return flow::Structure(function->getParentOfType<mlir::ModuleOp>()).resourcesWrittenBy(function);
}

llvm::StringSet<> resourcesIn(mlir::ModuleOp module) {
  llvm::StringSet<> names;
  module.walk([&](mlir::Operation* op) {
    if (flow::makesResource(op)) names.insert(flow::sharedNameOf(op));
  });
  return names;
}

void fixShapes(mlir::func::FuncOp function, llvm::ArrayRef<Feed> feeds) {
  for (auto [argument, own] : llvm::zip(function.getArguments(), flow::feedsByInput(function, feeds)))
    for (const Feed& feed : own) {
      const auto type = mlir::cast<mlir::TensorType>(argument.getType());
      if (feed.shape) argument.setType(type.clone(flow::narrowed(flow::hubTypeOf(type), feed).getShape()));
    }
  function.setType(
      mlir::FunctionType::get(function.getContext(), function.front().getArgumentTypes(), function.getResultTypes()));
}

mlir::OwningOpRef<mlir::ModuleOp> fromTensorflow(mlir::func::FuncOp entry, const Request& request,
                                                 const Surroundings& surroundings) {
  return flow::Importer(entry, request, surroundings).run();
}

} // namespace tensmith::import
