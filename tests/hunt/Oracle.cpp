#include "hunt/Oracle.h"

#include "dialects/hub/CoreOps.h"
#include "support/Error.h"

namespace tensmith::hunt {
namespace {

double distance(const Tensor& a, const Tensor& b, int64_t index) {
  const double x = a.realAt(index), y = b.realAt(index);
  if (!isFloat(b.type())) return a.integerAt(index) == b.integerAt(index) ? 0 : std::max(std::abs(x - y), 1.0);
  if (x == y || (std::isnan(x) && std::isnan(y))) return 0;
  return std::isfinite(x) && std::isfinite(y) ? std::abs(x - y) : INFINITY;
}

std::string describe(const Tensor& found, const Tensor& wanted, int64_t index) {
  const auto text = [&](const Tensor& tensor) {
    return isFloat(tensor.type()) ? format("{:e9}", tensor.realAt(index)) : format("{}", tensor.integerAt(index));
  };
  return format("element {} of {} is {}, but should be {}", index, wanted.describe(), text(found), text(wanted));
}

std::string firstFault(const Runs& found, const Runs& wanted, llvm::function_ref<std::string(size_t, size_t)> check) {
  for (const size_t run : llvm::seq(wanted.size())) {
    if (found[run].size() != wanted[run].size())
      return format("there are {} outputs, not {}", found[run].size(), wanted[run].size());
    for (const size_t output : llvm::seq(wanted[run].size()))
      if (const std::string fault = check(run, output); !fault.empty())
        return format("run {}, y{}: {}", run, output, fault);
  }
  return {};
}

/// The interpreter takes neither quantised arithmetic nor recurrent layers. Any other model meets no pass but
/// inference.
void lowerIfNeeded(mlir::ModuleOp module, const passes::Options& options) {
  bool needed = false;
  passes::entryOf(module).walk([&](mlir::Operation* op) {
    needed = needed || (op->getNumResults() > 0 && op->getNumRegions() == 0 && !reference::canEvaluate(op));
  });
  if (needed)
    passes::runPipeline(module, options, [](const passes::Pass& pass) { return pass.role == passes::Role::Lowering; });
}

} // namespace

Oracle::Oracle(const Case& subject, Arithmetic arithmetic)
    : roundoff_(arithmetic), program_(subject,
                                      [&](mlir::ModuleOp module) {
                                        passes::Options options = subject.passOptions();
                                        options.fold = false;
                                        lowerIfNeeded(module, options);
                                        roundoff_.instrument(module);
                                      }),
      outputs_(program_.run()) {
  for (const Tensors& run : outputs_) {
    std::vector<Spread>& spreads = spreads_.emplace_back();
    for (const Tensor& output : run) spreads.push_back({std::vector<double>(output.count())});
  }
}

const Roundoff& Oracle::roundoff() {
  if (samples_ == 0) sample();
  return roundoff_;
}

void Oracle::sample() {
  ++samples_;
  const Runs disturbed = program_.run(roundoff_.hooks());
  for (auto [run, wanted, spreads] : llvm::zip(disturbed, outputs_, spreads_))
    for (auto [other, right, spread] : llvm::zip(run, wanted, spreads)) {
      spread.shapeVaries = spread.shapeVaries || other.shape() != right.shape();
      if (spread.shapeVaries) continue;
      for (auto [index, furthest] : llvm::enumerate(spread.distances))
        furthest = std::max(furthest, distance(other, right, static_cast<int64_t>(index)));
    }
}

std::string Oracle::faultIn(const Tensor& found, const Tensor& wanted, const Spread& spread, int mostSamples) {
  const auto await = [&](auto isExplained) {
    while (!isExplained() && !spread.shapeVaries && samples_ < mostSamples) sample();
    return isExplained() || spread.shapeVaries;
  };
  // Files hold bfloat16 as float32.
  const bool sameType = found.type() == wanted.type() || (wanted.type() == DType::BF16 && found.type() == DType::F32);
  if (!sameType || !await([&] { return found.shape() == wanted.shape(); }))
    return format("it is {}, but should be {}", found.describe(), wanted.describe());
  if (found.shape() != wanted.shape()) return {};
  double largest = 0;
  for (const int64_t index : llvm::seq(wanted.count()))
    if (std::isfinite(wanted.realAt(index))) largest = std::max(largest, std::abs(wanted.realAt(index)));
  for (const int64_t index : llvm::seq(wanted.count())) {
    const double error = distance(found, wanted, index);
    if (!await([&] { return error <= 2 * spread.distances[index]; }))
      return format("{} within {:e1}", describe(found, wanted, index), 2 * spread.distances[index]);
    ++(error == 0 ? equal : 2 * spread.distances[index] <= 1e-3 * largest ? close : loose);
  }
  return {};
}

std::string Oracle::faultIn(const Runs& found, int mostSamples) {
  return firstFault(found, outputs_, [&](size_t run, size_t output) {
    return faultIn(found[run][output], outputs_[run][output], spreads_[run][output], mostSamples);
  });
}

std::string differenceBetween(const Runs& found, const Runs& wanted) {
  return firstFault(found, wanted, [&](size_t run, size_t output) -> std::string {
    const Tensor &one = found[run][output], &other = wanted[run][output];
    if (one.shape() != other.shape()) return format("it is {}, but should be {}", one.describe(), other.describe());
    for (const int64_t index : llvm::seq(other.count()))
      if (distance(one, other, index) != 0 ||
          (other.realAt(index) == 0 && std::signbit(one.realAt(index)) != std::signbit(other.realAt(index))))
        return describe(one, other, index);
    return {};
  });
}

} // namespace tensmith::hunt
