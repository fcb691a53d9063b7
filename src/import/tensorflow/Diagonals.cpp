// Ops that make, read or replace the diagonals of matrices. Diagonal d holds the elements whose column is their row
// plus d.
#include "import/Common.h"
#include "import/tensorflow/Table.h"

#include <mlir/IR/TypeUtilities.h>

namespace tensmith::import::flow {
namespace {

using mlir::Value;

/// The diagonals from `low` to `high`, packed as rows of one length with the highest first.
struct Band {
  /// The range is input `index`; an op that lacks it means the main diagonal.
  Band(Node& node, size_t index) : alignment(node.textOption("align")) {
    if (!node.optionalInput(index)) return;
    const Shape range = node.knownIntegers(index);
    if (range.empty() || range.size() > 2 || range.front() > range.back())
      fail("it needs one diagonal, or a lowest and a highest, but has [{}]", llvm::iterator_range(range));
    low = range.front();
    high = range.back();
  }

  int64_t count() const { return high - low + 1; }
  /// The axes that the packed diagonals of one matrix have.
  int64_t packedAxes() const { return count() == 1 ? 1 : 2; }
  Size longest() const { return smaller(rows + std::min<int64_t>(high, 0), columns - std::max<int64_t>(low, 0)); }
  Expression lengthOf(const Expression& d) const { return minimum(minimum(d, 0) + rows, columns - maximum(d, 0)); }

  /// Where a diagonal starts in its packed row. `alignment` names the side of the upper ones, then of the lower.
  Expression startOf(const Expression& d) const {
    const Expression slack = longest() - lengthOf(d);
    return select(d > 0, slack * (alignment.starts_with("RIGHT") ? 1 : 0),
                  slack * (alignment.ends_with("RIGHT") ? 1 : 0));
  }

  void fit(const Size& rowCount, const Size& columnCount) {
    rows = rowCount;
    columns = columnCount;
    if ((rows.known() && low < 0 && low <= -rows.number()) || (columns.known() && high > 0 && high >= columns.number()))
      fail("matrices of {} have no diagonals from {} to {}", toString({rows.number(), columns.number()}), low, high);
  }

