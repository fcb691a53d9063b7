// Runs a chain of layers a few images of the batch at a time, and a band of rows at a time, where the tensors between
// them are large. Nothing is computed twice: the rows that a window shares with the band before are copied from it.
#include "dialects/hub/Constants.h"
#include "dialects/hub/Types.h"
#include "plan/rewrites/Rewrites.h"

namespace tensmith::plan {
namespace {

using namespace hub;

constexpr int64_t kRowAxis = 1;
/// Narrower images make bands whose tiles are mostly tails.
constexpr int64_t kLeastWidth = 16;

/// In multiples of the second-level cache. Bands that fit that cache measure no faster, since copying their shared rows
/// costs what they save; the gain is in staying out of main memory, and in a smaller arena.
constexpr int64_t kLargeTensor = 4, kWorkingSet = 3;

/// Each band is steps of its own to compile.
constexpr int64_t kMostBands = 64;

struct Range {
  int64_t begin, end;
};

bool isImage(mlir::Value value) { return rankOf(value) == 4; }
int64_t heightOf(mlir::Value image) { return shapeOf(image)[kRowAxis]; }
int64_t rowBytes(mlir::Value image) { return elementCount(shapeOf(image).drop_front(2)) * sizeOf(dtypeOf(image)); }
int64_t bytesOf(mlir::Value value) { return elementCount(shapeOf(value)) * sizeOf(dtypeOf(value)); }

std::optional<hub::Window> slidingWindow(mlir::Operation* op) {
  if (auto conv = mlir::dyn_cast<ConvOp>(op)) return windowOf(conv);
  if (auto pool = mlir::dyn_cast<PoolOp>(op)) return windowOf(pool);
  return std::nullopt;
}

/// Whether some images of a batch, or some rows of a single one, need only about those of the operands.
bool isLocal(mlir::Operation* op, const Settings& settings) {
  if (op->getNumResults() != 1 || !isImage(op->getResult(0))) return false;
  const bool batched = shapeOf(op->getResult(0)).front() > 1;
  if (!batched && shapeOf(op->getResult(0))[2] < kLeastWidth) return false;
  if (mlir::isa<MapOp>(op)) return llvm::all_of(op->getOperands(), [](mlir::Value v) { return rankOf(v) != 3; });
  if (auto lookup = mlir::dyn_cast<LookupOp>(op)) return isConstant(lookup.getTable());
  const std::optional<hub::Window> window = slidingWindow(op);
  if (!window) return false;
  const WindowAxis& axis = window->front();
  if (std::max(axis.before, axis.after) >= axis.span() || axis.dilation > 1) return false;
  auto conv = mlir::dyn_cast<ConvOp>(op);
  if (!conv) return true;
  // Winograd's algorithm has bands of its own.
  const ShapeRef filter = shapeOf(conv.getFilter());
  const bool winograd = filter[1] == 3 && filter[2] == 3 && axis.stride == 1 && filter[3] >= settings.target.lanes() &&
                        !batched && !settings.target.keepsBytes();
  return !winograd && isConstant(conv.getFilter());
}

/// Ops of which only the last one's result is used outside.
class Chain {
public:
  /// Grows back from `last` over the images that are large, or that never reach memory.
  Chain(mlir::Operation* last, const Settings& settings)
      : last_(last), cache_(settings.bandBytes.value_or(settings.target.level2Bytes)),
        tight_(settings.bandBytes || isInteger(dtypeOf(last->getResult(0))) ||
               isInteger(dtypeOf(last->getOperand(0)))) {
    const auto isLater = [](mlir::Operation* a, mlir::Operation* b) { return b->isBeforeInBlock(a); };
    std::set<mlir::Operation*, decltype(isLater)> candidates{last};
    while (!candidates.empty()) {
      mlir::Operation* op = candidates.extract(candidates.begin()).value();
      if (op != last && !mayJoin(op, settings)) continue;
      ops_.insert(op);
      if (!settings.bandBytes) weightBytes_ += weightBytesOf(op);
      for (const mlir::Value operand : op->getOperands())
        if (mlir::Operation* source = operand.getDefiningOp();
            source != nullptr && source->getBlock() == op->getBlock())
          candidates.insert(source);
    }
    reached_.assign(ops_.begin(), ops_.end());
    // The maps at the front are the epilogue of whatever comes before, up to where they widen its result.
    llvm::DenseSet<mlir::Operation*> kept;
    for (mlir::Operation* op : llvm::reverse(reached_)) {
      const auto isKept = [&](mlir::Value value) { return kept.contains(value.getDefiningOp()); };
      if (!mlir::isa<MapOp>(op) || castGrowth(op) > 0 || llvm::any_of(op->getOperands(), isKept)) kept.insert(op);
    }
    ops_.remove_if([&](mlir::Operation* op) { return !kept.contains(op); });
  }

  /// The ops, and those that were left to the layer before.
  llvm::ArrayRef<mlir::Operation*> reached() const { return reached_; }
  const llvm::SetVector<mlir::Operation*>& ops() const { return ops_; }

