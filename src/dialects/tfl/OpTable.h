// TFLite's builtin ops, a row each. Every row is an op of the tfl dialect, which is checked against it.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <string>

namespace tensmith::tfl {

/// A count of inputs or results without a bound.
inline constexpr int kAny = -1;
/// The code of the op that stands for every custom one.
inline constexpr int kCustomCode = 32;

struct Builtin {
  int code;
  llvm::StringLiteral name;
  int leastInputs, mostInputs, results;
  /// Its table in Options.fbs, if it has options.
  llvm::StringLiteral options = "";
  /// Whether it may read or change state, so that it cannot be dropped, merged or moved.
  bool effects = false;

  /// "tfl.conv_2d".
  std::string operationName() const;
};

/// Indexed by code.
llvm::ArrayRef<Builtin> builtins();
/// Null for a name that is not a builtin's.
const Builtin* findBuiltin(llvm::StringRef operationName);

} // namespace tensmith::tfl
