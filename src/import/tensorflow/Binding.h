// What a TensorFlow value stands for in the hub, which has only tensors.
#pragma once

#include "import/Builder.h"

#include <optional>

namespace tensmith::import::flow {

/// All that is known of a value while it is imported, besides its tensors.
struct Form {
  enum class Kind : uint8_t {
    /// Also a resource, which is a constant handle.
    Tensor,
    /// A TensorFlow 1 variable, as its handle. It is read by each op that takes it as a tensor.
    Reference,
    /// What comes of an op that could not be imported.
    Unknown,
    /// A list whose items have no shape yet, as an empty tensor of [length, 0].
    BlankList,
    /// A list as one tensor of [length, item...].
    DenseList,
    /// A list whose items may differ in shape: as a dense one with each item padded, and their [length, rank] shapes.
    RaggedList,
  };

  Kind kind = Kind::Tensor;
  /// What the list's maker said of its items, with kFree for what it left open.
  std::optional<Shape> itemShape;
  /// Whether a write past the end lengthens the list.
  bool grows = false;
  /// Whether all items have one shape, even where their dimensions are free.
  bool uniform = false;
  /// Of a ragged list, a bit for each axis of the items on which they may differ.
  uint32_t varying = 0;

  bool isList() const { return kind >= Kind::BlankList; }
  bool operator==(const Form&) const = default;
};

struct Binding {
  Form form;
  /// One, or two for a ragged list.
  Values values;

  static Binding of(mlir::Value value, Form::Kind kind = Form::Kind::Tensor) { return {{kind}, {value}}; }
  bool is(Form::Kind kind) const { return form.kind == kind; }
  mlir::Value value() const { return values.front(); }
  bool operator==(const Binding&) const = default;
};

using Bindings = llvm::SmallVector<Binding, 2>;

/// The type of a binding. Where branches join and where a loop turns, all bindings must have one layout.
struct Layout {
  Form form;
  llvm::SmallVector<mlir::Type, 2> types;

  static Layout of(const Binding& binding) {
    return {binding.form, llvm::to_vector<2>(mlir::ValueRange(binding.values).getTypes())};
  }
  bool is(Form::Kind kind) const { return form.kind == kind; }
  bool operator==(const Layout&) const = default;
};

} // namespace tensmith::import::flow
