// What a model holds and what running it takes, found without generating code.
#pragma once

#include "driver/inspect/Samples.h"

#include <map>

namespace tensmith::driver {

/// What one run of a signature takes.
struct Workload {
  /// The input shapes that this is for.
  std::vector<Shape> shapes;
  /// Of convolutions and matrix products; a multiply-add counts as two.
  int64_t operations = 0;
  /// False if sizes, branches or the lengths of loops depend on data. Such a loop counts once.
  bool exact = true;
  /// What the JIT engine leaves to the interpreter.
  std::vector<Profile::InterpretedOp> interpreted;
};

struct SignatureSummary {
  Signature signature;
  std::vector<Fact> facts;
  /// The inner tensors that can be fetched, in the order of their computation.
  std::vector<Port> tensors;
  /// Absent if the signature cannot be prepared for its shapes; `obstacle` then says why.
  std::optional<Workload> workload;
  std::string obstacle;
};

struct Summary {
  struct Weights {
    int64_t tensors = 0, elements = 0, bytes = 0;
  };

  std::vector<Fact> facts;
  std::vector<SignatureSummary> signatures;
  std::vector<Port> variables;
  /// The number of source nodes by their op.
  std::map<std::string, int64_t> ops;
  /// The constants by their element type.
  std::map<std::string, Weights> weights;
  std::vector<passes::UnsupportedOp> unsupported;
};

/// Covers all signatures, the default first, unless `selection` names one. `shapes` are for the first.
Summary summarize(Model& model, const Selection& selection, llvm::ArrayRef<NamedShape> shapes);

} // namespace tensmith::driver
