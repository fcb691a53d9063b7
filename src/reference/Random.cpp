// Random samples, drawn as TensorFlow draws them from the counter-based generator Philox 4x32-10.
#include "dialects/hub/SearchOps.h"
#include "reference/Routine.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>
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

  uint64_t doubleWord() {
    const uint64_t low = word();
    return uint64_t{word()} << 32 | low;
  }

  /// In [0, 1): the random bits are the fraction of a number in [1, 2).
  float uniform() { return llvm::bit_cast<float>(0x3F800000U | (word() & 0x7FFFFFU)) - 1; }
  double uniformDouble() {
    const uint64_t high = 0x3FF00000U | (word() & 0xFFFFFU);
    return llvm::bit_cast<double>(high << 32 | word()) - 1;
  }

  /// Box and Muller's method gives two normal samples at a time.
  template <class T>
  std::array<T, 2> normals() {
    const auto next = [&]() -> T { return std::is_same_v<T, float> ? uniform() : uniformDouble(); };
    const T radius = std::sqrt(-2 * std::log(std::max(next(), static_cast<T>(1e-7))));
    const auto angle = static_cast<T>(2 * std::numbers::pi * next());
    return {std::sin(angle) * radius, std::cos(angle) * radius};
  }

  /// The same stream, so many blocks further on.
  Philox skipped(uint64_t blocks) const {
    Philox later = *this;
    later.position_ += blocks;
    if (later.position_ < blocks) ++later.stream_;
    return later;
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
    if (++position_ == 0) ++stream_;
    used_ = 0;
  }

  uint64_t key_, stream_, position_;
  std::array<uint32_t, 4> block_{};
  size_t used_ = block_.size();
};

Tensor positionTensor(uint64_t position) { return Tensor::of<int64_t>({}, static_cast<int64_t>(position)); }

/// Samples of `limit` or more in magnitude are passed over.
template <class T>
void fillNormal(Philox& stream, llvm::MutableArrayRef<T> samples, double limit) {
  for (T* next = samples.begin(); next != samples.end();)
    for (const T sample : stream.normals<T>())
      if (next != samples.end() && std::abs(sample) < limit) *next++ = sample;
}

