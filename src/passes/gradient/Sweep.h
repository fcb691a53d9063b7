// The backward sweep of reverse-mode differentiation, and how the rule of an op is written. Each family of ops has a
// file with a table of rules; Sweep.cpp lists the tables.
#pragma once

#include "import/Expression.h"

#include <llvm/ADT/DenseSet.h>

namespace tensmith::passes::gradient {

using import::Expression;
using import::Size;
using import::Sizes;
using import::Values;

/// The values that depend on those by which gradients are taken.
class Activity {
public:
  bool varies(mlir::Value value) const { return values_.contains(value); }
  /// Integers, bools and strings never vary. Returns whether the value is new.
  bool add(mlir::Value value);
  /// Follows what varies through the op and its regions.
  void follow(mlir::Operation* op);

private:
  llvm::DenseSet<mlir::Value> values_;
};

/// Builds the adjoint of each value: the gradient of what is differentiated, by that value.
class Sweep : public import::Builder {
public:
  Sweep(const hub::Builder& builder, Activity activity) : Builder(builder), activity_(std::move(activity)) {}

  /// False for a null value.
  bool varies(mlir::Value value) const { return activity_.varies(value); }
  /// Null while nothing has reached the value.
  mlir::Value adjointOf(mlir::Value value) const { return adjoints_.lookup(value); }
  /// Zeros while nothing has.
  Expression operator[](mlir::Value value);
  Expression primal(mlir::Value value) { return {*this, value}; }

  /// Adds to the adjoint of `value`, if that varies. Only then is `part` built.
  void add(mlir::Value value, llvm::function_ref<mlir::Value()> part);
  /// For a rule that adds in place: `total` is made from (*this)[value].
  void set(mlir::Value value, mlir::Value total) { adjoints_[value] = total; }

  /// Takes the ops from the last to the first. Throws for one that an adjoint reaches and that has no rule.
  void runBackward(llvm::ArrayRef<mlir::Operation*> ops);

private:
  Activity activity_;
  llvm::DenseMap<mlir::Value, mlir::Value> adjoints_;
};

[[noreturn]] void noGradient(llvm::StringRef which = "");

/// Sums `part` over the axes along which `value` was broadcast against `others`. The last `spared` axes take no part.
mlir::Value unbroadcast(Sweep& sweep, mlir::Value part, mlir::Value value, mlir::ValueRange others, int64_t spared = 0);

struct Rule {
  mlir::TypeID op;
  void (*apply)(mlir::Operation* op, Sweep& sweep);
};

/// The row for `Define`: a function of (SomeOp, Sweep&) that passes the adjoints of the results on to the operands.
template <auto Define>
Rule rule() {
  using Op = typename llvm::function_traits<decltype(Define)>::template arg_t<0>;
  return {mlir::TypeID::get<Op>(), [](mlir::Operation* op, Sweep& sweep) { Define(mlir::cast<Op>(op), sweep); }};
}

std::vector<Rule> elementwiseRules();
std::vector<Rule> layerRules();
std::vector<Rule> layoutRules();
std::vector<Rule> controlRules();

/// Whether a composite has a gradient of its own, unlike that of its decomposition.
bool hasOwnRule(hub::CompositeOp op);
/// Whether nothing flows back through the op.
bool stopsGradient(mlir::Operation* op);

} // namespace tensmith::passes::gradient
