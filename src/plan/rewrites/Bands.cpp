// Runs a chain of layers one image of the batch at a time, and a band of rows at a time, where the tensors between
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

struct Rows {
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

/// Whether some rows of the result need only about those rows of the operands.
bool isRowLocal(mlir::Operation* op, const Settings& settings) {
  if (op->getNumResults() != 1 || !isImage(op->getResult(0)) || shapeOf(op->getResult(0))[2] < kLeastWidth)
    return false;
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
  const bool winograd = filter[1] == 3 && filter[2] == 3 && axis.stride == 1 && filter[3] >= settings.target.lanes();
  return !winograd && isConstant(conv.getFilter());
}

/// Ops of which only the last one's result is used outside.
class Chain {
public:
  /// Grows back from `last` over the images that are large, or that never reach memory.
  Chain(mlir::Operation* last, const Settings& settings)
      : last_(last), cache_(settings.target.level2Bytes),
        widened_(isInteger(dtypeOf(last->getResult(0))) || isInteger(dtypeOf(last->getOperand(0)))) {
    const auto isLater = [](mlir::Operation* a, mlir::Operation* b) { return b->isBeforeInBlock(a); };
    std::set<mlir::Operation*, decltype(isLater)> candidates{last};
    while (!candidates.empty()) {
      mlir::Operation* op = candidates.extract(candidates.begin()).value();
      if (op != last && !mayJoin(op, settings)) continue;
      ops_.insert(op);
      weightBytes_ += weightBytesOf(op);
      for (const mlir::Value operand : op->getOperands())
        if (mlir::Operation* source = operand.getDefiningOp();
            source != nullptr && source->getBlock() == op->getBlock())
          candidates.insert(source);
    }
    // The maps at the front are the epilogue of whatever comes before, up to where they widen its result.
    for (mlir::Operation* op : llvm::to_vector(llvm::reverse(ops_))) {
      const auto isInside = [&](mlir::Value value) { return ops_.contains(value.getDefiningOp()); };
      if (mlir::isa<MapOp>(op) && castGrowth(op) <= 0 && llvm::none_of(op->getOperands(), isInside)) ops_.remove(op);
    }
  }

  const llvm::SetVector<mlir::Operation*>& ops() const { return ops_; }

