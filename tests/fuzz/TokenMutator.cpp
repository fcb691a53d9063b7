// Mutations of text, by its tokens, bracketed groups, items and lines.
#include "fuzz/Mutator.h"
#include "support/Error.h"

#include <llvm/ADT/StringExtras.h>

namespace tensmith::fuzz {
namespace {

using llvm::StringRef;

bool isNumber(StringRef token) { return llvm::isDigit(token.ltrim('-').empty() ? ' ' : token.ltrim('-').front()); }
bool opens(StringRef token) { return token.size() == 1 && StringRef("([{<").contains(token); }
bool closes(StringRef token) { return token.size() == 1 && StringRef(")]}>").contains(token); }

/// The tokens lie in the text. An `x` after a size is one of its own.
std::vector<StringRef> tokensOf(StringRef text) {
  const auto isInWord = [](char letter) { return llvm::isAlnum(letter) || StringRef("_.%@#!^$").contains(letter); };
  const auto isInNumber = [](char letter) { return llvm::isDigit(letter) || letter == '.'; };
  std::vector<StringRef> tokens;
  while (!(text = text.ltrim()).empty()) {
    const bool followsSize = !tokens.empty() && tokens.back().end() == text.begin() &&
                             (isNumber(tokens.back()) || tokens.back() == "?" || tokens.back() == "*");
    size_t length = text.starts_with("->") ? 2 : 1;
    if (isNumber(text.take_front(2)))
      length += text.drop_front().take_while(isInNumber).size();
    else if (isInWord(text[0]) && !(followsSize && text[0] == 'x'))
      length = text.take_while(isInWord).size();
    tokens.push_back(text.take_front(length));
    text = text.drop_front(length);
  }
  return tokens;
}

StringRef spanning(StringRef first, StringRef last) { return {first.begin(), size_t(last.end() - first.begin())}; }

/// From `first` to the end of its item in a list, or if `isGroup` to its closing bracket.
StringRef extentOf(llvm::ArrayRef<StringRef> tokens, size_t first, bool isGroup) {
  size_t last = first;
  for (int depth = 0; last + 1 < tokens.size(); ++last) {
    depth += opens(tokens[last]) ? 1 : (closes(tokens[last]) ? -1 : 0);
    if (depth <= 0 && (isGroup || tokens[last + 1] == "," || closes(tokens[last + 1]))) break;
  }
  return spanning(tokens[first], tokens[last]);
}

/// The token before, or the name before an `=` or a `:`.
std::string placeOf(llvm::ArrayRef<StringRef> tokens, size_t index) {
  std::string place = opens(tokens[index]) ? tokens[index].str() : " ";
  while (index-- > 0) {
    place += isNumber(tokens[index]) ? "0" : tokens[index].take_front(tokens[index][0] == '%' ? 1 : 32);
    if (!llvm::is_contained({"=", ":", "\"", "'", "<"}, tokens[index])) break;
  }
  return place;
}

struct Edit {
  /// Lies in the text.
  StringRef old;
  std::string replacement;

  std::string appliedTo(StringRef text) const {
    return text.take_front(old.begin() - text.begin()).str() + replacement +
           text.substr(old.end() - text.begin()).str();
  }
};

/// The tensor type that holds all of `part`; empty if there is none.
StringRef typeAround(llvm::ArrayRef<StringRef> tokens, size_t index, StringRef part) {
  for (size_t first = index; first > 0 && index - first < 24; --first) {
    if (tokens[first - 1] != "tensor" || tokens[first] != "<") continue;
    const StringRef type = spanning(tokens[first - 1], extentOf(tokens, first, true));
    return type.begin() <= part.begin() && part.end() <= type.end() ? type : "";
  }
  return "";
}

/// A value's type is written at its definition and at each use, so they must change together. If `only` is not
/// negative, only that occurrence in each line does.
std::string withType(StringRef text, StringRef old, StringRef replacement, int only) {
  std::string result;
  int inLine = 0;
  for (size_t at = 0; (at = text.find(old)) != StringRef::npos; text = text.substr(at + old.size())) {
    inLine = text.take_front(at).contains('\n') ? 0 : inLine;
    result += text.take_front(at);
    result += only < 0 || only == inLine ? replacement : old;
    ++inLine;
  }
  return result + text.str();
}

} // namespace

void Mutator::mutateTokens(std::string& text) {
  const std::vector<StringRef> tokens = tokensOf(text);
  if (tokens.empty()) return mutateBytes(text);
  for (int count = 0; count < 8; ++count) {
    const size_t index = below(tokens.size());
    remember(placeOf(tokens, index), Tree::ofText(extentOf(tokens, index, true)));
  }

  size_t index = below(tokens.size());
  while (index > 0 && (closes(tokens[index]) || llvm::is_contained({":", "=", "->", "\"", "tensor"}, tokens[index])))
    index = oneIn(2) ? index - 1 : below(tokens.size());
  const StringRef token = tokens[index];
  const Tree* known = recall(placeOf(tokens, index));
  Edit edit{extentOf(tokens, index, true), known != nullptr ? known->text : ""};
  if (oneIn(24)) {
    const StringRef before = StringRef(text).take_front(token.begin() - text.data());
    const StringRef line = StringRef(text).substr(before.rfind('\n') + 1).split('\n').first;
    edit = {line, oneIn(2) ? "" : tensmith::format("{0}\n{0}", line)};
  } else if (isNumber(token) && !oneIn(8)) {
    int64_t value = 0;
    edit.replacement =
        token.getAsInteger(10, value) ? tensmith::format("{:e}", realNear(1)) : std::to_string(integerNear(value));
  } else if (token == "x" && index > 0) {
    const StringRef size = spanning(tokens[index - 1], token);
    edit = {size, oneIn(3) ? "?x" : (oneIn(2) ? "" : tensmith::format("{}{}x", size, below(4)))};
  } else if (token == "," && index + 1 < tokens.size()) {
    const StringRef item = spanning(token, extentOf(tokens, index + 1, false));
    edit = {item, oneIn(2) ? "" : tensmith::format("{0}{0}", item)};
  } else if (opens(token) && oneIn(6)) {
    edit.replacement = {token[0], edit.old.back()};
  } else if (token[0] == '%' || token[0] == '@' || known == nullptr) {
    for (int tries = 0; tries < 32 && (edit.replacement = anyOf(tokens))[0] != token[0];) ++tries;
  }

  const StringRef type = typeAround(tokens, index, edit.old);
  if (type.empty() || oneIn(4))
    text = edit.appliedTo(text);
  else
    text = withType(text, type, edit.appliedTo(type), oneIn(3) ? static_cast<int>(below(2)) : -1);
}

} // namespace tensmith::fuzz
