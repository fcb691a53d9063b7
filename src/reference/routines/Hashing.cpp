// Hashes of strings and of crossed features, with TensorFlow's values.
#include "reference/Routine.h"
#include "reference/Strided.h"

#include <farmhash.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/SipHash.h>

#include <cstring>

namespace tensmith::reference {
namespace {

using llvm::StringRef;

uint64_t fingerprintOf(StringRef bytes) { return util::Fingerprint64(bytes.data(), bytes.size()); }

/// The steps of MurmurHash64A.
class Murmur {
public:
  static constexpr uint64_t kFactor = 0xC6A4A7935BD1E995;

  explicit Murmur(uint64_t state) : state_(state) {}

  void addWord(uint64_t word) { addTail(folded(word * kFactor) * kFactor); }
  void addTail(uint64_t bytes) { state_ = (state_ ^ bytes) * kFactor; }
  uint64_t finish() const { return folded(folded(state_) * kFactor); }

private:
  static uint64_t folded(uint64_t x) { return x ^ x >> 47; }

  uint64_t state_;
};

uint64_t murmurOf(StringRef bytes) {
  Murmur hash(0xDECAFCAFFE ^ bytes.size() * Murmur::kFactor);
  for (; bytes.size() >= 8; bytes = bytes.drop_front(8)) hash.addWord(llvm::support::endian::read64le(bytes.data()));
  if (!bytes.empty()) {
    uint64_t tail = 0;
    std::memcpy(&tail, bytes.data(), bytes.size());
    hash.addTail(tail);
  }
  return hash.finish();
}

uint64_t joinFingerprints(uint64_t first, uint64_t second) {
  Murmur hash(first ^ Murmur::kFactor);
  hash.addWord(second);
  return hash.finish();
}

Tensors bucketsBy(const Call& call, llvm::function_ref<uint64_t(StringRef)> hash) {
  const uint64_t buckets = call.bounded("num_buckets", 1, INT64_MAX);
  return mapStrings(call, [&](StringRef text) { return hash(text) % buckets; });
}

Tensors strongBuckets(const Call& call) {
  const Shape words = call.integers("key");
  if (words.size() != 2) fail("the key must have 2 numbers, but has {}", words.size());
  uint8_t key[16];
  std::memcpy(key, words.data(), sizeof key);
  return bucketsBy(call, [&](StringRef text) {
    uint8_t hash[8];
    llvm::getSipHash_2_4_64(llvm::arrayRefFromStringRef(text), key, hash);
    return llvm::support::endian::read64le(hash);
  });
}

/// Of each row's bytes. Strings stand for their own fingerprints, and those of lone strings are the result.
Tensors fingerprint(const Call& call) {
  if (call.strings(1)[0] != "farmhash64") fail("the method must be 'farmhash64', not {}", excerpt(call.strings(1)[0]));
  const int64_t rows = call[0].shape()[0];
  const bool ofStrings = call[0].type() == DType::String;
  const Tensor data = ofStrings ? mapStrings(call, fingerprintOf)[0] : call[0];
  if (ofStrings && data.count() == rows) return {data.reinterpreted(DType::U8, {rows, 8})};
  const Tensor result(DType::U64, rows);
  const StringRef bytes(reinterpret_cast<const char*>(data.data()), data.byteSize());
  for (auto [row, hash] : llvm::enumerate(result.values<uint64_t>()))
    hash = fingerprintOf(bytes.substr(row * (bytes.size() / rows), bytes.size() / rows));
  return {result.reinterpreted(DType::U8, {rows, 8})};
}

/// One feature of a cross.
class Feature {
public:
  Feature(const Tensor& rows, const Tensor& values, int64_t batch) : values_(values), starts_(batch + 1) {
    if (rows.count() != values.count()) fail("a feature has {} values in {} places", values.count(), rows.count());
    int64_t previous = 0;
    for (const int64_t row : rows.toIntegers()) {
      if (row < previous || row >= batch) fail("a feature's row {} is out of order, or not one of {}", row, batch);
      ++starts_[(previous = row) + 1];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  }

  int64_t count(int64_t row) const { return starts_[row + 1] - starts_[row]; }
  std::string text(int64_t row, int64_t item) const {
    const int64_t at = starts_[row] + item;
    return values_.type() == DType::String ? values_.values<std::string>()[at] : llvm::itostr(values_.integerAt(at));
  }
  uint64_t hash(int64_t row, int64_t item) const {
    return values_.type() == DType::String ? fingerprintOf(text(row, item)) : values_.integerAt(starts_[row] + item);
  }

private:
  Tensor values_;
  std::vector<int64_t> starts_;
};

/// Every choice of one value from each feature of a row, joined if the result holds strings and hashed if not.
Tensors cross(const Call& call) {
  const int64_t batch = elementCount(call[0].integerAt(0));
  if (call.operands().size() % 2 == 0) fail("each feature needs its rows and its values");
  weigh<int64_t>({batch, std::ssize(call.operands())});
  std::vector<Feature> features;
  for (size_t index = 1; index < call.operands().size(); index += 2)
    features.emplace_back(call[index], call[index + 1], batch);
  const auto countsOf = [&](int64_t row) {
    return llvm::map_to_vector<6>(features, [&](const Feature& feature) { return feature.count(row); });
  };
  std::vector<int64_t> splits{0};
  for (int64_t row = 0; row < batch; ++row) splits.push_back(splits.back() + elementCount(countsOf(row)));
  const bool joins = call.resultType(1) == DType::String;
  const Tensor values(joins ? DType::String : DType::U64, splits.back());
  const uint64_t key = joins ? 0 : call.integer("hash_key");
  const uint64_t buckets = joins || call.integer("num_buckets") <= 0 ? INT64_MAX : call.integer("num_buckets");
  const StringRef separator = call.text("separator");
  for (int64_t row = 0; row < batch; ++row) {
    const Shape counts = countsOf(row);
    Shape items(counts.size());
    for (int64_t at = splits[row]; at < splits[row + 1]; ++at, advance(items, counts)) {
      uint64_t hash = key;
      for (const auto [index, feature, item] : llvm::enumerate(features, items)) {
        if (joins)
          values.values<std::string>()[at].append(index == 0 ? "" : separator).append(feature.text(row, item));
        else
          hash = joinFingerprints(hash, feature.hash(row, item));
      }
      if (!joins) values.values<uint64_t>()[at] = hash % buckets;
    }
  }
  return sparseRows(splits, values);
}

constexpr Definition kDefinitions[] = {
    {"CrossFeatures", cross},
    {"Fingerprint", fingerprint},
    {"StringToHashBucket", [](const Call& call) { return bucketsBy(call, murmurOf); }},
    {"StringToHashBucketFast", [](const Call& call) { return bucketsBy(call, fingerprintOf); }},
    {"StringToHashBucketStrong", strongBuckets},
};

} // namespace

Definitions hashRoutines() { return kDefinitions; }

} // namespace tensmith::reference
