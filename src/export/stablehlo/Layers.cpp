// Writes contractions, windows, reductions, searches and transforms.
#include "dialects/hub/RoutineOps.h"
#include "dialects/hub/Routines.h"
#include "dialects/hub/Sampler.h"
#include "dialects/hub/SearchOps.h"
#include "export/stablehlo/Writer.h"
#include "import/General.h"
#include "import/Layout.h"

namespace tensmith::exporter::xla {
namespace {

using hub::Fn;
using hub::Reduce;
using import::Expression;
using mlir::Operation;
using mlir::Value;
using mlir::ValueRange;

mlir::Type scalarOf(Value value) { return mlir::RankedTensorType::get({}, hub::elementTypeOf(value)); }

//===--- Contractions ---===//

/// Both factors in the result's type, the first without its zero point.
template <class Op>
Values factorsOf(import::Builder& builder, Op op) {
  const DType type = hub::dtypeOf(op.getResult());
  const Expression input(builder, builder.cast(op.getOperand(0), type));
  return {op.getInputZeroPoint() == 0 ? input : input - op.getInputZeroPoint(), builder.cast(op.getOperand(1), type)};
}

/// The same layer without its bias, and then the sum. Null if it has none.
template <class Op>
Value withBiasApart(Writer& writer, Op op) {
  if (!op.getBias()) return {};
  auto bare = mlir::cast<Op>(writer.hub.ir.clone(*op));
  bare.getBiasMutable().clear();
  return writer[writer.hub.map(Fn::Add, {bare.getResult(), op.getBias()})];
}

/// Otherwise a GPU or a TPU would round the factors to fewer bits.
mlir::NamedAttribute fullPrecision(Writer& writer) {
  const mlir::Attribute highest = writer.spelling.enumerator("precision", "HIGHEST");
  return {"precision_config", writer.hub.ir.getArrayAttr({highest, highest})};
}

Value dotOf(Writer& writer, ValueRange factors, mlir::Type type, int64_t batchRank, int64_t rhsAxis) {
  const Shape batch = llvm::to_vector<6>(llvm::seq(batchRank));
  const int64_t lhsAxis = hub::rankOf(factors[0]) - 1;
  const std::string numbers = hlo::listMembers({{"lhs_batching_dimensions", batch},
                                                {"rhs_batching_dimensions", batch},
                                                {"lhs_contracting_dimensions", lhsAxis},
                                                {"rhs_contracting_dimensions", rhsAxis}});
  return writer.make("dot_general", writer[factors], type,
                     {{"dot_dimension_numbers", writer.spelling.record("dot", numbers)}, fullPrecision(writer)});
}

Value write(Writer& writer, hub::DenseOp op) {
  if (const Value sum = withBiasApart(writer, op)) return sum;
  return dotOf(writer, factorsOf(writer.hub, op), op.getType(), 0, 1);
}

Value write(Writer& writer, hub::MatmulOp op) {
  import::Builder& builder = writer.hub;
  Values factors = factorsOf(builder, op);
  if (hub::rankOf(factors[1]) == 2) return dotOf(writer, factors, op.getType(), 0, 0);
  llvm::SmallVector<Sizes> batches;
  for (const Value factor : factors) batches.emplace_back(llvm::ArrayRef(dimensionsOf(builder, factor)).drop_back(2));
  const Sizes batch = broadcastSizes(builder, batches);
  for (Value& factor : factors) {
    Sizes shape = batch;
    llvm::append_range(shape, llvm::ArrayRef(dimensionsOf(builder, factor)).take_back(2));
    factor = broadcastTo(builder, factor, shape);
  }
  return dotOf(writer, factors, op.getType(), std::ssize(batch), std::ssize(batch));
}

//===--- Windows ---===//

/// Returns the padding that is left for the op's attribute: all of it if it is known, or else none.
Shape padIfComputed(import::Builder& builder, Value& image, Value value, const Sizes& pads, Shape& spacing) {
  Shape numbers = llvm::map_to_vector<6>(pads, std::mem_fn(&Size::number));
  if (isStatic(numbers)) return numbers;
  std::array<Sizes, 2> edges{Sizes(spacing.size() + 2, 0), Sizes(spacing.size() + 2, 0)};
  Shape gaps(spacing.size() + 2, 0);
  for (auto [index, amount] : llvm::enumerate(pads)) edges[index % 2][index / 2 + 1] = amount;
  for (auto [index, step] : llvm::enumerate(spacing)) gaps[index + 1] = std::exchange(step, 1) - 1;
  image = import::padGeneral(builder, image, value, edges[0], edges[1], gaps);
  return Shape(pads.size(), 0);
}

Shape listOf(const hub::Window& window, int64_t hub::WindowAxis::* member) {
  return llvm::map_to_vector<6>(window, [&](const hub::WindowAxis& axis) { return axis.*member; });
}

Value convolutionOf(Writer& writer, Values factors, mlir::Type type, const hub::Window& window, ShapeRef strides,
                    const Sizes& pads, Shape spacing, int64_t groups) {
  const hlo::Spelling& spelling = writer.spelling;
  const Shape padding = padIfComputed(writer.hub, factors[0], {}, pads, spacing);
  const Shape spatial = llvm::to_vector<6>(llvm::seq(std::ssize(window)));
  const std::string layouts = format("[b, {0}, f]x[o, {0}, i]->[b, {0}, f]", llvm::iterator_range(ShapeRef(spatial)));
  return writer.make("convolution", writer[factors], type,
                     {{"dimension_numbers", spelling.record("conv", layouts)},
                      {"window_strides", spelling.list(strides)},
                      {"padding", spelling.padding(padding)},
                      {"lhs_dilation", spelling.list(spacing)},
                      {"rhs_dilation", spelling.list(listOf(window, &hub::WindowAxis::dilation))},
                      {"feature_group_count", spelling.integer(groups)},
                      {"batch_group_count", spelling.integer(1)},
                      fullPrecision(writer)});
}

Value write(Writer& writer, hub::ConvOp op) {
  if (const Value sum = withBiasApart(writer, op)) return sum;
  const hub::Window window = hub::windowOf(op);
  return convolutionOf(
      writer, factorsOf(writer.hub, op), op.getType(), window, listOf(window, &hub::WindowAxis::stride),
      paddingOf(writer.hub, window, spatialSizes(writer.hub, op.getInput())), Shape(window.size(), 1), op.getGroups());
}

/// A plain convolution of the dilated input with the mirrored filter.
Value write(Writer& writer, hub::ConvTransposeOp op) {
  if (const Value sum = withBiasApart(writer, op)) return sum;
  import::Builder& builder = writer.hub;
  const hub::Window window = hub::windowOf(op);
  const Sizes outputs = entriesOf(builder, op.getSize());
  const Sizes inputs = spatialSizes(builder, op.getInput());
  Sizes pads = paddingOf(builder, window, outputs);
  for (auto [index, axis] : llvm::enumerate(window)) {
    const Size before = pads[2 * index];
    pads[2 * index] = axis.span() - 1 - before;
    pads[2 * index + 1] = outputs[index] + before - 1 - (inputs[index] - 1) * axis.stride;
  }
  Values factors = factorsOf(builder, op);
  factors[1] = import::reverse(builder, factors[1], llvm::to_vector(llvm::seq<int64_t>(1, std::ssize(window) + 1)));
  return convolutionOf(writer, factors, op.getType(), window, Shape(window.size(), 1), pads,
                       listOf(window, &hub::WindowAxis::stride), 1);
}

Value windowsOf(Writer& writer, Reduce kind, Value input, mlir::Type type, ShapeRef sizes, ShapeRef strides,
                ShapeRef dilations, ShapeRef pads) {
  const hlo::Spelling& spelling = writer.spelling;
  Operation* op =
      writer.create("reduce_window", writer[{input, identityOf(writer.hub, kind, hub::dtypeOf(input))}], type,
                    {{"window_dimensions", spelling.list(sizes)},
                     {"window_strides", spelling.list(strides)},
                     {"window_dilations", spelling.list(dilations)},
                     {"padding", spelling.padding(pads)}},
                    1);
  writer.fillCombiner(op, kind);
  return op->getResult(0);
}

Value write(Writer& writer, hub::PoolOp op) {
  import::Builder& builder = writer.hub;
  const DType type = hub::dtypeOf(op.getResult());
  const hub::Window window = hub::windowOf(op);
  Value input = builder.cast(op.getInput(), type);
  Sizes lengths = spatialSizes(builder, input);
  const Sizes pads = paddingOf(builder, window, lengths);
  if (op.getKind() == Reduce::Mean) {
    const auto sum = [&](Value x) { return builder.pool(Reduce::Sum, x, op.getWindow(), hub::windowOptionsOf(op)); };
    lengths.insert(lengths.begin(), 1);
    lengths.emplace_back(1);
    const bool isPadded = llvm::any_of(pads, [](const Size& amount) { return amount.number() != 0; });
    const Value counts = isPadded ? foldKnown(builder, sum(broadcastTo(builder, builder.real(1, type), lengths)))
                                  : builder.integer(elementCount(op.getWindow()), type);
    return writer[builder.map(Fn::Div, {sum(input), counts})];
  }
  const auto framed = [](Shape list, int count, int64_t neutral) {
    list.insert(list.begin(), count, neutral);
    list.append(count, neutral);
    return list;
  };
  Shape spacing(window.size(), 1);
  const Shape padding = padIfComputed(builder, input, identityOf(builder, op.getKind(), type), pads, spacing);
  return windowsOf(writer, op.getKind(), input, op.getType(), framed(Shape(op.getWindow()), 1, 1),
                   framed(listOf(window, &hub::WindowAxis::stride), 1, 1),
                   framed(listOf(window, &hub::WindowAxis::dilation), 1, 1), framed(padding, 2, 0));
}

Value write(Writer& writer, hub::ResizeOp op) {
  if (!isStatic(hub::spatial(hub::shapeOf(op))) || !isStatic(hub::spatial(hub::shapeOf(op.getInput()))))
    fail("StableHLO needs the sizes of a resized image; give the inputs' shapes with --shape");
  return writer[hub::expandResize(writer.hub, op)];
}

//===--- Reductions ---===//

Value write(Writer& writer, hub::CumulateOp op) {
  import::Builder& builder = writer.hub;
  const int64_t axis = op.getAxis();
  const int64_t length = hub::shapeOf(op)[axis];
  if (length == kFree) fail("StableHLO needs the length of a running sum; give the inputs' shapes with --shape");
  const Shape ones(hub::rankOf(op), 1);
  const int64_t lead = op.getReverse() ? 1 : 0;
  Shape pads(2 * ones.size(), 0);
  Value input = op.getInput();
  if (op.getExclusive()) {
    pads[2 * axis + lead] = 1;
    pads[2 * axis + 1 - lead] = -1;
    input = import::padDilated(builder, input, identityOf(builder, op.getKind(), hub::dtypeOf(input)), pads, ones);
  }
  Shape sizes = ones;
  sizes[axis] = length;
  pads[2 * axis + lead] = length - 1;
  pads[2 * axis + 1 - lead] = 0;
  return length == 0 ? writer[input] : windowsOf(writer, op.getKind(), input, op.getType(), sizes, ones, ones, pads);
}

Value write(Writer& writer, hub::ReduceOp op) {
  import::Builder& builder = writer.hub;
  const Value input = op.getInput();
  const DType type = hub::dtypeOf(input);
  if (op.getKind() == Reduce::Mean) {
    const Sizes sizes = dimensionsOf(builder, input);
    const Size count = product(llvm::map_to_vector(op.getAxes(), [&](int64_t axis) { return sizes[axis]; }));
    const DType wide = isInteger(type) && type != DType::U64 ? DType::I64 : type;
    const Expression sum = Expression(builder, input).cast(wide).reduce(Reduce::Sum, op.getAxes(), op.getKeepDims());
    return writer[Value((sum / count).cast(type))];
  }
  if (op.getKeepDims()) {
    Sizes sizes = dimensionsOf(builder, input);
    for (const int64_t axis : op.getAxes()) sizes[axis] = 1;
    return writer.broadcast(writer[builder.reduce(op.getKind(), input, op.getAxes(), false)],
                            import::otherAxes(op.getAxes(), std::ssize(sizes)), sizes);
  }
  Operation* reduce = writer.create("reduce", writer[{input, identityOf(builder, op.getKind(), type)}], op.getType(),
                                    {{"dimensions", writer.spelling.list(op.getAxes())}}, 1);
  writer.fillCombiner(reduce, op.getKind());
  return reduce->getResult(0);
}

Value write(Writer& writer, hub::SoftmaxOp op) {
  const Expression x(writer.hub, op.getInput());
  const int64_t axis = hub::rankOf(x) - 1;
  // XLA would fuse a product with the subtraction, and the largest would then differ from itself.
  const double beta = op.getBeta().convertToFloat();
  Expression shifted = x - x.reduce(beta < 0 ? Reduce::Min : Reduce::Max, axis, true);
  if (beta != 1) shifted = shifted * beta;
  const Expression powers = shifted.map(Fn::Exp);
  const Expression sum = powers.reduce(Reduce::Sum, axis, true);
  return writer[Value(op.getLogarithm() ? shifted - sum.map(Fn::Log) : powers / sum)];
}

/// The positions along an axis of a tensor, as the op that XLA knows them by.
Value positionsOf(Writer& writer, Value like, int64_t axis, mlir::Type element) {
  const auto type = mlir::RankedTensorType::get(hub::shapeOf(like), element);
  const mlir::NamedAttribute along("iota_dimension", writer.spelling.integer(axis));
  if (hub::hasStaticShape(like)) return writer.make("iota", {}, type, along);
  return writer.make("dynamic_iota", writer[toVector(writer.hub, dimensionsOf(writer.hub, like))], type, along);
}

/// `x` with `standIn` for each NaN.
Value withoutNans(import::Builder& builder, Value x, Value standIn) {
  return builder.map(Fn::Select, {builder.map(Fn::Equal, {x, x}), x, standIn});
}

Value write(Writer& writer, hub::ArgReduceOp op) {
  import::Builder& builder = writer.hub;
  Value x = op.getInput();
  const Value worst = identityOf(builder, op.getKind(), hub::dtypeOf(x));
  if (isFloat(hub::dtypeOf(x))) {
    // Nothing is better than a NaN in the first place, and a NaN elsewhere is better than nothing.
    const Expression place =
        positionsAlong(builder, dimensionsOf(builder, x)[op.getAxis()], op.getAxis(), hub::rankOf(x));
    const Expression last(builder, worst);
    x = withoutNans(builder, x, select(equal(place, 0), -last, last));
  }
  const Values operands{writer[x], positionsOf(writer, x, op.getAxis(), hub::elementTypeOf(op)), writer[worst],
                        writer[builder.zero(hub::elementTypeOf(op))]};
  const mlir::Type best = mlir::RankedTensorType::get(hub::shapeOf(op), hub::elementTypeOf(x));
  Operation* reduce =
      writer.create("reduce", operands, {best, op.getType()}, {{"dimensions", writer.spelling.list(op.getAxis())}}, 1);
  writer.fill(reduce->getRegion(0), {scalarOf(x), scalarOf(op), scalarOf(x), scalarOf(op)}, [&](ValueRange pair) {
    const Value isBetter = writer.compare(op.getKind() == Reduce::Max ? "GT" : "LT", pair[0], pair[2]);
    const mlir::Type truth = isBetter.getType();
    const Value winsTie =
        writer.make("and", {writer.compare("EQ", pair[0], pair[2]), writer.compare("LT", pair[1], pair[3])}, truth);
    const Value wins = writer.make("or", {isBetter, winsTie}, truth);
    return Values{writer.make("select", {wins, pair[0], pair[2]}, scalarOf(x)),
                  writer.make("select", {wins, pair[1], pair[3]}, scalarOf(op))};
  });
  return reduce->getResult(1);
}

//===--- Searches and transforms ---===//

/// The hub orders NaN below every number, and takes the two zeros for equal, which CHLO's top-k does not.
Value keysOf(import::Builder& builder, Value x) {
  if (!isFloat(hub::dtypeOf(x))) return x;
  const Expression key(builder, withoutNans(builder, x, builder.real(-HUGE_VAL, hub::dtypeOf(x))));
  return select(equal(key, 0), 0, key);
}

Value write(Writer& writer, hub::SortOp op) {
  const Value keys = keysOf(writer.hub, op.getInput());
  const Values operands{writer[keys], positionsOf(writer, keys, 0, hub::elementTypeOf(op))};
  Operation* sort =
      writer.create("sort", operands, ValueRange(operands).getTypes(),
                    {{"dimension", writer.spelling.integer(0)}, {"is_stable", writer.hub.ir.getBoolAttr(true)}}, 1);
  writer.fill(sort->getRegion(0), {scalarOf(keys), scalarOf(keys), scalarOf(op), scalarOf(op)},
              [&](ValueRange pair) { return Values{writer.compare("LT", pair[0], pair[1])}; });
  return sort->getResult(1);
}

Values writeTopK(Writer& writer, hub::TopKOp op) {
  const ShapeRef shape = hub::shapeOf(op.getValues());
  if (shape.back() == kFree) fail("StableHLO needs a constant count of the largest values");
  const mlir::Type positions = mlir::RankedTensorType::get(shape, writer.hub.type(DType::I32));
  return writer
      .create("chlo.top_k", writer[keysOf(writer.hub, op.getInput())], {op.getValues().getType(), positions},
              {{"k", writer.spelling.integer(shape.back())}})
      ->getResults();
}

/// The input's last axes are first cut or padded to the `lengths`, or for an inverse to their frequencies.
Value fourierOf(Writer& writer, llvm::StringRef kind, Value input, Shape lengths, mlir::Type type) {
  import::Builder& builder = writer.hub;
  if (lengths.size() > 3 || !isStatic(lengths))
    fail("StableHLO transforms at most 3 axes, whose lengths must be known");
  const int64_t first = hub::rankOf(input) - std::ssize(lengths);
  const Sizes sizes = dimensionsOf(builder, input);
  Sizes high(sizes.size(), 0);
  for (auto [index, length] : llvm::enumerate(lengths)) {
    const bool isHalved = kind == "IRFFT" && index + 1 == lengths.size();
    high[first + index] = (isHalved ? length / 2 + 1 : length) - sizes[first + index];
  }
  input = import::padGeneral(builder, input, {}, Sizes(sizes.size(), 0), high, Shape(sizes.size(), 0));
  return writer.make(
      "fft", writer[input], type,
      {{"fft_type", writer.spelling.enumerator("fft_type", kind)}, {"fft_length", writer.spelling.list(lengths)}});
}

Shape knownEntriesOf(Writer& writer, Value vector) {
  return llvm::map_to_vector<6>(entriesOf(writer.hub, vector), std::mem_fn(&Size::number));
}

Value write(Writer& writer, hub::RfftOp op) {
  return fourierOf(writer, "RFFT", op.getInput(), knownEntriesOf(writer, op.getLengths()), op.getType());
}

Value write(Writer& writer, hub::RoutineOp op) {
  import::Builder& builder = writer.hub;
  const llvm::StringRef name = op.getRoutine();
  const hub::RoutineOptions options(op.getOptions());
  const auto flag = [&](llvm::StringRef key, bool value) {
    return builder.ir.getNamedAttr(key, builder.ir.getBoolAttr(value));
  };
  if (name == "Fourier")
    return fourierOf(writer, options.flag("inverse") ? "IFFT" : "FFT", op.getOperand(0),
                     Shape(hub::shapeOf(op.getOperand(0)).take_back(options.integer("rank"))), op.getType(0));
  if (name == "RealFourier" || name == "InverseRealFourier")
    return fourierOf(writer, name == "RealFourier" ? "RFFT" : "IRFFT", op.getOperand(0),
                     knownEntriesOf(writer, op.getOperand(1)), op.getType(0));
  if (name == "MatrixTriangularSolve") {
    const auto form = writer.spelling.enumerator("transpose", options.flag("adjoint") ? "ADJOINT" : "NO_TRANSPOSE");
    return writer.make("triangular_solve", writer[op.getInputs()], op.getType(0),
                       {flag("left_side", true),
                        flag("lower", options.flag("lower")),
                        flag("unit_diagonal", false),
                        {"transpose_a", form}});
  }
  if (name != "Cholesky") fail("StableHLO has no op for the routine {}", name);
  // What lies above the diagonal is left open.
  const Value factor = writer.make("cholesky", writer[op.getInputs()], op.getType(0), flag("lower", true));
  const Sizes shape = dimensionsOf(builder, op.getOperand(0));
  const Value isLower = positionsAlong(builder, shape.back(), 0, 2) >= positionsAlong(builder, shape.back());
  const Value zero = builder.zero(hub::elementTypeOf(factor));
  return writer.make("select",
                     {writer[broadcastTo(builder, isLower, shape)], factor, writer[broadcastTo(builder, zero, shape)]},
                     op.getType(0));
}

} // namespace

Values writeLayer(Writer& writer, Operation* op) {
  using namespace hub;
  return llvm::TypeSwitch<Operation*, Values>(op)
      .Case<DenseOp, MatmulOp, ConvOp, ConvTransposeOp, PoolOp, ResizeOp, CumulateOp, ReduceOp, SoftmaxOp, ArgReduceOp,
            SortOp, RfftOp, RoutineOp>([&](auto typed) { return Values{write(writer, typed)}; })
      .Case([&](TopKOp typed) { return writeTopK(writer, typed); })
      .Default(Values());
}

} // namespace tensmith::exporter::xla
