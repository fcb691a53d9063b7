// Connectionist temporal classification: the decoders from a score for each class at each step to sequences of labels,
// and the loss of given labels.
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

Steps stepsOf(const Tensor& scores, int64_t item, int64_t length) {
  const ShapeRef shape = scores.shape();
  if (length < 0 || length > shape[0])
    fail("sequence {} should have {} steps, but there are {}", item, length, shape[0]);
  Steps steps;
  for (int64_t t = 0; t < length; ++t)
    steps.push_back(scores.values<double>().slice((t * shape[1] + item) * shape[2], shape[2]));
  return steps;
}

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
    for (const auto [rank, path] : llvm::enumerate(decode(stepsOf(scores, item, length)))) {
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
    std::vector<Path> paths;
    for (const int64_t rank : llvm::seq(call.resultShape()[0]))
      paths.push_back(search.path(rank, call.flag("merge_repeated")));
    return paths;
  });
}

//===--- The loss ---===//

using Table = std::vector<std::vector<double>>;

/// For each step and state, the log probability of the alignments of the steps before it that may go on to that state.
/// The states are the labels with blanks around them.
Table arrivals(const Table& logs, llvm::ArrayRef<int64_t> states, bool merges) {
  Table table(logs.size(), std::vector<double>(states.size(), -HUGE_VAL));
  std::fill_n(table[0].begin(), std::min<size_t>(2, states.size()), 0);
  for (size_t t = 1; t < logs.size(); ++t) {
    for (size_t state = 0; state < states.size(); ++state) {
      double& sum = table[t][state];
      const auto arriveFrom = [&](size_t from) { sum = logAdd(sum, table[t - 1][from] + logs[t - 1][states[from]]); };
      const bool isLabel = state % 2 == 1;
      if (merges || !isLabel) arriveFrom(state);
      if (state > 0) arriveFrom(state - 1);
      if (isLabel && state > 1 && !(merges && states[state] == states[state - 2])) arriveFrom(state - 2);
    }
  }
  return table;
}

/// The loss of one sequence, and its gradient by the scores.
std::pair<double, Table> lossOf(const Steps& steps, llvm::ArrayRef<int64_t> labels, bool merges) {
  Table logs;
  Table gradient;
  for (const llvm::ArrayRef<double> scores : steps) {
    const double total = std::accumulate(scores.begin(), scores.end(), -HUGE_VAL, logAdd);
    logs.emplace_back();
    gradient.emplace_back();
    for (const double score : scores) {
      logs.back().push_back(score - total);
      gradient.back().push_back(std::exp(score - total));
    }
  }
  Shape states(2 * labels.size() + 1, std::ssize(steps[0]) - 1);
  for (const auto [index, label] : llvm::enumerate(labels)) states[2 * index + 1] = label;
  const Table before = arrivals(logs, states, merges);
  const Table after = arrivals(Table(logs.rbegin(), logs.rend()), Shape(llvm::reverse(states)), merges);
  const auto through = [&](size_t t, size_t state) {
    return before[t][state] + logs[t][states[state]] + after[logs.size() - 1 - t][states.size() - 1 - state];
  };
  double total = -HUGE_VAL;
  for (size_t state = 0; state < states.size(); ++state) total = logAdd(total, through(0, state));
  for (size_t t = 0; t < logs.size() && total > -HUGE_VAL; ++t)
    for (const auto [state, label] : llvm::enumerate(states)) gradient[t][label] -= std::exp(through(t, state) - total);
  return {-total, gradient};
}

/// The labels of each sequence. A blank, which is the last class, may only pad them.
std::vector<Shape> labelsOf(const Call& call) {
  const int64_t blank = call[0].shape()[2] - 1;
  std::vector<Shape> sequences(call[3].count());
  for (const auto [entry, label] : llvm::enumerate(call[2].toIntegers())) {
    const int64_t item = call[1].integerAt(2 * entry);
    if (item < 0 || item >= std::ssize(sequences)) fail("the row {} is not one of {}", item, sequences.size());
    sequences[item].push_back(label);
  }
  for (Shape& labels : sequences) {
    if (call.flag("preprocess_collapse_repeated")) labels.erase(llvm::unique(labels), labels.end());
    while (!labels.empty() && labels.back() >= blank) labels.pop_back();
    for (const int64_t label : labels)
      if (label < 0 || label >= blank) fail("the label {} is not one of {}", label, blank);
  }
  return sequences;
}

Tensors loss(const Call& call) {
  const Tensor scores = convert(call[0], DType::F64);
  const int64_t batch = scores.shape()[1];
  const int64_t classes = scores.shape()[2];
  if (classes == 0) fail("there are no classes");
  const Tensor losses(DType::F64, batch);
  const Tensor gradients(DType::F64, scores.shape());
  for (const auto [item, labels] : llvm::enumerate(labelsOf(call))) {
    const Steps steps = stepsOf(scores, item, call[3].integerAt(item));
    if (steps.empty() || (labels.size() > steps.size() && call.flag("ignore_longer_outputs_than_inputs"))) continue;
    if (labels.size() > steps.size()) fail("sequence {} has {} labels for {} steps", item, labels.size(), steps.size());
    const auto [value, gradient] = lossOf(steps, labels, call.flag("ctc_merge_repeated"));
    losses.values<double>()[item] = value;
    for (const auto [t, row] : llvm::enumerate(gradient))
      llvm::copy(row, gradients.values<double>().begin() + (t * batch + item) * classes);
  }
  return {losses, gradients};
}

constexpr Definition kDefinitions[] = {{"BeamLabels", beamLabels}, {"CTCLoss", loss}, {"GreedyLabels", greedyLabels}};

} // namespace

Definitions ctcRoutines() { return kDefinitions; }

} // namespace tensmith::reference
