// Compiles one hub function to an object file and its packed weights.
#pragma once

#include "plan/ArenaUse.h"
#include "support/Tensor.h"
#include "target/Target.h"

#include <llvm/ADT/ArrayRef.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>

#include <set>
#include <string>
#include <vector>

namespace tensmith::plan {
class WeightStore;
}

namespace tensmith::codegen {

class ObjectFile;

struct Options {
  Target target = Target::host();
  int64_t threads = 1;
  /// Whether the code calls Frame::kernelDone.
  bool profile = false;
  /// Names from optimizationNames() to switch off.
  std::set<std::string> disabled;
  /// A folder that receives the plan, the IR at each level and the assembly; empty for none.
  std::string dumpFolder;
};

/// The optimisations that can be switched off, each alone.
llvm::ArrayRef<llvm::StringLiteral> optimizationNames();

/// One call of a kernel, as a profile lists it.
struct KernelSummary {
  /// Family, sizes and tile, such as "conv3x3s2_f32_112x112x3>32_t6x16".
  std::string name;
  /// The source nodes whose work it does.
  std::vector<std::string> layers;
  /// The arithmetic that those layers are defined by; a multiply-add counts as two.
  int64_t operations = 0;
  /// Whether that is integer arithmetic.
  bool integer = false;
};

/// A piece of the weights region. The bytes between pieces are zeros.
struct WeightChunk {
  int64_t offset;
  Tensor data;
};

struct Program {
  /// A relocatable object that defines runtime::kEntrySymbol. It may call the mem* functions and libm.
  std::string object;
  std::vector<WeightChunk> weights;
  int64_t weightBytes = 0;
  int64_t arenaBytes = 0;
  std::vector<KernelSummary> kernels;
  /// The message for each status that the entry point can return, from 1 on.
  std::vector<std::string> faults;
  /// Only with Options::profile.
  std::vector<plan::ArenaUse> arena;
};

/// Whether compile() can take the op, with all that its regions hold. It needs static shapes and no quantised types.
bool isCompilable(mlir::Operation* op);

/// Every op of `function` must be compilable. The function is left as it is.
Program compile(mlir::func::FuncOp function, const Options& options);

/// The same as one of several programs in `object`, with that name for its entry point and its weights in `store`. The
/// result has neither an object nor weights.
Program compileInto(ObjectFile& object, llvm::StringRef entry, plan::WeightStore& store, mlir::func::FuncOp function,
                    const Options& options);

/// A program without arguments that does nothing but the target's fastest f32 or exact int8 multiply-adds, for
/// measuring the arithmetic peak. Its one kernel summary counts them.
Program compilePeakProbe(const Target& target, bool integer);

} // namespace tensmith::codegen
