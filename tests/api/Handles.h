// The C API's handles with destructors, for tests. Whatever must succeed throws if it does not.
#pragma once

#include <gmock/gmock.h>
#include <tensmith/tensmith.h>

#include <cstring>
#include <memory>
#include <string>
#include <vector>

namespace tensmith::api::test {

using Flags = std::vector<std::pair<const char*, const char*>>;
using Floats = std::vector<float>;
using Sizes = std::vector<int64_t>;
using ModelHandle = std::shared_ptr<tensmith_model>;
using FunctionHandle = std::shared_ptr<tensmith_function>;

inline void check(tensmith_status status) {
  if (status != TENSMITH_OK) throw std::runtime_error(tensmith_last_error());
}

MATCHER_P2(FailsWith, status, text, "") {
  *result_listener << "saying: " << tensmith_last_error();
  return arg == status && std::strstr(tensmith_last_error(), text) != nullptr;
}

inline std::shared_ptr<tensmith_options> optionsOf(const Flags& flags) {
  std::shared_ptr<tensmith_options> options(tensmith_options_create(), tensmith_options_destroy);
  for (const auto& [flag, value] : flags) check(tensmith_options_add(options.get(), flag, value));
  return options;
}

inline std::string pathOf(const std::string& name) { return TENSMITH_TEST_MODELS "/" + name + ".mlir"; }

inline ModelHandle load(const std::string& path, Flags flags = {}) {
  flags.emplace_back("no-cache", nullptr);
  tensmith_model* model = nullptr;
  check(tensmith_model_load(path.c_str(), optionsOf(flags).get(), &model));
  return {model, tensmith_model_destroy};
}

inline ModelHandle loadBytes(const std::string& bytes, Flags flags = {}) {
  flags.emplace_back("no-cache", nullptr);
  tensmith_model* model = nullptr;
  check(tensmith_model_load_memory(bytes.data(), bytes.size(), optionsOf(flags).get(), &model));
  return {model, tensmith_model_destroy};
}

inline FunctionHandle functionOf(const ModelHandle& model, const Flags& flags = {}) {
  tensmith_function* function = nullptr;
  check(tensmith_function_create(model.get(), optionsOf(flags).get(), &function));
  return {function, tensmith_function_destroy};
}

inline std::string take(tensmith_bytes bytes) {
  std::string text(bytes.data, bytes.size);
  tensmith_free(bytes.data);
  return text;
}

inline tensmith_tensor view(const void* data, const Sizes& shape, tensmith_dtype dtype = TENSMITH_FLOAT32) {
  tensmith_tensor tensor{dtype, static_cast<int32_t>(shape.size()), {}, const_cast<void*>(data)};
  std::copy(shape.begin(), shape.end(), tensor.shape);
  return tensor;
}

inline Sizes shapeOf(const auto& tensor) { return {tensor.shape, tensor.shape + tensor.rank}; }

inline Floats floatsOf(const tensmith_tensor& tensor) {
  Floats values(tensmith_tensor_size(&tensor) / sizeof(float));
  std::copy_n(static_cast<const char*>(tensor.data), tensmith_tensor_size(&tensor),
              reinterpret_cast<char*>(values.data()));
  return values;
}

/// The first output of one run.
inline Floats run(const FunctionHandle& function, const std::vector<tensmith_tensor>& inputs) {
  std::vector<tensmith_tensor> outputs(tensmith_function_output_count(function.get()));
  const tensmith_status status =
      tensmith_function_run(function.get(), inputs.data(), inputs.size(), outputs.data(), outputs.size());
  const Floats values = status == TENSMITH_OK ? floatsOf(outputs[0]) : Floats();
  for (tensmith_tensor& output : outputs) tensmith_tensor_release(&output);
  check(status);
  return values;
}

/// Rows for the model `affine`, and what it gives for them.
inline const Floats kRows = {1, 0, 2, 0, 1, -1}, kAffineRows = {7.5, 0, 0, 0};

} // namespace tensmith::api::test
