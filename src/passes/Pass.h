// What a pass is: a plain function over a module, and a row in the list of Pipeline.cpp.
//
// A pass takes time linear in the size of the graph and leaves the IR valid. It reports a bad model by throwing
// (hub::atNode). It may leave dead ops and arithmetic on constants behind: `fold` and `clean` follow it.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>
#include <mlir/IR/BuiltinOps.h>

#include <set>
#include <string>

namespace tensmith::passes {

enum class Rounding : uint8_t { Reference, Fast };

struct Options {
  Rounding rounding = Rounding::Reference;
  /// When false, the only arithmetic on constants that is folded is what decides a shape or prepares weights.
  bool fold = true;
  /// Names from optimizationNames() to switch off. Other names are ignored.
  std::set<std::string> disabled;
  /// Whether the IR is verified after every pass. Setting TENSMITH_VERIFY in the environment does the same.
  bool verify = false;
  /// An existing folder that receives the IR after every pass; empty for none.
  std::string dumpFolder;
};

/// An optimisation may be switched off; a lowering is needed for the model to run.
enum class Role : uint8_t { Lowering, Optimization };

struct Pass {
  /// Also its flag in `tensmith opt`.
  llvm::StringLiteral name;
  void (*run)(mlir::ModuleOp module, const Options& options);
  Role role;
};

/// The passes of lowerForExecution, in order. Some occur more than once.
llvm::ArrayRef<Pass> pipeline();

} // namespace tensmith::passes
