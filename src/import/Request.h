// What is asked of a model: which entry point, what is fed to it, and what is fetched.
#pragma once

#include "support/Tensor.h"

#include <optional>
#include <string>
#include <vector>

namespace tensmith::import {

struct Feed {
  /// One of an input's names, or `argN`. In a TensorFlow graph, any `node[:N]`, which then becomes an input.
  std::string name;
  /// May hold kFree.
  std::optional<Shape> shape;
  /// If present, the model is imported with this in the input's place.
  Tensor value;
  /// Whether a run must check that the input has that value.
  bool isAssumed = false;
};

struct Request {
  /// Empty for the model's default.
  std::string signature;
  /// Names of outputs or of inner tensors; none for the signature's own.
  std::vector<std::string> outputs;
  /// Several may speak of one input. A name that the model does not have is ignored.
  std::vector<Feed> feeds;
  /// TensorFlow variables, by node, by shared name or all as `*`, that stay state even if nothing assigns them. One
  /// that the model gives no value starts as zeros, in the shape that is stated here if there is one.
  std::vector<Feed> variables;
  /// For a TFLite model: there is a feed for each input, in order, and its shape replaces the one that is stated.
  bool resizes = false;
};

} // namespace tensmith::import
