// Linear algebra, Fourier transforms and the audio front end.
#include "dialects/hub/SearchOps.h"
#include "import/General.h"
#include "import/tensorflow/Ragged.h"

#include <llvm/Support/MathExtras.h>

namespace tensmith::import::flow {
namespace {

using hub::Fn;
using mlir::Value;

//===--- Linear algebra ---===//

/// The batch axes broadcast.
void importTriangularSolve(Node& node) {
  Values operands = node.inputs();
  const auto batchOf = [&](Value matrices) {
    if (hub::rankOf(matrices) < 2) fail("expected matrices, but found the shape {}", toString(hub::shapeOf(matrices)));
    return broadcastTo(node, node.integer(0), llvm::ArrayRef(dimensionsOf(node, matrices)).drop_back(2));
  };
  const Sizes batch = dimensionsOf(node, node.map(Fn::Add, {batchOf(operands[0]), batchOf(operands[1])}));
  for (Value& matrices : operands) {
    Sizes shape = batch;
    llvm::append_range(shape, llvm::ArrayRef(dimensionsOf(node, matrices)).take_back(2));
    matrices = broadcastTo(node, matrices, shape);
  }
  importAsRoutine(node, "MatrixTriangularSolve", operands);
}

/// Each diagonal is a row. The upper one ends, and the lower one starts, with an entry that is not used.
void importTridiagonalProduct(Node& node) {
  const Value matrix = node.input(3);
  const int64_t axis = hub::rankOf(matrix) - 2;
  if (axis < 0) fail("expected matrices, but found the shape {}", toString(hub::shapeOf(matrix)));
  const auto term = [&](size_t diagonal, int64_t before, int64_t after) {
    const Value weights = transposeMatrices(node, node.inputOfRank(diagonal, axis + 2));
    Sizes amounts(2 * axis + 4, 0);
    amounts[2 * axis] = before;
    amounts[2 * axis + 1] = after;
    const Value product = node.map(Fn::Mul, {sliceAlong(node, weights, axis, before, after == 1 ? -1 : kPastEnd),
                                             sliceAlong(node, matrix, axis, after, before == 1 ? -1 : kPastEnd)});
    return Expression(node, padBy(node, product, amounts));
  };
  node.setResult(term(0, 0, 1) + term(1, 0, 0) + term(2, 1, 0));
}

//===--- Fourier transforms ---===//

Value complexTransform(Node& node, Value input, int64_t rank) {
  const mlir::NamedAttribute options[] = {{"rank", node.ir.getI64IntegerAttr(rank)},
                                          {"inverse", node.ir.getBoolAttr(node.kind().starts_with("I"))}};
  return hub::callRoutine(node, "Fourier", input, options)[0];
}

/// hub.rfft compiles, so it takes what it can.
Value realTransform(Node& node, Value input, const Sizes& lengths) {
  const Value sizes = toVector(node, lengths);
  if (node.kind().starts_with("I"))
    return hub::callRoutine(node, "InverseRealFourier", {input, sizes}, {}, node.element())[0];
  const auto isPowerOf2 = [](const Size& length) {
    return length.number() > 0 && llvm::isPowerOf2_64(length.number());
  };
  if (hub::dtypeOf(input) != DType::F32 || lengths.size() > 2 || !llvm::all_of(lengths, isPowerOf2) ||
      hub::rankOf(input) < std::ssize(lengths))
    return hub::callRoutine(node, "RealFourier", {input, sizes}, {}, node.element())[0];
  if (lengths.size() == 2) return node.make<hub::RfftOp>(node.element(), input, sizes);
  const int64_t last = hub::rankOf(input) - 1;
  const Value plane = node.indices({1, lengths[0].number()});
  return removeAxes(node, node.make<hub::RfftOp>(node.element(), insertAxes(node, input, last), plane), last);
}

template <int64_t Rank>
void importComplexTransform(Node& node) {
  node.setResult(complexTransform(node, node.input(), Rank));
}

template <size_t Rank>
void importRealTransform(Node& node) {
  const Sizes lengths = entriesOf(node, node.integerInput(1));
  if (lengths.size() != Rank) fail("it needs {} lengths, but has {}", Rank, lengths.size());
  node.setResult(realTransform(node, node.input(), lengths));
}

/// The inputs after the first are the lengths and the axes.
void importTransformAlongAxes(Node& node) {
  const int64_t rank = hub::rankOf(node.input());
  const Sizes lengths = entriesOf(node, node.integerInput(1));
  Shape axes = node.knownIntegers(2);
  if (axes.empty() || axes.size() != lengths.size()) fail("it has {} lengths for {} axes", lengths.size(), axes.size());
  for (int64_t& axis : axes) axis = normalizeAxis(axis, rank);
  Shape order = otherAxes(axes, rank);
  llvm::append_range(order, axes);
  const Value input = permute(node, node.input(), order);
  Value result;
  if (node.kind().contains('R')) {
    result = realTransform(node, input, lengths);
  } else {
    Sizes ends = dimensionsOf(node, input);
    llvm::copy(lengths, ends.end() - lengths.size());
    const Value cut = sliceBetween(node, input, Sizes(rank, 0), ends);
    Sizes amounts;
    for (const auto [end, size] : llvm::zip(ends, dimensionsOf(node, cut))) amounts.append({0, end - size});
    result = complexTransform(node, padBy(node, cut, amounts), std::ssize(axes));
  }
  node.setResult(permute(node, result, inverseOf(order)));
}

constexpr OpRow kRows[] = {
    {"AudioSpectrogram", importRoutine},
    {"Cholesky", importRoutine},
    {"DecodeWav", importRoutine},
    {"EncodeWav", importRoutine},
    {"FFT", importComplexTransform<1>},
    {"FFT2D", importComplexTransform<2>},
    {"FFT3D", importComplexTransform<3>},
    {"FFTND", importTransformAlongAxes},
    {"IFFT", importComplexTransform<1>},
    {"IFFT2D", importComplexTransform<2>},
    {"IFFT3D", importComplexTransform<3>},
    {"IFFTND", importTransformAlongAxes},
    {"IRFFT", importRealTransform<1>},
    {"IRFFT2D", importRealTransform<2>},
    {"IRFFT3D", importRealTransform<3>},
    {"IRFFTND", importTransformAlongAxes},
    {"LogMatrixDeterminant", importRoutine},
    {"Lu", importRoutine},
    {"MatrixDeterminant", importRoutine},
    {"MatrixInverse", importRoutine},
    {"MatrixSolve", importRoutine},
    {"MatrixSolveLs", importRoutine},
    {"MatrixSquareRoot", importRoutine},
    {"MatrixTriangularSolve", importTriangularSolve},
    {"Mfcc", importRoutine},
    {"Qr", importRoutine},
    {"RFFT", importRealTransform<1>},
    {"RFFT2D", importRealTransform<2>},
    {"RFFT3D", importRealTransform<3>},
    {"RFFTND", importTransformAlongAxes},
    {"SelfAdjointEigV2", importRoutine},
    {"Svd", importRoutine},
    {"TridiagonalMatMul", importTridiagonalProduct},
    {"TridiagonalSolve", importRoutine},
};

} // namespace

Family numericOps() { return kRows; }

} // namespace tensmith::import::flow
