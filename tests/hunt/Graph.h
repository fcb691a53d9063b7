// A random model as it grows. A move adds a few ops; it finds its operands among the values so far, and bends them to
// the type and shape that it needs.
#pragma once

#include "dialects/hub/Functions.h"
#include "dialects/hub/Types.h"
#include "hunt/Case.h"
#include "hunt/Dice.h"
#include "import/Expression.h"

namespace tensmith::hunt {

using hub::Fn;
using hub::Reduce;
using import::Values;
using mlir::Type;
using mlir::Value;
using Term = import::Expression;
using enum DType;

class Graph;

/// A move that does not fit throws an Error, and is undone.
struct Move {
  Values (*apply)(Graph& graph);
  int64_t weight;
};

/// The row for a function that returns a Value, or Values.
template <auto Apply>
Move move(int64_t weight) {
  return {[](Graph& graph) { return Values{Apply(graph)}; }, weight};
}

std::vector<Move> elementwiseMoves();
std::vector<Move> layoutMoves();
std::vector<Move> reductionMoves();
std::vector<Move> layerMoves();
std::vector<Move> quantizedMoves();
std::vector<Move> controlMoves();
std::vector<Move> recurrentMoves();

/// What one model has much of. Faults need several rare things at once, so each model keeps to a few.
struct Theme {
  /// Of most values.
  DType type;
  bool quantized;
  /// Whether data has NaN, infinities and the ends of integer types, and functions are used outside their domain.
  bool wild;
  /// Whether floats are multiples of a quarter, which meet ties and equalities.
  bool coarse;
  bool hasEmptyTensors;
  /// Whether tensors are large enough for threads, bands and Winograd's algorithm.
  bool large;
  int64_t batch;
  std::vector<Move> moves;
};

class Graph : public import::Builder, public Dice {
public:
  /// Builds into the empty block of `function`.
  Graph(mlir::func::FuncOp function, Theme theme, uint64_t seed);

  void grow(int64_t moves);
  /// Fills a region. What `body` adds to the values is gone afterwards.
  void fill(mlir::Region& region, mlir::TypeRange arguments, Definition body);
  /// Lets later moves use the value.
  Value offer(Value value);

  int64_t anySize();
  Shape anyShape(int64_t rank);
  DType anyType(unsigned domain);
  Type anyQuantized(DType stored);

  /// Floats are mostly within `spread` of zero.
  Tensor data(DType type, ShapeRef shape, double spread = 2);
  Tensor integers(DType type, ShapeRef shape, int64_t low, int64_t high);
  Value input(const Tensor& tensor, Type element = {});
  /// A finite constant.
  Value weights(DType type, ShapeRef shape, double spread = 1);

  /// One of the values so far, most likely a late one.
  Value any();
  /// The same with at least this rank, and elements in the domain that are not quantised.
  Value operand(unsigned domain, int64_t leastRank = 0);
  /// The same with any elements.
  Value ofRank(int64_t least, int64_t most = 6);
  /// A constant, an input, or a view of one of the values.
  Value shaped(Type element, ShapeRef shape);
  /// One that broadcasts against `other`, and has its element type unless another is given.
  Value partner(Value other, Type element = {});
  /// Integers from 0 to `last`.
  Value positions(ShapeRef shape, int64_t last, DType type);

  Value converted(Value value, Type element);
  /// Some of the elements of `value`, through reshapes, transposes, slices, broadcasts and padding.
  Value fitted(Value value, ShapeRef shape);
  /// A reshape whose sizes are constant, have a -1, or come from the input's own.
  Value reshaped(Value value, ShapeRef shape);
  Term term(Value value) { return {*this, value}; }

  const Theme theme;
  Tensors inputs;
  Values values;
  /// Results whose size depends on data, which no move can take up.
  Values ragged;
  /// How many regions the insertion point is in.
  int depth = 0;

private:
  void tryMove(const Move& chosen);
  Value fittedAxis(Value value, int64_t axis, int64_t size);

  mlir::func::FuncOp function_;
  int64_t nodes_ = 0;
};

inline Shape sizesOf(Value value) { return Shape(hub::shapeOf(value)); }
inline int64_t countOf(Value value) { return elementCount(hub::shapeOf(value)); }
unsigned domainOf(DType type);

/// The model and the inputs of a seed.
Case generate(mlir::MLIRContext& context, uint64_t seed);

} // namespace tensmith::hunt
