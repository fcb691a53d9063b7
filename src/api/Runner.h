// Runs a function on the caller's memory. A run on the shapes of the last one only compares them and enters the code.
#pragma once

#include "api/Tensors.h"
#include "driver/run/Model.h"

namespace tensmith::api {

/// The function must outlive it, and its model serves one thread at a time.
class Runner {
public:
  using Inputs = llvm::ArrayRef<tensmith_tensor>;
  using Outputs = llvm::MutableArrayRef<tensmith_tensor>;

  explicit Runner(driver::Function& function) : function_(function) {}

  /// See tensmith_function_prepare and tensmith_function_run.
  void prepare(Inputs inputs, Outputs outputs);
  void run(Inputs inputs, Outputs outputs);

private:
  /// What compiled code takes at one position.
  struct Buffer {
    TensorType type;
    size_t bytes;
    uintptr_t alignmentMask;

    static Buffer of(const TensorType& type);
    bool isAlignedAt(const void* data) const { return (reinterpret_cast<uintptr_t>(data) & alignmentMask) == 0; }
  };

  void checkCounts(Inputs inputs, Outputs outputs) const;
  /// Whether the last call serves again, with the inputs where they lie. If so, it takes their addresses.
  bool repeats(Inputs inputs, Outputs outputs);
  void startCall(Inputs inputs, Outputs outputs);
  bool canWriteInPlace(Outputs outputs) const;
  void runInPlace(Outputs outputs);
  void runAndCopy(Outputs outputs);
  [[noreturn]] void refuseOutput(size_t position, const TensorType& result, const tensmith_tensor& given) const;

  driver::Function& function_;
  /// Its inputs are the caller's memory, and so of no use once run() has returned.
  std::optional<driver::Call> call_;
  /// These are for that call, if it is compiled whole.
  std::vector<Buffer> inputs_, outputs_;
  std::vector<void*> inputAddresses_, outputAddresses_;
};

} // namespace tensmith::api
