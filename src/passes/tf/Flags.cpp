#include "passes/tf/Flags.h"

#include "dialects/hub/Dialect.h"
#include "dialects/hub/Nodes.h"
#include "dialects/tf/Executor.h"
#include "dialects/tf/Transforms.h"
#include "passes/tf/Devices.h"
#include "passes/tf/Rewrites.h"

#include <mlir/Pass/PassRegistry.h>

namespace tensmith::passes {
namespace {

using mlir::ModuleOp;
using mlir::Operation;

class TfPass;

struct Row {
  llvm::StringLiteral flag, summary;
  /// One of the two. A pass that stays within functions may also be nested under func.func in a pipeline.
  void (*onAny)(Operation* root, const TfPass& pass);
  void (*onModule)(ModuleOp module, const TfPass& pass) = nullptr;
};

class TfPass : public mlir::PassWrapper<TfPass, mlir::OperationPass<>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TfPass)

  explicit TfPass(const Row& row) : row_(row) {}
  // MLIR copies the options itself.
  TfPass(const TfPass& other) : PassWrapper(other), row_(other.row_) {}

  llvm::StringRef getName() const override { return row_.flag; }
  llvm::StringRef getArgument() const override { return row_.flag; }
  llvm::StringRef getDescription() const override { return row_.summary; }
  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    tf::registerDialects(registry);
    registry.insert<hub::HubDialect>();
  }

  void runOnOperation() override {
    try {
      if (row_.onAny != nullptr) return row_.onAny(getOperation(), *this);
      if (!mlir::isa<ModuleOp>(getOperation())) fail("{} must run on a module", row_.flag);
      row_.onModule(mlir::cast<ModuleOp>(getOperation()), *this);
    } catch (const Error& error) {
      mlir::emitError(getOperation()->getLoc(), error.what());
      signalPassFailure();
    }
  }

  ListOption<std::string> preserved{*this, "ops-to-preserve", llvm::cl::desc("ops that pruning keeps")};
  Option<std::string> dataFormat{*this, "force-data-format", llvm::cl::desc("NHWC or NCHW")};
  Option<std::string> direction{*this, "direction", llvm::cl::init("begin"), llvm::cl::desc("begin or end")};
  Option<bool> foldsIntoOps{*this, "fold-transpose-in-ops", llvm::cl::init(true),
                            llvm::cl::desc("let pools, biases and batch norms change their format")};

private:
  const Row& row_;
};

template <auto Transform, class Root>
void plain(Root root, const TfPass&) {
  Transform(root);
}

void moveTransposes(Operation* root, const TfPass& pass) {
  const std::string& direction = pass.direction;
  if (direction == "begin") return hoistTransposes(root);
  if (direction != "end") fail("the direction must be begin or end, but is '{}'", direction);
  sinkTransposes(root, pass.foldsIntoOps);
}

void optimizeLayout(Operation* root, const TfPass& pass) {
  assignLayout(root, pass.dataFormat);
  hoistTransposes(root);
  sinkTransposes(root, /*changesFormats=*/false);
}

constexpr Row kRows[] = {
    {"tf-shape-inference", "Make the type of each tensor as exact as can be told", nullptr, plain<inferTfShapes>},
    {"tf-layout-assignment", "Give convolutions, pools, biases and batch norms one data format",
     [](Operation* root, const TfPass& pass) { assignLayout(root, pass.dataFormat); }},
    {"tf-move-transposes", "Move transposes towards the start or the end, and cancel them", moveTransposes},
    {"tf-layout-optimization", "Assign a data format, then cancel the transposes between ops", optimizeLayout},
    {"tf-tpu-space-to-depth-pass", "Turn the stride of a first convolution into channels", nullptr,
     plain<stridesToDepth>},
    {"tf-increase-dynamism-for-auto-jit", "Make the shape of a Slice follow from its size alone",
     plain<spellOutSliceSizes>},
    {"tf-executor-graph-pruning", "Remove the nodes that no fetch needs",
     [](Operation* root, const TfPass& pass) { tf::pruneGraphs(root, llvm::to_vector(pass.preserved)); }},
    {"tf-executor-to-functional-conversion", "Replace graphs by ops, and Switch, Merge and frames by regions",
     plain<tf::executorToFunctional>},
    {"tf-functional-to-executor-conversion", "Make each function a graph of one island",
     plain<tf::functionalToExecutor>},
    {"tf-executor-break-up-islands", "Give each op an island of its own", plain<tf::breakUpIslands>},
    {"tf-device-cluster-formation", "Gather the ops of each device into launches", plain<formLaunches>},
    {"tf-region-control-flow-to-functional", "Turn the regions of conditionals and loops into functions", nullptr,
     plain<tf::regionsToFunctions>},
    {"tf-functional-control-flow-to-regions", "Turn the functions of conditionals and loops into regions", nullptr,
     plain<tf::functionsToRegions>},
    {"tf-device-cluster-outlining", "Move each tf_device.cluster into a function", nullptr,
     [](ModuleOp module, const TfPass&) { tf::outlineClusters(module, tf::kCluster); }},
    {"tf-device-launch-outlining", "Move each tf_device.launch into a function", nullptr,
     [](ModuleOp module, const TfPass&) { tf::outlineClusters(module, tf::kLaunch); }},
};

} // namespace

void registerTfPasses() {
  for (const Row& row : kRows) mlir::registerPass([&row] { return std::make_unique<TfPass>(row); });
}

} // namespace tensmith::passes
