// Plans a contraction: its kind of product, its loops, and the layout of its weights.
#include "plan/Families.h"
#include "plan/Packing.h"
#include "plan/Tiling.h"
#include "reference/Evaluator.h"
#include "support/Error.h"

namespace tensmith::plan {
namespace {

/// From this many rows on, work on the weights beforehand pays: packing them during the run, or widening them.
constexpr int64_t kManyRows = 16;

bool fitsHalves(const Tensor& weights) {
  return weights.type() == DType::F32 &&
         reference::convert(reference::convert(weights, DType::F16), DType::F32).identicalTo(weights);
}

class ContractionPlanner {
public:
  ContractionPlanner(Schedule& schedule, Draft draft, Factors factors)
      : schedule_(schedule), draft_(std::move(draft)), factors_(std::move(factors)),
        constant_(schedule.isConstant(factors_.weights)) {}

  void run() {
    kernel_.sum = factors_.sum;
    arrangeSum();
    chooseProduct();
    addInput();
    if (factors_.inputZeroPoint != 0) foldZeroPoint();
    if (factors_.bias) kernel_.bias = draft_.add(*factors_.bias);
    arrangeRows();
    if (constant_) earlier_ = schedule_.earlierLayout(weights_, kernel_.pack);
    halves_ = constant_ && schedule_.target().compact && fitsHalves(schedule_.contentOf(weights_));
    const View source = weights_;
    const double cycles = chooseTiles();
    if (constant_)
      schedule_.noteLayout(source, kernel_.pack, {kernel_.alongDepth ? 0 : kernel_.columns.size, packedType()});
    addWeights();
    const int64_t tiles = elementCount(rowAxes().drop_back(kernel_.lineAxes)) * kernel_.rows.total();
    const int64_t length = kernel_.steps() * kernel_.pack;
    // Neighbouring windows overlap, so a row of a convolution adds only about one run of input.
    const int64_t rowBytes = (kernel_.taps.empty() ? length : kernel_.depth.count) * sizeOf(factors_.input.type);
    const int64_t columnBytes = length * sizeOf(draft_.kernel.operands[kernel_.weights].type);
    chooseBlocks(kernel_, tiles, rowBytes, columnBytes, schedule_.target());
    kernel_.prefetch &= constant_ && !kernel_.alongDepth && schedule_.settings.allows(Optimization::Prefetch);

    if (kernel_.product != DotProduct::None && kernel_.depth.count % kernel_.pack != 0)
      kernel_.overreads = schedule_.allowOverread(factors_.input);
    const int64_t batches = elementCount(domain().take_front(kernel_.batchAxes));
    if (schedule_.sharesKernels()) shareRows(tiles, batches, rowBytes, columnBytes);
    draft_.kernel.items = batches * divideUp(tiles, kernel_.blockTiles) * kernel_.columns.total();
    draft_.kernel.family = kernel_;
    schedule_.append(std::move(draft_), batches * static_cast<int64_t>(cycles));
  }

private:
  ShapeRef domain() const { return draft_.kernel.domain; }
  ShapeRef rowAxes() const { return domain().drop_front(kernel_.batchAxes).drop_back(); }
  int64_t columnCount() const { return domain().back(); }
  int64_t lanes() const { return sumLanes(schedule_.target(), kernel_.sum); }

  /// Joins the summed axes into the longest runs of input. The weights become [batch axes..., column, run, depth].
  void arrangeSum() {
    const View& input = factors_.input;
    llvm::SmallVector<Tap, 4> loops;
    for (int64_t axis = draft_.rank() - 1; axis < input.rank(); ++axis) {
      const Tap tap{input.shape[axis], input.strides[axis]};
      if (tap.count == 1) continue;
      if (loops.empty() || loops.back().stride != tap.count * tap.stride)
        loops.push_back(tap);
      else
        loops.back() = {loops.back().count * tap.count, tap.stride};
    }
    if (!loops.empty() && (loops.back().stride == 1 || isFloat(kernel_.sum))) kernel_.depth = loops.pop_back_val();
    kernel_.taps.assign(loops.begin(), loops.end());

    // Trailing batch axes along which neither the weights nor the bias change are rows.
    View weights = factors_.weights;
    for (int64_t axis = 0; axis < factors_.batchAxes; ++axis)
      if (weights.strides[axis] == 0 && (!factors_.bias || factors_.bias->strides[axis] == 0)) weights.shape[axis] = 1;
    kernel_.batchAxes = factors_.batchAxes;
    while (kernel_.batchAxes > 0 && weights.shape[kernel_.batchAxes - 1] == 1)
      weights = weights.withoutAxis(--kernel_.batchAxes);
    Shape shape(ShapeRef(weights.shape).take_front(kernel_.batchAxes + 1));
    shape.append({kernel_.steps() / kernel_.depth.count, kernel_.depth.count});
    if (!weights.reshaped(shape)) weights = scheduleDenseCopy(schedule_, weights);
    weights_ = *weights.reshaped(shape);
  }

