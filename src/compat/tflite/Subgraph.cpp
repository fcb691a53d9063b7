#include "compat/tflite/Subgraph.h"

#include "compat/tflite/Reporter.h"

#include <algorithm>
#include <utility>

namespace tensmith::lite {
namespace {

bool contains(std::span<const int> indices, int index) { return std::ranges::find(indices, index) != indices.end(); }

} // namespace

OptionsHandle optionsOf(std::initializer_list<std::pair<const char*, const char*>> flags) {
  OptionsHandle options(tensmith_options_create());
  if (!options) throw std::bad_alloc();
  for (const auto& [flag, value] : flags) check(tensmith_options_add(options.get(), flag, value));
  return options;
}

Subgraph::Subgraph(tensmith_model& model, const tensmith_tflite_subgraph& stored)
    : model_(model), stored_(stored), arguments_(stored.input_count), results_(stored.output_count) {
  for (const tensmith_tflite_tensor* tensor : std::span(stored.tensors, stored.tensor_count))
    if (tensors_.emplace_back(*tensor).is_variable) variables_.push_back(static_cast<int>(tensors_.size()) - 1);
  for (const int index : outputs()) {
    const bool hasValue = contains(inputs(), index) || tensors_[index].allocation_type == kTfLiteMmapRo ||
                          contains(outputs().first(receivers_.size()), index);
    receivers_.push_back(hasValue ? nullptr : &tensors_[index]);
  }
}

Subgraph::~Subgraph() {
  for (size_t position = 0; position < receivers_.size(); ++position)
    if (receivers_[position] == nullptr) tensmith_tensor_release(&results_[position]);
}

Tensor* Subgraph::tensor(int index) {
  return index >= 0 && std::cmp_less(index, tensors_.size()) ? &tensors_[index] : nullptr;
}

void Subgraph::resize(Tensor& input, Dims dims, bool strict) {
  if (input.allocation_type == kTfLiteMmapRo) throw Failure("'" + std::string(input.name) + "' is a constant");
  const Dims stated = dimsOf(input.dims_signature->size != 0 ? *input.dims_signature : *input.dims);
  if (strict && !std::ranges::equal(stated, dims, [](int own, int size) { return own == -1 || own == size; }))
    throw Failure("'" + std::string(input.name) + "' is " + toString(stated) + ", so it cannot have the shape " +
                  toString(dims) + ": only a dimension of -1 may change");
  if (std::ranges::equal(dimsOf(*input.dims), dims)) return;
  input.resize(dims);
  input.release();
  allocated_ = false;
}

void Subgraph::useMemory(int index, const TfLiteCustomAllocation& memory) {
  Tensor* chosen = tensor(index);
  if ((!contains(inputs(), index) && !contains(outputs(), index)) ||
      (chosen->allocation_type != kTfLiteArenaRw && chosen->allocation_type != kTfLiteCustom))
    throw Failure("tensor " + std::to_string(index) + " is no input or output of a fixed size, so it takes no memory");
  chosen->useMemory(memory);
}

void Subgraph::allocate() {
  if (allocated_) return;
  if (!function_) {
    tensmith_function* created = nullptr;
    check(tensmith_function_create(&model_, optionsOf({{"signature", stored_.signature}, {"resizable", nullptr}}).get(),
                                   &created));
    function_.reset(created);
  }
  for (size_t position = 0; position < arguments_.size(); ++position)
    arguments_[position] = tensors_[inputs()[position]].outline();
  check(tensmith_function_prepare(function_.get(), arguments_.data(), arguments_.size(), results_.data(),
                                  results_.size()));
  for (const int index : inputs())
    if (tensors_[index].allocation_type != kTfLiteMmapRo) tensors_[index].allocate();
  for (size_t position = 0; position < results_.size(); ++position)
    if (receivers_[position] != nullptr) receivers_[position]->expect(results_[position]);
  if (!variables_.empty()) check(tensmith_tflite_reset_variables(&model_));
  allocated_ = true;
}

void Subgraph::invoke() {
  if (!allocated_) throw Failure("the model is not ready: allocate its tensors first, and again after each resize");
  for (size_t position = 0; position < arguments_.size(); ++position)
    tensors_[inputs()[position]].lendAsInput(arguments_[position]);
  const auto forEachReceiver = [&](auto step, auto... more) {
    for (size_t position = 0; position < results_.size(); ++position)
      if (receivers_[position] != nullptr) (receivers_[position]->*step)(results_[position], more...);
  };
  forEachReceiver(&Tensor::lendAsOutput);
  const tensmith_status status =
      tensmith_function_run(function_.get(), arguments_.data(), arguments_.size(), results_.data(), results_.size());
  forEachReceiver(&Tensor::takeBack);
  forEachReceiver(&Tensor::publish, status == TENSMITH_OK);
  check(status);
}

} // namespace tensmith::lite
