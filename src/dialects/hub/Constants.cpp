#include "dialects/hub/Constants.h"

#include "dialects/hub/Types.h"
#include "support/Error.h"

#include <mlir/IR/AsmState.h>
#include <mlir/IR/BuiltinDialect.h>
#include <mlir/IR/DialectResourceBlobManager.h>

#include <cstring>

namespace tensmith::hub {
namespace {

constexpr int64_t kLargestInlineBytes = 1024;

llvm::StringMap<Tensor>& blobsOf(mlir::MLIRContext* context) { return context->getOrLoadDialect<HubDialect>()->blobs; }

void release(llvm::StringRef key, mlir::MLIRContext* context) {
  mlir::DenseResourceElementsHandle::getManagerInterface(context).update(key, mlir::AsmResourceBlob());
  blobsOf(context).erase(key);
}

Tensor fromResource(mlir::DenseResourceElementsAttr resource, DType type, ShapeRef shape) {
  const mlir::DenseResourceElementsHandle handle = resource.getRawHandle();
  if (const Tensor known = blobsOf(resource.getContext()).lookup(handle.getKey()))
    return known.reinterpreted(type, shape);
  const mlir::AsmResourceBlob* blob = handle.getBlob();
  if (blob == nullptr) fail("the resource '{}' has no data", handle.getKey());
  // A parsed blob belongs to the context, which the tensor may outlive.
  return Tensor::over(type, shape, blob->getDataAs<std::byte>(), nullptr).clone();
}

void releaseOthers(llvm::ArrayRef<mlir::Operation*> roots, const llvm::StringSet<>& spared) {
  llvm::StringSet<> live;
  for (mlir::Operation* root : roots)
    root->walk([&](mlir::Operation* op) {
      // The dictionary of an op with properties is built on each request, so the usual ops are spared that.
      if (op->getNumOperands() != 0 && mlir::isa_and_present<HubDialect>(op->getDialect())) return;
      for (const mlir::NamedAttribute attribute : op->getAttrDictionary())
        if (auto resource = mlir::dyn_cast<mlir::DenseResourceElementsAttr>(attribute.getValue()))
          live.insert(resource.getRawHandle().getKey());
    });
  mlir::MLIRContext* context = roots.front()->getContext();
  for (const llvm::StringRef key : llvm::to_vector(blobsOf(context).keys()))
    if (!live.contains(key) && !spared.contains(key)) release(key, context);
}

ConstantOp definingConstant(mlir::Value value) {
  if (!value) return {};
  while (auto label = value.getDefiningOp<LabelOp>()) value = label.getInput();
  return value.getDefiningOp<ConstantOp>();
}

} // namespace

mlir::ElementsAttr toAttribute(const Tensor& tensor, mlir::MLIRContext* context) {
  auto type = mlir::RankedTensorType::get(tensor.shape(), typeFor(tensor.type(), context));
  if (tensor.type() == DType::String) {
    const llvm::SmallVector<llvm::StringRef> strings(tensor.values<std::string>().begin(),
                                                     tensor.values<std::string>().end());
    return mlir::DenseElementsAttr::get(type, strings);
  }
  const llvm::ArrayRef<char> bytes(reinterpret_cast<const char*>(tensor.data()), tensor.byteSize());
  if (tensor.byteSize() <= kLargestInlineBytes) {
    if (tensor.type() == DType::Bool)
      return mlir::DenseElementsAttr::get(type, llvm::ArrayRef<bool>(tensor.values<bool>()));
    return mlir::DenseElementsAttr::getFromRawBuffer(type, bytes);
  }
  // Numbering the keys here spares MLIR its linear search for a free name.
  static std::atomic<int64_t> serial = 0;
  auto resource = mlir::DenseResourceElementsAttr::get(
      type, format("w{}", serial++), mlir::UnmanagedAsmResourceBlob::allocateWithAlign(bytes, sizeOf(tensor.type())));
  blobsOf(context)[resource.getRawHandle().getKey()] = tensor;
  return resource;
}

Tensor toTensor(mlir::ElementsAttr attribute) {
  const DType type = dtypeOf(attribute.getElementType());
  const ShapeRef shape = attribute.getShapedType().getShape();
  if (auto resource = mlir::dyn_cast<mlir::DenseResourceElementsAttr>(attribute))
    return fromResource(resource, type, shape);
  auto dense = mlir::dyn_cast<mlir::DenseElementsAttr>(attribute);
  if (!dense) fail("a constant must be dense or a dense resource");
  Tensor tensor(type, shape);
  if (tensor.count() == 0) return tensor;
  // MLIR reads the digits of a constant as a string if it does not know the type's width.
  if (mlir::isa<mlir::DenseStringElementsAttr>(dense) && type != DType::String)
    fail("a constant of {} holds strings", dense.getElementType());
  if (type == DType::String) {
    llvm::copy(dense.getValues<llvm::StringRef>(), tensor.values<std::string>().begin());
  } else if (type == DType::Bool) {
    llvm::copy(dense.getValues<bool>(), tensor.values<bool>().begin());
  } else {
    // A splat stores one element.
    const llvm::ArrayRef<char> raw = dense.getRawData();
    for (int64_t at = 0; at < tensor.byteSize(); at += static_cast<int64_t>(raw.size()))
      std::memcpy(tensor.data() + at, raw.data(), raw.size());
  }
  return tensor;
}

Tensor constantOf(mlir::Value value) {
  ConstantOp constant = definingConstant(value);
  return constant ? toTensor(constant.getValue()) : Tensor();
}

bool isConstant(mlir::Value value) { return static_cast<bool>(definingConstant(value)); }

void releaseBlob(mlir::ElementsAttr attribute) {
  if (auto resource = mlir::dyn_cast<mlir::DenseResourceElementsAttr>(attribute))
    release(resource.getRawHandle().getKey(), attribute.getContext());
}

void releaseDeadBlobs(llvm::ArrayRef<mlir::Operation*> roots) { releaseOthers(roots, {}); }

BlobScope::BlobScope(mlir::MLIRContext* context) { older_.insert_range(blobsOf(context).keys()); }

void BlobScope::releaseUnless(mlir::Operation* root) const {
  if (llvm::any_of(blobsOf(root->getContext()).keys(), [&](llvm::StringRef key) { return !older_.contains(key); }))
    releaseOthers(root, older_);
}

} // namespace tensmith::hub
