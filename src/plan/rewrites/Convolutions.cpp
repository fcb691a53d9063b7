// Transposed convolutions and channel multipliers, in terms of plain convolutions.
#include "dialects/hub/Constants.h"
#include "dialects/hub/Types.h"
#include "plan/Expression.h"
#include "plan/rewrites/Rewrites.h"

namespace tensmith::plan {
namespace {

using namespace hub;

/// Along one axis, position j * stride + phase of the uncropped output sums tap k times input j - (k * dilation -
/// phase) / stride, over the taps for which that divides.
struct Phase {
  /// The taps, from the last one back.
  int64_t lastTap = 0, tapCount = 0, tapStep = 1;
  /// How far back the last tap reads, and the distance between the inputs of neighbouring taps.
  int64_t reach = 0, dilation = 1;

  Phase(const WindowAxis& axis, int64_t phase) {
    const int64_t common = std::gcd(axis.stride, axis.dilation);
    tapStep = axis.stride / common;
    dilation = axis.dilation / common;
    for (int64_t tap = 0; tap < axis.kernel; ++tap)
      if (tap * axis.dilation % axis.stride == phase) lastTap = tap, ++tapCount;
    reach = lastTap * axis.dilation / axis.stride;
  }
};

/// The chain of maps after `value` whose other operands are constants that depend at most on the channel.
llvm::SmallVector<MapOp> channelwiseUsers(mlir::Value value) {
  llvm::SmallVector<MapOp> chain;
  while (value.hasOneUse()) {
    auto map = mlir::dyn_cast<MapOp>(*value.user_begin());
    const auto suits = [&](mlir::Value input) {
      return input == value ||
             (isConstant(input) && (rankOf(input) == 0 || elementCount(shapeOf(input).drop_back()) == 1));
    };
    if (!map || shapeOf(map) != shapeOf(value) || !llvm::all_of(map.getInputs(), suits)) break;
    // A division could fail on pixels that are cropped away.
    if (isInteger(dtypeOf(value)) && divides(map.getFn())) break;
    value = chain.emplace_back(map).getResult();
  }
  return chain;
}

class TransposedConvolution {
public:
  TransposedConvolution(Builder& builder, ConvTransposeOp op, int64_t lanes)
      : builder_(builder), op_(op), window_(windowOf(op)), lanes_(lanes) {
    Shape amounts{0, 0};
    for (const WindowAxis& axis : window_) {
      const int64_t first = axis.before / axis.stride;
      const int64_t count = divideUp(axis.before + axis.input, axis.stride) - first;
      const int64_t margin = std::max<int64_t>((axis.span() - 1) / axis.stride - first, 0);
      amounts.append({margin, std::max<int64_t>(first + count - shapeOf(op.getInput())[counts_.size() + 1], 0)});
      origins_.push_back(first + margin);
      counts_.push_back(count);
      strides_.push_back(axis.stride);
    }
    amounts.append({0, 0});
    padded_ = builder.pad(op.getInput(), amounts, builder.integer(op.getInputZeroPoint(), dtypeOf(op.getInput())));
  }

  /// Replaces the uses of the op, or of the last of the maps that it takes along.
  void replace() {
    const auto isRegular = [](const WindowAxis& axis) { return axis.dilation == 1 && axis.kernel % axis.stride == 0; };
    if (llvm::all_of(window_, isRegular) && shapeOf(op_).back() % (2 * lanes_) != 0)
      return op_.getResult().replaceAllUsesWith(interleave(allPhasesAtOnce()));

    // Each phase has the epilogue, and stores straight between the pixels of the others.
    const llvm::SmallVector<MapOp> epilogue = channelwiseUsers(op_.getResult());
    Shape single(window_.size(), 1);
    single.push_back(shapeOf(op_).back());
    llvm::SmallVector<mlir::Value> parts;
    for (int64_t index = 0; index < elementCount(strides_); ++index) {
      const Phases phases = phasesAt(index);
      const bool idle = llvm::any_of(phases, [](const Phase& phase) { return phase.tapCount == 0; });
      mlir::Value part = idle ? biasAlone() : convolve(phases, filterOf(phases), op_.getBias());
      for (MapOp map : epilogue) {
        const auto operands = llvm::map_to_vector(map.getInputs(), [&](mlir::Value input) {
          return isConstant(input) ? builder_.constant(constantOf(input)) : part;
        });
        part = builder_.map(map.getFn(), operands, elementTypeOf(map));
      }
      parts.push_back(builder_.reshape(part, gridWith(single)));
    }
    for (int64_t axis = std::ssize(window_) - 1; axis >= 0; --axis) {
      const llvm::SmallVector<mlir::Value> inner = std::exchange(parts, {});
      for (int64_t first = 0; first < std::ssize(inner); first += strides_[axis])
        parts.push_back(
            builder_.concat(llvm::ArrayRef(inner).slice(first, strides_[axis]), 1 + std::ssize(window_) + axis));
    }
    (epilogue.empty() ? op_.getOperation() : epilogue.back())
        ->getResult(0)
        .replaceAllUsesWith(interleave(parts.front()));
  }

private:
  using Phases = llvm::SmallVector<Phase, 3>;

