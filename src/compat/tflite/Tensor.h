// A TfLiteTensor with the memory that its pointers lead to.
#pragma once

#include <tensmith/tensmith.h>
#include <tensorflow/lite/c/common.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace tensmith::lite {

using Dims = std::span<const int>;

inline Dims dimsOf(const TfLiteIntArray& array) { return {array.data, static_cast<size_t>(array.size)}; }
/// "1x224x224x3".
std::string toString(Dims dims);

/// Users may write to the struct. The data of strings is from malloc; any other that is not ours is the user's.
class Tensor : public TfLiteTensor {
public:
  explicit Tensor(const tensmith_tflite_tensor& stored);
  ~Tensor();
  Tensor(const Tensor&) = delete;
  Tensor& operator=(const Tensor&) = delete;

  /// Throws for a negative size. The data stays as it is until allocate().
  void resize(Dims sizes);
  /// Takes the data away, unless it is the user's.
  void release();
  /// Gives it zeros, unless it has data of its size. Throws if that of the user is too small.
  void allocate();
  void useMemory(const TfLiteCustomAllocation& memory);

  /// Its type and shape. Throws if it is not a tensor of plain values.
  tensmith_tensor outline() const;
  /// With its data. Throws for strings whose table is inconsistent.
  void lendAsInput(tensmith_tensor& input);
  /// Takes the shape that preparing gave, and memory for it. If that is not known, each run decides it.
  void expect(const tensmith_tensor& result);
  /// A run may replace the memory, so takeBack() must follow even if it fails.
  void lendAsOutput(tensmith_tensor& output);
  void takeBack(const tensmith_tensor& output) noexcept;
  /// Then takes the shape of that output, and encodes its strings if the run computed them.
  void publish(const tensmith_tensor& output, bool isComputed);

private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  TfLiteIntArray* keep(Dims values);
  void describeQuantization(const tensmith_tflite_tensor& stored);
  void describeSparsity(const tensmith_tflite_sparsity& stored);
  void takeShapeOf(const tensmith_tensor& result);
  bool isInUsersMemory() const { return type != kTfLiteString && data.data != nullptr && data.data != own_; }

  tensmith_dtype dtype_;
  /// From Tensmith, with its size. For strings it is the table of the last result.
  void* own_ = nullptr;
  size_t ownBytes_ = 0;
  size_t customBytes_ = 0;
  std::vector<tensmith_bytes> strings_;

  TfLiteAffineQuantization affine_{};
  TfLiteSparsity sparsity_{};
  std::vector<TfLiteDimensionMetadata> levels_;
  std::vector<std::unique_ptr<void, Free>> arrays_;
};

} // namespace tensmith::lite
