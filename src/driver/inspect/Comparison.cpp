#include "driver/inspect/Comparison.h"

#include "support/Error.h"
#include "support/Stage.h"

#include <complex>

namespace tensmith::driver {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double realOf(const Tensor& tensor, int64_t index, const std::optional<Quantization>& quantization) {
  const double stored = tensor.realAt(index);
  return quantization ? quantization->scale * (stored - static_cast<double>(quantization->zeroPoint)) : stored;
}

/// Complex numbers as pairs of reals; any other tensor as it is.
Tensor partsOf(const Tensor& tensor) {
  if (!isComplex(tensor.type())) return tensor;
  return tensor.reinterpreted(tensor.type() == DType::C64 ? DType::F32 : DType::F64, {tensor.count(), 2});
}

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : kInfinity;
}

} // namespace

Tensor requantized(const Tensor& tensor, const Port& from, const Port& to) {
  const auto isReal = [](const Port& port) { return isFloat(port.type) || port.quantization; };
  if (!isReal(from) || !isReal(to) || (from.type == to.type && from.quantization == to.quantization)) return tensor;
  std::vector<double> values(tensor.count());
  for (auto [index, value] : llvm::enumerate(values)) {
    value = realOf(tensor, static_cast<int64_t>(index), from.quantization);
    if (!to.quantization) continue;
    value = std::round(value / to.quantization->scale) + static_cast<double>(to.quantization->zeroPoint);
    value = std::fmin(std::fmax(value, minimumOf(to.type)), maximumOf(to.type));
  }
  return Tensor::ofReals(to.type, tensor.shape(), values);
}

Tensors translateInputs(const Tensors& inputs, const Signature& from, const Signature& to) {
  if (from.inputs.size() != to.inputs.size())
    fail("the first model takes {} inputs, but the second takes {}", from.inputs.size(), to.inputs.size());
  const auto namesake = [&](const Port& port) {
    return llvm::find_if(from.inputs, [&](const Port& other) { return other.name() == port.name(); });
  };
  const bool byName = llvm::all_of(to.inputs, [&](const Port& port) { return namesake(port) != from.inputs.end(); });
  Tensors translated;
  for (const Port& port : to.inputs) {
    const size_t position = byName ? namesake(port) - from.inputs.begin() : translated.size();
    translated.push_back(requantized(inputs[position], from.inputs[position], port));
  }
  return translated;
}

void Difference::add(const Difference& other) {
  description = other.description;
  type = other.type;
  error = std::max(error, other.error);
  magnitude = std::max(magnitude, other.magnitude);
  differing += other.differing;
  discrete = other.discrete;
  squaredError += other.squaredError;
  squaredValue += other.squaredValue;
  count += other.count;
}

namespace {

std::vector<Comparison::Row> compareOutputs(Model& first, const Selection& ofFirst, Model& second,
                                            const Selection& ofSecond, const Tensors& inputs) {
  Function left(first, ofFirst);
  const Tensors accepted = left.signature().accept(inputs);
  first.resetState();
  return compareResults(left.signature(), accepted, left(accepted), second, ofSecond);
}

std::vector<std::string> layersOf(Model& model, const Selection& selection) {
  if (model.compiler().source().library() != nullptr) return {};
  return passes::labelsOf(passes::entryOf(model.compiler().source().module(selection)->get(), selection.signature));
}

} // namespace

Difference differenceOf(const Tensor& first, const std::optional<Quantization>& firstQuantization, const Tensor& second,
                        const std::optional<Quantization>& secondQuantization) {
  const auto kindOf = [](const Tensor& tensor) {
    return std::pair(tensor.type() == DType::String, isComplex(tensor.type()));
  };
  if (first.shape() != second.shape() || kindOf(first) != kindOf(second))
    return {.description = format("{} against {}", first.describe(), second.describe()),
            .error = kInfinity,
            .differing = first.count(),
            .squaredError = kInfinity,
            .squaredValue = 1,
            .count = 1};

  Difference difference{.description = first.describe(), .type = first.type()};
  const auto note = [&](double error) {
    difference.error = std::max(difference.error, error);
    difference.differing += error > 0 ? 1 : 0;
    difference.squaredError += error * error;
    ++difference.count;
  };
  if (first.type() == DType::String) {
    for (const auto [a, b] : llvm::zip(first.values<std::string>(), second.values<std::string>()))
      note(a == b ? 0 : kInfinity);
    return difference;
  }
  const Tensor lefts = partsOf(first), rights = partsOf(second);
  // A format without quantised types, such as StableHLO, gives the stored integers.
  difference.discrete = !isFloat(lefts.type()) && first.type() == second.type() &&
                        (firstQuantization == secondQuantization || !firstQuantization || !secondQuantization);
  for (int64_t index = 0; index < lefts.count(); ++index) {
    const double a = realOf(lefts, index, difference.discrete ? std::nullopt : firstQuantization);
    const double b = realOf(rights, index, difference.discrete ? std::nullopt : secondQuantization);
    // Distinct 64-bit integers can round to one double.
    const bool distinct = difference.discrete && lefts.integerAt(index) != rights.integerAt(index);
    note(std::max(distance(a, b), distinct ? 1.0 : 0.0));
    if (!std::isfinite(b)) continue;
    difference.magnitude = std::max(difference.magnitude, std::abs(b));
    difference.squaredValue += b * b;
  }
  return difference;
}

std::vector<Comparison::Row> compareResults(const Signature& first, const Tensors& inputs, const Tensors& outputs,
                                            Model& second, const Selection& selection) {
  Function right(second, selection);
  const Signature& other = right.signature();
  if (first.outputs.size() != other.outputs.size())
    fail("the first model has {} outputs, but the second has {}; choose some with --output", first.outputs.size(),
         other.outputs.size());
  second.resetState();
  const Tensors rights = right(translateInputs(inputs, first, other));
  std::vector<Comparison::Row> rows;
  for (const auto [port, tensor, otherPort, given] : llvm::zip(first.outputs, outputs, other.outputs, rights))
    rows.push_back({port.name(), differenceOf(tensor, port.quantization, given, otherPort.quantization)});
  return rows;
}

std::vector<Comparison::Row> compareLayers(Model& first, const Selection& ofFirst, Model& second,
                                           const Selection& ofSecond, const Tensors& inputs) {
  llvm::StringSet<> others;
  others.insert_range(layersOf(second, ofSecond));
  std::vector<std::string> shared = layersOf(first, ofFirst);
  std::erase_if(shared, [&](const std::string& name) { return !others.contains(name); });
  if (shared.empty()) return {};
  // Naming every input keeps those that no layer needs.
  const auto layers = [&](Model& model, const Selection& selection) {
    Selection fetched{selection.signature, shared, selection.feeds};
    const Function whole(model, selection);
    for (const Port& port : whole.signature().inputs) fetched.feeds.push_back({port.name()});
    return fetched;
  };
  return compareOutputs(first, layers(first, ofFirst), second, layers(second, ofSecond), inputs);
}

Comparison compare(Model& first, Model& second, const Selection& selection, const Tensors& inputs) {
  const Stage stage("comparing");
  Comparison comparison{.outputs = compareOutputs(first, selection, second, selection, inputs)};
  if (selection.outputs.empty()) comparison.layers = compareLayers(first, selection, second, selection, inputs);
  return comparison;
}

} // namespace tensmith::driver
