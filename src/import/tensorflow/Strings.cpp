// Ops on strings.
#include "import/tensorflow/Ragged.h"

namespace tensmith::import::flow {
namespace {

using hub::Fn;
using mlir::Value;

/// The inputs under the shape that they broadcast to.
Values broadcastInputs(Node& node) {
  Values inputs = node.inputs();
  Value like = node.integer(0);
  for (const Value input : inputs) like = node.map(Fn::Add, {like, broadcastLike(node, node.integer(0), input)});
  for (Value& input : inputs)
    if (!hub::hasStaticShape(like) || hub::shapeOf(input) != hub::shapeOf(like))
      input = broadcastLike(node, input, like);
  return inputs;
}

void importJoin(Node& node) {
  if (node.inputCount() == 0) return node.setResult(textConstant(node, ""));
  importAsRoutine(node, "JoinStrings", stack(node, broadcastInputs(node), -1));
}

/// The axis that is listed first varies fastest.
void importReduceJoin(Node& node) {
  const Sizes shape = dimensionsOf(node, node.input());
  const Shape listed = node.knownIntegers(1);
  Shape joined;
  for (const int64_t given : llvm::reverse(listed)) {
    const int64_t axis = normalizeAxis(given, std::ssize(shape));
    if (llvm::is_contained(joined, axis)) fail("it lists axis {} twice", axis);
    joined.push_back(axis);
  }
  Shape order;
  Sizes kept;
  Size count = 1;
  for (const auto [axis, size] : llvm::enumerate(shape)) {
    const bool stays = !llvm::is_contained(joined, static_cast<int64_t>(axis));
    if (stays) order.push_back(axis);
    if (stays || node.boolOption("keep_dims")) kept.push_back(stays ? size : 1);
    if (!stays) count = count * size;
  }
  llvm::append_range(order, joined);
  kept.push_back(count);
  importAsRoutine(node, "JoinStrings", reshapeTo(node, permute(node, node.input(), order), kept));
}

void importSubstring(Node& node) { importAsRoutine(node, "Substr", broadcastInputs(node)); }

void importStaticMatch(Node& node) {
  importAsRoutine(node, "RegexFullMatch", {node.input(), textConstant(node, node.textOption("pattern"))});
}

void importStaticReplace(Node& node) {
  importAsRoutine(
      node, "RegexReplace",
      {node.input(), textConstant(node, node.textOption("pattern")), textConstant(node, node.textOption("rewrite"))});
}

void importDecodePadded(Node& node) {
  if (node.resultType() == DType::String) fail("its result must hold numbers");
  const Value fitted = hub::callRoutine(node, "FitStrings", {node.input(), node.scalarInput(1)})[0];
  Sizes shape = dimensionsOf(node, fitted);
  shape.push_back(countInput(node, 1) / sizeOf(node.resultType()));
  node.setResult(reshapeTo(node, callWithOptions(node, "DecodeRaw", fitted, node.element())[0], shape));
}

void importDecode(Node& node) { importAsRoutine(node, "UnicodeDecodeWithOffsets", flattened(node, node.input())); }

void importTranscode(Node& node) {
  const Values decoded = callWithOptions(node, "UnicodeDecodeWithOffsets", flattened(node, node.input()));
  const Value encoded = callWithOptions(node, "UnicodeEncode", {decoded[1], decoded[0]})[0];
  node.setResult(reshapeTo(node, encoded, dimensionsOf(node, node.input())));
}

/// Each input after the records holds the default of a column, or nothing if the column must be filled.
void importDecodeCsv(Node& node) {
  const auto count = static_cast<int64_t>(node.resultCount());
  const Value fields = callWithOptions(node, "SplitCsv", {node.input(), node.integer(count)})[0];
  const auto text = [&](llvm::StringRef value) { return Expression(node, textConstant(node, value)); };
  Values columns;
  for (int64_t index = 0; index < count; ++index) {
    Expression column(node, gather(node, fields, node.integer(index), hub::rankOf(fields) - 1));
    const Expression missing = equal(column, text("")) | equal(column, text(node.textOption("na_value")));
    if (node.resultType(index) != DType::String)
      column = {node, hub::callRoutine(node, "StringToNumber", Value(select(missing, text("0"), column)), {},
                                       node.element(index))[0]};
    const Value given = flattened(node, node.input(index + 1));
    const Expression hasDefault = Expression(node, lengthOf(node, given).vector(node)) > 0;
    node.check(hasDefault | !missing, format("field {} is missing, and has no default", index));
    const Value padded = node.concat({given, node.constant(Tensor(column.type(), 1))}, 0);
    columns.push_back(select(missing, Expression(node, gather(node, padded, node.integer(0))), column));
  }
  node.setResults(columns);
}

constexpr OpRow kRows[] = {
    {"AsString", importRoutine},
    {"DecodeBase64", importRoutine},
    {"DecodeCSV", importDecodeCsv},
    {"DecodePaddedRaw", importDecodePadded},
    {"DecodeRaw", importRoutine},
    {"EncodeBase64", importRoutine},
    {"Fingerprint", importRoutine},
    {"ReduceJoin", importReduceJoin},
    {"RegexFullMatch", importRoutine},
    {"RegexReplace", importRoutine},
    {"StaticRegexFullMatch", importStaticMatch},
    {"StaticRegexReplace", importStaticReplace},
    {"StringJoin", importJoin},
    {"StringLength", importRoutine},
    {"StringLower", importRoutine},
    {"StringNGrams", importRoutine},
    {"StringSplit", importRoutine},
    {"StringSplitV2", importRoutine},
    {"StringStrip", importRoutine},
    {"StringToHashBucket", importRoutine},
    {"StringToHashBucketFast", importRoutine},
    {"StringToHashBucketStrong", importRoutine},
    {"StringToNumber", importRoutine},
    {"StringUpper", importRoutine},
    {"Substr", importSubstring},
    {"UnicodeDecode", importDecode},
    {"UnicodeDecodeWithOffsets", importDecode},
    {"UnicodeEncode", importRoutine},
    {"UnicodeScript", importRoutine},
    {"UnicodeTranscode", importTranscode},
};

} // namespace

Family stringOps() { return kRows; }

} // namespace tensmith::import::flow
