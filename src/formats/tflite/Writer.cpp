#include "formats/tflite/Writer.h"

#include "dialects/hub/Nodes.h"
#include "dialects/tfl/Dialect.h"
#include "dialects/tfl/Options.h"
#include "formats/tflite/Archive.h"
#include "formats/tflite/Container.h"
#include "formats/tflite/TensorTables.h"

namespace tensmith::tflite {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;
using mlir::func::FuncOp;

int64_t integerIn(mlir::Attribute attribute, int64_t fallback) {
  auto number = mlir::dyn_cast_if_present<mlir::IntegerAttr>(attribute);
  return number ? number.getInt() : fallback;
}

llvm::StringRef textIn(mlir::Attribute attribute) {
  auto text = mlir::dyn_cast_if_present<mlir::StringAttr>(attribute);
  return text ? text.getValue() : "";
}

/// The tensors of a subgraph, in the order of their `index` facts.
class TensorList {
public:
  explicit TensorList(FuncOp function) {
    for (const mlir::Value argument : function.getArguments()) add(argument);
    for (mlir::Operation& op : function.front()) {
      if (!mlir::isa<tfl::AbsentOp>(op)) llvm::for_each(op.getResults(), [&](mlir::Value result) { add(result); });
      addDescribed(&op, op.getAttr(tfl::kIntermediatesAttribute));
    }
    addDescribed(function, function->getAttr(tfl::kUnusedAttribute));
    order_ = llvm::to_vector(llvm::seq(tensors_.size()));
    const auto rank = [&](size_t i) { return std::pair(integerIn(tensors_[i].facts.get("index"), INT64_MAX), i); };
    llvm::sort(order_, [&](size_t a, size_t b) { return rank(a) < rank(b); });
    indices_.resize(order_.size());
    for (const auto [index, added] : llvm::enumerate(order_)) indices_[added] = static_cast<int32_t>(index);
  }

  std::vector<int32_t> indicesOf(mlir::ValueRange values) const {
    std::vector<int32_t> indices;
    for (const mlir::Value value : values)
      indices.push_back(value.getDefiningOp<tfl::AbsentOp>() ? -1 : indices_[ofValues_.at(value)]);
    return indices;
  }

  llvm::ArrayRef<int32_t> intermediatesOf(mlir::Operation* op) const {
    const auto [first, count] = ofOps_.lookup(op);
    return llvm::ArrayRef(indices_).slice(first, count);
  }

  auto write(Buffers& buffers, FlatBufferBuilder& out) const {
    std::vector<Offset<container::Tensor>> tables;
    for (const size_t added : order_)
      tables.push_back(within([&] { return format("tensor '{}'", textIn(tensors_[added].facts.get("name"))); },
                              [&] { return writeTensor(tensors_[added], buffers, out); }));
    return out.CreateVector(tables);
  }

private:
  void add(mlir::Value value) {
    ofValues_[value] = tensors_.size();
    tensors_.push_back({mlir::cast<mlir::TensorType>(value.getType()), tfl::factsOf(value), value.getDefiningOp()});
  }

  void addDescribed(mlir::Operation* owner, mlir::Attribute list) {
    const auto entries = tfl::entriesIn(list);
    if (!entries.empty()) ofOps_[owner] = {tensors_.size(), entries.size()};
    for (const mlir::DictionaryAttr facts : entries)
      tensors_.push_back({mlir::cast<mlir::TensorType>(facts.getAs<mlir::TypeAttr>("type").getValue()), facts});
  }

  std::vector<TensorToWrite> tensors_;
  llvm::DenseMap<mlir::Value, size_t> ofValues_;
  llvm::DenseMap<mlir::Operation*, std::pair<size_t, size_t>> ofOps_;
  llvm::SmallVector<size_t> order_;
  std::vector<int32_t> indices_;
};

class ModelWriter {
public:
  explicit ModelWriter(mlir::ModuleOp module) : module_(module) {}

