// The signature of each op of StableHLO, MHLO and CHLO.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

#include <vector>

namespace tensmith::hlo {

/// An attribute of an op.
struct Field {
  enum class Kind : uint8_t { Integer, Integers, Flag, Real, Text, Symbol, Elements, Enum, Struct, Any };

  llvm::StringLiteral name;
  Kind kind;
  /// The key before its value in the custom form; without one, the value stands alone or in the dictionary.
  llvm::StringLiteral key = "";
  /// The word that opens an enumerator or a struct, as "gather" does in #stablehlo.gather<...>.
  llvm::StringLiteral tag = "";
  bool isOptional = false;
};

struct Count {
  int least;
  bool orMore = false;
};

/// The custom form of an op. Most are Plain: operands and `key = value` pairs between commas, then the types.
enum class Syntax : uint8_t {
  Plain,
  Generic,
  Arrow,    // the types are `a, b -> c`
  Pairwise, // each operand's type is also that of its result
  Compare,
  Composite,
  Constant,
  Convolution,
  CustomCall,
  Dot,
  Element,
  Precision,
  Reduce,
  Slice,
  TopK,
  While,
};

struct OpInfo {
  llvm::StringLiteral name;
  Count operands;
  std::vector<Field> fields = {};
  Syntax syntax = Syntax::Plain;
  Count results = {1};
  Count regions = {0};
  bool hasEffects = false;

  /// Null if the op has no such attribute.
  const Field* find(llvm::StringRef attribute) const;
};

/// The ops of StableHLO and of MHLO.
llvm::ArrayRef<OpInfo> hloOps();
llvm::ArrayRef<OpInfo> chloOps();

} // namespace tensmith::hlo
