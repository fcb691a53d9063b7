// Turns pointwise and indexing ops into the nodes of a formula.
#pragma once

#include "plan/Formula.h"
#include "plan/Placement.h"

namespace tensmith::plan {

class Pointwise {
public:
  Pointwise(Schedule& schedule, Placement& placement, const Grouping& grouping, Draft& draft)
      : formula(schedule, draft), schedule_(schedule), placement_(placement), grouping_(grouping) {}

  Formula formula;

  /// The node of a value that is computed here, or else a load of it.
  int read(mlir::Value value);
  void define(mlir::Value value, int node);
  void compute(llvm::ArrayRef<mlir::Operation*> ops);
  /// Stores each value defined here that others read. Stores come last, so that they never stand between loads.
  void storeResults();

  /// Each writes its updates into `target`, over a domain of the updates' shape.
  void update(hub::UpdateSliceOp op, const View& target);
  void scatter(hub::ScatterNdOp op, const View& target);

private:
  int map(hub::MapOp op);
  int lookup(hub::LookupOp op);
  int gather(hub::GatherOp op);
  int gatherNd(hub::GatherNdOp op);
  int dynamicSlice(hub::DynamicSliceOp op);

  /// The elements from the start of `tensor` to the position `index` along `axis`, where a run of `length` must fit.
  int checkedOffset(mlir::Operation* op, const View& index, const View& tensor, int64_t axis, int64_t length = 1);
  /// The runs of `tensor` that rows of coordinates address: a view of the shape of them all, and its offset.
  std::pair<View, int> addressedRuns(mlir::Operation* op, const View& indices, const View& tensor);

  Schedule& schedule_;
  Placement& placement_;
  const Grouping& grouping_;
  llvm::MapVector<mlir::Value, int> nodes_;
};

/// The function that folds a reduction of this kind over this type.
hub::Fn combinerOf(hub::Reduce kind, DType type);

} // namespace tensmith::plan
