// Reads the features of serialised tf.train.Example and SequenceExample messages, and vocabulary files.
#include "reference/Routine.h"
#include "reference/Strided.h"
#include "support/Text.h"
#include "support/Varint.h"

#include <llvm/Support/Endian.h>

namespace tensmith::reference {
namespace {

using llvm::StringRef;

//===--- Protocol Buffers' wire format ---===//

enum Wire : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

struct Field {
  uint64_t number, wire;
  /// The value as it is encoded, without a length.
  StringRef bytes;
};

[[noreturn]] void failToParse(StringRef rest) { fail("the input is not a serialised Example, at {}", excerpt(rest)); }

uint64_t takeVarint(StringRef& bytes) {
  const std::optional<uint64_t> value = consumeVarint(bytes);
  if (!value) failToParse(bytes);
  return *value;
}

llvm::SmallVector<Field> fieldsOf(StringRef message) {
  llvm::SmallVector<Field> fields;
  while (!message.empty()) {
    const StringRef start = message;
    const uint64_t tag = takeVarint(message);
    uint64_t length = 0;
    switch (tag % 8) {
    case kVarint: length = message.take_while([](char byte) { return (byte & 0x80) != 0; }).size() + 1; break;
    case kFixed64: length = 8; break;
    case kDelimited: length = takeVarint(message); break;
    case kFixed32: length = 4; break;
    default: failToParse(start);
    }
    if (tag < 8 || length > message.size()) failToParse(start);
    fields.push_back({tag / 8, tag % 8, message.take_front(length)});
    message = message.drop_front(length);
  }
  return fields;
}

/// Every value of a field that holds messages or strings.
llvm::SmallVector<StringRef> partsOf(StringRef message, uint64_t number) {
  llvm::SmallVector<StringRef> parts;
  for (const Field& field : fieldsOf(message))
    if (field.number == number && field.wire == kDelimited) parts.push_back(field.bytes);
  return parts;
}

StringRef lastPartOf(StringRef message, uint64_t number) {
  const auto parts = partsOf(message, number);
  return parts.empty() ? "" : parts.back();
}

//===--- Features ---===//
// An example's field 1 holds its Features, and field 2 its FeatureLists. Field 1 of either repeats, with a key in its
// field 1 and a value in its field 2. Fields 1, 2 and 3 of a Feature hold a list of strings, floats or integers.

Tensors findFeatures(const Call& call) {
  llvm::StringMap<llvm::SmallVector<int64_t, 1>> rowsOfKey;
  for (const auto [row, key] : llvm::enumerate(call.strings(1))) rowsOfKey[key].push_back(row);
  const Tensor result = call.newResult();
  for (const auto [column, example] : llvm::enumerate(call.strings(0)))
    for (const StringRef features : partsOf(example, call.flag("lists") ? 2 : 1))
      for (const StringRef entry : partsOf(features, 1))
        for (const int64_t row : rowsOfKey.lookup(lastPartOf(entry, 1)))
          result.values<std::string>()[row * call[0].count() + column] = lastPartOf(entry, 2);
  return {result};
}

Tensors splitFeatureLists(const Call& call) {
  std::vector<int64_t> splits{0};
  std::vector<std::string> features;
  for (const StringRef list : call.strings(0)) {
    for (const StringRef feature : partsOf(list, 1)) features.emplace_back(feature);
    splits.push_back(std::ssize(features));
  }
  return {vectorOf(splits), vectorOf(features)};
}

/// The values of one key's Features, one after another.
class FeatureValues {
public:
  FeatureValues(StringRef key, DType type) : key_(key), type_(type) {
    if (!llvm::is_contained(kTypes, type)) fail("a feature holds string, float32 or int64, not {}", nameOf(type));
  }

  void add(StringRef feature) {
    for (const Field& list : fieldsOf(feature)) {
      if (list.number > kTypes.size() || list.wire != kDelimited) continue;
      if (kTypes[list.number - 1] != type_)
        fail("the feature {} should hold {}, but holds {}", excerpt(key_), nameOf(type_),
             nameOf(kTypes[list.number - 1]));
      for (const Field& item : fieldsOf(list.bytes))
        if (item.number == 1) addItem(item);
    }
  }

  int64_t count() const { return std::ssize(strings_) + std::ssize(floats_) + std::ssize(integers_); }
  Tensor tensor() const {
    return type_ == DType::String ? vectorOf(strings_)
                                  : (type_ == DType::F32 ? vectorOf(floats_) : vectorOf(integers_));
  }

private:
  static constexpr std::array kTypes{DType::String, DType::F32, DType::I64};

