#include "fuzz/Mutations.h"

#include "formats/savedmodel/Bundle.pb.h"
#include "formats/savedmodel/Checksum.h"
#include "formats/savedmodel/SavedModel.pb.h"
#include "formats/savedmodel/SortedTable.h"
#include "formats/tensorflow/Messages.h"
#include "formats/tensorflow/Tf2xla.pb.h"
#include "fuzz/Parts.h"
#include "support/Error.h"

#include <llvm/Support/EndianStream.h>
#include <llvm/Support/LEB128.h>

#include <snappy-c.h>

namespace tensmith::fuzz {
namespace {

using llvm::StringRef;
using savedmodel::Checksum;

constexpr int64_t kMostFittedBytes = 4096;

/// Gives a constant the bytes that its shape needs, unless those are many. `widths` has a digit for each type's code.
void fit(Tree& bytes, llvm::ArrayRef<int64_t> shape, int64_t type, StringRef widths) {
  int64_t size = type >= 0 && type < std::ssize(widths) ? widths[type] - '0' : 0;
  for (const int64_t extent : shape)
    if (extent < 0 || extent > kMostFittedBytes || (size *= extent) > kMostFittedBytes) return;
  if (size > 0 || llvm::is_contained(shape, 0)) bytes.text.resize(size);
}

llvm::MutableArrayRef<Tree> itemsOf(Tree& record, StringRef key) {
  Tree* list = record.find(key);
  return list == nullptr ? llvm::MutableArrayRef<Tree>() : llvm::MutableArrayRef(list->children);
}

void fitBuffers(Tree& model) {
  const llvm::MutableArrayRef<Tree> buffers = itemsOf(model, "buffers");
  for (Tree& subgraph : itemsOf(model, "subgraphs"))
    for (Tree& tensor : itemsOf(subgraph, "tensors")) {
      const auto index = static_cast<size_t>(tensor.integerOf("buffer"));
      if (Tree* data = index < buffers.size() ? buffers[index].find("data") : nullptr)
        fit(*data, llvm::map_to_vector(itemsOf(tensor, "shape"), std::mem_fn(&Tree::integer)), tensor.integerOf("type"),
            "4241801281808004202");
    }
}

void fitContents(Tree& tree) {
  Tree* content = tree.find("tensor_content");
  Tree* shape = tree.find("tensor_shape");
  if (content != nullptr && shape != nullptr)
    fit(*content, llvm::map_to_vector(itemsOf(*shape, "dim"), [](const Tree& dim) { return dim.integerOf("size"); }),
        tree.integerOf("dtype"), "048412108811142222020048");
  llvm::for_each(tree.children, fitContents);
}

template <class Message>
void mutateMessage(std::string& input, Mutator& mutator, bool mayBeText) {
  const google::protobuf::LogSilencer quiet;
  const auto file = fileOf(input);
  if (mayBeText && graphdef::isText(*file) && mutator.oneIn(2)) return mutator.mutateTokens(input);
  Message message;
  if (mayBeText)
    graphdef::parseFile(*file, "message", message);
  else
    graphdef::parseBytes(input, "input", "message", message);
  Tree tree = fromMessage(message);
  mutator.mutateTree(tree);
  if (!mutator.oneIn(10)) fitContents(tree);
  message.Clear();
  toMessage(tree, message);
  input = mayBeText && mutator.oneIn(20) ? graphdef::toText(message) : graphdef::toBytes(message);
}

std::string varint(uint64_t number) {
  std::string bytes;
  llvm::raw_string_ostream out(bytes);
  llvm::encodeULEB128(number, out);
  return bytes;
}

/// Adds a block with its checksum to a table, and returns its handle.
std::string addBlock(std::string& table, const Parts& entries, Mutator& mutator) {
  std::string block;
  for (const auto& [key, value] : entries)
    block += llvm::join_items("", varint(0), varint(key.size()), varint(value.size()), key, value);
  block.append({0, 0, 0, 0, 1, 0, 0, 0});
  if (mutator.oneIn(16)) mutator.mutateBytes(block);
  const bool compresses = mutator.oneIn(16);
  if (compresses) {
    std::string packed(snappy_max_compressed_length(block.size()), '\0');
    size_t length = packed.size();
    snappy_compress(block.data(), block.size(), packed.data(), &length);
    block = packed.substr(0, length);
    if (mutator.oneIn(2)) mutator.mutateBytes(block);
  }
  const std::string handle = varint(table.size()) + varint(block.size());
  block += compresses ? '\1' : '\0';
  llvm::raw_string_ostream out(table);
  llvm::support::endian::write(out << block, Checksum().add(block).masked(), llvm::endianness::little);
  return handle;
}

std::string tableOf(const Parts& entries, Mutator& mutator) {
  std::string table;
  const std::string handle = addBlock(table, entries, mutator);
  std::string footer = varint(0) + varint(0) + addBlock(table, {{"\xff", handle}}, mutator);
  footer.resize(40);
  return table + footer + "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
}

/// Null if no name has that in it.
std::string* partWith(Parts& parts, StringRef word) {
  const auto found = llvm::find_if(parts, [&](const auto& part) { return StringRef(part.first).contains(word); });
  return found == parts.end() ? nullptr : &found->second;
}

} // namespace

void mutateTflite(std::string& input, Mutator& mutator) {
  Tree model = fromTflite(input);
  mutator.mutateTree(model);
  if (!mutator.oneIn(10)) fitBuffers(model);
  input = toTflite(model);
}

void mutateGraphDef(std::string& input, Mutator& mutator) { mutateMessage<proto::GraphDef>(input, mutator, true); }
void mutateConfig(std::string& input, Mutator& mutator) { mutateMessage<proto::Tf2xlaConfig>(input, mutator, true); }

void mutateJson(std::string& input, Mutator& mutator) {
  if (mutator.oneIn(20)) return mutator.mutateTokens(input);
  Tree tree = fromJson(input);
  mutator.mutateTree(tree);
  input = toJson(tree);
}

void mutateNpy(std::string& input, Mutator& mutator) {
  const size_t start = StringRef(input).starts_with("\x93NUMPY\1") ? 10 : 12;
  const size_t end = input.find('\n', start);
  if (!input.starts_with("\x93NUMPY") || end == std::string::npos) return mutator.mutateBytes(input);
  std::string header = input.substr(start, end - start);
  mutator.mutateTokens(header);
  input.replace(start, end - start, header);
  llvm::support::endian::write16le(&input[8], header.size() + 1);
}

void mutatePassAndText(std::string& input, Mutator& mutator) {
  auto [pass, text] = std::pair<std::string, std::string>(StringRef(input).split('\n'));
  mutator.remember("pass", Tree::ofText(pass));
  if (const Tree* other = mutator.recall("pass"); other != nullptr && mutator.oneIn(5))
    pass = other->text;
  else
    mutator.mutateTokens(text);
  input = pass + "\n" + text;
}

void mutateSavedModel(std::string& input, Mutator& mutator) {
  if (mutator.oneIn(10)) return mutateCheckpoint(input, mutator);
  Parts parts = splitParts(input);
  std::string* main = partWith(parts, "saved_model.");
  if (main == nullptr) fail("it has no main file");
  mutateMessage<proto::SavedModel>(*main, mutator, true);
  input = joinParts(parts);
}

void mutateCheckpoint(std::string& input, Mutator& mutator) {
  Parts parts = splitParts(input), entries;
  std::string *index = partWith(parts, ".index"), *data = partWith(parts, ".data-"),
              *slices = partWith(parts, "slices");
  if (index == nullptr || data == nullptr) fail("it has no checkpoint");
  for (const auto& entry : savedmodel::readSortedTable(*index)) entries[entry.first().str()] = entry.second;
  if (entries.empty()) fail("its index is empty");
  std::string& value = std::next(entries.begin(), mutator.below(entries.size()))->second;
  if (slices != nullptr && mutator.oneIn(6))
    mutator.mutateTokens(*slices);
  else if (mutator.oneIn(6))
    mutator.mutateBytes(*data);
  else
    mutateMessage<proto::BundleEntry>(value, mutator, false);
  // The checksum of strings is not that of their bytes, but it is only checked once they are decoded.
  for (auto& [key, bytes] : entries) {
    proto::BundleEntry entry;
    if (key.empty() || !entry.ParseFromString(bytes) || entry.shard_id() != 0 || entry.dtype() == proto::DT_STRING)
      continue;
    entry.set_crc32c(Checksum().add(StringRef(*data).substr(entry.offset(), entry.size())).masked());
    bytes = entry.SerializeAsString();
  }
  *index = tableOf(entries, mutator);
  input = joinParts(parts);
}

void mutateKeras(std::string& input, Mutator& mutator) {
  Parts parts = splitParts(input);
  mutateJson(parts[mutator.oneIn(50) ? "metadata.json" : "config.json"], mutator);
  input = joinParts(parts);
}

} // namespace tensmith::fuzz
