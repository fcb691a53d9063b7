// Convolutions and matrix products: a tile of sums stays in registers while inputs and weights stream past it.
#include "emit/Arithmetic.h"
#include "emit/Functions.h"
#include "emit/Halves.h"
#include "emit/Integers.h"
#include "emit/Loops.h"

namespace tensmith::emit {
namespace {

constexpr int64_t kCacheLine = 64;
/// Short runs are unrolled whole, and long ones to about this many vector multiply-adds an iteration.
constexpr int64_t kMostUnrolledProducts = 144;
constexpr int64_t kProductsPerIteration = 40;

bool isLong(const plan::Expression& expression) {
  int64_t length = 0;
  for (const plan::Node& node : expression)
    if (node.kind == plan::Node::Kind::Rescale)
      length += 8;
    else if (node.kind == plan::Node::Kind::Apply)
      length += instructionsOf(node.fn);
  return length >= 14;
}

class Tile {
public:
  /// `pointOf` gives the first point of each row, and `rank` counts the tile within its block.
  Tile(const Evaluator& body, const plan::Contraction& kernel, llvm::function_ref<Indices(const Index&)> pointOf,
       int64_t rows, int64_t width, Index rank)
      : body_(body), code_(body.code), kernel_(kernel), pointOf_(pointOf),
        points_(llvm::map_to_vector<8>(llvm::seq(rows), pointOf)), width_(width), rank_(rank),
        lanes_(code_.target.vectorBytes / sizeOf(kernel.sum)), inBlocks_(kernel.product == DotProduct::SignedOctets),
        height_(inBlocks_ ? divideUp(rows, 2) : rows),
        vectors_(kernel.alongDepth ? width : divideUp(width, lanes_) * (inBlocks_ ? 2 : 1)),
        weights_(body.pointer(kernel.weights, points_.front())) {
    for (const Indices& point : points_) inputs_.push_back(body.pointer(kernel.input, point));
    stepStride_ =
        kernel.weightStep != 0 ? kernel.weightStep : (kernel.alongDepth ? 1 : roundUp(width, lanes_)) * kernel.pack;
    runStride_ = kernel.alongDepth ? kernel.depth.count : divideUp(kernel.depth.count, kernel.pack) * stepStride_;
  }

  void emit() {
    const Shape taps = llvm::map_to_vector<6>(kernel_.taps, [](const plan::Tap& tap) { return tap.count; });
    const Values sums = foldOver(code_, taps, start(), [&](const Indices& at, Values partial) {
      Index input;
      Index run;
      for (auto [index, tap, runs] : llvm::zip(at, kernel_.taps, denseStrides(taps))) {
        input = input + index * tap.stride;
        run = run + index * runs;
      }
      return addRun(std::move(partial), input, run);
    });
    if (points_.size() > 1 && (code_.target.compact || isLong(body_.kernel.expression))) return finishFromMemory(sums);
    for (size_t row = 0; row < points_.size(); ++row) body_.finish(rowOf(sums, row), points_[row], width_);
  }

private:
  /// A long epilogue needs the registers that the sums are in, and is too much code to repeat for each row.
  void finishFromMemory(const Values& sums) const {
    const int64_t stride = roundUp(width_, lanes_);
    const Pointer buffer = code_.stack(kernel_.sum, std::ssize(points_) * stride);
    for (size_t row = 0; row < points_.size(); ++row)
      for (auto [index, vector] : llvm::enumerate(rowOf(sums, row)))
        (buffer + static_cast<int64_t>(row * stride + index * lanes_)).store(vector);
    code_.loop(0, std::ssize(points_), [&](const Index& row) {
      Values parts;
      for (int64_t column = 0; column < stride; column += 2 * lanes_)
        parts.push_back((buffer + row * stride + column).load(std::min(2 * lanes_, stride - column)));
      body_.finish(parts, pointOf_(row), width_);
    });
  }
  /// The bias starts the sums, unless they have another layout than the columns.
  bool startsFromBias() const { return !inBlocks_ && !kernel_.alongDepth; }

  Value biasAt(size_t row, int64_t column) const {
    Indices point = points_[row];
    point.back() = point.back() + column;
    return lanesOf(body_.startingSum(kernel_.bias, kernel_.sum, point, std::min(lanes_, width_ - column)), 0, lanes_);
  }