  void chooseProduct() {
    const Target& target = schedule_.target();
    if (kernel_.sum != DType::I32) return;
    if (sizeOf(factors_.input.type) == 1) {
      if (target.dotProduct < DotProduct::UnsignedQuads) return;
      kernel_.product = target.dotProduct;
      // The 2x2 blocks are half empty for a single row.
      if (target.dotProduct == DotProduct::SignedOctets && elementCount(rowAxes()) == 1)
        kernel_.product = DotProduct::SignedQuads;
      kernel_.pack = kernel_.product == DotProduct::SignedOctets ? 8 : 4;
    } else if (target.hasWordPairs() && factors_.input.type == DType::I16 &&
               (sizeOf(weights_.type) == 1 || weights_.type == DType::I16) &&
               (constant_ || kernel_.depth.count % 2 == 0)) {
      kernel_.product = DotProduct::WordPairs;
      kernel_.pack = 2;
    }
  }

  void addInput() {
    const View& input = factors_.input;
    Shape strides(ShapeRef(input.strides).take_front(draft_.rank() - 1));
    strides.push_back(0);
    kernel_.input = draft_.add(input.address, input.type, strides);
  }

  /// The sum of (x - z) w is that of x w, less z times that of w.
  void foldZeroPoint() {
    const Shape shape(ShapeRef(weights_.shape).drop_back(2));
    const Tensor weights = schedule_.contentOf(weights_);
    const int64_t length = weights.count() / elementCount(shape);
    const Tensor bias(DType::I32, shape);
    for (auto [column, value] : llvm::enumerate(bias.values<int32_t>())) {
      const llvm::ArrayRef<int8_t> row = weights.values<int8_t>().slice(column * length, length);
      value = static_cast<int32_t>(-factors_.inputZeroPoint * std::accumulate(row.begin(), row.end(), int64_t{0}));
    }
    if (factors_.bias) {
      const Tensor given = schedule_.contentOf(*factors_.bias);
      for (auto [column, value] : llvm::enumerate(bias.values<int32_t>()))
        value = static_cast<int32_t>(value + given.integerAt(static_cast<int64_t>(column) % given.count()));
    }
    View view = schedule_.constant(bias);
    while (view.rank() < draft_.rank()) view = view.withAxis(kernel_.batchAxes);
    factors_.bias = view;
  }

  void arrangeRows() {
    if (draft_.collapse(kernel_.batchAxes, draft_.rank() - 1) == 0) draft_.insertAxis(kernel_.batchAxes);
  }

  /// The two forms sum in different orders. Bands vary with the number of threads and results must not, so a band or
  /// many rows always count the same.
  bool prefersDots() const {
    const int64_t actual = elementCount(rowAxes());
    const int64_t rows = actual < kManyRows && !factors_.banded ? actual : 6 * kManyRows;
    Contraction trial = kernel_;
    const double packing = constant_ ? 0 : static_cast<double>(columnCount() * kernel_.steps()) / 3;
    const double cycles = chooseTile(trial, rows, columnCount(), schedule_.target()) + packing;
    return chooseDotTile(trial, rows, columnCount(), schedule_.target()) < (constant_ ? 0.8 : 1) * cycles;
  }

  double chooseTiles() {
    const Target& target = schedule_.target();
    const bool contiguous = weights_.strides.back() == 1 && (kernel_.taps.empty() || weights_.isDense());
    const bool possible = isFloat(kernel_.sum) && !halves_ && kernel_.depth.stride == 1 && (contiguous || constant_);
    if (!possible || !(earlier_ ? earlier_->width == 0 : prefersDots())) {
      const WeightStore* store = schedule_.settings.store;
      const int64_t least = earlier_ ? earlier_->width : 0;
      return chooseTile(kernel_, rowAxes(), columnCount(), target, least,
                        least > 0                       ? least
                        : store != nullptr && constant_ ? store->widestPanel
                                                        : INT64_MAX);
    }
    if (!contiguous) weights_ = scheduleDenseCopy(schedule_, weights_);
    return chooseDotTile(kernel_, rowAxes(), columnCount(), target);
  }

