// The tensors, ops and signatures of a .tflite file, as the C API shows them.
#pragma once

#include "formats/tflite/Container.h"

#include <llvm/ADT/StringSet.h>
#include <llvm/Support/Allocator.h>
#include <tensmith/tensmith.h>

namespace tensmith::api {

class TfliteTables {
public:
  /// Throws if the file is damaged.
  explicit TfliteTables(const std::shared_ptr<const MappedFile>& file);

  const tensmith_tflite& file() const { return file_; }
  /// Whether a variable of the imported model is a tensor that the file marks as one, and so not a resource.
  bool isVariableTensor(llvm::StringRef variable) const { return variables_.contains(variable.rsplit('#').first); }

private:
  const tensmith_tflite_subgraph* readSubgraph(const tflite::container::Subgraph& subgraph, size_t index);
  tensmith_tflite_tensor readTensor(const tflite::container::Tensor& tensor);
  void readQuantization(const tflite::container::Quantization& quantization, tensmith_tflite_tensor& tensor);
  const tensmith_tflite_sparsity* readSparsity(const tflite::container::Sparsity& sparsity);
  const tensmith_tflite_op* readOp(const tflite::container::Operator& op, size_t tensorCount);
  const tensmith_tflite_signature* readSignature(const tflite::container::Signature& signature);
  const char* entryKeyOf(size_t subgraph);

  /// These copy into memory that lasts as long as the tables. No list is null, even if it is empty.
  template <class List>
  const List::value_type* keepList(const List& values);
  template <class Value>
  const Value* keep(const Value& value);
  const char* keepText(llvm::StringRef text);

  tflite::Container container_;
  llvm::BumpPtrAllocator memory_;
  llvm::StringSet<> variables_;
  tensmith_tflite file_{};
};

} // namespace tensmith::api
