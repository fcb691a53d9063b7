#include "formats/savedmodel/Checkpoint.h"

#include "formats/savedmodel/Bundle.pb.h"
#include "formats/savedmodel/Checksum.h"
#include "formats/savedmodel/SortedTable.h"
#include "formats/tensorflow/Values.h"
#include "support/Error.h"

#include <llvm/Support/Endian.h>

namespace tensmith::savedmodel {
namespace {

using llvm::StringRef;

/// A box within a tensor.
struct Part {
  Shape start, size;

  void add(int64_t first, std::optional<int64_t> length, int64_t whole) {
    if (first < 0 || first > whole || length.value_or(0) < 0 || length.value_or(0) > whole - first)
      fail("a slice of {} from {} does not fit an axis of {}", length.value_or(whole), first, whole);
    start.push_back(length ? first : 0);
    size.push_back(length.value_or(whole));
  }
};

enum class Direction : uint8_t { IntoWhole, OutOfWhole };

void copyRows(const Tensor& whole, const Part& part, const Tensor& piece, Direction direction) {
  const Shape strides = denseStrides(whole.shape());
  const int64_t run = part.size.empty() ? 1 : part.size.back();
  for (int64_t inPiece = 0; inPiece < piece.count(); inPiece += run) {
    int64_t inWhole = 0;
    for (int64_t axis = whole.rank() - 1, rest = inPiece; axis >= 0; rest /= part.size[axis--])
      inWhole += (part.start[axis] + rest % part.size[axis]) * strides[axis];
    std::pair from(&piece, inPiece), to(&whole, inWhole);
    if (direction == Direction::OutOfWhole) std::swap(from, to);
    const int64_t width = sizeOf(whole.type());
    if (whole.type() == DType::String)
      std::copy_n(&from.first->values<std::string>()[from.second], run, &to.first->values<std::string>()[to.second]);
    else
      std::copy_n(from.first->data() + from.second * width, run * width, to.first->data() + to.second * width);
  }
}

Part parsePart(StringRef text, ShapeRef whole) {
  const auto [stated, extents] = text.rsplit(' ');
  const llvm::SmallVector<StringRef> axes(llvm::split(extents, ':'));
  if (stated != llvm::join(llvm::map_range(whole, [](int64_t size) { return std::to_string(size); }), " ") ||
      axes.size() != whole.size())
    fail("the slice '{}' is not one of the shape {}", text, toString(whole));
  Part part;
  for (auto [axis, size] : llvm::zip(axes, whole)) {
    int64_t first = 0, length = size;
    if (axis != "-" &&
        (axis.split(',').first.getAsInteger(10, first) || axis.split(',').second.getAsInteger(10, length)))
      fail("the slice '{}' is malformed", text);
    part.add(first, length, size);
  }
  return part;
}

/// Keys are coded so that they sort as their fields do. A number of n bytes begins with n ones; -1 is 0x7f.
std::string keyOfSlice(StringRef name, const proto::BundleEntry::Slice& slice) {
  std::string key(1, '\0');
  for (const char letter : name) {
    key += letter;
    if (letter == '\0' || letter == '\xff') key += static_cast<char>(~letter);
  }
  key += {'\0', '\x01'};
  key += slice.extent().empty() ? std::string(1, '\0') : std::string{'\x01', static_cast<char>(slice.extent_size())};
  const auto addNumber = [&](uint64_t number) {
    const int bytes = llvm::bit_width(number) / 7 + 1;
    const uint64_t coded = number | ((uint64_t{1} << bytes) - 1) << (7 * bytes);
    for (int byte = bytes - 1; byte >= 0; --byte) key += static_cast<char>(coded >> (8 * byte));
  };
  for (const auto& extent : slice.extent()) {
    addNumber(extent.start());
    if (extent.has_length())
      addNumber(extent.length());
    else
      key += '\x7f';
  }
  return key;
}

/// The lengths, their checksum, and then the text. Each length counts in the checksums as four bytes.
Tensor decodeStrings(StringRef bytes, ShapeRef shape, Checksum& sum) {
  if (std::cmp_greater(elementCount(shape), bytes.size()))
    fail("{} bytes cannot hold {} strings", bytes.size(), elementCount(shape));
  Cursor cursor(bytes);
  std::vector<uint64_t> lengths(elementCount(shape));
  for (uint64_t& length : lengths) {
    length = cursor.takeVarint();
    std::array<char, 8> coded{};
    llvm::support::endian::write64le(coded.data(), length);
    sum.add({coded.data(), length >> 32 == 0 ? 4U : 8U});
  }
  sum.add(cursor.take(4));
  Tensor tensor(DType::String, shape);
  for (auto [text, length] : llvm::zip(tensor.values<std::string>(), lengths)) sum.add(text = cursor.take(length));
  return tensor;
}

/// Runs `work`, and says in any error that it throws which file and tensor that is about.
template <class Work>
auto about(StringRef path, StringRef name, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    fail("'{}': the tensor '{}': {}", path, name, error.what());
  }
}

} // namespace

