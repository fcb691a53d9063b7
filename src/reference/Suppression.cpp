// Non-maximum suppression: of boxes that overlap, only the one with the best score stays.
#include "dialects/hub/SearchOps.h"
#include "reference/Evaluator.h"
#include "support/Error.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>
#include <vector>

namespace tensmith::reference {
namespace {

struct Box {
  float top, left, bottom, right;

  float area() const { return (bottom - top) * (right - left); }
};

/// A row holds two opposite corners, (y, x) each, in either order.
Box boxAt(llvm::ArrayRef<float> boxes, int64_t row) {
  const float* corners = &boxes[4 * row];
  const auto [top, bottom] = std::minmax(corners[0], corners[2]);
  const auto [left, right] = std::minmax(corners[1], corners[3]);
  return {top, left, bottom, right};
}

/// Intersection over union.
float overlap(llvm::ArrayRef<float> boxes, int64_t first, int64_t second) {
  const Box a = boxAt(boxes, first);
  const Box b = boxAt(boxes, second);
  if (a.area() <= 0 || b.area() <= 0) return 0;
  const float height = std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0F);
  const float width = std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0F);
  return height * width / (a.area() + b.area() - height * width);
}

struct Contender {
  int32_t box;
  float score;
  /// How many of the kept boxes have already lowered the score.
  int32_t judged = 0;

  /// Ties are left to the heap, as in TFLite.
  bool operator<(const Contender& other) const { return score < other.score; }
};

// Soft suppression (sigma > 0) multiplies a score by exp(-overlap^2 / 2 sigma) for each kept box. That is done lazily:
// the best contender meets the boxes kept since its last turn, and is kept only if they leave its score as it is.
Tensors suppress(hub::SuppressOp op, const Evaluation& evaluation) {
  const llvm::ArrayRef<float> boxes = evaluation[op.getBoxes()].values<float>();
  const auto parameter = [&](mlir::Value operand) { return evaluation[operand].values<float>().front(); };
  const float maxOverlap = parameter(op.getIouThreshold());
  const float minScore = parameter(op.getScoreThreshold());
  const float sigma = parameter(op.getSigma());
  if (sigma < 0) fail("sigma must not be negative, but is {}", sigma);

  std::priority_queue<Contender> queue;
  for (const auto [box, score] : llvm::enumerate(evaluation[op.getScores()].values<float>()))
    if (score > minScore) queue.push({static_cast<int32_t>(box), score});

  Tensors results{evaluation.newResult(0), evaluation.newResult(1), evaluation.newResult(2)};
  const llvm::MutableArrayRef<int32_t> kept = results[0].values<int32_t>();
  int32_t& count = results[2].values<int32_t>().front();
  const auto limit = static_cast<int32_t>(std::min(kept.size(), queue.size()));
  while (count < limit && !queue.empty()) {
    const Contender best = queue.top();
    queue.pop();
    float score = best.score;
    for (int32_t other = count - 1; other >= best.judged && score > minScore; --other) {
      const float shared = overlap(boxes, best.box, kept[other]);
      if (shared >= maxOverlap)
        score = minScore;
      else if (sigma > 0)
        score *= std::exp(-0.5F / sigma * shared * shared);
    }
    // A kept box contends once more, and then loses to itself. This moves the heap, and so decides later ties.
    const int32_t judged = count;
    if (score == best.score) {
      results[1].values<float>()[count] = score;
      kept[count++] = best.box;
    }
    if (score > minScore) queue.push({best.box, score, judged});
  }
  return results;
}

struct Detection {
  int64_t box, label;
  float score;
};

using Detections = std::vector<Detection>;

void sortByScore(Detections& detections) {
  llvm::stable_sort(detections, [](const Detection& a, const Detection& b) { return a.score > b.score; });
}

class Detector {
public:
  Detector(hub::DetectOp op, const Tensor& boxes, const Tensor& scores)
      : boxes_(boxes.values<float>()), scores_(scores.values<float>()), count_(scores.shape()[0]),
        classes_(scores.shape()[1]), maxOverlap_(op.getIouThreshold().convertToFloat()),
        minScore_(op.getScoreThreshold().convertToFloat()) {}

  /// Each class on its own.
  Detections byClass(size_t perClass, size_t limit) const {
    Detections all;
    for (int64_t label = 0; label < classes_; ++label) {
      Detections candidates;
      for (int64_t box = 0; box < count_; ++box)
        if (scoresOf(box)[label] >= minScore_) candidates.push_back({box, label, scoresOf(box)[label]});
      llvm::append_range(all, survivors(std::move(candidates), perClass));
    }
    sortByScore(all);
    all.resize(std::min(all.size(), limit));
    return all;
  }

  /// Each box by its best class.
  Detections byBox(size_t limit) const {
    Detections candidates;
    for (int64_t box = 0; box < count_; ++box) {
      float best = scoresOf(box).front();
      for (const float score : scoresOf(box)) best = std::max(best, score);
      if (best >= minScore_) candidates.push_back({box, 0, best});
    }
    return survivors(std::move(candidates), limit);
  }

  Detections bestClassesOf(int64_t box, size_t limit) const {
    Detections all;
    for (int64_t label = 0; label < classes_; ++label)
      if (!std::isnan(scoresOf(box)[label])) all.push_back({box, label, scoresOf(box)[label]});
    sortByScore(all);
    all.resize(std::min(all.size(), limit));
    return all;
  }

private:
  llvm::ArrayRef<float> scoresOf(int64_t box) const { return scores_.slice(box * classes_, classes_); }

  Detections survivors(Detections candidates, size_t limit) const {
    sortByScore(candidates);
    Detections kept;
    for (const Detection& candidate : candidates) {
      if (kept.size() == limit) break;
      const auto hides = [&](const Detection& better) {
        return overlap(boxes_, better.box, candidate.box) > maxOverlap_;
      };
      if (llvm::none_of(kept, hides)) kept.push_back(candidate);
    }
    return kept;
  }

  llvm::ArrayRef<float> boxes_, scores_;
  int64_t count_, classes_;
  float maxOverlap_, minScore_;
};

Tensors detect(hub::DetectOp op, const Evaluation& evaluation) {
  const Tensor boxes = evaluation[op.getBoxes()];
  const Detector detector(op, boxes, evaluation[op.getScores()]);
  Tensors results;
  for (unsigned index = 0; index < op.getNumResults(); ++index) results.push_back(evaluation.newResult(index));
  const auto list = [&](const Detections& detections, int64_t row) {
    for (const Detection& detection : detections) {
      std::copy_n(&boxes.values<float>()[4 * detection.box], 4, &results[0].values<float>()[4 * row]);
      results[1].values<float>()[row] = static_cast<float>(detection.label);
      results[2].values<float>()[row++] = detection.score;
    }
  };
  const std::optional<int64_t> perClass = op.getPerClass();
  const Detections kept = perClass ? detector.byClass(*perClass, op.getLimit()) : detector.byBox(op.getLimit());
  if (perClass) {
    list(kept, 0);
  } else {
    const int64_t rows = op.getClassesPerBox();
    for (int64_t rank = 0; rank < std::ssize(kept); ++rank)
      list(detector.bestClassesOf(kept[rank].box, rows), rank * rows);
  }
  results[3].values<float>().front() = static_cast<float>(kept.size());
  return results;
}

} // namespace

std::vector<Evaluator> suppressionEvaluators() { return {evaluator<suppress>(), evaluator<detect>()}; }

} // namespace tensmith::reference
