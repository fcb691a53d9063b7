// Random samples, drawn as TensorFlow draws them from the counter-based generator Philox 4x32-10.
#include "dialects/hub/SearchOps.h"
#include "reference/Evaluator.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

namespace tensmith::reference {
namespace {

/// The words of a stream, from a given block of four on.
class Philox {
public:
  Philox(llvm::ArrayRef<int64_t> seeds, uint64_t position) : key_(seeds[0]), stream_(seeds[1]), position_(position) {}

  uint32_t word() {
    if (used_ == block_.size()) refill();
    return block_[used_++];
  }

  /// In [0, 1): the random bits are the fraction of a number in [1, 2).
  float uniform() { return llvm::bit_cast<float>(0x3F800000U | (word() & 0x7FFFFFU)) - 1; }
  double uniformDouble() {
    const uint64_t high = 0x3FF00000U | (word() & 0xFFFFFU);
    return llvm::bit_cast<double>(high << 32 | word()) - 1;
  }

  /// The first block that is still untouched.
  uint64_t position() const { return position_; }

private:
  void refill() {
    block_ = {llvm::Lo_32(position_), llvm::Hi_32(position_), llvm::Lo_32(stream_), llvm::Hi_32(stream_)};
    for (uint32_t round = 0; round < 10; ++round) {
      const uint64_t first = uint64_t{0xD2511F53} * block_[0];
      const uint64_t second = uint64_t{0xCD9E8D57} * block_[2];
      block_ = {llvm::Hi_32(second) ^ block_[1] ^ (llvm::Lo_32(key_) + round * 0x9E3779B9U), llvm::Lo_32(second),
                llvm::Hi_32(first) ^ block_[3] ^ (llvm::Hi_32(key_) + round * 0xBB67AE85U), llvm::Lo_32(first)};
    }
    ++position_;
    used_ = 0;
  }

  uint64_t key_, stream_, position_;
  std::array<uint32_t, 4> block_{};
  size_t used_ = block_.size();
};

Tensor positionTensor(uint64_t position) { return Tensor::of<int64_t>({}, static_cast<int64_t>(position)); }

Tensors randomSamples(hub::RandomOp op, const Evaluation& evaluation) {
  Philox stream(op.getSeeds(), evaluation[op.getPosition()].integerAt(0));
  const Tensor result = evaluation.newResult();
  const llvm::MutableArrayRef<float> samples = result.values<float>();
  if (!op.getNormal()) {
    for (float& sample : samples) sample = stream.uniform();
    return {result, positionTensor(stream.position())};
  }
  // Box and Muller's method gives two samples at a time.
  for (size_t index = 0; index < samples.size(); index += 2) {
    const float radius = std::sqrt(-2 * std::log(std::max(stream.uniform(), 1e-7F)));
    const auto angle = static_cast<float>(2 * std::numbers::pi * stream.uniform());
    samples[index] = std::sin(angle) * radius;
    if (index + 1 < samples.size()) samples[index + 1] = std::cos(angle) * radius;
  }
  return {result, positionTensor(stream.position())};
}

/// The running sum of exp(logit - largest), to which a logit that is not finite adds nothing.
std::vector<double> cumulativeWeights(llvm::ArrayRef<float> logits) {
  double largest = std::numeric_limits<float>::lowest();
  for (const double logit : logits)
    if (std::isfinite(logit)) largest = std::max(largest, logit);
  std::vector<double> sums;
  double total = 0;
  for (const double logit : logits) {
    if (std::isfinite(logit)) total += std::exp(logit - largest);
    sums.push_back(total);
  }
  return sums;
}

Tensors multinomial(hub::MultinomialOp op, const Evaluation& evaluation) {
  const Tensor logits = evaluation[op.getLogits()];
  const int64_t batch = logits.shape()[0];
  const int64_t classes = logits.shape()[1];
  const int64_t count = evaluation.shapes[0][1];
  const uint64_t start = evaluation[op.getPosition()].integerAt(0);
  // TFLite sets this many blocks aside for each run.
  const uint64_t position = start + uint64_t{512} * batch * roundUp(count, 4);
  Philox stream(op.getSeeds(), start);
  std::vector<int64_t> samples;
  samples.reserve(elementCount(evaluation.shapes[0]));
  for (int64_t row = 0; row < batch; ++row) {
    const std::vector<double> sums = cumulativeWeights(logits.values<float>().slice(row * classes, classes));
    for (int64_t sample = 0; sample < count; ++sample)
      samples.push_back(llvm::upper_bound(sums, stream.uniformDouble() * sums.back()) - sums.begin());
  }
  return {Tensor::ofIntegers(evaluation.resultType(), evaluation.shapes[0], samples), positionTensor(position)};
}

} // namespace

std::vector<Evaluator> randomEvaluators() { return {evaluator<randomSamples>(), evaluator<multinomial>()}; }

} // namespace tensmith::reference