  Values start() const {
    Values sums(height_ * vectors_, code_.integer(kernel_.sum, 0, lanes_));
    if (startsFromBias() && kernel_.bias >= 0)
      for (int64_t index = 0; index < std::ssize(sums); ++index)
        sums[index] = index < vectors_ ? biasAt(0, index * lanes_) : sums[index - vectors_];
    return sums;
  }

  Values rowOf(const Values& sums, size_t row) const {
    const llvm::ArrayRef<Value> own = llvm::ArrayRef(sums).slice((inBlocks_ ? row / 2 : row) * vectors_, vectors_);
    if (startsFromBias()) return Values(own);
    Values vectors;
    for (int64_t column = 0; column < width_; column += lanes_) {
      Value vector;
      if (inBlocks_) {
        // A register holds two columns of two rows.
        const auto first = static_cast<int32_t>(row % 2 * 2);
        vector = code_.shuffle(own[column / 2], own[column / 2 + 1], {first, first + 1, first + 4, first + 5});
      } else {
        vector = lanesOf(sumsOfLanes(own.drop_front(column).take_front(lanes_)), 0, lanes_);
      }
      vectors.push_back(kernel_.bias >= 0 ? add(vector, biasAt(row, column)) : vector);
    }
    return vectors;
  }

  /// A register in which each sum finds its `count` inputs.
  Value loadInputs(int64_t row, const Index& offset, int64_t count) const {
    const auto packOf = [&](int64_t index, DType word) {
      const Pointer start = inputs_[std::min(index, std::ssize(inputs_) - 1)] + offset;
      return count == kernel_.pack ? start.as(word).load()
                                   : code_.bitcast(zeroExtend(start.load(count), kernel_.pack), word);
    };
    const DType type = inputs_.front().type;
    if (kernel_.alongDepth) return zeroExtend((inputs_[row] + offset).load(count), lanes_);
    if (inBlocks_)
      return code_.bitcast(code_.fromLanes({packOf(2 * row, DType::I64), packOf(2 * row + 1, DType::I64)}), type);
    if (kernel_.pack > 1) return code_.bitcast(code_.splat(packOf(row, DType::I32), lanes_), type);
    return code_.splat((inputs_[row] + offset).load(), lanes_);
  }

  Value loadWeights(int64_t vector, const Index& offset, int64_t count) const {
    const Pointer start = weights_ + offset;
    if (kernel_.alongDepth)
      return zeroExtend((start + vector * body_.kernel.operands[kernel_.weights].strides.back()).load(count), lanes_);
    if (kernel_.weightStep != 0)
      return lanesOf((start + vector * lanes_).load(std::min(lanes_, width_ - vector * lanes_)), 0, lanes_);
    const int64_t elements = lanes_ * (inBlocks_ ? 4 : kernel_.pack);
    const Value loaded = (start + vector * elements).load(elements);
    if (loaded.type == DType::F16) return widenHalf(loaded);
    return kernel_.product == DotProduct::WordPairs ? code_.convert(loaded, DType::I16) : loaded;
  }

  /// Each side is loaded where it is first used. The longer side is the outer loop, so only the shorter stays live.
  void addStep(Values& sums, const Index& input, const Index& weights, int64_t count) const {
    Values rows(height_);
    Values columns(vectors_);
    const bool byRows = height_ >= vectors_;
    for (int64_t index = 0; index < height_ * vectors_; ++index) {
      const int64_t row = byRows ? index / vectors_ : index % height_;
      const int64_t vector = byRows ? index % vectors_ : index / height_;
      if (!columns[vector]) columns[vector] = loadWeights(vector, weights, count);
      if (!rows[row]) rows[row] = loadInputs(row, input, count);
      Value& sum = sums[row * vectors_ + vector];
      sum = dotProduct(kernel_.product, sum, rows[row], columns[vector]);
    }
  }

  /// The tiles of a block share out the next panel, and each fetches its share at the pace of its own work.
  void prefetch(const Index& step, int64_t steps) const {
    const int64_t stepBytes = stepStride_ * sizeOf(weights_.type);
    const int64_t pace = divideUp(stepBytes, kernel_.blockTiles);
    const Pointer share = weights_.as(DType::U8) + kernel_.steps() * stepBytes + rank_ * (kernel_.steps() * pace);
    for (int64_t byte = 0; byte < steps * pace; byte += kCacheLine) (share + step * pace + byte).prefetch();
  }

