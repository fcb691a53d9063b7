// A Python value, as Keras writes the options of a layer and the arguments of a call.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/StringRef.h>

#include <cstdint>
#include <string>
#include <vector>

namespace tensmith::keras {

/// Each accessor throws if the value is of another kind, and its message names the key under which the value stands.
class Object {
public:
  /// A symbol stands for a tensor of the model, by a number that its owner gives a meaning.
  enum class Kind : uint8_t { None, Bool, Integer, Real, Text, List, Dictionary, Symbol };

  /// JSON as Python writes it: with NaN and Infinity, and with 2 and 2.0 told apart.
  static Object parse(llvm::StringRef json);
  static Object ofInteger(int64_t number);
  static Object ofSymbol(size_t number);
  static Object ofList(std::vector<Object> items);

  Kind kind() const { return kind_; }
  bool isNone() const { return kind_ == Kind::None; }
  bool isText() const { return kind_ == Kind::Text; }
  bool isList() const { return kind_ == Kind::List; }
  bool isDictionary() const { return kind_ == Kind::Dictionary; }
  bool isSymbol() const { return kind_ == Kind::Symbol; }
  /// Empty outside a dictionary.
  llvm::StringRef key() const { return key_; }

  /// None gives the fallback.
  bool flag(bool fallback = false) const;
  int64_t integer() const;
  double real() const;
  llvm::StringRef text() const;
  llvm::StringRef textOr(llvm::StringRef fallback) const { return isNone() ? fallback : text(); }
  size_t symbol() const;
  /// Those of a list, or of a dictionary in the order of its keys.
  llvm::ArrayRef<Object> items() const;

  const Object& at(size_t position) const;
  /// None if the key is missing, or if this is no dictionary.
  const Object& operator[](llvm::StringRef key) const;
  bool contains(llvm::StringRef key) const { return (*this)[key].key() == key; }
  /// Throws if the key is missing.
  const Object& require(llvm::StringRef key) const;

  /// Everything below this that is no list or dictionary, in the order in which Keras flattens a structure.
  std::vector<const Object*> leaves() const;
  /// A copy in which each part, outermost first, is offered to `replace`, which returns whether it has changed it.
  Object rewritten(llvm::function_ref<bool(Object&)> replace) const;

  [[noreturn]] void reject(llvm::StringRef wanted) const;

private:
  class Parser;
  void rewrite(llvm::function_ref<bool(Object&)> replace);

  Kind kind_ = Kind::None;
  int64_t integer_ = 0;
  double real_ = 0;
  std::string key_, text_;
  std::vector<Object> items_;
};

} // namespace tensmith::keras
