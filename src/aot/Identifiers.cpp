#include "aot/Identifiers.h"

#include <llvm/Support/Path.h>

namespace tensmith::aot {
namespace {

/// Machine-made names can be thousands of characters long.
constexpr size_t kLongestWord = 200;

constexpr llvm::StringLiteral kKeywords =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class "
    "co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype "
    "default "
    "delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long "
    "mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register "
    "reinterpret_cast requires return short signed sizeof static static_assert static_cast struct switch template this "
    "thread_local throw true try typedef typeid typename union unsigned using virtual void volatile wchar_t while xor "
    "xor_eq NULL";

/// What a generated class has or inherits, and so cannot be called.
constexpr llvm::StringLiteral kMembers = "AllocMode ArgSize Buffer CompiledFunction Describe Description MemoryBytes "
                                         "ResetState Resize Run ShareState Start batch";

bool isListed(llvm::StringRef list, llvm::StringRef word) { return llvm::is_contained(llvm::split(list, ' '), word); }

} // namespace

std::string wordFor(llvm::StringRef name) {
  std::string word;
  for (const auto [index, letter] : llvm::enumerate(name))
    if (llvm::isAlnum(letter) && word.size() < kLongestWord) {
      if (!word.empty() && !llvm::isAlnum(name[index - 1])) word += '_';
      word += letter;
    }
  return word;
}

Words::Words(llvm::ArrayRef<llvm::StringRef> endings, llvm::ArrayRef<llvm::StringRef> taken) : endings_(endings) {
  for (const llvm::StringRef word : taken) taken_.insert(word);
}

std::string Words::claim(llvm::StringRef name) {
  // A name that is a fine part of an identifier stays as it is, for the programs that were written against tfcompile.
  const bool fine = name.size() <= kLongestWord && isIdentifier("x" + name.str());
  std::string stem = fine ? name.str() : wordFor(name);
  if (stem.empty()) stem = "unnamed";
  for (int& repeats = repeats_[stem];;) {
    const std::string word = ++repeats == 1 ? stem : format("{}_{}", stem, repeats);
    const auto forms = llvm::map_to_vector(
        endings_, [&](llvm::StringRef ending) { return llvm::StringRef(word).lower() + ending.str(); });
    if (llvm::any_of(forms, [&](const std::string& form) { return taken_.contains(form); })) continue;
    taken_.insert_range(forms);
    return word;
  }
}

std::string stringLiteral(llvm::StringRef text) {
  std::string literal = "\"";
  for (const unsigned char byte : text) {
    // Two question marks would start a trigraph.
    if (llvm::isPrint(static_cast<char>(byte)) && !llvm::is_contained({'"', '\\', '?'}, byte))
      literal += static_cast<char>(byte);
    else
      literal += format("\\{}{}{}", byte >> 6, byte >> 3 & 7, byte & 7);
  }
  return literal + "\"";
}

bool isIdentifier(llvm::StringRef text) {
  const auto fits = [](char letter) { return llvm::isAlnum(letter) || letter == '_'; };
  return !text.empty() && !llvm::isDigit(text[0]) && llvm::all_of(text, fits) && !isListed(kKeywords, text);
}

ClassName ClassName::parse(llvm::StringRef text) {
  llvm::StringRef parts = text;
  parts.consume_front("::");
  ClassName parsed;
  for (const llvm::StringRef part : llvm::split(parts, "::")) {
    if (!isIdentifier(part))
      fail("'{}' is not the name of a class, such as app::Net: '{}' is not an identifier", text, part);
    parsed.namespaces.push_back(part.str());
  }
  parsed.name = parsed.namespaces.back();
  parsed.namespaces.pop_back();
  if (isListed(kMembers, parsed.name))
    fail("the class cannot be called {}, since it has a member of that name", parsed.name);
  return parsed;
}

ClassName ClassName::forPath(llvm::StringRef path) {
  const std::string word = wordFor(llvm::sys::path::filename(path));
  std::string name;
  for (const llvm::StringRef part : llvm::split(word, '_')) name += part.take_front().upper() + part.substr(1).str();
  return {.name = isIdentifier(name) && !isListed(kMembers, name) ? name : "Model" + name};
}

std::string ClassName::prefix() const {
  std::string joined;
  for (const std::string& part : namespaces) joined += part + "_";
  return joined + name;
}

} // namespace tensmith::aot
