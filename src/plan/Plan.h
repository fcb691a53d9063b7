// A function as a list of kernel calls on buffers: all that the emitters need to know.
#pragma once

#include "plan/Kernel.h"
#include "plan/Settings.h"
#include "plan/View.h"

#include <string>
#include <vector>

namespace tensmith::plan {

struct Buffer {
  enum class Region : uint8_t { Weights, Arena, Argument, Result };

  Region region = Region::Arena;
  int64_t bytes = 0;
  /// The offset in the weights or the arena, or the index of the argument or result. -1 if no step uses the buffer.
  int64_t place = -1;
  /// The content of a buffer of weights.
  Tensor data;
  /// Whether kSlack more bytes, of any content, follow it.
  bool slack = false;
  static constexpr int64_t kSlack = 8;
};

/// A call of a kernel, or one of the brackets of control flow: Loop ... While ... Repeat, If ... Else ... End, and
/// Fork ... Branch ... Join. The branches of a fork are calls without faults, and each may run on another thread.
struct Step {
  enum class Kind : uint8_t { Call, Loop, While, Repeat, If, Else, End, Fork, Branch, Join };

  Kind kind = Kind::Call;
  int kernel = -1;
  /// One for each operand of the kernel; for While and If, the bool.
  llvm::SmallVector<Address, 4> addresses;
  bool parallel = false;
  /// The message of each fault that the kernel can raise, and the i32 that receives its number, from 1 on.
  std::vector<std::string> faults;
  Address faultWord;
  /// For profiles: the source nodes, and the arithmetic that defines them.
  std::vector<std::string> layers;
  int64_t operations = 0;
  bool integer = false;
};

struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Kernel> kernels;
  std::vector<Step> steps;
  int64_t argumentCount = 0, resultCount = 0;
  int64_t weightBytes = 0, arenaBytes = 0;
};

/// Whether makePlan() can take the op, with all that its regions hold.
bool isCompilable(mlir::Operation* op);

/// Leaves `function` as it is.
Plan makePlan(mlir::func::FuncOp function, const Settings& settings);

/// Family, sizes and tile: "conv_f32_112x112x32_k27_t6x16".
std::string nameOf(const Kernel& kernel);
/// What a profile lists: each call outside a fork, and each fork as the largest of its calls with the operations of
/// all.
std::vector<Step> timedSteps(const Plan& plan);
/// The steps with their buffers, a line each.
std::string toString(const Plan& plan);

} // namespace tensmith::plan