  /// The images of the result in a band if it is a batch, or else the rows; 0 if bands would not pay.
  int64_t bandSize(int64_t threads) const {
    const int64_t height = heightOf(last_->getResult(0));
    const bool large = llvm::any_of(ops_, [&](mlir::Operation* op) {
      return slidingWindow(op) && ops_.contains(op->getOperand(0).getDefiningOp());
    });
    if (!large) return 0;
    if (const int64_t batch = shapeOf(last_->getResult(0)).front(); batch > 1) {
      const int64_t images = std::max(cache_ * kWorkingSet / workingSet(height), divideUp(batch, kMostBands));
      return images < batch ? images : 0;
    }
    int64_t rows = divideUp(height, kMostBands);
    while (rows < height && workingSet(rows + 1) <= cache_ * (tight_ ? 1 : kWorkingSet)) ++rows;
    rows *= threads;
    if (rows >= height) return 0;
    // Bands of one height share their kernels.
    for (int64_t divisor = rows; 3 * divisor >= 2 * rows; divisor -= threads)
      if (height % divisor == 0) return divisor;
    return rows;
  }

private:
  bool batched() const { return shapeOf(last_->getResult(0)).front() > 1; }
  static int64_t weightBytesOf(mlir::Operation* op) { return mlir::isa<ConvOp>(op) ? bytesOf(op->getOperand(1)) : 0; }

  bool mayJoin(mlir::Operation* op, const Settings& settings) const {
    if (!isLocal(op, settings)) return false;
    // Each band reads all the weights again.
    const mlir::Value image = op->getResult(0);
    if (!settings.bandBytes &&
        (batched() ? 4 * weightBytesOf(op) > bytesOf(image) : weightBytes_ + weightBytesOf(op) > cache_ / 2))
      return false;
    if (shapeOf(image).front() != shapeOf(last_->getResult(0)).front() ||
        !llvm::all_of(op->getUsers(), [&](mlir::Operation* user) { return ops_.contains(user); }))
      return false;
    const bool fused = llvm::all_of(op->getUsers(), [&](mlir::Operation* user) {
      return mlir::isa<MapOp, LookupOp>(user) && shapeOf(user->getResult(0)) == shapeOf(image);
    });
    // Threads split each band anew, which moves rows between their caches, so for them bands pay later.
    return fused || (heightOf(image) > 1 && bytesOf(image) > cache_ * (tight_ ? 1 : kLargeTensor) *
                                                                 (batched() ? 1 : settings.threads * settings.threads));
  }

  /// The bytes that are touched while `rows` of the result are made. The bands that windows read lie in memory, and
  /// the largest of them twice, while its shared rows are copied.
  int64_t workingSet(int64_t rows) const {
    llvm::DenseMap<mlir::Operation*, int64_t> fresh{{last_, rows}};
    int64_t total = weightBytes_ + rows * rowBytes(last_->getResult(0));
    int64_t largest = 0;
    for (mlir::Operation* op : ops_) {
      int64_t needed = fresh[op];
      if (const std::optional<hub::Window> window = slidingWindow(op)) {
        const WindowAxis& axis = window->front();
        const int64_t bytes = ((needed - 1) * axis.stride + axis.span()) * rowBytes(op->getOperand(0));
        total += bytes;
        if (axis.span() > axis.stride) largest = std::max(largest, bytes);
        needed *= axis.stride;
      }
      for (const mlir::Value operand : op->getOperands())
        fresh[operand.getDefiningOp()] = std::max(fresh[operand.getDefiningOp()], needed);
    }
    return total + largest;
  }

  mlir::Operation* last_;
  int64_t cache_;
  /// Whether memory counts for more: by request, or since the layers are quantised ones whose tensors have been
  /// widened.
  bool tight_;
  int64_t weightBytes_ = 0;
  /// From the last one back.
  llvm::SetVector<mlir::Operation*> ops_;
  std::vector<mlir::Operation*> reached_;
};

/// Builds the bands of some images of the batch, on demand.
class BandBuilder {
public:
  BandBuilder(Builder& builder, const Chain& chain, Range images) : builder_(builder), chain_(chain), images_(images) {}

  /// A chain may be of any length, so the requests that wait for their operands are a list.
  mlir::Value rowsOf(mlir::Value wanted, Range wantedRows) {
    for (std::vector<Request> waiting{{wanted, wantedRows}};;) {
      const auto& [value, rows, operands] = waiting.back();
      mlir::Operation* op = value.getDefiningOp();
      const bool inside = chain_.ops().contains(op);
      if (const Range fresh{rowsDone(value), rows.end}; inside && fresh.begin < fresh.end) {
        if (operands.size() < (slidingWindow(op) ? 1 : op->getNumOperands())) {
          waiting.push_back({op->getOperand(operands.size()), rowsRead(op, fresh)});
          continue;
        }
        const mlir::Value band = compute(op, fresh, operands);
        made_[value].push_back({fresh, band});
      }
      const mlir::Value result = inside ? joinBands(value, rows) : outsideRows(value, rows);
      waiting.pop_back();
      if (waiting.empty()) return result;
      waiting.back().operands.push_back(result);
    }
  }

private:
  struct Band {
    Range rows;
    mlir::Value value;
  };

