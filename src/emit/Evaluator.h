// Gives a kernel's emitter its operands, and emits its expression at one site of the domain.
#pragma once

#include "emit/Code.h"
#include "plan/Kernel.h"

namespace tensmith::emit {

/// The points that one vector covers: from `at`, `lanes` along `axis`, in each of `rows` along the axis before it.
struct Site {
  Indices at;
  int64_t axis = 0;
  int64_t lanes = 1;
  int64_t rows = 1;
};

class Evaluator {
public:
  Evaluator(Code& code, const plan::Kernel& kernel, std::vector<Pointer> operands)
      : code(code), kernel(kernel), operands_(std::move(operands)) {}

  Code& code;
  const plan::Kernel& kernel;

  /// The operand's element at a point, whose trailing coordinates may be left out.
  Pointer pointer(int operand, llvm::ArrayRef<Index> at = {}) const;
  int64_t stride(int operand, int64_t axis) const { return kernel.operands[operand].strides[axis]; }
  /// A scalar where the operand does not vary within the site.
  Value load(int operand, const Site& site, const Value& offset = {}) const;

  /// Returns the value of each node. Those that `known` already has are not emitted again.
  Values run(const plan::Expression& expression, const Site& site, Values known = {}) const;
  /// The nodes that do not vary along the site's axis, for run().
  Values invariants(const plan::Expression& expression, const Site& site) const;
  /// Runs the kernel's expression on results that follow each other along the last axis from `at`, `count` in all.
  void finish(llvm::ArrayRef<Value> results, Indices at, int64_t count) const;
  /// What a sum starts from at `lanes` points from `at`: the `bias` operand, or zero if that is -1.
  Value startingSum(int bias, DType type, const Indices& at, int64_t lanes) const;

private:
  Shape laneOffsets(int operand, const Site& site) const;
  void store(int operand, const Site& site, const Value& value, const Value& offset) const;
  Value evaluate(const plan::Node& node, llvm::ArrayRef<Value> inputs, const Site& site) const;

  std::vector<Pointer> operands_;
};

} // namespace tensmith::emit
