// Routines on strings of bytes: numbers, joins, splits, n-grams, regular expressions and encodings.
#include "reference/Elements.h"
#include "reference/Routine.h"

#include <llvm/Support/Base64.h>
#include <re2/re2.h>

#include <cstdio>
#include <cstring>

namespace tensmith::reference {
namespace {

using llvm::StringRef;
using Strings = std::vector<std::string>;

/// Of the width and the precision of a number, and of the width of an n-gram.
constexpr int64_t kMaxWidth = 1 << 12;

//===--- Numbers ---===//

template <class Number>
std::string printed(const std::string& pattern, Number number) {
  std::string text(std::snprintf(nullptr, 0, pattern.c_str(), number), '\0');
  std::snprintf(text.data(), text.size() + 1, pattern.c_str(), number);
  return text;
}

/// The options are the parts of a printf pattern.
Tensors asString(const Call& call) {
  const DType type = call[0].type();
  const bool isFractional = isFloat(type) || isComplex(type);
  const int64_t width = call.bounded("width", -1, kMaxWidth);
  const int64_t precision = call.bounded("precision", -1, isFractional ? kMaxWidth : -1);
  call.choice("fill", {"", " ", "+", "-", "0", "#"});
  const std::string start = format("%{}{}{}", call.text("fill"), width > 0 ? llvm::itostr(width) : "",
                                   precision < 0 ? "" : format(".{}", precision));
  const std::string real = start + (call.flag("shortest") ? "g" : (call.flag("scientific") ? "e" : "f"));
  const Tensor wide = isComplex(type) ? convert(call[0], DType::C128) : call[0];
  const Tensor result = call.newResult();
  for (auto [index, text] : llvm::enumerate(result.values<std::string>())) {
    if (type == DType::String) {
      text = call.strings(0)[index];
      text.insert(call.text("fill") == "-" ? text.size() : 0, std::max<int64_t>(width - std::ssize(text), 0), ' ');
    } else if (type == DType::Bool) {
      text = wide.integerAt(index) != 0 ? "true" : "false";
    } else if (isComplex(type)) {
      const Complex z = wide.values<Complex>()[index];
      text = format("({},{})", printed(real, z.real()), printed(real, z.imag()));
    } else if (isFloat(type)) {
      text = printed(real, wide.realAt(index));
    } else {
      text = printed(start + (isSigned(type) ? "lld" : "llu"), static_cast<long long>(wide.integerAt(index)));
    }
  }
  return {result};
}

template <class Number>
Tensors parseNumbers(const Call& call) {
  const DType type = call.resultType();
  return mapStrings(call, [&](const std::string& text) {
    StringRef digits = StringRef(text).trim();
    Number number = 0;
    bool valid = !digits.empty();
    if constexpr (std::is_floating_point_v<Number>) {
      valid = valid && llvm::to_float(digits, number);
    } else {
      if (!digits.starts_with("+-")) digits.consume_front("+");
      valid = llvm::to_integer(digits, number, 10);
      if constexpr (std::is_signed_v<Number>) valid = valid && number >= minimumOf(type) && number <= maximumOf(type);
    }
    if (!valid) fail("{} is not a number of type {}", excerpt(text), nameOf(type));
    return number;
  });
}

Tensors stringToNumber(const Call& call) {
  const DType type = call.resultType();
  if (isFloat(type)) return type == DType::F64 ? parseNumbers<double>(call) : parseNumbers<float>(call);
  return type == DType::U64 ? parseNumbers<uint64_t>(call) : parseNumbers<int64_t>(call);
}

//===--- Joins and splits ---===//

Tensors joinStrings(const Call& call) {
  const int64_t count = call[0].shape().back();
  const StringRef separator = call.text("separator");
  const Tensor result = call.newResult();
  for (auto [index, text] : llvm::enumerate(result.values<std::string>()))
    text = llvm::join(call.strings(0).slice(index * count, count), separator);
  return {result};
}

Tensors segmentJoin(const Call& call) {
  const int64_t segments = call.resultShape()[0];
  const int64_t width = elementCount(call.resultShape().drop_front());
  const StringRef separator = call.text("separator");
  const Tensor result = call.newResult();
  for (const auto [row, segment] : llvm::enumerate(call[1].toIntegers())) {
    if (segment < 0 || segment >= segments) fail("the segment {} is not one of {}", segment, segments);
    for (int64_t column = 0; column < width; ++column) {
      std::string& text = result.values<std::string>()[segment * width + column];
      text.append(text.empty() ? "" : separator).append(call.strings(0)[row * width + column]);
    }
  }
  return {result};
}

Tensors splitEach(const Call& call, llvm::function_ref<void(StringRef, Strings&)> split) {
  Strings tokens;
  std::vector<int64_t> splits{0};
  for (const std::string& text : call.strings(0)) {
    split(text, tokens);
    splits.push_back(std::ssize(tokens));
  }
  return sparseRows(splits, vectorOf(tokens));
}

/// At each of a set of bytes, or else into single bytes.
Tensors splitAtBytes(const Call& call) {
  const StringRef delimiters = call.strings(1)[0];
  const bool skipsEmpty = call.flag("skip_empty");
  return splitEach(call, [&](StringRef text, Strings& tokens) {
    if (delimiters.empty()) {
      for (const char byte : text) tokens.emplace_back(1, byte);
      return;
    }
    for (size_t start = 0; !text.empty() && start <= text.size();) {
      const size_t end = std::min(text.find_first_of(delimiters, start), text.size());
      if (end > start || !skipsEmpty) tokens.emplace_back(text.slice(start, end));
      start = end + 1;
    }
  });
}

/// At a separator, or else at runs of white space.
Tensors splitAtSeparator(const Call& call) {
  const StringRef separator = call.strings(1)[0];
  const int64_t limit = call.integer("maxsplit") >= 0 ? call.integer("maxsplit") : INT64_MAX;
  return splitEach(call, [&](StringRef text, Strings& tokens) {
    if (separator.empty() && limit > 0) text = text.ltrim();
    for (int64_t count = 0; count < limit; ++count) {
      if (separator.empty() && text.empty()) return;
      const size_t end = separator.empty() ? text.take_until(llvm::isSpace).size() : text.find(separator);
      if (end == StringRef::npos) break;
      tokens.emplace_back(text.take_front(end));
      text = separator.empty() ? text.drop_front(end).ltrim() : text.drop_front(end + separator.size());
    }
    tokens.emplace_back(text);
  });
}

Tensors nGrams(const Call& call) {
  const std::vector<int64_t> splits = checkedSplits(call[1], call[0].count());
  const int64_t padding = call.bounded("pad_width", -kMaxWidth, kMaxWidth);
  const StringRef separator = call.text("separator");
  const StringRef left = call.text("left_pad");
  const StringRef right = call.text("right_pad");
  const Shape widths = call.integers("ngram_widths");
  for (const int64_t width : widths)
    if (width < 1 || width > kMaxWidth) fail("an n-gram must have from 1 to {} items, not {}", kMaxWidth, width);
  Strings grams;
  const auto addGrams = [&](llvm::ArrayRef<std::string> row, int64_t width) {
    const int64_t pad = padding < 0 ? width - 1 : std::min(padding, width - 1);
    for (int64_t start = -pad; start + width <= std::ssize(row) + pad; ++start) {
      std::string& gram = grams.emplace_back();
      for (int64_t at = start; at < start + width; ++at)
        gram.append(at == start ? "" : separator).append(at < 0 ? left : (at < std::ssize(row) ? row[at] : right));
    }
  };
  std::vector<int64_t> ends{0};
  for (size_t index = 1; index < splits.size(); ++index) {
    const auto row = call.strings(0).slice(splits[index - 1], splits[index] - splits[index - 1]);
    for (const int64_t width : widths) addGrams(row, width);
    if (call.flag("preserve_short_sequences") && !row.empty() && std::ssize(grams) == ends.back())
      addGrams(row, std::ssize(row) + 2 * std::max<int64_t>(padding, 0));
    ends.push_back(std::ssize(grams));
  }
  return {vectorOf(grams), vectorOf(ends)};
}

Tensors strip(const Call& call) {
  return mapStrings(call, [](StringRef text) { return text.trim().str(); });
}

//===--- Regular expressions ---===//

struct Pattern : RE2 {
  explicit Pattern(const std::string& text) : RE2(text, RE2::Quiet) {
    if (!ok()) fail("{} is not a regular expression: {}", excerpt(text), error());
  }
};

Tensors fullMatch(const Call& call) {
  const Pattern pattern(call.strings(1)[0]);
  return mapStrings(call, [&](const std::string& text) { return RE2::FullMatch(text, pattern); });
}

Tensors replace(const Call& call) {
  const Pattern pattern(call.strings(1)[0]);
  const std::string& rewrite = call.strings(2)[0];
  const bool everywhere = call.flag("replace_global");
  return mapStrings(call, [&](std::string text) {
    if (everywhere)
      RE2::GlobalReplace(&text, pattern, rewrite);
    else
      RE2::Replace(&text, pattern, rewrite);
    return text;
  });
}

//===--- Encodings ---===//

/// With the alphabet for URLs.
Tensors encodeBase64(const Call& call) {
  return mapStrings(call, [&](const std::string& bytes) {
    std::string text = llvm::encodeBase64(bytes);
    llvm::replace(text, '+', '-');
    llvm::replace(text, '/', '_');
    return call.flag("pad") ? text : StringRef(text).rtrim('=').str();
  });
}

Tensors decodeBase64(const Call& call) {
  return mapStrings(call, [](const std::string& given) {
    std::string text = given;
    llvm::replace(text, '-', '+');
    llvm::replace(text, '_', '/');
    text.resize(roundUp(std::ssize(text), 4), '=');
    std::vector<char> bytes;
    if (llvm::errorToBool(llvm::decodeBase64(text, bytes)) || given.find_first_of("+/") != std::string::npos)
      fail("{} is not base64 in the alphabet for URLs", excerpt(given));
    return std::string(bytes.begin(), bytes.end());
  });
}

Tensors decodeRaw(const Call& call) {
  const DType type = call.resultType();
  const int64_t length = call[0].count() == 0 ? 0 : std::ssize(call.strings(0)[0]);
  if (type == DType::String || length % sizeOf(type) != 0)
    fail("{} bytes are not a whole number of {} values", length, nameOf(type));
  Shape shape(call[0].shape());
  shape.push_back(length / sizeOf(type));
  const Tensor result(type == DType::Bool ? DType::U8 : type, shape);
  for (const auto [index, text] : llvm::enumerate(call.strings(0))) {
    if (std::ssize(text) != length) fail("the strings must have one length, but have {} and {}", length, text.size());
    std::memcpy(result.data() + index * length, text.data(), length);
  }
  const int64_t word = sizeOf(type) / (isComplex(type) ? 2 : 1);
  if (!call.flag("little_endian"))
    for (int64_t at = 0; at < result.byteSize(); at += word)
      std::reverse(result.data() + at, result.data() + at + word);
  return {result};
}

Tensors fitStrings(const Call& call) {
  const int64_t length = call[1].integerAt(0);
  weigh<char>({call[0].count(), length});
  return mapStrings(call, [&](std::string text) {
    text.resize(length);
    return text;
  });
}

constexpr Definition kDefinitions[] = {
    {"AsString", asString},
    {"DecodeBase64", decodeBase64},
    {"DecodeRaw", decodeRaw},
    {"EncodeBase64", encodeBase64},
    {"FitStrings", fitStrings},
    {"JoinStrings", joinStrings},
    {"RegexFullMatch", fullMatch},
    {"RegexReplace", replace},
    {"StringNGrams", nGrams},
    {"StringSplit", splitAtBytes},
    {"StringSplitV2", splitAtSeparator},
    {"StringStrip", strip},
    {"StringToNumber", stringToNumber},
    {"UnsortedSegmentJoin", segmentJoin},
};

} // namespace

Definitions stringRoutines() { return kDefinitions; }

} // namespace tensmith::reference