  struct Request {
    mlir::Value value;
    Range rows;
    /// The bands of its op's operands, as far as they are made.
    llvm::SmallVector<mlir::Value, 3> operands;
  };

  int64_t rowsDone(mlir::Value value) { return made_[value].empty() ? 0 : made_[value].back().rows.end; }

  /// What a window covers for these rows of its result, with its padding.
  static Range rowsCovered(const WindowAxis& axis, Range rows) {
    return {rows.begin * axis.stride - axis.before, (rows.end - 1) * axis.stride + axis.span() - axis.before};
  }

  static Range rowsRead(mlir::Operation* op, Range rows) {
    const std::optional<hub::Window> window = slidingWindow(op);
    if (!window) return rows;
    const Range covered = rowsCovered(window->front(), rows);
    return {std::max<int64_t>(covered.begin, 0), std::min(covered.end, window->front().input)};
  }

  mlir::Value joinBands(mlir::Value value, Range rows) {
    llvm::SmallVector<mlir::Value> pieces;
    for (const Band& band : llvm::reverse(made_[value])) {
      if (band.rows.end <= rows.begin) break;
      if (band.rows.begin >= rows.end) continue;
      const Range part{std::max(rows.begin, band.rows.begin), std::min(rows.end, band.rows.end)};
      pieces.insert(pieces.begin(),
                    slice(band.value, kRowAxis, {part.begin - band.rows.begin, part.end - band.rows.begin}));
    }
    return pieces.size() == 1 ? pieces.front() : builder_.concat(pieces, kRowAxis);
  }

  mlir::Value slice(mlir::Value value, int64_t axis, Range range) {
    return range.end - range.begin == shapeOf(value)[axis] ? value
                                                           : builder_.sliceAxis(value, axis, range.begin, range.end);
  }

  /// Axes of size 1 broadcast.
  mlir::Value outsideRows(mlir::Value value, Range rows) {
    if (!isImage(value)) return value;
    if (shapeOf(value).front() > 1) value = slice(value, 0, images_);
    return heightOf(value) > 1 ? slice(value, kRowAxis, rows) : value;
  }

  mlir::Value compute(mlir::Operation* op, Range rows, mlir::ValueRange operands) {
    Shape pads;
    if (const std::optional<hub::Window> window = slidingWindow(op)) {
      const Range covered = rowsCovered(window->front(), rows), read = rowsRead(op, rows);
      pads = {read.begin - covered.begin, covered.end - read.end, window->back().before, window->back().after};
    }
    mlir::Operation* copy = builder_.ir.clone(*op);
    copy->setOperands(0, operands.size(), operands);
    llvm::TypeSwitch<mlir::Operation*>(copy).Case<ConvOp, PoolOp>([&](auto windowed) {
      windowed.setPadding(Padding::Explicit);
      windowed.setPads(pads);
    });
    mlir::Value result = copy->getResult(0);
    Shape shape(shapeOf(result));
    shape[0] = images_.end - images_.begin;
    shape[kRowAxis] = rows.end - rows.begin;
    result.setType(mlir::RankedTensorType::get(shape, elementTypeOf(result)));
    return result;
  }

  Builder& builder_;
  const Chain& chain_;
  Range images_;
  llvm::DenseMap<mlir::Value, std::vector<Band>> made_;
};

void splitChain(const Chain& chain, int64_t bandSize) {
  mlir::Operation* last = chain.ops().front();
  mlir::Value result = last->getResult(0);
  Builder builder(last);
  const int64_t axis = shapeOf(result).front() > 1 ? 0 : kRowAxis;
  BandBuilder single(builder, chain, {0, 1});
  llvm::SmallVector<mlir::Value> pieces;
  for (int64_t first = 0; first < shapeOf(result)[axis]; first += bandSize) {
    const Range range{first, std::min(first + bandSize, shapeOf(result)[axis])};
    pieces.push_back(axis == kRowAxis ? single.rowsOf(result, range)
                                      : BandBuilder(builder, chain, range).rowsOf(result, {0, heightOf(result)}));
  }
  result.replaceAllUsesWith(builder.concat(pieces, axis));
}

} // namespace

void splitIntoBands(mlir::Block& block, bool batches, const Settings& settings) {
  if (!settings.allows(Optimization::Bands)) return;
  std::vector<std::pair<Chain, int64_t>> chains;
  llvm::DenseSet<mlir::Operation*> seen;
  for (mlir::Operation& op : llvm::reverse(block)) {
    if (seen.contains(&op) || op.use_empty() || !isLocal(&op, settings)) continue;
    if ((shapeOf(op.getResult(0)).front() > 1) != batches) continue;
    Chain chain(&op, settings);
    seen.insert(chain.reached().begin(), chain.reached().end());
    if (const int64_t size = chain.bandSize(settings.threads)) chains.emplace_back(std::move(chain), size);
  }
  for (const auto& [chain, size] : chains) splitChain(chain, size);
}

} // namespace tensmith::plan
