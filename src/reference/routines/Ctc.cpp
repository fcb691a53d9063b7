// Decoders for connectionist temporal classification: from a score for each class at each step to sequences of labels.
#include "reference/Routine.h"

namespace tensmith::reference {
namespace {

/// The scores of each step.
using Steps = std::vector<llvm::ArrayRef<double>>;

struct Path {
  std::vector<int64_t> labels;
  double score = 0;
};

/// The best class of each step. The score is minus the sum of theirs.
Path greedyPath(const Steps& steps, int64_t blank, bool merges) {
  Path path;
  int64_t previous = blank;
  for (const llvm::ArrayRef<double> scores : steps) {
    const int64_t label = llvm::max_element(scores) - scores.begin();
    path.score -= scores[label];
    if (label != blank && !(merges && label == previous)) path.labels.push_back(label);
    previous = label;
  }
  return path;
}

/// log(exp(a) + exp(b)).
double logAdd(double a, double b) {
  return std::min(a, b) == -HUGE_VAL ? std::max(a, b) : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

/// Keeps the likeliest prefixes, each with the log probability of all its alignments. The last class is the blank.
class BeamSearch {
public:
  explicit BeamSearch(int64_t width) : width_(width) {}

  void step(llvm::ArrayRef<double> scores) {
    const double total = std::accumulate(scores.begin(), scores.end(), -HUGE_VAL, logAdd);
    const int64_t blank = std::ssize(scores) - 1;
    std::vector<Entry> next;
    llvm::DenseMap<Prefix, size_t> staying;
    for (const Entry& entry : beam_) {
      staying[entry.prefix] = next.size();
      const double repeated = entry.prefix == kEmpty ? -HUGE_VAL : entry.inLabel + scores[entry.prefix.second] - total;
      next.push_back({entry.prefix, entry.total() + scores[blank] - total, repeated});
    }
    for (const Entry& entry : beam_) {
      const int64_t parent = numberOf(entry.prefix);
      for (int64_t label = 0; label < blank; ++label) {
        // A label can only follow itself after a blank.
        const double extended = (label == entry.prefix.second ? entry.inBlank : entry.total()) + scores[label] - total;
        if (const auto found = staying.find({parent, label}); found != staying.end())
          next[found->second].inLabel = logAdd(next[found->second].inLabel, extended);
        else if (extended > -HUGE_VAL)
          next.push_back({{parent, label}, -HUGE_VAL, extended});
      }
    }
    std::vector<std::pair<double, size_t>> ranks;
    for (const auto [index, entry] : llvm::enumerate(next))
      ranks.emplace_back(std::isnan(entry.total()) ? HUGE_VAL : -entry.total(), index);
    beam_.resize(std::min(std::ssize(next), width_));
    std::partial_sort(ranks.begin(), ranks.begin() + std::ssize(beam_), ranks.end());
    for (auto [entry, rank] : llvm::zip(beam_, ranks)) entry = next[rank.second];
  }

  Path path(size_t rank, bool merges) const {
    if (rank >= beam_.size()) fail("there are only {} paths to choose from", beam_.size());
    Path path{{}, beam_[rank].total()};
    for (Prefix prefix = beam_[rank].prefix; prefix != kEmpty; prefix = prefixes_[prefix.first])
      path.labels.push_back(prefix.second);
    std::ranges::reverse(path.labels);
    if (merges) path.labels.erase(llvm::unique(path.labels), path.labels.end());
    return path;
  }

private:
  /// The number of a shorter prefix, and the label that follows it.
  using Prefix = std::pair<int64_t, int64_t>;
  static constexpr Prefix kEmpty{-1, -1};

  struct Entry {
    Prefix prefix;
    /// Of the alignments that end in a blank, and of those that end in the last label.
    double inBlank, inLabel;

    double total() const { return logAdd(inBlank, inLabel); }
  };

  int64_t numberOf(const Prefix& prefix) {
    const auto [found, isNew] = numbers_.try_emplace(prefix, std::ssize(prefixes_));
    if (isNew) prefixes_.push_back(prefix);
    return found->second;
  }

  int64_t width_;
  std::vector<Entry> beam_{{kEmpty, 0, -HUGE_VAL}};
  std::vector<Prefix> prefixes_;
  llvm::DenseMap<Prefix, int64_t> numbers_;
};

Tensors decodeEach(const Call& call, llvm::function_ref<std::vector<Path>(const Steps&)> decode) {
  const Tensor scores = convert(call[0], DType::F64);
  const int64_t longest = scores.shape()[0];
  const int64_t batch = scores.shape()[1];
  const int64_t classes = scores.shape()[2];
  if (classes == 0) fail("there are no classes");
  const Tensor labels(DType::I64, call.resultShape(0));
  llvm::fill(labels.values<int64_t>(), -1);
  std::vector<double> pathScores;
  for (const auto [item, length] : llvm::enumerate(call[1].toIntegers())) {
    if (length < 0 || length > longest)
      fail("sequence {} should have {} steps, but there are {}", item, length, longest);
    Steps steps;
    for (int64_t t = 0; t < length; ++t)
      steps.push_back(scores.values<double>().slice((t * batch + item) * classes, classes));
    for (const auto [rank, path] : llvm::enumerate(decode(steps))) {
      llvm::copy(path.labels, labels.values<int64_t>().begin() + (rank * batch + item) * longest);
      pathScores.push_back(path.score);
    }
  }
  return {labels, vectorOf(pathScores)};
}

Tensors greedyLabels(const Call& call) {
  const int64_t classes = call[0].shape()[2];
  const int64_t blank = call.bounded("blank_index", -classes, classes - 1);
  return decodeEach(call, [&](const Steps& steps) {
    return std::vector{greedyPath(steps, blank < 0 ? blank + classes : blank, call.flag("merge_repeated"))};
  });
}

Tensors beamLabels(const Call& call) {
  return decodeEach(call, [&](const Steps& steps) {
    BeamSearch search(call.integer("beam_width"));
    for (const llvm::ArrayRef<double> scores : steps) search.step(scores);
    std::vector<Path> paths(call.resultShape()[0]);
    for (auto [rank, path] : llvm::enumerate(paths)) path = search.path(rank, call.flag("merge_repeated"));
    return paths;
  });
}

constexpr Definition kDefinitions[] = {{"BeamLabels", beamLabels}, {"GreedyLabels", greedyLabels}};

} // namespace

Definitions ctcRoutines() { return kDefinitions; }

} // namespace tensmith::reference
