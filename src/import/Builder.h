// The hub's builder, with what importers need besides: regions, composites, bounds and stored integers.
#pragma once

#include "dialects/hub/Builder.h"
#include "dialects/hub/Types.h"
#include "support/Error.h"

namespace tensmith::import {

using Values = llvm::SmallVector<mlir::Value>;

/// Thrown for a valid op that cannot be imported in this form. The op becomes a hub.opaque with that reason.
class Unsupported : public Error {
public:
  using Error::Error;
};

template <class... Arguments>
[[noreturn]] void unsupported(const char* pattern, Arguments&&... arguments) {
  throw Unsupported(tensmith::format(pattern, std::forward<Arguments>(arguments)...));
}

/// An axis that may count from the end, as one that does not. Throws if it is outside `rank`.
int64_t normalizeAxis(int64_t axis, int64_t rank);

class Builder : public hub::Builder {
public:
  using hub::Builder::Builder;
  explicit Builder(const hub::Builder& other) : hub::Builder(other) {}

  /// Builds the ops of a region from its arguments, and returns what it yields.
  using Definition = llvm::function_ref<Values(mlir::ValueRange)>;

  /// Like make, for an op with a result of each of `elements`.
  template <class Op, class... Arguments>
  Op makeAll(llvm::ArrayRef<mlir::Type> elements, Arguments&&... arguments) {
    llvm::SmallVector<mlir::Type> types;
    for (const mlir::Type element : elements) types.push_back(mlir::UnrankedTensorType::get(element));
    Op op = Op::create(ir, location, mlir::TypeRange(types), std::forward<Arguments>(arguments)...);
    hub::inferResultShapes(op);
    return op;
  }

  /// A scalar with the integer, float or complex type of `like`.
  mlir::Value scalarLike(mlir::Value like, double value);
  /// A scalar of any element type that holds zero, which is the zero point if it is quantised.
  mlir::Value zero(mlir::Type element);
  /// `value` held within the bounds, which may be infinite. The result's `element` defaults to that of `value`.
  mlir::Value clamp(mlir::Value value, double low, double high, mlir::Type element = {});
  /// The stored integers of a quantised value, or any other value as it is.
  mlir::Value stored(mlir::Value value);
  /// The same integers under another element type. Throws if that stores others.
  mlir::Value retype(mlir::Value value, mlir::Type element, llvm::StringRef role);
  /// Stops a run with `message` unless all of `condition` is true.
  void check(mlir::Value condition, llvm::StringRef message);

  /// Fills an empty region. `define` builds its ops with this builder.
  void fillRegion(mlir::Region& region, mlir::TypeRange arguments, Definition define);
  /// A hub.composite. `define` builds its region with this builder.
  Values composite(llvm::StringRef name, mlir::DictionaryAttr options, mlir::ValueRange inputs, Definition define);
};

} // namespace tensmith::import
