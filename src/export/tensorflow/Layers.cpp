// Writes contractions, windows and reductions, in the forms that TensorFlow's CPU kernels have.
#include "dialects/hub/Sampler.h"
#include "export/tensorflow/Writer.h"
#include "import/General.h"

#include <llvm/ADT/TypeSwitch.h>

namespace tensmith::exporter::flow {
namespace {

/// The most positions of a window that is written as slices.
constexpr int64_t kMostTaps = 4096;

/// A number for each spatial axis, between ones for the batch and the channels.
Shape framed(ShapeRef spatial) {
  Shape all{1};
  llvm::append_range(all, spatial);
  all.push_back(1);
  return all;
}

bool allOnes(ShapeRef numbers) { return llvm::count(numbers, 1) == std::ssize(numbers); }

/// The strides or the dilations, which the op itself may leave out.
Shape eachOf(const hub::Window& window, int64_t hub::WindowAxis::* field) {
  return llvm::map_to_vector<6>(window, std::mem_fn(field));
}

Shape stridesOf(const hub::Window& window) { return eachOf(window, &hub::WindowAxis::stride); }
Shape dilationsOf(const hub::Window& window) { return eachOf(window, &hub::WindowAxis::dilation); }

/// "VALID" or "SAME"; empty if the padding is neither.
llvm::StringRef paddingName(const hub::Window& window, hub::Padding padding) {
  if (padding == hub::Padding::Same) return "SAME";
  const bool isNone = llvm::all_of(window, [](const hub::WindowAxis& axis) { return axis.before + axis.after == 0; });
  const bool isSame = llvm::all_of(window, [](const hub::WindowAxis& axis) {
    if (axis.kernel == kFree || (axis.input == kFree && axis.stride > 1)) return false;
    const int64_t last = axis.stride == 1 ? 0 : (axis.input - 1) % axis.stride;
    const int64_t total = std::max<int64_t>(axis.span() - 1 - last, 0);
    return axis.before == total / 2 && axis.after == total - total / 2;
  });
  return isNone ? "VALID" : isSame ? "SAME" : "";
}

Value padded(Writer& writer, Value image, const hub::Window& window, Value value = {}) {
  Sizes pads{0, 0};
  llvm::append_range(pads, paddingOf(writer, window, spatialSizes(writer, image)));
  pads.append(2, 0);
  return import::padBy(writer, image, pads, value);
}

/// The same layer of images that are one row high. `images` counts the leading operands that have spatial axes.
template <class Op>
Value withSecondAxis(Writer& writer, Op op, unsigned images) {
  Values operands(op->getOperands());
  for (Value& operand : llvm::MutableArrayRef(operands).take_front(images))
    operand = import::insertAxes(writer, operand, 1);
  if constexpr (std::is_same_v<Op, hub::ConvTransposeOp>)
    operands[2] = writer.concat({writer.indices(1), writer.cast(operands[2], DType::I64)}, 0);
  Operation* twin = writer.ir.clone(*op);
  twin->setOperands(operands);
  for (const llvm::StringRef key : {"window", "strides", "dilations", "pads"})
    if (auto list = twin->getAttrOfType<mlir::DenseI64ArrayAttr>(key); list && !list.empty()) {
      Shape longer = key == "pads" ? Shape{0, 0} : Shape{1};
      llvm::append_range(longer, list.asArrayRef());
      twin->setAttr(key, writer.ir.getDenseI64ArrayAttr(longer));
    }
  Shape shape(hub::shapeOf(op));
  shape.insert(shape.begin() + 1, 1);
  twin->getResult(0).setType(op.getType().clone(shape));
  return import::removeAxes(writer, twin->getResult(0), 1);
}

//===--- Contractions ---===//

/// The op on floats of its result's type and without a bias, and then the sum. Null if it has that form.
template <class Op>
Value inPlainForm(Writer& writer, Op op) {
  const DType type = hub::dtypeOf(op.getResult());
  if constexpr (!std::is_same_v<Op, hub::MatmulOp>)
    if (const Value bias = op.getBias()) {
      auto bare = mlir::cast<Op>(writer.ir.clone(*op));
      bare.getBiasMutable().clear();
      return writer.op(hub::rankOf(op) < 2 ? "AddV2" : "BiasAdd", {bare, writer.cast(bias, type)}, op.getType());
    }
  // Few convolutions have integer kernels, and f64 holds their sums exactly.
  constexpr bool kIsProduct = llvm::is_one_of<Op, hub::DenseOp, hub::MatmulOp>::value;
  const DType wide = !isInteger(type) ? type : kIsProduct ? DType::I64 : DType::F64;
  if (hub::dtypeOf(op.getOperand(0)) == wide && hub::dtypeOf(op.getOperand(1)) == wide && type == wide &&
      op.getInputZeroPoint() == 0)
    return {};
  Expression input = Expression(writer, op.getOperand(0)).cast(wide);
  if (op.getInputZeroPoint() != 0) input = input - op.getInputZeroPoint();
  const Value weights = writer.cast(op.getOperand(1), wide);
  auto twin = mlir::cast<Op>(writer.ir.clone(*op));
  twin->setOperands(0, 2, {input, weights});
  twin.setInputZeroPoint(0);
  twin->getResult(0).setType(typeLike(op, wide));
  return writer.cast(writer.cast(twin, isInteger(type) ? DType::I64 : type), type);
}

Value write(Writer& writer, hub::MatmulOp op) {
  if (const Value plain = inPlainForm(writer, op)) return plain;
  const bool isFlat = hub::hasRank(op) && hub::rankOf(op) == 2;
  return writer.op(isFlat ? "MatMul" : "BatchMatMulV2", {op.getLhs(), op.getRhs()}, op.getType());
}

Value write(Writer& writer, hub::DenseOp op) {
  if (const Value plain = inPlainForm(writer, op)) return plain;
  const Value input = op.getInput(), weights = op.getWeights();
  if (hub::rankOf(input) == 1)
    return import::removeAxes(writer, writer.dense(import::insertAxes(writer, input, 0), weights, {}), 0);
  if (hub::rankOf(input) > 2 || hub::isConstant(weights))
    return writer.matmul(input, import::transposeMatrices(writer, weights));
  return writer.op("MatMul", {input, weights}, op.getType(), writer.flag("transpose_b", true));
}

/// Like moveAxis for the first axis, but merged with a transpose that gives the filter, which it often undoes.
Value withOutputsAt(Writer& writer, Value filter, int64_t axis) {
  auto earlier = filter.getDefiningOp<hub::TransposeOp>();
  if (!earlier) return import::moveAxis(writer, filter, 0, axis);
  Shape order(earlier.getPermutation());
  std::rotate(order.begin(), order.begin() + 1, order.begin() + axis + 1);
  return import::permute(writer, earlier.getInput(), order);
}

/// The filter with zeros between its taps.
Value dilated(Writer& writer, Value filter, ShapeRef dilations) {
  if (allOnes(dilations)) return filter;
  return import::padDilated(writer, filter, {}, Shape(2 * hub::rankOf(filter), 0), framed(dilations));
}

Value groupByGroup(Writer& writer, hub::ConvOp op) {
  const int64_t last = hub::rankOf(op) - 1, groups = op.getGroups();
  const auto parts = [&](Value whole, int64_t axis) {
    return import::split(writer, whole, axis, Sizes(groups, dimensionsOf(writer, whole)[axis] / groups));
  };
  Values results;
  for (const auto [input, filter] : llvm::zip(parts(op.getInput(), last), parts(op.getFilter(), 0)))
    results.push_back(writer.conv(input, filter, {}, hub::windowOptionsOf(op)));
  return writer.concat(results, last);
}

Value write(Writer& writer, hub::ConvOp op) {
  if (const Value plain = inPlainForm(writer, op)) return plain;
  const hub::Window window = hub::windowOf(op);
  const int64_t axes = std::ssize(window), groups = op.getGroups();
  if (axes == 1) return withSecondAxis(writer, op, 2);
  if (axes != 2 && axes != 3) unsupported("no convolution has {} spatial axes", axes);
  if (axes == 3 && groups > 1) return groupByGroup(writer, op);
  const Shape strides = stridesOf(window);
  // Where a stride is longer than the window, Conv3D's own SAME padding is negative, and shifts the window.
  const bool skips = llvm::any_of(window, [](const hub::WindowAxis& axis) { return axis.stride > axis.span(); });
  const llvm::StringRef padding = axes == 3 && skips ? "" : paddingName(window, op.getPadding());
  const Value input = padding.empty() ? padded(writer, op.getInput(), window) : op.getInput();
  Value filter = axes == 3 ? dilated(writer, op.getFilter(), op.getDilations()) : op.getFilter();
  filter = withOutputsAt(writer, filter, axes + 1);
  const ShapeRef shape = hub::shapeOf(filter);
  const bool isDepthwise =
      groups > 1 && shape[2] == 1 && isStatic(shape) && strides[0] == strides[1] && allOnes(op.getDilations());
  if (isDepthwise) filter = writer.reshape(filter, {shape[0], shape[1], groups, shape[3] / groups});
  return writer.op(isDepthwise ? "DepthwiseConv2dNative" : format("Conv{}D", axes), {input, filter}, op.getType(),
                   {writer.list("strides", framed(strides)),
                    writer.text("padding", padding.empty() ? "VALID" : padding),
                    writer.list("dilations", framed(axes == 3 ? Shape(3, 1) : dilationsOf(window)))});
}

/// TensorFlow only takes the sizes from which a forward convolution gives the input's. For others, it computes every
/// position that a tap reaches, and that is cut or padded.
Value write(Writer& writer, hub::ConvTransposeOp op) {
  if (const Value plain = inPlainForm(writer, op)) return plain;
  const hub::Window window = hub::windowOf(op);
  const int64_t axes = std::ssize(window);
  if (axes == 1) return withSecondAxis(writer, op, 2);
  if (axes != 2 && axes != 3) unsupported("no transposed convolution has {} spatial axes", axes);
  const Sizes inputs = spatialSizes(writer, op.getInput()), outputs = entriesOf(writer, op.getSize());
  const llvm::StringRef padding = paddingName(window, op.getPadding());
  const bool fits = !padding.empty() && llvm::all_of(llvm::zip(window, inputs), [](auto pair) {
    return std::get<1>(pair).known() && std::get<0>(pair).output == std::get<1>(pair).number();
  });
  const Sizes pads = paddingOf(writer, window, outputs);
  Sizes shape{dimensionsOf(writer, op.getInput()).front()}, low(axes + 2, 0), high(axes + 2, 0);
  for (const auto [index, axis] : llvm::enumerate(window)) {
    shape.push_back(fits ? outputs[index] : (inputs[index] - 1) * axis.stride + axis.span());
    low[index + 1] = 0 - pads[2 * index];
    high[index + 1] = outputs[index] + pads[2 * index] - shape.back();
  }
  shape.push_back(dimensionsOf(writer, op.getFilter()).front());
  const Value filter = withOutputsAt(writer, dilated(writer, op.getFilter(), op.getDilations()), axes);
  const Value result =
      writer.op(axes == 2 ? "Conv2DBackpropInput" : "Conv3DBackpropInputV2",
                {writer.cast(toVector(writer, shape), DType::I32), filter, op.getInput()},
                op.getType().clone(llvm::map_to_vector(shape, std::mem_fn(&Size::number))),
                {writer.list("strides", framed(stridesOf(window))), writer.text("padding", fits ? padding : "VALID")});
  return fits ? result : import::padGeneral(writer, result, {}, low, high, Shape(axes + 2, 0));
}

//===--- Windows ---===//

/// The Max or Sum of any window, as that of a slice for each of its positions, one axis at a time.
Value bySlices(Writer& writer, Reduce kind, Value image, const hub::Window& window) {
  image = padded(writer, image, window, identityOf(writer, kind, hub::dtypeOf(image)));
  for (const auto [index, axis] : llvm::enumerate(window)) {
    if (axis.kernel > kMostTaps) unsupported("no pool has that form, and its window is longer than {}", kMostTaps);
    const int64_t along = static_cast<int64_t>(index) + 1;
    Value total;
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      const int64_t after = (axis.kernel - 1 - tap) * axis.dilation;
      const Value part =
          writer.sliceAxis(image, along, tap * axis.dilation, after == 0 ? import::kPastEnd : -after, axis.stride);
      total = total ? import::combine(writer, kind, total, part) : part;
    }
    image = total;
  }
  return image;
}

Value write(Writer& writer, hub::PoolOp op) {
  const hub::Window window = hub::windowOf(op);
  const DType type = hub::dtypeOf(op.getResult());
  const Reduce kind = op.getKind();
  if (window.size() == 1) return withSecondAxis(writer, op, 1);
  const llvm::StringRef padding = paddingName(window, op.getPadding());
  const bool hasKernel = kind != Reduce::Sum && allOnes(op.getDilations()) &&
                         (window.size() == 2 ? isFloat(type) || type == DType::I8 || type == DType::U8
                                             : window.size() == 3 && type == DType::F32);
  Value input = writer.cast(op.getInput(), type);
  if (hasKernel && (!padding.empty() || kind == Reduce::Max)) {
    if (padding.empty()) input = padded(writer, input, window, identityOf(writer, kind, type));
    return writer.op(format("{}Pool{}", kind == Reduce::Max ? "Max" : "Avg", window.size() == 3 ? "3D" : ""), input,
                     op.getType(),
                     {writer.list("ksize", framed(op.getWindow())), writer.list("strides", framed(stridesOf(window))),
                      writer.text("padding", padding.empty() ? "VALID" : padding)});
  }
  if (kind != Reduce::Mean) return bySlices(writer, kind, input, window);
  Sizes plane = dimensionsOf(writer, input);
  plane.front() = plane.back() = 1;
  const Value counts = bySlices(writer, Reduce::Sum, broadcastTo(writer, writer.real(1, type), plane), window);
  return writer.map(Fn::Div, {bySlices(writer, Reduce::Sum, input, window), foldKnown(writer, counts)});
}

Value write(Writer& writer, hub::ResizeOp op) {
  const bool isNearest = op.getSampling() == hub::Sampling::Nearest;
  const DType type = hub::dtypeOf(op.getInput());
  const bool hasKernel =
      (isNearest ? isFloat(type) || isSigned(type) || type == DType::U8 : isFloat(type) && type != DType::F64) &&
      !(op.getAlignCorners() && op.getHalfPixelCenters());
  if (hasKernel)
    return writer.op(isNearest ? "ResizeNearestNeighbor" : "ResizeBilinear", {op.getInput(), op.getSize()},
                     op.getType(),
                     {writer.flag("align_corners", op.getAlignCorners()),
                      writer.flag("half_pixel_centers", op.getHalfPixelCenters())});
  if (!isStatic(hub::spatial(hub::shapeOf(op))) || !isStatic(hub::spatial(hub::shapeOf(op.getInput()))))
    unsupported("this form of resizing needs known sizes; give the inputs' shapes with --shape");
  return hub::expandResize(writer, op);
}

//===--- Reductions ---===//

Value write(Writer& writer, hub::ReduceOp op) {
  const Reduce kind = op.getKind();
  const DType type = hub::dtypeOf(op.getInput());
  llvm::StringRef name = kind == Reduce::Product ? "Prod" : stringifyReduce(kind);
  if (type == DType::Bool) name = kind == Reduce::Max || kind == Reduce::Sum ? "Any" : "All";
  return writer.op(name, {op.getInput(), writer.cast(writer.indices(op.getAxes()), DType::I32)}, op.getType(),
                   writer.flag("keep_dims", op.getKeepDims()));
}

Value write(Writer& writer, hub::ArgReduceOp op) {
  const DType type = hub::dtypeOf(op.getResult());
  return writer.cast(writer.op(op.getKind() == Reduce::Max ? "ArgMax" : "ArgMin",
                               {op.getInput(), writer.integer(op.getAxis())},
                               typeLike(op, type == DType::I32 ? type : DType::I64)),
                     type);
}

Value write(Writer& writer, hub::CumulateOp op) {
  return writer.op(op.getKind() == Reduce::Sum ? "Cumsum" : "Cumprod", {op.getInput(), writer.integer(op.getAxis())},
                   op.getType(),
                   {writer.flag("exclusive", op.getExclusive()), writer.flag("reverse", op.getReverse())});
}

Value write(Writer& writer, hub::SoftmaxOp op) {
  Expression x(writer, op.getInput());
  if (const double beta = op.getBeta().convertToFloat(); beta != 1) x = x * beta;
  return writer.op(op.getLogarithm() ? "LogSoftmax" : "Softmax", {x}, op.getType());
}

} // namespace

Values writeLayer(Writer& writer, Operation* op) {
  return llvm::TypeSwitch<Operation*, Values>(op)
      .Case<hub::MatmulOp, hub::DenseOp, hub::ConvOp, hub::ConvTransposeOp, hub::PoolOp, hub::ResizeOp, hub::ReduceOp,
            hub::ArgReduceOp, hub::CumulateOp, hub::SoftmaxOp>([&](auto typed) { return Values{write(writer, typed)}; })
      .Default(Values());
}

} // namespace tensmith::exporter::flow
