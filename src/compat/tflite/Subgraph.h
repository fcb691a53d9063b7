// One subgraph of an interpreter: its tensors, and the function that computes its outputs from its inputs.
#pragma once

#include "compat/tflite/Tensor.h"

#include <deque>

namespace tensmith::lite {

template <auto destroy>
struct Destroy {
  void operator()(auto* handle) const { destroy(handle); }
};
using ModelHandle = std::unique_ptr<tensmith_model, Destroy<tensmith_model_destroy>>;
using OptionsHandle = std::unique_ptr<tensmith_options, Destroy<tensmith_options_destroy>>;

/// Options from pairs of a flag and its value.
OptionsHandle optionsOf(std::initializer_list<std::pair<const char*, const char*>> flags);

/// The model must outlive it. Whatever fails throws.
class Subgraph {
public:
  Subgraph(tensmith_model& model, const tensmith_tflite_subgraph& stored);
  ~Subgraph();
  Subgraph(const Subgraph&) = delete;
  Subgraph& operator=(const Subgraph&) = delete;

  /// Indices of tensors.
  std::span<const int> inputs() const { return {stored_.inputs, stored_.input_count}; }
  std::span<const int> outputs() const { return {stored_.outputs, stored_.output_count}; }
  std::span<const int> variables() const { return variables_; }
  /// Null if there is none.
  Tensor* tensor(int index);

  /// If `strict`, only free dimensions may change.
  void resize(Tensor& input, Dims dims, bool strict);
  void useMemory(int index, const TfLiteCustomAllocation& memory);
  void allocate();
  void invoke();

private:
  tensmith_model& model_;
  const tensmith_tflite_subgraph& stored_;
  std::deque<Tensor> tensors_;
  std::vector<int> variables_;
  std::unique_ptr<tensmith_function, Destroy<tensmith_function_destroy>> function_;
  bool allocated_ = false;

  std::vector<tensmith_tensor> arguments_, results_;
  /// The tensor that takes each result. Null if that has its value anyway: an input, a constant or an earlier output.
  std::vector<Tensor*> receivers_;
};

} // namespace tensmith::lite
