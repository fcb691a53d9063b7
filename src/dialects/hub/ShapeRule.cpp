#include "dialects/hub/ShapeRule.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Functions.h"
#include "support/Error.h"

namespace tensmith::hub {
namespace {

Domain domainOf(mlir::Value value) {
  const DType type = dtypeOf(value);
  if (isFloat(type) || isQuantized(value)) return kFloats;
  if (isInteger(type)) return kIntegers;
  if (isComplex(type)) return kComplex;
  return type == DType::Bool ? kBools : kStrings;
}

std::string describeDomain(unsigned domain) {
  std::string text;
  unsigned bit = 1;
  for (const char* name : {"bools", "integers", "floats", "complex numbers", "strings"}) {
    if ((domain & bit) != 0) text += (text.empty() ? "" : " or ") + std::string(name);
    bit *= 2;
  }
  return text;
}

std::string describeElements(mlir::Value value) {
  return (isQuantized(value) ? "quantised " : "") + nameOf(dtypeOf(value)).str();
}

} // namespace

Tensor Operands::given(mlir::Value operand) const {
  if (tensors_.empty()) return {};
  return tensors_[llvm::find(op_->getOperands(), operand) - op_->operand_begin()];
}

MaybeShape Operands::shape(mlir::Value operand) const {
  return tensors_.empty() ? shapeIfRanked(operand) : Shape(given(operand).shape());
}

llvm::SmallVector<MaybeShape> Operands::shapes() const {
  if (tensors_.empty()) return llvm::map_to_vector(op_->getOperands(), shapeIfRanked);
  return llvm::map_to_vector(tensors_, [](const Tensor& tensor) { return MaybeShape(tensor.shape()); });
}

Shape Operands::shape(mlir::Value operand, int64_t rank, llvm::StringRef role) const {
  Shape found = shape(operand).value_or(Shape(rank, kFree));
  if (std::ssize(found) != rank) fail("{} must have rank {}, but has the shape {}", role, rank, toString(found));
  return found;
}

Tensor Operands::value(mlir::Value operand) const { return tensors_.empty() ? constantOf(operand) : given(operand); }

MaybeShape Operands::entries(mlir::Value operand, llvm::StringRef role) const {
  checkIntegers(operand, role);
  const MaybeShape found = shape(operand);
  if (found && isStatic(*found) && elementCount(*found) > kMaxEntries)
    fail("{} has {} entries, past the limit of {}", role, elementCount(*found), kMaxEntries);
  return tensors_.empty() ? knownEntries(operand) : entriesOf(given(operand));
}

Shape Operands::entries(mlir::Value operand, int64_t count, llvm::StringRef role) const {
  Shape found = entries(operand, role).value_or(Shape(count, kFree));
  if (std::ssize(found) != count) fail("{} must have {} entries, but has {}", role, count, found.size());
  return found;
}

Shape entriesOf(const Tensor& tensor) {
  Shape entries(tensor.count());
  for (int64_t i = 0; i < tensor.count(); ++i) entries[i] = std::max(tensor.integerAt(i), kFree + 1);
  return entries;
}

MaybeShape shapeIfRanked(mlir::Value value) { return hasRank(value) ? MaybeShape(shapeOf(value)) : std::nullopt; }

int64_t mergeSizes(int64_t a, int64_t b, llvm::StringRef what) {
  if (a != kFree && b != kFree && a != b) fail("{} differ: {} and {}", what, a, b);
  return a == kFree ? b : a;
}

Shape broadcastShapes(ShapeRef a, ShapeRef b) {
  Shape result(a.size() >= b.size() ? a : b);
  for (auto [size, other] : llvm::zip(llvm::reverse(result), llvm::reverse(a.size() >= b.size() ? b : a))) {
    if (size == 1 || (size == kFree && other != 1))
      size = other;
    else if (other != 1 && other != kFree && other != size)
      fail("the shapes {} and {} do not broadcast", toString(a), toString(b));
  }
  return result;
}

void checkAxis(int64_t axis, size_t rank) {
  if (axis < 0 || std::cmp_greater_equal(axis, rank)) fail("there is no axis {} in a tensor of rank {}", axis, rank);
}

void checkSameElements(mlir::Value a, mlir::Value b, llvm::StringRef what) {
  if (dtypeOf(a) != dtypeOf(b) || isQuantized(a) != isQuantized(b))
    fail("{} must have one element type, but have {} and {}", what, describeElements(a), describeElements(b));
}

MaybeShape inputShape(mlir::Operation* op, const Operands& operands) {
  checkSameElements(op->getOperand(0), op->getResult(0), "the input and the result");
  return operands.shape(op->getOperand(0));
}

void checkIntegers(mlir::Value value, llvm::StringRef role) { checkDomain(value, kIntegers, role); }

void checkDomain(mlir::Value value, unsigned domain, llvm::StringRef role) {
  if ((domainOf(value) & domain) == 0)
    fail("{} must hold {}, but holds {}", role, describeDomain(domain), describeElements(value));
}

void checkElementType(mlir::Value value, DType type, llvm::StringRef role) {
  if (dtypeOf(value) != type || isQuantized(value))
    fail("{} must hold {}, but holds {}", role, nameOf(type), describeElements(value));
}

void checkOneElement(const MaybeShape& shape, llvm::StringRef role) {
  if (shape && llvm::any_of(*shape, [](int64_t size) { return size != 1 && size != kFree; }))
    fail("{} must have one element, but has the shape {}", role, toString(*shape));
}

} // namespace tensmith::hub
