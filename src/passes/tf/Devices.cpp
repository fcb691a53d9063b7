#include "passes/tf/Devices.h"

#include "dialects/tf/transforms/Dataflow.h"
#include "passes/Groups.h"

namespace tensmith::passes {
namespace {

using mlir::Operation;
using mlir::Value;

/// Null for an op that is not placed, or that is in a launch's place already.
mlir::StringAttr deviceOf(Operation* op) {
  const auto device = op->getAttrOfType<mlir::StringAttr>("device");
  return device && !device.empty() && !tf::opName(op).empty() ? device : nullptr;
}

void launch(llvm::ArrayRef<Operation*> ops, mlir::StringAttr device) {
  mlir::Block* block = ops.front()->getBlock();
  const llvm::DenseSet<Operation*> members(ops.begin(), ops.end());
  const auto isOutside = [&](mlir::OpOperand& use) {
    return !members.contains(block->findAncestorOpInBlock(*use.getOwner()));
  };
  tf::Values results;
  for (Operation* op : ops)
    for (const Value result : op->getResults())
      if (llvm::any_of(result.getUses(), isOutside)) results.push_back(result);
  mlir::OpBuilder builder(ops.front());
  Operation* cluster =
      tf::createStructural(builder, ops.front()->getLoc(), tf::kLaunch, {}, mlir::ValueRange(results).getTypes(), true);
  cluster->setAttr("device", device);
  for (auto [inner, outer] : llvm::zip(results, cluster->getResults())) inner.replaceUsesWithIf(outer, isOutside);
  for (Operation* op : ops) {
    op->removeAttr("device");
    op->moveBefore(&tf::bodyOf(cluster), tf::bodyOf(cluster).end());
  }
  builder.setInsertionPointToEnd(&tf::bodyOf(cluster));
  tf::createStructural(builder, cluster->getLoc(), tf::kReturn, results);
}

/// Splits groups of one device by the launches, known by their numbers, that their ops wait for.
class Splitter {
public:
  void add(const Group& group) {
    std::vector<std::pair<Waits, tf::Ops>> parts;
    for (Operation* op : group.ops) {
      const Waits& waits = waits_[op] = waitsOf(op);
      auto part = llvm::find_if(parts, [&](const auto& known) { return known.first == waits; });
      (part == parts.end() ? parts.emplace_back(waits, tf::Ops()) : *part).second.push_back(op);
    }
    // An op waits for all that its producers in the group wait for, so a later part never feeds an earlier one.
    llvm::sort(parts, [](const auto& a, const auto& b) {
      return std::pair(a.first.size(), a.first) < std::pair(b.first.size(), b.first);
    });
    for (const tf::Ops& ops : llvm::make_second_range(parts)) {
      for (Operation* op : ops) numbers_[op] = runs_.size();
      runs_.push_back(ops);
    }
  }

  const std::vector<tf::Ops>& runs() const { return runs_; }

private:
  using Waits = std::set<size_t>;

  Waits waitsOf(Operation* op) {
    tf::Ops producers = tf::producersOf(op);
    if (!mlir::isMemoryEffectFree(op))
      if (Operation* previous = std::exchange(lastEffect_, op)) producers.push_back(previous);
    Waits waits;
    for (Operation* producer : producers) {
      const Waits& inherited = waits_.at(producer);
      waits.insert(inherited.begin(), inherited.end());
      if (deviceOf(producer) && deviceOf(producer) != deviceOf(op)) waits.insert(numbers_.at(producer));
    }
    return waits;
  }

  std::map<Operation*, Waits> waits_;
  llvm::DenseMap<Operation*, size_t> numbers_;
  std::vector<tf::Ops> runs_;
  Operation* lastEffect_ = nullptr;
};

void formIn(mlir::Block& block) {
  llvm::DenseMap<mlir::Attribute, int> kinds{{nullptr, 0}};
  for (Operation& op : block.without_terminator()) kinds.try_emplace(deviceOf(&op), kinds.size());
  if (kinds.size() == 1) return;
  Splitter splitter;
  for (const Group& group : groupOps(block, kinds.size(), [&](Operation* op) { return kinds.at(deviceOf(op)); }))
    splitter.add(group);
  for (const tf::Ops& ops : splitter.runs()) {
    for (Operation* op : ops) op->moveBefore(&block.back());
    if (const mlir::StringAttr device = deviceOf(ops.front())) launch(ops, device);
  }
}

} // namespace

void formLaunches(Operation* root) {
  llvm::SmallVector<mlir::Block*> blocks;
  root->walk([&](mlir::Block* block) {
    if (!tf::is(block->getParentOp(), tf::kLaunch) && !mlir::isa<mlir::ModuleOp>(block->getParentOp()))
      blocks.push_back(block);
  });
  for (mlir::Block* block : blocks) formIn(*block);
}

} // namespace tensmith::passes
