#include "plan/Tiling.h"

namespace tensmith::plan {
namespace {

/// Rows of different lines need an address register each.
constexpr int64_t kMostScatteredRows = 6;
constexpr int64_t kMostRows = 14;

struct TileModel {
  const Contraction& contraction;
  const Target& target;

  bool inBlocks() const { return contraction.product == DotProduct::SignedOctets; }

  bool fitsRegisters(int64_t rows, int64_t vectors) const {
    if (inBlocks()) rows = divideUp(rows, 2), vectors *= 2;
    const bool fused = isFloat(contraction.sum) ? target.fusedMultiplyAdd : contraction.pack > 2;
    // With one vector, each input register becomes a sum, and the allocator needs room to move them about.
    if (vectors == 1 && !target.isScalar()) return rows + 6 <= target.vectorRegisters;
    // The shorter side stays in registers while the other streams past it.
    return rows * vectors + std::min(rows, vectors) + (fused ? 1 : 2) <= target.vectorRegisters;
  }

  double cycles(int64_t rows, int64_t columns, bool scattered) const {
    const auto height = static_cast<double>(inBlocks() ? roundUp(rows, 2) : rows);
    const auto width = static_cast<double>(divideUp(columns, sumLanes(target, contraction.sum)));
    const double latency = contraction.product == DotProduct::WordPairs ? 1 : 4;
    // A load of weights is a whole vector, so it weighs more than a broadcast, and more again from the next cache.
    const bool near = static_cast<double>(contraction.steps() * target.vectorBytes) * width <=
                      0.6 * static_cast<double>(target.level1Bytes);
    const double step =
        std::max({height * width / 2, (height + width) / 2, latency}) + 0.03 * height + (near ? 0.04 : 0.15) * width;
    return step * static_cast<double>(contraction.steps()) + height * width + (scattered ? 3 * height : 0) + 8;
  }
};

double sumOver(const Pieces& pieces, llvm::function_ref<double(int64_t)> cost) {
  return static_cast<double>(pieces.count) * cost(pieces.size) +
         (pieces.tailCount > 0 ? static_cast<double>(pieces.tailCount) * cost(pieces.tailSize) : 0);
}

} // namespace

double chooseTile(Contraction& contraction, ShapeRef rowAxes, int64_t columns, const Target& target, int64_t least,
                  int64_t most) {
  const TileModel model{contraction, target};
  const int64_t lanes = sumLanes(target, contraction.sum);
  double best = std::numeric_limits<double>::infinity();
  for (size_t lineAxes = 1; lineAxes <= rowAxes.size(); ++lineAxes) {
    const int64_t length = elementCount(rowAxes.take_back(lineAxes));
    const auto lines = static_cast<double>(elementCount(rowAxes.drop_back(lineAxes)));
    const bool scattered = lineAxes > 1;
    for (int64_t height = 1; height <= std::min(length, scattered ? kMostScatteredRows : kMostRows); ++height)
      for (int64_t vectors = 1; vectors <= std::min(divideUp(columns, lanes), kMostVectors); ++vectors) {
        if (!model.fitsRegisters(height, vectors)) break;
        if (const int64_t width = std::min(vectors * lanes, columns); width < std::min(least, columns) || width > most)
          continue;
        const Pieces rows = Pieces::balanced(length, height);
        const Pieces panels = Pieces::of(columns, vectors * lanes);
        const double cycles =
            lines * sumOver(rows, [&](int64_t rowCount) {
              return sumOver(panels, [&](int64_t size) { return model.cycles(rowCount, size, scattered); });
            });
        // Each further shape of tile is more code to compile and to fetch.
        const double perShape = target.compact ? 0.2 : 0.002;
        const double cost =
            cycles * (1 + (rows.tailCount > 0 ? perShape : 0) + (panels.tailCount > 0 ? 2 * perShape : 0));
        if (cost >= best) continue;
        best = cost;
        contraction.lineAxes = static_cast<int64_t>(lineAxes);
        contraction.rows = rows;
        contraction.columns = panels;
      }
  }
  return std::isinf(best) ? chooseTile(contraction, rowAxes, columns, target) : best;
}

double chooseDotTile(Contraction& contraction, ShapeRef rowAxes, int64_t columns, const Target& target) {
  contraction.alongDepth = true;
  contraction.pack = sumLanes(target, contraction.sum);
  contraction.lineAxes = 1;
  const int64_t width = std::min<int64_t>(columns, rowAxes.back() == 1 ? 8 : 4);
  contraction.columns = Pieces::of(columns, width);
  contraction.rows = Pieces::balanced(rowAxes.back(), 8 / width);
  // Summing the lanes of each output takes about three cycles.
  const auto steps = static_cast<double>(contraction.steps());
  return static_cast<double>(elementCount(rowAxes) * columns) * (0.6 * steps + 3);
}

void chooseBlocks(Contraction& contraction, int64_t tiles, int64_t rowBytes, int64_t columnBytes,
                  const Target& target) {
  const Pieces& columns = contraction.columns;
  const int64_t weightBytes = columnBytes * (columns.size * columns.count + columns.tailSize * columns.tailCount);
  // A block's input passes under every panel. If the weights stay in the second-level cache, the block can stay in
  // the first. If they come from further away, they should be fetched for as few blocks as possible.
  const bool cached = weightBytes <= target.level2Bytes / 2;
  const int64_t room = cached ? target.level1Bytes / 2 : target.level2Bytes / 2;
  const int64_t fitting = std::clamp<int64_t>(room / (rowBytes * contraction.rows.size), 4, cached ? 8 : tiles + 4);
  const bool whole = tiles * rowBytes * contraction.rows.size <= target.level2Bytes / 2 && tiles <= 40;
  contraction.blockTiles = whole ? tiles : Pieces::balanced(tiles, fitting).size;
  const bool hasPrefetch =
      !target.compact && (target.architecture == Architecture::X86 || target.architecture == Architecture::AArch64);
  // For a single tile there is no work to hide a fetch behind, and the extra requests cost a third of the bandwidth.
  contraction.prefetch = hasPrefetch && tiles > 1 && (whole || !cached) && weightBytes >= target.level1Bytes / 2;
}

} // namespace tensmith::plan
