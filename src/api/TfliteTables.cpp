#include "api/TfliteTables.h"

#include "dialects/tfl/OpTable.h"
#include "formats/tflite/Tensors.h"
#include "import/tflite/Variation.h"

namespace tensmith::api {
namespace {

using namespace tflite;
using Indices = llvm::SmallVector<int32_t>;

/// Tables may share their lists, so a small file could otherwise stand for a vast one.
constexpr size_t kMostBytesPerFileByte = 64, kLeastAllowance = size_t{1} << 20;

/// `lowest` is -1 where a tensor may be left out.
Indices checked(Indices indices, size_t tensorCount, int32_t lowest = 0) {
  for (const int32_t index : indices)
    if (index < lowest || std::cmp_greater_equal(index, tensorCount))
      fail("there is no tensor {}, only {} of them", index, tensorCount);
  return indices;
}

tensmith_dtype dtypeFor(container::TensorType stored) {
  const auto* storage = std::ranges::find(kStorages, stored, &Storage::stored);
  return storage == kStorages.end() ? TENSMITH_UINT8 : static_cast<tensmith_dtype>(storage->type);
}

} // namespace

template <class List>
const List::value_type* TfliteTables::keepList(const List& values) {
  if (memory_.getBytesAllocated() > kLeastAllowance + kMostBytesPerFileByte * container_.file()->bytes().size())
    fail("its tables share so much that they are over {} times as large as the file", kMostBytesPerFileByte);
  auto* kept = memory_.Allocate<typename List::value_type>(values.size() + 1);
  std::uninitialized_copy(values.begin(), values.end(), kept);
  return kept;
}

template <class Value>
const Value* TfliteTables::keep(const Value& value) {
  return new (memory_.Allocate<Value>()) Value(value);
}

const char* TfliteTables::keepText(llvm::StringRef text) { return keepList(text.str() + '\0'); }

TfliteTables::TfliteTables(const std::shared_ptr<const MappedFile>& file)
    : container_(within([&] { return format("'{}'", file->path()); }, [&] { return Container(file); })) {
  within([&] { return format("'{}'", file->path()); },
         [&] {
           std::vector<const tensmith_tflite_subgraph*> subgraphs;
           for (const container::Subgraph* subgraph : tablesOf(container_.model().subgraphs()))
             subgraphs.push_back(within([&] { return format("subgraph {}", subgraphs.size()); },
                                        [&] { return readSubgraph(*subgraph, subgraphs.size()); }));
           if (subgraphs.empty()) fail("the model has no subgraphs");
           std::vector<const tensmith_tflite_signature*> signatures;
           for (const container::Signature* signature : tablesOf(container_.model().signatures()))
             signatures.push_back(within([&] { return format("signature '{}'", textOf(signature->key())); },
                                         [&] { return readSignature(*signature); }));
           file_ = {keepList(subgraphs), subgraphs.size(), keepList(signatures), signatures.size()};
         });
}

const tensmith_tflite_subgraph* TfliteTables::readSubgraph(const container::Subgraph& subgraph, size_t index) {
  const size_t count = lengthOf(subgraph.tensors());
  const Indices inputs = checked(listOf<int32_t>(subgraph.inputs()), count);
  const Indices outputs = checked(listOf<int32_t>(subgraph.outputs()), count);
  llvm::DenseSet<int32_t> computed(inputs.begin(), inputs.end());
  std::vector<const tensmith_tflite_op*> ops;
  for (const container::Operator* op : tablesOf(subgraph.operators())) {
    ops.push_back(within([&] { return format("op {}", ops.size()); }, [&] { return readOp(*op, count); }));
    computed.insert_range(llvm::ArrayRef(ops.back()->outputs, ops.back()->output_count));
  }
  std::vector<const tensmith_tflite_tensor*> tensors;
  for (const container::Tensor* stored : tablesOf(subgraph.tensors())) {
    const auto position = static_cast<int32_t>(tensors.size());
    tensmith_tflite_tensor tensor =
        within([&] { return format("tensor {}", position); }, [&] { return readTensor(*stored); });
    if (computed.contains(position)) tensor.fetch_name = keepText(import::tfliteTensorName(position));
    tensors.push_back(keep(tensor));
  }
  return keep(tensmith_tflite_subgraph{keepText(textOf(subgraph.name())), entryKeyOf(index), keepList(inputs),
                                       keepList(outputs), inputs.size(), outputs.size(), keepList(tensors), count,
                                       keepList(ops), ops.size()});
}

const char* TfliteTables::entryKeyOf(size_t subgraph) {
  llvm::StringRef unnamed = "main";
  for (const container::Signature* signature : tablesOf(container_.model().signatures())) {
    const llvm::StringRef key = textOf(signature->key()).empty() ? "main" : textOf(signature->key());
    if (signature->subgraph() == subgraph) return keepText(key);
    if (key == "main") unnamed = "main_1";
  }
  return subgraph == 0 ? keepText(unnamed) : nullptr;
}

tensmith_tflite_tensor TfliteTables::readTensor(const container::Tensor& stored) {
  const Indices shape = listOf<int32_t>(stored.shape());
  if (std::ssize(shape) > kMaxRank) fail("its rank {} is past the limit of {}", shape.size(), kMaxRank);
  const llvm::ArrayRef<std::byte> bytes = container_.buffer(stored.buffer());
  tensmith_tflite_tensor tensor{.name = keepText(textOf(stored.name())),
                                .schema_type = static_cast<int32_t>(stored.type()),
                                .dtype = dtypeFor(stored.type()),
                                .rank = static_cast<int32_t>(shape.size()),
                                .shape = keepList(shape),
                                .is_variable = stored.is_variable() ? 1 : 0,
                                .data = bytes.empty() ? nullptr : bytes.data(),
                                .size = bytes.size()};
  if (!shape.empty() && lengthOf(stored.shape_signature()) == shape.size())
    tensor.shape_signature = keepList(listOf<int32_t>(stored.shape_signature()));
  if (stored.quantization() != nullptr) readQuantization(*stored.quantization(), tensor);
  if (stored.sparsity() != nullptr) tensor.sparsity = readSparsity(*stored.sparsity());
  if (stored.is_variable()) variables_.insert(textOf(stored.name()));
  return tensor;
}

void TfliteTables::readQuantization(const container::Quantization& quantization, tensmith_tflite_tensor& tensor) {
  tensor.scale_count = lengthOf(quantization.scale());
  if (tensor.scale_count == 0) return;
  Indices zeroPoints = listOf<int32_t>(quantization.zero_point());
  if (zeroPoints.size() <= 1) zeroPoints.assign(tensor.scale_count, zeroPoints.empty() ? 0 : zeroPoints[0]);
  if (zeroPoints.size() != tensor.scale_count)
    fail("it has {} scales, but {} zero points", tensor.scale_count, zeroPoints.size());
  tensor.scales = keepList(listOf<float>(quantization.scale()));
  tensor.zero_points = keepList(zeroPoints);
  tensor.quantized_dimension = quantization.quantized_dimension();
}

const tensmith_tflite_sparsity* TfliteTables::readSparsity(const container::Sparsity& sparsity) {
  std::vector<const tensmith_tflite_level*> levels;
  for (const container::SparseLevel* level : tablesOf(sparsity.levels())) {
    const Indices segments = indexVector(level->segments_type(), level->segments());
    const Indices indices = indexVector(level->indices_type(), level->indices());
    levels.push_back(keep(tensmith_tflite_level{level->compressed() ? 1 : 0, level->dense_size(), keepList(segments),
                                                keepList(indices), segments.size(), indices.size()}));
  }
  const Indices order = listOf<int32_t>(sparsity.traversal_order()), blocks = listOf<int32_t>(sparsity.block_map());
  return keep(tensmith_tflite_sparsity{keepList(order), keepList(blocks), order.size(), blocks.size(), keepList(levels),
                                       levels.size()});
}

const tensmith_tflite_op* TfliteTables::readOp(const container::Operator& op, size_t tensorCount) {
  const container::OperatorCode& opcode = entryAt(container_.model().operator_codes(), op.opcode_index(), "op code");
  const int32_t code = std::max<int32_t>(opcode.code(), opcode.small_code());
  const bool isKnown = code >= 0 && code < std::ssize(tfl::builtins());
  const llvm::StringRef name = code == tfl::kCustomCode ? textOf(opcode.custom_code())
                               : isKnown                ? llvm::StringRef(tfl::builtins()[code].name)
                                                        : "UNKNOWN";
  const Indices inputs = checked(listOf<int32_t>(op.inputs()), tensorCount, -1);
  const Indices outputs = checked(listOf<int32_t>(op.outputs()), tensorCount);
  return keep(tensmith_tflite_op{keepText(name), keepList(inputs), keepList(outputs), inputs.size(), outputs.size()});
}

const tensmith_tflite_signature* TfliteTables::readSignature(const container::Signature& signature) {
  const container::Subgraph& subgraph = entryAt(container_.model().subgraphs(), signature.subgraph(), "subgraph");
  const auto names = [&](const auto* ports) {
    return keepList(
        llvm::map_to_vector(tablesOf(ports), [&](const auto* port) { return keepText(textOf(port->name())); }));
  };
  const auto tensors = [&](const auto* ports, const Indices& own, const char* role) {
    Indices indices;
    for (const container::NamedTensor* port : tablesOf(ports))
      if (!llvm::is_contained(own, indices.emplace_back(port->tensor())))
        fail("'{}' is tensor {}, which is not an {} of the subgraph", textOf(port->name()), port->tensor(), role);
    return keepList(indices);
  };
  return keep(tensmith_tflite_signature{keepText(textOf(signature.key())), signature.subgraph(),
                                        names(signature.inputs()), names(signature.outputs()),
                                        tensors(signature.inputs(), listOf<int32_t>(subgraph.inputs()), "input"),
                                        tensors(signature.outputs(), listOf<int32_t>(subgraph.outputs()), "output"),
                                        lengthOf(signature.inputs()), lengthOf(signature.outputs())});
}

} // namespace tensmith::api