  /// Threads take runs of items. If each has rows of its own, they stay in its cache from layer to layer, whereas with
  /// columns of its own it reads only a part of the weights. Another core's data costs more than constants do.
  void shareRows(int64_t tiles, int64_t batches, int64_t rowBytes, int64_t columnBytes) {
    const int64_t threads = schedule_.settings.threads;
    const int64_t moving = elementCount(rowAxes()) * (rowBytes + columnCount() * sizeOf(kernel_.sum));
    if (!constant_ || tiles < 2 * threads || 2 * moving < columnCount() * columnBytes) return;
    const int64_t blocks = batches > 1 ? threads : roundUp(divideUp(tiles, kernel_.blockTiles), threads);
    kernel_.blockTiles = divideUp(tiles, blocks);
    kernel_.blocksFirst = batches > 1;
  }

  /// The type in which packed weights lie in memory. With few rows, fetching them costs more than widening them.
  DType packedType() const {
    if (earlier_) return earlier_->type;
    if (halves_) return DType::F16;
    if (sizeOf(factors_.input.type) == 1 || isFloat(kernel_.sum)) return weights_.type;
    const bool narrow =
        sizeOf(weights_.type) == 1 && (elementCount(rowAxes()) < kManyRows || schedule_.target().compact);
    return kernel_.product == DotProduct::WordPairs && !narrow ? DType::I16 : weights_.type;
  }

  void addWeights() {
    const int64_t columnAxis = kernel_.batchAxes;
    const bool inRows = weights_.strides[columnAxis] == 1 && kernel_.taps.empty() && weights_.strides.back() != 0;
    View weights = weights_;
    if (!constant_ && !kernel_.alongDepth && kernel_.pack == 1 && inRows && elementCount(rowAxes()) < kManyRows)
      kernel_.weightStep = weights_.strides.back();
    else if (!kernel_.alongDepth)
      weights = constant_ ? packNow() : packInTheRun();

    Shape strides(draft_.rank(), 0);
    for (int64_t axis = 0; axis < columnAxis; ++axis)
      strides[axis] = weights.shape[axis] > 1 ? weights.strides[axis] : 0;
    strides.back() = weights.strides[columnAxis];
    kernel_.weights = draft_.add(weights.address, weights.type, strides);
  }

  /// [batch axes..., padded column, position]: only the first column of a panel starts where this says.
  Shape packedShape() const {
    Shape shape(ShapeRef(weights_.shape).take_front(kernel_.batchAxes));
    shape.append({roundUp(columnCount(), lanes()), kernel_.steps() * kernel_.pack});
    return shape;
  }

  View packNow() {
    const std::string recipe = format("panels {} {} {}", kernel_.columns.size, kernel_.pack, nameOf(packedType()));
    return schedule_.derived(weights_, recipe, [&] {
      const ShapeRef shape = weights_.shape;
      const Tensor content = reference::convert(schedule_.contentOf(weights_), packedType());
      Shape flat{elementCount(shape.drop_back(3))};
      llvm::append_range(flat, shape.take_back(3));
      return packPanels(content.reshaped(flat), kernel_.columns, lanes(), kernel_.pack).reshaped(packedShape());
    });
  }

  View packInTheRun() {
    View packed = schedule_.scratch(packedType(), packedShape());
    const int64_t axis = kernel_.batchAxes;
    const int64_t pack = kernel_.pack;
    const auto copyPanels = [&](int64_t first, int64_t count, int64_t width) {
      if (count == 0) return;
      // Both are [batch axes..., panel, column, run, step, position in the step].
      const View from = weights_.sliced(axis, first, count * width).split(axis + 2, pack).split(axis, width);
      View to = packed.sliced(axis, first, count, width).withoutAxis(axis + 1);
      const int64_t step = roundUp(width, lanes()) * pack;
      to.shape = from.shape;
      to.strides.append({pack, from.shape[axis + 3] * step, step, 1});
      scheduleCopy(schedule_, from, to);
    };
    const Pieces& columns = kernel_.columns;
    copyPanels(0, columns.count, columns.size);
    copyPanels(columns.count * columns.size, columns.tailCount, columns.tailSize);
    return packed;
  }

  Schedule& schedule_;
  Draft draft_;
  Factors factors_;
  bool constant_;
  Contraction kernel_;
  View weights_;
  /// How another plan of the same object has packed these weights.
  std::optional<Layout> earlier_;
  /// Whether float weights lie in memory as the 16 bits that they came from.
  bool halves_ = false;
};

} // namespace

void scheduleContraction(Schedule& schedule, Draft draft, Factors factors) {
  ContractionPlanner(schedule, std::move(draft), std::move(factors)).run();
}

} // namespace tensmith::plan