  /// Phases that all read the same inputs are one convolution, whose channels fill vectors better.
  mlir::Value allPhasesAtOnce() {
    llvm::SmallVector<mlir::Value> filters;
    for (int64_t index = 0; index < elementCount(strides_); ++index) filters.push_back(filterOf(phasesAt(index)));
    const llvm::SmallVector<mlir::Value> biases(filters.size(), op_.getBias());
    const mlir::Value bias = op_.getBias() ? folded(builder_, builder_.concat(biases, 0)) : mlir::Value();
    return convolve(phasesAt(0), folded(builder_, builder_.concat(filters, 0)), bias);
  }

  Phases phasesAt(int64_t index) const {
    Phases phases;
    for (auto [axis, step] : llvm::zip(window_, denseStrides(strides_)))
      phases.emplace_back(axis, index / step % axis.stride);
    return phases;
  }

  mlir::Value filterOf(const Phases& phases) {
    mlir::Value filter = op_.getFilter();
    for (auto [axis, phase] : llvm::enumerate(phases))
      filter = builder_.sliceAxis(filter, static_cast<int64_t>(axis) + 1, phase.lastTap, -window_[axis].kernel - 1,
                                  -phase.tapStep);
    return filter;
  }

  mlir::Value convolve(const Phases& phases, mlir::Value filter, mlir::Value bias) {
    mlir::Value input = padded_;
    WindowOptions options;
    for (auto [axis, phase] : llvm::enumerate(phases)) {
      const int64_t first = origins_[axis] - phase.reach;
      const int64_t length = counts_[axis] + (phase.tapCount - 1) * phase.dilation;
      input = builder_.sliceAxis(input, static_cast<int64_t>(axis) + 1, first, first + length);
      options.dilations.push_back(phase.dilation);
    }
    return builder_.conv(input, filter, bias, options, 1, elementTypeOf(op_), op_.getInputZeroPoint());
  }

  /// [batch, counts..., trailing...]
  Shape gridWith(ShapeRef trailing) {
    Shape shape{shapeOf(op_).front()};
    shape.append(counts_);
    llvm::append_range(shape, trailing);
    return shape;
  }

  mlir::Value biasAlone() {
    const mlir::Value bias = op_.getBias() ? op_.getBias() : builder_.integer(0, dtypeOf(op_.getResult()));
    return builder_.broadcast(bias, gridWith(shapeOf(op_).back()));
  }

  /// Moves the phases from the channels to their places between the pixels, and crops.
  mlir::Value interleave(mlir::Value phases) {
    const int64_t axes = std::ssize(window_);
    const ShapeRef shape = shapeOf(op_);
    Shape inner = strides_;
    inner.push_back(shape.back());
    Shape order{0};
    Shape uncropped(shape);
    Shape begin(shape.size(), 0);
    Shape end(shape);
    for (int64_t axis = 0; axis < axes; ++axis) {
      order.append({1 + axis, 1 + axes + axis});
      uncropped[axis + 1] = counts_[axis] * strides_[axis];
      begin[axis + 1] = window_[axis].before % strides_[axis];
      end[axis + 1] += begin[axis + 1];
    }
    order.push_back(2 * axes + 1);
    const mlir::Value image =
        builder_.reshape(builder_.transpose(builder_.reshape(phases, gridWith(inner)), order), uncropped);
    return uncropped == shape ? image : builder_.slice(image, begin, end);
  }

  Builder& builder_;
  ConvTransposeOp op_;
  hub::Window window_;
  int64_t lanes_;
  /// For each axis: the number of positions j that reach the output, and where the first one's input lies in `padded_`.
  Shape counts_, origins_, strides_;
  mlir::Value padded_;
};

} // namespace

mlir::Value splitTransposedConvolution(Builder& builder, mlir::Operation* op, const Settings& settings) {
  if (auto conv = mlir::dyn_cast<ConvTransposeOp>(op))
    TransposedConvolution(builder, conv, settings.target.lanes()).replace();
  return {};
}

mlir::Value repeatChannels(Builder& builder, mlir::Operation* op, const Settings& settings) {
  auto conv = mlir::dyn_cast<ConvOp>(op);
  if (!conv || conv.getGroups() == 1 || shapeOf(conv.getFilter()).back() != 1) return {};
  const int64_t outputs = shapeOf(conv).back();
  const int64_t multiplier = outputs / conv.getGroups();
  // A group that fills a vector by itself runs well as a contraction.
  if (multiplier == 1 || multiplier >= settings.target.lanes()) return {};
  Shape shape(shapeOf(conv.getInput()));
  shape.push_back(1);
  const mlir::Value column = builder.reshape(conv.getInput(), shape);
  shape.back() = multiplier;
  const mlir::Value repeated = builder.broadcast(column, shape);
  shape.pop_back();
  shape.back() = outputs;
  return builder.conv(builder.reshape(repeated, shape), conv.getFilter(), conv.getBias(), windowOptionsOf(conv),
                      outputs, elementTypeOf(conv), conv.getInputZeroPoint());
}

} // namespace tensmith::plan
