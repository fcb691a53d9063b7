// Pooling, padding, cropping and resizing, along any number of spatial axes.
#include "dialects/hub/Routines.h"
#include "import/Layers.h"
#include "import/keras/Formulas.h"
#include "import/keras/Table.h"

namespace tensmith::import::layers {
namespace {

using hub::Fn;
using hub::Reduce;
using mlir::Value;

/// The input, which must have a batch, the spatial axes that the class is named for, and channels.
Value imageInput(Node& node) {
  const Value input = node.input();
  const int64_t rank = node.layer().spatialRank() + 2;
  if (hub::rankOf(input) < 3 || (rank > 2 && hub::rankOf(input) != rank))
    fail("its input must have {} axes, but has the shape {}", std::max<int64_t>(rank, 3),
         toString(hub::shapeOf(input)));
  return input;
}

Shape spatialAxes(Node& node, Value input) {
  const int64_t first = node.isChannelsFirst() ? 2 : 1;
  return llvm::to_vector<6>(llvm::seq(first, first + hub::rankOf(input) - 2));
}

/// Applies `work` to the input as a batch with its channels last. One image without a batch also serves.
void withChannelsLast(Node& node, Value input, bool single, llvm::function_ref<Value(Value)> work) {
  if (single) input = insertAxes(node, input, 0);
  Value result = work(node.isChannelsFirst() ? channelsLast(node, input) : input);
  if (node.isChannelsFirst()) result = channelsFirst(node, result);
  node.setResult(single ? removeAxes(node, result, 0) : result);
}

//===--- Pooling ---===//

template <Reduce Kind>
void importPool(Node& node) {
  withChannelsLast(node, node.asFloat(imageInput(node)), false, [&](Value images) {
    const Shape size = node.tupleOption("pool_size", hub::rankOf(images) - 2);
    hub::WindowOptions window = convolutionWindow(node, size);
    if (node.option("strides").isNone()) window.strides = size;
    return node.pool(Kind, images, size, window);
  });
}

/// Only the mean over time heeds a mask.
template <Reduce Kind>
void importGlobalPool(Node& node) {
  const Value input = node.asFloat(imageInput(node));
  const auto over = [&](Reduce kind, Value terms) {
    return node.reduce(kind, terms, spatialAxes(node, input), node.option("keepdims").flag());
  };
  Value mask = node.maskAt(1);
  if (Kind != Reduce::Mean || !mask || hub::rankOf(input) != 3) return node.setResult(over(Kind, input));
  if (hub::rankOf(mask) != 2) fail("its mask must have 2 axes, but has {}", hub::rankOf(mask));
  mask = insertAxes(node, mask, node.isChannelsFirst() ? 1 : 2);
  const Value count = over(Reduce::Sum, node.cast(mask, hub::dtypeOf(input)));
  node.setResult(node.map(Fn::Div, {over(Reduce::Sum, node.where(mask, input, 0)), count}));
}

/// Output i of n covers the inputs from floor(i * size / n) up to ceil((i + 1) * size / n). Windows are boxes, so they
/// are reduced one axis at a time.
template <Reduce Kind>
void importAdaptivePool(Node& node) {
  constexpr int64_t kMaxUnevenWindows = 1024;
  withChannelsLast(node, node.asFloat(imageInput(node)), false, [&](Value images) {
    const int64_t rank = hub::rankOf(images) - 2;
    Shape even(rank, 1);
    for (auto [index, count] : llvm::enumerate(node.tupleOption("output_size", rank))) {
      const auto axis = static_cast<int64_t>(index) + 1;
      const int64_t size = hub::shapeOf(images)[axis];
      if (size == kFree) unsupported("the size of its input is free");
      if (size % count == 0) {
        even[index] = size / count;
        continue;
      }
      if (count > kMaxUnevenWindows) unsupported("its {} windows are past the limit of {}", count, kMaxUnevenWindows);
      Values windows;
      for (int64_t at = 0; at < count; ++at) {
        const Value window = node.sliceAxis(images, axis, at * size / count, divideUp((at + 1) * size, count));
        windows.push_back(node.reduce(Kind, window, axis, true));
      }
      images = node.concat(windows, axis);
    }
    return node.pool(Kind, images, even, {.strides = even});
  });
}

//===--- Borders ---===//

/// A (before, after) pair for each axis of the input, from an option that has one for each spatial axis.
Shape borders(Node& node, Value input, const char* name) {
  const Shape given = smallIntegers(node.option(name));
  const Shape axes = spatialAxes(node, input);
  if (given.size() != 2 * axes.size() || llvm::any_of(given, [](int64_t amount) { return amount < 0; }))
    fail("'{}' must be {} pairs of amounts from 0 up, but is [{}]", name, axes.size(), llvm::iterator_range(given));
  Shape amounts(2 * hub::rankOf(input), 0);
  llvm::copy(given, amounts.begin() + 2 * axes.front());
  return amounts;
}

void importPadding(Node& node) {
  const Value input = imageInput(node);
  node.setResult(node.pad(input, borders(node, input, "padding")));
}

void importCropping(Node& node) {
  const Value input = imageInput(node);
  const Shape amounts = borders(node, input, "cropping");
  Sizes begin;
  Sizes end;
  for (size_t at = 0; at < amounts.size(); at += 2) {
    begin.emplace_back(amounts[at]);
    end.emplace_back(amounts[at + 1] == 0 ? kPastEnd : -amounts[at + 1]);
  }
  node.setResult(sliceBetween(node, input, begin, end));
}

//===--- Resizing ---===//

/// TensorFlow's image.resize, which Keras follows.
Value resize(Node& node, Value images, const Size& height, const Size& width, llvm::StringRef method, bool antialias) {
  const Value size = toVector(node, {height, width});
  if (method == "nearest" || (method == "bilinear" && !antialias)) {
    const bool nearest = method == "nearest";
    if (!nearest) images = node.asFloat(images);
    return node.make<hub::ResizeOp>(hub::elementTypeOf(images), images, size,
                                    nearest ? hub::Sampling::Nearest : hub::Sampling::Bilinear, false, true);
  }
  constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral> kKernels[] = {
      {"bicubic", "keyscubic"}, {"bilinear", "triangle"}, {"gaussian", "gaussian"},
      {"lanczos3", "lanczos3"}, {"lanczos5", "lanczos5"}, {"mitchellcubic", "mitchellcubic"}};
  const auto* kernel = llvm::find_if(kKernels, [&](const auto& row) { return row.first == method; });
  const bool plain = method == "area" || (method == "bicubic" && !antialias);
  if (!plain && kernel == std::end(kKernels)) unsupported("its interpolation is '{}'", method);
  mlir::OpBuilder& ir = node.ir;
  images = node.cast(images, DType::F32);
  for (const int64_t axis : {1, 2}) {
    Values operands{dimensionsOf(node, images)[axis].vector(node), (axis == 1 ? height : width).vector(node)};
    const auto real = [&](Value size) { return node.cast(node.reshape(size, {}), DType::F32); };
    if (!plain) operands.append({node.map(Fn::Div, {real(operands[1]), real(operands[0])}), node.real(0)});
    const Values taps =
        plain ? hub::callRoutine(node, "ResizeTaps", operands,
                                 {{"method", ir.getStringAttr(method)}, {"half_pixel_centers", ir.getBoolAttr(true)}})
              : hub::callRoutine(
                    node, "KernelTaps", operands,
                    {{"kernel_type", ir.getStringAttr(kernel->second)}, {"antialias", ir.getBoolAttr(antialias)}});
    images = resampleAlong(node, images, axis, taps[0], taps[1]);
  }
  return images;
}

/// The middle part of that height and width.
Value centre(Node& node, Value images, const Size& height, const Size& width) {
  const Sizes shape = dimensionsOf(node, images);
  const Size top = (shape[1] - height) / 2;
  const Size left = (shape[2] - width) / 2;
  return dynamicSlice(node, images, {0, top, left, 0}, {shape[0], height, width, shape[3]});
}

Value cropToRatio(Node& node, Value images, const Size& height, const Size& width) {
  const Sizes shape = dimensionsOf(node, images);
  const auto fitted = [&](const Size& whole, const Size& wanted) { return larger(smaller(whole, wanted), 1); };
  return centre(node, images, fitted(shape[1], shape[2] * height / width), fitted(shape[2], shape[1] * width / height));
}

Value padToRatio(Node& node, Value images, const Size& height, const Size& width) {
  const Sizes shape = dimensionsOf(node, images);
  const Size rows = larger(shape[2] * height / width - shape[1], 0) / 2;
  const Size columns = larger(shape[1] * width / height - shape[2], 0) / 2;
  return padBy(node, images, {0, 0, rows, rows, columns, columns, 0, 0},
               node.scalarLike(images, node.floatOption("fill_value", 0)));
}

/// For the layers and ops that take one image or a batch, and a new height and width.
void withNewSize(Node& node, Value input, llvm::function_ref<Value(Value, const Size&, const Size&)> work) {
  const int64_t rank = hub::rankOf(input);
  if (rank != 3 && rank != 4) fail("its input must have 3 or 4 axes, but has {}", rank);
  const Sizes size = node.layer().isOp() ? node.sizesOf(node.option("size"))
                                         : Sizes{node.intOption("height"), node.intOption("width")};
  if (size.size() != 2 || llvm::any_of(size, [](const Size& one) { return one.known() && one.number() < 1; }))
    fail("its new size must be a positive height and width");
  withChannelsLast(node, input, rank == 3, [&](Value images) { return work(images, size[0], size[1]); });
}

void importResizing(Node& node) {
  if (node.option("preserve_aspect_ratio").flag()) unsupported("it preserves the aspect ratio");
  const DType type = hub::dtypeOf(node.input());
  const bool rounds = !node.layer().isOp() && isInteger(type) && node.since(kResizingKeepsIntegers);
  withNewSize(node, node.layer().isOp() ? node.input() : node.floatInput(),
              [&](Value images, const Size& height, const Size& width) {
                if (node.option("crop_to_aspect_ratio").flag()) images = cropToRatio(node, images, height, width);
                if (node.option("pad_to_aspect_ratio").flag()) images = padToRatio(node, images, height, width);
                const llvm::StringRef method = node.option({"interpolation", "method"}).textOr("bilinear");
                images = resize(node, images, height, width, method, node.option("antialias").flag());
                return rounds ? node.cast(node.map(Fn::RoundEven, images), type) : images;
              });
}

Value cropAndResize(Node& node, Value images, const Size& height, const Size& width) {
  return resize(node, cropToRatio(node, images, height, width), height, width, "bilinear", false);
}

/// An image that is too small is enlarged instead. One of a free size must be large enough.
void importCenterCrop(Node& node) {
  withNewSize(node, node.floatInput(), [&](Value images, const Size& height, const Size& width) {
    const auto exceeds = [&](const Size& size, size_t axis) {
      return hub::shapeOf(images)[axis] != kFree && hub::shapeOf(images)[axis] < size.number();
    };
    return (exceeds(height, 1) || exceeds(width, 2) ? cropAndResize : centre)(node, images, height, width);
  });
}

void importRandomCrop(Node& node) {
  if (node.since(kRandomCropIsIdle)) return node.setResult(node.floatInput());
  withNewSize(node, node.floatInput(), std::bind_front(cropAndResize, std::ref(node)));
}

void importUpSampling(Node& node) {
  const Value input = imageInput(node);
  const Shape factors = node.tupleOption("size", hub::rankOf(input) - 2);
  withChannelsLast(node, input, false, [&](Value images) {
    if (factors.size() == 2) {
      const Sizes shape = dimensionsOf(node, images);
      return resize(node, images, shape[1] * factors[0], shape[2] * factors[1],
                    node.option("interpolation").textOr("nearest"), false);
    }
    for (auto [index, factor] : llvm::enumerate(factors))
      images = repeatAlong(node, images, static_cast<int64_t>(index) + 1, factor);
    return images;
  });
}

template <Value (*Rearrange)(hub::Builder&, Value, int64_t)>
void importBlocks(Node& node) {
  if (node.isKeras2() && node.option("data_format").textOr("NHWC") == "NHWC")
    return node.setResult(Rearrange(node, node.input(), node.intOption("block_size")));
  withChannelsLast(node, imageInput(node), false,
                   [&](Value images) { return Rearrange(node, images, node.intOption("block_size")); });
}

constexpr LayerRow kRows[] = {
    {"AdaptiveAveragePoolingND ops.AdaptiveAveragePool", importAdaptivePool<Reduce::Mean>},
    {"AdaptiveMaxPoolingND ops.AdaptiveMaxPool", importAdaptivePool<Reduce::Max>},
    {"AveragePoolingND ops.AveragePool", importPool<Reduce::Mean>},
    {"CenterCrop", importCenterCrop},
    {"CroppingND", importCropping},
    {"GlobalAveragePoolingND", importGlobalPool<Reduce::Mean>},
    {"GlobalMaxPoolingND", importGlobalPool<Reduce::Max>},
    {"MaxPoolingND ops.MaxPool", importPool<Reduce::Max>},
    {"RandomCrop", importRandomCrop},
    {"Resizing ops.Resize tf.image.resize", importResizing},
    {"UpSamplingND", importUpSampling},
    {"ZeroPaddingND", importPadding},
    {"ops.DepthToSpace tf.nn.depth_to_space", importBlocks<depthToSpace>},
    {"ops.SpaceToDepth tf.nn.space_to_depth", importBlocks<spaceToDepth>},
};

} // namespace

Family imageLayers() { return kRows; }

} // namespace tensmith::import::layers
