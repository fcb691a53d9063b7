#include "driver/convert/SelfCheck.h"

#include "dialects/hub/SearchOps.h"
#include "driver/inspect/Comparison.h"
#include "formats/tensorflow/Writer.h"
#include "passes/Rewrite.h"
#include "support/Decimal.h"

namespace tensmith::driver {
namespace {

using Row = Comparison::Row;

/// The sizes that are tried for a free batch and for any other free dimension, until the source runs. A batch of 2
/// shows that the result can be resized.
constexpr std::pair<int64_t, int64_t> kFreeSizes[] = {{2, 32}, {1, 32}, {1, 1}};

/// Reordered sums differ by far less, and a wrong op by far more.
bool agrees(const Difference& difference) {
  const bool isHalf = difference.type == DType::F16 || difference.type == DType::BF16;
  constexpr double kNegligible = 1e-6;
  return difference.within(isHalf ? 2e-2 : 1e-3) || difference.error < kNegligible;
}

std::vector<NamedShape> shapesFor(const Signature& signature, const Request& request, const Tensors& given,
                                  std::pair<int64_t, int64_t> free) {
  std::vector<NamedShape> shapes;
  for (const auto [index, port] : llvm::enumerate(signature.inputs)) {
    std::optional<Shape> shape = port.shape;
    for (const Feed& feed : request.feeds)
      if (feed.shape && signature.inputNamed(feed.name) == index) shape = feed.shape;
    if (!shape || given[index]) continue;
    for (auto [axis, size] : llvm::enumerate(*shape))
      if (size == kFree) size = axis == 0 ? free.first : free.second;
    shapes.push_back({format("arg{}", index), *shape});
  }
  return shapes;
}

std::string nameInGraph(llvm::StringRef tensor) {
  const auto [node, port] = tensor.rsplit(':');
  const bool hasPort = !port.empty() && llvm::all_of(port, llvm::isDigit);
  return hasPort ? graphdef::validNodeName(node) + ":" + port.str() : graphdef::validNodeName(tensor);
}

class Checker {
public:
  Checker(Model& source, const Request& request, Model& result) : source_(source), result_(result), from_(request) {}

  Verdict run(bool hasSignatures, llvm::ArrayRef<NamedTensor> samples) {
    std::optional<Function> original;
    try {
      original.emplace(source_, from_);
    } catch (const Error& error) {
      return {format("the source cannot run here, since {}", error.what())};
    }
    const Signature& signature = original->signature();
    const Tensors given = signature.arrange(samples);
    try {
      runSource(*original, given);
    } catch (const Error& error) {
      if (!samples.empty()) throw;
      return {format("the source needs real inputs, which --input gives: {}", error.what())};
    }
    address(signature, hasSignatures);
    if (const auto unknown = passes::unsupportedOps(result_.compiler().source().select(to_)->get()); !unknown.empty())
      return {format("its op {} cannot run here", unknown.front().kind)};
    return judge(compareResults(signature, inputs_, expected_, result_, to_));
  }

private:
  void runSource(Function& original, const Tensors& given) {
    for (const auto& free : kFreeSizes) {
      try {
        const Signature& signature = original.signature();
        inputs_ = signature.accept(withSamples(original, given, shapesFor(signature, from_, given, free)));
        source_.resetState();
        expected_ = original(inputs_);
        return source_.resetState();
      } catch (const Error&) {
        if (&free == std::end(kFreeSizes) - 1) throw;
      }
    }
  }

  void address(const Signature& signature, bool hasSignatures) {
    if (!hasSignatures) {
      for (const Port& port : signature.inputs) to_.feeds.push_back({nameInGraph(port.name())});
      for (const Port& port : signature.outputs) to_.outputs.push_back(nameInGraph(port.name()));
    } else if (llvm::is_contained(result_.compiler().source().signatures(), signature.key)) {
      to_.signature = signature.key;
    }
  }

  Verdict judge(llvm::ArrayRef<Row> outputs) {
    const auto* apart = llvm::find_if(outputs, [](const Row& row) { return !agrees(row.difference); });
    Verdict verdict;
    if (apart == outputs.end()) {
      for (const auto& [name, difference] : outputs)
        if (difference.magnitude > 0) verdict.error = std::max(verdict.error, difference.error / difference.magnitude);
      return verdict;
    }
    const HeldModule module = source_.compiler().source().select(from_);
    if (!passes::opsIn<hub::RandomOp>(module->get()).empty() ||
        !passes::opsIn<hub::MultinomialOp>(module->get()).empty())
      return {format("the output '{}' depends on random numbers", apart->name)};
    const Row first = firstDifferingLayer().value_or(*apart);
    fail("the result differs from the source, first at '{}' ({}): by {} in values up to {}; --no-verify writes it "
         "anyway",
         first.name, first.difference.description, decimal(first.difference.error, 3),
         decimal(first.difference.magnitude, 3));
  }

  /// A tensor that the result has in another shape under the same name is not the same tensor.
  std::optional<Row> firstDifferingLayer() {
    try {
      for (const Row& row : compareLayers(source_, from_, result_, to_, inputs_))
        if (row.difference.type && !agrees(row.difference)) return row;
    } catch (const Error&) {
      return std::nullopt;
    }
    return std::nullopt;
  }

  Model &source_, &result_;
  Request from_, to_;
  Tensors inputs_, expected_;
};

} // namespace

Verdict selfCheck(Model& source, const Request& request, Model& result, bool hasSignatures,
                  llvm::ArrayRef<NamedTensor> samples) {
  return Checker(source, request, result).run(hasSignatures, samples);
}

} // namespace tensmith::driver
