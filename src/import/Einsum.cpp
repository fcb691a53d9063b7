#include "import/Einsum.h"

#include "dialects/hub/Constants.h"
#include "import/Layout.h"

namespace tensmith::import {
namespace {

using hub::Fn;
using mlir::Value;

/// A label for each axis: a letter's code, or for the axes under an ellipsis -1, -2, ... from the last.
using Labels = Shape;

struct Term {
  Value value;
  Labels labels;

  bool has(int64_t label) const { return llvm::is_contained(labels, label); }
  int64_t axisOf(int64_t label) const { return llvm::find(labels, label) - labels.begin(); }
};

Labels concatenated(ShapeRef a, ShapeRef b, ShapeRef c = {}) {
  return llvm::to_vector_of<int64_t, 6>(llvm::concat<const int64_t>(a, b, c));
}

/// How many axes the ellipsis of a subscript covers in a tensor of `rank`.
int64_t axesUnderEllipsis(llvm::StringRef subscript, int64_t rank) {
  const bool open = subscript.contains("...");
  const int64_t rest = rank - (std::ssize(subscript) - (open ? 3 : 0));
  if (rest < 0 || (rest > 0 && !open)) fail("the subscript '{}' does not fit a tensor of rank {}", subscript, rank);
  return rest;
}

Labels labelsOf(llvm::StringRef subscript, int64_t underEllipsis) {
  const auto [before, after] = subscript.split("...");
  if (!llvm::all_of(before, llvm::isAlpha) || !llvm::all_of(after, llvm::isAlpha))
    fail("the subscript '{}' must have only letters and at most one ellipsis", subscript);
  Labels labels(before.begin(), before.end());
  llvm::append_range(labels, llvm::seq<int64_t>(-underEllipsis, 0));
  llvm::append_range(labels, after);
  return labels;
}

void checkSizes(llvm::ArrayRef<Term> terms) {
  llvm::SmallDenseMap<int64_t, int64_t> sizes;
  for (const Term& term : terms)
    for (auto [label, size] : llvm::zip(term.labels, hub::shapeOf(term.value))) {
      if (label < 0 || size == kFree) continue;
      if (const int64_t first = sizes.try_emplace(label, size).first->second; first != size)
        fail("the label '{}' has both the sizes {} and {}", static_cast<char>(label), first, size);
    }
}

/// Whether the positions along two axes of `value` are equal, in a shape that broadcasts to its own.
Value onDiagonal(Builder& builder, Value value, const Size& size, int64_t first, int64_t second) {
  const int64_t rank = hub::rankOf(value);
  return builder.map(Fn::Equal,
                     {iota(builder, size, DType::I32, first, rank), iota(builder, size, DType::I32, second, rank)});
}

/// Keeps the diagonal wherever a label repeats.
void takeDiagonals(Builder& builder, Term& term) {
  for (int64_t axis = std::ssize(term.labels) - 1; axis > 0; --axis) {
    const int64_t first = term.axisOf(term.labels[axis]);
    if (first == axis) continue;
    // The two axes become one, along which the diagonal is every (size + 1)th element.
    const Value moved = moveAxis(builder, term.value, axis, first + 1);
    Sizes shape = dimensionsOf(builder, moved);
    const Size size = shape[first];
    shape.erase(shape.begin() + first);
    shape[first] = size * size;
    const Value positions = builder.map(Fn::Mul, {iota(builder, size, DType::I64), (size + 1).vector(builder)});
    term.value = gather(builder, reshapeTo(builder, moved, shape), foldKnown(builder, positions), first);
    term.labels.erase(term.labels.begin() + axis);
  }
}

void sumOthers(Builder& builder, Term& term, ShapeRef wanted) {
  const auto unwanted = [&](int64_t label) { return !llvm::is_contained(wanted, label); };
  const Shape axes = llvm::filter_to_vector<6>(llvm::seq(std::ssize(term.labels)),
                                               [&](int64_t axis) { return unwanted(term.labels[axis]); });
  if (!axes.empty()) term.value = builder.reduce(hub::Reduce::Sum, term.value, axes, false);
  llvm::erase_if(term.labels, unwanted);
}

Value inOrder(Builder& builder, const Term& term, ShapeRef order) {
  return permute(builder, term.value, llvm::map_to_vector<6>(order, [&](int64_t label) { return term.axisOf(label); }));
}

/// [batch..., rows, columns]. The sizes of the rows' labels, then those of the columns', are appended to `sizes`.
Value asMatrices(Builder& builder, const Term& term, ShapeRef batch, ShapeRef rows, ShapeRef columns, Sizes& sizes) {
  const Value ordered = inOrder(builder, term, concatenated(batch, rows, columns));
  const Sizes all = dimensionsOf(builder, ordered);
  const llvm::ArrayRef<Size> own = llvm::ArrayRef(all).drop_front(batch.size());
  llvm::append_range(sizes, own);
  if (rows.size() == 1 && columns.size() == 1) return ordered;
  Sizes shape(llvm::ArrayRef(all).take_front(batch.size()));
  shape.append({product(own.take_front(rows.size())), product(own.take_back(columns.size()))});
  return reshapeTo(builder, ordered, shape);
}

Term contract(Builder& builder, Term lhs, Term rhs, ShapeRef wanted) {
  const auto select = [&](bool inLhs, bool inRhs) {
    return llvm::filter_to_vector<6>(wanted,
                                     [&](int64_t label) { return lhs.has(label) == inLhs && rhs.has(label) == inRhs; });
  };
  const Labels batch = select(true, true);
  const Labels rows = select(true, false);
  const Labels columns = select(false, true);
  const Labels summed =
      llvm::filter_to_vector<6>(lhs.labels, [&](int64_t label) { return !llvm::is_contained(wanted, label); });
  Sizes left;
  Sizes right;
  const Value a = asMatrices(builder, lhs, batch, rows, summed, left);
  const Value b = asMatrices(builder, rhs, batch, summed, columns, right);
  Value result = summed.empty() ? builder.map(Fn::Mul, {a, b}) : multiplyMatrices(builder, a, b);
  if (rows.size() != 1 || columns.size() != 1) {
    Sizes shape = dimensionsOf(builder, result);
    shape.truncate(batch.size());
    llvm::append_range(shape, llvm::ArrayRef(left).take_front(rows.size()));
    llvm::append_range(shape, llvm::ArrayRef(right).take_back(columns.size()));
    result = reshapeTo(builder, result, shape);
  }
  return {result, concatenated(batch, rows, columns)};
}

/// `value` has the distinct labels of `output`. Where one repeats, the result is zero off the diagonal.
Value spreadDiagonals(Builder& builder, Value value, ShapeRef output) {
  for (int64_t axis = 0; axis < std::ssize(output); ++axis) {
    const int64_t first = llvm::find(output, output[axis]) - output.begin();
    if (first == axis) continue;
    value = insertAxes(builder, value, axis);
    const Value kept = onDiagonal(builder, value, dimensionsOf(builder, value)[first], first, axis);
    value = builder.map(Fn::Select, {kept, value, builder.scalarLike(value, 0)});
  }
  return value;
}

} // namespace

Value multiplyMatrices(hub::Builder& builder, Value lhs, Value rhs) {
  const DType type = hub::dtypeOf(lhs);
  if (!isInteger(type)) return builder.matmul(lhs, rhs);
  const DType wide = sizeOf(type) == 8 ? DType::I64 : DType::I32;
  const auto operand = [&](Value value) { return sizeOf(type) == 1 ? value : builder.cast(value, wide); };
  const Value left = operand(lhs);
  return builder.cast(builder.matmul(left, operand(rhs), builder.type(wide)), type);
}

Value einsum(Builder& builder, llvm::StringRef equation, mlir::ValueRange operands) {
  std::string text = equation.str();
  llvm::erase(text, ' ');
  const auto [inputs, result] = llvm::StringRef(text).split("->");
  const auto subscripts = llvm::to_vector(llvm::split(inputs, ','));
  if (!llvm::StringRef(text).contains("->") || subscripts.size() != operands.size() || operands.size() > 2)
    fail("the equation '{}' must have a subscript for each of its {} operands, at most 2, then '->' and one for the "
         "result",
         equation, operands.size());
  llvm::SmallVector<Term, 2> terms;
  int64_t broadcastAxes = 0;
  for (auto [subscript, operand] : llvm::zip(subscripts, operands)) {
    const int64_t covered = axesUnderEllipsis(subscript, hub::rankOf(operand));
    broadcastAxes = std::max(broadcastAxes, covered);
    terms.push_back({operand, labelsOf(subscript, covered)});
  }
  if (broadcastAxes > 0 && !result.contains("..."))
    fail("the result of '{}' needs an ellipsis for {} axes", equation, broadcastAxes);
  checkSizes(terms);
  const Labels output = labelsOf(result, broadcastAxes);
  Labels wanted;
  for (const int64_t label : output) {
    if (!terms.front().has(label) && !terms.back().has(label))
      fail("the label '{}' of the result of '{}' is in no operand", static_cast<char>(label), equation);
    if (!llvm::is_contained(wanted, label)) wanted.push_back(label);
  }
  for (Term& term : terms) takeDiagonals(builder, term);
  if (terms.size() == 1) {
    sumOthers(builder, terms[0], wanted);
  } else {
    sumOthers(builder, terms[0], concatenated(wanted, terms[1].labels));
    sumOthers(builder, terms[1], concatenated(wanted, terms[0].labels));
    // The operand whose own labels come first in the result gives the rows, which saves a transpose, unless that would
    // take weights from the right, where they make a dense layer.
    const auto* first =
        llvm::find_if(wanted, [&](int64_t label) { return terms[0].has(label) != terms[1].has(label); });
    if (first != wanted.end() && terms[1].has(*first) && !hub::isConstant(operands[1])) std::swap(terms[0], terms[1]);
    terms[0] = contract(builder, terms[0], terms[1], wanted);
  }
  return spreadDiagonals(builder, inOrder(builder, terms[0], wanted), output);
}

} // namespace tensmith::import
