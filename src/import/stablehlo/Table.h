// How each op of StableHLO, MHLO and CHLO reaches the hub: a row for an op, a file for a family of ops.
//
// The rows serve the StableHLO ops of a TFLite file too, whose options have the names of the attributes.
#pragma once

#include "import/General.h"
#include "import/Node.h"

namespace tensmith::import::xla {

/// A region whose arguments and results are scalars.
struct Computation {
  llvm::SmallVector<mlir::Type> argumentTypes;
  /// Builds its ops for tensors of one shape at once. A result that depends on no argument stays a scalar.
  std::function<Values(Builder&, mlir::ValueRange)> build;

  /// The same, with all results in the shape of the first argument.
  Values operator()(Builder& builder, mlir::ValueRange arguments) const;
};

enum class Kind : uint8_t {
  /// Works element by element, so it may stand in a Computation.
  Elementwise,
  /// Only moves elements, so quantised ones stay as they are. Any other op computes on their real values.
  Layout,
  Other,
};

using Regions = llvm::ArrayRef<Computation>;

struct OpRow {
  using Leaf = Values (*)(Node&);
  using Nesting = Values (*)(Node&, Regions);

  constexpr OpRow(llvm::StringLiteral name, Leaf leaf, Kind kind = Kind::Other) : name(name), kind(kind), leaf(leaf) {}
  constexpr OpRow(llvm::StringLiteral name, Nesting nesting) : name(name), nesting(nesting) {}

  Values import(Node& node, Regions regions) const { return leaf != nullptr ? leaf(node) : nesting(node, regions); }

  /// As hlo::rowName gives it.
  llvm::StringLiteral name;
  Kind kind = Kind::Other;
  Leaf leaf = nullptr;
  Nesting nesting = nullptr;
};

using Family = llvm::ArrayRef<OpRow>;

Family callOps();
Family contractionOps();
Family elementwiseOps();
Family layoutOps();
Family reductionOps();

/// Null for an op that no family has.
const OpRow* findRow(llvm::StringRef name);

/// A list with `count` entries, each `fallback` if the attribute is absent.
Shape listOr(Node& node, llvm::StringRef name, int64_t count, int64_t fallback);
/// Integers that order as the floats do in IEEE 754's total order.
mlir::Value totalOrderOf(Builder& builder, mlir::Value floats);
/// Whether every element is known to leave the other operand of a reduction of that kind as it is.
bool isIdentity(hub::Reduce kind, mlir::Value value);
/// The `k` largest or least along the last axis in the total order, and their i32 positions.
Values topK(Node& node, mlir::Value k, bool largest);

} // namespace tensmith::import::xla
