// Runs parts of a TensorFlow graph on variables that last from run to run, as a TensorFlow session does.
//
// Each choice of feeds, fetches and targets is a step, compiled for the shapes that it is fed. A variable that a step
// only reads is a constant in its code, so that weights are packed and folded. If another step then writes that
// variable, the code is dropped, and the variable is state for all steps from then on.
#pragma once

#include "driver/run/Model.h"
#include "formats/savedmodel/SavedModel.h"
#include "import/Tensorflow.h"

#include <deque>

namespace tensmith::driver {

class Session {
public:
  /// Only the session changes it.
  struct Step {
    graphdef::Cut cut;
    /// Of the graph and the cut.
    Digest key;
    /// What the placeholders state. As in TensorFlow, a feed need not keep to it.
    std::vector<std::optional<Shape>> statedShapes;
    /// Whether it reads a checkpoint.
    bool restores = false;
    /// The resources that it names, and those that it may write.
    llvm::StringSet<> named, writes;
    /// Plain tf ops, with the SavedModel's initialisers once it has been imported.
    HeldModule module;
    bool hasInitializers = false;

    /// Null until it is prepared, and again when what it assumed no longer holds.
    std::shared_ptr<Function> function;
    import::Surroundings surroundings;
    /// The resources whose values, or lack of them, the function has built in.
    llvm::StringSet<> assumed;
    /// The value of `preparations_` when no other step assumed what it writes.
    int64_t clearedAt = -1;
    bool hasRun = false;

    /// What its last import found: the complaint of an op that reads a variable without a value, and whether any op
    /// cannot run.
    std::string uninitialized;
    bool isUnsupported = false;
  };

  /// Takes over a model that nothing has used, and that must outlive it. If that is a SavedModel, variables and tables
  /// start as its checkpoint and its init op leave them. Of any other, nothing is read, and no variable has a value.
  explicit Session(Model& model);

  /// Of the SavedModel.
  const proto::MetaGraphDef& metaGraph() const { return saved_->metaGraph(); }

  /// `graph` has the SavedModel's nodes, and differs from that of another step only by nodes and functions at its end.
  /// Throws if the cut needs a placeholder that it does not feed.
  Step& addStep(const std::shared_ptr<const proto::GraphDef>& graph, const graphdef::Cut& cut);

  /// A run of a step is prepare() if it has no function, begin(), a call of that function, and finish() if that works.
  void prepare(Step& step);
  void begin(Step& step);
  void finish(Step& step);
  /// A step that restores runs by this instead. It reads the checkpoint whose prefix it is fed.
  Tensors restore(Step& step, const Tensors& inputs);

private:
  class Steps;

  void follow(const std::shared_ptr<const proto::GraphDef>& graph);
  /// Tells the step what the resources that it names hold now.
  void survey(Step& step);
  passes::OwnedModule import(const Request& request);

  Model& model_;
  Source& source_;
  std::optional<savedmodel::SavedModel> saved_;
  std::optional<graphdef::Graph> graph_;
  /// Of that many nodes and functions.
  Digest graphKey_;
  int nodes_ = 0, functions_ = 0;
  std::deque<Step> steps_;
  /// The one that the model's imports are for.
  Step* current_ = nullptr;
  int64_t preparations_ = 0;
  /// The resources that a run has written, and those that were written while a step had them as constants.
  llvm::StringSet<> written_, changing_;
};

} // namespace tensmith::driver
