// Runs two models, or one on two engines, on the same inputs, and measures how far apart each layer is.
#pragma once

#include "driver/inspect/Samples.h"

#include <cmath>

namespace tensmith::driver {

struct Difference {
  /// The type and shape on the first side; and on the second too, if they cannot be compared.
  std::string description;
  /// That of the first side; absent if they cannot be compared.
  std::optional<DType> type;
  /// The largest distance between two elements. Infinite if shapes, strings, NaNs or infinities differ.
  double error = 0;
  /// The largest finite magnitude on the second side.
  double magnitude = 0;
  int64_t differing = 0;
  /// Whether both sides are measured in stored integers, which have to be equal.
  bool discrete = false;
  /// The sums of the squared distances, and of the squared finite values on the second side.
  double squaredError = 0, squaredValue = 0;
  int64_t count = 0;

  double rmsError() const { return count == 0 ? 0 : std::sqrt(squaredError / static_cast<double>(count)); }
  /// As a share of the second side's root mean square.
  double relativeError() const { return squaredError == 0 ? 0 : std::sqrt(squaredError / squaredValue); }
  /// Takes in the difference of another run.
  void add(const Difference& other);
  bool within(double tolerance) const { return error <= (discrete ? 0 : tolerance * magnitude); }
};

/// Tensors that are quantised differently, or of which only one is, are compared as the real numbers they stand for.
Difference differenceOf(const Tensor& first, const std::optional<Quantization>& firstQuantization, const Tensor& second,
                        const std::optional<Quantization>& secondQuantization);

/// The same real values as `to` takes them. Only floats and quantised tensors are converted.
Tensor requantized(const Tensor& tensor, const Port& from, const Port& to);
/// The inputs of one signature as another takes them: by name, else by position.
Tensors translateInputs(const Tensors& inputs, const Signature& from, const Signature& to);

struct Comparison {
  struct Row {
    std::string name;
    Difference difference;
  };

  /// The named tensors that both models have. Fetching them keeps the compiler from fusing across them.
  std::vector<Row> layers;
  /// From a run that fetches nothing else, so of the very code that `run` uses. They are paired by position.
  std::vector<Row> outputs;
};

/// The `outputs` that one model gave for `inputs`, against those of a second from fresh state.
std::vector<Comparison::Row> compareResults(const Signature& first, const Tensors& inputs, const Tensors& outputs,
                                            Model& second, const Selection& selection);
/// See Comparison::layers.
std::vector<Comparison::Row> compareLayers(Model& first, const Selection& ofFirst, Model& second,
                                           const Selection& ofSecond, const Tensors& inputs);

/// `inputs` are for the first model. The second gets them by name, else by position, quantised as it takes them.
/// Every run starts from fresh state.
Comparison compare(Model& first, Model& second, const Selection& selection, const Tensors& inputs);

} // namespace tensmith::driver