Tensors randomSamples(hub::RandomOp op, const Evaluation& evaluation) {
  Philox stream(op.getSeeds(), evaluation[op.getPosition()].integerAt(0));
  const Tensor result = evaluation.newResult();
  const llvm::MutableArrayRef<float> samples = result.values<float>();
  if (op.getNormal())
    fillNormal(stream, samples, INFINITY);
  else
    for (float& sample : samples) sample = stream.uniform();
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

//===--- Routines ---===//

Philox streamOf(const Call& call) {
  return {{call[0].integerAt(0), call[1].integerAt(1)}, call[1].values<uint64_t>()[0]};
}

/// Truncated samples come in groups of 16 bytes, and each sample has 64 blocks set aside.
template <class T>
Tensor normalSamples(Philox stream, ShapeRef shape, bool truncated) {
  const Tensor result(dtypeFor<T>(), shape);
  const llvm::MutableArrayRef<T> samples = result.values<T>();
  if (!truncated) fillNormal(stream, samples, INFINITY);
  constexpr size_t kGroup = 16 / sizeof(T);
  for (size_t start = 0; truncated && start < samples.size(); start += kGroup) {
    Philox own = stream.skipped(64 * start);
    fillNormal(own, samples.drop_front(start).take_front(kGroup), 2);
  }
  return result;
}

Tensor uniformSamples(Philox stream, ShapeRef shape, DType type) {
  const Tensor result(isFloat(type) ? DType::F64 : DType::U64, shape);
  if (!isFloat(type)) {
    for (uint64_t& sample : result.values<uint64_t>()) sample = sizeOf(type) == 8 ? stream.doubleWord() : stream.word();
    return result;
  }
  // As many bits as the type's fraction has.
  const uint32_t steps = 1U << (type == DType::F16 ? 10 : (type == DType::BF16 ? 7 : 23));
  for (double& sample : result.values<double>())
    sample = type == DType::F64 ? stream.uniformDouble() : static_cast<double>(stream.word() % steps) / steps;
  return result;
}

Tensors samples(const Call& call) {
  const size_t distribution = call.choice("distribution", {"uniform", "normal", "truncated_normal"});
  const DType type = call.resultType();
  if (distribution == 0) return {uniformSamples(streamOf(call), call.resultShape(), type)};
  if (!isFloat(type)) fail("normal samples must be floats, not {}", nameOf(type));
  const auto draw = type == DType::F64 ? normalSamples<double> : normalSamples<float>;
  return {draw(streamOf(call), call.resultShape(), distribution == 2)};
}

/// Hands out the two samples of each block, the second one first.
template <bool Normal>
class Dealer {
public:
  double operator()(Philox& stream) {
    if (left_ == 0) {
      pair_ = Normal ? stream.normals<double>() : std::array{stream.uniformDouble(), stream.uniformDouble()};
      left_ = pair_.size();
    }
    return pair_[--left_];
  }

private:
  std::array<double, 2> pair_{};
  size_t left_ = 0;
};

/// Marsaglia and Tsang's method. A shape below 1 is raised by 1, and a power of a uniform sample makes up for it.
double gammaSample(Philox stream, double alpha) {
  Dealer<false> uniform;
  Dealer<true> normal;
  if (!(alpha >= 0) || std::isinf(alpha)) return alpha > 0 ? alpha : NAN;
  if (std::abs(alpha - 1) < std::numeric_limits<double>::epsilon()) return -std::log(1 - uniform(stream));
  const double d = alpha + (alpha < 1 ? 2.0 : -1.0) / 3;
  for (;;) {
    const double x = normal(stream);
    const double v = std::pow(1 + x / 3 / std::sqrt(d), 3);
    if (v <= 0) continue;
    const double u = uniform(stream);
    if (u < 1 - 0.0331 * std::pow(x, 4) || std::log(u) < x * x / 2 + d * (1 - v + std::log(v)))
      return d * v * (alpha < 1 ? std::pow(uniform(stream), 1 / alpha) : 1);
  }
}

/// Knuth's product of uniform samples for small rates, and Hoermann's transformed rejection for the others.
double poissonSample(Philox stream, double rate) {
  Dealer<false> uniform;
  if (!std::isfinite(rate)) return rate;
  if (rate < 10) {
    const double least = std::exp(-rate);
    double product = 1;
    for (int64_t count = 0;; ++count)
      if ((product *= uniform(stream)) <= least) return static_cast<double>(count);
  }
  const double b = 0.931 + 2.53 * std::sqrt(rate);
  const double a = -0.059 + 0.02483 * b;
  for (;;) {
    const double u = uniform(stream) - 0.5;
    const double v = uniform(stream);
    const double margin = 0.5 - std::abs(u);
    const double k = std::floor((2 * a / margin + b) * u + rate + 0.43);
    if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return k;
    if (k < 0 || (margin < 0.013 && v > margin)) continue;
    const double height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
    if (std::log(height) <= -rate + k * std::log(rate) - std::lgamma(k + 1)) return k;
  }
}

/// Each sample has 256 blocks set aside, and those of one parameter follow each other.
Tensors samplesByParameter(const Call& call, double (*sample)(Philox, double parameter)) {
  const Tensor result(DType::F64, call.resultShape());
  const int64_t count = result.shape()[0];
  const int64_t parameters = call[3].count();
  for (int64_t index = 0; index < result.count(); ++index)
    result.values<double>()[index % count * parameters + index / count] =
        sample(streamOf(call).skipped(256 * index), call[3].realAt(index / count));
  return {result};
}

/// Fisher and Yates's shuffle.
Tensors randomOrder(const Call& call) {
  Philox stream = streamOf(call);
  const Tensor result = call.newResult();
  const llvm::MutableArrayRef<int64_t> order = result.values<int64_t>();
  std::iota(order.begin(), order.end(), 0);
  for (size_t i = 0; i + 1 < order.size(); ++i) std::swap(order[i], order[i + stream.word() % (order.size() - i)]);
  return {result};
}

/// One block of a fixed key, with the seed as its counter.
Tensors keyAndCounter(const Call& call) {
  Philox scrambler({0x02461E293EC8F720, call[0].integerAt(1)}, call[0].integerAt(0));
  const uint64_t key = scrambler.doubleWord();
  return {Tensor::of<uint64_t>(1, key), Tensor::of<uint64_t>(2, {0, scrambler.doubleWord()})};
}

Tensors processKey(const Call& /*call*/) {
  static const uint64_t key = [] {
    std::random_device entropy;
    return std::uniform_int_distribution<uint64_t>()(entropy);
  }();
  return {Tensor::of<uint64_t>(1, key)};
}

constexpr Definition kDefinitions[] = {
    {"GammaSamples", [](const Call& call) { return samplesByParameter(call, gammaSample); }},
    {"PoissonSamples", [](const Call& call) { return samplesByParameter(call, poissonSample); }},
    {"ProcessKey", processKey},
    {"RandomOrder", randomOrder},
    {"RandomSamples", samples},
    {"StatelessRandomGetKeyCounter", keyAndCounter},
};

} // namespace

std::vector<Evaluator> randomEvaluators() { return {evaluator<randomSamples>(), evaluator<multinomial>()}; }
Definitions randomRoutines() { return kDefinitions; }

} // namespace tensmith::reference