  /// The height of the result's bands, or 0 if bands would not pay. A batch is first split into whole images.
  int64_t bandHeight(int64_t threads) const {
    const int64_t height = heightOf(last_->getResult(0));
    const bool large = llvm::any_of(ops_, [&](mlir::Operation* op) {
      return slidingWindow(op) && ops_.contains(op->getOperand(0).getDefiningOp());
    });
    if (!large) return 0;
    if (batched()) return height;
    int64_t rows = 1;
    while (rows < height && workingSet(rows + 1) <= cache_ * (widened_ ? 1 : kWorkingSet)) ++rows;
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
    if (!isRowLocal(op, settings) || (!batched() && weightBytes_ + weightBytesOf(op) > cache_ / 2)) return false;
    const mlir::Value image = op->getResult(0);
    if (shapeOf(image).front() != shapeOf(last_->getResult(0)).front() ||
        !llvm::all_of(op->getUsers(), [&](mlir::Operation* user) { return ops_.contains(user); }))
      return false;
    const bool fused = llvm::all_of(op->getUsers(), [&](mlir::Operation* user) {
      return mlir::isa<MapOp, LookupOp>(user) && shapeOf(user->getResult(0)) == shapeOf(image);
    });
    // Threads split each band anew, which moves rows between their caches, so for them bands pay later.
    return fused || (heightOf(image) > 1 && bytesOf(image) > cache_ * (widened_ ? 1 : kLargeTensor) *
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
  /// Whether the layers are quantised ones, whose tensors have been widened.
  bool widened_;
  int64_t weightBytes_ = 0;
  /// From the last one back.
  llvm::SetVector<mlir::Operation*> ops_;
};

/// Builds the bands of one image of the batch, on demand.
class BandBuilder {
public:
  BandBuilder(Builder& builder, const Chain& chain, int64_t image) : builder_(builder), chain_(chain), image_(image) {}

  mlir::Value rowsOf(mlir::Value value, Rows rows) {
    if (!chain_.ops().contains(value.getDefiningOp())) return outsideRows(value, rows);
    const int64_t done = made_[value].empty() ? 0 : made_[value].back().rows.end;
    if (done < rows.end) {
      const mlir::Value fresh = compute(value.getDefiningOp(), {done, rows.end});
      made_[value].push_back({{done, rows.end}, fresh});
    }
    llvm::SmallVector<mlir::Value> pieces;
    for (const Band& band : llvm::reverse(made_[value])) {
      if (band.rows.end <= rows.begin) break;
      if (band.rows.begin >= rows.end) continue;
      const Rows part{std::max(rows.begin, band.rows.begin), std::min(rows.end, band.rows.end)};
      pieces.insert(pieces.begin(),
                    slice(band.value, kRowAxis, {part.begin - band.rows.begin, part.end - band.rows.begin}));
    }
    return pieces.size() == 1 ? pieces.front() : builder_.concat(pieces, kRowAxis);
  }

private:
  struct Band {
    Rows rows;
    mlir::Value value;
  };

  mlir::Value slice(mlir::Value value, int64_t axis, Rows range) {
    return range.end - range.begin == shapeOf(value)[axis] ? value
                                                           : builder_.sliceAxis(value, axis, range.begin, range.end);
  }

  /// Axes of size 1 broadcast.
  mlir::Value outsideRows(mlir::Value value, Rows rows) {
    if (!isImage(value)) return value;
    if (shapeOf(value).front() > 1) value = slice(value, 0, {image_, image_ + 1});
    return heightOf(value) > 1 ? slice(value, kRowAxis, rows) : value;
  }

  mlir::Value compute(mlir::Operation* op, Rows rows) {
    llvm::SmallVector<mlir::Value, 3> operands(op->getOperands());
    Shape pads;
    if (const std::optional<hub::Window> window = slidingWindow(op)) {
      const WindowAxis& axis = window->front();
      const Rows read{rows.begin * axis.stride - axis.before, (rows.end - 1) * axis.stride + axis.span() - axis.before};
      operands[0] = rowsOf(operands[0], {std::max<int64_t>(read.begin, 0), std::min(read.end, axis.input)});
      pads = {std::max<int64_t>(-read.begin, 0), std::max<int64_t>(read.end - axis.input, 0), window->back().before,
              window->back().after};
    } else {
      for (mlir::Value& operand : operands) operand = rowsOf(operand, rows);
    }
    mlir::Operation* copy = builder_.ir.clone(*op);
    copy->setOperands(operands);
    llvm::TypeSwitch<mlir::Operation*>(copy).Case<ConvOp, PoolOp>([&](auto windowed) {
      windowed.setPadding(Padding::Explicit);
      windowed.setPads(pads);
    });
    mlir::Value result = copy->getResult(0);
    Shape shape(shapeOf(result));
    shape[0] = 1;
    shape[kRowAxis] = rows.end - rows.begin;
    result.setType(mlir::RankedTensorType::get(shape, elementTypeOf(result)));
    return result;
  }

  Builder& builder_;
  const Chain& chain_;
  int64_t image_;
  llvm::DenseMap<mlir::Value, std::vector<Band>> made_;
};

void splitChain(const Chain& chain, int64_t bandHeight) {
  mlir::Operation* last = chain.ops().front();
  mlir::Value result = last->getResult(0);
  Builder builder(last);
  llvm::SmallVector<mlir::Value> images;
  for (int64_t image = 0; image < shapeOf(result).front(); ++image) {
    BandBuilder bands(builder, chain, image);
    llvm::SmallVector<mlir::Value> pieces;
    for (int64_t top = 0; top < heightOf(result); top += bandHeight)
      pieces.push_back(bands.rowsOf(result, {top, std::min(top + bandHeight, heightOf(result))}));
    images.push_back(pieces.size() == 1 ? pieces.front() : builder.concat(pieces, kRowAxis));
  }
  result.replaceAllUsesWith(images.size() == 1 ? images.front() : builder.concat(images, 0));
}

} // namespace

void splitIntoBands(mlir::Block& block, bool batches, const Settings& settings) {
  if (!settings.allows(Optimization::Bands)) return;
  std::vector<std::pair<Chain, int64_t>> chains;
  llvm::DenseSet<mlir::Operation*> seen;
  for (mlir::Operation& op : llvm::reverse(block)) {
    if (seen.contains(&op) || op.use_empty() || !isRowLocal(&op, settings)) continue;
    if ((shapeOf(op.getResult(0)).front() > 1) != batches) continue;
    Chain chain(&op, settings);
    const int64_t height = chain.bandHeight(settings.threads);
    if (height == 0) continue;
    seen.insert(chain.ops().begin(), chain.ops().end());
    chains.emplace_back(std::move(chain), height);
  }
  for (const auto& [chain, height] : chains) splitChain(chain, height);
}

} // namespace tensmith::plan
