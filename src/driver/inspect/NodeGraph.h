// A signature as its user knows it: the source's nodes and the tensors between them, for drawing.
#pragma once

#include "driver/run/Model.h"

namespace tensmith::driver {

struct NodeGraph {
  static constexpr int64_t kOutermost = -1;

  /// An entry is a region's argument, or a value that it reads from outside. An exit is what a region yields.
  enum class Role : uint8_t { Op, Input, Output, Entry, Exit };

  struct Link {
    size_t node, output;
  };

  struct Node {
    Role role = Role::Op;
    /// For an op, the name is the one that a profile has among its layers.
    std::string name, kind;
    int64_t region = kOutermost;
    /// The hub ops that it became, each once.
    std::vector<std::string> ops;
    /// All come from nodes of the same region that are earlier or have no inputs.
    std::vector<Link> inputs;
    /// Those that other nodes read.
    std::vector<Port> outputs;
    /// Constants, and what is computed from them alone, have no nodes of their own.
    std::vector<Port> constants;
    /// Present if it cannot run, and empty if the op is simply unknown.
    std::optional<std::string> unsupported;
  };

  /// A part of a loop, a branch or a composite. One that holds no other source node than its owner is left out.
  struct Region {
    size_t owner;
    std::string label;
  };

  std::vector<Node> nodes;
  std::vector<Region> regions;
};

/// `inputs` has one for each of the signature's, or is empty. Free dimensions get the sizes that follow from them.
NodeGraph nodeGraphOf(Model& model, const Selection& selection, llvm::ArrayRef<passes::Input> inputs);

} // namespace tensmith::driver
