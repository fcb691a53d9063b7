#include "formats/tflite/Reader.h"

#include "dialects/hub/Nodes.h"
#include "dialects/tfl/Dialect.h"
#include "dialects/tfl/Options.h"
#include "formats/tflite/Archive.h"
#include "formats/tflite/Container.h"
#include "formats/tflite/Tensors.h"

namespace tensmith::tflite {
namespace {

constexpr int32_t kAbsent = -1;

llvm::StringRef asText(llvm::ArrayRef<std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Builds the function of one subgraph. A tensor that is written again gets a new value.
class SubgraphReader {
public:
  SubgraphReader(Container& file, const container::Subgraph& subgraph, mlir::MLIRContext* context)
      : file_(file), subgraph_(subgraph), builder_(context) {}

  void appendTo(mlir::ModuleOp module, llvm::StringRef symbol) {
    builder_.setInsertionPointToEnd(module.getBody());
    auto function = mlir::func::FuncOp::create(builder_, module.getLoc(), symbol, builder_.getFunctionType({}, {}));
    if (!textOf(subgraph_.name()).empty())
      function->setAttr(tfl::kNameAttribute, builder_.getStringAttr(textOf(subgraph_.name())));
    mlir::Block* body = function.addEntryBlock();
    builder_.setInsertionPointToEnd(body);
    llvm::SmallVector<mlir::DictionaryAttr> argumentFacts;
    for (const int32_t index : listOf<int32_t>(subgraph_.inputs())) {
      const TensorDescription input = describe(index);
      values_[index] = body->addArgument(input.type, module.getLoc());
      argumentFacts.push_back(builder_.getDictionaryAttr({{tfl::kTensorAttribute, input.facts}}));
    }
    for (auto [index, op] : llvm::enumerate(tablesOf(subgraph_.operators()))) readOperator(*op, index);
    llvm::SmallVector<mlir::Value> outputs;
    for (const int32_t index : listOf<int32_t>(subgraph_.outputs())) outputs.push_back(valueOf(index));
    readUnusedTensors(function);
    auto end = mlir::func::ReturnOp::create(builder_, module.getLoc(), outputs);
    function.setType(builder_.getFunctionType(body->getArgumentTypes(), end.getOperandTypes()));
    function.setAllArgAttrs(argumentFacts);
  }

private:
  const container::Tensor& tensorAt(int32_t index) const { return entryAt(subgraph_.tensors(), index, "tensor"); }

  template <class Work>
  std::invoke_result_t<Work, const container::Tensor&> atTensor(int32_t index, Work work) {
    const container::Tensor& tensor = tensorAt(index);
    return within([&] { return format("tensor {} ('{}')", index, textOf(tensor.name())); },
                  [&] { return work(tensor); });
  }

  TensorDescription describe(int32_t index) {
    described_.insert(index);
    return atTensor(
        index, [&](const container::Tensor& tensor) { return describeTensor(tensor, index, builder_.getContext()); });
  }

  mlir::Attribute describeWithType(int32_t index) {
    const TensorDescription tensor = describe(index);
    mlir::NamedAttrList facts(tensor.facts);
    facts.append("type", mlir::TypeAttr::get(tensor.type));
    return facts.getDictionary(builder_.getContext());
  }

  /// They are kept only so that the file can be written again as it was. One that makes no sense is left out.
  void readUnusedTensors(mlir::func::FuncOp function) {
    llvm::SmallVector<mlir::Attribute> unused;
    for (const int32_t index : llvm::seq(static_cast<int32_t>(lengthOf(subgraph_.tensors())))) {
      if (values_.contains(index) || described_.contains(index)) continue;
      try {
        if (createSource(file_, tensorAt(index), index, builder_) == nullptr) unused.push_back(describeWithType(index));
      } catch (const Error&) {
        continue;
      }
    }
    if (!unused.empty()) function->setAttr(tfl::kUnusedAttribute, builder_.getArrayAttr(unused));
  }

  mlir::Value valueOf(int32_t index) {
    if (const mlir::Value known = values_.lookup(index)) {
      // The op that first reads a variable may update it, and no value would stand for that.
      if (tensorAt(index).is_variable() && !known.getDefiningOp<tfl::VariableOp>() &&
          known.getDefiningOp() != nullptr && !known.use_empty())
        fail("tensor {} is an output of an op, but is a variable that is read more than once", index);
      return known;
    }
    return values_[index] = atTensor(index, [&](const container::Tensor& tensor) {
             mlir::Operation* source = createSource(file_, tensor, index, builder_);
             if (source == nullptr) fail("it has no data, and is read before any op writes it");
             return source->getResult(0);
           });
  }

  mlir::Value operandAt(int32_t index) {
    if (index != kAbsent) return valueOf(index);
    if (!absent_) absent_ = tfl::AbsentOp::create(builder_, builder_.getUnknownLoc(), builder_.getNoneType());
    return absent_;
  }

  void readOperator(const container::Operator& op, size_t position) {
    std::string kind = "unknown";
    const auto outputs = listOf<int32_t>(op.outputs());
    const auto place = [&] { return format("op {} ({})", position, kind); };
    within(place, [&] {
      const container::OperatorCode& opcode = entryAt(file_.model().operator_codes(), op.opcode_index(), "op code");
      const int32_t code = std::max<int32_t>(opcode.code(), opcode.small_code());
      if (code < 0) fail("its code {} is negative", code);
      const tfl::Builtin* builtin = code < std::ssize(tfl::builtins()) ? &tfl::builtins()[code] : nullptr;
      if (builtin != nullptr)
        kind = code == tfl::kCustomCode ? textOf(opcode.custom_code()) : llvm::StringRef(builtin->name);
      const llvm::StringRef name = outputs.empty() ? "" : textOf(tensorAt(outputs[0]).name());
      mlir::OperationState state(
          hub::nodeLocation(builder_.getContext(), name.empty() ? format("op {}", position) : name.str(), kind),
          builtin ? builtin->operationName() : tfl::UnknownOp::getOperationName().str());
      for (const int32_t index : listOf<int32_t>(op.inputs())) state.addOperands(operandAt(index));
      addResults(outputs, state);
      addIntermediates(op, state);
      if (opcode.version() != 1)
        state.addAttribute(tfl::kVersionAttribute, builder_.getI64IntegerAttr(opcode.version()));
      const int tag = op.options_tag() != 0 ? op.options_tag() : op.second_options_tag();
      if (tag != (builtin != nullptr ? tfl::slotOf(*builtin).tag : 0))
        state.addAttribute(tfl::kOptionsTagAttribute, builder_.getI64IntegerAttr(tag));
      if (lengthOf(op.mutating_variable_inputs()) != 0)
        state.addAttribute(tfl::kMutatesAttribute,
                           builder_.getDenseBoolArrayAttr(listOf<bool>(op.mutating_variable_inputs())));
      if (builtin != nullptr)
        addOptions(op, opcode, *builtin, state);
      else
        state.addAttribute("code", builder_.getI32IntegerAttr(code));
      mlir::Operation* created = builder_.create(state);
      if (builtin != nullptr) tfl::checkBuiltin(created);
      for (auto [index, result] : llvm::zip(outputs, created->getResults())) values_[index] = result;
    });
  }

  void addResults(llvm::ArrayRef<int32_t> outputs, mlir::OperationState& state) {
    llvm::SmallVector<mlir::Attribute> facts;
    for (const int32_t index : outputs) {
      atTensor(index, [&](const container::Tensor& tensor) {
        if (!file_.buffer(tensor.buffer()).empty()) fail("it is an output of the op, but has constant data");
        // An op may set the state that one recurrent layer then starts from.
        if (tensor.is_variable() && values_.contains(index)) fail("it is an output of the op, but is a variable");
      });
      const TensorDescription output = describe(index);
      state.addTypes(output.type);
      facts.push_back(output.facts);
    }
    state.addAttribute(tfl::kTensorsAttribute, builder_.getArrayAttr(facts));
  }

  void addIntermediates(const container::Operator& op, mlir::OperationState& state) {
    llvm::SmallVector<mlir::Attribute> intermediates;
    for (const int32_t index : listOf<int32_t>(op.intermediates())) intermediates.push_back(describeWithType(index));
    if (!intermediates.empty()) state.addAttribute(tfl::kIntermediatesAttribute, builder_.getArrayAttr(intermediates));
  }

  void addOptions(const container::Operator& op, const container::OperatorCode& opcode, const tfl::Builtin& builtin,
                  mlir::OperationState& state) {
    const auto table = [](const container::AnyTable* any) { return reinterpret_cast<const flatbuffers::Table*>(any); };
    state.addAttributes(tfl::readOptions(builtin, {op.options_tag(), table(op.options())},
                                         {op.second_options_tag(), table(op.second_options())}, file_.verifier(),
                                         builder_.getContext())
                            .getValue());
    if (builtin.code != tfl::kCustomCode) return;
    const auto bytes =
        file_.bytesAt(op.custom_options(), op.large_custom_options_offset(), op.large_custom_options_size());
    state.addAttribute(tfl::kCustomCodeAttribute, builder_.getStringAttr(textOf(opcode.custom_code())));
    state.addAttribute(tfl::kCustomOptionsAttribute, builder_.getStringAttr(asText(bytes)));
  }

  Container& file_;
  const container::Subgraph& subgraph_;
  mlir::OpBuilder builder_;
  llvm::DenseMap<int64_t, mlir::Value> values_;
  llvm::DenseSet<int64_t> described_;
  mlir::Value absent_;
};

/// The names of a signature's inputs or outputs, with their positions among the subgraph's.
mlir::ArrayAttr readPorts(llvm::ArrayRef<const container::NamedTensor*> ports, llvm::ArrayRef<int64_t> tensors,
                          const char* role, mlir::Builder& builder) {
  llvm::SmallVector<mlir::Attribute> entries;
  llvm::SmallVector<int64_t> unnamed(tensors);
  for (const container::NamedTensor* port : ports) {
    // A tensor that is returned twice takes one name at each position.
    auto position = llvm::find(unnamed, port->tensor()) - unnamed.begin();
    if (position == std::ssize(tensors)) position = llvm::find(tensors, port->tensor()) - tensors.begin();
    if (position == std::ssize(tensors))
      fail("'{}' is tensor {}, which is not an {} of the subgraph", textOf(port->name()), port->tensor(), role);
    unnamed[position] = kAbsent;
    entries.push_back(builder.getDictionaryAttr(
        {{"name", builder.getStringAttr(textOf(port->name()))}, {"position", builder.getI64IntegerAttr(position)}}));
  }
  return builder.getArrayAttr(entries);
}

mlir::Attribute readSignature(const container::Model& model, const container::Signature& signature,
                              mlir::Builder& builder) {
  const container::Subgraph& subgraph = entryAt(model.subgraphs(), signature.subgraph(), "subgraph");
  return builder.getDictionaryAttr({
      {"key", builder.getStringAttr(textOf(signature.key()))},
      {"subgraph", builder.getI64IntegerAttr(signature.subgraph())},
      {"inputs", readPorts(tablesOf(signature.inputs()), listOf<int64_t>(subgraph.inputs()), "input", builder)},
      {"outputs", readPorts(tablesOf(signature.outputs()), listOf<int64_t>(subgraph.outputs()), "output", builder)},
  });
}

mlir::Attribute readMetadata(const Container& file, const container::Metadata& entry, mlir::Builder& builder) {
  return builder.getDictionaryAttr({{"name", builder.getStringAttr(textOf(entry.name()))},
                                    {"bytes", builder.getStringAttr(asText(file.buffer(entry.buffer())))}});
}

mlir::OwningOpRef<mlir::ModuleOp> readModel(Container& file, mlir::MLIRContext& context) {
  const container::Model& model = file.model();
  if (lengthOf(model.subgraphs()) == 0) fail("the model has no subgraphs");
  mlir::Builder builder(&context);
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(builder.getUnknownLoc());
  for (auto [index, subgraph] : llvm::enumerate(tablesOf(model.subgraphs())))
    within([&] { return format("subgraph {}", index); },
           [&] {
             SubgraphReader(file, *subgraph, &context)
                 .appendTo(*module, index == 0 ? "main" : format("subgraph{}", index));
           });
  llvm::SmallVector<mlir::Attribute> signatures;
  for (const container::Signature* signature : tablesOf(model.signatures()))
    signatures.push_back(within([&] { return format("signature '{}'", textOf(signature->key())); },
                                [&] { return readSignature(model, *signature, builder); }));
  llvm::SmallVector<mlir::Attribute> metadata;
  for (const container::Metadata* entry : tablesOf(model.metadata()))
    metadata.push_back(within([&] { return format("metadata '{}'", textOf(entry->name())); },
                              [&] { return readMetadata(file, *entry, builder); }));
  for (const uint32_t buffer : listOf<uint32_t>(model.metadata_buffers()))
    if (buffer < lengthOf(model.buffers()))
      metadata.push_back(builder.getDictionaryAttr({{"bytes", builder.getStringAttr(asText(file.buffer(buffer)))}}));
  if (const std::string archive = trailingArchive(file.file()->text()); !archive.empty())
    (*module)->setAttr(tfl::kArchiveAttribute, builder.getStringAttr(archive));
  (*module)->setAttr(tfl::kSignaturesAttribute, builder.getArrayAttr(signatures));
  (*module)->setAttr(tfl::kMetadataAttribute, builder.getArrayAttr(metadata));
  (*module)->setAttr(tfl::kDescriptionAttribute, builder.getStringAttr(textOf(model.description())));
  return module;
}

} // namespace

mlir::OwningOpRef<mlir::ModuleOp> read(const std::shared_ptr<const MappedFile>& file, mlir::MLIRContext& context) {
  context.loadDialect<tfl::TflDialect>();
  return within([&] { return format("'{}'", file->path()); },
                [&] {
                  Container container(file);
                  return readModel(container, context);
                });
}

} // namespace tensmith::tflite
