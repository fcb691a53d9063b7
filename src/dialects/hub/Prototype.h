// The types and shapes that a routine takes and gives, written much as NumPy writes those of a generalised ufunc:
//
//     matrix F[*,n,n], rhs F[*,n,k] -> F[*,n,k]
//
// An element type is a name such as `int64`, `_` for any, or a letter that stands for one type throughout: T and U for
// any, F for floats or complex numbers, R and S for integers or floats, and I, J and K for integers. A size is a
// number, `?` for any, or a letter that stands for one size throughout. `*` or `*a` stands for the same run of axes
// throughout. Braces in place of brackets match the entries of an integer operand in place of its shape, as in
// `size I{h,w}`. A last operand that ends in `+` may repeat. A size that no operand gives depends on data, unless the
// routine's row works it out.
#pragma once

#include "dialects/hub/ShapeRule.h"

#include <map>

namespace tensmith::hub {

/// What the letters of a prototype stand for in one op.
class Bindings {
public:
  /// kFree while it is not known.
  int64_t& size(char letter) { return sizes_.try_emplace(letter, kFree).first->second; }
  MaybeShape& run(char letter = '*') { return runs_[letter]; }
  std::optional<DType>& type(char letter) { return types_[letter]; }

private:
  std::map<char, int64_t> sizes_;
  std::map<char, MaybeShape> runs_;
  std::map<char, std::optional<DType>> types_;
};

class Prototype {
public:
  /// `text` must outlive it.
  explicit Prototype(llvm::StringRef text);

  /// Throws if the op's operands, or the element types of its results, do not fit.
  Bindings match(mlir::Operation* op, const Operands& operands) const;
  ResultShapes resultShapes(Bindings& bindings) const;
  /// Integers that no operand decides are i32.
  llvm::SmallVector<DType> resultTypes(mlir::ValueRange operands) const;
  /// Whether the operand is matched by its entries.
  bool isSize(size_t operand) const { return operandAt(operand).byEntries; }

  /// One operand or result.
  struct Term {
    llvm::StringRef name, type, text;
    llvm::SmallVector<llvm::StringRef> axes;
    bool byEntries = false;
  };

private:
  const Term& operandAt(size_t index) const { return operands_[std::min(index, operands_.size() - 1)]; }

  std::vector<Term> operands_, results_;
  bool repeats_;
};

} // namespace tensmith::hub
