// A compiled program, loaded into this process with its weights and arena, that runs on tensors.
#pragma once

#include "codegen/Codegen.h"
#include "loader/LinkedObject.h"
#include "loader/Region.h"
#include "runtime/Abi.h"
#include "runtime/ThreadPool.h"
#include "support/TensorType.h"

#include <chrono>
#include <memory>
#include <string>
#include <vector>

namespace tensmith::loader {

/// The buffers that a program takes.
struct Interface {
  static constexpr int64_t kNotCarried = -1;

  std::vector<TensorType> arguments;
  std::vector<TensorType> results;
  /// For each argument, the result that shares its buffer (hub::kCarriedAttribute), or kNotCarried.
  std::vector<int64_t> carriedBy;

  static Interface of(mlir::func::FuncOp function);
};

struct LoadOptions {
  /// The threads for a program that was compiled for several; without a pool, the caller does all the work.
  std::shared_ptr<runtime::ThreadPool> pool;
  /// For tests. Every buffer ends at a guard page, arguments are read-only, the arena and the results are poisoned
  /// before each run, and a write just outside any of them is an error.
  bool guarded = false;
};

/// What the runs of a program that was compiled for profiling spent in one kernel.
struct KernelTime {
  int64_t calls = 0;
  std::chrono::nanoseconds total{0};
  /// Of one call: what is left when a busy machine's interruptions are taken away.
  std::chrono::nanoseconds fastest{0};

  void add(std::chrono::nanoseconds call) {
    fastest = calls++ == 0 ? call : std::min(fastest, call);
    total += call;
  }
};

/// The weights region of a program. Each chunk is let go as soon as it is copied.
Region placeWeights(std::vector<codegen::WeightChunk> chunks, int64_t bytes, bool guarded);

/// It has one arena, so it serves one run at a time.
class Executable {
public:
  /// Copies what it needs of the program.
  Executable(const codegen::Program& program, Interface interface, const LoadOptions& options = {});
  /// Takes `weights` in place of the program's chunks.
  Executable(const codegen::Program& program, Region weights, Interface interface, LoadOptions options);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  /// Writes into `results` and allocates nothing. A carried argument and its result must be the same tensor. Throws an
  /// Error with the message of the fault that stops the program.
  void run(llvm::ArrayRef<Tensor> arguments, llvm::ArrayRef<Tensor> results);
  /// Returns new tensors, and leaves every argument as it is.
  std::vector<Tensor> call(llvm::ArrayRef<Tensor> arguments);
  /// Runs `count` times on the buffers below, without checking them. run() leaves those of its tensors there.
  void repeat(int64_t count);
  /// See runtime::Frame for what they must be.
  llvm::MutableArrayRef<void*> arguments() { return arguments_; }
  llvm::MutableArrayRef<void*> results() { return results_; }

  const Interface& interface() const { return interface_; }
  int64_t arenaBytes() const { return arena_.size(); }
  const Region& weights() const { return weights_; }
  int64_t weightBytes() const { return weights_.size(); }
  llvm::ArrayRef<codegen::KernelSummary> kernels() const { return kernels_; }
  llvm::ArrayRef<plan::ArenaUse> arenaUses() const { return arenaUses_; }
  /// One for each kernel, summed over the runs since the last clearTimes().
  llvm::ArrayRef<KernelTime> times() const { return times_; }
  void clearTimes();

private:
  void bind(llvm::ArrayRef<Tensor> arguments, llvm::ArrayRef<Tensor> results);
  void enter(const runtime::Frame& frame);
  void enterGuarded();
  void kernelDone(int64_t kernel);

  Interface interface_;
  LoadOptions options_;
  LinkedObject object_;
  Region weights_;
  Region arena_;
  std::vector<codegen::KernelSummary> kernels_;
  std::vector<plan::ArenaUse> arenaUses_;
  std::vector<std::string> faults_;
  std::vector<void*> arguments_;
  std::vector<void*> results_;
  runtime::Frame frame_{};
  std::vector<KernelTime> times_;
  std::chrono::steady_clock::time_point kernelStart_;
  /// Whether the program has called Frame::kernelDone, or has not run yet. Others are spared the clock's cost.
  bool timed_ = true;
};

} // namespace tensmith::loader
