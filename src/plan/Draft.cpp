#include "plan/Draft.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>

namespace tensmith::plan {

int Draft::add(const View& view) { return add(view.address, view.type, view.broadcastTo(kernel.domain).strides); }

int Draft::add(Address address, DType type, ShapeRef strides) {
  const Operand operand{type, Shape(strides)};
  const int count = static_cast<int>(kernel.operands.size());
  for (int index = 0; index < count; ++index)
    if (step.addresses[index] == address && kernel.operands[index] == operand) return index;
  kernel.operands.push_back(operand);
  step.addresses.push_back(address);
  return count;
}

void Draft::permute(ShapeRef permutation) {
  const auto apply = [&](Shape& values) {
    const Shape old = values;
    for (int64_t axis = 0; axis < rank(); ++axis) values[axis] = old[permutation[axis]];
  };
  apply(kernel.domain);
  for (Operand& operand : kernel.operands) apply(operand.strides);
}

void Draft::moveAxis(int64_t from, int64_t to) {
  Shape permutation = llvm::to_vector(llvm::seq(rank()));
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  permute(permutation);
}

void Draft::insertAxis(int64_t axis) {
  kernel.domain.insert(kernel.domain.begin() + axis, 1);
  for (Operand& operand : kernel.operands) operand.strides.insert(operand.strides.begin() + axis, 0);
}

void Draft::split(int64_t axis, int64_t inner) {
  insertAxis(axis);
  kernel.domain[axis] = kernel.domain[axis + 1] / inner;
  kernel.domain[axis + 1] = inner;
  for (Operand& operand : kernel.operands) operand.strides[axis] = operand.strides[axis + 1] * inner;
}

void Draft::narrow(int64_t axis, int64_t start, int64_t count) {
  kernel.domain[axis] = count;
  for (auto [operand, address] : llvm::zip(kernel.operands, step.addresses))
    address.offset += start * operand.strides[axis] * sizeOf(operand.type);
}

void Draft::eraseAxis(int64_t axis) {
  kernel.domain.erase(kernel.domain.begin() + axis);
  for (Operand& operand : kernel.operands) operand.strides.erase(operand.strides.begin() + axis);
}

int64_t Draft::collapse(int64_t begin, int64_t end) {
  for (int64_t axis = end - 1; axis >= begin; --axis) {
    const auto stepsEvenly = [&](const Operand& operand) {
      return operand.strides[axis] == operand.strides[axis + 1] * kernel.domain[axis + 1];
    };
    if (kernel.domain[axis] != 1) {
      if (axis + 1 == end || !llvm::all_of(kernel.operands, stepsEvenly)) continue;
      kernel.domain[axis + 1] *= kernel.domain[axis];
    }
    eraseAxis(axis);
    --end;
  }
  return end - begin;
}

} // namespace tensmith::plan
