// Routines that may see strings as Unicode characters. Case, scripts and encodings are ICU's, as in TensorFlow.
#include "reference/Routine.h"

#include <unicode/bytestream.h>
#include <unicode/casemap.h>
#include <unicode/ucnv.h>
#include <unicode/uscript.h>
#include <unicode/utf.h>

namespace tensmith::reference {
namespace {

using llvm::StringRef;

bool countsCharacters(const Call& call) { return call.choice("unit", {"BYTE", "UTF8_CHAR"}) == 1; }

/// The offset at which each byte, or each UTF-8 character, starts; and then the length.
std::vector<size_t> unitStarts(StringRef text, bool characters) {
  std::vector<size_t> starts;
  for (size_t at = 0; at < text.size(); ++at)
    if (!characters || !U8_IS_TRAIL(text[at])) starts.push_back(at);
  starts.push_back(text.size());
  return starts;
}

Tensors length(const Call& call) {
  const bool characters = countsCharacters(call);
  return mapStrings(call, [&](StringRef text) -> int64_t {
    return characters ? unitStarts(text, characters).size() - 1 : text.size();
  });
}

/// A negative position counts from the end, and a negative length reaches it.
Tensors substring(const Call& call) {
  const bool characters = countsCharacters(call);
  const Tensor result = call.newResult();
  for (auto [index, text, part] : llvm::enumerate(call.strings(0), result.values<std::string>())) {
    const std::vector<size_t> starts = characters ? unitStarts(text, characters) : std::vector<size_t>();
    const int64_t size = characters ? std::ssize(starts) - 1 : std::ssize(text);
    const int64_t position = call[1].integerAt(index);
    if (position < -size || position > size) fail("the position {} is outside {}", position, excerpt(text));
    const int64_t begin = position < 0 ? position + size : position;
    const int64_t wanted = call[2].integerAt(index);
    const int64_t end = wanted < 0 ? size : begin + std::min(wanted, size - begin);
    part = characters ? StringRef(text).slice(starts[begin], starts[end]) : StringRef(text).slice(begin, end);
  }
  return {result};
}

template <bool Upper>
Tensors changeCase(const Call& call) {
  const bool isAscii = call.choice("encoding", {"", "utf-8"}) == 0;
  return mapStrings(call, [&](const std::string& text) {
    if (isAscii) return Upper ? StringRef(text).upper() : StringRef(text).lower();
    std::string changed;
    icu::StringByteSink<std::string> sink(&changed);
    UErrorCode status = U_ZERO_ERROR;
    if (Upper)
      icu::CaseMap::utf8ToUpper("", 0, text, sink, nullptr, status);
    else
      icu::CaseMap::utf8ToLower("", 0, text, sink, nullptr, status);
    if (U_FAILURE(status)) fail("cannot change the case of {}: {}", excerpt(text), u_errorName(status));
    return changed;
  });
}

/// What becomes of a character that is not valid.
class ErrorPolicy {
public:
  explicit ErrorPolicy(const Call& call)
      : action_(call.choice("errors", {"strict", "replace", "ignore"})),
        replacement_(call.bounded("replacement_char", 0, 0x10FFFF)) {}

  bool isStrict() const { return action_ == 0; }
  bool drops() const { return action_ == 2; }
  int32_t replacement() const { return replacement_; }

private:
  size_t action_;
  int32_t replacement_;
};

Tensors decode(const Call& call) {
  const ErrorPolicy policy(call);
  const bool refusesControls = call.flag("replace_control_characters");
  const std::string encoding = call.text("input_encoding").str();
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUConverterPointer converter(ucnv_open(encoding.c_str(), &status));
  ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  if (U_FAILURE(status)) fail("{} is not a known encoding", excerpt(encoding));
  std::vector<int64_t> splits{0};
  std::vector<int32_t> characters;
  std::vector<int64_t> offsets;
  for (const StringRef text : call.strings(0)) {
    ucnv_reset(converter.getAlias());
    for (const char* next = text.begin(); next != text.end();) {
      const int64_t offset = next - text.begin();
      status = U_ZERO_ERROR;
      const UChar32 character = ucnv_getNextUChar(converter.getAlias(), &next, text.end(), &status);
      // Only a byte order mark was left.
      if (status == U_INDEX_OUTOFBOUNDS_ERROR) break;
      if (next == text.begin() + offset && U_FAILURE(status)) ++next;
      const bool isValid = U_SUCCESS(status) && !(refusesControls && character < 0x20);
      if (U_FAILURE(status) && policy.isStrict())
        fail("{} is not valid {} at byte {}", excerpt(text), encoding, offset);
      if (!isValid && policy.drops()) continue;
      characters.push_back(isValid ? character : policy.replacement());
      offsets.push_back(offset);
    }
    splits.push_back(std::ssize(characters));
  }
  return {vectorOf(splits), vectorOf(characters), vectorOf(offsets)};
}

/// `unit` is the size of the encoding's code units, which are big-endian.
void appendCharacter(std::string& text, UChar32 character, size_t unit) {
  std::array<uint32_t, 4> units{static_cast<uint32_t>(character)};
  size_t count = unit == 4 ? 1 : 0;
  if (unit == 1) U8_APPEND_UNSAFE(units, count, character);
  if (unit == 2) U16_APPEND_UNSAFE(units, count, character);
  for (size_t index = 0; index < count; ++index)
    for (size_t byte = unit; byte-- > 0;) text.push_back(static_cast<char>(units[index] >> 8 * byte));
}

Tensors encode(const Call& call) {
  const ErrorPolicy policy(call);
  const size_t unit = size_t{1} << call.choice("output_encoding", {"UTF-8", "UTF-16-BE", "UTF-32-BE"});
  const std::vector<int64_t> splits = checkedSplits(call[1], call[0].count());
  const Tensor result = call.newResult();
  for (auto [row, text] : llvm::enumerate(result.values<std::string>()))
    for (const UChar32 character : call[0].values<int32_t>().slice(splits[row], splits[row + 1] - splits[row])) {
      const bool isValid = character >= 0 && character <= 0x10FFFF && !U_IS_SURROGATE(character);
      if (!isValid && policy.isStrict()) fail("{} is not a Unicode character", character);
      if (isValid || !policy.drops()) appendCharacter(text, isValid ? character : policy.replacement(), unit);
    }
  return {result};
}

Tensors script(const Call& call) {
  const Tensor result = call.newResult();
  llvm::transform(call[0].values<int32_t>(), result.values<int32_t>().begin(), [](int32_t character) {
    UErrorCode status = U_ZERO_ERROR;
    return uscript_getScript(character, &status);
  });
  return {result};
}

constexpr Definition kDefinitions[] = {
    {"StringLength", length},  {"StringLower", changeCase<false>},   {"StringUpper", changeCase<true>},
    {"Substr", substring},     {"UnicodeDecodeWithOffsets", decode}, {"UnicodeEncode", encode},
    {"UnicodeScript", script},
};

} // namespace

Definitions unicodeRoutines() { return kDefinitions; }

} // namespace tensmith::reference
