// JSON, protocol buffers and TFLite's flatbuffers as one kind of tree, so that one mutator serves them all.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <string>
#include <vector>

namespace google::protobuf {
class Message;
}

namespace tensmith::fuzz {

struct Tree {
  enum class Kind : uint8_t { Null, Bool, Integer, Real, Text, Bytes, List, Record };

  Kind kind = Kind::Null;
  /// Its name in a record.
  std::string key;
  int64_t integer = 0;
  double real = 0;
  std::string text;
  std::vector<Tree> children;

  static Tree ofInteger(int64_t value, Kind kind = Kind::Integer) { return {.kind = kind, .integer = value}; }
  static Tree ofReal(double value) { return {.kind = Kind::Real, .real = value}; }
  static Tree ofText(llvm::StringRef value, Kind kind = Kind::Text) { return {.kind = kind, .text = value.str()}; }

  Tree& add(llvm::StringRef name, Tree child) {
    child.key = name;
    return children.emplace_back(std::move(child));
  }
  /// Null if it has no such member.
  const Tree* find(llvm::StringRef name) const;
  Tree* find(llvm::StringRef name) { return const_cast<Tree*>(std::as_const(*this).find(name)); }
  int64_t integerOf(llvm::StringRef name) const { return find(name) != nullptr ? find(name)->integer : 0; }
  double number() const { return kind == Kind::Real ? real : static_cast<double>(integer); }
};

// Decoding throws an Error for damage. Encoding leaves out what the schema has no place for.

Tree fromJson(llvm::StringRef text);
/// Bytes become a list of numbers, which toTflite takes too.
std::string toJson(const Tree& tree);

/// A map with strings as keys becomes a record. Unknown fields are dropped.
Tree fromMessage(const google::protobuf::Message& message);
void toMessage(const Tree& tree, google::protobuf::Message& message);

/// The names are those of Model.fbs and Options.fbs.
Tree fromTflite(llvm::StringRef bytes);
std::string toTflite(const Tree& tree);

} // namespace tensmith::fuzz
