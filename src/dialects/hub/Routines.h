// The functions that hub.routine names: rare ones that plain ops cannot express, and that only the interpreter runs.
//
// A routine with the name of a TensorFlow op has that op's operands, attributes and meaning. Routines.cpp lists them
// all, and src/reference defines them.
#pragma once

#include "dialects/hub/Builder.h"

namespace tensmith::hub {

/// `elements` are the element types of the results. They may be left out where the operands decide them; positions are
/// then i32.
llvm::SmallVector<mlir::Value> callRoutine(Builder& builder, llvm::StringRef name, mlir::ValueRange operands,
                                           llvm::ArrayRef<mlir::NamedAttribute> options = {},
                                           llvm::ArrayRef<mlir::Type> elements = {});

/// Those of `attributes` that the routine has as options.
llvm::SmallVector<mlir::NamedAttribute> routineOptionsAmong(llvm::StringRef name, mlir::DictionaryAttr attributes);

/// A flag that is left out is false, and a text is empty. Any other option must be there.
class RoutineOptions {
public:
  explicit RoutineOptions(mlir::DictionaryAttr options) : options_(options) {}

  bool flag(llvm::StringRef name) const { return options_.contains(name) && integer(name) != 0; }
  llvm::StringRef text(llvm::StringRef name) const;
  int64_t integer(llvm::StringRef name) const;
  double real(llvm::StringRef name) const;
  Shape integers(llvm::StringRef name) const;
  /// An integer from `low` to `high`.
  int64_t bounded(llvm::StringRef name, int64_t low, int64_t high = kMaxTensorBytes) const;
  /// The position of a text among `choices`.
  size_t choice(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> choices) const;

private:
  mlir::DictionaryAttr options_;
};

} // namespace tensmith::hub
