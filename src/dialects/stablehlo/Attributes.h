// Reads and writes the attributes of StableHLO and MHLO, whose enumerators and structs are kept as their text.
#pragma once

#include "dialects/stablehlo/OpTable.h"
#include "support/Shape.h"

#include <mlir/IR/BuiltinAttributes.h>

namespace tensmith::hlo {

/// The enumerators, or the members of the struct, that a tag opens.
std::vector<llvm::StringRef> vocabularyOf(llvm::StringRef tag);

/// Throws if `value` is not of the field's kind.
void checkField(const Field& field, mlir::Attribute value);

/// The attributes of a verified op in builtin terms: a list is an array of i64 however it is written, an enumerator is
/// a string, and a struct gives an attribute for each of its members.
mlir::DictionaryAttr flatAttributes(mlir::Operation* op);

Shape integersOf(mlir::Attribute list);
llvm::StringRef enumeratorOf(mlir::Attribute attribute);

/// Makes attributes as one of the dialects spells them.
class Spelling {
public:
  Spelling(mlir::MLIRContext* context, llvm::StringRef dialect) : context_(context), dialect_(dialect) {}

  mlir::Attribute integer(int64_t value, unsigned width = 64) const;
  mlir::Attribute list(ShapeRef values) const;
  mlir::Attribute flags(ShapeRef values) const;
  /// A (before, after) pair for each axis.
  mlir::Attribute padding(ShapeRef pairs) const;
  mlir::Attribute enumerator(llvm::StringRef tag, llvm::StringRef name) const;
  /// `members` is the text between the brackets.
  mlir::Attribute record(llvm::StringRef tag, llvm::StringRef members) const;

private:
  mlir::MLIRContext* context_;
  llvm::StringRef dialect_;
};

/// "a = [0, 1], b = [2]", without the members that are empty.
std::string listMembers(std::initializer_list<std::pair<llvm::StringRef, ShapeRef>> members);

/// The attribute #dialect.text, or #dialect<text>.
mlir::Attribute textAttribute(mlir::MLIRContext* context, llvm::StringRef dialect, llvm::StringRef text);

} // namespace tensmith::hlo
