// Convolutions, matrix products, pools and resizing.
#include "export/tflite/Steps.h"
#include "passes/graph/Matching.h"

namespace tensmith::exporter::lite {
namespace {

using hub::Reduce;
using hub::Window;
using hub::WindowAxis;

constexpr Types kReal = kF32 | kQuantized;

//===--- Windows ---===//

/// "VALID" or "SAME"; empty if the window's padding is neither.
llvm::StringRef paddingOf(const Window& window, hub::Padding stated) {
  if (stated == hub::Padding::Same) return "SAME";
  if (llvm::all_of(window, [](const WindowAxis& axis) { return axis.before == 0 && axis.after == 0; })) return "VALID";
  const auto isSame = [](const WindowAxis& axis) {
    // With a stride of 1, the padding does not depend on the size.
    if (axis.kernel == kFree || (axis.input == kFree && axis.stride != 1)) return false;
    const WindowAxis same = hub::resolveWindow(axis.input == kFree ? 1 : axis.input, axis.kernel,
                                               {{axis.stride}, {axis.dilation}, hub::Padding::Same})[0];
    return same.before == axis.before && (axis.input == kFree ? same.after == axis.after : same.output == axis.output);
  };
  return llvm::all_of(window, isSame) ? "SAME" : "";
}

/// The padding, and the strides and dilations along the axes that `letters` names.
std::vector<Option> windowOptions(Lowering& lowering, const Window& window, hub::Padding padding, bool dilates) {
  std::vector<Option> options{{"padding", paddingOf(window, padding)}};
  const auto name = [&](const char* pattern, char letter) {
    return lowering.ir.getStringAttr(format(pattern, letter)).getValue();
  };
  for (auto [letter, axis] : llvm::zip(llvm::StringRef("dhw").take_back(window.size()), window)) {
    options.push_back({name("stride_{}", letter), axis.stride});
    if (dilates) options.push_back({name("dilation_{}_factor", letter), axis.dilation});
  }
  return options;
}

/// The input with the window's padding, which is taken out of `window`.
Value padded(import::Builder& builder, Value input, Window& window, Value border = {}) {
  Shape amounts{0, 0};
  for (WindowAxis& axis : window) amounts.append({std::exchange(axis.before, 0), std::exchange(axis.after, 0)});
  amounts.append(2, 0);
  if (!isStatic(amounts)) unsupported("its padding depends on a free dimension; fix that with --shape");
  return llvm::count(amounts, 0) == std::ssize(amounts) ? input : builder.pad(input, amounts, border);
}

/// The op on images of one row.
template <class Op>
Value withSecondAxis(Op op, hub::Builder& builder) {
  const auto widened = [](ShapeRef values, size_t count, int64_t idle) {
    Shape all(values.empty() ? 0 : count, idle);
    llvm::append_range(all, values);
    return all;
  };
  Values operands(op->getOperands());
  operands[0] = import::insertAxes(builder, operands[0], 1);
  if (operands.size() > 1) operands[1] = import::insertAxes(builder, operands[1], 1);
  if constexpr (std::is_same_v<Op, hub::ConvTransposeOp>)
    operands[2] = import::toVector(builder, {1, import::entriesOf(builder, op.getSize())[0]});
  auto twin = mlir::cast<Op>(builder.ir.clone(*op));
  twin->setOperands(operands);
  twin.setStrides(widened(op.getStrides(), 1, 1));
  twin.setDilations(widened(op.getDilations(), 1, 1));
  twin.setPads(widened(op.getPads(), 2, 0));
  if constexpr (std::is_same_v<Op, hub::PoolOp>) twin.setWindow(widened(op.getWindow(), 1, 1));
  twin.getResult().setType(mlir::UnrankedTensorType::get(hub::elementTypeOf(op)));
  hub::inferResultShapes(twin);
  return import::removeAxes(builder, twin, 1);
}

template <class Op>
void giveSecondAxis(mlir::ModuleOp module) {
  passes::rewriteEach<Op>(module, [](Op op, hub::Builder& builder) {
    return hub::hasRank(op) && hub::rankOf(op) == 3 ? withSecondAxis(op, builder) : Value();
  });
}

//===--- Convolutions ---===//

bool holdsPlainIntegers(Value value) { return isInteger(hub::dtypeOf(value)) && !hub::isQuantized(value); }

/// The convolution of an input that is neither f32 nor quantised.
Value inFloat32(Lowering& lowering, mlir::Operation* op) {
  if (holdsPlainIntegers(op->getOperand(0))) unsupported("no builtin convolves integers that are not quantised");
  return lowering.inOtherType(op, op->getOperand(0), kF32).front();
}

/// Older runtimes need a bias. One of plain integers gets its scales when tensors are described.
Value biasOrZeros(Lowering& lowering, Value bias, Value input, int64_t channels) {
  if (bias || channels == kFree) return bias;
  const DType type = holds(input, kQ16) ? DType::I64 : hub::isQuantized(input) ? DType::I32 : DType::F32;
  return lowering.constant(Tensor(type, channels));
}

void addBiasType(std::vector<Option>& options, Value input, Value bias) {
  if (bias && holds(input, kQ16) && hub::dtypeOf(bias) == DType::I32)
    options.push_back({"quantized_bias_type", "INT32"});
}

Value groupByGroup(Lowering& lowering, hub::ConvOp op) {
  const auto part = [&](Value whole, int64_t axis, int64_t group) {
    const int64_t size = hub::shapeOf(whole)[axis] / op.getGroups();
    return lowering.sliceAxis(whole, axis, group * size, (group + 1) * size);
  };
  const int64_t last = hub::rankOf(op) - 1;
  if (hub::hasQuantizedTypes(op) || hub::shapeOf(op.getInput())[last] == kFree)
    unsupported("its builtin has no groups");
  Values results;
  for (int64_t group = 0; group < op.getGroups(); ++group) {
    const Value input = part(op.getInput(), last, group);
    const Value filter = part(op.getFilter(), 0, group);
    results.push_back(
        lowering.conv(input, filter, op.getBias() ? part(op.getBias(), 0, group) : Value(), hub::windowOptionsOf(op)));
  }
  return lowering.concat(results, last);
}

Value lowerConv(Lowering& lowering, hub::ConvOp op) {
  if (!holds(op.getInput(), kReal)) return inFloat32(lowering, op);
  const Window window = hub::windowOf(op);
  const Value input = op.getInput(), filter = op.getFilter();
  const ShapeRef shape = hub::shapeOf(filter);
  const int64_t groups = op.getGroups();
  const bool isDepthwise = groups > 1 && shape.back() == 1 && window.size() == 2;
  if (window.size() != 2 && window.size() != 3) unsupported("it has {} spatial axes", window.size());
  if (groups > 1 && !isDepthwise && (window.size() == 3 || !lowering.runtime.has("CONV_2D", 6)))
    return groupByGroup(lowering, op);
  std::vector<Option> options = windowOptions(lowering, window, op.getPadding(), true);
  if (window.size() == 3) {
    if (hub::hasQuantizedTypes(op)) return lowering.inOtherType(op, filter, kF32).front();
    Values operands{input, lowering.transpose(filter, {1, 2, 3, 4, 0})};
    if (op.getBias()) operands.push_back(op.getBias());
    return lowering.builtin("CONV_3D", operands, op.getType(), options);
  }
  const Value bias = biasOrZeros(lowering, op.getBias(), input, shape.front());
  if (!isDepthwise) {
    addBiasType(options, input, bias);
    return lowering.builtin("CONV_2D", {input, filter, bias}, op.getType(), options);
  }
  options.push_back({"depth_multiplier", shape.front() / groups});
  return lowering.builtin("DEPTHWISE_CONV_2D", {input, lowering.transpose(filter, {3, 1, 2, 0}), bias}, op.getType(),
                          options);
}

/// The filter with zeros between its taps.
Value spreadOut(Lowering& lowering, Value filter, const Window& window) {
  for (const auto [index, along] : llvm::enumerate(window)) {
    if (along.dilation == 1) continue;
    const auto axis = static_cast<int64_t>(index) + 1;
    Shape shape(hub::shapeOf(filter)), amounts(2 * (shape.size() + 1), 0);
    amounts[2 * axis + 3] = along.dilation - 1;
    shape[axis] *= along.dilation;
    const Value spread = lowering.reshape(lowering.pad(import::insertAxes(lowering, filter, axis + 1), amounts), shape);
    filter = lowering.sliceAxis(spread, axis, 0, along.span());
  }
  return filter;
}

Value lowerConvTranspose(Lowering& lowering, hub::ConvTransposeOp op) {
  if (!holds(op.getInput(), kReal)) return inFloat32(lowering, op);
  Window window = hub::windowOf(op);
  if (window.size() != 2 && window.size() != 3) unsupported("it has {} spatial axes", window.size());
  if (window.size() == 3 && hub::hasQuantizedTypes(op)) return lowering.inOtherType(op, op.getFilter(), kF32).front();
  Sizes shape{import::dimensionsOf(lowering, op.getInput()).front()};
  llvm::append_range(shape, import::entriesOf(lowering, op.getSize()));
  shape.push_back(import::dimensionsOf(lowering, op.getFilter()).front());
  // Other padding is cut from a larger result.
  Shape result(hub::shapeOf(op));
  Sizes begin(shape.size(), 0), end(shape.size(), import::kPastEnd);
  if (paddingOf(window, op.getPadding()).empty())
    for (auto [index, axis] : llvm::enumerate(window)) {
      begin[index + 1] = axis.before;
      end[index + 1] = shape[index + 1] + std::exchange(axis.before, 0);
      shape[index + 1] = end[index + 1] + std::exchange(axis.after, 0);
      result[index + 1] = shape[index + 1].number();
    }
  std::vector<Option> options = windowOptions(lowering, window, op.getPadding(), false);
  const Value filter = spreadOut(lowering, op.getFilter(), window);
  Values operands{lowering.words(shape), window.size() == 3 ? lowering.transpose(filter, {1, 2, 3, 0, 4}) : filter,
                  op.getInput()};
  const bool addsAfter = op.getBias() && !hub::isQuantized(op) && !lowering.runtime.has("TRANSPOSE_CONV", 3);
  if (op.getBias() && !addsAfter) operands.push_back(op.getBias());
  addBiasType(options, op.getInput(), op.getBias());
  Value whole = lowering.builtin(window.size() == 3 ? "CONV_3D_TRANSPOSE" : "TRANSPOSE_CONV", operands,
                                 op.getType().clone(result), options);
  if (addsAfter) whole = lowering.map(Fn::Add, {whole, op.getBias()});
  return import::sliceBetween(lowering, whole, begin, end);
}

//===--- Matrix products ---===//

/// No builtin multiplies matrices of plain integers.
Value productOfIntegers(Lowering& lowering, Value lhs, Value rhs, int64_t zeroPoint, DType type) {
  const Value rows = lowering.map(Fn::Sub, {lowering.cast(lhs, type), lowering.integer(zeroPoint, type)});
  const Value left = import::insertAxes(lowering, zeroPoint == 0 ? lowering.cast(lhs, type) : rows, hub::rankOf(lhs));
  const Value terms =
      lowering.map(Fn::Mul, {left, import::insertAxes(lowering, lowering.cast(rhs, type), hub::rankOf(rhs) - 2)});
  return lowering.reduce(Reduce::Sum, terms, hub::rankOf(terms) - 2, false);
}

Value lowerDense(Lowering& lowering, hub::DenseOp op) {
  Value input = op.getInput();
  const int64_t rank = hub::rankOf(input);
  if (holdsPlainIntegers(input)) {
    const Value product = productOfIntegers(lowering, import::insertAxes(lowering, input, rank - 1),
                                            lowering.transpose(op.getWeights(), {1, 0}), op.getInputZeroPoint(),
                                            hub::dtypeOf(op.getResult()));
    const Value sums = import::removeAxes(lowering, product, rank - 1);
    return op.getBias() ? lowering.map(Fn::Add, {sums, op.getBias()}) : sums;
  }
  if (!holds(input, kF32 | kQuantized)) return lowering.inOtherType(op, input, kF32).front();
  const bool keepsRank = rank != 2 && lowering.runtime.has("FULLY_CONNECTED", 5);
  Shape shape(hub::shapeOf(op));
  if (!keepsRank) {
    shape = {isStatic(shape) ? elementCount(ShapeRef(shape).drop_back()) : rank == 2 ? shape[0] : kFree, shape.back()};
    // The kernel flattens its input by itself, though XNNPACK only takes that from a static one. In the dynamic-range
    // form, that of TensorFlow 2.19 would scale the rows from before the flattening, and give wrong results.
    const bool isDynamicRange = !hub::isQuantized(input) && hub::isQuantized(op.getWeights());
    if (auto reshape = input.getDefiningOp<hub::ReshapeOp>();
        reshape && !isDynamicRange && hub::hasRank(reshape.getInput()) && hub::rankOf(reshape.getInput()) > 0)
      input = reshape.getInput();
  }
  std::vector<Option> options{{"keep_num_dims", keepsRank}, {"asymmetric_quantize_inputs", op.getAsymmetric()}};
  addBiasType(options, input, op.getBias());
  const Value bias = lowering.runtime.has("FULLY_CONNECTED", 6)
                         ? op.getBias()
                         : biasOrZeros(lowering, op.getBias(), input, shape.back());
  const Value product =
      lowering.builtin("FULLY_CONNECTED", {input, op.getWeights(), bias}, op.getType().clone(shape), options);
  if (keepsRank || rank == 2) return product;
  Sizes sizes = import::dimensionsOf(lowering, op.getInput());
  sizes.back() = import::dimensionsOf(lowering, op.getWeights()).front();
  return import::reshapeTo(lowering, product, sizes);
}

/// The product with all leading axes as one.
Value withOneBatchAxis(Lowering& lowering, hub::MatmulOp op) {
  Sizes batch(hub::rankOf(op) - 2, 1);
  Values operands{op.getLhs(), op.getRhs()};
  for (const Value operand : operands) {
    const Sizes own = import::dimensionsOf(lowering, operand);
    for (auto [size, mine] : llvm::zip(llvm::reverse(batch), llvm::drop_begin(llvm::reverse(own), 2)))
      if (size.number() == 1 || (mine.known() && mine.number() != 1)) size = mine;
  }
  for (Value& operand : operands) {
    const Sizes own = import::dimensionsOf(lowering, operand);
    Sizes whole = batch;
    whole.append(own.end() - 2, own.end());
    operand = import::reshapeTo(lowering, import::broadcastTo(lowering, operand, whole),
                                {import::product(batch), own.end()[-2], own.back()});
  }
  const Value product = passes::withOperands(lowering, op, operands);
  llvm::append_range(batch, llvm::drop_begin(import::dimensionsOf(lowering, product)));
  return import::reshapeTo(lowering, product, batch);
}

Value lowerMatmul(Lowering& lowering, hub::MatmulOp op) {
  constexpr int64_t kRankLimit = 5;
  const Value lhs = op.getLhs();
  Value rhs = op.getRhs();
  if (holdsPlainIntegers(lhs))
    return productOfIntegers(lowering, lhs, rhs, op.getInputZeroPoint(), hub::dtypeOf(op.getResult()));
  if (!holds(lhs, kF32 | kQ8 | kQ16)) return lowering.inOtherType(op, lhs, kF32).front();
  if (hub::rankOf(rhs) == 2 && !lowering.runtime.has("BATCH_MATMUL"))
    return lowering.dense(lhs, lowering.transpose(rhs, {1, 0}), {}, hub::elementTypeOf(op));
  if (hub::rankOf(op) > kRankLimit) return withOneBatchAxis(lowering, op);
  auto transpose = rhs.getDefiningOp<hub::TransposeOp>();
  const ShapeRef order = transpose ? transpose.getPermutation() : ShapeRef();
  const bool swaps =
      transpose && llvm::equal(order.drop_back(2), llvm::seq(std::ssize(order) - 2)) && !llvm::is_sorted(order);
  if (swaps) rhs = transpose.getInput();
  return lowering.builtin("BATCH_MATMUL", {lhs, rhs}, op.getType(),
                          {{"adj_y", swaps}, {"asymmetric_quantize_inputs", op.getAsymmetric()}});
}

//===--- Pools ---===//

hub::WindowOptions optionsOf(llvm::ArrayRef<WindowAxis> window, hub::Padding padding) {
  hub::WindowOptions options{.padding = padding};
  for (const WindowAxis& axis : window) {
    options.strides.push_back(axis.stride);
    options.dilations.push_back(axis.dilation);
    if (padding == hub::Padding::Explicit) options.pads.append({axis.before, axis.after});
  }
  return options;
}

/// A box is pooled over its height and width, and then over its depth.
Value poolVolume(Lowering& lowering, hub::PoolOp op, const Window& window) {
  const Sizes in = import::dimensionsOf(lowering, op.getInput());
  const Value slices = import::reshapeTo(lowering, op.getInput(), {in[0] * in[1], in[2], in[3], in[4]});
  const Value flat = lowering.pool(op.getKind(), slices, op.getWindow().drop_front(),
                                   optionsOf(llvm::ArrayRef(window).drop_front(), op.getPadding()));
  const Sizes plane = import::dimensionsOf(lowering, flat);
  const Value columns = import::reshapeTo(lowering, flat, {in[0], in[1], plane[1] * plane[2], in[4]});
  const Value deep = lowering.pool(op.getKind(), columns, {window[0].kernel, 1},
                                   optionsOf({window[0], {kFree, 1, 1, 1, 0, 0, kFree}}, op.getPadding()));
  return import::reshapeTo(lowering, deep, {in[0], import::dimensionsOf(lowering, deep)[1], plane[1], plane[2], in[4]});
}

/// For each position of the result, one over the number of taps that lie inside the image.
Value reciprocalCounts(Lowering& lowering, const Window& window, double factor) {
  Shape shape;
  std::vector<double> values{factor};
  for (const WindowAxis& axis : window) {
    const bool isPadded = axis.before != 0 || axis.after != 0;
    if (isPadded && axis.output == kFree) unsupported("its padding depends on a free dimension; fix that with --shape");
    shape.push_back(isPadded ? axis.output : 1);
    std::vector<double> next;
    for (const double outer : values)
      for (int64_t position = 0; position < shape.back(); ++position)
        next.push_back(outer / static_cast<double>(llvm::count_if(llvm::seq(axis.kernel), [&](int64_t tap) {
                         const int64_t read = position * axis.stride + tap * axis.dilation - axis.before;
                         return !isPadded || (read >= 0 && read < axis.input);
                       })));
    values = std::move(next);
  }
  shape.push_back(1);
  return lowering.constant(Tensor::ofReals(DType::F32, shape, values));
}

/// Combines a strided slice for each tap, one axis after another.
Value poolByTaps(Lowering& lowering, Value input, const Window& window, Fn combine) {
  for (const auto [index, axis] : llvm::enumerate(window)) {
    Value total;
    for (int64_t first = 0; first < axis.span(); first += axis.dilation) {
      const int64_t unread = axis.span() - 1 - first;
      const Value tap = lowering.sliceAxis(input, static_cast<int64_t>(index) + 1, first,
                                           unread == 0 ? import::kPastEnd : -unread, axis.stride);
      total = total ? lowering.map(combine, {total, tap}) : tap;
    }
    input = total;
  }
  return input;
}

/// A border that cannot win a maximum. It is null, which is zero, after a ReLU: XNNPACK takes PAD, but not PADV2.
Value lowestOf(Lowering& lowering, Value like) {
  if (auto clamp = passes::mapOf(like, Fn::Clamp);
      clamp && passes::uniformValue(clamp.getOperand(1)) >= 0 && passes::uniformValue(clamp.getOperand(2)) >= 0)
    return {};
  const DType type = hub::dtypeOf(like);
  return isFloat(type) ? lowering.real(-HUGE_VAL, type)
                       : lowering.constant(Tensor::ofIntegers(type, {}, minimumOf(type)), hub::elementTypeOf(like));
}

Value lowerPool(Lowering& lowering, hub::PoolOp op) {
  const Window stated = hub::windowOf(op);
  const Reduce kind = op.getKind();
  Value input = op.getInput();
  const bool isDense = llvm::all_of(stated, [](const WindowAxis& axis) { return axis.dilation == 1; });
  const bool hasKernel = isDense && stated.size() == 2 && holds(input, kF32 | kQuantized);
  // Two means in a row would round twice.
  const bool rounds = kind != Reduce::Max && hub::isQuantized(input);
  if (stated.size() == 3 && isDense && !holdsPlainIntegers(input) && !rounds) return poolVolume(lowering, op, stated);
  const auto emit = [&](const Window& window, hub::Padding padding) {
    std::vector<Option> options = windowOptions(lowering, window, padding, false);
    options.insert(options.end(), {{"filter_height", window[0].kernel}, {"filter_width", window[1].kernel}});
    return lowering.builtin(kind == Reduce::Max ? "MAX_POOL_2D" : "AVERAGE_POOL_2D", input, op.getType(), options);
  };
  if (hasKernel && kind != Reduce::Sum && !paddingOf(stated, op.getPadding()).empty())
    return emit(stated, op.getPadding());
  if (rounds) return lowering.inOtherType(op, input, kF32).front();

  Window window = stated;
  if (holdsPlainIntegers(input)) input = lowering.cast(input, hub::dtypeOf(op.getResult()));
  input = padded(lowering, input, window, kind == Reduce::Max ? lowestOf(lowering, input) : Value());
  const Value pooled = hasKernel ? emit(window, hub::Padding::Explicit)
                                 : poolByTaps(lowering, input, window, kind == Reduce::Max ? Fn::Maximum : Fn::Add);
  const double taps = hasKernel ? static_cast<double>(elementCount(op.getWindow())) : 1;
  if (kind == Reduce::Mean) return lowering.map(Fn::Mul, {pooled, reciprocalCounts(lowering, stated, taps)});
  return kind == Reduce::Sum && hasKernel ? lowering.map(Fn::Mul, {pooled, lowering.real(taps)}) : pooled;
}

Value lowerResize(Lowering& lowering, hub::ResizeOp op) {
  const bool isNearest = op.getSampling() == hub::Sampling::Nearest;
  return lowering.builtin(isNearest ? "RESIZE_NEAREST_NEIGHBOR" : "RESIZE_BILINEAR",
                          {op.getInput(), lowering.narrowed(op.getSize())}, op.getType(),
                          {{"align_corners", op.getAlignCorners()}, {"half_pixel_centers", op.getHalfPixelCenters()}});
}

} // namespace

void fitWindows(mlir::ModuleOp module) {
  giveSecondAxis<hub::ConvOp>(module);
  giveSecondAxis<hub::ConvTransposeOp>(module);
  giveSecondAxis<hub::PoolOp>(module);
  passes::rewriteEach<hub::ConvOp>(module, [](hub::ConvOp op, hub::Builder& plain) -> Value {
    if (!hub::hasRank(op) || !hub::hasRank(op.getFilter())) return {};
    Window window = hub::windowOf(op);
    if (!paddingOf(window, op.getPadding()).empty()) return {};
    import::Builder builder(plain);
    const Value input = padded(builder, op.getInput(), window);
    return passes::withWindow(builder, op, input, window);
  });
}

std::vector<Rule> layerRules() {
  return {rule<lowerConv>(),   rule<lowerConvTranspose>(), rule<lowerDense>(),
          rule<lowerMatmul>(), rule<lowerPool>(kMovable),  rule<lowerResize>(kReal | kI8 | kU8 | kI16)};
}

} // namespace tensmith::exporter::lite
