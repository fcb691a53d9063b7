// The signatures of TensorFlow's ops, a line of OpTable.txt each. Every row is an op of the tf dialect.
//
//   ConcatV2 | values:N*T axis:Tidx | output:T | N:int; T:type; Tidx:type=int32
//
// A tensor has a name and a type. The type is an attribute's name or an element type; `N*` repeats it, an attribute of
// kind `types` gives a list, and `&` marks a reference. A last column says whether the op has effects.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include <optional>

namespace tensmith::tf {

/// A named input or output, which is one tensor or a list.
struct Argument {
  llvm::StringRef name;
  /// The attribute that gives its type or types; empty if `fixedType` names the type.
  llvm::StringRef typeAttribute;
  llvm::StringRef fixedType;
  /// The attribute that gives a list its length: a number, or `typeAttribute` itself. Empty for one tensor.
  llvm::StringRef lengthAttribute;
  bool isReference = false;

  bool isList() const { return !lengthAttribute.empty(); }
  bool hasTypeList() const { return isList() && lengthAttribute == typeAttribute; }
};

struct AttributeRow {
  llvm::StringRef name;
  /// int, float, bool, string, type, shape, tensor or func; with an `s` for a list.
  llvm::StringRef kind;
  /// An MLIR attribute, in which types go by Python's names. Empty for a default that the table does not spell out.
  std::optional<llvm::StringRef> defaultText;
};

struct Signature {
  llvm::StringRef name;
  llvm::SmallVector<Argument, 0> inputs, outputs;
  llvm::SmallVector<AttributeRow, 0> attributes;
  /// Whether it may read or change state, so that it cannot be dropped, merged or moved.
  bool effects = false;

  /// Null if it has no such attribute.
  const AttributeRow* attribute(llvm::StringRef attributeName) const;
  /// Whether the attribute only repeats the types or the number of some tensors.
  bool isDerived(llvm::StringRef attributeName) const;
};

llvm::ArrayRef<Signature> signatures();
/// For a name such as "Conv2D"; null for an op that the table lacks.
const Signature* signatureOf(llvm::StringRef name);

} // namespace tensmith::tf