  llvm::StringRef alignment;
  int64_t low = 0, high = 0;
  Size rows = 0, columns = 0;
};

/// Gathers from the last `axes` axes of `input` as if they were one.
Expression gatherFlat(Node& node, Value input, int64_t axes, Value positions) {
  Sizes shape = dimensionsOf(node, input);
  const Size count = product(llvm::ArrayRef(shape).take_back(axes));
  shape.pop_back_n(axes);
  shape.push_back(count);
  return {node, gather(node, reshapeTo(node, input, shape), positions, std::ssize(shape) - 1)};
}

/// Matrices with the `packed` diagonals, and `background` elsewhere.
Value unpack(Node& node, const Band& band, Value packed, Value background) {
  const Sizes shape = dimensionsOf(node, packed);
  const Size length = band.longest();
  const auto differs = [](const Size& a, const Size& b) { return a.known() && b.known() && a.number() != b.number(); };
  if (std::ssize(shape) < band.packedAxes() || differs(shape.back(), length) ||
      (band.count() > 1 && differs(shape.end()[-2], band.count())))
    fail("it needs {} diagonals of length {}, but has the shape {}", band.count(), toString(length.number()),
         toString(hub::shapeOf(packed)));
  const Expression row = positionsAlong(node, band.rows, 0, 2);
  const Expression column = positionsAlong(node, band.columns, 1, 2);
  const Expression d = column - row;
  const Expression inside = (d >= band.low) & (d <= band.high);
  const Expression place = (band.high - d) * length + minimum(row, column) + band.startOf(d);
  return select(inside, gatherFlat(node, packed, band.packedAxes(), select(inside, place, 0)),
                Expression(node, background));
}

/// A size of -1 is the least that fits, or that of a square if both are.
void importMatrixDiagV2(Node& node) {
  Band band(node, 1);
  const Size length = dimensionsOf(node, node.input())[normalizeAxis(-1, hub::rankOf(node.input()))];
  const Size leastRows = length - std::min<int64_t>(band.high, 0);
  const Size leastColumns = length + std::max<int64_t>(band.low, 0);
  const int64_t rows = node.knownInteger(2);
  const int64_t columns = node.knownInteger(3);
  if (rows < 0 && columns < 0)
    band.fit(larger(leastRows, leastColumns), larger(leastRows, leastColumns));
  else
    band.fit(rows < 0 ? leastRows : rows, columns < 0 ? leastColumns : columns);
  node.setResult(unpack(node, band, node.input(), node.scalarInput(4)));
}

Band bandOfMatrices(Node& node, size_t index) {
  Band band(node, index);
  const Sizes shape = dimensionsOf(node, node.input());
  band.fit(shape[normalizeAxis(-2, std::ssize(shape))], shape.back());
  return band;
}

void importMatrixSetDiagV2(Node& node) {
  node.setResult(unpack(node, bandOfMatrices(node, 2), node.input(1), node.input(0)));
}

void importMatrixDiagPart(Node& node) {
  const Band band = bandOfMatrices(node, 1);
  const Expression d = band.high - positionsAlong(node, band.count(), 0, 2);
  const Expression step = positionsAlong(node, band.longest(), 1, 2) - band.startOf(d);
  const Expression inside = (step >= 0) & (step < band.lengthOf(d));
  const Expression place = (step - minimum(d, 0)) * band.columns + step + maximum(d, 0);
  const Expression found = gatherFlat(node, node.input(), 2, select(inside, place, 0));
  if (band.count() == 1) return node.setResult(removeAxes(node, found, hub::rankOf(found) - 2));
  node.setResult(select(inside, found, Expression(node, node.scalarInput(2))));
}

/// A negative count keeps the whole triangle.
void importMatrixBandPart(Node& node) {
  const Sizes shape = dimensionsOf(node, node.input());
  const int64_t rows = normalizeAxis(-2, std::ssize(shape));
  const Expression d = positionsAlong(node, shape.back(), 1, 2) - positionsAlong(node, shape[rows], 0, 2);
  const Expression below = Expression(node, node.scalarInput(1)).cast(DType::I32);
  const Expression above = Expression(node, node.scalarInput(2)).cast(DType::I32);
  const Expression kept = ((below < 0) | (-d <= below)) & ((above < 0) | (d <= above));
  node.setResult(node.map(hub::Fn::Select, {kept, node.input(), node.zero(node.element())}));
}

/// The result has the input's axes twice.
void importDiag(Node& node) {
  Sizes shape = dimensionsOf(node, node.input());
  const Size count = product(shape);
  shape.append(Sizes(shape));
  const Value matrix = node.map(hub::Fn::Select, {diagonalMask(node, count, count),
                                                  reshapeTo(node, node.input(), count), node.zero(node.element())});
  node.setResult(reshapeTo(node, matrix, shape));
}

void importDiagPart(Node& node) {
  const ShapeRef whole = hub::shapeOf(node.input());
  const size_t half = whole.size() / 2;
  if (half == 0 || mlir::failed(mlir::verifyCompatibleShape(whole.take_front(half), whole.drop_front(half))))
    fail("its input must have the same axes twice, but has the shape {}", toString(whole));
  Sizes shape = dimensionsOf(node, node.input());
  shape.truncate(half);
  const Size count = product(shape);
  const Expression places = positionsAlong(node, count).cast(DType::I64) * (count + 1);
  node.setResult(reshapeTo(node, gatherFlat(node, node.input(), std::ssize(whole), places), shape));
}

constexpr OpRow kRows[] = {
    {"Diag", importDiag},
    {"DiagPart", importDiagPart},
    {"MatrixBandPart", importMatrixBandPart},
    {"MatrixDiag", importMatrixDiag},
    {"MatrixDiagPart", importMatrixDiagPart},
    {"MatrixDiagPartV2", importMatrixDiagPart},
    {"MatrixDiagPartV3", importMatrixDiagPart},
    {"MatrixDiagV2", importMatrixDiagV2},
    {"MatrixDiagV3", importMatrixDiagV2},
    {"MatrixSetDiag", importMatrixSetDiag},
    {"MatrixSetDiagV2", importMatrixSetDiagV2},
    {"MatrixSetDiagV3", importMatrixSetDiagV2},
};

} // namespace

Family diagonalOps() { return kRows; }

} // namespace tensmith::import::flow