Checkpoint::Checkpoint(const Folder& folder, const std::string& prefix, mlir::MLIRContext& context)
    : context_(context), path_(folder.pathOf(prefix + ".index")) {
  const File index = folder.find(prefix + ".index");
  if (!index) fail("the checkpoint's index '{}' is missing", path_);
  proto::BundleHeader header;
  try {
    index_ = readSortedTable(index->text());
    if (!index_.contains("") || !header.ParseFromString(index_.at(""))) fail("it has no header");
  } catch (const Error& error) {
    fail("the checkpoint's index '{}' is damaged: {}", path_, error.what());
  }
  if (header.is_big_endian()) fail("'{}' was written on a big-endian machine, which is not supported", path_);
  for (int shard = 0; shard < header.num_shards(); ++shard) {
    const std::string name = format("{}.data-{:D5}-of-{:D5}", prefix, shard, header.num_shards());
    if (!shards_.emplace_back(folder.find(name)))
      fail("shard {} of the checkpoint's {} is missing: '{}'", shard + 1, header.num_shards(), folder.pathOf(name));
  }
}

Tensor Checkpoint::read(StringRef key, StringRef slice) {
  Tensor& whole = tensors_[key];
  if (!whole) {
    const proto::BundleEntry entry = entryOf(key, key);
    whole = entry.slices().empty() ? readStored(entry, key) : assemble(entry, key);
  }
  if (slice.empty()) return whole;
  const Part part = about(path_, key, [&] { return parsePart(slice, whole.shape()); });
  Tensor piece(whole.type(), part.size);
  copyRows(whole, part, piece, Direction::OutOfWhole);
  return piece;
}

proto::BundleEntry Checkpoint::entryOf(StringRef key, StringRef name) const {
  const auto found = index_.find(key);
  if (found == index_.end())
    fail("'{}' lacks {}the tensor '{}', so it may be the checkpoint of another model", path_,
         key == name ? "" : "a slice of ", name);
  proto::BundleEntry entry;
  if (!entry.ParseFromString(found->second)) fail("'{}': the entry of the tensor '{}' is malformed", path_, name);
  return entry;
}

TensorType Checkpoint::typeOf(const proto::BundleEntry& entry, StringRef name) const {
  return about(path_, name, [&] {
    const tf::ShapeAttr shape = graphdef::readShape(entry.shape(), &context_);
    if (!shape.hasRank()) fail("it has no shape");
    elementCount(shape.getShape());
    return TensorType{tf::dtypeOf(tf::typeOfCode(entry.dtype(), &context_)), Shape(shape.getShape())};
  });
}

Tensor Checkpoint::readStored(const proto::BundleEntry& entry, StringRef name) const {
  const TensorType type = typeOf(entry, name);
  if (entry.shard_id() < 0 || entry.shard_id() >= std::ssize(shards_))
    fail("'{}': the tensor '{}' is in shard {}, but there are {}", path_, name, entry.shard_id() + 1LL, shards_.size());
  const File& shard = shards_[entry.shard_id()];
  const size_t length = shard->text().size();
  if (entry.offset() > length || entry.size() > length - entry.offset())
    fail("'{}' is cut short: it has {} bytes, but the tensor '{}' has {} from byte {} on", shard->path(), length, name,
         entry.size(), entry.offset());
  return about(shard->path(), name, [&] {
    const StringRef bytes = shard->text().substr(entry.offset(), entry.size());
    Checksum sum;
    Tensor tensor =
        type.type == DType::String
            ? decodeStrings(bytes, type.shape, sum)
            : Tensor::over(type.type, type.shape, shard->bytes().slice(entry.offset(), entry.size()), shard);
    if (type.type != DType::String) sum.add(bytes);
    if (sum.masked() != entry.crc32c())
      fail("its checksum is {:x8}, but the index says {:x8}, so the file is damaged", sum.masked(), entry.crc32c());
    return tensor;
  });
}

Tensor Checkpoint::assemble(const proto::BundleEntry& entry, StringRef name) const {
  const TensorType type = typeOf(entry, name);
  std::vector<std::pair<Part, Tensor>> pieces;
  int64_t covered = 0;
  for (const auto& slice : entry.slices()) {
    Part part;
    about(path_, name, [&] {
      if (slice.extent_size() != std::ssize(type.shape))
        fail("it is {}, but a slice has {} axes", type.describe(), slice.extent_size());
      for (auto [extent, size] : llvm::zip(slice.extent(), type.shape))
        part.add(extent.start(), extent.has_length() ? std::optional(extent.length()) : std::nullopt, size);
    });
    const Tensor piece = readStored(entryOf(keyOfSlice(name, slice), name), name);
    if (!TensorType{type.type, part.size}.matches(piece))
      fail("'{}': a slice of the tensor '{}' must be {}, but is {}", path_, name,
           TensorType{type.type, part.size}.describe(), piece.describe());
    covered += piece.count();
    pieces.emplace_back(part, piece);
  }
  if (covered != elementCount(type.shape))
    fail("'{}': the slices of the tensor '{}' hold {} of its {} elements", path_, name, covered,
         elementCount(type.shape));
  Tensor whole(type.type, type.shape), filled(DType::Bool, type.shape);
  for (const auto& [part, piece] : pieces) {
    copyRows(whole, part, piece, Direction::IntoWhole);
    Tensor marks(DType::Bool, part.size);
    llvm::fill(marks.values<bool>(), true);
    copyRows(filled, part, marks, Direction::IntoWhole);
  }
  if (llvm::is_contained(filled.values<bool>(), false))
    fail("'{}': the slices of the tensor '{}' overlap", path_, name);
  return whole;
}

} // namespace tensmith::savedmodel