  Values addRun(Values sums, const Index& input, const Index& run) const {
    const int64_t pack = kernel_.pack;
    const int64_t depth = kernel_.overreads ? roundUp(kernel_.depth.count, pack) : kernel_.depth.count;
    const int64_t whole = depth / pack;
    const auto addSteps = [&](Values& partial, const Index& first, int64_t steps, int64_t count) {
      if (kernel_.prefetch) prefetch(run * divideUp(kernel_.depth.count, pack) + first, steps);
      for (int64_t step = 0; step < steps; ++step)
        addStep(partial, input + (first + step) * (pack * kernel_.depth.stride),
                run * runStride_ + (first + step) * stepStride_, count);
    };
    const int64_t products = std::ssize(sums);
    const int64_t unrolled =
        code_.target.compact ? 1
        : whole * products <= kMostUnrolledProducts && whole <= 12 && (whole < 8 || whole % 4 != 0)
            ? std::max<int64_t>(whole, 1)
            : std::min<int64_t>(static_cast<int64_t>(llvm::PowerOf2Ceil(divideUp(kProductsPerIteration, products))), 4);
    sums = code_.loop(0, whole / unrolled, std::move(sums), [&](const Index& iteration, Values partial) {
      addSteps(partial, iteration * unrolled, unrolled, pack);
      return partial;
    });
    addSteps(sums, whole / unrolled * unrolled, whole % unrolled, pack);
    if (const int64_t rest = depth % pack) addSteps(sums, whole, 1, rest);
    return sums;
  }

  const Evaluator& body_;
  Code& code_;
  const plan::Contraction& kernel_;
  llvm::function_ref<Indices(const Index&)> pointOf_;
  llvm::SmallVector<Indices, 8> points_;
  int64_t width_;
  Index rank_;
  int64_t lanes_;
  bool inBlocks_;
  /// The sums are `height_` by `vectors_` registers.
  int64_t height_, vectors_;
  Pointer weights_;
  llvm::SmallVector<Pointer, 8> inputs_;
  int64_t stepStride_, runStride_;
};

} // namespace

void emitKernel(const Evaluator& body, const plan::Contraction& kernel, const Items& items) {
  Code& code = body.code;
  const ShapeRef domain = body.kernel.domain;
  const ShapeRef batch = domain.take_front(kernel.batchAxes);
  const ShapeRef rowAxes = domain.drop_front(kernel.batchAxes).drop_back();
  const ShapeRef lines = rowAxes.drop_back(kernel.lineAxes);
  const int64_t tiles = elementCount(lines) * kernel.rows.total();
  Shape work{elementCount(batch), divideUp(tiles, kernel.blockTiles), kernel.columns.total()};
  if (kernel.blocksFirst) std::swap(work[0], work[1]);

  code.loop(items.begin, items.end, [&](const Index& item) {
    Indices place = delinearize(item, work);
    if (kernel.blocksFirst) std::swap(place[0], place[1]);
    const Indices matrix = delinearize(place[0], batch);
    const Index first = place[1] * kernel.blockTiles;
    const Index count = tiles % kernel.blockTiles == 0
                            ? Index(kernel.blockTiles)
                            : atMost(code.valueOf(first * -1 + tiles), static_cast<double>(kernel.blockTiles));
    atPiece(code, kernel.columns, place[2], [&](const Index& column, int64_t width) {
      code.loop(0, count, [&](const Index& rank) {
        const Indices tile = delinearize(first + rank, {elementCount(lines), kernel.rows.total()});
        Indices line = matrix;
        line.append(delinearize(tile[0], lines));
        atPiece(code, kernel.rows, tile[1], [&](const Index& row, int64_t height) {
          const auto pointOf = [&](const Index& offset) {
            Indices point = line;
            point.append(delinearize(row + offset, rowAxes.take_back(kernel.lineAxes)));
            point.push_back(column);
            return point;
          };
          Tile(body, kernel, pointOf, height, width, rank).emit();
        });
      });
    });
  });
}

} // namespace tensmith::emit