  void write(AtomicFile& file) {
    std::vector<Offset<container::Subgraph>> subgraphs;
    for (const FuncOp function : module_.getOps<FuncOp>()) subgraphs.push_back(writeSubgraph(function));
    std::vector<Offset<container::Signature>> signatures;
    for (const mlir::DictionaryAttr signature : tfl::entriesIn(module_->getAttr(tfl::kSignaturesAttribute)))
      signatures.push_back(writeSignature(signature));
    for (const mlir::DictionaryAttr entry : tfl::entriesIn(module_->getAttr(tfl::kMetadataAttribute)))
      addMetadata(entry.get("name"), textIn(entry.get("bytes")));
    const auto writtenSubgraphs = out_.CreateVector(subgraphs);
    const auto writtenSignatures = out_.CreateVector(signatures);
    const auto codes = out_.CreateVector(codes_);
    const auto description = out_.CreateString(textIn(module_->getAttr(tfl::kDescriptionAttribute)).str());

    constexpr uint64_t kRemainingTables = 1 << 20;
    const llvm::StringRef archive = textIn(module_->getAttr(tfl::kArchiveAttribute));
    const bool tooLarge =
        out_.GetSize() + buffers_.totalBytes() + archive.size() + kRemainingTables > FLATBUFFERS_MAX_BUFFER_SIZE;
    const bool asked = static_cast<bool>(tfl::metadataOf(module_, kBufferLocationName));
    if (tooLarge && !asked)
      addMetadata(mlir::StringAttr::get(module_.getContext(), kBufferLocationName), kBufferLocationValue);
    const auto buffers = buffers_.declare(out_, tooLarge || asked);
    const auto unnamed = vectorOrNone<int32_t>(out_, unnamedMetadata_);
    constexpr uint32_t kSchemaVersion = 3;
    container::FinishModelBuffer(out_, container::CreateModel(out_, kSchemaVersion, codes, writtenSubgraphs,
                                                              description, buffers, unnamed,
                                                              out_.CreateVector(metadata_), writtenSignatures));
    const uint64_t size = buffers_.write(out_, file);
    if (!archive.empty()) file.write(archiveAt(archive, size));
  }

private:
  struct Ports {
    std::vector<int32_t> inputs, outputs;
  };

  void addMetadata(mlir::Attribute name, llvm::StringRef bytes) {
    if (name)
      metadata_.push_back(container::CreateMetadata(out_, out_.CreateString(textIn(name).str()), buffers_.add(bytes)));
    else
      unnamedMetadata_.push_back(buffers_.add(bytes));
  }

  Offset<container::Subgraph> writeSubgraph(FuncOp function) {
    const TensorList tensors(function);
    std::vector<Offset<container::Operator>> operators;
    for (mlir::Operation& op : function.front().without_terminator())
      if (!mlir::isa<tfl::ConstantOp, tfl::SparseConstantOp, tfl::VariableOp, tfl::AbsentOp>(op))
        operators.push_back(hub::atNode(&op, [&] { return writeOperator(&op, tensors); }));
    ports_.push_back(
        {tensors.indicesOf(function.getArguments()), tensors.indicesOf(function.front().back().getOperands())});
    const auto tables = tensors.write(buffers_, out_);
    const auto inputs = out_.CreateVector(ports_.back().inputs);
    const auto outputs = out_.CreateVector(ports_.back().outputs);
    const mlir::Attribute name = function->getAttr(tfl::kNameAttribute);
    const auto writtenName = name ? out_.CreateString(textIn(name).str()) : 0;
    return container::CreateSubgraph(out_, tables, inputs, outputs, out_.CreateVector(operators), writtenName);
  }

  uint32_t codeIndex(int32_t code, llvm::StringRef custom, int32_t version) {
    const auto [entry, isNew] = codeIndices_.try_emplace({code, custom, version}, codes_.size());
    if (isNew)
      codes_.push_back(container::CreateOperatorCode(out_, static_cast<int8_t>(std::min(code, INT8_MAX)),
                                                     code == tfl::kCustomCode ? out_.CreateString(custom.str()) : 0,
                                                     version, code));
    return entry->second;
  }

