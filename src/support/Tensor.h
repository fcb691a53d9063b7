// A dense, row-major array with shared storage.
#pragma once

#include "support/DType.h"
#include "support/Shape.h"

#include <llvm/ADT/ArrayRef.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <vector>

namespace tensmith {

/// Copies share their elements. Write only to a tensor that you have just allocated.
class Tensor {
public:
  /// The alignment of the storage that a tensor allocates.
  static constexpr int64_t kAlignment = 64;

  /// An absent tensor, such as an optional operand that was left out.
  Tensor() = default;
  /// Allocates zeros, or empty strings. Throws past the limits in Shape.h.
  Tensor(DType type, ShapeRef shape);

  /// A tensor over `bytes`, which `owner` keeps alive. Checks their size, and copies them if they are misaligned.
  static Tensor over(DType type, ShapeRef shape, llvm::ArrayRef<std::byte> bytes, std::shared_ptr<const void> owner);

  template <class T>
  static Tensor of(ShapeRef shape, llvm::ArrayRef<T> values) {
    Tensor tensor(dtypeFor<T>(), shape);
    tensor.checkCount(values.size());
    std::copy(values.begin(), values.end(), tensor.values<T>().begin());
    return tensor;
  }
  /// A tensor of any real numeric type, from values that the type can hold.
  static Tensor ofIntegers(DType type, ShapeRef shape, llvm::ArrayRef<int64_t> values);
  static Tensor ofReals(DType type, ShapeRef shape, llvm::ArrayRef<double> values);

  explicit operator bool() const { return storage_ != nullptr; }
  DType type() const { return type_; }
  ShapeRef shape() const { return shape_; }
  int64_t rank() const { return static_cast<int64_t>(shape_.size()); }
  int64_t count() const { return count_; }
  int64_t byteSize() const { return count_ * sizeOf(type_); }

  std::byte* data() const { return static_cast<std::byte*>(storage_.get()); }
  llvm::ArrayRef<std::byte> bytes() const { return {data(), static_cast<size_t>(byteSize())}; }

  /// The elements, which must be of type `T`; `uint16_t` also gives the bits of the 16-bit floats.
  template <class T>
  llvm::MutableArrayRef<T> values() const {
    checkType(dtypeFor<T>());
    return {static_cast<T*>(storage_.get()), static_cast<size_t>(count_)};
  }

  /// One element of any real numeric type, converted as by static_cast.
  int64_t integerAt(int64_t index) const;
  double realAt(int64_t index) const;
  std::vector<int64_t> toIntegers() const;

  /// The same storage under another shape, or another numeric type too. The byte size must not change.
  Tensor reshaped(ShapeRef shape) const;
  Tensor reinterpreted(DType type, ShapeRef shape) const;
  Tensor clone() const;

  /// "float32 1x224x224x3".
  std::string describe() const;
  /// Whether type, shape and every bit agree.
  bool identicalTo(const Tensor& other) const;

private:
  void checkType(DType wanted) const;
  void checkCount(size_t count) const;

  DType type_ = DType::F32;
  Shape shape_;
  int64_t count_ = 0;
  std::shared_ptr<void> storage_;
};

} // namespace tensmith
