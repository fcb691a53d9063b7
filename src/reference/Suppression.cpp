// Non-maximum suppression: of boxes that overlap, only the one with the best score stays.
#include "dialects/hub/SearchOps.h"
#include "reference/Routine.h"
#include "support/Decimal.h"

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

//===--- TensorFlow's routines ---===//

struct Thresholds {
  float maxOverlap, minScore, sigma = 0;
};

/// Unlike TFLite, TensorFlow keeps a box whose overlap equals the threshold, breaks ties by position, and ignores the
/// threshold in soft suppression.
Detections select(llvm::ArrayRef<float> scores, int64_t limit, const Thresholds& thresholds,
                  llvm::function_ref<float(int64_t, int64_t)> overlapOf) {
  const auto isWorse = [](const Contender& a, const Contender& b) {
    return a.score != b.score ? a.score < b.score : a.box > b.box;
  };
  std::priority_queue<Contender, std::vector<Contender>, decltype(isWorse)> queue;
  for (const auto [box, score] : llvm::enumerate(scores))
    if (score > thresholds.minScore) queue.push({static_cast<int32_t>(box), score});
  Detections kept;
  while (std::ssize(kept) < limit && !queue.empty()) {
    const Contender best = queue.top();
    queue.pop();
    float score = best.score;
    for (int64_t other = std::ssize(kept) - 1; other >= best.judged && score > thresholds.minScore; --other) {
      const float shared = overlapOf(best.box, kept[other].box);
      if (thresholds.sigma > 0)
        score *= std::exp(-0.5F / thresholds.sigma * shared * shared);
      else if (shared > thresholds.maxOverlap)
        score = thresholds.minScore;
    }
    if (score == best.score)
      kept.push_back({best.box, 0, score});
    else if (score > thresholds.minScore)
      queue.push({best.box, score, static_cast<int32_t>(kept.size())});
  }
  return kept;
}

float floatIn(const Tensor& scalar) { return static_cast<float>(scalar.realAt(0)); }

float checkedOverlap(const Tensor& scalar) {
  const float overlap = floatIn(scalar);
  if (!(overlap >= 0 && overlap <= 1)) fail("the overlap threshold must be from 0 to 1, not {}", decimal(overlap));
  return overlap;
}

/// The boxes, their scores and their count. The lists are padded to `size`, unless it is free.
Tensors listOf(const Detections& kept, int64_t size) {
  const Tensor boxes(DType::I64, size == kFree ? std::ssize(kept) : size);
  const Tensor scores(DType::F32, boxes.shape());
  llvm::transform(kept, boxes.values<int64_t>().begin(), std::mem_fn(&Detection::box));
  llvm::transform(kept, scores.values<float>().begin(), std::mem_fn(&Detection::score));
  return {boxes, scores, Tensor::of<int64_t>({}, std::ssize(kept))};
}

Tensors selectBoxes(const Call& call) {
  const Tensor boxes = convert(call[0], DType::F32);
  const Thresholds thresholds{checkedOverlap(call[3]), floatIn(call[4]), floatIn(call[5])};
  if (thresholds.sigma < 0) fail("sigma must not be negative, but is {}", decimal(thresholds.sigma));
  const Detections kept = select(convert(call[1], DType::F32).values<float>(), call[2].integerAt(0), thresholds,
                                 [&](int64_t a, int64_t b) { return overlap(boxes.values<float>(), a, b); });
  return listOf(kept, call.resultShape()[0]);
}

Tensors selectByOverlaps(const Call& call) {
  const auto overlapOf = [&](int64_t a, int64_t b) { return call[0].values<float>()[a * call[1].count() + b]; };
  const Thresholds thresholds{floatIn(call[3]), floatIn(call[4])};
  return {listOf(select(call[1].values<float>(), call[2].integerAt(0), thresholds, overlapOf), kFree)[0]};
}

/// What each class keeps of one image, best first. A detection's box is its row among those of the whole batch.
Detections selectInImage(const Call& call, int64_t image) {
  const int64_t count = call[1].shape()[1];
  const int64_t classes = call[1].shape()[2];
  const int64_t variants = call[0].shape()[2];
  if (variants != 1 && variants != classes)
    fail("there are boxes for {} classes, but scores for {}", variants, classes);
  Detections all;
  std::vector<float> scores(count);
  for (int64_t label = 0; label < classes; ++label) {
    for (int64_t box = 0; box < count; ++box)
      scores[box] = call[1].values<float>()[(image * count + box) * classes + label];
    const auto rowOf = [&](int64_t box) { return (image * count + box) * variants + label % variants; };
    const auto overlapOf = [&](int64_t a, int64_t b) { return overlap(call[0].values<float>(), rowOf(a), rowOf(b)); };
    for (const Detection& kept :
         select(scores, call[2].integerAt(0), {checkedOverlap(call[4]), floatIn(call[5])}, overlapOf))
      all.push_back({rowOf(kept.box), label, kept.score});
  }
  sortByScore(all);
  return all;
}

Tensors selectForBatch(const Call& call) {
  Tensors results{call.newResult(0), call.newResult(1), call.newResult(2), call.newResult(3)};
  const int64_t limit = call.resultShape()[1];
  for (auto [image, count] : llvm::enumerate(results[3].values<int32_t>())) {
    const Detections kept = selectInImage(call, image);
    count = std::min(std::ssize(kept), limit);
    for (int64_t rank = 0; rank < count; ++rank) {
      const int64_t row = image * limit + rank;
      std::copy_n(&call[0].values<float>()[4 * kept[rank].box], 4, &results[0].values<float>()[4 * row]);
      results[1].values<float>()[row] = kept[rank].score;
      results[2].values<float>()[row] = static_cast<float>(kept[rank].label);
    }
  }
  if (call.flag("clip_boxes"))
    for (float& coordinate : results[0].values<float>()) coordinate = std::clamp(coordinate, 0.0F, 1.0F);
  return results;
}

constexpr Definition kDefinitions[] = {
    {"CombinedNonMaxSuppression", selectForBatch},
    {"NonMaxSuppressionV5", selectBoxes},
    {"NonMaxSuppressionWithOverlaps", selectByOverlaps},
};

} // namespace

std::vector<Evaluator> suppressionEvaluators() { return {evaluator<suppress>(), evaluator<detect>()}; }
Definitions suppressionRoutines() { return kDefinitions; }

} // namespace tensmith::reference
