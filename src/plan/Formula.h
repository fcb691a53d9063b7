// Builds the expression of a kernel, and simplifies it on the way.
#pragma once

#include "plan/Schedule.h"

namespace tensmith::plan {

/// Nodes are named by their position. Views must broadcast to the shape that the expression is about.
class Formula {
public:
  Formula(Schedule& schedule, Draft& draft) : schedule_(schedule), draft_(draft) {}

  int result(DType type);
  int integer(DType type, int64_t value);
  /// `offset` is an i64 node that moves the access by that many elements.
  int load(const View& view, int offset = kNone);
  void store(int value, const View& view, int offset = kNone);
  /// `type` is that of the result.
  int apply(hub::Fn fn, DType type, llvm::ArrayRef<int> inputs);
  /// The same for a result like the last input.
  int apply(hub::Fn fn, llvm::ArrayRef<int> inputs) { return apply(fn, typeOf(inputs.back()), inputs); }
  int cast(int value, DType type) { return apply(hub::Fn::Cast, type, value); }
  /// `value` where `condition` holds. Elsewhere the run fails with `message`, and `substitute` keeps the kernel safe.
  int require(int condition, const std::string& message, int value, int64_t substitute);
  /// `table` comes from shuffleTable().
  int lookUp(int byte, const View& table);

  DType typeOf(int node) const { return nodes_[node].type; }

  /// Bounds on the values of an integer node.
  struct Range {
    int64_t low, high;

    bool within(int64_t least, int64_t most) const { return low >= least && high <= most; }
    bool fits(DType type) const { return within(minimumOf(type), maximumOf(type)); }
  };
  Range rangeOf(int node) const;

  /// The nodes that the stores need, and `*kept`, which is renumbered. Their views become operands of the draft, after
  /// `lift` has turned each into one that broadcasts to the draft's domain.
  Expression finish(int* kept = nullptr, llvm::function_ref<View(const View&)> lift = {});

private:
  static constexpr int kNone = -1;

  int add(const Node& node);
  int operandFor(const View& view);
  int constant(const Tensor& tensor);
  /// The values of a constant node, or an absent tensor.
  Tensor contentOf(int node) const;
  std::optional<int64_t> integerOf(int node) const;
  /// The node if it applies `fn`. The pointer lasts only until the next node is made.
  const Node* applying(hub::Fn fn, int node) const;
  Range rangeOfApplied(const Node& node) const;

  /// Each gives a cheaper node with the same value, or kNone.
  int simplify(hub::Fn fn, DType type, llvm::ArrayRef<int> inputs);
  int simplifyCast(int value, DType type);
  int simplifyOffset(int value, int64_t offset);
  int simplifyClamp(int value, int low, int high);
  int simplifyPower(int base, int exponent);
  int simplifyRescale(int product, int shift);

  Schedule& schedule_;
  Draft& draft_;
  Expression nodes_;
  std::vector<View> views_;
};

} // namespace tensmith::plan
