// One call of a Keras layer while it is imported: its arguments as hub values, its options and weights, and a builder.
#pragma once

#include "import/Layout.h"
#include "import/keras/Releases.h"
#include "support/Elements.h"

namespace tensmith::import::layers {

using keras::Object;

/// A tensor as it passes between layers.
struct Flow {
  mlir::Value value;
  /// Null, or bools that say which positions of the leading axes count.
  mlir::Value mask;
  /// The 16-bit float type that Keras would hold it in. The value is float32 all the same.
  std::optional<DType> half;

  /// Whether it depends on a layer that is not supported, so that nothing is known of it.
  bool isUnknown() const { return !hub::hasRank(value); }
};

using Flows = llvm::SmallVector<Flow, 2>;

class Importer;

/// Errors need not name the layer.
class Node : public Builder {
public:
  /// The symbols in the call are those of the importer.
  Node(Importer& importer, const hub::Builder& builder, const keras::Layer& layer, const keras::Call& call)
      : Builder(builder), importer_(importer), layer_(layer), call_(call) {}

  Importer& importer() const { return importer_; }
  const keras::Layer& layer() const { return layer_; }
  /// Whether that release or a later one saved the model.
  bool since(keras::Version release) const;
  bool isKeras2() const { return !since({3, 0}); }
  /// float64 under that policy, and float32 under all others.
  DType computeType() const;
  /// A node for a layer inside this one, with the same arguments. A `scope` sets its ops and weights apart by name.
  Node inside(const keras::Layer& inner, llvm::StringRef scope = "") const;

  //===--- Options ---===//

  /// The keyword, or else the layer's option, of the first of these names that is given; otherwise None.
  const Object& option(llvm::ArrayRef<llvm::StringRef> names) const;
  const Object& option(const char* name) const { return option(llvm::ArrayRef<llvm::StringRef>(name)); }
  /// Leaves out the options of a layer, whose `dtype` is its policy. An op of Keras 3 has none.
  const Object& callOption(const char* name) const { return isKeras2() ? call_.keywords[name] : option(name); }
  /// Like option, unless the call has an argument at this position.
  const Object& argument(size_t position, llvm::ArrayRef<llvm::StringRef> names = {}) const;

  /// An option that is missing and has no `fallback` is an error. Integers must fit in 32 bits.
  int64_t intOption(const char* name, std::optional<int64_t> fallback = {}) const;
  double floatOption(const char* name, std::optional<double> fallback = {}) const;
  /// `count` positive integers, for which one may stand.
  Shape tupleOption(const char* name, int64_t count, std::optional<int64_t> fallback = {}) const;
  /// One axis or a list, as ascending axes of a tensor of `rank`. None gives them all.
  static Shape axesIn(const Object& axes, int64_t rank);
  bool isChannelsFirst() const;

  //===--- Tensors ---===//

  /// A tensor argument. A layer, but not an op, gets floats in its compute type.
  Flow flowOf(const Object& symbol);
  /// A tensor argument, a literal, or a list of both. A literal has the type `wanted`, if one is given.
  mlir::Value tensorOf(const Object& object, std::optional<DType> wanted = {});
  /// Integers, scalar tensors or a vector. None stands as -1.
  Sizes sizesOf(const Object& object);

  /// The tensors in the first argument, with the masks that the call names for them, or else with their own.
  Flows inputs();
  /// The mask that the call names, at `position` or by keyword; or else that of the input, which Keras 3 supplies only
  /// to a call that has no other tensor.
  mlir::Value maskAt(size_t position);
  /// Throws unless the first argument is one tensor.
  Flow flow();
  mlir::Value input() { return flow().value; }
  /// The input, with integers converted. Throws unless it has `rank`, if that is given.
  mlir::Value floatInput(std::optional<int64_t> rank = {});
  mlir::Value asFloat(mlir::Value value);

  /// In the compute type; null if the layer has no such slot. Throws unless it has `shape`, where kFree matches all.
  mlir::Value weight(const llvm::Twine& name, std::optional<Shape> shape = {});

  //===--- Arithmetic ---===//

  /// `value` combined with a number of its type.
  mlir::Value apply(hub::Fn fn, mlir::Value value, double number) {
    return map(fn, {value, scalarLike(value, number)});
  }
  /// Both return `value` itself if the other operand is null.
  mlir::Value plus(mlir::Value value, mlir::Value term) { return term ? map(hub::Fn::Add, {value, term}) : value; }
  mlir::Value times(mlir::Value value, mlir::Value factor) {
    return factor ? map(hub::Fn::Mul, {value, factor}) : value;
  }
  /// Where both masks hold; either may be null.
  mlir::Value both(mlir::Value mask, mlir::Value other);
  /// `value` where `condition` holds, and `number` elsewhere.
  mlir::Value where(mlir::Value condition, mlir::Value value, double number);
  /// The [..., K] input times a [K, N] kernel, plus a bias that may be null.
  mlir::Value affine(mlir::Value input, mlir::Value kernel, mlir::Value bias);

  //===--- Results ---===//

  void setResult(mlir::Value value, mlir::Value mask = {}) { results = {{value, mask}}; }
  void setResults(mlir::ValueRange values);

  Flows results;

private:
  Importer& importer_;
  const keras::Layer& layer_;
  const keras::Call& call_;
};

/// An integer that fits in 32 bits, so that arithmetic on a few of them cannot overflow.
int64_t smallInteger(const Object& number);
/// Those of a list, or a single one.
Shape smallIntegers(const Object& numbers);
/// The type that NumPy, Keras and TensorFlow call `name`.
DType dtypeNamed(llvm::StringRef name);

} // namespace tensmith::import::layers