  /// The slot, and the table in it.
  std::pair<tfl::OptionsSlot, Offset<container::AnyTable>> writeOptions(mlir::Operation* op,
                                                                        const tfl::Builtin* builtin) {
    const mlir::Attribute stated = op->getAttr(tfl::kOptionsTagAttribute);
    if (builtin == nullptr && stated) fail("its options are of a newer kind, which cannot be written");
    if (builtin == nullptr) return {};
    const tfl::OptionsSlot slot = tfl::slotOf(*builtin);
    const mlir::DictionaryAttr attributes = op->getAttrDictionary();
    const mlir::DictionaryAttr defaults = tfl::defaultOptions(*builtin, op->getContext());
    const auto isIdle = [&](mlir::NamedAttribute option) {
      return option.getName().strref().contains('.') || option.getValue() == defaults.get(option.getName());
    };
    if (slot.tag != 0 && !(stated && llvm::all_of(attributes, isIdle)))
      return {slot, tfl::writeOptions(*builtin, attributes, out_)};
    const auto tag = static_cast<int>(integerIn(stated, 0));
    if (tag == 0) return {};
    return {{tag, builtin->name.starts_with("STABLEHLO") || builtin->name == "DILATE"},
            container::CreateAnyTable(out_)};
  }

  Offset<container::Operator> writeOperator(mlir::Operation* op, const TensorList& tensors) {
    const tfl::Builtin* builtin = tfl::findBuiltin(op->getName().getStringRef());
    const auto code = static_cast<int32_t>(builtin ? builtin->code : mlir::cast<tfl::UnknownOp>(op).getCode());
    const uint32_t index = codeIndex(code, textIn(op->getAttr(tfl::kCustomCodeAttribute)),
                                     static_cast<int32_t>(integerIn(op->getAttr(tfl::kVersionAttribute), 1)));
    const auto inputs = out_.CreateVector(tensors.indicesOf(op->getOperands()));
    const auto outputs = out_.CreateVector(tensors.indicesOf(op->getResults()));
    const auto [slot, options] = writeOptions(op, builtin);
    const auto custom = vectorOrNone<uint8_t>(out_, textIn(op->getAttr(tfl::kCustomOptionsAttribute)));
    auto mutates = op->getAttrOfType<mlir::DenseBoolArrayAttr>(tfl::kMutatesAttribute);
    const auto mutated = mutates ? vectorOrNone<uint8_t>(out_, mutates.asArrayRef()) : 0;
    const auto intermediates = vectorOrNone<int32_t>(out_, tensors.intermediatesOf(op));
    container::OperatorBuilder table(out_);
    table.add_opcode_index(index);
    table.add_inputs(inputs);
    table.add_outputs(outputs);
    slot.inSecondUnion ? table.add_second_options_tag(slot.tag) : table.add_options_tag(slot.tag);
    slot.inSecondUnion ? table.add_second_options(options) : table.add_options(options);
    table.add_custom_options(custom);
    table.add_mutating_variable_inputs(mutated);
    table.add_intermediates(intermediates);
    return table.Finish();
  }

  Offset<container::Signature> writeSignature(mlir::DictionaryAttr signature) {
    const int64_t subgraph = integerIn(signature.get("subgraph"), 0);
    const auto name = [&](llvm::StringRef role, llvm::ArrayRef<int32_t> tensors) {
      std::vector<Offset<container::NamedTensor>> named;
      for (const mlir::DictionaryAttr port : tfl::entriesIn(signature.get(role)))
        named.push_back(container::CreateNamedTensor(out_, out_.CreateString(textIn(port.get("name")).str()),
                                                     tensors[integerIn(port.get("position"), 0)]));
      return out_.CreateVector(named);
    };
    const auto inputs = name("inputs", ports_[subgraph].inputs);
    const auto outputs = name("outputs", ports_[subgraph].outputs);
    return container::CreateSignature(out_, inputs, outputs, out_.CreateString(textIn(signature.get("key")).str()),
                                      subgraph);
  }

  mlir::ModuleOp module_;
  FlatBufferBuilder out_;
  Buffers buffers_;
  std::vector<Offset<container::OperatorCode>> codes_;
  std::map<std::tuple<int32_t, llvm::StringRef, int32_t>, uint32_t> codeIndices_;
  std::vector<Offset<container::Metadata>> metadata_;
  std::vector<uint32_t> unnamedMetadata_;
  std::vector<Ports> ports_;
};

} // namespace

void write(mlir::ModuleOp module, AtomicFile& file) { ModelWriter(module).write(file); }

} // namespace tensmith::tflite