  /// Numbers may be packed into one item.
  void addItem(const Field& item) {
    StringRef bytes = item.bytes;
    const Wire single = type_ == DType::I64 ? kVarint : type_ == DType::F32 ? kFixed32 : kDelimited;
    if (item.wire != single && item.wire != kDelimited) failToParse(bytes);
    if (type_ == DType::String) {
      strings_.emplace_back(bytes);
    } else if (type_ == DType::I64) {
      while (!bytes.empty()) integers_.push_back(takeVarint(bytes));
    } else {
      if (bytes.size() % sizeof(float) != 0) failToParse(bytes);
      for (; !bytes.empty(); bytes = bytes.drop_front(sizeof(float)))
        floats_.push_back(llvm::bit_cast<float>(llvm::support::endian::read32le(bytes.data())));
    }
  }

  StringRef key_;
  DType type_;
  std::vector<std::string> strings_;
  std::vector<float> floats_;
  std::vector<int64_t> integers_;
};

Tensors raggedFeature(const Call& call) {
  FeatureValues values(call.strings(1)[0], call.resultType(1));
  std::vector<int64_t> splits{0};
  for (const StringRef feature : call.strings(0)) {
    values.add(feature);
    splits.push_back(values.count());
  }
  return {vectorOf(splits), values.tensor()};
}

Tensors denseFeature(const Call& call) {
  const StringRef key = call.strings(1)[0];
  const ShapeRef shape = call.resultShape().drop_front();
  const int64_t count = elementCount(shape);
  const Tensor result = call.newResult();
  for (const auto [index, feature] : llvm::enumerate(call.strings(0))) {
    if (feature.empty() && call[2].count() < count)
      fail("example {} lacks the feature {}, which has no default", index, excerpt(key));
    FeatureValues values(key, result.type());
    values.add(feature);
    const Tensor row = feature.empty() ? call[2] : values.tensor();
    if (row.count() != count)
      fail("the feature {} of example {} has {} values, but its shape is {}", excerpt(key), index, row.count(),
           toString(shape));
    copyRun(row, 0, result, index * count, count);
  }
  return {result};
}

//===--- Vocabularies ---===//

std::vector<std::string> linesOf(StringRef text, StringRef path, int64_t wanted) {
  text = withoutByteOrderMark(text);
  std::vector<std::string> lines;
  while (!text.empty() && std::ssize(lines) != wanted) {
    StringRef line;
    std::tie(line, text) = text.split('\n');
    llvm::erase(lines.emplace_back(line), '\r');
    if (lines.back().empty()) fail("line {} of '{}' is empty", lines.size(), path);
  }
  if (std::ssize(lines) < wanted) fail("'{}' should have {} lines, but has {}", path, wanted, lines.size());
  return lines;
}

/// Column -1 is the number of the line, and -2 the whole line.
Tensor vocabularyColumn(const Call& call, llvm::ArrayRef<std::string> lines, int64_t column, DType type) {
  const StringRef path = call.strings(1)[0];
  const Tensor result(type == DType::String ? type : (isFloat(type) ? DType::F64 : DType::I64), std::ssize(lines));
  for (const auto [index, line] : llvm::enumerate(lines)) {
    std::string text = column == -1 ? llvm::itostr(index + static_cast<uint64_t>(call.integer("offset"))) : line;
    if (column >= 0) {
      if (call.text("delimiter").size() != 1) fail("the delimiter {} is not one byte", excerpt(call.text("delimiter")));
      const auto cells = llvm::to_vector(llvm::split(line, call.text("delimiter")));
      if (column >= std::ssize(cells)) fail("line {} of '{}' has no column {}", index + 1, path, column);
      text = cells[column];
    }
    if (type == DType::String)
      result.values<std::string>()[index] = text;
    else if (isFloat(type) ? !llvm::to_float(StringRef(text).trim(), result.values<double>()[index])
                           : !llvm::to_integer(StringRef(text).trim(), result.values<int64_t>()[index], 10))
      fail("line {} of '{}' should give a number, but gives {}", index + 1, path, excerpt(text));
  }
  return result;
}

Tensors readVocabulary(const Call& call) {
  const std::vector<std::string> lines =
      linesOf(call.strings(0)[0], call.strings(1)[0], call.bounded("vocab_size", -1));
  return {vocabularyColumn(call, lines, call.bounded("key_index", -2), call.resultType(0)),
          vocabularyColumn(call, lines, call.bounded("value_index", -2), call.resultType(1))};
}

constexpr Definition kDefinitions[] = {
    {"DenseFeature", denseFeature},     {"FindFeatures", findFeatures},           {"RaggedFeature", raggedFeature},
    {"ReadVocabulary", readVocabulary}, {"SplitFeatureLists", splitFeatureLists},
};

} // namespace

Definitions exampleRoutines() { return kDefinitions; }

} // namespace tensmith::reference
