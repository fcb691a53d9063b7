// TensorFlow's tensors, and their way to and from Tensmith's.
#pragma once

#include "compat/tensorflow/Status.h"

#include <memory>
#include <span>
#include <vector>

struct TF_Tensor {
  TF_DataType type;
  std::vector<int64_t> shape;
  std::shared_ptr<void> data;
  size_t bytes = 0;
  /// Whether the memory came from the program.
  bool isLent = false;
};

namespace tensmith::compat {

/// The name of its type in Python, such as "float32".
std::string nameOf(TF_DataType type);

/// A tensor of the C API over the elements of a TF_Tensor, which must outlive it.
class TensorView {
public:
  /// Sets the status and returns false if Tensmith has no such tensor.
  bool show(const TF_Tensor* tensor, tensmith_tensor& view, TF_Status* status);

private:
  std::vector<tensmith_bytes> strings_;
};

/// Takes over a tensor that the C API allocated. `type` tells a quantised type from the integers that it stores.
TF_Tensor* adopt(tensmith_tensor& tensor, TF_DataType type);
/// From a TensorProto; null on failure.
TF_Tensor* decodeTensor(std::string_view message, TF_Status* status);

} // namespace tensmith::compat
