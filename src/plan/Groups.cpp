#include "plan/Groups.h"

#include "dialects/hub/Constants.h"
#include "dialects/hub/Types.h"
#include "plan/rewrites/Rewrites.h"

namespace tensmith::plan {
namespace {

using namespace hub;

/// Bounds on the size of one kernel's expression, which is emitted once for each vector of a tile.
constexpr int kLargestTree = 48;
constexpr size_t kLargestGroup = 96;

/// Each element of the result is a formula of its position.
bool isPointwise(mlir::Operation* op) {
  return mlir::isa<MapOp, LookupOp, GatherOp, GatherNdOp, DynamicSliceOp>(op) && !isByteLookup(op);
}

bool takesEpilogue(mlir::Operation* op) { return mlir::isa<ConvOp, DenseOp, MatmulOp, PoolOp, ReduceOp, LookupOp>(op); }

/// Whether each element of the result needs only the operand's element at the same position.
bool isElementwise(mlir::OpOperand& use) {
  mlir::Operation* user = use.getOwner();
  const bool inPlace = mlir::isa<MapOp>(user) || (mlir::isa<LookupOp>(user) && use.getOperandNumber() == 0);
  return inPlace && isPointwise(user) && shapeOf(use.get()) == shapeOf(user->getResult(0));
}

} // namespace

bool isView(mlir::Operation* op) { return mlir::isa<ReshapeOp, BitcastOp, TransposeOp, BroadcastOp, SliceOp>(op); }

bool isByteLookup(mlir::Operation* op) {
  auto lookup = mlir::dyn_cast<LookupOp>(op);
  return lookup && sizeOf(dtypeOf(lookup.getInput())) == 1 && sizeOf(dtypeOf(lookup.getTable())) == 1 &&
         isInteger(dtypeOf(lookup.getTable())) && isConstant(lookup.getTable());
}

llvm::SmallVector<mlir::Operation*> Group::ops() const {
  llvm::SmallVector<mlir::Operation*> all = prologue;
  if (anchor != nullptr) all.push_back(anchor);
  all.append(members);
  return all;
}

ShapeRef Group::shape() const { return shapeOf((anchor != nullptr ? anchor : members.front())->getResult(0)); }

Grouping::Grouping(mlir::Block& block, const Settings& settings) : fuses_(settings.allows(Optimization::Fusion)) {
  for (mlir::Operation& op : block.without_terminator()) {
    if (isView(&op) || mlir::isa<ConstantOp>(op)) continue;
    if (!isPointwise(&op))
      addAnchor(&op);
    else if (!waitsForUser(&op))
      addTree(&op);
  }
  for (auto [index, group] : llvm::enumerate(groups_))
    for (mlir::Operation* op : group.ops()) noteReads(op, static_cast<int>(index));
  noteReads(block.getTerminator(), static_cast<int>(groups_.size()));
}

mlir::Value Grouping::rootOf(mlir::Value value) const {
  llvm::SmallVector<mlir::Value> views;
  while (value.getDefiningOp() != nullptr && isView(value.getDefiningOp())) {
    views.push_back(value);
    value = roots_.lookup_or(value, value.getDefiningOp()->getOperand(0));
  }
  for (const mlir::Value view : views) roots_[view] = value;
  return value;
}

bool Grouping::isStored(mlir::Value value) const {
  const int own = groupOf_.lookup(value.getDefiningOp());
  return llvm::any_of(value.getUsers(), [&](mlir::Operation* user) { return groupOf_.lookup_or(user, -1) != own; });
}

bool Grouping::waitsForUser(mlir::Operation* op) {
  // A narrowed value is the cheapest thing to keep in memory.
  if (!fuses_ || op->use_empty() || castGrowth(op) < 0) return false;
  mlir::Operation* user = *op->user_begin();
  const bool served = llvm::all_of(op->getUses(), [&](mlir::OpOperand& use) {
    return use.getOwner() == user && (isElementwise(use) || mlir::isa<ReduceOp>(user));
  });
  int size = 1;
  for (const mlir::Value operand : op->getOperands()) size += waiting_.lookup(operand.getDefiningOp());
  if (!served || user->getBlock() != op->getBlock() || size > kLargestTree) return false;
  waiting_[op] = size;
  return true;
}

Grouping::Tree Grouping::treeOf(mlir::Operation* root) const {
  Tree tree;
  for (const mlir::Value operand : root->getOperands())
    if (mlir::Operation* source = operand.getDefiningOp(); waiting_.contains(source) && !is_contained(tree, source))
      tree.append(treeOf(source));
  tree.push_back(root);
  return tree;
}

int Grouping::hostFor(const Tree& tree) const {
  // Only the last of the groups that it reads from has everything else at hand.
  int latest = -1;
  bool elementwise = false;
  for (mlir::Operation* op : tree)
    for (mlir::OpOperand& use : op->getOpOperands()) {
      mlir::Operation* source = rootOf(use.get()).getDefiningOp();
      const int group = groupOf_.lookup_or(source, -1);
      if (group < 0 || group < latest) continue;
      const bool direct =
          source == use.get().getDefiningOp() && isElementwise(use) && !is_contained(groups_[group].prologue, source);
      elementwise = direct && (group > latest || elementwise);
      latest = group;
    }
  if (!fuses_ || !elementwise) return -1;
  const Group& host = groups_[latest];
  const bool open = host.anchor == nullptr || takesEpilogue(host.anchor);
  return open && host.members.size() + tree.size() <= kLargestGroup ? latest : -1;
}

void Grouping::addTree(mlir::Operation* root) {
  const Tree tree = treeOf(root);
  int host = hostFor(tree);
  if (host < 0) {
    host = static_cast<int>(groups_.size());
    groups_.emplace_back();
  }
  groups_[host].members.append(tree);
  for (mlir::Operation* op : tree) groupOf_[op] = host;
}

void Grouping::addAnchor(mlir::Operation* anchor) {
  Group group{.anchor = anchor};
  if (fuses_ && mlir::isa<ReduceOp>(anchor)) {
    mlir::Operation* source = anchor->getOperand(0).getDefiningOp();
    if (waiting_.contains(source))
      group.prologue = treeOf(source);
    else if (!groups_.empty() && groups_.back().anchor == nullptr && is_contained(groups_.back().members, source)) {
      group.prologue = groups_.back().members;
      groups_.pop_back();
    }
  }
  for (mlir::Operation* op : group.ops()) groupOf_[op] = static_cast<int>(groups_.size());
  groups_.push_back(std::move(group));
}

void Grouping::noteReads(mlir::Operation* op, int reader) {
  op->walk([&](mlir::Operation* nested) {
    for (const mlir::Value operand : nested->getOperands()) lastReaders_[rootOf(operand)] = reader;
  });
}

} // namespace tensmith::plan
