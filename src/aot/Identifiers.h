// Turns names from a model into identifiers and string literals of C and C++.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringSet.h>

#include <string>
#include <vector>

namespace tensmith::aot {

/// Letters and digits, with one underscore for each run of anything else between them. It may be empty or a keyword,
/// or start with a digit, so it goes after a prefix.
std::string wordFor(llvm::StringRef name);

/// Hands out words that differ from each other, in any case of letters, whichever of `endings` follow them.
class Words {
public:
  explicit Words(llvm::ArrayRef<llvm::StringRef> endings = {""}, llvm::ArrayRef<llvm::StringRef> taken = {});

  std::string claim(llvm::StringRef name);

private:
  std::vector<llvm::StringRef> endings_;
  llvm::StringSet<> taken_;
  llvm::StringMap<int> repeats_;
};

/// With its quotes.
std::string stringLiteral(llvm::StringRef text);

/// Whether a program may use it for a name of its own.
bool isIdentifier(llvm::StringRef text);

struct ClassName {
  std::vector<std::string> namespaces;
  std::string name;

  /// "app::Net". Throws unless every part is an identifier.
  static ClassName parse(llvm::StringRef text);
  /// "MobileNet" for "out/mobile_net".
  static ClassName forPath(llvm::StringRef path);
  /// "app_Net", which starts the names in C.
  std::string prefix() const;
};

} // namespace tensmith::aot
