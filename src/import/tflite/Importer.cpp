#include "import/tflite/Importer.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Declared.h"
#include "dialects/hub/Nodes.h"
#include "dialects/hub/Signature.h"
#include "dialects/tfl/Dialect.h"
#include "dialects/tfl/Sparse.h"
#include "import/Import.h"
#include "import/tflite/Flex.h"
#include "import/tflite/Table.h"

#include <llvm/ADT/ScopeExit.h>
#include <mlir/IR/TypeUtilities.h>

namespace tensmith::import::lite {
namespace {

using mlir::Value;
using mlir::func::FuncOp;

tfl::OtherType foreignElement(mlir::Type type) {
  return mlir::dyn_cast<tfl::OtherType>(mlir::getElementTypeOrSelf(type));
}

void requireKnownElements(mlir::TypeRange types) {
  for (const mlir::Type type : types)
    if (foreignElement(type) && !isResource(type)) unsupported("it has a tensor of {}", foreignElement(type).getKind());
}

/// The names that a signature gives to a tensor, then its own.
mlir::ArrayAttr namesOf(llvm::SmallVector<llvm::StringRef, 1> names, Value tensor) {
  if (!llvm::is_contained(names, tfl::tensorName(tensor))) names.push_back(tfl::tensorName(tensor));
  llvm::erase(names, "");
  return mlir::Builder(tensor.getContext()).getStrArrayAttr(names);
}

std::string freshName(llvm::StringSet<>& taken, llvm::StringRef wanted) {
  std::string name = wanted.str();
  for (int suffix = 1; !taken.insert(name).second; ++suffix) name = format("{}_{}", wanted, suffix);
  return name;
}

Value constantFor(mlir::Operation* source, hub::Builder& builder) {
  builder.location = source->getLoc();
  const mlir::Type type = source->getResult(0).getType();
  if (isResource(type)) fail("the resource '{}' has constant data", tfl::tensorName(source->getResult(0)));
  if (auto sparse = mlir::dyn_cast<tfl::SparseConstantOp>(source))
    return hub::atNode(source,
                       [&] { return builder.constant(tfl::densify(sparse), mlir::getElementTypeOrSelf(type)); });
  const mlir::ElementsAttr value = mlir::cast<tfl::ConstantOp>(source).getValue();
  return hub::ConstantOp::create(builder.ir, builder.location, foreignElement(type) ? value.getType() : type, value);
}

} // namespace

bool isResource(mlir::Type type) { return foreignElement(type) && foreignElement(type).getKind() == "RESOURCE"; }

bool isHandle(mlir::Type type) {
  return isResource(type) || (foreignElement(type) && foreignElement(type).getKind() == "VARIANT");
}

mlir::TensorType hubTypeOf(mlir::Type type) {
  auto tensor = mlir::cast<mlir::TensorType>(type);
  if (isHandle(type)) return mlir::RankedTensorType::get({}, hub::typeFor(DType::I32, type.getContext()));
  return foreignElement(type) ? tensor.cloneWith(std::nullopt, hub::typeFor(DType::U8, type.getContext())) : tensor;
}

/// A signature. The arrays of ports are null for a subgraph that has none.
struct Importer::Entry {
  std::string key;
  int64_t subgraph;
  mlir::ArrayAttr inputs, outputs;
};

/// One inlining of a subgraph.
struct Importer::Scope {
  hub::Builder builder;
  mlir::IRMapping values;
  /// The tensors that depend on an opaque op. Their shapes are only what the file declares, which may be stale.
  llvm::DenseSet<Value> doubtful;
};

Importer::Importer(mlir::ModuleOp source) : source_(source) {
  for (FuncOp function : source.getOps<FuncOp>()) {
    subgraphs_.push_back(function);
    if (!flex_ && llvm::any_of(llvm::make_pointer_range(function.front()), Flex::takes))
      flex_ = std::make_unique<Flex>(*this, source.getContext());
  }
}

Importer::~Importer() = default;

FuncOp Importer::subgraph(int64_t index) const {
  if (index < 0 || index >= std::ssize(subgraphs_))
    fail("there is no subgraph {}, only {} of them", index, subgraphs_.size());
  return subgraphs_[index];
}

hub::Callees Importer::calleesOf(mlir::Operation* op) const {
  hub::Callees callees;
  const auto add = [&](uint64_t index) {
    if (index < subgraphs_.size()) callees.push_back(subgraphs_[index]);
  };
  for (const mlir::NamedAttribute option : op->getAttrs()) {
    if (!option.getName().strref().contains("subgraph")) continue;
    if (const auto one = mlir::dyn_cast<mlir::IntegerAttr>(option.getValue())) add(one.getValue().getLimitedValue());
    if (const auto list = mlir::dyn_cast<mlir::DenseI64ArrayAttr>(option.getValue()))
      llvm::for_each(list.asArrayRef(), add);
  }
  return callees;
}

std::string Importer::nameOf(mlir::Operation* source) {
  return format("{}#{}", hub::nodeName(source->getLoc()), serials_.try_emplace(source, serials_.size()).first->second);
}

std::vector<Importer::Entry> Importer::entries() const {
  std::vector<Entry> found;
  if (auto signatures = source_->getAttrOfType<mlir::ArrayAttr>(tfl::kSignaturesAttribute))
    for (auto signature : signatures.getAsRange<mlir::DictionaryAttr>())
      found.push_back({signature.getAs<mlir::StringAttr>("key").str(),
                       signature.getAs<mlir::IntegerAttr>("subgraph").getInt(),
                       signature.getAs<mlir::ArrayAttr>("inputs"), signature.getAs<mlir::ArrayAttr>("outputs")});
  if (std::ranges::find(found, 0, &Entry::subgraph) == found.end()) found.push_back({"", 0});
  return found;
}

mlir::OwningOpRef<mlir::ModuleOp> Importer::run() {
  mlir::OpBuilder ir(source_.getContext());
  mlir::OwningOpRef<mlir::ModuleOp> module;
  const std::vector<Entry> signatures = entries();
  for (const Entry& entry : signatures)
    budget_.admit(subgraph(entry.subgraph), [&](mlir::Operation* op) { return calleesOf(op); });
  auto preferred = std::ranges::find(signatures, "serving_default", &Entry::key);
  if (preferred == signatures.end()) preferred = std::ranges::find(signatures, 0, &Entry::subgraph);
  do {
    module = mlir::ModuleOp::create(source_.getLoc());
    ir.setInsertionPointToEnd(module->getBody());
    llvm::StringSet<> taken;
    const auto addFunction = [&](llvm::StringRef name) {
      auto function = FuncOp::create(ir, source_.getLoc(), freshName(taken, name), ir.getFunctionType({}, {}));
      function.addEntryBlock();
      return function;
    };
    std::vector<FuncOp> functions;
    functions.reserve(signatures.size());
    for (const Entry& entry : signatures) functions.push_back(addFunction(entry.key.empty() ? "main" : entry.key));
    initializer_ = addFunction("initialize");
    initializer_.setPrivate();
    initialized_.clear();
    variables_.startRound(*module);
    if (flex_) {
      flex_->resources().startRound(*module, &initializer_.front());
      flex_->resources().startEntry();
    }
    for (auto [entry, function] : llvm::zip(signatures, functions)) importEntry(entry, function);
    (*module)->setAttr(hub::kDefaultEntryAttribute,
                       mlir::FlatSymbolRefAttr::get(functions[preferred - signatures.begin()]));
  } while (variables_.stale() || (flex_ && flex_->resources().stale()));
  if (initialized_.empty()) {
    initializer_.erase();
  } else {
    ir.setInsertionPointToEnd(&initializer_.front());
    mlir::func::ReturnOp::create(ir, source_.getLoc());
    (*module)->setAttr(hub::kInitializerAttribute, mlir::FlatSymbolRefAttr::get(initializer_));
  }
  return module;
}

void Importer::importEntry(const Entry& entry, FuncOp function) {
  FuncOp source = subgraph(entry.subgraph);
  mlir::Block& body = function.front();
  for (const mlir::Type type : source.getArgumentTypes()) body.addArgument(hubTypeOf(type), source.getLoc());
  hub::Builder builder(mlir::OpBuilder::atBlockEnd(&body), source.getLoc());
  const Values outputs = importBody(entry.subgraph, builder, body.getArguments(), true);
  for (auto [position, output, type] : llvm::enumerate(outputs, source.getResultTypes()))
    if (isHandle(type) && !isResource(type) && hub::isConstant(output))
      fail("output {} of subgraph {} is a list, which is not a tensor of values", position, entry.subgraph);
  auto end = mlir::func::ReturnOp::create(builder.ir, source.getLoc(), outputs);
  function.setType(builder.ir.getFunctionType(body.getArgumentTypes(), end.getOperandTypes()));
  const auto name = [&](mlir::ArrayAttr ports, mlir::ValueRange tensors) {
    llvm::SmallVector<mlir::DictionaryAttr> attributes;
    std::map<int64_t, llvm::SmallVector<llvm::StringRef, 1>> keys;
    for (const mlir::DictionaryAttr port : tfl::entriesIn(ports))
      keys[port.getAs<mlir::IntegerAttr>("position").getInt()].push_back(
          port.getAs<mlir::StringAttr>("name").getValue());
    for (auto [position, tensor] : llvm::enumerate(tensors)) {
      const mlir::ArrayAttr names = namesOf(keys[position], tensor);
      attributes.push_back(builder.ir.getDictionaryAttr(
          names.empty() ? mlir::NamedAttrList() : mlir::NamedAttrList({{hub::kNamesAttribute, names}})));
    }
    return attributes;
  };
  function.setAllArgAttrs(name(entry.inputs, source.getArguments()));
  function.setAllResultAttrs(name(entry.outputs, source.front().getTerminator()->getOperands()));
}

void Importer::initializeWith(int64_t index) {
  if (subgraph(index).getNumResults() != 0)
    fail("subgraph {} initialises the model, but has {} outputs", index, subgraph(index).getNumResults());
  if (!initialized_.insert(index).second) return;
  hub::Builder builder(mlir::OpBuilder::atBlockEnd(&initializer_.front()), source_.getLoc());
  inlineSubgraph(index, builder, {});
}

Values Importer::inlineSubgraph(int64_t index, hub::Builder& builder, mlir::ValueRange arguments) {
  const llvm::ArrayRef<mlir::Type> declared = subgraph(index).getArgumentTypes();
  if (declared.size() != arguments.size())
    fail("subgraph {} has {} inputs, but is given {}", index, declared.size(), arguments.size());
  Values retyped;
  for (auto [position, argument, type] : llvm::enumerate(arguments, declared)) {
    const mlir::Type element = hubTypeOf(type).getElementType();
    if (hub::dtypeOf(element) != hub::dtypeOf(argument))
      fail("input {} of subgraph {} holds {}, but is given {}", position, index,
           tensmith::nameOf(hub::dtypeOf(element)), tensmith::nameOf(hub::dtypeOf(argument)));
    retyped.push_back(builder.bitcast(argument, element));
  }
  return importBody(index, builder, retyped, false);
}

Values Importer::importBody(int64_t index, hub::Builder& builder, mlir::ValueRange arguments, bool labelled) {
  if (llvm::is_contained(active_, index)) fail("subgraph {} runs itself, and recursion is not supported", index);
  hub::checkCallDepth(active_.size());
  active_.push_back(index);
  const llvm::scope_exit leave([&] { active_.pop_back(); });
  mlir::Block& body = subgraph(index).front();
  Scope scope{builder};
  scope.values.map(body.getArguments(), arguments);
  for (mlir::Operation& op : body.without_terminator()) {
    budget_.spend();
    if (mlir::isa<tfl::ConstantOp, tfl::SparseConstantOp>(op)) {
      scope.values.map(op.getResult(0), constantFor(&op, scope.builder));
    } else if (!mlir::isa<tfl::VariableOp, tfl::AbsentOp>(op)) {
      scope.builder.location = op.getLoc();
      const Values results = hub::atNode(&op, [&] { return importOp(&op, scope); });
      for (auto [tensor, result] : llvm::zip(op.getResults(), results)) {
        hub::noteDeclaredShape(result, tensor.getType());
        const llvm::StringRef name = labelled && !isHandle(tensor.getType()) ? tfl::tensorName(tensor) : "";
        scope.values.map(
            tensor, name.empty() ? result : scope.builder.make<hub::LabelOp>(hub::elementTypeOf(result), result, name));
      }
    }
  }
  return llvm::map_to_vector(body.getTerminator()->getOperands(), [&](Value tensor) { return valueOf(tensor, scope); });
}

Value Importer::readTensor(hub::Builder& builder, mlir::Operation* variable) {
  const Value tensor = variable->getResult(0);
  mlir::TensorType type = hubTypeOf(tensor.getType());
  if (auto stored = tfl::factsOf(tensor).getAs<mlir::DenseI64ArrayAttr>("shape"))
    type = type.clone(stored.asArrayRef());
  return variables_.read(builder, nameOf(variable), type);
}

Value Importer::valueOf(Value source, Scope& scope) {
  if (auto variable = source.getDefiningOp<tfl::VariableOp>()) return readTensor(scope.builder, variable);
  return scope.values.lookupOrNull(source);
}

Values Importer::importOp(mlir::Operation* op, Scope& scope) {
  Values inputs = llvm::map_to_vector(op->getOperands(), [&](Value tensor) { return valueOf(tensor, scope); });
  const bool doubtful = llvm::any_of(op->getOperands(), [&](Value tensor) { return scope.doubtful.contains(tensor); });
  const int64_t opaqueBefore = opaqueCount_;
  const llvm::scope_exit spreadDoubt([&] {
    if (doubtful || opaqueCount_ != opaqueBefore) scope.doubtful.insert_range(op->getResults());
  });
  mlir::Block* block = scope.builder.ir.getBlock();
  const mlir::Operation* mark = block->empty() ? nullptr : &block->back();
  const std::string kind = tfl::sourceName(op);
  mlir::StringAttr reason;
  try {
    if (flex_ && Flex::takes(op)) {
      Node node(*this, op, scope.builder.ir, inputs);
      flex_->import(node);
      return node.results();
    }
    if (const OpRow* row = findRow(op)) {
      requireKnownElements(op->getOperandTypes());
      requireKnownElements(op->getResultTypes());
      Node node(*this, op, scope.builder.ir, inputs);
      row->import(node);
      if (node.results().size() != op->getNumResults()) fail("it gives no outputs, but has {}", op->getNumResults());
      return node.results();
    }
  } catch (const Unsupported& error) {
    reason = scope.builder.ir.getStringAttr(error.what());
  } catch (const Error&) {
    if (!doubtful && llvm::all_of(inputs, [](Value input) { return !input || hub::hasRank(input); })) throw;
    reason = scope.builder.ir.getStringAttr(doubtful ? "its input comes from an op that is not supported"
                                                     : "the rank of its input is known only at run time");
  }
  while (!block->empty() && &block->back() != mark) block->back().erase();
  ++opaqueCount_;
  llvm::erase(inputs, Value());
  const auto types =
      llvm::map_to_vector(op->getResultTypes(), [](mlir::Type type) -> mlir::Type { return hubTypeOf(type); });
  auto opaque = hub::OpaqueOp::create(scope.builder.ir, op->getLoc(), types, inputs, kind, reason);
  // With its options, a custom op can be written again.
  if (const mlir::Attribute options = op->getAttr(tfl::kCustomOptionsAttribute))
    opaque->setAttr(tfl::kCustomOptionsAttribute, options);
  return opaque.getOutputs();
}

} // namespace tensmith::import::lite

namespace tensmith::import {

mlir::OwningOpRef<mlir::ModuleOp> fromTflite(mlir::ModuleOp source) { return lite::Importer(source).run(); }

} // namespace tensmith::import
