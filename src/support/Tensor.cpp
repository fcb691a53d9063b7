#include "support/Tensor.h"

#include "support/Elements.h"
#include "support/Error.h"
#include "support/Memory.h"
#include "support/Saturation.h"
#include "support/TensorLimits.h"

#include <cstdlib>
#include <cstring>

namespace tensmith {
namespace {

int64_t checkedCount(DType type, ShapeRef shape) {
  checkTensorLimits(type, shape);
  return elementCount(shape);
}

/// calloc leaves large blocks untouched until they are written.
std::shared_ptr<void> allocateZeros(int64_t bytes) {
  std::shared_ptr<void> block(std::calloc(bytes + Tensor::kAlignment, 1), std::free);
  if (!block) fail("out of memory for a tensor of {} bytes", bytes);
  const auto excess = static_cast<int64_t>(reinterpret_cast<uintptr_t>(block.get()) % Tensor::kAlignment);
  return {block, static_cast<std::byte*>(block.get()) + (Tensor::kAlignment - excess)};
}

template <class Number>
Number elementAt(const Tensor& tensor, int64_t index) {
  if (tensor.type() == DType::F16) return saturatingCast<Number>(halfToFloat(tensor.values<uint16_t>()[index]));
  if (tensor.type() == DType::BF16) return saturatingCast<Number>(bfloatToFloat(tensor.values<uint16_t>()[index]));
  return visitNative(tensor, [&](auto* elements) { return saturatingCast<Number>(elements[index]); });
}

template <class Number>
void assign(const Tensor& tensor, llvm::ArrayRef<Number> values) {
  if (tensor.type() == DType::F16 || tensor.type() == DType::BF16) {
    const auto narrow = tensor.type() == DType::F16 ? floatToHalf : floatToBfloat;
    std::ranges::transform(values, tensor.values<uint16_t>().begin(),
                           [&](Number value) { return narrow(static_cast<float>(value)); });
    return;
  }
  visitNative(tensor, [&]<class T>(T* elements) {
    std::ranges::transform(values, elements, [](Number value) { return saturatingCast<T>(value); });
  });
}

} // namespace

Tensor::Tensor(DType type, ShapeRef shape) : type_(type), shape_(shape), count_(checkedCount(type, shape)) {
  requireMemory(count_ * footprintOf(type), "a tensor");
  if (type == DType::String)
    storage_ = std::make_shared<std::string[]>(count_ + 1);
  else
    storage_ = allocateZeros(byteSize());
}

Tensor Tensor::over(DType type, ShapeRef shape, llvm::ArrayRef<std::byte> bytes, std::shared_ptr<const void> owner) {
  if (type == DType::String) fail("strings have no fixed size, so they cannot be read from raw bytes");
  const int64_t count = checkedCount(type, shape);
  if (count * sizeOf(type) != static_cast<int64_t>(bytes.size()))
    fail("{} {} needs {} bytes, but there are {}", nameOf(type), toString(shape), count * sizeOf(type), bytes.size());
  if (count == 0) return {type, shape};
  Tensor tensor;
  tensor.type_ = type;
  tensor.shape_ = Shape(shape);
  tensor.count_ = count;
  tensor.storage_ = {std::const_pointer_cast<void>(std::move(owner)), const_cast<std::byte*>(bytes.data())};
  return reinterpret_cast<uintptr_t>(bytes.data()) % sizeOf(type) == 0 ? tensor : tensor.clone();
}

Tensor Tensor::ofIntegers(DType type, ShapeRef shape, llvm::ArrayRef<int64_t> values) {
  Tensor tensor(type, shape);
  tensor.checkCount(values.size());
  assign(tensor, values);
  return tensor;
}

Tensor Tensor::ofReals(DType type, ShapeRef shape, llvm::ArrayRef<double> values) {
  Tensor tensor(type, shape);
  tensor.checkCount(values.size());
  assign(tensor, values);
  return tensor;
}

int64_t Tensor::integerAt(int64_t index) const { return elementAt<int64_t>(*this, index); }
double Tensor::realAt(int64_t index) const { return elementAt<double>(*this, index); }

std::vector<int64_t> Tensor::toIntegers() const {
  std::vector<int64_t> integers(count_);
  for (int64_t index = 0; index < count_; ++index) integers[index] = integerAt(index);
  return integers;
}

Tensor Tensor::reshaped(ShapeRef shape) const {
  if (checkedCount(type_, shape) != count_) fail("cannot reshape {} to {}", describe(), toString(shape));
  Tensor tensor = *this;
  tensor.shape_ = Shape(shape);
  return tensor;
}

Tensor Tensor::reinterpreted(DType type, ShapeRef shape) const { return over(type, shape, bytes(), storage_); }

Tensor Tensor::clone() const {
  Tensor copy(type_, shape_);
  if (type_ == DType::String)
    std::ranges::copy(values<std::string>(), copy.values<std::string>().begin());
  else
    std::memcpy(copy.data(), data(), byteSize());
  return copy;
}

std::string Tensor::describe() const { return format("{} {}", nameOf(type_), toString(shape_)); }

bool Tensor::identicalTo(const Tensor& other) const {
  if (type_ != other.type_ || shape_ != other.shape_) return false;
  if (type_ == DType::String) return std::ranges::equal(values<std::string>(), other.values<std::string>());
  return count_ == 0 || std::memcmp(data(), other.data(), byteSize()) == 0;
}

void Tensor::checkType(DType wanted) const {
  const bool asBits = wanted == DType::U16 && (type_ == DType::F16 || type_ == DType::BF16);
  if (wanted != type_ && !asBits) fail("expected {} elements, but found {}", nameOf(wanted), nameOf(type_));
}

void Tensor::checkCount(size_t count) const {
  if (static_cast<int64_t>(count) != count_) fail("{} needs {} values, but there are {}", describe(), count_, count);
}

} // namespace tensmith
